package syntax

import (
	"encoding/hex"
	"strconv"
	"strings"

	"tarn/internal/ground/types"
)

func (p *parser) primary() Expr {
	pos := p.pos()
	switch p.peek(0).kind {
	case numberToken:
		return p.number(pos, "")
	case stringToken:
		return stringLiteral(pos, p.text())
	case wordToken:
		if x := p.keywordExpr(pos); x != nil {
			return x
		}
		return p.reference()
	case quotedToken:
		return p.reference()
	}
	switch {
	case p.atParameter():
		return p.parameter()
	case p.at("*"):
		return p.star(pos, nil)
	case !p.at("("):
		p.expected("an expression")
	case p.atQuery(1):
		return &Subquery{Pos: pos, Query: parenthesized(p, p.query)}
	}
	return p.parenthesizedExpr(pos)
}

// parenthesizedExpr reads (x), a tuple, or a subquery that starts with a parenthesis.
func (p *parser) parenthesizedExpr(pos Pos) Expr {
	p.take()
	items := commaList(p, p.aliased)
	if first, ok := items[0].(*Subquery); ok && len(items) == 1 && !p.at(")") {
		items[0] = &Subquery{Pos: pos, Query: p.finishQuery(&Query{Pos: pos}, first.Query)}
	}
	p.expect(")")
	if _, named := items[0].(*Aliased); len(items) == 1 && !named {
		return items[0]
	}
	return call(pos, Tuple, items...)
}

// Tuple is the name of the call that (a, b) stands for. No function has this name.
const Tuple = ""

func (p *parser) number(pos Pos, sign string) *Literal {
	text := p.take().text
	digits := strings.TrimRight(text, "LSYFBD")
	suffix := text[len(digits):]
	literal := &Literal{Pos: pos, Text: sign + digits}
	fits := func(kind types.Kind, bits int) bool {
		n, err := strconv.ParseInt(literal.Text, 10, bits)
		if err == nil {
			literal.Type, literal.Text = types.Of(kind), strconv.FormatInt(n, 10)
		}
		return err == nil
	}
	fitsFloat := func(kind types.Kind, bits int) bool {
		_, err := strconv.ParseFloat(literal.Text, bits)
		literal.Type = types.Of(kind)
		return err == nil
	}
	ok := true
	switch {
	case suffix == "Y":
		ok = fits(types.Byte, 8)
	case suffix == "S":
		ok = fits(types.Short, 16)
	case suffix == "L":
		ok = fits(types.Long, 64)
	case suffix == "F":
		ok = fitsFloat(types.Float, 32)
	case suffix == "D" || suffix == "" && strings.Contains(digits, "E"):
		ok = fitsFloat(types.Double, 64)
	case suffix == "BD" || strings.Contains(digits, ".") || !fits(types.Integer, 32) && !fits(types.Long, 64):
		return p.decimal(pos, sign, digits)
	}
	if !ok {
		p.fail(ErrNumberRange, pos, "the number %.50s is out of range for its type; use a wider type", sign+text)
	}
	return literal
}

func (p *parser) decimal(pos Pos, sign, text string) *Literal {
	mantissa, exponent, _ := strings.Cut(text, "E")
	integer, fraction, _ := strings.Cut(mantissa, ".")
	shift, _ := strconv.ParseInt(exponent, 10, 8) // an overflow gives the limit, which is refused below
	digits, scale := strings.TrimLeft(integer+fraction, "0"), len(fraction)-int(shift)
	if scale < 0 {
		digits, scale = digits+strings.Repeat("0", -scale), 0
	}
	precision := max(len(digits), scale, 1)
	if precision > MaxPrecision {
		p.fail(ErrPrecision, pos, "the number has more than %d digits; add the suffix D to make it a DOUBLE", MaxPrecision)
	}
	if digits == "" {
		sign = ""
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	if point := len(digits) - scale; scale > 0 {
		digits = digits[:point] + "." + digits[point:]
	}
	return &Literal{Pos: pos, Type: types.DecimalOf(precision, scale), Text: sign + digits}
}

// keywordExpr returns nil if the word that comes next is only a name.
func (p *parser) keywordExpr(pos Pos) Expr {
	beforeString := p.peek(1).kind == stringToken
	switch word := p.keyword(0); word {
	case "NULL":
		p.take()
		return &Literal{Pos: pos, Type: types.Of(types.Void)}
	case "TRUE", "FALSE":
		p.take()
		return &Literal{Pos: pos, Type: types.Of(types.Boolean), Text: strings.ToLower(word)}
	case "CASE":
		return p.caseExpr()
	case "DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ":
		if beforeString {
			return &Literal{Pos: pos, Type: p.dataType(), Text: p.text()}
		}
	case "X":
		if beforeString {
			return p.binaryLiteral()
		}
	case "INTERVAL":
		if beforeString || p.atAmountAndUnit(1) {
			return p.interval(p.take().Pos)
		}
	case "EXISTS":
		if p.keyword(1) == "(" && (p.atQuery(2) || p.keyword(2) == "(" && p.atQuery(3)) {
			return &Exists{Pos: p.take().Pos, Query: parenthesized(p, p.query)}
		}
	case "CAST", "TRY_CAST":
		if p.accept(word + " (") {
			cast := &Cast{Pos: pos, X: p.expr(), Try: word == "TRY_CAST"}
			p.expect("AS")
			cast.Type = p.dataType()
			p.expect(")")
			return cast
		}
	case "SELECT", "FROM", "WHERE", "HAVING", "UNION", "WHEN", "THEN", "ELSE", "AND", "OR", "AS", "ON", "JOIN":
		p.expected("an expression")
	}
	return nil
}

func (p *parser) binaryLiteral() Expr {
	pos := p.take().Pos
	digits := p.text()
	data, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
	if err != nil {
		p.fail(ErrLiteral, pos, "X'%.40s' must hold only hexadecimal digits", digits)
	}
	return &Literal{Pos: pos, Type: types.Of(types.Binary), Text: string(data)}
}

func (p *parser) caseExpr() Expr {
	c := &Case{Pos: p.take().Pos}
	if !p.at("WHEN") {
		c.Operand = p.expr()
	}
	for len(c.Whens) == 0 || p.at("WHEN") {
		p.expect("WHEN")
		condition := p.expr()
		p.expect("THEN")
		c.Whens = append(c.Whens, When{If: condition, Then: p.expr()})
	}
	if p.accept("ELSE") {
		c.Else = p.expr()
	}
	p.expect("END")
	return c
}

// reference reads a column, t.*, or a call.
func (p *parser) reference() Expr {
	name := p.name()
	switch {
	// No function takes a bare query, and one follows the condition of REPLACE ON.
	case p.at("(") && (len(name.Parts) == 1 || !p.atQuery(1)):
		return p.call(name)
	case p.at(". *"):
		p.take()
		return p.star(name.Pos, name.Parts)
	}
	return &Column{Name: name}
}

func (p *parser) star(pos Pos, qualifier []string) Expr {
	p.take()
	star := &Star{Pos: pos, Qualifier: qualifier}
	if p.at("EXCEPT (") && !p.atQuery(2) {
		p.take()
		star.Except = parenList(p, p.name)
	}
	return star
}

func (p *parser) call(name Name) *Call {
	c := call(name.Pos, strings.ToLower(name.String()))
	p.expect("(")
	if !p.at(")") {
		p.arguments(c)
	}
	c.IgnoreNulls = p.accept("IGNORE NULLS")
	p.expect(")")
	if p.accept("WITHIN GROUP") {
		p.expect("( ORDER BY")
		c.WithinGroup = commaList(p, p.sortKey)
		p.expect(")")
	}
	if p.accept("FILTER ( WHERE") {
		c.Filter = p.expr()
		p.expect(")")
	}
	if p.acceptAny("IGNORE NULLS", "RESPECT NULLS") == "IGNORE NULLS" {
		c.IgnoreNulls = true
	}
	if p.accept("OVER") {
		c.Over = p.window()
	}
	return c
}

// arguments also reads the functions whose arguments are set apart by keywords.
func (p *parser) arguments(c *Call) {
	defer p.restore(p.depth)
	p.descend()
	switch c.Name {
	case "extract":
		c.Args = []Expr{p.unitArgument()}
		p.expect("FROM")
		c.Args = append(c.Args, p.value())
	case "struct":
		c.Args = commaList(p, p.aliased)
	case "trim":
		p.trimArguments(c)
	case "position":
		c.Args = []Expr{p.value()}
		p.moreArguments(c, "IN")
	case "substring", "substr":
		c.Args = []Expr{p.expr()}
		p.moreArguments(c, "FROM", "FOR")
	case "overlay":
		c.Args = []Expr{p.expr()}
		p.moreArguments(c, "PLACING", "FROM", "FOR")
	default:
		c.Distinct = p.keyword(1) != ")" && p.acceptAny("DISTINCT", "ALL") == "DISTINCT"
		c.Args = commaList(p, p.argument)
		unitFirst(c)
	}
}

// unitFirst turns the bare unit in timestampadd(DAY, ...) and its kin into a string.
func unitFirst(c *Call) {
	unit, ok := c.Args[0].(*Column)
	if !ok || len(c.Args) != 3 {
		return
	}
	switch c.Name {
	case "timestampadd", "dateadd", "date_add":
		c.Name, c.Args[0] = "timestampadd", stringLiteral(unit.Pos, unit.String())
	case "timestampdiff", "datediff", "date_diff", "timediff":
		c.Name, c.Args[0] = "timestampdiff", stringLiteral(unit.Pos, unit.String())
	}
}

func (p *parser) unitArgument() Expr {
	if p.atString() {
		return stringLiteral(p.pos(), p.text())
	}
	return stringLiteral(p.pos(), p.identifier())
}

func (p *parser) moreArguments(c *Call, keywords ...string) {
	for _, keyword := range keywords {
		if p.accept(keyword) {
			c.Args = append(c.Args, p.value())
		}
	}
	for p.accept(",") {
		c.Args = append(c.Args, p.expr())
	}
}

// trimArguments gives trim, ltrim or rtrim of ([characters,] text).
func (p *parser) trimArguments(c *Call) {
	switch p.acceptAny("BOTH", "LEADING", "TRAILING") {
	case "LEADING":
		c.Name = "ltrim"
	case "TRAILING":
		c.Name = "rtrim"
	}
	if !p.at("FROM") {
		c.Args = []Expr{p.expr()}
	}
	p.moreArguments(c, "FROM")
}

func (p *parser) argument() Expr {
	pos := p.pos()
	switch {
	case p.isIdentifier(0) && p.keyword(1) == "=>":
		name := p.identifier()
		p.take()
		return &NamedArg{Pos: pos, Name: name, X: p.expr()}
	case p.atLambda():
		lambda := &Lambda{Pos: pos, Params: looseList(p, p.identifier)}
		p.expect("->")
		lambda.Body = p.expr()
		return lambda
	}
	return p.expr()
}

func (p *parser) atLambda() bool {
	if !p.at("(") {
		return p.isIdentifier(0) && p.keyword(1) == "->"
	}
	for n := 1; n <= 5 && p.isIdentifier(n); n += 2 {
		if p.keyword(n+1) != "," {
			return p.keyword(n+1) == ")" && p.keyword(n+2) == "->"
		}
	}
	return false
}
