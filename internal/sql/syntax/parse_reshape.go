package syntax

import (
	"slices"
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// Pivot is Input PIVOT (Aggregates FOR Columns IN (Values)). Aggregates and values may have aliases.
type Pivot struct {
	Pos
	Input                       Relation
	Aggregates, Columns, Values []Expr
	Alias                       Alias
}

// reshaped reads any PIVOT and UNPIVOT clauses after a relation.
func (p *parser) reshaped(input Relation) Relation {
	defer p.restore(p.depth)
	for pos := p.pos(); input != nil; pos = p.pos() {
		switch p.acceptAny("PIVOT", "UNPIVOT") {
		case "PIVOT":
			input = p.pivot(pos, input)
		case "UNPIVOT":
			input = p.unpivot(pos, input)
		default:
			return input
		}
		p.descend()
	}
	return nil
}

func (p *parser) pivot(pos Pos, input Relation) Relation {
	pivot := &Pivot{Pos: pos, Input: input}
	p.expect("(")
	pivot.Aggregates = commaList(p, func() Expr {
		x := p.expr()
		if p.at(",") || p.at("FOR") {
			return x
		}
		p.accept("AS")
		return &Aliased{Pos: x.Position(), X: x, Names: []string{p.identifier()}}
	})
	p.expect("FOR")
	pivot.Columns = slice.Map(p.oneOrList(), func(name Name) Expr { return &Column{Name: name} })
	p.expect("IN")
	pivot.Values = parenList(p, p.aliased)
	p.expect(")")
	pivot.Alias = p.alias()
	return pivot
}

func (p *parser) oneOrList() []Name {
	if p.at("(") {
		return parenList(p, p.name)
	}
	return []Name{p.name()}
}

// unpivot gives the query that the clause stands for:
//
//	SELECT * EXCEPT (a, b) FROM input LATERAL VIEW inline(array(struct('a', a), struct('b', b))) AS title, value
func (p *parser) unpivot(pos Pos, input Relation) Relation {
	keepsNulls := p.acceptAny("INCLUDE NULLS", "EXCLUDE NULLS") == "INCLUDE NULLS"
	p.expect("(")
	values := slice.Map(p.oneOrList(), Name.Last)
	p.expect("FOR")
	outputs := append([]string{p.identifier()}, values...)
	p.expect("IN")
	star := &Star{Pos: pos}
	rows := parenList(p, func() Expr {
		columns := p.oneOrList()
		if len(columns) != len(values) {
			p.fail(ErrSyntax, columns[0].Pos, "each item of UNPIVOT needs %d columns, one for each of its values", len(values))
		}
		title := strings.Join(slice.Map(columns, Name.Last), "_")
		if p.accept("AS") || p.isIdentifier(0) {
			title = p.identifier()
		}
		fields := []Expr{stringLiteral(pos, outputs[0]), stringLiteral(pos, title)}
		for i, name := range columns {
			fields = append(fields, stringLiteral(pos, values[i]), &Column{Name: name})
			if !slices.ContainsFunc(star.Except, func(other Name) bool { return strings.EqualFold(other.String(), name.String()) }) {
				star.Except = append(star.Except, name)
			}
		}
		return call(pos, "named_struct", fields...)
	})
	p.expect(")")

	const made = "unpivoted rows"
	block := &Select{Pos: pos, Items: []Expr{star}, From: &LateralView{
		Pos: pos, Input: input, Call: call(pos, "inline", call(pos, "array", rows...)), Alias: Alias{Name: made, Columns: outputs},
	}}
	if !keepsNulls {
		block.Where = &Logical{Pos: pos, Op: "OR", Terms: slice.Map(values, func(name string) Expr {
			return &IsNull{Pos: pos, Not: true, X: &Column{Name: Name{Pos: pos, Parts: []string{made, name}}}}
		})}
	}
	return &Derived{Pos: pos, Query: &Query{Pos: pos, Body: block}, Alias: p.alias()}
}

// sample reads what follows TABLESAMPLE, and gives the query that it stands for.
func (p *parser) sample(input Relation) *Query {
	pos, block := p.pos(), selectAll(input)
	q := &Query{Pos: pos, Body: block}
	keepShare := func(part, whole Expr) {
		block.Where = &Binary{Pos: pos, Op: "<", Left: call(pos, "rand"), Right: &Binary{Pos: pos, Op: "/", Left: part, Right: whole}}
	}
	p.expect("(")
	if p.accept("BUCKET") {
		part := p.value()
		p.expect("OUT OF")
		keepShare(part, p.value())
	} else if size := p.value(); p.accept("ROWS") {
		q.Limit = size
	} else {
		p.expect("PERCENT")
		keepShare(size, &Literal{Pos: pos, Type: types.Of(types.Integer), Text: "100"})
	}
	p.expect(")")
	p.refuse("for the same rows each time, filter by a hash, as in WHERE pmod(hash(id), 100) < 10", "REPEATABLE")
	return q
}
