package replicate

import (
	"context"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// CopyFiles copies the live files of a snapshot under the target's root, durably
// and validated, and returns the actions that add the copies. It writes no log.
func CopyFiles(ctx context.Context, snapshot *delta.Snapshot, target *delta.Log, options Options) ([]delta.Add, error) {
	r := New(snapshot.Log, target, options)
	r.planned, r.targetIsLive = snapshot, true
	adds, err := r.noteLive(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	files := r.all()
	if err := r.want(files); err != nil {
		return nil, err
	}
	// The target may be a table that already has some of the files, and readers.
	if err := r.surveyTarget(ctx); err != nil {
		return nil, err
	}
	r.count(files)
	if err := r.transfer(ctx, files, nil, r.lookByListing); err != nil {
		return nil, err
	}
	if err := r.transferSound(ctx, files, nil); err != nil {
		return nil, err
	}
	for i, add := range adds {
		// Its path is that of the copy by now.
		if copied, _, err := relocatePath(r.root, add.Path); err == nil {
			adds[i].Size = r.files[r.index[copied.key]].size
		}
	}
	return adds, r.unusable().orNil()
}

// DiscardCopies removes what CopyFiles may have made, unless a table has been started
// at the target, which could refer to them.
func DiscardCopies(ctx context.Context, snapshot *delta.Snapshot, target *delta.Log) error {
	r := New(snapshot.Log, target, Options{})
	if _, err := r.noteLive(ctx, snapshot); err != nil {
		return err
	}
	copies := slice.Map(r.files, func(f file) storage.Location { return target.Root().Join(f.key) })
	if noLog, err := storage.IsEmpty(ctx, target.Store(), target.Root().Join(delta.LogDir)); err != nil || !noLog {
		return err
	}
	return target.Store().Delete(ctx, copies...)
}

func (r *Replicator) noteLive(ctx context.Context, snapshot *delta.Snapshot) ([]delta.Add, error) {
	var adds []delta.Add
	for add, err := range snapshot.Files(ctx, delta.WholeFiles) {
		if err == nil {
			_, err = r.note(delta.Action{Add: &add}, snapshot.Version)
		}
		if err != nil {
			return nil, err
		}
		// Its rows are new to the table that gets them.
		add.DataChange, add.DefaultRowCommitVersion = true, nil
		adds = append(adds, add)
	}
	return adds, nil
}
