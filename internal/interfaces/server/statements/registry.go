package statements

import (
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/ground/fault"
)

var errNotFound = fault.Class{Name: "STATEMENT_NOT_FOUND", State: "42704"}

// Limits on the statements that have ended. Past one, the oldest are forgotten.
const (
	retention = time.Hour
	maxKept   = 10_000
	// maxKeptResults times the limit of one result is the disk that all may take.
	maxKeptResults = 10
)

// statement is one execution.
type statement struct {
	// principal is an id, as a name can pass to someone else.
	principal string
	started   atomic.Bool
	cancel    func()
	// done is closed once the rest is set.
	done chan struct{}

	storedResult
	err     error
	endedAt time.Time
}

// registry holds the statements that are under way or can still be fetched.
type registry struct {
	now      func() time.Time
	maxBytes int64

	mu    sync.Mutex
	byID  map[string]*statement
	ended []*statement // oldest first
	bytes int64
}

func (r *registry) add(s *statement) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byID[s.id] = s
}

// find does not tell another principal's statement from none.
func (r *registry) find(id, principal string) (*statement, error) {
	r.expire()
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.byID[id]; s != nil && s.principal == principal {
		return s, nil
	}
	return nil, notFound()
}

func notFound() error {
	return errNotFound.New("you have no statement with that id, or its result has expired; run it again")
}

func (r *registry) end(s *statement, err error) {
	s.err = err
	if err != nil {
		s.remove()
		s.manifest, s.held = manifest{}, nil
	}
	r.mu.Lock()
	s.endedAt = r.now()
	r.ended, r.bytes = append(r.ended, s), r.bytes+s.Bytes
	r.mu.Unlock()
	close(s.done)
	r.expire()
}

func (r *registry) expire() {
	for s := r.takeExpired(); s != nil; s = r.takeExpired() {
		s.remove()
	}
}

func (r *registry) takeExpired() *statement {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.ended) == 0 || len(r.ended) <= maxKept && r.bytes <= r.maxBytes && r.now().Sub(r.ended[0].endedAt) < retention {
		return nil
	}
	s := r.ended[0]
	r.ended[0] = nil
	r.ended, r.bytes = r.ended[1:], r.bytes-s.Bytes
	delete(r.byID, s.id)
	return s
}
