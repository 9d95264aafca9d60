package sql

import (
	"context"
	"strings"

	"tarn/internal/formats/table"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// scanRow is one scan of a table. Its figures are NULL where they are withheld.
type scanRow struct {
	Table            *string `column:"table_name"`
	Files            *int64  `column:"read_files"`
	SkippedFiles     *int64  `column:"pruned_files"`
	RowGroups        *int64  `column:"read_row_groups"`
	SkippedRowGroups *int64  `column:"pruned_row_groups"`
	Bytes            *int64  `column:"read_bytes"`
	SkippedBytes     *int64  `column:"pruned_bytes"`
}

// explain plans a statement's scans, for which it reads logs and footers, and runs none.
func (x *execution) explain(ctx context.Context, s *syntax.Explain) (Result, error) {
	q, err := readingPart(s.Statement)
	if err != nil {
		return Result{}, err
	}
	x.work.OnlyPlan()
	e := &explainer{resolver: x.resolver()}
	b := x.binderWith(ctx, e)
	bound, err := b.Answer(q)
	if err == nil {
		_, err = b.Finish(bound.SQL)
	}
	return Tabulate(e.scans), err
}

// readingPart returns the query with which a statement finds its rows.
func readingPart(statement syntax.Statement) (*syntax.Query, error) {
	switch s := statement.(type) {
	case *syntax.Query:
		return s, nil
	case *syntax.Insert:
		return s.Query, nil
	case *syntax.CreateTable:
		if s.Query != nil {
			return s.Query, nil
		}
	case *syntax.Delete:
		return rowsOf(s.Table, s.Where, trueExpr()), nil
	case *syntax.Update:
		// An updated row is written whole.
		return rowsOf(s.Table, s.Where, &syntax.Star{Pos: s.Pos}), nil
	case *syntax.Merge:
		return nil, unsupportedBut(s, "EXPLAIN of a MERGE", "what it skips depends on its source's rows, so run it and look in system.query.history")
	}
	return nil, unsupportedBut(statement, "EXPLAIN of this statement", "it takes a query, INSERT, UPDATE, DELETE or CREATE TABLE ... AS")
}

// rowsOf selects an item of the rows that meet a condition, which may be nil.
func rowsOf(in *syntax.Table, where *syntax.SourceExpr, item syntax.Expr) *syntax.Query {
	block := &syntax.Select{Pos: in.Position(), Items: []syntax.Expr{item}, From: in}
	if where != nil {
		block.Where = where.Expr
	}
	return &syntax.Query{Pos: block.Pos, Body: block}
}

// explainer is a resolver that notes what each scan would read.
type explainer struct {
	*resolver
	scans []scanRow
}

// Table implements bind.Resolver.
func (e *explainer) Table(ctx context.Context, name syntax.Name, in bind.Namespace, asOf *bind.AsOf) (*bind.Relation, error) {
	relation, err := e.resolver.Table(ctx, name, in, asOf)
	if err != nil {
		return nil, err
	}
	return e.noting(relation, relation.Policy == nil && e.mayRead(ctx, name, in)), nil
}

// TableFunction implements bind.Resolver.
func (e *explainer) TableFunction(ctx context.Context, name string, args []any, in bind.Namespace) (*bind.Relation, error) {
	relation, err := e.resolver.TableFunction(ctx, name, args, in)
	if err != nil {
		return nil, err
	}
	return e.noting(relation, in.Definer == ""), nil
}

func (e *explainer) noting(relation *bind.Relation, shown bool) *bind.Relation {
	noted := *relation
	note := func(sql string, err error) (string, error) {
		row := scanRow{}
		if t := e.x.work.TakeTally(); shown {
			row = scanRow{new(strings.Join(relation.Name, ".")), &t.Files, &t.SkippedFiles, &t.RowGroups, &t.SkippedRowGroups, &t.Bytes, &t.SkippedBytes}
		}
		e.scans = append(e.scans, row)
		return sql, err
	}
	if relation.Scan != nil {
		noted.Scan = func(ctx context.Context, columns []int, filter table.Predicate) (string, error) {
			return note(relation.Scan(ctx, columns, filter))
		}
	}
	if relation.Head != nil {
		noted.Head = func(ctx context.Context, columns []int, rows int64) (string, error) {
			return note(relation.Head(ctx, columns, rows))
		}
	}
	return &noted
}
