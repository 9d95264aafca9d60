package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/core/access"
	"tarn/internal/core/cluster"
	"tarn/internal/core/tables"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/features/optimize/predict"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/jobs"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/wait"
)

const (
	// DefaultBudget is how many bytes of data one run of predictive optimization may rewrite.
	DefaultBudget  = 64 << 30
	pageSize       = 1000
	parallelChecks = 16
	// parallelSurveys is lower, as a survey holds all of a table's files in memory.
	parallelSurveys = 2
	// yieldInterval is how soon work gives way to a conversion, a drop or a DISABLE.
	yieldInterval = 250 * time.Millisecond
)

var errYield = errors.New("the table is no longer to be maintained")

// RunOptions say how far Run goes.
type RunOptions struct {
	DryRun bool
	// Budget is in bytes of data files to rewrite or analyze. Zero is the default.
	Budget int64
}

// Run runs predictive optimization once over all managed tables, or only lists
// what it would do. One table's failure does not stop the others.
func (s *Service) Run(ctx context.Context, options RunOptions) ([]tables.Chore, error) {
	if err := s.Caller.RequireAdmin(ctx, "keepUp"); err != nil {
		return nil, err
	}
	if err := s.gatherUses(ctx); err != nil {
		return nil, err
	}
	due, err := s.findDue(ctx, options.DryRun)
	failures := []error{err}
	plans := slice.Map(due, func(d dueTable) predict.Plan { return d.steps })
	order, shares := predict.Share(plans, cmp.Or(options.Budget, DefaultBudget))
	var chores []tables.Chore
	var list []optimizeJob
	for _, i := range order {
		steps := slices.DeleteFunc(due[i].steps, func(step predict.Verdict) bool { return !affords(shares[i], step) })
		if options.DryRun {
			for _, step := range steps {
				chores = append(chores, choreOf(due[i].entry, step, step.Input))
			}
		} else if len(steps) > 0 {
			list = append(list, optimizeJob{TableID: due[i].entry.ID, Budget: shares[i]})
		}
	}
	// A rewrite uses every core, so each process takes one table at a time.
	err = cluster.Run(ctx, s.Jobs, s.Caller, jobs.Group{Name: "upkeep", Parallel: 1}, list, func(_ optimizeJob, done []tables.Chore, err error) {
		chores, failures = append(chores, done...), append(failures, err)
	})
	return chores, errors.Join(append(failures, err)...)
}

func affords(budget int64, step predict.Verdict) bool {
	return budget > 0 || !step.Kind.Budgeted() && step.Kind != predict.ChooseKeys
}

func choreOf(table metastore.Table, step predict.Verdict, input predict.Tally) tables.Chore {
	return tables.Chore{Table: table.FullName(), What: string(step.Kind) + ": " + step.Reason, Location: table.Location.Location, Files: input.Files, Bytes: input.Bytes}
}

// dueTable is a table with work planned.
type dueTable struct {
	entry metastore.Table
	steps predict.Plan
}

// dueSearch is one pass over all managed tables.
type dueSearch struct {
	*Service
	surveys chan struct{}

	lock      sync.Mutex
	due       []dueTable
	revisions []metastore.Revision
	failures  []error
}

func (s *Service) findDue(ctx context.Context, dryRun bool) ([]dueTable, error) {
	search := &dueSearch{Service: s, surveys: make(chan struct{}, parallelSurveys)}
	for last, more := "", true; more; {
		page, err := access.ReadUnchecked(ctx, s.Home.Admin(), func(tx *metastore.Tx) ([]metastore.Optimization, error) {
			return tx.OptimizationPage(last, pageSize)
		})
		var looks errgroup.Group
		looks.SetLimit(parallelChecks)
		for _, state := range page {
			looks.Go(func() error { return search.consider(ctx, state) })
			last = state.TableID
		}
		if err = cmp.Or(err, looks.Wait(), ctx.Err()); err == nil && !dryRun && len(search.revisions) > 0 {
			err = s.Home.Meta.Revise(ctx, search.revisions)
		}
		if err != nil {
			return nil, err
		}
		search.revisions = nil
		more = len(page) == pageSize
	}
	slices.SortFunc(search.due, func(a, b dueTable) int { return cmp.Compare(a.entry.FullName().String(), b.entry.FullName().String()) })
	return search.due, errors.Join(search.failures...)
}

// consider returns only the metastore's failures, and keeps those of the table.
func (s *dueSearch) consider(ctx context.Context, state metastore.Optimization) error {
	if state.RowDeletion.ID == "" && s.needsNothing(ctx, state) {
		return nil
	}
	c, err := s.candidate(ctx, state.TableID)
	if err != nil {
		return err
	}
	if c.obstacle != "" {
		if state.RowDeletion.ID != "" {
			slog.WarnContext(ctx, "DELETE ROWS is suspended, so expired rows stay", "table", c.entry.FullName().String(), "reason", c.obstacle)
		}
		return nil
	}
	s.surveys <- struct{}{}
	changed, err := s.catchUp(ctx, c)
	<-s.surveys
	s.lock.Lock()
	defer s.lock.Unlock()
	if err != nil {
		if !c.awaitsFirstCommit(err) {
			s.failures = append(s.failures, fmt.Errorf("%s was not maintained: %w", c.entry.FullName(), err))
		}
		return nil
	}
	if changed {
		// A job may be at work on the table, and what it has learnt meanwhile must stay.
		s.revisions = append(s.revisions, metastore.Revision{TableID: c.entry.ID, Old: c.state.Memory, New: c.memory()[c.entry.ID]})
	}
	if obstacle := c.RuleObstacle(); obstacle != "" {
		s.failures = append(s.failures, maintain.ErrRowDeletion.New(
			"the DELETE ROWS of %s cannot be carried out, so expired rows stay: %s, or end the rule with ALTER TABLE ... DROP ROW DELETION", c.entry.FullName(), obstacle))
	}
	if steps := c.Plan().Steps(); len(steps) > 0 {
		s.due = append(s.due, dueTable{c.entry, steps})
	}
	return nil
}

// needsNothing passes over most tables without asking the metastore more about them.
func (s *dueSearch) needsNothing(ctx context.Context, state metastore.Optimization) bool {
	if !settingOf(state, metastore.TableName{}).Enabled {
		return true
	}
	table := s.fromMemory(state)
	return s.isUnchanged(ctx, state, table) && len(table.Plan().Steps()) == 0
}

// optimizeJob does the work that one table is worth when the job runs.
type optimizeJob struct {
	TableID string `json:"TableID"`
	Budget  int64  `json:"Budget"`
}

func (optimizeJob) Kind() string { return "maintain table" }

func (j optimizeJob) Key() string { return j.TableID }

func (s *Service) work(ctx context.Context, j optimizeJob) ([]tables.Chore, error) {
	ctx, release, err := s.Home.Meta.TryLease(ctx, "upkeep "+j.TableID)
	if release == nil {
		return nil, err
	}
	defer release()
	ctx, yield := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer yield(nil)
	watcher.Go(func() { s.yieldWhenObstructed(ctx, j.TableID, yield) })

	run := &optimization{service: s, budget: j.Budget}
	err = run.takeSteps(ctx, j.TableID)
	if errors.Is(context.Cause(ctx), errYield) {
		err = nil
	}
	return run.chores, err
}

// yieldWhenObstructed calls yield as soon as a table is not to be maintained.
func (s *Service) yieldWhenObstructed(ctx context.Context, tableID string, yield context.CancelCauseFunc) {
	for wait.For(ctx, yieldInterval) == nil {
		if c, err := s.candidate(ctx, tableID); err == nil && c.obstacle != "" {
			yield(errYield)
		}
	}
}

func classOf(err error) string {
	if err == nil {
		return ""
	}
	return fault.ClassOf(err).Name
}
