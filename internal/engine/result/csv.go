package result

import (
	"bytes"
	"strconv"
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// CSV writes the rows of some columns. It writes NULL as nothing and the empty string
// as "", which encoding/csv cannot tell apart.
type CSV struct {
	Columns []types.Field
	// Exact is for a reader that is a program. Otherwise text that a spreadsheet would
	// run gets an apostrophe before it.
	Exact bool
}

// AppendHeader appends the line of column names.
func (c CSV) AppendHeader(to []byte) []byte {
	names := slice.Map(c.Columns, func(column types.Field) any { return column.Name })
	return c.AppendRow(to, names)
}

// AppendRow appends a line.
func (c CSV) AppendRow(to []byte, values []any) []byte {
	for i, value := range values {
		if i > 0 {
			to = append(to, ',')
		}
		if value == nil {
			continue
		}
		start := len(to)
		to = AppendText(to, value, c.Columns[i].Type)
		if !c.Exact && holdsText(value) && bytes.ContainsAny(to[start:], formulaSigns+cellBreaks) {
			to = appendDefused(to[:start], string(to[start:]))
		}
		if cell := to[start:]; len(cell) == 0 || bytes.ContainsAny(cell, ",\"\r\n") {
			quoted := bytes.ReplaceAll(cell, []byte(`"`), []byte(`""`))
			to = append(append(append(to[:start], '"'), quoted...), '"')
		}
	}
	return append(to, '\n')
}

func holdsText(value any) bool {
	switch value.(type) {
	case string, Variant, []any, []Entry:
		return true
	}
	return false
}

const (
	formulaSigns = "=+-@"
	// cellBreaks end a cell in a spreadsheet that does not split on commas, as in most of
	// Europe. Quotes are no help there, as they do not stand where its cells start.
	cellBreaks = ";\t\r\n"
)

// appendDefused puts an apostrophe wherever a spreadsheet could start a cell with a formula.
func appendDefused(to []byte, text string) []byte {
	if strings.IndexAny(text, "\t\r") == 0 && len(text) > 1 {
		to = append(to, '\'') // Some spreadsheets look past these.
	}
	// After a break, quotes may be taken for those around a cell.
	for trimmed := ""; ; trimmed = `"` {
		end := strings.IndexAny(text, cellBreaks)
		if end < 0 {
			end = len(text)
		}
		if isFormula(strings.TrimLeft(text[:end], trimmed), end < len(text)) {
			to = append(to, '\'')
		}
		if end == len(text) {
			return append(to, text...)
		}
		to, text = append(to, text[:end+1]...), text[end+1:]
	}
}

// isFormula reports whether a spreadsheet would run text instead of showing it. A number or
// a lone sign is harmless, unless more follows it.
func isFormula(text string, continues bool) bool {
	if text == "" || !strings.Contains(formulaSigns, text[:1]) {
		return false
	}
	_, err := strconv.ParseFloat(text, 64)
	return continues || len(text) > 1 && err != nil
}
