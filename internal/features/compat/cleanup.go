package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/core/reclaim"
	"tarn/internal/features/migration/convert"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/formats/delta/vacuum"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// Retention is how long the files of a copy stay after it is switched off.
const Retention = 7 * 24 * time.Hour

// each calls do on a table's copies, unless another process is at them.
func (rf *Refresher) each(ctx context.Context, tableID string, do func(context.Context, copiedTable, metastore.CompatCopy, *delta.Log) error) error {
	s, err := rf.load(ctx, tableID)
	if err != nil || len(s.copies) == 0 {
		return err
	}
	ctx, release, err := rf.Hold(ctx, s.table, slowRound)
	if err != nil {
		return fault.Ignore(err, ErrBusy)
	}
	defer release()
	if s, err = rf.load(ctx, tableID); err != nil || s.lastHandover().State.Underway() {
		return err
	}
	for _, m := range s.copies {
		if !s.isAt(m) {
			source, _ := rf.Open(ctx, s.table)
			err = errors.Join(err, do(ctx, s, m, delta.NewLog(source.Store(), m.Location.Location, rf.Now)))
		}
	}
	return err
}

// Vacuum deletes from a table's copy the files that its log names and no retained version
// needs, and returns them.
func (rf *Refresher) Vacuum(ctx context.Context, pass *reclaim.Pass, tableID string, options vacuum.Options, dryRun bool) (files []storage.Object, err error) {
	err = rf.each(ctx, tableID, func(ctx context.Context, s copiedTable, m metastore.CompatCopy, log *delta.Log) error {
		if m.EndedAt != 0 || !m.Readable {
			return nil
		}
		copied, err := log.At(ctx, m.Version)
		if err != nil {
			return err
		}
		copied.State = copied.Unfenced()
		if files, err = planVacuum(ctx, copied, options); err != nil {
			return err
		}
		files, err = pass.Approve(ctx, reclaim.Deletion{Table: s.table, Root: log.Root(), Files: files, Remains: copied})
		if err != nil || dryRun {
			return err
		}
		return vacuum.Delete(ctx, copied, files)
	})
	return files, err
}

func planVacuum(ctx context.Context, copied *delta.Snapshot, options vacuum.Options) ([]storage.Object, error) {
	files, err := vacuum.Plan(ctx, copied, options)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	inventory, err := replicate.InventoryOf(ctx, copied)
	if err != nil {
		return nil, err
	}
	named := map[storage.Location]bool{}
	for entry := range inventory.Entries() {
		named[entry.Origin] = true
	}
	return slices.DeleteFunc(files, func(file storage.Object) bool { return !named[file.Location] }), nil
}

// Clean deletes those copies of a table that ended long enough ago, or whose table is due
// to be purged. With dryRun it only says what that is.
func (rf *Refresher) Clean(ctx context.Context, pass *reclaim.Pass, tableID string, dryRun bool) (cleanups []convert.Cleanup, err error) {
	err = rf.each(ctx, tableID, func(ctx context.Context, s copiedTable, m metastore.CompatCopy, log *delta.Log) error {
		expired := m.EndedAt != 0 && m.EndedAt.Add(Retention) <= rf.now()
		_, wasTheTable := s.leftFrom(m)
		switch purged := s.table.State != metastore.Active && s.table.PurgeAt <= rf.now(); {
		case m.Readable, wasTheTable && (!expired || dryRun || m.FailingSince != 0), !expired && !purged:
			return nil
		case wasTheTable:
			return rf.Meta.Update(ctx, func(tx *metastore.Tx) error { return returnToConversion(tx, m) })
		}
		cleanup, err := rf.planCleanup(ctx, pass, s.table, m, log)
		if err != nil {
			return reclaim.Held(ctx, log.Root(), err)
		}
		if !dryRun {
			err = rf.delete(ctx, m, log, cleanup)
		}
		if err == nil {
			cleanups = append(cleanups, cleanup)
		}
		return err
	})
	return cleanups, err
}

// returnToConversion leaves the files at a table's old location to the cleanup after its conversion.
func returnToConversion(tx *metastore.Tx, m metastore.CompatCopy) error {
	s, err := load(tx, m.TableID)
	if converted, left := s.leftFrom(m); left && err == nil {
		converted.HasLeftovers = true
		err = errors.Join(tx.SaveHandover(converted), tx.DeleteCompatCopy(m))
	}
	return err
}

// planCleanup takes all that is at a location which was empty when Tarn claimed it, but
// only if nobody else has committed there.
func (rf *Refresher) planCleanup(ctx context.Context, pass *reclaim.Pass, table metastore.Table, m metastore.CompatCopy, log *delta.Log) (convert.Cleanup, error) {
	cleanup := convert.Cleanup{What: "a copy that was in Compatibility Mode", Location: m.Location.Location}
	listing, err := log.List(ctx, 0)
	// A cleanup takes the commits last. Without them the copy is gone, as a restored
	// metastore may not know, and any files there are another's.
	if err != nil || m.Version >= 0 && len(listing.Commits) == 0 {
		return cleanup, err
	}
	for _, commit := range listing.Commits {
		// The commits are looked at one by one, as an earlier cleanup may have left gaps.
		if end, err := replicate.FollowedTo(ctx, log, delta.Listing{Commits: []delta.LogFile{commit}}, commit.Version-1); err != nil || end < commit.Version {
			return cleanup, cmp.Or(err, fmt.Errorf("version %d there is not Tarn's; save its rows, and empty the directory by hand", commit.Version))
		}
	}
	cleanup.Files, err = slice.Collect(log.Store().List(ctx, log.Root(), storage.ListOptions{}))
	if len(cleanup.Files) == 0 {
		return cleanup, err
	}
	deletion := reclaim.Deletion{Table: table, Root: log.Root(), Files: cleanup.Files, Whole: true}
	source, _ := rf.Open(ctx, table)
	if err := deletion.Replace(ctx, source, &reclaim.Copy{}); err != nil {
		return cleanup, err
	}
	_, err = pass.Approve(ctx, deletion)
	return cleanup, err
}

// delete takes the log after the data, and its newest files last: they keep readers out.
func (rf *Refresher) delete(ctx context.Context, m metastore.CompatCopy, log *delta.Log, cleanup convert.Cleanup) error {
	var stages [3][]storage.Location
	for _, file := range cleanup.Files {
		stage := 0
		if file.Location.Dir() == log.Root().Join(delta.LogDir) {
			stage = 1
			if strings.HasSuffix(file.Location.Key, ".json") && file.Location.Key >= log.CommitLocation(max(m.Version, 0)).Key {
				stage = 2
			}
		}
		stages[stage] = append(stages[stage], file.Location)
	}
	for _, files := range stages {
		if err := log.Store().Delete(ctx, files...); err != nil {
			return err
		}
	}
	if err := log.Store().Prune(ctx, log.Root()); err != nil {
		return err
	}
	return rf.Meta.Update(ctx, func(tx *metastore.Tx) error { return errors.Join(tx.Release(log.Root()), tx.DeleteCompatCopy(m)) })
}
