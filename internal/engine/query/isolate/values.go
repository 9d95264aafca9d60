package isolate

import (
	"encoding/binary"
	"math"
	"time"

	"tarn/internal/engine/result"
	"tarn/internal/ground/fault"
)

// Rows cross between processes as tagged values, as gob would spell out the type of each.
const (
	nullTag byte = iota
	falseTag
	trueTag
	integerTag
	floatTag
	doubleTag
	timeTag
	stringTag
	decimalTag
	variantTag
	binaryTag
	listTag
	mapTag
)

// appendValue appends any value of package result.
func appendValue(to []byte, value any) []byte {
	tagged := func(tag byte, n int64) []byte { return binary.AppendVarint(append(to, tag), n) }
	switch v := value.(type) {
	case nil:
		return tagged(nullTag, 0)
	case bool:
		if v {
			return tagged(trueTag, 0)
		}
		return tagged(falseTag, 0)
	case int64:
		return tagged(integerTag, v)
	case float32:
		return tagged(floatTag, int64(math.Float32bits(v)))
	case float64:
		return tagged(doubleTag, int64(math.Float64bits(v)))
	case time.Time:
		return binary.AppendVarint(tagged(timeTag, v.Unix()), int64(v.Nanosecond()))
	case string:
		return append(tagged(stringTag, int64(len(v))), v...)
	case result.Decimal:
		return append(tagged(decimalTag, int64(len(v))), v...)
	case result.Variant:
		return append(tagged(variantTag, int64(len(v))), v...)
	case []byte:
		return append(tagged(binaryTag, int64(len(v))), v...)
	case []result.Entry:
		to = tagged(mapTag, int64(len(v)))
		for _, entry := range v {
			to = appendValue(appendValue(to, entry.Key), entry.Value)
		}
		return to
	}
	list := value.([]any)
	return appendValues(tagged(listTag, int64(len(list))), list)
}

func appendValues(to []byte, values []any) []byte {
	for _, value := range values {
		to = appendValue(to, value)
	}
	return to
}

// decoder reads what appendValue wrote. After a failure it gives only nulls.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail() {
	d.rest, d.err = nil, fault.ErrInternal.New("rows were damaged on their way to or from the query engine; report this")
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// fill reads a value for each element.
func (d *decoder) fill(values []any) []any {
	for i := range values {
		values[i] = d.value()
	}
	return values
}

func (d *decoder) value() any {
	if len(d.rest) == 0 {
		d.fail()
		return nil
	}
	tag := d.rest[0]
	d.rest = d.rest[1:]
	switch n := d.number(); tag {
	case nullTag:
		return nil
	case falseTag, trueTag:
		return tag == trueTag
	case integerTag:
		return n
	case floatTag:
		return math.Float32frombits(uint32(n))
	case doubleTag:
		return math.Float64frombits(uint64(n))
	case timeTag:
		return time.Unix(n, d.number()).UTC()
	default:
		return d.sequence(tag, n)
	}
}

// sequence reads a value of so many bytes, elements or entries.
func (d *decoder) sequence(tag byte, length int64) any {
	if length < 0 || length > int64(len(d.rest)) || tag > mapTag {
		d.fail()
		return nil
	}
	switch tag {
	case listTag:
		return d.fill(make([]any, length))
	case mapTag:
		entries := make([]result.Entry, length)
		for i := range entries {
			entries[i] = result.Entry{Key: d.value(), Value: d.value()}
		}
		return entries
	}
	content := d.rest[:length:length]
	d.rest = d.rest[length:]
	switch tag {
	case decimalTag:
		return result.Decimal(content)
	case variantTag:
		return result.Variant(content)
	case binaryTag:
		return content
	}
	return string(content)
}
