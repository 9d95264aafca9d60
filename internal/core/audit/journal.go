package audit

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"tarn/internal/ground/metastore"
)

const (
	flushDelay = time.Second
	// maxBatch is the number of events at which whoever adds one stores the batch.
	maxBatch = 8192
)

// Journal gathers the events that have no transaction of their own.
type Journal struct {
	meta *metastore.Store
	// storing is held while a batch is in neither memory nor the metastore.
	storing sync.Mutex
	lock    sync.Mutex
	batch   metastore.Batch
	timer   *time.Timer
}

// NewJournal returns an empty one.
func NewJournal(meta *metastore.Store) *Journal { return &Journal{meta: meta} }

// Add queues what appendTo puts in the batch.
func (j *Journal) Add(appendTo func(*metastore.Batch)) {
	j.lock.Lock()
	appendTo(&j.batch)
	full := len(j.batch.Audit)+len(j.batch.Lineage)+len(j.batch.Queries)+len(j.batch.Uses) >= maxBatch
	if j.timer == nil {
		j.timer = time.AfterFunc(flushDelay, func() { j.flushOrWarn(j.meta.Record) })
	}
	j.lock.Unlock()
	if full {
		j.flushOrWarn(j.meta.Record)
	}
}

// flushOrWarn does not fail the operation at hand, which has been done.
func (j *Journal) flushOrWarn(store func(context.Context, metastore.Batch) error) {
	if err := j.flushTo(context.Background(), store); err != nil {
		slog.Error("audit events could not be stored", "error", err)
	}
}

// flushTo hands the batch to store, or if that fails to the spool.
func (j *Journal) flushTo(ctx context.Context, store func(context.Context, metastore.Batch) error) error {
	j.storing.Lock()
	defer j.storing.Unlock()
	j.lock.Lock()
	batch, timer := j.batch, j.timer
	j.batch, j.timer = metastore.Batch{}, nil
	j.lock.Unlock()
	if timer == nil {
		return nil
	}
	timer.Stop()
	// A store that fails may have been applied, and the spool must not double it.
	batch = batch.Identified()
	if ctx = context.WithoutCancel(ctx); store(ctx, batch) == nil {
		return nil
	}
	return j.meta.Spool(ctx, batch)
}

// Flush puts the events of this process, and of all that have ended, in the metastore.
func (j *Journal) Flush(ctx context.Context) error {
	return errors.Join(j.flushTo(ctx, j.meta.Record), j.meta.Drain(ctx))
}

// DefaultRetention is how long audit, lineage and query history are kept by default.
const DefaultRetention = 365 * 24 * time.Hour

// Close stores the events that are still in memory. They go to the home's spool, which is
// quicker than the metastore, unless other machines need to read them.
func (j *Journal) Close() {
	if j.meta.Shared() {
		if err := j.Flush(context.Background()); err != nil {
			slog.Warn("audit events wait in this home until Tarn next runs here", "error", err)
		}
	}
	j.flushOrWarn(j.meta.Spool)
}
