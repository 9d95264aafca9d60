package verify

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// Columns are read one by one, as arrow-go would refuse to put some sound files' rows together.

const batchRows = 4096

// decodesInFull reports whether each column has as many rows as its row group.
func decodesInFull(reader *file.Reader) bool { return allChunksPass(reader, false) }

// keepsItsBounds also asks that each number lies within the bounds that the footer gives for
// its column. Overwritten numbers often decode, but seldom do that.
func keepsItsBounds(reader *file.Reader) bool { return allChunksPass(reader, true) }

func allChunksPass(reader *file.Reader, bounded bool) bool {
	for g := range reader.NumRowGroups() {
		group := reader.RowGroup(g)
		for column := range group.NumColumns() {
			if group.NumRows() > 0 && countRows(group, column, bounded) != group.NumRows() {
				return false
			}
		}
	}
	return true
}

// failed is no chunk's count of rows.
const failed = -1

func countRows(group *file.RowGroupReader, column int, bounded bool) int64 {
	values, err := group.Column(column)
	if err != nil {
		return failed
	}
	defer values.Close()
	var statistics metadata.TypedStatistics
	if chunk, err := group.MetaData().ColumnChunk(column); err == nil && bounded && values.Descriptor().SortOrder() == schema.SortSIGNED {
		statistics, _ = chunk.Statistics()
	}
	switch values := values.(type) {
	case *file.Int32ColumnChunkReader:
		return countPassing(values, within[int32](statistics))
	case *file.Int64ColumnChunkReader:
		return countPassing(values, within[int64](statistics))
	case *file.Float32ColumnChunkReader:
		return countPassing(values, within[float32](statistics))
	case *file.Float64ColumnChunkReader:
		return countPassing(values, within[float64](statistics))
	case *file.BooleanColumnChunkReader:
		return countPassing(values, anyValue[bool])
	case *file.Int96ColumnChunkReader:
		return countPassing(values, anyValue[parquet.Int96])
	case *file.ByteArrayColumnChunkReader:
		return countPassing(values, anyValue[parquet.ByteArray])
	}
	return countPassing(values.(*file.FixedLenByteArrayColumnChunkReader), anyValue[parquet.FixedLenByteArray])
}

func anyValue[T any](T) bool { return true }

// within lets NaN pass, as bounds leave it out. The statistics may be nil.
func within[T cmp.Ordered](statistics metadata.TypedStatistics) func(T) bool {
	bounds, ok := statistics.(interface {
		Min() T
		Max() T
	})
	if !ok || !statistics.HasMinMax() {
		return anyValue[T]
	}
	least, greatest := bounds.Min(), bounds.Max()
	return func(value T) bool { return !(value < least || value > greatest) } //nolint:staticcheck // The opposite tests would fail NaN.
}

type columnReader[T any] interface {
	HasNext() bool
	Err() error
	ReadBatch(size int64, values []T, definitions, repetitions []int16) (levels int64, read int, err error)
}

func countPassing[T any](column columnReader[T], passes func(T) bool) (rows int64) {
	values, definitions, repetitions := make([]T, batchRows), make([]int16, batchRows), make([]int16, batchRows)
	for column.HasNext() {
		levels, read, err := column.ReadBatch(batchRows, values, definitions, repetitions)
		if err != nil || levels == 0 || slices.ContainsFunc(values[:read], func(value T) bool { return !passes(value) }) {
			return failed
		}
		for _, level := range repetitions[:levels] {
			if level == 0 {
				rows++
			}
		}
	}
	if column.Err() != nil {
		return failed
	}
	return rows
}
