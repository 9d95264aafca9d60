package metastore

import (
	"tarn/internal/ground/fault"
)

// Direction says which way a handover moves a table.
type Direction string

// The directions.
const (
	SetManaged   Direction = "SET MANAGED"
	UnsetManaged Direction = "UNSET MANAGED"
)

// HandoverState is how far a handover has come. Each is recorded before the
// writes that it allows.
type HandoverState string

// The states.
const (
	// Copying has not touched the source.
	Copying HandoverState = "COPYING"
	// Fencing may have fenced the source.
	Fencing HandoverState = "FENCING"
	// Switched has moved the catalog entry, and can only go forward.
	Switched HandoverState = "SWITCHED"
	// Closing has opened the target, and leaves the source readable for a moment.
	Closing   HandoverState = "CLOSING"
	Succeeded HandoverState = "SUCCEEDED"
	// Copied ends a SET MANAGED COPY, whose source was never fenced and is not the table's.
	Copied HandoverState = "COPIED"
	// Interrupted has left the table as it was, and kept its copy to resume from.
	Interrupted HandoverState = "INTERRUPTED"
	Cancelled   HandoverState = "CANCELLED"
)

// Underway reports whether a process is at work on the handover, or died at it.
func (s HandoverState) Underway() bool { return s == Copying || s == Fencing || s.Finishing() }

// Finishing reports whether the handover is past its point of no return, and not done.
func (s HandoverState) Finishing() bool { return s == Switched || s == Closing }

// Done reports whether the handover has moved its table, and ended.
func (s HandoverState) Done() bool { return s == Succeeded || s == Copied }

// Handover is one move of a table between two locations.
type Handover struct {
	ID        string        `db:"id"`
	TableID   string        `db:"table_id"`
	Sequence  int64         `db:"sequence"`
	Direction Direction     `db:"direction"`
	State     HandoverState `db:"state"`
	Principal string        `db:"principal"`
	Source    Place         `db:"source"`
	Target    Place         `db:"target"`
	// LogID is the id in the table's Delta metadata when the copy began.
	LogID string `db:"log_id"`
	// BaseVersion is the last version that the target had before, or -1.
	BaseVersion int64 `db:"base_version"`
	// Version is the one that ends the handover in both logs, once it is switched.
	Version     int64  `db:"version"`
	StartedAt   Millis `db:"started_at"`
	FencedAt    Millis `db:"fenced_at"`
	PauseMillis int64  `db:"pause_ms"`
	// HasLeftovers is true until the files that the table no longer uses are gone:
	// the source's after a success, and otherwise the copy. They stay until
	// KeepUntil, which for SET MANAGED is the rollback deadline.
	HasLeftovers bool   `db:"has_leftovers"`
	KeepUntil    Millis `db:"keep_until"`
	// CancelRequested and Progress are not written by SaveHandover.
	CancelRequested bool `db:"cancel_requested"`
	Progress
	// Note is why it stopped, or what else the user should know.
	Note string `db:"note"`
	// FencesRetired is written only by MarkFencesRetired.
	FencesRetired bool `db:"fences_retired"`
}

// Progress counts the data files of a handover.
type Progress struct {
	Files     int64 `db:"files"`
	FilesDone int64 `db:"files_done"`
	Bytes     int64 `db:"bytes"`
	BytesDone int64 `db:"bytes_done"`
}

// AllowsRollback reports whether h made its table managed and can still be undone.
func (h Handover) AllowsRollback(now Millis) bool {
	return h.Direction == SetManaged && h.State == Succeeded && h.HasLeftovers && now < h.KeepUntil
}

// HasSpentFences reports whether h is a rollback whose old log still holds the fences that it lifted.
func (h Handover) HasSpentFences() bool {
	return h.Direction == UnsetManaged && h.State == Succeeded && !h.FencesRetired
}

// Handovers lists a table's handovers, newest first.
func (tx *Tx) Handovers(tableID string) ([]Handover, error) {
	return all[Handover](tx, `SELECT * FROM handovers WHERE table_id = ? ORDER BY sequence DESC`, tableID)
}

// LastHandover returns a table's newest handover, or the zero value.
func (tx *Tx) LastHandover(tableID string) (Handover, error) {
	last, _, err := first[Handover](tx, `SELECT * FROM handovers WHERE table_id = ? ORDER BY sequence DESC`, tableID)
	return last, err
}

// AllHandovers lists the handovers of all tables, oldest first.
func (tx *Tx) AllHandovers() ([]Handover, error) {
	return all[Handover](tx, `SELECT * FROM handovers ORDER BY started_at, sequence`)
}

// HandoversWithLeftovers lists those that are under way or have files to clean up.
func (tx *Tx) HandoversWithLeftovers() ([]Handover, error) {
	return all[Handover](tx, `SELECT * FROM handovers WHERE has_leftovers ORDER BY keep_until, sequence`)
}

// UnderwayHandovers lists those that a process is at work on, or died at.
func (tx *Tx) UnderwayHandovers() ([]Handover, error) {
	return all[Handover](tx, `SELECT * FROM handovers WHERE has_leftovers AND state IN (?, ?, ?, ?)`, Copying, Fencing, Switched, Closing)
}

// SwitchedHandovers lists those that have moved their table and not yet closed its source.
func (tx *Tx) SwitchedHandovers() ([]Handover, error) {
	return all[Handover](tx, `SELECT * FROM handovers WHERE has_leftovers AND state = ?`, Switched)
}

// HandoversWithSpentFences lists those for which HasSpentFences is true.
func (tx *Tx) HandoversWithSpentFences() ([]Handover, error) {
	return all[Handover](tx, `SELECT * FROM handovers WHERE direction = 'UNSET MANAGED' AND state = 'SUCCEEDED' AND NOT fences_retired`)
}

// MarkFencesRetired records that a rollback's old log no longer holds its fences.
func (tx *Tx) MarkFencesRetired(id string) error {
	return tx.exec(`UPDATE handovers SET fences_retired = TRUE WHERE id = ?`, id)
}

// SaveHandover creates or changes a handover.
func (tx *Tx) SaveHandover(h Handover) error {
	tx.noteProgress(h.TableID)
	return tx.execNamed(`INSERT INTO handovers VALUES (:id, :table_id, :sequence, :direction, :state, :principal, :source, :target,
		:log_id, :base_version, :version, :started_at, :fenced_at, :pause_ms, :keep_until, :has_leftovers, FALSE, 0, 0, 0, 0, :note, FALSE)
		ON CONFLICT (id) DO UPDATE SET state = :state, principal = :principal, log_id = :log_id, base_version = :base_version, version = :version, fenced_at = :fenced_at,
		pause_ms = :pause_ms, keep_until = :keep_until, has_leftovers = :has_leftovers, note = :note`, h)
}

// SaveProgress records how much of a handover's copy is done.
func (tx *Tx) SaveProgress(id string, p Progress) error {
	return tx.updateHandover(`files = ?, files_done = ?, bytes = ?, bytes_done = ?`, p.Files, p.FilesDone, p.Bytes, p.BytesDone, id)
}

// RequestCancel asks the process that runs a handover to stop, or takes that back.
func (tx *Tx) RequestCancel(id string, requested bool) error {
	return tx.updateHandover(`cancel_requested = ?`, requested, id)
}

// updateHandover takes the values of some assignments, and then the handover's id.
func (tx *Tx) updateHandover(assignments string, args ...any) error {
	tableIDs, err := all[string](tx, `UPDATE handovers SET `+assignments+` WHERE id = ? RETURNING table_id`, args...)
	for _, id := range tableIDs {
		tx.noteProgress(id)
	}
	return err
}

// DeleteHandovers forgets the handovers of a table.
func (tx *Tx) DeleteHandovers(tableID string) error {
	tx.noteProgress(tableID)
	return tx.exec(`DELETE FROM handovers WHERE table_id = ?`, tableID)
}

// HandoversFencedSince lists those that have succeeded, and set their fence at a time or later.
func (tx *Tx) HandoversFencedSince(since Millis) ([]Handover, error) {
	return all[Handover](tx, `SELECT * FROM handovers WHERE state = ? AND fenced_at >= ? ORDER BY fenced_at`, Succeeded, since)
}

// ErrConversionInProgress reports a table that is being converted or rolled back.
var ErrConversionInProgress = fault.Class{Name: "CONVERSION_IN_PROGRESS", State: "55006"}

// LastSuccess returns the newest of a table's handovers that succeeded, if any did.
func LastSuccess(newestFirst []Handover) (Handover, bool) {
	for _, h := range newestFirst {
		if h.State == Succeeded {
			return h, true
		}
	}
	return Handover{}, false
}

// SettledConversion returns a table's last handover that succeeded, if any, and refuses
// a table that is being converted.
func (tx *Tx) SettledConversion(table Table) (Handover, error) {
	handovers, err := tx.Handovers(table.ID)
	if len(handovers) > 0 && handovers[0].State.Underway() {
		return Handover{}, ErrConversionInProgress.New("%s is being converted; wait for that, or stop it with `tarn conversions cancel %[1]s`", table.FullName())
	}
	converted, _ := LastSuccess(handovers)
	return converted, err
}
