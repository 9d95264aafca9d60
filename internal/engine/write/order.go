package write

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/types"
)

const (
	// More cells than row groups keep a group's bounds tight wherever it is cut.
	cellsPerGroup, maxCells = 2, 512
	samplesPerCell          = 32
)

// HasBounds reports whether the table's statistics bound a column, which is what
// makes ordering by it useful.
func HasBounds(table *delta.Snapshot, path []string) bool {
	_, ok := newStatisticsRules(table).bounded(path)
	return ok
}

func (r statisticsRules) bounded(path []string) (indexedColumn, bool) {
	for _, c := range r.leaves() {
		if slices.EqualFunc(c.logical, path, strings.EqualFold) {
			return c, c.isOrdered()
		}
	}
	return indexedColumn{}, false
}

// ordered returns a FROM and an ORDER BY clause that bring rows with like keys together. Several
// keys take turns at halving a sample of the rows, which gives a Z-order whose cells
// are equally full whatever the keys' types and skew.
func (w *Writer) ordered(ctx context.Context, paths [][]string, rows string, count, groups int64) (string, error) {
	keys := make([]indexedColumn, len(paths))
	for i, path := range paths {
		keys[i], _ = w.layout.bounded(path)
	}
	if len(keys) == 1 || groups == 1 {
		list := ducksql.List(keys, func(_ int, key indexedColumn) string { return key.value })
		return fmt.Sprintf(" FROM (%s) %s ORDER BY %s", rows, RowAlias, list), nil
	}
	values, fields := make([]string, len(keys)), make([]types.Field, len(keys))
	for i, key := range keys {
		values[i], fields[i].Type.Kind = key.measurable()
	}
	// The keys become columns, as each branch of a CASE would compute them again.
	columns := ducksql.List(values, func(i int, value string) string { return fmt.Sprint(value, " AS k", i) })
	rows = fmt.Sprintf("SELECT *, %s FROM (%s) %s", columns, rows, RowAlias)
	cells := min(cellsPerGroup*groups, maxCells)
	sample, err := w.sample(ctx, fields, rows, min(100, 100*float64(cells*samplesPerCell)/float64(count)))
	if err != nil {
		return "", err
	}
	cell := curve{fields}.divide(sample, 0, int(cells), 0, false)
	return fmt.Sprintf(" FROM (%s) %s ORDER BY CAST(%s AS SMALLINT)", rows, RowAlias, cell), nil
}

// measurable returns a value for a curve that rises with the column's. Null comes last.
func (c indexedColumn) measurable() (string, types.Kind) {
	number := c.value + "::BIGINT"
	switch c.typ.Kind {
	case types.String:
		return "coalesce(" + c.value + ", chr(1114111))", types.String
	case types.Float, types.Double, types.Decimal:
		return "coalesce(" + c.value + "::DOUBLE, 'NaN'::DOUBLE)", types.Double
	case types.Date:
		number = c.value + " - DATE '1970-01-01'"
	case types.Timestamp, types.TimestampNTZ:
		number = "epoch_us(" + c.value + ")"
	}
	return fmt.Sprintf("coalesce(%s, %d)", number, int64(math.MaxInt64)), types.Long
}

// point is a sampled row's keys, and the rank of each in the sample.
type point struct {
	values []any
	ranks  []int64
}

func (w *Writer) sample(ctx context.Context, keys []types.Field, rows string, percent float64) (sample []point, err error) {
	fields := slices.Concat(keys, slices.Repeat([]types.Field{{Type: types.Of(types.Long)}}, len(keys)))
	values := ducksql.List(keys, func(i int, _ types.Field) string { return fmt.Sprint("k", i) })
	ranks := ducksql.List(keys, func(i int, _ types.Field) string { return fmt.Sprintf("rank() OVER (ORDER BY k%d)", i) })
	sql := fmt.Sprintf("SELECT *, %s FROM (SELECT %s FROM (%s) %s WHERE random() * 100 < %g)", ranks, values, rows, RowAlias, percent)
	for row, err := range w.statement.Query(ctx, sql, types.StructOf(fields...)) {
		if err != nil {
			return nil, err
		}
		p := point{values: slices.Clone(row[:len(keys)])}
		for _, rank := range row[len(keys):] {
			p.ranks = append(p.ranks, rank.(int64))
		}
		sample = append(sample, p)
	}
	return sample, nil
}

// curve sorts rows into cells by the columns k0, k1 and so on, which are never null.
type curve struct{ keys []types.Field }

// divide shares a part of the sample among the cells from first on, and returns an expression
// for a row's cell. Each second half runs backwards, so that cells which follow each other are close.
func (c curve) divide(sample []point, first, cells, turn int, backwards bool) string {
	for tried := 0; tried < len(c.keys) && cells > 1; tried++ {
		k := (turn + tried) % len(c.keys)
		cut := halve(sample, k)
		if cut == 0 {
			continue
		}
		lowCells := min(max(cells*cut/len(sample), 1), cells-1)
		lowFirst, highFirst := first, first+lowCells
		if backwards {
			lowFirst, highFirst = first+cells-lowCells, first
		}
		limit := ducksql.Literal(sample[cut-1].values[k], c.keys[k].Type)
		low := c.divide(sample[:cut], lowFirst, lowCells, k+1, backwards)
		high := c.divide(sample[cut:], highFirst, cells-lowCells, k+1, !backwards)
		return fmt.Sprintf("CASE WHEN k%d <= %s THEN %s ELSE %s END", k, limit, low, high)
	}
	return strconv.Itoa(first)
}

// halve sorts a sample by a key, and returns the change of value that is nearest to
// its middle, or 0 if there is none.
func halve(sample []point, key int) (cut int) {
	slices.SortFunc(sample, func(a, b point) int { return cmp.Compare(a.ranks[key], b.ranks[key]) })
	distance := func(i int) int { return max(2*i-len(sample), len(sample)-2*i) }
	for i := 1; i < len(sample); i++ {
		if sample[i].ranks[key] != sample[i-1].ranks[key] && distance(i) < distance(cut) {
			cut = i
		}
	}
	return cut
}
