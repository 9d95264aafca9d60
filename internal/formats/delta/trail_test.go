package delta_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
)

type listCounter struct {
	local.Store
	lists int
}

func (s *listCounter) List(ctx context.Context, dir storage.Location, opts storage.ListOptions) iter.Seq2[storage.Object, error] {
	s.lists++
	return s.Store.List(ctx, dir, opts)
}

func TestATrailSeesWhatAFreshLoadDoes(t *testing.T) {
	root, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	store, ctx, now := &listCounter{}, t.Context(), time.Now()
	trailed, plain := delta.NewLog(store, root, func() time.Time { return now }).Along(&delta.Trail{}), delta.NewLog(local.Store{}, root, time.Now)
	metadata := delta.Metadata{ID: "t", SchemaString: `{"type":"struct","fields":[]}`, Configuration: map[string]string{delta.CheckpointIntervalProperty: "4"}}
	files := func(s *delta.Snapshot) (paths []string) {
		for add, err := range s.Files(t.Context(), delta.Paths) {
			require.NoError(t, err)
			paths = append(paths, add.Path)
		}
		return paths
	}
	fresh := plain.Empty()
	for version := range int64(14) {
		tx := delta.Transaction{Adds: []delta.Add{{Path: fmt.Sprint(version)}}, Removes: []delta.Remove{{Path: fmt.Sprint(version - 3)}}}
		if version%6 == 0 {
			tx.Protocol, tx.Metadata = &delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}, new(metadata.WithProperties(map[string]string{"at": fmt.Sprint(version)}))
		}
		_, err = fresh.Commit(t.Context(), tx)
		require.NoError(t, err)
		fresh, err = plain.Latest(t.Context())
		require.NoError(t, err)
		switch version {
		case 2, 7: // The trail has two commits to catch up with.
			continue
		case 8: // Log cleanup has overtaken the trail.
			require.NoError(t, store.Delete(ctx, plain.CommitLocation(6), plain.CommitLocation(7)))
		case 10: // Another log has taken this one's place.
			require.NoError(t, store.SetTime(ctx, plain.CommitLocation(9), now.Add(-time.Hour)))
		case 11:
			now = now.Add(time.Minute)
		}
		before := store.lists
		got, err := trailed.Latest(ctx)
		require.NoError(t, err)
		require.Equal(t, fresh.Version, got.Version)
		require.Equal(t, fresh.Metadata.Configuration, got.Metadata.Configuration)
		require.ElementsMatch(t, files(fresh), files(got))
		require.Equal(t, slices.Contains([]int64{0, 6, 8, 10, 11, 12}, version), store.lists > before, version)
	}
}
