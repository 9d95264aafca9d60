// Package ducksql spells names, types and values in DuckDB's SQL. It needs no
// cgo.
package ducksql

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// Column returns the name of a relation's column by its position.
func Column(position int) string { return "c" + strconv.Itoa(position) }

// DuckDB reads a statement as a C string, so a NUL in a name would cut it short.
var identifierEscapes = strings.NewReplacer(`"`, `""`, "\x00", "\u2400")

// Ident quotes a name.
func Ident(name string) string {
	if name == "" {
		name = "\u2400\u2400"
	}
	return `"` + identifierEscapes.Replace(strings.ToValidUTF8(name, "\uFFFD")) + `"`
}

// String returns an expression for a text. Bytes that are not UTF-8 become U+FFFD.
func String(text string) string {
	quoted := "'" + strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "'", "''") + "'"
	if !strings.Contains(text, "\x00") {
		return quoted
	}
	return "decode(" + Blob([]byte(strings.ToValidUTF8(text, "\uFFFD"))) + ")"
}

// Blob returns an expression for a binary value.
func Blob(value []byte) string { return "unhex('" + hex.EncodeToString(value) + "')" }

// Type returns DuckDB's name for a type. Void, which holds only nulls, is an
// INTEGER, and a kind that Tarn does not know is a BLOB.
func Type(t types.Type) string { return TypeWith(t, primitiveType) }

// TypeWith is Type with other names for the primitive types.
func TypeWith(t types.Type, primitive func(types.Type) string) string {
	switch t.Kind {
	case types.Array:
		return TypeWith(*t.Element, primitive) + "[]"
	case types.Map:
		return "MAP(" + TypeWith(*t.Key, primitive) + ", " + TypeWith(*t.Element, primitive) + ")"
	case types.Struct:
		fields := slice.Map(t.Fields, func(f types.Field) string { return Ident(f.Name) + " " + TypeWith(f.Type, primitive) })
		return "STRUCT(" + strings.Join(fields, ", ") + ")"
	}
	return primitive(t)
}

func primitiveType(t types.Type) string {
	switch t = t.Physical(); t.Kind {
	case types.Boolean, types.Float, types.Double, types.Date, types.Variant:
		return strings.ToUpper(string(t.Kind))
	case types.Byte, types.Short, types.Long, types.Decimal:
		return strings.ToUpper(t.String())
	case types.Integer, types.Void:
		return "INTEGER"
	case types.String:
		return "VARCHAR"
	case types.Timestamp:
		return "TIMESTAMPTZ"
	case types.TimestampNTZ:
		return "TIMESTAMP"
	}
	return "BLOB"
}

// IsUnknown reports whether t is of a kind that Tarn does not know.
func IsUnknown(t types.Type) bool {
	return t.Kind != types.Struct && t.Element == nil && t.Physical().Kind != types.Binary && primitiveType(t) == "BLOB"
}

// Cast converts an expression by DuckDB's rules, which are not always Spark's.
func Cast(expression string, to types.Type) string {
	return "CAST(" + expression + " AS " + Type(to) + ")"
}

// Literal returns an expression of the primitive type t. The value is nil, a
// bool, an int, an int64, a float64, a *big.Rat, a []byte, a time.Time, or a
// string that DuckDB casts to t.
func Literal(value any, t types.Type) string { return Cast(Uncast(value, t), t) }

// Uncast returns a Literal without its cast, which many can then share.
func Uncast(value any, t types.Type) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		return Blob(v)
	}
	return String(Text(value, t))
}

// Text returns what DuckDB casts to the value of a Literal, if that is not nil or binary.
func Text(value any, t types.Type) string {
	switch v := value.(type) {
	case float64:
		return strings.TrimPrefix(strconv.FormatFloat(v, 'g', -1, 64), "+")
	case *big.Rat:
		return v.FloatString(t.Scale)
	case time.Time:
		return timeText(v.UTC(), t.Kind)
	}
	return strings.ToValidUTF8(fmt.Sprint(value), "\uFFFD")
}

func timeText(at time.Time, kind types.Kind) string {
	text := fmt.Sprintf("%04d-%02d-%02d", at.Year(), at.Month(), at.Day())
	if at.Year() < 1 {
		text = fmt.Sprintf("%04d-%02d-%02d (BC)", 1-at.Year(), at.Month(), at.Day())
	}
	switch kind {
	case types.Date:
		return text
	case types.Timestamp:
		return text + at.Format(" 15:04:05.999999") + "+00"
	default:
		return text + at.Format(" 15:04:05.999999")
	}
}

// Raise returns an expression that fails with an error of the class. The message
// is an expression of type VARCHAR.
func Raise(class fault.Class, message string) string {
	return "error(concat(" + String("["+class.Name+" "+class.State+"] ") + ", " + message + "))"
}

// The functions that Tarn adds to DuckDB for Unicode's full case mappings, where a
// letter may become several, or depend on its neighbours. They take no null.
const (
	Upper = "tarn_upper"
	Lower = "tarn_lower"
	// Title capitalises the character after each space.
	Title = "tarn_title"
)

// VariantNull is the JSON of the value that stands for a variant's own null inside
// DuckDB, which cannot tell that from SQL's. It is never stored or shown.
const VariantNull = `"null 7f3c9a52-e1d4-4b86-a07d-58c2b9f61e03"`

// VariantNullValue is VariantNull as an expression.
const VariantNullValue = "CAST(CAST('" + VariantNull + "' AS JSON) AS VARIANT)"

// BarePoint finds a point that starts a number, and captures what is before it. DuckDB
// writes a variant's decimal 0.5 as .5, which is not JSON. The text has to end with
// such a point, as otherwise the last match could start inside a string.
const BarePoint = `((?:"(?:[^"\\]|\\.)*"|\d\.|[^".])*)\.`

// List spells each item, with commas between.
func List[T any](items []T, spell func(int, T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = spell(i, item)
	}
	return strings.Join(texts, ", ")
}

// Member returns a struct's field by its position.
func Member(value string, position int) string {
	return fmt.Sprintf("struct_extract_at(%s, %d)", value, position+1)
}

// StructFrom returns a struct with the given fields, or null where value is null.
func StructFrom(value string, fields []types.Field, member func(int, types.Field) string) string {
	members := List(fields, func(i int, f types.Field) string { return Ident(f.Name) + ": " + member(i, f) })
	return "CASE WHEN " + value + " IS NOT NULL THEN {" + members + "} END"
}

// EachElement returns an array with its elements converted. A conversion may
// refer to nothing but its element.
func EachElement(array string, convert func(element string) string) string {
	return "list_transform(" + array + ", lambda item: " + convert("item") + ")"
}

// EachEntry returns a map with its keys and values converted.
func EachEntry(pairs string, convert func(key, value string) (string, string)) string {
	return "map_from_entries(" + EachElement("map_entries("+pairs+")", func(entry string) string {
		key, value := convert(Member(entry, 0), Member(entry, 1))
		return "{key: " + key + ", value: " + value + "}"
	}) + ")"
}
