package sql

import (
	"cmp"
	"context"
	"fmt"

	"tarn/internal/engine/write"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

func (x *execution) update(ctx context.Context, s *syntax.Update) (Result, error) {
	counts, err := x.editShownRows(ctx, s.Table, func(e *rowEdit, scope *bind.Scope) error {
		e.updatesRows = true
		generated, err := e.enforceRules()
		if err != nil {
			return err
		}
		where, err := e.condition(scope, s.Where)
		if err != nil {
			return err
		}
		row, err := e.updatedRow(scope, s.Set)
		if err == nil {
			err = e.checkUpdate(row, generated)
		}
		if err != nil {
			return err
		}
		sql, err := e.binder.Finish(generated.fill(fmt.Sprintf("SELECT %s, %d AS %s, %s FROM %s %s WHERE %s",
			write.RowKey, write.Update, write.ActionColumn, e.asRow(row.values), write.Target, write.RowAlias, where.SQL), row.lacks))
		if err != nil {
			return err
		}
		err = e.Apply(ctx, write.Change{Predicate: where.Predicate, Columns: scope.Used(0), Query: sql})
		e.describeRewrite("UPDATE", s.Where, "numUpdatedRows", e.Rows.Updated)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return affecting(counts.Updated, affectedRows{counts.Updated}), nil
}

// checkUpdate refuses to change a column that has to stay as it is.
func (e *rowEdit) checkUpdate(row newRow, generated generators) error {
	return cmp.Or(e.checkKeepsMasks(row, generated), e.checkIdentities(row, write.Update))
}

// updatedRow binds SET in a scope whose first input is the table.
func (e *rowEdit) updatedRow(scope *bind.Scope, set []syntax.Assignment) (newRow, error) {
	row := e.emptyRow()
	values, err := scope.Assignments(0, set)
	if err != nil {
		return row, err
	}
	for i, value := range values {
		row.values[i] = value.SQL
	}
	for _, a := range set {
		path, err := scope.Target(a.Column, 0)
		if err != nil {
			return row, err
		}
		row.given[path[0]] = !isDefault(a.Value)
		row.assigned[path[0]] = true
	}
	return row, nil
}
