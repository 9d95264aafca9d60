// Package writetest makes small Delta tables for tests.
package writetest

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// Table is a table's log.
type Table struct{ *delta.Log }

// Create commits version 0, with an id and a schema added to the metadata.
func Create(t testing.TB, store storage.Store, root storage.Location, columns types.Type, metadata delta.Metadata, features ...delta.Feature) Table {
	t.Helper()
	table := Table{delta.NewLog(store, root, time.Now)}
	var err error
	metadata.ID = uuid.NewString()
	metadata.SchemaString, err = columns.JSON()
	require.NoError(t, err)
	protocol := delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}.With(features...)
	_, err = table.Empty().Commit(t.Context(), delta.Transaction{Operation: "CREATE TABLE", Protocol: &protocol, Metadata: &metadata})
	require.NoError(t, err)
	return table
}

// Current returns the latest version.
func (table Table) Current(t testing.TB) *delta.Snapshot {
	t.Helper()
	snapshot, err := table.Latest(t.Context())
	require.NoError(t, err)
	return snapshot
}

// Write commits what change does.
func (table Table) Write(t testing.TB, change func(*write.Writer) error) (*write.Writer, error) {
	t.Helper()
	statement := query.NewEngine(query.Options{Dir: t.TempDir()}).Statement()
	defer statement.Close()
	snapshot := table.Current(t)
	w, err := write.New(statement, snapshot)
	if err != nil {
		return nil, err
	}
	defer w.Close(t.Context())
	if err = change(w); err == nil {
		_, err = w.Commit(t.Context(), snapshot)
	}
	return w, err
}

// Append adds the rows of a DuckDB query, and returns the new files.
func (table Table) Append(t testing.TB, rows string) []delta.Add {
	t.Helper()
	w, err := table.Write(t, func(w *write.Writer) error { return w.Append(t.Context(), rows) })
	require.NoError(t, err)
	return w.Tx.Adds
}

// ReadAll returns a read of some columns of all the files of a table.
func ReadAll(t testing.TB, snapshot *delta.Snapshot, columns ...int) query.Read {
	t.Helper()
	read, err := query.Prune(t.Context(), skipping.Over(snapshot), columns, table.Predicate{})
	require.NoError(t, err)
	return read
}
