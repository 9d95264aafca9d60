package export

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"tarn/internal/engine/result"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

func arrowFields(fields []types.Field) []arrow.Field {
	return slice.Map(fields, func(f types.Field) arrow.Field {
		return arrow.Field{Name: f.Name, Type: arrowType(f.Type), Nullable: true}
	})
}

// arrowType makes text of a variant and of an interval, as that is how a query gives them.
func arrowType(t types.Type) arrow.DataType {
	switch t.Kind {
	case types.Void:
		return arrow.Null
	case types.Boolean:
		return arrow.FixedWidthTypes.Boolean
	case types.Byte:
		return arrow.PrimitiveTypes.Int8
	case types.Short:
		return arrow.PrimitiveTypes.Int16
	case types.Integer:
		return arrow.PrimitiveTypes.Int32
	case types.Long:
		return arrow.PrimitiveTypes.Int64
	case types.Float:
		return arrow.PrimitiveTypes.Float32
	case types.Double:
		return arrow.PrimitiveTypes.Float64
	case types.Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case types.Binary:
		return arrow.BinaryTypes.Binary
	case types.Date:
		return arrow.FixedWidthTypes.Date32
	case types.Timestamp:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	case types.TimestampNTZ:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case types.Struct:
		return arrow.StructOf(arrowFields(t.Fields)...)
	case types.Array:
		return arrow.ListOf(arrowType(*t.Element))
	case types.Map:
		key := *t.Key
		if key.Kind == types.Void { // as in map(), while a key in Parquet cannot be null
			key = types.Of(types.String)
		}
		return arrow.MapOf(arrowType(key), arrowType(*t.Element))
	default:
		return arrow.BinaryTypes.String
	}
}

// batch is the rows that have not been written yet.
type batch struct {
	*array.RecordBuilder
	// bytes is about what they take.
	bytes int
}

func newBatch(schema *arrow.Schema) *batch {
	return &batch{RecordBuilder: array.NewRecordBuilder(memory.DefaultAllocator, schema)}
}

func (b *batch) addRow(values []any) {
	for i, value := range values {
		b.add(b.Field(i), value)
	}
}

// flush hands the rows to write, and starts afresh.
func (b *batch) flush(write func(arrow.RecordBatch) error) error {
	b.bytes = 0
	rows := b.NewRecordBatch()
	defer rows.Release()
	return write(rows)
}

// add appends a value to the builder of its column or field.
func (b *batch) add(to array.Builder, value any) {
	b.bytes += 8
	switch v := value.(type) {
	case nil:
		to.AppendNull()
	case bool:
		to.(*array.BooleanBuilder).Append(v)
	case int64:
		addInteger(to, v)
	case float32:
		to.(*array.Float32Builder).Append(v)
	case float64:
		to.(*array.Float64Builder).Append(v)
	case result.Decimal:
		to.(*array.Decimal128Builder).Append(unscaled(v))
	case string:
		b.bytes += len(v)
		to.(*array.StringBuilder).Append(v)
	case result.Variant:
		b.add(to, string(v))
	case []byte:
		b.bytes += len(v)
		to.(*array.BinaryBuilder).Append(v)
	case time.Time:
		addTime(to, v)
	case []result.Entry:
		entries := to.(*array.MapBuilder)
		entries.Append(true)
		for _, entry := range v {
			b.add(entries.KeyBuilder(), entry.Key)
			b.add(entries.ItemBuilder(), entry.Value)
		}
	default:
		b.addParts(to, value.([]any))
	}
}

// addParts appends a struct or an array.
func (b *batch) addParts(to array.Builder, parts []any) {
	if record, ok := to.(*array.StructBuilder); ok {
		record.Append(true)
		for i, part := range parts {
			b.add(record.FieldBuilder(i), part)
		}
		return
	}
	list := to.(*array.ListBuilder)
	list.Append(true)
	for _, part := range parts {
		b.add(list.ValueBuilder(), part)
	}
}

// unscaled drops the point of a decimal, which has all the digits of its scale.
func unscaled(value result.Decimal) decimal128.Num {
	digits := strings.Replace(string(value), ".", "", 1)
	if small, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return decimal128.FromI64(small)
	}
	large, _ := new(big.Int).SetString(digits, 10)
	return decimal128.FromBigInt(large)
}

func addInteger(to array.Builder, n int64) {
	switch b := to.(type) {
	case *array.Int8Builder:
		b.Append(int8(n))
	case *array.Int16Builder:
		b.Append(int16(n))
	case *array.Int32Builder:
		b.Append(int32(n))
	default:
		to.(*array.Int64Builder).Append(n)
	}
}

func addTime(to array.Builder, at time.Time) {
	if dates, ok := to.(*array.Date32Builder); ok {
		dates.Append(arrow.Date32FromTime(at))
		return
	}
	to.(*array.TimestampBuilder).Append(arrow.Timestamp(at.UnixMicro()))
}
