package external

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

type avroFormat struct{}

func openAvro(in *input) (*ocf.Reader, types.Type, error) {
	reader, err := ocf.NewReader(in)
	if err != nil {
		return nil, types.Type{}, unreadable(in.file, Avro, err)
	}
	columns, err := avroType(*reader.Schema().Root().ExpandReferences())
	if err == nil && columns.Kind != types.Struct {
		err = errors.New("values that are not records")
	}
	if err != nil {
		return nil, columns, errors.Join(ErrColumnType.New("%s holds %w, which Tarn cannot read; rewrite it with other types", in.Location, err), reader.Close())
	}
	return reader, columns, nil
}

func (avroFormat) infer(in *input) (types.Type, error) {
	reader, columns, err := openAvro(in)
	if err != nil {
		return columns, err
	}
	return columns, reader.Close()
}

func avroType(node avro.SchemaNode) (t types.Type, err error) {
	switch logical := node.LogicalType; {
	case logical == "decimal" && node.Precision > 0 && node.Precision <= maxPrecision:
		return types.DecimalOf(node.Precision, node.Scale), nil
	case logical == "date" && node.Type == "int":
		return types.Of(types.Date), nil
	case strings.HasPrefix(logical, "timestamp-") && node.Type == "long":
		return types.Of(types.Timestamp), nil
	case strings.HasPrefix(logical, "local-timestamp-") && node.Type == "long":
		return types.Of(types.TimestampNTZ), nil
	case slices.Contains([]string{"decimal", "big-decimal", "duration"}, logical):
		return t, fmt.Errorf("a %s", logical)
	}
	switch node.Type {
	case "boolean", "long", "float", "double", "string":
		return types.Of(types.Kind(node.Type)), nil
	case "null":
		return types.Of(types.Void), nil
	case "int":
		return types.Of(types.Integer), nil
	case "enum":
		return types.Of(types.String), nil
	case "bytes", "fixed":
		return types.Of(types.Binary), nil
	case "array":
		t, err = avroType(*node.Items)
		return types.ArrayOf(t), err
	case "map":
		t, err = avroType(*node.Values)
		return types.MapOf(types.Of(types.String), t), err
	case "union":
		return avroUnion(node.Branches)
	case "record":
		t = types.StructOf()
		for _, f := range node.Fields {
			inner, err := avroType(f.Type)
			if err != nil {
				return t, err
			}
			t.Fields = append(t.Fields, column(f.Name, inner))
		}
		if checkDistinct(types.Names(t.Fields)) != nil {
			return t, errors.New("fields whose names differ only in letter case")
		}
		return t, nil
	}
	return t, fmt.Errorf("the recursive type %s", node.Type)
}

// avroUnion takes a type that may be null, or a choice of widths.
func avroUnion(branches []avro.SchemaNode) (types.Type, error) {
	t := types.Of(types.Void)
	for _, branch := range branches {
		next, err := avroType(branch)
		if err != nil {
			return t, err
		}
		wider, err := orWider(t, next)
		if err != nil || t.Kind == types.Struct && next.Kind == types.Struct {
			return t, fmt.Errorf("a union of %s and %s", t, next)
		}
		t = wider
	}
	return t, nil
}

func (avroFormat) read(in *input, columns types.Type, _ []bool, visit func([]any) error) error {
	reader, stored, err := openAvro(in)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := checkStored(in.file, columns, stored); err != nil {
		return err
	}
	for number := 1; ; number++ {
		var record any
		if err = reader.Decode(&record); errors.Is(err, io.EOF) {
			return nil
		}
		in.pending = 0
		if err == nil {
			record, err = fromAvro(record, stored, columns)
		}
		if err == nil && record == nil {
			err = errors.New("the record is null")
		}
		if err != nil {
			return in.malformed("record", number, fmt.Errorf("%w; write the file again", err))
		}
		if err := visit(record.([]any)); err != nil {
			return err
		}
	}
}

// fromAvro converts a decoded value to a type that holds the stored one.
func fromAvro(value any, stored, to types.Type) (any, error) {
	switch v := value.(type) {
	case []any:
		var err error
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = fromAvro(v[i], *stored.Element, *to.Element)
		}
		return v, err
	case map[string]any:
		if to.Kind == types.Map {
			return fromAvroMap(v, stored, to)
		}
		members := make([]any, len(to.Fields))
		var err error
		for i, f := range to.Fields {
			if j := indexNear(stored, f.Name, i); j >= 0 && err == nil {
				members[i], err = fromAvro(v[stored.Fields[j].Name], stored.Fields[j].Type, f.Type)
			}
		}
		return members, err
	case nil:
		return nil, nil
	}
	converted, ok := fromAvroScalar(value, stored, to)
	if !ok {
		return nil, fmt.Errorf("%.100q is no %s", fmt.Sprint(value), to)
	}
	return converted, nil
}

func fromAvroMap(values map[string]any, stored, to types.Type) (entries []result.Entry, err error) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value, err := fromAvro(values[key], *stored.Element, *to.Element)
		if err != nil {
			return nil, err
		}
		entries = append(entries, result.Entry{Key: strings.ToValidUTF8(key, "\uFFFD"), Value: value})
	}
	return entries, nil
}

func fromAvroScalar(value any, stored, to types.Type) (any, bool) {
	switch v := value.(type) {
	case int32:
		return fromAvroScalar(int64(v), stored, to)
	case time.Duration: // a time of day, which Spark reads as its number
		if stored.Kind == types.Integer {
			return fromAvroScalar(v.Milliseconds(), stored, to)
		}
		return fromAvroScalar(v.Microseconds(), stored, to)
	case int64:
		if to.Kind == types.Double {
			return float64(v), true
		}
		return v, integerBits(to.Kind) > 0
	case float32:
		if to.Kind == types.Double {
			return float64(v), true
		}
		return v, to.Kind == types.Float
	case float64:
		return v, to.Kind == types.Double
	case bool:
		return v, to.Kind == types.Boolean
	case string:
		return v, to.Kind == types.String && utf8.ValidString(v)
	case []byte:
		return v, to.Kind == types.Binary
	case [16]byte:
		return v[:], to.Kind == types.Binary
	case time.Time:
		return v, to.Kind == types.Date || to.Kind == types.Timestamp || to.Kind == types.TimestampNTZ
	case *big.Rat:
		number, ok := toDecimal(v, to)
		return number, ok && to.Kind == types.Decimal
	}
	return nil, false
}
