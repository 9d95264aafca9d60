package delta

import (
	"cmp"
	"io"
	"slices"

	"tarn/internal/ground/parallel"
)

const (
	// footerBytes holds the footer of all but the largest checkpoints.
	footerBytes = 256 << 10
	// maxGap is about what an object store sends in the time of one more request.
	maxGap = 256 << 10
)

// span is the bytes of a file from start up to end.
type span struct{ start, end int64 }

// prefetched is a file in an object store. The Parquet library reads the columns of a
// row group one after the other, which would take a round trip each.
type prefetched struct {
	file   *io.SectionReader
	spans  []span
	pieces [][]byte
}

// fetch gets spans side by side, and forgets the earlier ones.
func (p *prefetched) fetch(spans []span) error {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var merged []span
	for _, s := range spans {
		switch last := len(merged) - 1; {
		case s.start < 0 || s.end <= s.start || s.end > p.file.Size(): // The library reports the damage.
		case last >= 0 && s.start-merged[last].end <= maxGap:
			merged[last].end = max(merged[last].end, s.end)
		default:
			merged = append(merged, s)
		}
	}
	pieces, failures := parallel.Try(readAhead, merged, func(s span) ([]byte, error) {
		piece := make([]byte, s.end-s.start)
		_, err := io.ReadFull(io.NewSectionReader(p.file, s.start, s.end-s.start), piece)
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
		if s.start <= offset && offset+int64(len(into)) <= s.end {
			return copy(into, p.pieces[i][offset-s.start:]), nil
		}
	}
	return p.file.ReadAt(into, offset)
}
