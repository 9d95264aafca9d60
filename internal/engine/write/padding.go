package write

import (
	"context"
	"encoding/binary"
	"io"
	"math/bits"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/engine/query"
	"tarn/internal/ground/parallel"
)

// DuckDB pads the last bit-packed run of a page to 256 values. Spark 3.5 refuses a file
// with a run that is longer than its page, so the padding of short pages is cut off.
const (
	paddedRun = 256
	// pageLimit is the size at which DuckDB starts another page, which may then be short.
	pageLimit = 100 << 20
)

func mayHaveShortPage(values, bytes int64) bool { return values < paddedRun || bytes >= pageLimit }

// trimPadding rewrites those of DuckDB's new files that may have a short page.
func trimPadding(ctx context.Context, files []query.Written) error {
	return parallel.For(ctx, runtime.GOMAXPROCS(0), len(files), func(_ context.Context, i int) error {
		groups, err := readRowGroups(files[i].Path)
		if err == nil && groups.mayHaveShortPage() {
			groups.trims = true
			err = spliceOver(&files[i], groups)
		}
		return diskFailure(err)
	})
}

func (g rowGroups) mayHaveShortPage() bool {
	for _, group := range g.footer.RowGroups {
		for _, chunk := range group.Columns {
			if mayHaveShortPage(chunk.MetaData.NumValues, chunk.MetaData.TotalUncompressedSize) {
				return true
			}
		}
	}
	return false
}

// trimChunk returns a column chunk without the padding, and how much less it then
// decompresses to. Only data pages change, so a dictionary stays where it is.
func trimChunk(from io.Reader, column *schema.Column, compression compress.Compression) (trimmed []byte, saved int64, err error) {
	codec, err := compress.GetCodec(compression)
	if err != nil {
		return nil, 0, err
	}
	chunk, err := io.ReadAll(from)
	if err != nil {
		return nil, 0, err
	}
	for len(chunk) > 0 {
		header, err := readPageHeader(chunk)
		if err != nil {
			return nil, 0, err
		}
		stored := chunk[:header.length+header.compressedSize]
		chunk = chunk[len(stored):]
		if !header.isData || header.values >= paddedRun {
			trimmed = append(trimmed, stored...)
			continue
		}
		page, err := compress.Decode(codec, make([]byte, header.size), stored[header.length:])
		if err != nil {
			return nil, 0, err
		}
		page = trimPage(page, header, column)
		if len(page) == header.size {
			trimmed = append(trimmed, stored...)
			continue
		}
		compressed := codec.Encode(make([]byte, codec.CompressBound(int64(len(page)))), page)
		resized := header.resized(len(page), len(compressed))
		trimmed = append(append(trimmed, resized...), compressed...)
		saved += int64(header.length + header.size - len(resized) - len(page))
	}
	return trimmed, saved, nil
}

// trimPage trims the runs of a page's levels, and of its positions in a dictionary.
func trimPage(page []byte, header pageHeader, column *schema.Column) []byte {
	var trimmed []byte
	for _, maxLevel := range []int16{column.MaxRepetitionLevel(), column.MaxDefinitionLevel()} {
		if maxLevel == 0 {
			continue
		}
		end := 4 + binary.LittleEndian.Uint32(page)
		levels := trimRuns(page[4:end], bits.Len(uint(maxLevel)), header.values)
		trimmed = binary.LittleEndian.AppendUint32(trimmed, uint32(len(levels)))
		trimmed = append(trimmed, levels...)
		page = page[end:]
	}
	hasDictionary := header.encoding == parquet.Encodings.RLEDict || header.encoding == parquet.Encodings.PlainDict
	if !hasDictionary || len(page) == 0 {
		return append(trimmed, page...)
	}
	width := page[0]
	return slices.Concat(trimmed, []byte{width}, trimRuns(page[1:], int(width), header.values))
}

// trimRuns keeps as many groups of eight in Parquet's RLE encoding as so many values need.
func trimRuns(runs []byte, width, values int) []byte {
	var trimmed []byte
	for len(runs) > 0 && values > 0 {
		header, n := binary.Uvarint(runs)
		count, isPacked := int(header>>1), header&1 == 1
		if !isPacked {
			end := n + (width+7)/8
			trimmed = append(trimmed, runs[:end]...)
			runs, values = runs[end:], values-count
			continue
		}
		groups := min(count, (values+7)/8)
		trimmed = binary.AppendUvarint(trimmed, uint64(groups)<<1|1)
		trimmed = append(trimmed, runs[n:n+groups*width]...)
		runs, values = runs[n+count*width:], values-8*groups
	}
	return trimmed
}
