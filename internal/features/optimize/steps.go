package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/features/optimize/predict"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/delta/vacuum"
	"tarn/internal/ground/jobs"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// unaskedGrace is how long a file that no commit names is spared, however short the
// table's retention. Nobody has checked that no long write is under way.
const unaskedGrace = 7 * 24 * time.Hour

// optimization is the maintenance of one table.
type optimization struct {
	*candidate
	service *Service
	budget  int64
	chores  []tables.Chore
}

// effect is what a step did. One with no words did nothing.
type effect struct {
	words         string
	metrics       map[string]string
	input, output predict.Tally
	// unfinished is true if the budget ran out.
	unfinished bool
}

// takeSteps plans anew after each step, and takes no step twice.
func (run *optimization) takeSteps(ctx context.Context, tableID string) error {
	var taken []predict.Verdict
	var failures []error
	for {
		var err error
		if run.candidate, err = run.service.candidate(ctx, tableID); err != nil || run.obstacle != "" {
			return errors.Join(append(failures, err)...)
		}
		changed, err := run.service.catchUp(ctx, run.candidate)
		if err == nil && changed {
			err = run.service.Home.Meta.Remember(ctx, run.memory())
		}
		steps := slices.DeleteFunc(run.Plan().Steps(), func(step predict.Verdict) bool {
			return !affords(run.budget, step) || slices.ContainsFunc(taken, func(t predict.Verdict) bool {
				return t.Kind == step.Kind && t.Feature == step.Feature
			})
		})
		if err != nil || len(steps) == 0 {
			return errors.Join(append(failures, err)...)
		}
		taken = append(taken, steps[0])
		if err := run.take(ctx, steps[0]); jobs.Repeats(ctx, err) {
			return err
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s of %s failed: %w", steps[0].Kind, run.entry.FullName(), err))
		}
	}
}

// take runs a step, and records what it did even if it then failed.
func (run *optimization) take(ctx context.Context, step predict.Verdict) error {
	began := run.service.Home.Now()
	done, err := run.perform(ctx, step)
	if errors.Is(err, access.ErrOvertaken) {
		return nil
	}
	ended := run.service.Home.Now()
	operation := metastore.Operation{
		ID: uuid.Must(uuid.NewV7()).String(), TableID: run.entry.ID, Kind: string(step.Kind), Reason: step.Reason,
		StartedAt: metastore.MillisOf(began), EndedAt: metastore.MillisOf(ended), Effect: done.words, Metrics: done.metrics,
	}
	if step.Kind.Budgeted() || step.Kind == predict.Delete {
		operation.Cost = done.input.Bytes + done.output.Bytes
		run.budget -= done.input.Bytes
	}
	if !jobs.Repeats(ctx, err) && (err != nil || !done.unfinished) {
		operation.Failure = classOf(err)
		run.NoteAttempt(step.Kind, operation.StartedAt, operation.Failure)
	}
	if done.words != "" {
		run.chores = append(run.chores, choreOf(run.entry, step, done.input))
	}
	// A checkpoint that follows a rewrite may forget the removed files before they are surveyed.
	if done.words != "" && operation.Cost > 0 && step.Kind != predict.Analyze {
		run.NoteDead(ended.Add(run.Survey.Retention), run.DeadBytes+done.input.Bytes)
	}
	var history []metastore.Operation
	if done.words != "" || operation.Failure != "" {
		history = append(history, operation)
	}
	return errors.Join(err, run.service.Home.Meta.Remember(context.WithoutCancel(ctx), run.memory(), history...))
}

func (run *optimization) perform(ctx context.Context, step predict.Verdict) (effect, error) {
	if step.Kind == predict.Delete {
		return run.expire(ctx)
	}
	done, err := run.performAs(ctx, run.service.asMaintainer(metastore.Admin), step)
	if access.LeadsOutside(err) {
		err = access.ErrDenied.New("the table's log names files outside it, which are not read unasked; run OPTIMIZE as a principal that may read them")
	}
	return done, err
}

func (run *optimization) performAs(ctx context.Context, maintainer *Service, step predict.Verdict) (effect, error) {
	switch step.Kind {
	case predict.ChooseKeys:
		return run.chooseKeys(ctx, maintainer, step)
	case predict.Upgrade:
		return run.upgrade(ctx, maintainer, step.Feature)
	case predict.Vacuum:
		return run.vacuum(ctx, maintainer)
	case predict.Checkpoint:
		return run.tidyLog(ctx, maintainer)
	case predict.Analyze:
		o, err := maintainer.Analyze(ctx, run.ref(), run.service.Engine, maintain.AnalyzeOptions{Budget: run.budget})
		return effectOf(o, fmt.Sprintf("computed the statistics of %s", predict.Tally(o.Read))), err
	}
	options := maintain.OptimizeOptions{Purge: step.Kind == predict.Purge && run.OwesPurge(), Budget: run.budget, Auto: true}
	if len(run.Chosen) > 0 {
		options.ZOrderBy = run.Survey.Keys
	}
	_, o, err := maintainer.Optimize(ctx, run.ref(), run.service.Engine, options)
	if errors.Is(err, maintain.ErrZOrderOnClusters) {
		err = access.ErrOvertaken
	}
	return effectOf(o, fmt.Sprintf("rewrote %s as %s", predict.Tally(o.Read), predict.Tally(o.Written))), err
}

func effectOf(o maintain.Outcome, words string) effect {
	if o.Read.Files == 0 {
		return effect{unfinished: o.Left.Files > 0}
	}
	if o.Left.Files > 0 {
		words += fmt.Sprintf(", and left %s for the next run", predict.Tally(o.Left))
	}
	return effect{words, o.Metrics(), predict.Tally(o.Read), predict.Tally(o.Written), o.Left.Files > 0}
}

func (run *optimization) upgrade(ctx context.Context, maintainer *Service, feature delta.Feature) (effect, error) {
	property := predict.UpgradeProperties()[feature]
	err := maintainer.Tables.Redefine(ctx, run.ref(), func(table tables.Table) (delta.Metadata, error) {
		// A commit that has not been surveyed may be a new client's.
		if table.Snapshot.Version != run.Survey.Version {
			return delta.Metadata{}, access.ErrOvertaken
		}
		parameters := map[string]delta.Text{"properties": delta.Text(`{"` + property + `":"true"}`), "auto": "true"}
		return table.EditDefinition(ctx, "SET TBLPROPERTIES", parameters, func(d *evolve.Draft) error {
			return d.SetProperties(map[string]string{property: "true"})
		})
	})
	done := effect{metrics: map[string]string{predict.FeatureMetric: string(feature)}}
	if err == nil {
		done.words = "set " + property + " to true"
	}
	return done, err
}

// vacuum cleans the log too, which takes the same look at the table's past.
func (run *optimization) vacuum(ctx context.Context, maintainer *Service) (effect, error) {
	_, files, err := maintainer.Vacuum(ctx, run.ref(), vacuum.Options{Grace: unaskedGrace, Automatic: true}, false)
	if err != nil {
		return effect{}, err
	}
	// The survey that follows finds the next removed file to expire.
	run.SurveyedAt = 0
	done, err := run.tidyLog(ctx, maintainer)
	for _, file := range files {
		done.input.Files++
		done.input.Bytes += file.Size
	}
	if done.input.Files == 0 {
		return effect{}, err
	}
	metrics := maintain.VacuumMetrics(files)
	metrics[deletedLogFiles] = cmp.Or(done.metrics[deletedLogFiles], "0")
	return effect{words: "deleted " + done.input.String(), metrics: metrics, input: done.input}, err
}

const deletedLogFiles = "number_of_deleted_log_files"

func (run *optimization) tidyLog(ctx context.Context, maintainer *Service) (effect, error) {
	o, err := maintainer.TidyLog(ctx, run.ref())
	done := effect{input: predict.Tally(o.Deleted), metrics: map[string]string{deletedLogFiles: strconv.FormatInt(o.Deleted.Files, 10)}}
	if o.Checkpointed {
		// A checkpoint makes no new version.
		done.words, run.SurveyedAt = fmt.Sprintf("wrote a checkpoint, and deleted %s of the log", done.input), 0
	}
	return done, err
}

// awaitsFirstCommit recognises a table that another engine has created and not yet written.
func (c *candidate) awaitsFirstCommit(err error) bool {
	return c.WatchedSince == 0 && (errors.Is(err, storage.ErrNotFound) || errors.Is(err, delta.ErrNotATable))
}
