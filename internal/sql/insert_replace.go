package sql

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

var errReplaceWhereRange = fault.Class{Name: "DELTA_REPLACE_WHERE_MISMATCH", State: "44000"}

func removesRows(s *syntax.Insert) bool {
	return s.Overwrite || s.ReplaceWhere != nil || s.ReplaceOn != nil || s.ReplaceUsing != nil
}

// overwritesPartitions reports whether it is an INSERT OVERWRITE of only the partitions that get new rows.
func (i *insertion) overwritesPartitions() bool {
	return i.Overwrite && i.settings.OverwritesPartitions && len(i.table.Metadata.PartitionColumns) > 0
}

// replacesMatches reports whether the new rows decide which old ones go.
func (i *insertion) replacesMatches() bool {
	return i.ReplaceOn != nil || i.ReplaceUsing != nil || i.overwritesPartitions()
}

// makeRoom removes the rows that the statement replaces, and returns the query of those to append.
func (i *insertion) makeRoom(ctx context.Context, row newRow, source bind.Query) (rows string, err error) {
	if i.ReplaceOn != nil {
		i.parameters["replaceOn"] = delta.Text(i.ReplaceOn.Text)
		if source.SQL, err = i.deleteMatches(ctx, source, i.QueryAlias, i.ReplaceOn.Expr); err != nil {
			return "", err
		}
	}
	rows, err = i.rowsToAppend(row, source)
	switch {
	case err != nil:
		return "", err
	case i.ReplaceUsing != nil:
		i.parameters["replaceUsing"] = jsonList(i.ReplaceUsing)
		return i.deleteEquals(ctx, rows, i.ReplaceUsing, "=")
	case i.overwritesPartitions():
		i.parameters["partitionOverwriteMode"] = "DYNAMIC"
		return i.deleteEquals(ctx, rows, i.table.Metadata.PartitionColumns, "<=>")
	case i.Overwrite || i.ReplaceWhere != nil:
		return rows, i.deleteRange(ctx)
	}
	return rows, nil
}

// deleteRange removes the rows of REPLACE WHERE, or those that INSERT OVERWRITE replaces.
func (i *insertion) deleteRange(ctx context.Context) (err error) {
	where := i.ReplaceWhere
	if where == nil {
		if where, err = i.partitionFilter(i.Partition); err != nil {
			return err
		}
	}
	if where == nil {
		return i.Truncate(ctx)
	}
	i.parameters["predicate"] = predicateList(where)
	condition, err := i.condition(i.binder.Over(i.input()), where)
	if err != nil {
		return err
	}
	if i.ReplaceWhere != nil {
		i.Require(write.Check{
			Holds: condition.SQL, Class: errReplaceWhereRange,
			Message: ducksql.String(fmt.Sprintf("a new row does not satisfy REPLACE WHERE %s; filter the rows, or widen the condition", where.Text)),
		})
	}
	return i.Delete(ctx, condition)
}

// deleteEquals is deleteMatches for finished rows, which an operator compares with the table's in some columns.
func (i *insertion) deleteEquals(ctx context.Context, rows string, columns []string, op string) (string, error) {
	const alias = "new rows"
	terms := slice.Map(columns, func(column string) syntax.Expr {
		old := &syntax.Column{Name: syntax.Name{Pos: i.Pos, Parts: append(slices.Clone(i.name), column)}}
		return &syntax.Binary{Pos: i.Pos, Op: op, Left: old, Right: columnExpr(alias, column)}
	})
	return i.deleteMatches(ctx, bind.Query{SQL: rows, Fields: i.fields()}, alias, &syntax.Logical{Pos: i.Pos, Op: "AND", Terms: terms})
}

// deleteMatches removes the rows that match any of a source's. It returns a query of those very
// rows, as running the source again might give others.
func (i *insertion) deleteMatches(ctx context.Context, source bind.Query, alias string, on syntax.Expr) (string, error) {
	given := bind.Input{Alias: givenAlias, Name: []string{alias}, Fields: source.Fields}
	m := matching{rowEdit: i.rowEdit, source: source, both: i.binder.Over(i.input(), given), targetOnly: i.binder.Over(i.input()), sourceOnly: i.binder.Over(given)}
	matches, err := m.both.Choice(on)
	if err != nil {
		return "", err
	}
	columns := make([]int, len(source.Fields))
	for n := range columns {
		columns[n] = n
	}
	_, ranges, err := m.stageSource(ctx, on, columns)
	if err != nil {
		return "", err
	}
	matchesAny, err := i.binder.Finish(fmt.Sprintf("EXISTS (FROM %s %s WHERE %s)", stagedSource, givenAlias, matches.SQL))
	if err != nil {
		return "", err
	}
	return "SELECT * EXCLUDE (present) FROM " + stagedSource, i.Delete(ctx, write.Condition{
		SQL: matchesAny, Columns: m.both.Used(0),
		Predicate: table.Predicate{Op: table.And, Operands: append(ranges, m.both.Predicate(matches, 0))},
		Negation:  table.Predicate{Op: table.And},
	})
}
