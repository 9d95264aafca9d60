package replicate

import (
	"context"
	"errors"
	"slices"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// MendLog copies back the files of a table's old log, up to a version, that are proved to
// have been damaged since they were copied. What it cannot prove, Plan refuses.
func MendLog(ctx context.Context, table *delta.Snapshot, old *delta.Log, through int64) error {
	return sourceChangedIf(mendLog(ctx, table, old, through))
}

func mendLog(ctx context.Context, table *delta.Snapshot, old *delta.Log, through int64) error {
	changed, err := changedLogFiles(ctx, table, old, through)
	if err != nil || len(changed) == 0 {
		return err
	}
	listing, err := table.History(ctx)
	if err != nil {
		return err
	}
	inLog, logErr := verify.Log(ctx, table, listing.Checkpoints...)
	inFiles, filesErr := verify.Files(ctx, table)
	if err := errors.Join(logErr, filesErr); err != nil || len(inLog)+len(inFiles) > 0 {
		return err
	}
	inventory, err := InventoryOf(ctx, table)
	if err != nil {
		return err
	}
	store := table.Log.Store()
	for _, file := range changed {
		damaged, err := isDamaged(ctx, old, file.original, inventory)
		if err != nil {
			return err
		}
		if !damaged {
			continue
		}
		overwritten, err := file.isOverwritten(ctx, table.Log, old)
		if err != nil {
			return err
		}
		if overwritten {
			continue
		}
		if err := store.Copy(ctx, file.copied.Object, file.original.Location); err != nil {
			return err
		}
		if err := store.Sync(ctx, []storage.Location{file.original.Location}); err != nil {
			return err
		}
	}
	return nil
}

// logTwins is a file of the old log and its copy.
type logTwins struct{ original, copied delta.LogFile }

// isOverwritten reports whether another engine has put a commit of its own on Tarn's. That
// names files which the table lacks, as damage may, but is a write that the table must get.
func (t logTwins) isOverwritten(ctx context.Context, table, old *delta.Log) (bool, error) {
	if t.original.Kind != delta.CommitFile {
		return false, nil
	}
	original, err := old.ReadCommit(ctx, t.original.Version)
	if err != nil {
		return false, fault.Ignore(err, delta.ErrDamagedLog)
	}
	copied, err := table.ReadCommit(ctx, t.copied.Version)
	return delta.InfoOf(original).EngineInfo != delta.InfoOf(copied).EngineInfo, err
}

// changedLogFiles returns the twins that differ at the same size. Those of different sizes
// were rewritten by the move.
func changedLogFiles(ctx context.Context, table *delta.Snapshot, old *delta.Log, through int64) ([]logTwins, error) {
	own, err := table.History(ctx)
	if err != nil {
		return nil, err
	}
	originals, err := old.List(ctx, 0)
	if err != nil {
		return nil, err
	}
	copies := map[string]delta.LogFile{}
	for _, file := range commitsAndCheckpoints(own) {
		copies[file.Location.Name()] = file
	}
	var pairs []verify.Pair
	twinsOf := map[storage.Location]logTwins{}
	for _, original := range commitsAndCheckpoints(originals.Through(through)) {
		if copied, ok := copies[original.Location.Name()]; ok && copied.Size == original.Size {
			pairs = append(pairs, verify.Pair{Table: copied.Location, Twin: original.Location})
			twinsOf[copied.Location] = logTwins{original, copied}
			twinsOf[original.Location] = logTwins{original, copied}
		}
	}
	problems, err := verify.Copies(ctx, old.Store(), pairs)
	var changed []logTwins
	for _, problem := range problems {
		changed = append(changed, twinsOf[problem.At])
	}
	return changed, err
}

func commitsAndCheckpoints(listing delta.Listing) []delta.LogFile {
	return slices.Concat(listing.Commits, slices.Concat(listing.Checkpoints...))
}

// isDamaged reports whether a log file cannot be decoded, or names a file that a sound copy
// of the table never had.
func isDamaged(ctx context.Context, log *delta.Log, file delta.LogFile, sound *Inventory) (bool, error) {
	named := newInventory(log.Root())
	err := log.NewReader().Read(ctx, []delta.LogFile{file}, delta.Everything, func(_ *delta.LogFile, action delta.Action) error {
		_, err := named.note(action, file.Version)
		return err
	})
	if errors.Is(err, delta.ErrDamagedLog) || errors.Is(err, delta.ErrInvalidPath) {
		return true, nil
	}
	for key := range named.index {
		if _, known := sound.index[key]; !known {
			return true, err
		}
	}
	return false, err
}

// checkOldLog refuses to continue a log that no longer says what its copy does.
func (r *Replicator) checkOldLog(ctx context.Context) error {
	if r.Rejoin == nil {
		return nil
	}
	problems, err := CompareLogs(ctx, r.Rejoin.fenced, r.planned.Reader())
	if err != nil || len(problems) > 0 {
		return errors.Join(err, problems.Err())
	}
	if problems, err = verify.Log(ctx, r.Rejoin.fenced); err != nil || len(problems) == 0 {
		return err
	}
	// Going back makes nothing worse where the copy has the same damage.
	copied, err := r.source.Snapshot(ctx, r.listing, r.base())
	if err != nil {
		return errors.Join(problems, err)
	}
	shared, err := verify.Log(ctx, copied)
	problems = slices.DeleteFunc(problems, func(old verify.Problem) bool {
		return slices.ContainsFunc(shared, func(p verify.Problem) bool { return p.Kind == old.Kind && p.At.Name() == old.At.Name() })
	})
	return errors.Join(err, problems.Err())
}
