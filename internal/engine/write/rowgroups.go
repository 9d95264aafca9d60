package write

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/engine/query"
	"tarn/internal/formats/datafile"
)

// ownFileKey marks a footer that Tarn wrote. Its statistics can be trusted, and
// it refers to nothing outside the row groups.
const ownFileKey = "tarn.layout"

// rowGroups are some or all of those of a Parquet file on disk.
type rowGroups struct {
	path   string
	footer *metadata.FileMetaData
	// trims is true if a copy is to leave out the padding of short pages.
	trims bool
}

// readRowGroups takes a footer as it is stored, since a splice keeps the writer's name and its ways.
func readRowGroups(path string) (groups rowGroups, err error) {
	err = datafile.CatchPanic(func() error {
		reader, err := file.OpenParquetFile(path, false)
		if err != nil {
			return err
		}
		groups = rowGroups{path: path, footer: reader.MetaData()}
		return reader.Close()
	})
	return groups, err
}

func (g rowGroups) only(groups []int) (rowGroups, error) {
	footer, err := g.footer.Subset(groups)
	return rowGroups{path: g.path, footer: footer}, err
}

// isOwn reports whether Tarn wrote the file. Some tools keep the marks of one that they rewrite.
func (g rowGroups) isOwn() bool {
	return g.footer.KeyValueMetadata().FindValue(ownFileKey) != nil && strings.HasPrefix(g.footer.GetCreatedBy(), "DuckDB")
}

// leaves gives the position of each column, by indexedColumn.key.
func (g rowGroups) leaves() map[string]int {
	leaves := map[string]int{}
	for i := range g.footer.NumColumns() {
		leaves[indexedColumn{physical: schema.ColumnPathFromNode(g.footer.Schema.Column(i).SchemaNode())}.key()] = i
	}
	return leaves
}

// joins reports whether one footer can stand for the row groups of both files. Readers
// go by the writer's name and notes to pick a calendar, and to trust statistics.
func (g rowGroups) joins(other rowGroups) bool {
	a, b := g.footer.FileMetaData, other.footer.FileMetaData
	return a.Version == b.Version && a.GetCreatedBy() == b.GetCreatedBy() && reflect.DeepEqual(a.Schema, b.Schema) &&
		reflect.DeepEqual(a.KeyValueMetadata, b.KeyValueMetadata) && reflect.DeepEqual(a.ColumnOrders, b.ColumnOrders)
}

// splitFile is a Parquet file whose row groups are intact or, having lost rows, broken.
type splitFile struct {
	intact rowGroups
	// broken holds a condition on query.PositionColumn for each other group.
	broken []string
}

// splitOwnFile reports whether Tarn wrote a file and at least half of its rows are
// in intact groups. Any damage is left for a rewrite to report.
func splitOwnFile(path string, deleted *roaring64.Bitmap) (s splitFile, ok bool) {
	whole, err := readRowGroups(path)
	if err != nil || !whole.isOwn() {
		return s, false
	}
	var intact []int
	var start uint64
	for i, group := range whole.footer.RowGroups {
		end := start + uint64(group.NumRows)
		rows := deleted.Iterator()
		rows.AdvanceIfNeeded(start)
		if rows.HasNext() && rows.Next() < end {
			s.broken = append(s.broken, fmt.Sprintf("%s BETWEEN %d AND %d", query.PositionColumn, start, end-1))
		} else {
			intact = append(intact, i)
		}
		start = end
	}
	s.intact, err = whole.only(intact)
	return s, err == nil && len(s.broken) > 0 && 2*s.intact.footer.NumRows >= whole.footer.NumRows
}

// splice makes a file of row groups that join, without decoding them. It uses up their footers.
func splice(path string, parts ...rowGroups) (written query.Written, err error) {
	joined, err := parts[0].footer.Subset(nil)
	if err != nil {
		return written, err
	}
	to, err := os.Create(path)
	if err != nil {
		return written, err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	if _, err := to.WriteString(datafile.Magic); err != nil {
		return written, err
	}
	size := int64(len(datafile.Magic))
	for _, part := range parts {
		if size, err = part.copyTo(to, size); err != nil {
			return written, err
		}
		if err := joined.AppendRowGroups(part.footer); err != nil {
			return written, err
		}
	}
	length, err := joined.WriteTo(to, nil)
	if err != nil {
		return written, err
	}
	n, err := to.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(length)), datafile.Magic...))
	return query.Written{Path: path, Rows: joined.NumRows, Size: size + length + int64(n)}, err
}

// spliceOver replaces a new file by a splice of its own row groups.
func spliceOver(file *query.Written, groups rowGroups) error {
	spliced, err := splice(file.Path+".spliced", groups)
	if err != nil {
		return err
	}
	file.Size = spliced.Size
	return os.Rename(spliced.Path, file.Path)
}

// copyTo appends the pages to a file of some size, points the footer at them, and
// returns the new size. Page indexes and Bloom filters are left behind.
func (g rowGroups) copyTo(to *os.File, size int64) (int64, error) {
	from, err := os.Open(g.path)
	if err != nil {
		return 0, err
	}
	defer from.Close()
	for _, group := range g.footer.RowGroups {
		group.FileOffset, group.Ordinal = new(size), nil
		for i, chunk := range group.Columns {
			pages := chunk.MetaData
			start := datafile.ChunkSpan(pages).Start
			pages.DictionaryPageOffset = nil
			if start < pages.DataPageOffset {
				pages.DictionaryPageOffset = new(size)
			}
			pages.DataPageOffset += size - start
			pages.IndexPageOffset, pages.BloomFilterOffset, pages.BloomFilterLength = nil, nil, nil
			chunk.FileOffset, chunk.ColumnIndexOffset, chunk.ColumnIndexLength, chunk.OffsetIndexOffset, chunk.OffsetIndexLength = 0, nil, nil, nil, nil
			if _, err := from.Seek(start, io.SeekStart); err != nil {
				return 0, err
			}
			var content io.Reader = from
			if g.trims && mayHaveShortPage(pages.NumValues, pages.TotalUncompressedSize) {
				trimmed, saved, err := trimChunk(io.LimitReader(from, pages.TotalCompressedSize), g.footer.Schema.Column(i), compress.Compression(pages.Codec))
				if err != nil {
					return 0, err
				}
				content = bytes.NewReader(trimmed)
				pages.TotalCompressedSize = int64(len(trimmed))
				pages.TotalUncompressedSize -= saved
				group.TotalByteSize -= saved
			}
			if _, err := io.CopyN(to, content, pages.TotalCompressedSize); err != nil {
				return 0, err
			}
			size += pages.TotalCompressedSize
		}
		group.TotalCompressedSize = new(size - *group.FileOffset)
	}
	return size, nil
}
