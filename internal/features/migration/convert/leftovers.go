package convert

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/core/reclaim"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/formats/delta/uniform"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Leftover is a fenced location that has outlasted its table.
type Leftover struct {
	metastore.Leftover
	// Readable is true of a copy in Compatibility Mode that could not be closed.
	Readable bool
	// Err is why it could not be looked at.
	Err error
}

// Leftovers lists those that purges have recorded, and that are still there.
func (c *Converter) Leftovers(ctx context.Context) (leftovers []Leftover, _ error) {
	records, err := metastore.Find(ctx, c.Meta.View, (*metastore.Tx).Leftovers)
	for _, record := range records {
		tip, exists, err := c.tipOfSource(ctx, metastore.Handover{Source: record.Location})
		fence, fenced := tip.Redirect()
		if err != nil || exists && fenced && !c.isClaimed(ctx, record.Location.Location) {
			leftovers = append(leftovers, Leftover{Leftover: record, Readable: fenced && !fence.Closed, Err: err})
		}
	}
	return leftovers, errors.Join(err, ctx.Err())
}

// isClaimed is true of a path that a new table has come to, and been converted from in its turn.
func (c *Converter) isClaimed(ctx context.Context, at storage.Location) bool {
	path, _ := c.recordsOf(ctx, at)
	return path.holder.ID != ""
}

// DeleteLeftover deletes a fenced log and the files that it names, if the table has been
// purged, or is provably gone from where the fence points. With dryRun it only lists them.
func (c *Converter) DeleteLeftover(ctx context.Context, pass *reclaim.Pass, at storage.Location, dryRun bool) (Cleanup, error) {
	ctx, path, release, err := c.holdPath(ctx, at)
	if err != nil {
		return Cleanup{}, err
	}
	defer release()
	if path.holder.ID != "" {
		return Cleanup{}, ErrNotFenced.New("%s belongs to %s, and is no leftover; `tarn maintain` deletes what that table no longer needs", at, path.holder.FullName())
	}
	record, err := c.proveLeftover(ctx, at, path)
	if err != nil {
		return Cleanup{}, err
	}
	if err := c.checkNoTableInside(ctx, at); err != nil {
		return Cleanup{}, reclaim.Held(ctx, at, err)
	}
	data, log, err := c.leftoverFiles(ctx, at)
	if err != nil {
		return Cleanup{}, reclaim.Held(ctx, at, err)
	}
	cleanup := Cleanup{What: "a leftover", Location: at, Files: slices.Concat(data, log)}
	// A dropped table's files may be borrowed, and a clone that reads any of them holds them all.
	purged := metastore.Table{State: metastore.Purging, DroppedAt: record.LeftAt}
	if _, err := pass.Approve(ctx, reclaim.Deletion{Table: purged, Root: at, Files: cleanup.Files, Whole: true}); err != nil || dryRun {
		return cleanup, err
	}
	// With this record, a deletion that is cut short needs no whole log to go on.
	if err := c.Meta.Update(ctx, func(tx *metastore.Tx) error { return tx.SaveLeftover(record) }); err != nil {
		return cleanup, err
	}
	// The newest commit goes last: until then it keeps engines from what is left.
	for _, files := range [][]storage.Object{data, log[:len(log)-1], log[len(log)-1:]} {
		if err := storage.DeleteObjects(ctx, c.Store, files); err != nil {
			return cleanup, err
		}
	}
	if err := c.Store.Prune(ctx, at); err != nil {
		return cleanup, err
	}
	return cleanup, c.Meta.Update(ctx, func(tx *metastore.Tx) error { return tx.DeleteLeftover(at) })
}

// proveLeftover returns the record that a path has, or has earned.
func (c *Converter) proveLeftover(ctx context.Context, at storage.Location, path fencedPath) (metastore.Leftover, error) {
	record := path.leftover
	path, err := c.openFenced(ctx, at, path)
	halfDeleted := errors.Is(err, delta.ErrTruncatedLog) || errors.Is(err, delta.ErrIncompleteState)
	if record.LeftAt != 0 && (halfDeleted || err == nil && path.fence.Destination == record.TableLocation.String()) {
		return record, nil
	}
	if err != nil {
		return record, err
	}
	vanished, err := c.proveVanished(ctx, path)
	return metastore.Leftover{
		Location: metastore.Place{Location: at}, TableName: record.TableName, TableType: metastore.Managed,
		TableLocation: metastore.Place{Location: vanished}, LeftAt: c.now(),
	}, err
}

// checkNoTableInside refuses a leftover whose files may be another table's by now, as when
// one of its partitions has been registered as a table of Parquet files.
func (c *Converter) checkNoTableInside(ctx context.Context, at storage.Location) error {
	return c.Meta.View(ctx, func(tx *metastore.Tx) error {
		claim, found, err := tx.TableClaimUnder(at)
		if err != nil || !found {
			return err
		}
		holder, err := tx.DescribeClaim(claim)
		if err != nil {
			return err
		}
		return fmt.Errorf("%s lies in it; first copy that table elsewhere, and drop it", holder)
	})
}

// leftoverFiles returns what a leftover's log names, and then the log itself with its newest commit last.
func (c *Converter) leftoverFiles(ctx context.Context, at storage.Location) (data, logFiles []storage.Object, _ error) {
	if target := at.Resolved(); target != at {
		return nil, nil, fmt.Errorf("it leads to %s by a symbolic link", target)
	}
	log := c.log(metastore.Place{Location: at})
	listing, err := log.List(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	if err := checkNoneGotPast(ctx, log, listing); err != nil {
		return nil, nil, err
	}
	inventory, err := replicate.TakeInventory(ctx, log, listing)
	if err != nil {
		return nil, nil, err
	}
	sizes := map[string]int64{}
	for entry := range inventory.Entries() {
		if key, inside := at.Rel(entry.Origin); inside {
			sizes[key] = entry.Size
		}
	}
	isNamed := matching(at, sizes)
	newest := listing.Commits[len(listing.Commits)-1].Object
	for object, err := range c.Store.List(ctx, at, storage.ListOptions{}) {
		switch {
		case err != nil:
			return nil, nil, err
		case object.Location == newest.Location:
		case at.Join(delta.LogDir).Contains(object.Location):
			logFiles = append(logFiles, object)
		case isNamed(object) || at.Join(uniform.Dir).Contains(object.Location):
			data = append(data, object)
		}
	}
	return data, append(logFiles, newest), nil
}

// checkNoneGotPast refuses a log with a commit after its fence that is not Tarn's, as that
// commit's rows never reached the table.
func checkNoneGotPast(ctx context.Context, log *delta.Log, listing delta.Listing) error {
	if len(listing.Commits) == 0 {
		return errors.New("its log has no commit; empty the directory by hand")
	}
	for _, commit := range slices.Backward(listing.Commits) {
		end, err := replicate.FollowedTo(ctx, log, delta.Listing{Commits: []delta.LogFile{commit}}, commit.Version-1)
		if err != nil {
			return err
		}
		if end == commit.Version {
			continue
		}
		actions, err := log.ReadCommit(ctx, commit.Version)
		if err != nil || slices.ContainsFunc(actions, func(a delta.Action) bool { return a.CommitInfo != nil && a.CommitInfo.SetsFence() }) {
			return err
		}
		return fmt.Errorf("version %d there is not Tarn's; save its rows, and empty the directory by hand", commit.Version)
	}
	return nil
}

// OpenLeft returns the last version at the location that a finished handover left. If
// its fence has not held, it says how instead.
func (c *Converter) OpenLeft(ctx context.Context, h metastore.Handover) (left *delta.Snapshot, breach string, err error) {
	left, err = c.openClosed(ctx, h)
	if diverged, ok := errors.AsType[divergedError](err); ok {
		return nil, diverged.what, nil
	}
	return left, "", err
}
