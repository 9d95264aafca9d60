// Package local stores objects as files on disk.
package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// Files are created as other engines create them: the umask decides who else
// may write.
const (
	fileMode = 0o666
	dirMode  = 0o777
)

// Store is the local file system.
type Store struct{}

// Stat implements storage.Store.
func (Store) Stat(_ context.Context, at storage.Location) (storage.Object, error) {
	info, err := os.Stat(at.Path())
	if err == nil && info.IsDir() {
		err = fs.ErrNotExist
	}
	if err != nil {
		return storage.Object{}, classify(at, err)
	}
	return storage.Object{Location: at, Size: info.Size(), Modified: info.ModTime()}, nil
}

// Open implements storage.Store.
func (Store) Open(_ context.Context, at storage.Location, offset, length int64) (io.ReadCloser, error) {
	file, err := os.Open(at.Path())
	if err != nil {
		return nil, classify(at, err)
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		file.Close()
		return nil, classify(at, fs.ErrNotExist)
	}
	if length == storage.ToEnd {
		length = math.MaxInt64 - offset
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// Create implements storage.Store. Unlike a rename, a link never replaces.
func (Store) Create(ctx context.Context, at storage.Location, content []byte) error {
	if _, err := os.Lstat(at.Path()); err == nil && ctx.Err() == nil {
		return classifyWrite(at, fs.ErrExist)
	}
	return publish(ctx, at, bytes.NewReader(content), os.Link)
}

// Put implements storage.Store.
func (Store) Put(ctx context.Context, at storage.Location, content io.Reader, _ int64) error {
	return publish(ctx, at, content, func(from, to string) error {
		removeSidecar(at)
		return os.Rename(from, to)
	})
}

// Replace implements storage.Store.
func (s Store) Replace(ctx context.Context, at storage.Location, old, content []byte) error {
	return storage.CheckThenWrite(ctx, s, at, old, content)
}

// publish writes content under a hidden name, and names it once it is durable.
func publish(ctx context.Context, at storage.Location, content io.Reader, name func(from, to string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dir := at.Dir().Path()
	if err := makeDurableDir(dir); err != nil {
		return classifyWrite(at, err)
	}
	hidden := filepath.Join(dir, ".tarn-"+rand.Text()+".tmp")
	file, err := os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return classifyWrite(at, err)
	}
	defer os.Remove(hidden)
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = name(hidden, at.Path())
	}
	if err != nil {
		return classifyWrite(at, err)
	}
	if err := syncPath(dir); err != nil {
		return storage.ErrOutcomeUnknown.New("%s was written, but may not outlast a power cut: %w; check the disk, and that its directory is readable", at, err)
	}
	return nil
}

func makeDurableDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncPath(parent)
}

// SetTime implements storage.Store.
func (Store) SetTime(_ context.Context, at storage.Location, modified time.Time) error {
	return classify(at, os.Chtimes(at.Path(), time.Time{}, modified))
}

// Delete implements storage.Store.
func (Store) Delete(ctx context.Context, objects ...storage.Location) error {
	for _, at := range objects {
		if err := storage.CheckDeadline(ctx); err != nil {
			return err
		}
		removeSidecar(at)
		if err := syscall.Unlink(at.Path()); err != nil && !isAbsent(err) && !isDir(at) {
			return classify(at, err)
		}
	}
	return nil
}

func isDir(at storage.Location) bool {
	info, err := os.Lstat(at.Path())
	return err == nil && info.IsDir()
}

// Prune implements storage.Store.
func (s Store) Prune(ctx context.Context, dir storage.Location) error {
	entries, err := os.ReadDir(dir.Path())
	for _, entry := range entries {
		if entry.IsDir() {
			if err := s.Prune(ctx, dir.Join(entry.Name())); err != nil {
				return err
			}
		}
	}
	if err == nil {
		err = syscall.Rmdir(dir.Path())
	}
	if isAbsent(err) || errors.Is(err, syscall.ENOTEMPTY) {
		return nil
	}
	return classify(dir, err)
}

// removeSidecar deletes the checksum that Hadoop keeps beside a file which it wrote on disk.
// Spark reads a file without one, and refuses a file that no longer matches it. So the sidecar
// goes first, whenever its file is replaced or deleted.
func removeSidecar(at storage.Location) {
	// Most files have none, and whatever keeps one from going will stop the change to its file too.
	_ = syscall.Unlink(at.Dir().Join("." + at.Name() + ".crc").Path())
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func classify(at storage.Location, err error) error {
	if isAbsent(err) {
		return storage.NotFound(at)
	}
	return classifyWrite(at, err)
}

// classifyWrite never reports ErrNotFound, which from a copy means that the
// source is gone.
func classifyWrite(at storage.Location, err error) error {
	switch {
	case err == nil || fault.ClassOf(err) != fault.ErrInternal:
		return err
	case errors.Is(err, fs.ErrExist):
		return storage.Exists(at)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return storage.ErrDenied.New("cannot access %s: %w; check its permissions", at, err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return storage.ErrFailed.New("no space is left for %s; free some and try again", at)
	}
	return storage.ErrFailed.New("cannot access %s: %w; check the path and the disk", at, err)
}
