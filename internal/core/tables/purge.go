package tables

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/catalog"
	"tarn/internal/core/reclaim"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// DescribePurge counts the files that a purge would delete.
func (s *Service) DescribePurge(ctx context.Context, purge Purge) (Chore, error) {
	chore := Chore{Table: purge.Table.FullName(), What: purge.String(), Location: purge.Table.Location.Location}
	for _, dir := range purge.Directories {
		for file, err := range s.Home.Store.List(ctx, dir, storage.ListOptions{}) {
			if err != nil {
				return chore, err
			}
			chore.Count(file)
		}
	}
	return chore, nil
}

// ErrPurgeRefused reports a purge that was in doubt, and so deleted nothing.
var ErrPurgeRefused = fault.Class{Name: "PURGE_REFUSED", State: "55000"}

// Purge is the plan to forget a dropped or unfinished table for good.
type Purge struct {
	Table metastore.Table
	// Directories are deleted with all that they hold. They are in managed storage.
	Directories []storage.Location
}

func (p Purge) String() string {
	why := "never finished"
	if p.Table.DroppedAt != 0 {
		why = "dropped " + p.Table.DroppedAt.Time().Format(time.RFC3339)
	}
	plan := fmt.Sprintf("purge %s (%s, %s)", p.Table.FullName(), p.Table.ID, why)
	if len(p.Directories) == 0 {
		return plan + ": delete no file"
	}
	for _, dir := range p.Directories {
		plan += ": delete " + dir.String()
	}
	return plan
}

// PlanPurge lists the purges that are due, interrupted ones included. It changes nothing.
func (s *Service) PlanPurge(ctx context.Context) ([]Purge, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On("planPurge"), func(tx *access.Tx) ([]Purge, error) {
		if err := tx.RequireAdmin(); err != nil {
			return nil, err
		}
		tables, err := tx.Unchecked.PurgeableTables()
		if err != nil {
			return nil, err
		}
		return slice.TryMap(tables, func(table metastore.Table) (Purge, error) { return planPurge(tx.Unchecked, table) })
	})
}

func planPurge(tx *metastore.Tx, table metastore.Table) (Purge, error) {
	purge := Purge{Table: table}
	claims, err := tx.Claims(table.ID)
	for _, claim := range claims {
		if claim.Kind == metastore.ManagedTableClaim {
			purge.Directories = append(purge.Directories, claim.Location.Location)
		}
	}
	return purge, err
}

// Purge carries out a plan, unless it is no longer due. The table is first marked,
// so that it cannot be undropped, and is forgotten last, so that a purge that fails
// is planned again.
func (s *Service) Purge(ctx context.Context, planned Purge) error {
	if err := s.Caller.Authorize(ctx, purging(planned.Table), (*access.Tx).RequireAdmin); err != nil {
		return err
	}
	return s.PurgeInPass(ctx, s.Rule.NewPass(), planned.Table.ID, IsDueForPurge)
}

// IsDueForPurge reports whether a dropped or unfinished table has outlived its window.
func IsDueForPurge(table metastore.Table, now metastore.Millis) bool {
	return table.State != metastore.Active && table.PurgeAt <= now
}

func purging(table metastore.Table) audit.Action {
	return access.Ref{Name: table.FullName()}.Action("purgeTable").With("table_id", table.ID)
}

// abandon purges a table whose creation failed. What it cannot, PlanPurge will find.
func (s *Service) abandon(ctx context.Context, staged metastore.Table) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// A purge may have forgotten the table while its files were still being written.
	err := s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error {
		if _, err := tx.TableByID(staged.ID); !errors.Is(err, metastore.ErrTableNotFound) {
			return err
		}
		return catalog.SaveAndClaim(tx, staged)
	})
	if err == nil {
		err = s.PurgeInPass(ctx, s.Rule.NewPass(), staged.ID, func(t metastore.Table, _ metastore.Millis) bool {
			return t.State == metastore.Staged
		})
	}
	if err != nil {
		slog.WarnContext(ctx, "tarn maintain will remove what is left of an unfinished table", "location", staged.Location.String())
	}
}

// ApprovePurge refuses a purge if a directory is now a link, or its files may still be needed. It changes nothing.
func (s *Service) ApprovePurge(ctx context.Context, pass *reclaim.Pass, purge Purge) error {
	for _, dir := range purge.Directories {
		if target := dir.Resolved(); target != dir {
			return ErrPurgeRefused.New("%s now leads to %s by a symbolic link, so it may no longer hold only %s; delete the table's files and the link by hand", dir, target, purge.Table.FullName())
		}
		if err := s.Conversions.ApprovePurge(ctx, pass, purge.Table, dir); err != nil {
			return ErrPurgeRefused.New("the dropped table %s was not purged: %w", purge.Table.FullName(), reclaim.Held(ctx, dir, err))
		}
	}
	return nil
}

// beginPurge marks a table as being purged, if that is due and approved. Otherwise the
// table stays as it is, and the purge that comes back has none.
func (s *Service) beginPurge(ctx context.Context, pass *reclaim.Pass, id string, due func(metastore.Table, metastore.Millis) bool) (Purge, error) {
	planIfDue := func(tx *metastore.Tx) (Purge, error) {
		table, err := tx.TableByID(id)
		if err != nil || !due(table, tx.Now()) {
			return Purge{}, err
		}
		return planPurge(tx, table)
	}
	approved, err := access.ReadUnchecked(ctx, s.Caller, planIfDue)
	if err != nil || approved.Table.ID == "" {
		return Purge{}, err
	}
	if err := s.ApprovePurge(ctx, pass, approved); err != nil {
		return Purge{}, err
	}
	var begun Purge
	err = s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error {
		begun = Purge{}
		current, err := planIfDue(tx)
		if err != nil || current.Table.ID == "" || !slices.Equal(current.Directories, approved.Directories) {
			return err
		}
		begun = current
		begun.Table.State, begun.Table.PurgeAt = metastore.Purging, tx.Now()
		return tx.SaveTable(begun.Table)
	})
	return begun, err
}

// PurgeInPass deletes a table and its files if it is still due, unless another process is doing so.
func (s *Service) PurgeInPass(ctx context.Context, pass *reclaim.Pass, id string, due func(metastore.Table, metastore.Millis) bool) error {
	// Once a rival has forgotten the table, its directories may be another's.
	ctx, release, err := s.Home.Meta.TryLease(ctx, "purge "+id)
	if release == nil {
		return err
	}
	defer release()
	purge, err := s.beginPurge(ctx, pass, id, due)
	if err != nil || purge.Table.ID == "" {
		return fault.Ignore(err, metastore.ErrTableNotFound) // A rival has finished it.
	}
	for _, dir := range purge.Directories {
		if err := storage.DeleteAll(ctx, s.Home.Store, dir); err != nil {
			return err
		}
	}
	return s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error {
		if err := tx.SettleBatchTables(id); err != nil {
			return err
		}
		if err := tx.DeleteHandovers(id); err != nil {
			return err
		}
		return errors.Join(tx.SaveLeftoversOf(purge.Table), tx.DeleteTable(purge.Table), s.Caller.AuditIn(tx, purging(purge.Table)))
	})
}

// Chore is a piece of maintenance that was due.
type Chore struct {
	Table metastore.TableName
	// What says in words what is deleted.
	What         string
	Location     storage.Location
	Files, Bytes int64
}

// Count adds a file to those that the chore deletes.
func (c *Chore) Count(file storage.Object) {
	c.Files++
	c.Bytes += file.Size
}
