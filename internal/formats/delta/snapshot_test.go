package delta_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/memory"
)

var root = storage.Location{Scheme: storage.S3, Bucket: "b", Key: "t"}

// newTable returns a table at version 0 with the file "a".
func newTable(t testing.TB, now func() time.Time) deltatest.Table {
	table := deltatest.Open(t, memory.New(now), root, now)
	table.Append(deltatest.Protocol, deltatest.Metadata, table.File("a"))
	return table
}

func TestOnlyRightlyNamedFilesAreVersions(t *testing.T) {
	table := newTable(t, time.Now)
	for _, name := range []string{
		"1.json", "00000000000000000001.json.tmp", ".00000000000000000001.json.crc", "00000000000000000001.JSON", "+0000000000000000001.json",
		"_staged_commits/00000000000000000001.json", "00000000000000000001.checkpoint.x.parquet", "00000000000000000001.abc.json",
	} {
		table.Put(delta.LogDir+"/"+name, deltatest.Add("false", 1))
	}
	require.Zero(t, table.Head().Version)
	require.Equal(t, []string{"a"}, deltatest.Paths(t, table.Head()))
}

func TestALogMayStartAtACheckpoint(t *testing.T) {
	table := newTable(t, time.Now)
	table.Append(table.File("b"))
	require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
	table.Append(table.File("c"))
	table.Delete(deltatest.LogKey(0, "json"))
	// One part of two is no checkpoint.
	table.Put(deltatest.LogKey(2, "checkpoint.0000000001.0000000002.parquet"), "part")

	for _, hint := range []string{`{"version":1,"size":4}`, `{"version":2,"size":4,"parts":2}`, `{"version":99}`, `{"vers`, ``} {
		table.Put(delta.LogDir+"/_last_checkpoint", hint)
		require.Equal(t, []string{"a", "b", "c"}, deltatest.Paths(t, table.Head()), hint)
	}
	_, err := table.At(t.Context(), 0)
	require.ErrorIs(t, err, delta.ErrVersionNotFound)
	require.ErrorContains(t, err, "from 1 to 2")
}

func TestACompactionStandsInForItsCommits(t *testing.T) {
	table := newTable(t, time.Now)
	table.Append(table.File("b"))
	table.Append(deltatest.Remove("a", time.Now()))
	table.Append(table.File("c"))
	table.Put(deltatest.LogKey(1, fmt.Sprintf("%020d.compacted.json", 2)), deltatest.Add("b", 1)+"\n"+deltatest.Remove("a", time.Now()))
	middle, err := table.At(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b"}, deltatest.Paths(t, middle))

	table.Commit(1, "not read")
	require.Equal(t, []string{"b", "c"}, deltatest.Paths(t, table.Head()))
}

func TestEachKindOfBrokenLogHasItsOwnError(t *testing.T) {
	protocol := func(features string) string {
		return `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[` + features + `],"writerFeatures":[` + features + `]}}`
	}
	for name, test := range map[string]struct {
		damage func(deltatest.Table)
		class  error
		says   string
	}{
		"nothing there":   {func(d deltatest.Table) { d.Delete(d.Keys()...) }, storage.ErrNotFound, "s3://b/t"},
		"no log":          {func(d deltatest.Table) { d.Delete(deltatest.LogKey(0, "json")) }, delta.ErrNotATable, "_delta_log"},
		"gap":             {func(d deltatest.Table) { d.Commit(2, deltatest.Add("b", 1)) }, delta.ErrTruncatedLog, "version 1"},
		"cut short":       {func(d deltatest.Table) { d.Commit(1, deltatest.Add("b", 1), `{"add":{"pa`) }, delta.ErrDamagedLog, "line 2"},
		"empty commit":    {func(d deltatest.Table) { d.Commit(1) }, delta.ErrDamagedLog, "is empty"},
		"no protocol":     {func(d deltatest.Table) { d.Commit(0, deltatest.Metadata) }, delta.ErrIncompleteState, "no protocol"},
		"no metadata":     {func(d deltatest.Table) { d.Commit(0, deltatest.Protocol) }, delta.ErrIncompleteState, "no metaData"},
		"bad checkpoint":  {func(d deltatest.Table) { d.Put(deltatest.LogKey(1, "checkpoint.parquet"), "PAR1") }, delta.ErrDamagedLog, "checkpoint"},
		"unknown feature": {func(d deltatest.Table) { d.Commit(1, protocol(`"catalogManaged"`)) }, delta.ErrUnsupportedRead, "catalogManaged"},
	} {
		t.Run(name, func(t *testing.T) {
			table := newTable(t, time.Now)
			test.damage(table)
			snapshot, err := table.Latest(t.Context())
			if err == nil {
				err = snapshot.Replay(t.Context(), delta.Paths, func(delta.Action) error { return nil })
			}
			require.ErrorIs(t, err, test.class)
			require.ErrorContains(t, err, test.says)
		})
	}
}

func TestAFileIsItsPathAndItsDeletionVector(t *testing.T) {
	action := func(kind string, offset int) string {
		return fmt.Sprintf(`{%q:{"path":"x%%20y","size":1,"deletionVector":{"storageType":"u","pathOrInlineDv":"ab","offset":%d}}}`, kind, offset)
	}
	offsets := func(table deltatest.Table) (found []int32) {
		for _, file := range liveFiles(t, table.Head()) {
			if file.DeletionVector != nil {
				found = append(found, *file.DeletionVector.Offset)
			}
		}
		return found
	}
	table := newTable(t, time.Now)
	table.Append(action("add", 1))
	table.Append(action("add", 9), action("remove", 1))
	require.Equal(t, []int32{9}, offsets(table))
	require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
	table.Append(action("remove", 1))
	require.Equal(t, []int32{9}, offsets(table))
	table.Append(strings.Replace(action("remove", 9), "x%20y", "s3a://b/t/x%20y", 1))
	require.Empty(t, offsets(table))
	table.Append(action("add", 1))
	require.Equal(t, []int32{1}, offsets(table))
}

func TestACheckpointKeepsAllState(t *testing.T) {
	clock := &deltatest.Clock{}
	table := newTable(t, clock.Now)
	table.Append(table.File("b"), deltatest.Remove("a", clock.Now()),
		`{"txn":{"appId":"stream","version":9007199254740993}}`,
		`{"domainMetadata":{"domain":"kept","configuration":"1","removed":false}}`,
		`{"domainMetadata":{"domain":"dropped","configuration":"2","removed":false}}`)
	clock.Skip(8 * 24 * time.Hour)
	table.Append(deltatest.Remove("b", clock.Now()), `{"domainMetadata":{"domain":"dropped","configuration":"2","removed":true}}`)
	require.NoError(t, table.Head().WriteCheckpoint(t.Context()))

	var state []string
	require.NoError(t, table.Head().Replay(t.Context(), delta.Everything, func(a delta.Action) error {
		switch {
		case a.Txn != nil:
			state = append(state, fmt.Sprint(a.Txn.AppID, " ", a.Txn.Version))
		case a.Domain != nil:
			state = append(state, a.Domain.Domain)
		case a.Remove != nil:
			state = append(state, "tombstone "+a.Remove.Path)
		}
		return nil
	}))
	require.ElementsMatch(t, []string{"stream 9007199254740993", "kept", "tombstone b"}, state)
}

func TestPathsAreDecodedOnce(t *testing.T) {
	for path, want := range map[string]string{
		"a+b/c%20d":            "s3://b/t/a+b/c d",
		"p=a%2520b/f":          "s3://b/t/p=a%20b/f",
		"100%/f":               "s3://b/t/100%/f",
		"ts=10:30/f?x#y":       "s3://b/t/ts=10:30/f?x#y",
		"s3a://other/x%3Dy/f":  "s3://other/x=y/f",
		"/elsewhere/f":         "s3://b/elsewhere/f",
		"file:/data/my%20file": "/data/my file",
	} {
		at, err := delta.Resolve(root, path)
		require.NoError(t, err)
		require.Equal(t, want, at.String())
	}
	for _, path := range []string{"../sibling/f", "a/%2E%2E/%2E%2E/f", "a//f", "s3://b/t/../u/f"} {
		_, err := delta.Resolve(root, path)
		require.ErrorIs(t, err, delta.ErrInvalidPath, path)
	}
}

func TestTimeTravel(t *testing.T) {
	start := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	now := start
	table := newTable(t, func() time.Time { return now })
	for _, step := range []time.Duration{time.Hour, -time.Minute, time.Hour} { // a clock that runs back once
		now = now.Add(step)
		table.Append(`{"commitInfo":{"operation":"WRITE","timestamp":"odd","operationParameters":{"n":1}}}`)
	}
	timeline, err := table.Head().Timeline(t.Context())
	require.NoError(t, err)
	for offset, want := range map[time.Duration]int64{0: 0, time.Hour - 1: 0, time.Hour: 1, time.Hour + time.Millisecond: 2, 119 * time.Minute: 3} {
		version, err := timeline.VersionAt(t.Context(), start.Add(offset))
		require.NoError(t, err)
		require.Equal(t, want, version, offset)
	}
	_, err = timeline.VersionAt(t.Context(), start.Add(-time.Millisecond))
	require.ErrorIs(t, err, delta.ErrTimestampTooEarly)
	_, err = timeline.VersionAt(t.Context(), start.Add(3*time.Hour))
	require.ErrorIs(t, err, delta.ErrTimestampTooLate)

	history, err := timeline.History(t.Context(), 1)
	require.NoError(t, err)
	require.Len(t, history, 1)
	require.Equal(t, map[string]delta.Text{"n": "1"}, history[0].OperationParameters)
}
