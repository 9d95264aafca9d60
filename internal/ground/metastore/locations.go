package metastore

import (
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// Failures to find or create an external location.
var (
	ErrLocationNotFound = fault.Class{Name: "EXTERNAL_LOCATION_DOES_NOT_EXIST", State: "42704"}
	ErrLocationExists   = fault.Class{Name: "EXTERNAL_LOCATION_ALREADY_EXISTS", State: "42710"}
)

// ExternalLocation is a named place for external tables and managed roots.
type ExternalLocation struct {
	Securable
	Location Place `db:"location"`
	// CredentialID is empty for the server's own. Credential is its name, unless it
	// has been dropped.
	CredentialID string `db:"credential_id"`
	Credential   string `db:"credential_name"`
}

const selectLocations = `SELECT l.*, COALESCE((SELECT c.name FROM storage_credentials c WHERE c.id = l.credential_id), '') AS credential_name
	FROM external_locations l `

// ExternalLocation finds an external location by name.
func (tx *Tx) ExternalLocation(name string) (ExternalLocation, error) {
	location, found, err := first[ExternalLocation](tx, selectLocations+`WHERE name = ?`, fold(name))
	if err == nil && !found {
		err = ErrLocationNotFound.New("there is no external location %s; SHOW EXTERNAL LOCATIONS lists them", name)
	}
	return location, err
}

// ExternalLocationOver finds the external location that is or holds a location.
func (tx *Tx) ExternalLocationOver(at storage.Location) (ExternalLocation, bool, error) {
	claim, found, err := tx.ClaimOver(ExternalLocationClaim, at)
	if !found {
		return ExternalLocation{}, false, err
	}
	return first[ExternalLocation](tx, selectLocations+`WHERE id = ?`, claim.OwnerID)
}

// ExternalLocations lists the external locations by name.
func (tx *Tx) ExternalLocations() ([]ExternalLocation, error) {
	return all[ExternalLocation](tx, selectLocations+`ORDER BY name`)
}

// SaveExternalLocation creates or changes an external location, and claims it.
func (tx *Tx) SaveExternalLocation(l ExternalLocation) error {
	taken := ErrLocationExists.New("the external location %s already exists; choose another name, or add IF NOT EXISTS", fold(l.Name))
	if err := tx.noteNamed(LocationObject, "external_locations", &l.Securable, taken); err != nil {
		return err
	}
	if err := tx.claimOnly(l.ID, ExternalLocationClaim, l.Location.Location); err != nil {
		return err
	}
	return tx.execNamed(`INSERT INTO external_locations (`+securableColumns+`, location, credential_id)
		VALUES (`+securableValues+`, :location, :credential_id) `+securableUpdate+`, location = :location, credential_id = :credential_id`, l)
}

// DeleteExternalLocation forgets an external location.
func (tx *Tx) DeleteExternalLocation(id string) error {
	return tx.deleteSecurable("external_locations", id)
}
