package metastore

import (
	"context"
	"crypto/rand"
	"errors"
	"os"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// followHome re-points what is stored in the home, if the home has been moved or
// copied. Otherwise a copy would read, and purge, the tables of the original.
func (s *Store) followHome(ctx context.Context) error {
	if s.Shared() {
		return s.findDisk(ctx)
	}
	var recorded []Place
	if err := s.db.SelectContext(ctx, &recorded, `SELECT location FROM home`); err != nil || len(recorded) == 1 && recorded[0].Location == s.home {
		return s.Failure(ctx, err)
	}
	return s.Update(ctx, func(tx *Tx) error {
		before, found, err := first[Place](tx, `SELECT location FROM home`)
		if err != nil {
			return err
		}
		if !found {
			return tx.exec(`INSERT INTO home (location) VALUES (?)`, Place{s.home})
		}
		if err := tx.Rebase(before.Location, s.home); err != nil {
			return err
		}
		return tx.exec(`UPDATE home SET location = ?`, Place{s.home})
	})
}

// ErrDiskNotShared reports a path on a machine whose disk is not the cluster's.
var ErrDiskNotShared = fault.Class{Name: "DISK_NOT_SHARED", State: "55000"}

const diskIDName = "disk-id"

// disk is the home of a cluster's first process. A path means the same files only to
// the processes that have that home.
type disk struct {
	Home Place  `db:"location"`
	ID   string `db:"disk_id"`
}

const selectDisk = `SELECT location, disk_id FROM home`

// CheckDisk fails if this process may not use tables on disk.
func (s *Store) CheckDisk() error { return s.noDisk }

func (s *Store) findDisk(ctx context.Context) error {
	var disks []disk
	err := s.Failure(ctx, errors.Join(s.makeHome(), s.db.SelectContext(ctx, &disks, selectDisk)))
	if err == nil && len(disks) == 0 {
		err = s.Update(ctx, func(tx *Tx) (err error) {
			if disks, err = all[disk](tx, selectDisk); err != nil || len(disks) > 0 {
				return err
			}
			return tx.adoptDisk()
		})
	}
	if err != nil || len(disks) == 0 {
		return err
	}
	if id, _ := os.ReadFile(s.home.Join(diskIDName).Path()); disks[0].Home.Location != s.home || string(id) != disks[0].ID {
		s.noDisk = ErrDiskNotShared.New("only processes with the cluster's first home, %s on the machine that made it, can use paths on disk; run this there, or use a bucket, with a MANAGED LOCATION for managed tables", disks[0].Home)
	}
	return nil
}

// adoptDisk makes this process's home the cluster's.
func (tx *Tx) adoptDisk() error {
	file, err := os.OpenFile(tx.store.home.Join(diskIDName).Path(), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return tx.store.Failure(tx.ctx, err)
	}
	defer file.Close()
	id, err := os.ReadFile(file.Name())
	if err == nil && len(id) == 0 {
		id = []byte(rand.Text())
		_, err = file.Write(id)
	}
	if err := errors.Join(err, file.Sync()); err != nil {
		return tx.store.Failure(tx.ctx, err)
	}
	return errors.Join(tx.exec(`DELETE FROM home`), tx.exec(`INSERT INTO home (location, disk_id) VALUES (?, ?)`, Place{tx.store.home}, string(id)))
}

// Home returns the home whose disk holds the managed tables that have no other location.
func (tx *Tx) Home() (storage.Location, error) {
	home, _, err := first[Place](tx, `SELECT location FROM home`)
	return home.Location, err
}

// Rebase points the managed tables and volumes in one home at the same directories in another.
func (tx *Tx) Rebase(oldHome, newHome storage.Location) error {
	if oldHome == newHome {
		return nil
	}
	from, to := HomeStorage(oldHome), HomeStorage(newHome)
	claims, err := all[Claim](tx, selectClaims+`WHERE kind IN (?, ?)`, ManagedTableClaim, ManagedVolumeClaim)
	if err != nil {
		return err
	}
	for _, claim := range claims {
		key, inHome := from.Rel(claim.Location.Location)
		if !inHome {
			continue
		}
		tx.noteChange(claim.OwnerID)
		moved := Place{to.Join(key)}
		err := tx.exec(`UPDATE claims SET location = ?, location_key = ? WHERE kind = ? AND location_key = ?`,
			moved, locationKey(moved.Location), claim.Kind, locationKey(claim.Location.Location))
		for _, update := range []string{
			`UPDATE tables SET location = ? WHERE id = ? AND location = ?`,
			`UPDATE volumes SET location = ? WHERE id = ? AND location = ?`,
			`UPDATE handovers SET source = ? WHERE table_id = ? AND source = ?`,
			`UPDATE handovers SET target = ? WHERE table_id = ? AND target = ?`,
		} {
			if err == nil {
				err = tx.exec(update, moved, claim.OwnerID, claim.Location)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
