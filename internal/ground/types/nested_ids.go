package types

import (
	"maps"

	"encoding/json"
)

// NestedIDsKey holds the ids of a field's elements, keys and values, in a table that was
// prepared for Iceberg readers. Column mapping by itself numbers only named fields.
const NestedIDsKey = "delta.columnMapping.nested.ids"

// Derived ids are in data files, so the formula can never change. They lie far above the
// ids that a table counts up from 1, and below EndOfDerivedIDs.
const (
	firstDerivedID  = 1 << 29
	EndOfDerivedIDs = 1 << 30
	idsPerField     = 128
)

// NestedIDs returns the Parquet field ids of the elements, keys and values in a mapped
// field, by paths such as "physicalName.value.element". A path ends at a struct, whose
// fields have ids of their own.
//
// An id that the field does not declare is derived from the field's own. So the files that
// Tarn writes agree with the Iceberg schema, without any change to the table's.
func (f Field) NestedIDs(physicalName string) map[string]int {
	ids := map[string]int{}
	if own, mapped := f.Metadata.Int(ColumnIDKey); mapped && own > 0 && own < (EndOfDerivedIDs-firstDerivedID)/idsPerField {
		paths := NestedPaths(physicalName, f.Type)
		for i, path := range paths[:min(len(paths), idsPerField)] {
			ids[path] = firstDerivedID + int(own)*idsPerField + i
		}
	}
	var declared map[string]int
	// Most tables declare none.
	_ = json.Unmarshal(f.Metadata[NestedIDsKey], &declared)
	maps.Copy(ids, declared)
	return ids
}

// NestedPaths returns those of the elements, keys and values in a field of some type.
func NestedPaths(path string, t Type) []string {
	member := func(name string, t Type) []string {
		return append([]string{path + "." + name}, NestedPaths(path+"."+name, t)...)
	}
	switch t.Kind {
	case Array:
		return member("element", *t.Element)
	case Map:
		return append(member("key", *t.Key), member("value", *t.Element)...)
	}
	return nil
}
