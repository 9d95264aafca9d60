package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// Limits on one statement.
const (
	// MaxLength is in bytes.
	MaxLength = 16 << 20
	// MaxDepth bounds nesting. Each link in a chain of joins or operators counts as
	// a level, except in a run of AND, of OR, or of one set operator.
	MaxDepth = 400
)

// The errors of parsing.
var (
	ErrSyntax           = fault.Class{Name: "PARSE_SYNTAX_ERROR", State: "42601"}
	ErrTooLong          = fault.Class{Name: "STATEMENT_TOO_LONG", State: "54000"}
	ErrTooComplex       = fault.Class{Name: "FAILED_TO_PARSE_TOO_COMPLEX", State: "54001"}
	ErrUnboundParameter = fault.Class{Name: "UNBOUND_SQL_PARAMETER", State: "42P02"}
	ErrDataType         = fault.Class{Name: "UNSUPPORTED_DATATYPE", State: "0A000"}
	ErrLiteral          = fault.Class{Name: "INVALID_TYPED_LITERAL", State: "42604"}
	ErrNumberRange      = fault.Class{Name: "INVALID_NUMERIC_LITERAL_RANGE", State: "22003"}
	ErrPrecision        = fault.Class{Name: "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", State: "22003"}
	ErrInterval         = fault.Class{Name: "INVALID_INTERVAL_FORMAT", State: "22006"}
)

// Source is one statement of a script, without its semicolon.
type Source struct {
	Text       string
	Start      Pos
	Terminated bool // whether a semicolon followed
}

// Split cuts a script at its semicolons, but for those within BEGIN ... END, and leaves
// out empty statements. It never fails, so that the statements before a wrong one can
// run. A shell has a whole script when the last statement is terminated.
func Split(script string) []Source {
	l := lexer{source: strings.TrimPrefix(script, "\ufeff"), pos: Pos{Line: 1, Column: 1}}
	var sources []Source
	for {
		first := l.next()
		t, end := first, first.start
		for within := (blocks{}); t.kind != endToken && !within.endsStatement(t); {
			end, t = t.end, l.next()
		}
		if end > first.start {
			sources = append(sources, Source{Text: l.source[first.start:end], Start: first.Pos, Terminated: t.kind != endToken})
		}
		if t.kind == endToken {
			return sources
		}
	}
}

// LineComments returns the offsets at which a script's -- comments start, in order.
func LineComments(script string) (offsets []int) {
	for offset := 0; offset < len(script); {
		rest := script[offset:]
		if strings.HasPrefix(rest, "--") {
			offsets = append(offsets, offset)
		}
		length := blankLength(rest)
		if length == 0 {
			_, _, length = scan(rest)
		}
		offset += length
	}
	return offsets
}

// Parse reads the statement. Positions are those in the script.
func (s Source) Parse(parameters map[string]Parameter) (Statement, error) {
	return parse(s, parameters, func(p *parser) Statement {
		statement := p.statement()
		for p.accept(";") {
			continue
		}
		return statement
	})
}

// Parse reads one statement that has no parameters.
func Parse(text string) (Statement, error) { return Whole(text).Parse(nil) }

// ParseQuery reads a query, such as the text of a view.
func ParseQuery(text string) (*Query, error) { return parse(Whole(text), nil, (*parser).query) }

// ParseExpr reads an expression, such as a constraint or a generated column.
func ParseExpr(text string) (Expr, error) { return parse(Whole(text), nil, (*parser).expr) }

// ParseConstraint reads a table's constraint.
func ParseConstraint(text string) (Constraint, error) {
	return parse(Whole(text), nil, func(p *parser) Constraint { return p.constraint(nil) })
}

// ParseFields reads a list of names and types, such as a INT, b STRING.
func ParseFields(text string) ([]types.Field, error) {
	return parse(Whole(text), nil, func(p *parser) []types.Field { return commaList(p, p.structField) })
}

// ParseName reads a dotted name.
func ParseName(text string) (Name, error) { return parse(Whole(text), nil, (*parser).name) }

// ParseType reads a data type. CHAR(n) and VARCHAR(n) stay as declared; see Stored.
func ParseType(text string) (types.Type, error) {
	return parse(Whole(text), nil, (*parser).declaredType)
}

// Whole returns a text as one statement.
func Whole(text string) Source { return Source{Text: text, Start: Pos{Line: 1, Column: 1}} }

func parse[T any](s Source, parameters map[string]Parameter, rule func(*parser) T) (node T, err error) {
	if len(s.Text) > MaxLength {
		return node, ErrTooLong.New("the statement has %d bytes, and the limit is %d; split it, or load the data from a file", len(s.Text), MaxLength)
	}
	if !utf8.ValidString(s.Text) {
		return node, ErrSyntax.New("the statement at %s is not valid UTF-8; save the script as UTF-8", s.Start.Where())
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case parseFailure:
			err = failure.error
		default:
			panic(failure)
		}
	}()
	p := &parser{lexer: lexer{source: s.Text, pos: s.Start}, parameters: parameters}
	parsed := rule(p)
	if p.peek(0).kind != endToken {
		p.expected("the end of the statement")
	}
	return parsed, nil
}

// PathText is a name such as delta.`/dir`, or a string, which may be a path.
type PathText struct {
	Text string
	// Start and End are offsets in the script.
	Start, End int
	// After is the token before it, in upper case if it is a word.
	After string
	// IsDelta is true where only a Delta table can stand.
	IsDelta bool
}

// Paths finds what may be paths in a script, which need not parse.
func Paths(script string) (paths []PathText) {
	l := lexer{source: script}
	var before [3]token
	for t := l.next(); t.kind != endToken; before, t = [3]token{t, before[0], before[1]}, l.next() {
		switch {
		case t.kind == quotedToken && before[0].text == "." && before[1].kind == wordToken && before[2].text != ".":
			paths = append(paths, PathText{t.text, before[1].start, t.end, before[2].text, before[1].text == "DELTA"})
		case t.kind == stringToken:
			isDelta := slices.Contains([]string{"VACUUM", "OPTIMIZE"}, before[0].text) ||
				slices.Contains([]string{"HISTORY", "DETAIL"}, before[0].text) && slices.Contains([]string{"DESCRIBE", "DESC"}, before[1].text) ||
				before[0].text == "(" && slices.Contains([]string{"DELTA_SCAN", "TABLE_CHANGES_BY_PATH"}, before[1].text)
			paths = append(paths, PathText{t.text, t.start, t.end, before[0].text, isDelta})
		}
	}
	return paths
}
