package migration

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/cluster"
	"tarn/internal/features/migration/convert"
	"tarn/internal/features/migration/estate"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/jobs"
	"tarn/internal/ground/metastore"
)

// Limits on how many tables of a batch move at once.
const (
	DefaultParallel = 16
	MaxParallel     = 256
)

// BatchOptions shape a batch.
type BatchOptions struct {
	// Parallel and CopyRate, in bytes per second, hold for all processes together. If
	// zero, each moves DefaultParallel tables at once, and copies at its own rate.
	Parallel int
	CopyRate int64
	// ThroughWave, if set, keeps the batch to the tables that Plan, given PlanOptions, puts
	// in that wave or an earlier one.
	ThroughWave estate.Wave
	PlanOptions PlanOptions
}

// StartBatch records a migration, and leaves it to the servers and workers. If the
// caller's last batch for the same migration has not ended, it resumes that one.
func (s *Service) StartBatch(ctx context.Context, m Request, options BatchOptions) (Batch, error) {
	batch, moves, err := s.openBatch(ctx, m, options)
	if err != nil {
		return batch, err
	}
	return batch, cluster.Enqueue(ctx, s.Jobs, s.Caller, batchGroup(batch.ID, options.Parallel), moves)
}

// RunBatch is StartBatch, but works on the batch too, until it ends. If it is
// interrupted, it cancels the batch. One table's failure is only in the report.
func (s *Service) RunBatch(ctx context.Context, m Request, options BatchOptions) (BatchReport, error) {
	batch, moves, err := s.openBatch(ctx, m, options)
	if err != nil {
		return BatchReport{}, err
	}
	done := s.watchBatch(ctx, batch)
	var unrecorded error
	err = cluster.Run(ctx, s.Jobs, s.Caller, batchGroup(batch.ID, options.Parallel), moves, func(m moveJob, _ struct{}, err error) {
		// A job records its own failure, unless it was abandoned.
		if err != nil && ctx.Err() == nil && !errors.Is(err, fault.ErrCancelled) {
			unrecorded = cmp.Or(unrecorded, m.fail(ctx, s.Caller, err))
		}
	})
	done()
	if ctx.Err() != nil {
		// A server that shuts down says so, and leaves the batch to the others or its next run.
		if cause := context.Cause(ctx); !slices.Contains([]fault.Class{fault.ErrCancelled, fault.ErrInternal}, fault.ClassOf(cause)) {
			return BatchReport{}, cause
		}
		if err := s.stopBatch(context.WithoutCancel(ctx), batch.ConversionBatch); err != nil {
			return BatchReport{}, err
		}
		return BatchReport{}, fault.ErrCancelled.New("the batch %s was interrupted; run the command again to resume it, or see how far it got with `tarn batches %[1]s`", batch.ID)
	}
	if err := cmp.Or(err, unrecorded); err != nil {
		return BatchReport{}, err
	}
	return s.BatchReport(ctx, batch.ID)
}

func batchGroup(id string, parallel int) jobs.Group {
	return jobs.Group{Name: "batch " + id, Parallel: cmp.Or(parallel, DefaultParallel), Overall: parallel > 0}
}

// openBatch records a batch, and returns the jobs that it still needs.
func (s *Service) openBatch(ctx context.Context, m Request, options BatchOptions) (Batch, []moveJob, error) {
	if options.CopyRate < 0 || options.Parallel < 0 || options.Parallel > MaxParallel || options.ThroughWave < 0 || options.ThroughWave > estate.PathWriters {
		return Batch{}, nil, fault.ErrInvalid.New("a batch moves 1 to %d tables at once, at a rate above zero, and has waves 1 to %d; give numbers within those", MaxParallel, estate.PathWriters)
	}
	// If this fails, so will the tables concerned, each by name.
	_ = s.SettleAbandoned(ctx)
	selected, err := s.selectWaves(ctx, m, options)
	if err != nil {
		return Batch{}, nil, err
	}
	record := metastore.ConversionBatch{
		ID: uuid.NewString(), Principal: s.Caller.RunsAs(), Direction: m.Direction, Selection: m.String(), StartedAt: metastore.MillisOf(s.Caller.Now()),
		Fingerprint: m.fingerprint(options.ThroughWave), CopyRate: options.CopyRate,
	}
	var batch Batch
	var opposed []string
	err = s.Caller.Change(ctx, audit.On("startBatch", "selection", record.Selection, "direction", string(m.Direction)), func(tx *access.Tx) (err error) {
		for i, member := range selected {
			// An opposed batch may have moved it meanwhile, and can do so until this commits.
			if member.InPlace {
				if table, err := tx.Unchecked.TableByID(member.Table.ID); err == nil {
					selected[i] = selectTable(tx, table, m.Direction)
				}
			}
		}
		if batch, err = saveBatch(tx.Unchecked, record, selected, !m.ManagedLocation.At.IsZero()); err == nil {
			opposed, err = tx.Unchecked.CancelOpposed(batch.ConversionBatch)
		}
		return err
	})
	for i := 0; i < len(opposed) && err == nil; i++ {
		err = s.Jobs.Cancel(ctx, batchGroup(opposed[i], 0))
	}
	keep := s.Converter.RollbackWindow
	if m.Direction == metastore.UnsetManaged {
		keep = s.Converter.RolledBackRetention
	}
	m.In, m.Tables = access.NamespaceName{}, nil
	var moves []moveJob
	for _, member := range selected {
		if member.Err == nil && !member.InPlace {
			moves = append(moves, moveJob{Batch: batch.ID, Table: member.Table.ID, How: m, Keep: keep})
		}
	}
	return batch, moves, err
}

// selectWaves is Select, in the order of the waves if any are asked for.
func (s *Service) selectWaves(ctx context.Context, m Request, options BatchOptions) (selected []Selected, err error) {
	if options.ThroughWave == 0 {
		return s.Select(ctx, m)
	}
	plans, err := s.Plan(ctx, m, options.PlanOptions)
	for _, p := range plans {
		if p.Within(options.ThroughWave) {
			selected = append(selected, p.Selected)
		}
	}
	return selected, err
}

// saveBatch makes a batch of the selected tables. One that is resumed keeps its
// successes, and takes all else from the new selection.
func saveBatch(tx *metastore.Tx, record metastore.ConversionBatch, selected []Selected, namesLocation bool) (Batch, error) {
	earlier, _, err := tx.LastBatchLike(record)
	if err != nil {
		return Batch{}, err
	}
	tables, err := tx.BatchTables(earlier.ID)
	succeeded := map[string]bool{}
	if slices.ContainsFunc(tables, func(t metastore.BatchTable) bool { return !t.Outcome.Ended() }) {
		record.ID, record.StartedAt, record.AllowsHome = earlier.ID, earlier.StartedAt, earlier.AllowsHome && !namesLocation
		for _, t := range tables {
			if succeeded[t.TableID] = t.Outcome == metastore.TableSucceeded; !succeeded[t.TableID] && err == nil {
				err = tx.DeleteBatchTable(t)
			}
		}
	}
	if err == nil {
		err = tx.SaveBatch(record)
	}
	for _, s := range selected {
		t := metastore.BatchTable{BatchID: record.ID, TableID: cmp.Or(s.Table.ID, s.Name), Name: s.Name, AfterSequence: s.last.Sequence}
		if s.Err != nil {
			t.Settled, t.Failure = metastore.TableFailed, fault.Format(s.Err)
		} else if s.InPlace {
			// The report then has the figures of the move that was made.
			t.Settled, t.AfterSequence = metastore.TableSkipped, t.AfterSequence-1
		}
		if err == nil && (!s.InPlace || !succeeded[t.TableID]) {
			err = tx.SaveBatchTable(t)
		}
	}
	if err != nil {
		return Batch{}, err
	}
	return sumUp(tx, record)
}

// CancelBatch stops a batch of the caller's, or for an admin anyone's, in every process.
// Tables that have moved stay moved, no other switches, and copies are kept to resume from.
func (s *Service) CancelBatch(ctx context.Context, id string) (batch Batch, err error) {
	defer func() { s.Caller.Audit(audit.On("cancelBatch", "batch_id", id), err) }()
	batch, err = access.Read(ctx, s.Caller, func(tx *access.Tx) (Batch, error) { return findBatch(tx, id) })
	switch {
	case err != nil:
		return batch, err
	case batch.Waiting+batch.Running == 0:
		return batch, convert.ErrNothingToCancel.New("the batch %s has ended; to undo a conversion, run `tarn rollback` on its tables", id)
	}
	batch.Cancelled = true
	return batch, s.stopBatch(ctx, batch.ConversionBatch)
}

func (s *Service) stopBatch(ctx context.Context, batch metastore.ConversionBatch) error {
	batch.Cancelled = true
	if err := s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error { return tx.SaveBatch(batch) }); err != nil {
		return err
	}
	return s.Jobs.Cancel(ctx, batchGroup(batch.ID, 0))
}

// The text that a fingerprint is the hash of. Unfinished batches are found by it, so it must
// never change, though it looks like Go.
const (
	migrationText = `lake.Migration{In:lake.NamespaceName{Catalog:%q, Schema:%q}, Tables:[]lake.Ref%s, ` +
		`Direction:%q, Mode:%q, TruncateUniformHistory:%t, KeepPathReadable:%t} %d`
	tableText = `lake.Ref{Name:metastore.TableName{Catalog:%q, Schema:%q, Table:%q}, ` +
		`Path:storage.Location{Scheme:%q, Bucket:%q, Key:%q}, managedID:""}`
)

// fingerprint is the same for the commands that resume one another. The managed location is
// left out: naming one resumes the batch.
func (m Request) fingerprint(through estate.Wave) string {
	list := "(nil)"
	if m.Tables != nil {
		var refs []string
		for _, ref := range m.Tables {
			name, path := ref.Name, ref.Path
			refs = append(refs, fmt.Sprintf(tableText, name.Catalog, name.Schema, name.Table, path.Scheme, path.Bucket, path.Key))
		}
		list = "{" + strings.Join(refs, ", ") + "}"
	}
	text := fmt.Appendf(nil, migrationText,
		m.In.Catalog, m.In.Schema, list, m.Direction, m.Mode, m.TruncateUniformHistory, m.KeepPathReadable, through)
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
