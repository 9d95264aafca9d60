package write

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"encoding/json"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

const defaultStringBoundLength = 32

// statisticsRules say what goes into the statistics of a table's files.
type statisticsRules struct {
	indexed []indexedColumn
	// stringBound is the length at which a string's bounds are cut.
	stringBound int
	// clustered is true if the protocol demands bounds for some columns, whatever others hold.
	clustered bool
}

func newStatisticsRules(table *delta.Snapshot) statisticsRules {
	length, err := strconv.ParseUint(table.Metadata.Configuration[delta.StringBoundLengthProperty], 10, 31)
	if err != nil {
		length = defaultStringBoundLength
	}
	return statisticsRules{indexed: indexedColumns(table), stringBound: int(length), clustered: table.Protocol.Has(delta.Clustering)}
}

// tree holds one statistic for each leaf, nested as the columns are.
type tree struct {
	leaf     json.RawMessage
	branches map[string]*tree
}

func (t *tree) set(path []string, value json.RawMessage) {
	for _, name := range path {
		if t.branches == nil {
			t.branches = map[string]*tree{}
		}
		if t.branches[name] == nil {
			t.branches[name] = &tree{}
		}
		t = t.branches[name]
	}
	t.leaf = value
}

// MarshalJSON implements json.Marshaler.
func (t *tree) MarshalJSON() ([]byte, error) {
	switch {
	case t.leaf != nil:
		return t.leaf, nil
	case t.branches == nil:
		return []byte("{}"), nil
	}
	return json.Marshal(t.branches)
}

// hasBounds reports whether the column has values in the file that statistics can bound.
func (c indexedColumn) hasBounds(file query.Written) bool {
	nulls := file.Columns[c.key()].Nulls
	return nulls != nil && *nulls != strconv.FormatInt(file.Rows, 10) && c.isOrdered()
}

// completeBounds reads those that DuckDB gave up on: after a row group of nulls, or
// a long text that is not ASCII.
func (w *Writer) completeBounds(ctx context.Context, file query.Written) error {
	missing := slices.DeleteFunc(slices.Clone(w.layout.indexed), func(c indexedColumn) bool {
		found := file.Columns[c.key()]
		return !c.hasBounds(file) || found.HasNaN || found.Min != nil && found.Max != nil
	})
	if len(missing) == 0 {
		return nil
	}
	extremes := ducksql.List(missing, func(_ int, c indexedColumn) string { return fmt.Sprintf("min(file.%s), max(file.%[1]s)", c.key()) })
	texts := types.StructOf(slices.Repeat([]types.Field{{Type: types.Of(types.String)}}, 2*len(missing))...)
	for row, err := range w.statement.Query(ctx, "SELECT "+extremes+" FROM "+query.ParquetFile(file.Path)+" file", texts) {
		if err != nil {
			return err
		}
		for i, c := range missing {
			found := file.Columns[c.key()]
			found.Min, found.Max = new(row[2*i].(string)), new(row[2*i+1].(string))
			file.Columns[c.key()] = found
		}
	}
	return nil
}

func (w *Writer) statistics(ctx context.Context, file query.Written) (string, error) {
	if err := w.completeBounds(ctx, file); err != nil {
		return "", err
	}
	return w.layout.statistics(file)
}

// Statistics returns those of a file that was written elsewhere. It asks describe
// for each leaf that the table keeps statistics for.
func Statistics(table *delta.Snapshot, rows int64, describe func(path []string, t types.Type) (query.ColumnStatistics, error)) (text string, err error) {
	rules, file := newStatisticsRules(table), query.Written{Rows: rows, Columns: map[string]query.ColumnStatistics{}}
	for _, column := range rules.indexed {
		if file.Columns[column.key()], err = describe(column.physical, column.typ); err != nil {
			return "", err
		}
	}
	return rules.statistics(file)
}

// statistics gives bounds for all columns or for none, where the table allows that, as the
// filters of older releases of deltalake pass over a file that lacks just some.
func (r statisticsRules) statistics(file query.Written) (string, error) {
	stats := struct {
		NumRecords int64 `json:"numRecords"`
		MinValues  *tree `json:"minValues,omitempty"`
		MaxValues  *tree `json:"maxValues,omitempty"`
		NullCount  *tree `json:"nullCount"`
	}{file.Rows, &tree{}, &tree{}, &tree{}}
	complete := true
	for _, column := range r.indexed {
		found := file.Columns[column.key()]
		if found.Nulls != nil {
			stats.NullCount.set(column.physical, json.RawMessage(*found.Nulls))
		}
		if !column.hasBounds(file) {
			continue
		}
		var low, high json.RawMessage
		if !found.HasNaN {
			low, high = r.bound(*found.Min, column.typ, false), r.bound(*found.Max, column.typ, true)
		}
		if low == nil || high == nil {
			complete = false
			continue
		}
		stats.MinValues.set(column.physical, low)
		stats.MaxValues.set(column.physical, high)
	}
	if !complete && !r.clustered {
		stats.MinValues, stats.MaxValues = nil, nil
	}
	text, err := json.Marshal(stats)
	return string(text), err
}

// bound returns the JSON of a bound that encloses an extreme value, or nil.
func (r statisticsRules) bound(text string, t types.Type, upper bool) json.RawMessage {
	value, _ := table.ParseValue(text, t.Kind)
	switch v := value.(type) {
	case bool, int64:
		return result.AppendJSON(nil, v, t)
	case *big.Rat:
		return json.RawMessage(v.FloatString(t.Scale))
	case time.Time:
		return timeBound(v, t.Kind, upper)
	case string:
		if short, ok := shorten(v, r.stringBound, upper); ok {
			return result.AppendJSON(nil, short, t)
		}
	case float64:
		if !math.IsNaN(v) {
			return result.AppendJSON(nil, v, t)
		}
	}
	return nil
}

// shorten cuts a string bound. An upper one then has its last character raised.
func shorten(text string, length int, upper bool) (string, bool) {
	characters := []rune(text)
	if len(characters) <= length {
		return text, utf8.ValidString(text)
	}
	characters = characters[:length]
	if !upper {
		return string(characters), true
	}
	for i, character := range slices.Backward(characters) {
		if utf8.ValidRune(character + 1) {
			return string(characters[:i]) + string(character+1), true
		}
	}
	return "", false
}

// timeBound rounds outward to milliseconds, which is all that some readers keep.
func timeBound(at time.Time, kind types.Kind, upper bool) json.RawMessage {
	layout := `"2006-01-02T15:04:05.000`
	if rounded := at.Add(time.Millisecond - time.Nanosecond); upper && rounded.Year() > 9999 {
		layout += "000"
	} else if upper {
		at = rounded
	}
	switch kind {
	case types.Date:
		layout = `"2006-01-02`
	case types.Timestamp:
		layout += "Z"
	}
	return at.AppendFormat(nil, layout+`"`)
}

// loosened returns statistics that no longer claim to be tight, for a file that
// has lost rows.
func loosened(stats string) (string, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(stats), &fields); err != nil {
		return "", err
	}
	fields["tightBounds"] = json.RawMessage("false")
	text, err := json.Marshal(fields)
	return string(text), err
}
