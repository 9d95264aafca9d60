package convert_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"tarn/internal/core/tables"
	"tarn/internal/features/migration"
	"tarn/internal/features/migration/convert"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

var errValidation = convert.ErrSetFailed.Sub("FILE_VALIDATION_FAILED")

func TestEveryFileOfEveryVersionIsCopiedAndNoOther(t *testing.T) {
	f := onDisk(t)
	const odd = "p=a%20b/c+d e#?é"
	vectors, err := f.old.WriteDeletionVectors(t.Context(), []*roaring64.Bitmap{roaring64.BitmapOf(0)})
	require.NoError(t, err)
	f.old.Put("_change_data/c", "c")
	second := strings.Join([]string{
		f.old.File(odd), deltatest.Remove("a", time.Now()), `{"cdc":{"path":"_change_data/c","size":1}}`,
		`{"txn":{"appId":"s","version":9007199254740993},"unknown":1}`, `{"futureAction":{"x":1.50}}`,
	}, "\r\n")
	f.old.Append(second)
	f.old.Put("v", "v")
	_, err = f.old.Head().Commit(t.Context(), delta.Transaction{Adds: []delta.Add{{Path: "v", Size: 1, DeletionVector: vectors[0]}}})
	require.NoError(t, err)
	want := f.old.DataKeys()
	f.old.Put("never committed", "x")
	f.old.Put("_delta_log/00000000000000000003.json.tmp", "x")
	f.old.Put("_delta_log/_last_checkpoint", `{"version":2,"size":1}`)

	managed := f.set()
	require.Equal(t, want, managed.DataKeys())
	require.Equal(t, second+"\n", managed.Get(deltatest.LogKey(1, "json")))
	require.Len(t, managed.Keys(), len(want)+7, "five commits, their times and a checksum, but no dangling hint")

	var files [2]os.FileInfo
	for i, table := range []deltatest.Table{f.old, managed} {
		files[i], err = os.Stat(table.CommitLocation(1).Path())
		require.NoError(t, err)
	}
	require.False(t, os.SameFile(files[0], files[1]))
	require.Equal(t, files[0].ModTime(), files[1].ModTime())
}

func TestCommitsKeepTheirTimesInABucket(t *testing.T) {
	f := inBucket(t)
	f.clock.Skip(day)
	between := f.clock.Now()
	f.clock.Skip(day)
	f.old.Append(f.old.File("b"))
	f.clock.Skip(day)
	for _, move := range []func(){func() { f.set() }, f.unset, func() { f.set() }} {
		move()
		f.clock.Skip(day)
		then, err := f.Tables.Read(t.Context(), f.ref, tables.AsOf{Timestamp: &between})
		require.NoError(t, err)
		require.Zero(t, then.Snapshot.Version)
	}
}

// clone makes the table borrow a file and a deletion vector, and name its own file in full.
func (f *fixture) clone() deltatest.Table {
	source := f.at(f.dir.Join("len der"))
	source.Put("x", "x")
	vectors, err := source.WriteDeletionVectors(f.t.Context(), []*roaring64.Bitmap{roaring64.BitmapOf(3)})
	require.NoError(f.t, err)
	vectorFile, err := vectors[0].File(source.Root())
	require.NoError(f.t, err)
	f.old.Put("own", "own")
	f.old.Append(deltatest.Add(f.old.Root().Join("own").String(), 3), fmt.Sprintf(
		`{"add":{"path":%q,"size":1,"later":9007199254740993,"deletionVector":{"storageType":"p","pathOrInlineDv":%q,"offset":1,"sizeInBytes":%d,"cardinality":1}}}`,
		strings.ReplaceAll(source.Root().Join("x").String(), " ", "%20"), strings.ReplaceAll(vectorFile.String(), " ", "%20"), vectors[0].SizeInBytes))
	return source
}

func (f *fixture) requireSelfContained(table deltatest.Table, contents ...string) {
	f.t.Helper()
	require.Equal(f.t, contents, f.contents(table))
	for add, err := range table.Head().Files(f.t.Context(), delta.Paths) {
		require.NoError(f.t, err)
		require.False(f.t, storage.IsAbsolute(add.Path))
		if add.DeletionVector != nil {
			rows, err := table.ReadDeletionVector(f.t.Context(), *add.DeletionVector)
			require.NoError(f.t, err)
			require.Equal(f.t, []uint64{3}, rows.ToArray())
		}
	}
}

func TestAShallowCloneBecomesSelfContainedBothWays(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *fixture{"bucket": inBucket, "disk": onDisk} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			source := f.clone()
			require.NoError(t, f.old.Head().WriteCheckpoint(t.Context()))
			f.old.Put(deltatest.LogKey(1, "crc"), `{"allFiles":["absolute"]}`)
			f.old.Delete(deltatest.LogKey(0, "json"))

			managed := f.set()
			source.Delete(source.Keys()...)
			f.requireSelfContained(managed, "a", "own", "x")
			require.Contains(t, managed.Get(deltatest.LogKey(1, "json")), "9007199254740993")
			require.NotContains(t, managed.Keys(), deltatest.LogKey(1, "crc"))

			managed.Append(deltatest.Remove("own", time.Now()))
			f.unset()
			f.requireSelfContained(f.old, "a", "x")
			f.requireSelfContained(f.set(), "a", "x")
		})
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*fixture)
		class error
		says  string
	}{
		"a missing file":   {func(f *fixture) { f.old.Append(deltatest.Add("gone", 1)) }, errValidation, "/t/gone (missing)"},
		"a file cut short": {func(f *fixture) { f.old.Put("a", "") }, errValidation, "/t/a (not the size"},
		"a path with ..":   {func(f *fixture) { f.old.Append(deltatest.Add("../secret", 1)) }, delta.ErrInvalidPath, "../secret"},
		"the log as data":  {func(f *fixture) { f.old.Append(deltatest.Add(deltatest.LogKey(0, "json"), 1)) }, delta.ErrInvalidPath, "own files"},
		"a gap":            {func(f *fixture) { f.old.Commit(2, f.old.File("b")) }, delta.ErrTruncatedLog, "version 1"},
		"a damaged commit": {func(f *fixture) { f.old.Append(`{"add":`) }, delta.ErrDamagedLog, "line 1"},
		"a writer feature": {func(f *fixture) {
			f.old.Append(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["future"]}}`)
		}, delta.ErrUnsupportedWrite, "future"},
		"no feature list":    {func(f *fixture) { f.old.Append(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7}}`) }, delta.ErrProtocolVersion, "no list"},
		"a newer writer":     {func(f *fixture) { f.old.Append(`{"protocol":{"minReaderVersion":1,"minWriterVersion":8}}`) }, delta.ErrProtocolVersion, "writer version 8"},
		"a link to a file":   {func(f *fixture) { f.link("a", "link"); f.old.Append(deltatest.Add("link", 1)) }, errValidation, "symbolic link"},
		"a link to a folder": {func(f *fixture) { f.link(".", "link"); f.old.Append(deltatest.Add("link/a", 1)) }, errValidation, "symbolic link"},
		"the metastore": {func(f *fixture) {
			f.old.Append(deltatest.Add(f.home.Join("metastore.db").String(), 1))
		}, storage.ErrDenied, "Tarn's own files"},
		"Iceberg reads": {func(f *fixture) {
			f.old.Append(strings.Replace(deltatest.Metadata, `"configuration":{}`, `"configuration":{"delta.universalFormat.enabledFormats":"iceberg"}`, 1))
		}, convert.ErrSetUniform, "TRUNCATE UNIFORM HISTORY"},
		"Iceberg reads in another letter case": {func(f *fixture) {
			f.old.Append(strings.Replace(deltatest.Metadata, `"configuration":{}`, `"configuration":{"delta.universalFormat.enabledFormats":"hudi, Iceberg"}`, 1))
		}, convert.ErrSetUniform, "TRUNCATE UNIFORM HISTORY"},
	} {
		t.Run(name, func(t *testing.T) {
			f := onDisk(t)
			test.spoil(f)
			f.requireRefused(test.class, test.says)
			_, forecast, err := f.Migration.ForecastConversion(t.Context(), migration.Conversion{Ref: f.ref, Direction: metastore.SetManaged, RegisterFrom: f.old.Root()})
			require.NoError(t, err)
			require.ErrorIs(t, forecast.Blocker, test.class)
		})
	}
}

func (f *fixture) link(to, name string) {
	require.NoError(f.t, os.Symlink(to, f.old.Root().Join(name).Path()))
}

func TestOtherEnginesMayMaintainTheTableDuringTheCopy(t *testing.T) {
	f := inBucket(t)
	f.old.Append(f.old.File("b"))
	f.store.before("/a", do(func() {
		f.old.Append(deltatest.Remove("a", time.Now()), f.old.File("compacted"))
		f.old.Append(strings.Replace(deltatest.Metadata, `\"id\"`, `\"renamed\"`, 1))
		require.NoError(t, f.old.Head().WriteCheckpoint(t.Context()))
		f.old.Delete("a", deltatest.LogKey(0, "json"), deltatest.LogKey(1, "json"), deltatest.LogKey(2, "json"))
	}))
	result, err := f.trySet()
	require.NoError(t, err)
	require.Contains(t, result.Note, "older versions")
	managed := f.at(result.Target.Location)
	require.Equal(t, []string{"b", "compacted"}, f.contents(managed))
	require.Equal(t, "renamed", managed.Head().Schema.Fields[0].Name)
}

func TestNothingSwitchesWithoutEveryLiveFile(t *testing.T) {
	for name, spoil := range map[string]func(*fixture){
		"vanishes from the source": func(f *fixture) { f.store.before("/a", do(func() { f.old.Delete("a") })) },
		"is cut short in the copy": func(f *fixture) {
			f.store.before("_times.json", do(func() { f.at(f.last().Target.Location).Put("a", "") }))
		},
		"is committed but absent": func(f *fixture) {
			f.store.before(commitIn(1), do(func() { f.old.Append(deltatest.Add("absent", 1)) }))
		},
		"is restored after its vacuum": func(f *fixture) {
			f.old.Append(deltatest.Remove("a", time.Now()))
			f.old.Delete("a")
			f.store.before(commitIn(2), do(func() { f.old.Append(deltatest.Add("a", 1)) }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := inBucket(t)
			spoil(f)
			_, err := f.trySet()
			require.ErrorIs(t, err, errValidation)
			require.Equal(t, metastore.External, f.last().Table.Type)
			require.NoError(t, f.old.Head().CheckWritable())
		})
	}
}

func TestAnUnknownFeatureAddedDuringTheCopyStopsIt(t *testing.T) {
	f := inBucket(t)
	f.store.before(commitIn(1), do(func() {
		f.old.Append(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["future"]}}`)
	}))
	_, err := f.trySet()
	require.ErrorIs(t, err, delta.ErrUnsupportedWrite)
	require.EqualValues(t, 1, f.old.Head().Version)
}

func TestADryRunCountsWhatWouldBeCopied(t *testing.T) {
	f := inBucket(t)
	f.old.Append(f.old.File("bcd"), deltatest.Remove("a", time.Now()))
	require.NoError(t, f.Tables.Register(t.Context(), f.ref.Name, f.old.Root()))
	before := f.old.Keys()
	_, forecast, err := f.Migration.ForecastConversion(t.Context(), migration.Conversion{Ref: f.ref, Direction: metastore.SetManaged})
	require.NoError(t, err)
	require.Equal(t, before, f.old.Keys())
	require.Equal(t, "test-table", forecast.Definition.Metadata.ID)
	forecast.Definition = nil
	require.Equal(t, convert.Forecast{Source: f.old.Root(), Target: f.set().Root(), Version: 1, Files: 2, Bytes: 4, CrossStore: true}, forecast)
}

func TestACommitThatOnlyCarriesTheRedirectPropertyIsNoFence(t *testing.T) {
	f := inBucket(t)
	f.set()
	fences := []string{f.old.Get(deltatest.LogKey(1, "json")), f.old.Get(deltatest.LogKey(2, "json"))}
	f.unset()
	// deltalake's restore of a fenced version brings back its metadata alone.
	for i, fence := range fences {
		restored := strings.Split(fence, "\n")[1]
		require.Contains(t, restored, "tarn.fence")
		f.old.Append(`{"commitInfo":{"operation":"WRITE"}}`, restored, f.old.File(fmt.Sprint("b", i+1)))
	}
	require.Equal(t, []string{"a", "b1", "b2"}, f.contents(f.set()))
	f.unset()
	require.Equal(t, []string{"a", "b1", "b2"}, f.contents(f.old))
}

func TestALogThatSpellsOneFileInTwoWaysIsRefused(t *testing.T) {
	f := onDisk(t)
	require.NoError(t, os.Symlink("t", f.dir.Join("alias").Path()))
	f.old.Append(deltatest.Remove(f.dir.Join("alias/a").String(), time.Now()))
	_, err := f.trySet()
	require.ErrorIs(t, err, delta.ErrDamagedLog)
	require.Equal(t, []string{"a"}, f.contents(f.old))
}

func TestTheCopiesOfACloneLookNewToAVacuum(t *testing.T) {
	f := onDisk(t)
	require.NoError(t, f.store.SetTime(t.Context(), f.old.Root().Join("a"), time.Now().Add(-30*day)))
	target := f.at(f.dir.Join("clone"))
	_, err := replicate.CopyFiles(t.Context(), f.old.Head(), target.Log, replicate.Options{})
	require.NoError(t, err)
	copied, err := f.store.Stat(t.Context(), target.Root().Join("a"))
	require.NoError(t, err)
	require.WithinDuration(t, time.Now(), copied.Modified, time.Hour)
}
