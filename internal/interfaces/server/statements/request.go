package statements

import (
	"context"
	"fmt"
	"time"

	"tarn/internal/core/tables"
	"tarn/internal/ground/fault"
	"tarn/internal/sql"
	"tarn/internal/sql/syntax"
)

const (
	defaultWait = 10 * time.Second
	maxWait     = 50 * time.Second
)

type request struct {
	Statement  string `json:"statement"`
	Catalog    string `json:"catalog"`
	Schema     string `json:"schema"`
	Parameters []struct {
		Name  string  `json:"name"`
		Value *string `json:"value"`
		Type  string  `json:"type"`
	} `json:"parameters"`
	WaitTimeout   string `json:"wait_timeout"`
	OnWaitTimeout string `json:"on_wait_timeout"`
	Disposition   string `json:"disposition"`
	Format        string `json:"format"`
	RowLimit      *int64 `json:"row_limit"`
	ByteLimit     *int64 `json:"byte_limit"`

	wait       time.Duration
	parameters map[string]syntax.Parameter
}

// check refuses what is wrong before anything runs, and fills in the private fields.
func (r *request) check() (err error) {
	r.wait = defaultWait
	if r.WaitTimeout != "" {
		r.wait, err = time.ParseDuration(r.WaitTimeout)
	}
	switch {
	case r.Statement == "":
		return fault.ErrInvalid.New("the request has no statement; give its SQL in the field statement")
	case err != nil || r.wait < 0 || r.wait > maxWait:
		return fault.ErrInvalid.New("wait_timeout cannot be %.40q; give 0s to %s", r.WaitTimeout, maxWait)
	case r.OnWaitTimeout != "" && r.OnWaitTimeout != "CONTINUE" && r.OnWaitTimeout != "CANCEL":
		return fault.ErrInvalid.New("on_wait_timeout cannot be %.40q; give CONTINUE or CANCEL", r.OnWaitTimeout)
	case r.Disposition != "" && r.Disposition != "INLINE", r.Format != "" && r.Format != format:
		return fault.ErrUnsupported.New("results come only as INLINE and JSON_ARRAY; leave out disposition and format, and fetch a large result in chunks")
	case r.RowLimit != nil && *r.RowLimit < 0, r.ByteLimit != nil && *r.ByteLimit < 0:
		return fault.ErrInvalid.New("row_limit and byte_limit cannot be negative; leave them out for no limit")
	}
	r.parameters = map[string]syntax.Parameter{}
	for _, p := range r.Parameters {
		if _, repeated := r.parameters[p.Name]; repeated || p.Name == "" {
			return fault.ErrInvalid.New("the parameter name %.100q is empty or repeated; name each parameter once", p.Name)
		}
		r.parameters[p.Name] = syntax.Parameter{Value: p.Value, Type: p.Type}
	}
	return nil
}

func (r *request) run(ctx context.Context, session *sql.Session, emit func(sql.Result) error) error {
	for _, use := range [][2]string{{"USE CATALOG ", r.Catalog}, {"USE SCHEMA ", r.Schema}} {
		if use[1] == "" {
			continue
		}
		if err := session.Run(ctx, source(use[0]+syntax.QuoteName(use[1])), func(sql.Result) error { return nil }); err != nil {
			return err
		}
	}
	session.Parameters = r.parameters
	err := session.Run(ctx, source(r.Statement), func(result sql.Result) error {
		err := emit(result)
		if err != nil && r.isBlock() {
			err = fmt.Errorf("the block is committed, so do not run it again; as for its last query, %w", err)
		}
		return err
	})
	if session.InTransaction() {
		return tables.ErrNotInTransaction.Sub("INTERACTIVE_TRANSACTION").New("each request is a session of its own, so a transaction cannot span several; send BEGIN ATOMIC ... END as one statement")
	}
	return err
}

func (r *request) isBlock() bool {
	statement, _ := source(r.Statement).Parse(r.parameters)
	_, isBlock := statement.(*syntax.Atomic)
	return isBlock
}

func source(text string) syntax.Source {
	return syntax.Source{Text: text, Start: syntax.Pos{Line: 1, Column: 1}}
}
