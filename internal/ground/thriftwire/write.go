package thriftwire

import (
	"cmp"
	"context"
	"reflect"

	"github.com/apache/thrift/lib/go/thrift"
)

// Write writes a struct.
func Write(ctx context.Context, p thrift.TProtocol, message any) error {
	return write(ctx, p, reflect.ValueOf(message))
}

// write leaves out the calls for the start of a struct and the end of anything, as the binary
// protocol has nothing for those.
func write(ctx context.Context, p thrift.TProtocol, v reflect.Value) error {
	switch v.Kind() {
	case reflect.Pointer:
		return write(ctx, p, v.Elem())
	case reflect.Bool:
		return p.WriteBool(ctx, v.Bool())
	case reflect.Int8:
		return p.WriteByte(ctx, int8(v.Int()))
	case reflect.Int16:
		return p.WriteI16(ctx, int16(v.Int()))
	case reflect.Int32:
		return p.WriteI32(ctx, int32(v.Int()))
	case reflect.Int64:
		return p.WriteI64(ctx, v.Int())
	case reflect.Float64:
		return p.WriteDouble(ctx, v.Float())
	case reflect.String:
		return p.WriteString(ctx, v.String())
	case reflect.Slice:
		return writeSlice(ctx, p, v)
	case reflect.Map:
		return writeMap(ctx, p, v)
	default:
		return writeStruct(ctx, p, v)
	}
}

func writeSlice(ctx context.Context, p thrift.TProtocol, v reflect.Value) error {
	if wireType(v.Type()) == thrift.STRING {
		return p.WriteBinary(ctx, v.Bytes())
	}
	err := p.WriteListBegin(ctx, wireType(v.Type().Elem()), v.Len())
	for i := 0; i < v.Len() && err == nil; i++ {
		err = write(ctx, p, v.Index(i))
	}
	return err
}

func writeMap(ctx context.Context, p thrift.TProtocol, v reflect.Value) error {
	err := p.WriteMapBegin(ctx, wireType(v.Type().Key()), wireType(v.Type().Elem()), v.Len())
	for key, value := range v.Seq2() {
		err = cmp.Or(err, write(ctx, p, key), write(ctx, p, value))
	}
	return err
}

func writeStruct(ctx context.Context, p thrift.TProtocol, v reflect.Value) error {
	for _, f := range fieldsOf(v.Type()) {
		value := v.FieldByIndex(f.index)
		if isNil(value) {
			continue
		}
		if err := cmp.Or(p.WriteFieldBegin(ctx, "", wireType(value.Type()), f.id), write(ctx, p, value)); err != nil {
			return err
		}
	}
	return p.WriteFieldStop(ctx)
}

func isNil(v reflect.Value) bool {
	kind := v.Kind()
	return (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil()
}
