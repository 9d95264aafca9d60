package bind

import (
	"slices"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/syntax"
)

// grouping is the aggregation of a SELECT. It becomes a subquery whose columns are
// the keys and then the aggregates, and the rest of the SELECT reads those.
type grouping struct {
	alias      string
	explicit   bool // there is a GROUP BY or HAVING
	hasSets    bool
	clause     []string
	keys       []Expr
	aggregates []Expr
}

func (g *grouping) active() bool { return g.explicit || len(g.aggregates) > 0 }

func (g *grouping) key(x Expr) int {
	return slices.IndexFunc(g.keys, func(key Expr) bool { return key.id == x.id })
}

// grouped replaces an expression that is a key by the key's column.
func (s *scope) grouped(x Expr) Expr {
	if s.group == nil || s.inAggregate || x.uses == 0 {
		return x
	}
	i := s.group.key(x)
	if i < 0 {
		return x
	}
	return Expr{
		SQL: s.group.alias + "." + ducksql.Column(i), Type: x.Type, Nullable: x.Nullable || s.group.hasSets,
		chars: x.chars, pos: x.pos, traits: traits{id: x.id, uses: usesColumn},
	}
}

// add moves an aggregate into the subquery, and returns its column.
func (g *grouping) add(x Expr) string {
	i := slices.IndexFunc(g.aggregates, func(other Expr) bool { return other.SQL == x.SQL })
	if i < 0 {
		i, g.aggregates = len(g.aggregates), append(g.aggregates, x)
	}
	return g.alias + "." + ducksql.Column(len(g.keys)+i)
}

func (g *grouping) sql(input string) string {
	columns := slice.Map(slices.Concat(g.keys, g.aggregates), func(x Expr) column { return column{Expr: x} })
	if len(g.aggregates) == 0 {
		columns = append(columns, column{Expr: Expr{SQL: "count(*)"}})
	}
	if g.clause != nil {
		input += " GROUP BY " + commas(g.clause)
	}
	if g.hasSets {
		input += " HAVING count(*) > 0" // Spark gives no grand total for no rows
	}
	return "(" + selectList(columns) + input + ") AS " + g.alias
}

func (s *scope) groupBy(n *syntax.Select) *grouping {
	g := &grouping{alias: s.newName("g"), explicit: n.GroupBy != nil}
	if n.GroupBy == nil {
		return g
	}
	var outputs []column
	ungroupedOutputs := func() []column {
		if outputs == nil {
			outputs = s.outputs(n.Items)
		}
		return outputs
	}
	if n.GroupBy.All {
		for _, c := range ungroupedOutputs() {
			if c.uses&usesAggregate == 0 {
				g.clause = append(g.clause, g.addKey(c.Expr))
			}
		}
	}
	for _, item := range n.GroupBy.Items {
		sets := slice.Map(item.Sets, func(set []syntax.Expr) string {
			return "(" + commas(slice.Map(set, func(node syntax.Expr) string { return g.addKey(s.groupKey(node, ungroupedOutputs)) })) + ")"
		})
		if item.Kind == "" {
			g.clause = append(g.clause, sets[0])
		} else {
			g.clause, g.hasSets = append(g.clause, item.Kind+" ("+commas(sets)+")"), true
		}
	}
	return g
}

func (g *grouping) addKey(x Expr) string {
	forbid(x, manyRows, errGroupByAggregate, "GROUP BY")
	checkDistinct([]column{{Expr: x}}, "GROUP BY")
	if i := g.key(x); i >= 0 {
		return g.keys[i].SQL
	}
	g.keys = append(g.keys, x)
	return x.SQL
}

// groupKey binds a key, which may be the position or alias of an output.
func (s *scope) groupKey(node syntax.Expr, outputs func() []column) Expr {
	if n, ok := ordinal(node); ok {
		if n < 1 || n > len(outputs()) {
			fail(errGroupByPosition, node.Position(), "GROUP BY %d is outside the select list, which has %d columns", n, len(outputs()))
		}
		return outputs()[n-1].Expr
	}
	if c, ok := node.(*syntax.Column); ok {
		if _, n := find(c.Name, s.inputs); n > 0 {
			return s.bind(node)
		}
	}
	x, err := catch(func() Expr { return s.over(s.columns).bind(node) })
	if err != nil {
		outputs() // makes the aliases visible
		return s.bind(node)
	}
	return x
}

// groupingBits is grouping_id: a bit for each key, set where the row sums over it.
func groupingBits(c *call) string {
	if c.group == nil {
		return "0" // only the first look at the select list, for GROUP BY
	}
	keys := c.args
	if len(keys) == 0 {
		keys = c.group.keys
	}
	if !c.group.hasSets {
		fail(errGrouping, c.node.Pos, "%s needs GROUP BY with ROLLUP, CUBE or GROUPING SETS", c.node.Name)
	}
	return "grouping(" + commas(slice.Map(keys, func(x Expr) string {
		i := c.group.key(x)
		if i < 0 {
			fail(errGrouping, c.node.Pos, "%s takes only the keys of a ROLLUP, CUBE or GROUPING SETS", c.node.Name)
		}
		return c.group.keys[i].SQL
	})) + ")"
}
