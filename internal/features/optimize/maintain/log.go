package maintain

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

const (
	logRetentionProperty = "delta.logRetentionDuration"
	logCleanupProperty   = "delta.enableExpiredLogCleanup"

	defaultLogRetention = 30 * 24 * time.Hour
	// Younger files always stay. A slow writer could take the place of a deleted
	// commit unnoticed, and a sidecar may belong to a checkpoint under way.
	minLogRetention = 24 * time.Hour

	commitsPerCheckpoint = 10
)

// LogOutcome is what TidyLog did.
type LogOutcome struct {
	Checkpointed bool
	Deleted      Tally
}

// sinceCheckpoint counts the commits that a reader replays.
func sinceCheckpoint(table *delta.Snapshot) int64 {
	listing, _ := table.WholeListing()
	if checkpoints := listing.Through(table.Version).Checkpoints; len(checkpoints) > 0 {
		return table.Version - checkpoints[len(checkpoints)-1].Version()
	}
	return table.Version + 1
}

// Approver may refuse to let some files of a log go. The checkpoints are those that the
// oldest retained version would then be read from.
type Approver func(ctx context.Context, files []storage.Object, oldest []delta.Checkpoint) error

// TidyLog writes a checkpoint if many commits follow the last. It then deletes the log
// files that no version within the log's retention needs. Without an approver, it deletes none.
func TidyLog(ctx context.Context, table *delta.Snapshot, approve Approver) (o LogOutcome, err error) {
	if err := table.CheckWritable(); err != nil {
		return o, err
	}
	if sinceCheckpoint(table) >= commitsPerCheckpoint {
		if err := table.WriteCheckpoint(ctx); err != nil {
			return o, err
		}
		o.Checkpointed = true
	}
	if approve == nil || strings.EqualFold(table.Metadata.Configuration[logCleanupProperty], "false") {
		return o, nil
	}
	steps, err := planLogCleanup(ctx, table, approve)
	if err != nil {
		return o, err
	}
	for _, step := range steps {
		if err := storage.DeleteObjects(ctx, table.Log.Store(), step); err != nil {
			return o, err
		}
		for _, object := range step {
			o.Deleted.count(object.Size)
		}
	}
	return o, nil
}

// planLogCleanup returns the files to delete, step by step. What old versions start
// from goes first, so that a crash leaves none that seems readable and is not.
func planLogCleanup(ctx context.Context, table *delta.Snapshot, approve Approver) ([][]storage.Object, error) {
	listing, err := table.Log.List(ctx, 0)
	if err != nil {
		return nil, err
	}
	first, err := firstRetained(ctx, table, listing.Through(table.Version))
	if err != nil || first == 0 {
		return nil, err
	}
	var checkpoints, starts, rest []storage.Object
	var kept []delta.Checkpoint
	for _, checkpoint := range slices.Concat(listing.Checkpoints, listing.Alternatives) {
		if checkpoint.Version() >= first {
			kept = append(kept, checkpoint)
			continue
		}
		for _, file := range checkpoint {
			checkpoints = append(checkpoints, file.Object)
		}
	}
	for _, file := range slices.Concat(listing.Commits, listing.Checksums, listing.Compactions) {
		if file.Version == 0 {
			starts = append(starts, file.Object)
		} else if file.Version < first || file.Version == first && file.Kind == delta.CompactionFile {
			rest = append(rest, file.Object)
		}
	}
	sidecars, err := unusedSidecars(ctx, table.Log, kept)
	if err != nil || len(checkpoints)+len(starts)+len(rest)+len(sidecars) == 0 {
		return nil, err
	}
	if err := approve(ctx, slices.Concat(checkpoints, starts, rest, sidecars), listing.CheckpointsAt(first)); err != nil {
		return nil, err
	}
	steps := [][]storage.Object{slices.Concat(checkpoints, starts), rest, sidecars}
	if table.Protocol.Has(delta.CheckpointProtection) {
		// Its checkpoints hide commits with dropped features from older readers, and so must outlast them.
		steps = [][]storage.Object{starts, rest, checkpoints, sidecars}
	}
	return steps, anchor(ctx, table.Log, listing, first)
}

// firstRetained returns the version of the newest checkpoint from which all versions
// within the retention can be read, or 0.
func firstRetained(ctx context.Context, table *delta.Snapshot, listing delta.Listing) (int64, error) {
	retention, err := logRetention(table.Metadata)
	if err != nil || len(listing.Checkpoints) == 0 {
		return 0, err
	}
	timeline, err := table.Timeline(ctx)
	if err != nil {
		return 0, err
	}
	cutoff := table.Log.Now().Add(-retention)
	expired := sort.Search(len(listing.Commits), func(i int) bool {
		committed, timeErr := timeline.Time(ctx, listing.Commits[i].Version)
		if timeErr != nil {
			err = timeErr
		}
		return committed.After(cutoff)
	})
	if err != nil || expired == 0 {
		return 0, err
	}
	checkpoints := listing.Through(listing.Commits[expired-1].Version).Checkpoints
	if len(checkpoints) == 0 {
		return 0, nil
	}
	first := checkpoints[len(checkpoints)-1].Version()
	// Protected history goes all at once, or not at all.
	protected, unreadable := strconv.ParseInt(cmp.Or(table.Metadata.Configuration[delta.ProtectedBeforeProperty], "0"), 10, 64)
	if table.Protocol.Has(delta.CheckpointProtection) && (unreadable != nil || first < protected) {
		first = 0
	}
	return first, nil
}

func logRetention(table delta.Metadata) (time.Duration, error) {
	text, set := table.Configuration[logRetentionProperty]
	if !set {
		return defaultLogRetention, nil
	}
	retention, err := delta.ParseInterval(text)
	return max(retention, minLogRetention), err
}

// anchor proves that the log can be read from a checkpoint on, and points the hint at
// the newest, as some readers fail on a hint that dangles.
func anchor(ctx context.Context, log *delta.Log, listing delta.Listing, first int64) error {
	var actions int64
	for _, version := range slices.Compact([]int64{first, listing.Checkpoints[len(listing.Checkpoints)-1].Version()}) {
		if _, err := log.Snapshot(ctx, listing, version); err != nil {
			return err
		}
		actions = 0
		err := log.NewReader().ReadCheckpoint(ctx, listing.CheckpointsAt(version)[0], delta.Everything, func(*delta.LogFile, delta.Action) error {
			actions++
			return nil
		})
		if err != nil {
			return err
		}
		first = version
	}
	return log.CopyHint(ctx, log, listing.CheckpointsAt(first), actions)
}

func unusedSidecars(ctx context.Context, log *delta.Log, kept []delta.Checkpoint) (unused []storage.Object, err error) {
	sidecars := log.Store().List(ctx, log.Root().Join(delta.SidecarDir), storage.ListOptions{Shallow: true})
	unused, err = slice.CollectIf(sidecars, func(o storage.Object) bool { return o.Modified.Before(log.Now().Add(-2 * minLogRetention)) })
	if len(unused) == 0 {
		return nil, err
	}
	used := map[string]bool{}
	err = log.NewReader().Read(ctx, slices.Concat(kept...), delta.TableState, func(_ *delta.LogFile, action delta.Action) error {
		if action.Sidecar == nil {
			return nil
		}
		at, err := delta.Resolve(log.Root(), action.Sidecar.Path)
		used[at.Name()] = true
		return err
	})
	return slices.DeleteFunc(unused, func(object storage.Object) bool { return used[object.Location.Name()] }), err
}
