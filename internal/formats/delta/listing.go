package delta

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"tarn/internal/ground/ratify"
	"tarn/internal/ground/storage"
)

// Listing is what a log held at one time. Each part is sorted by version.
type Listing struct {
	Commits []LogFile
	// Checkpoints has one whole checkpoint for each version that has any.
	Checkpoints []Checkpoint
	// Alternatives has the other whole checkpoints of those versions.
	Alternatives []Checkpoint
	Compactions  []LogFile
	Checksums    []LogFile

	from             int64
	hint             *hint
	hasRecordedTimes bool
	late             []storage.Object
	ratified         *ratify.State
	logStore         *logStoreCheck
}

// Checkpoint is the files of a whole checkpoint, less its sidecars.
type Checkpoint []LogFile

// Version returns the version that c holds.
func (c Checkpoint) Version() int64 { return c[0].Version }

func (l *Log) listFiles(ctx context.Context, from int64) (Listing, error) {
	listing, err := l.listOnce(ctx, from)
	if err != nil || !listing.hasGap() {
		return listing, err
	}
	// A listing is not atomic: it can see a commit and miss the one before it. The
	// next has them all, up to the newest version that this one saw.
	seen := listing.Latest()
	listing, err = l.listOnce(ctx, from)
	return listing.Through(seen), err
}

func (l *Log) listOnce(ctx context.Context, from int64) (Listing, error) {
	listing := Listing{from: from}
	var files []LogFile
	for object, err := range l.store.List(ctx, l.dir(), storage.ListOptions{Shallow: true, After: versionPrefix(from)}) {
		if err != nil {
			return Listing{}, err
		}
		if file, ok := parseLogFile(object); ok {
			files = append(files, file)
		} else if object.Location.Name() == recordedTimesName {
			listing.hasRecordedTimes = true
		} else if strings.HasPrefix(object.Location.Name(), LatePrefix) {
			listing.late = append(listing.late, object)
		}
	}
	slices.SortFunc(files, func(a, b LogFile) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.parts, b.parts), cmp.Compare(a.Location.Key, b.Location.Key))
	})

	slices.SortFunc(listing.late, func(a, b storage.Object) int { return cmp.Compare(a.Location.Key, b.Location.Key) })
	var partial Checkpoint
	for _, file := range files {
		switch file.Kind {
		case CommitFile:
			listing.Commits = append(listing.Commits, file)
		case CompactionFile:
			listing.Compactions = append(listing.Compactions, file)
		case ChecksumFile:
			listing.Checksums = append(listing.Checksums, file)
		case CheckpointFile:
			if file.Size == 0 {
				continue
			}
			if len(partial) > 0 && (partial.Version() != file.Version || partial[0].parts != file.parts) {
				partial = nil
			}
			if partial = append(partial, file); len(partial) == file.parts {
				listing.addCheckpoint(partial)
				partial = nil
			}
		}
	}
	return listing, nil
}

func (s *Listing) addCheckpoint(whole Checkpoint) {
	if n := len(s.Checkpoints); n > 0 && s.Checkpoints[n-1].Version() == whole.Version() {
		s.Alternatives = append(s.Alternatives, whole)
	} else {
		s.Checkpoints = append(s.Checkpoints, whole)
	}
}

// CheckpointsAt returns all the whole checkpoints of a version.
func (s Listing) CheckpointsAt(version int64) []Checkpoint {
	return slices.DeleteFunc(slices.Concat(s.Checkpoints, s.Alternatives), func(c Checkpoint) bool { return c.Version() != version })
}

// Latest returns the newest version, or -1 if there is none.
func (s Listing) Latest() int64 {
	latest := int64(-1)
	if n := len(s.Commits); n > 0 {
		latest = s.Commits[n-1].Version
	}
	if n := len(s.Checkpoints); n > 0 {
		latest = max(latest, s.Checkpoints[n-1].Version())
	}
	return latest
}

// Commit finds the commit of a version.
func (s Listing) Commit(version int64) (LogFile, bool) {
	i, found := slices.BinarySearchFunc(s.Commits, version, func(f LogFile, v int64) int { return cmp.Compare(f.Version, v) })
	if !found {
		return LogFile{}, false
	}
	return s.Commits[i], true
}

// Roots returns the checkpoints whose versions cannot be rebuilt from what is
// before them, as commits are gone.
func (s Listing) Roots() []Checkpoint {
	var roots []Checkpoint
	rebuilt := int64(-1)
	for _, checkpoint := range s.Checkpoints {
		if s.firstMissing(rebuilt+1) <= checkpoint.Version() {
			roots = append(roots, checkpoint)
		}
		rebuilt = checkpoint.Version()
	}
	return roots
}

// earliest returns the oldest version that can be read.
func (s Listing) earliest() int64 {
	if _, ok := s.Commit(0); ok || len(s.Checkpoints) == 0 {
		return 0
	}
	return s.Checkpoints[0].Version()
}

// firstMissing returns the first version from the given one on that has no commit.
func (s Listing) firstMissing(from int64) int64 {
	for {
		if _, ok := s.Commit(from); !ok {
			return from
		}
		from++
	}
}

func (s Listing) hasGap() bool {
	n := len(s.Commits)
	return n > 0 && s.Commits[n-1].Version-s.Commits[0].Version >= int64(n)
}

// Through returns the part of s up to a version.
func (s Listing) Through(version int64) Listing {
	upTo := func(files []LogFile) []LogFile {
		return slices.DeleteFunc(slices.Clone(files), func(f LogFile) bool { return f.Through > version })
	}
	s.Commits, s.Compactions, s.Checksums = upTo(s.Commits), upTo(s.Compactions), upTo(s.Checksums)
	isLater := func(c Checkpoint) bool { return c.Version() > version }
	s.Checkpoints, s.Alternatives = slices.DeleteFunc(slices.Clone(s.Checkpoints), isLater), slices.DeleteFunc(slices.Clone(s.Alternatives), isLater)
	return s
}

// Reread calls read, which lists a log and reads it, and again if log cleanup removes
// a file between the two, up to so many attempts in all.
func Reread[T any](ctx context.Context, attempts int, read func() (T, error)) (T, error) {
	for attempt := 1; ; attempt++ {
		result, err := read()
		if attempt == attempts || !errors.Is(err, storage.ErrNotFound) || ctx.Err() != nil {
			return result, err
		}
	}
}
