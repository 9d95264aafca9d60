package duck

import (
	"bytes"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// reader returns the value in a row of one of DuckDB's vectors.
type reader func(row int) any

// resultType returns the type in which newReader expects values of t.
func resultType(t types.Type) string {
	return ducksql.TypeWith(t, func(leaf types.Type) string {
		switch {
		case leaf.Kind == types.Variant:
			return "JSON"
		case leaf.IsInterval():
			return "VARCHAR"
		default:
			return ducksql.Type(leaf)
		}
	})
}

func newReader(vector duckdb.Vector, t types.Type) reader {
	read, valid := valueReader(vector, t), duckdb.VectorGetValidity(vector)
	if valid == nil {
		return read
	}
	return func(row int) any {
		if !isValid(valid, row) {
			return nil
		}
		return read(row)
	}
}

// isValid reports whether a row is not null. A vector without nulls may have no mask.
func isValid(mask unsafe.Pointer, row int) bool {
	return mask == nil || *at[uint64](mask, row/64)&(1<<(row%64)) != 0
}

func at[T any](data unsafe.Pointer, index int) *T {
	var element T
	return (*T)(unsafe.Add(data, uintptr(index)*unsafe.Sizeof(element)))
}

// integers returns a BIGINT column that holds no null.
func integers(chunk duckdb.DataChunk, column duckdb.IdxT) []int64 {
	return unsafe.Slice((*int64)(duckdb.VectorGetData(duckdb.DataChunkGetVector(chunk, column))), duckdb.DataChunkGetSize(chunk))
}

func valueReader(vector duckdb.Vector, t types.Type) reader {
	const secondsPerDay = 24 * 60 * 60
	data := duckdb.VectorGetData(vector)
	switch t.Kind {
	case types.Void:
		return func(int) any { return nil }
	case types.Boolean:
		return func(row int) any { return *at[bool](data, row) }
	case types.Byte:
		return func(row int) any { return int64(*at[int8](data, row)) }
	case types.Short:
		return func(row int) any { return int64(*at[int16](data, row)) }
	case types.Integer:
		return func(row int) any { return int64(*at[int32](data, row)) }
	case types.Long:
		return func(row int) any { return *at[int64](data, row) }
	case types.Float:
		return func(row int) any { return *at[float32](data, row) }
	case types.Double:
		return func(row int) any { return *at[float64](data, row) }
	case types.Decimal:
		return func(row int) any { return result.NewDecimal(unscaled(data, row, t.Precision), t.Scale) }
	case types.Date:
		return func(row int) any { return time.Unix(int64(*at[int32](data, row))*secondsPerDay, 0).UTC() }
	case types.Timestamp, types.TimestampNTZ:
		return func(row int) any { return time.UnixMicro(*at[int64](data, row)).UTC() }
	case types.Variant:
		return func(row int) any { return newVariant(string(bytesAt(data, row))) }
	case types.Struct, types.Array, types.Map:
		return nestedReader(vector, t)
	}
	if resultType(t) == "BLOB" {
		return func(row int) any { return bytes.Clone(bytesAt(data, row)) }
	}
	return func(row int) any { return string(bytesAt(data, row)) }
}

func nestedReader(vector duckdb.Vector, t types.Type) reader {
	if t.Kind == types.Struct {
		fields := make([]reader, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = newReader(duckdb.StructVectorGetChild(vector, duckdb.IdxT(i)), f.Type)
		}
		return func(row int) any {
			return slice.Map(fields, func(read reader) any { return read(row) })
		}
	}
	child := duckdb.ListVectorGetChild(vector)
	if t.Kind == types.Array {
		return listReader(vector, newReader(child, *t.Element))
	}
	key, value := newReader(duckdb.StructVectorGetChild(child, 0), *t.Key), newReader(duckdb.StructVectorGetChild(child, 1), *t.Element)
	return listReader(vector, func(row int) result.Entry { return result.Entry{Key: key(row), Value: value(row)} })
}

func listReader[T any](vector duckdb.Vector, element func(row int) T) reader {
	data := duckdb.VectorGetData(vector)
	return func(row int) any {
		span := at[struct{ offset, length uint64 }](data, row)
		elements := make([]T, span.length)
		for i := range elements {
			elements[i] = element(int(span.offset) + i)
		}
		return elements
	}
}

// bytesAt reads a duckdb_string_t: a length, then the bytes if they fit, or else a
// prefix and a pointer.
func bytesAt(data unsafe.Pointer, row int) []byte {
	type inline struct {
		length uint32
		bytes  [12]byte
	}
	value := at[inline](data, row)
	if int(value.length) <= len(value.bytes) {
		return value.bytes[:value.length]
	}
	return unsafe.Slice(*at[*byte](data, 2*row+1), value.length)
}

// unscaled returns the digits of a decimal, which is as wide as its precision needs.
func unscaled(data unsafe.Pointer, row, precision int) string {
	switch {
	case precision <= 4:
		return strconv.Itoa(int(*at[int16](data, row)))
	case precision <= 9:
		return strconv.Itoa(int(*at[int32](data, row)))
	case precision <= 18:
		return strconv.FormatInt(*at[int64](data, row), 10)
	}
	low, high := *at[int64](data, 2*row), *at[int64](data, 2*row+1)
	if high == low>>63 {
		return strconv.FormatInt(low, 10)
	}
	wide := big.NewInt(high)
	return wide.Add(wide.Lsh(wide, 64), new(big.Int).SetUint64(uint64(low))).String()
}

func newVariant(json string) any {
	switch json {
	case "null":
		return nil
	case ducksql.VariantNull:
		return result.Variant("null")
	}
	if strings.Contains(json, ".") {
		json = strings.TrimSuffix(barePoint().ReplaceAllString(json+" .", "${1}0."), " 0.")
	}
	return result.Variant(json)
}

var barePoint = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(ducksql.BarePoint) })
