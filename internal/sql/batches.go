package sql

import (
	"context"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/features/migration"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// convertNamespace runs SET MANAGED or UNSET MANAGED on a schema or catalog.
func (x *execution) convertNamespace(ctx context.Context, s *syntax.Alter, m migration.Request, dryRun bool) (_ Result, err error) {
	if m.In, err = x.namespaceName(s.Object, s.Name); err != nil {
		return Result{}, err
	}
	if dryRun {
		return Plan(ctx, x.caller, m, migration.BatchOptions{})
	}
	report, err := x.caller.Migration.RunBatch(ctx, m, migration.BatchOptions{})
	result := ReportBatch(report, x.caller.Now())
	result.failure = report.Err()
	return result, err
}

// ParseNamespace reads the name of a catalog or schema as a new session would.
func ParseNamespace(object syntax.Object, text string) (access.NamespaceName, error) {
	name, err := syntax.ParseName(text)
	if err != nil {
		return access.NamespaceName{}, err
	}
	return (&Session{namespace: bind.Namespace{Catalog: metastore.DefaultCatalog}}).namespaceName(object, name)
}

// ReportBatch tabulates what has become of each table of a batch.
func ReportBatch(report migration.BatchReport, now time.Time) Result {
	type row struct {
		Table    string     `column:"table"`
		Status   string     `column:"status"`
		Files    *int64     `column:"files"`
		Bytes    *int64     `column:"bytes"`
		Duration *int64     `column:"duration_ms"`
		Pause    *int64     `column:"write_pause_ms"`
		Deadline *time.Time `column:"rollback_deadline"`
		Source   *string    `column:"source_location"`
		Location *string    `column:"location"`
		Error    *string    `column:"error"`
		Note     *string    `column:"note"`
	}
	return Tabulate(slice.Map(report.Moves, func(m migration.Move) row {
		h := m.Handover
		r := row{
			Table: m.Name, Status: string(m.Outcome), Pause: orNull(h.PauseMillis),
			Source: orNull(h.Source.String()), Location: orNull(h.Target.String()), Error: orNull(m.Failure), Note: orNull(h.Note),
		}
		if h.ID != "" {
			r.Files, r.Bytes, r.Duration = &h.Files, &h.Bytes, orNull(int64(h.Elapsed(metastore.MillisOf(now))))
		}
		if m.Current {
			r.Deadline = rollbackDeadline(h)
		}
		return r
	}))
}

// ListBatches tabulates batches.
func ListBatches(batches ...migration.Batch) Result {
	type row struct {
		ID        string    `column:"batch"`
		Operation string    `column:"operation"`
		Selection string    `column:"selection"`
		State     string    `column:"state"`
		Tables    int64     `column:"tables"`
		Succeeded int64     `column:"succeeded"`
		Skipped   int64     `column:"skipped"`
		Failed    int64     `column:"failed"`
		Running   int64     `column:"running"`
		Waiting   int64     `column:"waiting"`
		Bytes     int64     `column:"bytes_copied"`
		Rate      int64     `column:"bytes_per_second"`
		Started   time.Time `column:"started_at"`
		Principal string    `column:"started_by"`
	}
	return Tabulate(slice.Map(batches, func(b migration.Batch) row {
		return row{
			b.ID, string(b.Direction), b.Selection, b.State(), b.Tables, b.Succeeded, b.Skipped, b.Failed, b.Running, b.Waiting,
			b.BytesDone, b.Rate(b.Elapsed), b.StartedAt.Time(), b.Principal,
		}
	}))
}
