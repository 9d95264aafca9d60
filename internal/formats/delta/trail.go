package delta

import (
	"context"
	"errors"
	"slices"
	"time"

	"tarn/internal/ground/storage"
)

const (
	// maxTrail is how many commits a trail follows before it looks for a newer checkpoint.
	maxTrail = 100
	// trailLifetime is no longer than a statement may take between its read and its commit,
	// so a trail is no likelier than that to have been overtaken by log cleanup.
	trailLifetime = 10 * time.Second
)

// Trail lets one goroutine that commits again and again read only the commits that are new
// to it. The zero value is ready for use.
type Trail struct {
	// last was loaded from a listing at the time listed, and has gained so many commits since.
	last     *Snapshot
	listed   time.Time
	followed int
}

// Along returns l with a Latest that goes on from a trail, and seldom lists the log.
func (l *Log) Along(trail *Trail) *Log {
	trailing := *l
	trailing.trail = trail
	return &trailing
}

// latestAlongTrail returns the latest version by the log's trail, if it has one that leads there.
func (l *Log) latestAlongTrail(ctx context.Context) (s *Snapshot, err error) {
	t := l.trail
	if t == nil || l.draft != nil {
		return l.latest(ctx)
	}
	if s = t.follow(ctx, l); s == nil {
		t.listed, t.followed = l.now(), 0
		s, err = l.latest(ctx)
	}
	t.last = s
	return s, err
}

// leadsInto reports whether a log still has the trail's last commit. Then it has not been
// replaced, nor cleaned up as far as the next.
func (t *Trail) leadsInto(ctx context.Context, l *Log) bool {
	if t.last == nil || t.last.Log.root != l.root || t.last.Protocol.Has(CatalogManaged) || t.last.Ratified() != nil || l.now().Sub(t.listed) > trailLifetime {
		return false
	}
	if check := t.last.listing.logStore; check != nil && check.refusal != nil {
		return false // Its cause may have passed.
	}
	was, listed := t.last.listing.Commit(t.last.Version)
	now, err := l.store.Stat(ctx, l.CommitLocation(t.last.Version))
	// A cloud may give a finer time in a listing than for one object.
	return listed && err == nil && now.Size == was.Size && (now.Modified.Equal(was.Modified) || !l.root.IsLocal() && now.Modified.Unix() == was.Modified.Unix())
}

// follow returns nil unless all that is new is commits which leave the definition alone.
func (t *Trail) follow(ctx context.Context, l *Log) *Snapshot {
	if !t.leadsInto(ctx, l) {
		return nil
	}
	s := *t.last
	s.Log, s.reader = l, l.NewReader()
	for ; t.followed < maxTrail; t.followed++ {
		object, err := l.store.Stat(ctx, l.CommitLocation(s.Version+1))
		if errors.Is(err, storage.ErrNotFound) {
			return &s
		}
		var actions []Action
		if err == nil {
			actions, err = l.ReadCommit(ctx, s.Version+1)
		}
		file, isCommit := parseLogFile(object)
		if err != nil || !isCommit || slices.ContainsFunc(actions, func(a Action) bool { return a.Protocol != nil || a.Metadata != nil }) {
			return nil
		}
		s.State, s.Modified = s.After(actions), file.Modified
		s.commits, s.listing.Commits = append([]LogFile{file}, s.commits...), append(slices.Clip(s.listing.Commits), file)
	}
	return nil
}
