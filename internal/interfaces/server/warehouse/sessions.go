package warehouse

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"tarn/internal/ground/fault"
	"tarn/internal/lake"
	"tarn/internal/sql"
)

var (
	errNoSession    = fault.Class{Name: "SESSION_NOT_FOUND", State: "08003"}
	errSessionsFull = fault.Class{Name: "SESSION_STATE_TOO_LARGE", State: "54000"}
)

// Limits on the sessions of one principal.
const (
	idleTime = 12 * time.Hour
	// Clients leak sessions, so past maxSessions the longest unused is closed.
	maxSessions = 1000
	// maxStateBytes bounds their temporary views together.
	maxStateBytes = 256 << 20
)

// Session is what a client's statements share.
type Session struct {
	ID        uuid.UUID
	principal string
	// turn is held by the statement that may still change state.
	turn  *semaphore.Weighted
	state sql.State
	// These are guarded by the lock of all sessions.
	usedAt time.Time
	bytes  int
}

// Options are how a session starts.
type Options struct {
	// Catalog and Schema need not exist yet.
	Catalog, Schema string
	Settings        map[string]string
}

// OpenSession starts a session for a caller.
func (w *Warehouse) OpenSession(ctx context.Context, caller *lake.Caller, options Options) (*Session, sql.State, error) {
	principal, err := principalOf(ctx, caller)
	if err != nil {
		return nil, sql.State{}, err
	}
	first := sql.NewSession(caller, w.engine)
	if err := first.Configure(options.Catalog, options.Schema, options.Settings); err != nil {
		return nil, sql.State{}, err
	}
	session := &Session{ID: uuid.New(), principal: principal, turn: semaphore.NewWeighted(1), state: first.State()}
	if spare := w.sessions.add(session); spare != nil {
		w.CloseSession(spare)
	}
	return session, first.State(), nil
}

// Session finds one of the caller's. It does not tell another principal's from none.
func (w *Warehouse) Session(ctx context.Context, caller *lake.Caller, id uuid.UUID) (*Session, error) {
	principal, err := principalOf(ctx, caller)
	if err != nil {
		return nil, err
	}
	return w.sessions.find(principal, id)
}

// CloseSession ends a session with its statements. An open transaction is not committed.
func (w *Warehouse) CloseSession(s *Session) {
	w.sessions.remove(s)
	for _, statement := range w.statements.of(s) {
		w.Forget(statement)
	}
}

// sessions holds those that are open.
type sessions struct {
	now         func() time.Time
	mu          sync.Mutex
	byPrincipal map[string][]*Session
}

// add returns a session that has to make room, if any does.
func (all *sessions) add(s *Session) (spare *Session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	own := all.byPrincipal[s.principal]
	s.usedAt = all.now()
	all.byPrincipal[s.principal] = append(own, s)
	if len(own) < maxSessions {
		return nil
	}
	return slices.MinFunc(own, func(a, b *Session) int { return a.usedAt.Compare(b.usedAt) })
}

func (all *sessions) find(principal string, id uuid.UUID) (*Session, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.byPrincipal[principal] {
		if s.ID == id {
			s.usedAt = all.now()
			return s, nil
		}
	}
	// Drivers look for the first words.
	return nil, errNoSession.New("Invalid SessionHandle: the session is closed, has been idle for %s, or was lost in a restart; connect again", idleTime)
}

func (all *sessions) remove(s *Session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byPrincipal[s.principal] = slices.DeleteFunc(all.byPrincipal[s.principal], func(other *Session) bool { return other == s })
}

func (all *sessions) idle() (idle []*Session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, own := range all.byPrincipal {
		for _, s := range own {
			if all.now().Sub(s.usedAt) > idleTime {
				idle = append(idle, s)
			}
		}
	}
	return idle
}

// save keeps the state in which a statement has left its session, whose turn it has.
func (all *sessions) save(s *Session, state sql.State) error {
	bytes := state.Size()
	all.mu.Lock()
	defer all.mu.Unlock()
	total := bytes - s.bytes
	for _, own := range all.byPrincipal[s.principal] {
		total += own.bytes
	}
	if bytes > s.bytes && total > maxStateBytes {
		return errSessionsFull.New("the temporary views of your sessions would take over %d MiB; drop some, or close a session", maxStateBytes>>20)
	}
	s.state, s.bytes = state, bytes
	return nil
}
