package volumes

import (
	"cmp"
	"context"
	"errors"
	"io"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// File is one that can be read.
type File struct {
	storage.Object
	store storage.Store
}

// Read reads length bytes from an offset.
func (f File) Read(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	return f.store.Open(ctx, f.Location, offset, length)
}

func (p place) file(ctx context.Context) (File, error) {
	object, err := p.store.Stat(ctx, p.at)
	if errors.Is(err, storage.ErrNotFound) || p.Key == "" {
		return File{}, ErrNoFile.New("there is no file %s; LIST shows what a directory holds", p.Path)
	}
	return File{object, p.store}, err
}

// Open finds a file.
func (s *Service) Open(ctx context.Context, p Path) (File, error) {
	found, err := s.open(ctx, "filesGet", p, metastore.ReadVolume)
	if err != nil {
		return File{}, err
	}
	return found.file(ctx)
}

// Put writes a file whole, or not at all. The size may be storage.UnknownSize.
func (s *Service) Put(ctx context.Context, p Path, content io.Reader, size int64, overwrite bool) error {
	found, err := s.openToWrite(ctx, "filesPut", p)
	if err != nil {
		return err
	}
	if p.Key == "" {
		return fault.ErrInvalid.New("%s is a volume; add the file's name to that", p)
	}
	if !overwrite {
		if _, err := found.file(ctx); !errors.Is(err, ErrNoFile) {
			return cmp.Or(err, storage.ErrExists.New("%s already exists; choose another name, or ask to overwrite it", p))
		}
	}
	return found.store.Put(ctx, found.at, content, size)
}

// Delete deletes a file.
func (s *Service) Delete(ctx context.Context, p Path) error {
	found, err := s.openToWrite(ctx, "filesDelete", p)
	if err == nil {
		_, err = found.file(ctx)
	}
	if err != nil {
		return err
	}
	return found.store.Delete(ctx, found.at)
}
