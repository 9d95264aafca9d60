package sql

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

var errNotPartitioned = fault.Class{Name: "DELTA_SHOW_PARTITION_IN_NON_PARTITIONED_TABLE", State: "42809"}

type (
	catalogRow struct {
		Name string `column:"catalog"`
	}
	schemaRow struct {
		Name string `column:"databaseName"`
	}
	tableRow struct {
		Schema    string `column:"database"`
		Name      string `column:"tableName"`
		Temporary bool   `column:"isTemporary"`
	}
	extendedRow struct {
		Schema      string `column:"database"`
		Name        string `column:"tableName"`
		Temporary   bool   `column:"isTemporary"`
		Information string `column:"information"`
	}
	currentSchemaRow struct {
		Catalog string `column:"catalog"`
		Schema  string `column:"namespace"`
	}
	viewRow struct {
		Schema    string `column:"namespace"`
		Name      string `column:"viewName"`
		Temporary bool   `column:"isTemporary"`
		// Materialized is always false, and SQLAlchemy reads it.
		Materialized bool `column:"isMaterialized"`
	}
	locationRow struct {
		Name    string  `column:"name"`
		URL     string  `column:"url"`
		Comment *string `column:"comment"`
	}
	columnNameRow struct {
		Name string `column:"col_name"`
	}
	propertyRow struct {
		Name  string `column:"key"`
		Value string `column:"value"`
	}
	droppedRow struct {
		Catalog   string  `column:"catalogName"`
		Schema    string  `column:"schemaName"`
		Name      string  `column:"tableName"`
		ID        string  `column:"tableId"`
		Type      string  `column:"tableType"`
		DeletedAt string  `column:"deletedAt"`
		CreatedAt string  `column:"createdAt"`
		UpdatedAt string  `column:"updatedAt"`
		CreatedBy string  `column:"createdBy"`
		Owner     string  `column:"owner"`
		Comment   *string `column:"comment"`
	}
)

func (x *execution) show(ctx context.Context, s *syntax.Show) (Result, error) {
	like, err := likePattern(s.Like)
	if err != nil {
		return Result{}, err
	}
	switch s.What {
	case syntax.ShowCurrentSchema:
		return Tabulate([]currentSchemaRow{{x.namespace.Catalog, x.namespace.Schema}}), nil
	case syntax.ShowVolumes:
		return x.showVolumes(ctx, s, like)
	case syntax.ShowTypes:
		return showTypes(), nil
	case syntax.ShowCatalogs:
		catalogs, err := x.caller.Catalog.Catalogs(ctx)
		return listing(catalogs, like, func(n metastore.Namespace) (string, catalogRow) { return n.Name, catalogRow{n.Name} }), err
	case syntax.ShowSchemas:
		in, err := x.namespaceName(syntax.CatalogObject, s.In)
		if err != nil {
			return Result{}, err
		}
		schemas, err := x.schemasIn(ctx, in.Catalog)
		return listing(schemas, like, func(n metastore.Namespace) (string, schemaRow) { return n.Name, schemaRow{n.Name} }), err
	case syntax.ShowCredentials:
		credentials, err := x.caller.Catalog.StorageCredentials(ctx)
		return listing(credentials, like, func(c metastore.StorageCredential) (string, credentialRow) {
			return c.Name, credentialRow{c.Name, OrNull(c.Comment)}
		}), err
	case syntax.ShowConnections:
		connections, err := x.caller.Federation.Connections(ctx)
		return listing(connections, like, func(c metastore.Connection) (string, connectionRow) { return c.Name, connectionRowOf(c) }), err
	case syntax.ShowShares, syntax.ShowRecipients, syntax.ShowShared:
		return x.showSharing(ctx, s, like)
	case syntax.ShowFunctions, syntax.ShowUserFunctions, syntax.ShowSystemFunctions:
		return x.showFunctions(ctx, s, like)
	case syntax.ShowLocations:
		locations, err := x.caller.Catalog.ExternalLocations(ctx)
		return listing(locations, like, func(l metastore.ExternalLocation) (string, locationRow) {
			return l.Name, locationRow{l.Name, l.Location.String(), OrNull(l.Comment)}
		}), err
	case syntax.ShowTables, syntax.ShowViews, syntax.ShowDroppedTables, syntax.ShowTableExtended:
		in, err := x.namespaceName(syntax.SchemaObject, s.In)
		if err != nil {
			return Result{}, err
		}
		if s.What == syntax.ShowDroppedTables {
			return x.showDropped(ctx, in, s.Limit)
		}
		return x.showTables(ctx, in, s.What, like)
	case syntax.ShowColumns, syntax.ShowProperties, syntax.ShowPartitions, syntax.ShowCreateTable:
		return x.showOfTable(ctx, s)
	}
	return Result{}, unsupported(s, "SHOW "+string(s.What))
}

func (x *execution) showOfTable(ctx context.Context, s *syntax.Show) (Result, error) {
	table, err := x.inspect(ctx, s.In)
	if err != nil {
		return Result{}, err
	}
	switch s.What {
	case syntax.ShowColumns:
		return Tabulate(slice.Map(table.columns, func(f types.Field) columnNameRow { return columnNameRow{f.Name} })), nil
	case syntax.ShowProperties:
		rows := slices.DeleteFunc(sortedRows(table.properties), func(p infoRow) bool { return s.Key != nil && p.Name != *s.Key })
		return Tabulate(slice.Map(rows, func(p infoRow) propertyRow { return propertyRow(p) })), nil
	case syntax.ShowPartitions:
		return x.showPartitions(ctx, table, s)
	default:
		return x.showCreate(ctx, table, s.In)
	}
}

// likePattern reads the pattern of SHOW, in which * is any text, | separates
// choices, and the rest is a regular expression.
func likePattern(like *string) (*regexp.Regexp, error) {
	if like == nil {
		like = new("*")
	}
	pattern, err := regexp.Compile("(?is)^(?:" + strings.ReplaceAll(strings.TrimSpace(*like), "*", ".*") + ")$")
	if err != nil {
		return nil, fault.ErrInvalid.New("%.100q is not a pattern; use * for any text, and | between choices", *like)
	}
	return pattern, nil
}

func listing[Item, Row any](items []Item, like *regexp.Regexp, describe func(Item) (name string, row Row)) Result {
	var rows []Row
	for _, item := range items {
		if name, row := describe(item); like.MatchString(name) {
			rows = append(rows, row)
		}
	}
	return Tabulate(rows)
}

func (x *execution) showTables(ctx context.Context, in access.NamespaceName, what syntax.Listing, like *regexp.Regexp) (Result, error) {
	tables, err := x.tablesIn(ctx, in)
	for _, name := range slices.Sorted(maps.Keys(x.temporary)) {
		tables = append(tables, x.temporary[name])
	}
	if what == syntax.ShowTableExtended && err == nil {
		return x.showExtended(ctx, slices.DeleteFunc(tables, func(t metastore.Table) bool { return !like.MatchString(t.Name) }))
	}
	if what == syntax.ShowTables {
		return listing(tables, like, func(t metastore.Table) (string, tableRow) { return t.Name, tableRow{t.Schema, t.Name, t.ID == ""} }), err
	}
	views := slices.DeleteFunc(tables, func(t metastore.Table) bool { return t.Type != metastore.View })
	return listing(views, like, func(t metastore.Table) (string, viewRow) {
		return t.Name, viewRow{Schema: t.Schema, Name: t.Name, Temporary: t.ID == ""}
	}), err
}

func (x *execution) showExtended(ctx context.Context, tables []metastore.Table) (Result, error) {
	rows := make([]extendedRow, len(tables))
	for i, t := range tables {
		table, err := x.inspect(ctx, syntax.Name{Parts: nameParts(t)})
		if err != nil {
			return Result{}, err
		}
		lines := slice.Map(tableInformation(table), func(row infoRow) string { return row.Name + ": " + row.Value + "\n" })
		columns := slice.Map(table.columns, func(f types.Field) string {
			return fmt.Sprintf(" |-- %s: %s (nullable = %t)\n", f.Name, declaredType(f), f.Nullable)
		})
		rows[i] = extendedRow{t.Schema, t.Name, t.ID == "", strings.Join(lines, "") + "Schema: root\n" + strings.Join(columns, "")}
	}
	return Tabulate(rows), nil
}

func (x *execution) showDropped(ctx context.Context, in access.NamespaceName, limit *int64) (Result, error) {
	tables, err := x.caller.Catalog.DroppedTables(ctx, in)
	if limit != nil && *limit < int64(len(tables)) {
		tables = tables[:*limit]
	}
	spell := func(at metastore.Millis) string { return at.Time().Format(time.RFC3339) }
	return Tabulate(slice.Map(tables, func(t metastore.Table) droppedRow {
		return droppedRow{
			t.Catalog, t.Schema, t.Name, t.ID, string(t.Type),
			spell(t.DroppedAt), spell(t.CreatedAt), spell(t.UpdatedAt), t.CreatedBy, t.Owner, OrNull(t.Comment),
		}
	})), err
}

// partitionCondition is true for the partitions that a PARTITION clause names.
func partitionCondition(clause []syntax.Assignment) syntax.Expr {
	terms := []syntax.Expr{trueExpr()}
	for _, given := range clause {
		if given.Value != nil {
			terms = append(terms, &syntax.Binary{Op: "<=>", Left: &syntax.Column{Name: given.Column}, Right: given.Value})
		}
	}
	return &syntax.Logical{Op: "AND", Terms: terms}
}

func (x *execution) showPartitions(ctx context.Context, table inspection, s *syntax.Show) (Result, error) {
	if table.snapshot == nil || len(table.partitions) == 0 {
		return x.listPartitions(ctx, table.Table, s.In, s.Partition)
	}
	if table.Policy.Protects() {
		if _, err := x.readAsOf(ctx, x.caller.Tables.ReadLog, s.In, nil); err != nil {
			return Result{}, err
		}
	}
	// As a query, it goes through any masks and row filter.
	columns := slice.Map(table.partitions, func(name string) syntax.Expr { return columnExpr(name) })
	return x.query(ctx, &syntax.Query{
		Body:    &syntax.Select{Distinct: true, Items: columns, From: &syntax.Table{Pos: s.Pos, Name: s.In}, Where: partitionCondition(s.Partition)},
		OrderBy: slice.Map(columns, func(column syntax.Expr) syntax.SortKey { return syntax.SortKey{X: column} }),
	})
}
