package query_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/isolate"
	"tarn/internal/ground/types"
)

func TestMain(m *testing.M) {
	isolate.RunIfChild()
	m.Run()
}

func isolatedStatement(t *testing.T) *query.Statement {
	const memory = 256 << 20
	pool := isolate.NewPool(memory)
	t.Cleanup(pool.Close)
	statement := query.NewEngine(query.Options{Dir: t.TempDir(), MemoryBytes: memory, Open: pool.Open}).Statement()
	t.Cleanup(statement.Close)
	return statement
}

const passesTheCap = "SELECT max(length(repeat(range::VARCHAR, 500000))) FROM range(2000)"

func TestAStatementGoesOnInANewProcessUnlessItHasLostTables(t *testing.T) {
	statement := isolatedStatement(t)
	require.ErrorIs(t, statement.Exec(t.Context(), passesTheCap), query.ErrOutOfMemory)
	require.NoError(t, statement.CreateTable(t.Context(), "kept", "SELECT 1"))
	require.ErrorIs(t, statement.Exec(t.Context(), passesTheCap), query.ErrOutOfMemory)
	require.ErrorIs(t, statement.Exec(t.Context(), "FROM kept"), query.ErrOutOfMemory)
	require.Error(t, statement.BecomeFrugal(t.Context()))
}

func TestAStatementThatHidesValuesStillSaysWhyItWasStopped(t *testing.T) {
	statement, cause := isolatedStatement(t), errors.New("it took too long")
	statement.HideValues()
	ctx, cancel := context.WithTimeoutCause(t.Context(), 100*time.Millisecond, cause)
	defer cancel()
	require.Equal(t, cause, statement.Exec(ctx, "SELECT max(range) FROM range(9000000000000000000)"))
}

func TestAFeedOfWideRowsStaysUnderTheCap(t *testing.T) {
	const rows = 2100
	statement, row := isolatedStatement(t), []any{[]any{strings.Repeat("x", 150_000)}}
	part := func(context.Context) iter.Seq2[[]any, error] {
		return func(yield func([]any, error) bool) {
			for sent := 0; sent < rows && yield(row, nil); {
				sent++
			}
		}
	}
	feed := query.Feed{Schema: types.StructOf(field("v", types.ArrayOf(text))), Columns: []int{0}}
	feed.Parts = append(feed.Parts, part)
	require.EqualValues(t, rows, count(t, statement, statement.Stream(t.Context(), feed)+" WHERE length(c0[1]) = 150000"))
}

func TestAnInputThatCannotBeAddedFailsEachQueryAfterIt(t *testing.T) {
	deep := long
	for range 900 {
		deep = types.StructOf(field("a", deep))
	}
	statement := newStatement(t)
	sql := statement.Stream(t.Context(), query.Feed{Schema: deep, Columns: []int{0}})
	first := statement.Exec(t.Context(), "SELECT 1")
	require.Error(t, first)
	require.EqualError(t, statement.Exec(t.Context(), sql), first.Error())
}
