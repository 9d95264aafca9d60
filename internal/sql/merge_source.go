package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// stagedSource is the temporary table that holds the rows with which a table's own are matched.
const stagedSource = "merge_source"

// matching is the two sides of a MERGE, or of an INSERT that replaces the rows which it matches.
type matching struct {
	*rowEdit
	source bind.Query
	// Each kind of expression sees only the sides that it has a row of.
	both, targetOnly, sourceOnly *bind.Scope
}

// joinKey is a column of the target that a condition equates with a value of the source.
type joinKey struct {
	column string
	value  bind.Expr
	// nullsMatch is true of <=>.
	nullsMatch bool
}

// stageSource runs the source once, for some of its columns. It returns the number of rows, and
// what the keys in a condition say of every row of the target that can match.
func (m *matching) stageSource(ctx context.Context, on syntax.Expr, wanted []int) (rows int64, ranges []table.Predicate, err error) {
	columns := []string{"true AS present"}
	for _, i := range slices.Compact(slices.Sorted(slices.Values(wanted))) {
		columns = append(columns, ducksql.Column(i))
	}
	keys := m.joinKeys(on)
	sql, err := m.binder.Finish(m.source.SQL)
	if err == nil {
		err = m.work.CreateTable(ctx, stagedSource, fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(columns, ", "), sql))
	}
	if err != nil {
		return 0, nil, err
	}
	count := types.Field{Type: types.Of(types.Long)}
	summary, result := "count(*)", types.StructOf(count)
	for _, key := range keys {
		summary += fmt.Sprintf(", min(%s), max(%[1]s), count(%[1]s)", key.value.SQL)
		result.Fields = append(result.Fields, types.Field{Type: key.value.Type}, types.Field{Type: key.value.Type}, count)
	}
	for row, err := range m.work.Query(ctx, fmt.Sprintf("SELECT %s FROM %s %s", summary, stagedSource, givenAlias), result) {
		if err != nil {
			return 0, nil, err
		}
		rows = row[0].(int64)
		for i, key := range keys {
			least, greatest, notNull := row[3*i+1], row[3*i+2], row[3*i+3].(int64)
			ranges = append(ranges, key.within(least, greatest, notNull < rows)...)
		}
	}
	return rows, ranges, nil
}

func (k joinKey) within(least, greatest any, hasNull bool) []table.Predicate {
	bounds := []table.Predicate{k.compared(table.GreaterOrEqual, least), k.compared(table.LessOrEqual, greatest)}
	if !k.nullsMatch || !hasNull {
		return bounds
	}
	either := []table.Predicate{{Op: table.And, Operands: bounds}, {Op: table.IsNull, Column: []string{k.column}}}
	return []table.Predicate{{Op: table.Or, Operands: either}}
}

func (k joinKey) compared(op table.Operator, bound any) table.Predicate {
	switch v := bound.(type) {
	case nil:
		return table.Predicate{Op: table.Or}
	case result.Decimal:
		bound, _ = table.ParseValue(string(v), types.Decimal)
	}
	return table.Predicate{Op: op, Column: []string{k.column}, Values: []any{bound}}
}

func (m *matching) joinKeys(on syntax.Expr) (keys []joinKey) {
	switch n := on.(type) {
	case *syntax.Logical:
		for _, term := range n.Terms {
			if n.Op == "AND" {
				keys = append(keys, m.joinKeys(term)...)
			}
		}
	case *syntax.Binary:
		if n.Op == "=" || n.Op == "<=>" {
			return slices.Concat(m.joinKey(n.Left, n.Right, n.Op), m.joinKey(n.Right, n.Left, n.Op))
		}
	}
	return keys
}

// joinKey returns the key, if the two are columns that compare as statistics do.
func (m *matching) joinKey(target, source syntax.Expr, op string) []joinKey {
	column, isColumn := target.(*syntax.Column)
	if _, bothAre := source.(*syntax.Column); !isColumn || !bothAre {
		return nil
	}
	path, notTarget := m.targetOnly.Target(column.Name, 0)
	value, notSource := m.sourceOnly.Expr(source)
	if notTarget != nil || notSource != nil || len(path) > 1 {
		return nil
	}
	f := m.fields()[path[0]]
	integers := []types.Kind{types.Byte, types.Short, types.Integer, types.Long}
	switch kind := f.Type.Kind; {
	case strings.HasPrefix(declaredType(f), "char("): // its padding may not count
		return nil
	case m.policy.Hides(f.Name): // which files are skipped would tell of its values
		return nil
	case slices.Contains(integers, kind) && slices.Contains(integers, value.Type.Kind):
	case f.Type.String() == value.Type.String() && slices.Contains([]types.Kind{types.String, types.Decimal, types.Date, types.Timestamp, types.TimestampNTZ}, kind):
	default:
		return nil
	}
	return []joinKey{{column: f.Name, value: value, nullsMatch: op == "<=>"}}
}
