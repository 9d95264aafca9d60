package sql

import (
	"maps"
	"slices"
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// jdbcType describes a type as JDBC and ODBC do.
type jdbcType struct {
	// Code is one of java.sql.Types.
	Code                int32
	Size, Digits, Radix *int32
}

// jdbcKinds has the code of each kind of type, and the most digits or characters of a value if there is a most.
var jdbcKinds = map[types.Kind]struct{ code, size int32 }{
	types.Void: {0, 0}, types.Boolean: {16, 1}, types.Byte: {-6, 3}, types.Short: {5, 5}, types.Integer: {4, 10}, types.Long: {-5, 19},
	types.Float: {6, 7}, types.Double: {8, 15}, types.Decimal: {3, 0}, types.String: {12, 0}, types.Binary: {-2, 0},
	types.Date: {91, 10}, types.Timestamp: {93, 29}, types.TimestampNTZ: {93, 29},
	types.Array: {2003, 0}, types.Map: {2000, 0}, types.Struct: {2002, 0},
}

func jdbcTypeOf(t types.Type) jdbcType {
	const other = 1111
	kind, known := jdbcKinds[t.Kind]
	if !known {
		return jdbcType{Code: other}
	}
	described := jdbcType{Code: kind.code, Size: OrNull(kind.size)}
	switch t.Kind {
	case types.Decimal:
		described.Size, described.Digits, described.Radix = new(int32(t.Precision)), new(int32(t.Scale)), new(int32(10))
	case types.Byte, types.Short, types.Integer, types.Long:
		described.Digits, described.Radix = new(int32(0)), new(int32(10))
	case types.Float, types.Double:
		described.Digits, described.Radix = described.Size, new(int32(10))
	case types.Timestamp, types.TimestampNTZ:
		described.Digits = new(int32(6))
	}
	return described
}

// showTypes lists each kind at its widest.
func showTypes() Result {
	type row struct {
		Name   string `column:"typeName"`
		Code   int32  `column:"dataType"`
		Size   *int32 `column:"columnSize"`
		Digits *int32 `column:"decimalDigits"`
		Radix  *int32 `column:"radix"`
	}
	return Tabulate(slice.Map(slices.Sorted(maps.Keys(jdbcKinds)), func(kind types.Kind) row {
		name := string(kind)
		if t := types.Of(kind); t.Kind != types.Decimal && !slices.Contains([]types.Kind{types.Array, types.Map, types.Struct}, kind) {
			name = t.String()
		}
		t := jdbcTypeOf(types.Type{Kind: kind, Precision: syntax.MaxPrecision, Scale: syntax.MaxPrecision})
		return row{strings.ToUpper(name), t.Code, t.Size, t.Digits, t.Radix}
	}))
}
