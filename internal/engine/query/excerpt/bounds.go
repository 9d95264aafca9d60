package excerpt

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/formats/datafile"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

// filtered is a leaf of the file that a filter looks at.
type filtered struct {
	leaf   int
	stored *schema.Column
	column *table.Column
}

// findFiltered returns the leaves for those of a filter's columns that the file has.
func (f footer) findFiltered(want Want) map[*table.Column]filtered {
	found := map[*table.Column]filtered{}
	for _, c := range want.Filter.DataColumns() {
		if leaf, ok := f.findLeaf(c, want.Mapping); ok && f.Describe(leaf) != nil {
			found[c] = filtered{leaf, f.Describe(leaf), c}
		}
	}
	return found
}

// groupBounds reads a chunk's statistics.
func (f footer) groupBounds(group int, c filtered) table.Bounds {
	stats := f.RowGroups[group].Columns[c.leaf].MetaData.Statistics
	if stats == nil {
		return table.Bounds{}
	}
	return c.bounds(stats.MinValue, stats.MaxValue, stats.NullCount, f.RowGroups[group].NumRows)
}

// bounds decodes the statistics of so many rows. Any of them may be nil.
func (c filtered) bounds(low, high []byte, nulls *int64, rows int64) (b table.Bounds) {
	// Writers differ on whether a null struct counts among the nulls of its fields.
	if nulls != nil && len(c.column.Path) == 1 {
		b.NoNulls, b.OnlyNulls = *nulls == 0, *nulls == rows
	}
	if low == nil || high == nil {
		return b
	}
	kind := c.column.Field.Type.Kind
	b.MayHaveNaN = kind == types.Float || kind == types.Double
	// One bound that makes no sense casts doubt on the other.
	if lowest, highest := c.value(low, -1), c.value(high, +1); lowest != nil && highest != nil {
		b.Low, b.High = lowest, highest
	}
	return b
}

// value decodes the bound in a direction as a table.Predicate has values, or returns nil. Of
// a column that a scan would have to convert in a way that may round, it knows nothing.
func (c filtered) value(encoded []byte, direction int) any {
	wanted, physical := c.column.Field.Type, c.stored.PhysicalType()
	number, isInteger := integer(encoded, physical)
	isKind := func(kinds ...types.Kind) bool { return slices.Contains(kinds, wanted.Kind) }
	switch logical := c.stored.LogicalType().(type) {
	case schema.StringLogicalType:
		if isKind(types.String) {
			return string(encoded)
		}
	case schema.DateLogicalType:
		if isInteger && isKind(types.Date) {
			return modern(time.Unix(number*secondsPerDay, 0))
		}
	case schema.TimestampLogicalType:
		since := map[schema.TimeUnitType]func(int64) time.Time{schema.TimeUnitMillis: time.UnixMilli, schema.TimeUnitMicros: time.UnixMicro}[logical.TimeUnit()]
		if isInteger && since != nil && isKind(types.Timestamp, types.TimestampNTZ) {
			return modern(since(number))
		}
	case schema.DecimalLogicalType:
		if isKind(types.Decimal) && int(logical.Scale()) <= wanted.Scale {
			return decimal(encoded, physical, int64(logical.Scale()))
		}
	case schema.NoLogicalType, schema.IntLogicalType:
		switch {
		case isInteger && c.stored.SortOrder() == schema.SortSIGNED && isKind(types.Byte, types.Short, types.Integer, types.Long):
			return number
		case physical == parquet.Types.Boolean && len(encoded) == 1 && isKind(types.Boolean):
			return encoded[0] != 0
		case physical == parquet.Types.Double && len(encoded) == 8 && isKind(types.Double):
			return notNaN(math.Float64frombits(binary.LittleEndian.Uint64(encoded)))
		case physical == parquet.Types.Float && len(encoded) == 4 && isKind(types.Float, types.Double):
			// A constant may have been given with a double's digits.
			bound := math.Float32frombits(binary.LittleEndian.Uint32(encoded))
			return notNaN(float64(math.Nextafter32(bound, float32(math.Inf(direction)))))
		}
	}
	return nil
}

const secondsPerDay = 24 * 60 * 60

func integer(encoded []byte, physical parquet.Type) (number int64, ok bool) {
	switch {
	case physical == parquet.Types.Int32 && len(encoded) == 4:
		return int64(int32(binary.LittleEndian.Uint32(encoded))), true
	case physical == parquet.Types.Int64 && len(encoded) == 8:
		return int64(binary.LittleEndian.Uint64(encoded)), true
	}
	return 0, false
}

// modern returns nil for a time whose meaning may depend on the writer's calendar.
func modern(at time.Time) any {
	if at.Before(datafile.ZonesSince) {
		return nil
	}
	return at.UTC()
}

func notNaN(number float64) any {
	if math.IsNaN(number) {
		return nil
	}
	return number
}

func decimal(encoded []byte, physical parquet.Type, scale int64) any {
	unscaled := new(big.Int)
	if number, ok := integer(encoded, physical); ok {
		unscaled.SetInt64(number)
	} else if physical != parquet.Types.FixedLenByteArray || len(encoded) == 0 {
		return nil
	} else if unscaled.SetBytes(encoded); encoded[0] >= 0x80 { // Two's complement, from the high byte down.
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(encoded))))
	}
	return new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(scale), nil))
}
