package convert

import (
	"context"
	"fmt"
	"log/slog"

	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/metastore"
)

// RetireFences sees to the spent fences that a table's rollbacks have left at its old
// location, unless another process is at work on the table.
func (c *Converter) RetireFences(ctx context.Context, table metastore.Table) error {
	ctx, release, err := c.Meta.TryLease(ctx, table.ID)
	if release == nil {
		return err
	}
	defer release()
	retired, err := c.retireFences(ctx, table.ID)
	for _, rollback := range retired {
		if !rollback.Target.IsLocal() {
			slog.WarnContext(ctx, "Spark's streams can now pass the fences of an earlier rollback. Without in-commit timestamps, its TIMESTAMP AS OF "+
				"a time from that conversion until now may read the table as it was before the conversion; travel by version, or in Tarn", "table", table.FullName().String())
		}
	}
	if err != nil {
		return fmt.Errorf("the fences from a rollback of %s are still in its old log, where they stop Spark's streams: %w", table.FullName(), err)
	}
	return nil
}

// retireAfterRollback only warns of a failure: the rollback stands, and RetireFences makes up for it.
func (c *Converter) retireAfterRollback(ctx context.Context, tableID string) {
	if _, err := c.retireFences(ctx, tableID); err != nil {
		slog.WarnContext(ctx, "the table is back, but Spark's streams cannot pass its old fences until `tarn maintain` has run", "error", err)
	}
}

// retireAfterLift takes out the fence of a handover that was given up, so that a RESTORE cannot
// bring it back. It stops no reader, so it may stay if that fails, and does in an object store.
func (c *Converter) retireAfterLift(ctx context.Context, h metastore.Handover, fence, lift int64) {
	if h.Source.IsLocal() {
		_ = replicate.RetireFences(ctx, c.log(h.Source), fence, lift)
	}
}

// retireFences returns the rollbacks that it has seen to. It runs under the table's lease.
func (c *Converter) retireFences(ctx context.Context, tableID string) (retired []metastore.Handover, _ error) {
	past, err := c.history(ctx, tableID)
	if err != nil {
		return retired, err
	}
	for i, rollback := range past.handovers {
		if !rollback.HasSpentFences() {
			continue
		}
		converted, _ := metastore.LastSuccess(past.handovers[i+1:])
		if err := replicate.RetireFences(ctx, c.log(rollback.Target), converted.Version-1, rollback.Version); err != nil {
			return retired, err
		}
		if err := c.Meta.Update(ctx, func(tx *metastore.Tx) error { return tx.MarkFencesRetired(rollback.ID) }); err != nil {
			return retired, err
		}
		retired = append(retired, rollback)
	}
	return retired, nil
}
