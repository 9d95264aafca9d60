// Package write changes the rows of Delta tables: it turns queries into data
// files, and collects the actions of a commit.
package write

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// Writer prepares one commit.
type Writer struct {
	// Tx gathers the actions. The caller names the operation.
	Tx delta.Transaction
	// Rows and Files count what Tx does.
	Rows  Counts
	Files FileCounts
	// Observe, if set, is told of each search for rows, and how many files it could not skip.
	Observe func(filter table.Predicate, scanned, files int)

	statement *query.Statement
	table     *delta.Snapshot
	checks    []Check
	layout    layout
	// generated are the identity columns for which NextIdentity has been called.
	generated []int
	// created holds the files that Close removes.
	created []storage.Location
}

// Counts are numbers of rows. Copied ones were rewritten unchanged.
type Counts struct{ Inserted, Updated, Deleted, Copied int64 }

// FileCounts describe data files. One that only gets a deletion vector is neither
// added nor removed.
type FileCounts struct{ Added, AddedBytes, Removed, RemovedBytes, Vectors int64 }

// New returns a writer, which must be closed. The table's state and schema may be
// ones that are not committed yet. It enforces NOT NULL itself; other rules for rows
// come through Require.
func New(statement *query.Statement, table *delta.Snapshot) (*Writer, error) {
	if err := cmp.Or(table.CheckWritable(), table.Protocol.CheckRowsWritable()); err != nil {
		return nil, err
	}
	layout, err := newLayout(table)
	if err != nil {
		return nil, err
	}
	statement.Allow(table.Log.Root())
	return &Writer{statement: statement, table: table, checks: nullChecks(table), layout: layout}, nil
}

// Append adds the rows of a SELECT that has the table's columns, named by position.
func (w *Writer) Append(ctx context.Context, rows string) error {
	written, err := w.writeFiles(ctx, batch{rows: w.encoded(w.checked(rows))})
	if err != nil {
		return err
	}
	adds, count := w.add(written)
	w.Rows.Inserted += count
	// Where a commit has change files, readers of the feed look at nothing else.
	if err := w.markIdentities(); err != nil || len(w.Tx.Changes) == 0 {
		return err
	}
	var files []delta.ScanFile
	for _, add := range adds {
		files = append(files, delta.ScanFile{Add: add})
	}
	if rows, err = w.readEncoded(ctx, files, query.Read{Columns: w.allColumns()}); err != nil {
		return err
	}
	return w.writeFeed(ctx, "SELECT *, 'insert' AS change_type FROM ("+rows+")")
}

// Committer commits a writer's transaction for some user, and returns its version.
type Committer func(ctx context.Context, base *delta.Snapshot, w *Writer) (int64, error)

// Commit applies Tx to the snapshot that it was prepared on.
func (w *Writer) Commit(ctx context.Context, base *delta.Snapshot) (int64, error) {
	// The files are the table's until the commit has surely failed, so that Close
	// spares them even after a panic.
	created := w.created
	w.created = nil
	version, err := base.Commit(ctx, w.Tx)
	if err != nil && !errors.Is(err, delta.ErrCommitStateUnknown) {
		w.created = created
	}
	return version, err
}

// Close removes the files that were written, unless a commit may refer to them.
func (w *Writer) Close(ctx context.Context) {
	if len(w.created) == 0 {
		return
	}
	if err := w.table.Log.Store().Delete(context.WithoutCancel(ctx), w.created...); err != nil {
		slog.WarnContext(ctx, "could not remove uncommitted files; VACUUM will", "table", w.table.Log.Root().String(), "error", err)
	}
	w.created = nil
}

func (w *Writer) allColumns() []int {
	columns := make([]int, len(w.table.Schema.Fields))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

func (w *Writer) columnList() string {
	return ducksql.List(w.table.Schema.Fields, func(i int, _ types.Field) string { return ducksql.Column(i) })
}

// readOf completes a read with some of the table's files.
func (w *Writer) readOf(files []delta.ScanFile, read query.Read) (_ query.Read, err error) {
	read.Table = w.table.Describe()
	read.Files, err = w.table.Log.DataFiles(files)
	return read, err
}

// read returns a SELECT of some of the table's files.
func (w *Writer) read(ctx context.Context, files []delta.ScanFile, read query.Read) (string, error) {
	read, err := w.readOf(files, read)
	if err != nil {
		return "", err
	}
	return w.statement.Read(ctx, read)
}

// readEncoded is read for rows that only move, and so keep their variants as they are stored.
func (w *Writer) readEncoded(ctx context.Context, files []delta.ScanFile, read query.Read) (string, error) {
	read.Encoded = true
	return w.read(ctx, files, read)
}
