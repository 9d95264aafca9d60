package thriftwire

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// ErrForm reports bytes that are Thrift, and not the message that was expected.
var ErrForm = errors.New("a field has the wrong type, or is nested too deeply")

// Read reads a struct into what a pointer leads to. It skips the fields that this lacks.
func Read(ctx context.Context, p thrift.TProtocol, into any) error {
	return reader{ctx: ctx, TProtocol: p}.read(thrift.STRUCT, reflect.ValueOf(into).Elem())
}

type reader struct {
	thrift.TProtocol
	ctx   context.Context
	depth int
}

func (r reader) read(kind thrift.TType, into reflect.Value) error {
	r.depth++
	widens := kind == thrift.I32 && into.Kind() == reflect.Float64
	if kind != wireType(into.Type()) && !widens || r.depth > thrift.DEFAULT_RECURSION_DEPTH {
		return ErrForm
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch kind {
	case thrift.BOOL:
		return readWith(r.ctx, r.ReadBool, into)
	case thrift.BYTE:
		return readWith(r.ctx, r.ReadByte, into)
	case thrift.I16:
		return readWith(r.ctx, r.ReadI16, into)
	case thrift.I32:
		return readWith(r.ctx, r.ReadI32, into)
	case thrift.I64:
		return readWith(r.ctx, r.ReadI64, into)
	case thrift.DOUBLE:
		return readWith(r.ctx, r.ReadDouble, into)
	case thrift.STRING:
		return readWith(r.ctx, r.ReadString, into)
	case thrift.LIST:
		return r.readList(into)
	case thrift.MAP:
		return r.readMap(into)
	default:
		return r.readStruct(into)
	}
}

func readWith[T any](ctx context.Context, read func(context.Context) (T, error), into reflect.Value) error {
	value, err := read(ctx)
	into.Set(reflect.ValueOf(value).Convert(into.Type()))
	return err
}

// readList grows a slice as its items arrive, whatever size the list claims.
func (r reader) readList(into reflect.Value) error {
	kind, size, err := r.ReadListBegin(r.ctx)
	if err != nil {
		return err
	}
	into.Set(reflect.MakeSlice(into.Type(), 0, 0))
	for i := 0; i < size && err == nil; i++ {
		into.Grow(1)
		into.SetLen(i + 1)
		err = r.read(kind, into.Index(i))
	}
	return err
}

func (r reader) readMap(into reflect.Value) error {
	keyKind, valueKind, size, err := r.ReadMapBegin(r.ctx)
	into.Set(reflect.MakeMap(into.Type()))
	for i := 0; i < size && err == nil; i++ {
		key, value := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		err = cmp.Or(r.read(keyKind, key), r.read(valueKind, value))
		into.SetMapIndex(key, value)
	}
	return err
}

func (r reader) readStruct(into reflect.Value) error {
	fields := fieldsOf(into.Type())
	for {
		_, kind, id, err := r.ReadFieldBegin(r.ctx)
		if err != nil || kind == thrift.STOP {
			return err
		}
		if i := slices.IndexFunc(fields, func(f field) bool { return f.id == id }); i < 0 {
			err = r.Skip(r.ctx, kind)
		} else {
			err = r.read(kind, into.FieldByIndex(fields[i].index))
		}
		if err != nil {
			return err
		}
	}
}

// Metered is a protocol that charges for the text that is read and kept, and for the items of
// a list before its first. One byte on the wire can be a whole struct in memory.
type Metered struct {
	thrift.TProtocol
	Spend func(items, bytes int) error
}

// ReadString implements thrift.TProtocol.
func (m Metered) ReadString(ctx context.Context) (string, error) {
	s, err := m.TProtocol.ReadString(ctx)
	return s, cmp.Or(err, m.Spend(0, len(s)))
}

// ReadListBegin implements thrift.TProtocol.
func (m Metered) ReadListBegin(ctx context.Context) (thrift.TType, int, error) {
	kind, size, err := m.TProtocol.ReadListBegin(ctx)
	return kind, size, cmp.Or(err, m.Spend(size, 0))
}

// ReadMapBegin implements thrift.TProtocol.
func (m Metered) ReadMapBegin(ctx context.Context) (keys, values thrift.TType, size int, err error) {
	keys, values, size, err = m.TProtocol.ReadMapBegin(ctx)
	return keys, values, size, cmp.Or(err, m.Spend(size, 0))
}
