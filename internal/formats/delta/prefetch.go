package delta

import (
	"cmp"
	"io"
	"slices"

	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

const (
	// footerBytes holds the footer of all but the largest checkpoints.
	footerBytes = 256 << 10
	// maxGap is about what an object store sends in the time of one more request.
	maxGap = 256 << 10
)

// prefetched is a file in an object store. The Parquet library reads the columns of a
// row group one after the other, which would take a round trip each.
type prefetched struct {
	file   *io.SectionReader
	spans  []storage.Span
	pieces [][]byte
}

// fetch gets spans side by side, and forgets the earlier ones.
func (p *prefetched) fetch(spans []storage.Span) error {
	// The library reports a span that is not in the file.
	outside := func(s storage.Span) bool { return !storage.Span{End: p.file.Size()}.Covers(s) }
	merged := storage.Coalesce(slices.DeleteFunc(spans, outside), maxGap)
	pieces, failures := parallel.Try(readAhead, merged, func(s storage.Span) ([]byte, error) {
		piece := make([]byte, s.Len())
		_, err := io.ReadFull(io.NewSectionReader(p.file, s.Start, s.Len()), piece)
		return piece, err
	})
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	p.spans, p.pieces = merged, pieces
	return nil
}

// ReadAt implements io.ReaderAt.
func (p *prefetched) ReadAt(into []byte, offset int64) (int, error) {
	for i, s := range p.spans {
		if s.Covers(storage.Span{Start: offset, End: offset + int64(len(into))}) {
			return copy(into, p.pieces[i][offset-s.Start:]), nil
		}
	}
	return p.file.ReadAt(into, offset)
}
