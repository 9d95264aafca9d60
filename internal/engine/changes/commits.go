// Package changes reads the rows that a Delta table's commits added and removed:
// for a range of versions, or as they are committed. It knows no catalog.
package changes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/types"
)

// commit is what one version did to a table's rows.
type commit struct {
	version int64
	state   delta.State
	// before and after define the table. They are the same pointer from commit to
	// commit, until its columns change.
	before, after *delta.Snapshot
	hasFeed       bool
	adds          []delta.Add
	removes       []delta.Remove
	recorded      []delta.ChangeFile
}

// walk reads a log's commits in order.
type walk struct {
	state delta.State
	table *delta.Snapshot
}

// walkFrom starts a walk whose first commit is a version.
func walkFrom(ctx context.Context, log *delta.Log, version int64) (*walk, error) {
	table, err := log.Empty(), error(nil)
	if version > 0 {
		// Log cleanup keeps a commit without the state before it.
		if table, err = log.At(ctx, version-1); errors.Is(err, delta.ErrVersionNotFound) {
			table, err = log.At(ctx, version)
		}
	}
	if err != nil {
		return nil, err
	}
	w := &walk{state: table.State, table: table}
	w.state.Version = version - 1
	return w, nil
}

// through returns the commits of a listing up to a version.
func (w *walk) through(ctx context.Context, listing delta.Listing, last int64) (_ []commit, err error) {
	log, first := w.table.Log, w.state.Version+1
	var files []delta.LogFile
	for version := first; version <= last; version++ {
		file, ok := listing.Commit(version)
		if !ok {
			return nil, delta.ErrTruncatedLog.New("the commit of version %d is no longer in the log of %s; start from a version that DESCRIBE HISTORY shows", version, log.Root())
		}
		files = append(files, file)
	}
	actions := make([][]delta.Action, len(files))
	if err := log.NewReader().Read(ctx, files, delta.Everything, func(file *delta.LogFile, action delta.Action) error {
		actions[file.Version-first] = append(actions[file.Version-first], action)
		return nil
	}); err != nil {
		return nil, err
	}
	commits := make([]commit, len(files))
	for i := range commits {
		if commits[i], err = w.step(actions[i]); err != nil {
			return nil, err
		}
	}
	return commits, nil
}

func (w *walk) step(actions []delta.Action) (c commit, err error) {
	c.before, w.state = w.table, w.state.After(actions)
	if err := w.state.Protocol.CheckReadable(); err != nil {
		return c, fmt.Errorf("cannot read version %d of %s: %w", w.state.Version, w.table.Log.Root(), err)
	}
	if was, now := w.table.Metadata, w.state.Metadata; was.SchemaString != now.SchemaString || !slices.Equal(was.PartitionColumns, now.PartitionColumns) || w.table.Mapping() != w.state.Mapping() {
		w.table = w.table.Log.Empty()
		w.table.State = w.state
		if w.table.Schema, err = types.Parse(now.SchemaString); err != nil {
			return c, delta.ErrIncompleteState.New("version %d of %s has no valid schema (%v); restore the log from a backup", w.state.Version, w.table.Log.Root(), err)
		}
	}
	c.version, c.state, c.after, c.hasFeed = w.state.Version, w.state, w.table, hasFeed(w.state)
	if slices.ContainsFunc(actions, isIdleMerge) {
		return c, nil
	}
	for _, action := range actions {
		switch {
		case action.Add != nil && action.Add.DataChange:
			c.adds = append(c.adds, *action.Add)
		case action.Remove != nil && action.Remove.DataChange:
			c.removes = append(c.removes, *action.Remove)
		case action.Change != nil:
			c.recorded = append(c.recorded, *action.Change)
		}
	}
	return c, nil
}

func hasFeed(state delta.State) bool { return state.Metadata.Enabled(delta.ChangeDataFeedProperty) }

// isIdleMerge reports a MERGE of Spark's that changed no row. It may have rewritten
// files all the same, and recorded nothing.
func isIdleMerge(action delta.Action) bool {
	info := action.CommitInfo
	return info != nil && info.Operation == "MERGE" && !slices.ContainsFunc([]string{"Inserted", "Updated", "Deleted"}, func(verb string) bool {
		return info.OperationMetrics["numTargetRows"+verb] != "0"
	})
}

// Files are those with which one version changed rows, for a client that reads them itself.
type Files struct {
	delta.State
	Schema         types.Type
	Time           time.Time
	Added, Removed []delta.Add
	Recorded       []delta.ChangeFile
}

// FilesOf returns the data files that each version of a range added and removed. With
// asFeed it is the change data feed, in which change files take their place.
func FilesOf(ctx context.Context, latest *delta.Snapshot, start, end Bound, asFeed bool) ([]Files, error) {
	f, err := open(ctx, latest, start, end)
	if err == nil && asFeed {
		err = f.check()
	}
	if err != nil {
		return nil, err
	}
	versions := make([]Files, len(f.commits))
	for i, c := range f.commits {
		v := &versions[i]
		v.State, v.Schema = c.state, c.after.Schema
		if v.Time, err = f.times.TimeOf(c.version, c.state.InCommitTimestamp); err != nil {
			return nil, err
		}
		if asFeed && len(c.recorded) > 0 {
			v.Recorded = c.recorded
			continue
		}
		removed, err := c.removedFiles(ctx)
		if err != nil {
			return nil, err
		}
		for _, file := range removed {
			v.Removed = append(v.Removed, file.Add)
		}
		v.Added = c.adds
	}
	return versions, nil
}
