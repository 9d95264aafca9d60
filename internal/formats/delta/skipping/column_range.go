package skipping

import (
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
)

// Range encloses a column's values in one file. An unknown bound is nil. A string's
// High is a prefix followed by the byte 0xff.
type Range struct {
	Low, High          any
	NoNulls, OnlyNulls bool
}

// Ranges returns a function that gives a file's range for each of some columns, which
// are named from the top of the schema down.
func Ranges(definition table.Definition, names [][]string) func(delta.Add) []Range {
	columns := make([]*column, len(names))
	for i := range names {
		columns[i] = findColumn(definition, names[i])
	}
	return func(add delta.Add) []Range {
		f, ranges := file{Add: add}, make([]Range, len(columns))
		for i, c := range columns {
			if c != nil {
				b := c.bounds(&f)
				ranges[i] = Range{b.low, b.high, b.noNulls, b.onlyNulls}
			}
		}
		return ranges
	}
}

// Lowest returns a function that gives a value which none in a file's column is below,
// or nil if the log does not say. It is not ok for a file that has only nulls there.
func Lowest(definition table.Definition, path []string) func(delta.Add) (low any, ok bool) {
	c := findColumn(definition, path)
	return func(add delta.Add) (any, bool) {
		if c == nil {
			return nil, true
		}
		b := c.bounds(&file{Add: add})
		return b.low, !b.onlyNulls
	}
}
