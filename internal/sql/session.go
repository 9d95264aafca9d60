// Package sql runs statements of Databricks SQL against a lake.
//
// To add a statement, write a method of execution in a file of its own, and list
// it in dispatch.go.
package sql

import (
	"context"
	"maps"
	"time"

	"tarn/internal/engine/query"
	"tarn/internal/ground/metastore"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// Session runs one statement at a time as one principal, and remembers USE and
// temporary views between them.
type Session struct {
	// Parameters are the values of :name markers.
	Parameters map[string]syntax.Parameter

	principal *lake.Caller
	engine    *query.Engine
	namespace bind.Namespace
	// temporary holds the temporary views, by their names in lower case.
	temporary map[string]metastore.Table
	// transaction is nil while each statement commits by itself.
	transaction *Transaction
}

// NewSession starts a session in main.default.
func NewSession(caller *lake.Caller, engine *query.Engine) *Session {
	return &Session{
		principal: caller, engine: engine, temporary: map[string]metastore.Table{},
		namespace: bind.Namespace{Catalog: metastore.DefaultCatalog, Schema: metastore.DefaultSchema},
	}
}

// Namespace returns the current catalog and schema, as catalog.schema.
func (s *Session) Namespace() string { return s.namespace.Catalog + "." + s.namespace.Schema }

// execution is the running of one statement.
type execution struct {
	*Session
	// caller is the session's principal, who sees the tables as of this statement or its transaction.
	caller *lake.Caller
	work   *query.Statement
	now    time.Time
}

// Run runs a statement and hands its result to emit. The rows are computed as emit
// reads them, and cannot be read after it returns.
func (s *Session) Run(ctx context.Context, source syntax.Source, emit func(Result) error) error {
	statement, err := source.Parse(s.Parameters)
	if err != nil {
		s.abortIfOpen()
		return err
	}
	return s.Execute(ctx, statement, emit)
}

// Execute is Run for a statement that needs no parsing.
func (s *Session) Execute(ctx context.Context, statement syntax.Statement, emit func(Result) error) (err error) {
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
	caller, recordLineage := s.principal.ForStatement(transaction)
	defer recordLineage()
	x := &execution{Session: s, caller: caller, work: s.engine.Statement(), now: caller.Now()}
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

// State is what a session remembers between statements.
type State struct {
	Namespace   bind.Namespace
	Temporary   map[string]metastore.Table
	Transaction *Transaction
}

// State returns what Resume needs.
func (s *Session) State() State {
	return State{Namespace: s.namespace, Temporary: s.temporary, Transaction: s.transaction}
}

// Resume goes on from where a session of the same principal stopped. The state is
// believed, so it must not have been in a client's hands unsealed.
func (s *Session) Resume(state State) {
	s.namespace, s.transaction = state.Namespace, state.Transaction
	maps.Copy(s.temporary, state.Temporary)
}
