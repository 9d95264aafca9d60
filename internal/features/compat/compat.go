// Package compat keeps the read-only copies of Compatibility Mode current, or closed.
//
// docs/compatibility.md states the rules. The metastore says where a copy may be: a
// table's properties, which any of its writers can set, can only switch it off.
package compat

import (
	"context"
	"errors"
	"slices"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Failures to keep a copy.
var (
	ErrNotRefreshed = fault.Class{Name: "COMPATIBILITY_COPY_NOT_REFRESHED", State: "55000"}
	ErrBusy         = fault.Class{Name: "COMPATIBILITY_COPY_BUSY", State: "55006"}
)

// Refresher looks after the copies of all tables.
type Refresher struct {
	Meta *metastore.Store
	Now  func() time.Time
	// Open returns a table's log, whose store also reaches its copies, and what vets the
	// files that the log names outside the table.
	Open func(context.Context, metastore.Table) (*delta.Log, func(storage.Location) error)
}

// copiedTable is a table with all that bears on its copies.
type copiedTable struct {
	table     metastore.Table
	handovers []metastore.Handover
	// copies are at locations that the table holds, and orphans are not.
	copies, orphans []metastore.CompatCopy
}

func load(tx *metastore.Tx, tableID string) (s copiedTable, err error) {
	copies, err := tx.CompatCopies(tableID)
	if err != nil || len(copies) == 0 {
		return s, err
	}
	if s.table, err = tx.TableByID(tableID); errors.Is(err, metastore.ErrTableNotFound) {
		return copiedTable{orphans: copies}, nil
	}
	if err == nil {
		s.handovers, err = tx.Handovers(tableID)
	}
	for i := 0; i < len(copies) && err == nil; i++ {
		var claim metastore.Claim
		m := copies[i]
		// A dropped external table lets go of its own location.
		if claim, _, err = tx.TableClaimOver(m.Location.Location); claim.OwnerID == tableID && claim.Location == m.Location || s.isAt(m) {
			s.copies = append(s.copies, m)
		} else {
			s.orphans = append(s.orphans, m)
		}
	}
	return s, err
}

func (rf *Refresher) load(ctx context.Context, tableID string) (copiedTable, error) {
	return metastore.Find(ctx, rf.Meta.ViewCached, func(tx *metastore.Tx) (copiedTable, error) { return load(tx, tableID) })
}

// mayBeRead reports whether the table's rows may be offered by path.
func (s copiedTable) mayBeRead() bool {
	return s.table.State == metastore.Active && !s.table.Policy.Protects()
}

// isAt reports whether the table itself is where a copy is to be once it has moved.
func (s copiedTable) isAt(m metastore.CompatCopy) bool { return s.table.Location == m.Location }

// isSpent reports whether a rollback has brought the table back to where its copy was.
// What was asked for has then been served, and does not carry over to the next conversion.
func (s copiedTable) isSpent(m metastore.CompatCopy) bool { return s.isAt(m) && m.LogID != "" }

// leftFrom returns the conversion that took the table from a copy's location, if one did.
func (s copiedTable) leftFrom(m metastore.CompatCopy) (metastore.Handover, bool) {
	converted, _ := metastore.LastSuccess(s.handovers)
	return converted, converted.Direction == metastore.SetManaged && converted.Source == m.Location
}

func (s copiedTable) lastHandover() metastore.Handover {
	if len(s.handovers) == 0 {
		return metastore.Handover{}
	}
	return s.handovers[0]
}

// Exposure says, of each table that has copies, whether they may be read.
func (*Refresher) Exposure(tx *metastore.Tx) (map[string]bool, error) {
	ids, err := tx.TablesWithCompatCopies()
	exposure := map[string]bool{}
	for i := 0; i < len(ids) && err == nil; i++ {
		var s copiedTable
		s, err = load(tx, ids[i])
		exposure[ids[i]] = s.mayBeRead()
	}
	return exposure, err
}

// Start records a copy, claims its location and ends the table's other copies. An empty
// setting has the properties set once the table has moved away from there.
func Start(tx *metastore.Tx, tableID string, at storage.Location, setting, principal string) error {
	s, err := load(tx, tableID)
	started := metastore.CompatCopy{TableID: tableID, Location: metastore.Place{Location: at}, Version: -1}
	for _, m := range slices.Concat(s.copies, s.orphans) {
		if s.isSpent(m) {
			err = errors.Join(err, tx.DeleteCompatCopy(m))
		} else if m.Location == started.Location {
			started = m
		} else if m.EndedAt == 0 && setting != "" {
			// It counts as readable until it is seen not to be.
			m.EndedAt, m.Readable = tx.Now(), true
			err = errors.Join(err, tx.SaveCompatCopy(m))
		} else if m.EndedAt == 0 {
			return fault.ErrInvalid.New("the table is in Compatibility Mode at %s, and can have one copy; switch that off, or leave out --keep-path-readable", m.Location)
		}
	}
	started.Setting, started.Principal, started.EndedAt, started.RefreshedAt = setting, principal, 0, 0
	if err == nil {
		err = tx.Claim(tableID, metastore.ExternalTableClaim, at)
	}
	if err != nil {
		return err
	}
	return tx.SaveCompatCopy(started)
}

// KeepsPath decides, in the transaction that switches a table, whether the location that it
// leaves stays readable. Either this conversion has asked for that, or a statement has since
// the table came there. What an earlier conversion asked for is forgotten.
func KeepsPath(tx *metastore.Tx, tableID string, asked bool) (bool, error) {
	s, err := load(tx, tableID)
	i := slices.IndexFunc(s.copies, s.isAt)
	if err != nil || i < 0 {
		return false, err
	}
	m := s.copies[i]
	if s.isSpent(m) || m.EndedAt != 0 || m.Setting == "" && !asked {
		return false, tx.DeleteCompatCopy(m)
	}
	return s.mayBeRead(), nil
}

// Hold takes the right to write to a table's copies, waiting a while for whoever has it.
func (rf *Refresher) Hold(ctx context.Context, table metastore.Table, patience time.Duration) (context.Context, func(), error) {
	held, release, err := metastore.AwaitLease(ctx, rf.Meta, "mirror "+table.ID, patience)
	if err == nil && release == nil {
		err = ErrBusy.New("another process is still writing the read-only copy of %s; let it finish, and then run `tarn maintain`", table.FullName())
	}
	return held, release, err
}

func (rf *Refresher) now() metastore.Millis { return metastore.MillisOf(rf.Now()) }
