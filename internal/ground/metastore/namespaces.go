package metastore

import (
	"reflect"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// Failures to find or create a catalog or schema.
var (
	ErrCatalogNotFound = fault.Class{Name: "NO_SUCH_CATALOG_EXCEPTION", State: "42704"}
	ErrCatalogExists   = fault.Class{Name: "CATALOG_ALREADY_EXISTS", State: "42P04"}
	ErrSchemaNotFound  = fault.Class{Name: "SCHEMA_NOT_FOUND", State: "42704"}
	ErrSchemaExists    = fault.Class{Name: "SCHEMA_ALREADY_EXISTS", State: "42P06"}
)

const (
	defaultRetention = 7 * 24 * time.Hour
	managedDir       = "__unitystorage"
)

// Namespace is a catalog or a schema.
type Namespace struct {
	Securable
	// ParentID and Parent are the id and name of a schema's catalog. A catalog has neither.
	ParentID   string     `db:"parent_id"`
	Parent     string     `db:"parent"`
	Properties Properties `db:"properties"`
	// ManagedRoot is where new managed tables go, if the namespace has its own place.
	ManagedRoot Place `db:"managed_root"`
	// RetentionHours is how long a dropped table can be undropped. Nil inherits it.
	RetentionHours *int64 `db:"retention_hours"`
	Dropped        bool   `db:"dropped"`
	Federation
}

// IsCatalog reports whether n is a catalog.
func (n Namespace) IsCatalog() bool { return n.ParentID == "" }

// FullName returns catalog, or catalog.schema.
func (n Namespace) FullName() string {
	if n.IsCatalog() {
		return n.Name
	}
	return n.Parent + "." + n.Name
}

// Kind returns "catalog" or "schema".
func (n Namespace) Kind() string {
	if n.IsCatalog() {
		return "catalog"
	}
	return "schema"
}

// ManagedLocation returns the directory of n's own under its managed root, if it has one.
func (n Namespace) ManagedLocation() storage.Location {
	if n.ManagedRoot.IsZero() {
		return storage.Location{}
	}
	return n.ManagedRoot.Join(managedDir).Join(n.Kind() + "s").Join(n.ID)
}

const selectNamespaces = `SELECT n.*, COALESCE(p.name, '') AS parent,
	COALESCE((SELECT name FROM connections WHERE id = n.connection_id), '') AS connection_name
	FROM namespaces n LEFT JOIN namespaces p ON p.id = n.parent_id `

func (tx *Tx) child(parentID, name string) (Namespace, bool, error) {
	return firstCached[Namespace](tx, selectNamespaces+`WHERE n.parent_id = ? AND n.name = ? AND NOT n.dropped`, parentID, fold(name))
}

// Catalog finds a catalog by name.
func (tx *Tx) Catalog(name string) (Namespace, error) {
	catalog, found, err := tx.child("", name)
	if err == nil && !found {
		err = ErrCatalogNotFound.New("there is no catalog %s; SHOW CATALOGS lists them, and CREATE CATALOG makes one", name)
	}
	return catalog, err
}

// Schema finds a schema by name.
func (tx *Tx) Schema(catalogName, name string) (Namespace, error) {
	catalog, err := tx.Catalog(catalogName)
	if err != nil {
		return Namespace{}, err
	}
	schema, found, err := tx.child(catalog.ID, name)
	if err == nil && !found {
		err = ErrSchemaNotFound.New("there is no schema %s.%s; SHOW SCHEMAS lists them, and CREATE SCHEMA makes one", catalog.Name, name)
	}
	return schema, err
}

// NamespaceByID finds a catalog or schema, even a dropped one, or returns the zero value.
func (tx *Tx) NamespaceByID(id string) (Namespace, error) {
	n, _, err := firstCached[Namespace](tx, selectNamespaces+`WHERE n.id = ?`, id)
	return n, err
}

// Catalogs lists the catalogs by name.
func (tx *Tx) Catalogs() ([]Namespace, error) { return tx.Schemas("") }

// Schemas lists the schemas of a catalog by name.
func (tx *Tx) Schemas(catalogID string) ([]Namespace, error) {
	return all[Namespace](tx, selectNamespaces+`WHERE n.parent_id = ? AND NOT n.dropped ORDER BY n.name`, catalogID)
}

// AllSchemas lists the schemas of all catalogs by full name.
func (tx *Tx) AllSchemas() ([]Namespace, error) {
	return all[Namespace](tx, selectNamespaces+`WHERE n.parent_id <> '' AND NOT n.dropped ORDER BY p.name, n.name`)
}

// Lineage returns a namespace, followed by its catalog if it is a schema.
func (tx *Tx) Lineage(id string) ([]Namespace, error) {
	lineage, err := all[Namespace](tx, selectNamespaces+`
		WHERE n.id IN (?, (SELECT parent_id FROM namespaces WHERE id = ?)) AND NOT n.dropped ORDER BY n.parent_id DESC`, id, id)
	if err == nil && (len(lineage) == 0 || lineage[0].ID != id) {
		err = ErrSchemaNotFound.New("the schema has been dropped; create it again")
	}
	return lineage, err
}

// SaveNamespace creates or changes a catalog or schema, and claims its managed
// root. Tables under an earlier root keep their own claims.
func (tx *Tx) SaveNamespace(n Namespace) error {
	if err := n.normalize(); err != nil {
		return err
	}
	switch namesake, found, err := tx.child(n.ParentID, n.Name); {
	case err != nil:
		return err
	case found && namesake.ID != n.ID:
		class := ErrSchemaExists
		if n.IsCatalog() {
			class = ErrCatalogExists
		}
		return class.New("the %s %s already exists; choose another name, or add IF NOT EXISTS", n.Kind(), namesake.FullName())
	}
	if err := tx.noteNamespace(n); err != nil {
		return err
	}
	if err := tx.claimOnly(n.ID, ManagedRootClaim, n.ManagedRoot.Location); err != nil {
		return err
	}
	return tx.execNamed(`INSERT INTO namespaces (`+securableColumns+`, parent_id, properties, managed_root, retention_hours, dropped,
		connection_id, authorized_paths, synced_at, sync_failed_at, origin_created_at)
		VALUES (`+securableValues+`, :parent_id, :properties, :managed_root, :retention_hours, :dropped,
		:connection_id, :authorized_paths, :synced_at, :sync_failed_at, :origin_created_at) `+securableUpdate+`,
		properties = :properties, managed_root = :managed_root, retention_hours = :retention_hours,
		connection_id = :connection_id, authorized_paths = :authorized_paths, synced_at = :synced_at, sync_failed_at = :sync_failed_at,
		origin_created_at = :origin_created_at`, n)
}

// noteNamespace notes what saving n is about to change, and starts the record of a new
// managed root. A sync that found nothing new changes only its own time.
func (tx *Tx) noteNamespace(n Namespace) error {
	before, err := tx.NamespaceByID(n.ID)
	before.SyncedAt, before.SyncFailedAt = n.SyncedAt, n.SyncFailedAt
	if err != nil || reflect.DeepEqual(before, n) {
		return err
	}
	tx.noteSaved(NamespaceObject, n.ID)
	if n.ManagedRoot == before.ManagedRoot {
		return nil
	}
	return tx.openRecord(n.ManagedRoot.Location)
}

// DropNamespace removes a catalog or schema whose children are all dropped.
func (tx *Tx) DropNamespace(id string) error {
	if err := tx.ForgetMissingSchemas(id); err != nil {
		return err
	}
	if err := tx.forget(id); err != nil {
		return err
	}
	if err := tx.exec(`UPDATE namespaces SET dropped = TRUE, kept_until = 0 WHERE id = ?`, id); err != nil {
		return err
	}
	return tx.deleteIfUnused(id)
}

// deleteIfUnused deletes a dropped namespace that nothing refers to, and then
// its catalog likewise.
func (tx *Tx) deleteIfUnused(id string) error {
	for id != "" {
		parents, err := all[string](tx, `DELETE FROM namespaces WHERE id = ? AND dropped AND kept_until = 0
			AND NOT EXISTS (SELECT 1 FROM tables WHERE schema_id = ?) AND NOT EXISTS (SELECT 1 FROM volumes WHERE schema_id = ?)
			AND NOT EXISTS (SELECT 1 FROM namespaces WHERE parent_id = ?) RETURNING parent_id`, id, id, id, id)
		if len(parents) == 0 {
			return err
		}
		tx.noteChange(id)
		id = parents[0]
	}
	return nil
}

// Retention returns how long a table dropped from a namespace can be undropped:
// the schema's setting, else the catalog's, else 7 days.
func (tx *Tx) Retention(id string) (time.Duration, error) {
	lineage, err := tx.Lineage(id)
	for _, n := range lineage {
		if n.RetentionHours != nil {
			return time.Duration(*n.RetentionHours) * time.Hour, err
		}
	}
	return defaultRetention, err
}

// NewManagedLocation returns the directory for a new managed table, or a new copy
// of one: under the schema's managed root, else the catalog's, else the home. It
// is named after id, and not yet claimed.
func (tx *Tx) NewManagedLocation(schemaID, id string) (storage.Location, error) {
	lineage, err := tx.Lineage(schemaID)
	if err != nil {
		return storage.Location{}, err
	}
	return tx.ManagedLocationUnder(lineage, id)
}

// ManagedLocationUnder is NewManagedLocation for a schema and its catalog as given.
func (tx *Tx) ManagedLocationUnder(lineage []Namespace, id string) (storage.Location, error) {
	dir, err := tx.managedDirOf(lineage)
	return dir.Join("tables").Join(id).Resolved(), err
}

func (tx *Tx) managedDirOf(lineage []Namespace) (storage.Location, error) {
	for _, n := range lineage {
		if at := n.ManagedLocation(); !at.IsZero() {
			return at, nil
		}
	}
	return tx.store.home.Join(managedDir), tx.store.noDisk
}
