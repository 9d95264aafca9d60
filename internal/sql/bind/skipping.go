package bind

import (
	"math"
	"math/big"
	"slices"
	"strconv"

	"tarn/internal/formats/table"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// scan is one reading of a table, and what the statement needs from it.
type scan struct {
	relation *Relation
	number   int
	// used are the columns that the SQL names, and demands say which of them it needs.
	used    []bool
	demands []demand
	filters []*test
	sql     string
	// table is where the query names the relation, if that has a Head.
	table *syntax.Table
	// limit, if positive, is how many rows are enough.
	limit int64
}

// newScan returns the scan and its columns under a DuckDB alias.
func (b *Binder) newScan(r *Relation, alias string) (*scan, []column) {
	s := &scan{relation: r, number: len(b.scans), used: make([]bool, len(r.Schema.Fields)), demands: make([]demand, len(r.Schema.Fields))}
	b.scans = append(b.scans, s)
	columns := make([]column, len(s.used))
	for i, f := range r.Schema.Fields {
		columns[i] = inputColumn(alias, i, column{name: f.Name, qualifier: r.Name, Expr: Expr{
			Type: f.Collated(), Nullable: f.Nullable, chars: declaredChars(f),
			origin: &origin{scan: s, column: i, path: []string{f.Name}, typ: f.Type}, demand: &s.demands[i],
		}})
	}
	return s, columns
}

func (s *scan) placeholder() string { return scanMark + strconv.Itoa(s.number) + scanMark }

func (s *scan) usedColumns() []int {
	var columns []int
	for i, used := range s.used {
		if used {
			columns = append(columns, i)
		}
	}
	return columns
}

// origin ties a value to a scan's column. It is dropped wherever leaving out a row
// of the scan could change other rows: at limits, windows, groups and CTEs.
type origin struct {
	scan   *scan
	column int
	path   []string
	typ    types.Type
	padded bool // an outer join may have made it null
}

func (o *origin) markUsed() {
	if o != nil {
		o.scan.used[o.column] = true
	}
}

func (o *origin) field(f types.Field) *origin {
	if o == nil {
		return nil
	}
	inner := *o
	inner.path, inner.typ = append(slices.Clone(o.path), f.Name), f.Type
	return &inner
}

// test is a condition on scans' columns. Nil is a condition of which nothing is known.
type test struct {
	op       table.Operator
	operands []*test
	origin   *origin
	values   []Expr
}

func columnTest(op table.Operator, x Expr, values ...Expr) *test {
	if x.origin == nil || slices.ContainsFunc(values, func(v Expr) bool { return v.uses != 0 }) {
		return nil
	}
	return &test{op: op, origin: x.origin, values: values}
}

func (x Expr) asTest() *test {
	if x.origin != nil && x.Type.Kind == types.Boolean {
		return columnTest(table.Equal, x, literal("true", booleanType))
	}
	return x.test
}

func comparisonTest(op string, left, right Expr) *test {
	ops := map[string][2]table.Operator{
		"=": {table.Equal, table.Equal}, "<=>": {table.Equal, table.Equal},
		"<": {table.Less, table.Greater}, "<=": {table.LessOrEqual, table.GreaterOrEqual},
		">": {table.Greater, table.Less}, ">=": {table.GreaterOrEqual, table.LessOrEqual},
	}[op]
	t := columnTest(ops[0], left, right)
	if t == nil {
		t = columnTest(ops[1], right, left)
	}
	if op == "<=>" {
		return t.inexact()
	}
	return t
}

// inexact marks a test that a condition implies but whose negation it does not decide.
func (t *test) inexact() *test { return &test{op: table.And, operands: []*test{t, nil}} }

// negated returns what holds when the condition is false.
func (t *test) negated() *test {
	if t == nil {
		return nil
	}
	if t.op == table.In {
		return &test{op: table.And, operands: slice.Map(t.values, func(v Expr) *test {
			return &test{op: table.NotEqual, origin: t.origin, values: []Expr{v}}
		})}
	}
	opposites := []table.Operator{
		table.And, table.Or, table.Equal, table.NotEqual, table.Less, table.GreaterOrEqual,
		table.Greater, table.LessOrEqual, table.IsNull, table.IsNotNull,
	}
	return &test{op: opposites[slices.Index(opposites, t.op)^1], operands: slice.Map(t.operands, (*test).negated), origin: t.origin, values: t.values}
}

// restrict tells scans that only rows for which the condition holds matter.
func restrict(scans []*scan, condition Expr) {
	if t := condition.asTest(); t != nil {
		for _, s := range scans {
			s.filters = append(s.filters, t)
		}
	}
}

// predicate returns what a test says about one scan.
func (b *Binder) predicate(t *test, s *scan) table.Predicate {
	switch {
	case t == nil:
		return table.Predicate{}
	case t.op == table.And || t.op == table.Or:
		return b.combined(t, s)
	case t.origin.scan != s || isNested(t.origin.typ) || t.origin.typ.Kind == types.Variant || t.origin.typ.Kind == types.Binary,
		t.op == table.IsNull && t.origin.padded:
		return table.Predicate{}
	}
	p := table.Predicate{Op: t.op, Column: t.origin.path}
	for _, x := range t.values {
		value, ok := b.bound(x, t.origin.typ)
		if !ok {
			return table.Predicate{}
		}
		p.Values = append(p.Values, value)
	}
	return p
}

func (b *Binder) combined(t *test, s *scan) table.Predicate {
	p := table.Predicate{Op: t.op}
	for _, operand := range t.operands {
		switch part := b.predicate(operand, s); {
		case part.Op == t.op:
			p.Operands = append(p.Operands, part.Operands...)
		case part.Op != table.Always:
			p.Operands = append(p.Operands, part)
		case t.op == table.Or:
			return part
		}
	}
	switch len(p.Operands) {
	case 0:
		return table.Predicate{}
	case 1:
		return p.Operands[0]
	}
	return p
}

// maxProbes bounds the trips to DuckDB that skipping may cost a statement.
const maxProbes = 16

// bound evaluates a constant to compare with a column's statistics.
func (b *Binder) bound(x Expr, columnType types.Type) (any, bool) {
	if !x.literal {
		b.probes++
		if b.probes > maxProbes {
			return nil, false
		}
	}
	// If the constant fails, so will the query, if it reaches it.
	value, _ := catch(func() any { return b.value(x) })
	switch v := value.(type) {
	case *big.Rat:
		if isIntegral(columnType) {
			return v.Num().Int64(), v.IsInt() && v.Num().IsInt64()
		}
	case float64:
		return v, !math.IsNaN(v)
	}
	return value, value != nil
}

// limitScan tells the scan of a query that only lists a table's columns how many rows
// it needs, so that a look at a large table fetches a file or two.
func (b *Binder) limitScan(q *syntax.Query, rows int64) {
	block, ok := q.Body.(*syntax.Select)
	if !ok || q.Limit == nil || q.OrderBy != nil || len(b.scans) == 0 || !keepsEveryRow(block) {
		return
	}
	if s := b.scans[len(b.scans)-1]; s.table != nil && block.From == s.table {
		s.limit = rows
	}
}

func keepsEveryRow(block *syntax.Select) bool {
	computed := func(item syntax.Expr) bool {
		switch item.(type) {
		case *syntax.Star, *syntax.Column:
			return false
		}
		return true
	}
	return !block.Distinct && block.Where == nil && block.GroupBy == nil && block.Having == nil && block.Qualify == nil && !slices.ContainsFunc(block.Items, computed)
}
