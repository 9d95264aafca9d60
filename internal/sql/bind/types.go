package bind

import (
	"slices"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

var (
	voidType      = types.Type{Kind: types.Void}
	booleanType   = types.Type{Kind: types.Boolean}
	byteType      = types.Type{Kind: types.Byte}
	intType       = types.Type{Kind: types.Integer}
	longType      = types.Type{Kind: types.Long}
	doubleType    = types.Type{Kind: types.Double}
	stringType    = types.Type{Kind: types.String}
	binaryType    = types.Type{Kind: types.Binary}
	dateType      = types.Type{Kind: types.Date}
	timestampType = types.Type{Kind: types.Timestamp}
	localType     = types.Type{Kind: types.TimestampNTZ}
	variantType   = types.Type{Kind: types.Variant}
)

// numericRank orders the numeric kinds from the narrowest, and is -1 for others.
func numericRank(t types.Type) int {
	return slices.Index([]types.Kind{types.Byte, types.Short, types.Integer, types.Long, types.Decimal, types.Float, types.Double}, t.Kind)
}

func isNumeric(t types.Type) bool  { return numericRank(t) >= 0 }
func isIntegral(t types.Type) bool { return isNumeric(t) && numericRank(t) <= numericRank(longType) }
func isFloating(t types.Type) bool { return t.Kind == types.Float || t.Kind == types.Double }

func isDatetime(t types.Type) bool {
	return t.Kind == types.Date || t.Kind == types.Timestamp || t.Kind == types.TimestampNTZ
}

func isNested(t types.Type) bool {
	return t.Kind == types.Array || t.Kind == types.Map || t.Kind == types.Struct
}

func isYearMonth(t types.Type) bool {
	from, _, ok := syntax.IntervalUnits(t)
	return ok && from <= syntax.Month
}

func isDayTime(t types.Type) bool { return t.IsInterval() && !isYearMonth(t) }

func isOrderable(t types.Type) bool {
	return !t.Contains(types.Map) && !t.Contains(types.Variant) && !t.Holds(isOpaque)
}

// isOpaque reports whether Tarn only carries a type's values, as it does not know how they compare.
func isOpaque(t types.Type) bool { return t.IsCollated() || t.IsGeospatial() }

// refuseCollated fails if a value would have to be compared or searched by its collation.
func refuseCollated(values ...Expr) {
	for _, x := range values {
		if x.Type.Holds(types.Type.IsCollated) {
			fail(fault.ErrUnsupported.Sub("COLLATION"), x.pos, "Tarn only carries values of the type %s; to work on their bytes, CAST them to STRING, and use lower() to ignore letter case", x.Type)
		}
	}
}

func bitWidth(integral types.Type) int { return 8 << numericRank(integral) }

// sameType ignores nullability.
func sameType(a, b types.Type) bool {
	if a.Kind == b.Kind && isNested(a) {
		return a.String() == b.String()
	}
	return a.Kind == b.Kind && a.Precision == b.Precision && a.Scale == b.Scale
}

// as converts by DuckDB's rules.
func as(sql string, t types.Type) string { return ducksql.Cast(sql, t) }

// typeName spells a primitive type, which holds no user text.
func typeName(t types.Type) template { return template(ducksql.Type(t)) }

func arrayOf(element types.Type, containsNull bool) types.Type {
	return types.Type{Kind: types.Array, Element: &element, ContainsNull: containsNull}
}

// asDecimal returns the decimal type that holds every value of an exact type.
func asDecimal(t types.Type) types.Type {
	if isIntegral(t) {
		return types.DecimalOf([]int{3, 5, 10, 20}[numericRank(t)], 0)
	}
	return t
}

// wider returns the least common type under Spark's ANSI rules.
func wider(a, b types.Type) (types.Type, bool) {
	switch {
	case a.Kind == types.Void:
		return b, true
	case b.Kind == types.Void:
		return a, true
	case isNested(a) || isNested(b):
		return widerNested(a, b)
	case sameType(a, b):
		return a, true
	case isNumeric(a) && isNumeric(b):
		return widerNumeric(a, b), true
	case isDatetime(a) && isDatetime(b):
		if a.Kind == types.Timestamp || b.Kind == types.Timestamp {
			return timestampType, true
		}
		return localType, true
	case a.IsInterval() && b.IsInterval():
		fromA, toA, _ := syntax.IntervalUnits(a)
		fromB, toB, _ := syntax.IntervalUnits(b)
		return syntax.IntervalOf(min(fromA, fromB), max(toA, toB)), isYearMonth(a) == isYearMonth(b)
	case b.Kind == types.String:
		return wider(b, a)
	case a.Kind != types.String || b.IsInterval() || b.Kind == types.Variant || b.IsGeospatial():
		return a, false
	case isIntegral(b):
		return longType, true
	case isNumeric(b):
		return doubleType, true
	}
	return b, true
}

func widerNumeric(a, b types.Type) types.Type {
	switch {
	case isFloating(a) || isFloating(b):
		return doubleType
	case a.Kind == types.Decimal || b.Kind == types.Decimal:
		a, b = asDecimal(a), asDecimal(b)
		whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
		scale := min(max(a.Scale, b.Scale), syntax.MaxPrecision-whole)
		return types.DecimalOf(whole+scale, scale)
	case numericRank(a) > numericRank(b):
		return a
	}
	return b
}

func widerNested(a, b types.Type) (types.Type, bool) {
	if a.Kind != b.Kind || len(a.Fields) != len(b.Fields) {
		return a, false
	}
	all := true
	widen := func(a, b types.Type) types.Type {
		t, ok := wider(a, b)
		all = all && ok
		return t
	}
	if a.Key != nil {
		a.Key = new(widen(*a.Key, *b.Key))
	}
	if a.Element != nil {
		a.Element, a.ContainsNull = new(widen(*a.Element, *b.Element)), a.ContainsNull || b.ContainsNull
	}
	a.Fields = slices.Clone(a.Fields)
	for i, other := range b.Fields {
		f := &a.Fields[i]
		f.Type, f.Nullable = widen(f.Type, other.Type), f.Nullable || other.Nullable
		all = all && strings.EqualFold(f.Name, other.Name)
	}
	return a, all
}

func commonType(xs []Expr) (types.Type, bool) {
	t := voidType
	for _, x := range xs {
		var ok bool
		if t, ok = wider(t, x.Type); !ok {
			return t, false
		}
	}
	return t, true
}

// unify casts values to their least common type.
func unify(pos syntax.Pos, what string, xs ...Expr) ([]Expr, types.Type) {
	t, ok := commonType(xs)
	if !ok {
		fail(ErrTypeMismatch.Sub("DATA_DIFF_TYPES"), pos, "%s needs values of one type, but got %s; cast them", what, typesOf(xs))
	}
	return slice.Map(xs, func(x Expr) Expr { return cast(x, t) }), t
}

func typesOf(xs []Expr) string {
	names := slices.Compact(slice.Map(xs, func(x Expr) string { return strings.ToUpper(x.Type.String()) }))
	return commas(names[:min(len(names), 8)])
}

// implicit reports whether a function's argument is cast without being asked.
func implicit(from, to types.Type) bool {
	switch {
	case from.Kind == types.Void || sameType(from, to):
		return true
	case isOpaque(from):
		return false
	case isNested(from) || isNested(to):
		return from.Kind == types.Array && to.Kind == types.Array && implicit(*from.Element, *to.Element)
	case from.Kind == types.String || to.Kind == types.String:
		return true
	}
	return isNumeric(from) && isNumeric(to) || isDatetime(from) && isDatetime(to)
}

// sortable returns SQL that orders as Spark orders the value. Within arrays and
// structs Spark puts nulls first, and DuckDB last.
func sortable(sql string, t types.Type) string {
	part := func(sql string, t types.Type) string {
		return "struct_pack(present := " + sql + " IS NOT NULL, v := " + sortable(sql, t) + ")"
	}
	switch t.Kind {
	case types.Array:
		return elementwise(sql, func(e string) string { return part(e, *t.Element) })
	case types.Struct:
		return once(sql, func(s string) string {
			return unlessNull(s, pack(t, func(i int) string { return part(fieldOf(s, t, i), t.Fields[i].Type) }))
		})
	}
	return sql
}

func sortKey(x Expr) string {
	refuseCollated(x)
	if !isOrderable(x.Type) {
		fail(ErrTypeMismatch.Sub("INVALID_ORDERING_TYPE"), x.pos, "values of type %s cannot be compared; compare their parts instead", x.Type)
	}
	return sortable(x.SQL, x.Type)
}

func fieldOf(sql string, t types.Type, i int) string {
	return "(" + sql + ")." + ducksql.Ident(t.Fields[i].Name)
}

// pack builds a struct from the SQL of its fields.
func pack(t types.Type, field func(i int) string) string {
	fields := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		if t.Index(f.Name) != i {
			unsupported(syntax.Pos{}, "a struct with two fields named %s", syntax.QuoteName(f.Name))
		}
		fields[i] = ducksql.Ident(f.Name) + " := " + field(i)
	}
	return "struct_pack(" + commas(fields) + ")"
}
