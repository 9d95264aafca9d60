package datafile

import (
	"github.com/apache/arrow-go/v18/parquet/compress"

	"tarn/internal/ground/storage"
)

// ChunkMetadata is what a Parquet footer says of a column chunk.
type ChunkMetadata interface {
	GetDictionaryPageOffset() int64
	GetDataPageOffset() int64
	GetTotalCompressedSize() int64
}

// ChunkSpan returns where a column chunk is in its file.
func ChunkSpan(pages ChunkMetadata) storage.Span {
	start := pages.GetDataPageOffset()
	// Some writers give 0 where there is no dictionary.
	if dictionary := pages.GetDictionaryPageOffset(); 0 < dictionary && dictionary < start {
		start = dictionary
	}
	return storage.Span{Start: start, End: start + pages.GetTotalCompressedSize()}
}

// Chunk returns where the pages of a leaf are in a row group.
func (f *Footer) Chunk(group, leaf int) storage.Span {
	return ChunkSpan(f.RowGroups[group].Columns[leaf].MetaData)
}

// checkChunks sees that each row group has one for each leaf, and notes those that DuckDB cannot decompress.
func (f *Footer) checkChunks() error {
	for _, group := range f.RowGroups {
		if len(group.Columns) != len(f.Leaves) || group.NumRows < 0 {
			return damaged("a row group does not fit the schema")
		}
		for leaf, chunk := range group.Columns {
			if chunk.MetaData == nil {
				return damaged("a column chunk has no metadata")
			}
			if codec := compress.Compression(chunk.MetaData.Codec); codec == compress.Codecs.Lz4 || codec == compress.Codecs.Lzo {
				f.note(leaf, inPages)
			}
		}
	}
	return nil
}
