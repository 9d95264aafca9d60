// Package reclaim decides whether files may be deleted. Every deleter picks the files
// whose time is up by its own retention, and then asks here. A file goes only if:
//
//   - no Hold objects;
//   - the table that remains has a consistent log, all its live files, and no late commit to take in;
//   - no shallow clone reads the file;
//   - where it belongs to another copy of the table, the table has the same bytes.
//
// An error on the way to knowing that holds every file.
//
// A commit may yet bring a file back, as RESTORE does. That race is settled as the file
// is deleted, by delta.Snapshot.DeleteFiles.
package reclaim

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/core/late"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// ErrHeld reports files that were due, and were kept in doubt.
var ErrHeld = fault.Class{Name: "CONVERSION_CLEANUP_HELD", State: "55000"}

// Deletion is what a deleter wants gone.
type Deletion struct {
	// Table owns the files. It has no id if it is not registered.
	Table metastore.Table
	// Root is the directory of the table, or of the copy of it, that the files are in.
	Root  storage.Location
	Files []storage.Object
	// Whole asks for everything under Root, or else nothing. Files is then needed only with Copy.
	Whole bool
	// Remains is the table as it is to go on. It is nil if the table itself goes.
	Remains *delta.Snapshot
	// Checkpoints must be sound too, as the commits before them are among the files.
	Checkpoints []delta.Checkpoint
	// Copy is set if Root is another copy of the table that remains.
	Copy *Copy
}

// A Hold refuses a deletion, with an error that gives the cause and the next step.
type Hold func(context.Context, Deletion) error

// Metastore is the part of the metastore that the rule reads.
type Metastore interface {
	View(ctx context.Context, read func(*metastore.Tx) error) error
}

// Rule is shared by all the deleters of a process.
type Rule struct {
	Meta Metastore
	// Store must reach every table, whoever asks.
	Store storage.Store
	Now   func() time.Time
	// LacksDisk is true on a machine of a cluster that cannot see the tables on disk.
	LacksDisk bool
	// Holds are asked first, about every deletion.
	Holds []Hold

	newest atomic.Pointer[Pass]
	// suspects has, by the location of a copy that is held, a file of its table that is why.
	suspects sync.Map
}

// Pass is one round of deletions. It searches the catalog's tables for clones once, when
// first it must, so that its cost is linear in their number. It is safe for concurrent use.
type Pass struct {
	rule  *Rule
	began time.Time

	lock   sync.Mutex
	search *cloneSearch
}

// NewPass starts a round.
func (r *Rule) NewPass() *Pass {
	pass := &Pass{rule: r, began: r.Now()}
	r.newest.Store(pass)
	return pass
}

// PassWithin joins the newest round if it is younger than an age, and otherwise starts one.
func (r *Rule) PassWithin(age time.Duration) *Pass {
	if pass := r.newest.Load(); pass != nil && r.Now().Sub(pass.began) < age {
		return pass
	}
	return r.NewPass()
}

// Approve returns those of a deletion's files that may go, which is all but the ones that
// a clone reads. It changes nothing. If none may go, it fails with ErrHeld.
func (p *Pass) Approve(ctx context.Context, d Deletion) ([]storage.Object, error) {
	files, err := p.approve(ctx, d)
	if err != nil {
		return nil, Held(ctx, d.Root, err)
	}
	return files, nil
}

func (p *Pass) approve(ctx context.Context, d Deletion) (_ []storage.Object, err error) {
	if len(d.Files) == 0 && !d.Whole {
		return nil, nil
	}
	for _, hold := range p.rule.Holds {
		if err := hold(ctx, d); err != nil {
			return nil, err
		}
	}
	if d.Remains != nil {
		if err := late.Awaited(d.Remains); err != nil {
			return nil, err
		}
		if err := checkSound(ctx, d.Remains, d.Checkpoints); err != nil {
			return nil, err
		}
	}
	if d.Files, err = p.spareBorrowed(ctx, d); err != nil {
		return nil, err
	}
	// This comes last, as it reads every file.
	if d.Copy != nil && len(d.Files) > 0 {
		err = p.rule.checkReplaced(ctx, d)
	}
	return d.Files, err
}

// Held reports that nothing was deleted at a location, for a cause.
func Held(ctx context.Context, at storage.Location, cause error) error {
	if ctx.Err() != nil || errors.Is(cause, ErrHeld) {
		return cause
	}
	return ErrHeld.New("nothing was deleted at %s: %w", at, cause)
}

// checkSound fails unless a table has a consistent log and all its live files.
func checkSound(ctx context.Context, table *delta.Snapshot, checkpoints []delta.Checkpoint) error {
	problems, err := verify.Log(ctx, table, checkpoints...)
	if err != nil || len(problems) > 0 {
		return errors.Join(err, problems.Err())
	}
	const attempts = 3
	for range attempts {
		if problems, err = verify.Files(ctx, table); err != nil || len(problems) == 0 {
			return err
		}
		// Another engine may have rewritten and vacuumed those files since the table was read.
		latest, err := table.Log.Latest(ctx)
		if err != nil {
			return err
		}
		if latest.Version == table.Version {
			break
		}
		table = latest
	}
	return problems
}

// mayBeBorrowed is false of a table's log, and of a table whose creation never finished.
func (d Deletion) mayBeBorrowed() bool {
	if d.Whole {
		return d.Table.State == metastore.Active || d.Table.DroppedAt != 0
	}
	log := d.Root.Join(delta.LogDir)
	return slices.ContainsFunc(d.Files, func(file storage.Object) bool { return !log.Contains(file.Location) })
}
