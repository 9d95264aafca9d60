package query

import (
	"context"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/engine/query/duck"
	"tarn/internal/ground/types"
)

// Query streams the rows of a SELECT whose columns are, by position, the fields
// of a struct type. The slice that holds a row is reused; its values are not.
func (s *Statement) Query(ctx context.Context, sql string, columns types.Type) iter.Seq2[[]any, error] {
	return s.rows(ctx, duck.Select(sql, columns))
}

// queryAside is Query for a look at some files, which a running query may be waiting for.
func (s *Statement) queryAside(ctx context.Context, sql string, columns types.Type) iter.Seq2[[]any, error] {
	query := duck.Select(sql, columns)
	query.Aside = true
	return s.rows(ctx, query)
}

func (s *Statement) rows(ctx context.Context, query duck.Query) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		if !query.Aside {
			s.forgetLostInstance()
		}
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
	err := s.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+name+" AS "+sql)
	s.hasTables = s.hasTables || err == nil
	return err
}

// Exec runs a statement, and discards its rows.
func (s *Statement) Exec(ctx context.Context, sql string) error {
	for _, err := range s.rows(ctx, duck.Query{SQL: sql}) {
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

// shape returns the columns of a SELECT as DuckDB sees them.
func (s *Statement) shape(ctx context.Context, sql string) (types.Type, error) {
	db, err := s.instance(ctx)
	if err != nil {
		return types.Type{}, err
	}
	columns, err := db.Shape(ctx, sql)
	return columns, s.explain(ctx, sql, err)
}
