package delta

import (
	"tarn/internal/ground/fault"
)

// ErrLogTooLarge reports a log that would take more memory than one statement may have of a server.
var ErrLogTooLarge = fault.Class{Name: "DELTA_LOG_TOO_LARGE", State: "54000"}

// maxListBytes is some 10 million files, or a million with the statistics of 32 columns.
const maxListBytes = 4 << 30

// memorySize is about what an add takes, with what a scan or a write keeps beside it.
func (a *Add) memorySize() int64 {
	const fixed, perEntry = 300, 48
	size := fixed + len(a.Path) + len(a.Stats)
	for name, value := range a.PartitionValues {
		if size += perEntry + len(name); value != nil {
			size += len(*value)
		}
	}
	for name, value := range a.Tags {
		size += perEntry + len(name) + len(value)
	}
	return int64(size)
}

// ListSize is the memory that a list of files takes.
type ListSize int64

// Grow counts a file that is kept in the list, and refuses one too many.
func (s *ListSize) Grow(add Add) error {
	if *s += ListSize(add.memorySize()); *s > maxListBytes {
		return ErrLogTooLarge.New("the list of files for this statement would take over 4 GiB of memory; add a WHERE that picks some partitions, or compact the table a few partitions at a time")
	}
	return nil
}
