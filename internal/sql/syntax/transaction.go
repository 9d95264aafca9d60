package syntax

import "slices"

type (
	// Atomic is BEGIN ATOMIC ... END. The blocks within it are flattened.
	Atomic struct {
		Pos
		Statements []Statement
	}
	// Begin is BEGIN TRANSACTION.
	Begin struct{ Pos }
	// Commit is COMMIT.
	Commit struct{ Pos }
	// Rollback is ROLLBACK.
	Rollback struct{ Pos }
)

// transactionStatement reads a statement that starts or ends a transaction, if one comes next.
func (p *parser) transactionStatement(pos Pos) (s Statement) {
	switch p.acceptAny("BEGIN ATOMIC", "BEGIN", "START TRANSACTION", "COMMIT", "ROLLBACK") {
	case "":
		return nil
	case "BEGIN ATOMIC":
		return p.atomic(pos)
	case "COMMIT":
		s = &Commit{Pos: pos}
	case "ROLLBACK":
		s = &Rollback{Pos: pos}
	default:
		s = &Begin{Pos: pos}
	}
	p.acceptAny("TRANSACTION", "WORK")
	return s
}

func (p *parser) atomic(pos Pos) Statement {
	defer p.restore(p.depth)
	p.descend()
	block := &Atomic{Pos: pos}
	for !p.accept("END") {
		if p.accept(";") {
			continue
		}
		s := p.statement()
		if inner, nested := s.(*Atomic); nested {
			block.Statements = append(block.Statements, inner.Statements...)
		} else {
			block.Statements = append(block.Statements, s)
		}
		p.expect(";")
	}
	return block
}

// blocks follows the tokens of a script, to tell which semicolons are within BEGIN ... END.
type blocks struct {
	open int
	// opening is BEGIN or END if the token before was that word, at the start of a statement.
	opening string
	// isMidway is false where a statement may start.
	isMidway bool
}

// endsStatement takes the next token, and reports whether it is a semicolon outside any block.
func (b *blocks) endsStatement(t token) bool {
	var word string
	if t.kind == wordToken {
		word = t.text
	}
	switch {
	case b.opening == "BEGIN" && (word == "ATOMIC" || startsCompound(t)):
		b.open, b.isMidway = b.open+1, word == "ATOMIC"
	case b.opening == "END" && !slices.Contains([]string{"IF", "WHILE", "FOR", "LOOP", "REPEAT", "CASE"}, word):
		b.open = max(b.open-1, 0)
	}
	followsBegin := b.opening == "BEGIN"
	if b.opening = ""; !b.isMidway && (word == "BEGIN" || word == "END") {
		b.opening = word
	}
	isSemicolon := t.kind == symbolToken && t.text == ";"
	statementFollows := isSemicolon || followsBegin && word == "ATOMIC" || b.open > 0 && opensSteps(word)
	b.isMidway = !statementFollows
	return isSemicolon && b.open == 0
}

// opensSteps reports whether a script's statements may follow a word.
func opensSteps(word string) bool { return word == "THEN" || word == "ELSE" || word == "DO" }
