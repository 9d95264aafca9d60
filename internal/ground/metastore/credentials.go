package metastore

import (
	"database/sql/driver"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/credential"
)

// Failures to find or create a storage credential.
var (
	ErrCredentialNotFound = fault.Class{Name: "STORAGE_CREDENTIAL_DOES_NOT_EXIST", State: "42704"}
	ErrCredentialExists   = fault.Class{Name: "STORAGE_CREDENTIAL_ALREADY_EXISTS", State: "42710"}
)

// StorageCredential is what may be shown of a storage credential.
type StorageCredential struct {
	Securable
	Public PublicSettings `db:"public"`
}

// PublicSettings are a credential's settings without its secrets, in a TEXT column.
type PublicSettings credential.Secret

// Value implements driver.Valuer.
func (p PublicSettings) Value() (driver.Value, error) { return jsonValue(p) }

// Scan implements sql.Scanner.
func (p *PublicSettings) Scan(column any) error { return scanJSON(column, p) }

// Object returns the storage credential as a securable.
func (c StorageCredential) Object() Object {
	return Object{Kind: CredentialKind, ID: c.ID, Name: c.Name, Owner: c.Owner}
}

const selectCredentials = `SELECT ` + securableColumns + `, public FROM storage_credentials `

// StorageCredential finds a storage credential by name.
func (tx *Tx) StorageCredential(name string) (StorageCredential, error) {
	c, found, err := first[StorageCredential](tx, selectCredentials+`WHERE name = ?`, fold(name))
	if err == nil && !found {
		err = ErrCredentialNotFound.New("there is no storage credential %s; SHOW STORAGE CREDENTIALS lists them", name)
	}
	return c, err
}

// StorageCredentials lists the storage credentials by name.
func (tx *Tx) StorageCredentials() ([]StorageCredential, error) {
	return all[StorageCredential](tx, selectCredentials+`ORDER BY name`)
}

// SaveStorageCredential creates or changes a storage credential. A new one needs
// its secret too.
func (tx *Tx) SaveStorageCredential(c StorageCredential) error {
	taken := ErrCredentialExists.New("the storage credential %s already exists; choose another name, or change it with ALTER STORAGE CREDENTIAL", fold(c.Name))
	if err := tx.noteNamed(CredentialObject, "storage_credentials", &c.Securable, taken); err != nil {
		return err
	}
	return tx.execNamed(`INSERT INTO storage_credentials (`+securableColumns+`, public, sealed)
		VALUES (`+securableValues+`, :public, '') `+securableUpdate+`, public = :public`, c)
}

// DeleteStorageCredential forgets a storage credential. The locations that used it
// do not pass to the server's own.
func (tx *Tx) DeleteStorageCredential(id string) error {
	return tx.deleteSecurable("storage_credentials", id)
}

// SealedSecret is the encrypted secret of a storage credential.
type SealedSecret struct {
	CredentialID string `db:"credential_id"`
	// Sealed is empty if the credential has been dropped.
	Sealed []byte `db:"sealed"`
}

// SealedSecret returns the secret of a storage credential.
func (tx *Tx) SealedSecret(id string) (SealedSecret, error) {
	sealed, _, err := first[[]byte](tx, `SELECT sealed FROM storage_credentials WHERE id = ?`, id)
	return SealedSecret{CredentialID: id, Sealed: sealed}, err
}

// SealedSecretOtherThan returns the secret of some other storage credential or
// connection, or the zero value if there is none.
func (tx *Tx) SealedSecretOtherThan(id string) (SealedSecret, error) {
	other, _, err := first[SealedSecret](tx, `SELECT id AS credential_id, sealed FROM storage_credentials WHERE id <> ?
		UNION ALL SELECT id, sealed FROM connections WHERE id <> ? AND credential_id = id`, id, id)
	return other, err
}

// SaveSealedSecret replaces the secret of a storage credential.
func (tx *Tx) SaveSealedSecret(s SealedSecret) error {
	return tx.execNamed(`UPDATE storage_credentials SET sealed = :sealed WHERE id = :credential_id`, s)
}

// SealedSecretOver returns the secret of the external location that holds a
// location, or the zero value if that has none.
func (tx *Tx) SealedSecretOver(at storage.Location) (SealedSecret, error) {
	type row struct {
		SealedSecret
		Location Place `db:"location"`
	}
	rows, err := allCached[row](tx, `SELECT l.location, l.credential_id, c.sealed FROM external_locations l
		LEFT JOIN storage_credentials c ON c.id = l.credential_id WHERE l.credential_id <> ''`)
	for _, r := range rows {
		if r.Location.Contains(at) {
			return r.SealedSecret, err
		}
	}
	return SealedSecret{}, err
}

// LocationsUsing lists the external locations that use a storage credential.
func (tx *Tx) LocationsUsing(credentialID string) ([]ExternalLocation, error) {
	return all[ExternalLocation](tx, selectLocations+`WHERE credential_id = ? ORDER BY name`, credentialID)
}
