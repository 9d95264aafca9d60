package sql

import (
	"context"
	"slices"

	"tarn/internal/features/migration"
	"tarn/internal/features/migration/estate"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/lake"
)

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
}

// Plan tabulates the plan of a migration, or of as many waves as a batch with the options would take.
func Plan(ctx context.Context, caller *lake.Caller, m migration.Request, options migration.BatchOptions) (Result, error) {
	options.PlanOptions.ViewReads = ViewReads
	plans, err := caller.Migration.Plan(ctx, m, options.PlanOptions)
	plans = slices.DeleteFunc(plans, func(p migration.TablePlan) bool { return !p.Within(options.ThroughWave) })
	return Tabulate(slice.Map(plans, tabulatePlan)), err
}

func tabulatePlan(p migration.TablePlan) planRow {
	r := planRow{
		Table: p.Name, Status: "DRY_RUN_SUCCESS", Wave: orNull(int64(p.Wave)), Clients: p.Usage.Wave().String(), Evidence: p.Usage.Consulted,
		Views: slice.Map(p.Views, metastore.TableName.String), Shares: p.Shares, Source: orNull(p.Source.String()),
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
