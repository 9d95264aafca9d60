package lint

import (
	"bytes"
	"slices"

	sitter "github.com/tree-sitter/go-tree-sitter"

	"tarn/internal/ground/slice"
)

// Past these limits, a string counts as known only when the code runs.
const (
	maxValues = 16
	maxLength = 1 << 20
	maxDepth  = 100
)

var placeholder = pattern(`%(\(\w+\))?[-\d.]*[sdrif]`)

func unknown() []text { return []text{spelledAt(hole, span{})} }

// strings returns each string that an expression may be.
func (p *program) strings(n *sitter.Node, depth int) []text {
	depth++
	if n == nil || depth > maxDepth {
		return unknown()
	}
	switch n.Kind() {
	case "string", "interpolated_string_expression":
		return p.literal(n, depth)
	case "identifier", "attribute":
		values := p.variable(p.word(n), depth)
		if p.doubtful[p.word(n)] || !p.isConstant(n) {
			p.doubts++
		}
		return values
	case "concatenated_string", "parenthesized_expression", "block":
		return p.concatenation(children(n), plus, depth)
	case "keyword_argument", "assignment_expression":
		return p.strings(field(n, "value", "right"), depth)
	case "binary_operator", "infix_expression":
		switch p.word(field(n, "operator")) {
		case "%":
			return slice.Map(p.strings(field(n, "left"), depth), func(t text) text { return t.replaced(placeholder(), hole) })
		case "+":
			return p.concatenation([]*sitter.Node{field(n, "left"), field(n, "right")}, plus, depth)
		}
	case "field_expression":
		if p.word(field(n, "field")) == "stripMargin" {
			return p.strings(field(n, "value"), depth)
		}
	case "call":
		switch c := p.call(n); {
		case p.word(field(n, "function")) == "os.path.join":
			return p.concatenation(c.arguments, joinPath, depth)
		case c.method == "format" && c.receiver != nil: // its braces mark it as incomplete
			return p.strings(c.receiver, depth)
		case c.method == "strip" && c.receiver != nil && len(c.arguments) == 0:
			return slice.Map(p.strings(c.receiver, depth), text.trimmed)
		case c.method == "dedent" && len(c.arguments) == 1:
			return p.strings(c.arguments[0], depth)
		}
	}
	return unknown()
}

func (p *program) variable(name string, depth int) []text {
	if values, seen := p.values[name]; seen {
		return values
	}
	p.values[name] = unknown() // within its own definition
	var values []text
	before := p.doubts
	for _, value := range p.bindings[name] {
		values = append(values, p.strings(value, depth)...)
	}
	p.doubtful[name] = p.doubts > before
	if len(values) > 0 && len(values) <= maxValues {
		p.values[name] = values
	}
	return p.values[name]
}

func (p *program) concatenation(parts []*sitter.Node, join func(start, end text) text, depth int) []text {
	values := []text{{}}
	for _, part := range parts {
		values = product(values, p.strings(part, depth), join)
	}
	return values
}

func plus(start, end text) text { return joined(start, end) }

// joinPath is os.path.join, in which an absolute part starts afresh.
func joinPath(start, end text) text {
	switch {
	case len(start.bytes) == 0 || bytes.HasPrefix(end.bytes, []byte("/")):
		return end
	case bytes.HasSuffix(start.bytes, []byte("/")):
		return joined(start, end)
	}
	return joined(start, spelledAt("/", span{}), end)
}

func product(starts, ends []text, join func(start, end text) text) (values []text) {
	for _, start := range starts {
		for _, end := range ends {
			if len(values) == maxValues || len(start.bytes)+len(end.bytes) > maxLength {
				return unknown()
			}
			values = append(values, join(start, end))
		}
	}
	return values
}

// literal reads a quoted string, with any prefix and interpolations.
func (p *program) literal(n *sitter.Node, depth int) []text {
	start, end := int(n.StartByte()), int(n.EndByte())
	opening := bytes.IndexAny(p.bytes[start:end], `"'`)
	if opening < 0 || n.HasError() {
		return unknown()
	}
	raw, quotes := bytes.ContainsAny(p.bytes[start:start+opening], "rR"), 1
	if start += opening; end-start >= 6 && bytes.HasPrefix(p.bytes[start:], bytes.Repeat(p.bytes[start:start+1], 3)) {
		quotes = 3
	}
	start, end = start+quotes, end-quotes
	values := []text{{}}
	addPlain := func(until int) {
		plain := p.slice(start, max(start, until))
		if !raw {
			plain = plain.unescaped()
		}
		values = product(values, []text{plain}, plus)
	}
	parts := children(n)
	if n.Kind() != "string" {
		parts = children(parts[len(parts)-1])
	}
	for _, part := range slices.DeleteFunc(parts, func(part *sitter.Node) bool { return part.Kind() != "interpolation" }) {
		addPlain(int(part.StartByte()))
		if inner := children(part); len(inner) == 1 {
			values = product(values, p.strings(inner[0], depth), plus)
		} else { // it has a format
			values = product(values, unknown(), plus)
		}
		start = int(part.EndByte())
	}
	addPlain(end)
	return values
}
