package sql

import (
	"context"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/table"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
)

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
