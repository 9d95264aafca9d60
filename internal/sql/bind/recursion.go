package bind

import (
	"cmp"

	"tarn/internal/ground/fault"
	"tarn/internal/sql/syntax"
)

// defaultRecursionLevels is Spark's.
const defaultRecursionLevels = 100

var (
	errRecursionLevels = fault.Class{Name: "RECURSION_LEVEL_LIMIT_EXCEEDED", State: "42836"}
	errRecursion       = fault.Class{Name: "INVALID_RECURSIVE_CTE", State: "42836"}
)

// recursive binds a CTE of WITH RECURSIVE that is a UNION, whose last input may read the CTE itself.
func (e environment) recursive(with syntax.CTE, union *syntax.SetOperation, alias string) result {
	last := len(union.Inputs) - 1
	var first syntax.Body = &syntax.SetOperation{Pos: union.Pos, Op: union.Op, All: union.All, Inputs: union.Inputs[:last]}
	if last == 1 {
		first = union.Inputs[0]
	}
	anchor := e.body(first).renamed(with.Columns, union.Pos).sealed()
	for i, c := range anchor.columns {
		anchor.columns[i].Expr = Expr{Type: withNulls(c.Type), Nullable: true, pos: c.pos}
	}
	inner := e
	inner.ctes = &cte{name: with.Name, alias: alias, result: anchor, outer: e.ctes}
	step := inner.body(union.Inputs[last])
	switch {
	case !inner.ctes.used:
		return e.query(with.Query).renamed(with.Columns, union.Pos)
	case !union.All:
		fail(fault.Class{Name: "UNION_NOT_SUPPORTED_IN_RECURSIVE_CTE", State: "42836"}, union.Pos, "a recursive CTE needs UNION ALL; remove duplicates in the query that reads it")
	case len(step.columns) != len(anchor.columns):
		fail(errColumnCount, union.Pos, "the sides of UNION have %d and %d columns; give them the same number", len(anchor.columns), len(step.columns))
	}
	step = e.project(step, func(i int, x Expr) Expr {
		t := anchor.columns[i].Type
		if both, ok := wider(t, x.Type); !ok || !sameType(both, t) {
			fail(errRecursion, union.Pos, "column %d starts as %s, and the recursion gives it %s; cast one side", i+1, t, x.Type)
		}
		return cast(x, t)
	})
	tooDeep := raise(errRecursionLevels, "the recursion goes on past its limit; end it with WHERE, or write MAX RECURSION LEVEL n before AS")
	level := "CASE WHEN $1 >= " + number(cmp.Or(with.MaxLevels, defaultRecursionLevels)) + " THEN " + tooDeep + " ELSE $1 + 1 END"
	reached := "(SELECT max(level) FROM " + alias + ")"
	anchor.sql = "SELECT *, 1 AS level FROM (" + anchor.sql + ") UNION ALL SELECT *, " + level.paste(reached) + " FROM (" + step.sql + ")"
	return anchor
}

// recursiveUnion returns the UNION that is the whole of a CTE of WITH RECURSIVE, if one is.
func recursiveUnion(with syntax.CTE) (*syntax.SetOperation, bool) {
	q := with.Query
	union, ok := q.Body.(*syntax.SetOperation)
	return union, ok && with.IsRecursive && union.Op == "UNION" && q.With == nil && q.OrderBy == nil && q.Limit == nil && q.Offset == nil
}
