package sql

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/features/optimize"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// sparkTime is how DESCRIBE spells a time.
const sparkTime = "Mon Jan 02 15:04:05 MST 2006"

type columnRow struct {
	Name    string  `column:"col_name"`
	Type    string  `column:"data_type"`
	Comment *string `column:"comment"`
}

type infoRow struct {
	Name  string `column:"info_name"`
	Value string `column:"info_value"`
}

type schemaInfoRow struct {
	Name  string `column:"database_description_item"`
	Value string `column:"database_description_value"`
}

type locationDetailRow struct {
	Name       string    `column:"name"`
	URL        string    `column:"url"`
	Credential *string   `column:"credential_name"`
	Owner      string    `column:"owner"`
	CreatedBy  string    `column:"created_by"`
	CreatedAt  time.Time `column:"created_at"`
	Comment    *string   `column:"comment"`
}

func (x *execution) describe(ctx context.Context, s *syntax.Describe) (Result, error) {
	switch s.Object {
	case syntax.CatalogObject, syntax.SchemaObject:
		return x.describeNamespace(ctx, s)
	case syntax.CredentialObject:
		return x.describeCredential(ctx, s)
	case syntax.ConnectionObject:
		return x.describeConnection(ctx, s)
	case syntax.ShareObject, syntax.RecipientObject:
		return x.describeSharing(ctx, s)
	case syntax.VolumeObject:
		return x.describeVolume(ctx, s)
	case syntax.FunctionObject:
		return x.describeFunction(ctx, s)
	case syntax.LocationObject:
		name, err := simpleName(s.Name)
		if err != nil {
			return Result{}, err
		}
		l, err := x.caller.Catalog.ExternalLocation(ctx, name)
		return Tabulate([]locationDetailRow{{l.Name, l.Location.String(), OrNull(l.Credential), l.Owner, l.CreatedBy, l.CreatedAt.Time(), OrNull(l.Comment)}}), err
	}
	if s.AsJSON && s.Column != nil {
		return Result{}, unsupportedBut(s, "AS JSON for one column", "describe the whole table")
	}
	table, err := x.inspect(ctx, s.Name)
	if err != nil {
		return Result{}, err
	}
	if s.Column != nil {
		return describeColumn(table, *s.Column)
	}
	var state *optimize.Status
	if s.Extended || s.AsJSON {
		if state, err = x.optimizationOf(ctx, table); err != nil {
			return Result{}, err
		}
	}
	if s.AsJSON {
		return describeAsJSON(ctx, table, state)
	}
	clustering, err := table.clustering(ctx)
	if err != nil {
		return Result{}, err
	}
	rows := slices.Concat(
		slice.Map(table.columns, describeField),
		layoutRows(table, "# Partition Information", slice.Map(table.partitions, func(name string) evolve.Path { return evolve.Path{name} })),
		layoutRows(table, "# Clustering Information", clustering),
	)
	if s.Extended {
		var constraints []infoRow
		constraints, err = x.describeConstraints(ctx, table)
		rows = slices.Concat(rows, section("# Detailed Table Information", tableInformation(table, optimizationRows(state)...)), section("# Constraints", constraints),
			section("# Column Masks", table.policy.maskRows()), section("# Maintenance Plan", planRows(state)))
	}
	return Tabulate(rows), err
}

func (x *execution) describeQuery(ctx context.Context, s *syntax.DescribeQuery) (Result, error) {
	q, err := x.binder(ctx).Query(s.Query)
	return Tabulate(slice.Map(q.Fields, describeField)), err
}

func describeField(f types.Field) columnRow {
	return columnRow{f.Name, declaredType(f), OrNull(f.Metadata.Text(types.CommentKey))}
}

func describeColumn(table inspection, name syntax.Name) (Result, error) {
	field, found := fieldAt(table.columns, name.Parts)
	if !found {
		return Result{}, evolve.ErrColumnNotFound.New("there is no column %s; DESCRIBE TABLE lists the columns", name)
	}
	comment := "NULL"
	if row := describeField(field); row.Comment != nil {
		comment = *row.Comment
	}
	return Tabulate([]infoRow{{"col_name", field.Name}, {"data_type", declaredType(field)}, {"comment", comment}}), nil
}

// fieldAt follows a path through structs, and names the field by it.
func fieldAt(columns []types.Field, path evolve.Path) (types.Field, bool) {
	field := types.Field{Type: types.StructOf(columns...)}
	var names evolve.Path
	for _, name := range path {
		i := field.Type.Index(name)
		if i < 0 {
			return field, false
		}
		field = field.Type.Fields[i]
		names = append(names, field.Name)
	}
	field.Name = names.String()
	return field, true
}

func layoutRows(table inspection, title string, columns []evolve.Path) []columnRow {
	if len(columns) == 0 {
		return nil
	}
	rows := []columnRow{{title, "", new("")}, {"# col_name", "data_type", new("comment")}}
	for _, column := range columns {
		field, _ := fieldAt(table.columns, column)
		rows = append(rows, describeField(field))
	}
	return rows
}

func section(title string, items []infoRow) []columnRow {
	if len(items) == 0 {
		return nil
	}
	return slice.Map(slices.Concat([]infoRow{{}, {Name: title}}, items), func(item infoRow) columnRow {
		return columnRow{item.Name, item.Value, new("")}
	})
}

func tableInformation(t inspection, state ...infoRow) []infoRow {
	var created, managed, viewNamespace string
	if t.ID != "" {
		created = t.CreatedAt.Time().Format(sparkTime)
	}
	if t.Type == metastore.Managed {
		managed = "true"
	}
	if t.Definition.Query != "" {
		viewNamespace = t.Definition.QueryCatalog + "." + t.Definition.QuerySchema
	}
	// Keys have a section of their own, and SQLAlchemy takes any row that spells one for that.
	shown := slices.DeleteFunc(sortedRows(t.properties), func(p infoRow) bool { return evolve.IsKey(p.Name) })
	properties := slice.Map(shown, func(p infoRow) string { return p.Name + "=" + p.Value })
	return slices.DeleteFunc(slices.Concat([]infoRow{
		{"Catalog", t.Catalog},
		{"Database", t.Schema},
		{"Table", t.Name},
		{"Created Time", created},
		{"Last Access", "UNKNOWN"},
		{"Created By", t.CreatedBy},
		{"Type", string(t.Type)},
		{"Location", t.Location.String()},
		{"Provider", strings.ToLower(string(t.Format))},
		{"Not Readable", t.Definition.Origin.Refusal},
		{"Comment", t.Comment},
		{"View Text", t.Definition.Query},
		{"View Catalog and Namespace", viewNamespace},
		{"Owner", t.Owner},
		{"Is_managed_location", managed},
	}, state, []infoRow{
		{"Row Filter", t.policy.rowFilter},
		{"Table Properties", "[" + strings.Join(properties, ",") + "]"},
	}), func(row infoRow) bool { return row.Value == "" })
}

func sortedRows(values map[string]string) []infoRow {
	return slice.Map(slices.Sorted(maps.Keys(values)), func(key string) infoRow { return infoRow{key, values[key]} })
}

func (x *execution) describeNamespace(ctx context.Context, s *syntax.Describe) (Result, error) {
	n, err := x.findNamespace(ctx, s.Object, s.Name)
	if err != nil {
		return Result{}, err
	}
	name := access.NamespaceName{Catalog: n.Name}
	if !n.IsCatalog() {
		name = access.NamespaceName{Catalog: n.Parent, Schema: n.Name}
	}
	setting, err := x.caller.Optimize.NamespaceSetting(ctx, name)
	if err != nil {
		return Result{}, err
	}
	state := infoRow{"Predictive Optimization", setting.String()}
	retention, err := x.caller.Catalog.Retention(ctx, n)
	recovery := infoRow{"Recovery Period Hours", strconv.Itoa(int(retention.Hours()))}
	if n.IsCatalog() {
		rows := append([]infoRow{{"Catalog Name", n.Name}, {"Comment", n.Comment}, {"Owner", n.Owner}}, catalogTypeRows(n)...)
		if s.Extended {
			rows = append(rows, []infoRow{
				{"Created By", n.CreatedBy}, {"Created At", n.CreatedAt.Time().Format(time.RFC3339)},
				{"Updated By", n.UpdatedBy}, {"Updated At", n.UpdatedAt.Time().Format(time.RFC3339)},
				{"Storage Root", n.ManagedRoot.String()}, {"Storage Location", n.ManagedLocation().String()}, state, recovery,
			}...)
		}
		return Tabulate(rows), err
	}
	rows := []infoRow{{"Catalog Name", n.Parent}, {"Namespace Name", n.Name}, {"Comment", n.Comment}, {"Location", n.ManagedLocation().String()}, {"Owner", n.Owner}}
	if s.Extended {
		properties := strings.Join(slice.Map(sortedRows(n.Properties), func(p infoRow) string { return "(" + p.Name + "," + p.Value + ")" }), ", ")
		if properties != "" {
			properties = "(" + properties + ")"
		}
		rows = append(rows, infoRow{"Properties", properties}, infoRow{"RootLocation", n.ManagedRoot.String()}, state, recovery)
	}
	return Tabulate(slice.Map(rows, func(row infoRow) schemaInfoRow { return schemaInfoRow(row) })), err
}
