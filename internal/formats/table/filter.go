package table

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"time"

	"tarn/internal/ground/types"
)

// Column is a primitive field of a table, at any depth of structs.
type Column struct {
	// Path has the physical names from the top of the schema down.
	Path      []string
	Field     types.Field
	Partition bool
}

// FindColumn returns the column at a path of logical names, or nil if that is no primitive field.
func (d Definition) FindColumn(names []string) *Column {
	if len(names) == 0 {
		return nil
	}
	c := Column{Field: types.Field{Type: d.Schema}}
	for _, name := range names {
		i := c.Field.Type.Index(name)
		if i < 0 {
			return nil
		}
		c.Field = c.Field.Type.Fields[i]
		c.Path = append(c.Path, d.Mapping.PhysicalName(c.Field))
	}
	switch c.Field.Type.Kind {
	case types.Struct, types.Array, types.Map, types.Variant:
		return nil
	}
	c.Partition = len(names) == 1 && d.IsPartition(c.Field)
	return &c
}

// Bounds enclose a column's values in some rows: those of a file, a row group or a page. The
// zero value says nothing of them.
type Bounds struct {
	// Low and High are of the types in a Predicate, or nil if they are unknown.
	Low, High          any
	NoNulls, OnlyNulls bool
	MayHaveNaN         bool
}

// Statistics give the bounds of each column in some rows.
type Statistics func(*Column) Bounds

// Filter tells from statistics whether rows can satisfy a predicate. In doubt, it concludes
// nothing. It is safe for concurrent use, and its zero value rules out no row.
type Filter struct {
	op       Operator
	operands []Filter
	column   *Column // nil if there can be no statistics for it
	values   []any
}

// NewFilter returns the filter for a predicate on a table's columns.
func NewFilter(definition Definition, p Predicate) Filter {
	f := Filter{op: p.Op, values: p.Values, column: definition.FindColumn(p.Column)}
	for _, operand := range p.Operands {
		f.operands = append(f.operands, NewFilter(definition, operand))
	}
	return f
}

// DataColumns returns the columns that the filter looks at, but for partition columns.
func (f Filter) DataColumns() (columns []*Column) {
	if f.column != nil && !f.column.Partition {
		columns = append(columns, f.column)
	}
	for _, operand := range f.operands {
		columns = append(columns, operand.DataColumns()...)
	}
	return columns
}

// MayMatch reports whether the predicate can be true for any of the rows.
func (f Filter) MayMatch(rows Statistics) bool { return f.possible(rows, false) }

// AlwaysFalse reports whether the predicate is known to be false, and not just
// null, for all of the rows. Then its negation is true for them all.
func (f Filter) AlwaysFalse(rows Statistics) bool { return !f.possible(rows, true) }

// possible reports whether the predicate can be true or, with orNull, null.
func (f Filter) possible(rows Statistics, orNull bool) bool {
	switch {
	case f.op == And:
		return !slices.ContainsFunc(f.operands, func(operand Filter) bool { return !operand.possible(rows, orNull) })
	case f.op == Or:
		return slices.ContainsFunc(f.operands, func(operand Filter) bool { return operand.possible(rows, orNull) })
	case f.op == Always || f.column == nil:
		return true
	}
	b := rows(f.column)
	switch {
	case f.op == IsNull:
		return !b.NoNulls
	case f.op == IsNotNull:
		return !b.OnlyNulls
	case orNull && !b.NoNulls:
		return true
	}
	return !b.OnlyNulls && slices.ContainsFunc(f.values, func(value any) bool { return !b.exclude(f.op, value) })
}

// exclude reports whether a comparison with a constant fails for all within the bounds.
func (b Bounds) exclude(op Operator, value any) bool {
	low, lowKnown := compare(b.Low, value)
	high, highKnown := compare(b.High, value)
	if op == Equal || op == In {
		return lowKnown && low > 0 || highKnown && high < 0
	}
	// NaN is greater than any number, and some writers leave it out of the maximum.
	highKnown = highKnown && !b.MayHaveNaN
	switch op {
	case NotEqual:
		return lowKnown && highKnown && low == 0 && high == 0
	case Less:
		return lowKnown && low >= 0
	case LessOrEqual:
		return lowKnown && low > 0
	case Greater:
		return highKnown && high <= 0
	case GreaterOrEqual:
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
