package sql

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

func (x *execution) query(ctx context.Context, q *syntax.Query) (Result, error) {
	x.work.Warm()
	b := x.binder(ctx)
	bound, err := b.Answer(q)
	if err != nil {
		return Result{}, err
	}
	sql, err := b.Finish(bound.SQL)
	return x.stream(ctx, sql, bound.Fields), err
}

// stream returns the rows of DuckDB SQL, which runs when they are read.
func (x *execution) stream(ctx context.Context, sql string, columns []types.Field) Result {
	return Result{Columns: columns, rows: x.work.Query(ctx, sql, types.StructOf(columns...))}
}

// scalar returns the one value of a DuckDB query, or nil if it has no row.
func (x *execution) scalar(ctx context.Context, sql string, kind types.Kind) (any, error) {
	for row, err := range x.stream(ctx, sql, []types.Field{{Name: "value", Type: types.Of(kind)}}).All() {
		if err != nil {
			return nil, err
		}
		return row[0], nil
	}
	return nil, nil
}

func (x *execution) evaluate(ctx context.Context, sql string) (*string, error) {
	value, err := x.scalar(ctx, sql, types.String)
	if text, ok := value.(string); ok {
		return &text, err
	}
	return nil, err
}

// list runs a DESCRIBE or SHOW for a query to read.
func (x *execution) list(ctx context.Context, statement syntax.Statement) (*bind.Relation, error) {
	result, err := x.run(ctx, statement)
	scan := func(_ context.Context, columns []int, _ table.Predicate) (string, error) {
		return x.selectFrom(result, columns)
	}
	return &bind.Relation{Schema: types.StructOf(result.Columns...), Scan: scan}, err
}

// selectFrom returns a DuckDB SELECT of some columns of an answer. The rows go through
// a file, as DuckDB takes seconds and gigabytes to parse many of them as literals.
func (x *execution) selectFrom(answer Result, columns []int) (string, error) {
	if len(columns) == 0 {
		columns = []int{0}
	}
	record := types.StructOf(slice.Map(columns, func(i int) types.Field {
		return types.Field{Name: ducksql.Column(i), Type: answer.Columns[i].Type}
	})...)
	dir, err := x.work.TempDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, rand.Text()+".json")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", temporaryFailure(err)
	}
	defer file.Close()
	lines := bufio.NewWriter(file)
	for row, err := range answer.All() {
		if err != nil {
			return "", err
		}
		// Flush reports a failed write.
		_, _ = lines.Write(append(result.AppendJSON(lines.AvailableBuffer(), slice.Map(columns, func(i int) any { return row[i] }), record), '\n'))
	}
	if err := lines.Flush(); err != nil {
		return "", temporaryFailure(err)
	}
	declared := slice.Map(record.Fields, func(f types.Field) string { return f.Name + ": " + ducksql.String(ducksql.Type(f.Type)) })
	return fmt.Sprintf("SELECT * FROM read_json(%s, format = 'newline_delimited', hive_partitioning = false, columns = {%s})",
		ducksql.String(path), strings.Join(declared, ", ")), nil
}

func temporaryFailure(err error) error {
	return storage.ErrFailed.New("cannot write a temporary file: %w; free some space in Tarn's home", err)
}

// rowAlias is what DuckDB calls the table in overRows and rowsWhere.
const rowAlias = "checked"

// overRows returns a scope for expressions on one row of a table.
func overRows(b *bind.Binder, columns []types.Field) *bind.Scope {
	return b.Over(bind.Input{Alias: rowAlias, Fields: columns})
}

// rowsWhere returns the FROM and WHERE of a DuckDB query for the rows of a table that
// meet a condition.
func (x *execution) rowsWhere(ctx context.Context, table *delta.Snapshot, condition syntax.Expr) (string, error) {
	b := x.binder(ctx)
	scope := overRows(b, table.Schema.Fields)
	where, err := scope.Condition(condition)
	if err != nil {
		return "", err
	}
	filter, err := b.Finish(where.SQL)
	if err != nil {
		return "", err
	}
	scan, err := x.work.Scan(ctx, skipping.Over(table), scope.Used(0), scope.Predicate(where, 0))
	return " FROM (" + scan + ") " + rowAlias + " WHERE " + filter, err
}

func columnExpr(path ...string) syntax.Expr { return &syntax.Column{Name: syntax.Name{Parts: path}} }

func trueExpr() syntax.Expr {
	return &syntax.Literal{Type: types.Of(types.Boolean), Text: "true"}
}
