package replicate

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// A fence is spent once a later commit has lifted it, or has opened the location to readers
// again. It still stands at its own version, where it stops a Spark stream, which checks the
// protocol of each commit that it passes, and time travel. A RESTORE would bring it back.

// spentFence is a commit of Tarn's that holds one.
type spentFence struct {
	version int64
	// until is the next version that states a protocol.
	until int64
	// closed is true if the fence refuses readers too.
	closed bool
	// lifted is true if the location has become writable since, and not only readable.
	lifted bool
}

// RetireFences rewrites the commits, between two versions, whose fences are spent. No rows
// change, and a call that is cut short can be repeated.
func RetireFences(ctx context.Context, log *delta.Log, from, through int64) error {
	listing, err := log.List(ctx, 0)
	if err != nil {
		return err
	}
	fences, err := findSpentFences(ctx, log, listing, from, through)
	if err != nil {
		return err
	}
	return retire(ctx, log, listing, fences)
}

// findSpentFences returns those that are worth rewriting, oldest first.
func findSpentFences(ctx context.Context, log *delta.Log, listing delta.Listing, from, through int64) ([]spentFence, error) {
	// A checkpoint that nothing can rebuild must go on agreeing with its commit.
	for _, root := range listing.Roots() {
		from = max(from, root.Version()+1)
	}
	commits := slices.DeleteFunc(listing.Through(through).Commits, func(c delta.LogFile) bool { return c.Version < from })
	type statement struct {
		version  int64
		protocol delta.Protocol
	}
	var statements []statement
	err := log.NewReader().Read(ctx, commits, delta.TableState, func(commit *delta.LogFile, action delta.Action) error {
		if action.Protocol != nil {
			statements = append(statements, statement{commit.Version, *action.Protocol})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var fences []spentFence
	var lifted, opened bool
	for i, s := range slices.Backward(statements) {
		closed := s.protocol.Has(delta.RedirectAll)
		if s.protocol.IsFence() && lifted || closed && opened {
			fences = append(fences, spentFence{version: s.version, until: statements[i+1].version, closed: closed, lifted: lifted})
		}
		lifted = lifted || !s.protocol.IsFence()
		opened = opened || !closed
	}
	slices.Reverse(fences)
	if log.Root().IsLocal() {
		return fences, nil
	}
	return fromFirstClosed(fences), nil
}

// fromFirstClosed leaves out the fences before the first that refuses readers, but for one
// right before it. In an object store, a commit that is written again gets a new time, and
// Spark then takes all later commits to be no older. That is too high a price for a fence
// that only stops writers.
func fromFirstClosed(fences []spentFence) []spentFence {
	first := slices.IndexFunc(fences, func(f spentFence) bool { return f.closed })
	if first < 0 {
		return nil
	}
	earliest := fences[first].version - 1
	return slices.DeleteFunc(fences, func(f spentFence) bool { return f.version < earliest })
}

func retire(ctx context.Context, log *delta.Log, listing delta.Listing, fences []spentFence) error {
	times, err := log.OriginalTimes(ctx, listing)
	if err != nil {
		return err
	}
	if len(fences) > 0 {
		if err := log.RecordTimes(ctx, times); err != nil {
			return err
		}
		if err := dropSummaries(ctx, log, listing, fences); err != nil {
			return err
		}
	}
	// Those that refuse readers go last, as it is by them that a repeated call finds the rest.
	for _, closed := range []bool{false, true} {
		for _, fence := range fences {
			if fence.closed != closed {
				continue
			}
			if err := fence.rewrite(ctx, log, time.UnixMilli(times[fence.version])); err != nil {
				return err
			}
		}
	}
	return restoreTimes(ctx, log, listing, times)
}

// restoreTimes dates the commits on disk that a call which was cut short left with the time of their rewriting.
func restoreTimes(ctx context.Context, log *delta.Log, listing delta.Listing, times delta.CommitTimes) error {
	if !log.Root().IsLocal() {
		return nil
	}
	for _, commit := range listing.Commits {
		if original := times[commit.Version]; commit.Modified.UnixMilli() != original {
			if err := log.Store().SetTime(ctx, commit.Location, time.UnixMilli(original)); fault.Ignore(err, storage.ErrNotFound) != nil {
				return err
			}
		}
	}
	return nil
}

// dropSummaries deletes the checkpoints, compactions and checksums that repeat a spent fence.
func dropSummaries(ctx context.Context, log *delta.Log, listing delta.Listing, fences []spentFence) error {
	repeatsFence := func(summary delta.LogFile) bool {
		return slices.ContainsFunc(fences, func(f spentFence) bool { return summary.Version < f.until && f.version <= summary.Through })
	}
	// The hint is not to be left pointing at a checkpoint that is gone.
	if n := len(listing.Checkpoints); n > 0 && repeatsFence(listing.Checkpoints[n-1][0]) {
		after, err := log.Snapshot(ctx, listing, fences[len(fences)-1].until)
		if err != nil {
			return err
		}
		if err := after.WriteCheckpoint(ctx); err != nil {
			return err
		}
	}
	checkpoints := slices.Concat(slices.Concat(listing.Checkpoints, listing.Alternatives)...)
	summaries := slices.Concat(checkpoints, listing.Compactions, listing.Checksums)
	stale := slices.DeleteFunc(summaries, func(summary delta.LogFile) bool { return !repeatsFence(summary) })
	return log.Store().Delete(ctx, locationsOf(stale)...)
}

// rewrite replaces the commit, unless another engine's has landed on its version.
func (f spentFence) rewrite(ctx context.Context, log *delta.Log, committed time.Time) error {
	at := log.CommitLocation(f.version)
	commit, err := storage.Read(ctx, log.Store(), at)
	if err != nil {
		return fault.Ignore(err, storage.ErrNotFound)
	}
	retired, err := f.retired(at, commit)
	if err != nil || retired == nil {
		return err
	}
	err = log.Store().Replace(ctx, at, commit, retired)
	if err != nil {
		return fault.Ignore(err, storage.ErrChanged)
	}
	return log.Store().SetTime(ctx, at, committed)
}

// retired returns a commit without its spent fence, or nil if it holds no fence of Tarn's.
func (f spentFence) retired(at storage.Location, commit []byte) ([]byte, error) {
	var fenced delta.State
	var setsFence bool
	var rest []byte
	err := delta.DecodeLines(at, bytes.NewReader(commit), delta.Everything, func(action delta.Action, line []byte) error {
		fenced.Apply(action)
		if action.CommitInfo != nil {
			setsFence = action.CommitInfo.SetsFence()
		}
		if action.Protocol == nil && action.Metadata == nil {
			rest = append(append(rest, line...), '\n')
		}
		return nil
	})
	fence, _ := fenced.Redirect()
	if err != nil || fence.Owner == "" || !setsFence && markIn(commit) == "" {
		return nil, err
	}
	if f.lifted && setsFence {
		return rest, nil // It changed nothing else, and is now as its twin in the copy.
	}
	state := fenced.Unfenced()
	if !f.lifted {
		fence.Closed, fence.Ready = false, false
		state, err = state.Fenced(fence)
	}
	restated, encodeErr := delta.EncodeCommit(delta.Action{Metadata: &state.Metadata}, delta.Action{Protocol: &state.Protocol})
	return append(rest, restated...), errors.Join(err, encodeErr)
}
