package convert

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"tarn/internal/core/late"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/logstore"
)

// breach is a source in which other engines have committed on a handover's two versions, or after them.
type breach struct {
	h metastore.Handover
	// stands is true while the fence is needed: the table has not come back to the source.
	stands bool
	// followed is true if the source goes on as a copy in Compatibility Mode.
	followed bool
	// commits are those of the source, from the fence's version on.
	commits []late.Commit
	// hidden is the file of a commit of the fence's version that only DynamoDB knows of, if any.
	hidden storage.Location
	// copiedTo is the table's log, if a later handover has copied a late commit there.
	copiedTo *delta.Log
}

// late returns the writers' commits. Tarn is among them if it wrote while its fence was overwritten.
func (b breach) late() []late.Commit { return slices.DeleteFunc(slices.Clone(b.commits), setsFence) }

// setsFence reports whether a commit is one of the two that a handover makes.
func setsFence(commit late.Commit) bool { return commit.Info().SetsFence() }

// surplus returns the commits after the handover's last version.
func (b breach) surplus() []late.Commit { return b.commits[min(fenceCommits, len(b.commits)):] }

// IsWatched reports whether commits that land on the fence of h are still looked for.
func IsWatched(h metastore.Handover, now metastore.Millis) bool {
	return h.State == metastore.Succeeded && (h.HasLeftovers || now < h.KeepUntil)
}

// findBreaches looks at the sources of a table's handovers since a time, and returns the oldest first.
func (c *Converter) findBreaches(ctx context.Context, past history, since metastore.Millis) ([]breach, error) {
	var breaches []breach
	returnedTo := map[metastore.Place]bool{}
	for _, h := range past.handovers {
		if IsWatched(h, c.now()) && h.FencedAt >= since {
			breaches = append(breaches, breach{h: h, stands: !returnedTo[h.Source]})
		}
		returnedTo[h.Target] = returnedTo[h.Target] || h.State == metastore.Succeeded
	}
	slices.Reverse(breaches)

	if err := parallel.Update(ctx, breaches, func(b *breach) error { return c.examine(ctx, b) }); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(breaches, func(b breach) bool { return len(b.commits) == 0 }), nil
}

// examine reads the commits of a breach. It leaves none if the fence has held, or if what
// has become of the source is no race, and so is not for Tarn to undo.
func (c *Converter) examine(ctx context.Context, b *breach) error {
	var group errgroup.Group
	group.Go(func() error { return c.readFromFence(ctx, b) })
	group.Go(func() (err error) {
		b.hidden, err = logstore.HiddenByFence(ctx, c.Store, b.h.Source.Location, b.h.Version-1, b.h.StartedAt.Time())
		return err
	})
	if err := group.Wait(); err != nil || len(b.commits) == 0 {
		return err
	}
	isBreach := len(b.late()) > 0 || len(b.surplus()) > 0 || !b.hidden.IsZero()
	if !isBreach || b.wasRemovedByHand() || b.wasTakenOver() {
		b.commits = nil
		return nil
	}
	sameTable, err := late.Follows(ctx, c.log(b.h.Source), b.h.Version-1, b.h.LogID)
	if !sameTable {
		b.commits = nil
	}
	return err
}

// wasRemovedByHand reports whether the commit in the fence's place began too late to have raced it.
func (b breach) wasRemovedByHand() bool {
	first := b.commits[0]
	return !setsFence(first) && first.BeganAfter(b.h.FencedAt.Time())
}

// wasTakenOver reports whether a catalog has reopened the source, or fenced it for itself.
func (b breach) wasTakenOver() bool {
	for i, commit := range b.commits {
		if setsFence(commit) {
			continue
		}
		// Tarn passes no fence by accident, so only another writer's commit can lead it astray.
		passedFence := commit.IsTarns() && (i == 0 || setsFence(b.commits[i-1]))
		if passedFence || (delta.State{}).After(commit.Actions).Protocol.IsFence() {
			return true
		}
	}
	return false
}

// readFromFence reads the handover's two versions in its source and, where that is closed,
// all that follow. While the fence holds, that takes one round trip.
func (c *Converter) readFromFence(ctx context.Context, b *breach) error {
	log, fence := c.log(b.h.Source), b.h.Version-1
	commits := make([]late.Commit, fenceCommits)
	if b.stands {
		commits = append(commits, late.Commit{})
	}
	err := parallel.For(ctx, len(commits), len(commits), func(ctx context.Context, i int) (err error) {
		commits[i], err = late.Read(ctx, log, fence+int64(i))
		return err
	})
	if err != nil {
		return err
	}
	if b.followed = b.stands && replicate.WrittenByFollower(commits[fenceCommits].Content); b.followed {
		commits = commits[:fenceCommits]
	}
	for len(commits) > fenceCommits && commits[len(commits)-1].Exists() {
		next, err := late.Read(ctx, log, fence+int64(len(commits)))
		if err != nil {
			return err
		}
		commits = append(commits, next)
	}
	b.commits = nil
	for _, commit := range commits {
		if !commit.Exists() {
			break
		}
		commit.Fork = fence
		b.commits = append(b.commits, commit)
	}
	return nil
}
