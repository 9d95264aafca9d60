package sql

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

var (
	errViewArity     = fault.Class{Name: "CREATE_VIEW_COLUMN_ARITY_MISMATCH", State: "21S01"}
	errTemporaryUse  = fault.Class{Name: "INVALID_TEMP_OBJ_REFERENCE", State: "42K0F"}
	errTemporaryName = fault.Class{Name: "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS", State: "428EK"}
	errTemporaryUsed = fault.Class{Name: "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", State: "42P07"}
)

func (x *execution) createView(ctx context.Context, s *syntax.CreateView) error {
	name := metastore.TableName{Table: s.Name.Last()}
	if !s.Temporary {
		var err error
		if name, err = tableName(s.Name, x.namespace); err != nil {
			return err
		}
	} else if len(s.Name.Parts) > 1 {
		return errTemporaryName.New("a temporary view is in no schema; name it %s", syntax.QuoteName(name.Table))
	}
	view, err := x.defineView(ctx, name, s)
	if err != nil {
		return err
	}
	if !s.Temporary {
		return ignoring(s.IfNotExists, x.caller.Tables.Define(ctx, name, view, s.Replace), metastore.ErrTableExists)
	}
	if _, exists := x.temporaryView(s.Name); exists && !s.Replace {
		return ignoring(s.IfNotExists, errTemporaryUsed.New("the temporary view %s already exists; add OR REPLACE", s.Name), errTemporaryUsed)
	}
	view.Name = strings.ToLower(name.Table)
	x.temporary[view.Name] = view
	return nil
}

func (x *execution) alterViewQuery(ctx context.Context, name syntax.Name, action *syntax.SetQuery) error {
	ref, err := x.ref(name)
	if err != nil {
		return err
	}
	old, err := x.caller.Catalog.Entry(ctx, ref)
	if err != nil {
		return err
	}
	if old.Type != metastore.View {
		return access.ErrWrongObject.New("%s is a table, and only a view has a query to change; check the name", name)
	}
	view, err := x.defineView(ctx, ref.Name, &syntax.CreateView{Query: action.Query, Text: action.Text, Comment: old.Comment, Replace: true})
	if err != nil {
		return err
	}
	view.Definition.Properties = old.Definition.Properties
	return x.caller.Tables.Define(ctx, ref.Name, view, true)
}

// defineView binds a view's query, and fixes the view's columns from it.
func (x *execution) defineView(ctx context.Context, name metastore.TableName, s *syntax.CreateView) (metastore.Table, error) {
	r := x.resolver()
	r.definesView = !s.Temporary
	q, err := r.binder(ctx).Query(s.Query)
	if err != nil {
		return metastore.Table{}, err
	}
	for _, used := range r.views {
		if used.ID == "" && !s.Temporary {
			return metastore.Table{}, errTemporaryUse.New("a stored view cannot read the temporary view %s; make both temporary, or both stored", used.Name)
		}
		if s.Replace && strings.EqualFold(used.FullName().String(), name.String()) {
			return metastore.Table{}, bind.ErrRecursiveView.New("the view %s would read itself; choose another name", name.Table)
		}
	}
	columns := evolve.Plain(q.Fields)
	if len(s.Columns) > 0 && len(s.Columns) != len(columns) {
		return metastore.Table{}, errViewArity.New("the view names %d columns, and its query has %d; make them match", len(s.Columns), len(columns))
	}
	for i, column := range s.Columns {
		if column.Field.Type.Kind != "" {
			return metastore.Table{}, unsupported(column, "a type for a view's column")
		}
		columns[i].Name, columns[i].Metadata = column.Field.Name, column.Field.Metadata
	}
	if hasDuplicates(types.Names(columns)) {
		return metastore.Table{}, evolve.ErrColumnExists.New("the view's columns (%s) repeat a name; give each its own", quoteNames(types.Names(columns)))
	}
	view := metastore.Table{Type: metastore.View, Definition: metastore.Definition{
		Columns: columns, Properties: propertyMap(s.Properties),
		Query: s.Text, QueryColumns: types.Names(q.Fields), QueryCatalog: x.namespace.Catalog, QuerySchema: x.namespace.Schema,
	}}
	view.Comment = s.Comment
	return view, nil
}

// ViewReads returns the tables and views that a view's text names. It opens none of them.
func ViewReads(view metastore.Table) (refs []access.Ref) {
	d := view.Definition
	query, err := syntax.ParseQuery(d.Query)
	if err != nil {
		return nil
	}
	eachTableName(reflect.ValueOf(query), nil, func(name syntax.Name) {
		if ref, err := refIn(name, bind.Namespace{Catalog: d.QueryCatalog, Schema: d.QuerySchema}); err == nil {
			refs = append(refs, ref)
		}
	})
	return refs
}

// eachTableName visits the relations in a syntax tree that no WITH in scope has named.
func eachTableName(node reflect.Value, local []string, visit func(syntax.Name)) {
	switch node.Kind() {
	case reflect.Pointer, reflect.Interface:
		eachTableName(node.Elem(), local, visit)
	case reflect.Slice:
		for i := range node.Len() {
			eachTableName(node.Index(i), local, visit)
		}
	case reflect.Struct:
		if table, ok := node.Interface().(syntax.Table); ok && (len(table.Name.Parts) > 1 || !slices.Contains(local, strings.ToLower(table.Name.Last()))) {
			visit(table.Name)
		}
		for _, field := range node.Fields() {
			if !field.CanInterface() {
				continue
			}
			ctes, ok := field.Interface().([]syntax.CTE)
			if !ok {
				eachTableName(field, local, visit)
			}
			for _, cte := range ctes {
				eachTableName(reflect.ValueOf(cte.Query), local, visit)
				local = append(slices.Clip(local), strings.ToLower(cte.Name))
			}
		}
	default:
	}
}

func (x *execution) commentOnViewColumn(ctx context.Context, view metastore.Table, s *syntax.AlterColumn) error {
	columns := slices.Clone(view.Definition.Columns)
	i := types.StructOf(columns...).Index(s.Column.Last())
	if i < 0 || len(s.Column.Parts) > 1 {
		return evolve.ErrColumnNotFound.New("%s has no column %s; DESCRIBE TABLE lists the columns", view.FullName(), s.Column)
	}
	columns[i].Metadata = nil // It holds nothing else, and the catalog's cache shares it.
	if *s.Comment != "" {
		evolve.Annotate(&columns[i], types.CommentKey, *s.Comment)
	}
	view.Definition.Columns = columns
	return x.caller.Tables.Define(ctx, view.FullName(), view, true)
}
