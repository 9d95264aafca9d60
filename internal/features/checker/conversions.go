package checker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/core/late"
	"tarn/internal/features/migration/convert"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// SourceProperty is set to false on a table whose source, after SET MANAGED COPY, may go its own way.
const SourceProperty = "tarn.checkCopySource"

// arrival returns the handover that brought the table to where it is.
func (e *examination) arrival() (metastore.Handover, bool) {
	i := slices.IndexFunc(e.handovers, func(h metastore.Handover) bool { return h.State.Done() })
	if i < 0 {
		return metastore.Handover{}, false
	}
	return e.handovers[i], true
}

func (e *examination) logAt(at metastore.Place) *delta.Log {
	return delta.NewLog(e.log.Store(), at.Location, e.log.Now)
}

// checkOwnFence explains a fence at the location where the catalog has the table.
func (e *examination) checkOwnFence(ctx context.Context, table *delta.Snapshot) error {
	fence, fenced := table.Redirect()
	if !fenced {
		return nil
	}
	if last := e.lastHandover(); last.ID != "" && fence.Owner == last.ID {
		return e.checkAbandoned(ctx, last)
	}
	at := table.Log.Root()
	repair := "use the table in the catalog that moved it, and here " + e.dropRepair()
	if managed, _, isManaged := strings.Cut(fence.Destination, "/"+metastore.HomeStorage(at).Name()+"/"); isManaged && fence.Owner != "" {
		repair = fmt.Sprintf("if this metastore is older than that move, run `tarn recover %s`; if the table is gone from there, `tarn recover %s`; otherwise %s", managed, at, repair)
	}
	e.report(MovedAway, at, fmt.Sprintf("is fenced by a move to %s, of which this catalog has no record", fence.Destination), repair)
	return nil
}

// checkAbandoned reports a handover that keeps writers out, if no process is at work on it.
func (e *examination) checkAbandoned(ctx context.Context, h metastore.Handover) error {
	_, release, err := e.Meta.TryLease(ctx, e.table.ID)
	if release == nil {
		return err
	}
	defer release()
	// It may have ended just before the lease was taken.
	if err := e.readRecords(ctx); err != nil || e.lastHandover() != h {
		return err
	}
	e.report(AbandonedConversion, h.Source.Location, fmt.Sprintf("was left behind a fence by a %s whose process has stopped", h.Direction),
		fmt.Sprintf("run any statement on the table, such as DESCRIBE DETAIL %s", e.quotedName()))
	return nil
}

// checkConversions looks at the location that the table last left.
func (e *examination) checkConversions(ctx context.Context, table *delta.Snapshot) error {
	h, moved := e.arrival()
	now := metastore.MillisOf(e.log.Now())
	switch {
	case !moved:
		return nil
	case h.State == metastore.Copied:
		return e.checkCopySource(ctx, table, h)
	case h.Direction == metastore.UnsetManaged && (!h.HasLeftovers || convert.IsDue(h, now)):
		return nil // A cleanup takes the log too.
	}
	left, err := e.openLeft(ctx, h)
	isCompatCopy := slices.ContainsFunc(e.copies, func(m metastore.CompatCopy) bool { return m.Location == h.Source })
	if left == nil || isCompatCopy || !h.AllowsRollback(now) {
		return err
	}
	return e.checkCopy(ctx, left)
}

// openLeft returns the log that a handover left, if it is still there and its fence holds.
func (e *examination) openLeft(ctx context.Context, h metastore.Handover) (*delta.Snapshot, error) {
	log := e.logAt(h.Source)
	listing, err := log.List(ctx, 0)
	if err != nil || len(listing.Commits) == 0 || listing.Commits[0].Version > h.Version {
		return nil, err // It has been deleted by hand, and may have been started anew as a copy.
	}
	converter := *e.Converter
	converter.Store = log.Store()
	left, breach, err := converter.OpenLeft(ctx, h)
	if breach == "" {
		return left, e.reportIfDamaged(log, err)
	}
	if !h.HasLeftovers && converter.IsVacated(ctx, h) {
		return nil, nil
	}
	if isLate, err := converter.HasLateCommits(ctx, e.table.ID, h.FencedAt); isLate || err != nil {
		if isLate {
			e.report(LateCommit, h.Source.Location, breach, carryRepair)
		}
		return nil, err
	}
	e.report(BrokenFence, h.Source.Location, breach+", so rows written there are not in the table, and it cannot be rolled back",
		"stop that writer, and add its rows to the table; then delete its commits from that log or, if one has replaced the fence, the whole directory")
	return nil, nil
}

// checkCopy verifies a copy by itself and, if asked to, against the table.
func (e *examination) checkCopy(ctx context.Context, copied *delta.Snapshot) error {
	err := e.checkLogAndFiles(ctx, copied, []storage.Location{e.table.Location.Location})
	if err != nil || !e.Deep {
		return err
	}
	return e.reportIfDamaged(copied.Log, e.compareWithTable(ctx, copied))
}

// checkCopySource finds rows that were written to the source of a SET MANAGED COPY after it.
func (e *examination) checkCopySource(ctx context.Context, table *delta.Snapshot, h metastore.Handover) error {
	if strings.EqualFold(table.Metadata.Configuration[SourceProperty], "false") {
		return nil
	}
	source := e.logAt(h.Source)
	listing, err := source.List(ctx, h.Version+1)
	if err != nil {
		return fmt.Errorf("cannot list the source that the table was copied from: %w; if it is gone for good, set the table's property '%s' to 'false'", err, SourceProperty)
	}
	for version := h.Version + 1; version <= listing.Latest(); version++ {
		actions, err := source.ReadCommit(ctx, version)
		cleanedUp := errors.Is(err, storage.ErrNotFound)
		if err != nil && !cleanedUp {
			return err
		}
		if cleanedUp || slices.ContainsFunc(actions, delta.Action.ChangesRows) {
			e.report(SourceMovedOn, h.Source.Location, fmt.Sprintf("was copied at version %d, and has been written to since, up to version %d", h.Version, listing.Latest()),
				fmt.Sprintf("point its writers at the table, and MERGE in what they wrote; then run ALTER TABLE %s SET TBLPROPERTIES ('%s' = 'false')", e.quotedName(), SourceProperty))
			break
		}
	}
	return nil
}

const carryRepair = "run `tarn maintain`, which gives the table both commits"

// checkLateCommits reports a write that was acknowledged, and that the table has not taken in.
func (e *examination) checkLateCommits(ctx context.Context, table *delta.Snapshot) error {
	err := late.Check(ctx, table)
	if errors.Is(err, late.ErrNotCarried) {
		e.report(LateCommit, table.LateCommits()[0].Location, err.Error(), "see to that write, and run `tarn maintain`")
		return nil
	}
	if err != nil {
		return err
	}
	return e.Meta.View(ctx, func(tx *metastore.Tx) error {
		overwritten, err := late.Overwritten(tx, table)
		for _, own := range overwritten {
			e.report(LateCommit, table.Log.CommitLocation(own.Version), "was Tarn's commit, and has been overwritten", carryRepair)
		}
		return err
	})
}
