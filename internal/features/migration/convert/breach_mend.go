package convert

import (
	"context"
	"errors"
	"slices"
	"time"

	"tarn/internal/core/late"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// surplusGrace is how long the versions after a handover's last are kept on S3. A commit may
// be on its way to the newest, and not every such store can delete only what is unchanged.
const surplusGrace = 30 * time.Second

// closeBreach fences a source again if its last commit is a writer's. Putting back the
// first fence would not do, as that writer may not read it again.
func (c *Converter) closeBreach(ctx context.Context, b *breach) error {
	for b.stands && !b.followed && len(b.commits) > 0 {
		last := b.commits[len(b.commits)-1]
		if setsFence(last) {
			return nil
		}
		tip, _, err := c.tipOfSource(ctx, b.h)
		if err != nil {
			return err
		}
		if _, err := c.commitAtTip(ctx, tip, b.h, closeStep, func(s delta.State) bool { return s.Version == last.Version }); err != nil {
			return err
		}
		if err := c.readFromFence(ctx, b); err != nil {
			return err
		}
		if n := len(b.commits); n > 0 && b.commits[n-1].Version == last.Version {
			return divergedError{b.h.Source, "it cannot be read to its end"}
		}
	}
	return nil
}

// mendBreach leaves a source as its handover did, once the late commits are saved. If it is too
// soon for that, it returns how long to wait.
func (c *Converter) mendBreach(ctx context.Context, b breach) (time.Duration, error) {
	for _, commit := range slices.Backward(b.late()) {
		if !commit.Info().IsSpark() {
			continue
		}
		if left, err := c.graceLeftOf(ctx, b, commit.Version, SparkGrace); left > 0 || err != nil {
			return left, err
		}
	}
	// The source goes last, as it is by that log that a repeated call finds the breach.
	if b.copiedTo != nil {
		if err := c.restoreSteps(ctx, b, b.copiedTo); err != nil {
			return 0, err
		}
	}
	log := c.log(b.h.Source)
	if err := c.restoreSteps(ctx, b, log); err != nil || len(b.surplus()) == 0 {
		return 0, err
	}
	last := b.commits[len(b.commits)-1].Version
	if b.h.Source.Scheme == storage.S3 {
		if left, err := c.graceLeftOf(ctx, b, last, surplusGrace); left > 0 || err != nil {
			return left, err
		}
	}
	if err := log.DeleteSummaries(ctx, b.h.Version-1, last); err != nil {
		return 0, err
	}
	// The newest goes first, so that a crash leaves no gap.
	for _, commit := range slices.Backward(b.surplus()) {
		if err := c.Store.Delete(ctx, log.CommitLocation(commit.Version)); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

// graceLeftOf returns what is left of a grace that began with a commit of a breach.
func (c *Converter) graceLeftOf(ctx context.Context, b breach, version int64, grace time.Duration) (time.Duration, error) {
	file, err := c.Store.Stat(ctx, c.log(b.h.Source).CommitLocation(version))
	return c.graceLeft(file.Modified, grace), err
}

// restoreSteps puts Tarn's commits in the place of the late ones, which are saved.
func (c *Converter) restoreSteps(ctx context.Context, b breach, log *delta.Log) error {
	intruders := b.late()
	if len(intruders) == 0 {
		return nil
	}
	if err := log.DeleteSummaries(ctx, intruders[0].Version, intruders[len(intruders)-1].Version); err != nil {
		return err
	}
	before, err := log.At(ctx, b.h.Version-fenceCommits)
	if err != nil {
		return err
	}
	// With the time of the fence, the commits keep their place among in-commit timestamps.
	then := *c
	then.Now = b.h.FencedAt.Time
	steps := make([]stepCommit, len(b.commits))
	base := before.State
	for i := range steps {
		if steps[i], err = then.stepFor(b, base); err != nil {
			return err
		}
		base = steps[i].after
	}
	// The newest goes first, so that a crash leaves no write of Tarn's right after a fence.
	for i, commit := range slices.Backward(b.commits) {
		if setsFence(commit) {
			continue
		}
		err := c.Store.Replace(ctx, log.CommitLocation(commit.Version), commit.Content, steps[i].source)
		wasNotCopied := log == b.copiedTo && errors.Is(err, storage.ErrChanged)
		if err != nil && !wasNotCopied {
			return err
		}
	}
	if b.stands {
		return nil
	}
	return late.DeleteWrongCheckpoints(ctx, log, intruders[0].Version)
}

// stepFor returns what the source of a breach is to have as the version after base.
func (c *Converter) stepFor(b breach, base delta.State) (stepCommit, error) {
	isFence := base.Version == b.h.Version-fenceCommits
	kind := closeStep
	if isFence {
		kind = fenceStep
	}
	step, err := c.stepOn(base, b.h, kind)
	switch {
	case err != nil:
	case !b.stands:
		step.source = step.marker
	case b.followed && !isFence:
		step.source, err = firstFollowed(base, step)
	}
	return step, err
}

// fenceCommits is how many versions a handover adds.
const fenceCommits = 2

// mendOldLog copies back what has been damaged in the log that a rollback is to continue.
func (c *Converter) mendOldLog(ctx context.Context, converted metastore.Handover, managed *delta.Snapshot) error {
	err := c.checkSteps(ctx, converted)
	if _, diverged := errors.AsType[divergedError](err); diverged {
		// Without its fence the log may be another table's, which openRejoin refuses.
		return nil
	}
	if err != nil {
		return err
	}
	old := c.log(converted.Source)
	if err := replicate.MendLog(ctx, managed, old, converted.Version-fenceCommits); err != nil {
		return err
	}
	return deleteLateCheckpoints(ctx, managed, old, converted.Version)
}

// deleteLateCheckpoints sees to the checkpoints in an old log that the table lacks. Spark may
// have written one from a late commit, after that had been carried.
func deleteLateCheckpoints(ctx context.Context, managed *delta.Snapshot, old *delta.Log, through int64) error {
	own, err := managed.History(ctx)
	if err != nil {
		return err
	}
	left, err := old.List(ctx, 0)
	if err != nil {
		return err
	}
	for _, checkpoint := range left.Through(through).Checkpoints {
		version := checkpoint.Version()
		if _, retained := own.Commit(version); retained && len(own.CheckpointsAt(version)) == 0 {
			return late.DeleteWrongCheckpoints(ctx, old, version)
		}
	}
	return nil
}
