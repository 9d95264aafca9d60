package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/write"
	"tarn/internal/formats/table"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// opener is a method of tables.Service that opens a table to write to it.
type opener = func(context.Context, access.Ref, func(tables.Table) error) error

// editShownRows is editRows for a change that binds its expressions in the scope that
// it is given, and so meets a protected table as a query would.
func (x *execution) editShownRows(ctx context.Context, target *syntax.Table, change func(*rowEdit, *bind.Scope) error) (write.Counts, error) {
	var current tables.Protected
	open := func(ctx context.Context, ref access.Ref, commit func(tables.Table) error) error {
		return x.caller.Tables.WriteProtected(ctx, ref, func(table tables.Protected) error {
			current = table
			return commit(table.Table)
		})
	}
	return x.editRowsBy(ctx, open, target, func(e *rowEdit) error {
		if !current.Entry.Policy.Protects() {
			return change(e, e.binder.Over(e.input()))
		}
		x.work.HideValues()
		e.policy = current.Entry.Policy.InForce(e.table.Schema)
		var err error
		if e.guards, err = e.resolver.policy(e.policy, current.Functions); err != nil {
			return err
		}
		scope, err := e.binder.OverProtected(e.input(), e.guards)
		if err != nil {
			return err
		}
		return change(e, scope)
	})
}

// shownCondition is condition for a table with a policy. No file is proved to
// match as a whole, as it may hold hidden rows.
func (e *rowEdit) shownCondition(scope *bind.Scope, where *syntax.SourceExpr) (write.Condition, error) {
	if where == nil {
		where = &syntax.SourceExpr{Expr: trueExpr()}
	}
	test, err := scope.Choice(where.Expr)
	if err != nil {
		return write.Condition{}, err
	}
	sql, err := e.binder.Finish(test.SQL)
	return write.Condition{SQL: sql, Columns: scope.Used(0), Predicate: scope.Predicate(test, 0), Negation: table.Predicate{Op: table.And}}, err
}

// checkRuleIsBlind refuses to update rows under a rule whose outcome would tell of a
// masked value.
func (e *rowEdit) checkRuleIsBlind(rule string, reads []int) error {
	for _, i := range reads {
		if name := e.fields()[i].Name; e.updatesRows && e.policy.Hides(name) {
			return access.ErrProtected.New("%s reads the masked column %s, of which an update could tell; while it does, the table takes only inserts and deletes", rule, name)
		}
	}
	return nil
}

// checkKeepsMasks refuses to update a column that decides what a mask shows.
func (e *rowEdit) checkKeepsMasks(row newRow, generated generators) error {
	for i, f := range e.fields() {
		for _, mask := range e.policy.Masks {
			decides := slices.ContainsFunc(mask.Columns[1:], func(name string) bool { return strings.EqualFold(name, f.Name) })
			if decides && (row.assigned[i] || generated[i] != "") {
				return access.ErrProtected.New("%s decides what the mask on %s shows, and so cannot be updated; someone who sees the real values can insert the rows anew, and then delete the old ones", f.Name, mask.Columns[0])
			}
		}
	}
	return nil
}

// explainUnsafeWrite gives back their advice to two failures whose text was withheld,
// like that of any other in a statement that reads a protected table.
func explainUnsafeWrite(err error) error {
	switch {
	case errors.Is(err, bind.ErrMaskedValue):
		return bind.ErrMaskedValue.New("the statement would choose rows by what a mask shows you, or store that in a table that keeps real values, so nothing was changed; " +
			"use only unmasked columns, or run it as someone to whom the mask shows the real ones")
	case errors.Is(err, bind.ErrHiddenRow):
		return bind.ErrHiddenRow.New("replacing the table by a query of it would lose the rows that its row filter hides from you, so nothing was changed; " +
			"use UPDATE or DELETE, or run it as someone who sees every row")
	}
	return err
}

// checkChoiceIsUnmasked refuses a MERGE that would pick rows to update or delete by what a
// mask shows of its source. The values that it stores may be masked, as its target has no
// mask. So it reads the source once more, strictly, for the columns that its conditions take.
func (m *merger) checkChoiceIsUnmasked(ctx context.Context, given bind.Input) error {
	onlyInserts := len(m.Matched)+len(m.NotMatchedBySource) == 0
	if onlyInserts || !m.resolver.metMask || m.masked {
		return nil
	}
	b := m.resolver.binder(ctx)
	b.RefuseMaskedValues()
	source, _, err := b.Source(m.Source)
	if err != nil {
		return err
	}
	scope := b.Over(m.input(), given)
	for _, condition := range m.matchConditions() {
		if _, err := scope.Condition(condition.Expr); err != nil {
			return err
		}
	}
	counts := []string{"count(*)"}
	for _, column := range scope.Used(1) {
		counts = append(counts, "count("+ducksql.Column(column)+")")
	}
	sql, err := b.Finish(fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(counts, ", "), source.SQL))
	if err != nil {
		return err
	}
	return m.work.Exec(ctx, sql)
}

// matchConditions returns those that see a row of the target together with one of the source.
func (m *merger) matchConditions() []*syntax.SourceExpr {
	conditions := []*syntax.SourceExpr{m.On}
	for _, clause := range m.Matched {
		if clause.Condition != nil {
			conditions = append(conditions, clause.Condition)
		}
	}
	return conditions
}

// openScopes has the clauses of a MERGE see its target through the masks. The row filter comes
// before the join, so that a hidden row neither matches nor counts as unmatched.
func (m *merger) openScopes(given bind.Input) (err error) {
	masks := bind.Policy{Masks: m.guards.Masks}
	m.sourceOnly = m.binder.Over(given)
	if m.both, err = m.binder.OverProtected(m.input(), masks, given); err != nil {
		return err
	}
	if m.targetOnly, err = m.binder.OverProtected(m.input(), masks); err != nil {
		return err
	}
	m.filtering, err = m.binder.OverProtected(m.input(), bind.Policy{RowFilter: m.guards.RowFilter})
	return err
}

// shownTarget returns the relation of the rows that a MERGE may change.
func (m *merger) shownTarget() string {
	if m.filtering.Shown() == "" {
		return write.Target
	}
	// DuckDB moves no condition below an OFFSET, where it could fail on a hidden row.
	return fmt.Sprintf("(FROM %s %s WHERE %s OFFSET 0)", write.Target, write.RowAlias, m.filtering.Shown())
}
