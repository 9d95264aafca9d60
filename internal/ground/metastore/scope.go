package metastore

import (
	"context"
	"slices"
	"strings"
)

// Scope is the tables that a principal sees in some schemas, so that one query can
// search or count them.
type Scope struct {
	SchemaIDs []string
	// Roles are the principal's. SeesAll and ReadsAll are true if it sees or may read
	// the tables that none of them owns or has a grant on. An Admin also reads past policies.
	Roles                    []string
	SeesAll, ReadsAll, Admin bool
	// Enters is false if it may not use the schemas, and so reads nothing in them.
	Enters bool
}

// clause is a piece of SQL, and its arguments.
type clause struct {
	text string
	args []any
}

func list(values []string) clause {
	text, args := inList(values)
	return clause{text, args}
}

func (s Scope) holds(privileges string) clause {
	roles := list(s.Roles)
	return clause{
		`(t.owner IN ` + roles.text + ` OR EXISTS (SELECT 1 FROM grants WHERE securable_id = t.id AND principal IN ` + roles.text + privileges + `))`,
		slices.Concat(roles.args, roles.args),
	}
}

// seen is the condition that the table t is in the scope.
func (s Scope) seen() clause {
	schemas := list(s.SchemaIDs)
	if s.SeesAll {
		return clause{`t.schema_id IN ` + schemas.text, schemas.args}
	}
	held := s.holds("")
	return clause{`t.schema_id IN ` + schemas.text + ` AND ` + held.text, slices.Concat(schemas.args, held.args)}
}

// sized is the condition that the principal may know the size of the table t.
func (s Scope) sized() clause {
	const delta, unprotected = `t.format = 'DELTA'`, ` AND NOT EXISTS (SELECT 1 FROM policies WHERE securable_id = t.id)`
	switch {
	case s.Admin:
		return clause{text: delta}
	case !s.Enters:
		return clause{text: `FALSE`}
	case s.ReadsAll:
		return clause{text: delta + unprotected}
	}
	held := s.holds(` AND privilege IN ('SELECT', 'ALL PRIVILEGES')`)
	return clause{delta + unprotected + ` AND ` + held.text, held.args}
}

func containing(text string) string {
	return "%" + strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`).Replace(fold(text)) + "%"
}

// SearchTables finds active tables and views whose names contain a text, the shortest
// names first. It sorts on the index of names alone.
func (tx *Tx) SearchTables(s Scope, text string, limit int) ([]Table, error) {
	seen := s.seen()
	return all[Table](tx, selectTables+`JOIN (SELECT t.schema_id, t.name FROM tables t WHERE `+seen.text+`
		AND t.state = 'active' AND t.name LIKE ? ESCAPE '!' ORDER BY LENGTH(t.name), t.name LIMIT ?) found
		ON found.schema_id = t.schema_id AND found.name = t.name WHERE t.state = 'active'`, append(seen.args, containing(text), limit)...)
}

// Holding is the active tables of one type in one schema.
type Holding struct {
	SchemaID string    `db:"schema_id"`
	Type     TableType `db:"table_type"`
	Tables   int64     `db:"table_count"`
	// Bytes are those of the Sized tables.
	Sized int64 `db:"sized"`
	Bytes int64 `db:"bytes"`
	// Due tables have yet to be measured, or measured again.
	Due int64 `db:"due"`
}

// Holdings sums up a scope. A size from before stale is due.
func (tx *Tx) Holdings(s Scope, stale Millis) ([]Holding, error) {
	seen, sized := s.seen(), s.sized()
	return all[Holding](tx, `SELECT t.schema_id, t.table_type, COUNT(*) AS table_count, COUNT(z.bytes) AS sized,
		CAST(COALESCE(SUM(z.bytes), 0) AS BIGINT) AS bytes, COUNT(CASE WHEN COALESCE(z.measured_at, 0) < ? AND `+sized.text+` THEN 1 END) AS due
		FROM tables t LEFT JOIN table_sizes z ON z.table_id = t.id AND `+sized.text+`
		WHERE `+seen.text+` AND t.state = 'active' GROUP BY t.schema_id, t.table_type`, slices.Concat([]any{stale}, sized.args, sized.args, seen.args)...)
}

// TablesToMeasure lists some of those that Holdings counts as due.
func (tx *Tx) TablesToMeasure(s Scope, stale Millis, limit int) ([]Table, error) {
	seen, sized := s.seen(), s.sized()
	return all[Table](tx, selectTables+`WHERE `+seen.text+` AND t.state = 'active' AND `+sized.text+`
		AND NOT EXISTS (SELECT 1 FROM table_sizes WHERE table_id = t.id AND measured_at >= ?) LIMIT ?`, slices.Concat(seen.args, sized.args, []any{stale, limit})...)
}

// SaveSizes records sizes by table id, with nil for a log that could not be read. It
// leaves the memory valid.
func (s *Store) SaveSizes(ctx context.Context, sizes map[string]*int64) error {
	return s.write(ctx, 0, func(tx *Tx) error {
		for id, bytes := range sizes {
			err := tx.exec(`INSERT INTO table_sizes SELECT id, CAST(? AS BIGINT), CAST(? AS BIGINT) FROM tables WHERE id = ?
				ON CONFLICT (table_id) DO UPDATE SET bytes = excluded.bytes, measured_at = excluded.measured_at`, bytes, tx.Now(), id)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// heldBytes is about what the handover h leaves in the location that its table does not
// use. A rollback copies only what is new, and leaves the whole managed copy.
const heldBytes = `h.bytes_done + CASE WHEN h.direction = 'UNSET MANAGED' AND h.state = 'SUCCEEDED' THEN COALESCE((SELECT p.bytes_done
	FROM handovers p WHERE p.table_id = h.table_id AND p.state = 'SUCCEEDED' AND p.sequence < h.sequence ORDER BY p.sequence DESC LIMIT 1), 0) ELSE 0 END`

const isUnderway = `h.state IN ('COPYING', 'FENCING', 'SWITCHED', 'CLOSING')`

// HandoverHeld is a handover, and the bytes that are held twice while it has leftovers.
type HandoverHeld struct {
	Handover
	Held int64 `db:"held"`
}

// RecentHandovers lists those of the tables whose names contain a text: the ones under
// way, and then the newest.
func (tx *Tx) RecentHandovers(s Scope, text string, limit int) ([]HandoverHeld, error) {
	seen := s.seen()
	return all[HandoverHeld](tx, `SELECT h.*, `+heldBytes+` AS held FROM handovers h JOIN tables t ON t.id = h.table_id WHERE `+seen.text+`
		AND t.name LIKE ? ESCAPE '!' ORDER BY `+isUnderway+` DESC, h.started_at DESC LIMIT ?`, append(seen.args, containing(text), limit)...)
}

// Release is the leftovers of ended handovers that are kept until the same day.
type Release struct {
	Day    Millis `db:"due_day"`
	Tables int64  `db:"table_count"`
	Bytes  int64  `db:"bytes"`
}

// Releases sums up, by day, the leftovers of the tables whose size a scope may know.
func (tx *Tx) Releases(s Scope) ([]Release, error) {
	seen, sized := s.seen(), s.sized()
	return all[Release](tx, `SELECT h.keep_until - h.keep_until % 86400000 AS due_day, COUNT(*) AS table_count, CAST(SUM(`+heldBytes+`) AS BIGINT) AS bytes
		FROM handovers h JOIN tables t ON t.id = h.table_id WHERE `+seen.text+` AND `+sized.text+`
		AND h.has_leftovers AND NOT `+isUnderway+` GROUP BY 1`, slices.Concat(seen.args, sized.args)...)
}

// AllDroppedTables lists the tables that can be undropped and whose names contain a
// text, newest drop first.
func (tx *Tx) AllDroppedTables(text string) ([]Table, error) {
	return all[Table](tx, selectTables+`WHERE t.state <> 'active' AND t.state = 'dropped' AND t.purge_at > ?
		AND t.name LIKE ? ESCAPE '!' ORDER BY t.dropped_at DESC`, tx.Now(), containing(text))
}

// TablePage picks some of a schema's active tables.
type TablePage struct {
	// After is the name that the page follows, and Limit its size, or 0 for all.
	After string
	Limit int
	// Name, if set, keeps only the table that has it.
	Name string
	// Roles, if any, keep only the tables that one of them owns or has a grant on.
	Roles []string
}

// TablePage lists some of the active tables and views of a schema by name.
func (tx *Tx) TablePage(schemaID string, page TablePage) ([]Table, error) {
	query, args := selectTables+`WHERE t.schema_id = ? AND t.state = 'active' AND t.name > ?`, []any{schemaID, page.After}
	if page.Name != "" {
		query, args = query+` AND t.name = ?`, append(args, page.Name)
	}
	if len(page.Roles) > 0 {
		held := Scope{Roles: page.Roles}.holds("")
		query, args = query+` AND `+held.text, append(args, held.args...)
	}
	query += ` ORDER BY t.name`
	if page.Limit > 0 {
		query, args = query+` LIMIT ?`, append(args, page.Limit)
	}
	return all[Table](tx, query, args...)
}
