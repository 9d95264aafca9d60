// Package thriftwire reads and writes Go structs in Thrift's binary protocol, so that a message
// is declared as a struct and needs no generated code.
//
// A field's tag gives its id, as in `thrift:"1"`. A field without one is no part of the message,
// and the fields of an embedded struct are. A nil pointer, slice or map is left out.
package thriftwire

import (
	"bytes"
	"context"
	"reflect"
	"strconv"
	"sync"

	"github.com/apache/thrift/lib/go/thrift"
)

// Marshal returns the bytes of a struct.
func Marshal(ctx context.Context, message any) ([]byte, error) {
	buffer := thrift.NewTMemoryBuffer()
	err := Write(ctx, thrift.NewTBinaryProtocolConf(buffer, nil), message)
	return buffer.Bytes(), err
}

// Unmarshal reads what Marshal wrote.
func Unmarshal(ctx context.Context, content []byte, into any) error {
	return Read(ctx, ProtocolOver(content), into)
}

// ProtocolOver returns a protocol that reads some bytes.
func ProtocolOver(content []byte) thrift.TProtocol {
	// No size that the bytes state can then make it allocate more than there are.
	limit := &thrift.TConfiguration{MaxMessageSize: int32(len(content)) + 1}
	return thrift.NewTBinaryProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(content)}, limit)
}

// field is a field of a message.
type field struct {
	id    int16
	index []int
}

// layouts holds the fields of each struct, by its type.
var layouts sync.Map

func fieldsOf(t reflect.Type) []field {
	if known, ok := layouts.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if id, err := strconv.ParseInt(f.Tag.Get("thrift"), 0, 16); err == nil {
			fields = append(fields, field{id: int16(id), index: f.Index})
		}
	}
	layouts.Store(t, fields)
	return fields
}

func wireType(t reflect.Type) thrift.TType {
	switch t.Kind() {
	case reflect.Pointer:
		return wireType(t.Elem())
	case reflect.Bool:
		return thrift.BOOL
	case reflect.Int8:
		return thrift.BYTE
	case reflect.Int16:
		return thrift.I16
	case reflect.Int32:
		return thrift.I32
	case reflect.Int64:
		return thrift.I64
	case reflect.Float64:
		return thrift.DOUBLE
	case reflect.String:
		return thrift.STRING
	case reflect.Map:
		return thrift.MAP
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return thrift.STRING
		}
		return thrift.LIST
	default:
		return thrift.STRUCT
	}
}
