package query

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// layout is a Parquet schema that some files share.
type layout struct {
	files          []part
	mapping        table.MappingMode
	names          map[int64]string // by field id
	legacyCalendar legacyCalendar
}

// sourcesByLayout reads the files' footers, and reshapes each layout on its own.
func (sc *scan) sourcesByLayout(ctx context.Context, files []part, outputs []output) ([]source, error) {
	layouts, err := readLayouts(ctx, sc.statement, files)
	if err != nil {
		return nil, err
	}
	sources := make([]source, len(layouts))
	for i, l := range layouts {
		if l.mapping = sc.Table.Mapping; l.mapping == table.MapByID && len(l.names) == 0 {
			return nil, ErrReadFile.Sub("NO_HINT").New("the table maps columns by id, and %s has no field ids; rewrite the file with the engine that added it", l.files[0].Location)
		}
		columns, err := sc.statement.shape(ctx, "SELECT * FROM "+ParquetFile(l.files[0].path))
		if err != nil {
			return nil, err
		}
		// The aliases also uncover file_index, should a column have that name.
		alias := func(i int, _ types.Field) string { return "stored" + strconv.Itoa(i) }
		sources[i] = source{files: l.files, alias: " file(" + ducksql.List(columns.Fields, alias) + ")", stored: map[string]string{}}
		for _, o := range outputs {
			if j := l.find(columns, o.field); j >= 0 {
				if err := l.checkVariants(ctx, sc.statement, columns.Fields[j], o.field.Name); err != nil {
					return nil, err
				}
				sources[i].stored[o.name] = l.reshape(alias(j, o.field), columns.Fields[j].Type, o.field.Type)
			}
		}
	}
	return sources, nil
}

func readLayouts(ctx context.Context, s *Statement, files []part) ([]*layout, error) {
	text, long := types.Of(types.String), types.Of(types.Long)
	sql := `SELECT list(file_name), signature, any_value(ids) FROM (
		SELECT file_name, list((column_id, name, type, repetition_type, num_children, converted_type, scale, "precision", field_id, logical_type)).list_sort()::VARCHAR AS signature,
			list({id: field_id, name: name}) FILTER (field_id IS NOT NULL AND column_id > 0) AS ids
		FROM parquet_schema(` + pathList(files) + `) GROUP BY file_name) GROUP BY signature`
	pair := types.StructOf(types.Field{Name: "id", Type: long}, types.Field{Name: "name", Type: text})
	byPath := map[string]*layout{}
	for row, err := range s.queryAside(ctx, sql, types.StructOf(types.Field{Type: types.ArrayOf(text)}, types.Field{Type: text}, types.Field{Type: types.ArrayOf(pair)})) {
		if err != nil {
			return nil, err
		}
		l := &layout{names: map[int64]string{}}
		ids, _ := row[2].([]any)
		for _, id := range ids {
			l.names[id.([]any)[0].(int64)] = id.([]any)[1].(string)
		}
		for _, path := range row[0].([]any) {
			byPath[path.(string)] = l
		}
	}
	var layouts []*layout
	for _, file := range files {
		l, ok := byPath[file.path]
		if !ok {
			return nil, missingFile(file.Location.String())
		}
		l.legacyCalendar = file.legacyCalendar
		if l.files = append(l.files, file); len(l.files) == 1 {
			layouts = append(layouts, l)
		}
	}
	return layouts, nil
}

// find returns the position of a field in one of the files' structs, or -1.
func (l *layout) find(in types.Type, f types.Field) int {
	name := l.mapping.PhysicalName(f)
	if id, ok := f.Metadata.Int(types.ColumnIDKey); ok && l.mapping == table.MapByID {
		if name, ok = l.names[id]; !ok {
			return -1
		}
	}
	if i := slices.IndexFunc(in.Fields, func(stored types.Field) bool { return stored.Name == name }); i >= 0 {
		return i
	}
	return in.Index(name)
}

// fits reports whether a cast is all that it takes to get from one type to the other.
func (l *layout) fits(from, to types.Type) bool {
	switch to.Kind {
	case types.Struct:
		for i, f := range to.Fields {
			if l.find(from, f) != i || from.Fields[i].Name != f.Name || !l.fits(from.Fields[i].Type, f.Type) {
				return false
			}
		}
		return len(from.Fields) == len(to.Fields)
	case types.Array, types.Map:
		return from.Kind == to.Kind && l.fits(*from.Element, *to.Element) && (to.Key == nil || l.fits(*from.Key, *to.Key))
	case types.Variant:
		return from.Kind == types.Variant
	}
	return from.Kind == "" && !l.legacyCalendar.affects(to.Kind)
}

// reshape converts a stored value to a type of the table.
func (l *layout) reshape(value string, from, to types.Type) string {
	switch {
	case l.fits(from, to):
		return ducksql.Cast(value, to)
	case to.Kind == types.Variant && len(from.Fields) == 2 && from.Index("metadata") >= 0 && from.Index("value") >= 0:
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN coalesce(variant_bytes_to_variant(%s || %[1]s), %[3]s) END",
			ducksql.Member(value, from.Index("value")), ducksql.Member(value, from.Index("metadata")), ducksql.VariantNullValue)
	case from.Kind == "" && l.legacyCalendar.affects(to.Kind):
		return refuseAncient(ducksql.Cast(value, to), to)
	case from.Kind != to.Kind:
		return ducksql.Cast(ducksql.Raise(ErrReadFile.Sub("PARQUET_COLUMN_DATA_TYPE_MISMATCH"),
			ducksql.String(fmt.Sprintf("%s does not hold the type %s that the table gives a column; rewrite the file with the engine that added it", l.files[0].Location, to))), to)
	case to.Kind == types.Array:
		return ducksql.EachElement(value, func(element string) string { return l.reshape(element, *from.Element, *to.Element) })
	case to.Kind == types.Map:
		return ducksql.EachEntry(value, func(key, value string) (string, string) {
			return l.reshape(key, *from.Key, *to.Key), l.reshape(value, *from.Element, *to.Element)
		})
	}
	return ducksql.StructFrom(value, to.Fields, func(_ int, f types.Field) string {
		if i := l.find(from, f); i >= 0 {
			return l.reshape(ducksql.Member(value, i), from.Fields[i].Type, f.Type)
		}
		return ducksql.Literal(nil, f.Type)
	})
}

// checkVariants refuses a column in which DuckDB, decoding Parquet's own variant
// type, would turn a variant's null into SQL's. The footers count the values that are
// not SQL's null.
func (l *layout) checkVariants(ctx context.Context, s *Statement, stored types.Field, name string) error {
	if !stored.Type.Contains(types.Variant) {
		return nil
	}
	sql := fmt.Sprintf(`SELECT (SELECT coalesce(sum(%s), 0) FROM %s file) >= (SELECT coalesce(sum(num_values - coalesce(stats_null_count, 0)), 0)
		FROM parquet_metadata(%s) WHERE starts_with(path_in_schema, %s) AND ends_with(path_in_schema, ', metadata') AND NOT contains(path_in_schema, ', typed_value, '))`,
		countMetadata("file."+ducksql.Ident(stored.Name), stored), readParquet(l.files, ""), pathList(l.files), ducksql.String(stored.Name+", "))
	for row, err := range s.queryAside(ctx, sql, types.StructOf(types.Field{Type: types.Of(types.Boolean)})) {
		if err != nil {
			return err
		}
		if !row[0].(bool) {
			return fault.ErrUnsupported.New("column %s holds a variant's own null in files of Parquet's VARIANT type, where Tarn cannot tell it from NULL; leave the column out, or use the engine that wrote it", name)
		}
	}
	return nil
}

// countMetadata counts the leaves named metadata that a value has and are not null.
// A variant has one.
func countMetadata(value string, f types.Field) string {
	inList := func(list string, t *types.Type) string {
		return "coalesce(list_sum(" + ducksql.EachElement(list, func(e string) string { return countMetadata(e, types.Field{Type: *t}) }) + "), 0)"
	}
	terms := []string{"0"}
	switch t := f.Type; {
	case t.Kind == types.Variant, t.Kind == "" && f.Name == "metadata":
		terms = append(terms, "CAST("+value+" IS NOT NULL AS INTEGER)")
	case t.Kind == types.Array:
		terms = append(terms, inList(value, t.Element))
	case t.Kind == types.Map:
		terms = append(terms, inList("map_keys("+value+")", t.Key), inList("map_values("+value+")", t.Element))
	}
	for i, inner := range f.Type.Fields {
		terms = append(terms, countMetadata(ducksql.Member(value, i), inner))
	}
	return strings.Join(terms, " + ")
}
