package sql

import (
	"context"
	"slices"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/features/migration"
	"tarn/internal/features/migration/estate"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/lake"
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
			Table: m.Name, Status: string(m.Outcome), Pause: OrNull(h.PauseMillis),
			Source: OrNull(h.Source.String()), Location: OrNull(h.Target.String()), Error: OrNull(m.Failure), Note: OrNull(h.Note),
		}
		if h.ID != "" {
			r.Files, r.Bytes, r.Duration = &h.Files, &h.Bytes, OrNull(int64(h.Elapsed(metastore.MillisOf(now))))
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

type planRow struct {
	Table       string          `column:"table"`
	Status      string          `column:"status"`
	Wave        *int64          `column:"wave"`
	Clients     string          `column:"clients"`
	Files       *int64          `column:"files"`
	Bytes       *int64          `column:"bytes"`
	Transfer    *string         `column:"transfer"`
	Estimate    *int64          `column:"estimated_ms"`
	Basis       *string         `column:"estimate_basis"`
	Blockers    []string        `column:"blockers"`
	Readers     []string        `column:"readers"`
	Writers     []string        `column:"writers"`
	Streams     []string        `column:"streams"`
	Maintenance []string        `column:"maintenance"`
	Views       []string        `column:"views"`
	Shares      []string        `column:"shares"`
	Evidence    []estate.Source `column:"evidence"`
	Source      *string         `column:"source_location"`
	Limitations []string        `column:"limitations"`
}

// Plan tabulates the plan of a migration, or of as many waves as a batch with the options would take.
func Plan(ctx context.Context, caller *lake.Caller, m migration.Request, options migration.BatchOptions) (Result, error) {
	options.PlanOptions.ViewReads = ViewReads
	plans, err := caller.Migration.Plan(ctx, m, options.PlanOptions)
	plans = slices.DeleteFunc(plans, func(p migration.TablePlan) bool { return !p.Within(options.ThroughWave) })
	return Tabulate(slice.Map(plans, func(p migration.TablePlan) planRow {
		row := tabulatePlan(p)
		row.Limitations = limitations(ctx, caller, p.Definition)
		return row
	})), err
}

func tabulatePlan(p migration.TablePlan) planRow {
	r := planRow{
		Table: p.Name, Status: "DRY_RUN_SUCCESS", Wave: OrNull(int64(p.Wave)), Clients: p.Usage.Wave().String(), Evidence: p.Usage.Consulted,
		Views: slice.Map(p.Views, metastore.TableName.String), Shares: p.Shares, Source: OrNull(p.Source.String()),
	}
	if p.Blocker != nil {
		r.Status, r.Blockers = "DRY_RUN_FAILED", []string{fault.Format(p.Blocker)}
	}
	if p.Transfer != "" {
		r.Files, r.Bytes, r.Transfer, r.Estimate, r.Basis = &p.Files, &p.Bytes, new(string(p.Transfer)), new(p.Estimate.Time.Milliseconds()), new("ASSUMED")
	}
	if p.Estimate.Measured {
		r.Basis = new("MEASURED")
	}
	columns := map[estate.Role]*[]string{estate.Reader: &r.Readers, estate.Writer: &r.Writers, estate.Stream: &r.Streams, estate.Maintainer: &r.Maintenance}
	for _, use := range p.Usage.Uses {
		*columns[use.Role] = append(*columns[use.Role], use.String())
	}
	// An empty list must not pass for "nobody" where nobody could have been seen.
	if !slices.Contains(p.Usage.Consulted, estate.AccessLogs) {
		r.Readers = append(r.Readers, "unknown by path (no access logs)")
	}
	if !slices.Contains(p.Usage.Consulted, estate.History) {
		r.Writers = append(r.Writers, "unknown (no history)")
	}
	return r
}
