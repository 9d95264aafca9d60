package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"tarn/internal/engine/result"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql"
)

// outputBuffer is how many bytes of rows gather before they are written.
const outputBuffer = 64 << 10

var errOutput = fault.Class{Name: "OUTPUT_FAILED", State: "58030"}

// format is a way to print results, and the value of --format.
type format string

const (
	tableFormat format = "table"
	jsonFormat  format = "json"
	csvFormat   format = "csv"
	// parquetFormat is for tarn sql alone.
	parquetFormat format = "parquet"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(name string) error {
	if *f = format(strings.ToLower(name)); !slices.Contains([]format{tableFormat, jsonFormat, csvFormat, parquetFormat}, *f) {
		return errors.New("choose table, json, csv or parquet")
	}
	return nil
}

// printer appends the parts of one result.
type printer interface {
	start(to []byte) []byte
	row(to []byte, values []any) []byte
	end(to []byte) []byte
}

// print streams a result to standard output. If the rows fail, the end is not
// printed, and nor is a start that has not yet left the buffer.
func (a *app) print(result sql.Result) error {
	var p printer
	switch {
	case a.format == jsonFormat:
		p = newJSONPrinter(result.Columns)
	case len(result.Columns) == 0:
		return nil
	case a.format == csvFormat:
		p = csvPrinter{Columns: result.Columns}
	default:
		p = &tablePrinter{columns: result.Columns}
	}
	pending := p.start(nil)
	for values, err := range result.All() {
		if err != nil {
			return err
		}
		if pending = p.row(pending, values); len(pending) >= outputBuffer {
			if err := writeOut(pending); err != nil {
				return err
			}
			pending = pending[:0]
		}
	}
	return writeOut(p.end(pending))
}

func writeOut(text []byte) error {
	_, err := os.Stdout.Write(text)
	return outputFailure(err)
}

func outputFailure(err error) error {
	if err == nil {
		return nil
	}
	return errOutput.New("the statement ran, but its result could not be printed: %w; send the output elsewhere", err)
}

// distinctNames numbers repeated column names, for a format that finds values by name.
func distinctNames(columns []types.Field) (distinct []string) {
	names, used := map[string]bool{}, map[string]bool{}
	for _, column := range columns {
		names[column.Name] = true
	}
	for _, column := range columns {
		name := column.Name
		for n := 2; used[name] || name != column.Name && names[name]; n++ {
			name = fmt.Sprintf("%s_%d", column.Name, n)
		}
		used[name] = true
		distinct = append(distinct, name)
	}
	return distinct
}

type jsonPrinter struct {
	columns []types.Field
	keys    [][]byte
	started bool
}

func newJSONPrinter(columns []types.Field) *jsonPrinter {
	p := &jsonPrinter{columns: columns}
	for _, key := range distinctNames(columns) {
		p.keys = append(p.keys, append(result.AppendJSON(nil, key, types.Of(types.String)), ':'))
	}
	return p
}

func (*jsonPrinter) start(to []byte) []byte { return append(to, '[') }
func (*jsonPrinter) end(to []byte) []byte   { return append(to, "]\n"...) }

func (p *jsonPrinter) row(to []byte, values []any) []byte {
	if p.started {
		to = append(to, ',')
	}
	p.started, to = true, append(to, '{')
	for i, value := range values {
		if i > 0 {
			to = append(to, ',')
		}
		to = result.AppendJSON(append(to, p.keys[i]...), value, p.columns[i].Type)
	}
	return append(to, '}')
}

type csvPrinter result.CSV

func (p csvPrinter) start(to []byte) []byte             { return result.CSV(p).AppendHeader(to) }
func (p csvPrinter) row(to []byte, values []any) []byte { return result.CSV(p).AppendRow(to, values) }
func (csvPrinter) end(to []byte) []byte                 { return to }

// inert spells out the characters that would move a terminal's cursor, change its
// state or reorder a line.
func inert(text string) string {
	active := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
	if utf8.ValidString(text) && !strings.ContainsFunc(text, active) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if active(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// inertLines is inert, but keeps line breaks.
func inertLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = inert(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n")
}
