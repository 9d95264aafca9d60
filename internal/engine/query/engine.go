// Package query scans Delta tables and runs SQL through DuckDB. Only SQL that
// Tarn generated may reach it.
package query

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/gofrs/flock"

	"tarn/internal/ground/storage"
)

// DefaultCacheBytes bounds the copies of object-store files that are kept on disk.
const DefaultCacheBytes = 8 << 30

// Options configure an Engine.
type Options struct {
	// Dir holds cached and temporary files. Processes may share it.
	Dir string
	// CacheBytes is DefaultCacheBytes if zero.
	CacheBytes int64
	// MemoryBytes is what one statement may hold before it spills to disk. If it is
	// zero, that is most of the machine's memory.
	MemoryBytes int64
}

// Engine makes statements. It touches nothing until one runs.
type Engine struct {
	cache   cache
	tempDir string
	memory  int64
	swept   sync.Once
	ready   chan duckdb.Database
}

// NewEngine returns an engine.
func NewEngine(opts Options) *Engine {
	return &Engine{
		cache:   cache{dir: filepath.Join(opts.Dir, "files"), limit: cmp.Or(opts.CacheBytes, DefaultCacheBytes)},
		memory:  opts.MemoryBytes,
		tempDir: filepath.Join(opts.Dir, "tmp"),
		ready:   make(chan duckdb.Database),
	}
}

// Statement is the work of one SQL statement: a DuckDB instance of its own, which
// can reach only the tables scanned so far and a temporary directory. It runs one
// query at a time.
type Statement struct {
	engine  *Engine
	dir     string
	dirLock *flock.Flock
	allowed []string
	db      *instance
	warmed  func() (duckdb.Database, error)
	frugal  bool
	// pinned is the size of the cached files that the statement holds until it ends.
	pinned int64

	// DuckDB's threads reach the rest through callbacks.
	mu          sync.RWMutex
	hidesValues bool
	fetched     map[string]download // by the paths of their links
	vectors     []*roaring64.Bitmap
	batched     []*batchedScan
	failure     error // what made a callback fail
}

// Statement starts a statement, which must be closed.
func (e *Engine) Statement() *Statement {
	return &Statement{engine: e, fetched: map[string]download{}}
}

// FrugalStatement starts one that needs the least memory, as it has a single thread.
func (e *Engine) FrugalStatement() *Statement {
	s := e.Statement()
	s.frugal = true
	return s
}

// IsFrugal reports whether the statement's user should save memory too.
func (s *Statement) IsFrugal() bool { return s.frugal }

// Close frees the statement's memory and files.
func (s *Statement) Close() {
	s.closeInstance()
	s.closeUnusedDatabase()
	for _, scan := range s.batched {
		scan.close()
	}
	if s.dirLock != nil {
		// What cannot be removed now is swept later.
		_ = errors.Join(os.RemoveAll(s.dir), s.dirLock.Close())
	}
	*s = Statement{engine: s.engine}
}

func (s *Statement) closeInstance() {
	if s.db != nil {
		s.db.close()
		s.db = nil
	}
}

// Allow lets queries use the files under a directory. As an instance is locked
// when it starts, a directory that is new to it costs its temporary tables.
func (s *Statement) Allow(dir storage.Location) {
	if dir.IsLocal() && !slices.Contains(s.allowed, dir.Path()) {
		s.allowed = append(s.allowed, dir.Path())
		s.closeInstance()
	}
}

// TempDir returns a directory that queries may use until the statement is closed.
func (s *Statement) TempDir() (string, error) {
	if s.dirLock != nil {
		return s.dir, nil
	}
	s.engine.swept.Do(s.engine.sweep)
	parent, err := storage.Parse(s.engine.tempDir)
	if err == nil {
		err = os.MkdirAll(parent.Path(), 0o700)
	}
	if err == nil {
		s.dir, err = os.MkdirTemp(parent.Path(), "")
	}
	lock := dirLock(s.dir)
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return "", localFailure(err)
	}
	s.dirLock = lock
	return s.dir, nil
}

func dirLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// sweep removes the directories of processes that were killed. A young one may
// be about to be locked.
func (e *Engine) sweep() {
	entries, _ := os.ReadDir(e.tempDir)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		lock := dirLock(filepath.Join(e.tempDir, entry.Name()))
		if abandoned, _ := lock.TryLock(); abandoned {
			_ = errors.Join(os.RemoveAll(lock.Path()), lock.Close())
		}
	}
}

// connection returns the statement's own connection, starting DuckDB if need be.
func (s *Statement) connection(ctx context.Context) (connection, error) {
	if s.db == nil {
		dir, err := s.TempDir()
		if err != nil {
			return connection{}, err
		}
		db, err := s.takeDatabase()
		if err != nil {
			return connection{}, err
		}
		if s.db, err = newInstance(ctx, db, s, dir); err != nil {
			return connection{}, err
		}
	}
	return s.db.main, nil
}
