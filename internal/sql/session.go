// Package sql runs statements of Databricks SQL against a lake.
//
// To add a statement, write a method of execution in a file of its own, and list
// it in dispatch.go.
package sql

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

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
	engine, meter := s.engine.Metered()
	statement, err := source.Parse(s.Parameters)
	if err != nil {
		s.abortIfOpen()
	} else {
		err = s.execute(ctx, run{id, engine}, statement, emit)
	}
	s.principal.NoteQuery(queryEvent(id, syntax.Outline(source.Text, statement), time.Since(started), meter.Total(), err))
	return err
}

// run is one call of Run, which a block's statements share.
type run struct {
	id string
	// metered is the session's engine, with a meter for this run.
	metered *query.Engine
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

// set accepts a setting of Spark's that changes no result: one that only tunes its
// speed, or one that is given the value by which Tarn always works.
func set(s *syntax.Set) (Result, error) {
	key := strings.ToLower(s.Key)
	values, fixed := fixedSettings()[key]
	switch {
	case fixed && !slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, s.Value) }):
		return Result{}, unsupportedBut(s, "this value of "+s.Key, "Tarn always works as with "+values[0]+", so check that the script allows for that, and leave the statement out")
	case !fixed && !tunesSpeed(key):
		return Result{}, unsupportedBut(s, "the setting "+s.Key, "check that the script does not depend on it, and leave the statement out")
	}
	return Tabulate([]propertyRow{{s.Key, s.Value}}), nil
}

func fixedSettings() map[string][]string {
	utc := []string{"UTC", "Etc/UTC", "GMT", "Z", "+00:00"}
	return map[string][]string{
		strings.ToLower(syntax.TimeZoneKey): utc, "timezone": utc,
		"spark.sql.ansi.enabled": {"true"}, "ansi_mode": {"true"},
		"spark.sql.casesensitive":                         {"false"},
		"spark.sql.sources.partitionoverwritemode":        {"static"},
		"spark.databricks.delta.schema.automerge.enabled": {"false"},
	}
}

func tunesSpeed(key string) bool {
	return slices.ContainsFunc([]string{
		"spark.sql.shuffle.partitions", "spark.sql.adaptive", "spark.sql.autobroadcastjointhreshold", "spark.sql.broadcasttimeout",
		"spark.sql.cbo", "spark.sql.files.maxpartitionbytes", "spark.sql.files.maxrecordsperfile", "spark.databricks.io.cache",
		"spark.databricks.delta.optimizewrite", "spark.databricks.delta.autocompact", "spark.databricks.photon", "use_cached_result",
	}, func(name string) bool { return key == name || strings.HasPrefix(key, name+".") })
}
