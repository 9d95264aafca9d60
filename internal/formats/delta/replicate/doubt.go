package replicate

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// replacedDir holds, at a table's old location, the originals that a rollback replaced
// without proof that they were damaged. No VACUUM looks into it.
const replacedDir = "_tarn_replaced"

// keepsTarget reports whether the file that is already at the target is to stay there:
// it equals the source's, or it is the sound one of the two.
func (r *Replicator) keepsTarget(ctx context.Context, f *file) (bool, error) {
	pair := verify.Pair{Table: r.origin(f.key), Twin: r.target.Root().Join(f.key)}
	problem, differ, err := verify.Compare(ctx, r.store, pair)
	if err != nil {
		return false, err
	}
	if !differ {
		return true, nil
	}
	isOriginal := f.version <= r.base()
	keep := false
	switch {
	case f.inLog():
	case problem.Kind == verify.MissingFile:
		keep = isOriginal
	case problem.Kind == verify.DamagedFile:
		keep = problem.At == pair.Table
	case isOriginal:
		keep, err = r.keepsOriginal(ctx, f.key, problem)
	}
	if keep {
		slog.WarnContext(ctx, "a file of the table is damaged, so the one at its new location is kept", "damaged", pair.Table.String(), "kept", pair.Twin.String())
		f.size = storage.UnknownSize
	}
	return keep, err
}

// keepsOriginal chooses between a file at the old location and its managed copy, when
// both can be decoded. If just one was written after the table moved, that is taken for
// the damaged one. Otherwise the rollback fails, as either choice could change rows.
func (r *Replicator) keepsOriginal(ctx context.Context, key string, difference verify.Problem) (bool, error) {
	managed, managedErr := r.store.Stat(ctx, difference.At)
	original, originalErr := r.store.Stat(ctx, difference.Twin)
	if err := errors.Join(managedErr, originalErr); err != nil {
		return false, err
	}
	moved, known := r.listing.Commit(r.base())
	managedChanged := managed.Modified.After(moved.Modified)
	originalChanged := original.Modified.After(r.Rejoin.fenced.Modified)
	if !known || managedChanged == originalChanged {
		return false, verify.Problems{difference}
	}
	if managedChanged {
		return true, nil
	}
	aside := r.target.Root().Join(replacedDir).Join(key)
	if err := r.store.Copy(ctx, original, aside); err != nil {
		return false, err
	}
	slog.WarnContext(ctx, "a file was overwritten after the table left it, and is replaced by the table's", "file", original.Location.String(), "saved_as", aside.String())
	return false, r.store.Sync(ctx, []storage.Location{aside})
}

// wantSound takes the data files that do not have the size which the log says for sound ones,
// if they hold the rows that it counts. Some writers log a wrong size. It returns those files.
// They were added by the commits, or are live in the planned snapshot.
func (r *Replicator) wantSound(ctx context.Context, files selection, commits []delta.LogFile) (selection, error) {
	isMisfit := func(f file) bool {
		return f.status == damaged && !f.inLog() && !f.measured && f.size != storage.UnknownSize
	}
	misfits := slices.DeleteFunc(slices.Clone(files), func(i int) bool { return !isMisfit(r.files[i]) })
	if len(misfits) == 0 {
		return nil, nil
	}
	adds, err := r.addsOf(ctx, isMisfit, commits)
	if err != nil {
		return nil, err
	}
	err = r.each(ctx, misfits, isMisfit, func(ctx context.Context, f *file) error {
		original, err := r.store.Stat(ctx, r.origin(f.key))
		if err != nil || original.Size == f.size {
			return fault.Ignore(err, storage.ErrNotFound)
		}
		if sound, err := r.isSound(ctx, original.Location, adds[f.key]); !sound {
			return err
		}
		f.size, f.measured, f.status = original.Size, true, doubtful
		if _, err = r.store.Stat(ctx, r.target.Root().Join(f.key)); errors.Is(err, storage.ErrNotFound) {
			f.status, err = wanted, nil
		}
		return err
	})
	return slices.DeleteFunc(misfits, func(i int) bool { return r.files[i].status == damaged }), err
}

// addsOf returns the actions that add some files, by key, with the statistics that an inventory leaves out.
func (r *Replicator) addsOf(ctx context.Context, picks func(file) bool, commits []delta.LogFile) (map[string]*delta.Add, error) {
	adds := map[string]*delta.Add{}
	keep := func(add delta.Add) error {
		copied, _, err := relocatePath(r.root, add.Path)
		if i, known := r.index[copied.key]; known && picks(r.files[i]) {
			adds[copied.key] = &add
		}
		return err
	}
	for add, err := range r.planned.Files(ctx, delta.WholeFiles) {
		if err == nil {
			err = keep(add)
		}
		if err != nil {
			return nil, err
		}
	}
	return adds, r.source.NewReader().Read(ctx, commits, delta.WholeFiles, func(_ *delta.LogFile, action delta.Action) error {
		if action.Add == nil {
			return nil
		}
		return keep(*action.Add)
	})
}

// isSound takes nil for the action of a file that has no count of rows, such as one of changes.
func (r *Replicator) isSound(ctx context.Context, at storage.Location, add *delta.Add) (bool, error) {
	if add == nil {
		return verify.Decodes(ctx, r.store, at)
	}
	problems, err := verify.Rows(ctx, r.store, at, *add)
	return err == nil && len(problems) == 0, err
}

// transferSound follows a transfer of files that were not surveyed.
func (r *Replicator) transferSound(ctx context.Context, files selection, commits []delta.LogFile) error {
	sound, err := r.wantSound(ctx, files, commits)
	if err != nil || len(sound) == 0 {
		return err
	}
	return r.transfer(ctx, sound, nil, r.lookAtEach)
}
