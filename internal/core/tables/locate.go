package tables

import (
	"context"
	"errors"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// OpenLatest checks privileges, and opens a table's latest version. If a conversion blocks the
// caller, it waits. If that conversion's process has died, it finishes or undoes the conversion.
func (s *Service) OpenLatest(ctx context.Context, ref access.Ref, privileges ...metastore.Privilege) (Table, error) {
	table, err := s.openWhereItIs(ctx, ref, privileges)
	if err == nil && len(privileges) > 0 {
		err = s.refuseProtectedLenders(ctx, table)
	}
	return table, err
}

func (s *Service) openWhereItIs(ctx context.Context, ref access.Ref, privileges []metastore.Privilege) (Table, error) {
	writing := slices.Contains(privileges, metastore.Modify)
	if err := s.ReleaseVacated(ctx, ref.Path); err != nil {
		return Table{}, err
	}
	var before Position
	for {
		seen, err := s.Locate(ctx, ref, privileges)
		if err != nil {
			return Table{}, err
		}
		if h := seen.Handover; h.State.Finishing() {
			if err = s.Conversions.SettleFor(ctx, s.Caller, seen.Entry, true); err == nil && h.State == metastore.Switched {
				continue
			}
			// While its source cannot be closed, a managed copy can be read but not changed.
			if err != nil && (writing || h.Direction == metastore.UnsetManaged) {
				return Table{}, err
			}
		}

		table := Table{Entry: seen.Entry}
		table.Snapshot, err = s.openWithLateCommits(ctx, seen, privileges)
		if err != nil {
			if now, locateErr := s.Locate(ctx, ref, privileges); locateErr == nil && now.Entry.Location != seen.Entry.Location {
				continue
			}
			return Table{}, err
		}
		redirect, fenced := table.Snapshot.Redirect()
		if !fenced {
			if !writing && !s.InTransaction() {
				s.Copies.AfterOpen(ctx, table)
			}
			return table, nil
		}
		blocks := writing || redirect.Closed
		seen.version = table.Snapshot.Version
		if seen.Entry.ID == "" || seen.same(before) {
			return table, s.explainFence(ctx, seen, redirect, blocks)
		}
		before = seen
		if err := s.Conversions.SettleFor(ctx, s.Caller, seen.Entry, blocks); blocks && err != nil {
			return Table{}, err
		}
	}
}

// Position is where a table was found, and in what state.
type Position struct {
	Entry    metastore.Table
	Handover metastore.Handover
	version  int64
}

// explainFence says what a fence that no conversion of this catalog is about to lift means for the caller.
func (s *Service) explainFence(ctx context.Context, position Position, redirect delta.Redirect, blocks bool) error {
	if position.Entry.ID != "" && !position.Handover.State.Underway() {
		// The metastore may be from before the conversion, and this location only a copy.
		if err := s.Recorder.ConfirmTable(ctx, position.Entry.ID); errors.Is(err, metastore.ErrNeedsRecovery) {
			return s.Caller.ConcealRecovery(err)
		}
	}
	switch {
	case !blocks:
		return nil
	case position.Entry.ID != "" && redirect.Closed:
		return delta.ErrRedirected.New("the table at %s has moved to %s, and this catalog has no record of that. If another catalog moved it, use it by its name there. "+
			"If this one was restored from an older backup, run `tarn recover` with that location", redirect.Source, redirect.Destination)
	}
	return redirect.Err()
}

func (s Position) same(other Position) bool {
	return s.Entry.Location == other.Entry.Location && s.version == other.version && s.Handover.State == other.Handover.State
}

// Locate checks privileges on a table, and says where it is and whether it is on the move.
func (s *Service) Locate(ctx context.Context, ref access.Ref, privileges []metastore.Privilege) (Position, error) {
	return access.Read(ctx, s.Caller, func(tx *access.Tx) (seen Position, err error) {
		if seen.Entry, err = tx.Table(ref, privileges...); err == nil && seen.Entry.ID == "" {
			err = tx.RequireLocation(ref.Path, metastore.ReadFiles)
		}
		if err != nil {
			return seen, err
		}
		if err := tx.RequireExempt(seen.Entry, privileges, s.exemption); err != nil {
			return seen, err
		}
		if seen.Handover, err = tx.Unchecked.LastHandover(seen.Entry.ID); err != nil {
			return seen, err
		}
		return seen, access.RequireDelta(seen.Entry)
	})
}

// ReleaseVacated lets go of a path that a table was converted from, once its data has
// been cleaned up and someone has removed its log too. Until then the path is that
// table's, as the old log holds its statistics.
func (s *Service) ReleaseVacated(ctx context.Context, at storage.Location) error {
	if at.IsZero() {
		return nil
	}
	left, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (metastore.Handover, error) {
		claim, found, err := tx.Unchecked.TableClaimOver(at)
		if !found || claim.Location.Location != at {
			return metastore.Handover{}, err
		}
		handovers, err := tx.Unchecked.Handovers(claim.OwnerID)
		converted, _ := metastore.LastSuccess(handovers)
		return converted, err
	})
	if err != nil || left.Direction != metastore.SetManaged || left.Source.Location != at || left.HasLeftovers {
		return err
	}
	if !s.Conversions.IsVacated(ctx, left) {
		return nil
	}
	return s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error {
		if claim, _, err := tx.TableClaimOver(at); claim.OwnerID != left.TableID {
			return err
		}
		return tx.Release(at)
	})
}

// Handovers lists a table's conversions and rollbacks.
func (s *Service) Handovers(ctx context.Context, table metastore.Table) ([]metastore.Handover, error) {
	return access.ReadUnchecked(ctx, s.Caller, func(tx *metastore.Tx) ([]metastore.Handover, error) { return tx.Handovers(table.ID) })
}
