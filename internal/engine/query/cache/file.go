package cache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

const (
	// requestBytes cuts a long range, whose parts then come side by side.
	requestBytes = 8 << 20
	// maxGap is fetched for nothing, to save a request.
	maxGap = 2 * blockBytes
	// windowBytes is how much of a range is in memory at once.
	windowBytes = 16 * blockBytes
)

type window = [windowBytes]byte

var windows = sync.Pool{New: func() any { return new(window) }}

// File is a data file, which never changes.
type File struct {
	Location storage.Location
	// Size is corrected by the reads that reach the end.
	Size int64

	reader  *Reader
	store   storage.Store
	version string
}

// Range is some bytes of a file, and the offset at which they are wanted.
type Range struct {
	storage.Span
	To int64
}

// Copy writes some ranges of the file. They are in the file's order, and do not overlap.
func (f *File) Copy(ctx context.Context, ranges []Range, to io.WriterAt) error {
	entry := f.entry()
	spans := storage.Coalesce(slice.Map(ranges, func(r Range) storage.Span { return entry.blocks(r.Span) }), 0)
	deliver := func(content []byte, offset int64) error { return scatter(content, offset, ranges, to) }
	if f.Location.IsLocal() {
		return f.fetch(ctx, spans, deliver)
	}
	keep := f.reader.admits(spans)
	missing, err := entry.read(spans, deliver)
	if err != nil {
		return err
	}
	err = f.fetch(ctx, missing, func(content []byte, offset int64) error {
		f.reader.fetched.Add(int64(len(content)))
		if err := deliver(content, offset); err != nil || !keep {
			return err
		}
		if err := f.reader.cache.makeRoom(int64(len(content))); err != nil {
			return err
		}
		return entry.write(content, offset)
	})
	// A store's own checksum fails at the end of a download, whose blocks are in the entry by then.
	if errors.Is(err, storage.ErrFailed) {
		f.Evict()
	}
	return err
}

// scatter writes the parts of some content, from an offset in the file, that ranges ask for.
func scatter(content []byte, offset int64, ranges []Range, to io.WriterAt) error {
	end := offset + int64(len(content))
	first := sort.Search(len(ranges), func(i int) bool { return ranges[i].End > offset })
	for _, r := range ranges[first:] {
		if r.Start >= end {
			break
		}
		start := max(r.Start, offset)
		if _, err := to.WriteAt(content[start-offset:min(r.End, end)-offset], r.To+start-r.Start); err != nil {
			return err
		}
	}
	return nil
}

// buffer is an io.WriterAt of a fixed size.
type buffer []byte

func (b buffer) WriteAt(content []byte, offset int64) (int, error) {
	return copy(b[offset:], content), nil
}

// Read returns the bytes of some small spans, which may be in any order and overlap.
func (f *File) Read(ctx context.Context, spans ...storage.Span) ([][]byte, error) {
	var ranges []Range
	var size int64
	for _, span := range storage.Coalesce(spans, 0) {
		ranges = append(ranges, Range{span, size})
		size += span.Len()
	}
	content := make(buffer, size)
	if err := f.Copy(ctx, ranges, content); err != nil {
		return nil, err
	}
	return slice.Map(spans, func(span storage.Span) []byte {
		r := ranges[sort.Search(len(ranges), func(i int) bool { return ranges[i].End >= span.End })]
		return content[r.To+span.Start-r.Start:][:span.Len()]
	}), nil
}

// Tail returns the last bytes of the file, or all of a shorter one.
func (f *File) Tail(ctx context.Context, bytes int64) ([]byte, error) {
	var tail [][]byte
	err := f.withTrueSize(func() (err error) {
		tail, err = f.Read(ctx, storage.Span{Start: max(f.Size-bytes, 0), End: f.Size})
		return err
	})
	return slices.Concat(tail...), err
}

// CopyWhole writes all of the file.
func (f *File) CopyWhole(ctx context.Context, to *os.File) error {
	return f.withTrueSize(func() error {
		if err := f.Copy(ctx, f.all(), to); err != nil {
			return err
		}
		return to.Truncate(f.Size)
	})
}

// Load brings all of the file into the cache.
func (f *File) Load(ctx context.Context) error {
	return f.withTrueSize(func() error { return f.Copy(ctx, f.all(), nowhere{}) })
}

func (f *File) all() []Range { return []Range{{Span: storage.Span{End: f.Size}}} }

type nowhere struct{}

func (nowhere) WriteAt(content []byte, _ int64) (int, error) { return len(content), nil }

// Evict has the file fetched again.
func (f *File) Evict() { _ = os.Remove(f.entry().path) }

func (f *File) entry() entry {
	name := sha256.Sum256(fmt.Appendf(nil, "%q %d %q", f.Location, f.Size, f.version))
	return entry{path: filepath.Join(f.reader.cache.dir, fmt.Sprintf("%x.blocks", name)), size: f.Size}
}
