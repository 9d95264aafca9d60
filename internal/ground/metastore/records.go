package metastore

import (
	"errors"
	"slices"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// ErrNeedsRecovery reports a metastore that may not speak for its managed locations.
var ErrNeedsRecovery = fault.Class{Name: "METASTORE_NEEDS_RECOVERY", State: "55000"}

// RecordsDir is the directory, beside the managed tables, that holds the catalog's records.
const RecordsDir = "_catalog"

// RecordState says whether this metastore may write a record.
type RecordState string

// The states.
const (
	RecordActive RecordState = "active"
	// RecordAhead has entries that this metastore knows nothing of.
	RecordAhead RecordState = "ahead"
	// RecordCopied belongs to the metastore that this one is a copy of.
	RecordCopied RecordState = "copied"
	// RecordUnverified has not been read since the metastore was restored or moved.
	RecordUnverified RecordState = "unverified"
	// RecordRecovering has been read by a recovery that has not ended.
	RecordRecovering RecordState = "recovering"
	// RecordRetired is at a location that the catalog no longer uses.
	RecordRetired RecordState = "retired"
)

// CatalogRecord is what the metastore knows of its record in one managed location.
// Package record reads and writes the files.
type CatalogRecord struct {
	ID int64 `db:"id"`
	// Root is the managed location, or zero for the home.
	Root Place `db:"root"`
	// Name tells it from the records of other metastores there.
	Name  string      `db:"name"`
	State RecordState `db:"state"`
	// Sequence numbers the last entry that is known to be written, and Revision is the
	// state of the catalog that it describes.
	Sequence int64 `db:"sequence"`
	Revision int64 `db:"revision"`
	// LastSnapshot is the last entry that holds every object, or 0 if the next one must.
	LastSnapshot int64 `db:"last_snapshot"`
}

// RecordsUnder returns the directory that holds the records of a managed location or a home.
func RecordsUnder(root storage.Location) storage.Location {
	return root.Join(managedDir).Join(RecordsDir)
}

// Dir returns the directory of the record's entries.
func (r CatalogRecord) Dir(home storage.Location) storage.Location {
	if r.Root.IsZero() {
		return RecordsUnder(home).Join(r.Name)
	}
	return RecordsUnder(r.Root.Location).Join(r.Name)
}

// Refusal returns why the metastore may not act on its own knowledge, if this record says so.
func (r CatalogRecord) Refusal() error {
	const consequence = "until you run `tarn recover`, it deletes nothing, converts nothing and serves no users"
	where := r.Root.String()
	if r.Root.IsZero() {
		where = "the home"
	}
	switch r.State {
	case RecordAhead:
		return ErrNeedsRecovery.New("this metastore is older than the catalog's record in %s, as when it is restored from a backup or another copy of it is in use; %s", where, consequence)
	case RecordCopied:
		return ErrNeedsRecovery.New("this metastore is a copy, and the original may still look after the tables in %s; %s. Make sure first that the original is out of use", where, consequence)
	case RecordUnverified:
		return ErrNeedsRecovery.New("this metastore has been restored or moved, and has yet to be compared with the catalog's record in %s; %s", where, consequence)
	case RecordRecovering:
		return ErrNeedsRecovery.New("the recovery of this metastore from %s has not ended; %s", where, consequence)
	}
	return nil
}

const selectRecords = `SELECT * FROM catalog_records `

// CatalogRecords lists the records that are in use.
func (tx *Tx) CatalogRecords() ([]CatalogRecord, error) {
	return all[CatalogRecord](tx, selectRecords+`WHERE state <> ? ORDER BY id`, RecordRetired)
}

// CatalogRecord finds a record in any state, or returns the zero value.
func (tx *Tx) CatalogRecord(id int64) (CatalogRecord, error) {
	record, _, err := first[CatalogRecord](tx, selectRecords+`WHERE id = ?`, id)
	return record, err
}

// RecordsOfTable lists the records that hold a table or, as an unfinished table is in
// none, its schema.
func (tx *Tx) RecordsOfTable(tableID string) ([]CatalogRecord, error) {
	return all[CatalogRecord](tx, selectRecords+`WHERE id IN (SELECT record_id FROM recorded_objects
		WHERE object_id IN (?, (SELECT schema_id FROM tables WHERE id = ?))) ORDER BY id`, tableID, tableID)
}

// RecordsLacking lists the records that lack a change to one object.
func (tx *Tx) RecordsLacking(objectID string) ([]CatalogRecord, error) {
	return all[CatalogRecord](tx, `SELECT r.* FROM recorded_objects o JOIN catalog_records r ON r.id = o.record_id
		WHERE o.object_id = ? AND o.revision > r.revision`, objectID)
}

// OutdatedRecords lists the records that lack a change.
func (tx *Tx) OutdatedRecords() ([]CatalogRecord, error) {
	return all[CatalogRecord](tx, `SELECT * FROM catalog_records r WHERE state = ? AND (last_snapshot = 0
		OR EXISTS (SELECT 1 FROM recorded_objects o WHERE o.record_id = r.id AND o.revision > r.revision)) ORDER BY id`, RecordActive)
}

// CheckRecovered fails with ErrNeedsRecovery if the metastore is known to need it.
func (tx *Tx) CheckRecovered() error {
	record, _, err := firstCached[CatalogRecord](tx, selectRecords+`WHERE state NOT IN ('active', 'retired') ORDER BY id LIMIT 1`)
	if err != nil {
		return err
	}
	return record.Refusal()
}

// SaveCatalogRecord changes a record's state and position.
func (tx *Tx) SaveCatalogRecord(r CatalogRecord) error {
	return tx.execNamed(`UPDATE catalog_records SET state = :state, sequence = :sequence, revision = :revision, last_snapshot = :last_snapshot WHERE id = :id`, r)
}

// openRecord makes sure that a managed location has a record in use, and gives it all
// that belongs there.
func (tx *Tx) openRecord(root storage.Location) error {
	tx.changes.placesAll = true
	// The other records must name it, or an older metastore would never look there.
	tx.noteChange(Root.ID)
	names, err := all[string](tx, `SELECT name FROM catalog_records WHERE root = ? UNION ALL SELECT name FROM identity WHERE NOT EXISTS (
		SELECT 1 FROM catalog_records WHERE root = ?)`, Place{root}, Place{root})
	if len(names) == 0 {
		return err
	}
	_, err = tx.OpenRecord(root, names[0])
	return err
}

// OpenRecord puts a record in use, if it is not, and returns it.
func (tx *Tx) OpenRecord(root storage.Location, name string) (CatalogRecord, error) {
	if !root.IsZero() {
		// The claim keeps tables, paths and vended credentials away.
		if err := tx.insertClaim(Claim{Kind: RecordClaim, Location: Place{RecordsUnder(root)}, OwnerID: RecordsDir}); err != nil {
			return CatalogRecord{}, err
		}
	}
	err := tx.exec(`INSERT INTO catalog_records VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM catalog_records), ?, ?, ?, 0, 0, 0)
		ON CONFLICT (root, name) DO UPDATE SET state = excluded.state, last_snapshot = 0 WHERE catalog_records.state = ?`,
		Place{root}, name, RecordActive, RecordRetired)
	if err != nil {
		return CatalogRecord{}, err
	}
	record, _, err := first[CatalogRecord](tx, selectRecords+`WHERE root = ? AND name = ?`, Place{root}, name)
	return record, err
}

// IsInUse reports whether a record's location holds managed tables or volumes, or is a namespace's.
func (tx *Tx) IsInUse(r CatalogRecord) (bool, error) {
	if r.Root.IsZero() {
		return true, nil
	}
	// A dropped namespace counts, as it stays only for tables that can be undropped.
	_, isRoot, err := first[string](tx, `SELECT id FROM namespaces WHERE managed_root = ?`, r.Root)
	if isRoot || err != nil {
		return isRoot, err
	}
	_, holdsTables, err := tx.claimUnder(ManagedTableClaim, r.Root.Join(managedDir))
	if holdsTables || err != nil {
		return holdsTables, err
	}
	_, holdsVolumes, err := tx.claimUnder(ManagedVolumeClaim, r.Root.Join(managedDir))
	return holdsVolumes, err
}

// RetireRecord stops keeping a record, and frees its location.
func (tx *Tx) RetireRecord(r CatalogRecord) error {
	r.State = RecordRetired
	return errors.Join(
		tx.SaveCatalogRecord(r),
		tx.exec(`DELETE FROM recorded_objects WHERE record_id = ?`, r.ID),
		tx.exec(`DELETE FROM claims WHERE kind = ? AND location_key = ?`, RecordClaim, locationKey(RecordsUnder(r.Root.Location))),
	)
}

// Member is an object's place in a record.
type Member struct {
	ObjectKey
	// Added is the revision that put it there, and Revision the last that changed it.
	Added    int64 `db:"added"`
	Revision int64 `db:"revision"`
}

// Members lists the objects of a record that changed after a revision. Some may be gone.
func (tx *Tx) Members(recordID, after int64) ([]Member, error) {
	return all[Member](tx, `SELECT kind, object_id, added, revision FROM recorded_objects
		WHERE revision > ? AND record_id = ? ORDER BY kind, object_id`, after, recordID)
}

// AddMembers notes that a record which was found in storage holds some objects.
func (tx *Tx) AddMembers(recordID int64, objects []RecordedObject) error {
	for _, o := range objects {
		err := tx.exec(`INSERT INTO recorded_objects VALUES (?, ?, ?, 0, ?) ON CONFLICT DO NOTHING`, o.ID, o.Kind, recordID, o.Revision)
		if err != nil {
			return err
		}
	}
	return nil
}

// ForgetMembers removes objects whose deletion a record now has.
func (tx *Tx) ForgetMembers(r CatalogRecord, ids []string) error {
	for chunk := range slices.Chunk(ids, maxListLength) {
		list, args := inList(chunk, r.ID, r.Revision)
		if err := tx.exec(`DELETE FROM recorded_objects WHERE record_id = ? AND revision <= ? AND object_id IN `+list, args...); err != nil {
			return err
		}
	}
	return nil
}
