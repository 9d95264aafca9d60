package stores

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/cloud"
	"tarn/internal/ground/storage/memory"
	"tarn/internal/ground/storage/storagetest"
)

var (
	inS3  = storage.Location{Scheme: storage.S3, Bucket: "lake"}
	inGCS = storage.Location{Scheme: storage.GCS, Bucket: "lake"}
)

func disk(t *testing.T) storage.Location {
	dir, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	return dir
}

func unsized(at storage.Location) storage.Object {
	return storage.Object{Location: at, Size: storage.UnknownSize}
}

// over returns a Store whose clouds are all the given one.
func over(backend storage.Store, opts Options) storage.Store {
	r := New(opts).(*router)
	r.backends[storage.S3] = onFirstUse(func(cloud.Sizes, *struct{}) (storage.Store, error) { return backend, nil })
	r.backends[storage.GCS] = r.backends[storage.S3]
	return r
}

func TestCopyToDiskKeepsTheTime(t *testing.T) {
	then := time.Date(2020, 2, 3, 4, 5, 6, 7e6, time.UTC)
	ctx, store, dir := t.Context(), over(memory.New(func() time.Time { return then }), Options{}), disk(t)
	from := inS3.Join("a")
	require.NoError(t, store.Create(ctx, from, []byte("x")))
	for _, to := range []storage.Location{dir.Join("streamed/a"), dir.Join("copied/a")} {
		require.NoError(t, store.Copy(ctx, unsized(from), to))
		object, err := store.Stat(ctx, to)
		require.NoError(t, err)
		require.Equal(t, then, object.Modified.UTC())
		from = to
	}
}

func TestCopyNeitherReadsNorWritesThroughALink(t *testing.T) {
	ctx, store, dir := t.Context(), over(memory.New(time.Now), Options{}), disk(t)
	require.NoError(t, store.Create(ctx, dir.Join("private"), []byte("private")))
	require.NoError(t, os.Symlink("private", dir.Join("link").Path()))
	for _, to := range []storage.Location{inS3.Join("a"), dir.Join("a")} {
		require.ErrorIs(t, store.Copy(ctx, unsized(dir.Join("link")), to), storage.ErrDenied)
	}
	require.NoError(t, store.Create(ctx, inS3.Join("a"), []byte("new")))
	require.NoError(t, store.Copy(ctx, unsized(inS3.Join("a")), dir.Join("link")))
	storagetest.RequireContent(t, store, dir.Join("private"), []byte("private"))
}

func TestOnlyAnAbsentSourceIsNotFound(t *testing.T) {
	bucket, dir := storagetest.FakeS3(t), disk(t)
	ctx, store := t.Context(), New(Options{})
	for _, root := range []storage.Location{bucket, dir} {
		require.NoError(t, store.Create(ctx, root.Join("file"), nil))
	}
	for _, root := range []storage.Location{bucket, dir} {
		for _, to := range []storage.Location{dir.Join("file/under"), {Scheme: storage.S3, Bucket: "nowhere", Key: "a"}} {
			require.ErrorIs(t, store.Copy(ctx, unsized(root.Join("absent")), to), storage.ErrNotFound)
			err := store.Copy(ctx, unsized(root.Join("file")), to)
			require.ErrorIs(t, err, storage.ErrFailed)
			require.NotErrorIs(t, err, storage.ErrNotFound)
		}
	}
}

func TestDamagedStreamsAreRetriedAndNeverKept(t *testing.T) {
	for name, c := range map[string]struct {
		damage func([]byte) []byte
		class  error
		// requests is how many each stream makes before it fails.
		requests int32
	}{
		"flipped": {func(body []byte) []byte { body[len(body)/2]++; return body }, storage.ErrFailed, 1},
		"cut":     {func([]byte) []byte { return nil }, storage.ErrUnreachable, 6},
	} {
		t.Run(name, func(t *testing.T) {
			var remaining atomic.Int32
			from := storagetest.FakeS3(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodGet || remaining.Add(-1) < 0 {
					next.ServeHTTP(w, r)
					return
				}
				reply := httptest.NewRecorder()
				next.ServeHTTP(reply, r)
				maps.Copy(w.Header(), reply.Header())
				_, _ = w.Write(c.damage(reply.Body.Bytes()))
			}).Join("a")
			ctx, store, dir, content := t.Context(), New(Options{}), disk(t), storagetest.Noise(100_000)
			require.NoError(t, store.Create(ctx, from, content))

			remaining.Store(c.requests * streamAttempts)
			require.ErrorIs(t, store.Copy(ctx, unsized(from), dir.Join("a")), c.class)
			require.Empty(t, storagetest.Keys(t, store, dir, storage.ListOptions{}))

			remaining.Store(c.requests*streamAttempts - 1)
			require.NoError(t, store.Copy(ctx, unsized(from), dir.Join("a")))
			storagetest.RequireContent(t, store, dir.Join("a"), content)
		})
	}
}

// The clock in this test is simulated.
func TestLimitPacesAllCopiesTogether(t *testing.T) {
	for _, to := range []storage.Location{inS3, inGCS} {
		synctest.Test(t, func(t *testing.T) {
			const size, copies = 500_000, 20
			ctx, store, from := t.Context(), over(memory.New(time.Now), Options{BytesPerSecond: size}), inS3.Join("a")
			require.NoError(t, store.Create(ctx, from, make([]byte, size)))
			start := time.Now()
			var group errgroup.Group
			for i := range copies {
				group.Go(func() error { return store.Copy(ctx, unsized(from), to.Join(fmt.Sprint(i))) })
			}
			require.NoError(t, group.Wait())
			require.InDelta(t, copies, time.Since(start).Seconds(), 0.1)
		})
	}
}

// stalled has large objects, whose uploads last until they are cancelled.
type stalled struct {
	storage.Store
	buffered atomic.Int64
}

func (*stalled) Stat(_ context.Context, at storage.Location) (storage.Object, error) {
	return storage.Object{Location: at, Size: 1 << 30}, nil
}

func (*stalled) Open(context.Context, storage.Location, int64, int64) (io.ReadCloser, error) {
	return http.NoBody, nil
}

func (s *stalled) Put(ctx context.Context, _ storage.Location, _ io.Reader, size int64) error {
	s.buffered.Add(cloud.UploadMemory(size))
	<-ctx.Done()
	return ctx.Err()
}

func TestStreamsShareOneMemoryBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := new(stalled)
		store := over(backend, Options{})
		for range 200 {
			go func() {
				_ = store.Copy(t.Context(), storage.Object{Location: inS3.Join("a"), Size: 1}, inGCS.Join("a"))
			}()
		}
		synctest.Wait()
		require.Greater(t, backend.buffered.Load(), int64(streamMemory/2))
		require.LessOrEqual(t, backend.buffered.Load(), int64(streamMemory))
	})
}
