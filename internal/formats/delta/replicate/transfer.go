package replicate

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// diskBatch is how many files are copied to disk between chances to flush them.
const diskBatch = 2000

func (r *Replicator) workers() int {
	switch from, to := r.source.Root(), r.target.Root(); {
	case from.IsLocal() && to.IsLocal():
		return max(4, runtime.GOMAXPROCS(0))
	case storage.SameStore(from, to):
		return 256
	}
	return 32
}

// transfer copies what is referred to, then what refers to it, makes both durable,
// and confirms them.
func (r *Replicator) transfer(ctx context.Context, files selection, commits []delta.LogFile, look copyFinder) error {
	refers := func(f file) bool { return f.inLog() && !strings.HasPrefix(f.key, delta.SidecarDir+"/") }
	if err := r.copyFiles(ctx, files, func(f file) bool { return !refers(f) }); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.copyFiles(groupCtx, files, refers) })
	group.Go(func() error { return sourceChangedIf(r.rewriteCommits(groupCtx, commits)) })
	if len(commits) > 0 {
		group.Go(func() error { return r.target.RecordTimes(groupCtx, r.times) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.flusher.while(ctx, func() error { return r.confirm(ctx, files, look) })
}

func (r *Replicator) copyFiles(ctx context.Context, files selection, keep func(file) bool) error {
	files = slices.DeleteFunc(slices.Clone(files), func(i int) bool {
		f := r.files[i]
		return f.status != wanted && f.status != doubtful || !keep(f)
	})
	size := len(files) + 1
	if r.target.Root().IsLocal() {
		size = diskBatch
	}
	for batch := range slices.Chunk(files, size) {
		if err := r.each(ctx, batch, keep, r.copyFile); err != nil {
			return err
		}
		for _, i := range batch {
			if f := r.files[i]; f.status == copied {
				r.flusher.add(r.target.Root().Join(f.key))
			}
		}
		if len(batch) == size {
			r.flusher.start(ctx, false)
		}
	}
	return nil
}

func (r *Replicator) copyFile(ctx context.Context, f *file) error {
	from, to := storage.Object{Location: r.origin(f.key), Size: f.size}, r.target.Root().Join(f.key)
	if r.targetIsLive {
		// With its old time, a vacuum would take the copy for garbage before it is committed.
		from.Modified = r.target.Now()
	}
	kept := false
	var err error
	if f.status == doubtful {
		kept, err = r.keepsTarget(ctx, f)
	}
	if !kept && fault.Ignore(err, storage.ErrNotFound) == nil {
		err = r.store.Copy(ctx, from, to)
	}
	switch {
	case err == nil:
		f.status = copied
	case f.inLog() || !errors.Is(err, storage.ErrNotFound):
		return sourceChangedIf(err)
	default:
		// Another engine's VACUUM took it. That only matters if it is still live.
		f.status = absent
	}
	if !f.inLog() {
		r.Progress.done(from.Size, !kept && err == nil)
	}
	return nil
}
