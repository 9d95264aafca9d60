package external

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/formats/datafile"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// Failures to convert a table.
var (
	ErrNotParquet     = fault.Class{Name: "DELTA_CONVERT_NON_PARQUET_TABLE", State: "0AKDC"}
	ErrPartitionedBy  = fault.Class{Name: "DELTA_UNEXPECTED_PARTITION_SCHEMA_FROM_USER", State: "KD009"}
	ErrNotConvertible = fault.Class{Name: "DELTA_CONVERSION_UNSUPPORTED_SCHEMA", State: "0AKDC"}
)

const copyInstead = "copy the files into a Delta table with CREATE TABLE ... AS SELECT"

// Conversion is a CONVERT TO DELTA.
type Conversion struct {
	User, Comment string
	// PartitionedBy is needed unless the table has been defined.
	PartitionedBy []types.Field
	NoStatistics  bool
}

// Convert puts a table's files in the first commit of a Delta log, unless there is
// a log. That is all it writes.
func (t *Table) Convert(ctx context.Context, c Conversion) error {
	if t.format != Parquet {
		return ErrNotParquet.New("%s is in %s, and only Parquet can be converted in place; %s", t.log.Root(), t.format, copyInstead)
	}
	switch listing, err := t.log.List(ctx, 0); {
	case err != nil:
		return err
	case listing.Latest() >= 0:
		return t.checkLog(ctx)
	}
	tx, err := t.firstCommit(ctx, c)
	if err == nil {
		_, err = t.log.Empty().Commit(ctx, *tx)
	}
	if (errors.Is(err, fault.ErrConflict) || errors.Is(err, ErrHasLog)) && t.checkLog(ctx) == nil {
		return nil // A rival has converted it.
	}
	return err
}

// checkLog refuses a log that cannot be read, or whose table has moved.
func (t *Table) checkLog(ctx context.Context) error {
	snapshot, err := t.log.Latest(ctx)
	if err != nil {
		return err
	}
	if redirect, fenced := snapshot.Redirect(); fenced {
		return redirect.Err()
	}
	return nil
}

func (t *Table) firstCommit(ctx context.Context, c Conversion) (*delta.Transaction, error) {
	if err := t.list(ctx); err != nil {
		return nil, err
	}
	switch {
	case len(t.files) == 0 && len(t.Columns) == 0:
		return nil, ErrNoSchema.New("%s has no Parquet file; check the path", t.log.Root())
	case t.root() != t.log.Root():
		return nil, ErrNotConvertible.New("%s is one file, and a Delta table is a directory; move it into one of its own", t.log.Root())
	case t.options.glob != "*":
		return nil, ErrNotConvertible.New("VACUUM would delete the files under %s that pathGlobFilter leaves out; move them, and define the table without it", t.log.Root())
	}
	partitions, err := t.convertedPartitions(c.PartitionedBy)
	if err != nil {
		return nil, err
	}
	columns, err := t.convertedColumns(ctx, types.Names(partitions))
	if err != nil {
		return nil, err
	}
	d := evolve.New(t.log.Empty(), append(columns, partitions...))
	d.Comment = c.Comment
	d.AllowIntervals()
	if err := errors.Join(d.PartitionBy(types.Names(partitions)), d.SetProperties(t.Properties)); err != nil {
		return nil, err
	}
	snapshot, err := d.Snapshot()
	switch {
	case errors.Is(err, evolve.ErrColumnName):
		return nil, ErrNotConvertible.New("the columns %s have a space or one of ,;{}()= in a name, which needs column mapping; %s", spell(types.Names(columns)), copyInstead)
	case err != nil:
		return nil, err
	case snapshot.Mapping() != table.NoMapping:
		return nil, ErrNotConvertible.New("the table's properties ask for column mapping; unset %s, and set it again after converting", delta.ColumnMappingProperty)
	}
	tx, err := d.Transaction(ctx, "CONVERT", map[string]delta.Text{
		"numFiles": delta.Number(len(t.files)), "partitionedBy": delta.JSONText(types.Names(partitions)), "sourceFormat": "parquet", "collectStats": delta.Text(strconv.FormatBool(!c.NoStatistics)),
	})
	if err != nil {
		return nil, err
	}
	tx.User, tx.Metrics, tx.Adds = c.User, map[string]delta.Text{"numConvertedFiles": delta.Number(len(t.files))}, make([]delta.Add, len(t.files))
	return tx, eachFile(ctx, t.files, func(ctx context.Context, i int, f file) error {
		err := f.place(partitions)
		tx.Adds[i] = f.add
		if err != nil || c.NoStatistics {
			return err
		}
		content := t.contentOf(ctx, f)
		return withParquetIn(ctx, datafile.TailOf(content), f, func(p parquetFile) (err error) {
			if tx.Adds[i].Stats, err = p.statistics(ctx, content, snapshot); err != nil {
				return unreadable(f, Parquet, err)
			}
			return nil
		})
	})
}

// convertedPartitions never guesses types, as the log keeps them for good.
func (t *Table) convertedPartitions(given []types.Field) ([]types.Field, error) {
	if len(t.Columns) > 0 {
		defined := t.partitionFields()
		if len(given) > 0 && !strings.EqualFold(types.StructOf(given...).String(), types.StructOf(defined...).String()) {
			return nil, ErrPartitionedBy.New("the table is partitioned by %s, with other names or types than those given; leave out PARTITIONED BY", spell(t.PartitionColumns))
		}
		return defined, nil
	}
	if len(t.files) > 0 && !slices.EqualFunc(t.files[0].names, types.Names(given), strings.EqualFold) {
		return nil, ErrPartitionedBy.New("%s is partitioned by %s; name exactly those columns in PARTITIONED BY, each with its type", t.log.Root(), spell(t.files[0].names))
	}
	return given, nil
}

// convertedColumns returns the declared columns and then any others in the files,
// which a rewrite would lose. Engines cast nothing and match letter case, so all
// files must agree exactly.
func (t *Table) convertedColumns(ctx context.Context, partitions []string) ([]types.Field, error) {
	found := make([]types.Type, len(t.files))
	err := eachFile(ctx, t.files, func(ctx context.Context, i int, f file) error {
		return t.withParquet(ctx, f, func(p parquetFile) error {
			if name, found := p.inNanoseconds(); found {
				return ErrNotConvertible.New("%s holds %s in nanoseconds, and Delta's timestamps are in microseconds; %s", f.Location, name, copyInstead)
			}
			found[i] = types.StructOf(slices.DeleteFunc(p.columns.Fields, func(f types.Field) bool { return isAmong(partitions, f.Name) })...)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	stored, err := mergeFiles(t.files, found, orRefuse)
	if err != nil {
		return nil, err
	}
	for i, f := range t.files {
		if name, differs := otherSpelling(stored, found[i]); differs {
			return nil, ErrNotConvertible.New("%s spells the column %s in another letter case than the files before it; %s", f.Location, name, copyInstead)
		}
	}
	columns, err := merge(stored, t.dataColumns(), orRefuse)
	if err != nil {
		return nil, ErrNotConvertible.New("the files and the table have different types for the column %w; define the table with the files' types, or %s", err, copyInstead)
	}
	var ordered []types.Field
	for _, declared := range t.dataColumns().Fields {
		i := columns.Index(declared.Name)
		declared.Name, declared.Type = columns.Fields[i].Name, settle(columns.Fields[i].Type, false)
		ordered, columns.Fields = append(ordered, declared), slices.Delete(columns.Fields, i, i+1)
	}
	return append(ordered, settle(columns, false).Fields...), nil
}

// otherSpelling finds a field of a file that the merged type has in another letter case.
func otherSpelling(merged, stored types.Type) (name string, found bool) {
	for _, pair := range [][2]*types.Type{{merged.Key, stored.Key}, {merged.Element, stored.Element}} {
		if pair[1] != nil && !found {
			name, found = otherSpelling(*pair[0], *pair[1])
		}
	}
	for i, f := range stored.Fields {
		if found {
			break
		}
		own := merged.Fields[indexNear(merged, f.Name, i)]
		if name, found = f.Name, own.Name != f.Name; !found {
			name, found = otherSpelling(own.Type, f.Type)
		}
	}
	return name, found
}
