// Package vacuum finds the files of a Delta table that no retained version needs, and deletes them.
package vacuum

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// ErrRetentionTooShort reports a vacuum that could delete files still in use.
var ErrRetentionTooShort = fault.Class{Name: "DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT", State: "22003"}

// uncommittedGrace is the least age at which a file that the log has never named is
// deleted, whatever the retention. A younger one may be about to be committed.
const uncommittedGrace = time.Hour

// Options say which older versions stay readable.
type Options struct {
	// Retention may lengthen the table's own.
	Retention *time.Duration
	// KeepSince, if set, also keeps every version since that time.
	KeepSince time.Time
	// Lite spares the files that the log does not name.
	Lite bool
	// Grace may lengthen the time for which such files are spared.
	Grace time.Duration
	// Automatic is true of one of the many that predictive optimization starts.
	Automatic bool
}

// Plan returns the files under a table's root that no retained version needs.
func Plan(ctx context.Context, snapshot *delta.Snapshot, options Options) ([]storage.Object, error) {
	cutoff, err := retentionCutoff(snapshot, options)
	if err != nil {
		return nil, err
	}
	// A commit may count already, although it is not in the log, and its files may be old.
	if err := snapshot.Log.CompletePending(ctx); err != nil {
		return nil, err
	}
	needed, err := findNeeded(ctx, snapshot, cutoff)
	if err != nil {
		return nil, err
	}
	strayBefore, err := strayCutoff(ctx, snapshot, options)
	if err != nil {
		return nil, err
	}
	root := snapshot.Log.Root()
	var garbage []storage.Object
	otherTables := map[storage.Location]bool{}
	for object, err := range snapshot.Log.Store().List(ctx, root, storage.ListOptions{}) {
		if err != nil {
			return nil, err
		}
		key, _ := root.Rel(object.Location)
		if dir, _, nested := strings.Cut(key, "/"+delta.LogDir+"/"); nested {
			otherTables[root.Join(dir)] = true
		}
		keep, named := needed[object.Location]
		stray := !named && object.Modified.Before(cutoff) && object.Modified.Before(strayBefore)
		if (named && !keep || stray) && !isHidden(snapshot, key) {
			garbage = append(garbage, object)
		}
	}
	garbage = slices.DeleteFunc(garbage, func(object storage.Object) bool {
		for dir := object.Location.Dir(); dir != root; dir = dir.Dir() {
			if otherTables[dir] {
				return true
			}
		}
		return false
	})
	slices.SortFunc(garbage, func(a, b storage.Object) int { return strings.Compare(a.Location.Key, b.Location.Key) })
	return garbage, nil
}

// strayCutoff returns the time before which a file that the log does not name is garbage.
// It is zero if none is.
func strayCutoff(ctx context.Context, snapshot *delta.Snapshot, options Options) (time.Time, error) {
	if options.Lite {
		return time.Time{}, nil
	}
	namesAll, err := verify.NamesEveryFile(ctx, snapshot)
	if err != nil {
		return time.Time{}, err
	}
	if !namesAll {
		slog.WarnContext(ctx, "files that the log does not name are kept: its first commits are gone, and no _last_checkpoint shows that its checkpoint is whole; VACUUM again after the table's next checkpoint",
			"table", snapshot.Log.Root().String())
		return time.Time{}, nil
	}
	return snapshot.Log.Now().Add(-max(uncommittedGrace, options.Grace)), nil
}

// Delete carries out a vacuum's plan, unless a commit has brought back one of its files. It
// also removes the directories that it empties.
func Delete(ctx context.Context, snapshot *delta.Snapshot, plan []storage.Object) error {
	root, store := snapshot.Log.Root(), snapshot.Log.Store()
	files := slice.Map(plan, func(object storage.Object) storage.Location { return object.Location })
	if err := snapshot.DeleteFiles(ctx, files); err != nil || !root.IsLocal() {
		return err
	}
	pruned := map[storage.Location]bool{root: true}
	for _, object := range plan {
		if dir := object.Location.Dir(); !pruned[dir] {
			pruned[dir] = true
			if err := store.Prune(ctx, dir); err != nil {
				return err
			}
		}
	}
	return nil
}

func retentionCutoff(snapshot *delta.Snapshot, options Options) (time.Time, error) {
	if err := snapshot.CheckWritable(); err != nil {
		return time.Time{}, err
	}
	retention, err := snapshot.Metadata.FileRetention()
	if err != nil {
		return time.Time{}, err
	}
	if asked := options.Retention; asked != nil {
		if *asked < retention {
			return time.Time{}, ErrRetentionTooShort.New("the table keeps removed files for %g hours, which running queries and time travel rely on; retain at least that, or first lower %s", retention.Hours(), delta.FileRetentionProperty)
		}
		retention = *asked
	}
	cutoff := snapshot.Log.Now().Add(-retention)
	if !options.KeepSince.IsZero() && options.KeepSince.Before(cutoff) {
		return options.KeepSince, nil
	}
	return cutoff, nil
}

// Retained says, of each file that the log names, whether a version within the table's
// retention needs it.
func Retained(ctx context.Context, snapshot *delta.Snapshot) (map[storage.Location]bool, error) {
	retention, err := snapshot.Metadata.FileRetention()
	if err != nil {
		return nil, err
	}
	return findNeeded(ctx, snapshot, snapshot.Log.Now().Add(-retention))
}

// findNeeded says, of each file that the log names, whether a version since the
// cutoff needs it. Commits are read too, as checkpoints drop tombstones and never
// name change files.
func findNeeded(ctx context.Context, snapshot *delta.Snapshot, cutoff time.Time) (map[storage.Location]bool, error) {
	log := snapshot.Log
	needed := map[storage.Location]bool{}
	note := func(path string, vector *delta.DeletionVector, keep bool) error {
		files, err := log.FilesAt(path, vector)
		for _, file := range files {
			needed[file] = needed[file] || keep
		}
		return err
	}
	removal := func(remove *delta.Remove, committed int64) error {
		return note(remove.Path, remove.DeletionVector, max(remove.DeletionTimestamp, committed) >= cutoff.UnixMilli())
	}
	err := snapshot.Replay(ctx, delta.Paths|delta.Tombstones, func(action delta.Action) error {
		if action.Add != nil {
			return note(action.Add.Path, action.Add.DeletionVector, true)
		}
		return removal(action.Remove, 0)
	})
	if err != nil {
		return nil, err
	}

	returning, err := log.Returning(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range returning {
		needed[file] = true
	}

	listing, err := log.List(ctx, 0)
	if err != nil {
		return nil, err
	}
	times, err := log.OriginalTimes(ctx, listing)
	if err != nil {
		return nil, err
	}
	return needed, snapshot.Reader().Read(ctx, listing.Commits, delta.Paths, func(commit *delta.LogFile, action delta.Action) error {
		switch committed := times[commit.Version]; {
		case action.Add != nil && commit.Version > snapshot.Version:
			return note(action.Add.Path, action.Add.DeletionVector, true)
		case action.Remove != nil && action.Remove.DeletionTimestamp == 0:
			return removal(action.Remove, committed)
		case action.Remove != nil:
			return removal(action.Remove, 0)
		case action.Change != nil:
			return note(action.Change.Path, nil, committed >= cutoff.UnixMilli())
		}
		return nil
	})
}

// isHidden recognises the files of others, such as a stream's checkpoint, and the
// log. Change data and partition directories may start with an underscore too.
func isHidden(snapshot *delta.Snapshot, key string) bool {
	if strings.HasPrefix(key, "metadata/") && snapshot.Metadata.Configuration[delta.FormatsProperty] != "" {
		return true
	}
	for segment := range strings.SplitSeq(key, "/") {
		column, _, assigns := strings.Cut(segment, "=")
		partition := assigns && slices.Contains(snapshot.Metadata.PartitionColumns, column)
		if strings.HasPrefix(segment, ".") || strings.HasPrefix(segment, "_") && segment != "_change_data" && !partition {
			return true
		}
	}
	return false
}
