package catalog

import (
	"context"
	"errors"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Entry returns the catalog's entry for a table or view. A path that a table
// holds, now or from before a conversion, is that table. Any other path gets an
// entry with no id, as an external Delta table.
func (s *Service) Entry(ctx context.Context, ref access.Ref) (metastore.Table, error) {
	find := func(tx *access.Tx) (metastore.Table, error) { return tx.Table(ref) }
	return readSynced(ctx, s, ref.Action("getTable"), find, func(entry metastore.Table, err error) SyncScope {
		var name metastore.TableName
		if err != nil {
			name = ref.Name
		} else if entry.Type == metastore.Foreign {
			name = entry.FullName()
		}
		return SyncScope{NamespaceName: access.NamespaceName{Catalog: name.Catalog, Schema: name.Schema}, Tables: true}
	})
}

// EntryByID is Entry for the active table or view with an id.
func (s *Service) EntryByID(ctx context.Context, id string) (metastore.Table, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On("getTableById", "table_id", id), func(tx *access.Tx) (metastore.Table, error) {
		return tx.TableByID(id)
	})
}

// Tables lists the tables and views of a schema, of a catalog, or with no name of
// all, in the order of their full names.
func (s *Service) Tables(ctx context.Context, in access.NamespaceName) ([]metastore.Table, error) {
	return s.TablePage(ctx, in, "", 0)
}

// TablePage lists up to limit tables and views of a schema, after the one named.
func (s *Service) TablePage(ctx context.Context, in access.NamespaceName, after string, limit int) ([]metastore.Table, error) {
	return s.listTables(ctx, in, metastore.TablePage{After: after, Limit: limit})
}

// TablesCalled is Tables for only those of a name, unless that is empty.
func (s *Service) TablesCalled(ctx context.Context, in access.NamespaceName, name string) ([]metastore.Table, error) {
	return s.listTables(ctx, in, metastore.TablePage{Name: name})
}

func (s *Service) listTables(ctx context.Context, in access.NamespaceName, page metastore.TablePage) ([]metastore.Table, error) {
	s.Migration.FinishSwitches(ctx)
	s.Federation.SyncListing(ctx, SyncScope{NamespaceName: in, Tables: true})
	return access.ReadAudited(ctx, s.Caller, audit.On("listTables", "catalog_name", in.Catalog, "schema_name", in.Schema), func(tx *access.Tx) ([]metastore.Table, error) {
		return tx.TablesIn(in, page)
	})
}

// AlterEntry changes what the catalog holds of a table or view. A Delta table's
// comment and properties are in its log: see tables.Service.Evolve.
func (s *Service) AlterEntry(ctx context.Context, ref access.Ref, change Change) error {
	return s.Caller.Change(ctx, change.AddTo(ref.Action("updateTables")), func(tx *access.Tx) error {
		entry, err := tx.RegisteredTable(ref)
		if err != nil {
			return err
		}
		if err := ApplyChange(tx, entry.Object(), &entry.Securable, change); err != nil {
			return err
		}
		if entry.Type == metastore.View && change.Owner != nil {
			if err := tx.RequireRightsOf(entry.Object(), entry.Owner); err != nil {
				return err
			}
		}
		entry.Definition.Properties = change.Properties.ApplyTo(entry.Definition.Properties)
		return tx.Unchecked.SaveTable(entry)
	})
}

// RenameTable gives a table or view another name in its catalog. No file moves.
func (s *Service) RenameTable(ctx context.Context, ref access.Ref, to metastore.TableName) error {
	return s.Caller.Change(ctx, ref.Action("updateTables").With("new_name", to.String()), func(tx *access.Tx) error {
		entry, err := tx.RegisteredTable(ref, metastore.Manage)
		if err != nil {
			return err
		}
		if !strings.EqualFold(to.Catalog, entry.Catalog) {
			return fault.ErrUnsupported.New("%s cannot move to another catalog; copy it with DEEP CLONE", entry.FullName())
		}
		schema, err := SchemaFor(tx, to)
		if err != nil {
			return err
		}
		entry.SchemaID, entry.Name = schema.ID, to.Table
		tx.Touch(&entry.Securable)
		return tx.Unchecked.SaveTable(entry)
	})
}

// Holder is the table that a path belongs to, now or from before a conversion.
type Holder struct {
	Table metastore.Table
	// IsRoot is true if the path is the table's directory, and the name gives other engines
	// all that the path does. It does not for a foreign table, or one with a policy.
	IsRoot bool
}

// Holders returns the holder of each path that belongs to a table which the caller sees.
func (s *Service) Holders(ctx context.Context, paths []storage.Location) (map[storage.Location]Holder, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On("nameTablePaths"), func(tx *access.Tx) (map[storage.Location]Holder, error) {
		holders := map[storage.Location]Holder{}
		for _, at := range paths {
			table, claim, err := tx.TableOver(at)
			if err != nil && !errors.Is(err, access.ErrDenied) {
				return nil, err
			}
			if table.State == metastore.Active {
				holders[at] = Holder{table, claim.Location.Location == at && table.Type != metastore.Foreign && !table.Policy.Protects()}
			}
		}
		return holders, nil
	})
}
