package sql

import (
	"context"
	"strings"

	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
)

// The views of what a table's rows are held to, and of what guards them.
type (
	tableColumns struct {
		Catalog string `column:"table_catalog"`
		Schema  string `column:"table_schema"`
		Table   string `column:"table_name"`
	}
	constraintColumns struct {
		ConstraintCatalog string `column:"constraint_catalog"`
		ConstraintSchema  string `column:"constraint_schema"`
		Constraint        string `column:"constraint_name"`
	}
	tableConstraintsRow struct {
		constraintColumns
		tableColumns
		Kind       string `column:"constraint_type"`
		Deferrable string `column:"is_deferrable"`
		Deferred   string `column:"initially_deferred"`
		Enforced   string `column:"enforced"`
	}
	checkConstraintsRow struct {
		constraintColumns
		Condition string `column:"check_clause"`
	}
	keyColumnsRow struct {
		constraintColumns
		tableColumns
		Column         string `column:"column_name"`
		Position       int32  `column:"ordinal_position"`
		ParentPosition *int32 `column:"position_in_unique_constraint"`
	}
	referentialConstraintsRow struct {
		constraintColumns
		ParentCatalog string  `column:"unique_constraint_catalog"`
		ParentSchema  string  `column:"unique_constraint_schema"`
		ParentName    *string `column:"unique_constraint_name"`
		Match         string  `column:"match_option"`
		OnUpdate      string  `column:"update_rule"`
		OnDelete      string  `column:"delete_rule"`
	}
	columnMasksRow struct {
		tableColumns
		Column   string  `column:"column_name"`
		Function *string `column:"mask_name"`
		Using    *string `column:"using_columns"`
	}
	rowFiltersRow struct {
		tableColumns
		Function *string `column:"filter_name"`
		Columns  string  `column:"target_columns"`
	}
)

func constraintOf(table metastore.TableName, name string) constraintColumns {
	return constraintColumns{table.Catalog, table.Schema, name}
}

func (s survey) tableConstraints(ctx context.Context) ([]tableConstraintsRow, error) {
	return inspectEach(ctx, s.execution, s.entries, func(t inspection) (rows []tableConstraintsRow) {
		table := t.FullName()
		for _, k := range t.keys() {
			rows = append(rows, tableConstraintsRow{constraintOf(table, k.Name), tableColumns(table), k.Kind, "YES", "YES", "NO"})
		}
		for _, check := range sortedRows(evolve.Checks(t.properties)) {
			rows = append(rows, tableConstraintsRow{constraintOf(table, check.Name), tableColumns(table), "CHECK", "NO", "NO", "YES"})
		}
		return rows
	})
}

func (s survey) checkConstraints(ctx context.Context) ([]checkConstraintsRow, error) {
	return inspectEach(ctx, s.execution, s.entries, func(t inspection) []checkConstraintsRow {
		return slice.Map(sortedRows(evolve.Checks(t.properties)), func(check infoRow) checkConstraintsRow {
			return checkConstraintsRow{constraintOf(t.FullName(), check.Name), check.Value}
		})
	})
}

func (s survey) keyColumnUsage(ctx context.Context) (rows []keyColumnsRow, _ error) {
	keys, err := s.keysOf(ctx, s.entries, "")
	for _, k := range keys {
		for i, column := range k.Columns {
			row := keyColumnsRow{constraintColumns: constraintOf(k.table, k.Name), tableColumns: tableColumns(k.table), Column: column, Position: int32(i + 1)}
			if i < len(k.ParentColumns) {
				row.ParentPosition = OrNull(int32(indexOfName(k.referenced.Columns, k.ParentColumns[i]) + 1))
			}
			rows = append(rows, row)
		}
	}
	return rows, err
}

func (s survey) referentialConstraints(ctx context.Context) ([]referentialConstraintsRow, error) {
	keys, err := s.keysOf(ctx, s.entries, foreignKey)
	return slice.Map(keys, func(k key) referentialConstraintsRow {
		return referentialConstraintsRow{constraintOf(k.table, k.Name), k.parent.Catalog, k.parent.Schema, OrNull(k.referenced.Name), "FULL", "NO ACTION", "NO ACTION"}
	}), err
}

// guardRows joins the rows that are made of each protected table's policy. A function that has been dropped has no name.
func guardRows[Row any](ctx context.Context, s survey, rowsOf func(t tableColumns, p metastore.Policy, nameOf func(metastore.Guard) *string) []Row) (rows []Row, _ error) {
	tables, err := s.entries(ctx)
	for _, t := range tables {
		if !t.Policy.Protects() {
			continue
		}
		policy, functions, err := s.caller.Tables.Policy(ctx, t.ID)
		if err != nil {
			return nil, err
		}
		rows = append(rows, rowsOf(tableColumns(t.FullName()), policy, func(g metastore.Guard) *string {
			if f, found := functions[g.FunctionID]; found {
				return new(f.FullName().String())
			}
			return nil
		})...)
	}
	return rows, err
}

func (s survey) columnMasks(ctx context.Context) ([]columnMasksRow, error) {
	return guardRows(ctx, s, func(t tableColumns, p metastore.Policy, nameOf func(metastore.Guard) *string) []columnMasksRow {
		return slice.Map(p.Masks, func(mask metastore.Guard) columnMasksRow {
			return columnMasksRow{t, mask.Columns[0], nameOf(mask), OrNull(strings.Join(mask.Columns[1:], ","))}
		})
	})
}

func (s survey) rowFilters(ctx context.Context) ([]rowFiltersRow, error) {
	return guardRows(ctx, s, func(t tableColumns, p metastore.Policy, nameOf func(metastore.Guard) *string) []rowFiltersRow {
		if p.RowFilter == nil {
			return nil
		}
		return []rowFiltersRow{{t, nameOf(*p.RowFilter), strings.Join(p.RowFilter.Columns, ",")}}
	})
}
