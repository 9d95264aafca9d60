package tables

import (
	"context"
	"errors"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/ratify"
	"tarn/internal/ground/storage"
)

// ErrOptInTooEarly reports an opt-in to catalog commits that would prevent a rollback.
var ErrOptInTooEarly = fault.Class{Name: "CANNOT_ENABLE_CATALOG_MANAGED_IN_ROLLBACK_WINDOW", State: "55000"}

// stagedRetention outlasts any reader or transaction that may hold a staged commit.
const stagedRetention = metastore.InstantRetention + 24*time.Hour

// Log returns the log of a table that the caller has been authorized for.
func (s *Service) Log(entry metastore.Table) *delta.Log {
	log := s.Own.Watched(entry.ID, s.Caller.LogAt(entry.Location.Location))
	access.Lend(log.Store(), entry.Definition.CloneSourceLocations())
	if entry.Type != metastore.Managed {
		return log
	}
	return log.WithCatalog(ratifier{tables: s, table: entry})
}

// ratifier is the metastore as the delta.Catalog of a managed table.
type ratifier struct {
	tables *Service
	table  metastore.Table
}

func (r ratifier) TableID() string { return r.table.ID }

func (r ratifier) Ratified(ctx context.Context) (*ratify.State, error) {
	return access.Read(ctx, r.tables.Home.Admin(), func(all *access.Tx) (*ratify.State, error) { return all.Unchecked.Ratified(r.table.ID) })
}

func (r ratifier) Admit(ctx context.Context) error {
	return r.tables.Home.Meta.View(ctx, func(tx *metastore.Tx) error {
		converted, err := tx.SettledConversion(r.table)
		if converted.AllowsRollback(tx.Now()) {
			return ErrOptInTooEarly.New("the conversion of %s can be rolled back until %s, and an external table cannot be catalog-managed; add the feature after that, or to a DEEP CLONE of the table",
				r.table.FullName(), converted.KeepUntil.Time().Format(time.RFC3339))
		}
		return err
	})
}

func (r ratifier) Enroll(ctx context.Context, version, timestamp int64) error {
	return r.tables.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error { return tx.Enroll(r.table.ID, version, timestamp) })
}

func (r ratifier) Release(ctx context.Context, version int64) error {
	return r.tables.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error { return tx.Unenroll(r.table.ID, version) })
}

func (r ratifier) Published(ctx context.Context, version int64) error {
	return r.tables.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error { return tx.NotePublished(r.table.ID, version) })
}

func (r ratifier) Ratify(ctx context.Context, bids []ratify.Bid) (bool, error) {
	r.tables.pin.release()
	return r.tables.Ratify(ctx, bids, func(*metastore.Tx) error { return nil })
}

// Ratify accepts staged commits as their tables' next versions, and calls onRatified in the same
// transaction. If that fails at its very end, Ratify looks up whether it was applied.
func (s *Service) Ratify(ctx context.Context, bids []ratify.Bid, onRatified func(*metastore.Tx) error) (won bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
	defer cancel()
	err = s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error {
		granted, err := tx.Ratify(bids)
		if granted {
			err = onRatified(tx)
		}
		won = granted && err == nil
		return err
	})
	if err == nil || !won {
		return won, err
	}
	for _, bid := range bids {
		if bid.Commit == nil {
			continue
		}
		if applied, _ := s.IsRatified(ctx, bid.TableID, *bid.Commit); applied {
			return true, nil
		}
	}
	return false, delta.ErrCommitStateUnknown.New("the commit may or may not have been ratified: %w; look at the table's history before trying again", err)
}

// IsRatified reports whether the catalog has accepted a staged commit as a version of a table.
func (s *Service) IsRatified(ctx context.Context, tableID string, commit ratify.StagedCommit) (bool, error) {
	return access.ReadUnchecked(ctx, s.Caller, func(tx *metastore.Tx) (bool, error) { return tx.IsRatified(tableID, commit) })
}

// PublishBacklogs publishes the commits that writers have left unpublished. As a writer
// may have put a link in place of one, it reads nothing outside the table.
func (s *Service) PublishBacklogs(ctx context.Context) error {
	tables, err := access.ReadUnchecked(ctx, s.Caller, (*metastore.Tx).TablesWithUnpublished)
	failures := []error{err}
	for _, table := range tables {
		failures = append(failures, s.As(s.Home.Maintainer(table.Owner)).Log(table).PublishAll(ctx))
	}
	return errors.Join(failures...)
}

// WithSpentCommits adds to a vacuum's plan the staged commits that nobody needs.
func (s *Service) WithSpentCommits(ctx context.Context, table Table, plan []storage.Object) ([]storage.Object, error) {
	spent, err := table.Snapshot.SpentStagedCommits(ctx, s.Caller.Now().Add(-stagedRetention))
	return append(plan, spent...), err
}

// isLatestRatified reports whether a catalog-managed table has no later version.
func (s *Service) isLatestRatified(ctx context.Context, entry metastore.Table, version int64) bool {
	ratified, err := ratifier{tables: s, table: entry}.Ratified(ctx)
	return err == nil && ratified != nil && ratified.Latest == version
}

// AcceptLog brings a metastore that is older than a table's log up to date with it, as
// after a restore. It does nothing to any other table.
func (s *Service) AcceptLog(ctx context.Context, ref access.Ref) error {
	if _, err := s.Inspect(ctx, ref); !errors.Is(err, delta.ErrCatalogBehind) {
		return err
	}
	a := ref.Action("acceptTableLog")
	entry, err := access.ReadAudited(ctx, s.Caller, a, func(tx *access.Tx) (metastore.Table, error) {
		return tx.RegisteredTable(ref, metastore.Manage)
	})
	if err != nil {
		return err
	}
	known, err := ratifier{tables: s, table: entry}.Ratified(ctx)
	if err != nil || known == nil {
		return err
	}
	version, err := s.Log(entry).LastPublished(ctx, known.Latest)
	if err != nil || version == known.Latest {
		return err
	}
	return s.Caller.Change(ctx, a, func(tx *access.Tx) error {
		if err := tx.Unchecked.Unenroll(entry.ID, known.Latest); err != nil {
			return err
		}
		return tx.Unchecked.Enroll(entry.ID, version, int64(tx.Now()))
	})
}
