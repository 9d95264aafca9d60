package sql

import (
	"context"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/sql/syntax"
)

func (x *execution) alterObject(ctx context.Context, s *syntax.Alter) error {
	switch s.Object {
	case syntax.TableObject, syntax.ViewObject:
		return x.alterRelation(ctx, s)
	case syntax.VolumeObject:
		return x.alterVolume(ctx, s)
	case syntax.ShareObject:
		return x.alterShare(ctx, s)
	case syntax.RecipientObject:
		return x.alterRecipient(ctx, s)
	}
	change, err := changeOf(s.Action)
	if err != nil {
		return err
	}
	switch s.Object {
	case syntax.CatalogObject, syntax.SchemaObject:
		name, err := x.namespaceName(s.Object, s.Name)
		if err != nil {
			return err
		}
		return x.caller.Catalog.AlterNamespace(ctx, name, change)
	case syntax.FunctionObject:
		name, err := tableName(s.Name, x.namespace)
		if err != nil {
			return err
		}
		return x.caller.Catalog.AlterFunction(ctx, name, change)
	}
	name, err := simpleName(s.Name)
	switch {
	case err != nil:
		return err
	case s.Object == syntax.CredentialObject:
		return x.caller.Catalog.AlterStorageCredential(ctx, name, nil, change)
	case s.Object == syntax.ConnectionObject:
		return x.caller.Federation.AlterConnection(ctx, name, nil, change)
	}
	return x.caller.Catalog.AlterExternalLocation(ctx, name, change)
}

// setOptions configures a foreign catalog, a connection or a storage credential.
func (x *execution) setOptions(ctx context.Context, s *syntax.Alter, action *syntax.SetOptions) error {
	name, err := simpleName(s.Name)
	switch {
	case err != nil:
		return err
	case s.Object == syntax.CatalogObject:
		return x.caller.Federation.SetCatalogOptions(ctx, name, propertyMap(action.Options))
	case s.Object == syntax.ConnectionObject:
		return x.caller.Federation.AlterConnection(ctx, name, propertyMap(action.Options), catalog.Change{})
	}
	secret, err := secretOf(action.Options)
	if err != nil {
		return err
	}
	return x.caller.Catalog.AlterStorageCredential(ctx, name, &secret, catalog.Change{})
}

// alterRelation sends a change to the catalog or to the Delta log, whichever holds it.
func (x *execution) alterRelation(ctx context.Context, s *syntax.Alter) error {
	ref, err := x.ref(s.Name)
	if err != nil {
		return err
	}
	entry, err := x.caller.Catalog.Entry(ctx, ref)
	if err != nil {
		return err
	}
	if s.Object == syntax.ViewObject && entry.Type != metastore.View {
		return access.ErrWrongObject.New("%s is a table; use ALTER TABLE", s.Name)
	}
	switch action := s.Action.(type) {
	case *syntax.Rename:
		to, err := tableName(action.To, x.namespace)
		if err != nil {
			return err
		}
		return x.caller.Catalog.RenameTable(ctx, ref, to)
	case *syntax.SetLocation:
		return unsupportedBut(action, "SET LOCATION", "register the other location as a new table, with the same grants and masks, and then swap the names with RENAME TO")
	case *syntax.TagColumn:
		return x.tagColumn(ctx, ref, entry, action)
	case *syntax.RenameColumn, *syntax.DropColumns:
		if err := x.alterDelta(ctx, ref, s); err != nil || entry.ID == "" {
			return err
		}
		return x.keepColumnTags(context.WithoutCancel(ctx), ref, action)
	case *syntax.AlterColumn:
		if entry.Type == metastore.View && action.Comment != nil && action.Type == nil {
			return x.commentOnViewColumn(ctx, entry, action)
		}
		return x.alterDelta(ctx, ref, s)
	case *syntax.SetOwner, *syntax.SetTags, *syntax.UnsetTags:
	case *syntax.SetComment:
		// Other engines read the log's comment, and listings read the catalog's.
		if entry.Format == metastore.Delta {
			if err := x.alterDelta(ctx, ref, s); err != nil || entry.ID == "" {
				return err
			}
		}
	case *syntax.SetProperties, *syntax.UnsetProperties:
		if entry.Format == metastore.Delta {
			return x.alterProperties(ctx, ref, s)
		}
	default:
		return x.alterDelta(ctx, ref, s)
	}
	change, err := changeOf(s.Action)
	if err != nil {
		return err
	}
	return x.caller.Catalog.AlterEntry(ctx, ref, change)
}

// changeOf translates an action on what the catalog holds of an object.
func changeOf(action syntax.Action) (change catalog.Change, err error) {
	switch a := action.(type) {
	case *syntax.Rename:
		change.Name = new(a.To.Last())
		_, err = simpleName(a.To)
	case *syntax.SetOwner:
		change.Owner = &a.Owner
	case *syntax.SetComment:
		change.Comment = &a.Comment
	case *syntax.SetManagedLocation:
		change.Location, err = storage.Parse(a.Location)
	case *syntax.SetLocation:
		change.Location, err = storage.Parse(a.Location)
	case *syntax.SetCredential:
		change.Credential = &a.Name
	case *syntax.SetRetainDropped:
		change.Retention = &a.Period
	case *syntax.SetProperties:
		change.Properties.Set = propertyMap(a.Properties)
	case *syntax.UnsetProperties:
		change.Properties.Unset = a.Keys
	case *syntax.SetTags:
		change.Tags.Set = propertyMap(a.Tags)
	case *syntax.UnsetTags:
		change.Tags.Unset = a.Keys
	default:
		err = unsupported(action, "this change")
	}
	return change, err
}
