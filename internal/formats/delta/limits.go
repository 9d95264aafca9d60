package delta

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"tarn/internal/ground/fault"
)

// ErrLogTooLarge reports a log that would take more memory than one statement may have of a server.
var ErrLogTooLarge = fault.Class{Name: "DELTA_LOG_TOO_LARGE", State: "54000"}

const (
	// maxListBytes is some 10 million files, or a million with the statistics of 32 columns.
	maxListBytes = 4 << 30
	// maxDecodedBytes is for one batch of a checkpoint's rows, with the pages that they are in.
	maxDecodedBytes = 512 << 20
)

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

// rationed is an allocator that panics when a batch has taken maxDecodedBytes, as Arrow has no
// other way to be refused. A few kilobytes of Parquet can expand to any size.
type rationed struct {
	memory.GoAllocator
	// counting is false while Arrow opens columns, on goroutines where no panic could be caught.
	counting bool
	used     int64
}

// readBatch reads within the ration.
func (r *rationed) readBatch(records pqarrow.RecordReader) (arrow.RecordBatch, error) {
	r.counting, r.used = true, 0
	defer func() { r.counting = false }()
	return records.Read()
}

func (r *rationed) take(bytes int) {
	if !r.counting {
		return
	}
	if r.used += int64(bytes); r.used > maxDecodedBytes {
		panic(errOverRation)
	}
}

var errOverRation = errors.New("a batch is too large")

// Allocate implements memory.Allocator.
func (r *rationed) Allocate(size int) []byte {
	r.take(size)
	return r.GoAllocator.Allocate(size)
}

// Reallocate implements memory.Allocator.
func (r *rationed) Reallocate(size int, old []byte) []byte {
	r.take(max(size-len(old), 0))
	return r.GoAllocator.Reallocate(size, old)
}
