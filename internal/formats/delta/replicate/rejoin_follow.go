package replicate

import (
	"bytes"
	"context"
	"time"

	"tarn/internal/ground/parallel"
)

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
