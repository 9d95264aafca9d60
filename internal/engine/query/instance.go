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
		s.peakMemory = max(s.peakMemory, s.db.PeakMemory())
		s.db.Close()
		s.db, s.hasTables = nil, false
		s.added, s.addFailure = duck.Inputs{}, nil
	}
}

// forgetLostInstance lets the next query start afresh if nothing was lost with a process. It
// waits for the statement's sources, so they must not call it.
func (s *Statement) forgetLostInstance() {
	if s.db != nil && s.db.IsLost() && !s.hasTables {
		s.closeInstance()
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
	if s.addFailure == nil && len(lacking.Vectors)+len(lacking.Sources) > 0 {
		s.added = all
		s.addFailure = s.db.Add(context.WithoutCancel(ctx), lacking)
	}
	return s.db, s.explain(ctx, "", s.addFailure)
}

// startInstance confines an instance to the statement's files, before any query can reach it.
func (s *Statement) startInstance(ctx context.Context) error {
	tempDir, err := s.TempDir()
	if err != nil {
		return err
	}
	// An earlier instance may still be removing what it spilled.
	s.instances++
	limits := duck.Limits{SpillDir: fmt.Sprint(tempDir, "/spill-", s.instances), Memory: s.engine.memory}
	for _, dir := range append([]string{tempDir}, s.allowed...) {
		limits.Dirs = append(limits.Dirs, dir+"/", escapeGlob(dir)+"/")
	}
	db, err := s.takeInstance()
	if err != nil {
		return err
	}
	if err := db.Confine(ctx, limits); err != nil {
		db.Close()
		return s.explain(ctx, "", err)
	}
	s.db = db
	if s.frugal {
		return s.BecomeFrugal(ctx)
	}
	return nil
}

// BecomeFrugal readies a statement that has run out of memory for another attempt. That fails
// if its process was ended, and took temporary tables with it.
func (s *Statement) BecomeFrugal(ctx context.Context) error {
	s.frugal = true
	for setting, value := range duck.Frugal {
		if err := s.Exec(ctx, fmt.Sprintf("SET %s = %d", setting, value)); err != nil {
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
