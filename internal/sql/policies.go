package sql

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// policyChange is the masks and the row filter that a statement sets.
type policyChange struct {
	masks  []*syntax.Guard
	filter *syntax.Guard
	// before is the columns that the statement replaces, if it does.
	before *types.Type
	// layout is the columns that order the table's rows, or once did.
	layout []string
}

func (g policyChange) isEmpty() bool { return len(g.masks) == 0 && g.filter == nil }

func policyChangeOf(s *syntax.CreateTable) policyChange {
	g := policyChange{filter: s.RowFilter}
	for _, column := range s.Columns {
		if column.Mask != nil {
			g.masks = append(g.masks, column.Mask)
		}
	}
	return g
}

// protection is a change to a table's policy that has been checked. The zero value is none.
type protection struct {
	table metastore.Table
	what  string
	edit  func(metastore.Policy) metastore.Policy
}

func (x *execution) protect(ctx context.Context, p protection) error {
	if p.edit == nil {
		return nil
	}
	return x.caller.Catalog.Protect(ctx, p.table, p.what, p.edit)
}

// planProtection checks masks and a row filter for a table that has, or is about to have,
// the given columns.
func (x *execution) planProtection(ctx context.Context, table metastore.Table, columns types.Type, g policyChange) (protection, error) {
	var added metastore.Policy
	var described []string
	functions := map[string]catalog.Callable{}
	for _, given := range append(slices.Clip(g.masks), g.filter) {
		if given == nil {
			continue
		}
		name, err := tableName(given.Function, x.namespace)
		if err != nil {
			return protection{}, err
		}
		f, err := x.caller.Catalog.Callable(ctx, name)
		if err != nil {
			return protection{}, err
		}
		functions[f.ID], described = f, append(described, f.FullName().String()+" on ("+quoteNames(given.Columns)+")")
		guard := metastore.Guard{FunctionID: f.ID, Columns: given.Columns}
		if given == g.filter {
			added.RowFilter = &guard
		} else {
			guard.OrderKnown = true // from g.layout
			added = added.WithMask(guard)
		}
	}
	if err := x.checkPolicy(ctx, added, functions, columns); err != nil {
		return protection{}, err
	}
	if err := x.checkNothingDerives(ctx, table.Policy.With(added), columns); err != nil {
		return protection{}, err
	}
	return protection{table, "set " + strings.Join(described, ", "), func(p metastore.Policy) metastore.Policy {
		p = p.With(added).OrderedBy(g.layout)
		if g.before != nil {
			// The table must be readable whether or not the new columns are committed.
			return p.Spanning(columns, *g.before)
		}
		return p
	}}, nil
}

func (x *execution) checkPolicy(ctx context.Context, stored metastore.Policy, functions map[string]catalog.Callable, columns types.Type) error {
	r := x.resolver()
	policy, err := r.policy(stored, functions)
	if err != nil {
		return err
	}
	return r.binder(ctx).CheckPolicy(policy, columns)
}

// checkStillFits is checkPolicy for masks and a row filter that a table has already.
func (x *execution) checkStillFits(ctx context.Context, table metastore.Table, kept metastore.Policy, columns types.Type) error {
	if !kept.Protects() {
		return nil
	}
	_, functions, err := x.caller.Tables.Policy(ctx, table.ID)
	if err != nil {
		return err
	}
	return x.checkPolicy(ctx, kept, functions, columns)
}

// checkNothingDerives refuses a mask whose values a generated column would give away.
func (x *execution) checkNothingDerives(ctx context.Context, policy metastore.Policy, columns types.Type) error {
	for _, column := range columns.Fields {
		text := column.Metadata.Text(evolve.GeneratedKey)
		if text == "" || policy.Hides(column.Name) {
			continue
		}
		_, used, err := x.bindRule(ctx, columns.Fields, "the generated column "+column.Name, text)
		if err != nil {
			return err
		}
		for _, i := range used {
			if source := columns.Fields[i].Name; policy.Hides(source) {
				return bind.ErrPolicy.New("the column %s is generated from %s, and would show what its mask hides; mask %[1]s first", column.Name, source)
			}
		}
	}
	return nil
}

func (x *execution) setMask(ctx context.Context, name syntax.Name, s *syntax.SetMask) error {
	if len(s.Column.Parts) > 1 {
		return unsupportedBut(s, "a mask on a nested field", "mask the whole column")
	}
	if s.Mask != nil {
		return x.addGuards(ctx, name, policyChange{masks: []*syntax.Guard{s.Mask}})
	}
	return x.dropGuard(ctx, name, "mask on "+s.Column.String(), func(p metastore.Policy) metastore.Policy { return p.WithoutMask(s.Column.Last()) })
}

func (x *execution) setRowFilter(ctx context.Context, name syntax.Name, s *syntax.SetRowFilter) error {
	if s.Filter != nil {
		return x.addGuards(ctx, name, policyChange{filter: s.Filter})
	}
	return x.dropGuard(ctx, name, "row filter", func(p metastore.Policy) metastore.Policy { return metastore.Policy{Masks: p.Masks} })
}

func (x *execution) addGuards(ctx context.Context, name syntax.Name, g policyChange) error {
	table, err := x.inspect(ctx, name)
	if err != nil {
		return err
	}
	if len(g.masks) > 0 && table.snapshot != nil {
		if err := x.checkNoRuleExpiresBy(ctx, table, g.masks[0].Columns[0]); err != nil {
			return err
		}
		if g.layout, err = maintain.PastLayoutColumns(ctx, table.snapshot); err != nil {
			return err
		}
	}
	planned, err := x.planProtection(ctx, table.Table, types.StructOf(table.columns...), g)
	if err != nil {
		return err
	}
	return x.protect(ctx, planned)
}

// checkNoRuleExpiresBy refuses a mask that would stop the table's DELETE ROWS.
func (x *execution) checkNoRuleExpiresBy(ctx context.Context, table inspection, column string) error {
	state, err := x.optimizationOf(ctx, table)
	if err != nil || state == nil || state.RowDeletion == nil || !strings.EqualFold(state.RowDeletion.Column[0], column) {
		return err
	}
	return bind.ErrPolicy.New("the table has %s, and the day on which a row goes would give away what the mask hides; first set that rule on another column", rowDeletionSQL(state))
}

func (x *execution) dropGuard(ctx context.Context, name syntax.Name, what string, without func(metastore.Policy) metastore.Policy) error {
	ref, err := x.ref(name)
	if err != nil {
		return err
	}
	entry, err := x.caller.Catalog.Entry(ctx, ref)
	if err != nil {
		return err
	}
	if err := x.caller.Catalog.Protect(ctx, entry, "drop "+what, without); err != nil || !without(entry.Policy).Equal(entry.Policy) {
		return err
	}
	return bind.ErrPolicy.New("%s has no %s; DESCRIBE TABLE EXTENDED shows what it has", name, what)
}

// protectNew runs before a table's new definition is committed, so that it is never
// seen unprotected.
func (c *creation) protectNew(ctx context.Context, replaced tables.Table, columns types.Type) error {
	planned, err := c.planNew(ctx, replaced, columns)
	if err != nil {
		return err
	}
	return c.protect(ctx, planned)
}

// planNew keeps what the replaced table had, which must still fit.
func (c *creation) planNew(ctx context.Context, replaced tables.Table, columns types.Type) (_ protection, err error) {
	g, table := policyChangeOf(c.CreateTable), replaced.Entry
	if g.isEmpty() && !table.Policy.Protects() {
		return protection{}, nil
	}
	kept := table.Policy.Spanning(columns).InForce(columns)
	for _, mask := range g.masks {
		kept = kept.WithoutMask(mask.Columns[0])
	}
	if g.filter != nil {
		kept.RowFilter = nil
	}
	if err := c.checkStillFits(ctx, table, kept, columns); err != nil {
		return protection{}, err
	}
	if g.layout, err = c.layoutColumns(ctx, replaced.Snapshot); err != nil {
		return protection{}, err
	}
	if replaced.Snapshot.Version >= 0 {
		g.before = &replaced.Snapshot.Schema
	}
	return c.planProtection(ctx, table, columns, g)
}
