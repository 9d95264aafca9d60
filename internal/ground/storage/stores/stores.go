// Package stores joins the backends into the one Store that the product uses.
package stores

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/azure"
	"tarn/internal/ground/storage/cloud"
	"tarn/internal/ground/storage/gcs"
	"tarn/internal/ground/storage/local"
	"tarn/internal/ground/storage/s3"
)

// Options configure a Store.
type Options struct {
	// BytesPerSecond limits all copies together. Zero is no limit.
	BytesPerSecond int64
}

type router struct {
	storage.Forwarder
	backends map[storage.Scheme]func() (storage.Store, error)
	find     Finder
	pacer    *pacer
	memory   *semaphore.Weighted
	copies   *semaphore.Weighted
}

// New returns a Store for locations of every scheme. A cloud's client is built on
// first use, from that cloud's standard environment.
func New(opts Options) storage.Store {
	return router{
		backends: map[storage.Scheme]func() (storage.Store, error){
			storage.File:  func() (storage.Store, error) { return local.Store{}, nil },
			storage.S3:    onFirstUse(s3.Open),
			storage.Azure: onFirstUse(azure.Open),
			storage.GCS:   onFirstUse(gcs.Open),
		},
		pacer:  &pacer{bytesPerSecond: opts.BytesPerSecond},
		memory: semaphore.NewWeighted(streamMemory),
		copies: semaphore.NewWeighted(maxCopies),
	}.using(nil)
}

// using returns a copy of r that asks find first. The two share their limits.
func (r router) using(find Finder) *router {
	r.find = find
	r.Forwarder = storage.Forwarder{Reads: r.backend, Writes: r.backend}
	return &r
}

func onFirstUse[Secret any](open func(cloud.Sizes, *Secret) (storage.Store, error)) func() (storage.Store, error) {
	return sync.OnceValues(func() (storage.Store, error) { return open(cloud.Sizes{}, nil) })
}

func (r *router) backend(ctx context.Context, at storage.Location) (storage.Store, error) {
	if r.find != nil && !at.IsLocal() {
		if store, err := r.find(ctx, at); store != nil || err != nil {
			return store, err
		}
	}
	open, ok := r.backends[at.Scheme]
	if !ok {
		return nil, storage.ErrInvalidLocation.New("%q is in no known store; use a path, or an s3://, abfss:// or gs:// URL", at)
	}
	return open()
}

// perBackend calls do once for each backend, with that backend's locations.
func (r *router) perBackend(ctx context.Context, all []storage.Location, do func(storage.Store, []storage.Location) error) error {
	groups := map[storage.Store][]storage.Location{}
	for _, at := range all {
		store, err := r.backend(ctx, at)
		if err != nil {
			return err
		}
		groups[store] = append(groups[store], at)
	}
	for store, group := range groups {
		if err := do(store, group); err != nil {
			return err
		}
	}
	return nil
}

func (r *router) Sync(ctx context.Context, copies []storage.Location) error {
	return r.perBackend(ctx, copies, func(s storage.Store, own []storage.Location) error { return s.Sync(ctx, own) })
}

func (r *router) Delete(ctx context.Context, objects ...storage.Location) error {
	return r.perBackend(ctx, objects, func(s storage.Store, own []storage.Location) error { return s.Delete(ctx, own...) })
}
