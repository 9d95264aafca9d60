// Package query scans Delta tables and runs SQL through DuckDB. Only SQL that
// Tarn generated may reach it.
package query

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"tarn/internal/engine/query/cache"
	"tarn/internal/engine/query/duck"
	"tarn/internal/ground/storage"
)

// DefaultCacheBytes bounds the disk space for files from object stores: what is kept of them,
// and what a statement is reading.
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
	// Open starts an instance of DuckDB. By default, it runs in this process.
	Open func() (duck.Instance, error)
}

// Engine makes statements. It touches nothing until one runs.
type Engine struct {
	cache   *cache.Cache
	disk    diskShares
	tempDir string
	memory  int64
	swept   *sync.Once
	meter   *Meter
	open    func() (duck.Instance, error)
}

// NewEngine returns an engine.
func NewEngine(opts Options) *Engine {
	if opts.Open == nil {
		opts.Open = duck.Open
	}
	disk := shareOut(cmp.Or(opts.CacheBytes, DefaultCacheBytes))
	return &Engine{
		cache:   cache.New(filepath.Join(opts.Dir, "files"), disk.cache),
		disk:    disk,
		memory:  opts.MemoryBytes,
		swept:   new(sync.Once),
		meter:   new(Meter),
		tempDir: filepath.Join(opts.Dir, "tmp"),
		open:    opts.Open,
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
	db      duck.Instance
	warmed  func() (duck.Instance, error)
	frugal  bool
	// hasTables is set once db holds temporary tables.
	hasTables bool
	// instances counts those that have been started.
	instances int
	reader    *cache.Reader
	// pinned is the size of the excerpts that the statement holds until it ends.
	pinned    int64
	onlyPlans bool
	// peakMemory is that of the instances which have been closed.
	peakMemory int64

	// Sources reach the rest while a query runs.
	mu          sync.RWMutex
	hidesValues bool
	hidesTally  bool
	fetched     map[string]*cache.File // by the paths of their excerpts
	tally       Tally
	inputs      duck.Inputs

	// adding is held while db is given inputs. Added are those that it has, unless there is
	// an addFailure: as inputs go by their numbers, it is then of no more use.
	adding     sync.Mutex
	added      duck.Inputs
	addFailure error
}

// Statement starts a statement, which must be closed.
func (e *Engine) Statement() *Statement {
	return &Statement{engine: e, reader: e.cache.NewReader(), fetched: map[string]*cache.File{}}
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
	s.closeUnusedInstance()
	if s.dirLock != nil {
		// What cannot be removed now is swept later.
		_ = errors.Join(os.RemoveAll(s.dir), s.dirLock.Close())
	}
	s.engine.meter.add(s.Cost())
	*s = Statement{engine: s.engine, reader: s.engine.cache.NewReader()}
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
