package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// inspection is the definition of a table or view, wherever it is kept.
type inspection struct {
	metastore.Table
	// snapshot is nil unless it is a Delta table. The caller may have no right to its rows.
	snapshot   *delta.Snapshot
	columns    []types.Field
	partitions []string
	properties map[string]string
	policy     policyClauses
}

func (x *execution) inspect(ctx context.Context, name syntax.Name) (inspection, error) {
	if view, ok := x.temporaryView(name); ok {
		return x.inspectEntry(ctx, view)
	}
	if isFilesPath(name) {
		return x.inspectPath(ctx, name)
	}
	ref, err := x.ref(name)
	if err != nil {
		return inspection{}, err
	}
	if relation, ok := x.systemTable(x.caller, ref.Name); ok {
		view := metastore.Table{Catalog: relation.Name[0], Schema: relation.Name[1], Type: metastore.View}
		view.Name, view.Definition.Columns = relation.Name[2], relation.Schema.Fields
		return x.inspectEntry(ctx, view)
	}
	entry, err := x.caller.Catalog.Entry(ctx, ref)
	if err != nil {
		return inspection{}, err
	}
	return x.inspectEntry(ctx, entry)
}

func (x *execution) inspectEntry(ctx context.Context, entry metastore.Table) (inspection, error) {
	if d := entry.Definition; entry.Format != metastore.Delta {
		return inspection{Table: entry, columns: d.Columns, partitions: d.PartitionColumns, properties: d.Properties}, nil
	}
	ref := access.Ref{Name: entry.FullName()}
	if entry.ID == "" {
		ref.Path = entry.Location.Location
	}
	table, err := x.caller.Tables.Inspect(ctx, ref)
	if err != nil {
		return inspection{}, err
	}
	state := table.Snapshot.Unfenced()
	table.Entry.Comment = cmp.Or(table.Entry.Comment, state.Metadata.Description)
	policy, err := x.policyClauses(ctx, table.Entry)
	return inspection{
		Table: table.Entry, policy: policy, snapshot: table.Snapshot, columns: table.Snapshot.Schema.Fields,
		partitions: state.Metadata.PartitionColumns, properties: tables.ShownProperties(table.Snapshot),
	}, err
}

const parallelLogReads = 16

type tableLister = func(context.Context) ([]metastore.Table, error)

// inspectEach joins the rows that are made of the definitions of some tables. It passes over those that have gone.
func inspectEach[Row any](ctx context.Context, x *execution, list tableLister, rowsOf func(inspection) []Row) ([]Row, error) {
	tables, err := list(ctx)
	if err != nil {
		return nil, err
	}
	rows := make([][]Row, len(tables))
	err = parallel.For(ctx, parallelLogReads, len(tables), func(ctx context.Context, i int) error {
		table, err := x.inspectEntry(ctx, tables[i])
		if err == nil {
			rows[i] = rowsOf(table)
		} else if !errors.Is(err, metastore.ErrTableNotFound) && !errors.Is(err, storage.ErrNotFound) {
			return fmt.Errorf("cannot read the columns of %s, which a filter on table_name would skip: %w", tables[i].FullName(), err)
		}
		return nil
	})
	return slices.Concat(rows...), err
}

func (t inspection) clustering(ctx context.Context) ([]evolve.Path, error) {
	if t.snapshot == nil {
		return nil, nil
	}
	return evolve.Clustering(ctx, t.snapshot)
}

// constraints returns the SQL of each constraint, by name.
func (t inspection) constraints() map[string]string {
	constraints := evolve.Keys(t.properties)
	for name, condition := range evolve.Checks(t.properties) {
		constraints[name] = "CHECK (" + condition + ")"
	}
	return constraints
}

// declaredType is a column's type, with CHAR and VARCHAR as they were declared.
func declaredType(f types.Field) string {
	return cmp.Or(f.Metadata.Text(syntax.DeclaredTypeKey), f.Type.String())
}
