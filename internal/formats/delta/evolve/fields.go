package evolve

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tarn/internal/ground/types"
)

// Keys of field metadata.
const (
	DefaultKey     = "CURRENT_DEFAULT"
	GeneratedKey   = "delta.generationExpression"
	invariantsKey  = "delta.invariants"
	typeChangesKey = "delta.typeChanges"
)

// Annotate sets a key of a field's metadata.
func Annotate[V string | int64 | bool | map[string]int64 | []json.RawMessage](f *types.Field, key string, value V) {
	metadata := types.Metadata{}
	maps.Copy(metadata, f.Metadata)
	metadata[key], _ = json.Marshal(value) // These types always encode.
	f.Metadata = metadata
}

// rebuild returns a deep copy of t, with edit applied to each field, outer ones first.
// It leaves alone the inside of a user-defined type, which is not the table's to change.
func rebuild(t types.Type, edit func(*types.Field)) types.Type {
	if t.UserDefined != "" {
		return t
	}
	if t.Key != nil {
		t.Key = new(rebuild(*t.Key, edit))
	}
	if t.Element != nil {
		t.Element = new(rebuild(*t.Element, edit))
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		f := &t.Fields[i]
		f.Metadata = maps.Clone(f.Metadata)
		edit(f)
		f.Type = rebuild(f.Type, edit)
	}
	return t
}

func deepCopy(t types.Type) types.Type { return rebuild(t, func(*types.Field) {}) }

// Plain returns the columns of a query as a table holds them: nullable, and with
// no metadata but their comments.
func Plain(columns []types.Field) []types.Field {
	return rebuild(types.StructOf(columns...), func(f *types.Field) {
		f.Nullable = true
		maps.DeleteFunc(f.Metadata, func(key string, _ json.RawMessage) bool { return key != types.CommentKey })
	}).Fields
}

// nestedTypes returns t and every type within it, but for those that are user-defined.
func nestedTypes(t types.Type) []types.Type {
	if t.UserDefined != "" {
		return nil
	}
	nested := []types.Type{t}
	for _, inner := range []*types.Type{t.Key, t.Element} {
		if inner != nil {
			nested = append(nested, nestedTypes(*inner)...)
		}
	}
	for _, f := range t.Fields {
		nested = append(nested, nestedTypes(f.Type)...)
	}
	return nested
}

func allFields(t types.Type) []types.Field {
	var fields []types.Field
	for _, nested := range nestedTypes(t) {
		fields = append(fields, nested.Fields...)
	}
	return fields
}

// structAt returns the struct at a path, or the schema itself for an empty one.
func (d *Draft) structAt(path Path) (*types.Type, error) {
	t := &d.Schema
	for i, step := range path {
		switch step, index := strings.ToLower(step), t.Index(step); {
		case index >= 0:
			t = &t.Fields[index].Type
		case t.Kind == types.Array && step == "element", t.Kind == types.Map && step == "value":
			t = t.Element
		case t.Kind == types.Map && step == "key":
			t = t.Key
		default:
			return nil, notFound(path[:i+1])
		}
		if t.UserDefined != "" {
			return nil, ErrTypeChange.New("%s is of a user-defined type, whose fields cannot be changed; change the column as a whole", path[:i+1])
		}
	}
	if t.Kind != types.Struct {
		return nil, ErrColumnNotFound.New("%s is of the type %s, which has no fields; name a field of a struct", path, t)
	}
	return t, nil
}

// locate returns the struct that holds a field, and the field's position in it.
func (d *Draft) locate(path Path) (*types.Type, int, error) {
	parent, err := d.structAt(path[:len(path)-1])
	if err != nil {
		return nil, 0, err
	}
	index := parent.Index(path[len(path)-1])
	if index < 0 {
		return nil, 0, notFound(path)
	}
	return parent, index, nil
}

// Field returns a field, for changing its metadata or whether it may be null.
func (d *Draft) Field(path Path) (*types.Field, error) {
	parent, index, err := d.locate(path)
	if err != nil {
		return nil, err
	}
	return &parent.Fields[index], nil
}

func notFound(path Path) error {
	return ErrColumnNotFound.New("the table has no column %s; DESCRIBE TABLE lists its columns", path)
}
