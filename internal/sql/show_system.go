package sql

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
)

// builtIn returns, by name, the views that Tarn itself keeps in a catalog.
// Their names are no secret, so anyone may list them.
func builtIn(catalog string) (tables []metastore.Table) {
	add := func(fullName string) {
		t, parts := metastore.Table{Type: metastore.View}, strings.Split(fullName, ".")
		t.ID, t.Catalog, t.Schema, t.Name = fullName, catalog, parts[1], parts[2]
		tables = append(tables, t)
	}
	for _, view := range slices.Sorted(maps.Keys(informationViews())) {
		add(access.SystemCatalog + "." + access.InformationSchema + "." + view)
	}
	if strings.EqualFold(catalog, access.SystemCatalog) {
		for _, table := range []string{access.AuditTable, access.LineageTable, access.UpgradesTable, access.OperationsTable} {
			add(table)
		}
	}
	return tables
}

// schemasIn is Catalog.Schemas, for the system catalog too.
func (x *execution) schemasIn(ctx context.Context, catalog string) ([]metastore.Namespace, error) {
	if !strings.EqualFold(catalog, access.SystemCatalog) {
		return x.caller.Catalog.Schemas(ctx, catalog)
	}
	names := slices.Compact(slices.Sorted(slices.Values(slice.Map(builtIn(catalog), func(t metastore.Table) string { return t.Schema }))))
	return slice.Map(names, func(name string) metastore.Namespace {
		return metastore.Namespace{Securable: metastore.Securable{Name: name}}
	}), nil
}

// tablesIn is Catalog.Tables, for built-in schemas too.
func (x *execution) tablesIn(ctx context.Context, in access.NamespaceName) ([]metastore.Table, error) {
	tables := slices.DeleteFunc(builtIn(in.Catalog), func(t metastore.Table) bool { return !strings.EqualFold(t.Schema, in.Schema) })
	if len(tables) == 0 && strings.EqualFold(in.Catalog, access.SystemCatalog) {
		return nil, metastore.ErrSchemaNotFound.New("there is no schema %s.%s; SHOW SCHEMAS IN system lists them", in.Catalog, in.Schema)
	}
	if len(tables) == 0 {
		return x.caller.Catalog.Tables(ctx, in)
	}
	if _, err := x.schemasIn(ctx, in.Catalog); err != nil {
		return nil, err
	}
	return tables, nil
}
