package sql

import (
	"context"
	"strings"
	"time"

	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// rowEdit is one attempt at a statement that changes a table's rows.
type rowEdit struct {
	*write.Writer
	work   *query.Statement
	binder *bind.Binder
	table  *delta.Snapshot
	// name is what the statement may qualify the table's columns with.
	name []string

	resolver *resolver
	// policy is what editShownRows applies, and guards has its functions.
	policy metastore.Policy
	guards bind.Policy
	// masked is true if the table has a mask.
	masked bool
	// updatesRows is true if rules will judge rows that have stored values in them.
	updatesRows bool
}

// editRows commits what change does to a table, unless that is nothing. It calls
// change again, on a newer version, after a conflict.
func (x *execution) editRows(ctx context.Context, target *syntax.Table, change func(*rowEdit) error) (write.Counts, error) {
	return x.editRowsBy(ctx, x.caller.Tables.Write, target, change)
}

// editRowsBy is editRows with the method of tables.Service that opens the table.
func (x *execution) editRowsBy(ctx context.Context, open opener, target *syntax.Table, change func(*rowEdit) error) (counts write.Counts, err error) {
	ref, err := x.ref(target.Name)
	if err != nil {
		return counts, err
	}
	err = open(ctx, ref, func(opened tables.Table) (err error) {
		started := time.Now()
		resolver := x.resolver(opened)
		e := &rowEdit{work: x.work, resolver: resolver, binder: resolver.binder(ctx), table: opened.Snapshot, name: target.Name.Parts}
		e.masked = len(opened.Entry.Policy.Masks) > 0
		if target.Alias.Name != "" {
			e.name = []string{target.Alias.Name}
		} else if ref.Path.IsZero() {
			e.name = []string{ref.Name.Catalog, ref.Name.Schema, ref.Name.Table}
		}
		if e.Writer, err = write.New(x.work, opened.Snapshot); err != nil {
			return err
		}
		defer func() { e.Close(ctx) }()
		e.Observe = func(filter table.Predicate, scanned, files int) {
			x.caller.Optimize.NoteScan(opened.Entry, filter, scanned, files)
		}
		if err := change(e); err != nil {
			return err
		}
		counts = e.Rows
		if len(e.Tx.Adds)+len(e.Tx.Removes) == 0 && e.Tx.Metadata == nil {
			return nil
		}
		if resolver.scanned(opened) {
			e.Tx.Reads = func(delta.Add) bool { return true }
		}
		e.Tx.Metrics["executionTimeMs"] = delta.Number(time.Since(started).Milliseconds())
		_, err = opened.CommitRows(ctx, opened.Snapshot, e.Writer)
		return err
	})
	return counts, explainUnsafeWrite(err)
}

// bareEdit returns one outside of any statement, which has no writer yet.
func bareEdit(ctx context.Context, caller *lake.Caller, engine *query.Engine, work *query.Statement, table *delta.Snapshot) *rowEdit {
	x := &execution{Session: NewSession(caller, engine), caller: caller, work: work, now: caller.Now()}
	return &rowEdit{binder: x.binder(ctx), table: table}
}

func (e *rowEdit) fields() []types.Field { return e.table.Schema.Fields }

func (e *rowEdit) input() bind.Input {
	return bind.Input{Alias: write.RowAlias, Name: e.name, Fields: e.fields()}
}

// describe names the commit for the table's history.
func (e *rowEdit) describe(operation string, parameters map[string]delta.Text, metrics map[string]int64) {
	e.Tx.Operation, e.Tx.Parameters, e.Tx.Metrics = operation, parameters, map[string]delta.Text{}
	for name, n := range metrics {
		e.Tx.Metrics[name] = delta.Number(n)
	}
}

// describeRewrite is describe for DELETE and UPDATE.
func (e *rowEdit) describeRewrite(operation string, where *syntax.SourceExpr, rowsMetric string, rows int64) {
	e.describe(operation, map[string]delta.Text{"predicate": predicateList(where)}, map[string]int64{
		rowsMetric: rows, "numCopiedRows": e.Rows.Copied,
		"numAddedFiles": e.Files.Added, "numAddedBytes": e.Files.AddedBytes,
		"numRemovedFiles": e.Files.Removed, "numRemovedBytes": e.Files.RemovedBytes,
		"numDeletionVectorsAdded": e.Files.Vectors, "numAddedChangeFiles": int64(len(e.Tx.Changes)),
	})
}

func predicateList(where *syntax.SourceExpr) delta.Text {
	if where == nil {
		return "[]"
	}
	return jsonList([]string{where.Text})
}

// jsonList spells a list as an operation parameter, even an empty one.
func jsonList[T any](items []T) delta.Text { return delta.JSONText(append([]T{}, items...)) }

// condition binds a WHERE clause, which may be nil.
func (e *rowEdit) condition(scope *bind.Scope, where *syntax.SourceExpr) (write.Condition, error) {
	if e.policy.Protects() {
		return e.shownCondition(scope, where)
	}
	if where == nil {
		return write.Condition{SQL: "true", Negation: table.Predicate{Op: table.Or}, Deterministic: true}, nil
	}
	test, err := scope.Choice(where.Expr)
	if err != nil {
		return write.Condition{}, err
	}
	negation, err := scope.Condition(&syntax.Unary{Pos: where.Expr.Position(), Op: "NOT", X: where.Expr})
	if err != nil {
		return write.Condition{}, err
	}
	sql, err := e.binder.Finish(test.SQL)
	return write.Condition{
		SQL: sql, Columns: scope.Used(0), Deterministic: test.Deterministic(),
		Predicate: scope.Predicate(test, 0), Negation: scope.Predicate(negation, 0),
	}, err
}

// asRow returns a select list that names values as a table's columns.
func (e *rowEdit) asRow(values []string) string {
	named := make([]string, len(values))
	for i, value := range values {
		named[i] = e.asStored(i, value) + " AS " + ducksql.Column(i)
	}
	return strings.Join(named, ", ")
}

type affectedRows struct {
	Affected int64 `column:"num_affected_rows"`
}
