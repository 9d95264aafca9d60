// Package statements serves Databricks' Statement Execution API.
package statements

import (
	"net/http"
	"strconv"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/warehouse"
	"tarn/internal/sql"
)

const root = "/api/2.0/sql/statements"

// API translates requests for a warehouse.
type API struct {
	Warehouse *warehouse.Warehouse
	Links     *rest.Links
	// Link returns the URL through which a driver moves a file.
	Link func(rest.Call, sql.Transfer) string
}

// Routes lists the API's routes. The one warehouse is the server, under any id.
func (a *API) Routes() []rest.Route {
	return []rest.Route{
		{Pattern: "POST " + root, Handle: a.execute},
		{Pattern: "POST " + root + "/{$}", Handle: a.execute},
		{Pattern: "GET " + root + "/{id}", Handle: a.on(a.response)},
		{Pattern: "GET " + root + "/{id}/result/chunks/{index}", Handle: a.on(a.getChunk)},
		{Pattern: "POST " + root + "/{id}/cancel", Handle: a.on(func(_ rest.Call, s *warehouse.Statement) (any, error) {
			s.Cancel()
			return nil, nil
		})},
		{Pattern: "DELETE " + root + "/{id}", Handle: a.on(func(_ rest.Call, s *warehouse.Statement) (any, error) {
			a.Warehouse.Forget(s)
			return nil, nil
		})},
		{Pattern: "POST " + sessionsRoot, Handle: rest.WithBody(a.openSession)},
		{Pattern: "POST " + sessionsRoot + "/{$}", Handle: rest.WithBody(a.openSession)},
		{Pattern: "DELETE " + sessionsRoot + "/{id}", Handle: a.closeSession},
		{Pattern: "GET /api/2.0/sql/warehouses", Handle: func(rest.Call) (any, error) {
			return map[string][]warehouseInfo{"warehouses": {warehouseOf("tarn")}}, nil
		}},
		{Pattern: "GET /api/2.0/sql/warehouses/{id}", Handle: func(c rest.Call) (any, error) { return warehouseOf(c.PathValue("id")), nil }},
	}
}

type warehouseInfo struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	State string `json:"state"`
}

func warehouseOf(id string) warehouseInfo {
	return warehouseInfo{ID: id, Name: "Tarn", State: "RUNNING"}
}

func (a *API) on(handle func(rest.Call, *warehouse.Statement) (any, error)) rest.Handler {
	return func(c rest.Call) (any, error) {
		s, err := a.Warehouse.Statement(c.Context(), c.Caller, c.PathValue("id"))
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
	s, err := a.start(c, &r)
	if err != nil {
		return nil, err
	}
	if r.wait == 0 {
		return response{ID: s.ID.String(), Status: status{State: "PENDING"}}, nil
	}
	select {
	case <-s.Done():
	case <-c.Context().Done():
	case <-time.After(r.wait):
	}
	if r.OnWaitTimeout == "CANCEL" {
		// The reply must say whether the statement took effect after all.
		s.Cancel()
		<-s.Done()
	}
	return a.response(c, s)
}

func (a *API) start(c rest.Call, r *request) (_ *warehouse.Statement, err error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	run := warehouse.Request{
		Text: r.Statement, Catalog: r.Catalog, Schema: r.Schema, NewEncoder: r.newForm, RowLimit: r.RowLimit, ByteLimit: r.ByteLimit,
		Link: func(transfer sql.Transfer) string { return a.Link(c, transfer) },
	}
	if run.Parameters, err = r.parameters(); err != nil {
		return nil, err
	}
	if r.SessionID != "" {
		if run.Session, err = a.session(c, r.SessionID); err != nil {
			return nil, err
		}
	}
	return a.Warehouse.Start(c.Context(), c.Caller, run)
}

func (a *API) getChunk(c rest.Call, s *warehouse.Statement) (any, error) {
	index, err := strconv.Atoi(c.PathValue("index"))
	if err != nil {
		return nil, fault.ErrInvalid.New("the chunk's index is not a number; take it from next_chunk_index")
	}
	if state := statusOf(s).State; state != succeeded {
		return nil, fault.ErrInvalid.New("the statement is %s, and has no result; fetch chunks once it has SUCCEEDED", state)
	}
	f, err := formOf(s)
	if err != nil {
		return nil, err
	}
	return a.chunk(c, s, f, index)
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

const succeeded = "SUCCEEDED"

func (a *API) response(c rest.Call, s *warehouse.Statement) (any, error) {
	r := response{ID: s.ID.String(), Status: statusOf(s)}
	if r.Status.State != succeeded {
		return r, nil
	}
	f, err := formOf(s)
	if err != nil {
		return nil, err
	}
	r.Manifest = manifestOf(s, f)
	r.Result, err = a.chunk(c, s, f, 0)
	return r, err
}

func statusOf(s *warehouse.Statement) status {
	state, err := s.State()
	if state == warehouse.Failed {
		return status{State: "FAILED", SQLState: fault.ClassOf(err).State, Error: serviceError{Code: errorCode(err), Message: fault.Format(err)}}
	}
	names := map[warehouse.State]string{warehouse.Pending: "PENDING", warehouse.Running: "RUNNING", warehouse.Succeeded: succeeded, warehouse.Canceled: "CANCELED"}
	return status{State: names[state]}
}

// errorCode keeps to the few codes that this API has.
func errorCode(err error) string {
	switch status, code := rest.Status(err); status {
	case http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusRequestTimeout, http.StatusFailedDependency:
		return code
	}
	return "BAD_REQUEST"
}
