package syntax

import (
	"slices"

	"tarn/internal/ground/types"
)

// The objects that only a session has.
const (
	VariableObject          Object = "TEMPORARY VARIABLE"
	TemporaryFunctionObject Object = "TEMPORARY FUNCTION"
)

type (
	// Declare is DECLARE VARIABLE. Type is nil if it is left to the value.
	Declare struct {
		Pos
		Name    Name
		Replace bool
		Type    *types.Type
		Value   Expr
	}
	// SetVariables gives variables the columns of a query's one row.
	SetVariables struct {
		Pos
		Names []Name
		Query *Query
	}
	// Execute is EXECUTE IMMEDIATE. Arguments have aliases if the statement's markers have names.
	Execute struct {
		Pos
		Text      Expr
		Into      []Name
		Arguments []Expr
	}
	// Compound is BEGIN ... END, whose statements commit one by one.
	Compound struct {
		Pos
		Statements []Statement
	}
	// If is IF ... END IF. An ELSEIF is an If within Else.
	If struct {
		Pos
		Condition  Expr
		Then, Else []Statement
	}
	// While is WHILE ... END WHILE.
	While struct {
		Pos
		Condition Expr
		Body      []Statement
	}
)

// scriptStatement reads a statement that has to do with variables or scripts, if one comes next.
func (p *parser) scriptStatement(pos Pos) Statement {
	switch {
	case p.at("BEGIN") && startsCompound(*p.peek(1)):
		p.take()
		block := &Compound{Pos: pos, Statements: p.steps("END")}
		p.expect("END")
		return block
	case p.accept("DECLARE"):
		return p.declare(pos)
	case p.acceptAny("SET VAR", "SET VARIABLE") != "":
		return p.setVariables(pos)
	case p.accept("EXECUTE IMMEDIATE"):
		return p.execute(pos)
	}
	switch p.acceptAny("DROP TEMPORARY VARIABLE", "DROP TEMPORARY FUNCTION") {
	case "DROP TEMPORARY VARIABLE":
		return &Drop{Pos: pos, Object: VariableObject, IfExists: p.accept("IF EXISTS"), Name: p.name()}
	case "DROP TEMPORARY FUNCTION":
		return &Drop{Pos: pos, Object: TemporaryFunctionObject, IfExists: p.accept("IF EXISTS"), Name: p.name()}
	}
	return nil
}

// startsCompound reports whether the token after BEGIN makes it a block, and no transaction.
func startsCompound(next token) bool {
	return next.kind == wordToken && next.text != "TRANSACTION" && next.text != "WORK" && next.text != "ATOMIC"
}

func (p *parser) declare(pos Pos) Statement {
	p.refuse("a script stops at its first error", "EXIT HANDLER", "CONTINUE HANDLER")
	s := &Declare{Pos: pos, Replace: p.accept("OR REPLACE"), Value: &Literal{Pos: pos, Type: types.Of(types.Void)}}
	p.acceptAny("VARIABLE", "VAR")
	s.Name = p.name()
	if !p.at("DEFAULT") && !p.at("=") {
		s.Type = new(Stored(p.dataType()))
	}
	if p.acceptAny("DEFAULT", "=") != "" {
		s.Value = p.expr()
	}
	return s
}

func (p *parser) setVariables(pos Pos) Statement {
	s := &SetVariables{Pos: pos}
	if p.at("(") {
		s.Names = parenList(p, p.name)
		p.expect("=")
		s.Query = parenthesized(p, p.query)
		return s
	}
	s.Query = Selecting(commaList(p, func() Expr {
		s.Names = append(s.Names, p.name())
		p.expect("=")
		return p.expr()
	})...)
	return s
}

// Selecting returns the query whose one row has these values.
func Selecting(values ...Expr) *Query {
	pos := values[0].Position()
	return &Query{Pos: pos, Body: &Select{Pos: pos, Items: values}}
}

func (p *parser) execute(pos Pos) Statement {
	s := &Execute{Pos: pos, Text: p.expr()}
	if p.accept("INTO") {
		s.Into = commaList(p, p.name)
	}
	if p.accept("USING (") {
		s.Arguments = commaList(p, p.aliased)
		p.expect(")")
	} else if p.accept("USING") {
		s.Arguments = commaList(p, p.aliased)
	}
	return s
}

// steps reads the statements of a script, up to one of the words that end them.
func (p *parser) steps(ends ...string) (statements []Statement) {
	defer p.restore(p.depth)
	p.descend()
	for !slices.ContainsFunc(ends, p.at) {
		if !p.accept(";") {
			statements = append(statements, p.step())
			p.expect(";")
		}
	}
	return statements
}

func (p *parser) step() Statement {
	p.refuse("a script has IF and WHILE", "FOR", "LOOP", "REPEAT", "CASE", "LEAVE", "ITERATE")
	p.refuse("use SELECT raise_error('message')", "SIGNAL", "RESIGNAL")
	switch pos := p.pos(); {
	case p.accept("IF"):
		s := p.branches(pos)
		p.expect("END IF")
		return s
	case p.accept("WHILE"):
		s := &While{Pos: pos, Condition: p.expr()}
		p.expect("DO")
		s.Body = p.steps("END")
		p.expect("END WHILE")
		return s
	case p.at("SET") && (p.keyword(1) == "(" || p.keyword(2) == "="):
		p.take()
		return p.setVariables(pos)
	}
	return p.statement()
}

func (p *parser) branches(pos Pos) *If {
	defer p.restore(p.depth)
	p.descend()
	s := &If{Pos: pos, Condition: p.expr()}
	p.expect("THEN")
	s.Then = p.steps("ELSEIF", "ELSE", "END")
	if next := p.pos(); p.accept("ELSEIF") {
		s.Else = []Statement{p.branches(next)}
	} else if p.accept("ELSE") {
		s.Else = p.steps("END")
	}
	return s
}
