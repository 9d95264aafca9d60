package bind

import (
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// sortItem is a key of ORDER BY.
type sortItem struct {
	Expr
	// output is the position of the same value in the select list, or -1.
	output    int
	direction string
}

// orderBy binds the clause. The scope's aliases are the outputs.
func (s *scope) orderBy(order []syntax.SortKey, distinct bool) (items []sortItem) {
	s.aliasesFirst = func(Expr) bool { return true }
	for _, key := range order {
		for _, x := range s.sortValues(key.X, len(order) == 1) {
			x.markRead()
			output := slices.IndexFunc(s.aliases, func(c column) bool { return c.id == x.id })
			if distinct && output < 0 {
				visible := s.over(nil)
				visible.aliases = s.aliases
				visible.bind(key.X)
			}
			if x.uses&usesGenerator != 0 && (output < 0 || isNested(x.Type)) {
				unsupported(x.pos, "ORDER BY of a generated array or struct")
			}
			items = append(items, sortItem{x, output, direction(key)})
		}
	}
	return items
}

// sorted returns a SELECT of the outputs, in order. Selecting spells the query of any columns.
func (b *Binder) sorted(selecting func([]column) string, outputs []column, items []sortItem) string {
	if !slices.ContainsFunc(items, sortItem.needsOuterSort) {
		return selecting(outputs) + orderClause(items)
	}
	columns := slices.Clone(outputs)
	for i, item := range items {
		if item.output < 0 {
			items[i].output, columns = len(columns), append(columns, column{Expr: item.Expr})
		}
	}
	from := b.derive(result{sql: selecting(columns), columns: columns}, nil)
	for i, item := range items {
		items[i].Expr, items[i].output = from.columns[item.output].Expr, -1
	}
	return selectList(from.columns[:len(outputs)]) + " FROM " + from.sql + orderClause(items)
}

// needsOuterSort is true of a float in the select list that cannot be evaluated a second
// time, as keepingSign would have it be.
func (item sortItem) needsOuterSort() bool {
	const unrepeatable = usesVolatile | usesWindow | usesGenerator | usesSubquery | usesRoutine
	return item.output >= 0 && isFloating(item.Type) && item.uses&unrepeatable != 0
}

func orderClause(items []sortItem) string {
	if items == nil {
		return ""
	}
	return " ORDER BY " + commas(slice.Map(items, func(item sortItem) string {
		key := keepingSign(item.Expr)
		if item.output >= 0 && !isNested(item.Type) && !isFloating(item.Type) {
			key = strconv.Itoa(item.output + 1)
		}
		return key + item.direction
	}))
}

func (s *scope) sortValues(node syntax.Expr, alone bool) []Expr {
	if n, ok := ordinal(node); ok {
		if n < 1 || n > len(s.aliases) {
			fail(errOrderByPosition, node.Position(), "ORDER BY %d is outside the select list, which has %d columns", n, len(s.aliases))
		}
		return []Expr{s.aliases[n-1].Expr}
	}
	if c, ok := node.(*syntax.Column); ok && len(c.Parts) == 1 {
		if output, n := find(c.Name, among(s.aliases)); n > 0 {
			return []Expr{output.Expr}
		}
		if alone && strings.EqualFold(c.Parts[0], "ALL") {
			return slice.Map(s.aliases, func(c column) Expr { return c.Expr })
		}
	}
	return []Expr{s.bind(node)}
}

func direction(key syntax.SortKey) string {
	sql := " ASC"
	if key.Descending {
		sql = " DESC"
	}
	if key.NullsFirst {
		return sql + " NULLS FIRST"
	}
	return sql + " NULLS LAST"
}

// DuckDB rebuilds some values from the bytes by which it sorts them, in which -0.0 has
// become 0.0. It does so for a column that is itself a sort key, and for a struct, array
// or map that an aggregate picks.

// keepingSign returns a key by which a sort leaves x as it is.
func keepingSign(x Expr) string {
	if isFloating(x.Type) {
		return "(" + x.SQL + " + 0)"
	}
	return sortKey(x)
}

// pickKeepingSigns returns what an aggregate picks of x, having given it the bits of any
// floats inside x.
func pickKeepingSigns(x Expr, aggregate func(value string) string) string {
	if !isNested(x.Type) || !x.Type.Contains(types.Float) && !x.Type.Contains(types.Double) {
		return aggregate(x.SQL)
	}
	asBits := ducksql.TypeWith(x.Type, func(t types.Type) string {
		if isFloating(t) {
			return "BIT"
		}
		return ducksql.Type(t)
	})
	return as(aggregate("CAST("+as(x.SQL, x.Type)+" AS "+asBits+")"), x.Type)
}
