package sql

import (
	"context"
	"slices"

	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/delta/uniform"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// createAs commits a table's new definition and its rows at once, so that readers of
// a table that is being replaced see either all of the old or all of the new.
func (c *creation) createAs(ctx context.Context, table tables.Table) (delta.Metadata, error) {
	r := c.resolver(table)
	r.replaced = keyOf(table.Entry)
	b := r.binder(ctx)
	if len(table.Entry.Policy.Masks) > 0 {
		b.RefuseMaskedValues()
	}
	rows, columns, err := c.bindRows(b)
	if err != nil {
		return delta.Metadata{}, err
	}
	d, err := c.draft(ctx, table.Snapshot, columns)
	if err != nil {
		return delta.Metadata{}, err
	}
	tx, err := c.transaction(ctx, table, d, " AS SELECT")
	if err != nil {
		return delta.Metadata{}, err
	}
	defined, err := d.Snapshot()
	if err == nil {
		err = uniform.Check(defined.Metadata)
	}
	if err != nil {
		return delta.Metadata{}, err
	}
	planned, err := c.planNew(ctx, table, d.Schema)
	if err != nil {
		return delta.Metadata{}, err
	}
	w, err := c.writeQuery(ctx, b, defined, rows)
	if err != nil {
		return delta.Metadata{}, explainUnsafeWrite(err)
	}
	defer w.Close(ctx)
	// Not before the query has succeeded, or its failure would leave the old rows under the new policy.
	if err := c.protect(ctx, planned); err != nil {
		return delta.Metadata{}, err
	}
	tx.Adds = w.Tx.Adds
	tx.Metrics = map[string]delta.Text{
		"numFiles": delta.Number(w.Files.Added), "numOutputRows": delta.Number(w.Rows.Inserted), "numOutputBytes": delta.Number(w.Files.AddedBytes),
	}
	w.Tx = *tx
	_, err = table.CommitRows(ctx, table.Snapshot, w)
	return *tx.Metadata, err
}

// bindRows returns the query, and the table's columns: those listed, or else the query's.
func (c *creation) bindRows(b *bind.Binder) (bind.Query, []types.Field, error) {
	if len(c.Columns) == 0 {
		rows, err := b.Query(c.Query)
		return rows, evolve.Plain(rows.Fields), err
	}
	if slices.ContainsFunc(c.Columns, func(c syntax.ColumnDef) bool { return c.Default != nil || c.Generated != nil || c.Identity != nil }) {
		return bind.Query{}, nil, unsupportedBut(c, "AS SELECT with a generated column or a DEFAULT", "create the table, and then INSERT")
	}
	columns := slice.Map(c.Columns, func(c syntax.ColumnDef) types.Field { return c.Field })
	rows, err := b.QueryInto(c.Query, columns)
	return rows, columns, err
}
