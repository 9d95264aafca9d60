package sql

import (
	"context"
	"strings"

	"tarn/internal/core/catalog"
	"tarn/internal/ground/metastore"
	"tarn/internal/sql/syntax"
)

func (x *execution) drop(ctx context.Context, s *syntax.Drop) error {
	absent := map[syntax.Object]error{
		syntax.TableObject: metastore.ErrTableNotFound, syntax.ViewObject: metastore.ErrTableNotFound,
		syntax.FunctionObject: metastore.ErrFunctionNotFound, syntax.VolumeObject: metastore.ErrVolumeNotFound,
		syntax.TemporaryFunctionObject: metastore.ErrFunctionNotFound, syntax.VariableObject: errVariableNotFound,
		syntax.LocationObject:   metastore.ErrLocationNotFound,
		syntax.CredentialObject: metastore.ErrCredentialNotFound, syntax.ConnectionObject: metastore.ErrConnectionNotFound,
		syntax.ShareObject: metastore.ErrShareNotFound, syntax.RecipientObject: metastore.ErrRecipientNotFound,
	}[s.Object]
	return ignoring(s.IfExists, x.dropObject(ctx, s), absent, metastore.ErrCatalogNotFound, metastore.ErrSchemaNotFound)
}

func (x *execution) dropObject(ctx context.Context, s *syntax.Drop) error {
	switch s.Object {
	case syntax.TableObject, syntax.ViewObject:
		return x.dropRelation(ctx, s)
	case syntax.CatalogObject, syntax.SchemaObject:
		name, err := x.namespaceName(s.Object, s.Name)
		if err != nil {
			return err
		}
		return x.caller.Catalog.DropNamespace(ctx, name, catalog.DropOptions{Cascade: s.Cascade, Force: s.Force})
	case syntax.VolumeObject:
		return x.onVolume(ctx, s.Name, x.caller.Catalog.DropVolume)
	case syntax.VariableObject:
		return x.dropVariable(s.Name)
	case syntax.TemporaryFunctionObject:
		return x.dropTemporaryFunction(s.Name)
	case syntax.FunctionObject:
		name, err := tableName(s.Name, x.namespace)
		if err != nil {
			return err
		}
		return x.caller.Catalog.DropFunction(ctx, name)
	}
	name, err := simpleName(s.Name)
	switch {
	case err != nil:
		return err
	case s.Object == syntax.CredentialObject:
		return x.caller.Catalog.DropStorageCredential(ctx, name, s.Force)
	case s.Object == syntax.ConnectionObject:
		return x.caller.Federation.DropConnection(ctx, name)
	case s.Object == syntax.ShareObject || s.Object == syntax.RecipientObject:
		return x.caller.Sharing.Drop(ctx, metastore.Kind(s.Object), name)
	}
	return x.caller.Catalog.DropExternalLocation(ctx, name, s.Force)
}

func (x *execution) dropRelation(ctx context.Context, s *syntax.Drop) error {
	if _, ok := x.temporaryView(s.Name); ok {
		delete(x.temporary, strings.ToLower(s.Name.Last()))
		return nil
	}
	ref, err := x.ref(s.Name)
	switch {
	case err != nil:
		return err
	case s.Object == syntax.ViewObject:
		return x.caller.Catalog.DropView(ctx, ref)
	}
	return x.caller.Catalog.DropTable(ctx, ref, catalog.DropOptions{Force: s.Force})
}

func (x *execution) undrop(ctx context.Context, s *syntax.Undrop) error {
	if len(s.Name.Parts) == 0 {
		return x.caller.Catalog.UndropByID(ctx, s.ID)
	}
	name, err := tableName(s.Name, x.namespace)
	if err != nil {
		return err
	}
	return x.caller.Catalog.Undrop(ctx, name)
}
