package metastore

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// ObjectKind is a kind of object in the catalog's records. Its values are stored there.
type ObjectKind string

// The kinds.
const (
	PrincipalObject  ObjectKind = "principal"
	MetastoreObject  ObjectKind = "metastore"
	CredentialObject ObjectKind = "storage credential"
	LocationObject   ObjectKind = "external location"
	ConnectionObject ObjectKind = "connection"
	ShareObject      ObjectKind = "share"
	RecipientObject  ObjectKind = "recipient"
	NamespaceObject  ObjectKind = "namespace"
	FunctionObject   ObjectKind = "function"
	VolumeObject     ObjectKind = "volume"
	TableObject      ObjectKind = "table"
)

// IsEverywhere reports whether every record holds all objects of this kind.
func (k ObjectKind) IsEverywhere() bool {
	return k != NamespaceObject && k != FunctionObject && k != VolumeObject && k != TableObject
}

// ObjectKey identifies an object. A principal's id is its name.
type ObjectKey struct {
	Kind ObjectKind `db:"kind" json:"kind"`
	ID   string     `db:"object_id" json:"id"`
}

// RecordedObject is an object with all that is attached to it, as of a revision.
type RecordedObject struct {
	ObjectKey
	Revision int64 `json:"revision"`
	// Rows is the JSON of its rows in the metastore, by SQL table. It is empty if the
	// object has been deleted. Equal objects have equal bytes.
	Rows json.RawMessage `json:"rows,omitempty"`
}

// row is a row of any SQL table, by column. A part says which columns it has.
type row map[string]any

// rowsByTable is RecordedObject.Rows, decoded.
type rowsByTable map[string][]row

func (r row) text(column string) string {
	text, _ := r[column].(string)
	return text
}

// part is the rows that an object has in one SQL table. Only the columns that are named
// here ever reach storage, so none may hold a secret. Their names are stored there too.
type part struct {
	table string
	// owner is the column, or expression, that has the object's id.
	owner   string
	columns string
	// only leaves out rows that are not worth recording.
	only string
	// blank has the value of each other column in a restored row, if it has no default.
	blank row
	// refers has the SQL table and column in which each of some columns' values must be found.
	refers map[string]string
}

func (p part) columnNames() []string { return strings.Split(p.columns, ", ") }

// objectKind says how the objects of a kind are stored, and in which records they belong.
type objectKind struct {
	name ObjectKind
	// main has one row for each object.
	main     part
	attached []part
	// belongs joins each object x to the records r that are to hold it. It ends in a WHERE.
	belongs string
}

// systemPrefix starts the id of each securable in the system catalog.
const systemPrefix = "system"

var (
	toPrincipal = map[string]string{"principal": "principals.name"}

	grantsPart = part{table: "grants", owner: "securable_id", columns: "securable_id, principal, privilege, granted_by", refers: toPrincipal}
	tagsPart   = part{table: "tags", owner: "securable_id", columns: "securable_id, name, value"}
	claimsPart = part{table: "claims", owner: "owner_id", columns: "owner_id, kind, location"}
	// Tokens are recorded without their hashes: they can be revoked from a record, but not revived.
	tokensPart          = part{table: "tokens", owner: "principal", columns: "id, expires_at"}
	recipientTokensPart = part{table: "recipient_tokens", owner: "recipient_id", columns: "id, expires_at"}
)

// objectKinds lists each kind after those that it refers to.
var objectKinds = []objectKind{
	{
		name: PrincipalObject,
		main: part{table: "principals", owner: "name", columns: "name, id, kind, created_at, created_by"},
		attached: []part{
			{table: "memberships", owner: "member", columns: "member, group_name", refers: map[string]string{"group_name": "principals.name"}},
			tokensPart,
		},
		belongs: everywhere(`(SELECT name AS id FROM principals)`),
	},
	{
		name:     MetastoreObject,
		main:     part{table: "identity", owner: `'metastore'`, columns: "name"},
		attached: []part{{table: "metastore", owner: `'metastore'`, columns: "id"}, onBuiltIns(grantsPart), onBuiltIns(tagsPart)},
		belongs:  everywhere(`(SELECT 'metastore' AS id)`),
	},
	{
		name:     CredentialObject,
		main:     part{table: "storage_credentials", owner: "id", columns: securableColumns + ", public", blank: row{"sealed": []byte{}}},
		attached: securableParts(),
		belongs:  everywhere(`storage_credentials`),
	},
	{
		name:     LocationObject,
		main:     part{table: "external_locations", owner: "id", columns: securableColumns + ", location, credential_id"},
		attached: securableParts(claimsPart),
		belongs:  everywhere(`external_locations`),
	},
	{
		name:     ConnectionObject,
		main:     part{table: "connections", owner: "id", columns: securableColumns + ", connection_type, options, credential_id", blank: row{"sealed": []byte{}}},
		attached: securableParts(),
		belongs:  everywhere(`connections`),
	},
	{
		name:     ShareObject,
		main:     part{table: "shares", owner: "id", columns: securableColumns},
		attached: securableParts(),
		belongs:  everywhere(`shares`),
	},
	{
		name: RecipientObject,
		main: part{table: "recipients", owner: "id", columns: securableColumns},
		attached: securableParts(
			part{table: "share_grants", owner: "recipient_id", columns: "recipient_id, share_id", refers: map[string]string{"share_id": "shares.id"}},
			recipientTokensPart,
		),
		belongs: everywhere(`recipients`),
	},
	{
		name:     NamespaceObject,
		main:     part{table: "namespaces", owner: "id", columns: securableColumns + ", parent_id, properties, managed_root, retention_hours, dropped, connection_id, authorized_paths, origin_created_at, kept_until"},
		attached: securableParts(claimsPart, part{table: "namespace_upkeep", owner: "id", columns: "id, setting"}),
		belongs:  atManagedRoot(`namespaces`, `x.id`),
	},
	{
		name:     FunctionObject,
		main:     part{table: "functions", owner: "id", columns: securableColumns + ", schema_id, routine"},
		attached: securableParts(),
		belongs:  atManagedRoot(`functions`, `x.schema_id`),
	},
	{
		name:     VolumeObject,
		main:     part{table: "volumes", owner: "id", columns: securableColumns + ", schema_id, volume_type, location, dropped_at, purge_at"},
		attached: securableParts(claimsPart),
		belongs:  atManagedRoot(`volumes`, `x.schema_id`),
	},
	{
		name: TableObject,
		main: part{table: "tables", owner: "id", columns: securableColumns + ", schema_id, table_type, format, location, definition, state, dropped_at, purge_at"},
		attached: securableParts(
			claimsPart,
			part{table: "column_tags", owner: "securable_id", columns: "securable_id, column_name, name, value"},
			part{table: "policies", owner: "securable_id", columns: "securable_id, policy"},
			part{table: "table_upkeep", owner: "id", columns: "id, setting, row_deletion", only: `(setting <> '' OR row_deletion <> '{}')`},
			part{table: "handovers", owner: "table_id", columns: "table_id, sequence, id, direction, state, principal, source, target, log_id, base_version, version, " +
				"started_at, fenced_at, pause_ms, keep_until, has_leftovers, cancel_requested, files, files_done, bytes, bytes_done, note"},
			part{table: "mirrors", owner: "table_id", columns: "table_id, location, setting, principal, log_id, version, readable, refreshed_at, failing_since, ended_at"},
			part{table: "shared_tables", owner: "table_id", columns: "table_id, share_id, schema_name, name, comment, with_history, added_at, added_by", refers: map[string]string{"share_id": "shares.id"}},
			part{table: "commit_heads", owner: "table_id", columns: "table_id, latest, published, redefined, redefined_at"},
			part{
				table: "ratified_commits", owner: "table_id", columns: "table_id, version, ratified_at, file_name, file_size, committed_at, modified_at",
				only:  `version >= (SELECT published FROM commit_heads h WHERE h.table_id = ratified_commits.table_id)`,
				blank: row{"instant": 0},
			},
		),
		// An unfinished table is left out, as a record that missed its completion would have it purged.
		belongs: atManagedRoot(`tables`, `x.schema_id`) + ` AND x.state IN ('active', 'dropped')`,
	},
}

func securableParts(more ...part) []part { return append([]part{grantsPart, tagsPart}, more...) }

func onBuiltIns(p part) part {
	p.owner = `CASE WHEN securable_id = 'metastore' OR securable_id LIKE '` + systemPrefix + `%' THEN 'metastore' END`
	return p
}

func everywhere(objects string) string { return objects + ` x CROSS JOIN catalog_records r WHERE TRUE` }

// atManagedRoot places objects where the new managed tables of a namespace go.
func atManagedRoot(objects, namespaceID string) string {
	return objects + ` x JOIN namespaces n ON n.id = ` + namespaceID + ` LEFT JOIN namespaces p ON p.id = n.parent_id
		CROSS JOIN catalog_records r WHERE r.root = COALESCE(NULLIF(n.managed_root, ''), p.managed_root, '')`
}

func idsOf(kind ObjectKind, keys []ObjectKey) []string {
	var ids []string
	for _, key := range keys {
		if key.Kind == kind {
			ids = append(ids, key.ID)
		}
	}
	return ids
}

// Export returns the present RecordedObject.Rows of each of some objects that exists.
func (tx *Tx) Export(keys []ObjectKey) (map[ObjectKey]json.RawMessage, error) {
	exported := map[ObjectKey]json.RawMessage{}
	for _, kind := range objectKinds {
		for ids := range slices.Chunk(idsOf(kind.name, keys), maxListLength) {
			objects := map[string]rowsByTable{}
			for _, p := range append([]part{kind.main}, kind.attached...) {
				if err := tx.exportPart(p, ids, objects); err != nil {
					return nil, err
				}
			}
			for id, rows := range objects {
				if len(rows[kind.main.table]) == 0 {
					continue
				}
				encoded, err := json.Marshal(rows)
				if err != nil {
					return nil, err
				}
				exported[ObjectKey{kind.name, id}] = encoded
			}
		}
	}
	return exported, nil
}

func (tx *Tx) exportPart(p part, ids []string, objects map[string]rowsByTable) error {
	list, args := inList(ids)
	query := `SELECT ` + p.owner + ` AS object_id, ` + p.columns + ` FROM ` + p.table + ` WHERE ` + p.owner + ` IN ` + list
	if p.only != "" {
		query += ` AND ` + p.only
	}
	rows, err := tx.tx.QueryxContext(tx.ctx, tx.tx.Rebind(query+` ORDER BY `+p.columns), args...)
	if err != nil {
		return tx.store.Failure(tx.ctx, err)
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		r := row{}
		err = rows.MapScan(r)
		id := r.text("object_id")
		delete(r, "object_id")
		if objects[id] == nil {
			objects[id] = rowsByTable{}
		}
		objects[id][p.table] = append(objects[id][p.table], r)
	}
	return tx.store.Failure(tx.ctx, errors.Join(err, rows.Err()))
}
