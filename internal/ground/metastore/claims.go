package metastore

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// ErrOverlap reports a location that is, holds or lies in one already in use.
var ErrOverlap = fault.ErrInvalid.Sub("LOCATION_OVERLAP")

// ClaimKind says what a location is used for.
type ClaimKind string

// The kinds of claim. A table that has moved keeps a claim on each of its copies.
const (
	ExternalLocationClaim ClaimKind = "external location"
	ManagedRootClaim      ClaimKind = "managed root"
	ManagedTableClaim     ClaimKind = "managed table"
	ExternalTableClaim    ClaimKind = "external table"
	ManagedVolumeClaim    ClaimKind = "managed volume"
	ExternalVolumeClaim   ClaimKind = "external volume"
	// RecordClaim is on the catalog's own record in a managed location.
	RecordClaim ClaimKind = "catalog record"
)

func (k ClaimKind) isManaged() bool { return k == ManagedTableClaim || k == ManagedVolumeClaim }

// mayHold reports whether a claim of kind k may have one of the inner kind at or
// under its location. No other overlap is allowed.
func (k ClaimKind) mayHold(inner ClaimKind) bool {
	return k == ExternalLocationClaim && inner != k || k == ManagedRootClaim && (inner.isManaged() || inner == RecordClaim)
}

// Claim reserves a location for the securable with OwnerID.
type Claim struct {
	Kind     ClaimKind `db:"kind"`
	Location Place     `db:"location"`
	OwnerID  string    `db:"owner_id"`
}

const selectClaims = `SELECT kind, location, owner_id FROM claims `

func locationKey(at storage.Location) []byte {
	return []byte(string(at.Scheme) + "://" + at.Bucket + "/" + at.Prefix())
}

// Claim reserves a location, or returns ErrOverlap. Repeating a claim is no error.
func (tx *Tx) Claim(ownerID string, kind ClaimKind, at storage.Location) error {
	claim := Claim{Kind: kind, Location: Place{at}, OwnerID: ownerID}
	if err := tx.CheckClaim(claim); err != nil {
		return err
	}
	if kind != ManagedRootClaim { // noteNamespace knows whether that is new.
		tx.noteProgress(ownerID)
	}
	return tx.insertClaim(claim)
}

func (tx *Tx) insertClaim(claim Claim) error {
	return tx.exec(`INSERT INTO claims (kind, location_key, location, owner_id) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		claim.Kind, locationKey(claim.Location.Location), claim.Location, claim.OwnerID)
}

// CheckClaim returns the error that making a claim would.
func (tx *Tx) CheckClaim(claim Claim) error {
	at, home := claim.Location.Location, tx.store.home
	if _, inRoot := home.Join(managedDir).Rel(at); at.Overlaps(home) && (!inRoot || !claim.Kind.isManaged()) {
		return ErrOverlap.New("%s overlaps Tarn's home, %s; choose a directory that neither holds it nor lies in it", at, home)
	}
	for _, kind := range []ClaimKind{ExternalTableClaim, ManagedTableClaim, ExternalVolumeClaim, ManagedVolumeClaim, ManagedRootClaim, ExternalLocationClaim, RecordClaim} {
		rival, found, err := tx.rivalClaim(claim, kind)
		if err != nil {
			return err
		}
		if found && rival != claim {
			holder, err := tx.DescribeClaim(rival)
			return errors.Join(err, ErrOverlap.New("%s overlaps %s; choose a directory that neither holds that one nor lies in it", at, holder))
		}
	}
	return nil
}

// rivalClaim finds a claim of one kind that stands in the way of another.
func (tx *Tx) rivalClaim(claim Claim, kind ClaimKind) (Claim, bool, error) {
	at := claim.Location.Location
	if !kind.mayHold(claim.Kind) {
		outer, found, err := tx.ClaimOver(kind, at)
		if err != nil || found && (outer.Location != claim.Location || !claim.Kind.mayHold(kind)) {
			return outer, found, err
		}
	}
	if claim.Kind.mayHold(kind) {
		return Claim{}, false, nil
	}
	return tx.claimUnder(kind, at)
}

// ClaimOver finds the claim of a kind whose location is at, or holds it.
func (tx *Tx) ClaimOver(kind ClaimKind, at storage.Location) (Claim, bool, error) {
	args := []any{kind, locationKey(at)}
	for ; at.Key != ""; at = at.Dir() {
		args = append(args, locationKey(at.Dir()))
	}
	return first[Claim](tx, selectClaims+`WHERE kind = ? AND location_key IN (?`+strings.Repeat(", ?", len(args)-2)+`)`, args...)
}

// claimUnder finds a claim of a kind strictly under a location.
func (tx *Tx) claimUnder(kind ClaimKind, at storage.Location) (Claim, bool, error) {
	from := locationKey(at)
	to := slices.Clone(from)
	to[len(to)-1]++
	return first[Claim](tx, selectClaims+`WHERE kind = ? AND location_key > ? AND location_key < ?`, kind, from, to)
}

// TableClaimOver finds the claim of the table that has files at or above a location.
func (tx *Tx) TableClaimOver(at storage.Location) (Claim, bool, error) {
	if claim, found, err := tx.ClaimOver(ExternalTableClaim, at); found || err != nil {
		return claim, found, err
	}
	return tx.ClaimOver(ManagedTableClaim, at)
}

// TableClaimUnder finds the claim of a table that lies inside a location.
func (tx *Tx) TableClaimUnder(at storage.Location) (Claim, bool, error) {
	if claim, found, err := tx.claimUnder(ExternalTableClaim, at); found || err != nil {
		return claim, found, err
	}
	return tx.claimUnder(ManagedTableClaim, at)
}

// ClaimIn finds a table, volume or managed root at or under an external location.
func (tx *Tx) ClaimIn(l ExternalLocation) (Claim, bool, error) {
	for _, kind := range []ClaimKind{ExternalTableClaim, ExternalVolumeClaim, ManagedRootClaim, ManagedTableClaim, ManagedVolumeClaim} {
		claim, found, err := tx.ClaimOver(kind, l.Location.Location)
		if !found && err == nil {
			claim, found, err = tx.claimUnder(kind, l.Location.Location)
		}
		if found || err != nil {
			return claim, found, err
		}
	}
	return Claim{}, false, nil
}

// Claims lists the claims of a securable.
func (tx *Tx) Claims(ownerID string) ([]Claim, error) {
	return all[Claim](tx, selectClaims+`WHERE owner_id = ? ORDER BY location_key`, ownerID)
}

// Release gives up the claim that a table has on a location, if there is one.
func (tx *Tx) Release(at storage.Location) error {
	owners, err := all[string](tx, `DELETE FROM claims WHERE kind IN (?, ?) AND location_key = ? RETURNING owner_id`, ManagedTableClaim, ExternalTableClaim, locationKey(at))
	for _, id := range owners {
		tx.noteProgress(id)
	}
	return err
}

func (tx *Tx) releaseAll(ownerID string) error {
	return tx.exec(`DELETE FROM claims WHERE owner_id = ?`, ownerID)
}

// claimOnly makes a location, or none, the only one that a securable holds.
func (tx *Tx) claimOnly(ownerID string, kind ClaimKind, at storage.Location) error {
	if err := tx.releaseAll(ownerID); err != nil || at.IsZero() {
		return err
	}
	return tx.Claim(ownerID, kind, at)
}

// DescribeClaim names a claim's location and its holder, for a message.
func (tx *Tx) DescribeClaim(claim Claim) (string, error) {
	if claim.Kind == RecordClaim {
		return "the catalog's own record in a managed location", nil
	}
	holder, what, err := tx.holder(claim)
	if tx.Discloses != nil && !tx.Discloses(holder) {
		return "storage that another object uses", err
	}
	return fmt.Sprintf("%s %s (%s)", what, holder.Name, claim.Location), err
}

func (tx *Tx) holder(claim Claim) (Object, string, error) {
	switch claim.Kind {
	case ExternalLocationClaim:
		l, _, err := tx.ExternalLocationOver(claim.Location.Location)
		return l.Object(), "the external location", err
	case ManagedVolumeClaim, ExternalVolumeClaim:
		v, _, err := tx.VolumeByID(claim.OwnerID)
		return v.Object(), "the volume", err
	case ManagedRootClaim:
		n, err := tx.NamespaceByID(claim.OwnerID)
		return n.Object(), "the managed location of the " + n.Kind(), err
	}
	table, _, err := first[Table](tx, selectTables+`WHERE t.id = ?`, claim.OwnerID)
	what := "the table"
	switch {
	case table.State == Staged:
		what = "the unfinished table"
	case table.State != Active:
		what = "the dropped table"
	case table.Location != claim.Location:
		what = "a copy kept by a conversion of the table"
	}
	return table.Object(), what, err
}

// HomeStorage returns the directory in a home that holds managed tables.
func HomeStorage(home storage.Location) storage.Location { return home.Join(managedDir) }
