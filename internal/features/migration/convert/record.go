package convert

import (
	"context"
	"sync"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
)

// Recorder writes the catalog's record in storage, from which a lost metastore is recovered. A handover
// is written there before the fence, and its switch after the write pause. A recovery in between
// reads the two logs to find out what happened.
type Recorder interface {
	// WriteTable writes the changes to a table that the record lacks.
	WriteTable(ctx context.Context, tableID string) error
	// ConfirmTable does too, and even without any makes sure that the record is not ahead.
	ConfirmTable(ctx context.Context, tableID string) error
}

// recordMeanwhile writes the record until wait is called. If that fails, the next write makes up for it.
func (c *Converter) recordMeanwhile(ctx context.Context, h metastore.Handover) (wait func()) {
	var writing sync.WaitGroup
	writing.Go(func() { _ = c.Recorder.WriteTable(ctx, h.TableID) })
	return writing.Wait
}

// copyAndRecord writes the record while the files are copied, so that it adds no wait.
// A target that holds files must wait for it: to an older metastore, the table that a later
// conversion made there looks like a stale copy.
func (r *run) copyAndRecord(ctx context.Context) error {
	if !r.replica.TargetWasEmpty() {
		if err := r.Recorder.ConfirmTable(ctx, r.Table.ID); err != nil {
			return err
		}
		return r.copyAll(ctx)
	}
	record := func(ctx context.Context) error { return r.Recorder.WriteTable(ctx, r.Table.ID) }
	return parallel.Do(ctx, record, r.copyAll)
}

// CatchUp brings a table's last handover to rest in a metastore that has been recovered.
// If the logs show that it may have switched, it is finished, as writers may have followed.
func (c *Converter) CatchUp(ctx context.Context, table metastore.Table) error {
	ctx, release, err := c.lease(ctx, table, pauseLimit)
	if err != nil {
		return err
	}
	defer release()
	h, err := c.last(ctx, table.ID)
	if err != nil || h.ID == "" || h.State.Done() {
		return err
	}
	if !h.State.Finishing() {
		if h, err = c.repeatSwitch(ctx, table, h); err != nil {
			return err
		}
	}
	_, err = c.recover(ctx, h, "the metastore was recovered while it ran")
	return err
}

// repeatSwitch records the switch of a handover whose fence stands, if its target is
// complete. With a fence and no such target, it had only come as far as FENCING.
func (c *Converter) repeatSwitch(ctx context.Context, table metastore.Table, h metastore.Handover) (metastore.Handover, error) {
	tip, _, err := c.tipOfSource(ctx, h)
	if _, fenced := tip.Redirect(); err != nil || !fenced {
		return h, err
	}
	fence, fencedAt, err := c.findFence(ctx, h, tip.Version)
	if err != nil || fence < 0 {
		return h, err
	}
	target, err := c.log(h.Target).List(ctx, fence)
	if err != nil {
		return h, err
	}
	_, hasFirst := target.Commit(fence)
	_, hasSecond := target.Commit(fence + 1)
	switched := tip.Version > fence || hasFirst && hasSecond && h.State.Underway()
	if !switched {
		if h.State == metastore.Copying {
			h.State = metastore.Fencing
		}
		return h, nil
	}
	h.State, h.Version, h.FencedAt = metastore.Switched, fence+1, fencedAt
	h.HasLeftovers, h.Note = true, ""
	r := &run{Converter: c, Request: Request{Table: table, Direction: h.Direction, Progress: &Progress{}}, handover: h}
	err = c.Meta.Update(ctx, func(tx *metastore.Tx) error {
		if err := tx.RequestCancel(h.ID, false); err != nil {
			return err
		}
		if err := r.swap(tx); err != nil {
			return err
		}
		return tx.SaveProgress(h.ID, h.Progress)
	})
	return r.handover, err
}

// findFence returns the version and time of the last fence that h set in its source, or -1.
func (c *Converter) findFence(ctx context.Context, h metastore.Handover, from int64) (int64, metastore.Millis, error) {
	for version := from; version >= 0; version-- {
		actions, err := c.log(h.Source).ReadCommit(ctx, version)
		if err != nil {
			return -1, 0, err
		}
		if len(actions) == 0 || actions[0].CommitInfo == nil || actions[0].CommitInfo.Operation != string(h.Direction)+" "+string(fenceStep) {
			continue
		}
		if redirect, _ := (delta.State{}).After(actions).Redirect(); redirect.Owner == h.ID {
			return version, metastore.Millis(actions[0].CommitInfo.Timestamp), nil
		}
		break
	}
	return -1, 0, nil
}
