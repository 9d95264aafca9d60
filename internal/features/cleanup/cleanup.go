// Package cleanup is `tarn maintain`: it deletes what conversions, copies and dropped tables have
// left behind, once that is due, and finishes what others left unfinished.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/reclaim"
	"tarn/internal/core/record"
	"tarn/internal/core/tables"
	"tarn/internal/features/compat"
	"tarn/internal/features/migration"
	"tarn/internal/features/migration/convert"
	"tarn/internal/features/volumes"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Service is for admins.
type Service struct {
	Caller    *access.Caller
	Home      *access.Home
	Tables    *tables.Service
	Volumes   *volumes.Service
	Migration *migration.Service
	LateWatch *migration.LateWatch
	Converter *convert.Converter
	Copies    *compat.Refresher
	Recorder  *record.Recorder
	Rule      *reclaim.Rule
	// AuditRetention is how long audit and lineage are kept.
	AuditRetention time.Duration
}

// maintainCopies refreshes every copy, and deletes those that are due.
func (s *Service) maintainCopies(ctx context.Context, pass *reclaim.Pass, dryRun bool) (chores []tables.Chore, err error) {
	refresher := s.Copies
	var lock sync.Mutex
	err = s.Copies.EachCopied(ctx, func(table metastore.Table) (failure error) {
		if !dryRun {
			failure = refresher.Refresh(ctx, table.ID, compat.Trigger{Wait: compat.CommitWait, Early: true})
		}
		cleanups, err := refresher.Clean(ctx, pass, table.ID, dryRun)
		lock.Lock()
		defer lock.Unlock()
		for _, cleanup := range cleanups {
			chores = append(chores, cleanupChore(table, cleanup))
		}
		return errors.Join(failure, err)
	})
	return chores, err
}

// Maintain does all the cleanup that is due, or with dryRun only lists it. One
// table's failure does not stop the others.
func (s *Service) Maintain(ctx context.Context, dryRun bool) ([]tables.Chore, error) {
	if err := s.Caller.RequireAdmin(ctx, "maintain"); err != nil {
		return nil, err
	}
	recordsErr := s.maintainRecords(ctx, dryRun)
	if errors.Is(recordsErr, metastore.ErrNeedsRecovery) {
		return nil, recordsErr
	}
	var lateErr error
	if !dryRun {
		lateErr = s.LateWatch.CarryAll(ctx)
	}
	pass := s.Rule.NewPass()
	copies, copiesErr := s.maintainCopies(ctx, pass, dryRun)
	chores, cleanErr := s.cleanAfterConversions(ctx, pass, dryRun)
	chores = append(chores, copies...)
	purges, err := s.Tables.PlanPurge(ctx)
	purgedVolumes, volumesErr := s.Volumes.Purge(ctx, pass, dryRun)
	chores = append(chores, purgedVolumes...)
	failures := []error{recordsErr, lateErr, copiesErr, cleanErr, err, volumesErr}
	if !dryRun {
		failures = append(failures, s.expireEvents(ctx), s.Tables.PublishBacklogs(ctx), s.retireFences(ctx))
	}
	for _, purge := range purges {
		chore, err := s.Tables.DescribePurge(ctx, purge)
		if err == nil && dryRun {
			err = s.Tables.ApprovePurge(ctx, pass, purge)
		} else if err == nil {
			err = s.Tables.PurgeInPass(ctx, pass, purge.Table.ID, tables.IsDueForPurge)
		}
		failures = append(failures, err)
		if err == nil {
			chores = append(chores, chore)
		}
	}
	return chores, errors.Join(failures...)
}

func (s *Service) cleanAfterConversions(ctx context.Context, pass *reclaim.Pass, dryRun bool) ([]tables.Chore, error) {
	records, err := s.Migration.ListHandovers(ctx, (*metastore.Tx).HandoversWithLeftovers)
	failures := []error{err}
	var chores []tables.Chore
	visited := map[string]bool{}
	for _, record := range records {
		if visited[record.TableID] || !record.State.Underway() && !convert.IsDue(record.Handover, metastore.MillisOf(s.Caller.Now())) {
			continue
		}
		visited[record.TableID] = true
		cleanups, err := s.Converter.For(s.Caller, record.Table).Clean(ctx, pass, record.Table, dryRun)
		failures = append(failures, err)
		for _, cleanup := range cleanups {
			chores = append(chores, cleanupChore(record.Table, cleanup))
		}
	}
	return chores, errors.Join(failures...)
}

// retireFences finishes the rollbacks that left fences in their old logs.
func (s *Service) retireFences(ctx context.Context) error {
	records, err := s.Migration.ListHandovers(ctx, (*metastore.Tx).HandoversWithSpentFences)
	lacksDisk := s.Home.Meta.CheckDisk() != nil
	for _, record := range records {
		if record.Table.State != metastore.Active || lacksDisk && record.Target.IsLocal() {
			continue
		}
		err = errors.Join(err, s.Converter.For(s.Caller, record.Table).RetireFences(ctx, record.Table))
	}
	return err
}

func cleanupChore(table metastore.Table, cleanup convert.Cleanup) tables.Chore {
	chore := tables.Chore{Table: table.FullName(), What: cleanup.What, Location: cleanup.Location}
	if cleanup.Spared > 0 {
		chore.What += fmt.Sprintf(", but for %d that a shallow clone uses", cleanup.Spared)
	}
	for _, file := range cleanup.Files {
		chore.Count(file)
	}
	return chore
}

// expireEvents forgets what is older than the audit's retention.
func (s *Service) expireEvents(ctx context.Context) error {
	if err := s.Home.Journal.Flush(ctx); err != nil {
		return err
	}
	before := metastore.MillisOf(s.Caller.Now()).Add(-s.AuditRetention)
	return errors.Join(s.Home.Meta.Expire(ctx, before), s.Home.Meta.ExpireOperations(ctx, before), s.Home.Meta.ExpireBatches(ctx, before))
}

// maintainRecords comes before all other maintenance, which an older metastore must not do.
func (s *Service) maintainRecords(ctx context.Context, dryRun bool) error {
	if dryRun {
		return s.Recorder.Confirm(ctx)
	}
	return s.Recorder.Maintain(ctx)
}

// Leftovers lists, for an admin, the fenced locations that purged tables have left behind.
func (s *Service) Leftovers(ctx context.Context) ([]convert.Leftover, error) {
	if err := s.Caller.RequireAdmin(ctx, "listLeftovers"); err != nil {
		return nil, err
	}
	return s.Converter.Leftovers(ctx)
}

// DeleteLeftover deletes one for an admin, or with dryRun only says what that would delete.
func (s *Service) DeleteLeftover(ctx context.Context, at storage.Location, dryRun bool) (tables.Chore, error) {
	a := audit.On("deleteLeftover", "path", at.String(), "dry_run", strconv.FormatBool(dryRun))
	if err := s.Caller.Authorize(ctx, a, (*access.Tx).RequireAdmin); err != nil {
		return tables.Chore{}, err
	}
	cleanup, err := s.Converter.DeleteLeftover(ctx, s.Rule.NewPass(), at, dryRun)
	s.Caller.Audit(a, err)
	return cleanupChore(metastore.Table{}, cleanup), err
}
