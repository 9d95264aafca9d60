package explorer

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/sql"
)

// objectName reads the full name of a catalog, schema or table. No name holds a period.
func objectName(text string) (access.ObjectName, error) {
	parts := strings.Split(text, ".")
	if len(parts) > 3 || slices.Contains(parts, "") {
		return access.ObjectName{}, fault.ErrInvalid.New("%.300q is not the name of a catalog, schema or table; pick one from the tree", text)
	}
	return access.ObjectName{Kind: []metastore.Kind{metastore.CatalogKind, metastore.SchemaKind, metastore.TableKind}[len(parts)-1], Parts: parts}, nil
}

func tableRef(text string) (access.Ref, error) {
	name, err := objectName(text)
	if err != nil || name.Kind != metastore.TableKind {
		return access.Ref{}, fault.ErrInvalid.New("%.300q is not the full name of a table; pick one from the tree", text)
	}
	return access.Ref{Name: metastore.TableName{Catalog: name.Parts[0], Schema: name.Parts[1], Table: name.Parts[2]}}, nil
}

func namespaceName(name access.ObjectName) access.NamespaceName {
	catalog, schema, _ := strings.Cut(name.String(), ".")
	return access.NamespaceName{Catalog: catalog, Schema: schema}
}

// objectPage is a catalog, schema or table, open at one of its tabs.
type objectPage struct {
	metastore.Securable
	Full access.ObjectName
	// Table is zero for a catalog or schema.
	Table   metastore.Table
	Tags    []metastore.Tag
	Manages bool
	Tabs    []tab
	Tab     string
	// Content is the open tab's, unless it has a Failure.
	Content any
	Failure error
}

type tab struct {
	Name string
	load func(context.Context, *visit, *objectPage) (any, error)
}

type crumb struct{ Name, Full string }

// Parents lists the catalog and schema that hold the object.
func (p objectPage) Parents() (parents []crumb) {
	for i, part := range p.Full.Parts[:len(p.Full.Parts)-1] {
		parents = append(parents, crumb{part, strings.Join(p.Full.Parts[:i+1], ".")})
	}
	return parents
}

// Convertible reports whether there may be tables to convert.
func (p objectPage) Convertible() bool {
	return p.Full.Kind == metastore.SchemaKind || p.Table.Type == metastore.External || p.Table.Type == metastore.Foreign
}

// Select returns a query of the table, to start from.
func (p objectPage) Select() string {
	return "SELECT * FROM " + sql.QuoteFullName(p.Table.FullName()) + " LIMIT 100"
}

func (v *visit) object(text string) (p objectPage, err error) {
	if p.Full, err = objectName(strings.ToLower(text)); err != nil {
		return p, err
	}
	if ref, notTable := tableRef(text); notTable == nil {
		p.Table, err = v.caller.Catalog.Entry(v.Context(), ref)
		p.Securable, p.Tabs = p.Table.Securable, tableTabs(p.Table)
	} else {
		var n metastore.Namespace
		n, err = v.caller.Catalog.Namespace(v.Context(), namespaceName(p.Full))
		p.Securable, p.Tabs = n.Securable, []tab{{"contents", contents}, {"permissions", permissions}}
	}
	if err == nil {
		p.Manages, err = v.caller.Catalog.Manages(v.Context(), p.Full)
	}
	if err != nil {
		return p, err
	}
	tags, err := v.caller.Catalog.Tags(v.Context(), []string{p.ID})
	p.Tags = tags[p.ID]
	return p, err
}

func explore(v *visit) (http.Handler, error) {
	p, err := v.object(v.PathValue("name"))
	if err != nil {
		return nil, err
	}
	open := p.Tabs[max(0, slices.IndexFunc(p.Tabs, func(t tab) bool { return t.Name == v.Form.Get("tab") }))]
	p.Tab = open.Name
	p.Content, p.Failure = open.load(v.Context(), v, &p)
	return v.show("object", p.Full.String(), p)
}

// queued makes a tab that reads a table wait its turn among the server's statements.
func queued(name string, load func(context.Context, *visit, *objectPage) (any, error)) tab {
	return tab{name, func(_ context.Context, v *visit, p *objectPage) (content any, err error) {
		err = v.work(func(ctx context.Context) (err error) {
			content, err = load(ctx, v, p)
			return err
		})
		return content, err
	}}
}

func contents(_ context.Context, v *visit, p *objectPage) (any, error) {
	return v.branch(p.Full.String())
}
