package datafile

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/parquet/variant"
	"github.com/google/uuid"
)

// pieces are the columns into which some values of a variant were shredded, by the rules of
// Parquet's VariantShredding.md. arrow-go's own reader of them panics on an array of mixed
// values, and gives an object other bytes each time.
type pieces struct {
	// rest has, encoded, whatever does not fit typed. Either may be nil.
	rest  *array.Binary
	typed arrow.Array
	// inner are those of each field of an object, or of an array's elements.
	inner []pieces
}

// partOf returns a field of some structs, or nil.
func partOf(parts *array.Struct, name string) arrow.Array {
	if i, found := parts.DataType().(*arrow.StructType).FieldIdx(name); found {
		return parts.Field(i)
	}
	return nil
}

func piecesOf(parts *array.Struct) (p pieces) {
	p.rest, _ = partOf(parts, valuePart).(*array.Binary)
	p.typed = partOf(parts, typedPart)
	switch typed := p.typed.(type) {
	case *array.Struct:
		for i := range typed.NumField() {
			p.inner = append(p.inner, piecesOf(typed.Field(i).(*array.Struct)))
		}
	case *array.List:
		p.inner = []pieces{piecesOf(typed.ListValues().(*array.Struct))}
	}
	return p
}

func (p pieces) isTyped(row int) bool { return p.typed != nil && p.typed.IsValid(row) }

func (p pieces) hasRest(row int) bool { return p.rest != nil && p.rest.ValueLen(row) > 0 }

// join returns the encoded value in a row, whose keys are in an encoded dictionary.
func (p pieces) join(dictionary []byte, row int) ([]byte, error) {
	keys, err := variant.NewMetadata(dictionary)
	if err != nil {
		return nil, err
	}
	j := joiner{variant.NewBuilderFromMeta(keys), keys}
	err = j.value(p, row)
	return j.BuildWithoutMeta(), err
}

type joiner struct {
	*variant.Builder
	keys variant.Metadata
}

func (j joiner) value(p pieces, row int) error {
	switch {
	case !p.isTyped(row) && p.hasRest(row):
		return j.UnsafeAppendEncoded(p.rest.Value(row))
	case !p.isTyped(row):
		return j.AppendNull()
	}
	switch typed := p.typed.(type) {
	case *array.Struct:
		return j.object(p, typed.DataType().(*arrow.StructType).Fields(), row)
	case *array.List:
		first, end := typed.ValueOffsets(row)
		return j.array(p.inner[0], Range{int(first), int(end)})
	}
	return j.primitive(p.typed, row)
}

func (j joiner) object(p pieces, typed []arrow.Field, row int) error {
	start := j.Offset()
	var fields []variant.FieldEntry
	for i, inner := range p.inner {
		if !inner.isTyped(row) && !inner.hasRest(row) {
			continue // The object lacks this field.
		}
		field := j.NextField(start, typed[i].Name)
		if field.ID >= j.keys.DictionarySize() {
			return fmt.Errorf("a variant's metadata lacks the key %q", field.Key)
		}
		fields = append(fields, field)
		if err := j.value(inner, row); err != nil {
			return err
		}
	}
	if p.hasRest(row) {
		rest, err := variant.NewWithMetadata(j.keys, p.rest.Value(row))
		if err != nil {
			return err
		}
		for key, value := range rest.Value().(variant.ObjectValue).Values() {
			fields = append(fields, j.NextField(start, key))
			if err := j.UnsafeAppendEncoded(value.Bytes()); err != nil {
				return err
			}
		}
	}
	return j.FinishObject(start, fields)
}

func (j joiner) array(elements pieces, rows Range) error {
	start := j.Offset()
	var offsets []int
	for row := range rows.All() {
		offsets = append(offsets, j.NextElement(start))
		if err := j.value(elements, row); err != nil {
			return err
		}
	}
	return j.FinishArray(start, offsets)
}

func (j joiner) primitive(typed arrow.Array, row int) error {
	switch typed := typed.(type) {
	case *array.Boolean:
		return j.AppendBool(typed.Value(row))
	case *array.Int8:
		return j.AppendInt(int64(typed.Value(row)))
	case *array.Int16:
		return j.AppendInt(int64(typed.Value(row)))
	case *array.Int32:
		return j.AppendInt(int64(typed.Value(row)))
	case *array.Int64:
		return j.AppendInt(typed.Value(row))
	case *array.Float32:
		return j.AppendFloat32(typed.Value(row))
	case *array.Float64:
		return j.AppendFloat64(typed.Value(row))
	case *array.Decimal128:
		return j.AppendDecimal16(uint8(typed.DataType().(*arrow.Decimal128Type).Scale), typed.Value(row))
	case *array.String:
		return j.AppendString(typed.Value(row))
	case *array.Binary:
		return j.AppendBinary(typed.Value(row))
	case *array.Date32:
		return j.AppendDate(typed.Value(row))
	case *array.Time64:
		return j.AppendTimeMicro(typed.Value(row))
	case *array.Timestamp:
		kind := typed.DataType().(*arrow.TimestampType)
		return j.AppendTimestamp(typed.Value(row), kind.Unit == arrow.Microsecond, kind.TimeZone != "")
	case *extensions.UUIDArray:
		return j.AppendUUID(typed.Value(row))
	case *array.FixedSizeBinary:
		return j.AppendUUID(uuid.UUID(typed.Value(row)))
	}
	return unsupported(fmt.Sprintf("it has a variant that is shredded as %s", typed.DataType()))
}
