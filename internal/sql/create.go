package sql

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/delta/uniform"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// creation is one CREATE or REPLACE of a Delta table.
type creation struct {
	*execution
	*syntax.CreateTable
	result Result
	// cloned is the source of a clone, once its files are being copied.
	cloned *delta.Snapshot
	// lender is the source of a shallow clone.
	lender *tables.Table
}

func (x *execution) createTable(ctx context.Context, s *syntax.CreateTable) (Result, error) {
	if err := checkOptimizationTarget(s); err != nil {
		return Result{}, err
	}
	if s.Format != "" && s.Format != "delta" {
		if !policyChangeOf(s).isEmpty() {
			return Result{}, unsupportedBut(s, "a mask or row filter on a table that is not Delta", "write a view that hides those values, and grant SELECT only on the view")
		}
		return Result{}, x.createFiles(ctx, s)
	}
	c := &creation{execution: x, CreateTable: s}
	target, err := c.target()
	if err != nil {
		return Result{}, err
	}
	if s.Shallow && !target.Ref.Path.IsZero() {
		return Result{}, unsupportedBut(s, "a shallow clone at a bare path", "give it a name and a LOCATION, so that its source's VACUUM knows to spare its files")
	}
	if s.Shallow {
		source, err := x.readAsOf(ctx, x.caller.Tables.Read, s.Clone.Name, s.Clone.AsOf)
		if err != nil {
			return Result{}, err
		}
		c.lender, target.Lender = &source, &source
	}
	build := func(table tables.Table) (delta.Metadata, error) { return c.build(ctx, table) }
	err = x.caller.Compat.WithCopy(ctx, target.Ref, propertyMap(s.Properties), true, func() error {
		if s.Replace {
			return c.replace(ctx, target, build)
		}
		return x.caller.Tables.CreateTable(ctx, target, build)
	})
	if err == nil {
		err = c.startOptimization(ctx, target.Ref)
	}
	return c.result, ignoring(s.IfNotExists, err, metastore.ErrTableExists)
}

// defines reports whether the statement says what the table's columns are.
func (c *creation) defines() bool {
	return len(c.Columns) > 0 || c.Query != nil || c.Like != nil || c.Clone != nil
}

func (c *creation) target() (target tables.NewTable, err error) {
	target = tables.NewTable{Existing: !c.defines(), Comment: c.Comment}
	if target.Ref, err = refIn(c.Name, c.namespace); err != nil {
		return target, err
	}
	location := c.Location
	for _, option := range c.Options {
		if !strings.EqualFold(option.Key, "path") || location != "" {
			return target, unsupportedBut(c, "the option "+option.Key+" of a Delta table", "use LOCATION or TBLPROPERTIES")
		}
		location = option.Value
	}
	if target.Location, err = parseStorage(location); err != nil || location != "" || !target.Ref.Path.IsZero() {
		return target, err
	}
	if c.External {
		return target, tables.ErrNoLocation.New("an external table needs a place; add LOCATION, or leave out EXTERNAL for a managed table, whose files go when it is dropped")
	}
	return target, nil
}

// replace replaces the table if it exists and creates it if not, whichever holds by
// the time it commits.
func (c *creation) replace(ctx context.Context, target tables.NewTable, build tables.Builder) error {
	entry, err := c.caller.Catalog.Entry(ctx, target.Ref)
	if absent := errors.Is(err, metastore.ErrTableNotFound) || err == nil && entry.ID == ""; absent && !c.MustExist {
		if err := c.caller.Tables.CreateTable(ctx, target, build); !errors.Is(err, metastore.ErrTableExists) {
			return err
		}
	}
	if !c.defines() {
		return tables.ErrNoSchema.New("%s cannot be replaced by a table with no columns; list them, or add AS SELECT", c.Name)
	}
	return c.caller.Tables.ReplaceTable(ctx, target, build)
}

func (c *creation) build(ctx context.Context, table tables.Table) (delta.Metadata, error) {
	switch {
	case table.Snapshot.Version >= 0 && (!c.Replace || !c.defines()):
		if err := c.checkMatches(ctx, table); err != nil {
			return delta.Metadata{}, err
		}
		return table.Snapshot.Metadata, c.protectNew(ctx, table, table.Snapshot.Schema)
	case c.Query != nil:
		return c.createAs(ctx, table)
	case c.Clone != nil:
		return c.createClone(ctx, table)
	}
	return c.commitDefinition(ctx, table, func(table tables.Table) (*delta.Transaction, error) {
		d, err := c.draft(ctx, table.Snapshot, nil)
		if err != nil {
			return nil, err
		}
		if err := c.checkColumnExpressions(ctx, d.Schema.Fields); err != nil {
			return nil, err
		}
		tx, err := c.transaction(ctx, table, d, "")
		if err != nil {
			return nil, err
		}
		return tx, c.protectNew(ctx, table, d.Schema)
	})
}

// transaction returns the commit that gives a table a new definition and no rows.
func (c *creation) transaction(ctx context.Context, table tables.Table, d *evolve.Draft, suffix string) (*delta.Transaction, error) {
	if err := c.checkOptimization(table, d); err != nil {
		return nil, err
	}
	operation := "CREATE TABLE"
	if c.MustExist {
		operation = "REPLACE TABLE"
	} else if c.Replace {
		operation = "CREATE OR REPLACE TABLE"
	}
	return table.Creation(ctx, d, operation+suffix)
}

// checkMatches holds a table that is being registered to what the statement says of
// it. Registering writes nothing.
func (c *creation) checkMatches(ctx context.Context, existing tables.Table) error {
	if c.Query != nil || c.Clone != nil {
		return tables.ErrLocationNotEmpty.New("%s already holds a Delta table; choose an empty location, or add OR REPLACE to overwrite it", existing.Snapshot.Log.Root())
	}
	var columns []types.Field
	if !c.defines() {
		columns = existing.Snapshot.Schema.Fields
	}
	d, err := c.draft(ctx, existing.Snapshot.Log.Empty(), columns)
	if err != nil {
		return err
	}
	stated := tables.Stated{Draft: d, Columns: c.defines(), PartitionColumns: c.PartitionedBy}
	if c.ClusterBy != nil {
		stated.Clustering = new(clusteringPaths(*c.ClusterBy))
	}
	return existing.CheckMatches(ctx, stated)
}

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
