package simulation

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"tarn/internal/features/migration/convert"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// gatedStore is the store as one process sees it. A request that has been sent
// arrives even if its sender has since been cancelled.
type gatedStore struct {
	storage.Store
	process *process
}

func (s gatedStore) do(ctx context.Context, verb string, at storage.Location, apply func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	writes := verb != "stat" && verb != "read" && verb != "list"
	changesLog := writes && strings.Contains(at.Key, delta.LogDir)
	return s.process.do(verb+" "+at.String(), changesLog, func() error { return apply(context.WithoutCancel(ctx)) })
}

// ask makes a call that has an answer. A late one is lost.
func ask[T any](ctx context.Context, s gatedStore, verb string, at storage.Location, get func(context.Context) (T, error)) (T, error) {
	answer := new(T)
	if err := s.do(ctx, verb, at, func(ctx context.Context) (err error) { *answer, err = get(ctx); return err }); err != nil {
		return *new(T), err
	}
	return *answer, nil
}

func (s gatedStore) Stat(ctx context.Context, at storage.Location) (storage.Object, error) {
	return ask(ctx, s, "stat", at, func(ctx context.Context) (storage.Object, error) { return s.Store.Stat(ctx, at) })
}

func (s gatedStore) Open(ctx context.Context, at storage.Location, offset, length int64) (io.ReadCloser, error) {
	return ask(ctx, s, "read", at, func(ctx context.Context) (io.ReadCloser, error) { return s.Store.Open(ctx, at, offset, length) })
}

func (s gatedStore) List(ctx context.Context, dir storage.Location, opts storage.ListOptions) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		objects, err := ask(ctx, s, "list", dir, func(ctx context.Context) ([]storage.Object, error) { return list(ctx, s.Store, dir, opts) })
		if err != nil {
			yield(storage.Object{}, err)
		}
		for _, object := range objects {
			if !yield(object, nil) {
				return
			}
		}
	}
}

func list(ctx context.Context, store storage.Store, dir storage.Location, opts storage.ListOptions) ([]storage.Object, error) {
	var objects []storage.Object
	for object, err := range store.List(ctx, dir, opts) {
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	slices.SortFunc(objects, func(a, b storage.Object) int { return cmp.Compare(a.Location.Key, b.Location.Key) })
	return objects, nil
}

func (s gatedStore) Create(ctx context.Context, at storage.Location, content []byte) error {
	return s.do(ctx, "create", at, func(ctx context.Context) error { return s.Store.Create(ctx, at, content) })
}

func (s gatedStore) Put(ctx context.Context, at storage.Location, content io.Reader, _ int64) error {
	all, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return s.do(ctx, "put", at, func(ctx context.Context) error { return s.Store.Put(ctx, at, bytes.NewReader(all), int64(len(all))) })
}

func (s gatedStore) Replace(ctx context.Context, at storage.Location, old, content []byte) error {
	return s.do(ctx, "replace", at, func(ctx context.Context) error { return s.Store.Replace(ctx, at, old, content) })
}

func (s gatedStore) Copy(ctx context.Context, from storage.Object, to storage.Location) error {
	return s.do(ctx, "copy", to, func(ctx context.Context) error { return s.Store.Copy(ctx, from, to) })
}

// Delete takes one call for each object, so that it can stop halfway.
func (s gatedStore) Delete(ctx context.Context, objects ...storage.Location) error {
	for _, at := range objects {
		if err := s.do(ctx, "delete", at, func(ctx context.Context) error { return s.Store.Delete(ctx, at) }); err != nil {
			return err
		}
	}
	return nil
}

// gatedRecords is the metastore as one process's conversions see it.
type gatedRecords struct {
	convert.Metastore
	process *process
}

// do never applies a call late: a transaction ends with its connection.
func (r gatedRecords) do(verb string, writes bool, apply func() error) error {
	returned := false
	defer func() { returned = true }()
	return r.process.do(fmt.Sprint("metastore ", verb), writes, func() error {
		if returned {
			return nil
		}
		return apply()
	})
}

func (r gatedRecords) View(ctx context.Context, read func(*metastore.Tx) error) error {
	return r.do("view", false, func() error { return r.Metastore.View(ctx, read) })
}

func (r gatedRecords) Update(ctx context.Context, write func(*metastore.Tx) error) error {
	return r.do("update", true, func() error { return r.Metastore.Update(ctx, write) })
}

func (r gatedRecords) TryLease(ctx context.Context, name string) (held context.Context, release func(), err error) {
	held = ctx
	err = r.do("lease", false, func() (err error) {
		held, release, err = r.Metastore.TryLease(ctx, name)
		return err
	})
	if err != nil && release != nil {
		release()
		held, release = ctx, nil
	}
	return held, release, err
}
