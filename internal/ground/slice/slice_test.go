package slice_test

import (
	"iter"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/slice"
)

func TestMapKeepsTheOrderAndNeverGivesNil(t *testing.T) {
	require.Equal(t, []string{"2", "1"}, slice.Map([]int{2, 1}, strconv.Itoa))
	require.Equal(t, []string{}, slice.Map(nil, strconv.Itoa))
}

func TestTryMapStopsAtTheFirstFailure(t *testing.T) {
	numbers, err := slice.TryMap([]string{"2", "1"}, strconv.Atoi)
	require.NoError(t, err)
	require.Equal(t, []int{2, 1}, numbers)

	_, err = slice.TryMap([]string{"2", "first", "second"}, strconv.Atoi)
	require.ErrorContains(t, err, "first")
}

func TestCollectGivesAllItemsOrNone(t *testing.T) {
	numbers := func(texts ...string) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for _, text := range texts {
				if !yield(strconv.Atoi(text)) {
					return
				}
			}
		}
	}
	odd, err := slice.CollectIf(numbers("1", "2", "3"), func(n int) bool { return n%2 == 1 })
	require.NoError(t, err)
	require.Equal(t, []int{1, 3}, odd)

	all, err := slice.Collect(numbers("1", "two"))
	require.ErrorIs(t, err, strconv.ErrSyntax)
	require.Nil(t, all)
}
