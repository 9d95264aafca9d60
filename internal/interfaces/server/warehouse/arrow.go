package warehouse

import (
	"time"

	"tarn/internal/engine/export"
	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

// NativeTypes says which types a client takes as Arrow's own. It gets the others as text.
type NativeTypes struct{ Timestamps, Decimals, Nested, Void bool }

// AllNative is for a client that takes every type.
var AllNative = NativeTypes{Timestamps: true, Decimals: true, Nested: true, Void: true}

func (n NativeTypes) takes(t types.Type) bool {
	switch t.Kind {
	case types.Timestamp, types.TimestampNTZ:
		return n.Timestamps
	case types.Decimal:
		return n.Decimals
	case types.Array, types.Map, types.Struct:
		return n.Nested
	case types.Void:
		return n.Void
	}
	return true
}

// Arrow is an Encoder whose chunks are each one record batch, without the schema.
type Arrow struct {
	*export.Stream
	header Header
	// asText are the positions of the columns that are sent as text.
	asText []int
	row    []any
}

// NewArrow returns an encoder for a client.
func NewArrow(header Header, native NativeTypes) *Arrow {
	a := &Arrow{header: header}
	sent := make([]types.Type, len(header.Columns))
	for i, column := range header.Columns {
		sent[i] = column.Type
		if !native.takes(column.Type) {
			sent[i], a.asText = types.Of(types.String), append(a.asText, i)
		}
	}
	a.Stream = export.NewStream(header.Columns, sent)
	return a
}

// Add implements Encoder.
func (a *Arrow) Add(row []any, room int64) bool {
	if int64(a.Size()) >= room {
		return false
	}
	a.row = append(a.row[:0], row...)
	for _, i := range a.asText {
		if row[i] != nil {
			a.row[i] = a.header.Text(row[i], i)
		}
	}
	a.Stream.Add(a.row)
	return true
}

// Flush implements Encoder.
func (a *Arrow) Flush() ([]byte, error) { return a.AppendBatch(nil) }

// Text spells the value of a column as drivers parse it.
func (h Header) Text(value any, column int) string {
	const wallClock = "2006-01-02 15:04:05.999999"
	switch t := h.Columns[column].Type; t.Kind {
	case types.Timestamp, types.TimestampNTZ:
		return value.(time.Time).Format(wallClock)
	default:
		return string(result.AppendText(nil, value, t))
	}
}
