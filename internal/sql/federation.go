package sql

import (
	"context"
	"strings"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/sql/syntax"
)

type connectionRow struct {
	Name      string                   `column:"name"`
	Type      metastore.ConnectionType `column:"connection_type"`
	Options   map[string]string        `column:"options"`
	Owner     string                   `column:"owner"`
	CreatedAt time.Time                `column:"created_at"`
	CreatedBy string                   `column:"created_by"`
	Comment   *string                  `column:"comment"`
}

func connectionRowOf(c metastore.Connection) connectionRow {
	return connectionRow{c.Name, c.Type, c.Options, c.Owner, c.CreatedAt.Time(), c.CreatedBy, OrNull(c.Comment)}
}

func (x *execution) createConnection(ctx context.Context, s *syntax.CreateConnection) error {
	name, err := simpleName(s.Name)
	if err == nil {
		err = x.caller.Federation.CreateConnection(ctx, name, metastore.ConnectionType(s.Type), propertyMap(s.Options), catalog.Change{Comment: &s.Comment})
	}
	return ignoring(s.IfNotExists, err, metastore.ErrConnectionExists)
}

func (x *execution) describeConnection(ctx context.Context, s *syntax.Describe) (Result, error) {
	name, err := simpleName(s.Name)
	if err != nil {
		return Result{}, err
	}
	c, err := x.caller.Federation.Connection(ctx, name)
	return Tabulate([]connectionRow{connectionRowOf(c)}), err
}

func (x *execution) createForeignCatalog(ctx context.Context, s *syntax.CreateForeignCatalog) error {
	name, err := simpleName(s.Name)
	if err != nil {
		return err
	}
	root, err := storage.ParseOptional(s.ManagedLocation)
	if err == nil {
		err = x.caller.Federation.CreateForeignCatalog(ctx, name, s.Connection, propertyMap(s.Options), catalog.Change{Comment: &s.Comment, Location: root})
	}
	return ignoring(s.IfNotExists, err, metastore.ErrCatalogExists)
}

func (x *execution) detachCatalog(ctx context.Context, catalog syntax.Name, s *syntax.DropConnection) error {
	name, err := simpleName(catalog)
	if err != nil {
		return err
	}
	return x.caller.Federation.DetachCatalog(ctx, name, s.Force)
}

func (x *execution) refreshForeign(ctx context.Context, s *syntax.RefreshForeign) (err error) {
	var name metastore.TableName
	if s.Object == syntax.TableObject {
		name, err = tableName(s.Name, x.namespace)
	} else {
		var in access.NamespaceName
		in, err = x.namespaceName(s.Object, s.Name)
		name.Catalog, name.Schema = in.Catalog, in.Schema
	}
	if err != nil {
		return err
	}
	return x.caller.Federation.Refresh(ctx, name)
}

func (x *execution) setExternal(ctx context.Context, name syntax.Name, s *syntax.SetExternal) (Result, error) {
	type row struct {
		Table    string           `column:"table"`
		Status   string           `column:"status"`
		Format   metastore.Format `column:"format"`
		Location string           `column:"location"`
	}
	ref, err := x.ref(name)
	if err != nil {
		return Result{}, err
	}
	status := "SUCCESS"
	if s.DryRun {
		status = "DRY_RUN_SUCCESS"
	}
	entry, err := x.caller.Federation.SetExternal(ctx, ref, s.DryRun)
	return Tabulate([]row{{entry.FullName().String(), status, entry.Format, entry.Location.String()}}), err
}

// catalogTypeRows say in DESCRIBE CATALOG whether it is foreign, and if so what it follows.
func catalogTypeRows(n metastore.Namespace) []infoRow {
	if !n.IsForeign() {
		return []infoRow{{"Catalog Type", "Regular"}}
	}
	return []infoRow{{"Catalog Type", "Foreign"}, {"Connection Name", n.Connection}, {"Authorized Paths", strings.Join(n.AuthorizedPaths, ",")}}
}
