package sql

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/table"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
)

// historyColumns say who made an object, and who last changed it.
type historyColumns struct {
	Comment   *string   `column:"comment"`
	Created   time.Time `column:"created"`
	CreatedBy string    `column:"created_by"`
	Altered   time.Time `column:"last_altered"`
	AlteredBy string    `column:"last_altered_by"`
}

func historyOf(s metastore.Securable) historyColumns {
	return historyColumns{OrNull(s.Comment), s.CreatedAt.Time(), s.CreatedBy, s.UpdatedAt.Time(), s.UpdatedBy}
}

type (
	catalogsRow struct {
		Name  string `column:"catalog_name"`
		Owner string `column:"catalog_owner"`
		historyColumns
	}
	schemataRow struct {
		Catalog string `column:"catalog_name"`
		Name    string `column:"schema_name"`
		Owner   string `column:"schema_owner"`
		historyColumns
	}
	tablesRow struct {
		Catalog      string              `column:"table_catalog"`
		Schema       string              `column:"table_schema"`
		Name         string              `column:"table_name"`
		Type         metastore.TableType `column:"table_type"`
		Insertable   string              `column:"is_insertable_into"`
		CommitAction string              `column:"commit_action"`
		Owner        string              `column:"table_owner"`
		historyColumns
		Format       *metastore.Format `column:"data_source_format"`
		Path         *string           `column:"storage_path"`
		SubDirectory *string           `column:"storage_sub_directory"`
	}
	columnsRow struct {
		Catalog        string  `column:"table_catalog"`
		Schema         string  `column:"table_schema"`
		Table          string  `column:"table_name"`
		Name           string  `column:"column_name"`
		Position       int32   `column:"ordinal_position"`
		Default        *string `column:"column_default"`
		Nullable       string  `column:"is_nullable"`
		FullType       string  `column:"full_data_type"`
		Type           string  `column:"data_type"`
		Precision      *int32  `column:"numeric_precision"`
		Scale          *int32  `column:"numeric_scale"`
		Identity       string  `column:"is_identity"`
		Generated      string  `column:"is_generated"`
		Generation     *string `column:"generation_expression"`
		PartitionIndex *int32  `column:"partition_index"`
		Comment        *string `column:"comment"`
	}
	viewsRow struct {
		Catalog     string `column:"table_catalog"`
		Schema      string `column:"table_schema"`
		Name        string `column:"table_name"`
		Definition  string `column:"view_definition"`
		CheckOption string `column:"check_option"`
		Updatable   string `column:"is_updatable"`
		Insertable  string `column:"is_insertable_into"`
	}
)

// survey lists the objects that one scan of the information schema may return.
type survey struct {
	*execution
	// catalog is empty in the system catalog, whose information schema covers all.
	catalog string
	filter  table.Predicate
}

// informationSchema returns the view of that name, if it is one in an information schema.
func (x *execution) informationSchema(name metastore.TableName) (*bind.Relation, bool) {
	if !strings.EqualFold(name.Schema, access.InformationSchema) {
		return nil, false
	}
	s := survey{execution: x, catalog: strings.ToLower(name.Catalog)}
	parts := []string{s.catalog, access.InformationSchema, strings.ToLower(name.Table)}
	if s.catalog == access.SystemCatalog {
		s.catalog = ""
	}
	view, found := informationViews()[parts[2]]
	if !found {
		return nil, false
	}
	return view(s, parts), true
}

type informationView func(s survey, name []string) *bind.Relation

func informationViews() map[string]informationView {
	return map[string]informationView{
		"catalogs":                      surveyed(survey.catalogs),
		"schemata":                      surveyed(survey.schemata),
		"tables":                        surveyed(survey.tables),
		"columns":                       surveyed(survey.columns),
		"views":                         surveyed(survey.views),
		"external_locations":            surveyed(survey.externalLocations),
		"metastore_privileges":          surveyed(survey.metastorePrivileges),
		"catalog_privileges":            surveyed(survey.catalogPrivileges),
		"schema_privileges":             surveyed(survey.schemaPrivileges),
		"table_privileges":              surveyed(survey.tablePrivileges),
		"external_location_privileges":  surveyed(survey.locationPrivileges),
		"routines":                      surveyed(survey.routines),
		"routine_privileges":            surveyed(survey.routinePrivileges),
		"storage_credentials":           surveyed(survey.storageCredentials),
		"storage_credential_privileges": surveyed(survey.credentialPrivileges),
		"connections":                   surveyed(survey.connections),
		"catalog_tags":                  surveyed(survey.catalogTags),
		"schema_tags":                   surveyed(survey.schemaTags),
		"table_tags":                    surveyed(survey.tableTags),
		"table_constraints":             surveyed(survey.tableConstraints),
		"check_constraints":             surveyed(survey.checkConstraints),
		"key_column_usage":              surveyed(survey.keyColumnUsage),
		"referential_constraints":       surveyed(survey.referentialConstraints),
		"volumes":                       surveyed(survey.volumes),
		"volume_privileges":             surveyed(survey.volumePrivileges),
		"volume_tags":                   surveyed(survey.volumeTags),
		"column_tags":                   surveyed(survey.columnTags),
		"column_masks":                  surveyed(survey.columnMasks),
		"row_filters":                   surveyed(survey.rowFilters),
	}
}

func surveyed[Row any](list func(survey, context.Context) ([]Row, error)) informationView {
	return func(s survey, name []string) *bind.Relation {
		columns := types.StructOf(Tabulate[Row](nil).Columns...)
		return &bind.Relation{Name: name, Schema: columns, Scan: func(ctx context.Context, used []int, filter table.Predicate) (string, error) {
			s.filter = filter
			rows, err := list(s, ctx)
			if err != nil {
				return "", err
			}
			return s.selectFrom(Tabulate(rows), used)
		}}
	}
}

func (s survey) catalogs(ctx context.Context) ([]catalogsRow, error) {
	catalogs, err := s.catalogEntries(ctx)
	return slice.Map(catalogs, func(n metastore.Namespace) catalogsRow {
		return catalogsRow{n.Name, n.Owner, historyOf(n.Securable)}
	}), err
}

func (s survey) schemata(ctx context.Context) ([]schemataRow, error) {
	schemas, err := s.schemaEntries(ctx)
	return slice.Map(schemas, func(n metastore.Namespace) schemataRow {
		return schemataRow{n.Parent, n.Name, n.Owner, historyOf(n.Securable)}
	}), err
}

// entries leaves out the tables whose names the filter rules out.
func (s survey) entries(ctx context.Context) ([]metastore.Table, error) {
	tables, err := s.caller.Catalog.TablesCalled(ctx, access.NamespaceName{Catalog: s.catalog}, tableNameIn(s.filter))
	return slices.DeleteFunc(tables, func(t metastore.Table) bool { return !mayMatch(s.filter, t) }), err
}

// tableNameIn returns the one name that a filter allows, or "" if it allows others.
func tableNameIn(p table.Predicate) (name string) {
	switch {
	case p.Op == table.And:
		return cmp.Or(slice.Map(p.Operands, tableNameIn)...)
	case p.Op == table.Equal && p.Column[0] == "table_name":
		name, _ = p.Values[0].(string)
	}
	return name
}

func mayMatch(p table.Predicate, t metastore.Table) bool {
	switch p.Op {
	case table.And:
		return !slices.ContainsFunc(p.Operands, func(operand table.Predicate) bool { return !mayMatch(operand, t) })
	case table.Or:
		return slices.ContainsFunc(p.Operands, func(operand table.Predicate) bool { return mayMatch(operand, t) })
	case table.Equal, table.In:
		switch p.Column[0] {
		case "table_catalog", "catalog_name", "constraint_catalog":
			return slices.Contains(p.Values, any(t.Catalog))
		case "table_schema", "schema_name", "constraint_schema":
			return slices.Contains(p.Values, any(t.Schema))
		case "table_name":
			return slices.Contains(p.Values, any(t.Name))
		}
	}
	return true
}

func (s survey) tables(ctx context.Context) ([]tablesRow, error) {
	tables, err := s.entries(ctx)
	return slice.Map(tables, func(t metastore.Table) tablesRow {
		return tablesRow{
			t.Catalog, t.Schema, t.Name, t.Type, yesOrNo(t.Format == metastore.Delta && t.Type != metastore.Foreign), "PRESERVE", t.Owner,
			historyOf(t.Securable), OrNull(t.Format), OrNull(t.Location.String()), nil,
		}
	}), err
}

func (s survey) views(ctx context.Context) ([]viewsRow, error) {
	tables, err := s.entries(ctx)
	views := slices.DeleteFunc(tables, func(t metastore.Table) bool { return t.Type != metastore.View })
	return slice.Map(views, func(t metastore.Table) viewsRow {
		return viewsRow{t.Catalog, t.Schema, t.Name, t.Definition.Query, "NONE", "NO", "NO"}
	}), err
}

// columns reads each Delta table's log, which other engines may have changed.
func (s survey) columns(ctx context.Context) ([]columnsRow, error) {
	return inspectEach(ctx, s.execution, s.entries, columnRows)
}

func columnRows(t inspection) []columnsRow {
	rows := make([]columnsRow, len(t.columns))
	for i, f := range t.columns {
		generation := f.Metadata.Text(evolve.GeneratedKey)
		rows[i] = columnsRow{
			Catalog: t.Catalog, Schema: t.Schema, Table: t.Name, Name: f.Name, Position: int32(i),
			Default: OrNull(f.Metadata.Text(evolve.DefaultKey)), Nullable: yesOrNo(f.Nullable),
			FullType: declaredType(f), Type: strings.ToUpper(string(f.Type.Kind)),
			Identity: yesOrNo(f.Metadata[delta.IdentityStartKey] != nil), Generated: yesOrNo(generation != ""), Generation: OrNull(generation),
			Comment: OrNull(f.Metadata.Text(types.CommentKey)),
		}
		switch f.Type.Kind {
		case types.Integer:
			rows[i].Type = "INT"
		case types.Decimal:
			rows[i].Precision, rows[i].Scale = new(int32(f.Type.Precision)), new(int32(f.Type.Scale))
		}
		if index := slices.Index(t.partitions, f.Name); index >= 0 {
			rows[i].PartitionIndex = new(int32(index))
		}
	}
	return rows
}

func yesOrNo(yes bool) string {
	if yes {
		return "YES"
	}
	return "NO"
}
