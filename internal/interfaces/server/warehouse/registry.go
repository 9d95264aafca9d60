package warehouse

import (
	"context"
	"slices"
	"sync"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/lake"
)

// ErrNotFound reports a statement that is unknown, or has been forgotten.
var ErrNotFound = fault.Class{Name: "STATEMENT_NOT_FOUND", State: "42704"}

// Limits on the statements that have ended. Past one, the oldest are forgotten.
const (
	retention = time.Hour
	maxKept   = 10_000
	// maxKeptResults times the limit of one result is the disk that all may take.
	maxKeptResults = 10
)

// Statement finds one of the caller's. It does not tell another principal's from none.
func (w *Warehouse) Statement(ctx context.Context, caller *lake.Caller, id string) (*Statement, error) {
	principal, err := principalOf(ctx, caller)
	if err != nil {
		return nil, err
	}
	w.statements.expire()
	return w.statements.find(id, principal)
}

// Forget cancels a statement if it still runs, and deletes its result.
func (w *Warehouse) Forget(s *Statement) {
	s.Cancel()
	w.statements.remove(s)
}

// registry holds the statements that are under way or can still be fetched.
type registry struct {
	now      func() time.Time
	maxBytes int64

	mu    sync.Mutex
	byID  map[string]*Statement
	ended []ended // oldest first
	bytes int64
}

type ended struct {
	*Statement
	at    time.Time
	bytes int64
}

func (r *registry) add(s *Statement) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byID[s.ID.String()] = s
}

func (r *registry) find(id, principal string) (*Statement, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.byID[id]; s != nil && s.principal == principal {
		return s, nil
	}
	return nil, notFound()
}

func notFound() error {
	return ErrNotFound.New("you have no statement with that id, or its result has expired; run it again")
}

func (r *registry) of(session *Session) (found []*Statement) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.byID {
		if s.session == session {
			found = append(found, s)
		}
	}
	return found
}

// end starts the time for which a statement is kept, unless it has been forgotten.
func (r *registry) end(s *Statement) {
	bytes := s.chunks.storedBytes()
	r.mu.Lock()
	if r.byID[s.ID.String()] != nil {
		r.ended = append(r.ended, ended{s, r.now(), bytes})
		r.bytes += bytes
	}
	r.mu.Unlock()
	r.expire()
}

func (r *registry) remove(s *Statement) {
	r.mu.Lock()
	delete(r.byID, s.ID.String())
	if i := slices.IndexFunc(r.ended, func(e ended) bool { return e.Statement == s }); i >= 0 {
		r.bytes -= r.ended[i].bytes
		r.ended = slices.Delete(r.ended, i, i+1)
	}
	r.mu.Unlock()
	s.chunks.discardAll()
}

func (r *registry) expire() {
	for s := r.expired(); s != nil; s = r.expired() {
		r.remove(s)
	}
}

func (r *registry) expired() *Statement {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.ended) == 0 || len(r.ended) <= maxKept && r.bytes <= r.maxBytes && r.now().Sub(r.ended[0].at) < retention {
		return nil
	}
	return r.ended[0].Statement
}
