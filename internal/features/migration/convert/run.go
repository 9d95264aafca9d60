package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/core/late"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

const (
	// rivalWait covers a process that holds the lease only to look at the table.
	rivalWait = 2 * time.Second
	// maxAttempts bounds the fresh starts after the source's log changed under a copy, or
	// the metastore restarted.
	maxAttempts = 4
	// checkpointAfter is the number of replayed commits that earns a fresh checkpoint.
	checkpointAfter = 100
)

// run is one process's attempt at a handover.
type run struct {
	*Converter
	Request
	handover metastore.Handover
	// recorded is true once this run has saved its handover in the metastore.
	recorded bool
	// followed is true if the switch has left the source to a copy in Compatibility Mode.
	followed bool
	// marksTarget is true if Spark writes the table through DynamoDB, which the target must show too.
	marksTarget bool
	rejoin      *replicate.Rejoin
	replica     *replicate.Replicator
	// checkpointed is the newest version whose checkpoint, if any, the target has.
	checkpointed int64
	// tidying is work that nothing waits for but the end of the run.
	tidying sync.WaitGroup
}

// Run carries out a handover, or resumes one that was interrupted. If it fails, the
// table is where it was, and writable as soon as its store can be reached.
func (c *Converter) Run(ctx context.Context, request Request) (Result, error) {
	started := c.Now()
	if request.Progress == nil {
		request.Progress = &Progress{}
	}
	ctx, release, err := c.lease(ctx, request.Table, rivalWait)
	if err != nil {
		return Result{}, err
	}
	defer release()

	r := &run{Converter: c, Request: request}
	defer r.tidying.Wait()
	if err := r.complete(ctx); err != nil {
		if cause := context.Cause(ctx); errors.Is(cause, metastore.ErrLeaseLost) {
			return Result{}, cause
		}
		return Result{}, classify(request.Direction, err)
	}
	if r.handover.Note != "" {
		slog.WarnContext(ctx, r.handover.Note)
	}
	return Result{
		Handover: r.handover, Duration: c.Now().Sub(started),
		FilesCopied: r.Progress.FilesCopied.Load(), BytesCopied: r.Progress.BytesCopied.Load(),
	}, nil
}

func (r *run) complete(ctx context.Context) error {
	before, err := r.last(ctx, r.Table.ID)
	if err != nil {
		return err
	}
	if r.handover, err = r.recover(ctx, before, abandoned); err != nil {
		return err
	}
	if before.State.Finishing() && before.Direction == r.Direction {
		return nil
	}
	if _, err := r.carryBeforeMove(ctx, r.Table, newOnly); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		failure := r.attempt(ctx)
		if failure == nil {
			return nil
		}
		if r.recorded {
			if err := r.recoverFrom(ctx, failure); err != nil || r.handover.State.Done() {
				return err
			}
		}
		retryable := errors.Is(failure, replicate.ErrSourceChanged) || errors.Is(failure, errFenceBroken) || errors.Is(failure, metastore.ErrUnavailable)
		if !retryable && ctx.Err() == nil {
			// A commit that has landed meanwhile makes the old log look damaged.
			scope := newOnly
			if errors.Is(failure, late.ErrNotCarried) {
				scope = savedToo
			}
			if retryable, err = r.carryBeforeMove(ctx, r.Table, scope); err != nil {
				return err
			}
		}
		if attempt == maxAttempts || !retryable {
			return failure
		}
	}
}

// recoverFrom asks the metastore which way to go, as a failed switch may have been
// applied all the same.
func (r *run) recoverFrom(ctx context.Context, failure error) error {
	ctx = context.WithoutCancel(ctx)
	failure = classify(r.Direction, failure)
	h, err := r.last(ctx, r.Table.ID)
	if err == nil {
		err = metastore.CheckLease(ctx)
	}
	if err == nil && h.ID == r.handover.ID {
		r.handover, err = r.recover(ctx, h, failure.Error())
		r.noteProgress(ctx, h.ID)
	}
	if err != nil {
		return fmt.Errorf("%w. Recovery failed too (%v); any statement on the table will finish the job or undo it", failure, err) //nolint:errorlint // The first failure gives the class.
	}
	return nil
}

func (r *run) attempt(ctx context.Context) error {
	if err := r.preflight(ctx); err != nil {
		return err
	}
	if err := r.begin(ctx); err != nil {
		return err
	}
	if r.copyOnly {
		return r.copyAndSwitch(ctx)
	}
	fence, err := r.whileWatched(ctx, r.copyAndFence)
	if err == nil {
		err = r.switchOver(ctx, fence)
	}
	if err == nil {
		r.checkpoint(ctx)
	}
	return err
}

// preflight finds all that could refuse the handover, and changes nothing.
func (r *run) preflight(ctx context.Context) error {
	r.Progress.phase.Store("checking")
	past, err := r.history(ctx, r.Table.ID)
	if err != nil {
		return err
	}
	if r.handover, err = r.choose(ctx, past, r.Request); err != nil {
		return err
	}
	var probes errgroup.Group
	err = r.plan(ctx, past, func(version int64) {
		if h := r.handover; !r.copyOnly {
			probes.Go(func() (err error) {
				r.marksTarget, err = r.checkLogStores(ctx, h, version)
				return err
			})
		}
		for _, dir := range probeDirs(r.handover) {
			if !r.copyOnly || !r.handover.Source.Contains(dir) {
				probes.Go(func() error { return r.probeOnce(ctx, dir) })
			}
		}
	})
	return cmp.Or(err, probes.Wait())
}

func (r *run) plan(ctx context.Context, past history, found func(version int64)) error {
	listing, snapshot, err := r.openSource(ctx, r.handover, r.Request, found)
	r.Opened = nil
	if err != nil {
		return err
	}
	r.checkpointed = snapshot.Version
	if r.Direction == metastore.UnsetManaged {
		converted, _ := metastore.LastSuccess(past.handovers)
		if err := r.mendOldLog(ctx, converted, snapshot); err != nil {
			return err
		}
		if r.rejoin, err = r.openRejoin(ctx, converted); err != nil {
			return err
		}
		r.checkpointed, r.handover.BaseVersion = r.rejoin.Version(), r.rejoin.Version()
	} else if err := r.discardOtherCopy(ctx, snapshot); err != nil {
		return err
	}
	r.handover.LogID = snapshot.Metadata.ID

	r.replica = replicate.New(snapshot.Log, r.log(r.handover.Target), replicate.Options{Rejoin: r.rejoin, MayRead: r.MayRead, Progress: &r.Progress.Progress, Copiers: r.Copiers})
	return r.replica.Plan(ctx, listing, snapshot)
}

// discardOtherCopy starts afresh if the copy so far is of another table that was at this path.
func (r *run) discardOtherCopy(ctx context.Context, source *delta.Snapshot) error {
	if r.handover.LogID == "" {
		return nil
	}
	if sameLog, err := source.HasHadID(ctx, r.handover.LogID); sameLog || err != nil {
		return err
	}
	return r.discardCopy(ctx)
}

// begin records the handover, and reserves its target.
func (r *run) begin(ctx context.Context) error {
	firstAttempt := !r.recorded
	r.recorded = true
	r.handover.State = metastore.Copying
	r.handover.Principal = r.Principal
	r.handover.Note = ""
	return r.Meta.Update(ctx, func(tx *metastore.Tx) error {
		table, err := tx.TableByID(r.Table.ID)
		switch {
		case err != nil && !errors.Is(err, metastore.ErrTableNotFound):
			return err
		case table.State != metastore.Active:
			return metastore.ErrTableNotFound.New("%s has just been dropped; bring it back with UNDROP TABLE", r.Table.FullName())
		case table.Location != r.handover.Source || table.Location != r.Table.Location && table.Type == metastore.Foreign:
			return ErrSetFailed.Sub("TABLE_CHANGED").New("%s has just been given another location; run the statement again", table.FullName())
		}
		if grant := r.Placement.Grant; grant != nil {
			if err := grant(tx); err != nil {
				return err
			}
		}
		if err := tx.Claim(r.Table.ID, typeAfter(r.Direction).ClaimKind(), r.handover.Target.Location); err != nil {
			return err
		}
		if err := r.saveWithProgress(tx); err != nil || !firstAttempt {
			return err
		}
		// A request to cancel an earlier run must not stop this one.
		return tx.RequestCancel(r.handover.ID, false)
	})
}

// copyAndFence returns with the source fenced, and all before the fence copied.
func (r *run) copyAndFence(ctx context.Context) (stepCommit, error) {
	if err := r.copyAndMark(ctx); err != nil {
		return stepCommit{}, err
	}
	r.handover.State, r.handover.LogID = metastore.Fencing, r.replica.State().Metadata.ID
	if err := r.save(ctx, r.handover); err != nil {
		return stepCommit{}, err
	}
	r.Progress.phase.Store("switching")
	// From here on, a limit on the rate would only lengthen the pause.
	return r.fence(storage.Unpaced(ctx))
}

// copyAll copies the table, and then its new commits in rounds. It stops when a round finds none,
// or no fewer than the last.
func (r *run) copyAll(ctx context.Context) error {
	r.Progress.phase.Store("copying")
	if err := r.replica.Copy(ctx); err != nil {
		return err
	}
	r.Progress.phase.Store("catching up")
	for previous := math.MaxInt; ; {
		copied, err := r.replica.CatchUp(ctx, math.MaxInt64)
		if err != nil || copied == 0 || copied >= previous {
			return err
		}
		previous = copied
	}
}

// fence stops the writers. It first tries to commit right after the last copied version, so that
// nothing is left to copy in the pause. After a few losses it commits on the newest version, and
// copies the commits in between.
func (r *run) fence(ctx context.Context) (stepCommit, error) {
	const cleanTries = 3
	for try := 1; ; try++ {
		copied := r.replica.State().Version
		fence, err := r.commitAtTip(ctx, r.replica.State(), r.handover, fenceStep, func(tip delta.State) bool {
			r.handover.FencedAt = r.now()
			return tip.Version == copied || try > cleanTries && tip.CheckWritable() == nil
		})
		switch {
		case err != nil:
			return stepCommit{}, err
		case fence == nil:
			if _, err := r.replica.CatchUp(ctx, math.MaxInt64); err != nil {
				return stepCommit{}, err
			}
			continue
		case fence.after.Version-1 > copied:
			_, err = r.replica.CatchUp(ctx, fence.after.Version-1)
		}
		if err == nil && r.replica.State().Version != fence.after.Version-1 {
			err = errFenceBroken
		}
		return *fence, err
	}
}

// checkpoint spares readers a long replay. The handover stands without it.
func (r *run) checkpoint(ctx context.Context) {
	if r.handover.Version-r.checkpointed < checkpointAfter {
		return
	}
	snapshot, err := r.log(r.handover.Target).At(ctx, r.handover.Version)
	if err == nil {
		err = snapshot.WriteCheckpoint(ctx)
	}
	if err != nil {
		slog.WarnContext(ctx, "converted, but could not write a checkpoint", "error", err)
	}
}
