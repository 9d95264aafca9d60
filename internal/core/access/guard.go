package access

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"

	"tarn/internal/core/audit"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Guard is the store as a confined caller has it for one table. A log can name any
// file and a directory can hold any link, so each access is judged by where it
// really leads.
type Guard struct {
	storage.Forwarder
	store  storage.Store
	caller *Caller
	// roots are what the caller has been authorized for.
	roots []storage.Location
	// lenders are where a shallow clone has files. Those in managed storage are otherwise out of every path's reach.
	lenders []storage.Location
	// linksOnly leaves the files that a log names to be vetted by the guard's user.
	linksOnly bool
	// dirs holds where directories lead, by their locations.
	dirs sync.Map
}

// Guard returns the store as the caller has it for a table that it has been authorized for.
func (c *Caller) Guard(root storage.Location) *Guard {
	g := &Guard{store: c.home.Store, caller: c, roots: []storage.Location{root}}
	g.Reads = func(ctx context.Context, at storage.Location) (storage.Store, error) {
		return g.store, g.MayRead(ctx, at)
	}
	g.Writes = func(_ context.Context, at storage.Location) (storage.Store, error) { return g.store, g.MayWrite(at) }
	return g
}

// LinkGuard is Guard for code that vets the files that a log names by itself. It only keeps
// links from leading out of the table.
func (c *Caller) LinkGuard(root storage.Location) *Guard {
	guard := c.Guard(root)
	guard.linksOnly = true
	return guard
}

// Admit lets a store, if it is a Guard, reach more roots that its caller has been authorized for.
func Admit(store storage.Store, roots ...storage.Location) {
	if guard, ok := store.(*Guard); ok {
		guard.roots = append(guard.roots, roots...)
	}
}

// Lend tells a store, if it is a Guard, where its table has borrowed files as a shallow clone.
// Reading one still takes SELECT on the table that it belongs to.
func Lend(store storage.Store, lenders []storage.Location) {
	if guard, ok := store.(*Guard); ok {
		guard.lenders = lenders
	}
}

// MayReuse reports whether a store is guarded as it would be for the caller.
func (c *Caller) MayReuse(store storage.Store) bool {
	guard, isGuarded := store.(*Guard)
	if !isGuarded {
		return !c.confined
	}
	return c.confined && guard.caller.runsAs == c.runsAs
}

// LogAt returns the log of a table that the caller has been authorized for.
func (c *Caller) LogAt(at storage.Location) *delta.Log {
	return delta.NewLog(c.StoreAt(at), at, c.home.Now)
}

// StoreAt returns the store for a directory that the caller has been authorized for.
func (c *Caller) StoreAt(root storage.Location) storage.Store {
	if !c.confined {
		return c.home.Store
	}
	return c.Guard(root)
}

// Resolve returns where a location leads, or the zero value for a broken link.
func (g *Guard) Resolve(at storage.Location) storage.Location {
	if at.Key != "" && !storage.IsPlainKey(at.Key) {
		return storage.Location{}
	}
	if !at.IsLocal() || at.Key == "" {
		return at
	}
	dir, known := g.dirs.Load(at.Dir())
	if !known {
		dir = at.Dir().Resolved()
		g.dirs.Store(at.Dir(), dir)
	}
	at = dir.(storage.Location).Join(at.Name())
	if info, err := os.Lstat(at.Path()); err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return at
	}
	if target := at.Resolved(); target != at {
		return target
	}
	return storage.Location{}
}

func (g *Guard) covers(at storage.Location) bool {
	return slices.ContainsFunc(g.roots, func(root storage.Location) bool { return root.Contains(at) })
}

// MayRead implements storage.Guard.
func (g *Guard) MayRead(ctx context.Context, at storage.Location) error {
	target := g.Resolve(at)
	if g.covers(target) || g.linksOnly && target == at {
		return nil
	}
	isLent := slices.ContainsFunc(g.lenders, func(dir storage.Location) bool { return dir.Contains(target) })
	allow := func(tx *Tx) error { return tx.requireOutsideFile(target, isLent) }
	err := g.caller.Check(ctx, allow)
	if err == nil && g.caller.runsAs != g.caller.user {
		// A view lends its owner's rights to its tables, not to whatever their logs name.
		err = g.caller.RunAs(g.caller.user).Check(ctx, allow)
		if errors.Is(err, ErrUnauthenticated) {
			return g.refuse(at) // The maintainer is no principal, and so has no rights of its own.
		}
	}
	if errors.Is(err, ErrDenied) || errors.Is(err, metastore.ErrOverlap) {
		return g.refuse(at)
	}
	return err
}

// MayWrite implements storage.Guard. Tarn chooses where it writes, so only a link
// can lead it astray.
func (g *Guard) MayWrite(at storage.Location) error {
	if target := g.Resolve(at); target != at && !g.covers(target) {
		return g.refuse(at)
	}
	return nil
}

// refuse does not say where a link leads.
func (g *Guard) refuse(at storage.Location) error {
	err := storage.ErrDenied.New("%s leads out of the table at %s, to where %s has no access; remove that file or link from the table, or get READ FILES or SELECT on what it leads to", at, g.roots[0], g.caller.user)
	return g.caller.AuditFailure(audit.On("accessFile", "path", at.String()), ErrDenied.New("%w", err))
}

// LeadsOutside reports whether err is a Guard's refusal of a file.
func LeadsOutside(err error) bool {
	return errors.Is(err, ErrDenied) && errors.Is(err, storage.ErrDenied)
}

// requireOutsideFile decides on a file outside the table whose log or link names it.
func (tx *Tx) requireOutsideFile(at storage.Location, isLent bool) error {
	if at.IsZero() {
		return tx.refusePath(at)
	}
	tableOver := tx.TableOver
	if isLent {
		tableOver = tx.anyTableOver
	}
	table, claim, err := tableOver(at)
	switch {
	case err != nil:
		return err
	case claim.OwnerID == "":
		return tx.requirePath(at, metastore.ReadFiles)
	}
	return errors.Join(tx.Require(table.Object(), metastore.Select), RefuseProtected(table, "reading its files"))
}

// Copy implements storage.Store.
func (g *Guard) Copy(ctx context.Context, from storage.Object, to storage.Location) error {
	if err := errors.Join(g.MayRead(ctx, from.Location), g.MayWrite(to)); err != nil {
		return err
	}
	return g.store.Copy(ctx, from, to)
}

// Sync implements storage.Store.
func (g *Guard) Sync(ctx context.Context, copies []storage.Location) error {
	return g.store.Sync(ctx, copies)
}

// Delete removes a link and not what it leads to, so only directories are checked.
func (g *Guard) Delete(ctx context.Context, objects ...storage.Location) error {
	for _, at := range objects {
		if err := g.MayWrite(at.Dir()); err != nil {
			return err
		}
	}
	return g.store.Delete(ctx, objects...)
}

// IsProtected reports whether a directory lies in a table that has a mask or a row filter.
func (tx *Tx) IsProtected(dir storage.Location) (bool, error) {
	table, _, err := tx.anyTableOver(dir)
	return table.Policy.Protects(), err
}
