// Package maintain compacts, clusters and analyzes a Delta table, expires its rows, and tidies its log.
package maintain

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"

	"tarn/internal/engine/query"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
)

const (
	// A commit takes merges until it has this much, so that a failure loses little work.
	batchBytes, batchFiles = 1 << 30, 20_000
	// After removing so many files, a checkpoint spares readers from replaying them.
	checkpointAfterFiles = 100
)

// Job is maintenance of one version of a table, as some user.
type Job struct {
	Table  *delta.Snapshot
	Engine *query.Engine
	Commit write.Committer
	// Workers may be nil.
	Workers Workers
}

// OptimizeOptions say what to rewrite. The zero value clusters a table that has
// clustering columns, compacts any other, and purges files that lost many rows.
type OptimizeOptions struct {
	// Full rewrites every file. Purge rewrites just those with deletion vectors or dropped columns.
	Full, Purge bool
	ZOrderBy    []evolve.Path
	// Where, if set, narrows down the files, and Predicate is its text.
	Where     func(*delta.Snapshot, []delta.ScanFile) ([]delta.ScanFile, error)
	Predicate string
	// Budget, unless it is zero, bounds the bytes that are read.
	Budget int64
	// Auto marks the commits as made unasked.
	Auto bool
}

// Optimize rewrites files and changes no row. Unless workers share it, it may commit several
// times. After a conflict, a job on a newer version takes up what is left.
func (j Job) Optimize(ctx context.Context, options OptimizeOptions) (o Outcome, err error) {
	if err := write.CheckRearrangeable(j.Table); err != nil {
		return o, err
	}
	p, err := newPolicy(ctx, j.Table, options.ZOrderBy)
	if err != nil {
		return o, err
	}
	files, err := j.candidates(ctx, options)
	if err != nil {
		return o, err
	}
	o.Operation, o.Considered, p.full = Compaction, tally(files), options.Full
	if options.Purge {
		o.Operation = Purge
		if p.purge, err = holdsDeadData(ctx, j.Table, files); err != nil {
			return o, err
		}
	} else if len(p.keys) > 0 {
		o.Operation = Clustering
	}

	var chosen [][]delta.ScanFile
	chosen, o.Left = p.plan(files, options.Budget)
	for _, rewrite := range j.rewrites(ctx, p, chosen) {
		done, err := j.rearrange(ctx, p.describe(options), rewrite)
		if err != nil {
			return o, err
		}
		o = o.After(done)
	}
	o.Partitions = int64(len(chosen))
	if o.Read.Files >= checkpointAfterFiles {
		j.checkpoint(ctx)
	}
	return o, nil
}

// rewrites returns the work of each commit, for the chosen files of some partitions.
func (j Job) rewrites(ctx context.Context, p policy, chosen [][]delta.ScanFile) (rewrites []func(*write.Writer) error) {
	if bytes := j.shareBytes(ctx, tally(slices.Concat(chosen...)).Bytes); bytes > 0 {
		if shares := p.shares(chosen, bytes, Tally{Files: shareFiles, Bytes: bytes}); len(shares) > 1 {
			return append(rewrites, func(w *write.Writer) error { return j.spread(ctx, shares, w) })
		}
	}
	for _, share := range p.shares(chosen, maxMergeBytes, Tally{Files: batchFiles, Bytes: batchBytes}) {
		rewrites = append(rewrites, func(w *write.Writer) error { return w.Rearrange(ctx, share) })
	}
	return rewrites
}

func (j Job) candidates(ctx context.Context, options OptimizeOptions) (files []delta.ScanFile, err error) {
	for add, err := range j.Table.Files(ctx, delta.WholeFiles) {
		if err != nil {
			return nil, err
		}
		files = append(files, slim(add, len(files)))
	}
	if options.Where == nil {
		return files, nil
	}
	return options.Where(j.Table, files)
}

// describe returns the start of each commit, in the words of Delta's own OPTIMIZE.
func (p policy) describe(options OptimizeOptions) delta.Transaction {
	names, predicates := []string{}, []string{}
	for _, key := range p.keys {
		names = append(names, key.String())
	}
	if options.Predicate != "" {
		predicates = append(predicates, options.Predicate)
	}
	parameters := map[string]delta.Text{"predicate": delta.Text(jsonText(predicates))}
	if options.Purge {
		parameters["applyPurge"] = "true"
		return delta.Transaction{Operation: "REORG", Parameters: parameters}
	}
	ordered, other := "clusterBy", "zOrderBy"
	if len(options.ZOrderBy) > 0 {
		ordered, other = other, ordered
	}
	parameters[ordered], parameters[other] = delta.Text(jsonText(names)), "[]"
	parameters["auto"], parameters["isFull"] = delta.Text(strconv.FormatBool(options.Auto)), delta.Text(strconv.FormatBool(options.Full))
	return delta.Transaction{Operation: "OPTIMIZE", Parameters: parameters}
}

func (j Job) rearrange(ctx context.Context, tx delta.Transaction, rewrite func(*write.Writer) error) (o Outcome, err error) {
	o.Version, err = j.commit(ctx, tx, func(w *write.Writer) error {
		if err := rewrite(w); err != nil {
			return err
		}
		for _, remove := range w.Tx.Removes {
			if remove.DeletionVector != nil {
				o.Vectors++
				o.DeletedRows += remove.DeletionVector.Cardinality
			}
		}
		o.Commits, o.Read, o.Written = 1, Tally{w.Files.Removed, w.Files.RemovedBytes}, Tally{w.Files.Added, w.Files.AddedBytes}
		w.Tx.Metrics = map[string]delta.Text{
			"numRemovedFiles": delta.Number(o.Read.Files), "numRemovedBytes": delta.Number(o.Read.Bytes),
			"numAddedFiles": delta.Number(o.Written.Files), "numAddedBytes": delta.Number(o.Written.Bytes),
			"numDeletionVectorsRemoved": delta.Number(o.Vectors),
		}
		return nil
	})
	return o, err
}

// commit commits what change adds to tx, and returns the version, or 0 if that is
// nothing. Each call has a statement of its own, which frees its memory and cached files.
func (j Job) commit(ctx context.Context, tx delta.Transaction, change func(*write.Writer) error) (int64, error) {
	version, err := j.commitIn(ctx, j.Engine.Statement(), tx, change)
	if errors.Is(err, query.ErrOutOfMemory) {
		// The pages that each thread reads and writes cannot be spilled.
		return j.commitIn(ctx, j.Engine.FrugalStatement(), tx, change)
	}
	return version, err
}

func (j Job) commitIn(ctx context.Context, statement *query.Statement, tx delta.Transaction, change func(*write.Writer) error) (int64, error) {
	defer statement.Close()
	w, err := write.New(statement, j.Table)
	if err != nil {
		return 0, err
	}
	defer w.Close(ctx)
	w.Tx = tx
	if err := change(w); err != nil || len(w.Tx.Adds)+len(w.Tx.Removes) == 0 {
		return 0, err
	}
	return j.Commit(ctx, j.Table, w)
}

// checkpoint only logs a failure, as the commits stand.
func (j Job) checkpoint(ctx context.Context) {
	table, err := j.Table.Log.Latest(ctx)
	if err == nil && table.CheckWritable() == nil && sinceCheckpoint(table) > 0 {
		err = table.WriteCheckpoint(ctx)
	}
	if err != nil {
		slog.WarnContext(ctx, "committed, but could not write a checkpoint", "table", j.Table.Log.Root().String(), "error", err)
	}
}
