package tables

import (
	"context"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/core/reclaim"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// borrowedDirs returns the directories that a table borrows from and the caller may read.
// It reads every action, and so also shows that the log is sound.
func borrowedDirs(ctx context.Context, snapshot *delta.Snapshot) ([]string, error) {
	found := reclaim.NewCloneSources(snapshot.Log.Root())
	err := snapshot.Replay(ctx, delta.Paths|delta.Tombstones, func(action delta.Action) error {
		found.Note(action)
		return nil
	})
	var dirs []string
	for _, dir := range found.Dirs {
		if storage.MayRead(ctx, snapshot.Log.Store(), dir) == nil {
			dirs = append(dirs, dir.String())
		}
	}
	return dirs, err
}

// ImportCheck vets the borrowed files that a conversion would copy into a table, where
// all its readers will see them. With isNew, the caller is registering it just now.
func (s *Service) ImportCheck(ctx context.Context, table metastore.Table, isNew bool) func(storage.Location) error {
	owner := s.Caller.RunAs(table.Owner)
	callers, owners := s.Caller.Guard(table.Location.Location), owner.Guard(table.Location.Location)
	return func(file storage.Location) error {
		refuse := func(what, advice string) error {
			return storage.ErrDenied.New("the log of %s names %s, which %s; %s", table.FullName(), file, what, advice)
		}
		if s.Caller.Confined() {
			if err := callers.MayRead(ctx, file); err != nil {
				return err
			}
		}
		if home := s.Home.Dir; home.Contains(file) && !metastore.HomeStorage(home).Contains(file) {
			return refuse("is one of Tarn's own files", "remove that file from the table")
		}
		var claim metastore.Claim
		source, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (source metastore.Table, err error) {
			source, claim, err = tx.TableOver(file)
			return source, err
		})
		known := slices.ContainsFunc(table.Definition.CloneSourceLocations(), func(dir storage.Location) bool {
			return dir.Contains(file) && (source.ID == "" || claim.Location.Contains(dir))
		})
		switch {
		case err != nil:
			return err
		case source.Policy.Protects():
			return refuse("belongs to a table with a mask or a row filter", "remove that file from the table")
		case isNew || known:
			return nil
		case source.ID != "":
			return refuse("belongs to another table, and was not borrowed when this one was registered", "if that is intended, drop this table and register it again")
		case owner.Confined():
			return owners.MayRead(ctx, file)
		}
		return nil
	}
}

// lendTo notes in a clone's entry and in its open log where t has its files, unless t is nil.
func (t *Table) lendTo(clone *metastore.Table, log *delta.Log) {
	if t == nil {
		return
	}
	dirs := slices.Concat(clone.Definition.CloneSources, t.Entry.Definition.CloneSources, []string{t.Snapshot.Log.Root().String()})
	slices.Sort(dirs)
	clone.Definition.CloneSources = slices.Compact(dirs)
	access.Lend(log.Store(), clone.Definition.CloneSourceLocations())
}

// borrow comes before the commit that makes a table a clone, so that no cleanup misses it.
func (s *Service) borrow(ctx context.Context, lender *Table, clone Table) error {
	if lender == nil || clone.Entry.ID == "" {
		return nil
	}
	return s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error {
		entry, err := tx.TableByID(clone.Entry.ID)
		if err != nil {
			return err
		}
		lender.lendTo(&entry, clone.Snapshot.Log)
		return tx.SaveTable(entry)
	})
}

// refuseProtectedLenders refuses a version that has files of a table with a mask or a row filter. A
// Guard is not enough: it is not asked about files that their statistics rule out, and a local admin has none.
func (s *Service) refuseProtectedLenders(ctx context.Context, table Table) error {
	for _, dir := range table.Entry.Definition.CloneSourceLocations() {
		isProtected, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (bool, error) { return tx.IsProtected(dir) })
		if err != nil {
			return err
		}
		if !isProtected {
			continue
		}
		for add, err := range table.Snapshot.Files(ctx, delta.Paths) {
			if err != nil {
				return err
			}
			if file, _ := delta.Resolve(table.Snapshot.Log.Root(), add.Path); dir.Contains(file) {
				return access.ErrDenied.New("%s is a shallow clone of a table that has a mask or a row filter; query that table, or drop the clone", table.Entry.FullName())
			}
		}
	}
	return nil
}
