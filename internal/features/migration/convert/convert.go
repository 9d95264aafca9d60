// Package convert hands a live table over from one location to another: SET
// MANAGED, and the same procedure in reverse for UNSET MANAGED.
//
// docs/conversion.md states the invariants and the order of writes.
package convert

import (
	"context"
	"sync"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/late"
	"tarn/internal/core/reclaim"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// The default lifetimes of what a handover leaves behind.
const (
	DefaultRollbackWindow      = 14 * 24 * time.Hour
	DefaultRolledBackRetention = 7 * 24 * time.Hour
	// interruptedRetention is how long an unfinished copy waits to be resumed.
	interruptedRetention = 14 * 24 * time.Hour
	// HandoutGrace is how long a client that was given a location has to open it.
	HandoutGrace = 3 * time.Second
	// SparkGrace is how long Spark has to finish a write that it has committed. It reads the
	// log again, and reports the write as failed if that is closed or its commit is gone.
	SparkGrace = 5 * time.Second
)

// Metastore is the part of the metastore that handovers use.
type Metastore interface {
	View(ctx context.Context, read func(*metastore.Tx) error) error
	Update(ctx context.Context, write func(*metastore.Tx) error) error
	TryLease(ctx context.Context, name string) (held context.Context, release func(), err error)
	LastHandout(at storage.Location) (metastore.Millis, error)
}

// Converter runs handovers, and recovers and cleans up after them.
type Converter struct {
	Meta     Metastore
	Recorder Recorder
	Store    storage.Store
	Now      func() time.Time
	// Rule is asked before any leftovers are deleted.
	Rule *reclaim.Rule
	// TableLog opens a table where it is now, to commit to it.
	TableLog func(metastore.Table) *delta.Log
	// Own has Tarn's recent commits, and Carried is told of each late commit that a table takes in.
	Own     late.Own
	Carried func(table metastore.Table, version int64)
	// Copiers, if set, shares large copies.
	Copiers replicate.Copiers
	// Probed, if set, remembers the directories of managed tables on disk that have passed the probe.
	Probed *sync.Map
	// RollbackWindow is how long SET MANAGED can be undone, and RolledBackRetention
	// how long the managed copy stays after that is done.
	RollbackWindow, RolledBackRetention time.Duration
}

// Request asks for a handover.
type Request struct {
	Table     metastore.Table
	Direction metastore.Direction
	Principal string
	Placement Placement
	// TruncateUniformHistory accepts that Iceberg metadata does not move.
	TruncateUniformHistory bool
	// KeepsReadable, if set, is asked in the transaction that switches whether the source
	// stays open to readers, as a copy that is to follow the table.
	KeepsReadable func(*metastore.Tx) (bool, error)
	// MayRead vets each file that the log names outside the table's location.
	MayRead func(storage.Location) error
	// Wanted, if set, is asked in the transaction that switches, and stops that with its error.
	Wanted func(*metastore.Tx) error
	// Opened may be a recent snapshot of the table, to save reading its log again.
	Opened *delta.Snapshot
	// Progress may be nil.
	Progress *Progress
	// copyOnly is set by Copy.
	copyOnly bool
}

// Result describes a handover that has succeeded.
type Result struct {
	metastore.Handover
	// FilesCopied and BytesCopied count the data that this run copied.
	FilesCopied, BytesCopied int64
	Duration                 time.Duration
}

func (c *Converter) log(at metastore.Place) *delta.Log {
	return delta.NewLog(c.Store, at.Location, c.Now)
}

func (c *Converter) now() metastore.Millis { return metastore.MillisOf(c.Now()) }

func (c *Converter) save(ctx context.Context, h metastore.Handover) error {
	return c.Meta.Update(ctx, func(tx *metastore.Tx) error { return tx.SaveHandover(h) })
}

func (c *Converter) last(ctx context.Context, tableID string) (metastore.Handover, error) {
	return metastore.Find(ctx, c.Meta.View, func(tx *metastore.Tx) (metastore.Handover, error) { return tx.LastHandover(tableID) })
}

// history is a table as it is now, with its handovers, newest first.
type history struct {
	table     metastore.Table
	handovers []metastore.Handover
}

func (c *Converter) history(ctx context.Context, tableID string) (h history, err error) {
	err = c.Meta.View(ctx, func(tx *metastore.Tx) error {
		if h.table, err = tx.TableByID(tableID); err == nil {
			h.handovers, err = tx.Handovers(tableID)
		}
		return err
	})
	return h, err
}

// For returns a converter that follows no link out of a table for a confined caller. It is a
// copy, and may be changed.
func (c *Converter) For(caller *access.Caller, table metastore.Table) *Converter {
	own := *c
	if caller.Confined() {
		own.Store = caller.LinkGuard(table.Location.Location)
	}
	return &own
}

// SettleFor is Settle by the converter that For returns.
func (c *Converter) SettleFor(ctx context.Context, caller *access.Caller, table metastore.Table, wait bool) error {
	return c.For(caller, table).Settle(ctx, table, wait)
}

// lease takes a table's lease, waiting a while for whoever has it.
func (c *Converter) lease(ctx context.Context, table metastore.Table, patience time.Duration) (held context.Context, release func(), err error) {
	held, release, err = metastore.AwaitLease(ctx, c.Meta, table.ID, patience)
	if err == nil && release == nil {
		err = metastore.ErrConversionInProgress.New("another process is converting %s or cleaning up after it; watch it with `tarn conversions`, or stop it with `tarn conversions cancel %[1]s`", table.FullName())
	}
	return held, release, err
}
