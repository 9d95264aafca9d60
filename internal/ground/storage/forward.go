package storage

import (
	"context"
	"io"
	"iter"
	"time"
)

// Route picks the store for a location, or refuses the location.
type Route func(ctx context.Context, at Location) (Store, error)

// Forwarder implements the methods of Store that take one location, for a store that
// stands before others. That store embeds it, and adds Copy, Sync and Delete.
type Forwarder struct {
	Reads, Writes Route
}

// Unwrap implements Wrapper.
func (f Forwarder) Unwrap(ctx context.Context, at Location) (Store, error) { return f.Reads(ctx, at) }

// Stat implements Store.
func (f Forwarder) Stat(ctx context.Context, at Location) (Object, error) {
	store, err := f.Reads(ctx, at)
	if err != nil {
		return Object{}, err
	}
	return store.Stat(ctx, at)
}

// Open implements Store.
func (f Forwarder) Open(ctx context.Context, at Location, offset, length int64) (io.ReadCloser, error) {
	store, err := f.Reads(ctx, at)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, at, offset, length)
}

// List implements Store.
func (f Forwarder) List(ctx context.Context, dir Location, opts ListOptions) iter.Seq2[Object, error] {
	store, err := f.Reads(ctx, dir)
	if err != nil {
		return func(yield func(Object, error) bool) { yield(Object{}, err) }
	}
	return store.List(ctx, dir, opts)
}

func (f Forwarder) write(ctx context.Context, at Location, do func(Store) error) error {
	store, err := f.Writes(ctx, at)
	if err != nil {
		return err
	}
	return do(store)
}

// Create implements Store.
func (f Forwarder) Create(ctx context.Context, at Location, content []byte) error {
	return f.write(ctx, at, func(s Store) error { return s.Create(ctx, at, content) })
}

// Put implements Store.
func (f Forwarder) Put(ctx context.Context, at Location, content io.Reader, size int64) error {
	return f.write(ctx, at, func(s Store) error { return s.Put(ctx, at, content, size) })
}

// Replace implements Store.
func (f Forwarder) Replace(ctx context.Context, at Location, old, content []byte) error {
	return f.write(ctx, at, func(s Store) error { return s.Replace(ctx, at, old, content) })
}

// SetTime implements Store.
func (f Forwarder) SetTime(ctx context.Context, at Location, modified time.Time) error {
	return f.write(ctx, at, func(s Store) error { return s.SetTime(ctx, at, modified) })
}

// Prune implements Store.
func (f Forwarder) Prune(ctx context.Context, dir Location) error {
	return f.write(ctx, dir, func(s Store) error { return s.Prune(ctx, dir) })
}
