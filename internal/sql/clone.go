package sql

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/delta/loads"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
)

var (
	errCloneFiles     = fault.Class{Name: "DELTA_CLONE_FILE_VALIDATION_FAILED", State: "42K03"}
	errCloneAmbiguous = fault.Class{Name: "DELTA_CLONE_AMBIGUOUS_TARGET", State: "42613"}
)

type cloneRow struct {
	SourceBytes  int64 `column:"source_table_size"`
	SourceFiles  int64 `column:"source_num_of_files"`
	RemovedFiles int64 `column:"num_removed_files"`
	CopiedFiles  int64 `column:"num_copied_files"`
	RemovedBytes int64 `column:"removed_files_size"`
	CopiedBytes  int64 `column:"copied_files_size"`
}

// createClone leaves a new table's location empty if it fails, so that it can be run again.
func (c *creation) createClone(ctx context.Context, target tables.Table) (delta.Metadata, error) {
	metadata, err := c.commitDefinition(ctx, target, func(table tables.Table) (*delta.Transaction, error) { return c.clone(ctx, table) })
	if err != nil && c.cloned != nil && target.Snapshot.Version < 0 && !errors.Is(err, delta.ErrCommitStateUnknown) {
		if left := replicate.DiscardCopies(context.WithoutCancel(ctx), c.cloned, target.Snapshot.Log); left != nil {
			slog.WarnContext(ctx, "could not remove the files of a failed clone; empty the location before you try again", "location", target.Snapshot.Log.Root().String(), "error", left)
		}
	}
	return metadata, err
}

// clone gives a table the files and definition of one version of another.
func (c *creation) clone(ctx context.Context, target tables.Table) (*delta.Transaction, error) {
	if len(c.PartitionedBy) > 0 || c.ClusterBy != nil || c.RowFilter != nil {
		return nil, unsupportedBut(c, "a clone with a layout or row filter of its own", "keep those clauses, and write AS SELECT in place of CLONE")
	}
	if err := access.RefuseProtected(target.Entry, "cloning onto it"); err != nil {
		return nil, err
	}
	source, err := c.cloneSource(ctx)
	if err != nil {
		return nil, err
	}
	if keyOf(source.Entry) == keyOf(target.Entry) || source.Snapshot.Log.Root().Overlaps(target.Snapshot.Log.Root()) {
		return nil, errCloneAmbiguous.New("a table cannot be cloned onto itself; choose another target, or use RESTORE TABLE")
	}
	if err := source.Snapshot.Protocol.CheckWritable(); err != nil {
		return nil, err
	}
	d, err := evolve.Copy(ctx, target.Snapshot, source.Snapshot)
	if err != nil {
		return nil, err
	}
	d.Comment = cmp.Or(c.Comment, d.Comment)
	if err := d.SetProperties(propertyMap(c.Properties)); err != nil {
		return nil, err
	}
	tx, err := d.Transaction(ctx, "CLONE", map[string]delta.Text{
		"source": delta.Text(c.Clone.Name.String()), "sourceVersion": delta.Number(source.Snapshot.Version), "isShallow": delta.Text(strconv.FormatBool(c.Shallow)),
	})
	if err != nil {
		return nil, err
	}
	takeFiles := c.copyFiles
	if c.Shallow {
		takeFiles = c.borrowFiles
	}
	adds, err := takeFiles(ctx, source, target)
	if err != nil {
		return nil, err
	}
	if err := loads.Adopt(ctx, tx, target.Snapshot, source.Snapshot); err != nil {
		return nil, err
	}
	m, err := evolve.ReplaceFiles(ctx, target.Snapshot, tx, adds)
	if c.Shallow {
		m.Added = evolve.FileCount{}
	}
	tx.Metrics = map[string]delta.Text{
		"sourceTableSize": delta.Number(m.After.Bytes), "sourceNumOfFiles": delta.Number(m.After.Files),
		"removedFilesSize": delta.Number(m.Removed.Bytes), "numRemovedFiles": delta.Number(m.Removed.Files),
		"copiedFilesSize": delta.Number(m.Added.Bytes), "numCopiedFiles": delta.Number(m.Added.Files),
	}
	c.result = Tabulate([]cloneRow{{m.After.Bytes, m.After.Files, m.Removed.Files, m.Added.Files, m.Removed.Bytes, m.Added.Bytes}})
	return tx, err
}

func (c *creation) cloneSource(ctx context.Context) (tables.Table, error) {
	if c.Shallow {
		return *c.lender, nil
	}
	return c.readAsOf(ctx, c.caller.Tables.Read, c.Clone.Name, c.Clone.AsOf)
}

// copyFiles copies only those that an earlier clone in the same place lacks.
func (c *creation) copyFiles(ctx context.Context, source, target tables.Table) ([]delta.Add, error) {
	if err := evolve.CheckFilesDistinct(ctx, target.Snapshot, source.Snapshot); err != nil {
		return nil, err
	}
	source.Admit(target)
	c.cloned = source.Snapshot
	adds, err := replicate.CopyFiles(ctx, source.Snapshot, target.Snapshot.Log, replicate.Options{})
	if missing, ok := errors.AsType[*replicate.FilesError](err); ok {
		return nil, errCloneFiles.New("%s cannot be cloned: %w", c.Clone.Name, missing)
	}
	return adds, err
}

// borrowFiles refuses a version that has been vacuumed, as no copying would show that.
func (c *creation) borrowFiles(ctx context.Context, source, _ tables.Table) (adds []delta.Add, _ error) {
	problems, err := verify.Files(ctx, source.Snapshot)
	if err != nil {
		return nil, err
	}
	if len(problems) > 0 {
		return nil, errCloneFiles.New("%s cannot be cloned: %w", c.Clone.Name, problems.Err())
	}
	for add, err := range source.Snapshot.Files(ctx, delta.WholeFiles) {
		if err == nil {
			add, err = source.Snapshot.Log.Lent(add)
		}
		if err != nil {
			return nil, err
		}
		adds = append(adds, add)
	}
	return adds, nil
}
