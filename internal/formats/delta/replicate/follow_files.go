package replicate

import (
	"context"
	"slices"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// copyAdded copies the files that some commits bring into the table, into a copy that
// has readers and all the files of the version before them.
func (r *Replicator) copyAdded(ctx context.Context, commits []delta.LogFile) error {
	r.targetIsLive = true
	// A file that a commit removes and adds again, with another deletion vector, is there already.
	type event struct {
		version int64
		key     string
	}
	removed := map[event]bool{}
	err := r.source.NewReader().Read(ctx, commits, delta.TableState|delta.Paths, func(commit *delta.LogFile, action delta.Action) error {
		if action.Remove == nil {
			_, err := r.note(action, commit.Version)
			return err
		}
		data, _, err := relocatePath(r.root, action.Remove.Path)
		removed[event{commit.Version, data.key}] = !storage.IsAbsolute(action.Remove.Path)
		return err
	})
	if err != nil {
		return sourceChangedIf(err)
	}
	files := slices.DeleteFunc(r.all(), func(i int) bool {
		f := &r.files[i]
		if removed[event{f.version, f.key}] {
			f.status = valid
		}
		return f.status == valid
	})
	if err := r.want(files); err != nil {
		return err
	}
	err = r.each(ctx, files, func(f file) bool { return f.status == wanted }, func(ctx context.Context, f *file) error {
		// Copying over a file on disk would break those who read it.
		if _, err := r.store.Stat(ctx, r.target.Root().Join(f.key)); err != nil || !r.target.Root().IsLocal() {
			return fault.Ignore(err, storage.ErrNotFound)
		}
		f.status = doubtful
		return nil
	})
	if err == nil {
		err = r.transfer(ctx, files, nil, r.lookAtEach)
	}
	if err != nil {
		return err
	}
	return r.checkLive(ctx, files)
}
