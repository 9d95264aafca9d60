//go:build interop

package fuzzed

import (
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/sql/bind/cases"
)

// corpus is sound SQL to start from: the binder's cases and the parser's.
type corpus struct {
	statements, expressions []string
	// calls are the expressions with an argument that another can take the place of.
	calls []string
	// tables is a WITH clause for those that the queries read.
	tables string
}

var (
	tokenPattern   = regexp.MustCompile(`'[^']*'|[\w.]+|\S`)
	literalPattern = regexp.MustCompile(`'[^']*'|\b\d[\w.]*|\bNULL\b`)
)

func loadCorpus(t *testing.T) (c corpus) {
	var tables []string
	for _, name := range slices.Sorted(maps.Keys(cases.Tables())) {
		tables = append(tables, name+" AS ("+cases.Tables()[name]+")")
	}
	c.tables = "WITH " + strings.Join(tables, ", ")
	for _, one := range cases.All() {
		switch {
		case one.IsQuery():
			c.statements = append(c.statements, c.tables+" SELECT * FROM ("+one.SQL+")")
		case !one.Fails():
			c.expressions = append(c.expressions, one.SQL)
			if literalPattern.MatchString(one.SQL) {
				c.calls = append(c.calls, one.SQL)
			}
		}
	}
	parsed, err := os.ReadFile("../../internal/sql/syntax/testdata/statements.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(parsed)) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, " ") {
			c.statements = append(c.statements, line)
		}
	}
	return c
}

// extremes take the place of literals.
var extremes = []string{
	"NULL", "0", "-1", "2147483647", "-2147483648", "9223372036854775807", "-9223372036854775808", "1000000", "1000000000",
	"1e308", "double('nan')", "99999999999999999999999999999999999999", "0.00000000000000000000000000000000000001",
	"''", `'\u0000'`, "'😀'", `'\\'`, "'(a*)*b'", "'%_%_%_%_%_%_%b'", "X'ff'", "id", "string(id)", "rand()",
	"DATE '0001-01-01'", "TIMESTAMP '9999-12-31 23:59:59'", "INTERVAL 100000 YEARS", "array()", "map()",
	"repeat('a', 1000000)", "repeat('[', 100000)", "repeat('{\"a\":', 20000)", "sequence(1, 1000000)", "array_repeat(repeat('a', 1000), 100000)",
}

// mutator makes statements that are mostly still valid, so that they reach the engine.
type mutator struct {
	corpus
	*rand.Rand
}

func (m mutator) pick(texts []string) string { return texts[m.IntN(len(texts))] }

// size is small more often than large.
func (m mutator) size(most int) int { return 1 + m.IntN(1+m.IntN(1+m.IntN(most))) }

// around splits a text at one of a pattern's matches, or else at its end.
func (m mutator) around(text string, pattern *regexp.Regexp) (before, match, after string) {
	matches := pattern.FindAllStringIndex(text, 2000)
	if len(matches) == 0 {
		return text, "", ""
	}
	at := matches[m.IntN(len(matches))]
	return text[:at[0]], text[at[0]:at[1]], text[at[1]:]
}

func (m mutator) statement() string {
	text := m.pick(m.statements)
	if m.IntN(3) > 0 {
		text = "SELECT " + m.pick(m.expressions) + " FROM range(" + m.pick([]string{"1", "1", "1", "3", "5000", "100000000"}) + ")"
	}
	for range m.size(5) {
		text = m.mutate(text)
	}
	return text
}

func (m mutator) mutate(text string) string {
	before, literal, after := m.around(text, literalPattern)
	switch m.IntN(12) {
	case 0, 1, 2, 3:
		return before + m.pick(extremes) + after
	case 4, 5:
		return before + "(" + m.pick(m.expressions) + ")" + after
	case 6, 7:
		open, _, end := m.around(m.pick(m.calls), literalPattern)
		depth := m.size(150)
		return before + strings.Repeat("("+open, depth) + literal + strings.Repeat(end+")", depth) + after
	case 8:
		return before + literal + strings.Repeat(m.pick([]string{", ", " + ", " || ", " OR "})+literal, min(m.size(20_000), 1<<20/(len(literal)+1))) + after
	case 9:
		wrapper := strings.Split(m.pick([]string{
			"SELECT * FROM (?) ORDER BY ALL", "SELECT DISTINCT * FROM (?)", "SELECT struct(*) FROM (?)", "SELECT array(struct(*)) FROM (?) GROUP BY ALL",
			"WITH w AS (?) SELECT count(*) FROM w a, w b", "SELECT (?)", "(?) UNION SELECT NULL", "SELECT to_json(struct(*)) FROM (?)", "EXPLAIN ?",
		}), "?")
		depth := m.size(100)
		return strings.Repeat(wrapper[0], depth) + text + strings.Repeat(wrapper[1], depth)
	}
	before, _, after = m.around(text, tokenPattern)
	_, other, _ := m.around(m.pick(slices.Concat(m.statements, m.expressions)), tokenPattern)
	return before + other + after
}
