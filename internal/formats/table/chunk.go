package table

import "tarn/internal/ground/storage"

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
