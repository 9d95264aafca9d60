package sql

import (
	"context"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/table"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
)

// protectedRelation reads a table through its masks and row filter.
func (r *resolver) protectedRelation(ctx context.Context, reader *lake.Caller, name metastore.TableName) (*bind.Relation, error) {
	opened, err := reader.Tables.ReadProtected(ctx, name)
	if err != nil {
		return nil, err
	}
	key := keyOf(opened.Entry)
	if earlier, ok := r.opened[key]; !ok {
		r.opened[key] = opened.Table
	} else if version := earlier.Snapshot.Version; version != opened.Snapshot.Version && earlier.Entry.Policy.Equal(opened.Entry.Policy) {
		if opened.Snapshot, err = opened.Snapshot.Log.At(ctx, version); err != nil {
			return nil, err
		}
	}
	r.read[key] = true
	r.metMask = r.metMask || len(opened.Entry.Policy.Masks) > 0
	r.x.work.HideValues()
	policy, err := r.policy(opened.Entry.Policy.InForce(opened.Snapshot.Schema), opened.Functions)
	policy.NeedsEveryRow = key == r.replaced
	scan := func(ctx context.Context, columns []int, filter table.Predicate) (string, error) {
		sql, err := r.x.scanProtected(ctx, opened.Table, columns, filter)
		return sql, query.WithoutValues(err)
	}
	return &bind.Relation{Name: nameParts(opened.Entry), Schema: opened.Snapshot.Schema, Scan: scan, Policy: &policy}, err
}

func (r *resolver) policy(stored metastore.Policy, functions map[string]catalog.Callable) (policy bind.Policy, err error) {
	for i, g := range stored.Guards() {
		callable, found := functions[g.FunctionID]
		if !found {
			return policy, access.ErrProtected.New("the function of a mask or row filter has been dropped; the table's owner must set another in its place")
		}
		f, err := r.function(callable)
		if err != nil {
			return policy, err
		}
		if guard := (bind.Guard{Function: f, Columns: g.Columns}); i < len(stored.Masks) {
			policy.Masks = append(policy.Masks, guard)
		} else {
			policy.RowFilter = &guard
		}
	}
	return policy, nil
}

// Rows come out of a scan in the order in which they lie in the files. If a masked
// column decided that order, a user who inserts rows of known values can read off where
// the hidden ones fall. So such a table's rows are shuffled. The files soon forget
// what ordered them, which is why the mask remembers it.

// scanProtected is scan for a table with a policy.
func (x *execution) scanProtected(ctx context.Context, table tables.Table, columns []int, filter table.Predicate) (string, error) {
	read, err := x.prune(ctx, table, columns, filter)
	if err != nil {
		return "", err
	}
	layout, err := maintain.LayoutColumns(ctx, table.Snapshot, read.Files)
	if err != nil {
		return "", err
	}
	sql, err := x.work.Read(ctx, read)
	if table.Entry.Policy.OrderedBy(layout).HidesOrder() {
		sql = "SELECT * FROM (" + sql + ") ORDER BY random()"
	}
	return sql, err
}

// noteKeys comes before a table is ordered by keys. If one is masked, it takes MANAGE.
func (x *execution) noteKeys(ctx context.Context, table metastore.Table, keys []evolve.Path) error {
	columns := topColumns(keys)
	if !slices.ContainsFunc(columns, table.Policy.Hides) {
		return nil
	}
	return x.caller.Catalog.Protect(ctx, table, "order by ("+quoteNames(columns)+")", func(p metastore.Policy) metastore.Policy {
		return p.OrderedBy(columns)
	})
}

func (x *execution) noteZOrder(ctx context.Context, ref access.Ref, keys []evolve.Path) error {
	if len(keys) == 0 {
		return nil
	}
	table, err := x.caller.Catalog.Entry(ctx, ref)
	if err != nil {
		return err
	}
	return x.noteKeys(ctx, table, keys)
}

// noteClustering covers the old keys too, as the definition may be the only record of them.
func (a *alteration) noteClustering(ctx context.Context, keys []evolve.Path) error {
	old, err := evolve.Clustering(ctx, a.base)
	if err != nil {
		return err
	}
	return a.noteKeys(ctx, a.entry, append(old, keys...))
}

// layoutColumns returns the columns that order the new table's rows, or the replaced one's.
func (c *creation) layoutColumns(ctx context.Context, replaced *delta.Snapshot) ([]string, error) {
	columns := slices.Clone(c.PartitionedBy)
	if c.ClusterBy != nil {
		columns = append(columns, topColumns(clusteringPaths(*c.ClusterBy))...)
	}
	if replaced.Version < 0 {
		return columns, nil
	}
	past, err := maintain.PastLayoutColumns(ctx, replaced)
	return append(columns, past...), err
}

func topColumns(paths []evolve.Path) []string {
	return slice.Map(paths, func(path evolve.Path) string { return path[0] })
}
