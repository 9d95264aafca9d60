package sql

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/features/optimize"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

var errNoSuchProperty = fault.Class{Name: "DELTA_UNSET_NON_EXISTENT_PROPERTY", State: "42616"}

// alteration is one attempt at changing a Delta table's definition.
type alteration struct {
	*execution
	name  syntax.Name
	entry metastore.Table
	base  *delta.Snapshot
	draft *evolve.Draft
	// readsRows is true if the change holds only for the rows that base has.
	readsRows bool
}

// operation is what DESCRIBE HISTORY shows of a change.
type operation struct {
	name       string
	parameters map[string]delta.Text
}

func operationOn(name, parameter string, value delta.Text) operation {
	return operation{name: name, parameters: map[string]delta.Text{parameter: value}}
}

// preparer returns a commit on a table that sets its metadata.
type preparer func(tables.Table) (*delta.Transaction, error)

func (x *execution) commitDefinition(ctx context.Context, table tables.Table, prepare preparer) (delta.Metadata, error) {
	tx, err := prepare(table)
	if err != nil {
		return delta.Metadata{}, err
	}
	return table.CommitDefinition(ctx, *tx)
}

func (x *execution) alterDelta(ctx context.Context, ref access.Ref, s *syntax.Alter) error {
	prepare := func(table tables.Table) (*delta.Transaction, error) {
		if err := checkKeepsPolicy(table.Entry, s.Action); err != nil {
			return nil, err
		}
		if c, ok := s.Action.(*syntax.SetClustering); ok && c.Auto && table.Entry.Type != metastore.Managed {
			return nil, optimize.RequireManaged(table.Entry, "CLUSTER BY AUTO")
		}
		draft, err := evolve.From(ctx, table.Snapshot)
		if err != nil {
			return nil, err
		}
		a := &alteration{execution: x, name: s.Name, entry: table.Entry, base: table.Snapshot, draft: draft}
		op, err := a.apply(ctx, s.Action)
		if err != nil {
			return nil, err
		}
		tx, err := draft.Transaction(ctx, op.name, op.parameters)
		if err == nil && a.readsRows {
			tx.Reads = evolve.EveryFile
		}
		return tx, err
	}
	return x.caller.Tables.Redefine(ctx, ref, func(table tables.Table) (delta.Metadata, error) { return x.commitDefinition(ctx, table, prepare) })
}

func (a *alteration) apply(ctx context.Context, action syntax.Action) (operation, error) {
	switch s := action.(type) {
	case *syntax.SetComment:
		a.draft.Comment = s.Comment
		return operationOn("SET TBLPROPERTIES", "properties", delta.JSONText(map[string]string{"comment": s.Comment})), nil
	case *syntax.SetProperties:
		properties := propertyMap(s.Properties)
		return operationOn("SET TBLPROPERTIES", "properties", delta.JSONText(properties)), a.draft.SetProperties(properties)
	case *syntax.UnsetProperties:
		return operationOn("UNSET TBLPROPERTIES", "properties", jsonList(s.Keys)), a.unsetProperties(s)
	case *syntax.AddColumns:
		names := slice.Map(s.Columns, func(c syntax.NewColumn) string {
			return evolve.Path(append(slices.Clone(c.Parent), c.Field.Name)).String()
		})
		return operationOn("ADD COLUMNS", "columns", jsonList(names)), a.addColumns(s)
	case *syntax.RenameColumn:
		to := evolve.Path(append(slices.Clone(s.Column.Parts[:len(s.Column.Parts)-1]), s.To))
		parameters := map[string]delta.Text{"oldColumnPath": delta.Text(evolve.Path(s.Column.Parts).String()), "newColumnPath": delta.Text(to.String())}
		return operation{"RENAME COLUMN", parameters}, a.keepingRules(ctx, s.Column, func() error {
			return a.draft.RenameColumn(s.Column.Parts, s.To)
		})
	case *syntax.DropColumns:
		return operationOn("DROP COLUMNS", "columns", jsonList(slice.Map(s.Columns, syntax.Name.String))), a.dropColumns(ctx, s)
	case *syntax.AlterColumn:
		return operationOn("CHANGE COLUMN", "column", delta.Text(s.Column.String())), a.alterColumn(ctx, s)
	case *syntax.AddConstraint:
		return operationOn("ADD CONSTRAINT", "name", delta.Text(constraintName(a.name, s.Constraint))), a.addCheckedConstraint(ctx, s.Constraint)
	case *syntax.DropConstraint:
		return operationOn("DROP CONSTRAINT", "name", delta.Text(s.Name)), ignoring(s.IfExists, dropConstraint(a.draft, s.Name), evolve.ErrConstraintNotFound)
	case *syntax.DropFeature:
		if s.TruncateHistory {
			return operation{}, unsupportedBut(s, "TRUNCATE HISTORY", "leave it out, as the features that Tarn drops do not need it")
		}
		return operationOn("DROP FEATURE", "featureName", delta.Text(s.Feature)), a.draft.DropFeature(s.Feature)
	case *syntax.SetClustering:
		return operationOn("CLUSTER BY", "newClusteringColumns", delta.Text(pathsSQL(clusteringPaths(s.Clustering)))), a.clusterBy(ctx, s.Clustering)
	}
	return operation{}, unsupported(action, "this change")
}

func (a *alteration) clusterBy(ctx context.Context, clustering syntax.Clustering) error {
	if err := setClustering(a.draft, clustering); err != nil {
		return err
	}
	if err := checkKeys(a.draft, &clustering); err != nil {
		return err
	}
	return a.noteClustering(ctx, clusteringPaths(clustering))
}

func (a *alteration) unsetProperties(s *syntax.UnsetProperties) error {
	for _, key := range s.Keys {
		wasSet, err := a.draft.UnsetProperty(key)
		if err != nil {
			return err
		}
		if !wasSet && !s.IfExists {
			return errNoSuchProperty.New("%s has no property %s; check SHOW TBLPROPERTIES, or add IF EXISTS", a.name, key)
		}
	}
	return nil
}

func (a *alteration) addColumns(s *syntax.AddColumns) error {
	for _, column := range s.Columns {
		if !column.Field.Nullable || column.Default != nil || column.Generated != nil || column.Identity != nil {
			return unsupportedBut(column, "adding a column that is NOT NULL, generated or has a DEFAULT", "existing rows get NULL, so add it plain and then use ALTER COLUMN")
		}
		if err := a.draft.AddColumn(column.Parent, column.Field, evolve.Placement(column.Placement)); err != nil {
			return err
		}
	}
	return nil
}

func (a *alteration) dropColumns(ctx context.Context, s *syntax.DropColumns) error {
	for _, column := range s.Columns {
		err := a.keepingRules(ctx, column, func() error { return a.draft.DropColumn(column.Parts) })
		if err != nil && (!s.IfExists || !errors.Is(err, evolve.ErrColumnNotFound)) {
			return err
		}
	}
	return nil
}

func (a *alteration) alterColumn(ctx context.Context, s *syntax.AlterColumn) error {
	if s.Type != nil {
		whole := *s
		path, to := a.draft.Enclosing(s.Column.Parts, *s.Type)
		whole.Column.Parts, whole.Type, s = path, &to, &whole
	}
	field, err := a.draft.Field(s.Column.Parts)
	if err != nil {
		return err
	}
	if s.Type != nil {
		if err := a.changeType(ctx, s.Column, field, *s.Type); err != nil {
			return err
		}
	}
	switch {
	case s.Comment != nil:
		evolve.Annotate(field, types.CommentKey, *s.Comment)
		if *s.Comment == "" {
			delete(field.Metadata, types.CommentKey)
		}
	case s.Nullable != nil:
		if field.Nullable = *s.Nullable; !field.Nullable {
			return a.checkNotNull(ctx, s.Column)
		}
	case s.Default != nil:
		if len(s.Column.Parts) > 1 || field.Metadata[evolve.GeneratedKey] != nil || field.Metadata[delta.IdentityStartKey] != nil {
			return unsupported(s, "a DEFAULT for a nested field or a generated column")
		}
		evolve.Annotate(field, evolve.DefaultKey, s.Default.Text)
		_, err = a.binder(ctx).Default(*field)
	case s.DropDefault:
		delete(field.Metadata, evolve.DefaultKey)
	}
	if s.Placement != (syntax.Placement{}) {
		err = a.draft.MoveColumn(s.Column.Parts, evolve.Placement(s.Placement))
	}
	return err
}

func (a *alteration) changeType(ctx context.Context, column syntax.Name, field *types.Field, to types.Type) error {
	if strings.EqualFold(declaredType(*field), to.String()) {
		return nil
	}
	if err := a.checkNoRuleReads(ctx, column); err != nil {
		return err
	}
	if field.Type.Kind != types.String || syntax.Stored(to).Kind != types.String {
		if syntax.Stored(to).String() != to.String() || field.Metadata[syntax.DeclaredTypeKey] != nil {
			return unsupported(column, "this change to a CHAR or VARCHAR")
		}
		return a.draft.WidenColumn(column.Parts, to)
	}
	// Only the limit on new values changes, and the files stay as they are.
	if to.Kind == types.String {
		delete(field.Metadata, syntax.DeclaredTypeKey)
		return nil
	}
	old, _, limited := syntax.TextLimit(types.Of(types.Kind(declaredType(*field))))
	if limit, padded, _ := syntax.TextLimit(to); !limited || padded || limit < old {
		return evolve.ErrTypeChange.New("%s cannot change from %s to %s, which its values may not fit; choose STRING or a longer VARCHAR", column, declaredType(*field), to)
	}
	evolve.Annotate(field, syntax.DeclaredTypeKey, to.String())
	return nil
}

// alterProperties sets or unsets properties of a Delta table. Some of them start a copy of it.
func (x *execution) alterProperties(ctx context.Context, ref access.Ref, s *syntax.Alter) error {
	var given []syntax.Property
	if set, ok := s.Action.(*syntax.SetProperties); ok {
		given = set.Properties
	}
	return x.caller.Compat.WithCopy(ctx, ref, propertyMap(given), false, func() error { return x.alterDelta(ctx, ref, s) })
}
