package metastore

import (
	"database/sql/driver"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// Failures to find or create a table.
var (
	ErrTableNotFound = fault.Class{Name: "TABLE_OR_VIEW_NOT_FOUND", State: "42P01"}
	ErrTableExists   = fault.Class{Name: "TABLE_OR_VIEW_ALREADY_EXISTS", State: "42P07"}
)

// ErrForeignUnreadable reports a foreign table that is listed, but that Tarn cannot read.
var ErrForeignUnreadable = fault.Class{Name: "FOREIGN_TABLE_NOT_READABLE", State: "0A000"}

// TableName is the three-part name of a table or view.
type TableName struct {
	Catalog string `json:"Catalog"`
	Schema  string `json:"Schema"`
	Table   string `json:"Table"`
}

func (n TableName) String() string { return n.Catalog + "." + n.Schema + "." + n.Table }

// TableType says who owns a table's files.
type TableType string

// The types, as information_schema spells them.
const (
	Managed  TableType = "MANAGED"
	External TableType = "EXTERNAL"
	View     TableType = "VIEW"
	// Foreign mirrors a table of another metastore, and is read-only. One that Tarn
	// cannot read has no format or location.
	Foreign TableType = "FOREIGN"
)

// Format is the format of a table's files, in upper case. A view has none.
type Format string

// Delta is the format of all managed tables.
const Delta Format = "DELTA"

// TableState is where a table is in its life. Only an active one has a name that
// finds it.
type TableState string

// The states. A table that is not active is purged at its PurgeAt.
const (
	// Staged is being created: it holds its location while its files are written.
	Staged  TableState = "staged"
	Active  TableState = "active"
	Dropped TableState = "dropped"
	// Purging is losing its files, and can never be active again.
	Purging TableState = "purging"
)

// Table is a table or a view.
type Table struct {
	Securable
	SchemaID string `db:"schema_id"`
	// Catalog and Schema are the names of its parents.
	Catalog    string     `db:"catalog_name"`
	Schema     string     `db:"schema_name"`
	Type       TableType  `db:"table_type"`
	Format     Format     `db:"format"`
	Location   Place      `db:"location"`
	Definition Definition `db:"definition"`
	State      TableState `db:"state"`
	DroppedAt  Millis     `db:"dropped_at"`
	PurgeAt    Millis     `db:"purge_at"`
	// Policy is not written by SaveTable.
	Policy Policy `db:"policy"`
}

// Definition describes a view, or a table that has no Delta log to describe it.
type Definition struct {
	// Columns include the partition columns.
	Columns          []types.Field     `json:"columns,omitempty"`
	PartitionColumns []string          `json:"partitionColumns,omitempty"`
	Options          map[string]string `json:"options,omitempty"`
	Properties       map[string]string `json:"properties,omitempty"`
	// CloneSources are the directories outside its own in which a Delta table's log named
	// files when it was registered or made a shallow clone.
	CloneSources []string `json:"lenders,omitempty"`
	// LacksKeys is true of a Delta table that was made or registered without a primary or foreign
	// key, and has been given none since. A search for keys then need not read its log.
	LacksKeys bool `json:"lacksKeys,omitempty"`
	// Query is a view's text. Names in it are looked up in QueryCatalog and QuerySchema.
	Query        string `json:"query,omitempty"`
	QueryCatalog string `json:"queryCatalog,omitempty"`
	QuerySchema  string `json:"querySchema,omitempty"`
	// QueryColumns are the columns of Query that Columns stand for.
	QueryColumns []string `json:"queryColumns,omitempty"`
	// Origin is set in a foreign table.
	Origin Origin `json:"origin,omitzero"`
}

// CloneSourceLocations returns CloneSources as locations.
func (d Definition) CloneSourceLocations() []storage.Location {
	var dirs []storage.Location
	for _, text := range d.CloneSources {
		if dir, err := storage.ParseExact(text); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Value implements driver.Valuer. It never stores a client's secret.
func (d Definition) Value() (driver.Value, error) { return jsonValue(d.withoutSecrets()) }

// Scan implements sql.Scanner. It leaves out the secrets that an older Tarn, still
// running, may have stored since the upgrade.
func (d *Definition) Scan(column any) error {
	err := scanJSON(column, d)
	*d = d.withoutSecrets()
	return err
}

// FullName returns the table's three-part name.
func (t Table) FullName() TableName {
	return TableName{Catalog: t.Catalog, Schema: t.Schema, Table: t.Name}
}

// ClaimKind returns the kind of claim that a table of this type has on its location.
func (t TableType) ClaimKind() ClaimKind {
	if t == Managed {
		return ManagedTableClaim
	}
	return ExternalTableClaim
}

const selectTables = `SELECT t.*, c.name AS catalog_name, s.name AS schema_name, (SELECT policy FROM policies WHERE securable_id = t.id) AS policy
	FROM tables t JOIN namespaces s ON s.id = t.schema_id JOIN namespaces c ON c.id = s.parent_id `

// Table finds an active table or view by name.
func (tx *Tx) Table(name TableName) (Table, error) {
	table, found, err := firstCached[Table](tx, selectTables+`WHERE c.parent_id = '' AND c.name = ? AND NOT c.dropped
		AND s.name = ? AND NOT s.dropped AND t.name = ? AND t.state = 'active'`, fold(name.Catalog), fold(name.Schema), fold(name.Table))
	if err == nil && !found {
		err = ErrTableNotFound.New("there is no table or view %s; check its spelling, schema and catalog with SHOW TABLES", name)
	}
	return table, err
}

// TableByID finds a table in any state.
func (tx *Tx) TableByID(id string) (Table, error) {
	table, found, err := firstCached[Table](tx, selectTables+`WHERE t.id = ?`, id)
	if err == nil && !found {
		err = ErrTableNotFound.New("there is no table with the id %s; SHOW TABLES DROPPED lists the ids of dropped tables", id)
	}
	return table, err
}

// Tables lists the active tables and views of a schema by name.
func (tx *Tx) Tables(schemaID string) ([]Table, error) {
	return tx.TablePage(schemaID, TablePage{})
}

// DroppedTables lists the tables that can be undropped into a schema, newest drop
// first. They include those of an earlier schema of the same name.
func (tx *Tx) DroppedTables(in Namespace) ([]Table, error) {
	return all[Table](tx, selectTables+`WHERE t.state <> 'active' AND t.state = 'dropped' AND t.table_type <> 'FOREIGN' AND t.purge_at > ?
		AND c.name = ? AND s.name = ? ORDER BY t.dropped_at DESC, t.created_at DESC`, tx.Now(), in.Parent, in.Name)
}

// PurgeableTables lists the tables whose time to be purged has come.
func (tx *Tx) PurgeableTables() ([]Table, error) {
	return all[Table](tx, selectTables+`WHERE t.state <> 'active' AND t.purge_at <= ? ORDER BY t.purge_at, t.id`, tx.Now())
}

// CheckName refuses a name that is not valid, or that another active table of the
// schema has.
func (tx *Tx) CheckName(t Table) error {
	if err := t.normalize(); err != nil {
		return err
	}
	namesake, found, err := first[Table](tx, selectTables+`WHERE t.schema_id = ? AND t.name = ? AND t.state = 'active' AND t.id <> ?`, t.SchemaID, t.Name, t.ID)
	if found {
		return ErrTableExists.New("the table or view %s already exists; choose another name, or rename or drop that one", namesake.FullName())
	}
	return err
}

// SaveTable creates or changes a table or view. It changes no claim.
func (tx *Tx) SaveTable(t Table) error {
	tx.noteSaved(TableObject, t.ID)
	return tx.saveTable(t)
}

func (tx *Tx) saveTable(t Table) error {
	t.Name = fold(t.Name)
	if t.State == Active {
		if err := tx.CheckName(t); err != nil {
			return err
		}
	}
	return tx.execNamed(`INSERT INTO tables (`+securableColumns+`, schema_id, table_type, format, location, definition, state, dropped_at, purge_at)
		VALUES (`+securableValues+`, :schema_id, :table_type, :format, :location, :definition, :state, :dropped_at, :purge_at) `+securableUpdate+`,
		schema_id = :schema_id, table_type = :table_type, format = :format, location = :location, definition = :definition,
		state = :state, dropped_at = :dropped_at, purge_at = :purge_at`, t)
}

// MoveTable points an active table at another location, and claims it if the table
// has not yet. The old location stays claimed until it is released.
func (tx *Tx) MoveTable(id string, to TableType, at storage.Location) error {
	table, err := tx.TableByID(id)
	if err != nil {
		return err
	}
	if table.State != Active {
		return ErrTableNotFound.New("%s has been dropped; bring it back with UNDROP TABLE", table.FullName())
	}
	if err := tx.Claim(id, to.ClaimKind(), at); err != nil {
		return err
	}
	table.Type, table.Location, table.UpdatedAt = to, Place{at}, tx.Now()
	table.Definition.Origin = Origin{}
	tx.noteProgress(id)
	return tx.saveTable(table)
}

// DeleteTable forgets a table for good, with its tags and all its claims.
func (tx *Tx) DeleteTable(t Table) error {
	if err := tx.deleteSecurable("tables", t.ID); err != nil {
		return err
	}
	return tx.deleteIfUnused(t.SchemaID)
}

const selectDeltaTables = selectTables + `WHERE t.format = ? AND t.state IN ('active', 'dropped')`

// DeltaTables lists the Delta tables that exist or can be undropped.
func (tx *Tx) DeltaTables() ([]Table, error) {
	return all[Table](tx, selectDeltaTables+` ORDER BY t.id`, Delta)
}

// RegisteredClones lists those that borrowed files when they were registered.
func (tx *Tx) RegisteredClones() ([]Table, error) {
	return all[Table](tx, selectDeltaTables+` AND t.definition LIKE ?`, Delta, `%"lenders":%`)
}
