package bind

import (
	"strconv"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// selectBlock binds a SELECT with the ORDER BY that follows it, which sees its inputs.
func (e environment) selectBlock(n *syntax.Select, order []syntax.SortKey) result {
	e.targets = nil
	firstScan := len(e.scans)
	var from source
	var input string
	if n.From != nil {
		from = e.relation(n.From)
		input = " FROM " + from.sql
	}
	scans := e.scans[firstScan:]
	s := e.over(from.columns)
	s.windows = n.Windows
	if n.Where != nil {
		where := s.condition(n.Where, "WHERE", manyRows)
		restrict(scans, where)
		input += " WHERE " + where.SQL
	}

	s.group = s.groupBy(n)
	outputs := s.outputs(n.Items)
	values := slice.Map(outputs, func(c column) Expr { return c.Expr })
	s.aliases = slice.Map(outputs, func(c column) column {
		c.qualifier = nil
		return c
	})
	s.aliasesFirst = func(x Expr) bool { return s.group.active() && s.group.key(x) < 0 }
	var filters string
	if n.Having != nil {
		s.group.explicit = true
		having := s.condition(n.Having, "HAVING", usesWindow|usesGenerator)
		values, filters = append(values, having), " WHERE "+having.SQL
	}
	if n.Qualify != nil {
		qualify := s.condition(n.Qualify, "QUALIFY", usesGenerator)
		values, filters = append(values, qualify), filters+" QUALIFY "+qualify.SQL
	}
	sorting := s.orderBy(order, n.Distinct)
	used := s.checkBlock(append(values, slice.Map(sorting, func(item sortItem) Expr { return item.Expr })...))
	if n.Qualify != nil && used&usesWindow == 0 {
		fail(errMisplaced, n.Qualify.Position(), "QUALIFY needs a window function; use WHERE instead")
	}

	if s.group.active() {
		input = " FROM " + s.group.sql(input)
	}
	keyword := "SELECT "
	if n.Distinct {
		checkDistinct(outputs, "DISTINCT")
		keyword = "SELECT DISTINCT "
	}
	selecting := func(columns []column) string { return keyword + outputList(columns) + input + filters }
	r := result{sql: e.sorted(selecting, outputs, sorting), columns: outputs}
	for i := range outputs {
		// Otherwise a column decides which rows there are, whether or not it is read further out.
		outputs[i].relayed = outputs[i].relayed && !n.Distinct && !s.group.active()
	}
	if used&usesWindow != 0 {
		return r.sealed()
	}
	return r
}

// checkBlock checks the expressions that are evaluated after grouping.
func (s *scope) checkBlock(values []Expr) (used uses) {
	for _, x := range values {
		used |= x.uses
		switch {
		case x.loose == nil || !s.group.active():
		case len(s.group.keys) == 0:
			fail(errMissingGroupBy, x.loose.Pos, "%s is not aggregated, and there is no GROUP BY; add one, or wrap it in any_value()", x.loose)
		default:
			fail(errMissingAggregation, x.loose.Pos, "%s is neither grouped nor aggregated; add it to GROUP BY, or wrap it in any_value()", x.loose)
		}
	}
	if used&usesGenerator != 0 && used&usesWindow != 0 {
		unsupported(values[0].pos, "a generator and a window function in one SELECT")
	}
	return used
}

// outputs binds a select list. An alias is visible to the items after it.
func (s *scope) outputs(items []syntax.Expr) []column {
	var outputs []column
	s.aliases = nil
	generated := false
	for _, item := range items {
		var names []string
		if named, ok := item.(*syntax.Aliased); ok {
			item, names = named.X, named.Names
		}
		var columns []column
		if star, ok := item.(*syntax.Star); ok && names == nil {
			columns = s.star(star)
		} else if call, ok := item.(*syntax.Call); ok && isGenerator(call.Name) {
			if generated {
				unsupported(call.Pos, "a second generator in one SELECT")
			}
			columns, generated = s.generate(call, false), true
		} else {
			columns = []column{{Expr: s.bind(item)}}
			if names == nil {
				columns[0].name = outputName(item)
			}
		}
		for i := range columns {
			columns[i].relayed = isReference(item)
		}
		columns = result{columns: columns}.renamed(names, item.Position()).columns
		outputs = append(outputs, columns...)
		if names != nil {
			s.aliases = append(s.aliases, columns...)
		}
	}
	return outputs
}

func isReference(item syntax.Expr) bool {
	switch item.(type) {
	case *syntax.Column, *syntax.Star:
		return true
	}
	return false
}

// ordinal returns n if the node is the literal n, which names an output.
func ordinal(node syntax.Expr) (int, bool) {
	l, ok := node.(*syntax.Literal)
	if !ok || l.Type.Kind != types.Integer {
		return 0, false
	}
	return must(strconv.Atoi(l.Text)), true
}
