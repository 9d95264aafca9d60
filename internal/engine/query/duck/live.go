package duck

import (
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// markLive says of each row whether its position is outside the vector of its number.
func markLive(live []bool, numbers, positions []int64, vectors []*roaring64.Bitmap) {
	// Positions mostly ascend within one file, so most rows only meet a comparison.
	var deleted roaring64.IntPeekable64
	var next int64
	for row, position := range positions {
		if row == 0 || numbers[row] != numbers[row-1] || position < positions[row-1] {
			deleted, next = vectors[numbers[row]].Iterator(), -1
		}
		if next < position {
			deleted.AdvanceIfNeeded(uint64(position))
			next = math.MaxInt64
			if deleted.HasNext() {
				next = int64(deleted.Next())
			}
		}
		live[row] = position != next
	}
}
