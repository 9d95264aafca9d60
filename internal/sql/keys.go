package sql

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/syntax"
)

// The kinds of key. Tarn keeps keys for the tools that read them, and enforces none.
const (
	primaryKey = "PRIMARY KEY"
	foreignKey = "FOREIGN KEY"
)

// key is a primary, foreign or unique key.
type key struct {
	syntax.Constraint
	table metastore.TableName
	// parent is the table that a foreign key refers to. Referenced is the key there, if it has one
	// and the caller sees it.
	parent     metastore.TableName
	referenced syntax.Constraint
}

// keys returns a table's keys by name, as they were declared.
func (t inspection) keys() (keys []key) {
	for _, stored := range sortedRows(evolve.Keys(t.properties)) {
		constraint, err := syntax.ParseConstraint(stored.Value)
		if err != nil {
			continue // Any writer can set the property, and to anything.
		}
		constraint.Name = stored.Name
		k := key{Constraint: constraint, table: t.FullName()}
		if parts := slice.Map(constraint.Parent.Parts, strings.ToLower); len(parts) == 3 {
			k.parent = metastore.TableName{Catalog: parts[0], Schema: parts[1], Table: parts[2]}
		}
		keys = append(keys, k)
	}
	return keys
}

// keysOf returns the keys of some tables that are of a kind, or with no kind all.
func (x *execution) keysOf(ctx context.Context, list tableLister, kind string) ([]key, error) {
	mayHaveKeys := func(ctx context.Context) ([]metastore.Table, error) {
		tables, err := list(ctx)
		// Another engine can bring a key back, so a table that is asked for by name is always read.
		return slices.DeleteFunc(tables, func(t metastore.Table) bool { return t.Definition.LacksKeys && len(tables) > 1 }), err
	}
	keys, err := inspectEach(ctx, x, mayHaveKeys, inspection.keys)
	if err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(keys, func(k key) bool { return kind != "" && k.Kind != kind })
	return keys, x.findReferenced(ctx, keys)
}

// findReferenced completes foreign keys. One that names no columns refers to its parent's primary key.
func (x *execution) findReferenced(ctx context.Context, keys []key) error {
	return parallel.For(ctx, parallelLogReads, len(keys), func(ctx context.Context, i int) error {
		k := &keys[i]
		if k.Kind != foreignKey {
			return nil
		}
		parent, err := x.inspect(ctx, k.Parent)
		if err != nil {
			// A key outlives its parent, and is shown to those who cannot see that.
			return ignoring(true, err, access.ErrDenied, metastore.ErrTableNotFound, metastore.ErrSchemaNotFound, metastore.ErrCatalogNotFound)
		}
		for _, candidate := range parent.keys() {
			isNamed := candidate.Kind != foreignKey && sameColumnSet(candidate.Columns, k.ParentColumns)
			if isNamed || len(k.ParentColumns) == 0 && candidate.Kind == primaryKey {
				k.referenced = candidate.Constraint
			}
		}
		if len(k.ParentColumns) == 0 {
			k.ParentColumns = k.referenced.Columns
		}
		return nil
	})
}

func sameColumnSet(a, b []string) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(name string) bool { return indexOfName(b, name) < 0 })
}

func indexOfName(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// describe spells a key with every name in backticks, which SQLAlchemy's reflection looks for.
func (k key) describe() string {
	columns := func(names []string) string {
		return " (" + strings.Join(slice.Map(names, syntax.Backticked), ", ") + ")"
	}
	text := k.Kind + columns(k.Columns)
	if k.Kind == foreignKey {
		text += " REFERENCES " + strings.Join(slice.Map(k.Parent.Parts, syntax.Backticked), ".")
	}
	if len(k.ParentColumns) > 0 {
		text += columns(k.ParentColumns)
	}
	return text
}

// describeConstraints returns the rows of DESCRIBE EXTENDED for a table's keys and checks.
func (x *execution) describeConstraints(ctx context.Context, t inspection) ([]infoRow, error) {
	constraints, keys := t.constraints(), t.keys()
	err := x.findReferenced(ctx, keys)
	for _, k := range keys {
		constraints[k.Name] = k.describe()
	}
	return sortedRows(constraints), err
}
