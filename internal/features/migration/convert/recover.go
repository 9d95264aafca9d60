package convert

import (
	"context"
	"errors"
	"time"

	"tarn/internal/core/late"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage/logstore"
	"tarn/internal/ground/wait"
)

const (
	// pauseLimit is how long a statement waits for a live process to end its switch.
	pauseLimit = 2 * time.Minute
	abandoned  = "the process that ran it stopped"
)

// Settle sees to a table whose handover has got as far as a fence. If the process
// that ran it is dead, Settle finishes the job or lifts the fence. If it lives,
// Settle waits for it, or not, as asked.
func (c *Converter) Settle(ctx context.Context, table metastore.Table, untilAtRest bool) error {
	settled, err := wait.Until(ctx, pauseLimit, func() (bool, error) {
		ctx, release, err := c.Meta.TryLease(ctx, table.ID)
		if err != nil {
			return false, err
		}
		if release != nil {
			defer release()
		}
		h, err := c.last(ctx, table.ID)
		if err == nil && release != nil {
			_, err = c.recover(ctx, h, abandoned)
			return true, err
		}
		return !untilAtRest || h.State != metastore.Fencing && h.State != metastore.Switched, err
	})
	if err == nil && !settled {
		err = metastore.ErrConversionInProgress.New("the process that is converting %s has been switching it for over %s; if it hangs, kill it and run this again", table.FullName(), pauseLimit)
	}
	return err
}

// recover brings a table's last handover to rest: forward if it has switched, and
// otherwise back. The caller holds the table's lease.
func (c *Converter) recover(ctx context.Context, h metastore.Handover, why string) (metastore.Handover, error) {
	if why == abandoned && h.ID != "" && !h.State.Done() {
		// To an older metastore, a handover seems abandoned that has long since gone on.
		if err := c.Recorder.ConfirmTable(ctx, h.TableID); errors.Is(err, metastore.ErrNeedsRecovery) {
			return h, err
		}
	}
	switch h.State {
	case metastore.Switched, metastore.Closing:
		return c.resumeSwitched(ctx, h)
	case metastore.Fencing, metastore.Interrupted, metastore.Cancelled:
		// A fence whose request timed out can land after the handover was given up.
		if err := c.lift(ctx, h); err != nil {
			return h, err
		}
	}
	if !h.State.Underway() {
		return h, nil
	}
	h.State, h.Note, h.KeepUntil = metastore.Interrupted, why, c.now().Add(interruptedRetention)
	if err := c.save(ctx, h); err != nil {
		return h, err
	}
	if h.Direction == metastore.UnsetManaged {
		// The gap hides staged commits, and cleanup removes any that stay.
		if staged, err := replicate.Staged(ctx, c.log(h.Target), h.BaseVersion); err == nil {
			_ = c.Store.Delete(ctx, staged...)
		}
	}
	return h, nil
}

func (c *Converter) resumeSwitched(ctx context.Context, h metastore.Handover) (metastore.Handover, error) {
	tip, exists, err := c.tipOfSource(ctx, h)
	if err == nil && exists {
		err = c.close(ctx, h, tip)
	}
	if err != nil {
		return h, err
	}
	var rejoin *replicate.Rejoin
	if h.Direction == metastore.UnsetManaged {
		if rejoin, err = c.unpublished(ctx, h); err != nil {
			return h, err
		}
	}
	return c.finish(ctx, h, rejoin)
}

// unpublished returns what is left of a switched rollback, if anything.
func (c *Converter) unpublished(ctx context.Context, h metastore.Handover) (*replicate.Rejoin, error) {
	log := c.log(h.Target)
	listing, err := log.List(ctx, 0)
	if err != nil {
		return nil, err
	}
	if listing.Latest() < h.Version {
		return c.stillFollowing(ctx, h)
	}
	// Once it is published, the keystone itself may be cleaned out of the log.
	_, hasKeystone := listing.Commit(h.BaseVersion + 1)
	if n := len(listing.Checkpoints); hasKeystone || n > 0 && listing.Checkpoints[n-1].Version() > h.BaseVersion {
		return nil, nil
	}
	fenced, err := log.Snapshot(ctx, listing, h.BaseVersion)
	if err != nil {
		return nil, err
	}
	return replicate.NewRejoin(ctx, fenced)
}

// open makes the target usable, and ends the pause by recording the next state.
func (c *Converter) open(ctx context.Context, h metastore.Handover, rejoin *replicate.Rejoin, next metastore.HandoverState) (metastore.Handover, error) {
	if rejoin != nil {
		if err := logstore.RecordTip(ctx, c.Store, h.Target.Location, h.Version); err != nil {
			return h, err
		}
		if err := rejoin.Publish(ctx, c.log(h.Source)); err != nil {
			return h, err
		}
	}
	if h.State == metastore.Switched {
		h.PauseMillis = max(1, int64(c.now()-h.FencedAt))
	}
	h.State = next
	return h, c.save(ctx, h)
}

// finish ends a handover whose source is closed.
func (c *Converter) finish(ctx context.Context, h metastore.Handover, rejoin *replicate.Rejoin) (metastore.Handover, error) {
	h, err := c.open(ctx, h, rejoin, metastore.Succeeded)
	if err != nil {
		return h, err
	}
	defer c.recordMeanwhile(ctx, h)()
	if h.HasSpentFences() {
		c.retireAfterRollback(ctx, h.TableID)
	}
	// Any other failure is left to the next look.
	table := metastore.Table{Securable: metastore.Securable{ID: h.TableID}}
	if _, err := c.carryLate(ctx, table, newOnly); errors.Is(err, late.ErrNotCarried) {
		h.Note = err.Error()
		return h, c.save(ctx, h)
	}
	return h, nil
}

// Cancel stops a table's handover, in whichever process it runs, and deletes what it
// had copied.
func (c *Converter) Cancel(ctx context.Context, table metastore.Table) (metastore.Handover, error) {
	var h metastore.Handover
	err := c.Meta.Update(ctx, func(tx *metastore.Tx) (err error) {
		if h, err = tx.LastHandover(table.ID); err != nil {
			return err
		}
		if !h.State.Underway() && h.State != metastore.Interrupted {
			return ErrNothingToCancel.New("no conversion of %s is running or interrupted; to undo a finished one, run ALTER TABLE %[1]s UNSET MANAGED", table.FullName())
		}
		return tx.RequestCancel(h.ID, true)
	})
	if err != nil {
		return h, err
	}
	ctx, release, err := c.lease(ctx, table, pauseLimit)
	if err != nil {
		return h, err
	}
	defer release()
	if h, err = c.last(ctx, table.ID); err == nil {
		h, err = c.recover(ctx, h, abandoned)
	}
	if err != nil {
		return h, err
	}
	if h.State.Done() {
		return h, ErrNothingToCancel.New("%s of %s had already switched, and is now complete; run the opposite statement to undo it", h.Direction, table.FullName())
	}
	// The copy goes now, and is swept again later for requests that were still in flight.
	h.State, h.Note, h.KeepUntil = metastore.Cancelled, "", c.now().Add(time.Hour)
	if err := c.save(ctx, h); err != nil {
		return h, err
	}
	_, err = c.clean(ctx, c.Rule.NewPass(), h, false)
	return h, err
}
