package cache

import (
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"tarn/internal/ground/storage"
)

// ParallelRequests is how many requests a Reader has under way at most.
const ParallelRequests = 64

// Reader is one statement's use of a cache. It is safe for concurrent use.
type Reader struct {
	cache    *Cache
	requests *semaphore.Weighted
	// asked counts the bytes that were wanted, and fetched those that came from an object store.
	asked, fetched atomic.Int64
}

// NewReader returns a reader.
func (c *Cache) NewReader() *Reader {
	return &Reader{cache: c, requests: semaphore.NewWeighted(ParallelRequests)}
}

// Open returns a file to read from. Its size is a log's word, and may be wrong. The version
// tells apart files that had the same location at different times.
func (r *Reader) Open(store storage.Store, at storage.Location, size int64, version string) *File {
	// A size of nothing would not even be checked.
	return &File{Location: at, Size: max(size, 1), reader: r, store: store, version: version}
}

// Fetched returns how many bytes have come from object stores.
func (r *Reader) Fetched() int64 { return r.fetched.Load() }

// admits reports whether some spans are to be kept. A scan of more than the cache holds keeps
// its start: if it kept all, each part would be evicted before the next scan came to it.
func (r *Reader) admits(spans []storage.Span) bool {
	var bytes int64
	for _, span := range spans {
		bytes += span.Len()
	}
	return r.asked.Add(bytes) <= r.cache.capacity()
}
