package storage_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
)

var errRefused = errors.New("refused")

// routeTo returns a route that has one store for every location.
func routeTo(store storage.Store) storage.Route {
	return func(context.Context, storage.Location) (storage.Store, error) { return store, nil }
}

// refuse returns no store, so a method that goes on regardless panics.
func refuse(context.Context, storage.Location) (storage.Store, error) { return nil, errRefused }

func TestAForwarderReadsByItsRouteForReads(t *testing.T) {
	ctx, dir := t.Context(), parse(t, t.TempDir())
	file, f := dir.Join("file"), storage.Forwarder{Reads: routeTo(local.Store{}), Writes: refuse}
	require.NoError(t, storage.Write(ctx, local.Store{}, file, []byte("content")))
	require.NoError(t, storage.Write(ctx, local.Store{}, dir.Join("deeper/file"), nil))

	object, err := f.Stat(ctx, file)
	require.NoError(t, err)
	require.EqualValues(t, len("content"), object.Size)

	reader, err := f.Open(ctx, file, 1, 2)
	require.NoError(t, err)
	defer reader.Close()
	part, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, "on", string(part))

	var listed []storage.Object
	for object, err := range f.List(ctx, dir, storage.ListOptions{Shallow: true}) {
		require.NoError(t, err)
		listed = append(listed, object)
	}
	require.Equal(t, []storage.Object{object}, listed)
}

func TestAForwarderWritesByItsRouteForWrites(t *testing.T) {
	ctx, disk, modified := t.Context(), local.Store{}, time.Unix(1_000_000, 0)
	file, f := parse(t, t.TempDir()).Join("dir/file"), storage.Forwarder{Reads: refuse, Writes: routeTo(disk)}

	require.NoError(t, f.Create(ctx, file, []byte("created")))
	require.NoError(t, f.Replace(ctx, file, []byte("created"), []byte("replaced")))
	require.NoError(t, f.Put(ctx, file, strings.NewReader("put"), 3))
	require.NoError(t, f.SetTime(ctx, file, modified))
	object, err := disk.Stat(ctx, file)
	require.NoError(t, err)
	require.EqualValues(t, len("put"), object.Size)
	require.WithinDuration(t, modified, object.Modified, 0)

	require.NoError(t, disk.Delete(ctx, file))
	require.NoError(t, f.Prune(ctx, file.Dir()))
	require.NoDirExists(t, file.Dir().Path())
}

func TestEachMethodOfAForwarderReturnsItsRoutesRefusal(t *testing.T) {
	ctx, at := t.Context(), storage.Location{Scheme: storage.S3, Bucket: "lake", Key: "file"}
	reads, writes := storage.Forwarder{Reads: refuse}, storage.Forwarder{Writes: refuse}

	_, statErr := reads.Stat(ctx, at)
	_, openErr := reads.Open(ctx, at, 0, storage.ToEnd)
	_, unwrapErr := reads.Unwrap(ctx, at)
	var listErr error
	for _, err := range reads.List(ctx, at, storage.ListOptions{}) {
		listErr = err
	}
	for method, err := range map[string]error{
		"Stat":    statErr,
		"Open":    openErr,
		"Unwrap":  unwrapErr,
		"List":    listErr,
		"Create":  writes.Create(ctx, at, nil),
		"Put":     writes.Put(ctx, at, strings.NewReader(""), 0),
		"Replace": writes.Replace(ctx, at, nil, nil),
		"SetTime": writes.SetTime(ctx, at, time.Now()),
		"Prune":   writes.Prune(ctx, at),
	} {
		require.ErrorIs(t, err, errRefused, method)
	}
}
