package metastore

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// maxListLength bounds the values of one IN.
const maxListLength = 500

// CatalogRevision is a state of the catalog. Its stamp is random, so that a metastore can tell
// a state that it has been through from one that only a copy of it has.
type CatalogRevision struct {
	Number int64 `db:"revision" json:"number"`
	Stamp  int64 `db:"stamp" json:"stamp,string"`
}

// changes is what a transaction has done to the objects that are recorded in storage.
// Every method that writes such an object must call one of the note methods.
type changes struct {
	ids []string
	// placed have been created or moved, and so may belong in more records than before.
	placed    []ObjectKey
	placesAll bool
	// urgent changes are in storage by the time that Update returns.
	urgent bool
}

// noteChange notes that an object, or anything attached to it, has changed or gone.
func (tx *Tx) noteChange(id string) {
	tx.noteProgress(id)
	tx.changes.urgent = true
}

// noteProgress is noteChange for what can be worked out again from a table's own files,
// and so may reach storage later. All that happens in a write pause is of this kind.
func (tx *Tx) noteProgress(id string) { tx.changes.ids = append(tx.changes.ids, id) }

// noteSaved is noteChange for an object that may be new, or have a new place or need.
func (tx *Tx) noteSaved(kind ObjectKind, id string) {
	tx.noteChange(id)
	tx.changes.placed = append(tx.changes.placed, ObjectKey{kind, id})
}

// noteAttached is noteChange for a grant or tag, which may be on a built-in securable.
func (tx *Tx) noteAttached(securableID string) {
	if securableID == Root.ID || strings.HasPrefix(securableID, systemPrefix) {
		securableID = Root.ID
	}
	tx.noteChange(securableID)
}

// noteChanges is noteChange for each id that a query returns.
func (tx *Tx) noteChanges(query string, args ...any) error {
	ids, err := all[string](tx, query, args...)
	for _, id := range ids {
		tx.noteChange(id)
	}
	return err
}

// TouchRecords gives every record a change to write, and any object that it should
// hold. Of two copies of a metastore, the one that writes it first puts the other behind.
func (tx *Tx) TouchRecords() {
	tx.noteProgress(Root.ID)
	tx.changes.placesAll = true
}

// saveChanges ends a transaction that changed the catalog with a new revision. It
// returns the records that are to be written at once.
func (tx *Tx) saveChanges() (urgent []int64, err error) {
	c := tx.changes
	if len(c.ids) == 0 && !c.placesAll {
		return nil, nil
	}
	revisions, err := all[int64](tx, `INSERT INTO revisions SELECT COALESCE(MAX(revision), 0) + 1, CAST(? AS BIGINT) FROM revisions RETURNING revision`, rand.Int64())
	if err != nil {
		return nil, err
	}
	revision := revisions[0]
	slices.Sort(c.ids)
	for ids := range slices.Chunk(slices.Compact(c.ids), maxListLength) {
		list, args := inList(ids, revision)
		if err := tx.exec(`UPDATE recorded_objects SET revision = ? WHERE object_id IN `+list, args...); err != nil {
			return nil, err
		}
	}
	if c.placesAll || len(c.placed) > 0 {
		if err := tx.place(c, revision); err != nil {
			return nil, err
		}
	}
	if !c.urgent {
		return nil, nil
	}
	return all[int64](tx, `SELECT id FROM catalog_records WHERE state = ? AND id IN (SELECT record_id FROM recorded_objects WHERE revision = ?)`, RecordActive, revision)
}

// place adds objects to the records in which they belong, with all that they need there.
// An object never leaves a record while it exists, so that a table which is moved to
// another schema is still known where its files are.
func (tx *Tx) place(c changes, revision int64) error {
	for _, kind := range objectKinds {
		insert := `INSERT INTO recorded_objects SELECT x.id, '` + string(kind.name) + `', r.id, CAST(? AS BIGINT), CAST(? AS BIGINT) FROM ` + kind.belongs + ` AND r.state <> 'retired'`
		if c.placesAll {
			if err := tx.exec(insert+` ON CONFLICT DO NOTHING`, revision, revision); err != nil {
				return err
			}
			continue
		}
		for ids := range slices.Chunk(idsOf(kind.name, c.placed), maxListLength) {
			list, args := inList(ids, revision, revision)
			if err := tx.exec(insert+` AND x.id IN `+list+` ON CONFLICT DO NOTHING`, args...); err != nil {
				return err
			}
		}
	}
	for _, need := range needs {
		err := tx.exec(`INSERT INTO recorded_objects SELECT DISTINCT `+need.id+`, '`+string(need.kind)+`', o.record_id, o.revision, o.revision
			FROM recorded_objects o CROSS JOIN `+need.from+` AND o.revision = ? ON CONFLICT DO NOTHING`, revision)
		if err != nil {
			return err
		}
	}
	return nil
}

// needs say what must be in each record that holds an object o, for o to be recovered
// from it alone. Later ones see what earlier ones have added.
var needs = []struct {
	kind     ObjectKind
	id, from string
}{
	{FunctionObject, `f.id`, `policies p CROSS JOIN functions f WHERE p.securable_id = o.object_id AND p.policy LIKE '%"' || f.id || '"%'`},
	{NamespaceObject, `t.schema_id`, `tables t WHERE t.id = o.object_id`},
	{NamespaceObject, `f.schema_id`, `functions f WHERE f.id = o.object_id`},
	{NamespaceObject, `v.schema_id`, `volumes v WHERE v.id = o.object_id`},
	{NamespaceObject, `n.parent_id`, `namespaces n WHERE n.id = o.object_id AND n.parent_id <> ''`},
}

// Revision returns the present state of the catalog.
func (tx *Tx) Revision() (CatalogRevision, error) {
	revision, _, err := first[CatalogRevision](tx, `SELECT * FROM revisions ORDER BY revision DESC`)
	return revision, err
}

// HasBeenAt reports whether a revision is a recent one of this very metastore.
func (tx *Tx) HasBeenAt(r CatalogRevision) (bool, error) {
	_, found, err := first[int64](tx, `SELECT revision FROM revisions WHERE revision = ? AND stamp = ?`, r.Number, r.Stamp)
	return found, err
}

// CountPast makes the next revision come after one that was found in storage.
func (tx *Tx) CountPast(number int64) error {
	return tx.exec(`INSERT INTO revisions VALUES (?, ?) ON CONFLICT DO NOTHING`, number, rand.Int64())
}

// ForgetRevisions deletes those that every record has passed.
func (tx *Tx) ForgetRevisions() error {
	return tx.exec(`DELETE FROM revisions WHERE revision < (SELECT MIN(revision) FROM catalog_records WHERE state <> ?)`, RecordRetired)
}

// inList returns the placeholders for ids, and the arguments of a query that ends with them.
func inList(ids []string, before ...any) (list string, args []any) {
	args = before
	for _, id := range ids {
		args = append(args, id)
	}
	return `(?` + strings.Repeat(", ?", len(ids)-1) + `)`, args
}
