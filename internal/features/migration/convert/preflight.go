package convert

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"tarn/internal/core/late"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/logstore"
)

// choose returns the handover to run: an interrupted one, or else a new one. It
// records nothing.
func (c *Converter) choose(ctx context.Context, past history, request Request) (metastore.Handover, error) {
	table := past.table
	h := metastore.Handover{
		ID: uuid.NewString(), TableID: table.ID, Sequence: int64(len(past.handovers)) + 1, Direction: request.Direction,
		Source: table.Location, BaseVersion: -1, StartedAt: c.now(), HasLeftovers: true,
	}
	converted, err := c.checkEligible(past, request.Direction)
	if err != nil {
		return h, err
	}
	if len(past.handovers) > 0 && past.handovers[0].State == metastore.Interrupted {
		return past.handovers[0], nil
	}
	if request.Direction == metastore.UnsetManaged {
		h.Target, h.BaseVersion = converted.Source, converted.Version
		return h, nil
	}
	// An earlier copy may still be in the directory named after the table.
	directory := table.ID
	if len(past.handovers) > 0 {
		directory = h.ID
	}
	return h, c.Meta.View(ctx, func(tx *metastore.Tx) error {
		if h.Target.Location, err = request.Placement.target(tx, table, directory); err != nil {
			return err
		}
		return tx.CheckClaim(metastore.Claim{Kind: metastore.ManagedTableClaim, Location: h.Target, OwnerID: table.ID})
	})
}

// checkEligible returns the conversion that a rollback would undo.
func (c *Converter) checkEligible(past history, direction metastore.Direction) (metastore.Handover, error) {
	table, name := past.table, past.table.FullName()
	converted, wasConverted := metastore.LastSuccess(past.handovers)
	if direction == metastore.UnsetManaged {
		switch {
		case table.Type != metastore.Managed:
			return converted, ErrUnsetFailed.Sub("NOT_MANAGED").New("%s is not a managed table, so there is no conversion to roll back; `tarn conversions` lists those that there are", name)
		case !wasConverted:
			return converted, ErrUnsetFailed.Sub("NOT_CONVERTED").New("%s was created as a managed table or copied into one, so it has no location to go back to; copy it out with CREATE TABLE ... DEEP CLONE ... LOCATION", name)
		case !converted.AllowsRollback(c.now()):
			return converted, ErrUnsetFailed.Sub("TIME_WINDOW_EXCEEDED").New("the rollback window of %s ended at %s; copy it out with CREATE TABLE ... DEEP CLONE ... LOCATION", name, converted.KeepUntil.Time().Format(time.RFC3339))
		}
		return converted, nil
	}
	switch {
	case table.Type == metastore.View:
		return converted, ErrNotMigratable.Sub("NOT_A_TABLE").New("%s is a view, and has no files to move; convert the tables that it reads", name)
	case table.Format != metastore.Delta:
		return converted, ErrNotMigratable.Sub("NOT_A_DELTA_TABLE").New("%s is a %s table, and only Delta tables can be managed; run CONVERT TO DELTA on a Parquet table first, or copy it with CREATE TABLE ... AS SELECT", name, table.Format)
	case table.Type == metastore.Managed && wasConverted:
		return converted, ErrSetFailed.Sub("REDIRECT_READY_ALREADY_EXISTS").New("%s is already managed: it was converted from %s; there is nothing to do", name, converted.Source)
	case table.Type == metastore.Managed:
		return converted, ErrSetFailed.Sub("ALREADY_MANAGED").New("%s is already managed; there is nothing to do", name)
	}
	return converted, nil
}

// loadSource calls found with the newest version, as soon as it has seen that there is a log.
func (c *Converter) loadSource(ctx context.Context, h metastore.Handover, opened *delta.Snapshot, found func(version int64)) (delta.Listing, *delta.Snapshot, error) {
	if opened != nil && opened.Log.Root() == h.Source.Location {
		if listing, whole := opened.WholeListing(); whole {
			found(opened.Version)
			return listing, opened, nil
		}
	}
	source := c.log(h.Source)
	listing, err := source.List(ctx, 0)
	if err != nil {
		return listing, nil, err
	}
	if listing.Latest() >= 0 {
		found(listing.Latest())
	}
	snapshot, err := source.Snapshot(ctx, listing, listing.Latest())
	if errors.Is(err, storage.ErrNotFound) && listing.Latest() >= 0 {
		err = replicate.ErrSourceChanged.New("a file of the log is gone: %w", err)
	}
	return listing, snapshot, err
}

// openSource loads the table to move, and refuses one that cannot be.
func (c *Converter) openSource(ctx context.Context, h metastore.Handover, request Request, found func(version int64)) (delta.Listing, *delta.Snapshot, error) {
	listing, snapshot, err := c.loadSource(ctx, h, request.Opened, found)
	if err == nil {
		err = cmp.Or(snapshot.CheckWritable(), late.Awaited(snapshot))
	}
	if err != nil {
		return listing, nil, err
	}
	if slices.Contains(snapshot.Metadata.Formats(), delta.IcebergFormat) && !request.TruncateUniformHistory {
		class := ErrSetUniform
		if h.Direction == metastore.UnsetManaged {
			class = ErrUnsetUniform
		}
		return listing, nil, class.New("%s has Iceberg reads turned on, and its Iceberg metadata does not move with it; add TRUNCATE UNIFORM HISTORY to go ahead", request.Table.FullName())
	}
	if h.Direction == metastore.UnsetManaged {
		err = checkHistory(h, listing)
	}
	return listing, snapshot, err
}

// checkHistory refuses a rollback if commits that the old log lacks are gone.
func checkHistory(h metastore.Handover, listing delta.Listing) error {
	if listing.Latest() < h.BaseVersion {
		return ErrUnsetFailed.Sub("VERSION_MISMATCH").New("the managed table is at version %d, before the %d at which it was converted, so its log was replaced; copy it out with CREATE TABLE ... DEEP CLONE ... LOCATION", listing.Latest(), h.BaseVersion)
	}
	for version := h.BaseVersion + 1; version <= listing.Latest(); version++ {
		if _, ok := listing.Commit(version); !ok {
			return ErrUnsetFailed.Sub("TRUNCATED_HISTORY").New("version %d has been cleaned out of the managed table's log, so the old location cannot be brought up to date; copy the table out with CREATE TABLE ... DEEP CLONE ... LOCATION", version)
		}
	}
	return nil
}

// openRejoin prepares the old location for a rollback, if it is as the conversion
// left it.
func (c *Converter) openRejoin(ctx context.Context, converted metastore.Handover) (*replicate.Rejoin, error) {
	closed, err := c.openClosed(ctx, converted)
	if err == nil {
		err = checkFollowed(ctx, converted, closed)
	}
	if diverged, ok := errors.AsType[divergedError](err); ok {
		return nil, ErrUnsetFailed.Sub("VERSION_MISMATCH").New("%w; leave the table managed, or copy it out with CREATE TABLE ... DEEP CLONE ... LOCATION", diverged)
	}
	if err != nil {
		return nil, err
	}
	return replicate.NewRejoin(ctx, closed)
}

// probeDirs returns where to test the two stores of a handover.
func probeDirs(h metastore.Handover) []storage.Location {
	if h.Direction == metastore.SetManaged {
		// The target itself is not made until the handover is recorded.
		return []storage.Location{h.Source.Join(delta.LogDir), h.Target.Dir()}
	}
	return []storage.Location{h.Source.Join(delta.LogDir), h.Target.Join(delta.LogDir)}
}

// probeOnce spares a batch from probing its managed directory for each table. A disk
// does not change its ways, and if it turns read-only the copy fails before any fence.
func (r *run) probeOnce(ctx context.Context, dir storage.Location) error {
	if r.Probed == nil || !dir.IsLocal() || dir != r.handover.Target.Dir() {
		return r.probe(ctx, dir)
	}
	if _, passed := r.Probed.Load(dir); passed {
		return nil
	}
	err := r.probe(ctx, dir)
	if err == nil {
		r.Probed.Store(dir, true)
	}
	return err
}

// probe checks that a directory can be written to, and refuses to overwrite when asked
// to. A fence is worth nothing without that.
func (r *run) probe(ctx context.Context, dir storage.Location) error {
	at := dir.Join(".tarn-probe-" + uuid.NewString())
	err := r.Store.Create(ctx, at, nil)
	if errors.Is(err, storage.ErrDenied) || errors.Is(err, storage.ErrUnreachable) {
		return err
	}
	defer r.tidying.Go(func() {
		if err := r.Store.Delete(metastore.WithoutLease(context.WithoutCancel(ctx)), at); err != nil {
			slog.WarnContext(ctx, "an empty test file was left behind", "error", err)
		}
	})
	if err == nil || errors.Is(err, storage.ErrExists) {
		switch err = r.Store.Create(ctx, at, nil); {
		case err == nil:
			return ErrUnsafeStore.New("the store of %s overwrote an object that it was told to create only if absent, so commits there can be lost; use a store, or a version of it, that supports conditional writes", dir)
		case errors.Is(err, storage.ErrExists):
			return nil
		}
	}
	return err
}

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
	mark := func(ctx context.Context) error { return logstore.Mark(ctx, r.Store, r.handover.Target.Location) }
	return parallel.Do(ctx, mark, r.copyAndRecord)
}
