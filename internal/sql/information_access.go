package sql

import (
	"context"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
)

// privilegeColumns are those that all the *_privileges views have.
type privilegeColumns struct {
	Grantor       string              `column:"grantor"`
	Grantee       string              `column:"grantee"`
	Privilege     metastore.Privilege `column:"privilege_type"`
	Grantable     string              `column:"is_grantable"`
	InheritedFrom string              `column:"inherited_from"`
}

type (
	metastorePrivilegesRow struct{ privilegeColumns }
	catalogPrivilegesRow   struct {
		Catalog string `column:"catalog_name"`
		privilegeColumns
	}
	schemaPrivilegesRow struct {
		Catalog string `column:"catalog_name"`
		Schema  string `column:"schema_name"`
		privilegeColumns
	}
	tablePrivilegesRow struct {
		Catalog string `column:"table_catalog"`
		Schema  string `column:"table_schema"`
		Table   string `column:"table_name"`
		privilegeColumns
	}
	locationPrivilegesRow struct {
		Name string `column:"external_location_name"`
		privilegeColumns
	}
	externalLocationsRow struct {
		Name  string `column:"external_location_name"`
		URL   string `column:"url"`
		Owner string `column:"external_location_owner"`
		historyColumns
	}
	catalogTagsRow struct {
		Catalog string `column:"catalog_name"`
		tagColumns
	}
	schemaTagsRow struct {
		Catalog string `column:"catalog_name"`
		Schema  string `column:"schema_name"`
		tagColumns
	}
	tableTagsRow struct {
		Catalog string `column:"catalog_name"`
		Schema  string `column:"schema_name"`
		Table   string `column:"table_name"`
		tagColumns
	}
	tagColumns struct {
		Name  string `column:"tag_name"`
		Value string `column:"tag_value"`
	}
)

type securable interface{ Object() metastore.Object }

// privilegeRows makes a row of each grant that bears on the items of a listing.
func privilegeRows[Item securable, Row any](ctx context.Context, s survey, list func(context.Context) ([]Item, error), row func(Item, privilegeColumns) Row) ([]Row, error) {
	items, err := list(ctx)
	if err != nil {
		return nil, err
	}
	grants, err := s.caller.Catalog.GrantsOn(ctx, slice.Map(items, Item.Object))
	var rows []Row
	for i := range grants {
		for _, g := range grants[i] {
			rows = append(rows, row(items[i], privilegeColumnsOf(g)))
		}
	}
	return rows, err
}

func privilegeColumnsOf(g access.Grant) privilegeColumns {
	columns := privilegeColumns{g.GrantedBy, g.Principal, g.Privilege, "NO", "NONE"}
	if g.Inherited {
		columns.InheritedFrom = string(g.On.Kind)
	}
	return columns
}

// tagRows makes a row of each tag on the items of a listing.
func tagRows[Item securable, Row any](ctx context.Context, s survey, list func(context.Context) ([]Item, error), row func(Item, tagColumns) Row) ([]Row, error) {
	items, err := list(ctx)
	if err != nil {
		return nil, err
	}
	ids := slice.Map(items, func(item Item) string { return item.Object().ID })
	tags, err := s.caller.Catalog.Tags(ctx, ids)
	var rows []Row
	for i, id := range ids {
		for _, tag := range tags[id] {
			rows = append(rows, row(items[i], tagColumns{tag.Name, tag.Value}))
		}
	}
	return rows, err
}

func (s survey) catalogEntries(ctx context.Context) ([]metastore.Namespace, error) {
	catalogs, err := s.caller.Catalog.Catalogs(ctx)
	return slices.DeleteFunc(catalogs, func(n metastore.Namespace) bool { return s.catalog != "" && n.Name != s.catalog }), err
}

func (s survey) schemaEntries(ctx context.Context) ([]metastore.Namespace, error) {
	return s.caller.Catalog.Schemas(ctx, s.catalog)
}

func (s survey) metastorePrivileges(ctx context.Context) ([]metastorePrivilegesRow, error) {
	grants, err := s.caller.Catalog.Grants(ctx, access.ObjectName{Kind: metastore.MetastoreKind}, "")
	return slice.Map(grants, func(g access.Grant) metastorePrivilegesRow { return metastorePrivilegesRow{privilegeColumnsOf(g)} }), err
}

func (s survey) catalogPrivileges(ctx context.Context) ([]catalogPrivilegesRow, error) {
	return privilegeRows(ctx, s, s.catalogEntries, func(n metastore.Namespace, p privilegeColumns) catalogPrivilegesRow {
		return catalogPrivilegesRow{n.Name, p}
	})
}

func (s survey) schemaPrivileges(ctx context.Context) ([]schemaPrivilegesRow, error) {
	return privilegeRows(ctx, s, s.schemaEntries, func(n metastore.Namespace, p privilegeColumns) schemaPrivilegesRow {
		return schemaPrivilegesRow{n.Parent, n.Name, p}
	})
}

func (s survey) tablePrivileges(ctx context.Context) ([]tablePrivilegesRow, error) {
	return privilegeRows(ctx, s, s.entries, func(t metastore.Table, p privilegeColumns) tablePrivilegesRow {
		return tablePrivilegesRow{t.Catalog, t.Schema, t.Name, p}
	})
}

func (s survey) locationPrivileges(ctx context.Context) ([]locationPrivilegesRow, error) {
	return privilegeRows(ctx, s, s.caller.Catalog.ExternalLocations, func(l metastore.ExternalLocation, p privilegeColumns) locationPrivilegesRow {
		return locationPrivilegesRow{l.Name, p}
	})
}

func (s survey) externalLocations(ctx context.Context) ([]externalLocationsRow, error) {
	locations, err := s.caller.Catalog.ExternalLocations(ctx)
	return slice.Map(locations, func(l metastore.ExternalLocation) externalLocationsRow {
		return externalLocationsRow{l.Name, l.Location.String(), l.Owner, historyOf(l.Securable)}
	}), err
}

func (s survey) catalogTags(ctx context.Context) ([]catalogTagsRow, error) {
	return tagRows(ctx, s, s.catalogEntries, func(n metastore.Namespace, tag tagColumns) catalogTagsRow { return catalogTagsRow{n.Name, tag} })
}

func (s survey) schemaTags(ctx context.Context) ([]schemaTagsRow, error) {
	return tagRows(ctx, s, s.schemaEntries, func(n metastore.Namespace, tag tagColumns) schemaTagsRow {
		return schemaTagsRow{n.Parent, n.Name, tag}
	})
}

func (s survey) tableTags(ctx context.Context) ([]tableTagsRow, error) {
	return tagRows(ctx, s, s.entries, func(t metastore.Table, tag tagColumns) tableTagsRow {
		return tableTagsRow{t.Catalog, t.Schema, t.Name, tag}
	})
}

type connectionsRow struct {
	Name  string                   `column:"connection_name"`
	Type  metastore.ConnectionType `column:"connection_type"`
	Owner string                   `column:"connection_owner"`
	historyColumns
}

func (s survey) connections(ctx context.Context) ([]connectionsRow, error) {
	connections, err := s.caller.Federation.Connections(ctx)
	return slice.Map(connections, func(c metastore.Connection) connectionsRow {
		return connectionsRow{c.Name, c.Type, c.Owner, historyOf(c.Securable)}
	}), err
}
