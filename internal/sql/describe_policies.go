package sql

import (
	"context"
	"strings"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// policyClauses are a table's masks and row filter, as SQL sets them.
type policyClauses struct {
	// masks are by the names of their columns, in lower case.
	masks     map[string]string
	rowFilter string
}

func (x *execution) policyClauses(ctx context.Context, table metastore.Table) (clauses policyClauses, err error) {
	if !table.Policy.Protects() {
		return clauses, nil
	}
	policy, functions, err := x.caller.Tables.Policy(ctx, table.ID)
	nameOf := func(g metastore.Guard) string {
		if f, found := functions[g.FunctionID]; found {
			return QuoteFullName(f.FullName())
		}
		return "<dropped function>"
	}
	clauses.masks = map[string]string{}
	for _, mask := range policy.Masks {
		clause := " MASK " + nameOf(mask)
		if len(mask.Columns) > 1 {
			clause += " USING COLUMNS (" + quoteNames(mask.Columns[1:]) + ")"
		}
		clauses.masks[strings.ToLower(mask.Columns[0])] = clause
	}
	if f := policy.RowFilter; f != nil {
		clauses.rowFilter = nameOf(*f) + " ON (" + quoteNames(f.Columns) + ")"
	}
	return clauses, err
}

func (p policyClauses) columnSQL(f types.Field) string {
	return columnSQL(f) + p.masks[strings.ToLower(f.Name)]
}

func (p policyClauses) maskRows() []infoRow {
	return slice.Map(sortedRows(p.masks), func(row infoRow) infoRow { return infoRow{row.Name, strings.TrimPrefix(row.Value, " MASK ")} })
}
