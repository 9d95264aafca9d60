package reclaim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

const (
	parallelLogs = 16
	// readAttempts bounds the fresh starts after a log was cleaned up under its reader.
	readAttempts = 4
)

// spareBorrowed returns a deletion's files without those that a clone reads.
func (p *Pass) spareBorrowed(ctx context.Context, d Deletion) ([]storage.Object, error) {
	if !d.mayBeBorrowed() {
		return d.Files, nil
	}
	clones, err := p.clonesOf(ctx, d.Root)
	if err != nil {
		return nil, err
	}
	borrowed := map[storage.Location]bool{}
	for _, clone := range clones {
		inventory, err := p.rule.inventory(ctx, clone)
		if err != nil {
			return nil, fmt.Errorf("%s is a shallow clone that may use these files, and cannot be read: %w; repair it, or drop it and wait for its purge", clone.FullName(), err)
		}
		for entry := range inventory.Entries() {
			if d.Whole && d.Root.Contains(entry.Origin) {
				return nil, fmt.Errorf("the shallow clone %s reads files there; convert that table, or drop it and wait for its purge", clone.FullName())
			}
			borrowed[entry.Origin] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(d.Files), func(file storage.Object) bool { return borrowed[file.Location] }), nil
}

// clonesOf returns the tables that borrow, or once borrowed, from a directory.
func (p *Pass) clonesOf(ctx context.Context, root storage.Location) ([]metastore.Table, error) {
	search, err := p.searchOnce(ctx)
	if err != nil {
		return nil, err
	}
	if search.doubt != nil {
		return nil, search.doubt
	}
	// These are looked up each time, as one may have been registered since the search.
	registered, err := p.rule.tables(ctx, (*metastore.Tx).RegisteredClones)
	if err != nil {
		return nil, err
	}
	var clones []metastore.Table
	seen := map[storage.Location]bool{root: true}
	consider := func(table metastore.Table, sources []storage.Location) {
		if !seen[table.Location.Location] && slices.ContainsFunc(sources, root.Overlaps) {
			seen[table.Location.Location] = true
			clones = append(clones, table)
		}
	}
	for _, table := range registered {
		consider(table, table.Definition.CloneSourceLocations())
	}
	for _, found := range search.clones {
		consider(found.table, found.sources)
	}
	return clones, nil
}

// cloneSearch is what the logs of all tables showed. Any table may have become a clone
// since it was registered.
type cloneSearch struct {
	clones []searched
	// doubt is set if a table could not be read.
	doubt error
}

type searched struct {
	table   metastore.Table
	sources []storage.Location
	err     error
}

func (p *Pass) searchOnce(ctx context.Context) (_ *cloneSearch, err error) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.search == nil {
		p.search, err = p.rule.searchForClones(ctx)
	}
	return p.search, err
}

func (r *Rule) searchForClones(ctx context.Context) (*cloneSearch, error) {
	tables, err := r.tables(ctx, (*metastore.Tx).DeltaTables)
	if err != nil {
		return nil, err
	}
	results := make([]searched, len(tables))
	err = parallel.For(ctx, parallelLogs, len(tables), func(ctx context.Context, i int) error {
		sources, err := delta.Reread(ctx, readAttempts, func() ([]storage.Location, error) { return readCloneSources(ctx, r.log(tables[i])) })
		results[i] = searched{tables[i], sources, err}
		return nil
	})
	if err != nil {
		return nil, err
	}
	search := &cloneSearch{}
	var unread []searched
	for _, result := range results {
		if result.err != nil && !r.isOutOfReach(result.table, result.err) {
			unread = append(unread, result)
		}
		if len(result.sources) > 0 {
			search.clones = append(search.clones, result)
		}
	}
	if len(unread) > 0 {
		search.doubt = fmt.Errorf("the log of %s cannot be read (%d in all), so it may be a shallow clone that uses these files: %w; try again when it can be, or drop that table if it is gone for good",
			unread[0].table.FullName(), len(unread), unread[0].err)
	}
	return search, nil
}

// isOutOfReach picks the unreadable tables that would otherwise hold all cleanup for ever.
// Such a table counts only if it was a clone when it was registered.
func (r *Rule) isOutOfReach(table metastore.Table, cause error) bool {
	switch {
	case table.State == metastore.Dropped:
		return true
	case table.Type == metastore.Foreign:
		// It cannot be dropped, and Tarn may never have been meant to read it.
		return errors.Is(cause, storage.ErrDenied) || r.LacksDisk && table.Location.IsLocal()
	}
	return r.LacksDisk && table.Location.IsLocal()
}

// inventory reads all of a clone's log, as its older versions need their files too.
func (r *Rule) inventory(ctx context.Context, clone metastore.Table) (*replicate.Inventory, error) {
	log := r.log(clone)
	return delta.Reread(ctx, readAttempts, func() (*replicate.Inventory, error) {
		listing, err := log.List(ctx, 0)
		if err != nil {
			return nil, err
		}
		if listing.Latest() < 0 && clone.State == metastore.Active {
			// Its disk may only be unmounted.
			return nil, fmt.Errorf("there is no log at %s", clone.Location)
		}
		return replicate.TakeInventory(ctx, log, listing)
	})
}

func (r *Rule) log(table metastore.Table) *delta.Log {
	return delta.NewLog(r.Store, table.Location.Location, r.Now)
}

func (r *Rule) tables(ctx context.Context, list func(*metastore.Tx) ([]metastore.Table, error)) ([]metastore.Table, error) {
	return metastore.Find(ctx, r.Meta.View, list)
}
