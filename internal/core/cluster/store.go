package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Store is the store as one machine of several may use it: it writes nothing
// under a lease that is lost, and takes no path for a file on another machine's disk.
type Store struct {
	storage.Forwarder
	store storage.Store
	meta  *metastore.Store
}

// NewStore returns a store as the machines that share a metastore may use it.
func NewStore(store storage.Store, meta *metastore.Store) *Store {
	s := &Store{store: store, meta: meta}
	s.Reads = func(_ context.Context, at storage.Location) (storage.Store, error) { return store, s.mayRead(at) }
	s.Writes = func(ctx context.Context, at storage.Location) (storage.Store, error) {
		return store, s.mayWrite(ctx, at)
	}
	return s
}

// deleteBatch is how many objects are deleted on one confirmation of a lease.
const deleteBatch = 10_000

func (s *Store) mayRead(locations ...storage.Location) error {
	if err := s.meta.CheckDisk(); err != nil && slices.ContainsFunc(locations, storage.Location.IsLocal) {
		return err
	}
	return nil
}

func (s *Store) mayWrite(ctx context.Context, locations ...storage.Location) error {
	if err := s.mayRead(locations...); err != nil {
		return err
	}
	return metastore.CheckLease(ctx)
}

// Copy is atomic on disk too, as a process that wakes up in the middle of one would
// otherwise spoil the file that its successor made.
func (s *Store) Copy(ctx context.Context, from storage.Object, to storage.Location) error {
	if err := s.mayWrite(ctx, from.Location, to); err != nil {
		return err
	}
	if !to.IsLocal() || metastore.LeaseToken(ctx) == "" {
		return s.store.Copy(ctx, from, to)
	}
	draft := to.Dir().Join(".tarn-copy-" + rand.Text())
	if err := s.store.Copy(ctx, from, draft); err != nil {
		return err
	}
	err := metastore.CheckLease(ctx)
	if err == nil {
		if err = os.Rename(draft.Path(), to.Path()); err == nil {
			return nil
		}
		err = storage.ErrFailed.New("cannot write %s: %w; check the disk, and what is at that path", to, err)
	}
	return errors.Join(err, s.store.Delete(context.WithoutCancel(ctx), draft))
}

// Sync implements storage.Store.
func (s *Store) Sync(ctx context.Context, copies []storage.Location) error {
	if err := s.mayRead(copies...); err != nil {
		return err
	}
	return s.store.Sync(ctx, copies)
}

// Delete implements storage.Store.
func (s *Store) Delete(ctx context.Context, objects ...storage.Location) error {
	if err := s.mayRead(objects...); err != nil {
		return err
	}
	for batch := range slices.Chunk(objects, deleteBatch) {
		if err := metastore.PinLease(ctx, func(ctx context.Context) error { return s.store.Delete(ctx, batch...) }); err != nil {
			return err
		}
	}
	return nil
}
