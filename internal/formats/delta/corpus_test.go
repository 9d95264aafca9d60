package delta_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
)

func liveFiles(t *testing.T, snapshot *delta.Snapshot) []delta.Add {
	t.Helper()
	var files []delta.Add
	for add, err := range snapshot.Files(t.Context(), delta.WholeFiles) {
		require.NoError(t, err)
		files = append(files, add)
	}
	slices.SortFunc(files, func(a, b delta.Add) int { return cmp.Compare(a.Path, b.Path) })
	return files
}

func TestCorpusLogs(t *testing.T) {
	for _, table := range deltatest.Corpus(t) {
		t.Run(table.Name, func(t *testing.T) {
			root, err := storage.Parse(table.Copy(t))
			require.NoError(t, err)
			log := delta.NewLog(local.Store{}, root, time.Now)
			snapshot, err := log.Latest(t.Context())
			if table.IsRefused() {
				require.Error(t, err)
				require.NotEqual(t, fault.ErrInternal, fault.ClassOf(err), err)
				return
			}
			require.NoError(t, err)
			require.Equal(t, table.Version, snapshot.Version)
			files := liveFiles(t, snapshot)
			require.Len(t, files, int(table.LiveFiles))
			for _, file := range files {
				if file.DeletionVector != nil && table.Kind == deltatest.Data {
					_, err := log.ReadDeletionVector(t.Context(), *file.DeletionVector)
					require.NoError(t, err)
				}
			}

			// A checkpoint of Tarn's holds the same table.
			other := delta.NewLog(local.Store{}, root.Dir().Join("checkpointed"), time.Now)
			require.NoError(t, snapshot.WriteCheckpointTo(t.Context(), other, func(a delta.Action) (delta.Action, error) { return a, nil }))
			again, err := other.Latest(t.Context())
			require.NoError(t, err)
			require.Equal(t, snapshot.Protocol, again.Protocol)
			require.Equal(t, snapshot.Schema, again.Schema)
			copies := liveFiles(t, again)
			require.Len(t, copies, len(files))
			for i, file := range files {
				require.Equal(t, file.DeletionVector, copies[i].DeletionVector)
				require.Equal(t, file.Path, copies[i].Path)
				require.Len(t, copies[i].PartitionValues, len(file.PartitionValues))
				rows, _ := file.NumRecords()
				copiedRows, _ := copies[i].NumRecords()
				require.Equal(t, rows, copiedRows)
			}
		})
	}
}
