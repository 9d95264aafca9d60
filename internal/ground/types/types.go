// Package types holds the data types of tables in any format, which are Spark's.
package types

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/ground/slice"
)

// Kind is a type without its parameters. Its value is the name used in a log. A
// primitive type that Tarn does not know keeps its name as its kind.
type Kind string

// The kinds of the Delta protocol.
const (
	Void         Kind = "void"
	Boolean      Kind = "boolean"
	Byte         Kind = "byte"
	Short        Kind = "short"
	Integer      Kind = "integer"
	Long         Kind = "long"
	Float        Kind = "float"
	Double       Kind = "double"
	Decimal      Kind = "decimal"
	String       Kind = "string"
	Binary       Kind = "binary"
	Date         Kind = "date"
	Timestamp    Kind = "timestamp"
	TimestampNTZ Kind = "timestamp_ntz"
	Variant      Kind = "variant"
	Struct       Kind = "struct"
	Array        Kind = "array"
	Map          Kind = "map"
)

// Type is a data type. A table's schema is a Struct.
type Type struct {
	Kind             Kind
	Precision, Scale int     // of a Decimal
	Fields           []Field // of a Struct
	Key              *Type   // of a Map
	Element          *Type   // an Array's element or a Map's value
	ContainsNull     bool    // whether Element may be null
	// UserDefined is the JSON of a type of Spark's that is stored as this one, such as a vector.
	UserDefined string
}

// Field is a column, or a member of a struct.
type Field struct {
	Name     string   `json:"name"`
	Type     Type     `json:"type"`
	Nullable bool     `json:"nullable"`
	Metadata Metadata `json:"metadata"`
}

// Metadata annotates a field. Values stay JSON, as writers may store anything.
type Metadata map[string]json.RawMessage

// Of returns a type that has no parameters.
func Of(kind Kind) Type { return Type{Kind: kind} }

// DecimalOf returns a decimal type.
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns an array type whose elements may be null.
func ArrayOf(element Type) Type { return Type{Kind: Array, Element: &element, ContainsNull: true} }

// MapOf returns a map type whose values may be null.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Key: &key, Element: &value, ContainsNull: true}
}

// StructOf returns a struct type.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Names returns the name of each field.
func Names(fields []Field) []string {
	return slice.Map(fields, func(f Field) string { return f.Name })
}

// Index returns the position of the named field in any letter case, or -1.
func (t Type) Index(name string) int {
	return slices.IndexFunc(t.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Contains reports whether t, or any type nested in it, is of the kind.
func (t Type) Contains(kind Kind) bool {
	return t.Holds(func(t Type) bool { return t.Kind == kind })
}

// MapPrimitives returns t with each type in it that holds no other replaced.
func (t Type) MapPrimitives(replace func(Type) Type) Type {
	if t.Kind != Struct && t.Element == nil {
		return replace(t)
	}
	if t.Key != nil {
		t.Key = new(t.Key.MapPrimitives(replace))
	}
	if t.Element != nil {
		t.Element = new(t.Element.MapPrimitives(replace))
	}
	t.Fields = slice.Map(t.Fields, func(f Field) Field {
		f.Type = f.Type.MapPrimitives(replace)
		return f
	})
	return t
}

// IsInterval reports whether t is one of the interval types, whose kinds name their units.
func (t Type) IsInterval() bool { return strings.HasPrefix(string(t.Kind), "interval ") }

// IsGeospatial reports whether t is a geometry or a geography. Its kind names its coordinate
// system, and its values are in the form called well-known binary.
func (t Type) IsGeospatial() bool {
	return strings.HasPrefix(string(t.Kind), "geometry(") || strings.HasPrefix(string(t.Kind), "geography(")
}

// Holds reports whether t, or any type nested in it, passes a test.
func (t Type) Holds(test func(Type) bool) bool {
	return test(t) ||
		t.Key != nil && t.Key.Holds(test) ||
		t.Element != nil && t.Element.Holds(test) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Holds(test) })
}

// Physical returns the type in which t's values are held. An interval is a count of months or
// of microseconds, which compares and adds exactly.
func (t Type) Physical() Type {
	return t.MapPrimitives(func(t Type) Type {
		switch {
		case t.IsCollated():
			return Of(String)
		case t.IsGeospatial():
			return Of(Binary)
		case !t.IsInterval():
			return t
		case strings.HasSuffix(string(t.Kind), "year"), strings.HasSuffix(string(t.Kind), "month"):
			return Of(Integer)
		}
		return Of(Long)
	})
}

// String returns the type as DESCRIBE shows it, such as array<bigint>.
func (t Type) String() string {
	switch t.Kind {
	case Byte:
		return "tinyint"
	case Short:
		return "smallint"
	case Integer:
		return "int"
	case Long:
		return "bigint"
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Array:
		return fmt.Sprintf("array<%s>", t.Element)
	case Map:
		return fmt.Sprintf("map<%s,%s>", t.Key, t.Element)
	case Struct:
		fields := slice.Map(t.Fields, func(f Field) string { return f.Name + ":" + f.Type.String() })
		return "struct<" + strings.Join(fields, ",") + ">"
	default:
		return string(t.Kind)
	}
}

// Upper returns the type as drivers show it, such as STRUCT<a: INT, b: MAP<STRING, INT>>. The
// names of fields keep their case.
func (t Type) Upper() string {
	switch t.Kind {
	case Array:
		return "ARRAY<" + t.Element.Upper() + ">"
	case Map:
		return "MAP<" + t.Key.Upper() + ", " + t.Element.Upper() + ">"
	case Struct:
		fields := slice.Map(t.Fields, func(f Field) string { return f.Name + ": " + f.Type.Upper() })
		return "STRUCT<" + strings.Join(fields, ", ") + ">"
	default:
		return strings.ToUpper(t.String())
	}
}

// Keys of field metadata.
const (
	CommentKey      = "comment"
	PhysicalNameKey = "delta.columnMapping.physicalName"
	ColumnIDKey     = "delta.columnMapping.id"
)

// Text returns the string stored under key, or "".
func (m Metadata) Text(key string) string {
	var text string
	if json.Unmarshal(m[key], &text) != nil {
		return ""
	}
	return text
}

// Int returns the integer stored under key.
func (m Metadata) Int(key string) (n int64, ok bool) {
	err := json.Unmarshal(m[key], &n)
	return n, err == nil
}
