// Package recovery backs the metastore up, and brings it back from what storage holds.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/record"
	"tarn/internal/core/tables"
	"tarn/internal/features/compat"
	"tarn/internal/features/migration"
	"tarn/internal/features/migration/convert"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Service is for admins.
type Service struct {
	Caller    *access.Caller
	Home      *access.Home
	Tables    *tables.Service
	Migration *migration.Service
	Converter *convert.Converter
	Copies    *compat.Refresher
	Recorder  *record.Recorder
	// AsAdmin returns the service of the caller that may do anything. A recovery may remove the rights of any other.
	AsAdmin func() *Service
}

// Recover brings an empty or older metastore up to what some managed locations,
// and those that it knows, have recorded. It reopens a location that is the old path of a
// table whose managed copy is gone. It fails if it cannot read a location that it knows,
// unless it is to go on without that one. It is for admins.
func (s *Service) Recover(ctx context.Context, locations []storage.Location, dryRun bool, without ...storage.Location) (steps []record.Step, err error) {
	a := audit.On("recoverMetastore", "dry_run", strconv.FormatBool(dryRun))
	err = s.Caller.Authorize(ctx, a, func(tx *access.Tx) error {
		if tx.Confined() && slices.ContainsFunc(locations, storage.Location.IsLocal) {
			return access.ErrDenied.New("a path on the server's disk can be recovered only there; run this on that machine, without TARN_URL")
		}
		return tx.RequireAdmin()
	})
	if err != nil {
		return nil, err
	}
	defer func() { s.Caller.Audit(a, err) }()
	managed, fenced, err := s.sortLocations(ctx, locations)
	if err == nil && (len(managed) > 0 || len(fenced) == 0) {
		recovery := record.Recovery{Locations: managed, Without: without, DryRun: dryRun, CatchUp: s.AsAdmin().catchUpWithLogs}
		steps, err = s.Recorder.Recover(ctx, recovery)
	}
	for _, at := range fenced {
		if err != nil {
			break
		}
		var reopened convert.Reopening
		if reopened, err = s.Reopen(ctx, at, dryRun); err == nil {
			action := fmt.Sprintf("reopened at version %d, without any rows that were written only at %s", reopened.Version, reopened.Vanished)
			steps = append(steps, record.Step{Kind: "path", Name: at.String(), Action: action})
		}
	}
	return steps, err
}

// sortLocations tells managed locations from the old paths of tables, which have a log.
func (s *Service) sortLocations(ctx context.Context, locations []storage.Location) (managed, fenced []storage.Location, err error) {
	for _, at := range locations {
		noLog, err := storage.IsEmpty(ctx, s.Home.Store, at.Join(delta.LogDir))
		switch {
		case err != nil:
			return nil, nil, err
		case noLog || record.IsInManagedStorage(at):
			managed = append(managed, at)
		default:
			fenced = append(fenced, at)
		}
	}
	return managed, fenced, nil
}

// catchUpWithLogs finishes the conversions, and accepts the catalog commits, that reached
// their tables' logs and not the catalog's record.
func (s *Service) catchUpWithLogs(ctx context.Context) error {
	conversions, err := s.Migration.ListHandovers(ctx, (*metastore.Tx).HandoversWithLeftovers)
	failures := []error{err}
	for _, conversion := range conversions {
		if conversion.State.Done() || conversion.Table.State != metastore.Active {
			continue
		}
		// One that is at rest may have a source that is out of reach for good.
		if err := s.Converter.For(s.Caller, conversion.Table).CatchUp(ctx, conversion.Table); conversion.State.Underway() {
			failures = append(failures, err)
		}
	}
	catalogManaged, err := access.ReadUnchecked(ctx, s.Caller, (*metastore.Tx).CatalogManagedTables)
	for _, table := range catalogManaged {
		// A table that cannot be read now says so, with this same repair, when it can be.
		_ = s.Tables.AcceptLog(ctx, access.Ref{Name: table.FullName()})
	}
	return errors.Join(append(failures, err)...)
}

// Backup hands use a consistent copy of the metastore. It is for admins.
func (s *Service) Backup(ctx context.Context, use func(io.Reader) error) error {
	if err := s.Caller.RequireAdmin(ctx, "backupMetastore"); err != nil {
		return err
	}
	if err := s.Home.Journal.Flush(ctx); err != nil {
		return err
	}
	return s.Home.Meta.Backup(ctx, use)
}

// Reopen lifts Tarn's fence at a path whose managed copy is gone, for an admin. It fails
// with convert.ErrNotFenced at a Delta table that has no such fence.
func (s *Service) Reopen(ctx context.Context, at storage.Location, dryRun bool) (convert.Reopening, error) {
	a := audit.On("reopenPath", "path", at.String(), "dry_run", strconv.FormatBool(dryRun))
	if err := s.Caller.Authorize(ctx, a, (*access.Tx).RequireAdmin); err != nil {
		return convert.Reopening{}, err
	}
	// An older metastore may not know where the table has gone since.
	if err := s.Recorder.Confirm(ctx); errors.Is(err, metastore.ErrNeedsRecovery) {
		return convert.Reopening{}, s.Caller.AuditFailure(a, err)
	}
	reopening, err := s.Converter.Reopen(ctx, at, s.Caller.RunsAs(), dryRun)
	s.Caller.Audit(a, err)
	if err != nil || dryRun || reopening.Table.Table == "" {
		return reopening, err
	}
	// The table's other copies have ended, and must refuse readers.
	return reopening, s.Copies.RefreshAll(ctx)
}
