package duck

import (
	"math/big"
	"strconv"
	"strings"
	"time"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

// fill writes values to a new vector of the type t.
func fill(vector duckdb.Vector, t types.Type, values []any) {
	var valid unsafe.Pointer
	write := valueWriter(vector, t)
	for row, value := range values {
		if value != nil {
			write(row, value)
			continue
		}
		if valid == nil {
			duckdb.VectorEnsureValidityWritable(vector)
			valid = duckdb.VectorGetValidity(vector)
		}
		*at[uint64](valid, row/64) &^= 1 << (row % 64)
	}
	switch t.Kind {
	case types.Struct:
		for i, f := range t.Fields {
			members := make([]any, len(values))
			for row, value := range values {
				if value != nil {
					members[row] = value.([]any)[i]
				}
			}
			fill(duckdb.StructVectorGetChild(vector, duckdb.IdxT(i)), f.Type, members)
		}
	case types.Array:
		fillLists(vector, *t.Element, values, func(element any) any { return element })
	case types.Map:
		pair := types.StructOf(types.Field{Type: *t.Key}, types.Field{Type: *t.Element})
		fillLists(vector, pair, values, func(e result.Entry) any { return []any{e.Key, e.Value} })
	}
}

func fillLists[T any](vector duckdb.Vector, elementType types.Type, lists []any, asValue func(T) any) {
	data := duckdb.VectorGetData(vector)
	var elements []any
	for row, value := range lists {
		list, _ := value.([]T)
		*at[[2]uint64](data, row) = [2]uint64{uint64(len(elements)), uint64(len(list))}
		for _, element := range list {
			elements = append(elements, asValue(element))
		}
	}
	duckdb.ListVectorReserve(vector, duckdb.IdxT(len(elements)))
	duckdb.ListVectorSetSize(vector, duckdb.IdxT(len(elements)))
	fill(duckdb.ListVectorGetChild(vector), elementType, elements)
}

// valueWriter is the reverse of valueReader. It leaves nested values to fill.
func valueWriter(vector duckdb.Vector, t types.Type) func(row int, value any) {
	data := duckdb.VectorGetData(vector)
	switch t.Kind {
	case types.Boolean:
		return func(row int, value any) { *at[bool](data, row) = value.(bool) }
	case types.Byte:
		return func(row int, value any) { *at[int8](data, row) = int8(value.(int64)) }
	case types.Short:
		return func(row int, value any) { *at[int16](data, row) = int16(value.(int64)) }
	case types.Integer:
		return func(row int, value any) { *at[int32](data, row) = int32(value.(int64)) }
	case types.Long:
		return func(row int, value any) { *at[int64](data, row) = value.(int64) }
	case types.Float:
		return func(row int, value any) { *at[float32](data, row) = value.(float32) }
	case types.Double:
		return func(row int, value any) { *at[float64](data, row) = value.(float64) }
	case types.Decimal:
		return func(row int, value any) { putUnscaled(data, row, t.Precision, value.(result.Decimal)) }
	case types.Date:
		return func(row int, value any) { *at[int32](data, row) = int32(value.(time.Time).Unix() / (24 * 60 * 60)) }
	case types.Timestamp, types.TimestampNTZ:
		return func(row int, value any) { *at[int64](data, row) = value.(time.Time).UnixMicro() }
	case types.Binary:
		return func(row int, value any) {
			duckdb.UnsafeVectorAssignStringElementLen(vector, duckdb.IdxT(row), value.([]byte))
		}
	case types.String:
		return func(row int, value any) {
			text := value.(string)
			duckdb.UnsafeVectorAssignStringElementLen(vector, duckdb.IdxT(row), unsafe.Slice(unsafe.StringData(text), len(text)))
		}
	}
	return func(int, any) {}
}

func putUnscaled(data unsafe.Pointer, row, precision int, value result.Decimal) {
	digits := strings.Replace(string(value), ".", "", 1)
	switch n, err := strconv.ParseInt(digits, 10, 64); {
	case precision <= 4:
		*at[int16](data, row) = int16(n)
	case precision <= 9:
		*at[int32](data, row) = int32(n)
	case precision <= 18:
		*at[int64](data, row) = n
	case err == nil:
		*at[[2]int64](data, row) = [2]int64{n, n >> 63}
	default:
		wide, _ := new(big.Int).SetString(digits, 10)
		high, low := wide.DivMod(wide, new(big.Int).Lsh(big.NewInt(1), 64), new(big.Int))
		*at[[2]int64](data, row) = [2]int64{int64(low.Uint64()), high.Int64()}
	}
}
