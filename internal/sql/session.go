// Package sql runs statements of Databricks SQL against a lake.
//
// To add a statement, write a method of execution in a file of its own, and list
// it in dispatch.go.
package sql

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"tarn/internal/engine/query"
	"tarn/internal/ground/metastore"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// Session runs one statement at a time as one principal, and remembers USE, SET and
// temporary objects between them.
type Session struct {
	// Parameters are the values of :name and ? markers.
	Parameters map[string]syntax.Parameter

	// Link returns the URL at which a driver makes a transfer. It is nil if the client is no driver.
	Link func(Transfer) string

	principal *lake.Caller
	engine    *query.Engine
	namespace bind.Namespace
	// temporary holds the temporary views, by their names in lower case.
	temporary map[string]metastore.Table
	// functions and variables are the session's own too, and are kept the same way.
	functions map[string]metastore.Routine
	variables map[string]bind.Variable
	settings  Settings
	// transaction is nil while each statement commits by itself.
	transaction *Transaction
}

// NewSession starts a session in main.default.
func NewSession(caller *lake.Caller, engine *query.Engine) *Session {
	return &Session{
		principal: caller, engine: engine, temporary: map[string]metastore.Table{},
		functions: map[string]metastore.Routine{}, variables: map[string]bind.Variable{},
		namespace: firstNamespace,
	}
}

// Namespace returns the current catalog and schema, as catalog.schema.
func (s *Session) Namespace() string { return s.namespace.Catalog + "." + s.namespace.Schema }

// execution is the running of one statement.
type execution struct {
	*Session
	within run
	// caller is the session's principal, who sees the tables as of this statement or its transaction.
	caller *lake.Caller
	work   *query.Statement
	now    time.Time
}

// Run runs a statement and hands its result to emit. The rows are computed as emit
// reads them, and cannot be read after it returns.
func (s *Session) Run(ctx context.Context, source syntax.Source, emit func(Result) error) error {
	started, id := time.Now(), uuid.NewString()
	ctx, stop := s.settings.limit(ctx)
	defer stop()
	engine, meter := s.engine.Metered()
	statement, err := source.Parse(s.Parameters)
	if err != nil {
		s.abortIfOpen()
	} else {
		err = s.execute(ctx, run{id: id, metered: engine}, statement, emit)
	}
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errStatementTimeout) {
		err = cause
	}
	s.principal.NoteQuery(queryEvent(id, syntax.Outline(source.Text, statement), time.Since(started), meter.Total(), err))
	return err
}

// run is one call of Run, which a block's statements share.
type run struct {
	id string
	// metered is the session's engine, with a meter for this run.
	metered  *query.Engine
	isScript bool
}

func (s *Session) execute(ctx context.Context, r run, statement syntax.Statement, emit func(Result) error) (err error) {
	defer func() {
		if err != nil {
			s.abortIfOpen()
		}
	}()
	transaction, err := s.enter(statement)
	if err != nil {
		return err
	}
	leaveOutSecrets(ctx, statement)
	caller, recordLineage := s.principal.ForStatement(r.id, transaction)
	defer recordLineage()
	x := &execution{Session: s, within: r, caller: caller, work: r.metered.Statement(), now: caller.Now()}
	defer x.work.Close()
	result, err := x.run(ctx, statement)
	if err != nil {
		return err
	}
	if err := emit(result); err != nil {
		return err
	}
	return result.failure
}
