package metastore

import (
	"database/sql/driver"
	"slices"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// Failures to find or create a connection.
var (
	ErrConnectionNotFound = fault.Class{Name: "CONNECTION_DOES_NOT_EXIST", State: "42704"}
	ErrConnectionExists   = fault.Class{Name: "CONNECTION_ALREADY_EXISTS", State: "42710"}
)

// ConnectionType is a kind of metastore.
type ConnectionType string

// Connection is what may be shown of the way to another metastore.
type Connection struct {
	Securable
	Type    ConnectionType `db:"connection_type"`
	Options Properties     `db:"options"`
	// CredentialID is that of a storage credential, the connection's own id if it has
	// keys, or empty.
	CredentialID string `db:"credential_id"`
}

// Object returns the connection as a securable.
func (c Connection) Object() Object {
	return Object{Kind: ConnectionKind, ID: c.ID, Name: c.Name, Owner: c.Owner}
}

const selectConnections = `SELECT ` + securableColumns + `, connection_type, options, credential_id FROM connections `

// Connection finds a connection by name.
func (tx *Tx) Connection(name string) (Connection, error) {
	c, found, err := first[Connection](tx, selectConnections+`WHERE name = ?`, fold(name))
	if err == nil && !found {
		err = ErrConnectionNotFound.New("there is no connection %s; SHOW CONNECTIONS lists them", name)
	}
	return c, err
}

// ConnectionByID finds a connection, or returns the zero value.
func (tx *Tx) ConnectionByID(id string) (Connection, error) {
	c, _, err := firstCached[Connection](tx, selectConnections+`WHERE id = ?`, id)
	return c, err
}

// Connections lists the connections by name.
func (tx *Tx) Connections() ([]Connection, error) {
	return all[Connection](tx, selectConnections+`ORDER BY name`)
}

// SaveConnection creates or changes a connection.
func (tx *Tx) SaveConnection(c Connection) error {
	taken := ErrConnectionExists.New("the connection %s already exists; choose another name, or change it with ALTER CONNECTION", fold(c.Name))
	if err := tx.noteNamed(ConnectionObject, "connections", &c.Securable, taken); err != nil {
		return err
	}
	return tx.execNamed(`INSERT INTO connections (`+securableColumns+`, connection_type, options, credential_id, sealed)
		VALUES (`+securableValues+`, :connection_type, :options, :credential_id, '') `+securableUpdate+`, options = :options, credential_id = :credential_id`, c)
}

// SaveConnectionKeys replaces the sealed keys of a connection, which may be none.
func (tx *Tx) SaveConnectionKeys(id string, sealed []byte) error {
	return tx.exec(`UPDATE connections SET sealed = ? WHERE id = ?`, append([]byte{}, sealed...), id)
}

// ConnectionSecret returns the secret that a connection signs in with.
func (tx *Tx) ConnectionSecret(c Connection) (SealedSecret, error) {
	if c.CredentialID != c.ID {
		return tx.SealedSecret(c.CredentialID)
	}
	sealed, _, err := first[[]byte](tx, `SELECT sealed FROM connections WHERE id = ?`, c.ID)
	return SealedSecret{CredentialID: c.ID, Sealed: sealed}, err
}

// DeleteConnection forgets a connection.
func (tx *Tx) DeleteConnection(id string) error { return tx.deleteSecurable("connections", id) }

// Federation is what makes a catalog or schema a mirror of another metastore's.
type Federation struct {
	// ConnectionID is empty in a namespace that is not foreign. Connection is its name.
	ConnectionID string `db:"connection_id"`
	Connection   string `db:"connection_name"`
	// AuthorizedPaths are where a catalog's foreign tables may lie.
	AuthorizedPaths Paths `db:"authorized_paths"`
	// SyncedAt is when the other metastore was asked for what the namespace now holds.
	SyncedAt     Millis `db:"synced_at"`
	SyncFailedAt Millis `db:"sync_failed_at"`
	// OriginCreatedAt is when that metastore created a schema's database, if it says.
	OriginCreatedAt Millis `db:"origin_created_at"`
	// KeptUntil is set in a schema that is missing. SaveNamespace does not write it.
	KeptUntil Millis `db:"kept_until"`
}

// IsForeign reports whether the namespace follows another metastore.
func (f Federation) IsForeign() bool { return f.ConnectionID != "" }

// ExpireSyncs makes all that is mirrored through a connection due for a sync. As it may now
// lead to a replica, a database is not taken for a new one by when it was created.
func (tx *Tx) ExpireSyncs(connectionID string) error {
	return tx.noteChanges(`UPDATE namespaces SET synced_at = 0, sync_failed_at = 0, origin_created_at = 0 WHERE connection_id = ? RETURNING id`, connectionID)
}

// Paths are locations in a TEXT column.
type Paths []string

// Value implements driver.Valuer.
func (p Paths) Value() (driver.Value, error) { return jsonValue(p) }

// Scan implements sql.Scanner.
func (p *Paths) Scan(column any) error { return scanJSON(column, p) }

// Contain reports whether a location is at or under one of the paths.
func (p Paths) Contain(at storage.Location) bool {
	return slices.ContainsFunc(p, func(path string) bool {
		root, err := storage.ParseExact(path)
		return err == nil && root.Contains(at)
	})
}

// Origin is what another metastore says of a foreign table, beside its definition.
type Origin struct {
	// OwnsFiles is true if that metastore deletes the table's files when it is dropped there.
	OwnsFiles bool `json:"ownsFiles,omitempty"`
	// ListsPartitions is true if only the partitions that it records are in the table.
	ListsPartitions bool `json:"listsPartitions,omitempty"`
	// CreatedAt is when it created the table, if it says.
	CreatedAt Millis `json:"createdAt,omitempty"`
	// Missing is true if it no longer lists the table.
	Missing bool `json:"missing,omitempty"`
	// Refusal says why Tarn cannot read the table, and what to do.
	Refusal string `json:"refusal,omitempty"`
}
