// Package optimize keeps tables fast and small: by OPTIMIZE, ANALYZE and VACUUM, and unasked by
// predictive optimization. Package predict decides what pays, and package maintain does it.
package optimize

import (
	"context"

	"tarn/internal/core/access"
	"tarn/internal/core/cluster"
	"tarn/internal/core/reclaim"
	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/features/compat"
	"tarn/internal/features/migration/convert"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
)

// Service maintains tables for one caller.
type Service struct {
	Caller    *access.Caller
	Home      *access.Home
	Tables    *tables.Service
	Converter *convert.Converter
	Copies    *compat.Refresher
	Rule      *reclaim.Rule
	Jobs      *cluster.Jobs
	// Engine is for the work that nobody waits for.
	Engine        *query.Engine
	RecentClients *RecentClients
}

// asMaintainer returns the service that does unasked work with a principal's rights.
func (s *Service) asMaintainer(principal string) *Service {
	maintainer := *s
	maintainer.Caller = s.Home.Maintainer(principal)
	maintainer.Tables = s.Tables.As(maintainer.Caller)
	return &maintainer
}

// HandleJobs makes a queue work the jobs of predictive optimization and of shared rewrites, each as its own caller.
func HandleJobs(queue *cluster.Jobs, serviceOf func(*access.Caller) *Service) {
	cluster.Handle(queue, func(ctx context.Context, caller *access.Caller, job optimizeJob) ([]tables.Chore, error) {
		return serviceOf(caller).work(ctx, job)
	})
	cluster.Handle(queue, func(ctx context.Context, caller *access.Caller, job rewriteJob) ([]delta.Add, error) {
		return serviceOf(caller).rewriteShare(ctx, job)
	})
}

// Optimize rewrites a table's files and changes no row. Masks and row filters are
// not applied, as the rows stay in the table. The outcome is what was committed,
// even if the rest failed.
func (s *Service) Optimize(ctx context.Context, ref access.Ref, engine *query.Engine, options maintain.OptimizeOptions) (metastore.Table, maintain.Outcome, error) {
	return s.rewrite(ctx, "optimizeTable", ref, engine, &options.Budget, func(job maintain.Job) (maintain.Outcome, error) {
		return job.Optimize(ctx, options)
	})
}

// Analyze computes the statistics of a table's files.
func (s *Service) Analyze(ctx context.Context, ref access.Ref, engine *query.Engine, options maintain.AnalyzeOptions) (maintain.Outcome, error) {
	_, outcome, err := s.rewrite(ctx, "analyzeTable", ref, engine, &options.Budget, func(job maintain.Job) (maintain.Outcome, error) {
		return job.Analyze(ctx, options)
	})
	return outcome, err
}

// Repair makes a table's log agree with its files or, with dryRun, only finds where it does not.
func (s *Service) Repair(ctx context.Context, ref access.Ref, engine *query.Engine, dryRun bool) (flaws []maintain.Flaw, err error) {
	_, _, err = s.rewrite(ctx, "repairTable", ref, engine, new(int64), func(job maintain.Job) (_ maintain.Outcome, err error) {
		if flaws, err = job.FindFlaws(ctx); err == nil && !dryRun {
			err = job.Repair(ctx, flaws)
		}
		return maintain.Outcome{}, err
	})
	return flaws, err
}

// rewrite runs a job again after a conflict, with what is left of its budget.
func (s *Service) rewrite(ctx context.Context, operation string, ref access.Ref, engine *query.Engine, budget *int64, run func(maintain.Job) (maintain.Outcome, error)) (entry metastore.Table, total maintain.Outcome, err error) {
	err = s.Tables.Exempt(access.ManagesPolicy).WriteAs(ctx, operation, ref, func(table tables.Table) error {
		outcome, err := run(maintain.Job{Table: table.Snapshot, Engine: engine, Commit: table.CommitRows, Workers: rewriters{s, table}})
		entry, total = table.Entry, outcome.After(total)
		if *budget > 0 {
			*budget = max(*budget-outcome.Read.Bytes, 1)
		}
		return err
	}, metastore.Modify, metastore.Select)
	return entry, total, err
}
