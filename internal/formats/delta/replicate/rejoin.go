package replicate

import (
	"bytes"
	"context"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// Rejoin brings a table's old location, whose log ends at a fence, back into line.
//
// The commits made since are staged there, all but the first: the keystone. With
// that gap in its log, the location still refuses every engine. The keystone also
// lifts the fence, so that one write makes the location current and writable.
//
// A location that is kept readable can have no gap, which would stop its streams. It goes on
// following the table, behind its fence, and the keystone is the last commit of the rollback.
type Rejoin struct {
	fenced *delta.Snapshot
	// tip is the last version in the old log, and follows is true if engines can read that.
	tip     delta.State
	follows bool
	// borrowed has the live files that the old log names by absolute paths.
	borrowed []delta.Add

	keystone     []byte
	keystoneTime int64
	// ending has the commits that end the rollback, for a location that follows.
	ending [][]byte
}

// NewRejoin prepares to continue the log of a snapshot at its fence.
func NewRejoin(ctx context.Context, fenced *delta.Snapshot) (*Rejoin, error) {
	borrowed, err := slice.CollectIf(fenced.Files(ctx, delta.WholeFiles), func(add delta.Add) bool { return add.IsAbsolute() })
	return &Rejoin{fenced: fenced, tip: fenced.State, follows: !fenced.Protocol.Has(delta.RedirectAll), borrowed: borrowed}, err
}

// Version returns the last version that the old log had to begin with.
func (j *Rejoin) Version() int64 { return j.fenced.Version }

func (j *Rejoin) isFollowing() bool { return j != nil && j.follows }

// holdsBack reports whether a commit is not to be copied along with the files.
func (j *Rejoin) holdsBack(version int64) bool {
	return j.isFollowing() || j != nil && version == j.Version()+1
}

func (j *Rejoin) load(ctx context.Context, source *delta.Log, millis int64) error {
	var commit bytes.Buffer
	if err := rewriteCommit(ctx, source, j.Version()+1, &commit); err != nil {
		return err
	}
	return j.prepare(commit.Bytes(), millis)
}

// prepare makes the keystone from the first commit after the fence.
func (j *Rejoin) prepare(commit []byte, millis int64) error {
	log := j.fenced.Log
	actions, err := delta.DecodeCommit(log.CommitLocation(j.tip.Version+1), commit)
	if err != nil {
		return err
	}
	own := j.tip.Unfenced()
	protocol, metadata := &own.Protocol, &own.Metadata
	touched := map[delta.FileID]bool{}
	for _, action := range actions {
		switch {
		case action.Protocol != nil:
			protocol = nil
		case action.Metadata != nil:
			metadata = nil
		case action.Add != nil:
			touched[log.FileID(action.Add.Path, nil)] = true
		case action.Remove != nil:
			touched[log.FileID(action.Remove.Path, nil)] = true
		}
	}
	var extra []delta.Action
	if protocol != nil {
		extra = append(extra, delta.Action{Protocol: protocol})
	}
	if metadata != nil {
		extra = append(extra, delta.Action{Metadata: metadata})
	}
	// Later commits know borrowed files by their relocated paths, so the old log
	// must trade each for its copy.
	for _, add := range j.borrowed {
		extra = append(extra, delta.Action{Remove: new(add.Removal(time.UnixMilli(millis), false))})
		add.DataChange = false
		fields, _ := asFileAction(delta.Action{Add: &add})
		if _, err := fields.relocate(log.Root()); err != nil {
			return err
		}
		if !touched[log.FileID(add.Path, nil)] {
			extra = append(extra, delta.Action{Add: &add})
		}
	}
	lifting, err := delta.EncodeCommit(extra...)
	j.keystone, j.keystoneTime = append(bytes.Clone(commit), lifting...), millis
	return err
}

// Publish writes the keystone, unless it is there. It is the only step that cannot
// be undone, and any process can take it once the other commits are staged.
func (j *Rejoin) Publish(ctx context.Context, source *delta.Log) error {
	if len(j.ending) > 0 {
		if err := j.followToEnd(ctx); err != nil {
			return err
		}
	}
	log, version := j.fenced.Log, j.tip.Version+1
	if j.keystone == nil {
		original, err := source.Store().Stat(ctx, source.CommitLocation(version))
		if err == nil {
			err = j.load(ctx, source, original.Modified.UnixMilli())
		}
		if err != nil {
			return err
		}
	}
	won, _, err := log.CreateCommit(ctx, version, j.keystone)
	if !won {
		return err
	}
	return log.Store().SetTime(ctx, log.CommitLocation(version), time.UnixMilli(j.keystoneTime))
}

// Staged returns the commits that wait behind the gap after the fence at a version.
// There are none once a keystone has published them, or if that is no fence of Tarn's.
func Staged(ctx context.Context, log *delta.Log, fence int64) ([]storage.Location, error) {
	listing, err := log.List(ctx, fence+1)
	if _, published := listing.Commit(fence + 1); err != nil || published || len(listing.Commits) == 0 {
		return nil, err
	}
	actions, err := log.ReadCommit(ctx, fence)
	if redirect, _ := (delta.State{}).After(actions).Redirect(); redirect.Owner == "" {
		return nil, fault.Ignore(err, storage.ErrNotFound)
	}
	return locationsOf(listing.Commits), nil
}

func locationsOf(files []delta.LogFile) []storage.Location {
	return slice.Map(files, func(file delta.LogFile) storage.Location { return file.Location })
}

// follow gives an old location that is kept readable the commits whose files have been copied.
func (r *Replicator) follow(ctx context.Context) error {
	// Commits must be written one by one, but can be read a few at a time.
	const readAhead = 8
	for j := r.Rejoin; j.isFollowing() && j.tip.Version < r.state.Version; {
		first := j.tip.Version + 1
		commits := make([]bytes.Buffer, min(r.state.Version-j.tip.Version, readAhead))
		err := parallel.For(ctx, readAhead, len(commits), func(ctx context.Context, i int) error {
			return rewriteCommit(ctx, r.source, first+int64(i), &commits[i])
		})
		if err != nil {
			return sourceChangedIf(err)
		}
		for i := range commits {
			if err := j.append(ctx, commits[i].Bytes(), r.times[first+int64(i)]); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropStaged deletes what an earlier rollback left behind a gap, which following would publish.
func (j *Rejoin) dropStaged(ctx context.Context) error {
	log, next := j.fenced.Log, j.tip.Version+1
	listing, err := log.List(ctx, next)
	if _, noGap := listing.Commit(next); err != nil || noGap {
		return err
	}
	return log.Store().Delete(ctx, locationsOf(listing.Commits)...)
}

// EndWith gives a location that follows the commits which Publish is to write. The last is the keystone.
func (j *Rejoin) EndWith(commits ...[]byte) { j.ending = commits }

// followToEnd writes all of the ending but the keystone, which it prepares.
func (j *Rejoin) followToEnd(ctx context.Context) error {
	now := j.fenced.Log.Now().UnixMilli()
	for ; len(j.ending) > 1; j.ending = j.ending[1:] {
		if err := j.append(ctx, j.ending[0], now); err != nil {
			return err
		}
	}
	return j.prepare(j.ending[0], now)
}

// append writes the table's next commit as a follower does, behind the fence that stands.
func (j *Rejoin) append(ctx context.Context, commit []byte, millis int64) error {
	if len(j.borrowed) > 0 {
		if err := j.prepare(commit, millis); err != nil {
			return err
		}
		commit = j.keystone
	}
	fence, _ := j.tip.Redirect()
	follower := Follower{log: j.fenced.Log, state: j.tip}
	if err := follower.append(ctx, fence, commit, followsMark); err != nil {
		return err
	}
	j.tip, j.borrowed = follower.state, nil
	return follower.log.Store().SetTime(ctx, follower.log.CommitLocation(j.tip.Version), time.UnixMilli(millis))
}
