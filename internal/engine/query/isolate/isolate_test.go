package isolate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query/duck"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

func TestMain(m *testing.M) {
	RunIfChild()
	m.Run()
}

const (
	statementMemory = 256 << 20
	endless         = "SELECT range FROM range(9000000000000000000)"
	// deaf does not look whether it has been interrupted.
	deaf = "SELECT levenshtein(repeat('a', 900000), repeat('b', 900000))"
)

var oneLong = types.StructOf(types.Field{Name: "n", Type: types.Of(types.Long)})

func newPool(t testing.TB) *Pool {
	pool := NewPool(statementMemory)
	t.Cleanup(pool.Close)
	return pool
}

// open returns a confined instance, which the caller closes.
func open(t testing.TB, pool *Pool) *instance {
	db, err := pool.Open()
	require.NoError(t, err)
	require.NoError(t, db.Confine(t.Context(), duck.Limits{SpillDir: t.TempDir(), Memory: statementMemory}))
	return db.(*instance)
}

func numbers(ctx context.Context, db duck.Instance, sql string) (all []any, err error) {
	for row, err := range db.Rows(ctx, duck.Select(sql, oneLong)) {
		if err != nil {
			return all, err
		}
		all = append(all, row[0])
	}
	return all, nil
}

func requireAnswers(t testing.TB, db duck.Instance) {
	t.Helper()
	got, err := numbers(t.Context(), db, "SELECT 42")
	require.NoError(t, err)
	require.Equal(t, []any{int64(42)}, got)
}

func requireStillServes(t *testing.T, pool *Pool) {
	t.Helper()
	db := open(t, pool)
	defer db.Close()
	requireAnswers(t, db)
}

func TestACrashEndsOnlyItsOwnStatement(t *testing.T) {
	pool := newPool(t)
	bystander, db := open(t, pool), open(t, pool)
	defer bystander.Close()
	time.AfterFunc(50*time.Millisecond, func() { _ = syscall.Kill(db.process.pid, syscall.SIGABRT) })
	_, err := numbers(t.Context(), db, deaf)
	require.ErrorIs(t, err, ErrCrashed)
	_, err = numbers(t.Context(), db, "SELECT 1")
	require.ErrorIs(t, err, ErrCrashed)
	db.Close()
	requireAnswers(t, bystander)
	requireStillServes(t, pool)
}

func TestMemoryThatDuckDBDoesNotCountIsCapped(t *testing.T) {
	pool := newPool(t)
	db := open(t, pool)
	_, err := numbers(t.Context(), db, "SELECT max(length(repeat(range::VARCHAR, 500000))) FROM range(2000)")
	require.ErrorContains(t, err, "Out of Memory Error: it was ended at 512 MiB")
	db.Close()
	requireStillServes(t, pool)
}

func TestACancelledQueryIsKilledOnlyIfItDoesNotStop(t *testing.T) {
	pool := newPool(t)
	run := func(db *instance, sql string) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := numbers(ctx, db, sql)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	db := open(t, pool)
	defer db.Close()
	run(db, "SELECT max(range) FROM ("+endless+")")
	requireAnswers(t, db)
	run(db, deaf)
	<-db.process.exited
	requireStillServes(t, pool)
}

func TestAReaderMayStopEarly(t *testing.T) {
	db := open(t, newPool(t))
	defer db.Close()
	next := int64(0)
	for row, err := range db.Rows(t.Context(), duck.Select(endless, oneLong)) {
		require.NoError(t, err)
		require.Equal(t, next, row[0])
		if next++; next == 50_000 {
			break
		}
	}
	requireAnswers(t, db)
}

func TestARowOverTheLimitIsRefused(t *testing.T) {
	pool := newPool(t)
	pool.memoryCap *= 8 // The race detector takes several times the row's size.
	db := open(t, pool)
	defer db.Close()
	text := types.StructOf(types.Field{Type: types.Of(types.String)})
	var failure error
	for _, failure = range db.Rows(t.Context(), duck.Select(fmt.Sprintf("SELECT repeat('a', %d)", maxRowBytes), text)) {
		break
	}
	require.ErrorIs(t, failure, ErrRowTooLarge)
}

func TestAStatementFindsNothingOfAnEarlierOne(t *testing.T) {
	pool := newPool(t)
	pids := map[int]bool{}
	const statements = 8
	for range statements {
		db := open(t, pool)
		pids[db.process.pid] = true
		for _, err := range db.Rows(t.Context(), duck.Query{SQL: "CREATE TABLE own AS SELECT 1"}) {
			require.NoError(t, err)
		}
		db.Close()
	}
	require.Less(t, len(pids), statements, "processes are to be reused")
}

func TestAChildHasNoSecrets(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
	db := open(t, newPool(t))
	defer db.Close()
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", db.process.pid))
	require.NoError(t, err)
	require.NotContains(t, string(environment), "dummy-secret")
}

func TestAChildOutlivesTheSignalsForItsServerButNotItsPipe(t *testing.T) {
	db := open(t, newPool(t))
	defer db.Close()
	require.NoError(t, syscall.Kill(db.process.pid, syscall.SIGTERM))
	requireAnswers(t, db)
	time.AfterFunc(50*time.Millisecond, func() { _ = db.process.session.Close() })
	_, err := numbers(t.Context(), db, deaf)
	require.ErrorIs(t, err, ErrCrashed)
}

func TestASpareThatHasDiedIsReplaced(t *testing.T) {
	pool := newPool(t)
	idle, err := pool.spares[0].await()
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(idle.pid, syscall.SIGKILL))
	<-idle.exited
	requireStillServes(t, pool)
}

func TestInputsReachTheChild(t *testing.T) {
	db := open(t, newPool(t))
	defer db.Close()
	own := fault.Class{Name: "OWN", State: "22000"}
	var passing atomic.Int32
	source := func(produce func(emit func(duck.Part) error) error) duck.Source {
		return duck.Source{Model: "SELECT 0::BIGINT AS n", Columns: []types.Type{types.Of(types.Long)}, Produce: func(_ context.Context, emit func(duck.Part) error) error {
			passing.Add(1)
			defer passing.Add(-1)
			return produce(emit)
		}}
	}
	values := duck.Part{Rows: 2, Values: [][]any{{int64(7), nil}}}
	require.NoError(t, db.Add(t.Context(), duck.Inputs{Vectors: []*roaring64.Bitmap{roaring64.BitmapOf(1)}, Sources: []duck.Source{
		source(func(emit func(duck.Part) error) error {
			return errors.Join(emit(values), emit(duck.Part{SQL: "FROM range(3) WHERE " + duck.IsLive + "(0, range)"}))
		}),
		source(func(func(duck.Part) error) error { return own.New("it failed") }),
		source(func(emit func(duck.Part) error) (err error) {
			for err == nil {
				err = emit(values)
			}
			return err
		}),
	}}))

	got, err := numbers(t.Context(), db, "FROM "+duck.SourceRows+"(0)")
	require.NoError(t, err)
	require.Equal(t, []any{int64(7), nil, int64(0), int64(2)}, got)

	_, err = numbers(t.Context(), db, "FROM "+duck.SourceRows+"(1)")
	require.ErrorIs(t, err, own)

	got, err = numbers(t.Context(), db, "FROM "+duck.SourceRows+"(2) LIMIT 3")
	require.NoError(t, err)
	require.Len(t, got, 3)
	requireAnswers(t, db)
	require.Eventually(t, func() bool { return passing.Load() == 0 }, time.Minute, time.Millisecond)

	found, err := db.Positions(t.Context(), "SELECT range % 2, range FROM range(4)")
	require.NoError(t, err)
	require.Equal(t, []uint64{1, 3}, found[1].ToArray())
}

// BenchmarkIsolation times a small statement on an instance that is ready, in this process
// and in a child by turns.
func BenchmarkIsolation(b *testing.B) {
	pool := newPool(b)
	limits := duck.Limits{SpillDir: b.TempDir(), Memory: statementMemory}
	timeOn := func(open func() (duck.Instance, error)) time.Duration {
		db, err := open()
		require.NoError(b, err)
		defer db.Close()
		time.Sleep(50 * time.Millisecond) // The pool gets its next process ready meanwhile.
		started := time.Now()
		require.NoError(b, db.Confine(b.Context(), limits))
		requireAnswers(b, db)
		return time.Since(started)
	}
	var added []time.Duration
	for b.Loop() {
		added = append(added, timeOn(pool.Open)-timeOn(duck.Open))
	}
	slices.Sort(added)
	b.ReportMetric(added[len(added)/2].Seconds()*1000, "added-ms")
}
