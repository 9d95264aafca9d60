package types

import (
	"encoding/json"
	"maps"
	"strings"

	"tarn/internal/ground/slice"
)

// CollationsKey holds the collations of a field's strings, by paths such as "name.element".
// A path ends at a struct, whose fields have their own.
const CollationsKey = "__COLLATIONS"

const collatedPrefix, binaryCollation = "string collate ", "UTF8_BINARY"

// IsCollated reports whether t is a string that Field.Collated has given a kind of its own.
func (t Type) IsCollated() bool { return strings.HasPrefix(string(t.Kind), collatedPrefix) }

// Collated returns the field's type, in which each string that does not compare by its bytes
// has a kind that names its collation.
func (f Field) Collated() Type {
	var collations map[string]string
	// Most fields have none.
	_ = json.Unmarshal(f.Metadata[CollationsKey], &collations)
	// The paths start with the name that the field had when they were written.
	within := map[string]string{}
	for path, collation := range collations {
		within[stepsAtEnd(path, f.Name)] = collation
	}
	return collate(f.Type, "", within)
}

// stepsAtEnd returns the steps into arrays and maps that follow a name in a path.
func stepsAtEnd(path, name string) (steps string) {
	for !strings.EqualFold(path, name) {
		dot := strings.LastIndex(path, ".")
		if step := path[dot+1:]; dot < 0 || step != "element" && step != "key" && step != "value" {
			break
		}
		path, steps = path[:dot], path[dot:]+steps
	}
	return steps
}

func collate(t Type, path string, collations map[string]string) Type {
	switch t.Kind {
	case String:
		// Its provider comes first, as in ICU.de_DE.
		if _, name, ok := strings.Cut(collations[path], "."); ok && name != binaryCollation {
			return Of(Kind(collatedPrefix + name))
		}
	case Array:
		t.Element = new(collate(*t.Element, path+".element", collations))
	case Map:
		t.Key, t.Element = new(collate(*t.Key, path+".key", collations)), new(collate(*t.Element, path+".value", collations))
	case Struct:
		t.Fields = slice.Map(t.Fields, func(f Field) Field {
			f.Type = f.Collated()
			return f
		})
	}
	return t
}

// Renamed returns the field under another name, with its collations.
func (f Field) Renamed(name string) Field {
	var collations map[string]string
	if json.Unmarshal(f.Metadata[CollationsKey], &collations) == nil {
		renamed := map[string]string{}
		for path, collation := range collations {
			renamed[name+stepsAtEnd(path, f.Name)] = collation
		}
		f.Metadata = maps.Clone(f.Metadata)
		f.Metadata[CollationsKey], _ = json.Marshal(renamed) // Strings always encode.
	}
	f.Name = name
	return f
}
