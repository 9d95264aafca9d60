package slice_test

import (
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
