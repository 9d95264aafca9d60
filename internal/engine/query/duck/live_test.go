package duck

import (
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"
)

func TestRowsAreLiveInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The positions cross a boundary between the bitmaps' parts.
	const base, spread = 1<<32 - 100, 200
	vectors := []*roaring64.Bitmap{roaring64.New(), roaring64.New(), roaring64.New()}
	vectors[1].AddRange(base+20, base+150)
	for range 60 {
		vectors[2].Add(base + random.Uint64N(spread))
	}
	for range 5000 {
		rows, number, first := random.IntN(70), random.Int64N(3), base+random.Int64N(spread)
		numbers, positions := make([]int64, rows), make([]int64, rows)
		for row := range rows {
			numbers[row], positions[row] = number, first+int64(row)
		}
		for range min(rows, random.IntN(3)) {
			if row := random.IntN(rows); random.IntN(2) == 0 {
				numbers[row] = random.Int64N(3)
			} else {
				positions[row] = base + random.Int64N(spread)
			}
		}
		want, got := make([]bool, rows), make([]bool, rows)
		for row := range rows {
			want[row] = !vectors[numbers[row]].Contains(uint64(positions[row]))
			got[row] = !want[row]
		}
		markLive(got, numbers, positions, vectors)
		require.Equal(t, want, got, "%v %v", numbers, positions)
	}
}
