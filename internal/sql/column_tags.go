package sql

import (
	"context"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

func (x *execution) tagColumn(ctx context.Context, ref access.Ref, entry metastore.Table, s *syntax.TagColumn) error {
	if len(s.Column.Parts) > 1 {
		return unsupportedBut(s, "a tag on a nested field", "tag the whole column")
	}
	table, err := x.inspectEntry(ctx, entry)
	if err != nil {
		return err
	}
	if !table.hasColumn(s.Column.Last()) {
		return evolve.ErrColumnNotFound.New("%s has no column %s; DESCRIBE TABLE lists the columns", ref, s.Column)
	}
	return x.caller.Catalog.EditColumnTags(ctx, ref, s.Column.Last(), catalog.Edits{Set: propertyMap(s.Set), Unset: s.Unset})
}

func (t inspection) hasColumn(name string) bool {
	return indexOfName(types.Names(t.columns), name) >= 0
}

// keepColumnTags comes after columns have been renamed or dropped.
func (x *execution) keepColumnTags(ctx context.Context, ref access.Ref, action syntax.Action) (err error) {
	follow := func(column syntax.Name, to string) {
		if len(column.Parts) == 1 && err == nil {
			err = x.caller.Catalog.FollowColumn(ctx, ref, column.Last(), to)
		}
	}
	switch a := action.(type) {
	case *syntax.RenameColumn:
		follow(a.Column, a.To)
	case *syntax.DropColumns:
		for _, column := range a.Columns {
			follow(column, "")
		}
	}
	return err
}

type columnTagsRow struct {
	Catalog string `column:"catalog_name"`
	Schema  string `column:"schema_name"`
	Table   string `column:"table_name"`
	Column  string `column:"column_name"`
	tagColumns
}

// columnTags leaves out those of columns that a replacement or another engine has taken away.
func (s survey) columnTags(ctx context.Context) ([]columnTagsRow, error) {
	var tags map[string][]metastore.ColumnTag
	tagged := func(ctx context.Context) (tables []metastore.Table, err error) {
		if tables, err = s.entries(ctx); err == nil {
			tags, err = s.caller.Catalog.ColumnTags(ctx, tables)
		}
		return slices.DeleteFunc(tables, func(t metastore.Table) bool { return tags[t.ID] == nil }), err
	}
	return inspectEach(ctx, s.execution, tagged, func(t inspection) (rows []columnTagsRow) {
		names := types.Names(t.columns)
		for _, tag := range tags[t.ID] {
			if i := indexOfName(names, tag.Column); i >= 0 {
				rows = append(rows, columnTagsRow{t.Catalog, t.Schema, t.Name, names[i], tagColumns{tag.Name, tag.Value}})
			}
		}
		return rows
	})
}
