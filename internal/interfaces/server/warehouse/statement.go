package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"tarn/internal/core/tables"
	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/lake"
	"tarn/internal/sql"
	"tarn/internal/sql/syntax"
)

// Request is a statement to run, and the form of its result.
type Request struct {
	Text       string
	Parameters map[string]syntax.Parameter
	// Session is nil for a statement that is a session of its own.
	Session *Session
	// Catalog and Schema, if given, are used first.
	Catalog, Schema string
	// Timeout, if positive, ends the statement sooner than the server would.
	Timeout time.Duration
	// Link returns the URL to or from which a driver moves the file of a PUT or GET.
	Link func(sql.Transfer) string

	NewEncoder func(Header) Encoder
	// RowLimit and ByteLimit cut the result short, if they are set.
	RowLimit, ByteLimit *int64
	// Streams is true if the client fetches chunks while the statement runs, and releases them.
	// Its result may then have any size.
	Streams bool
}

// Statement is one execution.
type Statement struct {
	ID      uuid.UUID
	Started time.Time
	// Cancel ends the statement, if it still runs.
	Cancel func()
	// Header and Encoder can be read once there is a chunk, or the statement has succeeded.
	Header  Header
	Encoder Encoder

	principal string
	session   *Session
	running   atomic.Bool
	chunks    *chunks
	// done is closed once the rest is set.
	done      chan struct{}
	err       error
	truncated bool
}

// Start admits a statement, and runs it in the background.
func (w *Warehouse) Start(ctx context.Context, caller *lake.Caller, r Request) (*Statement, error) {
	principal, err := principalOf(ctx, caller)
	if err != nil {
		return nil, err
	}
	task, err := w.pool.Admit(false)
	if err != nil {
		return nil, err
	}
	background, cancel := context.WithCancelCause(context.Background())
	s := &Statement{ID: uuid.New(), Started: caller.Now(), principal: principal, session: r.Session, done: make(chan struct{})}
	s.Cancel = func() { cancel(nil) }
	s.chunks = newChunks(filepath.Join(w.dir, s.ID.String()))
	w.statements.add(s)
	go func() {
		defer s.Cancel()
		if r.Timeout > 0 {
			timedOut := rest.ErrTimedOut.New("the statement took over %s, which is its client's limit; check what it did, then narrow it or raise that limit", r.Timeout)
			defer time.AfterFunc(r.Timeout, func() { cancel(timedOut) }).Stop()
		}
		s.end(task.Run(background, func(ctx context.Context) error {
			s.running.Store(true)
			return w.run(ctx, caller, r, func(rows sql.Result) error { return s.fill(ctx, rows, r, w.maxResultSize) })
		}))
		w.statements.end(s)
	}()
	return s, nil
}

func (s *Statement) end(err error) {
	if err != nil && fault.ClassOf(err) == fault.ErrInternal {
		slog.Error("a statement failed", "id", s.ID, "principal", s.principal, "error", err)
	}
	s.err = err
	close(s.done)
	s.chunks.end(err)
}

func (w *Warehouse) run(ctx context.Context, caller *lake.Caller, r Request, emit func(sql.Result) error) error {
	session := sql.NewSession(caller, w.engine)
	session.Link = r.Link
	if r.Session == nil {
		err := r.runIn(ctx, session, emit)
		if session.InTransaction() {
			return tables.ErrNotInTransaction.Sub("INTERACTIVE_TRANSACTION").New("a request without a session_id is a session of its own, so a transaction cannot span several; send BEGIN ATOMIC ... END as one statement")
		}
		return err
	}

	if err := r.Session.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	session.Resume(r.Session.state)
	endTurn := sync.OnceValue(func() error {
		defer r.Session.turn.Release(1)
		return w.sessions.save(r.Session, session.State())
	})
	defer endTurn() //nolint:errcheck // This is for a panic.
	err := r.runIn(ctx, session, func(rows sql.Result) error {
		// The rows may wait for their client, whose other cursors must go on. Only a transaction is changed by their failure.
		if !session.InTransaction() {
			if err := endTurn(); err != nil {
				return err
			}
		}
		return emit(rows)
	})
	return cmp.Or(err, endTurn())
}

func (r Request) runIn(ctx context.Context, session *sql.Session, emit func(sql.Result) error) error {
	for _, use := range [][2]string{{"USE CATALOG ", r.Catalog}, {"USE SCHEMA ", r.Schema}} {
		if use[1] == "" {
			continue
		}
		if err := session.Run(ctx, syntax.Whole(use[0]+syntax.QuoteName(use[1])), sql.Result.Drain); err != nil {
			return err
		}
	}
	session.Parameters = r.Parameters
	return session.Run(ctx, syntax.Whole(r.Text), func(result sql.Result) error {
		err := emit(result)
		if err != nil && r.isBlock() {
			err = fmt.Errorf("the block is committed, so do not run it again; as for its last query, %w", err)
		}
		return err
	})
}

func (r Request) isBlock() bool {
	statement, _ := syntax.Whole(r.Text).Parse(r.Parameters)
	switch statement.(type) {
	case *syntax.Atomic, *syntax.Compound:
		return true
	}
	return false
}

// State is how far a statement is.
type State int

// The states.
const (
	Pending State = iota
	Running
	Succeeded
	Canceled
	Failed
)

// State also returns the statement's failure, if it has ended in one.
func (s *Statement) State() (State, error) {
	select {
	case <-s.done:
	default:
		if s.running.Load() {
			return Running, nil
		}
		return Pending, nil
	}
	switch {
	case s.err == nil:
		return Succeeded, nil
	case fault.ClassOf(s.err) == fault.ErrCancelled:
		return Canceled, s.err
	}
	return Failed, s.err
}

// Done is closed when the statement has ended.
func (s *Statement) Done() <-chan struct{} { return s.done }

// Truncated reports whether a limit of its request cut short a statement that has succeeded.
func (s *Statement) Truncated() bool { return s.truncated }
