package maintain

import (
	"context"
	"log/slog"

	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
)

const (
	// A smaller rewrite is over before others could join it.
	minSpreadBytes = 32 << 20
	// shareFiles keeps a share, and what is said of its new files, small enough for a queue.
	shareFiles = 2000
)

// Workers are the processes that can share a rewrite.
type Workers interface {
	// Count includes this one.
	Count(context.Context) int
	// Rewrite has some worker call RewriteShare for each share, on the same version of the
	// table. It calls ended for one share at a time.
	Rewrite(ctx context.Context, shares []Share, ended func(index int, adds []delta.Add, err error)) error
}

// Share is the merges that one process carries out at a time.
type Share []write.Merge

// shareBytes returns the size of the shares in which some bytes are rewritten, or 0 if this
// process should do that alone. Every worker gets as many of them.
func (j Job) shareBytes(ctx context.Context, total int64) int64 {
	if j.Workers == nil || j.Table.Log.Root().IsLocal() || total < minSpreadBytes {
		return 0
	}
	workers := int64(j.Workers.Count(ctx))
	if workers == 1 {
		return 0
	}
	rounds := total/(workers*batchBytes) + 1
	return total/(workers*rounds) + 1
}

// RewriteShare writes the new files of a share, and commits nothing.
func (j Job) RewriteShare(ctx context.Context, share Share) (adds []delta.Add, err error) {
	j.Commit = func(_ context.Context, _ *delta.Snapshot, w *write.Writer) (int64, error) {
		adds = w.HandOver()
		return 0, nil
	}
	_, err = j.commit(ctx, delta.Transaction{}, func(w *write.Writer) error { return w.Rearrange(ctx, share) })
	return adds, err
}

// spread gathers the workers' files in one writer. A share that one of them fails at is
// rewritten here, as the fault may be that machine's.
func (j Job) spread(ctx context.Context, shares []Share, w *write.Writer) error {
	adopted := make([]bool, len(shares))
	err := j.Workers.Rewrite(ctx, shares, func(i int, adds []delta.Add, err error) {
		if err == nil {
			err = w.Adopt(ctx, shares[i], adds)
		}
		adopted[i] = err == nil
		if err != nil {
			slog.WarnContext(ctx, "a worker could not rewrite some files, which this process takes on", "table", j.Table.Log.Root().String(), "error", fault.ClassOf(err).Name)
		}
	})
	if err != nil {
		return err
	}
	for i, share := range shares {
		if adopted[i] {
			continue
		}
		adds, err := j.RewriteShare(ctx, share)
		if err != nil {
			return err
		}
		if err := w.Adopt(ctx, share, adds); err != nil {
			return err
		}
	}
	return nil
}
