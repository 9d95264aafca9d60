package skipping

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-json"

	"tarn/internal/formats/datafile"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// file parses its statistics when they are first needed.
type file struct {
	delta.Add
	stats *statistics
}

type statistics struct {
	NumRecords *int64 `json:"numRecords"`
	MinValues  tree   `json:"minValues"`
	MaxValues  tree   `json:"maxValues"`
	NullCount  tree   `json:"nullCount"`
}

// tree is a JSON object by column. Most columns are never looked at, so it stays text.
type tree struct{ json.RawMessage }

// text returns the scalar at a path, without its quotes.
func (t tree) text(path []string) (text string, ok bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(t.RawMessage), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for _, name := range path {
		if !seekMember(decoder, name) {
			return "", false
		}
	}
	scalar, err := decoder.ReadToken()
	return scalar.String(), err == nil && scalar.Kind() != 'n'
}

// seekMember enters the object that a decoder is at, and stops before the value with some name.
func seekMember(decoder *jsontext.Decoder, name string) bool {
	if start, err := decoder.ReadToken(); err != nil || start.Kind() != '{' {
		return false
	}
	for decoder.PeekKind() == '"' {
		key, err := decoder.ReadToken()
		if err == nil && key.String() == name {
			return true
		}
		if err != nil || decoder.SkipValue() != nil {
			return false
		}
	}
	return false
}

func (t tree) value(c *table.Column) any {
	text, ok := t.text(c.Path)
	if !ok {
		return nil
	}
	value, _ := table.ParseValue(text, c.Field.Type.Kind)
	return value
}

func (f *file) bounds(c *table.Column) table.Bounds {
	if c.Partition {
		value, err := table.PartitionValue(f.PartitionValues, c.Path[0], c.Field)
		if err != nil {
			return table.Bounds{}
		}
		return table.Bounds{Low: value, High: value, NoNulls: value != nil, OnlyNulls: value == nil}
	}
	if f.stats == nil {
		if f.stats = new(statistics); json.Unmarshal([]byte(f.Stats), f.stats) != nil {
			f.stats = new(statistics)
		}
	}
	kind := c.Field.Type.Kind
	b := table.Bounds{
		Low:        loosen(c, f.stats.MinValues.value(c), -1),
		High:       loosen(c, f.stats.MaxValues.value(c), +1),
		MayHaveNaN: kind == types.Float || kind == types.Double,
	}
	if nulls, ok := f.stats.NullCount.text(c.Path); ok {
		b.NoNulls = nulls == "0"
		b.OnlyNulls = f.stats.NumRecords != nil && nulls == strconv.FormatInt(*f.stats.NumRecords, 10)
	}
	return b
}

// loosen moves a stored bound outward by as much as its writer may have rounded it.
func loosen(c *table.Column, bound any, direction int) any {
	const digitsOfADouble = 15
	t := c.Field.Type
	switch v := bound.(type) {
	case string:
		// A maximum may be a prefix, with or without a character added to break ties.
		if direction > 0 {
			return strings.TrimRight(v, "\x7f\uFFFD\U0010FFFF") + "\xff"
		}
	case time.Time:
		return loosenTime(v, t.Kind, direction)
	case float64:
		// The digits of a float, also of one since widened, are not those of a double.
		if _, widened := c.Field.Metadata["delta.typeChanges"]; widened || t.Kind == types.Float {
			return float64(math.Nextafter32(float32(v), float32(math.Inf(direction))))
		}
	case *big.Rat:
		// delta-rs passes decimals through a double, and whole ones then through an int64,
		// at whose limits they stick.
		if v.IsInt() && v.Num().IsInt64() && (v.Num().Int64() == math.MaxInt64 || v.Num().Int64() == math.MinInt64) {
			return nil
		}
		if t.Precision > digitsOfADouble {
			slack := new(big.Rat).Abs(v)
			return slack.Add(v, slack.Mul(slack, big.NewRat(int64(direction), 1e14)))
		}
	}
	return bound
}

// lastOddOffset is the year in which the last zone gave up an offset that had seconds.
const lastOddOffset = 1972

func loosenTime(bound time.Time, kind types.Kind, direction int) time.Time {
	var slack time.Duration
	switch {
	case bound.Before(datafile.GregorianSince):
		// It may have been taken from a footer, and so be in Spark's legacy calendar.
		slack = 14 * 24 * time.Hour
	case kind == types.Date:
	case bound.Before(datafile.ZonesSince):
		slack = 25 * time.Hour // That calendar has other offsets too.
	case kind == types.Timestamp && bound.Year() <= lastOddOffset:
		slack = time.Minute + time.Millisecond // Spark spells an offset without its seconds.
	case direction > 0:
		slack = time.Millisecond - time.Microsecond
	}
	return bound.Add(time.Duration(direction) * slack)
}

// Ranges returns a function that gives a file's bounds for each of some columns, which are
// named from the top of the schema down. A string's High is a prefix followed by the byte 0xff.
func Ranges(definition table.Definition, names [][]string) func(delta.Add) []table.Bounds {
	columns := slice.Map(names, definition.FindColumn)
	return func(add delta.Add) []table.Bounds {
		f, ranges := file{Add: add}, make([]table.Bounds, len(columns))
		for i, c := range columns {
			if c != nil {
				ranges[i] = f.bounds(c)
			}
		}
		return ranges
	}
}

// Lowest returns a function that gives a value which none in a file's column is below,
// or nil if the log does not say. It is not ok for a file that has only nulls there.
func Lowest(definition table.Definition, path []string) func(delta.Add) (low any, ok bool) {
	c := definition.FindColumn(path)
	return func(add delta.Add) (any, bool) {
		if c == nil {
			return nil, true
		}
		b := (&file{Add: add}).bounds(c)
		return b.Low, !b.OnlyNulls
	}
}
