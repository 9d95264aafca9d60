package convert

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/wait"
)

// Progress shows a running handover to another goroutine.
type Progress struct {
	replicate.Progress
	phase atomic.Value
}

// Phase says in a word what the handover is doing.
func (p *Progress) Phase() string {
	if phase, ok := p.phase.Load().(string); ok {
		return phase
	}
	return "checking"
}

func (p *Progress) record() metastore.Progress {
	return metastore.Progress{Files: p.Files.Load(), FilesDone: p.FilesDone.Load(), Bytes: p.Bytes.Load(), BytesDone: p.BytesDone.Load()}
}

func (r *run) saveWithProgress(tx *metastore.Tx) error {
	if err := tx.SaveHandover(r.handover); err != nil {
		return err
	}
	return tx.SaveProgress(r.handover.ID, r.Progress.record())
}

// noteProgress ignores a failure, as the figures are only for show.
func (r *run) noteProgress(ctx context.Context, id string) {
	_ = r.Meta.Update(ctx, func(tx *metastore.Tx) error { return tx.SaveProgress(id, r.Progress.record()) })
}

// whileWatched runs work while recording its progress, and stops it when another
// process asks.
func (r *run) whileWatched(ctx context.Context, work func(context.Context) (stepCommit, error)) (stepCommit, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func(id, tableID string) {
		for tick := 1; wait.For(ctx, 200*time.Millisecond) == nil; tick++ {
			// A failure here is harmless: the switch looks for a cancellation again.
			if h, err := r.last(ctx, tableID); err == nil && h.CancelRequested {
				stop(errCancelRequested)
			} else if tick%5 == 0 {
				r.noteProgress(ctx, id)
			}
		}
	}(r.handover.ID, r.handover.TableID)
	fence, err := work(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errCancelRequested) {
		err = cause
	}
	return fence, err
}
