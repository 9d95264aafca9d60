package datafile

import (
	"bytes"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// correctRowCount goes by the row groups, as other readers do. Some writers left the total at 0.
func (f *Footer) correctRowCount() {
	var rows int64
	for _, group := range f.RowGroups {
		rows += min(group.NumRows, math.MaxInt64-rows)
	}
	if rows == f.NumRows {
		return
	}
	f.NumRows = rows
	for leaf := range f.Leaves {
		f.note(leaf, inFooter)
	}
}

// dropDoubtfulStatistics leaves only those by which rows can be skipped, all in today's fields.
func (f *Footer) dropDoubtfulStatistics() {
	writer := metadata.NewAppVersion(f.GetCreatedBy())
	for leaf := range f.Leaves {
		order := f.orderOf(leaf, writer)
		for _, group := range f.RowGroups {
			chunk := group.Columns[leaf]
			if chunk.MetaData.Statistics == nil {
				continue
			}
			stats, needs := chunk.MetaData.Statistics, typeOrder
			if stats.MinValue == nil && stats.MaxValue == nil {
				stats.MinValue, stats.MaxValue, needs = stats.Min, stats.Max, signedOrder
			}
			if bytes.Equal(stats.MinValue, stats.MaxValue) {
				needs = noOrder
			}
			if order < needs && (stats.MinValue != nil || stats.MaxValue != nil) {
				stats.Min, stats.Max, stats.MinValue, stats.MaxValue, chunk.ColumnIndexOffset, chunk.ColumnIndexLength = nil, nil, nil, nil, nil, nil
				f.note(leaf, inFooter)
			}
			if nulls := stats.GetNullCount(); nulls < 0 || nulls > chunk.MetaData.NumValues {
				stats.NullCount = nil
				f.note(leaf, inFooter)
			}
		}
	}
	for _, order := range f.ColumnOrders {
		if order.CountSetFieldsColumnOrder() != 1 {
			f.ColumnOrders = nil // It could not be encoded again.
		}
	}
}

// order says how far a writer's minimum and maximum of a column can be trusted. Each includes those before it.
type order int

const (
	// corrupt bounds may have been overwritten in the writer's memory (PARQUET-251).
	corrupt order = iota
	// noOrder leaves those of a chunk whose values are all the same.
	noOrder
	// typeOrder is the one that today's fields have.
	typeOrder
	// signedOrder is that of the older fields too, in which all values were compared as signed numbers or bytes.
	signedOrder
)

func (f *Footer) orderOf(leaf int, writer *metadata.AppVersion) order {
	column := f.Describe(leaf)
	if column == nil {
		return corrupt
	}
	physical, sorted := column.PhysicalType(), column.SortOrder()
	isBytes := physical == parquet.Types.ByteArray || physical == parquet.Types.FixedLenByteArray
	hasUnknownOrder := leaf < len(f.ColumnOrders) && f.ColumnOrders[leaf].CountSetFieldsColumnOrder() != 1
	switch {
	case isBytes && writer.LessThan(firstSoundBytesBounds):
		return corrupt
	case sorted == schema.SortUNKNOWN, hasUnknownOrder, !writer.HasCorrectStatistics(physical, column.LogicalType(), metadata.EncodedStatistics{}, sorted):
		return noOrder
	case isBytes, sorted != schema.SortSIGNED:
		return typeOrder
	}
	return signedOrder
}

var firstSoundBytesBounds = metadata.NewAppVersionExplicit("parquet-mr", 1, 8, 0)
