package replicate

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

const (
	// A copy with fewer files and fewer bytes than these is over before others could join it.
	minSpreadFiles = 2000
	minSpreadBytes = 32 << 20
	// waveFiles bounds the files that are handed out at once, and waveBatches their batches.
	waveFiles   = 250_000
	waveBatches = 2048
)

// Copiers is the processes that can share a copy.
type Copiers interface {
	// Size counts them, this one included.
	Size(context.Context) int
	// Copy has each work so many batches at once, and calls ended for one batch at a time.
	Copy(ctx context.Context, batches []Batch, parallel int, ended func(index int, err error)) error
}

// Batch is files that any process can copy, at any time and any number of times.
type Batch struct {
	From     storage.Location `json:"From"`
	To       storage.Location `json:"To"`
	Keys     []string         `json:"Keys"`
	Sizes    []int64          `json:"Sizes"`
	Parallel int              `json:"Parallel"`
}

// CopyWith copies the batch.
func (b Batch) CopyWith(ctx context.Context, store storage.Store) error {
	return parallel.For(ctx, b.Parallel, len(b.Keys), func(ctx context.Context, i int) error {
		return store.Copy(ctx, storage.Object{Location: b.From.Join(b.Keys[i]), Size: b.Sizes[i]}, b.To.Join(b.Keys[i]))
	})
}

// spread shares the data files of a large copy between buckets with other processes. What they
// fail to copy stays wanted, and what they claim to have copied is confirmed like the rest.
func (r *Replicator) spread(ctx context.Context) error {
	if r.Copiers == nil || r.root.IsLocal() || r.target.Root().IsLocal() {
		return nil
	}
	var bytes int64
	files := slices.DeleteFunc(r.all(), func(i int) bool {
		_, borrowed := r.origins[r.files[i].key]
		return borrowed || r.files[i].status != wanted || r.files[i].inLog()
	})
	for _, i := range files {
		bytes += max(r.files[i].size, 0)
	}
	if len(files) < minSpreadFiles && bytes < minSpreadBytes {
		return nil
	}
	for wave := range slices.Chunk(files, waveFiles) {
		if size := r.Copiers.Size(ctx); size > 1 {
			if err := r.spreadWave(ctx, wave, size); err != nil && ctx.Err() == nil {
				slog.WarnContext(ctx, "some files could not be copied by the cluster, and are copied by this process", "error", err)
			}
		}
	}
	return ctx.Err()
}

func (r *Replicator) spreadWave(ctx context.Context, files selection, copierCount int) (failure error) {
	// No process may take more than its share at once, or the others would stand idle.
	inFlight := min(r.workers(), max(1, len(files)/copierCount))
	size := max(1, inFlight/8, len(files)/waveBatches)
	parallel := min(inFlight, max(4, inFlight/size))
	parts := slices.Collect(slices.Chunk(files, size))
	batches := make([]Batch, len(parts))
	for b, part := range parts {
		batch := Batch{From: r.root, To: r.target.Root(), Parallel: inFlight / parallel}
		for _, i := range part {
			batch.Keys, batch.Sizes = append(batch.Keys, r.files[i].key), append(batch.Sizes, r.files[i].size)
		}
		batches[b] = batch
	}
	err := r.Copiers.Copy(ctx, batches, parallel, func(b int, err error) {
		if err != nil {
			failure = err
			return
		}
		for _, i := range parts[b] {
			r.files[i].status = copied
			r.Progress.done(r.files[i].size, true)
		}
	})
	return cmp.Or(err, failure)
}
