package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

const (
	// sampleRows is how many rows are held back to choose the columns' widths.
	sampleRows = 1000
	// maxPadding keeps one long value from widening every row. No value is cut.
	maxPadding = 100
)

// tablePrinter prints aligned columns for people to read.
type tablePrinter struct {
	columns []types.Field
	sample  [][]string
	widths  []int // nil until the sample is printed
	count   int
}

func (*tablePrinter) start(to []byte) []byte { return to }

func (p *tablePrinter) row(to []byte, values []any) []byte {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = inert(string(result.AppendText(nil, value, p.columns[i].Type)))
	}
	p.count++
	if p.count <= sampleRows {
		p.sample = append(p.sample, cells)
		return to
	}
	return p.line(p.flushSample(to), cells)
}

func (p *tablePrinter) end(to []byte) []byte {
	to = p.flushSample(to)
	if p.count == 1 {
		return append(to, "(1 row)\n"...)
	}
	return fmt.Appendf(to, "(%d rows)\n", p.count)
}

func (p *tablePrinter) flushSample(to []byte) []byte {
	if p.widths != nil {
		return to
	}
	names, rules := make([]string, len(p.columns)), make([]string, len(p.columns))
	for i, column := range p.columns {
		names[i] = inert(column.Name)
		width := runewidth.StringWidth(names[i])
		for _, cells := range p.sample {
			if w := runewidth.StringWidth(cells[i]); w <= maxPadding {
				width = max(width, w)
			}
		}
		p.widths, rules[i] = append(p.widths, width), strings.Repeat("-", width)
	}
	for _, cells := range slices.Concat([][]string{names, rules}, p.sample) {
		to = p.line(to, cells)
	}
	return to
}

func (p *tablePrinter) line(to []byte, cells []string) []byte {
	var line strings.Builder
	for i, cell := range cells {
		switch p.columns[i].Type.Kind {
		case types.Byte, types.Short, types.Integer, types.Long, types.Float, types.Double, types.Decimal:
			line.WriteString(runewidth.FillLeft(cell, p.widths[i]))
		default:
			line.WriteString(runewidth.FillRight(cell, p.widths[i]))
		}
		line.WriteString("  ")
	}
	return append(append(to, strings.TrimRight(line.String(), " ")...), '\n')
}
