package query

import (
	"context"
	"errors"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/engine/query/duck"
	"tarn/internal/ground/types"
)

// Query streams the rows of a SELECT whose columns are, by position, the fields
// of a struct type. The slice that holds a row is reused; its values are not.
func (s *Statement) Query(ctx context.Context, sql string, columns types.Type) iter.Seq2[[]any, error] {
	return s.rowsWithinMemory(ctx, duck.Select(sql, columns))
}

// rowsWithinMemory starts a query again, frugally, if it runs out of memory before its first row.
func (s *Statement) rowsWithinMemory(ctx context.Context, query duck.Query) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		started := false
		for row, err := range s.rows(ctx, query) {
			if !started && !s.frugal && errors.Is(err, ErrOutOfMemory) {
				s.retryFrugally(ctx, query, err, yield)
				return
			}
			started = true
			if !yield(row, err) {
				return
			}
		}
	}
}

func (s *Statement) retryFrugally(ctx context.Context, query duck.Query, failure error, yield func([]any, error) bool) {
	if s.BecomeFrugal(ctx) != nil {
		yield(nil, failure)
		return
	}
	s.rows(ctx, query)(yield)
}

func (s *Statement) rows(ctx context.Context, query duck.Query) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		s.forgetLostInstance()
		db, err := s.instance(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for row, err := range db.Rows(ctx, query) {
			if err != nil {
				err = s.explain(ctx, query.SQL, err)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// CreateTable keeps the rows of a SELECT in a temporary table, in place of any of that name.
func (s *Statement) CreateTable(ctx context.Context, name, sql string) error {
	err := drain(s.rowsWithinMemory(ctx, duck.Query{SQL: "CREATE OR REPLACE TEMP TABLE " + name + " AS " + sql}))
	s.hasTables = s.hasTables || err == nil
	return err
}

// Exec runs a statement, and discards its rows.
func (s *Statement) Exec(ctx context.Context, sql string) error {
	return drain(s.rows(ctx, duck.Query{SQL: sql}))
}

func drain(rows iter.Seq2[[]any, error]) error {
	for _, err := range rows {
		if err != nil {
			return err
		}
	}
	return nil
}

// Positions runs a SELECT of FileColumn and PositionColumn, and returns the
// positions by file.
func (s *Statement) Positions(ctx context.Context, sql string) (map[int]*roaring64.Bitmap, error) {
	db, err := s.instance(ctx)
	if err != nil {
		return nil, err
	}
	found, err := db.Positions(ctx, "SELECT "+FileColumn+"::BIGINT, "+PositionColumn+"::BIGINT FROM ("+sql+")")
	return found, s.explain(ctx, sql, err)
}
