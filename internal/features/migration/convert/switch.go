package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/internal/ground/metastore"
)

// switchOver passes the point of no return, and ends the pause.
func (r *run) switchOver(ctx context.Context, fence stepCommit) error {
	closing, err := r.stepOn(fence.after, r.handover, closeStep)
	if err != nil {
		return err
	}
	if err := r.replica.Stage(ctx, fence.marker, closing.marker); err != nil {
		return err
	}
	if err := r.checkFence(ctx, r.handover, fence); err != nil {
		return err
	}
	r.handover.State = metastore.Switched
	r.handover.Version = closing.after.Version
	r.handover.LogID = fence.after.Metadata.ID
	if missing := r.replica.Missing(); missing > 0 {
		r.handover.Note = fmt.Sprintf("%d files of older versions were already gone or damaged, so those versions cannot be read, as before", missing)
	}
	if err := r.Meta.Update(ctx, r.swap); err != nil {
		return err
	}

	ctx = context.WithoutCancel(ctx)
	if err := r.allowGrace(ctx, fence); err != nil {
		return err
	}
	// The prepared commit has the same time as its marker.
	last, err := r.lastCommit(fence.after, closing)
	if err != nil {
		return err
	}
	won, _, err := r.log(r.handover.Source).CreateCommit(ctx, r.handover.Version, last)
	if err == nil && !won {
		err = r.close(ctx, r.handover, fence.after)
	}
	if err == nil {
		r.handover, err = r.finish(ctx, r.handover, r.rejoin)
	}
	return err
}

// graceLeft returns what is left of a grace that began at a time by any clock.
func (c *Converter) graceLeft(began time.Time, grace time.Duration) time.Duration {
	return min(began.Add(grace).Sub(c.Now()), grace)
}

// allowGrace leaves the source readable for a client that was just given it, or has just
// committed to it, and ends the pause meanwhile.
func (r *run) allowGrace(ctx context.Context, fence stepCommit) error {
	// If the last handout cannot be known, no client gets grace for one.
	handedOut, _ := r.Meta.LastHandout(r.handover.Source.Location)
	grace := r.graceLeft(handedOut.Time(), HandoutGrace)
	if !r.followed {
		grace = max(grace, r.graceLeft(r.replica.LastSparkCommit(), SparkGrace))
	}
	if grace <= 0 {
		return nil
	}
	opened, err := r.open(ctx, r.handover, r.rejoin, metastore.Closing)
	if err != nil {
		return err
	}
	r.handover, r.rejoin = opened, nil
	r.Progress.phase.Store("closing")
	defer r.recordMeanwhile(ctx, r.handover)()
	// A writer that has overwritten the fence would go on unhindered, so that ends the grace.
	const interval = 100 * time.Millisecond
	for end := time.Now().Add(grace); time.Now().Before(end); {
		time.Sleep(min(interval, time.Until(end)))
		if errors.Is(r.checkFence(ctx, r.handover, fence), errFenceBroken) {
			break
		}
	}
	return nil
}

// swap moves the catalog entry.
func (r *run) swap(tx *metastore.Tx) error {
	handovers, err := tx.Handovers(r.Table.ID)
	if err != nil {
		return err
	}
	if handovers[0].CancelRequested {
		return errCancelRequested
	}
	if r.Wanted != nil {
		if err := r.Wanted(tx); err != nil {
			return err
		}
	}
	if r.KeepsReadable != nil {
		if r.followed, err = r.KeepsReadable(tx); err != nil {
			return err
		}
	}
	r.handover.KeepUntil = r.now().Add(r.RollbackWindow)
	if r.Direction == metastore.UnsetManaged {
		r.handover.KeepUntil = r.now().Add(r.RolledBackRetention)
		if err := keepLeftoversAt(tx, handovers[1:], r.handover.Target); err != nil {
			return err
		}
	}
	if err := tx.MoveTable(r.Table.ID, typeAfter(r.Direction), r.handover.Target.Location); err != nil {
		return err
	}
	return r.saveWithProgress(tx)
}

// keepLeftoversAt calls off the cleanup of what handovers left at a location, which is the table again.
func keepLeftoversAt(tx *metastore.Tx, handovers []metastore.Handover, at metastore.Place) error {
	for _, h := range handovers {
		if h.HasLeftovers && leftoversAt(h) == at {
			h.HasLeftovers = false
			if err := tx.SaveHandover(h); err != nil {
				return err
			}
		}
	}
	return nil
}

func typeAfter(direction metastore.Direction) metastore.TableType {
	if direction == metastore.SetManaged {
		return metastore.Managed
	}
	return metastore.External
}

// Copy is SET MANAGED COPY: a handover without a fence. It gives a foreign table a
// managed copy of its files and history, and writes nothing to the source.
func (c *Converter) Copy(ctx context.Context, request Request) (Result, error) {
	request.copyOnly = true
	return c.Run(ctx, request)
}

// copyAndSwitch moves the catalog entry to the copy, and lets go of the source.
func (r *run) copyAndSwitch(ctx context.Context) error {
	_, err := r.whileWatched(ctx, func(ctx context.Context) (stepCommit, error) { return stepCommit{}, r.copyAndRecord(ctx) })
	if err != nil {
		return err
	}
	r.handover.State, r.handover.Version, r.handover.FencedAt, r.handover.HasLeftovers = metastore.Copied, r.replica.State().Version, r.now(), false
	return r.Meta.Update(ctx, func(tx *metastore.Tx) error {
		// After SET EXTERNAL, Tarn may have written to the source what the copy lacks.
		if table, err := tx.TableByID(r.Table.ID); err != nil || table.Type != metastore.Foreign {
			return cmp.Or(err, ErrSetFailed.Sub("TABLE_CHANGED").New("%s is no longer a foreign table, and was not converted; run ALTER TABLE %[1]s SET MANAGED", r.Table.FullName()))
		}
		return errors.Join(r.swap(tx), tx.Release(r.handover.Source.Location))
	})
}
