package bind

import (
	"slices"
	"strings"

	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// Policy is what stands between a table's scan and a query.
type Policy struct {
	Masks     []Guard
	RowFilter *Guard
	// NeedsEveryRow makes the query fail with ErrHiddenRow on a row that the filter hides.
	NeedsEveryRow bool
}

// Guard calls a function on the stored values of columns. A mask's first column is
// the one that it masks.
type Guard struct {
	Function *Function
	Columns  []string
}

// CheckPolicy refuses a policy that does not fit a table's columns.
func (b *Binder) CheckPolicy(policy Policy, table types.Type) error {
	_, err := catch(func() result {
		return b.protected(&Relation{Schema: table, Policy: &policy}, syntax.Pos{Line: 1, Column: 1})
	})
	return err
}

// protected returns what a policy lets through of a table.
func (b *Binder) protected(r *Relation, pos syntax.Pos) result {
	alias := b.newName("t")
	s, columns := b.newScan(r, alias)
	from := source{sql: "(" + s.placeholder() + ") AS " + alias, columns: columns}
	for _, c := range columns {
		c.origin.markUsed()
	}
	if filter := r.Policy.RowFilter; filter != nil {
		shown := b.rowFilter(*filter, columns, pos)
		if r.Policy.NeedsEveryRow {
			shown = shownOrFail(shown)
		} else {
			restrict([]*scan{s}, shown)
		}
		// DuckDB moves no condition below an OFFSET. Without it, a query's own could be
		// tried on hidden rows first, and fail on one.
		from = b.derive(result{sql: selectList(columns) + " FROM " + from.sql + " WHERE " + shown.SQL + " OFFSET 0", columns: columns}, nil)
	}
	outputs := b.masked(r.Policy.Masks, from.columns, pos)
	return result{sql: selectList(outputs) + " FROM " + from.sql, columns: outputs}
}

// OverProtected is Over for changing a table with a policy. If that has masks, it implies
// RefuseMaskedValues. Conditions are false for hidden rows without being tried
// on them. Assignments keep the stored values of the columns that they leave alone.
// The scope sees any other inputs too, as they are.
func (b *Binder) OverProtected(input Input, policy Policy, others ...Input) (*Scope, error) {
	return catch(func() *Scope {
		s, pos := b.Over(append([]Input{input}, others...)...), syntax.Pos{Line: 1, Column: 1}
		if policy.RowFilter != nil {
			s.shown = b.rowFilter(*policy.RowFilter, s.columns[0], pos).SQL
		}
		if len(policy.Masks) > 0 {
			b.RefuseMaskedValues()
		}
		s.scope = b.root().over(append(b.masked(policy.Masks, s.columns[0], pos), slices.Concat(s.columns[1:]...)...))
		return s
	})
}

// Shown returns the SQL of the scope's row filter, if it has one.
func (s *Scope) Shown() string { return s.shown }

// whereShown gives x for the rows that a row filter shows, and NULL for the others.
func (s *Scope) whereShown(x Expr) Expr {
	if s.shown == "" {
		return x
	}
	if x.HasSubquery() { // DuckDB would run it for every row
		unsupported(x.pos, "a subquery in an UPDATE or DELETE of a table with a row filter")
	}
	return x.becomes(Expr{SQL: "CASE WHEN " + s.shown + " THEN " + x.SQL + " END", Type: x.Type, Nullable: true, test: x.asTest().inexact()})
}

func (b *Binder) rowFilter(filter Guard, columns []column, pos syntax.Pos) Expr {
	shown := b.guard(filter, columns, pos)
	if shown.Type.Kind != types.Boolean {
		fail(ErrPolicy, pos, "the row filter %s returns %s; use a function that returns BOOLEAN", filter.Function, typesOf([]Expr{shown}))
	}
	return shown
}

func (b *Binder) masked(masks []Guard, columns []column, pos syntax.Pos) []column {
	if b.refusesMasked {
		columns = markMasked(columns, masks)
	}
	outputs := slices.Clone(columns)
	for _, mask := range masks {
		shown := b.guard(mask, columns, pos)
		c := &outputs[columnNamed(columns, mask.Columns[0])]
		value := cast(shown, c.Type)
		if b.refusesMasked {
			value.SQL = b.unmaskedOrFail(mask, columns, shown, pos)
		}
		// With no origin, no condition on it is held against the files' statistics.
		c.Expr = Expr{SQL: value.SQL, Type: c.Type, Nullable: true, traits: c.traits}
	}
	return outputs
}

func markMasked(columns []column, masks []Guard) []column {
	columns = slices.Clone(columns)
	for _, mask := range masks {
		if i := columnNamed(columns, mask.Columns[0]); i >= 0 {
			columns[i].uses |= usesMasked
		}
	}
	return columns
}

func columnNamed(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

func (b *Binder) guard(g Guard, columns []column, pos syntax.Pos) Expr {
	if len(g.Columns) != len(g.Function.Parameters) {
		fail(ErrPolicy, pos, "%s has %d parameters, and is given %d columns; make them match", g.Function, len(g.Function.Parameters), len(g.Columns))
	}
	args := make([]Expr, len(g.Columns))
	for i, name := range g.Columns {
		found := columnNamed(columns, name)
		if found < 0 {
			fail(ErrPolicy, pos, "the mask or row filter %s needs the column %s, which the table does not have; keep that column, or first set it on others", g.Function, syntax.QuoteName(name))
		}
		x, wanted := columns[found].Expr, g.Function.Parameters[i].Type
		if !sameType(x.Type, wanted) && !lossless(x.Type, wanted) && wanted.Kind != types.String {
			fail(ErrPolicy, pos, "%s takes %s, and the column %s is %s; give the parameter the column's type", g.Function, strings.ToUpper(wanted.String()), syntax.QuoteName(name), typesOf([]Expr{x}))
		}
		x.markRead()
		x.pos = pos
		args[i] = cast(x, wanted)
	}
	// The function decides as it does for a query, whatever masked tables it reads.
	defer func(refuses bool) { b.refusesMasked = refuses }(b.refusesMasked)
	b.refusesMasked = false
	return b.inline(g.Function, args, pos)
}
