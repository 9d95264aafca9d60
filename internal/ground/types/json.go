package types

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Parse reads the schemaString of a metaData action.
func Parse(text string) (Type, error) {
	var t Type
	if err := json.Unmarshal([]byte(text), &t); err != nil {
		return Type{}, err
	}
	if t.Kind != Struct {
		return Type{}, errors.New("the schema is not a struct")
	}
	return t, nil
}

// JSON returns the type as a log holds it.
func (t Type) JSON() (string, error) {
	text, err := json.Marshal(t)
	return string(text), err
}

// nested is the JSON form of a struct, array or map.
type nested struct {
	Type              Kind    `json:"type"`
	Fields            []Field `json:"fields,omitzero"`
	ElementType       *Type   `json:"elementType,omitempty"`
	ContainsNull      *bool   `json:"containsNull,omitempty"`
	KeyType           *Type   `json:"keyType,omitempty"`
	ValueType         *Type   `json:"valueType,omitempty"`
	ValueContainsNull *bool   `json:"valueContainsNull,omitempty"`
	SQLType           *Type   `json:"sqlType,omitempty"` // how a user-defined type is stored
}

// MarshalJSON implements json.Marshaler.
func (t Type) MarshalJSON() ([]byte, error) {
	// A query may have made another type of it since.
	var original Type
	if t.UserDefined != "" && json.Unmarshal([]byte(t.UserDefined), &original) == nil && original.String() == t.String() {
		return []byte(t.UserDefined), nil
	}
	switch t.Kind {
	case Struct:
		fields := make([]Field, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = f
			if f.Metadata == nil {
				fields[i].Metadata = Metadata{}
			}
		}
		return json.Marshal(nested{Type: Struct, Fields: fields})
	case Array:
		return json.Marshal(nested{Type: Array, ElementType: t.Element, ContainsNull: &t.ContainsNull})
	case Map:
		return json.Marshal(nested{Type: Map, KeyType: t.Key, ValueType: t.Element, ValueContainsNull: &t.ContainsNull})
	case Decimal:
		return json.Marshal(t.String())
	default:
		return json.Marshal(string(t.Kind))
	}
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Type) UnmarshalJSON(data []byte) error {
	var name string
	if json.Unmarshal(data, &name) == nil {
		return t.setPrimitive(name)
	}
	var n nested
	if err := json.Unmarshal(data, &n); err != nil {
		return err
	}
	orTrue := func(flag *bool) bool { return flag == nil || *flag }
	switch {
	case n.Type == Struct:
		for _, f := range n.Fields {
			if f.Type.Kind == "" {
				return fmt.Errorf("field %q has no type", f.Name)
			}
		}
		*t = StructOf(n.Fields...)
	case n.Type == Array && n.ElementType != nil:
		*t = Type{Kind: Array, Element: n.ElementType, ContainsNull: orTrue(n.ContainsNull)}
	case n.Type == Map && n.KeyType != nil && n.ValueType != nil:
		*t = Type{Kind: Map, Key: n.KeyType, Element: n.ValueType, ContainsNull: orTrue(n.ValueContainsNull)}
	case n.SQLType != nil:
		*t = *n.SQLType
		t.UserDefined = string(data)
	default:
		return fmt.Errorf("type %q is unknown or incomplete", n.Type)
	}
	return nil
}

func (t *Type) setPrimitive(name string) error {
	*t = Of(Kind(name))
	switch t.Kind {
	case "", Struct, Array, Map:
		return fmt.Errorf("type %q is incomplete", name)
	case "null":
		t.Kind = Void
	case Decimal:
		*t = DecimalOf(10, 0)
	default:
		var precision, scale int
		if _, err := fmt.Sscanf(name, "decimal(%d,%d)", &precision, &scale); err == nil {
			*t = DecimalOf(precision, scale)
		}
	}
	return nil
}
