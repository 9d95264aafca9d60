// Package statements serves Databricks' Statement Execution API.
package statements

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"

	"tarn/internal/engine/query"
	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/work"
	"tarn/internal/sql"
)

const root = "/api/2.0/sql/statements"

// API runs statements in the background, and keeps their results for a while.
type API struct {
	engine        *query.Engine
	pool          *work.Pool
	maxResultSize int64
	statements    *registry
	// scratch owns dir, so that the engine clears it away after a crash.
	scratch *query.Statement
	dir     string
}

// New returns an API, which must be closed after its pool.
func New(engine *query.Engine, pool *work.Pool, maxResultSize int64, now func() time.Time) (*API, error) {
	a := &API{
		engine: engine, pool: pool, maxResultSize: maxResultSize, scratch: engine.Statement(),
		statements: &registry{now: now, maxBytes: maxKeptResults * maxResultSize, byID: map[string]*statement{}},
	}
	var err error
	a.dir, err = a.scratch.TempDir()
	return a, err
}

// Close deletes all results.
func (a *API) Close() { a.scratch.Close() }

// Expire deletes the results whose time is over.
func (a *API) Expire() { a.statements.expire() }

// Routes lists the API's routes. The one warehouse is the server, under any id.
func (a *API) Routes() []rest.Route {
	return []rest.Route{
		{Pattern: "POST " + root, Handle: a.execute},
		{Pattern: "POST " + root + "/{$}", Handle: a.execute},
		{Pattern: "GET " + root + "/{id}", Handle: a.on(func(_ rest.Call, s *statement) (any, error) { return s.response() })},
		{Pattern: "GET " + root + "/{id}/result/chunks/{index}", Handle: a.on(getChunk)},
		{Pattern: "POST " + root + "/{id}/cancel", Handle: a.on(func(_ rest.Call, s *statement) (any, error) {
			s.cancel()
			return nil, nil
		})},
		{Pattern: "GET /api/2.0/sql/warehouses", Handle: func(rest.Call) (any, error) {
			return map[string][]warehouse{"warehouses": {warehouseOf("tarn")}}, nil
		}},
		{Pattern: "GET /api/2.0/sql/warehouses/{id}", Handle: func(c rest.Call) (any, error) { return warehouseOf(c.PathValue("id")), nil }},
	}
}

type warehouse struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	State string `json:"state"`
}

func warehouseOf(id string) warehouse { return warehouse{ID: id, Name: "Tarn", State: "RUNNING"} }

func (a *API) on(handle func(rest.Call, *statement) (any, error)) rest.Handler {
	return func(c rest.Call) (any, error) {
		me, err := c.Caller.Me(c.Context())
		if err != nil {
			return nil, err
		}
		s, err := a.statements.find(c.PathValue("id"), me.ID)
		if err != nil {
			return nil, err
		}
		return handle(c, s)
	}
}

func (a *API) execute(c rest.Call) (any, error) {
	var r request
	if err := c.Decode(&r, rest.MaxStatementBody); err != nil {
		return nil, err
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	me, err := c.Caller.Me(c.Context())
	if err != nil {
		return nil, err
	}
	task, err := a.pool.Admit(false)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &statement{principal: me.ID, cancel: cancel, done: make(chan struct{}), storedResult: storedResult{id: uuid.NewString(), dir: a.dir}}
	a.statements.add(s)
	session := sql.NewSession(c.Caller, a.engine)
	go func() {
		defer cancel()
		err := task.Run(ctx, func(ctx context.Context) error {
			s.started.Store(true)
			return r.run(ctx, session, func(rows sql.Result) error { return s.fill(rows, &r, a.maxResultSize) })
		})
		if err != nil && errorCode(err) == "INTERNAL_ERROR" {
			slog.Error("a statement failed", "id", s.id, "principal", s.principal, "error", err)
		}
		a.statements.end(s, err)
	}()
	if r.wait == 0 {
		return response{ID: s.id, Status: status{State: "PENDING"}}, nil
	}
	select {
	case <-s.done:
	case <-c.Context().Done():
	case <-time.After(r.wait):
	}
	if r.OnWaitTimeout == "CANCEL" {
		// The reply must say whether the statement took effect after all.
		cancel()
		<-s.done
	}
	return s.response()
}

func getChunk(c rest.Call, s *statement) (any, error) {
	index, err := strconv.Atoi(c.PathValue("index"))
	if err != nil {
		return nil, fault.ErrInvalid.New("the chunk's index is not a number; take it from next_chunk_index")
	}
	if state := s.status().State; state != "SUCCEEDED" {
		return nil, fault.ErrInvalid.New("the statement is %s, and has no result; fetch chunks once it has SUCCEEDED", state)
	}
	return s.chunk(index)
}

type response struct {
	ID       string    `json:"statement_id"`
	Status   status    `json:"status"`
	Manifest *manifest `json:"manifest,omitzero"`
	Result   *chunk    `json:"result,omitzero"`
}

type status struct {
	State    string       `json:"state"`
	Error    serviceError `json:"error,omitzero"`
	SQLState string       `json:"sql_state,omitempty"`
}

type serviceError struct {
	Code    string `json:"error_code"`
	Message string `json:"message"`
}

func (s *statement) response() (r response, err error) {
	if r = (response{ID: s.id, Status: s.status()}); r.Status.State == "SUCCEEDED" {
		r.Manifest = &s.manifest
		r.Result, err = s.chunk(0)
	}
	return r, err
}

func (s *statement) status() status {
	select {
	case <-s.done:
	default:
		if s.started.Load() {
			return status{State: "RUNNING"}
		}
		return status{State: "PENDING"}
	}
	if s.err == nil {
		return status{State: "SUCCEEDED"}
	}
	class := fault.ClassOf(s.err)
	if class == fault.ErrCancelled {
		return status{State: "CANCELED"}
	}
	return status{State: "FAILED", SQLState: class.State, Error: serviceError{Code: errorCode(s.err), Message: fault.Format(s.err)}}
}

// errorCode keeps to the few codes that this API has.
func errorCode(err error) string {
	switch status, code := rest.Status(err); status {
	case http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusRequestTimeout, http.StatusFailedDependency:
		return code
	}
	return "BAD_REQUEST"
}
