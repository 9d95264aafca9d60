// Package external reads tables that are plain Parquet, CSV, JSON, Avro or text files,
// and converts those in Parquet to Delta. It knows no catalog.
package external

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"tarn/internal/engine/query"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/types"
)

// The formats.
const (
	Parquet metastore.Format = "PARQUET"
	CSV     metastore.Format = "CSV"
	JSON    metastore.Format = "JSON"
	Avro    metastore.Format = "AVRO"
	Text    metastore.Format = "TEXT"
)

// Failures to define or read a table.
var (
	ErrFormat         = fault.Class{Name: "DATA_SOURCE_NOT_FOUND", State: "42K02"}
	ErrOption         = fault.Class{Name: "INVALID_OPTIONS", State: "42K06"}
	ErrColumnType     = fault.Class{Name: "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", State: "0A000"}
	ErrNoSchema       = fault.Class{Name: "UNABLE_TO_INFER_SCHEMA", State: "42KD9"}
	ErrMerge          = fault.Class{Name: "CANNOT_MERGE_SCHEMAS", State: "42KD9"}
	ErrLayout         = fault.Class{Name: "CONFLICTING_DIRECTORY_STRUCTURES", State: "KD009"}
	ErrPartitionValue = fault.Class{Name: "INVALID_PARTITION_VALUE", State: "42846"}
	ErrHasLog         = fault.Class{Name: "DELTA_INVALID_FORMAT", State: "22000"}
	ErrMalformed      = fault.Class{Name: "MALFORMED_RECORD_IN_PARSING", State: "22023"}
)

const parallelFiles = 32

// Table is a file, or a directory of files. It lists them once, when they are
// first needed.
type Table struct {
	// passedOver is true if the listing left out a file.
	passedOver bool
	// inferred is true if Define took the columns from the files.
	inferred bool
	// Definition has the partition columns last.
	metastore.Definition
	Selection
	log     *delta.Log // which does not exist, unless the table is converted
	format  metastore.Format
	options options
	files   []file
}

// Selection is how a statement that names files, and no table, picks them and takes them in.
type Selection struct {
	// Pattern, if set, is a glob that the key of a file or of one of its directories must match.
	Pattern string
	// Unsorted is true of files that were never laid out as a table. They may lie in any
	// directories, and the columns of CSV go by each file's own header.
	Unsorted bool
	// Shown, if set, is what the user calls the root, for the column _metadata.
	Shown string
}

// IsPlain reports whether a table of a format is just its files, with no log that says which of them count.
func IsPlain(format metastore.Format) bool {
	return slices.Contains([]metastore.Format{Parquet, CSV, JSON, Avro, Text}, format)
}

// Open returns the table that a catalog entry describes. It reads nothing yet.
func Open(log *delta.Log, format metastore.Format, definition metastore.Definition) (*Table, error) {
	if !IsPlain(format) {
		return nil, ErrFormat.New("Tarn cannot read the format %s; use DELTA, PARQUET, CSV, JSON, AVRO or TEXT", format)
	}
	options, err := parseOptions(format, definition.Options)
	return &Table{Definition: definition, log: log, format: format, options: options}, err
}

// rowFormat is a format that is decoded in Go, a row at a time.
type rowFormat interface {
	// infer returns the struct of a file's columns. Void stands for a type that no
	// value has shown.
	infer(in *input) (types.Type, error)
	// read visits each row, in which it has filled at least the wanted columns.
	read(in *input, columns types.Type, wanted []bool, visit func(row []any) error) error
}

func (t *Table) rowFormat() rowFormat {
	switch t.format {
	case CSV:
		return csvFormat{options: t.options, partitions: t.PartitionColumns, byName: t.Unsorted && t.options.header && t.inferred}
	case JSON:
		return jsonFormat{t.options}
	case Text:
		return textFormat{t.options}
	}
	return avroFormat{}
}

func (t *Table) dataColumns() types.Type {
	return types.StructOf(t.Columns[:len(t.Columns)-len(t.PartitionColumns)]...)
}

func (t *Table) partitionFields() []types.Field {
	return t.Columns[len(t.Columns)-len(t.PartitionColumns):]
}

// Describe implements table.Snapshot.
func (t *Table) Describe() table.Definition {
	return table.Definition{
		Root: t.root(), Store: t.log.Store(),
		Schema: types.StructOf(t.Columns...), PartitionColumns: t.PartitionColumns, Mapping: table.NoMapping,
	}
}

// parquetSnapshot is a table of Parquet files, whose footers come through a statement's cache.
type parquetSnapshot struct {
	*Table
	statement *query.Statement
}

// DataFiles implements table.Snapshot. It checks each footer, as DuckDB would cast any type to any other.
func (t parquetSnapshot) DataFiles(ctx context.Context, selection table.Selection) ([]table.File, table.Total, error) {
	files, skipped, err := t.matching(ctx, selection.Predicate)
	if err != nil {
		return nil, skipped, err
	}
	definition, described := t.Describe(), make([]table.File, len(files))
	err = eachFile(ctx, files, func(ctx context.Context, i int, f file) error {
		described[i] = table.File{Location: f.Location, Size: f.Size, ModificationTime: f.add.ModificationTime, PartitionValues: f.add.PartitionValues}
		return withParquetIn(ctx, t.statement.Open(definition, described[i]).Tail, f, func(p parquetFile) error {
			described[i].LiveRows = new(p.NumRows)
			return checkStored(f, t.dataColumns(), p.columns)
		})
	})
	return described, skipped, err
}

// matching returns the files whose partitions can satisfy a predicate, and the total of the others.
func (t *Table) matching(ctx context.Context, predicate table.Predicate) (files []file, skipped table.Total, err error) {
	if err := t.list(ctx); err != nil {
		return nil, skipped, err
	}
	filter := skipping.New(t.Describe(), predicate)
	for _, f := range t.files {
		if err := f.place(t.partitionFields()); err != nil {
			return nil, skipped, err
		}
		if filter.MayMatch(f.add) {
			files = append(files, f)
		} else {
			skipped.Add(f.Size)
		}
	}
	return files, skipped, nil
}

// Partitions returns a row for each partition: its values, then its directory.
func (t *Table) Partitions(ctx context.Context) (rows [][]any, err error) {
	files, _, err := t.matching(ctx, table.Predicate{})
	for _, f := range slices.CompactFunc(files, func(a, b file) bool { return path.Dir(a.key) == path.Dir(b.key) }) {
		rows = append(rows, append(f.values, path.Dir(f.key)))
	}
	return rows, err
}

// Scan returns a SELECT of some columns, from the files whose partitions can
// satisfy the predicate. The caller still has to filter the rows.
func (t *Table) Scan(ctx context.Context, statement *query.Statement, columns []int, predicate table.Predicate) (string, error) {
	// The listing shows whether the table is one file, and so where its root is.
	if err := t.list(ctx); err != nil {
		return "", err
	}
	if slices.Contains(columns, len(t.Columns)) {
		return t.scanWithMetadata(ctx, statement, columns, predicate)
	}
	if t.format == Parquet {
		return statement.Scan(ctx, parquetSnapshot{t, statement}, columns, predicate)
	}
	files, skipped, err := t.matching(ctx, predicate)
	if err != nil {
		return "", err
	}
	statement.Skip(skipped)
	columns = slices.Compact(slices.Sorted(slices.Values(columns)))
	feed := query.Feed{Schema: types.StructOf(t.Columns...), Columns: columns}
	for _, f := range files {
		feed.Bytes += f.Size
		feed.Parts = append(feed.Parts, func(ctx context.Context) iter.Seq2[[]any, error] { return t.rows(ctx, f, columns) })
	}
	return statement.Stream(ctx, feed), nil
}

// Head is Scan for a query that wants any so many rows. It may give more.
func (t *Table) Head(ctx context.Context, statement *query.Statement, columns []int, rows int64) (string, error) {
	// Files that are decoded row by row are left as soon as the query has enough.
	if t.format != Parquet || slices.Contains(columns, len(t.Columns)) {
		return t.Scan(ctx, statement, columns, table.Predicate{})
	}
	if err := t.list(ctx); err != nil {
		return "", err
	}
	read, err := query.Head(ctx, parquetSnapshot{t, statement}, columns, rows)
	if err != nil {
		return "", err
	}
	return statement.Read(ctx, read)
}

var errStop = errors.New("stop")

// rows yields some columns of a file.
func (t *Table) rows(ctx context.Context, f file, columns []int) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		stored, row := t.dataColumns(), make([]any, len(columns))
		rescued := stored.Index(t.options.rescue)
		wanted := make([]bool, len(t.Columns))
		for position := range wanted {
			// Whether a row is bad must not depend on the columns that a query reads.
			wanted[position] = slices.Contains(columns, position) || t.options.mode == dropMalformed || slices.Contains(columns, rescued)
		}
		decoded := stored
		if rescued >= 0 {
			decoded.Fields = stored.Fields[:rescued]
		}
		err := t.withInput(ctx, f, func(in *input) error {
			return t.rowFormat().read(in, decoded, wanted, func(values []any) error {
				defer in.flaws.clear()
				if in.flaws.isMalformed && t.options.mode == dropMalformed {
					return nil
				}
				for i, position := range columns {
					switch partition := position - len(stored.Fields); {
					case partition >= 0:
						row[i] = f.values[partition]
					case position == rescued:
						row[i] = in.flaws.document(t.shownPath(f))
					default:
						row[i] = values[position]
					}
				}
				if !yield(row, nil) {
					return errStop
				}
				return nil
			})
		})
		if err != nil && !errors.Is(err, errStop) {
			yield(nil, err)
		}
	}
}

// eachFile works on several files at once.
func eachFile(ctx context.Context, files []file, work func(ctx context.Context, i int, f file) error) error {
	return parallel.For(ctx, parallelFiles, len(files), func(ctx context.Context, i int) error {
		return work(ctx, i, files[i])
	})
}

func isAmong(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// spell lists names for a message.
func spell(names []string) string { return fmt.Sprintf("(%.300s)", strings.Join(names, ", ")) }

func column(name string, t types.Type) types.Field {
	return types.Field{Name: name, Type: t, Nullable: true}
}
