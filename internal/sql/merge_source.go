package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// mergeSource is the temporary table that holds the source of a MERGE.
const mergeSource = "merge_source"

// joinKey is a column of the target that ON equates with a value of the source.
type joinKey struct {
	column string
	value  bind.Expr
}

// loadSource runs the source once. It returns the number of rows, and the ranges
// of its keys, outside which no row of the target can match.
func (m *merger) loadSource(ctx context.Context) (rows int64, ranges []table.Predicate, err error) {
	keys := m.joinKeys(m.On.Expr)
	columns := []string{"true AS present"}
	for _, i := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.both.Used(1), m.sourceOnly.Used(0), m.starred)))) {
		columns = append(columns, ducksql.Column(i))
	}
	sql, err := m.binder.Finish(m.source.SQL)
	if err == nil {
		err = m.work.CreateTable(ctx, mergeSource, fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(columns, ", "), sql))
	}
	if err != nil {
		return 0, nil, err
	}

	summary, result := "count(*)", types.StructOf(types.Field{Type: types.Of(types.Long)})
	for _, key := range keys {
		summary += fmt.Sprintf(", min(%s), max(%[1]s)", key.value.SQL)
		result.Fields = append(result.Fields, types.Field{Type: key.value.Type}, types.Field{Type: key.value.Type})
	}
	for row, err := range m.work.Query(ctx, fmt.Sprintf("SELECT %s FROM %s %s", summary, mergeSource, givenAlias), result) {
		if err != nil {
			return 0, nil, err
		}
		rows = row[0].(int64)
		for i, key := range keys {
			ranges = append(ranges, key.compared(table.GreaterOrEqual, row[2*i+1]), key.compared(table.LessOrEqual, row[2*i+2]))
		}
	}
	return rows, ranges, nil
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

func (m *merger) joinKeys(on syntax.Expr) (keys []joinKey) {
	switch n := on.(type) {
	case *syntax.Logical:
		for _, term := range n.Terms {
			if n.Op == "AND" {
				keys = append(keys, m.joinKeys(term)...)
			}
		}
	case *syntax.Binary:
		if n.Op == "=" {
			return slices.Concat(m.joinKey(n.Left, n.Right), m.joinKey(n.Right, n.Left))
		}
	}
	return keys
}

// joinKey returns the key, if the two are columns that compare as statistics do.
func (m *merger) joinKey(target, source syntax.Expr) []joinKey {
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
	return []joinKey{{column: f.Name, value: value}}
}

// evolveSchema gives the table those columns and nested fields of the source that the
// clauses set and that it lacks.
func (m *merger) evolveSchema(ctx context.Context) error {
	draft, err := evolve.From(ctx, m.table)
	if err != nil {
		return err
	}
	missing := m.missingFields(nil, nil, m.table.Schema, types.StructOf(m.source.Fields...))
	for _, f := range missing {
		if err := draft.AddColumn(f.parent, types.Field{Name: f.Name, Type: f.Type, Nullable: true}, evolve.Placement{}); err != nil {
			return err
		}
	}
	if missing == nil {
		return nil
	}
	tx, err := draft.Transaction(ctx, "", nil)
	if err == nil {
		m.table, err = draft.Snapshot()
	}
	if err != nil {
		return err
	}
	writer, err := write.New(m.work, m.table)
	if err != nil {
		return err
	}
	m.Writer, writer.Tx, writer.Observe = writer, *tx, m.Observe
	return nil
}

type missingField struct {
	parent evolve.Path
	types.Field
}

// missingFields compares a part of the target with the source's. The part is at parent
// in the schema, and within what an assignment calls named.
func (m *merger) missingFields(parent, named evolve.Path, target, source types.Type) (missing []missingField) {
	inner := func(path evolve.Path, name string) evolve.Path { return append(slices.Clone(path), name) }
	switch {
	case target.Kind != source.Kind:
		return nil
	case target.Kind == types.Array:
		return m.missingFields(inner(parent, "element"), named, *target.Element, *source.Element)
	case target.Kind == types.Map:
		return m.missingFields(inner(parent, "value"), named, *target.Element, *source.Element)
	}
	for _, f := range source.Fields {
		switch i := target.Index(f.Name); {
		case !m.sets(inner(named, f.Name)):
		case i < 0:
			missing = append(missing, missingField{parent, f})
		default:
			missing = append(missing, m.missingFields(inner(parent, f.Name), inner(named, f.Name), target.Fields[i].Type, f.Type)...)
		}
	}
	return missing
}

// sets reports whether a clause assigns to a field, to a part of it, or to what holds it.
func (m *merger) sets(field evolve.Path) bool {
	return slices.ContainsFunc(slices.Concat(m.Matched, m.NotMatched), func(c syntax.MergeClause) bool {
		return c.Star || slices.ContainsFunc(c.Set, func(a syntax.Assignment) bool {
			path := m.unqualified(a.Column.Parts)
			n := min(len(path), len(field))
			return slices.EqualFunc(path[:n], field[:n], strings.EqualFold)
		})
	})
}

// unqualified drops the table's name or alias from the left side of an assignment.
func (m *merger) unqualified(parts []string) []string {
	isColumn := func(name string) bool { return m.table.Schema.Index(name) >= 0 }
	for n := min(len(m.name), len(parts)-1); n > 0; n-- {
		if slices.EqualFunc(m.name[len(m.name)-n:], parts[:n], strings.EqualFold) && (isColumn(parts[n]) || !isColumn(parts[0])) {
			return parts[n:]
		}
	}
	return parts
}
