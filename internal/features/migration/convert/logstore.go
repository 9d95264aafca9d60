package convert

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage/logstore"
)

// checkLogStores refuses a handover in which a commit by Tarn, at either end, could undo one
// that Spark has claimed in DynamoDB. It reports whether the target is to be marked as a
// table that Spark writes in that way.
func (c *Converter) checkLogStores(ctx context.Context, h metastore.Handover, version int64) (marksTarget bool, err error) {
	var sourceErr error
	var checks errgroup.Group
	checks.Go(func() error {
		sourceErr = logstore.Check(ctx, c.Store, h.Source.Location, version)
		return sourceErr
	})
	checks.Go(func() (err error) {
		marksTarget, err = logstore.CheckMove(ctx, c.Store, h.Source.Location, h.Target.Location)
		return err
	})
	if h.Direction == metastore.UnsetManaged {
		checks.Go(func() error { return logstore.Check(ctx, c.Store, h.Target.Location, h.BaseVersion) })
	}
	err = checks.Wait()
	// Where both ends are at fault, the error is always the source's.
	return marksTarget, cmp.Or(sourceErr, err)
}

// copyAndMark marks the target while the table is copied, so that it adds no wait.
func (r *run) copyAndMark(ctx context.Context) error {
	if !r.marksTarget {
		return r.copyAndRecord(ctx)
	}
	mark := func(ctx context.Context) error { return logstore.Mark(ctx, r.Store, r.h.Target.Location) }
	return parallel.Do(ctx, mark, r.copyAndRecord)
}
