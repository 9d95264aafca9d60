package sql

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// checkKeepsPolicy refuses a change of definition that would part a column from its
// mask or row filter, or tell of rows that they hide.
func checkKeepsPolicy(table metastore.Table, action syntax.Action) error {
	var columns []syntax.Name
	switch a := action.(type) {
	case *syntax.RenameColumn:
		columns = []syntax.Name{a.Column}
	case *syntax.DropColumns:
		columns = a.Columns
	case *syntax.AlterColumn:
		if a.Nullable != nil && !*a.Nullable {
			return access.RefuseProtected(table, "SET NOT NULL")
		}
		if a.Type != nil || len(a.Column.Parts) > 1 && a.Comment == nil {
			columns = []syntax.Name{a.Column}
		}
	case *syntax.AddConstraint:
		if a.Check != nil {
			return access.RefuseProtected(table, "adding a CHECK constraint")
		}
	case *syntax.AddColumns:
		for _, column := range a.Columns {
			if column.Mask != nil {
				return unsupportedBut(column, "MASK in ADD COLUMN", "add the column, and use ALTER COLUMN ... SET MASK before any value is written to it")
			}
			if len(column.Parent) > 0 {
				columns = append(columns, syntax.Name{Parts: column.Parent})
			}
		}
	}
	for _, column := range columns {
		if table.Policy.Reads(column.Parts[0]) {
			return access.ErrProtected.New("%s cannot be changed, as a mask or the row filter of %s takes it; add a new column and protect that, or revoke access to the table for as long as you drop that mask or filter", column, table.FullName())
		}
	}
	return nil
}

// protectRestored runs before a table takes the definition of an earlier version. A
// policy goes by the names of columns, so it refuses a version in which they mean others.
func (x *execution) protectRestored(ctx context.Context, table tables.Table, earlier *delta.Snapshot) error {
	policy := table.Entry.Policy
	if !policy.Protects() {
		return nil
	}
	for _, guard := range policy.Guards() {
		for _, column := range guard.Columns {
			if former := formerName(table.Snapshot, earlier, column); former != "" {
				return access.ErrProtected.New("a mask or the row filter of %s takes the column %s, which in version %d may be the column %s; restore a version in which it has its present name",
					table.Entry.FullName(), column, earlier.Version, former)
			}
		}
	}
	restored := policy.Spanning(earlier.Schema).InForce(earlier.Schema)
	if err := x.checkStillFits(ctx, table.Entry, restored, earlier.Schema); err != nil {
		return err
	}
	if err := x.checkNothingDerives(ctx, restored, earlier.Schema); err != nil {
		return err
	}
	return x.caller.Catalog.Protect(ctx, table.Entry, "keep through a restore", func(p metastore.Policy) metastore.Policy {
		// The table must be readable whether or not the restore is committed.
		return p.Spanning(earlier.Schema, table.Snapshot.Schema)
	})
}

// formerName returns another name under which an earlier version may hold a column's
// values, or nothing.
func formerName(current, earlier *delta.Snapshot, column string) string {
	physical := evolve.PhysicalPath(current, evolve.Path{column})
	if former := evolve.LogicalPath(earlier, physical); former != nil && !strings.EqualFold(former[0], column) {
		return former[0]
	}
	if earlier.Schema.Index(column) >= 0 {
		return ""
	}
	// A replacement, or a copy and a drop, renames a column and leaves no trace of that.
	isGone := func(f types.Field) bool {
		return evolve.LogicalPath(current, evolve.Path{earlier.Mapping().PhysicalName(f)}) == nil
	}
	if i := slices.IndexFunc(earlier.Schema.Fields, isGone); i >= 0 {
		return earlier.Schema.Fields[i].Name
	}
	return ""
}
