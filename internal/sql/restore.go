package sql

import (
	"context"

	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/delta/loads"
	"tarn/internal/sql/syntax"
)

type restoreRow struct {
	BytesAfter    int64 `column:"table_size_after_restore"`
	FilesAfter    int64 `column:"num_of_files_after_restore"`
	RemovedFiles  int64 `column:"num_removed_files"`
	RestoredFiles int64 `column:"num_restored_files"`
	RemovedBytes  int64 `column:"removed_files_size"`
	RestoredBytes int64 `column:"restored_files_size"`
}

func (x *execution) restore(ctx context.Context, s *syntax.Restore) (Result, error) {
	ref, err := x.ref(s.Table)
	if err != nil {
		return Result{}, err
	}
	wanted, err := x.readAsOf(ctx, x.caller.Tables.ReadLog, s.Table, s.AsOf)
	if err != nil {
		return Result{}, err
	}
	version := wanted.Snapshot.Version
	var m evolve.FileChanges
	prepare := func(table tables.Table) (tx *delta.Transaction, err error) {
		// The table may have been converted since, and then its files are elsewhere.
		earlier := wanted.Snapshot
		if log := table.Snapshot.Log; log.Root() != earlier.Log.Root() {
			earlier, err = log.At(ctx, version)
		}
		if err == nil {
			tx, m, err = evolve.Restore(ctx, table.Snapshot, earlier, map[string]delta.Text{"version": delta.Number(version)})
		}
		if err == nil {
			err = loads.Adopt(ctx, tx, table.Snapshot, earlier)
		}
		if err == nil {
			err = x.protectRestored(ctx, table, earlier)
		}
		return tx, err
	}
	err = x.caller.Tables.Restore(ctx, ref, func(table tables.Table) (delta.Metadata, error) { return x.commitDefinition(ctx, table, prepare) })
	return Tabulate([]restoreRow{{m.After.Bytes, m.After.Files, m.Removed.Files, m.Added.Files, m.Removed.Bytes, m.Added.Bytes}}), err
}
