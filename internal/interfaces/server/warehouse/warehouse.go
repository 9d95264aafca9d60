// Package warehouse holds the sessions and statements of SQL clients, whichever protocol they
// speak. It runs a statement in the background, and keeps its result in chunks to be fetched.
package warehouse

import (
	"context"
	"time"

	"tarn/internal/engine/query"
	"tarn/internal/interfaces/server/work"
	"tarn/internal/lake"
)

// Warehouse is safe for concurrent use.
type Warehouse struct {
	engine        *query.Engine
	pool          *work.Pool
	maxResultSize int64
	statements    *registry
	sessions      *sessions
	// scratch owns dir, so that the engine clears it away after a crash.
	scratch *query.Statement
	dir     string
}

// New returns a warehouse, which must be closed after its pool.
func New(engine *query.Engine, pool *work.Pool, maxResultSize int64, now func() time.Time) (*Warehouse, error) {
	w := &Warehouse{
		engine: engine, pool: pool, maxResultSize: maxResultSize, scratch: engine.Statement(),
		statements: &registry{now: now, maxBytes: maxKeptResults * maxResultSize, byID: map[string]*Statement{}},
		sessions:   &sessions{now: now, byPrincipal: map[string][]*Session{}},
	}
	var err error
	w.dir, err = w.scratch.TempDir()
	return w, err
}

// Close deletes all results.
func (w *Warehouse) Close() { w.scratch.Close() }

// Expire deletes the results and the sessions whose time is over.
func (w *Warehouse) Expire() {
	w.statements.expire()
	for _, idle := range w.sessions.idle() {
		w.CloseSession(idle)
	}
}

// principalOf returns an id, as a name can pass to someone else.
func principalOf(ctx context.Context, caller *lake.Caller) (string, error) {
	me, err := caller.Me(ctx)
	return me.ID, err
}
