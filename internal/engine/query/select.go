package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/engine/query/duck"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/table"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

var (
	globEscapes   = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")
	globUnescapes = strings.NewReplacer("[[]", "[", "[*]", "*", "[?]", "?")
)

func escapeGlob(path string) string { return globEscapes.Replace(path) }

func pathList(files []part) string {
	return "[" + ducksql.List(files, func(_ int, f part) string { return ducksql.String(escapeGlob(f.path)) }) + "]"
}

// Encoded returns a type with the struct of its two binaries in place of each variant. To
// decode a variant and encode it again takes long, and may give other bytes.
func Encoded(t types.Type) types.Type {
	return t.MapPrimitives(func(t types.Type) types.Type {
		if t.Kind != types.Variant {
			return t
		}
		return types.StructOf(types.Field{Name: "value", Type: types.Of(types.Binary)}, types.Field{Name: "metadata", Type: types.Of(types.Binary)})
	})
}

// output is a column of a scan.
type output struct {
	name string
	// field is what data files are asked for, unless stored is false.
	field  types.Field
	stored bool
	// declared is the column's type in the table.
	declared types.Type
}

func (sc *scan) outputs() []output {
	var outputs []output
	for _, i := range sc.Columns {
		f := sc.Table.Schema.Fields[i]
		o := output{name: ducksql.Column(i), field: f, stored: !sc.Table.IsPartition(f) && f.Type.Kind != types.Void, declared: f.Type}
		if sc.Encoded {
			o.field.Type = Encoded(f.Type)
		}
		outputs = append(outputs, o)
	}
	hidden := func(name, stored string) output {
		return output{name: name, field: types.Field{Name: stored, Type: types.Of(types.Long)}, stored: stored != ""}
	}
	if sc.Positions {
		outputs = append(outputs, hidden(FileColumn, ""), hidden(PositionColumn, ""))
	}
	if sc.RowIDs {
		outputs = append(outputs, hidden(RowIDColumn, sc.Table.RowIDColumn), hidden(RowVersionColumn, sc.Table.RowVersionColumn))
	}
	return outputs
}

func (sc *scan) storedOutputs() []output {
	return slices.DeleteFunc(sc.outputs(), func(o output) bool { return !o.stored })
}

// noColumns stands in for an empty select list.
const noColumns = "NULL::INTEGER AS nothing"

func (sc *scan) empty() string {
	columns := ducksql.List(sc.outputs(), func(_ int, o output) string { return ducksql.Literal(nil, o.field.Type) + " AS " + o.name })
	return "SELECT " + cmp.Or(columns, noColumns) + " WHERE false"
}

// selectList spells the outputs, given the expressions for those that are stored.
// It refers to file_index, an index in files, and to file_row_number.
func (sc *scan) selectList(files []part, stored map[string]string) (string, error) {
	number := func(of func(part) any) string {
		values := slice.Map(files, of)
		return perFile(values, types.Of(types.Long))
	}
	orNil := func(n *int64) any {
		if n == nil {
			return nil
		}
		return *n
	}
	var columns []string
	for _, o := range sc.outputs() {
		value := cmp.Or(stored[o.name], ducksql.Literal(nil, o.field.Type))
		switch {
		case o.name == FileColumn:
			value = number(func(f part) any { return f.Number })
		case o.name == PositionColumn:
			value = position(files)
		case o.name == RowIDColumn:
			value = "coalesce(" + value + ", " + number(func(f part) any { return orNil(f.BaseRowID) }) + " + " + position(files) + ")"
		case o.name == RowVersionColumn:
			value = "coalesce(" + value + ", " + number(func(f part) any { return orNil(f.RowVersion) }) + ")"
		case !o.stored && o.field.Type.Kind != types.Void:
			name, values := sc.Table.Mapping.PhysicalName(o.field), make([]any, len(files))
			for i, file := range files {
				var err error
				if values[i], err = table.PartitionValue(file.PartitionValues, name, o.field); err != nil {
					return "", err
				}
			}
			value = perFile(values, o.field.Type)
		}
		columns = append(columns, value+" AS "+o.name)
	}
	return cmp.Or(strings.Join(columns, ", "), noColumns), nil
}

// unopened returns the files as parts, of which only what the log says is known.
func (sc *scan) unopened() []part {
	parts := make([]part, len(sc.Files))
	for i := range parts {
		parts[i].File = &sc.Files[i]
	}
	return parts
}

// selectFromLog makes up rows of partition values, without reading a data file.
func (sc *scan) selectFromLog(counts []int64) (string, error) {
	columns, err := sc.selectList(sc.unopened(), nil)
	if !strings.Contains(columns, "file_index") {
		var total int64
		for _, rows := range counts {
			total += rows
		}
		return fmt.Sprintf("SELECT %s FROM range(%d)", columns, total), err
	}
	// Each file's rows are made in pieces, as a piece has to fit in memory.
	const piece = 1 << 16
	return fmt.Sprintf(`SELECT * EXCLUDE (made) FROM (SELECT %s, unnest(range(least(remaining, %d))) AS made FROM (
		SELECT file_index, unnest(range(total, 0, -%[2]d)) AS remaining FROM (SELECT unnest(range(%d)) AS file_index, unnest([%s]) AS total)))`,
		columns, piece, len(counts), ducksql.List(counts, func(_ int, rows int64) string { return strconv.FormatInt(rows, 10) })), err
}

// OneRowPerFile returns a SELECT with one row for each file, of columns that must
// all be partition columns.
func OneRowPerFile(read Read) (string, error) {
	sc := &scan{Read: read}
	if len(read.Files) == 0 {
		return sc.empty(), nil
	}
	columns, err := sc.selectList(sc.unopened(), nil)
	return fmt.Sprintf("SELECT %s FROM (SELECT range AS file_index, 0 AS file_row_number FROM range(%d))", columns, len(sc.Files)), err
}

// source is files that are read alike, with the expressions for stored outputs.
type source struct {
	files []part
	// options go into the call of read_parquet, and alias follows it.
	options, alias string
	stored         map[string]string
}

func readParquet(files []part, options string) string {
	return "read_parquet(" + pathList(files) + ", hive_partitioning = false, can_have_nan = true" + options + ")"
}

// cardinality returns the option by which DuckDB orders joins. Given a schema, it would open no
// file to find out, and take all tables to be alike.
func cardinality(files []part) string {
	var rows int64
	for _, file := range files {
		rows += file.rows
	}
	return fmt.Sprint(", explicit_cardinality = ", max(rows, 1))
}

// ParquetFile returns the table function that reads one file as it is.
func ParquetFile(path string) string { return readParquet([]part{{path: path}}, "") }

// ParquetMetadata returns the table function that lists a file's column chunks.
func ParquetMetadata(path string) string {
	return "parquet_metadata(" + pathList([]part{{path: path}}) + ")"
}

// selectFrom returns the SELECT for files that are all on disk.
func (sc *scan) selectFrom(ctx context.Context, files []part) (string, error) {
	if len(files) == 0 {
		return sc.empty(), nil
	}
	sources, err := sc.sources(ctx, files)
	if err != nil {
		return "", err
	}
	// For each chunk of rows, DuckDB passes over the whole of a list that it picks from.
	const shortList, maxSelects = 256, 400
	var selects []string
	for _, source := range sources {
		for group := range slices.Chunk(source.files, max(shortList, len(files)/maxSelects)) {
			columns, err := sc.selectList(group, source.stored)
			if err != nil {
				return "", err
			}
			selects = append(selects, "SELECT "+columns+" FROM "+readParquet(group, source.options+cardinality(group))+source.alias+sc.statement.whereLive(group))
		}
	}
	return strings.Join(selects, " UNION ALL "), nil
}

// sources groups the files that are read alike.
func (sc *scan) sources(ctx context.Context, files []part) ([]source, error) {
	stored := sc.storedOutputs()
	// Given a schema and a single file, DuckDB would read with a single thread.
	isOneLarge := len(files) == 1 && files[0].size() > 1<<20
	if isOneLarge || slices.ContainsFunc(stored, sc.needsLayout) {
		return sc.sourcesByLayout(ctx, files, stored)
	}
	var odd, plain []part
	for _, file := range files {
		if file.oddTimes {
			odd = append(odd, file)
		} else {
			plain = append(plain, file)
		}
	}
	sources, err := sc.sourcesByLayout(ctx, odd, stored)
	return append(sources, sc.sourceByName(plain, stored)), err
}

// needsLayout reports whether DuckDB cannot be left to find a column in each file. It knows
// the letter cases of ASCII alone.
func (sc *scan) needsLayout(o output) bool {
	name := sc.Table.Mapping.PhysicalName(o.field)
	return sc.Table.Mapping == table.MapByID || o.field.Type.Contains(types.Struct) || o.field.Type.Contains(types.Variant) ||
		utf8.RuneCountInString(name) < len(name)
}

// sourceByName has DuckDB match columns by name, widen them, and fill in nulls.
func (sc *scan) sourceByName(files []part, outputs []output) source {
	stored := map[string]string{}
	columns := ducksql.List(outputs, func(i int, o output) string {
		stored[o.name] = "stored" + strconv.Itoa(i)
		return fmt.Sprintf("%s: {name: '%s', type: %s, default_value: NULL}",
			ducksql.String(sc.Table.Mapping.PhysicalName(o.field)), stored[o.name], ducksql.String(ducksql.Type(o.field.Type)))
	})
	columns = cmp.Or(columns, "' ': {name: 'nothing', type: 'VARCHAR', default_value: NULL}")
	return source{files: files, options: ", schema = MAP {" + columns + "}", stored: stored}
}

// whereLive returns the clause that leaves out dead rows, if there are any.
func (s *Statement) whereLive(files []part) string {
	if !slices.ContainsFunc(files, func(f part) bool { return f.dead != nil }) {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	first, none := len(s.inputs.Vectors), roaring64.New()
	for _, file := range files {
		s.inputs.Vectors = append(s.inputs.Vectors, cmp.Or(file.dead, none))
	}
	return fmt.Sprintf(" WHERE %s(file_index::BIGINT + %d, %s)", duck.IsLive, first, position(files))
}

// position returns the expression for a row's place in its data file.
func position(files []part) string {
	if !slices.ContainsFunc(files, func(f part) bool { return f.excerpt.FirstRow > 0 }) {
		return "file_row_number"
	}
	return "file_row_number + " + perFile(slice.Map(files, func(f part) any { return f.excerpt.FirstRow }), types.Of(types.Long))
}

// perFile returns an expression that picks one of some constants by file_index.
func perFile(values []any, t types.Type) string {
	literals := slice.Map(values, func(value any) string { return ducksql.Uncast(value, t) })
	if !slices.ContainsFunc(literals, func(literal string) bool { return literal != literals[0] }) {
		return ducksql.Cast(literals[0], t)
	}
	return ducksql.Cast("["+strings.Join(literals, ", ")+"]", types.ArrayOf(t)) + "[file_index::BIGINT + 1]"
}
