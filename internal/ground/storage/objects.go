package storage

import (
	"bytes"
	"context"
	"io"
	"sync"

	"tarn/internal/ground/slice"
)

// Read returns the whole of a small object.
func Read(ctx context.Context, store Store, at Location) ([]byte, error) {
	r, err := store.Open(ctx, at, 0, ToEnd)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Write puts a small object.
func Write(ctx context.Context, store Store, at Location, content []byte) error {
	return store.Put(ctx, at, bytes.NewReader(content), int64(len(content)))
}

// CheckThenWrite is Replace for a backend that does it in two steps.
func CheckThenWrite(ctx context.Context, store Store, at Location, old, content []byte) error {
	held, err := Read(ctx, store, at)
	if err != nil {
		return err
	}
	if !bytes.Equal(held, old) {
		return Changed(at)
	}
	return Write(ctx, store, at, content)
}

// PutFrom puts what write produces, without holding it in memory.
func PutFrom(ctx context.Context, store Store, at Location, write func(io.Writer) error) error {
	r, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w.CloseWithError(write(w))
	}()
	err := store.Put(ctx, at, r, UnknownSize)
	r.CloseWithError(err)
	<-written
	return err
}

// DeleteObjects removes objects that were listed.
func DeleteObjects(ctx context.Context, store Store, objects []Object) error {
	locations := slice.Map(objects, func(object Object) Location { return object.Location })
	return store.Delete(ctx, locations...)
}

// DeleteAll removes dir and everything under it.
func DeleteAll(ctx context.Context, store Store, dir Location) error {
	const batchSize = 10_000
	var batch []Location
	for object, err := range store.List(ctx, dir, ListOptions{}) {
		if err != nil {
			return err
		}
		if batch = append(batch, object.Location); len(batch) == batchSize {
			if err := store.Delete(ctx, batch...); err != nil {
				return err
			}
			batch = nil
		}
	}
	if err := store.Delete(ctx, batch...); err != nil {
		return err
	}
	return store.Prune(ctx, dir)
}

// ReaderAt reads parts of an object, with one request for each.
func ReaderAt(ctx context.Context, store Store, object Object) *io.SectionReader {
	return io.NewSectionReader(ReadAtFunc(func(p []byte, offset int64) (int, error) {
		if len(p) == 0 {
			return 0, nil
		}
		r, err := store.Open(ctx, object.Location, offset, int64(len(p)))
		if err != nil {
			return 0, err
		}
		defer r.Close()
		return io.ReadFull(r, p)
	}), 0, object.Size)
}

// ReadAtFunc makes an io.ReaderAt of a function.
type ReadAtFunc func(p []byte, offset int64) (int, error)

// ReadAt implements io.ReaderAt.
func (f ReadAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

// IsEmpty reports whether there is no object under dir.
func IsEmpty(ctx context.Context, store Store, dir Location) (bool, error) {
	for _, err := range store.List(ctx, dir, ListOptions{}) {
		return false, err
	}
	return true, nil
}

// tailBytes holds most Parquet footers, and costs little more to fetch than 8 bytes.
const tailBytes = 64 << 10

// TailReaderAt is ReaderAt for a file with a footer. One request to an object store
// serves all reads of its end.
func TailReaderAt(ctx context.Context, store Store, object Object) *io.SectionReader {
	file := ReaderAt(ctx, store, object)
	if object.Location.IsLocal() {
		return file
	}
	start := max(object.Size-tailBytes, 0)
	tail := sync.OnceValues(func() ([]byte, error) {
		content := make([]byte, object.Size-start)
		_, err := file.ReadAt(content, start)
		return content, err
	})
	return io.NewSectionReader(ReadAtFunc(func(p []byte, offset int64) (int, error) {
		if offset < start {
			return file.ReadAt(p, offset)
		}
		content, err := tail()
		if err != nil {
			return 0, err
		}
		return copy(p, content[offset-start:]), nil
	}), 0, object.Size)
}
