package access

import (
	"cmp"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// refusePath reads the same whatever is or is not at the path.
func (tx *Tx) refusePath(at storage.Location) error {
	return ErrDenied.New("%s has no access to the path %s; use a table's name, or a path in an external location that SHOW EXTERNAL LOCATIONS lists, outside managed storage", tx.user, at)
}

// TableOver finds the table whose files are at or above a path. To a confined
// caller, that must be an active table which it sees, outside managed storage.
func (tx *Tx) TableOver(at storage.Location) (metastore.Table, metastore.Claim, error) {
	table, claim, err := tx.anyTableOver(at)
	if err != nil || table.ID == "" || !tx.confined {
		return table, claim, err
	}
	if claim.Kind == metastore.ManagedTableClaim || table.State != metastore.Active || !tx.Sees(table.Object()) {
		return metastore.Table{}, claim, tx.refusePath(at)
	}
	return table, claim, nil
}

func (tx *Tx) anyTableOver(at storage.Location) (metastore.Table, metastore.Claim, error) {
	claim, found, err := tx.Unchecked.TableClaimOver(at)
	if !found {
		return metastore.Table{}, claim, err
	}
	table, err := tx.Unchecked.TableByID(claim.OwnerID)
	return table, claim, err
}

// RequireReadable allows reading the files at a path that no table holds, by READ VOLUME on the
// volume that it lies in, or else by READ FILES. It reports whether there is such a volume.
func (tx *Tx) RequireReadable(at storage.Location) (inVolume bool, _ error) {
	volume, inVolume, err := tx.Unchecked.VolumeOver(at)
	switch {
	case err != nil:
		return false, err
	case !inVolume:
		return false, tx.RequireLocation(at, metastore.ReadFiles)
	case tx.confined && (volume.DroppedAt != 0 || !tx.Sees(volume.Object()) || !storage.IsPlainKey(at.Key) && at.Key != ""):
		return true, tx.refusePath(at)
	}
	return true, tx.Require(volume.Object(), metastore.ReadVolume)
}

// RequireLocation holds a confined caller to the external locations that it has privileges on.
func (tx *Tx) RequireLocation(at storage.Location, privileges ...metastore.Privilege) error {
	if !tx.confined {
		return nil
	}
	l, found, err := tx.Unchecked.ExternalLocationOver(at)
	if !found || !tx.Sees(l.Object()) || at.Key != "" && !storage.IsPlainKey(at.Key) || at.Resolved() != at {
		return cmp.Or(err, tx.refusePath(at))
	}
	return tx.Require(l.Object(), privileges...)
}

// requirePath is RequireLocation for the files at a path. It may not overlap a
// table or managed storage, as privileges on a location do not reach into those.
func (tx *Tx) requirePath(at storage.Location, privileges ...metastore.Privilege) error {
	if err := tx.RequireLocation(at, privileges...); err != nil || !tx.confined {
		return err
	}
	return tx.CheckFree(at, "")
}

// RequireOutsideStorage refuses a path in a table or in managed storage. Unlike CheckFree, it allows one that holds those.
func (tx *Tx) RequireOutsideStorage(at storage.Location) error {
	for _, kind := range []metastore.ClaimKind{metastore.ExternalTableClaim, metastore.ManagedTableClaim, metastore.ManagedRootClaim, metastore.RecordClaim} {
		if _, found, err := tx.Unchecked.ClaimOver(kind, at); found || err != nil {
			return cmp.Or(err, tx.refusePath(at))
		}
	}
	return nil
}

// OnFiles returns what stands for privileges on a table where no table is registered.
// Writing a Delta table takes reading its log.
func OnFiles(privileges []metastore.Privilege) (files []metastore.Privilege) {
	for _, p := range privileges {
		files = append(files, metastore.ReadFiles)
		if p != metastore.Select {
			files = append(files, metastore.WriteFiles)
		}
	}
	return files
}

// CheckFree refuses a location that an external table with an id, or a new one, could not claim.
func (tx *Tx) CheckFree(at storage.Location, tableID string) error {
	return tx.Unchecked.CheckClaim(metastore.Claim{Kind: metastore.ExternalTableClaim, Location: metastore.Place{Location: at}, OwnerID: tableID})
}
