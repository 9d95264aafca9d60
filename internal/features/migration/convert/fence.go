package convert

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// step is one of the commits that a handover makes in the source log.
type step string

const (
	// fenceStep stops writers.
	fenceStep step = "START"
	// closeStep stops readers too.
	closeStep step = "END"
	// liftStep gives the table back.
	liftStep step = "CANCEL"
)

// stepCommit is a step, encoded as the next commit of a log.
type stepCommit struct {
	// source goes in the old log. marker has only its commitInfo, and goes in the new log at
	// the same version, so that the versions match.
	source, marker []byte
	after          delta.State
}

// stepOn builds a step. It restates the metadata as well as the protocol: a
// deltalake handle that is already open heeds only a change of metadata.
func (c *Converter) stepOn(base delta.State, h metastore.Handover, s step) (stepCommit, error) {
	next := base.Unfenced()
	var err error
	if s != liftStep {
		next, err = base.Fenced(delta.Redirect{Closed: s == closeStep, Ready: s == closeStep, Source: h.Source.String(), Destination: h.Target.String(), Owner: h.ID})
	}
	info := base.NextCommitInfo(c.Now(), h.Principal, string(h.Direction)+" "+string(s), map[string]delta.Text{
		"sourceLocation": delta.Text(h.Source.String()), "location": delta.Text(h.Target.String()),
	})
	actions := []delta.Action{{CommitInfo: info}, {Metadata: &next.Metadata}, {Protocol: &next.Protocol}}
	if _, fenced := base.Redirect(); s == liftStep && !fenced {
		actions = actions[:1] // With nothing to lift, it must fail no writer.
	}
	source, sourceErr := delta.EncodeCommit(actions...)
	marker, markerErr := delta.EncodeCommit(actions[0])
	return stepCommit{source: source, marker: marker, after: base.After(actions)}, errors.Join(err, sourceErr, markerErr)
}

// commitAtTip commits a step after whatever others commit first. It gives up, and
// returns no commit, once the step no longer applies to the tip.
func (c *Converter) commitAtTip(ctx context.Context, base delta.State, h metastore.Handover, s step, applies func(delta.State) bool) (*stepCommit, error) {
	log := c.log(h.Source)
	for applies(base) {
		commit, err := c.stepOn(base, h, s)
		if err != nil {
			return nil, err
		}
		won, rival, err := log.CreateCommit(ctx, commit.after.Version, commit.source)
		if won || err != nil {
			return &commit, err
		}
		actions, err := delta.DecodeCommit(log.CommitLocation(commit.after.Version), rival)
		if err != nil {
			return nil, err
		}
		base = base.After(actions)
	}
	return nil, nil
}

// checkFence makes sure that the fence stands as written and is the tip. A writer
// without conditional writes can overwrite it, and a careless one can go past it.
func (c *Converter) checkFence(ctx context.Context, h metastore.Handover, fence stepCommit) error {
	log, version := c.log(h.Source), fence.after.Version
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		content, err := storage.Read(ctx, c.Store, log.CommitLocation(version))
		if errors.Is(err, storage.ErrNotFound) || err == nil && !bytes.Equal(content, fence.source) {
			return errFenceBroken
		}
		return err
	})
	group.Go(func() error {
		listing, err := log.List(ctx, version)
		if err == nil && listing.Latest() != version {
			return errFenceBroken
		}
		return err
	})
	return group.Wait()
}

// tipOfSource returns the state of the source, unless its log is gone.
func (c *Converter) tipOfSource(ctx context.Context, h metastore.Handover) (tip delta.State, exists bool, err error) {
	snapshot, err := c.log(h.Source).Latest(ctx)
	if isGone(err) {
		return tip, false, nil
	}
	if err != nil {
		return tip, false, err
	}
	return snapshot.State, true, nil
}

func isGone(err error) bool {
	return errors.Is(err, storage.ErrNotFound) || errors.Is(err, delta.ErrNotATable)
}

// lift takes down the fence of h, if it stands. A process that has lost its lease may
// yet send one, so the version that it would take is filled.
func (c *Converter) lift(ctx context.Context, h metastore.Handover) error {
	// A fence that was claimed and not written would be completed by the next writer.
	if err := c.log(h.Source).CompletePending(ctx); err != nil {
		return err
	}
	tip, _, err := c.tipOfSource(ctx, h)
	if err != nil {
		return err
	}
	leaseCanExpire := metastore.LeaseToken(ctx) != ""
	isUnfenced := tip.Metadata.ID == h.LogID && tip.CheckWritable() == nil
	fenceMayStillArrive := h.State == metastore.Fencing && leaseCanExpire && isUnfenced
	if redirect, _ := tip.Redirect(); redirect.Owner == h.ID {
		if err := c.keepFence(ctx, h, tip); err != nil {
			return err
		}
	}
	lifted, err := c.commitAtTip(ctx, tip, h, liftStep, func(s delta.State) bool {
		redirect, _ := s.Redirect()
		return redirect.Owner == h.ID && !redirect.Closed || fenceMayStillArrive && s.Version == tip.Version
	})
	if err == nil && lifted != nil {
		// A writer that has overwritten the fence takes this version next.
		c.keepStep(ctx, h, lifted.after, lifted.source)
		c.retireAfterLift(ctx, h, tip.Version, lifted.after.Version)
	}
	return err
}

// close makes the source refuse readers, if it does not yet.
func (c *Converter) close(ctx context.Context, h metastore.Handover, tip delta.State) error {
	if followed, err := replicate.IsFollowed(ctx, c.log(h.Source), h.Version); followed || err != nil {
		return err // It stays readable, in Compatibility Mode.
	}
	_, err := c.commitAtTip(ctx, tip, h, closeStep, func(s delta.State) bool {
		redirect, _ := s.Redirect()
		// With another id and no fence, it is a new table at the old path.
		return !redirect.Closed && (redirect.Owner == h.ID || s.Metadata.ID == h.LogID)
	})
	return err
}

// divergedError says that the source of a finished handover is not as it was left.
type divergedError struct {
	at   metastore.Place
	what string
}

func (e divergedError) Error() string {
	return fmt.Sprintf("the log at %s has changed since the table left it: %s", e.at, e.what)
}

// checkSteps makes sure that the source's last two commits are still those of h.
func (c *Converter) checkSteps(ctx context.Context, h metastore.Handover) error {
	return parallel.Each(ctx, fenceCommits, []int64{h.Version - 1, h.Version}, func(ctx context.Context, version int64) error {
		actions, err := c.log(h.Source).ReadCommit(ctx, version)
		if err != nil && !isGone(err) {
			return err
		}
		if redirect, _ := (delta.State{}).After(actions).Redirect(); redirect.Owner != h.ID {
			return divergedError{h.Source, fmt.Sprintf("version %d is not Tarn's fence", version)}
		}
		return nil
	})
}

// openClosed loads the source of a finished handover at its last version. Commits
// that a rollback has staged after the gap are left out.
func (c *Converter) openClosed(ctx context.Context, h metastore.Handover) (*delta.Snapshot, error) {
	log := c.log(h.Source)
	listing, err := log.List(ctx, 0)
	if err == nil {
		err = c.checkSteps(ctx, h)
	}
	end := h.Version
	if err == nil {
		end, err = replicate.FollowedTo(ctx, log, listing, end)
	}
	if _, continued := listing.Commit(end + 1); err == nil && continued {
		err = divergedError{h.Source, fmt.Sprintf("version %d was committed past Tarn's fence", end+1)}
	}
	if err != nil {
		return nil, err
	}
	return log.Snapshot(ctx, listing.Through(end), end)
}
