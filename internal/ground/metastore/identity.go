package metastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"tarn/internal/ground/storage"
)

// databasePlace say where a database is. A copy of it is somewhere else.
type databasePlace struct {
	Host string `db:"host"`
	// File is the inode of SQLite's file, which a rename keeps, or the object ids in
	// PostgreSQL, which a failover keeps and a restored dump does not.
	File string `db:"file"`
}

// noticeMove notices that the database is new, or not where it was when last opened.
func (s *Store) noticeMove(ctx context.Context) error {
	var was, is databasePlace
	err := s.View(ctx, func(tx *Tx) (err error) {
		was, is, err = tx.databasePlace()
		return err
	})
	if err == nil && was == (databasePlace{}) {
		// This write is not counted, as it does not make a new metastore a used one.
		err = s.write(ctx, 0, (*Tx).identify)
	} else if err == nil && was.File != is.File {
		err = s.Update(ctx, (*Tx).identify)
	}
	if err != nil {
		return err
	}
	return s.followHome(ctx)
}

// Unverified reports whether opening the metastore found it upgraded, restored or
// moved, so that it has yet to be compared with its records.
func (s *Store) Unverified() bool { return s.unverified }

func (tx *Tx) databasePlace() (was, is databasePlace, err error) {
	if was, _, err = first[databasePlace](tx, `SELECT host, file FROM identity`); err != nil {
		return was, is, err
	}
	if tx.store.Shared() {
		is.File, err = tx.objectIDs()
		return was, is, err
	}
	info, err := os.Stat(tx.store.home.Join(databaseName).Path())
	if err != nil {
		return was, is, tx.store.Failure(tx.ctx, err)
	}
	is.File = fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino)
	is.Host, _ = os.Hostname() // Without a name, a copy on another machine is noticed later.
	return was, is, nil
}

func (tx *Tx) saveDatabasePlace() error {
	_, is, err := tx.databasePlace()
	return errors.Join(err, tx.execNamed(`UPDATE identity SET host = :host, file = :file`, is))
}

// identify names a new or upgraded metastore, and stops a copy from acting as the original.
func (tx *Tx) identify() error {
	was, is, err := tx.databasePlace()
	if err != nil || was.File == is.File {
		return err
	}
	name, err := tx.Name()
	if err == nil && name == "" {
		was.Host = is.Host
		err = tx.startRecords()
	}
	oldHome, homeErr := tx.Home()
	if err := errors.Join(err, homeErr, tx.saveDatabasePlace()); err != nil {
		return err
	}
	tx.store.unverified = !oldHome.IsZero()
	if tx.store.Shared() && name != "" {
		return tx.exec(`UPDATE catalog_records SET state = ? WHERE state = ? AND sequence > 0`, RecordCopied, RecordActive)
	}
	if !tx.store.Shared() && (was.Host != is.Host || oldHome != tx.store.home && holdsMetastore(oldHome)) {
		// The tables in the home have been copied too, and are this copy's own.
		err = tx.exec(`UPDATE catalog_records SET state = ? WHERE state = ? AND root <> ''`, RecordCopied, RecordActive)
	}
	if err != nil || name == "" {
		return err
	}
	return tx.exec(`UPDATE catalog_records SET state = ? WHERE state = ?`, RecordUnverified, RecordActive)
}

func holdsMetastore(home storage.Location) bool {
	_, err := os.Stat(home.Join(databaseName).Path())
	return !home.IsZero() && err == nil
}

// Name returns what this metastore's new records are called.
func (tx *Tx) Name() (string, error) {
	name, _, err := first[string](tx, `SELECT name FROM identity`)
	return name, err
}

// TakeName makes this metastore the successor of a lost one.
func (tx *Tx) TakeName(name string) error {
	return errors.Join(
		tx.exec(`UPDATE identity SET name = ?`, name),
		tx.exec(`UPDATE catalog_records SET name = ? WHERE sequence = 0 AND root NOT IN (SELECT root FROM catalog_records WHERE name = ?)`, name, name),
	)
}

// RecordAt finds a record in any state.
func (tx *Tx) RecordAt(root Place, name string) (CatalogRecord, bool, error) {
	return first[CatalogRecord](tx, selectRecords+`WHERE root = ? AND name = ?`, root, name)
}

// NoteUnread keeps, for a predecessor's record that a recovery has not read, the revision
// up to which the recovery knew that predecessor. It does not put the record in use.
func (tx *Tx) NoteUnread(root storage.Location, revision int64) error {
	name, err := tx.Name()
	return errors.Join(err, tx.exec(`INSERT INTO catalog_records VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM catalog_records), ?, ?, ?, 0, ?, 0)
		ON CONFLICT (root, name) DO UPDATE SET revision = excluded.revision WHERE catalog_records.sequence = 0 AND catalog_records.revision < excluded.revision`,
		Place{root}, name, RecordRetired, revision))
}

// startRecords opens a record for the home, and for each managed location that is or was
// in use. All that the catalog holds counts as having been there from the start.
func (tx *Tx) startRecords() error {
	// The oldest catalog's id is a name on which a metastore and its older backups agree.
	name, _, err := first[string](tx, `SELECT id FROM namespaces ORDER BY created_at, parent_id, id`)
	predecessors := tx.store.recordsInHome()
	name = cmp.Or(append(predecessors, name, uuid.NewString())...)
	if err := errors.Join(err, tx.exec(`INSERT INTO identity VALUES (?, '', '')`, name)); err != nil {
		return err
	}
	tables, err := tx.managedObjectsByRoot()
	if err != nil {
		return err
	}
	for root, members := range tables {
		record, err := tx.OpenRecord(root, name)
		if err := errors.Join(err, tx.AddMembers(record.ID, members)); err != nil {
			return err
		}
	}
	for _, predecessor := range predecessors {
		record, err := tx.OpenRecord(storage.Location{}, predecessor)
		record.State = RecordAhead
		if err := errors.Join(err, tx.SaveCatalogRecord(record)); err != nil {
			return err
		}
	}
	if err := tx.place(changes{placesAll: true}, 0); err != nil {
		return err
	}
	return tx.CountPast(1)
}

// recordsInHome names the records that the home's earlier metastores have left in it.
func (s *Store) recordsInHome() (names []string) {
	if s.Shared() {
		return nil // A home may well serve as the cache of another database.
	}
	dirs, _ := os.ReadDir(RecordsUnder(s.home).Path()) // Most homes are new, and have none.
	for _, dir := range dirs {
		if dir.IsDir() {
			names = append(names, dir.Name())
		}
	}
	return names
}

// managedObjectsByRoot has an entry for the home, whose key is zero, and for every managed location.
func (tx *Tx) managedObjectsByRoot() (map[storage.Location][]RecordedObject, error) {
	home, homeErr := tx.Home()
	claims, err := all[Claim](tx, selectClaims+`WHERE kind IN (?, ?) OR kind = ? AND owner_id IN (SELECT id FROM tables WHERE state IN ('active', 'dropped'))
		ORDER BY kind`, ManagedRootClaim, ManagedVolumeClaim, ManagedTableClaim)
	tables := map[storage.Location][]RecordedObject{{}: nil}
	for _, claim := range claims {
		root := claim.Location.Location
		if claim.Kind == ManagedRootClaim {
			tables[root] = nil
			continue
		}
		for root.Key != "" && root.Name() != managedDir {
			root = root.Dir()
		}
		if root.Key == "" {
			continue // A link has led it out of managed storage. It is recorded with its schema.
		}
		if root = root.Dir(); root == home {
			root = storage.Location{}
		}
		key := ObjectKey{TableObject, claim.OwnerID}
		if claim.Kind == ManagedVolumeClaim {
			key.Kind = VolumeObject
		}
		tables[root] = append(tables[root], RecordedObject{ObjectKey: key})
	}
	return tables, errors.Join(homeErr, err)
}

// MetastoreID returns the id of this metastore, or "" until NameMetastore has run.
func (tx *Tx) MetastoreID() (string, error) {
	ids, err := allCached[string](tx, `SELECT id FROM metastore`)
	return strings.Join(ids, ""), err
}

// NameMetastore gives the metastore an id, unless it has one.
func (tx *Tx) NameMetastore() error {
	tx.noteChange(Root.ID)
	return tx.exec(`INSERT INTO metastore SELECT ? WHERE NOT EXISTS (SELECT 1 FROM metastore)`, uuid.NewString())
}
