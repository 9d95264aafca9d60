package convert_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/late"
	"tarn/internal/core/record"
	"tarn/internal/features/migration/convert"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
)

// brokenWrites gives each write a transaction that has ended, so that its queries fail.
type brokenWrites struct{ *metastore.Store }

func (b brokenWrites) Update(ctx context.Context, write func(*metastore.Tx) error) error {
	var ended *metastore.Tx
	if err := b.Store.Update(ctx, func(tx *metastore.Tx) error { ended = tx; return nil }); err != nil {
		return err
	}
	return write(ended)
}

func TestAFailingMetastoreIsNotTakenForADroppedTable(t *testing.T) {
	f := inBucket(t)
	f.set()
	table, err := f.Catalog.Entry(t.Context(), f.ref)
	require.NoError(t, err)
	records, err := metastore.Open(t.Context(), f.home, f.clock.Now)
	require.NoError(t, err)
	defer records.Close()
	converter := convert.Converter{Meta: brokenWrites{records}, Recorder: record.Attach(records, f.store, f.home), Store: f.store, Now: f.clock.Now}
	converter.Own = late.Own{Meta: records, Now: f.clock.Now}
	converter.TableLog = func(table metastore.Table) *delta.Log { return f.at(table.Location.Location).Log }
	_, err = converter.Run(t.Context(), convert.Request{Table: table, Direction: metastore.UnsetManaged})
	require.ErrorIs(t, err, metastore.ErrFailed)
}
