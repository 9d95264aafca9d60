package maintain_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/write"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/storagetest"
)

// crew is three workers. What each reports passes through report.
type crew struct {
	job    maintain.Job
	report func(share int, adds []delta.Add) ([]delta.Add, error)
}

func (crew) Count(context.Context) int { return 3 }

func (c crew) Rewrite(ctx context.Context, shares []maintain.Share, ended func(int, []delta.Add, error)) error {
	for i, share := range shares {
		adds, err := c.job.RewriteShare(ctx, share)
		if err != nil {
			return err
		}
		adds, err = c.report(i, adds)
		ended(i, adds, err)
	}
	return nil
}

// largeEvents claims enough bytes for its rewrite to be spread, which no read depends on.
func largeEvents(t *testing.T) events {
	e := newEvents(t, inBucket, delta.Metadata{Configuration: settings{
		"delta.targetFileSize": "10mb", delta.DeletionVectorsProperty: "true",
		delta.RowTrackingProperty: "true", delta.RowIDColumnProperty: "_id", delta.RowVersionColumnProperty: "_version",
	}}, delta.DeletionVectors, delta.RowTracking)
	e.fill(18, 100)
	e.delete("c1 < 50")
	e.edit(func(_ int, add *delta.Add) { add.Size = 4 << 20 })
	return e
}

func (e events) optimizeWith(report func(int, []delta.Add) ([]delta.Add, error)) (maintain.Outcome, error) {
	job := e.job()
	job.Workers = crew{job, report}
	return job.Optimize(e.t.Context(), maintain.OptimizeOptions{})
}

func TestSharesAreCommittedOnceWhateverAWorkerReports(t *testing.T) {
	for name, second := range map[string]struct {
		misreport func(*delta.Add)
		failure   error
	}{
		"its files":                {func(*delta.Add) {}, nil},
		"a failure":                {func(*delta.Add) {}, errors.New("its disk is full")},
		"too few rows":             {func(add *delta.Add) { add.Stats = `{"numRecords":1}` }, nil},
		"a file that is not there": {func(add *delta.Add) { add.Path += ".elsewhere" }, nil},
		"another size":             {func(add *delta.Add) { add.Size++ }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			e := largeEvents(t)
			before, version, shares := e.digest(), e.Current(t).Version, 0
			outcome, err := e.optimizeWith(func(share int, adds []delta.Add) ([]delta.Add, error) {
				shares++
				if share == 1 {
					second.misreport(&adds[0])
					return adds, second.failure
				}
				return adds, nil
			})
			require.NoError(t, err)
			require.Equal(t, 3, shares)
			require.Equal(t, version+1, e.Current(t).Version)
			require.EqualValues(t, 18, outcome.Read.Files)
			require.Len(t, e.files(), 3)
			require.Equal(t, before, e.digest())
		})
	}
}

func TestASpreadRewriteThatLosesLeavesNoFiles(t *testing.T) {
	e := largeEvents(t)
	var written []delta.Add
	_, err := e.optimizeWith(func(share int, adds []delta.Add) ([]delta.Add, error) {
		if written = append(written, adds...); share == 2 {
			_, err := e.Write(t, func(w *write.Writer) error { return w.Truncate(t.Context()) })
			require.NoError(t, err)
		}
		return adds, nil
	})
	require.ErrorIs(t, err, fault.ErrConflict)
	require.Len(t, written, 3)
	for _, add := range written {
		require.NotContains(t, storagetest.Keys(t, e.Store(), e.Root(), storage.ListOptions{}), add.Path)
	}
}
