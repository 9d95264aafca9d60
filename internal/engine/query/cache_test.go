package query_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/write/writetest"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/storage"
)

// cachedFiles returns the entries of an engine's cache.
func cachedFiles(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := filepath.Glob(filepath.Join(dir, "files", "*"))
	require.NoError(t, err)
	return entries
}

// readRemote reads every value of a remoteTable, and requires them to be right unless it fails.
func readRemote(t *testing.T, engine *query.Engine, written writetest.Table) error {
	t.Helper()
	statement := engine.Statement()
	defer statement.Close()
	sql, err := statement.Scan(t.Context(), skipping.Over(written.Current(t)), []int{0, 1}, table.Predicate{})
	if err == nil {
		err = statement.Exec(t.Context(), sql)
	}
	if err == nil {
		require.EqualValues(t, remoteRows, count(t, statement, "FROM ("+sql+") WHERE c1.text = 'a long enough text ' || c0"))
	}
	return err
}

func flipBit(path string) error { return flipBitAt(path, func(size int) int { return size / 3 }) }

// flipBitAt leaves the file's size and time as they were.
func flipBitAt(path string, offset func(size int) int) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	content[offset(len(content))] ^= 4
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return os.Chtimes(path, info.ModTime(), info.ModTime())
}

func TestADamagedCacheEntryIsFetchedAgain(t *testing.T) {
	table, store, _ := remoteTable(t)
	dir := t.TempDir()
	engine := query.NewEngine(query.Options{Dir: dir})
	require.NoError(t, readRemote(t, engine, table))
	for name, damage := range map[string]func(entry string) error{
		"a flipped bit":      flipBit,
		"a cut file":         func(entry string) error { return os.Truncate(entry, 100) },
		"an empty file":      func(entry string) error { return os.Truncate(entry, 0) },
		"a damaged checksum": func(entry string) error { return flipBitAt(entry, func(size int) int { return size - 1 }) },
		"no entry":           os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			store.reads.Store(0)
			require.NoError(t, damage(cachedFiles(t, dir)[0]))
			for range 2 {
				require.NoError(t, readRemote(t, engine, table))
				require.EqualValues(t, 1, store.reads.Load())
			}
		})
	}
}

func TestCompactionIsGivenNoDamagedCacheEntry(t *testing.T) {
	table, store, files := remoteTable(t)
	dir := t.TempDir()
	want, err := storage.Read(t.Context(), store, table.Root().Join(files[0].Path))
	require.NoError(t, err)
	for range 2 {
		statement := query.NewEngine(query.Options{Dir: dir}).Statement()
		t.Cleanup(statement.Close)
		paths, err := statement.Fetch(t.Context(), readOne(t, table.Current(t), files[0]))
		require.NoError(t, err)
		got, err := os.ReadFile(paths[0])
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.NoError(t, flipBit(cachedFiles(t, dir)[0]))
	}
}

func TestPrefetchedFilesAreNotAskedForAgain(t *testing.T) {
	table, store, _ := remoteTable(t)
	engine := query.NewEngine(query.Options{Dir: t.TempDir()})
	statement := engine.Statement()
	defer statement.Close()
	require.NoError(t, statement.Prefetch(t.Context(), writetest.ReadAll(t, table.Current(t))))
	require.EqualValues(t, remoteFiles, store.reads.Swap(0))
	require.NoError(t, readRemote(t, engine, table))
	require.Zero(t, store.reads.Load())
}

func TestARestoredObjectIsNotBlamedForItsCachedDamage(t *testing.T) {
	table, store, files := remoteTable(t)
	engine := query.NewEngine(query.Options{Dir: t.TempDir()})
	at := table.Root().Join(files[1].Path)
	sound, err := storage.Read(t.Context(), store, at)
	require.NoError(t, err)
	require.NoError(t, storage.Write(t.Context(), store, at, make([]byte, len(sound))))
	require.ErrorIs(t, readRemote(t, engine, table), query.ErrReadFile)

	require.NoError(t, storage.Write(t.Context(), store, at, sound))
	require.NoError(t, readRemote(t, engine, table))
}

// cuttingStore ends its first download of a data file early, and without an error.
type cuttingStore struct {
	storage.Store
	cut atomic.Bool
}

func (s *cuttingStore) Open(ctx context.Context, at storage.Location, offset, length int64) (io.ReadCloser, error) {
	if strings.HasSuffix(at.Key, ".parquet") && !s.cut.Swap(true) {
		length = 100
	}
	return s.Store.Open(ctx, at, offset, length)
}

func TestADownloadThatEndsEarlyIsNotKept(t *testing.T) {
	table, store, _ := remoteTable(t)
	table = writetest.Table{Log: delta.NewLog(&cuttingStore{Store: store}, table.Root(), table.Now)}
	engine := query.NewEngine(query.Options{Dir: t.TempDir()})
	require.ErrorIs(t, readRemote(t, engine, table), storage.ErrUnreachable)
	require.NoError(t, readRemote(t, engine, table))
}
