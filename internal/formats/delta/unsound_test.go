package delta_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
)

// checkpointed has the files a, c and d, and checkpoints at the versions 1 and 3.
func checkpointed(t *testing.T) deltatest.Table {
	table := newTable(t, time.Now)
	table.Append(table.File("b"))
	require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
	table.Append(table.File("c"))
	table.Append(deltatest.Remove("b", time.Now()), table.File("x"))
	require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
	table.Append(deltatest.Remove("x", time.Now()), table.File("d"))
	return table
}

func TestTheLogBeforeAnUnsoundCheckpointStandsIn(t *testing.T) {
	newest := deltatest.LogKey(3, "checkpoint.parquet")
	for name, damage := range map[string]func(deltatest.Table){
		"not Parquet": func(table deltatest.Table) { table.Put(newest, "PAR1") },
		"short":       func(table deltatest.Table) { table.DamageCheckpoint(3, deltatest.Losing("a")) },
		"short by its checksum": func(table deltatest.Table) {
			table.DamageCheckpoint(3, deltatest.Losing("c"))
			table.Delete(deltatest.HintKey)
		},
		"without metadata": func(table deltatest.Table) {
			table.DamageCheckpoint(3, func(action delta.Action) delta.Action {
				action.Metadata = nil
				return action
			})
		},
		"a lost sidecar": func(table deltatest.Table) {
			table.Delete(newest)
			table.Put(deltatest.LogKey(3, "checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"),
				strings.Join([]string{deltatest.Protocol, deltatest.Metadata, table.File("c"), `{"sidecar":{"path":"gone.parquet","sizeInBytes":9}}`}, "\n"))
		},
		"both damaged": func(table deltatest.Table) {
			table.Put(newest, "PAR1")
			table.Put(deltatest.LogKey(1, "checkpoint.parquet"), "PAR1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			table := checkpointed(t)
			damage(table)
			require.Equal(t, []string{"a", "c", "d"}, deltatest.Paths(t, table.Head()))

			table.Delete(deltatest.LogKey(2, "json"))
			snapshot, err := table.Latest(t.Context())
			if err == nil {
				err = snapshot.Replay(t.Context(), delta.Paths, func(delta.Action) error { return nil })
			}
			require.Error(t, err)
			require.NotEqual(t, fault.ErrInternal, fault.ClassOf(err))
		})
	}
}

func TestChecksumsCountWhatIsLive(t *testing.T) {
	root, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	table := deltatest.Open(t, local.Store{}, root, time.Now)
	table.Append(deltatest.Protocol, deltatest.Metadata, deltatest.Add("a", 1), deltatest.Add("b", 20))
	gone := delta.Add{Path: "a", Size: 1}.Removal(time.Now(), true)
	_, err = table.Head().Commit(t.Context(), delta.Transaction{Removes: []delta.Remove{gone}, Adds: []delta.Add{{Path: "b", Size: 30}, {Path: "c", Size: 400}}})
	require.NoError(t, err)
	require.Contains(t, table.Get(deltatest.LogKey(1, "crc")), `"tableSizeBytes":430,"numFiles":2,`)

	onS3 := newTable(t, time.Now)
	_, err = onS3.Head().Commit(t.Context(), delta.Transaction{Adds: []delta.Add{{Path: "b", Size: 30}}})
	require.NoError(t, err)
	require.NotContains(t, onS3.Keys(), deltatest.LogKey(1, "crc"), "Spark may yet overwrite the commit")
	require.NoError(t, onS3.Head().WriteCheckpoint(t.Context()))
	require.Contains(t, onS3.Get(deltatest.LogKey(1, "crc")), `"tableSizeBytes":31,"numFiles":2,`)
}
