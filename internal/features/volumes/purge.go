package volumes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/reclaim"
	"tarn/internal/core/tables"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Purge deletes the dropped volumes whose retention has ended, with their files, or with
// dryRun only lists them. It is for admins. One volume's failure does not stop the others.
func (s *Service) Purge(ctx context.Context, pass *reclaim.Pass, dryRun bool) (chores []tables.Chore, _ error) {
	due, err := access.ReadAudited(ctx, s.Caller, audit.On("planVolumePurge"), func(tx *access.Tx) ([]metastore.Volume, error) {
		if err := tx.RequireAdmin(); err != nil {
			return nil, err
		}
		return tx.Unchecked.PurgeableVolumes()
	})
	failures := []error{err}
	for _, volume := range due {
		chore, err := s.planPurge(ctx, pass, volume)
		if err == nil && !dryRun {
			err = s.purge(ctx, volume)
		}
		if err == nil {
			chores = append(chores, chore)
		}
		failures = append(failures, err)
	}
	return chores, errors.Join(failures...)
}

func (s *Service) planPurge(ctx context.Context, pass *reclaim.Pass, v metastore.Volume) (tables.Chore, error) {
	dir := v.Location.Location
	chore := tables.Chore{Table: v.FullName(), Location: dir}
	chore.What = fmt.Sprintf("purge the volume %s (%s, dropped %s): delete %s", v.FullName(), v.ID, v.DroppedAt.Time().Format(time.RFC3339), dir)
	if target := dir.Resolved(); target != dir {
		return chore, tables.ErrPurgeRefused.New("%s now leads to %s by a symbolic link, so it may hold more than the volume %s; delete its files and the link by hand", dir, target, v.FullName())
	}
	if dir.IsLocal() {
		if err := s.Home.Meta.CheckDisk(); err != nil {
			return chore, err
		}
	}
	if _, err := pass.Approve(ctx, reclaim.Deletion{Table: metastore.Table{DroppedAt: v.DroppedAt}, Root: dir, Whole: true}); err != nil {
		return chore, err
	}
	for file, err := range s.Home.Store.List(ctx, dir, storage.ListOptions{}) {
		if err != nil {
			return chore, err
		}
		chore.Count(file)
	}
	return chore, nil
}

// purge forgets the volume last, so that a purge that fails is planned again.
func (s *Service) purge(ctx context.Context, planned metastore.Volume) error {
	var isDue bool
	err := s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error {
		v, found, err := tx.VolumeByID(planned.ID)
		isDue = found && v.DroppedAt == planned.DroppedAt
		if !isDue {
			return err
		}
		// Then not even a machine whose clock is behind can undrop it.
		v.PurgeAt = 0
		return tx.SaveVolume(v)
	})
	if err != nil || !isDue {
		return err
	}
	if err := storage.DeleteAll(ctx, s.Home.Store, planned.Location.Location); err != nil {
		return err
	}
	a := audit.On("purgeVolume", "full_name_arg", planned.FullName().String(), "volume_id", planned.ID)
	return s.Caller.Change(ctx, a, func(tx *access.Tx) error { return tx.Unchecked.DeleteVolume(planned) })
}
