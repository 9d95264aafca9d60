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
		policy, err := e.resolver.policy(e.policy, current.Functions)
		if err != nil {
			return err
		}
		scope, err := e.binder.OverProtected(e.input(), policy)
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
		if name := e.fields()[i].Name; e.policy.Hides(name) {
			return access.ErrProtected.New("%s reads the masked column %s, of which an update could tell; while it does, the table takes only inserts and deletes", rule, name)
		}
	}
	return nil
}

// checkKeepsMasks refuses to update a column that decides what a mask shows.
func (e *rowEdit) checkKeepsMasks(scope *bind.Scope, set []syntax.Assignment, generated generators) error {
	assigned := map[int]bool{}
	for _, a := range set {
		path, err := scope.Target(a.Column, 0)
		if err != nil {
			return err
		}
		assigned[path[0]] = true
	}
	for i, f := range e.fields() {
		for _, mask := range e.policy.Masks {
			decides := slices.ContainsFunc(mask.Columns[1:], func(name string) bool { return strings.EqualFold(name, f.Name) })
			if decides && (assigned[i] || generated[i] != "") {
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
	if onlyInserts || !m.resolver.metMask {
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
