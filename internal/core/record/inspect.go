package record

import (
	"bytes"
	"context"
	"errors"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Problem is a record from which a recovery would not bring back this metastore.
type Problem struct {
	Dir storage.Location
	Err error
}

// Inspect reads every record whole, and compares it with the metastore. It changes nothing.
func (r *Recorder) Inspect(ctx context.Context) ([]Problem, error) {
	records, err := metastore.Find(ctx, r.meta.View, (*metastore.Tx).CatalogRecords)
	var problems []Problem
	for _, record := range records {
		if !r.reaches(record) {
			continue
		}
		if problem := r.inspect(ctx, record); problem != nil {
			problems = append(problems, Problem{record.Dir(r.home), problem})
		}
	}
	return problems, errors.Join(err, ctx.Err())
}

func (r *Recorder) inspect(ctx context.Context, record metastore.CatalogRecord) error {
	if err := record.Refusal(); err != nil {
		return err
	}
	c, err := read(ctx, r.store, record.Dir(r.home))
	switch {
	case err != nil:
		return err
	case c.sequence < record.Sequence:
		return ErrDamaged.New("the catalog's record ends at entry %d, but %d were written", c.sequence, record.Sequence)
	case c.sequence == 0 && !record.Root.IsZero():
		return ErrNotFound.New("the catalog's record has never been written here")
	case c.sequence == 0:
		return nil // A new home has nothing to record.
	}
	return r.meta.View(ctx, func(tx *metastore.Tx) error {
		now, err := tx.CatalogRecord(record.ID)
		ours, historyErr := tx.HasBeenAt(c.Revision)
		if err := errors.Join(err, historyErr); err != nil {
			return err
		}
		if c.sequence > now.Sequence && !ours {
			now.State = metastore.RecordAhead
			return now.Refusal()
		}
		return c.compare(tx, record.ID)
	})
}

// compare passes over the objects that have changed since the record was written.
func (c contents) compare(tx *metastore.Tx, recordID int64) error {
	members, err := tx.Members(recordID, -1)
	if err != nil {
		return err
	}
	rows, err := tx.Export(keysOf(members))
	for _, m := range members {
		if err == nil && m.Revision <= c.Revision.Number && !bytes.Equal(rows[m.ObjectKey], c.objects[m.ObjectKey].Rows) {
			return ErrDamaged.New("the catalog's record and the metastore differ on the %s with the id %s", m.Kind, m.ID)
		}
	}
	return err
}

// verify compares a restored or moved metastore with the records that it has not been
// able to read so far, and fails unless it is then fit for use. So one that is current
// needs no recovery, and one that cannot tell honours no token that may have been revoked.
func (r *Recorder) verify(ctx context.Context) error {
	refusal := r.meta.View(ctx, (*metastore.Tx).CheckRecovered)
	if !errors.Is(refusal, metastore.ErrNeedsRecovery) {
		return refusal
	}
	g, err := r.startReading(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, record := range g.known {
		if record.State == metastore.RecordUnverified {
			failures = append(failures, g.verifyRecord(ctx, record))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return metastore.ErrNeedsRecovery.New("this metastore has been restored or moved, and serves no users until it can be compared with storage: %v. Mend that, and run `tarn recover`", err)
	}
	return r.meta.View(ctx, (*metastore.Tx).CheckRecovered)
}

func (g *reading) verifyRecord(ctx context.Context, record metastore.CatalogRecord) error {
	found, err := g.add(ctx, record)
	if err != nil {
		return err
	}
	state := metastore.RecordActive
	if found && g.sourceOf(record).ahead {
		state = metastore.RecordAhead
	}
	return g.change(ctx, record, func(tx *metastore.Tx, record metastore.CatalogRecord) error {
		return setState(tx, record.ID, state)
	})
}
