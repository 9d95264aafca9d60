package statements

import (
	"github.com/google/uuid"

	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/warehouse"
)

const sessionsRoot = "/api/2.0/sql/sessions"

type sessionRequest struct {
	Catalog  string            `json:"catalog"`
	Schema   string            `json:"schema"`
	Settings map[string]string `json:"session_confs"`
}

func (a *API) openSession(c rest.Call, r sessionRequest) (any, error) {
	session, _, err := a.Warehouse.OpenSession(c.Context(), c.Caller, warehouse.Options(r))
	if err != nil {
		return nil, err
	}
	return struct {
		ID string `json:"session_id"`
	}{session.ID.String()}, nil
}

func (a *API) closeSession(c rest.Call) (any, error) {
	session, err := a.session(c, c.PathValue("id"))
	if err == nil {
		a.Warehouse.CloseSession(session)
	}
	return nil, err
}

func (a *API) session(c rest.Call, id string) (*warehouse.Session, error) {
	parsed, _ := uuid.Parse(id) // What is no id is that of no session.
	return a.Warehouse.Session(c.Context(), c.Caller, parsed)
}
