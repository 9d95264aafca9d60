package record

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/wait"
)

const (
	// patience is how long a statement waits for storage to record its change.
	patience = 15 * time.Second
	// snapshotAfter is the number of entries that maintenance replaces by one.
	snapshotAfter = 100
)

// Recorder keeps the records of one metastore current. It is safe for concurrent use.
type Recorder struct {
	meta  *metastore.Store
	store storage.Store
	home  storage.Location
	// turns has the *turns of each record, by its id.
	turns sync.Map
	// verified is a revision that storage was not ahead of, if Watch has found one.
	verified atomic.Pointer[metastore.CatalogRevision]
}

// Attach returns the recorder of a metastore, whose updates from now on are recorded
// before they return.
func Attach(meta *metastore.Store, store storage.Store, home storage.Location) *Recorder {
	r := &Recorder{meta: meta, store: store, home: home}
	meta.AfterChange = func(ctx context.Context, ids []int64) {
		r.warnOfFailure(ctx, func(ctx context.Context) error { return r.syncEach(ctx, ids, writeChanges) })
	}
	return r
}

// warnOfFailure does not fail the operation at hand, as the metastore has its change.
func (r *Recorder) warnOfFailure(ctx context.Context, write func(context.Context) error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch err := write(limited); {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, metastore.ErrNeedsRecovery):
		slog.WarnContext(ctx, err.Error())
	default:
		slog.WarnContext(ctx, "the catalog's record in storage is out of date until a server or `tarn maintain` can write it", "error", err)
	}
}

// CheckAtOpen warns of a metastore that needs recovery. One that has just been upgraded,
// restored or moved is first compared with storage.
func (r *Recorder) CheckAtOpen(ctx context.Context) {
	r.warnOfFailure(ctx, func(ctx context.Context) error {
		if r.meta.Unverified() {
			return r.Confirm(ctx)
		}
		return r.verify(ctx)
	})
}

// Confirm brings every record up to date, and fails unless this metastore is known to
// be the one that keeps them.
func (r *Recorder) Confirm(ctx context.Context) error {
	if err := r.verify(ctx); err != nil {
		return err
	}
	return r.syncListed(ctx, (*metastore.Tx).CatalogRecords, compare)
}

// ConfirmTable is Confirm for the records that hold one table. It comes before any step
// that an older metastore would get wrong for good, such as deleting the table's files.
func (r *Recorder) ConfirmTable(ctx context.Context, tableID string) error {
	return r.syncListed(ctx, func(tx *metastore.Tx) ([]metastore.CatalogRecord, error) { return tx.RecordsOfTable(tableID) }, compare)
}

// WriteTable writes the changes to a table that its records lack.
func (r *Recorder) WriteTable(ctx context.Context, tableID string) error {
	return r.syncListed(ctx, func(tx *metastore.Tx) ([]metastore.CatalogRecord, error) { return tx.RecordsLacking(tableID) }, writeChanges)
}

// FlushTable is WriteTable for the end of an operation, which a failure does not undo.
func (r *Recorder) FlushTable(ctx context.Context, tableID string) {
	r.warnOfFailure(ctx, func(ctx context.Context) error { return r.WriteTable(ctx, tableID) })
}

// FlushAll is Flush for the end of an operation.
func (r *Recorder) FlushAll(ctx context.Context) { r.warnOfFailure(ctx, r.Flush) }

// Flush writes what any record lacks.
func (r *Recorder) Flush(ctx context.Context) error {
	return r.syncListed(ctx, (*metastore.Tx).OutdatedRecords, writeChanges)
}

// Watch is Flush for a process that keeps running. It is Confirm at first, and again if
// the database has been restored under the process.
func (r *Recorder) Watch(ctx context.Context) error {
	var now metastore.CatalogRevision
	var continuous bool
	err := r.meta.View(ctx, func(tx *metastore.Tx) (err error) {
		if now, err = tx.Revision(); err == nil && r.verified.Load() != nil {
			continuous, err = tx.HasBeenAt(*r.verified.Load())
		}
		return err
	})
	if err == nil && !continuous {
		err = r.Confirm(ctx)
	}
	if err != nil {
		return err
	}
	r.verified.Store(&now)
	return r.Flush(ctx)
}

// Maintain adds an entry to every record, so that two copies of a metastore cannot both
// go on, and replaces long records by snapshots.
func (r *Recorder) Maintain(ctx context.Context) error {
	err := r.meta.Update(ctx, func(tx *metastore.Tx) error {
		tx.TouchRecords()
		return errors.Join(tx.CheckRecovered(), tx.ForgetRevisions())
	})
	if err != nil {
		return err
	}
	return r.syncListed(ctx, (*metastore.Tx).CatalogRecords, shorten)
}

func (r *Recorder) syncListed(ctx context.Context, list func(*metastore.Tx) ([]metastore.CatalogRecord, error), goal goal) error {
	var ids []int64
	err := r.meta.View(ctx, func(tx *metastore.Tx) error {
		records, err := list(tx)
		for _, record := range records {
			ids = append(ids, record.ID)
		}
		return errors.Join(err, tx.CheckRecovered())
	})
	if err != nil {
		return err
	}
	return r.syncEach(ctx, ids, goal)
}

// syncEach lets no location's failure keep the others from being written.
func (r *Recorder) syncEach(ctx context.Context, ids []int64, goal goal) error {
	_, failures := parallel.Try(parallelRequests, ids, func(id int64) (int64, error) {
		queue, _ := r.turns.LoadOrStore(id, newTurns())
		return id, queue.(*turns).run(ctx, goal, func() error { return r.sync(ctx, id, goal) })
	})
	for _, err := range failures {
		if errors.Is(err, metastore.ErrNeedsRecovery) {
			return err
		}
	}
	return errors.Join(failures...)
}

// reaches reports false for a record on a disk that only another machine of the cluster has.
func (r *Recorder) reaches(record metastore.CatalogRecord) bool {
	return r.meta.CheckDisk() == nil || !record.Dir(r.home).IsLocal()
}

// gatheringTime is the least time between the entries of a busy process. A round trip to
// an object store takes longer than that, so it matters only on disk.
const gatheringTime = 15 * time.Millisecond

// turns lets a process work on one record at a time. A sync also serves all those who
// asked before it began, so a busy process writes one entry for many changes.
type turns struct {
	taken chan struct{}
	// asked counts the requests, and served has for each goal the last that has been met.
	asked  atomic.Int64
	served [shorten + 1]int64
	// lastBegan is when the last sync did.
	lastBegan time.Time
}

func newTurns() *turns { return &turns{taken: make(chan struct{}, 1)} }

// run calls sync in its turn, unless another's call has done that work meanwhile.
func (t *turns) run(ctx context.Context, g goal, sync func() error) error {
	request := t.asked.Add(1)
	busy := len(t.taken) > 0
	select {
	case t.taken <- struct{}{}:
		defer func() { <-t.taken }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if request <= t.served[g] {
		return nil
	}
	if busy {
		if err := wait.For(ctx, gatheringTime-time.Since(t.lastBegan)); err != nil {
			return err
		}
	}
	t.lastBegan = time.Now()
	waiting := t.asked.Load()
	if err := sync(); err != nil {
		return err
	}
	for lesser := range g + 1 {
		t.served[lesser] = waiting
	}
	return nil
}
