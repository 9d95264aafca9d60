package convert

import (
	"context"
	"errors"
	"fmt"

	"tarn/internal/core/reclaim"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// planCleanup finds those leftovers of h that may go. It fails on any doubt.
func (c *Converter) planCleanup(ctx context.Context, pass *reclaim.Pass, h metastore.Handover) (Cleanup, error) {
	past, err := c.history(ctx, h.TableID)
	if err != nil {
		return Cleanup{}, err
	}
	deletion, what, err := c.leftovers(ctx, past.table, h)
	if err != nil {
		return Cleanup{}, err
	}
	files, err := pass.Approve(ctx, deletion)
	return Cleanup{What: what, Location: deletion.Root, Files: files, Spared: len(deletion.Files) - len(files)}, err
}

// leftovers lists the files that h left behind, and says in words what they are.
func (c *Converter) leftovers(ctx context.Context, table metastore.Table, h metastore.Handover) (d reclaim.Deletion, what string, err error) {
	succeeded := h.State == metastore.Succeeded
	d = reclaim.Deletion{Table: table, Root: leftoversAt(h).Location}
	if table.Location.Overlaps(d.Root) {
		return d, "", errors.New("the table is there now")
	}
	if target := d.Root.Resolved(); target != d.Root {
		return d, "", fmt.Errorf("it now leads to %s by a symbolic link", target)
	}
	copied := &reclaim.Copy{Unfinished: !succeeded, Locations: map[string]storage.Location{}}
	doomed := func(storage.Object) bool { return true }
	switch {
	case h.Direction == metastore.SetManaged && succeeded:
		what = "data files from before SET MANAGED"
		doomed, err = c.oldFiles(ctx, h, copied)
	case h.Direction == metastore.SetManaged:
		what = "the copy of an unfinished SET MANAGED"
		err = c.checkUnfinished(ctx, h)
	case succeeded:
		what = "the managed copy from before UNSET MANAGED"
		err = c.checkRolledBackCopy(ctx, h)
	default:
		what = "the files of an unfinished UNSET MANAGED"
		doomed, err = c.stagedFiles(ctx, h)
	}
	if err != nil {
		return d, "", err
	}
	for object, err := range c.Store.List(ctx, d.Root, storage.ListOptions{}) {
		if err != nil {
			return d, "", err
		}
		if doomed(object) {
			d.Files = append(d.Files, object)
		}
	}
	if len(d.Files) > 0 {
		err = d.Replace(ctx, c.log(table.Location), copied)
	}
	return d, what, err
}

// matching returns a test for the objects under root that the entries describe.
func matching(root storage.Location, sizes map[string]int64) func(storage.Object) bool {
	return func(object storage.Object) bool {
		key, _ := root.Rel(object.Location)
		size, listed := sizes[key]
		return listed && (size == object.Size || size == storage.UnknownSize)
	}
}

// oldDataFiles picks the files that the old log names. Behind its fence, that log is
// an inventory that cannot change. It tells copied what it finds on the way.
func (c *Converter) oldDataFiles(ctx context.Context, h metastore.Handover, copied *reclaim.Copy) (func(storage.Object) bool, error) {
	sizes := map[string]int64{}
	if empty, err := storage.IsEmpty(ctx, c.Store, h.Source.Location); empty || err != nil {
		return matching(h.Source.Location, sizes), err
	}
	closed, err := c.openClosed(ctx, h)
	if err != nil {
		return nil, err
	}
	copied.Reader = closed.Reader()
	inventory, err := replicate.InventoryOf(ctx, closed)
	if err != nil {
		return nil, err
	}
	for entry := range inventory.Entries() {
		key, inside := h.Source.Rel(entry.Origin)
		if inside {
			sizes[key] = entry.Size
		}
		if inside && key != entry.Key {
			copied.Locations[entry.Key] = entry.Origin
		}
	}
	return matching(h.Source.Location, sizes), nil
}

// stagedFiles picks what a rollback wrote at the old location: the commits after the
// gap, and the files that the managed log names and the old one does not.
func (c *Converter) stagedFiles(ctx context.Context, h metastore.Handover) (func(storage.Object) bool, error) {
	if followed, err := c.goesOn(ctx, h); followed || err != nil {
		return matching(h.Target.Location, nil), err
	}
	old := c.log(h.Target)
	oldListing, err := old.List(ctx, 0)
	if err != nil {
		return nil, err
	}
	if _, continued := oldListing.Commit(h.BaseVersion + 1); continued {
		return nil, divergedError{h.Target, "a version was committed past Tarn's fence"}
	}
	commits, err := replicate.Staged(ctx, old, h.BaseVersion)
	if err != nil {
		return nil, err
	}
	staged := map[string]int64{}
	for _, commit := range commits {
		key, _ := h.Target.Rel(commit)
		staged[key] = storage.UnknownSize
	}
	managed, err := c.inventory(ctx, h.Source)
	if err != nil {
		return nil, err
	}
	for entry := range managed.Entries() {
		staged[entry.Key] = storage.UnknownSize
	}
	kept, err := replicate.TakeInventory(ctx, old, oldListing.Through(h.BaseVersion))
	if err != nil {
		return nil, err
	}
	for entry := range kept.Entries() {
		if key, inside := h.Target.Rel(entry.Origin); inside {
			delete(staged, key)
		}
	}
	return matching(h.Target.Location, staged), nil
}

// inventory reads a live table's log.
func (c *Converter) inventory(ctx context.Context, at metastore.Place) (*replicate.Inventory, error) {
	log := c.log(at)
	return delta.Reread(ctx, maxAttempts, func() (*replicate.Inventory, error) {
		listing, err := log.List(ctx, 0)
		if err != nil {
			return nil, err
		}
		return replicate.TakeInventory(ctx, log, listing)
	})
}

// checkUnfinished refuses to delete the copy of a conversion that did finish, unknown
// to a metastore that was restored from an earlier backup.
func (c *Converter) checkUnfinished(ctx context.Context, h metastore.Handover) error {
	tip, _, err := c.tipOfSource(ctx, h)
	if redirect, _ := tip.Redirect(); redirect.Closed && redirect.Owner == h.ID {
		return fmt.Errorf("the log at %s says that the table has moved there; restore a later backup of the metastore", h.Source)
	}
	return err
}

// checkRolledBackCopy refuses to delete a managed copy that has commits which the
// rollback did not carry over. An earlier cleanup may have deleted part of its log.
func (c *Converter) checkRolledBackCopy(ctx context.Context, h metastore.Handover) error {
	listing, err := c.log(h.Source).List(ctx, h.Version-1)
	if err == nil && listing.Latest() > h.Version {
		return divergedError{h.Source, fmt.Sprintf("version %d was committed past Tarn's fence; save its rows, and delete the directory by hand", listing.Latest())}
	}
	if err != nil || len(listing.Commits) < 2 {
		return err
	}
	return c.checkSteps(ctx, h)
}

// ApprovePurge refuses to let a directory of a dropped or unfinished table go while
// anything in it may be needed. The directory may be a copy that a handover left.
func (c *Converter) ApprovePurge(ctx context.Context, pass *reclaim.Pass, table metastore.Table, dir storage.Location) error {
	past, err := c.history(ctx, table.ID)
	if err != nil {
		return err
	}
	deletion := reclaim.Deletion{Table: table, Root: dir, Whole: true}
	for _, h := range past.handovers {
		if !leavesManagedCopy(h) || leftoversAt(h).Location != dir || dir == table.Location.Location {
			continue
		}
		if deletion, _, err = c.leftovers(ctx, table, h); err != nil {
			return err
		}
		deletion.Whole = true
	}
	_, err = pass.Approve(ctx, deletion)
	return err
}
