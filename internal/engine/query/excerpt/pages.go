package excerpt

import (
	"context"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"tarn/internal/formats/table"
	"tarn/internal/ground/storage"
)

const (
	// smallestTrimmed is about what arrives in the time that it takes to ask for page indexes.
	smallestTrimmed = 1 << 20
	// maxIndexBytes bounds those, as they are decoded outside of any statement's memory limit.
	maxIndexBytes = 16 << 20
)

// page is a data page, and the rows of its group that it holds.
type page struct {
	storage.Span
	rows rowRange
}

// pageIndex is what a file says of the pages in one chunk.
type pageIndex struct {
	pages []page
	// statistics are nil unless a filter looks at them.
	statistics metadata.ColumnIndex
}

// pageOf returns the position of the page that holds a row.
func (x pageIndex) pageOf(row int64) int {
	return sort.Search(len(x.pages), func(i int) bool { return x.pages[i].rows.end > row })
}

// loadPageIndexes reads those of the groups' chunks that may have pages to spare.
func (p *planner) loadPageIndexes(ctx context.Context, groups []group) error {
	var spans []storage.Span
	var decoders []func(encoded []byte)
	var bytes int64
	request := func(offset int64, length int32, decode func([]byte)) {
		span := storage.Span{Start: offset, End: offset + int64(length)}
		if length > 0 && (storage.Span{End: p.file.Size}).Covers(span) && bytes+span.Len() <= maxIndexBytes {
			spans, decoders = append(spans, span), append(decoders, decode)
			bytes += span.Len()
		}
	}
	leaves := p.pagedLeaves()
	for _, g := range groups {
		for _, leaf := range leaves {
			chunk, index := p.RowGroups[g.number].Columns[leaf], new(pageIndex)
			g.indexes[leaf] = index
			request(chunk.GetOffsetIndexOffset(), chunk.GetOffsetIndexLength(), func(encoded []byte) {
				index.pages = p.decodePages(g.number, leaf, encoded)
			})
			if stored := p.filteredAt(leaf); stored != nil {
				request(chunk.GetColumnIndexOffset(), chunk.GetColumnIndexLength(), func(encoded []byte) {
					index.statistics = metadata.NewColumnIndex(stored, encoded, nil, nil)
				})
			}
		}
	}
	contents, err := p.file.Read(ctx, spans...)
	for i, encoded := range contents {
		decoders[i](encoded)
	}
	return err
}

// pagedLeaves returns those that can be trimmed, and those that say which rows are spare.
func (p *planner) pagedLeaves() (leaves []int) {
	for _, c := range p.columns {
		for leaf := range c.Leaves.All() {
			if isFlat(c) || p.filteredAt(leaf) != nil {
				leaves = append(leaves, leaf)
			}
		}
	}
	return leaves
}

// decodePages returns nil unless an offset index has its chunk's bytes and rows in order.
func (f footer) decodePages(group, leaf int, encoded []byte) (pages []page) {
	rest, rows := f.Chunk(group, leaf), f.RowGroups[group].NumRows
	for i, at := range metadata.NewOffsetIndex(encoded, nil, nil).GetPageLocations() {
		next := page{storage.Span{Start: at.Offset, End: at.Offset + int64(at.CompressedPageSize)}, rowRange{at.FirstRowIndex, rows}}
		if !rest.Covers(next.Span) || next.rows.start >= rows || i == 0 && next.rows.start != 0 {
			return nil
		}
		if i > 0 {
			last := &pages[i-1]
			if next.Start != last.End || next.rows.start <= last.rows.start {
				return nil
			}
			last.rows.end = next.rows.start
		}
		pages = append(pages, next)
		rest.Start = next.End
	}
	if rest.Len() > 0 {
		return nil
	}
	return pages
}

// narrow leaves out a group's first and last rows, as far as their pages' statistics rule them out.
func (p *planner) narrow(g group) rowRange {
	// Between two cuts, each of the filter's columns stays in one page.
	cuts := []int64{g.wanted.start, g.wanted.end}
	for _, c := range p.filtered {
		for _, page := range g.index(c.leaf).pages {
			cuts = append(cuts, min(page.rows.start, g.wanted.end))
		}
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	mayMatch := func(row int64) bool {
		return p.want.Filter.MayMatch(p.statistics(func(c filtered) table.Bounds { return p.pageBounds(g, c, row) }))
	}
	for len(cuts) > 1 && !mayMatch(cuts[0]) {
		cuts = cuts[1:]
	}
	for len(cuts) > 1 && !mayMatch(cuts[len(cuts)-2]) {
		cuts = cuts[:len(cuts)-1]
	}
	return rowRange{cuts[0], cuts[len(cuts)-1]}
}

// pageBounds returns those of the page that holds a row, or else of the whole group.
func (f footer) pageBounds(g group, c filtered, row int64) table.Bounds {
	index := g.index(c.leaf)
	if index.statistics == nil || len(index.statistics.GetNullPages()) != len(index.pages) || len(index.pages) == 0 {
		return f.groupBounds(g.number, c)
	}
	i, stats := index.pageOf(row), index.statistics
	var nulls *int64
	if stats.IsSetNullCounts() {
		nulls = &stats.GetNullCounts()[i]
	}
	// A page of nulls has no bounds. Some writers mark all pages so, so only the count is believed.
	if stats.GetNullPages()[i] {
		return c.bounds(nil, nil, nulls, index.pages[i].rows.len())
	}
	return c.bounds(stats.GetMinValues()[i], stats.GetMaxValues()[i], nulls, index.pages[i].rows.len())
}

// trimmedChunk returns the dictionary and the pages that hold a group's wanted rows, with
// pages of nulls in place of the others. That keeps the rows of all columns in step.
func (f footer) trimmedChunk(g group, leaf int) (dictionary storage.Span, pages []piece, ok bool) {
	index := g.index(leaf)
	first, last := index.pageOf(g.wanted.start), index.pageOf(g.wanted.end-1)
	if len(index.pages) == 0 || first == 0 && last == len(index.pages)-1 {
		return dictionary, nil, false
	}
	if first < f.dictionaryEncodedPages(g.number, leaf, len(index.pages)) {
		dictionary = storage.Span{Start: f.Chunk(g.number, leaf).Start, End: index.pages[0].Start}
	}
	return dictionary, []piece{
		{own: nullPage(index.pages[first].rows.start)},
		{Span: storage.Span{Start: index.pages[first].Start, End: index.pages[last].End}},
		{own: nullPage(f.RowGroups[g.number].NumRows - index.pages[last].rows.end)},
	}, true
}

// dictionaryEncodedPages returns how many of a chunk's pages need its dictionary. They are the
// first ones, as a writer gives up on a dictionary when that has grown too large.
func (f footer) dictionaryEncodedPages(group, leaf, pages int) int {
	const dictionaryPage = 2 // in Parquet's PageType
	counted, encoded := 0, 0
	for _, kind := range f.RowGroups[group].Columns[leaf].MetaData.EncodingStats {
		if kind.PageType == dictionaryPage {
			continue
		}
		counted += int(kind.Count)
		if encoding := parquet.Encoding(kind.Encoding); encoding == parquet.Encodings.RLEDict || encoding == parquet.Encodings.PlainDict {
			encoded += int(kind.Count)
		}
	}
	if counted != pages {
		return pages
	}
	return encoded
}

// nullPage returns a data page with so many nulls of a flat column, or nothing for none. It
// is of version 2, which needs no compression whatever the chunk's codec is.
func nullPage(rows int64) []byte {
	if rows == 0 {
		return nil
	}
	// In Thrift's compact protocol, a field starts with the step from the last id, and its type.
	const nextNumber, nextFalse, fifthNextStruct, stop = 0x15, 0x12, 0x5c, 0
	const dataPageV2, plainEncoding = 3, 0
	numbers := func(values ...int64) (encoded []byte) {
		for _, value := range values {
			encoded = binary.AppendVarint(append(encoded, nextNumber), value)
		}
		return encoded
	}
	// One run of the definition level 0.
	levels := append(binary.AppendUvarint(nil, uint64(rows)<<1), 0)
	size := int64(len(levels))
	return slices.Concat(
		numbers(dataPageV2, size, size), []byte{fifthNextStruct},
		// Values, nulls, rows, the encoding, the bytes of each kind of level, and "is compressed"
		numbers(rows, rows, rows, plainEncoding, size, 0), []byte{nextFalse, stop, stop},
		levels)
}
