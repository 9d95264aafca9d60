package catalog

import (
	"context"
	"slices"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// ErrDropInRollbackWindow reports a drop that would lose the writes since a conversion.
var ErrDropInRollbackWindow = fault.Class{Name: "CANNOT_DROP_TABLE_IN_ROLLBACK_WINDOW", State: "55000"}

// Failures to drop a namespace without CASCADE.
var (
	ErrCatalogNotEmpty = fault.Class{Name: "CATALOG_NOT_EMPTY", State: "2BP01"}
	ErrSchemaNotEmpty  = fault.Class{Name: "SCHEMA_NOT_EMPTY", State: "2BP01"}
)

// DropOptions say how far a drop goes.
type DropOptions struct {
	// Cascade drops what a catalog or schema holds.
	Cascade bool
	// Force drops a table even though its conversion could still be rolled back.
	Force bool
}

// DropTable drops a table. It deletes no file, and the table can be undropped until
// its retention ends.
func (s *Service) DropTable(ctx context.Context, ref access.Ref, options DropOptions) error {
	return s.changeExposure(ctx, ref.Action("deleteTable"), func(tx *access.Tx) error {
		entry, err := tx.RegisteredTable(ref, metastore.Manage)
		if err != nil {
			return err
		}
		if entry.Type == metastore.View {
			return access.ErrWrongObject.New("%s is a view; use DROP VIEW", entry.FullName())
		}
		if err := access.RefuseForeign(entry); err != nil {
			return err
		}
		return DropEntry(tx.Unchecked, entry, options.Force)
	})
}

// DropView drops a view for good.
func (s *Service) DropView(ctx context.Context, ref access.Ref) error {
	return s.Caller.Change(ctx, ref.Action("deleteTable"), func(tx *access.Tx) error {
		entry, err := tx.RegisteredTable(ref, metastore.Manage)
		if err != nil {
			return err
		}
		if entry.Type != metastore.View {
			return access.ErrWrongObject.New("%s is a table; use DROP TABLE", entry.FullName())
		}
		return DropEntry(tx.Unchecked, entry, false)
	})
}

// DropEntry is the one way in which a table or view leaves the catalog.
func DropEntry(tx *metastore.Tx, entry metastore.Table, force bool) error {
	if entry.Type == metastore.View {
		return tx.DeleteTable(entry)
	}
	if err := checkDroppable(tx, entry, force); err != nil {
		return err
	}
	retention, err := tx.Retention(entry.SchemaID)
	if err != nil {
		return err
	}
	if entry.Type == metastore.Foreign {
		// Only a sync brings it back. Its purge deletes no more than an unfinished copy.
		retention, entry.Policy = 0, metastore.Policy{}
	}
	entry.State, entry.DroppedAt = metastore.Dropped, tx.Now()
	entry.PurgeAt = entry.DroppedAt.Add(retention)
	// A mask or row filter goes on guarding the path while the table can be undropped.
	if err := tx.SaveTable(entry); err != nil || entry.Type == metastore.Managed || entry.Policy.Protects() {
		return err
	}
	return tx.Release(entry.Location.Location)
}

// DropNamespace drops a catalog or schema with all its tables, or nothing. An empty
// default schema does not keep a catalog from being dropped.
func (s *Service) DropNamespace(ctx context.Context, name access.NamespaceName, options DropOptions) error {
	return s.changeExposure(ctx, name.Action("delete"), func(tx *access.Tx) error {
		n, err := tx.Namespace(name, metastore.Manage)
		if err != nil {
			return err
		}
		schemas, err := tx.SchemasIn(name)
		if err != nil {
			return err
		}
		tables, err := tx.TablesIn(name, metastore.TablePage{})
		if err != nil {
			return err
		}
		if !options.Cascade {
			if err := checkEmpty(n, schemas, tables); err != nil {
				return err
			}
		}
		for _, table := range tables {
			if err := DropEntry(tx.Unchecked, table, options.Force); err != nil {
				return err
			}
		}
		if n.IsCatalog() {
			schemas = append(schemas, n)
		}
		for _, namespace := range schemas {
			if err := DropFunctionsIn(tx, namespace, options.Cascade); err != nil {
				return err
			}
			if err := dropVolumesIn(tx.Unchecked, namespace, options.Cascade); err != nil {
				return err
			}
			if err := tx.Unchecked.DropNamespace(namespace.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

func errNotEmpty(schema metastore.Namespace, held metastore.Object) error {
	return ErrSchemaNotEmpty.New("the schema %s is not empty: it holds %s; drop what it holds, or add CASCADE", schema.FullName(), held)
}

func checkEmpty(n metastore.Namespace, schemas []metastore.Namespace, tables []metastore.Table) error {
	const advice = "the %s %s is not empty: it holds %s; drop what it holds, or add CASCADE"
	class := ErrSchemaNotEmpty
	if n.IsCatalog() {
		class = ErrCatalogNotEmpty
		if i := slices.IndexFunc(schemas, func(s metastore.Namespace) bool { return s.Name != metastore.DefaultSchema }); i >= 0 {
			return class.New(advice, n.Kind(), n.FullName(), schemas[i].FullName())
		}
	}
	if len(tables) > 0 {
		return class.New(advice, n.Kind(), n.FullName(), tables[0].FullName())
	}
	return nil
}

// checkDroppable refuses to drop a table that a conversion still needs. It runs in
// the transaction that drops the table.
func checkDroppable(tx *metastore.Tx, table metastore.Table, force bool) error {
	converted, err := tx.SettledConversion(table)
	if converted.AllowsRollback(tx.Now()) && !force {
		return ErrDropInRollbackWindow.New("%s was converted from %s and can be rolled back until %s. Dropping it now leaves that location closed, and in the end deletes the only current copy; run ALTER TABLE %[1]s UNSET MANAGED first, or add FORCE",
			table.FullName(), converted.Source, converted.KeepUntil.Time().Format(time.RFC3339))
	}
	return err
}
