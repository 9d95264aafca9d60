package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// Snapshot is a table at one version. Its protocol is one that Tarn can read,
// and no commit that it needs is missing. Files are read on demand.
type Snapshot struct {
	State
	Log *Log
	// Schema is a struct of all columns, partition columns included.
	Schema types.Type
	// Modified is the time of the commit's file, unless that is gone.
	Modified time.Time

	reader *Reader
	// commits are those after the checkpoint, newest first. Compactions stand in
	// for the commits that they cover.
	commits    []LogFile
	checkpoint Checkpoint
	listing    Listing
}

// Latest returns the newest version, fenced or not: see State.Redirect.
func (l *Log) Latest(ctx context.Context) (*Snapshot, error) {
	s, err := l.latestAlongTrail(ctx)
	if err != nil || l.catalog == nil || l.draft != nil || s.Protocol.Has(CatalogManaged) == (s.Ratified() != nil) {
		return s, err
	}
	// The feature has just been added or dropped, or the writer that did so has died.
	if s.Ratified() == nil {
		err = s.enroll(ctx)
	} else {
		err = l.release(ctx, s.Version)
	}
	if err != nil {
		return nil, err
	}
	return l.latest(ctx)
}

func (l *Log) latest(ctx context.Context) (*Snapshot, error) {
	s, err := l.load(ctx, func() (*Snapshot, error) {
		listing, err := l.listRecent(ctx)
		if err != nil || listing.Latest() < 0 {
			return nil, err
		}
		return l.Snapshot(ctx, listing, listing.Latest())
	})
	if s == nil && err == nil {
		return nil, l.notATable(ctx) // out here, as an empty location is not worth a second look
	}
	return s, err
}

// At returns a version.
func (l *Log) At(ctx context.Context, version int64) (*Snapshot, error) {
	return l.load(ctx, func() (*Snapshot, error) {
		listing, err := l.List(ctx, 0)
		if err != nil {
			return nil, err
		}
		return l.Snapshot(ctx, listing, version)
	})
}

// Recent is At for a version that is likely to be after the last checkpoint.
func (l *Log) Recent(ctx context.Context, version int64) (*Snapshot, error) {
	return l.load(ctx, func() (*Snapshot, error) {
		listing, err := l.Drafting(&Draft{Base: version}).listRecent(ctx)
		if err != nil {
			return nil, err
		}
		return l.Snapshot(ctx, listing, version)
	})
}

// load makes only two attempts, as a path that holds no table fails in the same way.
func (*Log) load(ctx context.Context, attempt func() (*Snapshot, error)) (*Snapshot, error) {
	return Reread(ctx, 2, attempt)
}

// Empty returns the snapshot before version 0, on which a new table commits.
func (l *Log) Empty() *Snapshot {
	return &Snapshot{State: State{Version: -1}, Log: l, reader: l.NewReader()}
}

const coordinatorProperty = "delta.coordinatedCommits.commitCoordinator-preview"

// Snapshot returns a version of a listing.
func (l *Log) Snapshot(ctx context.Context, listing Listing, version int64) (*Snapshot, error) {
	if listing.Latest() < 0 {
		return nil, l.notATable(ctx)
	}
	if version < listing.earliest() || version > listing.Latest() {
		return nil, ErrVersionNotFound.New("%s has no version %d; choose one from %d to %d", l.root, version, listing.earliest(), listing.Latest())
	}
	s := l.Empty()
	s.Version, s.listing = version, listing
	if err := s.findSegment(listing.Through(version)); err != nil {
		return nil, err
	}
	if err := s.readState(ctx); err != nil {
		return nil, err
	}
	if err := s.Protocol.CheckReadable(); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", l.root, err)
	}
	if coordinator := s.Metadata.Configuration[coordinatorProperty]; coordinator != "" && version == listing.Latest() {
		return nil, ErrUnsupportedRead.New("%s has its newest commits with the coordinator %q, which Tarn cannot ask; drop the feature coordinatedCommits-preview with the engine that added it", l.root, coordinator)
	}
	if err := s.checkAccess(); err != nil {
		return nil, err
	}
	if commit, ok := listing.Commit(version); ok {
		s.Modified = commit.Modified
		if s.hasInCommitTimestamps() {
			info, err := s.reader.commitInfo(ctx, commit)
			if err != nil {
				return nil, err
			}
			s.InCommitTimestamp = info.InCommitTimestamp
		}
	}
	if err := s.parseSchema(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) parseSchema() (err error) {
	if s.Schema, err = types.Parse(s.Metadata.SchemaString); err != nil {
		return ErrIncompleteState.New("the metaData of %s has no valid schema (%v); restore the log from a backup", s.Log.root, err)
	}
	return nil
}

// WholeListing returns the listing that s was loaded from, if it is of the whole log.
func (s *Snapshot) WholeListing() (Listing, bool) { return s.listing, s.listing.from == 0 }

// History returns the listing of the whole log, up to the version of s.
func (s *Snapshot) History(ctx context.Context) (Listing, error) {
	if listing, whole := s.WholeListing(); whole {
		return listing.Through(s.Version), nil
	}
	listing, err := s.Log.List(ctx, 0)
	return listing.Through(s.Version), err
}

// Reader returns the reader that loaded s, which still holds the files it read.
func (s *Snapshot) Reader() *Reader { return s.reader }

// StagingPrefix starts the name of a directory, in a table's root, of files that are
// still being written. No commit ever refers to them.
const StagingPrefix = "tarn-staging-"

func (l *Log) notATable(ctx context.Context) error {
	for object, err := range l.store.List(ctx, l.root, storage.ListOptions{}) {
		switch key, _ := l.root.Rel(object.Location); {
		case err != nil:
			return err
		case strings.HasPrefix(key, StagingPrefix):
		case strings.HasSuffix(key, ".parquet"):
			return ErrNotATable.New("%s is not a Delta table: it has no commit in %s; give the table's root directory, or run CONVERT TO DELTA on plain Parquet", l.root, LogDir)
		default:
			return ErrNotATable.New("%s is not a Delta table: it has no commit in %s; give the table's root directory", l.root, LogDir)
		}
	}
	return storage.ErrNotFound.New("%s does not exist or holds no files; give the root directory of a Delta table", l.root)
}

// findSegment picks the files that make up s, from a listing that ends at it.
func (s *Snapshot) findSegment(listing Listing) error {
	next := int64(0)
	if n := len(listing.Checkpoints); n > 0 {
		s.checkpoint = listing.Checkpoints[n-1]
		next = s.checkpoint.Version() + 1
	}
	compactions := map[int64]LogFile{}
	for _, compaction := range listing.Compactions {
		if compaction.Through > compactions[compaction.Version].Through {
			compactions[compaction.Version] = compaction
		}
	}
	for next <= s.Version {
		file, ok := compactions[next]
		if !ok {
			if file, ok = listing.Commit(next); !ok {
				return ErrTruncatedLog.New("version %d is missing from the log of %s, and version %d needs it; restore it from a backup", next, s.Log.root, s.Version)
			}
		}
		s.commits, next = append(s.commits, file), file.Through+1
	}
	slices.Reverse(s.commits)
	return nil
}

func (s *Snapshot) readState(ctx context.Context) error {
	var protocol *Protocol
	var metadata *Metadata
	err := s.read(ctx, TableState, func(_ *LogFile, action Action) error {
		if protocol == nil {
			protocol = action.Protocol
		}
		if metadata == nil {
			metadata = action.Metadata
		}
		if protocol != nil && metadata != nil {
			s.Protocol, s.Metadata = *protocol, *metadata
			return errStop
		}
		return nil
	})
	switch {
	case errors.Is(err, errStop):
		return nil
	case err != nil:
		return err
	case protocol == nil:
		return ErrIncompleteState.New("the log of %s has no protocol action; restore it from a backup", s.Log.root)
	}
	return ErrIncompleteState.New("the log of %s has no metaData action; restore it from a backup", s.Log.root)
}

// read visits the actions of s, newest file first.
func (s *Snapshot) read(ctx context.Context, want Projection, visit Visitor) error {
	if err := s.reader.Read(ctx, s.commits, want, visit); err != nil {
		return err
	}
	return s.readCheckpoint(ctx, want, visit)
}
