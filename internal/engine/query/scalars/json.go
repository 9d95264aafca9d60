package scalars

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// Each step of a path for JSONAt starts with one of these.
const (
	KeyInAnyCase = "."
	ExactKey     = "'"
	Position     = "#"
	EachElement  = "*"
)

// jsonAt takes a document and the steps of a path. It copies the text that it finds, so a number keeps every digit.
func jsonAt(args []string) (*string, error) {
	document := jsontext.Value(args[0])
	if document.Compact() != nil {
		return nil, nil //nolint:nilerr // Malformed JSON gives NULL.
	}
	switch found := follow(document, args[1:]); found.Kind() {
	case 0, 'n':
		return nil, nil
	case '"':
		return new(unquoted(found)), nil
	default:
		return new(string(found)), nil
	}
}

// follow returns nil if the path leads nowhere.
func follow(value jsontext.Value, steps []string) jsontext.Value {
	if len(steps) == 0 || value == nil {
		return value
	}
	kind, operand := steps[0][:1], steps[0][1:]
	switch {
	case value.Kind() == '{' && (kind == ExactKey || kind == KeyInAnyCase):
		return follow(memberOf(value, operand, kind == KeyInAnyCase), steps[1:])
	case value.Kind() == '[' && kind == Position:
		elements := partsOf(value)
		if i, _ := strconv.Atoi(operand); i < len(elements) {
			return follow(elements[i], steps[1:])
		}
	case value.Kind() == '[' && kind == EachElement:
		var found [][]byte
		for _, element := range partsOf(value) {
			if part := follow(element, steps[1:]); part != nil {
				found = append(found, part)
			} else {
				found = append(found, []byte("null"))
			}
		}
		return slices.Concat([]byte("["), bytes.Join(found, []byte(",")), []byte("]"))
	}
	return nil
}

// memberOf prefers the key as it is written.
func memberOf(object jsontext.Value, key string, inAnyCase bool) (found jsontext.Value) {
	for pair := range slices.Chunk(partsOf(object), 2) {
		name := unquoted(pair[0])
		if name == key {
			return pair[1]
		}
		if inAnyCase && found == nil && strings.EqualFold(name, key) {
			found = pair[1]
		}
	}
	return found
}

// partsOf returns the elements of a valid array, or the keys and values in turn of an object.
func partsOf(value jsontext.Value) (parts []jsontext.Value) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := decoder.ReadToken()
	for err == nil {
		var part jsontext.Value
		if part, err = decoder.ReadValue(); err == nil {
			end := int(decoder.InputOffset())
			parts = append(parts, value[end-len(part):end])
		}
	}
	return parts
}

func unquoted(value jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, value) // The error only says that half a surrogate pair was replaced.
	return string(text)
}

// jsonSchema takes a document, and gives its type as SQL.
func jsonSchema(args []string) (*string, error) {
	document := jsontext.Value(args[0])
	if document.Compact() != nil {
		return nil, fault.Class{Name: "MALFORMED_RECORD_IN_PARSING", State: "22023"}.New("schema_of_json needs valid JSON, with its strings in double quotes")
	}
	return new(spell(typeOf(document))), nil
}

func typeOf(value jsontext.Value) types.Type {
	switch value.Kind() {
	case '"':
		return types.Of(types.String)
	case 't', 'f':
		return types.Of(types.Boolean)
	case '0':
		digits := strings.TrimPrefix(string(value), "-")
		if _, err := strconv.ParseInt(string(value), 10, 64); err == nil {
			return types.Of(types.Long)
		} else if isDigits(digits) && len(digits) <= 38 {
			return types.DecimalOf(len(digits), 0)
		}
		return types.Of(types.Double)
	case '[':
		element := types.Of(types.Void)
		for _, part := range partsOf(value) {
			element = merged(element, typeOf(part))
		}
		return types.ArrayOf(element)
	case '{':
		var fields []types.Field
		for pair := range slices.Chunk(partsOf(value), 2) {
			fields = append(fields, types.Field{Name: unquoted(pair[0]), Type: typeOf(pair[1])})
		}
		return structOf(fields)
	}
	return types.Of(types.Void)
}

// structOf sorts fields by name, and merges those that share one.
func structOf(fields []types.Field) types.Type {
	byName := map[string]types.Field{}
	for _, f := range fields {
		if other, ok := byName[f.Name]; ok {
			f.Type = merged(other.Type, f.Type)
		}
		byName[f.Name] = f
	}
	return types.StructOf(slices.SortedFunc(maps.Values(byName), func(a, b types.Field) int { return strings.Compare(a.Name, b.Name) })...)
}

// merged returns a type that holds the values of two. A string holds any.
func merged(a, b types.Type) types.Type {
	const longDigits = 20
	isNumber := func(t types.Type) bool {
		return t.Kind == types.Long || t.Kind == types.Decimal || t.Kind == types.Double
	}
	switch {
	case a.Kind == types.Void:
		return b
	case a.Kind == types.Struct && b.Kind == types.Struct:
		return structOf(slices.Concat(a.Fields, b.Fields))
	case a.Kind == types.Array && b.Kind == types.Array:
		return types.ArrayOf(merged(*a.Element, *b.Element))
	case b.Kind == types.Void || a.Kind == b.Kind && a.Precision == b.Precision:
		return a
	case !isNumber(a) || !isNumber(b):
		return types.Of(types.String)
	case a.Kind == types.Double || b.Kind == types.Double:
		return types.Of(types.Double)
	}
	return types.DecimalOf(max(a.Precision, b.Precision, longDigits), 0)
}

// spell writes a type as Spark's schema_of_json does.
func spell(t types.Type) string {
	switch t.Kind {
	case types.Void:
		return "STRING"
	case types.Array:
		return "ARRAY<" + spell(*t.Element) + ">"
	case types.Struct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = quoteName(f.Name) + ": " + spell(f.Type)
		}
		return "STRUCT<" + strings.Join(fields, ", ") + ">"
	}
	return strings.ToUpper(t.String())
}

func quoteName(name string) string {
	const wordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	if name != "" && strings.Trim(name, wordCharacters) == "" && !isDigits(name[:1]) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
