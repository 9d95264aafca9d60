package sql

import (
	"context"
	"time"

	"tarn/internal/features/migration"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/lake"
	"tarn/internal/sql/syntax"
)

func (x *execution) setManaged(ctx context.Context, s *syntax.Alter, action *syntax.SetManaged) (Result, error) {
	return x.convert(ctx, s, migration.Request{Direction: metastore.SetManaged, Mode: action.Mode, TruncateUniformHistory: action.TruncateUniformHistory}, action.DryRun)
}

func (x *execution) unsetManaged(ctx context.Context, s *syntax.Alter, action *syntax.UnsetManaged) (Result, error) {
	return x.convert(ctx, s, migration.Request{Direction: metastore.UnsetManaged, TruncateUniformHistory: action.TruncateUniformHistory}, action.DryRun)
}

func (x *execution) convert(ctx context.Context, s *syntax.Alter, m migration.Request, dryRun bool) (Result, error) {
	if s.Object != syntax.TableObject {
		return x.convertNamespace(ctx, s, m, dryRun)
	}
	ref, err := x.ref(s.Name)
	if err != nil {
		return Result{}, err
	}
	conversion := migration.Conversion{Ref: ref, Direction: m.Direction, Mode: m.Mode, TruncateUniformHistory: m.TruncateUniformHistory}
	if dryRun {
		return Forecast(ctx, x.caller, conversion)
	}
	return Convert(ctx, x.caller, conversion)
}

// Convert runs SET MANAGED or UNSET MANAGED.
func Convert(ctx context.Context, caller *lake.Caller, conversion migration.Conversion) (Result, error) {
	type row struct {
		Table    string     `column:"table"`
		Status   string     `column:"status"`
		Source   string     `column:"source_location"`
		Location string     `column:"location"`
		Version  int64      `column:"version"`
		Files    int64      `column:"files_copied"`
		Bytes    int64      `column:"bytes_copied"`
		Duration int64      `column:"duration_ms"`
		Pause    int64      `column:"write_pause_ms"`
		Deadline *time.Time `column:"rollback_deadline"`
	}
	name, done, err := caller.Migration.Convert(ctx, conversion)
	return Tabulate([]row{{
		Table: name.String(), Status: "SUCCESS", Source: done.Source.String(), Location: done.Target.String(), Version: done.Version,
		Files: done.FilesCopied, Bytes: done.BytesCopied, Duration: done.Duration.Milliseconds(), Pause: done.PauseMillis,
		Deadline: rollbackDeadline(done.Handover),
	}}), err
}

func rollbackDeadline(h metastore.Handover) *time.Time {
	if h.Direction != metastore.SetManaged || h.State != metastore.Succeeded {
		return nil
	}
	return new(h.KeepUntil.Time())
}

// Forecast runs SET MANAGED or UNSET MANAGED with DRY RUN.
func Forecast(ctx context.Context, caller *lake.Caller, conversion migration.Conversion) (Result, error) {
	type row struct {
		Table       string   `column:"table"`
		Status      string   `column:"status"`
		Source      string   `column:"source_location"`
		Location    *string  `column:"location"`
		Version     *int64   `column:"version"`
		Files       int64    `column:"files"`
		Bytes       int64    `column:"bytes"`
		CrossStore  bool     `column:"cross_store"`
		Blockers    []string `column:"blockers"`
		Limitations []string `column:"limitations"`
	}
	name, forecast, err := caller.Migration.ForecastConversion(ctx, conversion)
	r := row{
		Table: name.String(), Status: "DRY_RUN_SUCCESS", Source: forecast.Source.String(), Location: OrNull(forecast.Target.String()),
		Files: forecast.Files, Bytes: forecast.Bytes, CrossStore: forecast.CrossStore, Limitations: limitations(ctx, caller, forecast.Definition),
	}
	if forecast.Version >= 0 {
		r.Version = &forecast.Version
	}
	if forecast.Blocker != nil {
		r.Status, r.Blockers = "DRY_RUN_FAILED", []string{fault.Format(forecast.Blocker)}
	}
	return Tabulate([]row{r}), err
}

// ListConversions tabulates conversions and rollbacks.
func ListConversions(records ...migration.ConversionRecord) Result {
	type row struct {
		Table     string     `column:"table"`
		Operation string     `column:"operation"`
		State     string     `column:"state"`
		Files     *int64     `column:"files_copied"`
		AllFiles  *int64     `column:"files"`
		Bytes     *int64     `column:"bytes_copied"`
		AllBytes  *int64     `column:"bytes"`
		Started   time.Time  `column:"started_at"`
		Pause     *int64     `column:"write_pause_ms"`
		Deadline  *time.Time `column:"rollback_deadline"`
		Cleanup   *time.Time `column:"cleanup_at"`
		Source    string     `column:"source_location"`
		Location  string     `column:"location"`
		Note      *string    `column:"note"`
	}
	return Tabulate(slice.Map(records, func(c migration.ConversionRecord) row {
		r := row{
			Table: c.Table.FullName().String(), Operation: string(c.Direction), State: string(c.State),
			Started: c.StartedAt.Time(), Pause: OrNull(c.PauseMillis), Source: c.Source.String(), Location: c.Target.String(), Note: OrNull(c.Note),
		}
		if !c.Withheld {
			r.Files, r.AllFiles, r.Bytes, r.AllBytes = &c.FilesDone, &c.Files, &c.BytesDone, &c.Bytes
		}
		if c.Table.Location == c.Target {
			r.Deadline = rollbackDeadline(c.Handover)
		}
		if c.HasLeftovers && !c.State.Underway() {
			r.Cleanup = new(c.KeepUntil.Time())
		}
		return r
	}))
}
