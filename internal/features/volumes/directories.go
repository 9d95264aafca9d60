package volumes

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// marker is an empty file that keeps a directory in being, as an object store has no others.
const marker = ".tarn_directory"

// Entry is a file or a directory, of which only the name is known.
type Entry struct {
	Name        string
	IsDirectory bool
	Size        int64
	Modified    time.Time
}

// List returns what a directory in a volume holds, by name.
func (s *Service) List(ctx context.Context, p Path) ([]Entry, error) {
	found, err := s.open(ctx, "directoriesGet", p, metastore.ReadVolume)
	if err != nil {
		return nil, err
	}
	entries, exists, err := list(ctx, found.store, found.at)
	if err == nil && !exists && p.Key != "" {
		err = ErrNoFile.New("there is no directory %s; LIST shows what its parent holds", p)
	}
	return entries, err
}

// ListLocation is List for a directory by its URL, which may lie in no table.
func (s *Service) ListLocation(ctx context.Context, dir storage.Location) ([]Entry, error) {
	_, err := access.ReadAudited(ctx, s.Caller, audit.On("listFiles", "path", dir.String()), func(tx *access.Tx) (bool, error) {
		inVolume, err := tx.RequireReadable(dir.Resolved())
		if err != nil || inVolume || !tx.Confined() {
			return inVolume, err
		}
		return false, tx.RequireOutsideStorage(dir)
	})
	if err != nil {
		return nil, err
	}
	entries, exists, err := list(ctx, s.Caller.StoreAt(dir), dir)
	if err == nil && !exists {
		err = storage.NotFound(dir)
	}
	return entries, err
}

func list(ctx context.Context, store storage.Store, dir storage.Location) (entries []Entry, exists bool, _ error) {
	for _, directories := range []bool{false, true} {
		for object, err := range store.List(ctx, dir, storage.ListOptions{Shallow: true, Directories: directories}) {
			if err != nil {
				return nil, false, err
			}
			exists = true
			switch name := object.Location.Name(); {
			case directories:
				entries = append(entries, Entry{Name: name, IsDirectory: true})
			case name != marker:
				entries = append(entries, Entry{Name: name, Size: object.Size, Modified: object.Modified})
			}
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, exists, nil
}

// MakeDirectory does nothing to one that exists.
func (s *Service) MakeDirectory(ctx context.Context, p Path) error {
	found, err := s.openToWrite(ctx, "directoriesPut", p)
	if err != nil {
		return err
	}
	return storage.Write(ctx, found.store, found.at.Join(marker), nil)
}

// DeleteDirectory refuses one that holds any file.
func (s *Service) DeleteDirectory(ctx context.Context, p Path) error {
	found, err := s.openToWrite(ctx, "directoriesDelete", p)
	if err != nil {
		return err
	}
	own := found.at.Join(marker)
	for object, err := range found.store.List(ctx, found.at, storage.ListOptions{}) {
		if err != nil || object.Location != own {
			return cmp.Or(err, ErrNotEmpty.New("the directory %s is not empty; delete what it holds first", p))
		}
	}
	if err := found.store.Delete(ctx, own); err != nil {
		return err
	}
	return found.store.Prune(ctx, found.at)
}
