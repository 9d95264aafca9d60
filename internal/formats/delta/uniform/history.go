package uniform

import (
	"context"
	"errors"
	"slices"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
)

const maxSnapshots = 100

// The operations of a snapshot. A stream reads the first, passes over the second and stops
// at the third.
const (
	appendOperation    = "append"
	replaceOperation   = "replace"
	overwriteOperation = "overwrite"
)

// history relates the snapshots, of which there is one for each version that was loaded, to
// the table's commits.
type history struct {
	table *delta.Snapshot
	times *delta.Timeline
}

func (s snapshotRecord) version() int64 { return s.Sequence - 1 }

// committed returns when the table's version was committed.
func (h history) committed(ctx context.Context) (time.Time, error) {
	at, err := h.times.Time(ctx, h.table.Version)
	if errors.Is(err, delta.ErrVersionNotFound) { // A checkpoint has outlived its commit.
		return h.table.Modified, nil
	}
	return at, err
}

var errDataChanged = errors.New("a commit changed rows")

// keptRowsSince reports whether the commits after a snapshot surely changed no row, as
// those of a compaction do not.
func (h history) keptRowsSince(ctx context.Context, parent snapshotRecord) (bool, error) {
	commits := slices.DeleteFunc(slices.Clone(h.times.Listing().Commits), func(f delta.LogFile) bool { return f.Version <= parent.version() })
	if int64(len(commits)) != h.table.Version-parent.version() {
		return false, nil
	}
	err := h.table.Reader().Read(ctx, commits, delta.WholeFiles|delta.Tombstones, func(_ *delta.LogFile, action delta.Action) error {
		if action.ChangesRows() {
			return errDataChanged
		}
		return nil
	})
	return err == nil, fault.Ignore(err, errDataChanged)
}

// expired counts the oldest snapshots, which are too many or whose files VACUUM may take.
func (h history) expired(ctx context.Context, earlier []snapshotRecord) (int, error) {
	retention, err := h.table.Metadata.FileRetention()
	if err != nil {
		return 0, err
	}
	cutoff := h.table.Log.Now().Add(-retention)
	for i := max(len(earlier)+1-maxSnapshots, 0); i < len(earlier); i++ {
		replaced, err := h.times.Time(ctx, earlier[i].version()+1)
		if errors.Is(err, delta.ErrVersionNotFound) {
			continue
		}
		if err != nil || !replaced.Before(cutoff) {
			return i, err
		}
	}
	return len(earlier), nil
}

// add makes a snapshot the current one, and forgets those that cannot be offered beside it.
func (h history) add(ctx context.Context, m *metadata, snapshot snapshotRecord) error {
	forgotten, err := h.expired(ctx, m.Snapshots)
	if err != nil {
		return err
	}
	// A client that is refused a snapshot must not reach it later by time travel.
	if len(m.Snapshots) > 0 && m.current().lacksIDs() && !snapshot.lacksIDs() {
		forgotten = len(m.Snapshots)
	}
	m.Snapshots = append(m.Snapshots[forgotten:], snapshot)
	m.Schemas = slices.DeleteFunc(m.Schemas, func(s tableSchema) bool { return s.ID < m.Snapshots[0].SchemaID })
	m.SnapshotLog = snapshotLog(m.Snapshots)
	m.SnapshotID, m.Refs = snapshot.ID, map[string]ref{"main": {snapshot.ID, "branch"}}
	m.LastUpdated = max(m.LastUpdated, snapshot.Time)
	return nil
}

// snapshotLog lists the snapshots in which readers look up a time. It starts after the last
// version that has no snapshot, as a time within that would give the rows of an older one.
func snapshotLog(snapshots []snapshotRecord) []logEntry {
	var log []logEntry
	for i, s := range snapshots {
		if i > 0 && (s.version() != snapshots[i-1].version()+1 || s.Time < snapshots[i-1].Time) {
			log = nil
		}
		log = append(log, s.logEntry)
	}
	return log
}
