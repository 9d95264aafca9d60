package external

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/query"
	"tarn/internal/ground/types"
)

// A merger gives the type for values of two types that are not both nested alike.
type merger func(a, b types.Type) (types.Type, error)

// merge returns a type that has the fields of both a and b.
func merge(a, b types.Type, primitive merger) (types.Type, error) {
	switch {
	case a.Kind == types.Void:
		return b, nil
	case b.Kind == types.Void:
		return a, nil
	case a.Kind != b.Kind || a.Kind == types.Decimal && (a.Precision != b.Precision || a.Scale != b.Scale):
		return primitive(a, b)
	case a.Element != nil:
		element, err := merge(*a.Element, *b.Element, primitive)
		a.Element = &element
		if a.Key != nil && err == nil {
			key := *a.Key
			key, err = merge(key, *b.Key, primitive)
			a.Key = &key
		}
		return a, err
	}
	a.Fields = slices.Clone(a.Fields)
	for i, f := range b.Fields {
		j := indexNear(a, f.Name, i)
		if j < 0 {
			a.Fields = append(a.Fields, f)
			continue
		}
		var err error
		if a.Fields[j].Type, err = merge(a.Fields[j].Type, f.Type, primitive); err != nil {
			return a, fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return a, nil
}

// indexNear finds a field, which is most often where expected.
func indexNear(t types.Type, name string, expected int) int {
	if expected < len(t.Fields) && t.Fields[expected].Name == name {
		return expected
	}
	return t.Index(name)
}

func orRefuse(a, b types.Type) (types.Type, error) {
	return a, fmt.Errorf("%s and %s", a, b)
}

// orWider merges types of which one holds the other.
func orWider(a, b types.Type) (types.Type, error) {
	switch {
	case holds(a, b):
		return a, nil
	case holds(b, a):
		return b, nil
	}
	return orRefuse(a, b)
}

// orString merges the types of values that were written as text.
func orString(a, b types.Type) (types.Type, error) {
	numbers := []types.Kind{types.Integer, types.Long, types.Decimal, types.Double}
	for _, order := range [][]types.Kind{numbers, {types.Date, types.Timestamp}} {
		if i, j := slices.Index(order, a.Kind), slices.Index(order, b.Kind); i >= 0 && j >= 0 {
			if j > i || j == i && b.Precision > a.Precision {
				a, b = b, a
			}
			if a.Kind == types.Decimal && b.Kind == types.Long {
				a.Precision = max(a.Precision, 20)
			}
			return a, nil
		}
	}
	return types.Of(types.String), nil
}

// holds reports whether every value of a file's type can be read as the table's.
func holds(table, stored types.Type) bool {
	switch from := integerBits(stored.Kind); {
	case stored.Kind == types.Void:
		return true
	case table.Kind == types.Struct && stored.Kind == types.Struct:
		for i, f := range table.Fields {
			if j := indexNear(stored, f.Name, i); j >= 0 && !holds(f.Type, stored.Fields[j].Type) {
				return false
			}
		}
		return true
	case table.Element != nil:
		return table.Kind == stored.Kind && holds(*table.Element, *stored.Element) && (table.Key == nil || holds(*table.Key, *stored.Key))
	case table.Kind == types.Decimal && stored.Kind == types.Decimal:
		return table.Scale >= stored.Scale && table.Precision-table.Scale >= stored.Precision-stored.Scale
	case from > 0:
		return integerBits(table.Kind) >= from || table.Kind == types.Double && from <= 32
	case stored.Kind == types.Float:
		return table.Kind == types.Float || table.Kind == types.Double
	case stored.Kind == types.Timestamp, stored.Kind == types.TimestampNTZ:
		return table.Kind == types.Timestamp || table.Kind == types.TimestampNTZ
	}
	return table.Kind == stored.Kind
}

// checkStored refuses a file that describes its columns, if they are not the table's.
func checkStored(f file, table, stored types.Type) error {
	shared := 0
	for i, column := range table.Fields {
		j := indexNear(stored, column.Name, i)
		if j < 0 {
			continue
		}
		shared++
		if !holds(column.Type, stored.Fields[j].Type) {
			return query.ErrReadFile.Sub("PARQUET_COLUMN_DATA_TYPE_MISMATCH").New("%s holds the column %s as %s, and the table has it as %s; define the table with the file's type, and cast in the query",
				f.Location, column.Name, stored.Fields[j].Type, column.Type)
		}
	}
	if shared == 0 {
		return foreignFile(f, table, types.Names(stored.Fields))
	}
	return nil
}

// foreignFile is the error for a file that would give nothing but nulls.
func foreignFile(f file, table types.Type, found []string) error {
	return query.ErrReadFile.Sub("NO_HINT").New("%s has the columns %s, and none of the table's, %s; correct the table's columns, or move the file", f.Location, spell(found), spell(types.Names(table.Fields)))
}

// checkDistinct refuses names that are the same but for their letter case.
func checkDistinct(names []string) error {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[strings.ToLower(name)] {
			return fmt.Errorf("the name %.100q is there twice, in some letter case; give one of them another name", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}

// settle makes strings of the types that no value has shown. With sorted, it puts
// fields in the order of their names.
func settle(t types.Type, sorted bool) types.Type {
	switch {
	case t.Kind == types.Void, t.Kind == types.Struct && len(t.Fields) == 0:
		return types.Of(types.String)
	case t.Element != nil:
		t.Element = new(settle(*t.Element, sorted))
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = settle(f.Type, sorted)
	}
	if sorted {
		slices.SortFunc(t.Fields, func(a, b types.Field) int { return strings.Compare(a.Name, b.Name) })
	}
	return t
}
