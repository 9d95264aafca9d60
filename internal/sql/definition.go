package sql

import (
	"cmp"
	"context"
	"slices"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// draft returns the definition that the statement gives a table. Its columns are
// those given here, else those of LIKE, else those that the statement lists.
func (c *creation) draft(ctx context.Context, base *delta.Snapshot, columns []types.Field) (d *evolve.Draft, err error) {
	switch {
	case columns != nil:
		d = evolve.New(base, columns)
	case c.Like != nil:
		d, err = c.draftLike(ctx, base)
	default:
		d, err = c.draftListed(base)
	}
	if err != nil {
		return nil, err
	}
	d.Comment = cmp.Or(c.Comment, d.Comment)
	if len(c.PartitionedBy) > 0 {
		if err := d.PartitionBy(c.PartitionedBy); err != nil {
			return nil, err
		}
	}
	if c.ClusterBy != nil {
		if err := setClustering(d, *c.ClusterBy); err != nil {
			return nil, err
		}
	}
	if err := d.SetProperties(propertyMap(c.Properties)); err != nil {
		return nil, err
	}
	for _, constraint := range c.Constraints {
		if err := c.addConstraint(ctx, d, c.Name, constraint); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (c *creation) draftListed(base *delta.Snapshot) (*evolve.Draft, error) {
	var fields []types.Field
	for _, column := range c.Columns {
		field, err := fieldOf(column)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return evolve.New(base, fields), nil
}

// draftLike takes all of another table's definition, or a view's columns.
func (c *creation) draftLike(ctx context.Context, base *delta.Snapshot) (*evolve.Draft, error) {
	model, err := c.inspect(ctx, *c.Like)
	if err != nil {
		return nil, err
	}
	if model.snapshot == nil {
		return evolve.New(base, model.columns), nil
	}
	return evolve.Like(ctx, base, model.snapshot)
}

// fieldOf returns a column as a Delta log holds it.
func fieldOf(column syntax.ColumnDef) (types.Field, error) {
	field := column.Field
	if column.Identity != nil {
		if column.Default != nil {
			return field, unsupported(column, "a DEFAULT for an identity column")
		}
		err := declareIdentity(&field, *column.Identity)
		return field, err
	}
	if column.Default != nil {
		if column.Generated != nil {
			return field, unsupported(column, "a DEFAULT for a generated column")
		}
		evolve.Annotate(&field, evolve.DefaultKey, column.Default.Text)
	}
	if column.Generated != nil {
		evolve.Annotate(&field, evolve.GeneratedKey, column.Generated.Text)
	}
	return field, nil
}

// checkColumnExpressions binds the defaults and generation expressions of columns,
// so that no table is created that nothing could be written to.
func (x *execution) checkColumnExpressions(ctx context.Context, columns []types.Field) error {
	for _, column := range columns {
		if _, err := x.binder(ctx).Default(column); err != nil {
			return err
		}
		text := column.Metadata.Text(evolve.GeneratedKey)
		if text == "" {
			continue
		}
		value, used, err := x.bindRule(ctx, columns, "the generated column "+column.Name, text)
		if err != nil {
			return err
		}
		generated := func(i int) bool {
			return columns[i].Metadata[evolve.GeneratedKey] != nil || columns[i].Metadata[delta.IdentityStartKey] != nil
		}
		if slices.ContainsFunc(used, generated) {
			return errInvalidRule.New("the generated column %s reads a generated column; write it in terms of the others", column.Name)
		}
		if value.Type.String() != column.Type.String() && !evolve.Widens(value.Type, column.Type) {
			return errGeneratedType.New("%s is of the type %s, and is generated as %s; cast the expression to %[2]s", column.Name, column.Type, value.Type)
		}
	}
	return nil
}

func clusteringPaths(clustering syntax.Clustering) []evolve.Path {
	return slice.Map(clustering.Columns, func(name syntax.Name) evolve.Path { return name.Parts })
}
