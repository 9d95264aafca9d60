package compat

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tarn/internal/core/tables"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
)

// How long a statement waits for another process to finish with a table's copy.
const (
	// CommitWait is short, as a process that takes longer looks for new commits when it is done.
	CommitWait = 5 * time.Second
	CopyWait   = time.Minute
)

// RefreshOrWarn only warns of a failure, as what it follows is committed.
func (rf *Refresher) RefreshOrWarn(ctx context.Context, table metastore.Table, trigger Trigger) {
	if table.ID == "" {
		return
	}
	if err := rf.Refresh(ctx, table.ID, trigger); err != nil && !errors.Is(err, ErrBusy) {
		slog.WarnContext(ctx, "the table is changed, but its copy in Compatibility Mode is not", "error", err)
	}
}

// AfterCommit is called after a write outside a transaction, even one that failed.
func (rf *Refresher) AfterCommit(ctx context.Context, table metastore.Table) {
	rf.RefreshOrWarn(ctx, table, Trigger{Wait: CommitWait})
}

// AfterOpen is called when a table is opened for reading outside a transaction. Another engine may have committed.
func (rf *Refresher) AfterOpen(ctx context.Context, table tables.Table) {
	if table.Entry.ID != "" && rf.Lags(ctx, table.Entry, table.Snapshot.State) {
		rf.RefreshOrWarn(ctx, table.Entry, Trigger{})
	}
}

// AfterExposureChange closes or opens the copy of a table that has been dropped or protected, or is no longer.
func (rf *Refresher) AfterExposureChange(ctx context.Context, tableID string) error {
	if err := rf.Refresh(ctx, tableID, Trigger{Wait: CopyWait, Early: true}); err != nil {
		return ErrNotRefreshed.New("the change is made, but not to the table's copy in Compatibility Mode: %w", err)
	}
	return nil
}

// RefreshAll brings the copies of Compatibility Mode up to date with outside commits,
// where their refresh intervals have passed.
func (rf *Refresher) RefreshAll(ctx context.Context) error {
	return rf.EachCopied(ctx, func(table metastore.Table) error {
		return fault.Ignore(rf.Refresh(ctx, table.ID, Trigger{}), ErrBusy)
	})
}

// WatchInterval is how often a process that keeps running is to call what Watch returns.
const WatchInterval = time.Second

// Watch returns a cheap RefreshAll, which acts once on each commit that a copy
// awaits. Failures, outages and refresh intervals are left to RefreshAll.
func (rf *Refresher) Watch() func(context.Context) error {
	var tried sync.Map
	return func(ctx context.Context) error {
		return rf.EachCopied(ctx, func(table metastore.Table) error {
			version, awaited := rf.Awaited(ctx, table)
			if last, _ := tried.Load(table.ID); !awaited || last == version {
				return nil
			}
			err := rf.Refresh(ctx, table.ID, Trigger{})
			if errors.Is(err, ErrBusy) {
				return nil
			}
			tried.Store(table.ID, version)
			return err
		})
	}
}

// EachCopied works on the tables that have copies, several at once. It leaves what is on a
// disk that this machine lacks to the machine that has it.
func (rf *Refresher) EachCopied(ctx context.Context, do func(metastore.Table) error) error {
	copied, err := metastore.Find(ctx, rf.Meta.View, func(tx *metastore.Tx) ([]metastore.Table, error) {
		return copiedTables(tx, rf.Meta.CheckDisk() == nil)
	})
	return errors.Join(err, parallel.All(copied, do))
}

func copiedTables(tx *metastore.Tx, onDiskToo bool) ([]metastore.Table, error) {
	ids, err := tx.TablesWithCompatCopies()
	if err != nil {
		return nil, err
	}
	var copied []metastore.Table
	for _, id := range ids {
		// The record of a purged table is to be forgotten.
		table, _ := tx.TableByID(id)
		table.ID = id
		copies, err := tx.CompatCopies(id)
		if err != nil {
			return copied, err
		}
		onDisk := table.Location.IsLocal() || slices.ContainsFunc(copies, func(m metastore.CompatCopy) bool { return m.Location.IsLocal() })
		if onDiskToo || !onDisk {
			copied = append(copied, table)
		}
	}
	return copied, nil
}
