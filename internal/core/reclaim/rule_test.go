package reclaim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/catalog"
	"tarn/internal/core/reclaim"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/formats/delta/vacuum"
	"tarn/internal/ground/storage"
)

func TestVacuumTakesNoLiveFileForAStray(t *testing.T) {
	for name, edit := range map[string]func(delta.Action) delta.Action{"lost row": deltatest.Losing("a"), "changed path": deltatest.Misnaming("a")} {
		for _, commitsGone := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", commits gone: ", commitsGone), func(t *testing.T) {
				e := newEstate(t)
				table := e.external("t", "a", "b")
				require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
				table.DamageCheckpoint(2, edit)
				if commitsGone {
					table.Delete(deltatest.LogKey(0, "json"), deltatest.LogKey(1, "json"), deltatest.LogKey(2, "json"))
				}
				e.clock.Skip(8 * day)
				// A short checkpoint is noticed as the table is read, and the commits then stand in for it.
				want := map[string]error{"lost row false": nil, "lost row true": delta.ErrDamagedLog, "changed path false": reclaim.ErrHeld, "changed path true": reclaim.ErrHeld}
				require.ErrorIs(t, e.vacuum(), want[fmt.Sprint(name, " ", commitsGone)])
				require.Equal(t, []string{"a", "b"}, table.DataKeys())
			})
		}
	}
}

func TestVacuumKeepsStraysUntilSomethingCountsTheFiles(t *testing.T) {
	e := newEstate(t)
	table := e.external("t", "a", "b")
	require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
	table.Delete(deltatest.HintKey, deltatest.LogKey(2, "crc"), deltatest.LogKey(0, "json"), deltatest.LogKey(1, "json"))
	table.Put("unnamed", "")
	table.Append(deltatest.Remove("b", e.clock.Now()))
	e.clock.Skip(8 * day)
	require.NoError(t, e.vacuum())
	require.Equal(t, []string{"a", "unnamed"}, table.DataKeys())

	require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
	require.NoError(t, e.vacuum())
	require.Equal(t, []string{"a"}, table.DataKeys())
}

func TestVacuumKeepsOldFilesWhileALiveOneIsMissing(t *testing.T) {
	e := newEstate(t)
	table := e.external("t", "small")
	table.Append(deltatest.Remove("small", e.clock.Now()), deltatest.Add("compacted", 1))
	e.clock.Skip(8 * day)
	require.ErrorContains(t, e.vacuum(), "compacted is missing")
	require.Equal(t, []string{"small"}, table.DataKeys())
}

func TestLogCleanupKeepsTheCommitsThatADamagedCheckpointNeeds(t *testing.T) {
	e := newEstate(t)
	table := e.external("t", "a", "b")
	require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
	e.clock.Skip(40 * day)
	table.Append(table.File("c"))
	require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
	key := deltatest.LogKey(2, "checkpoint.parquet")
	sound, before := table.Get(key), table.Keys()
	table.DamageCheckpoint(2, deltatest.Losing("a"))
	_, err := e.Optimize.TidyLog(t.Context(), named("t"))
	require.ErrorIs(t, err, reclaim.ErrHeld)
	require.Equal(t, before, table.Keys())

	table.Put(key, sound)
	outcome, err := e.Optimize.TidyLog(t.Context(), named("t"))
	require.NoError(t, err)
	require.EqualValues(t, 2, outcome.Deleted.Files)
}

// deleters has each way to make the file "a" of the table t due. It returns where that
// file is, and what would delete it.
var deleters = map[string]func(*estate, deltatest.Table) (deltatest.Table, func() error){
	"vacuum": func(e *estate, table deltatest.Table) (deltatest.Table, func() error) {
		table.Append(deltatest.Remove("a", e.clock.Now()))
		return table, e.vacuum
	},
	"cleanup": func(e *estate, table deltatest.Table) (deltatest.Table, func() error) {
		e.convert("t")
		return table, e.maintain
	},
	"purge": func(e *estate, _ deltatest.Table) (deltatest.Table, func() error) {
		managed := e.convert("t")
		require.NoError(e.t, e.Catalog.DropTable(e.t.Context(), named("t"), catalog.DropOptions{Force: true}))
		return managed, e.maintain
	},
}

// eachDeleter runs a test with the file due, and beside it the table "other", which has borrowed nothing yet.
func eachDeleter(t *testing.T, test func(t *testing.T, e *estate, source, other deltatest.Table, run func() error)) {
	for name, prepare := range deleters {
		t.Run(name, func(t *testing.T) {
			e := newEstate(t)
			other := e.external("other")
			source, run := prepare(e, e.external("t", "a"))
			e.clock.Skip(15 * day)
			test(t, e, source, other, run)
		})
	}
}

func TestATableThatHasBecomeACloneKeepsItsFiles(t *testing.T) {
	eachDeleter(t, func(t *testing.T, _ *estate, source, other deltatest.Table, run func() error) {
		borrow(other, source, "a")
		if err := run(); err != nil {
			require.ErrorContains(t, err, "the shallow clone main.default.other reads files there")
		}
		require.Equal(t, []string{"a"}, source.DataKeys())

		other.Append("damaged")
		require.ErrorIs(t, run(), reclaim.ErrHeld)
		require.Equal(t, []string{"a"}, source.DataKeys())
	})
}

func TestAnUnreadableTableHoldsUntilItIsDropped(t *testing.T) {
	eachDeleter(t, func(t *testing.T, e *estate, source, other deltatest.Table, run func() error) {
		e.store.down = other.Root()
		err := run()
		require.ErrorIs(t, err, reclaim.ErrHeld)
		require.ErrorContains(t, err, "main.default.other cannot be read")
		require.ErrorContains(t, err, "503")
		require.Equal(t, []string{"a"}, source.DataKeys())

		require.NoError(t, e.Catalog.DropTable(t.Context(), named("other"), catalog.DropOptions{}))
		require.NoError(t, run())
		require.Empty(t, source.DataKeys())
	})
}

func TestATableWhosePathIsGoneHoldsNothing(t *testing.T) {
	eachDeleter(t, func(t *testing.T, _ *estate, source, other deltatest.Table, run func() error) {
		other.Delete(other.Keys()...)
		require.NoError(t, run())
		require.Empty(t, source.DataKeys())
	})
}

func TestAHoldStopsADeletionBeforeAnythingIsRead(t *testing.T) {
	behind := errors.New("the metastore is behind")
	rule := &reclaim.Rule{Now: time.Now, Holds: []reclaim.Hold{func(context.Context, reclaim.Deletion) error { return behind }}}
	for _, deletion := range []reclaim.Deletion{{Whole: true}, {Files: []storage.Object{{Location: bucket}}}} {
		_, err := rule.NewPass().Approve(t.Context(), deletion)
		require.ErrorIs(t, err, reclaim.ErrHeld)
		require.ErrorIs(t, err, behind)
	}
}

func TestARoundOfDeletionsReadsEachOtherLogOnce(t *testing.T) {
	const due, others = 12, 48
	e := newEstate(t)
	for i := range others {
		e.external(fmt.Sprint("other", i), "a")
	}
	var old, managed []deltatest.Table
	for i := range due {
		old = append(old, e.external(fmt.Sprint("due", i), "a"))
		managed = append(managed, e.convert(fmt.Sprint("due", i)))
		managed[i].Put("stray", "")
	}
	e.clock.Skip(15 * day)

	clear(e.store.reads)
	require.NoError(t, e.maintain())
	require.Equal(t, 1, e.mostReads("other"))
	require.LessOrEqual(t, e.mostReads(".json"), 4, "a due table's own commits, however many tables are due")
	for _, table := range old {
		require.Empty(t, table.DataKeys())
	}

	e.clock.Skip(day)
	clear(e.store.reads)
	for i, table := range managed {
		_, _, err := e.Optimize.Vacuum(t.Context(), named(fmt.Sprint("due", i)), vacuum.Options{Automatic: true}, false)
		require.NoError(t, err)
		require.Equal(t, []string{"a"}, table.DataKeys())
	}
	require.Equal(t, 1, e.mostReads("other"))
}

func TestAHeldCopyIsNotReadWholeInEveryRound(t *testing.T) {
	e := newEstate(t)
	old := e.external("t", "sound", "damaged")
	managed := e.convert("t")
	managed.Put("damaged", "DAMAGED")
	e.clock.Skip(15 * day)
	clear(e.store.reads)
	for range 3 {
		require.ErrorIs(t, e.maintain(), reclaim.ErrHeld)
	}
	require.Equal(t, 1, e.mostReads("sound"))

	managed.Put("damaged", old.Get("damaged"))
	require.NoError(t, e.maintain())
	require.Empty(t, old.DataKeys())
}
