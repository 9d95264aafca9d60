package excerpt

import (
	"context"
	"errors"
	"os"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"tarn/internal/engine/query/cache"
	"tarn/internal/formats/datafile"
	"tarn/internal/ground/storage"
)

// longestNote is kept in an excerpt's footer. Longer ones are writers' own copies of the schema.
const longestNote = 256

// Excerpt is a Parquet file yet to be written, with some columns and some neighbouring row
// groups of another.
type Excerpt struct {
	Original *cache.File
	// FirstRow is the position of its first row in the original.
	FirstRow int64
	// Blank, unless it is nil, has the positions in the original of rows that are not wanted,
	// and may have nulls in place of their values. They must not be read.
	Blank *roaring64.Bitmap
	// Rows is 0 for a file whose footer has not been read.
	Rows, Size int64

	// pieces are nil for all of the original.
	pieces []piece
}

// Whole returns the excerpt that is all of a file, whatever that holds.
func Whole(file *cache.File) Excerpt { return Excerpt{Original: file, Size: file.Size} }

// piece is a span of the original, or else bytes of the excerpt's own.
type piece struct {
	storage.Span
	own []byte
}

func (p piece) size() int64 { return p.Len() + int64(len(p.own)) }

func (e *Excerpt) add(pieces ...piece) {
	for _, next := range pieces {
		last := len(e.pieces) - 1
		switch {
		case next.size() == 0:
		case last >= 0 && next.own == nil && e.pieces[last].End == next.Start:
			e.pieces[last].End = next.End
		default:
			e.pieces = append(e.pieces, next)
		}
		e.Size += next.size()
	}
}

// Write makes the file.
func (e Excerpt) Write(ctx context.Context, path string) (err error) {
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	if e.pieces == nil {
		return e.Original.CopyWhole(ctx, to)
	}
	var ranges []cache.Range
	var offset int64
	for _, p := range e.pieces {
		if p.own == nil {
			ranges = append(ranges, cache.Range{Span: p.Span, To: offset})
		} else if _, err := to.WriteAt(p.own, offset); err != nil {
			return err
		}
		offset += p.size()
	}
	return e.Original.Copy(ctx, ranges, to)
}

// layOut places the wanted chunks of some groups, and a footer that has nothing else.
func (p *planner) layOut(ctx context.Context, groups []group) (Excerpt, error) {
	e := Excerpt{Original: p.file, FirstRow: groups[0].rows.start}
	e.add(piece{own: []byte(datafile.Magic)})
	footer := p.emptyFooter()
	for _, g := range groups {
		// Its offsets, sizes and sort order would no longer hold, and DuckDB needs none of them.
		kept := *p.RowGroups[g.number]
		kept.Columns, kept.SortingColumns, kept.FileOffset, kept.TotalCompressedSize, kept.Ordinal = nil, nil, nil, nil, nil
		for _, c := range p.columns {
			for leaf := range c.Leaves.All() {
				chunk, pages := *p.RowGroups[g.number].Columns[leaf], *p.RowGroups[g.number].Columns[leaf].MetaData
				at := p.placeChunk(&e, g, leaf, isFlat(c))
				pages.DictionaryPageOffset, pages.DataPageOffset, pages.TotalCompressedSize = at.dictionary, at.data, at.size
				if at.trimmed {
					pages.Statistics = nil // There are more nulls now.
				}
				// Page indexes and Bloom filters are left behind.
				pages.IndexPageOffset, pages.BloomFilterOffset, pages.BloomFilterLength, pages.EncodingStats, pages.SizeStatistics = nil, nil, nil, nil, nil
				chunk.ColumnIndexOffset, chunk.ColumnIndexLength, chunk.OffsetIndexOffset, chunk.OffsetIndexLength = nil, nil, nil, nil
				chunk.MetaData, chunk.FileOffset = &pages, 0
				kept.Columns = append(kept.Columns, &chunk)
			}
		}
		footer.RowGroups = append(footer.RowGroups, &kept)
		footer.NumRows += kept.NumRows
		e.Rows += g.wanted.len()
		e.blankOutside(g)
	}
	ending, err := footer.Encode(ctx)
	e.add(piece{own: ending})
	return e, err
}

// emptyFooter has the wanted columns, and no rows.
func (p *planner) emptyFooter() *datafile.Footer {
	original := p.FileMetaData.FileMetaData
	footer, root := *original, *original.Schema[0]
	footer.Schema, footer.ColumnOrders, footer.RowGroups, footer.KeyValueMetadata, footer.NumRows = nil, nil, nil, nil, 0
	root.NumChildren = new(int32(len(p.columns)))
	footer.Schema = append(footer.Schema, &root)
	for _, c := range p.columns {
		footer.Schema = append(footer.Schema, original.Schema[c.Elements.Start:c.Elements.End]...)
		if len(original.ColumnOrders) == len(p.Leaves) {
			footer.ColumnOrders = append(footer.ColumnOrders, original.ColumnOrders[c.Leaves.Start:][:c.Leaves.Len()]...)
		}
	}
	for _, note := range original.KeyValueMetadata {
		if len(note.GetValue()) <= longestNote {
			footer.KeyValueMetadata = append(footer.KeyValueMetadata, note)
		}
	}
	return &datafile.Footer{FileMetaData: metadata.FileMetaData{FileMetaData: &footer}}
}

// placement is where a chunk lies in an excerpt.
type placement struct {
	// dictionary is nil if there is none.
	dictionary *int64
	data, size int64
	trimmed    bool
}

func (f footer) placeChunk(e *Excerpt, g group, leaf int, mayTrim bool) (at placement) {
	original, start := f.Chunk(g.number, leaf), e.Size
	dictionary := storage.Span{Start: original.Start, End: min(f.RowGroups[g.number].Columns[leaf].MetaData.DataPageOffset, original.End)}
	data := []piece{{Span: storage.Span{Start: dictionary.End, End: original.End}}}
	if needed, trimmed, ok := f.trimmedChunk(g, leaf); ok && mayTrim {
		dictionary, data, at.trimmed = needed, trimmed, true
	}
	if dictionary.Len() > 0 {
		at.dictionary = &start
	}
	e.add(piece{Span: dictionary})
	at.data = e.Size
	e.add(data...)
	at.size = e.Size - start
	return at
}

// blankOutside marks the rows of a group that are not wanted, if it may have lost pages.
func (e *Excerpt) blankOutside(g group) {
	if len(g.indexes) == 0 || g.wanted.len() == g.rows.len() {
		return
	}
	if e.Blank == nil {
		e.Blank = roaring64.New()
	}
	e.Blank.AddRange(uint64(g.rows.start), uint64(g.rows.start+g.wanted.start))
	e.Blank.AddRange(uint64(g.rows.start+g.wanted.end), uint64(g.rows.end))
}
