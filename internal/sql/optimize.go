package sql

import (
	"context"

	"tarn/internal/core/access"
	"tarn/internal/engine/write"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/delta/vacuum"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/sql/syntax"
)

func (x *execution) optimize(ctx context.Context, s *syntax.Optimize) (Result, error) {
	keys := slice.Map(s.ZOrderBy, func(name syntax.Name) evolve.Path { return name.Parts })
	return x.rearrange(ctx, s.Table, s.Where, maintain.OptimizeOptions{Full: s.Full, ZOrderBy: keys})
}

func (x *execution) reorg(ctx context.Context, s *syntax.Reorg) (Result, error) {
	return x.rearrange(ctx, s.Table, s.Where, maintain.OptimizeOptions{Purge: true})
}

type fileTally struct {
	Files int64 `column:"totalFiles"`
	Bytes int64 `column:"totalSize"`
}

type vectorMetrics struct {
	Vectors int64 `column:"numDeletionVectorsRemoved"`
	Rows    int64 `column:"numDeletionVectorRowsRemoved"`
}

type optimizeMetrics struct {
	NumAdded   int64         `column:"numFilesAdded"`
	NumRemoved int64         `column:"numFilesRemoved"`
	Added      fileTally     `column:"filesAdded"`
	Removed    fileTally     `column:"filesRemoved"`
	Partitions int64         `column:"partitionsOptimized"`
	Batches    int64         `column:"numBatches"`
	Considered int64         `column:"totalConsideredFiles"`
	Skipped    int64         `column:"totalFilesSkipped"`
	Vectors    vectorMetrics `column:"deletionVectorStats"`
}

func (x *execution) rearrange(ctx context.Context, name syntax.Name, where *syntax.SourceExpr, options maintain.OptimizeOptions) (Result, error) {
	type row struct {
		Path    string          `column:"path"`
		Metrics optimizeMetrics `column:"metrics"`
	}
	ref, err := x.ref(name)
	if err != nil {
		return Result{}, err
	}
	if where != nil {
		options.Predicate = where.Text
		options.Where = func(table *delta.Snapshot, files []delta.ScanFile) ([]delta.ScanFile, error) {
			return x.inPartitions(ctx, &rowEdit{binder: x.resolver().binder(ctx), table: table, name: name.Parts}, files, where)
		}
	}
	if err := x.noteZOrder(ctx, ref, options.ZOrderBy); err != nil {
		return Result{}, err
	}
	table, o, err := x.caller.Optimize.Optimize(ctx, ref, x.within.metered, options)
	return Tabulate([]row{{table.Location.String(), optimizeMetrics{
		NumAdded: o.Written.Files, NumRemoved: o.Read.Files, Added: fileTally(o.Written), Removed: fileTally(o.Read),
		Partitions: o.Partitions, Batches: o.Commits, Considered: o.Considered.Files, Skipped: max(o.Considered.Files-o.Read.Files, 0),
		Vectors: vectorMetrics{o.Vectors, o.DeletedRows},
	}}}), err
}

func (x *execution) inPartitions(ctx context.Context, e *rowEdit, files []delta.ScanFile, where *syntax.SourceExpr) ([]delta.ScanFile, error) {
	condition, err := e.condition(e.binder.Over(e.input()), where)
	if err != nil {
		return nil, err
	}
	w, err := write.New(x.work, e.table)
	if err != nil {
		return nil, err
	}
	defer w.Close(ctx)
	return w.InPartitions(ctx, files, condition)
}

// analyze keeps no statistics but those of each file in the log. Without DELTA it
// only fills in those that are missing, which NOSCAN forbids.
func (x *execution) analyze(ctx context.Context, s *syntax.Analyze) error {
	ref, err := x.ref(s.Table)
	if err != nil {
		return err
	}
	if s.NoScan || len(s.Columns) > 0 {
		if err := x.requireColumns(ctx, ref, s.Columns); err != nil || s.NoScan {
			return err
		}
	}
	_, err = x.caller.Optimize.Analyze(ctx, ref, x.within.metered, maintain.AnalyzeOptions{All: s.Delta})
	return err
}

func (x *execution) requireColumns(ctx context.Context, ref access.Ref, columns []syntax.Name) error {
	table, err := x.caller.Tables.Inspect(ctx, ref)
	if err != nil {
		return err
	}
	draft, err := evolve.From(ctx, table.Snapshot)
	for _, column := range columns {
		if err == nil {
			_, err = draft.Field(column.Parts)
		}
	}
	return err
}

// vacuum returns the table's location or, in a dry run, the files that would go.
func (x *execution) vacuum(ctx context.Context, s *syntax.Vacuum) (Result, error) {
	type row struct {
		Path string `column:"path"`
	}
	ref, err := x.ref(s.Table)
	if err != nil {
		return Result{}, err
	}
	table, files, err := x.caller.Optimize.Vacuum(ctx, ref, vacuum.Options{Retention: s.Retain, Lite: s.Lite}, s.DryRun)
	if !s.DryRun {
		return Tabulate([]row{{table.Location.String()}}), err
	}
	return Tabulate(slice.Map(files, func(file storage.Object) row { return row{file.Location.String()} })), err
}

// fsck returns the files that the log was wrong about.
func (x *execution) fsck(ctx context.Context, s *syntax.Fsck) (Result, error) {
	type row struct {
		Path          string  `column:"dataFilePath"`
		Missing       bool    `column:"dataFileMissing"`
		Vector        *string `column:"deletionVectorPath"`
		VectorMissing bool    `column:"deletionVectorFileMissing"`
		WrongSize     bool    `column:"dataFileSizeWrong"`
	}
	ref, err := x.ref(s.Table)
	if err != nil {
		return Result{}, err
	}
	flaws, err := x.caller.Optimize.Repair(ctx, ref, x.within.metered, s.DryRun)
	return Tabulate(slice.Map(flaws, func(f maintain.Flaw) row {
		return row{f.File.String(), f.Missing, OrNull(f.MissingVector.String()), !f.MissingVector.IsZero(), f.WrongSize}
	})), err
}
