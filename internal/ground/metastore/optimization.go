package metastore

import (
	"context"
	"database/sql/driver"
)

// Setting says whether predictive optimization is on.
type Setting string

// The settings. What has none inherits.
const (
	Enable  Setting = "ENABLE"
	Disable Setting = "DISABLE"
	Inherit Setting = ""
)

// RowDeletion is a rule that expires a table's rows. The zero value is none.
type RowDeletion struct {
	ID   string `json:"id,omitempty"`
	Days int64  `json:"days,omitempty"`
	// Column is a path of physical names, which a rename leaves alone.
	Column []string `json:"column,omitempty"`
	// SetBy is the principal with whose rights the rows are deleted.
	SetBy string `json:"setBy,omitempty"`
}

// Value implements driver.Valuer.
func (r RowDeletion) Value() (driver.Value, error) { return jsonValue(r) }

// Scan implements sql.Scanner.
func (r *RowDeletion) Scan(column any) error { return scanJSON(column, r) }

// Optimization is what predictive optimization holds of a table.
type Optimization struct {
	TableID        string      `db:"id"`
	Location       Place       `db:"location"`
	Setting        Setting     `db:"setting"`
	SchemaSetting  Setting     `db:"schema_setting"`
	CatalogSetting Setting     `db:"catalog_setting"`
	RowDeletion    RowDeletion `db:"row_deletion"`
	Workload       Workload    `db:"workload"`
	// Memory is the planner's own JSON.
	Memory string `db:"memory"`
}

const selectOptimization = `SELECT t.id, t.location, COALESCE(u.setting, '') AS setting,
	COALESCE(su.setting, '') AS schema_setting, COALESCE(cu.setting, '') AS catalog_setting,
	COALESCE(u.row_deletion, '{}') AS row_deletion, COALESCE(u.workload, '{}') AS workload, COALESCE(u.memory, '{}') AS memory
	FROM tables t JOIN namespaces s ON s.id = t.schema_id LEFT JOIN table_upkeep u ON u.id = t.id
	LEFT JOIN namespace_upkeep su ON su.id = s.id LEFT JOIN namespace_upkeep cu ON cu.id = s.parent_id `

// Optimization returns that of a table, or the zero value if there is no such table.
func (tx *Tx) Optimization(tableID string) (Optimization, error) {
	state, _, err := first[Optimization](tx, selectOptimization+`WHERE t.id = ?`, tableID)
	return state, err
}

// OptimizationPage returns that of the next active managed tables, in the order of their ids.
func (tx *Tx) OptimizationPage(after string, limit int) ([]Optimization, error) {
	return all[Optimization](tx, selectOptimization+`WHERE t.id > ? AND t.table_type = ? AND t.state = 'active' ORDER BY t.id LIMIT ?`, after, Managed, limit)
}

// NamespaceSetting returns a catalog's or schema's own setting.
func (tx *Tx) NamespaceSetting(id string) (Setting, error) {
	setting, _, err := first[Setting](tx, `SELECT setting FROM namespace_upkeep WHERE id = ?`, id)
	return setting, err
}

// SaveNamespaceSetting sets a catalog's or schema's own setting.
func (tx *Tx) SaveNamespaceSetting(id string, setting Setting) error {
	tx.noteChange(id)
	return tx.exec(`INSERT INTO namespace_upkeep VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET setting = excluded.setting`, id, string(setting))
}

// SaveTableSetting sets a table's own setting.
func (tx *Tx) SaveTableSetting(id string, setting Setting) error {
	tx.noteChange(id)
	return tx.saveOptimization(id, "setting", string(setting))
}

// SaveRowDeletion sets a table's rule.
func (tx *Tx) SaveRowDeletion(id string, rule RowDeletion) error {
	tx.noteChange(id)
	return tx.saveOptimization(id, "row_deletion", rule)
}

// saveOptimization does nothing for a table that has been purged meanwhile.
func (tx *Tx) saveOptimization(id, column string, value any) error {
	return tx.exec(`INSERT INTO table_upkeep (id, `+column+`) SELECT id, CAST(? AS TEXT) FROM tables WHERE id = ?
		ON CONFLICT (id) DO UPDATE SET `+column+` = excluded.`+column, value, id)
}

// Operation is something that predictive optimization did to a table, or failed to.
type Operation struct {
	ID        string `db:"id"`
	TableID   string `db:"table_id"`
	Kind      string `db:"kind"`
	StartedAt Millis `db:"started_at"`
	EndedAt   Millis `db:"ended_at"`
	// Failure is the class of the error, as its text may quote rows.
	Failure string `db:"failure"`
	Reason  string `db:"reason"`
	Effect  string `db:"effect"`
	// Cost is the bytes of data that were read and written.
	Cost    int64      `db:"cost"`
	Metrics Properties `db:"metrics"`
}

// Remember stores the planner's memories, by table id, and adds to the history.
func (s *Store) Remember(ctx context.Context, memories map[string]string, operations ...Operation) error {
	return s.write(ctx, 0, func(tx *Tx) error {
		for id, memory := range memories {
			if err := tx.saveOptimization(id, "memory", memory); err != nil {
				return err
			}
		}
		for _, operation := range operations {
			err := tx.execNamed(`INSERT INTO upkeep_operations
				VALUES (:id, :table_id, :kind, :started_at, :ended_at, :failure, :reason, :effect, :cost, :metrics)`, operation)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Operations returns the next operations of all tables, in the order in which they began.
func (tx *Tx) Operations(after Operation, limit int) ([]Operation, error) {
	return all[Operation](tx, `SELECT * FROM upkeep_operations WHERE started_at >= ? AND (started_at > ? OR id > ?) ORDER BY started_at, id LIMIT ?`,
		after.StartedAt, after.StartedAt, after.ID, limit)
}

// RecentOperations returns a table's last operations, newest first.
func (tx *Tx) RecentOperations(tableID string, limit int) ([]Operation, error) {
	return all[Operation](tx, `SELECT * FROM upkeep_operations WHERE table_id = ? ORDER BY started_at DESC, id DESC LIMIT ?`, tableID, limit)
}

// ExpireOperations forgets those that began before a time.
func (s *Store) ExpireOperations(ctx context.Context, before Millis) error {
	return s.write(ctx, 0, func(tx *Tx) error { return tx.exec(`DELETE FROM upkeep_operations WHERE started_at < ?`, before) })
}

// Revision is a new memory of the planner's, and the one that it was made from.
type Revision struct{ TableID, Old, New string }

// Revise stores each memory unless another process has stored one since it was read.
func (s *Store) Revise(ctx context.Context, revisions []Revision) error {
	return s.write(ctx, 0, func(tx *Tx) error {
		for _, r := range revisions {
			err := tx.exec(`INSERT INTO table_upkeep (id, memory) SELECT id, CAST(? AS TEXT) FROM tables WHERE id = ?
				ON CONFLICT (id) DO UPDATE SET memory = excluded.memory WHERE table_upkeep.memory = ?`, r.New, r.TableID, r.Old)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
