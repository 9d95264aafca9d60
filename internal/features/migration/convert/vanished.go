package convert

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// fencedPath is a location behind a fence of Tarn's, with what the metastore knows of it.
type fencedPath struct {
	*delta.Snapshot
	fence delta.Redirect
	// holder is the table that has a claim on the path, and leftover the record from its
	// purge. Either or both may be zero.
	holder   metastore.Table
	leftover metastore.Leftover
}

// recordsOf returns what the metastore knows of a path.
func (c *Converter) recordsOf(ctx context.Context, at storage.Location) (path fencedPath, err error) {
	err = c.Meta.View(ctx, func(tx *metastore.Tx) error {
		claim, claimed, err := tx.TableClaimOver(at)
		if err != nil {
			return err
		}
		if !claimed {
			path.leftover, err = tx.LeftoverAt(at)
			return err
		}
		if path.holder, err = tx.TableByID(claim.OwnerID); err != nil {
			return err
		}
		if claim.Location.Location != at || claim.Kind != metastore.ExternalTableClaim {
			return ErrNotFenced.New("%s is a part or a managed copy of %s; give the path that a table was converted from", at, path.holder.FullName())
		}
		return nil
	})
	return path, err
}

// openFenced adds the log to what recordsOf found.
func (c *Converter) openFenced(ctx context.Context, at storage.Location, path fencedPath) (_ fencedPath, err error) {
	if path.Snapshot, err = c.log(metastore.Place{Location: at}).Latest(ctx); err != nil {
		return path, err
	}
	path.fence, _ = path.Redirect()
	if path.fence.Owner == "" {
		return path, ErrNotFenced.New("the table at %s is behind no fence of Tarn's; register it with CREATE TABLE ... LOCATION, if it is not yet", at)
	}
	return path, nil
}

// proveVanished returns the location that a fence points to, if the table is provably
// neither there nor where the metastore has it.
func (c *Converter) proveVanished(ctx context.Context, path fencedPath) (storage.Location, error) {
	at := path.Log.Root()
	destination, err := storage.ParseExact(path.fence.Destination)
	if err != nil {
		return destination, err
	}
	if err := c.checkEmpty(ctx, destination); err != nil {
		return destination, err
	}
	registered := path.holder.Location.Location
	switch {
	case path.leftover.TableType == metastore.Managed && path.leftover.TableLocation.Location == destination:
		return destination, nil // Tarn itself has purged it.
	case registered.IsZero() || registered == at:
		return destination, checkDiskIsSeen(destination, at, false)
	}
	// The home may have moved since the fence was written.
	if err := c.checkEmpty(ctx, registered); err != nil {
		return destination, err
	}
	return destination, checkDiskIsSeen(registered, at, true)
}

func (c *Converter) checkEmpty(ctx context.Context, dir storage.Location) error {
	empty, err := storage.IsEmpty(ctx, c.Store, dir)
	if err != nil {
		return fmt.Errorf("the table has moved to %s, which cannot be listed, so it may still be there: %w", dir, err)
	}
	if !empty {
		return ErrCopyNotGone.New("the table has moved to %s, and there are files there; use it in the catalog that moved it, or recover that catalog with `tarn recover` on its managed location. If those files are of no more use, move them away first", dir)
	}
	return nil
}

// checkDiskIsSeen refuses to take a missing directory for a deleted one, where it could be
// on a volume that is not mounted, or on another machine. A path means this machine's disk
// if this metastore has recorded it, or if it is on the same file system as the fenced path.
func checkDiskIsSeen(missing, fenced storage.Location, recorded bool) error {
	if !missing.IsLocal() {
		return nil
	}
	nearest := missing
	entries, err := os.ReadDir(nearest.Path())
	for errors.Is(err, fs.ErrNotExist) && nearest.Key != "" {
		nearest = nearest.Dir()
		entries, err = os.ReadDir(nearest.Path())
	}
	mayBeMountPoint := len(entries) == 0 && nearest != missing.Dir()
	switch {
	case err != nil:
		return ErrCopyNotGone.New("the table has moved to %s, and may still be there: %w; run this as a user who can see that directory", missing, err)
	case nearest == missing, recorded && nearest == missing.Dir():
		return nil
	case !mayBeMountPoint && fenced.IsLocal() && sameFileSystem(nearest, fenced):
		return nil
	}
	return ErrCopyNotGone.New("the table has moved to %s, which may be on a disk that is not mounted here, or on another machine; run this where that disk is. If it is lost for good, say so by creating that directory empty, and run this again", missing)
}

func sameFileSystem(a, b storage.Location) bool {
	var statA, statB syscall.Stat_t
	return syscall.Stat(a.Path(), &statA) == nil && syscall.Stat(b.Path(), &statB) == nil && statA.Dev == statB.Dev
}
