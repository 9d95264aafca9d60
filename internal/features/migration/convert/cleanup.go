package convert

import (
	"context"
	"errors"

	"tarn/internal/core/reclaim"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Cleanup is the deletion of the files that a handover left behind.
type Cleanup struct {
	// What says in words which files these are.
	What     string
	Location storage.Location
	Files    []storage.Object
	// Spared counts the files that stay, because another table uses them.
	Spared int
}

// leftoversAt returns the location that the table does not use after h.
func leftoversAt(h metastore.Handover) metastore.Place {
	if h.State == metastore.Succeeded {
		return h.Source
	}
	return h.Target
}

// leavesManagedCopy reports whether that location is a managed one, and not the table's old one.
func leavesManagedCopy(h metastore.Handover) bool {
	return (h.Direction == metastore.SetManaged) != (h.State == metastore.Succeeded)
}

// IsDue reports whether the leftovers of h may be deleted now.
func IsDue(h metastore.Handover, now metastore.Millis) bool {
	return h.HasLeftovers && !h.State.Underway() && h.KeepUntil <= now
}

// Clean deletes what a table's handovers have left behind and no longer need, or
// with dryRun only says what that is. In any doubt it deletes nothing, and fails.
func (c *Converter) Clean(ctx context.Context, pass *reclaim.Pass, table metastore.Table, dryRun bool) ([]Cleanup, error) {
	ctx, release, err := c.Meta.TryLease(ctx, table.ID)
	if release == nil {
		return nil, err
	}
	defer release()
	last, err := c.last(ctx, table.ID)
	if err == nil && last.State.Underway() && !dryRun {
		_, err = c.recover(ctx, last, abandoned)
	}
	if err != nil {
		return nil, err
	}
	past, err := c.history(ctx, table.ID)
	if err != nil {
		return nil, err
	}
	var cleanups []Cleanup
	var failures []error
	for _, h := range past.handovers {
		// While a table is dropped, these files may be all that is left of it.
		if !IsDue(h, c.now()) || h.State == metastore.Succeeded && past.table.State != metastore.Active {
			continue
		}
		if cleanup, err := c.clean(ctx, pass, h, dryRun); err != nil {
			failures = append(failures, err)
		} else {
			cleanups = append(cleanups, cleanup)
		}
	}
	return cleanups, errors.Join(failures...)
}

// clean runs under the table's lease.
func (c *Converter) clean(ctx context.Context, pass *reclaim.Pass, h metastore.Handover, dryRun bool) (Cleanup, error) {
	if h.State == metastore.Interrupted && !dryRun {
		// From here on the copy has holes, and is not to be resumed.
		h.State = metastore.Cancelled
		if err := c.save(ctx, h); err != nil {
			return Cleanup{}, err
		}
	}
	cleanup, err := delta.Reread(ctx, maxAttempts, func() (Cleanup, error) { return c.planCleanup(ctx, pass, h) })
	if err != nil {
		return cleanup, reclaim.Held(ctx, leftoversAt(h).Location, err)
	}
	if dryRun {
		return cleanup, nil
	}
	// A fence goes last: until then it keeps engines from what is left.
	var files, fence []storage.Object
	source := c.log(h.Source)
	for _, file := range cleanup.Files {
		if at := file.Location; at == source.CommitLocation(h.Version) || at == source.CommitLocation(h.Version-1) {
			fence = append(fence, file)
		} else {
			files = append(files, file)
		}
	}
	for _, files := range [][]storage.Object{files, fence} {
		if err := storage.DeleteObjects(ctx, c.Store, files); err != nil {
			return cleanup, err
		}
	}
	if err := c.Store.Prune(ctx, cleanup.Location); err != nil {
		return cleanup, err
	}
	if cleanup.Spared > 0 || !IsDue(h, c.now()) {
		return cleanup, nil
	}
	h.HasLeftovers = false
	return cleanup, c.Meta.Update(ctx, func(tx *metastore.Tx) error {
		// The old location keeps its log, and so stays the table's.
		if leavesManagedCopy(h) {
			if err := tx.Release(cleanup.Location); err != nil {
				return err
			}
		}
		return tx.SaveHandover(h)
	})
}

// IsVacated reports whether the source of a conversion is known to hold none of the
// log that the table left there.
func (c *Converter) IsVacated(ctx context.Context, h metastore.Handover) bool {
	tip, err := c.log(h.Source).Latest(ctx)
	if err != nil {
		return isGone(err)
	}
	sameLog, err := tip.HasHadID(ctx, h.LogID)
	return err == nil && !sameLog
}

// discardCopy empties the target of a handover, to start its copy afresh.
func (r *run) discardCopy(ctx context.Context) error {
	dir := r.handover.Target.Location
	if _, err := r.Rule.NewPass().Approve(ctx, reclaim.Deletion{Table: r.Table, Root: dir, Whole: true}); err != nil {
		return err
	}
	return storage.DeleteAll(ctx, r.Store, dir)
}
