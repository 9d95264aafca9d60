package syntax

import (
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

func (p *parser) expr() Expr {
	defer p.restore(p.depth)
	p.descend()
	return p.logical("OR", func() Expr { return p.logical("AND", p.negation) })
}

func (p *parser) logical(op string, term func() Expr) Expr {
	first := term()
	if !p.at(op) {
		return first
	}
	terms := []Expr{first}
	for p.accept(op) {
		terms = append(terms, term())
	}
	return &Logical{Pos: first.Position(), Op: op, Terms: terms}
}

func (p *parser) negation() Expr {
	if word := p.keyword(0); word != "NOT" && word != "!" {
		return p.predicate()
	}
	defer p.restore(p.depth)
	p.descend()
	return &Unary{Pos: p.take().Pos, Op: "NOT", X: p.negation()}
}

func negateIf(not bool, x Expr) Expr {
	if not {
		return &Unary{Pos: x.Position(), Op: "NOT", X: x}
	}
	return x
}

func call(pos Pos, name string, args ...Expr) *Call { return &Call{Pos: pos, Name: name, Args: args} }

func stringLiteral(pos Pos, text string) *Literal {
	return &Literal{Pos: pos, Type: types.Of(types.String), Text: text}
}

func isPredicateWord(word string) bool {
	switch word {
	case "BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP":
		return true
	}
	return false
}

func (p *parser) predicate() Expr {
	x := p.value()
	if p.accept("IS") {
		return p.is(x)
	}
	not := p.at("NOT") && isPredicateWord(p.keyword(1))
	if not {
		p.take()
	} else if !isPredicateWord(p.keyword(0)) {
		return x
	}
	switch pos, word := x.Position(), p.take().text; word {
	case "BETWEEN":
		low := p.value()
		p.expect("AND")
		return negateIf(not, call(pos, "between", x, low, p.value()))
	case "IN":
		if p.at("(") && p.atQuery(1) {
			return negateIf(not, &In{Pos: pos, X: x, Query: parenthesized(p, p.query)})
		}
		return negateIf(not, &In{Pos: pos, X: x, List: parenList(p, p.expr)})
	case "RLIKE", "REGEXP":
		return negateIf(not, call(pos, "rlike", x, p.value()))
	default:
		return p.like(x, strings.ToLower(word), not)
	}
}

func (p *parser) like(x Expr, function string, not bool) Expr {
	pos := x.Position()
	if p.at("ANY (") || p.at("SOME (") || p.at("ALL (") {
		all := &Logical{Pos: pos, Op: "OR"}
		if p.take().text == "ALL" {
			all.Op = "AND"
		}
		for _, pattern := range parenList(p, p.expr) {
			all.Terms = append(all.Terms, negateIf(not, call(pos, function, x, pattern)))
		}
		return all
	}
	match := call(pos, function, x, p.value())
	if p.accept("ESCAPE") {
		match.Args = append(match.Args, stringLiteral(p.pos(), p.text()))
	}
	return negateIf(not, match)
}

func (p *parser) is(x Expr) Expr {
	pos, not := x.Position(), p.accept("NOT")
	switch word := p.expect("NULL", "UNKNOWN", "TRUE", "FALSE", "DISTINCT FROM"); word {
	case "NULL", "UNKNOWN":
		return &IsNull{Pos: pos, X: x, Not: not}
	case "DISTINCT FROM":
		return negateIf(!not, &Binary{Pos: pos, Op: "<=>", Left: x, Right: p.value()})
	default:
		truth := &Literal{Pos: pos, Type: types.Of(types.Boolean), Text: strings.ToLower(word)}
		return negateIf(not, &Binary{Pos: pos, Op: "<=>", Left: x, Right: truth})
	}
}

// operator returns the binary operator that comes next, how tightly it binds, and
// how many tokens it has. Shifts are several, as >> also closes nested types.
func (p *parser) operator() (op string, power, tokens int) {
	switch op = p.keyword(0); op {
	case "<", ">":
		tokens = 1
		for tokens < 3 && p.keyword(tokens) == op && p.peek(tokens).start == p.peek(tokens-1).end {
			tokens++
		}
		if tokens > 1 {
			return strings.Repeat(op, tokens), 5, tokens
		}
		return op, 1, 1
	case "=", "<=>", "<=", ">=", "<>", "!=":
		return op, 1, 1
	case "==":
		return "=", 1, 1
	case "!<":
		return ">=", 1, 1
	case "!>":
		return "<=", 1, 1
	case "|":
		return op, 2, 1
	case "^":
		return op, 3, 1
	case "&":
		return op, 4, 1
	case "+", "-", "||":
		return op, 6, 1
	case "*", "/", "%", "DIV":
		return strings.ToLower(op), 7, 1
	}
	return "", 0, 0
}

// value reads an expression without predicates, AND, OR or NOT.
func (p *parser) value() Expr { return p.binary(0) }

func (p *parser) binary(weakest int) Expr {
	defer p.restore(p.depth)
	x := p.unary()
	for {
		op, power, tokens := p.operator()
		if power <= weakest {
			return x
		}
		for range tokens {
			p.take()
		}
		p.descend()
		differs := op == "<>" || op == "!="
		if differs {
			op = "="
		}
		x = negateIf(differs, &Binary{Pos: x.Position(), Op: op, Left: x, Right: p.binary(power)})
	}
}

func (p *parser) unary() Expr {
	defer p.restore(p.depth)
	switch op := p.keyword(0); {
	case op == "-" && p.peek(1).kind == numberToken:
		return p.postfix(p.number(p.take().Pos, "-"))
	case op == "-" || op == "+" || op == "~":
		p.descend()
		return &Unary{Pos: p.take().Pos, Op: op, X: p.unary()}
	}
	return p.postfix(p.primary())
}

func (p *parser) postfix(x Expr) Expr {
	for pos := x.Position(); ; p.descend() {
		switch p.keyword(0) {
		case "[":
			p.take()
			x = &Index{Pos: pos, X: x, Key: p.expr()}
			p.expect("]")
		case ".":
			p.take()
			x = &Member{Pos: pos, X: x, Name: p.identifier()}
		case "::":
			p.take()
			x = &Cast{Pos: pos, X: x, Type: p.dataType()}
		case "?":
			p.expect("? ::")
			x = &Cast{Pos: pos, X: x, Type: p.dataType(), Try: true}
		case ":":
			p.take()
			steps := p.path()
			x = &Path{Pos: pos, X: x, Path: spellPath(steps), Steps: steps}
		case "COLLATE":
			p.refuse(insteadOfCollate, "COLLATE")
		default:
			return x
		}
	}
}

func (p *parser) path() (steps []Step) {
	if !p.at("[") {
		steps = append(steps, Step{NameStep, p.identifier()})
	}
	for {
		switch p.acceptAny(".", "[ * ]", "[") {
		case ".":
			steps = append(steps, Step{NameStep, p.identifier()})
		case "[ * ]":
			steps = append(steps, Step{StarStep, "*"})
		case "[":
			if p.atString() {
				steps = append(steps, Step{StringStep, p.text()})
			} else {
				_, index := withText(p, p.integer)
				steps = append(steps, Step{IndexStep, index})
			}
			p.expect("]")
		default:
			return steps
		}
	}
}

func spellPath(steps []Step) string {
	return "$" + strings.Join(slice.Map(steps, func(s Step) string {
		switch {
		case s.Kind == IndexStep || s.Kind == StarStep:
			return "[" + s.Text + "]"
		case QuoteName(s.Text) == s.Text:
			return "." + s.Text
		}
		return "['" + s.Text + "']"
	}), "")
}

// aliased reads an expression with an optional alias.
func (p *parser) aliased() Expr {
	x := p.expr()
	switch explicit := p.accept("AS"); {
	case explicit && p.at("("):
		return &Aliased{Pos: x.Position(), X: x, Names: p.identifiers()}
	case explicit || p.atBareAlias():
		return &Aliased{Pos: x.Position(), X: x, Names: []string{p.identifier()}}
	}
	return x
}

func (p *parser) sortKey() SortKey {
	key := SortKey{X: p.expr()}
	key.Descending = p.acceptAny("ASC", "DESC") == "DESC"
	key.NullsFirst = !key.Descending
	if p.accept("NULLS") {
		key.NullsFirst = p.expect("FIRST", "LAST") == "FIRST"
	}
	return key
}

func (p *parser) window() *Window {
	if !p.accept("(") {
		return &Window{Name: p.identifier()}
	}
	w := &Window{}
	if p.isIdentifier(0) && p.keyword(1) == ")" {
		w.Name = p.identifier()
	}
	if p.acceptAny("PARTITION BY", "DISTRIBUTE BY") != "" {
		w.PartitionBy = commaList(p, p.expr)
	}
	if p.acceptAny("ORDER BY", "SORT BY") != "" {
		w.OrderBy = commaList(p, p.sortKey)
	}
	if unit := p.acceptAny("ROWS", "RANGE"); unit != "" {
		between := p.accept("BETWEEN")
		w.Frame = &Frame{Unit: unit, Start: p.bound(), End: Bound{Side: "CURRENT ROW"}}
		if between {
			p.expect("AND")
			w.Frame.End = p.bound()
		}
	}
	p.expect(")")
	return w
}

func (p *parser) bound() Bound {
	if p.accept("CURRENT ROW") {
		return Bound{Side: "CURRENT ROW"}
	}
	var b Bound
	if !p.accept("UNBOUNDED") {
		b.Offset = p.expr()
	}
	b.Side = p.expect("PRECEDING", "FOLLOWING")
	return b
}
