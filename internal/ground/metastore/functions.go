package metastore

import (
	"database/sql/driver"

	"tarn/internal/ground/fault"
)

// Failures to find or create a function.
var (
	ErrFunctionNotFound = fault.Class{Name: "ROUTINE_NOT_FOUND", State: "42883"}
	ErrFunctionExists   = fault.Class{Name: "ROUTINE_ALREADY_EXISTS", State: "42723"}
)

// Function is a scalar function written in SQL.
type Function struct {
	Securable
	SchemaID string `db:"schema_id"`
	// Catalog and Schema are the names of its parents.
	Catalog string  `db:"catalog_name"`
	Schema  string  `db:"schema_name"`
	Routine Routine `db:"routine"`
}

// Routine is what a function computes.
type Routine struct {
	Parameters []Parameter `json:"parameters,omitempty"`
	// Returns is a type, as SQL.
	Returns string `json:"returns"`
	// IsTable is true if the body is a query, whose columns are the fields of that type.
	IsTable bool `json:"isTable,omitempty"`
	// Body is an expression. Names in it are looked up in BodyCatalog and BodySchema.
	Body        string `json:"body"`
	BodyCatalog string `json:"bodyCatalog"`
	BodySchema  string `json:"bodySchema"`
}

// Parameter is a function's parameter. Its type, and any default, are SQL.
type Parameter struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Default string `json:"default,omitempty"`
}

// Value implements driver.Valuer.
func (r Routine) Value() (driver.Value, error) { return jsonValue(r) }

// Scan implements sql.Scanner.
func (r *Routine) Scan(column any) error { return scanJSON(column, r) }

// FullName returns the function's three-part name.
func (f Function) FullName() TableName {
	return TableName{Catalog: f.Catalog, Schema: f.Schema, Table: f.Name}
}

// Object returns the function as a securable.
func (f Function) Object() Object {
	return Object{Kind: FunctionKind, ID: f.ID, Name: f.FullName().String(), Owner: f.Owner, ParentID: f.SchemaID}
}

const selectFunctions = `SELECT f.*, c.name AS catalog_name, s.name AS schema_name
	FROM functions f JOIN namespaces s ON s.id = f.schema_id JOIN namespaces c ON c.id = s.parent_id `

// Function finds a function by name.
func (tx *Tx) Function(name TableName) (Function, error) {
	f, found, err := first[Function](tx, selectFunctions+`WHERE c.parent_id = '' AND c.name = ? AND NOT c.dropped
		AND s.name = ? AND NOT s.dropped AND f.name = ?`, fold(name.Catalog), fold(name.Schema), fold(name.Table))
	if err == nil && !found {
		err = ErrFunctionNotFound.New("there is no function %s; check its spelling, schema and catalog with SHOW USER FUNCTIONS", name)
	}
	return f, err
}

// FunctionByID finds a function, if it has not been dropped.
func (tx *Tx) FunctionByID(id string) (Function, bool, error) {
	return first[Function](tx, selectFunctions+`WHERE f.id = ?`, id)
}

// Functions lists the functions of a schema by name.
func (tx *Tx) Functions(schemaID string) ([]Function, error) {
	return all[Function](tx, selectFunctions+`WHERE f.schema_id = ? ORDER BY f.name`, schemaID)
}

// SaveFunction creates or changes a function.
func (tx *Tx) SaveFunction(f Function) error {
	tx.noteSaved(FunctionObject, f.ID)
	if err := f.normalize(); err != nil {
		return err
	}
	taken := ErrFunctionExists.New("the function %s already exists; choose another name, or add OR REPLACE", f.FullName())
	if err := tx.refuseIfAny(taken, `SELECT id FROM functions WHERE schema_id = ? AND name = ? AND id <> ?`, f.SchemaID, f.Name, f.ID); err != nil {
		return err
	}
	return tx.execNamed(`INSERT INTO functions (`+securableColumns+`, schema_id, routine)
		VALUES (`+securableValues+`, :schema_id, :routine) `+securableUpdate+`, routine = :routine`, f)
}

// DeleteFunction forgets a function.
func (tx *Tx) DeleteFunction(id string) error { return tx.deleteSecurable("functions", id) }
