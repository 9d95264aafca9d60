package parallel_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/parallel"
)

func TestEachWorksOnAsManyItemsAtOnceAsItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		items := []string{"a", "b", "c", "d", "e"}
		started, release, outcome := make(chan string, len(items)), make(chan struct{}), make(chan error)
		go func() {
			outcome <- parallel.Each(t.Context(), 3, items, func(_ context.Context, item string) error {
				started <- item
				<-release
				return nil
			})
		}()
		synctest.Wait()
		atOnce := len(started)
		close(release)
		require.NoError(t, <-outcome)
		require.Equal(t, 3, atOnce)

		close(started)
		var seen []string
		for item := range started {
			seen = append(seen, item)
		}
		require.ElementsMatch(t, items, seen)
	})
}

func TestTheFirstFailureEndsTheOtherCallsAndIsReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 3
		failure := errors.New("the last call to get a place failed")
		var calls atomic.Int64
		err := parallel.For(t.Context(), limit, 100, func(ctx context.Context, i int) error {
			calls.Add(1)
			if i == limit-1 {
				return failure
			}
			<-ctx.Done()
			return ctx.Err()
		})
		require.Equal(t, failure, err)
		require.LessOrEqual(t, calls.Load(), int64(limit))
	})
}

func TestWorkThatAnEndedContextLeftUndoneIsNoSuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := parallel.For(ctx, 1, 1, func(context.Context, int) error { return errors.New("a call was started") })
	require.ErrorIs(t, err, context.Canceled)
}

func TestUpdateChangesItsItemsInPlace(t *testing.T) {
	items := []int{1, 2, 3}
	require.NoError(t, parallel.Update(t.Context(), items, func(item *int) error {
		*item *= 10
		return nil
	}))
	require.Equal(t, []int{10, 20, 30}, items)
}

func TestAllGoesOnAfterFailuresAndJoinsThem(t *testing.T) {
	failures := make([]error, 3*parallel.Default)
	for i := 0; i < len(failures); i += 2 {
		failures[i] = fmt.Errorf("item %d failed", i)
	}
	require.Equal(t, errors.Join(failures...).Error(), parallel.All(failures, func(failure error) error { return failure }).Error())
	require.NoError(t, parallel.All([]int{1, 2}, func(int) error { return nil }))
}

func TestMapKeepsTheOrderOfItsItemsWhicheverEndsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delays := []time.Duration{3 * time.Second, time.Second, 2 * time.Second}
		results, err := parallel.Map(t.Context(), len(delays), delays, func(_ context.Context, delay time.Duration) (string, error) {
			time.Sleep(delay)
			return delay.String(), nil
		})
		require.NoError(t, err)
		require.Equal(t, []string{"3s", "1s", "2s"}, results)
	})
}

func TestMapLacksTheResultsAfterAFailure(t *testing.T) {
	failure := errors.New("the second call failed")
	results, err := parallel.Map(t.Context(), 1, []error{nil, failure, nil}, func(_ context.Context, outcome error) (bool, error) {
		return outcome == nil, outcome
	})
	require.Equal(t, failure, err)
	require.Equal(t, []bool{true, false, false}, results)
}

func TestDoRunsAllItsTasksAtOnceUntilOneFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := errors.New("the last task failed")
		awaitEnd := func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}
		require.Equal(t, failure, parallel.Do(t.Context(), awaitEnd, awaitEnd, func(context.Context) error { return failure }))
		require.NoError(t, parallel.Do(t.Context()))
	})
}

func TestTryReturnsHowEachCallEnded(t *testing.T) {
	outcomes := []error{errors.New("the first call failed"), nil, errors.New("the third call failed"), nil}
	results, failures := parallel.Try(1, outcomes, func(outcome error) (bool, error) { return outcome == nil, outcome })
	require.Equal(t, []bool{false, true, false, true}, results)
	require.Equal(t, outcomes, failures)
}
