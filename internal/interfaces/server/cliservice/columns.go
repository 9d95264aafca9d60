package cliservice

import (
	"context"
	"strconv"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/thriftwire"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/server/warehouse"
)

// column has one of its fields set.
type column struct {
	Booleans *values[bool]    `thrift:"1"`
	Bytes    *values[int8]    `thrift:"2"`
	Shorts   *values[int16]   `thrift:"3"`
	Integers *values[int32]   `thrift:"4"`
	Longs    *values[int64]   `thrift:"5"`
	Doubles  *values[float64] `thrift:"6"`
	Strings  *values[string]  `thrift:"7"`
	Binaries *values[[]byte]  `thrift:"8"`
}

type values[T any] struct {
	Values []T `thrift:"1"`
	// Nulls has a bit for each value, from the lowest.
	Nulls []byte `thrift:"2"`
}

func noValues[T any]() *values[T] { return &values[T]{Values: []T{}, Nulls: []byte{}} }

func (v *values[T]) add(value T, isNull bool) {
	row := len(v.Values)
	v.Values = append(v.Values, value)
	if row%8 == 0 {
		v.Nulls = append(v.Nulls, 0)
	}
	if isNull {
		v.Nulls[row/8] |= 1 << (row % 8)
	}
}

func emptyColumn(kind types.Kind) column {
	switch kind {
	case types.Boolean:
		return column{Booleans: noValues[bool]()}
	case types.Byte:
		return column{Bytes: noValues[int8]()}
	case types.Short:
		return column{Shorts: noValues[int16]()}
	case types.Integer:
		return column{Integers: noValues[int32]()}
	case types.Long:
		return column{Longs: noValues[int64]()}
	case types.Float, types.Double:
		return column{Doubles: noValues[float64]()}
	case types.Binary:
		return column{Binaries: noValues[[]byte]()}
	}
	return column{Strings: noValues[string]()}
}

// add returns about how many bytes the value takes.
func (c column) add(value any) (size int) {
	const fixed = 8
	isNull := value == nil
	whole, _ := value.(int64)
	switch {
	case c.Booleans != nil:
		c.Booleans.add(value == true, isNull)
	case c.Bytes != nil:
		c.Bytes.add(int8(whole), isNull)
	case c.Shorts != nil:
		c.Shorts.add(int16(whole), isNull)
	case c.Integers != nil:
		c.Integers.add(int32(whole), isNull)
	case c.Longs != nil:
		c.Longs.add(whole, isNull)
	case c.Doubles != nil:
		c.Doubles.add(asDouble(value), isNull)
	case c.Binaries != nil:
		content, _ := value.([]byte)
		c.Binaries.add(content, isNull)
		return fixed + len(content)
	default:
		text, _ := value.(string)
		c.Strings.add(text, isNull)
		return fixed + len(text)
	}
	return fixed
}

// asDouble widens a float by its shortest text, as Spark's server does: 0.1 stays 0.1.
func asDouble(value any) float64 {
	double, _ := value.(float64)
	if float, ok := value.(float32); ok {
		double, _ = strconv.ParseFloat(strconv.FormatFloat(float64(float), 'g', -1, 32), 64) // Go reads what it writes.
	}
	return double
}

// columns is the encoder for a driver that cannot read Arrow.
type columns struct {
	header warehouse.Header
	next   rowSet
	size   int
}

func newColumns(header warehouse.Header) *columns {
	c := &columns{header: header}
	c.next.Columns = c.empty()
	return c
}

func (c *columns) empty() []column {
	return slice.Map(c.header.Columns, func(f types.Field) column { return emptyColumn(f.Type.Kind) })
}

func (c *columns) Add(row []any, _ int64) bool {
	for i, value := range row {
		if value != nil && c.next.Columns[i].Strings != nil {
			value = c.header.Text(value, i)
		}
		c.size += c.next.Columns[i].add(value)
	}
	return true
}

func (c *columns) Size() int { return c.size }

func (c *columns) Flush() ([]byte, error) {
	full := c.next
	c.next.Columns, c.size = c.empty(), 0
	return thriftwire.Marshal(context.Background(), full)
}

// decode reads a chunk, which is empty past the end of the result.
func (c *columns) decode(ctx context.Context, chunk []byte) ([]column, error) {
	if len(chunk) == 0 {
		return c.empty(), nil
	}
	var stored rowSet
	err := thriftwire.Unmarshal(ctx, chunk, &stored)
	return stored.Columns, err
}
