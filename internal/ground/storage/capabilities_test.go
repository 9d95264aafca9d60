package storage_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
)

// wrapper stands before the stores of its route. It is only ever unwrapped.
type wrapper struct {
	storage.Store
	next storage.Route
}

func (w wrapper) Unwrap(ctx context.Context, at storage.Location) (storage.Store, error) {
	return w.next(ctx, at)
}

// regional is a wrapper that knows a region.
type regional struct {
	wrapper
	region string
}

func (r regional) Region(context.Context, storage.Location) string { return r.region }

func TestFindReturnsTheFirstStoreOnTheWayThatCanDoAThing(t *testing.T) {
	inner := regional{region: "inner"}
	outer := regional{wrapper: wrapper{next: routeTo(inner)}, region: "outer"}
	store := wrapper{next: routeTo(wrapper{next: routeTo(outer)})}

	found, err := storage.Find[regional](t.Context(), store, storage.Location{})
	require.NoError(t, err)
	require.Equal(t, "outer", found.region)
}

func TestFindFollowsTheRouteOfItsLocation(t *testing.T) {
	store := wrapper{next: func(_ context.Context, at storage.Location) (storage.Store, error) {
		return regional{region: "region of " + at.Bucket}, nil
	}}
	require.Equal(t, "region of lake", storage.Region(t.Context(), store, storage.Location{Scheme: storage.S3, Bucket: "lake"}))
}

func TestADiskBehindAWrapperHasNoSignerAndNoRegion(t *testing.T) {
	store, dir := wrapper{next: routeTo(local.Store{})}, parse(t, t.TempDir())
	signer, err := storage.SignerOf(t.Context(), store, dir, time.Hour)
	require.NoError(t, err)
	require.Nil(t, signer)
	require.Empty(t, storage.Region(t.Context(), store, dir))
}

func TestFindStopsAtARefusal(t *testing.T) {
	// A guard returns its store together with its refusal.
	store := wrapper{next: func(context.Context, storage.Location) (storage.Store, error) { return regional{}, errRefused }}
	found, err := storage.Find[storage.Regional](t.Context(), store, storage.Location{})
	require.ErrorIs(t, err, errRefused)
	require.Nil(t, found)
}
