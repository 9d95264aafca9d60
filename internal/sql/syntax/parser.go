package syntax

import (
	"slices"
	"strconv"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// parser never backtracks, so its time is linear. Its rules fail by panicking with
// a parseFailure, which parse turns into an error.
type parser struct {
	lexer      lexer
	ahead      []token
	lastEnd    int // of the last token taken
	depth      int
	parameters map[string]Parameter
	markers    int // how many parameters were used
	unnamed    int // how many of those were a ?
	listings   int // how many DESCRIBE and SHOW subqueries
}

type parseFailure struct{ error }

func (p *parser) peek(n int) *token {
	for len(p.ahead) <= n {
		p.ahead = append(p.ahead, p.lexer.next())
	}
	return &p.ahead[n]
}

func (p *parser) take() token {
	t := *p.peek(0)
	p.ahead, p.lastEnd = slices.Delete(p.ahead, 0, 1), t.end
	return t
}

func (p *parser) pos() Pos { return p.peek(0).Pos }

// keyword returns the nth token ahead if it is a word or symbol, and "" otherwise.
func (p *parser) keyword(n int) string {
	if t := p.peek(n); t.kind == wordToken || t.kind == symbolToken {
		return t.text
	}
	return ""
}

// at reports whether the words of the phrase come next.
func (p *parser) at(phrase string) bool {
	for n := 0; phrase != ""; n++ {
		var word string
		if word, phrase, _ = strings.Cut(phrase, " "); p.keyword(n) != word {
			return false
		}
	}
	return true
}

func (p *parser) accept(phrase string) bool {
	if !p.at(phrase) {
		return false
	}
	for range strings.Count(phrase, " ") + 1 {
		p.take()
	}
	return true
}

// acceptAny takes the first phrase that comes next and returns it, or "".
func (p *parser) acceptAny(phrases ...string) string {
	for _, phrase := range phrases {
		if p.accept(phrase) {
			return phrase
		}
	}
	return ""
}

func (p *parser) expect(phrases ...string) string {
	phrase := p.acceptAny(phrases...)
	if phrase == "" {
		if len(phrases) == 1 && strings.Contains(phrases[0], " ") {
			for word := range strings.SplitSeq(phrases[0], " ") {
				p.expect(word)
			}
		}
		p.expected("'" + strings.Join(phrases, "' or '") + "'")
	}
	return phrase
}

func (p *parser) fail(class fault.Class, pos Pos, format string, args ...any) {
	panic(parseFailure{class.New(format+" (%s)", append(args, pos.Where())...)})
}

func (p *parser) expected(what string) {
	switch t := p.peek(0); t.kind {
	case endToken:
		p.fail(ErrSyntax, t.Pos, "the statement ends too soon: expected %s", what)
	case unclosedToken:
		p.fail(ErrSyntax, t.Pos, "the statement ends too soon: close the %s", t.text)
	default:
		if holdsSecret(p.lexer.source) {
			p.fail(ErrSyntax, t.Pos, "syntax error: expected %s", what)
		}
		p.fail(ErrSyntax, t.Pos, "syntax error at or near %.40q: expected %s", p.spelling(*t), what)
	}
}

// descend enters a level of nesting. A rule that calls it defers restore.
func (p *parser) descend() {
	p.depth++
	if p.depth > MaxDepth {
		p.fail(ErrTooComplex, p.pos(), "the statement nests or chains more than %d levels; split it into simpler parts", MaxDepth)
	}
}

func (p *parser) restore(depth int) { p.depth = depth }

func (p *parser) spelling(t token) string { return p.lexer.source[t.start:t.end] }

// withText parses a rule and returns its source too.
func withText[T any](p *parser, rule func() T) (T, string) {
	start := p.peek(0).start
	node := rule()
	return node, p.lexer.source[start:p.lastEnd]
}

// storedText is withText for text that will be parsed again, without parameters.
func storedText[T any](p *parser, rule func() T) (T, string) {
	pos, markers, listings := p.pos(), p.markers, p.listings
	node, text := withText(p, rule)
	if p.listings > listings { // it would run with the rights of whoever reads the definition
		p.lacks(pos, "DESCRIBE or SHOW in a stored definition", "query it directly, or keep its rows with CREATE TABLE ... AS")
	}
	if p.markers > markers {
		p.fail(fault.ErrUnsupported.Sub("PARAMETER_MARKER_IN_UNEXPECTED_STATEMENT"), pos, "a stored definition cannot hold a parameter; write its value instead")
	}
	return node, text
}

func (p *parser) sourceExpr() *SourceExpr {
	x, text := withText(p, p.expr)
	return &SourceExpr{Expr: x, Text: text}
}

func (p *parser) storedExpr() *SourceExpr {
	x, text := storedText(p, p.expr)
	return &SourceExpr{Expr: x, Text: text}
}

func commaList[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func parenthesized[T any](p *parser, rule func() T) T {
	p.expect("(")
	node := rule()
	p.expect(")")
	return node
}

func parenList[T any](p *parser, item func() T) []T {
	return parenthesized(p, func() []T { return commaList(p, item) })
}

// looseList is a list whose parentheses are optional.
func looseList[T any](p *parser, item func() T) []T {
	if p.at("(") {
		return parenList(p, item)
	}
	return commaList(p, item)
}

func (p *parser) isIdentifier(n int) bool {
	kind := p.peek(n).kind
	return kind == wordToken || kind == quotedToken
}

func (p *parser) identifier() string {
	if !p.isIdentifier(0) {
		p.expected("a name")
	}
	t := p.take()
	if t.kind == wordToken {
		return p.spelling(t)
	}
	return t.text
}

func (p *parser) identifiers() []string { return parenList(p, p.identifier) }

func (p *parser) name() Name {
	name := Name{Pos: p.pos()}
	for {
		if p.at("IDENTIFIER (") {
			name.Parts = append(name.Parts, p.computedName()...)
		} else {
			name.Parts = append(name.Parts, p.identifier())
		}
		if !p.at(".") || !p.isIdentifier(1) {
			return name
		}
		p.take()
	}
}

// computedName reads IDENTIFIER(text).
func (p *parser) computedName() []string {
	pos := p.take().Pos
	text := p.constantText(parenthesized(p, p.expr))
	name, err := parse(Whole(text), nil, func(inner *parser) Name {
		inner.depth = MaxDepth // leaves no room for another IDENTIFIER within
		return inner.name()
	})
	if err != nil {
		p.fail(ErrSyntax, pos, "%.80q is not a name; put backticks around parts with special characters", text)
	}
	return name.Parts
}

// constantText evaluates string literals and parameters, joined by || or concat.
func (p *parser) constantText(x Expr) string {
	switch x := x.(type) {
	case *Literal:
		if x.Type.Kind == types.String {
			return x.Text
		}
	case *Binary:
		if x.Op == "||" {
			return p.constantText(x.Left) + p.constantText(x.Right)
		}
	case *Call:
		if x.Name == "concat" {
			var text strings.Builder
			for _, arg := range x.Args {
				text.WriteString(p.constantText(arg))
			}
			return text.String()
		}
	}
	p.fail(ErrSyntax, x.Position(), "expected a constant string")
	return ""
}

func (p *parser) atString() bool { return p.peek(0).kind == stringToken || p.atParameter() }

// text reads a string parameter, or adjacent string literals as one.
func (p *parser) text() string {
	if p.atParameter() {
		return p.constantText(p.parameter())
	}
	if !p.atString() {
		p.expected("a string in quotes")
	}
	first := p.take().text
	if p.peek(0).kind != stringToken {
		return first
	}
	parts := []string{first}
	for p.peek(0).kind == stringToken {
		parts = append(parts, p.take().text)
	}
	return strings.Join(parts, "")
}

func (p *parser) integer() int64 {
	n, err := strconv.ParseInt(p.peek(0).text, 10, 64)
	if err != nil || p.peek(0).kind != numberToken {
		p.expected("a whole number")
	}
	p.take()
	return n
}

func (p *parser) signedInteger() int64 {
	if p.accept("-") {
		return -p.integer()
	}
	return p.integer()
}
