package cluster_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/cluster"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/ground/storage/logstore"
	"tarn/internal/ground/storage/memory"
	"tarn/internal/ground/storage/storagetest"
)

var bucket = storage.Location{Scheme: storage.S3, Bucket: "lake"}

// holder is a process that works under a lease.
type holder struct {
	meta *metastore.Store
	// ctx does not end with the lease, like that of a process that has yet to learn of its loss.
	ctx context.Context
	// lose removes the lease, and lets its time pass.
	lose func()
}

func newHolder(t *testing.T) holder {
	clock := &deltatest.Clock{}
	meta := openMetastore(t, metastore.Cluster{LeaseTime: time.Minute}, clock.Now)
	held, release, err := meta.TryLease(t.Context(), "table")
	require.NoError(t, err)
	require.NotNil(t, release)
	t.Cleanup(release)
	return holder{meta: meta, ctx: context.WithoutCancel(held), lose: func() {
		release()
		clock.Skip(time.Minute)
	}}
}

func requireContent(t *testing.T, store storage.Store, at storage.Location, want string) {
	t.Helper()
	got, err := storage.Read(t.Context(), store, at)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

func TestAClustersStoreKeepsTheContractOfAStore(t *testing.T) {
	storagetest.Run(t, cluster.NewStore(memory.New(time.Now), newHolder(t).meta), bucket)
}

func TestUnderALostLeaseAStoreReadsButWritesNothing(t *testing.T) {
	h, backend := newHolder(t), memory.New(time.Now)
	store, file, absent := cluster.NewStore(backend, h.meta), bucket.Join("file"), bucket.Join("absent")
	require.NoError(t, store.Create(h.ctx, file, []byte("old")))

	h.lose()
	object, err := store.Stat(h.ctx, file)
	require.NoError(t, err)
	for method, err := range map[string]error{
		"Create":  store.Create(h.ctx, absent, []byte("new")),
		"Put":     store.Put(h.ctx, file, strings.NewReader("new"), storage.UnknownSize),
		"Replace": store.Replace(h.ctx, file, []byte("old"), []byte("new")),
		"Copy":    store.Copy(h.ctx, object, absent),
		"SetTime": store.SetTime(h.ctx, file, time.Now()),
		"Delete":  store.Delete(h.ctx, file),
		"Prune":   store.Prune(h.ctx, bucket),
	} {
		require.ErrorIs(t, err, metastore.ErrLeaseLost, method)
	}
	requireContent(t, backend, file, "old")
	_, err = backend.Stat(t.Context(), absent)
	require.ErrorIs(t, err, storage.ErrNotFound)
}

// stallingDisk calls stall at the end of each copy.
type stallingDisk struct {
	local.Store
	stall func()
}

func (d stallingDisk) Copy(ctx context.Context, from storage.Object, to storage.Location) error {
	defer d.stall()
	return d.Store.Copy(ctx, from, to)
}

func TestACopyOnDiskThatOutlastsItsLeaseLeavesNoTrace(t *testing.T) {
	h, disk := newHolder(t), local.Store{}
	source := storage.Object{Location: tempDir(t).Join("source"), Size: storage.UnknownSize}
	target := tempDir(t).Join("target")
	require.NoError(t, storage.Write(t.Context(), disk, source.Location, []byte("in time")))
	require.NoError(t, cluster.NewStore(disk, h.meta).Copy(h.ctx, source, target))

	require.NoError(t, storage.Write(t.Context(), disk, source.Location, []byte("too late")))
	err := cluster.NewStore(stallingDisk{stall: h.lose}, h.meta).Copy(h.ctx, source, target)
	require.ErrorIs(t, err, metastore.ErrLeaseLost)
	requireContent(t, disk, target, "in time")
	files, err := os.ReadDir(target.Dir().Path())
	require.NoError(t, err)
	require.Len(t, files, 1)
}

// cloudStore is a backend that signs URLs and knows its region.
type cloudStore struct {
	storage.Store
	signer *storage.Signer
}

func (cloudStore) Region(context.Context, storage.Location) string { return "eu-north-1" }

func (c cloudStore) Signer(context.Context, storage.Location, time.Duration) (*storage.Signer, error) {
	return c.signer, nil
}

func TestAClustersStoreHidesNothingThatItsBackendCanDo(t *testing.T) {
	backend := cloudStore{Store: memory.New(time.Now), signer: &storage.Signer{}}
	logStore := logstore.New(backend, nil, "")
	store, table := cluster.NewStore(logStore, newHolder(t).meta), bucket.Join("table")

	signer, err := storage.SignerOf(t.Context(), store, table, time.Hour)
	require.NoError(t, err)
	require.Same(t, backend.signer, signer)

	require.Equal(t, "eu-north-1", storage.Region(t.Context(), store, table))

	found, err := logstore.Find(t.Context(), store, table)
	require.NoError(t, err)
	require.Same(t, logStore, found)
}
