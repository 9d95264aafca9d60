package migration

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/features/migration/convert"
	"tarn/internal/features/migration/estate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/stores"
)

// DefaultLookback is how far back a plan looks for clients, so that it meets monthly jobs.
const DefaultLookback = 35 * 24 * time.Hour

// PlanOptions says what a plan goes by.
type PlanOptions struct {
	// Lookback is DefaultLookback if zero.
	Lookback time.Duration
	Access   estate.Access
	// ViewReads returns what a view's text names. Package sql has it.
	ViewReads func(view metastore.Table) []access.Ref
}

// TablePlan is what converting a table, or rolling it back, would take and touch.
type TablePlan struct {
	Selected
	convert.Forecast
	// Transfer and Estimate are zero if the table was refused before its log was read.
	Transfer estate.Transfer
	Estimate estate.Estimate
	Usage    estate.Usage
	Wave     estate.Wave
	// Views are those that the caller sees which read the table, directly or through others.
	Views  []metastore.TableName
	Shares []string
}

// Within reports whether a batch through a wave takes the table. Through none, it takes
// all. A name that finds no table is taken too, to be reported.
func (p TablePlan) Within(through estate.Wave) bool {
	wave := p.Wave
	if errors.Is(p.Blocker, convert.ErrNoManagedLocation) {
		// That blocks whole schemas, and a batch that left them all out would pass for a success.
		wave = p.Usage.Wave()
	}
	return through == 0 || p.Err != nil || wave != estate.Blocked && wave <= through
}

// Plan forecasts a migration for the tables that have yet to move, in the order of
// their waves with the blocked ones last. It changes nothing, and uses only the
// evidence that the caller may read.
func (s *Service) Plan(ctx context.Context, m Request, inquiry PlanOptions) ([]TablePlan, error) {
	tables, err := s.Select(ctx, m)
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(member Selected) bool { return member.InPlace })
	since := metastore.MillisOf(s.Caller.Now()).Add(-cmp.Or(inquiry.Lookback, DefaultLookback))
	evidence, err := s.searchJournal(ctx, tables, since)
	if err != nil {
		return nil, err
	}
	past, err := s.ListHandovers(ctx, (*metastore.Tx).AllHandovers)
	if err != nil {
		return nil, err
	}
	handovers := slice.Map(past, func(record ConversionRecord) metastore.Handover { return record.Handover })
	region := s.regions(ctx)
	estimator := estate.NewEstimator(handovers, stores.CopyRate(s.OwnStore), region)
	plans, err := access.Read(ctx, s.Caller, func(tx *access.Tx) ([]TablePlan, error) { return dependents(tx, tables, inquiry.ViewReads) })
	if err != nil {
		return nil, err
	}
	err = parallel.Update(ctx, plans, func(p *TablePlan) error {
		err := p.Err
		if err == nil {
			_, p.Forecast, err = s.ForecastConversion(ctx, m.conversionOf(p.Table))
		}
		if err == nil {
			p.Shares, err = s.Sharing.SharesOf(ctx, p.Table.ID)
		}
		if err != nil {
			p.Forecast = convert.Forecast{Source: p.Table.Location.Location, Version: -1, Blocker: err}
		}
		if p.Version >= 0 {
			p.Transfer = estate.TransferOf(p.Source, p.Target, region)
			p.Estimate = estimator.Estimate(p.Source, p.Target, p.Transfer, p.Files, p.Bytes)
		}
		if err == nil {
			p.Usage = s.usage(ctx, p.Table, evidence[p.Table.ID], inquiry.Access, since)
		}
		if p.Blocker == nil {
			p.Wave = p.Usage.Wave()
		}
		return nil
	})
	order := func(p TablePlan) estate.Wave { return cmp.Or(p.Wave, estate.PathWriters+1) }
	slices.SortStableFunc(plans, func(a, b TablePlan) int { return cmp.Compare(order(a), order(b)) })
	return plans, err
}

// regions asks for the region of each bucket once.
func (s *Service) regions(ctx context.Context) func(storage.Location) string {
	var known sync.Map
	return func(at storage.Location) string {
		region, _ := known.LoadOrStore(at.Bucket, sync.OnceValue(func() string { return storage.Region(ctx, s.Home.Store, at) }))
		return region.(func() string)()
	}
}

// dependents starts the plans of tables, with what is built on each.
func dependents(tx *access.Tx, tables []Selected, viewReads func(metastore.Table) []access.Ref) ([]TablePlan, error) {
	views, err := tx.Unchecked.Views()
	if err != nil {
		return nil, err
	}
	readers := map[string][]metastore.Table{}
	for _, view := range access.Visible(tx, views) {
		if viewReads == nil {
			continue
		}
		for _, ref := range viewReads(view) {
			if source, err := tx.RegisteredTable(ref); err == nil {
				readers[source.ID] = append(readers[source.ID], view)
			}
		}
	}
	plans := make([]TablePlan, len(tables))
	for i, s := range tables {
		plans[i].Selected = s
		seen := map[string]bool{}
		for pending := slices.Clone(readers[s.Table.ID]); len(pending) > 0; pending = pending[1:] {
			if view := pending[0]; !seen[view.ID] {
				seen[view.ID], plans[i].Views = true, append(plans[i].Views, view.FullName())
				pending = append(pending, readers[view.ID]...)
			}
		}
	}
	return plans, nil
}
