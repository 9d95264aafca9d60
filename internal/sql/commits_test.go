package sql_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/features/optimize"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/interfaces/command"
	"tarn/internal/lake"
	"tarn/internal/sql"
)

const catalogManaged = "'delta.feature.catalogManaged' = 'supported'"

// mortalStore is the store of a process that dies at some write, before or after it.
type mortalStore struct {
	local.Store
	// steps counts down, two for each write. Zero at the start means never.
	steps atomic.Int64
	dead  atomic.Bool
	// mute keeps commits from being published.
	mute atomic.Bool
}

var errDead = errors.New("the process has died")

func (s *mortalStore) step() error {
	if s.steps.Add(-1) == 0 {
		s.dead.Store(true)
	}
	if s.dead.Load() {
		return errDead
	}
	return nil
}

func (s *mortalStore) write(do func() error) error {
	if err := s.step(); err != nil {
		return err
	}
	return errors.Join(do(), s.step())
}

func (s *mortalStore) Create(ctx context.Context, at storage.Location, content []byte) error {
	if s.mute.Load() && at.Dir().Name() == delta.LogDir {
		return errDead
	}
	return s.write(func() error { return s.Store.Create(ctx, at, content) })
}

func (s *mortalStore) Put(ctx context.Context, at storage.Location, content io.Reader, size int64) error {
	return s.write(func() error { return s.Store.Put(ctx, at, content, size) })
}

func (s *mortalStore) Delete(ctx context.Context, objects ...storage.Location) error {
	return s.write(func() error { return s.Store.Delete(ctx, objects...) })
}

// process is one of those that share a home.
type process struct {
	actor
	admin   *lake.Caller
	mortal  *mortalStore
	skipped *atomic.Int64
	close   func() error
}

func newProcess(t *testing.T, script ...string) process {
	t.Parallel()
	first := process{actor: actor{dmlLake{T: t, engine: query.NewEngine(query.Options{Dir: t.TempDir()})}, t.TempDir()}, skipped: &atomic.Int64{}}.another()
	first.do(script...)
	return first
}

func (p process) another() process {
	home, err := storage.Parse(filepath.Join(p.dir, "home"))
	require.NoError(p, err)
	p.mortal = &mortalStore{}
	now := func() time.Time { return time.Now().Add(time.Duration(p.skipped.Load())) }
	opened, err := lake.Open(p.Context(), lake.Config{Home: home, Store: p.mortal, Now: now, RollbackWindow: time.Hour})
	require.NoError(p, err)
	p.Cleanup(func() { _ = opened.Close() })
	p.admin, p.session, p.close = opened.Admin(), sql.NewSession(opened.Admin(), p.engine), opened.Close
	return p
}

func (p process) snapshot(table string) *delta.Snapshot {
	read, err := p.admin.Tables.Read(p.Context(), access.Ref{Name: metastore.TableName{Catalog: "main", Schema: "default", Table: table}}, tables.AsOf{})
	require.NoError(p, err)
	return read.Snapshot
}

func (p process) files(table, pattern string) []string {
	found, err := filepath.Glob(filepath.Join(p.snapshot(table).Log.Root().Path(), pattern))
	require.NoError(p, err)
	return found
}

func createRatified(name, columns string, properties ...string) string {
	return fmt.Sprintf("CREATE TABLE %s (%s) TBLPROPERTIES (%s)", name, columns, strings.Join(append(properties, catalogManaged), ", "))
}

func TestRatifiedCommitsAreSeenBeforeTheyArePublished(t *testing.T) {
	p := newProcess(t, createRatified("t", "i INT", "delta.enableChangeDataFeed = true", "delta.checkpointInterval = 2"), "INSERT INTO t VALUES (1)")
	p.mortal.mute.Store(true)
	p.do("INSERT INTO t VALUES (2)")
	var tailed []string
	tail := &command.Tail{Table: "t", ExitWhenCaughtUp: true, PollNanoseconds: 1}
	require.NoError(t, tail.Run(t.Context(), command.Env{Caller: p.admin, Engine: p.engine, Emit: command.EachRow(func(row []any) error {
		if isRow := row[0] == nil; isRow {
			tailed = append(tailed, fmt.Sprint(row[len(row)-1]))
		}
		return nil
	})}))
	require.ElementsMatch(t, []string{"1", "2"}, tailed)
	p.do("UPDATE t SET i = 3 WHERE i = 1", "OPTIMIZE t")
	require.Len(t, p.files("t", "_delta_log/0*"), 4, "no commit, checksum or checkpoint past version 1")

	other := p.another()
	other.gets("SELECT i FROM t", "2 3")
	other.gets("SELECT i FROM t VERSION AS OF 2", "1 2")
	other.gets("SELECT version FROM (DESCRIBE HISTORY t)", "0 1 2 3 4")
	other.gets("SELECT i, _change_type FROM table_changes('t', 3, 3)", "1,update_preimage 3,update_postimage")
	other.do("CREATE TABLE copy DEEP CLONE t LOCATION '$dir/copy'", "VACUUM t")
	other.gets("SELECT i FROM copy", "2 3")
	require.False(t, other.snapshot("copy").Protocol.Has(delta.CatalogManaged))

	_, err := other.admin.Cleaner.Maintain(t.Context(), false)
	require.NoError(t, err)
	require.Empty(t, p.snapshot("t").Ratified().Unpublished)
	other.do("RESTORE t TO VERSION AS OF 1", "INSERT INTO t VALUES (4)")
	require.Len(t, p.files("t", "_delta_log/*6.checkpoint.parquet"), 1)
	other.do("CREATE OR REPLACE TABLE t AS SELECT 7 AS j")
	require.NoError(t, p.snapshot("t").CheckCatalogRules(p.snapshot("t").Metadata.Configuration[delta.TableIDProperty]))

	p.skipped.Add(int64(30 * 24 * time.Hour))
	other.do("VACUUM t")
	require.Len(t, p.files("t", delta.StagedDir+"/*"), 1)
	other.do("INSERT INTO t VALUES (8)")
	other.gets("SELECT * FROM t", "7 8")
}

func TestOptimizationOfACatalogManagedTableKeepsItsUnpublishedCommits(t *testing.T) {
	p := newProcess(t, createRatified("t", "i INT"))
	for i := range 12 {
		p.mortal.mute.Store(i >= 6)
		p.do(fmt.Sprintf("INSERT INTO t VALUES (%d)", i))
	}
	other := p.another()
	for range 2 {
		p.skipped.Add(int64(40 * 24 * time.Hour))
		other.do("VACUUM t")
		_, err := other.admin.Optimize.Run(t.Context(), optimize.RunOptions{})
		require.NoError(t, err)
		p.gets("SELECT count(*), sum(i) FROM t", "12,66")
	}
	other.do("VACUUM t")
	require.Len(t, p.files("t", "*.parquet"), 1)
	require.Empty(t, p.files("t", "_delta_log/*01.json"))
	p.do("BEGIN ATOMIC DELETE FROM t WHERE i > 0; INSERT INTO t VALUES (1); END")
	other.gets("SELECT * FROM t", "0 1")
}

func TestStagedCommitThatWasReplacedIsNotPublished(t *testing.T) {
	p := newProcess(t, createRatified("t", "i INT"))
	p.mortal.mute.Store(true)
	p.do("INSERT INTO t VALUES (1)")
	staged, published := p.files("t", delta.StagedDir+"/*")[0], p.snapshot("t").Log.CommitLocation(1).Path()
	content, err := os.ReadFile(staged)
	require.NoError(t, err)
	other := p.another()

	require.NoError(t, os.Truncate(staged, 0))
	_, err = other.admin.Cleaner.Maintain(t.Context(), false)
	require.ErrorIs(t, err, delta.ErrIncompleteState)

	require.NoError(t, errors.Join(os.WriteFile(p.dir+"/secret", content, 0o600), os.Remove(staged), os.Symlink(p.dir+"/secret", staged)))
	_, err = other.admin.Cleaner.Maintain(t.Context(), false)
	require.ErrorIs(t, err, access.ErrDenied)
	require.NoFileExists(t, published)
}

func TestRogueCommitsAreIgnoredAndThenReplaced(t *testing.T) {
	p := newProcess(t, createRatified("t", "i INT"), "INSERT INTO t VALUES (1)")
	rogue := p.snapshot("t").Log.AsPublished()
	for add, err := range p.snapshot("t").Files(t.Context(), delta.WholeFiles) {
		require.NoError(t, err)
		content, err := delta.EncodeCommit(delta.Action{Remove: new(add.Removal(time.Now(), true))})
		require.NoError(t, err)
		for _, version := range []int64{2, 3} {
			require.NoError(t, os.WriteFile(rogue.CommitLocation(version).Path(), content, 0o600))
		}
	}
	emptied, err := rogue.Latest(t.Context())
	require.NoError(t, err)
	require.NoError(t, emptied.WriteCheckpoint(t.Context()))

	p.gets("SELECT * FROM t", "1")
	p.fails("DELTA_VERSION_NOT_FOUND", "SELECT * FROM t VERSION AS OF 2")
	p.do("INSERT INTO t VALUES (2)")
	p.gets("SELECT * FROM t", "1 2")
	p.do("INSERT INTO t VALUES (3)")
	p.gets("SELECT * FROM t", "1 2 3")
	require.Empty(t, p.files("t", "_delta_log/*.parquet"))
}

func TestOnlyManagedTablesOutsideTheRollbackWindowOptIn(t *testing.T) {
	const optIn = "ALTER TABLE t SET TBLPROPERTIES (" + catalogManaged + ")"
	p := newProcess(t, "CREATE TABLE t LOCATION '$dir/t' AS SELECT 1 AS i")
	p.fails(delta.ErrCatalogRules.Name, optIn, createRatified("u", "i INT")+" LOCATION '$dir/u'")
	p.do("ALTER TABLE t SET MANAGED")
	p.fails(tables.ErrOptInTooEarly.Name, optIn)
	p.skipped.Add(int64(2 * time.Hour))
	p.do(optIn, optIn, "INSERT INTO t VALUES (2)")
	require.Equal(t, p.snapshot("t").Version, p.snapshot("t").Ratified().Published)
	p.fails(delta.ErrCatalogRules.Name, "ALTER TABLE t DROP FEATURE inCommitTimestamp", "ALTER TABLE t SET TBLPROPERTIES (delta.enableInCommitTimestamps = false)")

	_, err := p.admin.Cleaner.Maintain(t.Context(), false)
	require.NoError(t, err)
	old, err := filepath.Glob(p.dir + "/t/*.parquet")
	require.NoError(t, err)
	require.Empty(t, old, "the conversion is still cleaned up")
	p.do("RESTORE t TO VERSION AS OF 0", "DROP TABLE t", "UNDROP TABLE t", "INSERT INTO t VALUES (3)")
	p.gets("SELECT * FROM t", "1 3")

	require.NoError(t, os.CopyFS(p.dir+"/copied", os.DirFS(p.snapshot("t").Log.Root().Path())))
	p.fails(delta.ErrUnsupportedRead.Name, "SELECT * FROM delta.`$dir/copied`", "CREATE TABLE c LOCATION '$dir/copied'")
}

func TestDroppedFeatureHandsTheTableBackToItsLog(t *testing.T) {
	const drop = "ALTER TABLE t DROP FEATURE catalogManaged"
	p := newProcess(t, createRatified("t", "i INT"), "INSERT INTO t VALUES (1)")
	stray := p.snapshot("t").Log.CommitLocation(3).Path()
	require.NoError(t, os.WriteFile(stray, []byte(`{"commitInfo":{}}`), 0o600))
	p.fails(delta.ErrCatalogRules.Name, drop)
	require.NoError(t, os.Remove(stray))

	other := p.another()
	other.do("BEGIN TRANSACTION", "INSERT INTO t VALUES (9)")
	p.mortal.mute.Store(true)
	p.do("INSERT INTO t VALUES (2)", drop)
	p.mortal.mute.Store(false)
	other.fails("DELTA_CONCURRENT_MODIFICATION.PROTOCOL_CHANGED", "COMMIT")
	p.gets("SELECT * FROM t VERSION AS OF 1", "1")
	p.do("INSERT INTO t VALUES (3)")
	require.Nil(t, p.snapshot("t").Ratified())
	require.NoError(t, os.CopyFS(p.dir+"/copied", os.DirFS(p.snapshot("t").Log.Root().Path())))
	p.gets("SELECT * FROM delta.`$dir/copied`", "1 2 3")

	p.do("ALTER TABLE t SET TBLPROPERTIES ("+catalogManaged+")", "BEGIN ATOMIC DELETE FROM t WHERE i = 1; END")
	p.gets("SELECT * FROM t", "2 3")
}

// A metastore that has been restored knows neither of an opt-in nor of later commits,
// like one whose writer died right after the opt-in.
func TestRestoredMetastoreOverwritesNoCommit(t *testing.T) {
	p := newProcess(t, "CREATE TABLE a AS SELECT 1 AS i", "CREATE TABLE b AS SELECT 1 AS i")
	database := p.dir + "/home/metastore.db"
	require.NoError(t, p.close())
	backup, err := os.ReadFile(database)
	require.NoError(t, err)
	p = p.another()
	p.do("ALTER TABLE a SET TBLPROPERTIES ("+catalogManaged+")", "ALTER TABLE b SET TBLPROPERTIES ("+catalogManaged+")", "INSERT INTO a VALUES (2)")
	require.NoError(t, os.WriteFile(p.snapshot("b").Log.CommitLocation(2).Path(), []byte(`{"commitInfo":{}}`), 0o600))
	require.NoError(t, p.close())
	require.NoError(t, os.WriteFile(database, backup, 0o600))

	p = p.another()
	require.EqualValues(t, 1, p.snapshot("b").Ratified().Latest)
	p.fails(delta.ErrCatalogBehind.Name, "SELECT * FROM a", "INSERT INTO a VALUES (3)")
	p.do("REPAIR TABLE a SYNC METADATA", "INSERT INTO a VALUES (3)")
	p.gets("SELECT * FROM a", "1 2 3")
}
