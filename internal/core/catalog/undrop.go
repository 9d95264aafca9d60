package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
)

// DroppedTables lists the tables that the caller can undrop into a schema, newest drop first.
func (s *Service) DroppedTables(ctx context.Context, in access.NamespaceName) ([]metastore.Table, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On("listDroppedTables", "catalog_name", in.Catalog, "schema_name", in.Schema), func(tx *access.Tx) ([]metastore.Table, error) {
		schema, err := tx.Namespace(in)
		if err != nil {
			return nil, err
		}
		return droppedTables(tx, schema)
	})
}

// droppedTables judges MANAGE by the schema that a table was in, and not by a namesake of it.
func droppedTables(tx *access.Tx, schema metastore.Namespace) ([]metastore.Table, error) {
	tables, err := tx.Unchecked.DroppedTables(schema)
	return slices.DeleteFunc(tables, func(t metastore.Table) bool { return !tx.HoldsManage(t.Object()) }), err
}

// Undrop brings back the table that was last dropped under a name.
func (s *Service) Undrop(ctx context.Context, name metastore.TableName) error {
	return s.changeExposure(ctx, access.Ref{Name: name}.Action("undropTable"), func(tx *access.Tx) error {
		return undrop(tx, name, func(t metastore.Table) bool { return strings.EqualFold(t.Name, name.Table) })
	})
}

// UndropByID brings back a dropped table under the name that it had.
func (s *Service) UndropByID(ctx context.Context, id string) error {
	return s.changeExposure(ctx, audit.On("undropTable", "table_id", id), func(tx *access.Tx) error {
		entry, err := tx.Unchecked.TableByID(strings.ToLower(id))
		if !tx.IsAdmin() && (errors.Is(err, metastore.ErrTableNotFound) || err == nil && !tx.HoldsManage(entry.Object())) {
			return access.ErrDenied.New("%s does not have MANAGE on a table with the id %s, or there is none; SHOW TABLES DROPPED lists the tables that you can bring back", tx.User(), id)
		}
		if err != nil {
			return err
		}
		return undrop(tx, entry.FullName(), func(t metastore.Table) bool { return t.ID == entry.ID })
	})
}

func undrop(tx *access.Tx, name metastore.TableName, wanted func(metastore.Table) bool) error {
	schema, err := anySchemaFor(tx, name)
	if err != nil {
		return err
	}
	dropped, err := droppedTables(tx, schema)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(dropped, wanted)
	if i < 0 {
		return metastore.ErrTableNotFound.New("%s has not been dropped, or its retention has ended; SHOW TABLES DROPPED lists the tables that can come back", name)
	}
	// An external table gave up its location, and other files may be there now.
	if dropped[i].Type == metastore.External && !tx.IsAdmin() {
		if err := tx.RequireLocation(dropped[i].Location.Location, metastore.CreateExternalTable); err != nil {
			return err
		}
	}
	dropped[i].SchemaID = schema.ID
	if err := displaceForeign(tx.Unchecked, name); err != nil {
		return err
	}
	return Activate(tx.Unchecked, dropped[i])
}

// displaceForeign frees a name that a sync has given back to the foreign table.
func displaceForeign(tx *metastore.Tx, name metastore.TableName) error {
	namesake, err := tx.Table(name)
	switch {
	case errors.Is(err, metastore.ErrTableNotFound) || err == nil && namesake.Type != metastore.Foreign:
		return nil
	case err != nil:
		return err
	}
	return DropEntry(tx, namesake, false)
}
