package bind

import (
	"slices"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/table"
)

// demand counts the readers of a scan's column. A select list that only passes the column on
// is one of them, until its query turns out to be read by another, which then counts for
// itself. So a * in a view, a CTE or a subquery does not have every column fetched.
type demand struct{ readers int }

// markRead comes with each use of a column's value.
func (x Expr) markRead() {
	x.origin.markUsed()
	if x.demand != nil {
		x.demand.readers++
	}
}

// withdraw undoes one markRead.
func (d *demand) withdraw() {
	if d != nil {
		d.readers--
	}
}

// released is for a query whose outputs are read only through markRead.
func (r result) released() result {
	r.columns = slices.Clone(r.columns)
	for i, c := range r.columns {
		if c.relayed {
			c.demand.withdraw()
		}
		r.columns[i].relayed = false
	}
	return r
}

// selectNeeded returns the SQL of a scan, with NULL in the columns that are named and never read.
func (b *Binder) selectNeeded(s *scan) string {
	used := s.usedColumns()
	isSpare := func(i int) bool { return s.demands[i].readers == 0 }
	needed := slices.DeleteFunc(slices.Clone(used), isSpare)
	var sql string
	if s.limit > 0 {
		sql = must(s.relation.Head(b.ctx, needed, s.limit))
	} else {
		sql = must(s.relation.Scan(b.ctx, needed, b.predicate(&test{op: table.And, operands: s.filters}, s)))
	}
	if len(needed) == len(used) {
		return sql
	}
	return "SELECT " + ducksql.List(used, func(_, i int) string {
		if isSpare(i) {
			return as("NULL", s.relation.Schema.Fields[i].Type) + " AS " + ducksql.Column(i)
		}
		return ducksql.Column(i)
	}) + " FROM (" + sql + ")"
}
