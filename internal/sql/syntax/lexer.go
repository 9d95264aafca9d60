package syntax

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken      tokenKind = iota
	wordToken               // a keyword or a bare name
	quotedToken             // a name in backticks
	stringToken             // text is its content
	numberToken             // text is in upper case, with any suffix
	symbolToken             // also any character that has no place in SQL
	unclosedToken           // a quote or comment that runs to the end
)

// token's text is in upper case for a word, whose spelling is in the source.
type token struct {
	text string
	Pos
	start, end int
	kind       tokenKind
}

type lexer struct {
	source string
	offset int
	pos    Pos
}

// advance moves over n bytes.
func (l *lexer) advance(n int) {
	for _, c := range []byte(l.source[l.offset : l.offset+n]) {
		if c == '\n' {
			l.pos = Pos{Line: l.pos.Line + 1, Column: 1}
		} else if utf8.RuneStart(c) {
			l.pos.Column++
		}
	}
	l.offset += n
}

func (l *lexer) next() token {
	for {
		rest := l.source[l.offset:]
		if n := blankLength(rest); n > 0 {
			l.advance(n)
			continue
		}
		t := token{Pos: l.pos, start: l.offset}
		var n int
		t.kind, t.text, n = scan(rest)
		l.advance(n)
		t.end = l.offset
		return t
	}
}

// blankLength measures the space or closed comment that s starts with.
func blankLength(s string) int {
	switch r, size := utf8.DecodeRuneInString(s); {
	case unicode.IsSpace(r) || r == '\ufeff':
		return size
	case strings.HasPrefix(s, "--"):
		if n := strings.IndexAny(s, "\r\n"); n >= 0 {
			return n
		}
		return len(s)
	case strings.HasPrefix(s, "/*"):
		for i, depth := 2, 1; i+1 < len(s); i++ {
			switch s[i : i+2] {
			case "/*":
				depth, i = depth+1, i+1
			case "*/":
				if depth, i = depth-1, i+1; depth == 0 {
					return i + 1
				}
			}
		}
	}
	return 0
}

var longSymbols = [...]string{"<=>", "<=", ">=", "<>", "!=", "==", "!<", "!>", "||", "::", "->", "=>"}

func scan(s string) (kind tokenKind, text string, length int) {
	switch {
	case s == "":
		return endToken, "", 0
	case strings.HasPrefix(s, "/*"):
		return unclosedToken, "comment", len(s)
	case s[0] == '`':
		return scanQuoted(s, quotedToken)
	case s[0] == '\'' || s[0] == '"':
		return scanQuoted(s, stringToken)
	case len(s) > 1 && s[0]|0x20 == 'r' && (s[1] == '\'' || s[1] == '"'):
		if n := strings.IndexByte(s[2:], s[1]); n >= 0 {
			return stringToken, s[2 : 2+n], n + 3
		}
		return unclosedToken, "quote", len(s)
	}
	if n := numberLength(s); n > 0 {
		return numberToken, strings.ToUpper(s[:n]), n
	}
	if n := wordLength(s); n > 0 {
		return wordToken, strings.ToUpper(s[:n]), n
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(s, symbol) {
			return symbolToken, symbol, len(symbol)
		}
	}
	_, size := utf8.DecodeRuneInString(s)
	return symbolToken, s[:size], size
}

func wordLength(s string) int {
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return i
		}
	}
	return len(s)
}

// numberLength returns 0 for a name that starts with digits, such as 2024_sales.
func numberLength(s string) int {
	digits := func(i int) int {
		for i < len(s) && '0' <= s[i] && s[i] <= '9' {
			i++
		}
		return i
	}
	whole := digits(0)
	n := whole
	if n < len(s) && s[n] == '.' {
		n = digits(n + 1)
	}
	if whole == 0 && n <= 1 {
		return 0
	}
	if n+1 < len(s) && s[n]|0x20 == 'e' {
		first := n + 1
		if s[first] == '+' || s[first] == '-' {
			first++
		}
		if last := digits(first); last > first {
			n = last
		}
	}
	suffix := s[n : n+wordLength(s[n:])]
	switch strings.ToUpper(suffix) {
	case "", "D", "F", "BD":
		return n + len(suffix)
	case "L", "S", "Y":
		if n == whole {
			return n + 1
		}
	}
	if n > whole && s[whole] == '.' {
		return whole
	}
	return 0
}

func scanQuoted(s string, kind tokenKind) (tokenKind, string, int) {
	quote := s[0]
	var text []byte
	for i, copied := 1, 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && kind == stringToken && i+1 < len(s):
			decoded, n := unescape(s[i+1:])
			text = append(append(text, s[copied:i]...), decoded...)
			i += n
			copied = i + 1
		case s[i] != quote:
		case i+1 < len(s) && s[i+1] == quote:
			i++
			text, copied = append(text, s[copied:i]...), i+1
		case text == nil:
			return kind, s[1:i], i + 1
		default:
			return kind, string(append(text, s[copied:i]...)), i + 1
		}
	}
	return unclosedToken, "quote", len(s)
}

// unescape decodes what follows a backslash, and returns the bytes it used.
func unescape(s string) (string, int) {
	code := func(from, to, base int) (rune, bool) {
		if to > len(s) {
			return 0, false
		}
		n, err := strconv.ParseUint(s[from:to], base, 31)
		return rune(n), err == nil
	}
	switch s[0] {
	case 'u':
		if r, ok := code(1, 5, 16); ok {
			if low, ok := code(7, 11, 16); ok && s[5:7] == `\u` && utf16.IsSurrogate(r) {
				return string(utf16.DecodeRune(r, low)), 11
			}
			return string(r), 5
		}
	case 'U':
		if r, ok := code(1, 9, 16); ok {
			return string(r), 9
		}
	case '0', '1':
		if r, ok := code(0, 3, 8); ok {
			return string(r), 3
		}
	case '%', '_':
		return `\` + s[:1], 1 // kept for LIKE
	}
	if i := strings.IndexByte("0bnrtZ", s[0]); i >= 0 {
		return "\x00\b\n\r\t\x1a"[i : i+1], 1
	}
	return s[:1], 1
}

// QuoteName returns one part of a name as SQL, in backticks if it needs them.
func QuoteName(name string) string {
	if name != "" && wordLength(name) == len(name) && !unicode.IsDigit(rune(name[0])) {
		return name
	}
	return Backticked(name)
}

// Backticked returns one part of a name in backticks.
func Backticked(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// QuoteString returns text as a string literal.
func QuoteString(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}
