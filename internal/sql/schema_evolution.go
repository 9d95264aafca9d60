package sql

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/engine/write"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// evolveSchema gives the table those columns and nested fields of a source that a statement
// sets, and that it lacks.
func (e *rowEdit) evolveSchema(ctx context.Context, source []types.Field, sets func(evolve.Path) bool) error {
	missing := missingFields(nil, nil, e.table.Schema, types.StructOf(source...), sets)
	if missing == nil {
		return nil
	}
	draft, err := evolve.From(ctx, e.table)
	if err != nil {
		return err
	}
	for _, f := range missing {
		if err := draft.AddColumn(f.parent, types.Field{Name: f.Name, Type: f.Type, Nullable: true}, evolve.Placement{}); err != nil {
			return err
		}
	}
	tx, err := draft.Transaction(ctx, "", nil)
	if err == nil {
		e.table, err = draft.Snapshot()
	}
	if err != nil {
		return err
	}
	writer, err := write.New(e.work, e.table)
	if err != nil {
		return err
	}
	e.Writer, writer.Tx, writer.Observe = writer, *tx, e.Observe
	return nil
}

// evolveForInsert names the query's columns as those that they are inserted into. Without a list
// of columns or BY NAME, only those beyond the table's last keep their own names.
func (e *rowEdit) evolveForInsert(ctx context.Context, s *syntax.Insert) error {
	// Its columns have no names of their own, and may hold DEFAULT.
	if _, isValues := s.Query.Body.(*syntax.Values); isValues && s.Columns == nil {
		return nil
	}
	source, err := e.binder.Query(s.Query)
	if err != nil {
		return err
	}
	names := s.Columns
	if names == nil && !s.ByName {
		names = slices.DeleteFunc(types.Names(e.fields()), func(name string) bool {
			return slices.ContainsFunc(s.Partition, func(a syntax.Assignment) bool { return a.Value != nil && strings.EqualFold(a.Column.Last(), name) })
		})
	}
	for i := range min(len(names), len(source.Fields)) {
		source.Fields[i].Name = names[i]
		// Nested fields are then matched by position too, so other names do not make new ones.
		if existing := e.table.Schema.Index(names[i]); existing >= 0 {
			source.Fields[i].Type = e.fields()[existing].Type
		}
	}
	return e.evolveSchema(ctx, source.Fields, func(evolve.Path) bool { return true })
}

type missingField struct {
	parent evolve.Path
	types.Field
}

// missingFields compares a part of the target with the source's. The part is at parent
// in the schema, and within what an assignment calls named.
func missingFields(parent, named evolve.Path, target, source types.Type, sets func(evolve.Path) bool) (missing []missingField) {
	inner := func(path evolve.Path, name string) evolve.Path { return append(slices.Clone(path), name) }
	switch {
	case target.Kind != source.Kind:
		return nil
	case target.Kind == types.Array:
		return missingFields(inner(parent, "element"), named, *target.Element, *source.Element, sets)
	case target.Kind == types.Map:
		return missingFields(inner(parent, "value"), named, *target.Element, *source.Element, sets)
	}
	for _, f := range source.Fields {
		switch i := target.Index(f.Name); {
		case !sets(inner(named, f.Name)):
		case i < 0:
			missing = append(missing, missingField{parent, f})
		default:
			missing = append(missing, missingFields(inner(parent, f.Name), inner(named, f.Name), target.Fields[i].Type, f.Type, sets)...)
		}
	}
	return missing
}

// sets reports whether a clause assigns to a field, to a part of it, or to what holds it.
func (m *merger) sets(field evolve.Path) bool {
	return slices.ContainsFunc(slices.Concat(m.Matched, m.NotMatched), func(c syntax.MergeClause) bool {
		return c.Star && indexOfName(c.Except, field[0]) < 0 || slices.ContainsFunc(c.Set, func(a syntax.Assignment) bool {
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
