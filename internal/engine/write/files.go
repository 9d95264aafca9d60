package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

const parallelUploads = 8

// dataPrefix starts the names of data files.
const dataPrefix = "part"

// batch is rows to write to files.
type batch struct {
	// rows is a SELECT of the table's columns, with their variants encoded.
	rows string
	// With keepIDs, they also have query.RowIDColumn and query.RowVersionColumn.
	keepIDs bool
	// With isFeed, they also have change_type, and go to change files.
	isFeed bool
	// check, if set, may refuse the files before they are published.
	check func([]newFile) error
}

// idColumns is the select list of the hidden columns in which rows keep their ids.
func (w *Writer) idColumns(keepIDs bool) []string {
	if !keepIDs {
		return nil
	}
	properties := w.table.Metadata.Configuration
	return []string{
		query.RowIDColumn + " AS " + ducksql.Ident(properties[delta.RowIDColumnProperty]),
		query.RowVersionColumn + " AS " + ducksql.Ident(properties[delta.RowVersionColumnProperty]),
	}
}

// add puts published files in the transaction, and counts their rows.
func (w *Writer) add(files []newFile) (adds []delta.Add, count int64) {
	for _, file := range files {
		count += file.Rows
		w.Files.Added++
		w.Files.AddedBytes += file.Size
		adds = append(adds, delta.Add{
			Path: delta.EncodePath(file.key), PartitionValues: file.values, Size: file.Size,
			ModificationTime: w.table.Log.Now().UnixMilli(), DataChange: true, Stats: file.stats, Tags: w.layout.tags(nil),
		})
	}
	w.Tx.Adds = append(w.Tx.Adds, adds...)
	return adds, count
}

// writeFeed adds change files to the transaction. The rows are encoded, and also have change_type.
func (w *Writer) writeFeed(ctx context.Context, rows string) error {
	files, err := w.writeFiles(ctx, batch{rows: rows, isFeed: true})
	for _, file := range files {
		w.Tx.Changes = append(w.Tx.Changes, delta.ChangeFile{Path: delta.EncodePath(file.key), PartitionValues: file.values, Size: file.Size})
	}
	return err
}

type newFile struct {
	query.Written
	key    string // within the table
	values delta.PartitionValues
	stats  string
}

// writeFiles puts rows in the table's directory, durably.
func (w *Writer) writeFiles(ctx context.Context, b batch) ([]newFile, error) {
	staging, err := w.newStaging()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(staging)
	written, err := w.stage(ctx, b, staging)
	if err != nil {
		return nil, err
	}
	dir, prefix := "", dataPrefix
	if b.isFeed {
		dir, prefix = "_change_data/", "cdc"
	}
	var files []newFile
	for _, file := range written {
		if file.Rows == 0 {
			continue
		}
		values, err := w.layout.partitionValues(file.Partition)
		if err != nil {
			return nil, err
		}
		key := fileKey(dir+w.layout.directory(values), prefix, len(files))
		stats, err := w.statistics(ctx, file)
		if err != nil {
			return nil, err
		}
		files = append(files, newFile{Written: file, key: key, values: values, stats: stats})
	}
	if b.check != nil {
		if err := b.check(files); err != nil {
			return nil, err
		}
	}
	if err := w.layout.markGeospatial(files); err != nil {
		return nil, err
	}
	return files, w.publish(ctx, files)
}

func fileKey(dir, prefix string, n int) string {
	return fmt.Sprintf("%s%s-%05d-%s.parquet", dir, prefix, n, uuid.NewString())
}

// stage has DuckDB write the Parquet files into a temporary directory.
func (w *Writer) stage(ctx context.Context, b batch, staging string) ([]query.Written, error) {
	l, hidden := w.layout, w.idColumns(b.keepIDs)
	if b.isFeed {
		hidden = append(hidden, "change_type AS _change_type")
	}
	codec := cmp.Or(l.codec, "snappy")
	write := func(sql, options string) ([]query.Written, error) {
		options = "COMPRESSION " + codec + ", " + l.options(b.keepIDs) + ", " + options
		written, err := w.copy(ctx, sql, staging, options)
		if !errors.Is(err, query.ErrOutOfMemory) || w.statement.BecomeFrugal(ctx) != nil {
			return written, err
		}
		// A row group cannot be spilled, and DuckDB fills it by the number of its rows.
		return w.copy(ctx, sql, staging, fmt.Sprintf("%s, ROW_GROUP_SIZE %d", options, vectorRows))
	}
	selectWith := func(keys []string) string {
		return "SELECT " + strings.Join(slices.Concat(l.columns, hidden, keys), ", ") + " FROM (" + b.rows + ")"
	}
	bySize := fmt.Sprintf("FILE_SIZE_BYTES %d", l.targetSize)
	if len(l.partitions) == 0 {
		return write(selectWith(nil), bySize)
	}

	byPartition := func(split bool) ([]query.Written, error) {
		var names, keys []string
		for _, p := range l.partitions {
			ownNames, ownKeys := p.keys(split)
			names, keys = append(names, ownNames...), append(keys, ownKeys...)
		}
		return write(selectWith(keys), "FILENAME_PATTERN '{uuid}', PARTITION_BY ("+strings.Join(names, ", ")+")")
	}
	files, err := byPartition(false)
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "name too long") {
		files, err = byPartition(true)
	}
	if err != nil {
		return nil, err
	}

	// DuckDB cannot both partition and limit sizes, so a very large file is cut up.
	var sized []query.Written
	for _, file := range files {
		pieces := []query.Written{file}
		if file.Size > 4*l.targetSize {
			if pieces, err = write("SELECT * FROM "+query.ParquetFile(file.Path), bySize); err != nil {
				return nil, err
			}
		}
		for _, piece := range pieces {
			piece.Partition = file.Partition
			sized = append(sized, piece)
		}
	}
	return sized, nil
}

func (w *Writer) publish(ctx context.Context, files []newFile) error {
	if len(files) == 0 {
		return nil
	}
	root, store := w.table.Log.Root(), w.table.Log.Store()
	locations := make([]storage.Location, len(files))
	for i, file := range files {
		locations[i] = root.Join(file.key)
		if err := storage.MayWrite(store, locations[i]); err != nil {
			return err
		}
	}
	w.created = append(w.created, locations...)
	if root.IsLocal() {
		for i, at := range locations {
			if err := moveInto(files[i].Path, at); err != nil {
				return diskFailure(err)
			}
		}
		return store.Sync(ctx, locations)
	}
	return parallel.For(ctx, parallelUploads, len(locations), func(ctx context.Context, i int) error {
		content, err := os.Open(files[i].Path)
		if err != nil {
			return diskFailure(err)
		}
		defer content.Close()
		return store.Put(ctx, locations[i], content, files[i].Size)
	})
}

// moveInto tries again if a VACUUM removes the directory while it is still empty.
func moveInto(path string, at storage.Location) (err error) {
	for range 3 {
		if err = os.MkdirAll(at.Dir().Path(), 0o777); err == nil {
			err = os.Rename(path, at.Path())
		}
		if !os.IsNotExist(err) {
			break
		}
	}
	return err
}

// newStaging makes a directory from which files reach the table cheaply. The caller removes
// it. Inside a table it is not hidden, so that VACUUM clears it after a crash.
func (w *Writer) newStaging() (dir string, err error) {
	root := w.table.Log.Root()
	parent := root.Path()
	if !root.IsLocal() {
		if parent, err = w.statement.TempDir(); err != nil {
			return "", err
		}
	}
	dir = filepath.Join(parent, delta.StagingPrefix+uuid.NewString())
	return dir, diskFailure(os.MkdirAll(dir, 0o777))
}

func diskFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case os.IsPermission(err):
		return storage.ErrDenied.New("cannot write data files: %w; check the directory's permissions", err)
	}
	return storage.ErrFailed.New("cannot write data files: %w; check the disk", err)
}
