package cache_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"tarn/internal/engine/query/cache"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/memory"
	"tarn/internal/ground/storage/storagetest"
)

// object is some noise in a store that counts its requests.
type object struct {
	storage.Store
	at       storage.Location
	content  []byte
	requests atomic.Int64
}

func newObject(t *testing.T, name string, size int) *object {
	t.Helper()
	at, err := storage.Parse("s3://bucket/" + name)
	require.NoError(t, err)
	o := &object{Store: memory.New(time.Now), at: at, content: storagetest.Noise(size)}
	require.NoError(t, storage.Write(t.Context(), o.Store, at, o.content))
	return o
}

func (o *object) Open(ctx context.Context, at storage.Location, offset, length int64) (io.ReadCloser, error) {
	o.requests.Add(1)
	return o.Store.Open(ctx, at, offset, length)
}

func (o *object) through(reader *cache.Reader) *cache.File {
	return reader.Open(o, o.at, int64(len(o.content)), "")
}

// read requires the right bytes, and returns how many requests they took.
func (o *object) read(t require.TestingT, reader *cache.Reader, spans ...storage.Span) int64 {
	o.requests.Store(0)
	contents, err := o.through(reader).Read(context.Background(), spans...)
	require.NoError(t, err)
	for i, span := range spans {
		require.True(t, string(o.content[span.Start:span.End]) == string(contents[i]), "%v differs", span)
	}
	return o.requests.Load()
}

func TestAnySpansAreReadRightThroughDamage(t *testing.T) {
	const size = 700_001
	o := newObject(t, "a", size)
	spans := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) storage.Span {
		start := rapid.Int64Range(0, size-1).Draw(t, "start")
		return storage.Span{Start: start, End: rapid.Int64Range(start+1, size).Draw(t, "end")}
	}), 1, 5)
	dir := t.TempDir()
	kept := cache.New(dir, 1<<30)
	rapid.Check(t, func(t *rapid.T) {
		wanted := spans.Draw(t, "spans")
		o.read(t, kept.NewReader(), wanted...)
		require.Zero(t, o.read(t, kept.NewReader(), wanted...))

		entries, err := filepath.Glob(filepath.Join(dir, "*"))
		require.NoError(t, err)
		entry, err := os.OpenFile(entries[0], os.O_WRONLY, 0)
		require.NoError(t, err)
		defer entry.Close()
		if offset := rapid.Int64Range(0, size+400).Draw(t, "damage"); rapid.Bool().Draw(t, "cut") {
			require.NoError(t, entry.Truncate(offset))
		} else {
			_, err := entry.WriteAt([]byte("damage"), offset)
			require.NoError(t, err)
		}
	})
}

func TestRequestsAreFewAndNotLong(t *testing.T) {
	o := newObject(t, "a", 20<<20)
	reader := cache.New(t.TempDir(), 1<<30).NewReader()
	require.EqualValues(t, 1, o.read(t, reader, storage.Span{Start: 0, End: 10}, storage.Span{Start: 40_000, End: 40_010}))
	require.EqualValues(t, 2, o.read(t, reader, storage.Span{Start: 1 << 20, End: 1<<20 + 1}, storage.Span{Start: 2 << 20, End: 2<<20 + 1}))
	require.Less(t, reader.Fetched(), int64(100_000))
	require.EqualValues(t, 3, o.read(t, reader, storage.Span{Start: 3 << 20, End: 20 << 20}))
}

func TestAWrongSizeIsCorrected(t *testing.T) {
	const size = 100_000
	o := newObject(t, "a", size)
	for _, logged := range []int64{-1, 0, 1, size - 1, size + 1, 32 << 10, 20 << 20} {
		reader := cache.New(t.TempDir(), 1<<30).NewReader()
		tail, err := reader.Open(o, o.at, logged, "").Tail(t.Context(), 10)
		require.NoError(t, err)
		require.Equal(t, o.content[size-10:], tail)

		to, err := os.Create(filepath.Join(t.TempDir(), "whole"))
		require.NoError(t, err)
		require.NoError(t, reader.Open(o, o.at, logged, "").CopyWhole(t.Context(), to))
		require.NoError(t, to.Close())
		whole, err := os.ReadFile(to.Name())
		require.NoError(t, err)
		require.Equal(t, o.content, whole)
	}
}

// garbling gives other bytes than the object's, and then the failure of its checksum.
type garbling struct{ *object }

func (g garbling) Open(context.Context, storage.Location, int64, int64) (io.ReadCloser, error) {
	mismatch := iotest.ErrReader(storage.ErrFailed.New("it does not match its checksum"))
	return io.NopCloser(io.MultiReader(bytes.NewReader(make([]byte, len(g.content))), mismatch)), nil
}

func TestNothingIsKeptOfADownloadThatFailsItsChecksum(t *testing.T) {
	const size = 1 << 20
	o, kept := newObject(t, "a", size), cache.New(t.TempDir(), 1<<30)
	require.ErrorIs(t, kept.NewReader().Open(garbling{o}, o.at, size, "").Load(t.Context()), storage.ErrFailed)
	o.read(t, kept.NewReader(), storage.Span{End: size})
}

func TestAScanOfMoreThanTheCacheHoldsKeepsItsStart(t *testing.T) {
	const size = 1 << 20
	var objects []*object
	for _, name := range "abcdefghijklmnop" {
		objects = append(objects, newObject(t, string(name), size))
	}
	kept := cache.New(t.TempDir(), 8*size+size/2)
	scan := func() (requests int64) {
		reader := kept.NewReader()
		for _, o := range objects {
			requests += o.read(t, reader, storage.Span{End: size})
		}
		return requests
	}
	require.EqualValues(t, 16, scan())
	require.EqualValues(t, 9, scan())
}

func TestTheEntryUsedLongestAgoIsEvicted(t *testing.T) {
	const size = 1 << 20
	all, dir := storage.Span{End: size}, t.TempDir()
	kept := cache.New(dir, 4*size)
	used, unused := newObject(t, "used", size), newObject(t, "unused", size)
	used.read(t, kept.NewReader(), all)
	unused.read(t, kept.NewReader(), all)
	for _, name := range "abcde" {
		time.Sleep(10 * time.Millisecond) // Files' times are coarse.
		require.Zero(t, used.read(t, kept.NewReader(), all))
		newObject(t, string(name), size).read(t, kept.NewReader(), all)
	}
	require.EqualValues(t, 1, unused.read(t, kept.NewReader(), all))

	require.NoError(t, os.RemoveAll(dir))
	require.EqualValues(t, 1, used.read(t, kept.NewReader(), all))
}
