package tables

import (
	"cmp"
	"context"
	"errors"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/wait"
)

const maxWriteAttempts = 20

// Write calls commit with the latest version of a Delta table, and again with a
// newer one if it loses to a rival or meets a fence. So commit must be repeatable,
// and commit at most once.
func (s *Service) Write(ctx context.Context, ref access.Ref, commit func(Table) error) error {
	return s.WriteAs(ctx, "writeTable", ref, commit, metastore.Modify, metastore.Select)
}

// Insert is Write for a commit that shows the caller none of the table's rows.
func (s *Service) Insert(ctx context.Context, ref access.Ref, commit func(Table) error) error {
	return s.WriteAs(ctx, "writeTable", ref, commit, metastore.Modify)
}

// WriteAs is Write with other privileges, under another name in the audit log.
func (s *Service) WriteAs(ctx context.Context, operation string, ref access.Ref, commit func(Table) error, privileges ...metastore.Privilege) (err error) {
	defer func() { s.Caller.Audit(ref.Action(operation), err) }()
	defer s.Writes.Add(1)
	for attempt := 1; ; attempt++ {
		table, err := s.OpenLatest(ctx, ref, privileges...)
		if err != nil {
			return err
		}
		err = cmp.Or(table.Snapshot.CheckWritable(), table.Snapshot.CheckLogStore(ctx))
		if err == nil {
			err = commit(s.forWriting(table))
		}
		if err == nil {
			s.Caller.TraceWrite(ref, table.Entry)
		}
		retryable := errors.Is(err, fault.ErrConflict) || errors.Is(err, delta.ErrRedirected)
		if !retryable || attempt == maxWriteAttempts {
			if !s.InTransaction() {
				s.Copies.AfterCommit(ctx, table.Entry) // Even a failure may have committed.
			}
			return err
		}
		// A random wait keeps writers from colliding again. It comes from the clock, so that a simulation can replay it.
		jitter := time.Duration(s.Caller.Now().Nanosecond()) % (time.Duration(attempt) * 10 * time.Millisecond)
		if err := wait.For(ctx, jitter); err != nil {
			return err
		}
	}
}

// Builder commits a table's definition, and returns the metadata that the table then
// has. It may be called again for a newer version, as by Write.
type Builder func(Table) (delta.Metadata, error)

// Evolve commits a change to a Delta table's definition, and keeps the catalog's
// entry in step with it.
func (s *Service) Evolve(ctx context.Context, ref access.Ref, build Builder) error {
	return s.WriteAs(ctx, "alterTable", ref, func(table Table) error {
		metadata, err := build(table)
		if err != nil || table.Entry.ID == "" {
			return err
		}
		return s.Caller.UpdateUnchecked(context.WithoutCancel(ctx), func(tx *metastore.Tx) error {
			entry, err := tx.TableByID(table.Entry.ID)
			if err != nil {
				return err
			}
			if metadata.Description != table.Snapshot.Metadata.Description {
				entry.Comment = metadata.Description
			}
			entry.Definition.LacksKeys = entry.Definition.LacksKeys && lacksKeys(metadata)
			tx.Touch(&entry.Securable, s.Caller.RunsAs())
			return tx.SaveTable(entry)
		})
	}, metastore.Modify, metastore.Select)
}

// Along returns a service for one goroutine that writes one table again and again.
func (s *Service) Along(trail *delta.Trail) *Service {
	trailing := *s
	trailing.trail = trail
	return &trailing
}
