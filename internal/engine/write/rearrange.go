package write

import (
	"cmp"
	"context"
	"os"
	"slices"

	"tarn/internal/engine/query"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// ErrRowCountMismatch reports data files that do not hold the rows that the log counts.
var ErrRowCountMismatch = fault.Class{Name: "DELTA_NUM_RECORDS_MISMATCH", State: "XXKDS"}

// Merge is files of one partition whose live rows go to new files.
type Merge struct {
	Files []delta.ScanFile
	// Keys, if there are any, order the rows. They are paths that pass HasBounds.
	Keys [][]string
	// FileBytes is the size to aim for.
	FileBytes int64
	// Decode rules out copying row groups as they are, dropped columns and all.
	Decode bool
	// Tags and Provider go into the add actions.
	Tags     map[string]string
	Provider string
}

// CheckRearrangeable refuses a table whose rows Tarn cannot move unchanged.
func CheckRearrangeable(table *delta.Snapshot) error {
	_, unstorable := newLayout(table)
	return cmp.Or(table.CheckWritable(), table.Protocol.CheckRowsWritable(), unstorable, checkMovable(table))
}

// Rearrange replaces files by others with the same rows. As no row changes, the
// commit conflicts only with one that removes the same files or redefines the table.
func (w *Writer) Rearrange(ctx context.Context, merges []Merge) error {
	if err := checkMovable(w.table); err != nil {
		return err
	}
	if err := w.prefetch(ctx, merges); err != nil {
		return err
	}
	staging, err := w.newStaging()
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	made := make([][]newFile, len(merges))
	for i, merge := range merges {
		if made[i], err = w.merge(ctx, merge, staging); err != nil {
			return err
		}
	}
	if err := w.publish(ctx, slices.Concat(made...)); err != nil {
		return err
	}
	for i, merge := range merges {
		first := len(w.Tx.Adds)
		_, rows := w.add(made[i])
		w.Rows.Copied += rows
		adds := w.Tx.Adds[first:]
		for j := range adds {
			adds[j].DataChange, adds[j].Tags, adds[j].ClusteringProvider = false, w.layout.tags(merge.Tags), merge.Provider
		}
		if err := w.describeSpliced(ctx, adds, made[i]); err != nil {
			return err
		}
		for _, file := range merge.Files {
			w.removeAs(file, false)
		}
	}
	return nil
}

// prefetch fills the cache for many small merges at once, which spares a round trip for each.
func (w *Writer) prefetch(ctx context.Context, merges []Merge) error {
	if w.table.Log.Root().IsLocal() || len(merges) == 1 {
		return nil
	}
	var files []delta.ScanFile
	for _, merge := range merges {
		files = append(files, merge.Files...)
	}
	read, err := w.readOf(files, query.Read{})
	if err != nil {
		return err
	}
	return w.statement.Prefetch(ctx, read)
}

// merge stages the new files of one merge.
func (w *Writer) merge(ctx context.Context, m Merge, staging string) ([]newFile, error) {
	spliced, rest, err := w.spliceLarge(ctx, m, staging)
	if err != nil {
		return nil, err
	}
	var encoded []newFile
	m.Files = rest
	if len(rest) > 0 {
		if encoded, err = w.encode(ctx, m, staging); err != nil {
			return nil, err
		}
	}
	return append(spliced, encoded...), nil
}

// named gives a staged file its place in the partition of another. The values are
// carried over as their writer spelled them.
func (w *Writer) named(written query.Written, like delta.ScanFile, n int, stats string) newFile {
	values := like.PartitionValues
	return newFile{Written: written, key: fileKey(w.layout.directory(values), dataPrefix, n), values: values, stats: stats}
}

// liveRows counts the rows of some files, by the log if it can.
func (w *Writer) liveRows(ctx context.Context, files []delta.ScanFile, rows string) (count int64, err error) {
	if count, ok := loggedRows(files); ok {
		return count, nil
	}
	for row, err := range w.statement.Query(ctx, "SELECT count(*) FROM ("+rows+")", types.StructOf(types.Field{Type: types.Of(types.Long)})) {
		if err != nil {
			return 0, err
		}
		count = row[0].(int64)
	}
	return count, nil
}

func loggedRows(files []delta.ScanFile) (count int64, ok bool) {
	for _, file := range files {
		rows, counted := file.LiveRows()
		if !counted {
			return 0, false
		}
		count += rows
	}
	return count, true
}

func (w *Writer) checkCount(found, logged int64) error {
	if found == logged {
		return nil
	}
	return ErrRowCountMismatch.New("some files of %s hold %d rows where its log counts %d, so they were left as they are; if they are sound, correct the log with ANALYZE TABLE ... COMPUTE DELTA STATISTICS", w.table.Log.Root(), found, logged)
}
