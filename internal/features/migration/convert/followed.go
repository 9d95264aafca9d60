package convert

import (
	"context"
	"slices"

	"tarn/internal/core/reclaim"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/formats/delta/uniform"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// In Compatibility Mode, a table's old location may go on as a copy that follows it.
// Its log then continues past the handover, with commits that bear the follower's mark.

// lastCommit ends the handover in the source. It leaves one that is to follow the table readable.
func (r *run) lastCommit(fenced delta.State, closing stepCommit) ([]byte, error) {
	if !r.followed {
		return closing.source, nil
	}
	return firstFollowed(fenced, closing)
}

// firstFollowed returns a closing step as the first commit of a follower.
func firstFollowed(fenced delta.State, closing stepCommit) ([]byte, error) {
	fence, _ := fenced.Redirect()
	fence.Ready = true
	commit, _, err := replicate.StartFollowing(fence, fenced, closing.marker)
	return commit, err
}

// isCompatCopy reports whether Compatibility Mode has a table's copy at a place.
func (c *Converter) isCompatCopy(ctx context.Context, tableID string, at metastore.Place) (found bool, err error) {
	err = c.Meta.View(ctx, func(tx *metastore.Tx) error {
		copies, err := tx.CompatCopies(tableID)
		found = slices.ContainsFunc(copies, func(m metastore.CompatCopy) bool { return m.Location == at })
		return err
	})
	return found, err
}

// checkFollowed refuses an old location whose last version is not the table's.
func checkFollowed(ctx context.Context, converted metastore.Handover, old *delta.Snapshot) error {
	if old.Version == converted.Version {
		return nil
	}
	followed, err := replicate.IsFollowed(ctx, old.Log, old.Version)
	if err == nil && !followed {
		err = divergedError{converted.Source, "its copy in Compatibility Mode has lost track of the table (`tarn maintain` mends that, if it can be)"}
	}
	return err
}

// oldFiles picks what a conversion left at the old location, which is no data file
// while a copy of the table is there.
func (c *Converter) oldFiles(ctx context.Context, h metastore.Handover, copied *reclaim.Copy) (func(storage.Object) bool, error) {
	isData := func(storage.Object) bool { return false }
	mirrored, err := c.isCompatCopy(ctx, h.TableID, h.Source)
	if err == nil && !mirrored {
		isData, err = c.oldDataFiles(ctx, h, copied)
	}
	return func(object storage.Object) bool {
		return isData(object) || h.Source.Join(uniform.Dir).Contains(object.Location)
	}, err
}

// goesOn reports whether the target of an unfinished rollback has since been a follower's,
// which takes up or deletes what the rollback left.
func (c *Converter) goesOn(ctx context.Context, h metastore.Handover) (bool, error) {
	if mirrored, err := c.isCompatCopy(ctx, h.TableID, h.Target); mirrored || err != nil {
		return mirrored, err
	}
	return replicate.IsFollowed(ctx, c.log(h.Target), h.BaseVersion+1)
}

// stillFollowing returns what is left of a switched rollback to a path that was kept readable.
// That lacks the rollback's last commit, which lifts its fence, and perhaps the one before.
func (c *Converter) stillFollowing(ctx context.Context, h metastore.Handover) (*replicate.Rejoin, error) {
	old, err := c.log(h.Target).Latest(ctx)
	if err != nil {
		return nil, err
	}
	if old.Version < h.Version-fenceCommits {
		return nil, delta.ErrTruncatedLog.New("the log at %s has lost its commits after version %d in the middle of a rollback; restore them from a backup", h.Target, old.Version)
	}
	rejoin, err := replicate.NewRejoin(ctx, old)
	if err != nil {
		return nil, err
	}
	var markers [][]byte
	state := old.Unfenced()
	for state.Version < h.Version {
		s := fenceStep
		if state.Version+1 == h.Version {
			s = closeStep
		}
		commit, err := c.stepOn(state, h, s)
		if err != nil {
			return nil, err
		}
		markers, state = append(markers, commit.marker), commit.after
	}
	rejoin.EndWith(markers...)
	return rejoin, nil
}
