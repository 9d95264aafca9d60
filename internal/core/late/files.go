package late

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// file is one that a commit brings into a table.
type file struct {
	key  string
	size int64
}

// filesOf returns the data files, deletion vectors and change files of a commit. It refuses
// a path that leads out of the table's data, as nobody has vetted that.
func filesOf(log *delta.Log, actions []delta.Action) ([]file, error) {
	var files []file
	for _, action := range actions {
		add := action.Add
		if change := action.Change; change != nil {
			add = &delta.Add{Path: change.Path, Size: change.Size}
		}
		if add == nil {
			continue
		}
		named, err := log.FilesAt(add.Path, add.DeletionVector)
		if err != nil || add.IsAbsolute() {
			return nil, conflict(fmt.Sprintf("it names %q, which is not a path within the table", add.Path))
		}
		sizes := []int64{add.Size, storage.UnknownSize}
		for i, at := range named {
			key, inside := log.Root().Rel(at)
			if !inside || strings.HasPrefix(key, delta.LogDir+"/") {
				return nil, conflict(fmt.Sprintf("it names %s, which is not among the table's data", at))
			}
			files = append(files, file{key, sizes[i]})
		}
	}
	return files, nil
}

// copyFiles leaves out what is missing or may not be copied, which checkFiles then reports.
func copyFiles(ctx context.Context, commit Commit, from, table *delta.Log) error {
	files, refused := filesOf(from, commit.Actions)
	if refused != nil {
		return nil //nolint:nilerr // See above.
	}
	store := table.Store()
	return parallel.Each(ctx, parallelRequests, files, func(ctx context.Context, f file) error {
		original, copied := from.Root().Join(f.key), table.Root().Join(f.key)
		if isBehindLink(from, f.key) || isBehindLink(table, f.key) {
			return nil
		}
		if _, err := store.Stat(ctx, copied); !errors.Is(err, storage.ErrNotFound) {
			return err
		}
		return fault.Ignore(copyWhole(ctx, store, original, copied), storage.ErrNotFound)
	})
}

func isBehindLink(log *delta.Log, key string) bool {
	return log.Root().Join(key).Resolved() != log.Root().Resolved().Join(key)
}

// copyWhole never leaves part of a file, as a Copy on disk could.
func copyWhole(ctx context.Context, store storage.Store, from, to storage.Location) error {
	if !to.IsLocal() {
		return store.Copy(ctx, storage.Object{Location: from, Size: storage.UnknownSize}, to)
	}
	content, err := store.Open(ctx, from, 0, storage.ToEnd)
	if err != nil {
		return err
	}
	defer content.Close()
	return store.Put(ctx, to, content, storage.UnknownSize)
}

// checkFiles fails unless the table has the files that some actions add.
func checkFiles(ctx context.Context, table *delta.Log, actions []delta.Action) error {
	files, err := filesOf(table, actions)
	if err != nil {
		return err
	}
	return parallel.Each(ctx, parallelRequests, files, func(ctx context.Context, f file) error {
		at := table.Root().Join(f.key)
		found, err := table.Store().Stat(ctx, at)
		if errors.Is(err, storage.ErrNotFound) || err == nil && f.size != storage.UnknownSize && found.Size != f.size {
			return conflict(fmt.Sprintf("its file %s is missing, or has the wrong size", at))
		}
		return err
	})
}
