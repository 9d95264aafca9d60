package replicate

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/storage"
)

// Abandon closes the copy for good, without the table's help.
func (f *Follower) Abandon(ctx context.Context, table storage.Location) error {
	return f.shut(ctx, table, abandonedMark)
}

// Suspend closes the copy without the table's help. It takes a version that is the
// table's to give, which the next Follow or Close puts right.
func (f *Follower) Suspend(ctx context.Context, table storage.Location) error {
	followed := f.state
	err := f.shut(ctx, table, suspendedMark)
	if f.state.Version != followed.Version {
		f.state, f.suspended = followed, true
	}
	return err
}

func (f *Follower) shut(ctx context.Context, table storage.Location, mark string) error {
	if !f.Readable() {
		return nil
	}
	commit, err := delta.EncodeCommit(delta.Action{CommitInfo: f.state.NextCommitInfo(f.log.Now(), f.User, followOperation, nil)})
	if err != nil {
		return err
	}
	return f.append(ctx, f.fence(table, true), commit, mark)
}

// resume checks that the copy can follow a table, and ends its suspension, if any, with
// the copy still closed. It returns the table at the copy's version or a later one.
//
// The table's own commit replaces the one that suspended the copy, but keeps its mark, so
// that a crash repeats this. A reader may have cached the replaced commit, so the next
// one says again which files came and went.
func (f *Follower) resume(ctx context.Context, table *delta.Snapshot) (*delta.Snapshot, error) {
	if err := f.check(ctx, table); err != nil || !f.suspended {
		return table, err
	}
	table, err := f.padTableTo(ctx, table, 2)
	if err != nil {
		return nil, err
	}
	commits, err := f.commitsTo(ctx, table.Log, f.state.Version+2)
	if err != nil {
		return nil, err
	}
	rejoin, err := f.rejoin(ctx)
	if err != nil {
		return nil, err
	}
	first, firstErr := forCopy(ctx, table.Log, commits[0], rejoin)
	second, secondErr := forCopy(ctx, table.Log, commits[1], nil)
	if err := errors.Join(firstErr, secondErr); err != nil {
		return nil, err
	}
	if second, err = f.repeatFiles(first, second); err != nil {
		return nil, err
	}
	fence := f.fence(table.Log.Root(), true)
	if first, f.state, err = behind(fence, f.state, first, true, suspendedMark); err != nil {
		return nil, err
	}
	if err := storage.Write(ctx, f.log.Store(), f.log.CommitLocation(f.state.Version), first); err != nil {
		return nil, err
	}
	if err := f.append(ctx, fence, second, followsMark); err != nil {
		return nil, err
	}
	f.suspended = false
	for _, commit := range commits {
		err = errors.Join(err, f.log.Store().SetTime(ctx, f.log.CommitLocation(commit.Version), commit.Modified))
	}
	return table, err
}

// repeatFiles gives a commit, as changing no rows, those adds and removes of the one
// before it that it does not overrule.
func (f *Follower) repeatFiles(before, commit []byte) ([]byte, error) {
	overruled := map[delta.FileID]bool{}
	each := func(content []byte, do func(delta.FileID, delta.Action)) error {
		actions, err := delta.DecodeCommit(f.log.Root(), content)
		for _, action := range actions {
			if add := action.Add; add != nil {
				add.DataChange = false
				do(f.log.FileID(add.Path, add.DeletionVector), action)
			} else if remove := action.Remove; remove != nil {
				remove.DataChange = false
				do(f.log.FileID(remove.Path, remove.DeletionVector), action)
			}
		}
		return err
	}
	var repeated []delta.Action
	err := errors.Join(each(commit, func(id delta.FileID, _ delta.Action) { overruled[id] = true }),
		each(before, func(id delta.FileID, action delta.Action) {
			if !overruled[id] {
				repeated = append(repeated, action)
			}
		}))
	if err != nil {
		return nil, err
	}
	again, err := delta.EncodeCommit(repeated...)
	return append(bytes.Clone(commit), again...), err
}

// IsAsRecorded reports whether the copy is open at the trusted version, behind the fence that
// it is to have. Otherwise it may have been closed at some version, unknown to its record.
func (f *Follower) IsAsRecorded(table storage.Location) bool {
	return f.Readable() && f.state.Version == f.Trusted && f.state.Shows(f.fence(table, false))
}

// OpenHistory lets readers of a copy that is open again through the versions at which it
// was closed. Their files come first, as a copy is closed without them.
func (f *Follower) OpenHistory(ctx context.Context, table *delta.Log) error {
	listing, err := f.log.List(ctx, 0)
	if err != nil {
		return err
	}
	fences, err := findSpentFences(ctx, f.log, listing, f.Base, f.state.Version)
	if err != nil {
		return err
	}
	if len(fences) > 0 {
		if err := f.copyFilesBehind(ctx, table, fences); err != nil {
			return err
		}
	}
	return retire(ctx, f.log, listing, fences)
}

func (f *Follower) copyFilesBehind(ctx context.Context, table *delta.Log, fences []spentFence) error {
	listing, err := table.List(ctx, fences[0].version)
	if err != nil {
		return err
	}
	commits := slices.DeleteFunc(listing.Commits, func(commit delta.LogFile) bool {
		return !slices.ContainsFunc(fences, func(fence spentFence) bool { return fence.version <= commit.Version && commit.Version < fence.until })
	})
	return New(table, f.log, Options{MayRead: f.MayRead}).copyAdded(ctx, commits)
}
