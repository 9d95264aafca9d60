package convert

import (
	"cmp"
	"context"
	"sync"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Forecast is what SET MANAGED would do.
type Forecast struct {
	Source, Target storage.Location
	Version        int64
	// Files and Bytes are the data still to copy.
	Files, Bytes int64
	// CrossStore is true if the data would pass through Tarn.
	CrossStore bool
	// Definition is nil if the table could not be opened. It cannot read the log.
	Definition *delta.Snapshot
	// Blocker is why it would be refused, or nil.
	Blocker error
}

// DryRun reads all that SET MANAGED would before it starts, and writes nothing. The
// table need not be registered.
func (c *Converter) DryRun(ctx context.Context, request Request) (Forecast, error) {
	past := history{table: request.Table}
	err := c.Meta.View(ctx, func(tx *metastore.Tx) (err error) {
		past.handovers, err = tx.Handovers(request.Table.ID)
		return err
	})
	if err != nil {
		return Forecast{}, err
	}
	forecast := Forecast{Source: request.Table.Location.Location, Version: -1}
	err = classify(request.Direction, c.forecast(ctx, past, request, &forecast))
	if class := fault.ClassOf(err); err != nil && (class == fault.ErrInternal || class == fault.ErrCancelled) {
		return forecast, err
	}
	forecast.Blocker = err
	return forecast, nil
}

func (c *Converter) forecast(ctx context.Context, past history, request Request, forecast *Forecast) error {
	if len(past.handovers) > 0 && past.handovers[0].State.Underway() {
		return metastore.ErrConversionInProgress.New("%s is being converted; watch it with `tarn conversions`", request.Table.FullName())
	}
	h, err := c.choose(ctx, past, request)
	if err != nil {
		return err
	}
	forecast.Target, forecast.CrossStore = h.Target.Location, !storage.SameStore(h.Source.Location, h.Target.Location)
	listing, snapshot, err := c.openSource(ctx, h, request, func(int64) {})
	if err != nil {
		return err
	}
	forecast.Definition = &delta.Snapshot{State: snapshot.State, Schema: snapshot.Schema, Log: snapshot.Log}
	options := replicate.Options{MayRead: request.MayRead}
	if converted, _ := metastore.LastSuccess(past.handovers); h.Direction == metastore.UnsetManaged {
		if options.Rejoin, err = c.openRejoin(ctx, converted); err != nil {
			return err
		}
	}
	replica := replicate.New(snapshot.Log, c.log(h.Target), options)
	var unsafe error
	var checking sync.WaitGroup
	checking.Go(func() { _, unsafe = c.checkLogStores(ctx, h, snapshot.Version) })
	err = replica.Plan(ctx, listing, snapshot)
	checking.Wait()
	forecast.Version = snapshot.Version
	forecast.Files, forecast.Bytes = replica.LeftToCopy()
	return cmp.Or(err, unsafe)
}
