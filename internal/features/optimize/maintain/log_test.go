package maintain_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/storage"
)

// agedTable has versions 0 to 5 from 40 days ago, with checkpoints at 2 and 4, and
// versions 6 and 7 from today, with one at 7.
func agedTable(t *testing.T, first ...string) (deltatest.Table, *deltatest.Clock) {
	table, clock := newTable(t)
	for version := 1; version <= 7; version++ {
		if version == 6 {
			clock.Skip(40 * day)
		}
		table.Append(append(first, table.File(fmt.Sprint("f", version)))...)
		if first = nil; slices.Contains([]int{2, 4, 7}, version) {
			require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
		}
	}
	return table, clock
}

func approveAll(context.Context, []storage.Object, []delta.Checkpoint) error { return nil }

// tidy returns the names that went from the log, without their leading zeros.
func tidy(t *testing.T, table deltatest.Table, approve maintain.Approver) (gone []string) {
	t.Helper()
	before := table.Keys()
	outcome, err := maintain.TidyLog(t.Context(), table.Head(), approve)
	require.NoError(t, err)
	for _, key := range before {
		if !slices.Contains(table.Keys(), key) {
			gone = append(gone, strings.TrimPrefix(strings.TrimPrefix(key, "_delta_log/"), strings.Repeat("0", 19)))
		}
	}
	require.Len(t, gone, int(outcome.Deleted.Files))
	return gone
}

func withProperty(key, value string) string {
	return strings.Replace(deltatest.Metadata, `"configuration":{}`, fmt.Sprintf(`"configuration":{%q:%q}`, key, value), 1)
}

func TestLogCleanupKeepsRetainedVersionsReadable(t *testing.T) {
	table, _ := agedTable(t)
	for _, key := range []string{deltatest.LogKey(3, "crc"), deltatest.LogKey(4, "crc"), "_delta_log/_tarn_other.json", "_delta_log/_staged_commits/x.json"} {
		table.Put(key, "{}")
	}
	table.Put("_delta_log/_last_checkpoint", `{"version":2,"size":4}`)
	require.Empty(t, tidy(t, table, nil))
	require.Equal(t, []string{"0.json", "1.json", "2.checkpoint.parquet", "2.crc", "2.json", "3.crc", "3.json"}, tidy(t, table, approveAll))
	require.JSONEq(t, `{"version":7,"size":9}`, table.Get("_delta_log/_last_checkpoint"))
	for version := int64(4); version <= 7; version++ {
		snapshot, err := table.At(t.Context(), version)
		require.NoError(t, err)
		require.Len(t, deltatest.Paths(t, snapshot), int(version))
	}
	require.Empty(t, tidy(t, table, approveAll))
}

func TestLogCleanupObeysTheTable(t *testing.T) {
	const protected = `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["checkpointProtection"]}}`
	for _, c := range []struct {
		first []string
		gone  int
	}{
		{[]string{withProperty("delta.enableExpiredLogCleanup", "false")}, 0},
		{[]string{withProperty("delta.logRetentionDuration", "interval 50 days")}, 0},
		{[]string{withProperty("delta.logRetentionDuration", "interval 0 days")}, 6},
		{[]string{protected, withProperty("delta.requireCheckpointProtectionBeforeVersion", "5")}, 0},
		{[]string{protected, withProperty("delta.requireCheckpointProtectionBeforeVersion", "4")}, 6},
		{[]string{protected}, 6},
	} {
		table, _ := agedTable(t, c.first...)
		require.Len(t, tidy(t, table, approveAll), c.gone, c.first)
	}
}

func TestLogCleanupKeepsSidecarsInUse(t *testing.T) {
	table, clock := agedTable(t)
	checkpoint := table.Get(deltatest.LogKey(4, "checkpoint.parquet"))
	table.Delete(deltatest.LogKey(4, "checkpoint.parquet"))
	table.Put(deltatest.LogKey(4, "checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"), strings.Join([]string{
		deltatest.Protocol, deltatest.Metadata, fmt.Sprintf(`{"sidecar":{"path":"in%%20use.parquet","sizeInBytes":%d}}`, len(checkpoint)),
	}, "\n"))
	table.Put(delta.SidecarDir+"/in use.parquet", checkpoint)
	table.Put(delta.SidecarDir+"/unused.parquet", "x")
	clock.Skip(3 * day)
	table.Put(delta.SidecarDir+"/young.parquet", "x")
	require.Equal(t, []string{"0.json", "1.json", "2.checkpoint.parquet", "2.crc", "2.json", "3.json", "_sidecars/unused.parquet"}, tidy(t, table, approveAll))
}

func TestLogCleanupRefusesADamagedCheckpoint(t *testing.T) {
	table, _ := agedTable(t)
	table.Put(deltatest.LogKey(4, "checkpoint.parquet"), "cut short")
	before := table.Keys()
	_, err := maintain.TidyLog(t.Context(), table.Head(), approveAll)
	require.Error(t, err)
	require.Equal(t, before, table.Keys())
}

func TestTidyLogCheckpointsALongTail(t *testing.T) {
	table, _ := newTable(t)
	for version := 1; version <= 10; version++ {
		table.Append(table.File(fmt.Sprint(version)))
		outcome, err := maintain.TidyLog(t.Context(), table.Head(), nil)
		require.NoError(t, err)
		require.Equal(t, version == 9, outcome.Checkpointed, version)
	}
}
