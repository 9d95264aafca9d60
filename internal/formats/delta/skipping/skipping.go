// Package skipping tells from a file's partition values and statistics which of
// its rows can satisfy a predicate. In doubt, it concludes nothing.
package skipping

import (
	"cmp"
	"context"
	"math"
	"math/big"
	"slices"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

// Filter tests the files of one table against one predicate. It is safe for
// concurrent use.
type Filter struct {
	op       table.Operator
	operands []Filter
	column   *column // nil if the log says nothing of it
	values   []any
}

// New returns the filter for a predicate on a table's columns.
func New(definition table.Definition, p table.Predicate) Filter {
	f := Filter{op: p.Op, values: p.Values, column: findColumn(definition, p.Column)}
	for _, operand := range p.Operands {
		f.operands = append(f.operands, New(definition, operand))
	}
	return f
}

// NeedsStatistics reports whether the filter looks at more than partition values.
func (f Filter) NeedsStatistics() bool {
	return f.column != nil && !f.column.partition || slices.ContainsFunc(f.operands, Filter.NeedsStatistics)
}

// MayMatch reports whether the predicate can be true for any row of the file.
func (f Filter) MayMatch(add delta.Add) bool { return f.possible(&file{Add: add}, false) }

// AlwaysFalse reports whether the predicate is known to be false, and not just
// null, for every row of the file. Then its negation is true for them all.
func (f Filter) AlwaysFalse(add delta.Add) bool { return !f.possible(&file{Add: add}, true) }

// possible reports whether the predicate can be true or, with orNull, null.
func (f Filter) possible(file *file, orNull bool) bool {
	switch {
	case f.op == table.And:
		return !slices.ContainsFunc(f.operands, func(operand Filter) bool { return !operand.possible(file, orNull) })
	case f.op == table.Or:
		return slices.ContainsFunc(f.operands, func(operand Filter) bool { return operand.possible(file, orNull) })
	case f.op == table.Always || f.column == nil:
		return true
	}
	b := f.column.bounds(file)
	switch {
	case f.op == table.IsNull:
		return !b.noNulls
	case f.op == table.IsNotNull:
		return !b.onlyNulls
	case orNull && !b.noNulls:
		return true
	}
	return !b.onlyNulls && slices.ContainsFunc(f.values, func(value any) bool { return !b.exclude(f.op, value) })
}

// exclude reports whether a comparison with a constant fails for all within the bounds.
func (b bounds) exclude(op table.Operator, value any) bool {
	low, lowKnown := compare(b.low, value)
	high, highKnown := compare(b.high, value)
	if op == table.Equal || op == table.In {
		return lowKnown && low > 0 || highKnown && high < 0
	}
	// NaN is greater than any number, and some writers leave it out of the maximum.
	highKnown = highKnown && !b.mayHaveNaN
	switch op {
	case table.NotEqual:
		return lowKnown && highKnown && low == 0 && high == 0
	case table.Less:
		return lowKnown && low >= 0
	case table.LessOrEqual:
		return lowKnown && low > 0
	case table.Greater:
		return highKnown && high <= 0
	case table.GreaterOrEqual:
		return highKnown && high < 0
	}
	return false
}

func compare(bound, value any) (order int, known bool) {
	switch a := bound.(type) {
	case bool:
		b, ok := value.(bool)
		rank := map[bool]int{true: 1}
		return rank[a] - rank[b], ok
	case int64:
		b, ok := value.(int64)
		return cmp.Compare(a, b), ok
	case float64:
		b, ok := value.(float64)
		return cmp.Compare(a, b), ok && !math.IsNaN(a) && !math.IsNaN(b)
	case string:
		b, ok := value.(string)
		return cmp.Compare(a, b), ok
	case time.Time:
		b, ok := value.(time.Time)
		return a.Compare(b), ok
	case *big.Rat:
		if b, ok := value.(*big.Rat); ok {
			return a.Cmp(b), true
		}
	}
	return 0, false
}

// column is a primitive field, as the log names it.
type column struct {
	path      []string
	field     types.Field
	partition bool
}

func findColumn(definition table.Definition, names []string) *column {
	if len(names) == 0 {
		return nil
	}
	c := column{field: types.Field{Type: definition.Schema}}
	for _, name := range names {
		i := c.field.Type.Index(name)
		if i < 0 {
			return nil
		}
		c.field = c.field.Type.Fields[i]
		c.path = append(c.path, definition.Mapping.PhysicalName(c.field))
	}
	switch c.field.Type.Kind {
	case types.Struct, types.Array, types.Map, types.Variant:
		return nil
	}
	c.partition = len(names) == 1 && definition.IsPartition(c.field)
	return &c
}

type skipper struct{ *delta.Snapshot }

// Over returns a version of a Delta table for the engine to scan.
func Over(snapshot *delta.Snapshot) table.Snapshot { return skipper{snapshot} }

// DataFiles implements table.Snapshot.
func (s skipper) DataFiles(ctx context.Context, selection table.Selection) (files []table.File, total int, err error) {
	filter := New(s.Describe(), selection.Predicate)
	want := delta.WholeFiles
	if !selection.CountRows && !filter.NeedsStatistics() {
		want &^= delta.Statistics
	}
	for add, err := range s.Files(ctx, want) {
		if err != nil {
			return nil, 0, err
		}
		total++
		if !filter.MayMatch(add) {
			continue
		}
		file, err := s.Log.DataFile(delta.ScanFile{Add: add})
		if err != nil {
			return nil, 0, err
		}
		files = append(files, file)
	}
	// The log gives the newest first.
	slices.SortStableFunc(files, func(a, b table.File) int { return cmp.Compare(a.ModificationTime, b.ModificationTime) })
	return files, total, nil
}
