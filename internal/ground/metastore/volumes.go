package metastore

import (
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// Failures to find or create a volume.
var (
	ErrVolumeNotFound = fault.Class{Name: "VOLUME_NOT_FOUND", State: "42704"}
	ErrVolumeExists   = fault.Class{Name: "VOLUME_ALREADY_EXISTS", State: "42710"}
)

// Volume is a named directory of files that are no table.
type Volume struct {
	Securable
	SchemaID string `db:"schema_id"`
	// Catalog and Schema are the names of its parents.
	Catalog string `db:"catalog_name"`
	Schema  string `db:"schema_name"`
	// Type is Managed or External.
	Type     TableType `db:"volume_type"`
	Location Place     `db:"location"`
	// These are set while a managed volume is dropped.
	DroppedAt Millis `db:"dropped_at"`
	PurgeAt   Millis `db:"purge_at"`
}

// FullName returns the volume's three-part name.
func (v Volume) FullName() TableName {
	return TableName{Catalog: v.Catalog, Schema: v.Schema, Table: v.Name}
}

// Object returns the volume as a securable.
func (v Volume) Object() Object {
	return Object{Kind: VolumeKind, ID: v.ID, Name: v.FullName().String(), Owner: v.Owner, ParentID: v.SchemaID}
}

const selectVolumes = `SELECT v.*, c.name AS catalog_name, s.name AS schema_name
	FROM volumes v JOIN namespaces s ON s.id = v.schema_id JOIN namespaces c ON c.id = s.parent_id `

// Volume finds a volume by name.
func (tx *Tx) Volume(name TableName) (Volume, error) {
	v, found, err := firstCached[Volume](tx, selectVolumes+`WHERE c.name = ? AND s.name = ? AND v.name = ? AND v.dropped_at = 0`,
		fold(name.Catalog), fold(name.Schema), fold(name.Table))
	if err == nil && !found {
		err = ErrVolumeNotFound.New("there is no volume %s; check its spelling, schema and catalog with SHOW VOLUMES", name)
	}
	return v, err
}

// VolumeByID finds a volume, even a dropped one.
func (tx *Tx) VolumeByID(id string) (Volume, bool, error) {
	return first[Volume](tx, selectVolumes+`WHERE v.id = ?`, id)
}

// VolumeOver finds the volume, even a dropped one, that has files at or above a location.
func (tx *Tx) VolumeOver(at storage.Location) (Volume, bool, error) {
	claim, found, err := tx.ClaimOver(ManagedVolumeClaim, at)
	if !found && err == nil {
		claim, found, err = tx.ClaimOver(ExternalVolumeClaim, at)
	}
	if !found {
		return Volume{}, false, err
	}
	return tx.VolumeByID(claim.OwnerID)
}

// Volumes lists the volumes of a schema by name.
func (tx *Tx) Volumes(schemaID string) ([]Volume, error) {
	return all[Volume](tx, selectVolumes+`WHERE v.schema_id = ? AND v.dropped_at = 0 ORDER BY v.name`, schemaID)
}

// DroppedVolumes lists those of a name that can be undropped, newest drop first. They include
// those of an earlier schema of the same name.
func (tx *Tx) DroppedVolumes(name TableName) ([]Volume, error) {
	return all[Volume](tx, selectVolumes+`WHERE c.name = ? AND s.name = ? AND v.name = ? AND v.purge_at > ? ORDER BY v.dropped_at DESC`,
		fold(name.Catalog), fold(name.Schema), fold(name.Table), tx.Now())
}

// PurgeableVolumes lists those whose time to be purged has come.
func (tx *Tx) PurgeableVolumes() ([]Volume, error) {
	return all[Volume](tx, selectVolumes+`WHERE v.dropped_at <> 0 AND v.purge_at <= ? ORDER BY v.purge_at, v.id`, tx.Now())
}

// SaveVolume creates or changes a volume, and claims its location.
func (tx *Tx) SaveVolume(v Volume) error {
	tx.noteSaved(VolumeObject, v.ID)
	if err := v.normalize(); err != nil {
		return err
	}
	if v.DroppedAt == 0 {
		taken := ErrVolumeExists.New("the volume %s already exists; choose another name, or rename or drop that one", v.FullName())
		if err := tx.refuseIfAny(taken, `SELECT id FROM volumes WHERE schema_id = ? AND name = ? AND dropped_at = 0 AND id <> ?`, v.SchemaID, v.Name, v.ID); err != nil {
			return err
		}
	}
	claim := ExternalVolumeClaim
	if v.Type == Managed {
		claim = ManagedVolumeClaim
	}
	if err := tx.Claim(v.ID, claim, v.Location.Location); err != nil {
		return err
	}
	return tx.execNamed(`INSERT INTO volumes (`+securableColumns+`, schema_id, volume_type, location, dropped_at, purge_at)
		VALUES (`+securableValues+`, :schema_id, :volume_type, :location, :dropped_at, :purge_at) `+securableUpdate+`,
		schema_id = :schema_id, dropped_at = :dropped_at, purge_at = :purge_at`, v)
}

// DeleteVolume forgets a volume for good.
func (tx *Tx) DeleteVolume(v Volume) error {
	if err := tx.deleteSecurable("volumes", v.ID); err != nil {
		return err
	}
	return tx.deleteIfUnused(v.SchemaID)
}

// NewVolumeLocation is NewManagedLocation for a volume.
func (tx *Tx) NewVolumeLocation(schemaID, id string) (storage.Location, error) {
	lineage, err := tx.Lineage(schemaID)
	if err != nil {
		return storage.Location{}, err
	}
	dir, err := tx.managedDirOf(lineage)
	return dir.Join("volumes").Join(id).Resolved(), err
}
