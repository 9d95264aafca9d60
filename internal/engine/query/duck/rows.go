package duck

import (
	"context"
	"iter"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/types"
)

// Select returns the query for a SELECT whose columns are, by position, the fields of a struct type.
func Select(sql string, columns types.Type) Query {
	// Memory is read as these types, so the casts are what makes that safe.
	names, casts := make([]string, len(columns.Fields)), make([]string, len(columns.Fields))
	for i, f := range columns.Fields {
		names[i] = ducksql.Column(i)
		casts[i] = "CAST(" + names[i] + " AS " + resultType(f.Type) + ")"
	}
	if len(names) == 0 {
		names, casts = []string{"c0"}, []string{"NULL"}
	}
	return Query{SQL: "SELECT " + strings.Join(casts, ", ") + " FROM (" + sql + ") result(" + strings.Join(names, ", ") + ")", Columns: columns}
}

func (i *instance) Rows(ctx context.Context, q Query) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		for chunk, err := range i.main.chunks(ctx, q.SQL) {
			if err != nil {
				yield(nil, err)
			} else if !yieldRows(chunk, q.Columns.Fields, yield) {
				return
			}
		}
	}
}

// yieldRows destroys the chunk, and reports whether more rows are wanted.
func yieldRows(chunk duckdb.DataChunk, columns []types.Field, yield func([]any, error) bool) bool {
	defer duckdb.DestroyDataChunk(&chunk)
	row, readers := make([]any, len(columns)), make([]reader, len(columns))
	for i, f := range columns {
		readers[i] = newReader(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)), f.Type)
	}
	for n := range int(duckdb.DataChunkGetSize(chunk)) {
		for i, read := range readers {
			row[i] = read(n)
		}
		if !yield(row, nil) {
			return false
		}
	}
	return true
}

func (i *instance) Positions(ctx context.Context, sql string) (map[int]*roaring64.Bitmap, error) {
	found := map[int]*roaring64.Bitmap{}
	var run []uint64
	for chunk, err := range i.main.chunks(ctx, sql) {
		if err != nil {
			return nil, err
		}
		files := integers(chunk, 0)
		for row, position := range integers(chunk, 1) {
			run = append(run, uint64(position))
			if file := int(files[row]); row+1 == len(files) || files[row+1] != files[row] {
				if found[file] == nil {
					found[file] = roaring64.New()
				}
				found[file].AddMany(run)
				run = run[:0]
			}
		}
		duckdb.DestroyDataChunk(&chunk)
	}
	return found, nil
}

// eachColumn visits the columns of a SELECT, without running it. The types are visit's to destroy.
func (i *instance) eachColumn(ctx context.Context, sql string, visit func(name string, t duckdb.LogicalType)) error {
	c := i.connect()
	defer c.close()
	return c.prepare(ctx, sql, func(prepared duckdb.PreparedStatement) error {
		for n := range duckdb.PreparedStatementColumnCount(prepared) {
			visit(duckdb.PreparedStatementColumnName(prepared, n), duckdb.PreparedStatementColumnLogicalType(prepared, n))
		}
		return nil
	})
}
