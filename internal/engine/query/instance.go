package query

import (
	"context"
	"fmt"
	"sync"

	"tarn/internal/engine/query/duck"
)

// Warm starts the instance that the statement's next query will need, while its caller
// reads catalog and log.
func (s *Statement) Warm() {
	if s.db == nil && s.warmed == nil {
		s.warmed = sync.OnceValues(s.engine.open)
		go s.warmed() //nolint:errcheck // takeInstance gets the same results.
	}
}

// takeInstance returns an instance that no query has used. The caller closes it.
func (s *Statement) takeInstance() (duck.Instance, error) {
	s.Warm()
	defer func() { s.warmed = nil }()
	return s.warmed()
}

func (s *Statement) closeUnusedInstance() {
	if s.warmed != nil {
		if db, err := s.takeInstance(); err == nil {
			db.Close()
		}
	}
}

func (s *Statement) closeInstance() {
	if s.db != nil {
		s.db.Close()
		s.db, s.added, s.hasTables = nil, duck.Inputs{}, false
	}
}

// instance returns the statement's own, started if need be, with all the inputs so far.
func (s *Statement) instance(ctx context.Context) (duck.Instance, error) {
	if s.db == nil {
		if err := s.startInstance(ctx); err != nil {
			return nil, err
		}
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	s.mu.RLock()
	all := s.inputs
	s.mu.RUnlock()
	lacking := duck.Inputs{Vectors: all.Vectors[len(s.added.Vectors):], Sources: all.Sources[len(s.added.Sources):]}
	if len(lacking.Vectors)+len(lacking.Sources) == 0 {
		return s.db, nil
	}
	s.added = all
	// Inputs go by their numbers, so it must be known whether these arrived.
	return s.db, s.explain("", s.db.Add(context.WithoutCancel(ctx), lacking))
}

// startInstance confines an instance to the statement's files, before any query can reach it.
func (s *Statement) startInstance(ctx context.Context) error {
	tempDir, err := s.TempDir()
	if err != nil {
		return err
	}
	limits := duck.Limits{SpillDir: tempDir + "/spill", Memory: s.engine.memory}
	for _, dir := range append([]string{tempDir}, s.allowed...) {
		limits.Dirs = append(limits.Dirs, dir+"/", escapeGlob(dir)+"/")
	}
	db, err := s.takeInstance()
	if err != nil {
		return err
	}
	if err := db.Confine(ctx, limits); err != nil {
		db.Close()
		return s.explain("", err)
	}
	s.db = db
	if s.frugal {
		return s.setFrugal(ctx)
	}
	return nil
}

// BecomeFrugal readies a statement that has run out of memory for another attempt. That fails
// if its process was ended, and took temporary tables with it.
func (s *Statement) BecomeFrugal(ctx context.Context) error {
	s.frugal = true
	if s.hasTables {
		return s.setFrugal(ctx)
	}
	s.closeInstance()
	return nil
}

func (s *Statement) setFrugal(ctx context.Context) error {
	for setting, value := range duck.Frugal {
		if err := s.run(ctx, fmt.Sprintf("SET %s = %d", setting, value)); err != nil {
			return err
		}
	}
	return nil
}

// addSource returns the SELECT of a source, whose passes also end with ctx.
func (s *Statement) addSource(ctx context.Context, source duck.Source) string {
	produce := source.Produce
	source.Produce = func(pass context.Context, emit func(duck.Part) error) error {
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		defer context.AfterFunc(pass, func() { end(context.Cause(pass)) })()
		return produce(ctx, emit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inputs.Sources = append(s.inputs.Sources, source)
	return fmt.Sprintf("SELECT * FROM %s(%d)", duck.SourceRows, len(s.inputs.Sources)-1)
}
