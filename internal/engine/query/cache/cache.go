// Package cache reads ranges of data files, and keeps on disk those that came from an object
// store. Processes may share its directory.
package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

// Cache is a directory with an entry for each file, within a limit of size.
type Cache struct {
	dir   string
	limit int64

	mu sync.Mutex
	// spare is what may be added before the directory is measured again.
	spare int64
}

// New returns a cache. It touches nothing until it is read.
func New(dir string, limit int64) *Cache { return &Cache{dir: dir, limit: limit} }

// capacity is what is left after an eviction. Of the rest, this process may fill one half,
// and the other is for writes under way and for other processes.
func (c *Cache) capacity() int64 { return c.limit - c.limit/8 }

// makeRoom comes before each write.
func (c *Cache) makeRoom(bytes int64) error {
	// Anyone may remove the directory at any time.
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spare < bytes {
		if err := c.shrinkTo(c.capacity()); err != nil {
			return err
		}
		c.spare = (c.limit - c.capacity()) / 2
	}
	c.spare -= bytes
	return nil
}

// shrinkTo evicts the entries that were used longest ago.
func (c *Cache) shrinkTo(size int64) error {
	entries, err := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if size -= DiskUsage(file); size < 0 {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.dir, file.Name())))
		}
	}
	return err
}

// DiskUsage returns the space that a file takes, which leaves out its holes.
func DiskUsage(file fs.FileInfo) int64 {
	const sectorBytes = 512
	return file.Sys().(*syscall.Stat_t).Blocks * sectorBytes
}
