package replicate_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/storage"
)

func requireUnusable(t *testing.T, err error, count int, example string) {
	t.Helper()
	var files *replicate.FilesError
	require.ErrorAs(t, err, &files)
	require.Equal(t, count, files.Count)
	require.ErrorContains(t, err, example)
}

func TestAPlanNamesTheLiveFilesThatAreMissingOrShort(t *testing.T) {
	w := newWorld(t)
	w.source.Delete("b")
	w.source.Put("c", "")
	_, err := plan(t.Context(), w.source, w.target, replicate.Options{})
	requireUnusable(t, err, 2, "s3://lake/source/b (missing)")
	require.ErrorContains(t, err, "s3://lake/source/c (not the size that the log says, and not readable)")
}

func TestOnlyTenUnusableFilesAreNamed(t *testing.T) {
	w := newWorld(t)
	for i := range 12 {
		w.source.Append(deltatest.Add(fmt.Sprint("lost-", i), 1))
	}
	_, err := plan(t.Context(), w.source, w.target, replicate.Options{})
	requireUnusable(t, err, 12, "and 2 more")
	require.Equal(t, 10, strings.Count(err.Error(), "lost-"))
}

func TestAVacuumedFileOfAnOldVersionIsOnlyCounted(t *testing.T) {
	w := newWorld(t)
	w.source.Delete("a")
	require.Equal(t, 1, w.copy(t).Missing())
	require.Equal(t, []string{"b", "c"}, w.target.DataKeys())
}

func TestAFileThatGoesDuringTheCopyMattersOnlyIfItIsStillLive(t *testing.T) {
	w := newWorld(t)
	replicator := mustPlan(t, w.source, w.target, replicate.Options{})
	w.source.Append(remove("b"))
	w.source.Delete("b", "c")
	requireUnusable(t, replicator.Copy(t.Context()), 1, "source/c (missing)")
}

func TestACommitThatGoesDuringTheCopyIsAChangeOfTheSource(t *testing.T) {
	w := newWorld(t)
	replicator := mustPlan(t, w.source, w.target, replicate.Options{})
	w.source.Delete(commitKey(0))
	require.ErrorIs(t, replicator.Copy(t.Context()), replicate.ErrSourceChanged)
}

func TestARestoreOfAVacuumedFileFailsTheCatchUp(t *testing.T) {
	w := newWorld(t)
	w.source.Delete("a")
	replicator := w.copy(t)
	w.source.Append(deltatest.Add("a", 1))
	_, err := replicator.CatchUp(t.Context(), newest)
	requireUnusable(t, err, 1, "source/a (missing)")
}

// careless is a store that says it has copied the file with a name, but has done botch instead.
type careless struct {
	storage.Store
	name  string
	botch func()
}

func (s careless) Copy(ctx context.Context, from storage.Object, to storage.Location) error {
	if to.Name() != s.name {
		return s.Store.Copy(ctx, from, to)
	}
	s.botch()
	return nil
}

func TestACopyThatTheStoreLostOrCutShortIsFound(t *testing.T) {
	for name, botch := range map[string]func(target deltatest.Table){
		"lost":      func(deltatest.Table) {},
		"cut short": func(target deltatest.Table) { target.Put("botched", "bot") },
	} {
		carelessWorld := func(t *testing.T) world {
			w := newWorld(t)
			w.store.Store = careless{Store: w.store.Store, name: "botched", botch: func() { botch(w.target) }}
			return w
		}
		t.Run(name+" in the first copy", func(t *testing.T) {
			w := carelessWorld(t)
			w.source.Append(w.source.File("botched"))
			err := mustPlan(t, w.source, w.target, replicate.Options{}).Copy(t.Context())
			requireUnusable(t, err, 1, "botched")
		})
		t.Run(name+" in catching up", func(t *testing.T) {
			w := carelessWorld(t)
			replicator := w.copy(t)
			w.source.Append(w.source.File("botched"))
			_, err := replicator.CatchUp(t.Context(), newest)
			requireUnusable(t, err, 1, "botched")
		})
	}
}

func TestASoundFileOfAnotherSizeIsCopied(t *testing.T) {
	w := newWorld(t)
	content := deltatest.Parquet(t, 1, 2)
	w.source.Put("b", content)
	replicator := w.copy(t)
	w.source.Put("late", content)
	w.source.Append(deltatest.Add("late", 2))
	_, err := replicator.CatchUp(t.Context(), 3)
	require.NoError(t, err)
	require.Equal(t, content, w.target.Get("b"))
	require.Equal(t, content, w.target.Get("late"))
}

func TestAnUnsoundCheckpointIsLeftBehind(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.source.Head().WriteCheckpoint(t.Context()))
	w.source.DamageCheckpoint(2, deltatest.Losing("b"))
	w.copy(t)
	require.NotContains(t, w.target.Keys(), deltatest.LogKey(2, "checkpoint.parquet"))
	require.NotContains(t, w.target.Keys(), deltatest.HintKey)
	require.Equal(t, []string{"b", "c"}, deltatest.Paths(t, w.target.Head()))
}
