package bind

import (
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// A PIVOT is bound as a SELECT with GROUP BY, which is made of these nodes as well as the parser's.
type (
	// boundRelation is an item of FROM that has been bound.
	boundRelation struct {
		syntax.Pos
		source
	}
	// pivotCell is an expression whose aggregates take only the rows of one pivot value.
	pivotCell struct {
		syntax.Pos
		aggregate, holds syntax.Expr
		// isSparse makes it NULL where there are no such rows, even if it counts.
		isSparse bool
	}
)

func (e environment) pivot(n *syntax.Pivot) source {
	input := e.relation(n.Input)
	rest, aggregates := e.pivotInputs(n, input)
	// Spark has two plans, and picks by the aggregates' types. They differ in what an empty cell holds.
	isSparse := !slices.ContainsFunc(aggregates, func(c column) bool { return !isNumeric(c.Type) && c.Type.Kind != types.Boolean })

	block := &syntax.Select{Pos: n.Pos, From: &boundRelation{n.Pos, input}, GroupBy: &syntax.GroupBy{}}
	for _, c := range rest {
		key := &syntax.Column{Name: syntax.Name{Pos: n.Pos, Parts: append(slices.Clone(c.qualifier), c.name)}}
		block.Items = append(block.Items, key)
		block.GroupBy.Items = append(block.GroupBy.Items, syntax.Grouping{Sets: [][]syntax.Expr{{key}}})
	}
	for _, value := range n.Values {
		holds, title := e.pivotValue(n, value)
		for i, aggregate := range n.Aggregates {
			name := title
			if len(aggregates) > 1 {
				name += "_" + aggregates[i].name
			}
			cell := &pivotCell{Pos: n.Pos, aggregate: unaliased(aggregate), holds: holds, isSparse: isSparse}
			block.Items = append(block.Items, &syntax.Aliased{Pos: n.Pos, X: cell, Names: []string{name}})
		}
	}
	return e.derive(e.selectBlock(block, nil), nil)
}

// pivotInputs returns the columns that the clause does not name, which group the rows, and its aggregates.
func (e environment) pivotInputs(n *syntax.Pivot, input source) (rest, aggregates []column) {
	rest = slices.DeleteFunc(slices.Clone(input.columns), func(c column) bool { return c.hidden || c.unstarred })
	s := e.over(input.columns)
	s.onUse = func(used column) { rest = slices.DeleteFunc(rest, func(c column) bool { return c.id == used.id }) }
	s.bindAll(n.Columns)
	aggregates = s.outputs(n.Aggregates)
	for _, c := range aggregates {
		if c.uses&usesAggregate == 0 || c.loose != nil {
			fail(fault.Class{Name: "AGGREGATE_FUNCTION_REQUIRED_FOR_PIVOT", State: "42803"}, c.pos, "PIVOT needs an aggregate, such as sum(amount), before FOR")
		}
	}
	return rest, aggregates
}

// pivotValue returns the condition for the rows of one value, and the name of its column.
func (e environment) pivotValue(n *syntax.Pivot, value syntax.Expr) (holds syntax.Expr, title string) {
	parts := []syntax.Expr{unaliased(value)}
	if tuple, ok := parts[0].(*syntax.Call); ok && tuple.Name == syntax.Tuple {
		parts = tuple.Args
	}
	if len(parts) != len(n.Columns) {
		fail(fault.Class{Name: "PIVOT_VALUE_DATA_TYPE_MISMATCH", State: "42K09"}, value.Position(), "each value of PIVOT needs %d parts, one for each column", len(n.Columns))
	}
	all := &syntax.Logical{Pos: n.Pos, Op: "AND"}
	for i, part := range parts {
		all.Terms = append(all.Terms, &syntax.Binary{Pos: n.Pos, Op: "<=>", Left: n.Columns[i], Right: part})
	}
	texts := slice.Map(parts, func(part syntax.Expr) string {
		text := e.fold(cast(e.root().over(nil).bind(part), stringType))
		if text.isNull() {
			return "null"
		}
		return text.text
	})
	switch named, isNamed := value.(*syntax.Aliased); {
	case isNamed:
		return all, named.Names[0]
	case len(texts) > 1:
		return all, "{" + strings.Join(texts, ", ") + "}"
	}
	return all, texts[0]
}

func unaliased(node syntax.Expr) syntax.Expr {
	if named, ok := node.(*syntax.Aliased); ok {
		return named.X
	}
	return node
}

func (s *scope) pivotCell(n *pivotCell) Expr {
	s.pivoted = n.holds
	defer func() { s.pivoted = nil }()
	x := s.bind(n.aggregate)
	if !n.isSparse {
		return x
	}
	rows := s.bind(&syntax.Call{Pos: n.Pos, Name: "count", Args: []syntax.Expr{&syntax.Star{Pos: n.Pos}}})
	return Expr{SQL: "CASE WHEN " + rows.SQL + " > 0 THEN " + x.SQL + " END", Type: x.Type, Nullable: true}
}
