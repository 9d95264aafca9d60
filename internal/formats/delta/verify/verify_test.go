package verify_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/ground/storage/memory"
)

// newTable has the files f1 to f5, each from its own version, and checkpoints at 2 and 4.
func newTable(t *testing.T) deltatest.Table {
	table := deltatest.Open(t, memory.New(time.Now), storage.Location{Scheme: storage.S3, Bucket: "b", Key: "t"}, time.Now)
	table.Append(deltatest.Protocol, deltatest.Metadata, `{"txn":{"appId":"stream","version":3}}`)
	for version := 1; version <= 5; version++ {
		table.Append(table.File(fmt.Sprint("f", version)))
		if version%2 == 0 {
			require.NoError(t, table.Head().WriteCheckpoint(t.Context()))
			table.Delete(deltatest.LogKey(int64(version), "crc")) // Some cases add their own.
		}
	}
	return table
}

func trimBefore(table deltatest.Table, version int64) {
	for v := range version {
		table.Delete(deltatest.LogKey(v, "json"), deltatest.LogKey(v, "checkpoint.parquet"))
	}
}

func editAdds(edit func(*delta.Add)) func(delta.Action) delta.Action {
	return func(action delta.Action) delta.Action {
		if action.Add != nil {
			edit(action.Add)
		}
		return action
	}
}

func kinds(problems verify.Problems) (found []verify.Kind) {
	for _, problem := range problems {
		found = append(found, problem.Kind)
	}
	return found
}

func TestLogFindsEachDamage(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(deltatest.Table)
		want   verify.Kind
	}{
		"a lost row":     {func(table deltatest.Table) { table.DamageCheckpoint(4, deltatest.Losing("f1")) }, verify.WrongCheckpoint},
		"a changed path": {func(table deltatest.Table) { table.DamageCheckpoint(4, editAdds(func(a *delta.Add) { a.Path += "x" })) }, verify.WrongCheckpoint},
		"a changed size": {func(table deltatest.Table) { table.DamageCheckpoint(4, editAdds(func(a *delta.Add) { a.Size++ })) }, verify.WrongCheckpoint},
		"a changed partition": {func(table deltatest.Table) {
			table.DamageCheckpoint(4, editAdds(func(a *delta.Add) { a.PartitionValues = delta.PartitionValues{"p": new("1")} }))
		}, verify.WrongCheckpoint},
		"a lost transaction": {func(table deltatest.Table) {
			table.DamageCheckpoint(4, func(action delta.Action) delta.Action {
				action.Txn = nil
				return action
			})
		}, verify.WrongCheckpoint},
		"a commit cut short":   {func(table deltatest.Table) { table.Commit(3, `{"commitInfo":{}}`) }, verify.WrongCheckpoint},
		"an unreadable commit": {func(table deltatest.Table) { table.Commit(1, "damaged") }, verify.UnreadableLog},
		"a lost row that a remaining commit adds": {func(table deltatest.Table) {
			table.DamageCheckpoint(4, deltatest.Losing("f4"))
			table.Delete(deltatest.HintKey)
			trimBefore(table, 4)
		}, verify.WrongCheckpoint},
		"a lost row that an older checkpoint has": {func(table deltatest.Table) {
			table.DamageCheckpoint(4, deltatest.Losing("f1"))
			table.Delete(deltatest.HintKey)
			trimBefore(table, 2)
		}, verify.WrongCheckpoint},
		"a lost row that the hint counts": {func(table deltatest.Table) {
			table.DamageCheckpoint(4, deltatest.Losing("f1"))
			trimBefore(table, 4)
		}, verify.ShortLog},
		"a lost row that a checksum counts": {func(table deltatest.Table) {
			table.DamageCheckpoint(4, deltatest.Losing("f1"))
			table.Delete(deltatest.HintKey)
			table.Put(deltatest.LogKey(5, "crc"), `{"numFiles":5}`)
			trimBefore(table, 4)
		}, verify.ShortLog},
		"a short compaction": {func(table deltatest.Table) {
			table.Append(table.File("f6"))
			table.Put(deltatest.LogKey(5, fmt.Sprintf("%020d.compacted.json", 6)), table.File("f5"))
		}, verify.WrongCheckpoint},
	} {
		t.Run(name, func(t *testing.T) {
			table := newTable(t)
			c.damage(table)
			problems, err := verify.Log(t.Context(), table.Head())
			require.NoError(t, err)
			require.Equal(t, []verify.Kind{c.want}, kinds(problems))
		})
	}
}

func TestOlderCheckpointsAreCheckedOnRequest(t *testing.T) {
	table := newTable(t)
	table.Put(deltatest.LogKey(2, "checkpoint.parquet"), "cut short")
	problems, err := verify.Log(t.Context(), table.Head())
	require.NoError(t, err)
	require.Empty(t, problems)

	listing, err := table.List(t.Context(), 0)
	require.NoError(t, err)
	problems, err = verify.Log(t.Context(), table.Head(), listing.Checkpoints...)
	require.NoError(t, err)
	require.Equal(t, []verify.Kind{verify.UnreadableLog}, kinds(problems))
}

func TestATrimmedLogNamesEveryFileOnlyIfSomethingCountsThem(t *testing.T) {
	table := newTable(t)
	trimBefore(table, 4)
	for _, want := range []bool{true, false} {
		problems, err := verify.Log(t.Context(), table.Head())
		require.NoError(t, err)
		require.Empty(t, problems)
		proved, err := verify.NamesEveryFile(t.Context(), table.Head())
		require.NoError(t, err)
		require.Equal(t, want, proved)
		table.Delete(deltatest.HintKey)
	}
}

func TestNoCheckpointIsBuiltOnAShortOne(t *testing.T) {
	table := newTable(t)
	table.DamageCheckpoint(4, deltatest.Losing("f1"))
	trimBefore(table, 4)
	before := table.Keys()
	require.ErrorIs(t, table.Head().WriteCheckpoint(t.Context()), delta.ErrDamagedLog)
	require.Equal(t, before, table.Keys())
}

func TestFilesFindsWhatIsMissingOrCut(t *testing.T) {
	table := newTable(t)
	table.Append(deltatest.Add("s3://other/borrowed", 1))
	table.Delete("f1")
	table.Put("f2", "f")
	problems, err := verify.Files(t.Context(), table.Head())
	require.NoError(t, err)
	require.Equal(t, []verify.Kind{verify.MissingFile, verify.MissingFile, verify.WrongSize}, kinds(problems))
	require.ErrorContains(t, problems.Err(), "s3://b/t/f2 has 1 bytes, and the log says 2; restore")
}

func TestCompareBlamesOnlyWhatItCanProve(t *testing.T) {
	table := newTable(t)
	_, err := table.WriteDeletionVectors(t.Context(), []*roaring64.Bitmap{roaring64.BitmapOf(1), roaring64.BitmapOf(2)})
	require.NoError(t, err)
	vectors, rows := table.Get(table.DataKeys()[0]), deltatest.Parquet(t, 1, 2, 3)
	for _, c := range []struct {
		name, own, twin string
		kind            verify.Kind
		blamed          string
	}{
		{"a.parquet", rows, rows, "", ""},
		{"b.parquet", rows, "", "", ""},
		{"c.parquet", "", rows, verify.MissingFile, "own"},
		{"d.parquet", deltatest.Garbled(rows), rows, verify.DamagedFile, "own"},
		{"e.parquet", rows, deltatest.Garbled(rows), verify.DamagedFile, "twin"},
		{"f.parquet", rows, deltatest.Parquet(t, 1, 2, 4), verify.DifferentCopies, "own"},
		{"g.parquet", rows, strings.Replace(rows, "\x02\x00\x00\x00\x00\x00\x00\x00", "\x02\x00\x00\x00\x09\x00\x00\x00", 1), verify.DamagedFile, "twin"},
		{"deletion_vector_1.bin", vectors, vectors[:len(vectors)-6] + "xxxxxx", verify.DamagedFile, "twin"},
	} {
		for dir, content := range map[string]string{"own/": c.own, "twin/": c.twin} {
			if content != "" {
				table.Put(dir+c.name, content)
			}
		}
		pair := verify.Pair{Table: table.Root().Join("own/" + c.name), Twin: table.Root().Join("twin/" + c.name)}
		problem, differ, err := verify.Compare(t.Context(), table.Store(), pair)
		require.NoError(t, err)
		require.Equal(t, c.kind != "", differ, c.name)
		require.Equal(t, c.kind, problem.Kind, c.name)
		require.Equal(t, c.blamed, problem.At.Dir().Name(), c.name)
	}
}

// noRanges fails each read of a part of the files in one directory.
type noRanges struct {
	storage.Store
	dir storage.Location
}

func (s noRanges) Open(ctx context.Context, at storage.Location, offset, length int64) (io.ReadCloser, error) {
	if length != storage.ToEnd && s.dir.Contains(at) {
		return nil, storage.ErrUnreachable.New("injected failure")
	}
	return s.Store.Open(ctx, at, offset, length)
}

func TestAnOutageIsNotTakenForDamage(t *testing.T) {
	table := newTable(t)
	table.Put("own/a", deltatest.Parquet(t, 1))
	table.Put("twin/a", deltatest.Parquet(t, 2))
	pair := verify.Pair{Table: table.Root().Join("own/a"), Twin: table.Root().Join("twin/a")}
	_, err := verify.Copies(t.Context(), noRanges{table.Store(), pair.Twin.Dir()}, []verify.Pair{pair})
	require.ErrorIs(t, err, storage.ErrUnreachable)
}

func TestOtherEnginesTablesHaveNoProblem(t *testing.T) {
	for _, table := range deltatest.Corpus(t) {
		if table.IsRefused() {
			continue
		}
		t.Run(table.Name, func(t *testing.T) {
			root, err := storage.Parse(table.Path)
			require.NoError(t, err)
			snapshot := deltatest.Open(t, local.Store{}, root, time.Now).Head()
			listing, err := snapshot.History(t.Context())
			require.NoError(t, err)
			problems, err := verify.Log(t.Context(), snapshot, listing.Checkpoints...)
			require.NoError(t, err)
			if table.Kind == deltatest.LogOnly {
				// Such a log may have been stripped of the files that its checksum counts.
				require.Subset(t, []verify.Kind{verify.ShortLog}, kinds(problems))
				return
			}
			require.NoError(t, problems.Err())
			problems, err = verify.Files(t.Context(), snapshot)
			require.NoError(t, err)
			require.NoError(t, problems.Err())
		})
	}
}
