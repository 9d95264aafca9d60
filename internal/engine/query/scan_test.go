package query_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/write"
	"tarn/internal/engine/write/writetest"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/ground/storage/storagetest"
	"tarn/internal/ground/storage/stores"
	"tarn/internal/ground/types"
)

func onDisk(t *testing.T, name string, columns types.Type, metadata delta.Metadata, features ...delta.Feature) writetest.Table {
	t.Helper()
	root, err := storage.Parse(filepath.Join(t.TempDir(), name))
	require.NoError(t, err)
	return writetest.Create(t, local.Store{}, root, columns, metadata, features...)
}

func scanAll(t *testing.T, statement *query.Statement, snapshot *delta.Snapshot) []string {
	t.Helper()
	sql, err := statement.Scan(t.Context(), skipping.Over(snapshot), allColumns(snapshot), table.Predicate{})
	require.NoError(t, err)
	return sortedRows(t, statement, sql, snapshot.Schema)
}

func TestOddNamesAreOnlyNames(t *testing.T) {
	columns := types.StructOf(field("file_row_number", long), field("file_index", oneLong), field("p", text))
	written := onDisk(t, "file_row_number=9/it's [a]*?", columns, delta.Metadata{PartitionColumns: []string{"p"}})
	written.Append(t, "SELECT range + 5 AS c0, {n: 7} AS c1, ['*', '[x]'][range + 1] AS c2 FROM range(2)")
	statement := newStatement(t)
	require.Equal(t, []string{`{"file_row_number":5,"file_index":{"n":7},"p":"*"}`, `{"file_row_number":6,"file_index":{"n":7},"p":"[x]"}`}, scanAll(t, statement, written.Current(t)))

	sql, err := statement.Scan(t.Context(), skipping.Over(written.Current(t)), []int{0, 2}, table.Predicate{})
	require.NoError(t, err)
	require.EqualValues(t, 1, count(t, statement, "FROM ("+sql+") WHERE c0 = 6 AND c2 = '[x]'"))
}

func mapped(name string, id int, physical string, t types.Type) types.Field {
	f := field(name, t)
	f.Metadata = types.Metadata{types.ColumnIDKey: fmt.Append(nil, id), types.PhysicalNameKey: fmt.Appendf(nil, "%q", physical)}
	return f
}

func TestNestedColumnsAreFoundByTheirMapping(t *testing.T) {
	nest := func(prefix string, inner ...types.Field) types.Type {
		return types.StructOf(mapped("m", 1, prefix+"1", types.MapOf(text, types.ArrayOf(types.StructOf(inner...)))))
	}
	for mode, prefix := range map[string]string{"name": "col", "id": "other"} {
		t.Run(mode, func(t *testing.T) {
			before := nest("col", mapped("a", 2, "col2", types.Of(types.Integer)), mapped("b", 3, "col3", text))
			table := onDisk(t, "t", before, delta.Metadata{Configuration: map[string]string{delta.ColumnMappingProperty: mode}}, delta.ColumnMapping)
			table.Append(t, "SELECT MAP {'k': [{a: 1, b: 'x'}, NULL]} AS c0 UNION ALL SELECT NULL")

			snapshot := table.Current(t)
			snapshot.Schema = nest(prefix, mapped("a", 4, prefix+"4", text), mapped("b", 2, prefix+"2", long))
			require.Equal(t, []string{`{"m":null}`, `{"m":{"k":[{"a":null,"b":1},null]}}`}, scanAll(t, newStatement(t), snapshot))
			snapshot.Schema = nest(prefix, mapped("new", 5, prefix+"5", text))
			require.Equal(t, []string{`{"m":null}`, `{"m":{"k":[{"new":null},null]}}`}, scanAll(t, newStatement(t), snapshot))
		})
	}
}

func TestScansThatCannotBeRightAreRefused(t *testing.T) {
	written := onDisk(t, "t", types.StructOf(field("n", long), field("s", text)), delta.Metadata{})
	file := written.Root().Join(written.Append(t, "SELECT 1 AS c0, 'a' AS c1")[0].Path).Path()
	scan := func(snapshot *delta.Snapshot, column int) error {
		statement := newStatement(t)
		sql, err := statement.Scan(t.Context(), skipping.Over(snapshot), []int{column}, table.Predicate{})
		if err != nil {
			return err
		}
		return statement.Exec(t.Context(), sql)
	}

	unknown := written.Current(t)
	unknown.Schema.Fields[1].Type = types.ArrayOf(types.Of("timestamp_nanos"))
	require.NoError(t, scan(unknown, 0))
	require.ErrorIs(t, scan(unknown, 1), fault.ErrUnsupported)

	byID := written.Current(t)
	byID.Protocol, byID.Metadata = byID.Protocol.With(delta.ColumnMapping), byID.Metadata.WithProperties(map[string]string{delta.ColumnMappingProperty: "id"})
	require.ErrorContains(t, scan(byID, 0), "no field ids")

	require.NoError(t, os.WriteFile(file, []byte("this is not what it used to be"), 0o600))
	require.ErrorIs(t, scan(written.Current(t), 0), query.ErrReadFile)
	require.NoError(t, os.Remove(file))
	err := scan(written.Current(t), 0)
	require.ErrorIs(t, err, query.ErrReadFile.Sub("FILE_NOT_EXIST"))
	require.ErrorContains(t, err, file)
}

// countingStore counts the reads of data files.
type countingStore struct {
	storage.Store
	reads atomic.Int64
}

func (s *countingStore) Open(ctx context.Context, at storage.Location, offset, length int64) (io.ReadCloser, error) {
	if filepath.Ext(at.Key) == ".parquet" {
		s.reads.Add(1)
	}
	return s.Store.Open(ctx, at, offset, length)
}

const remoteFiles, remoteRows = 12, 60_000

// remoteTable has the rows 1, 2, ... in several files, and a deletion vector for 0.
func remoteTable(t *testing.T) (table writetest.Table, store *countingStore, files []delta.Add) {
	t.Helper()
	root := storagetest.FakeS3(t).Join("t")
	store = &countingStore{Store: stores.New(stores.Options{})}
	columns := types.StructOf(field("n", long), field("s", types.StructOf(field("text", text))), field("p", long))
	metadata := delta.Metadata{PartitionColumns: []string{"p"}, Configuration: map[string]string{delta.DeletionVectorsProperty: "true"}}
	table = writetest.Create(t, store, root, columns, metadata, delta.DeletionVectors)
	files = table.Append(t, fmt.Sprintf("SELECT range AS c0, {text: 'a long enough text ' || range} AS c1, range %% %d AS c2 FROM range(%d)", remoteFiles, remoteRows+1))
	_, err := table.Write(t, func(w *write.Writer) error {
		return w.Delete(t.Context(), write.Condition{SQL: "c0 = 0", Columns: []int{0}})
	})
	require.NoError(t, err)
	store.reads.Store(0)
	return table, store, files
}

func TestRemoteFilesAreFetchedOnlyWhenNeeded(t *testing.T) {
	written, store, _ := remoteTable(t)
	engine := query.NewEngine(query.Options{Dir: t.TempDir()})
	rows := func(columns []int, predicate table.Predicate) int64 {
		statement := engine.Statement()
		defer statement.Close()
		sql, err := statement.Scan(t.Context(), skipping.Over(written.Current(t)), columns, predicate)
		require.NoError(t, err)
		return count(t, statement, sql)
	}
	require.EqualValues(t, remoteRows, rows(nil, table.Predicate{}))
	require.EqualValues(t, remoteRows, rows([]int{2}, table.Predicate{}))
	require.Zero(t, rows([]int{0}, table.Predicate{Op: table.Less, Column: []string{"n"}, Values: []any{int64(0)}}))
	require.Zero(t, store.reads.Load())
	require.EqualValues(t, remoteRows/remoteFiles, rows([]int{0}, table.Predicate{Op: table.Equal, Column: []string{"p"}, Values: []any{int64(3)}}))
	require.EqualValues(t, 1, store.reads.Load())
	for range 2 {
		require.EqualValues(t, remoteRows, rows([]int{0}, table.Predicate{}))
		require.EqualValues(t, remoteFiles, store.reads.Load())
	}
}

func TestTableLargerThanTheCache(t *testing.T) {
	written, store, files := remoteTable(t)
	opts := query.Options{Dir: t.TempDir(), CacheBytes: 5 * files[0].Size}
	scan := func() (*query.Statement, string) {
		statement := query.NewEngine(opts).Statement()
		t.Cleanup(statement.Close)
		sql, err := statement.Scan(t.Context(), skipping.Over(written.Current(t)), []int{0, 1, 2}, table.Predicate{})
		require.NoError(t, err)
		return statement, sql
	}
	selfJoin := func() {
		statement, sql := scan()
		require.EqualValues(t, remoteRows, count(t, statement, fmt.Sprintf(
			"FROM (%s) a JOIN (%[1]s) b ON a.c1.text = 'a long enough text ' || b.c0 AND a.c2 = b.c0 %% %d", sql, remoteFiles)))
		require.EqualValues(t, 3, count(t, statement, sql+" LIMIT 3"))
	}
	var rivals sync.WaitGroup
	rivals.Go(selfJoin)
	selfJoin()
	rivals.Wait()

	statement, sql := scan()
	require.NoError(t, statement.Exec(t.Context(), sql))

	require.NoError(t, os.RemoveAll(filepath.Join(opts.Dir, "files")))
	damaged := written.Root().Join(files[1].Path)
	require.NoError(t, storage.Write(t.Context(), store, damaged, []byte("this is not what it used to be")))
	err := statement.Exec(t.Context(), "SELECT "+ducksql.Column(0)+" FROM ("+sql+")")
	require.ErrorIs(t, err, query.ErrReadFile)
	require.ErrorContains(t, err, damaged.String())
	require.NotContains(t, err.Error(), opts.Dir)
}

func TestManyFilesKeepTheirOwnPartitionsAndVectors(t *testing.T) {
	const files = 300
	metadata := delta.Metadata{PartitionColumns: []string{"p"}, Configuration: map[string]string{delta.DeletionVectorsProperty: "true"}}
	written := onDisk(t, "t", types.StructOf(field("n", long), field("p", long)), metadata, delta.DeletionVectors)
	written.Append(t, fmt.Sprintf("SELECT range AS c0, range // 3 AS c1 FROM range(%d)", 3*files))
	_, err := written.Write(t, func(w *write.Writer) error {
		return w.Delete(t.Context(), write.Condition{SQL: "c0 % 3 = c1 % 3", Columns: []int{0, 1}})
	})
	require.NoError(t, err)

	statement := newStatement(t)
	sql, err := statement.Scan(t.Context(), skipping.Over(written.Current(t)), []int{0, 1}, table.Predicate{})
	require.NoError(t, err)
	require.EqualValues(t, 2*files, count(t, statement, sql))
	require.Zero(t, count(t, statement, "FROM ("+sql+") WHERE c0 // 3 <> c1 OR c0 % 3 = c1 % 3"))
}
