package sql

import (
	"context"

	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

func (x *execution) deleteRows(ctx context.Context, s *syntax.Delete) (Result, error) {
	counts, err := x.editShownRows(ctx, s.Table, func(e *rowEdit, scope *bind.Scope) error { return e.deleteWhere(ctx, scope, s.Where) })
	if err != nil {
		return Result{}, err
	}
	return affecting(counts.Deleted, affectedRows{counts.Deleted}), nil
}

func (e *rowEdit) deleteWhere(ctx context.Context, scope *bind.Scope, where *syntax.SourceExpr) error {
	condition, err := e.condition(scope, where)
	if err != nil {
		return err
	}
	err = e.Delete(ctx, condition)
	e.describeRewrite("DELETE", where, "numDeletedRows", e.Rows.Deleted)
	return err
}

func (x *execution) truncate(ctx context.Context, s *syntax.Truncate) error {
	_, err := x.editRows(ctx, &syntax.Table{Name: s.Table}, func(e *rowEdit) error {
		where, err := e.partitionFilter(s.Partition)
		if err != nil {
			return err
		}
		if where != nil {
			return e.deleteWhere(ctx, e.binder.Over(e.input()), where)
		}
		err = e.Truncate(ctx)
		e.describe("TRUNCATE", nil, map[string]int64{"numRemovedFiles": e.Files.Removed, "numRemovedBytes": e.Files.RemovedBytes})
		return err
	})
	return err
}
