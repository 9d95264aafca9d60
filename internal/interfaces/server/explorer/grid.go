package explorer

import (
	"slices"
	"strings"

	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
	"tarn/internal/sql"
)

// Bounds on a result in a page. A download has none of them.
const (
	maxRows    = 1000
	maxCells   = 50_000
	maxLetters = 1000
)

// grid is the start of a result, as text.
type grid struct {
	Columns []types.Field
	Rows    [][]cell
	// Cut is true if the result has more rows.
	Cut bool
}

type cell struct {
	Text         string
	Null, Number bool
}

// Count returns how many rows are shown.
func (g grid) Count() int64 { return int64(len(g.Rows)) }

// Numeric reports whether a column is aligned as numbers are.
func (g grid) Numeric(column int) bool {
	return slices.Contains([]types.Kind{types.Byte, types.Short, types.Integer, types.Long, types.Float, types.Double, types.Decimal}, g.Columns[column].Type.Kind)
}

func (g *grid) fill(answer sql.Result) error {
	*g = grid{Columns: answer.Columns}
	for values, err := range answer.All() {
		if g.Cut = len(g.Rows) == maxRows || len(g.Rows)*len(values) >= maxCells; err != nil || g.Cut {
			return err
		}
		row := make([]cell, len(values))
		for i, value := range values {
			row[i] = (cell{Null: value == nil, Number: g.Numeric(i)})
			if value != nil {
				row[i].Text = clip(strings.ToValidUTF8(string(result.AppendText(nil, value, g.Columns[i].Type)), "\uFFFD"), maxLetters)
			}
		}
		g.Rows = append(g.Rows, row)
	}
	return nil
}
