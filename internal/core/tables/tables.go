// Package tables opens tables for a caller, and commits to them. It follows a table through its
// conversions, ratifies its catalog commits, and purges it in the end.
package tables

import (
	"context"
	"sync/atomic"

	"tarn/internal/core/access"
	"tarn/internal/core/late"
	"tarn/internal/core/reclaim"
	"tarn/internal/core/record"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Service opens tables, and writes to them, for one caller. Its methods that return another Service leave it unchanged.
type Service struct {
	Caller   *access.Caller
	Home     *access.Home
	Recorder *record.Recorder
	// Rule is asked before any file of a table is deleted.
	Rule *reclaim.Rule
	// Own remembers Tarn's recent commits on S3, where another writer can overwrite them.
	Own late.Own
	// Writes counts the writes to tables that have ended in this process, so that a Mark knows when to look again.
	Writes *atomic.Int64

	// These features have a part in some operations.
	Conversions Conversions
	Copies      Copies
	Partitions  Partitions

	exemption access.Exemption
	// pin and transaction are nil unless Pinned or In has set them.
	pin         *pin
	transaction *Transaction
	// trail is nil unless Along has set it.
	trail *delta.Trail
}

// Conversions is what opening and purging a table need of the converter that moves it.
type Conversions interface {
	// SettleFor finishes or undoes a conversion whose process has died. With wait, it also waits
	// for a live one to end its write pause.
	SettleFor(ctx context.Context, caller *access.Caller, table metastore.Table, wait bool) error
	// HasLateCommits reports whether a commit has landed on a fence that a table has had since a time.
	HasLateCommits(ctx context.Context, tableID string, since metastore.Millis) (bool, error)
	// CarryLate gives a table the commits that were acknowledged and are not in its log.
	CarryLate(context.Context, metastore.Table) error
	// IsVacated reports whether nothing is left at the location that a table was converted from.
	IsVacated(context.Context, metastore.Handover) bool
	// ApprovePurge refuses to delete a directory of a dropped table if anything may still need it.
	ApprovePurge(ctx context.Context, pass *reclaim.Pass, table metastore.Table, dir storage.Location) error
}

// Copies keeps the copies of tables that are in Compatibility Mode in step with them.
type Copies interface {
	// AfterCommit is called after a write outside a transaction, even one that failed.
	AfterCommit(context.Context, metastore.Table)
	// AfterOpen is called when a table is opened for reading outside a transaction. Another engine may have committed.
	AfterOpen(context.Context, Table)
}

// Partitions asks other metastores about their tables.
type Partitions interface {
	// Directories returns those of the partitions of a foreign table.
	Directories(context.Context, metastore.Table) (map[string]bool, error)
}

// As returns the service for another caller, in the same statement.
func (s *Service) As(caller *access.Caller) *Service {
	other := *s
	other.Caller, other.exemption = caller, 0
	return &other
}
