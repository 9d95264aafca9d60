package syntax

import "strings"

// outlineBytes is how much of a statement Outline looks at.
const outlineBytes = 4 << 10

// Outline returns the start of a statement's text without its comments, and with ? for each
// string, number and path. It is for those who may not see the values in the statement's tables.
func Outline(text string, parsed Statement) string {
	// Where a quote is missing, a value looks like any other word.
	if parsed == nil {
		return "?"
	}
	// A setting's value needs no quotes.
	if _, isSetting := parsed.(*Set); isSetting {
		return "SET ?"
	}
	l := lexer{source: Redact(text[:min(len(text), outlineBytes)])}
	var outline strings.Builder
	for before, t := (token{}), l.next(); t.kind != endToken; before, t = t, l.next() {
		if before.end > 0 && t.start > before.end {
			outline.WriteByte(' ')
		}
		if t.kind == wordToken || t.kind == symbolToken || t.kind == quotedToken && !strings.Contains(t.text, "/") {
			outline.WriteString(l.source[t.start:t.end])
		} else {
			outline.WriteByte('?')
		}
	}
	if len(text) > outlineBytes {
		outline.WriteString(" ...")
	}
	return strings.ToValidUTF8(outline.String(), "")
}
