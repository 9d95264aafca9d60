package bind

import (
	"slices"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// These convert between an instant and its wall clock in UTC, without DuckDB's
// calendar, which is slow and depends on a setting.
const (
	toLocal   template = "make_timestamp(epoch_us($1))"
	toInstant template = "make_timestamptz(epoch_us($1))"
)

// trimmed strips what Spark ignores around the text of a value.
const trimmed template = `trim($1, ' ' || chr(9) || chr(10) || chr(11) || chr(12) || chr(13))`

func cast(x Expr, to types.Type) Expr { return convert(x, to, false) }

// convert is CAST, or with try TRY_CAST.
func convert(x Expr, to types.Type, try bool) Expr {
	if sameType(x.Type, to) {
		x.Type = to
		return x
	}
	if x.literal && isDatetime(to) && slices.Contains([]string{"epoch", "now", "today", "tomorrow", "yesterday"}, strings.ToLower(strings.TrimSpace(x.text))) {
		unsupported(x.pos, "the word %q as a time", x.text)
	}
	sql, ok := castSQL(x.SQL, x.Type, to, try)
	if !ok {
		fail(ErrTypeMismatch.Sub("CAST_WITHOUT_SUGGESTION"), x.pos, "%s cannot be cast to %s; convert it with a function instead",
			strings.ToUpper(x.Type.String()), strings.ToUpper(to.String()))
	}
	y, ok := foldCast(x, to)
	if !ok {
		y = Expr{SQL: sql, Type: to}
	}
	y = x.becomes(y)
	y.Nullable = x.Nullable || try || castsToNullable(x.Type, to)
	if lossless(x.Type, to) {
		y.origin = x.origin
	}
	return y
}

// castsToNullable is Spark's rule, which counts most casts that can fail.
func castsToNullable(from, to types.Type) bool {
	switch {
	case from.Kind == types.Variant:
		return true
	case to.Kind == types.String || to.Kind == types.Binary:
		return false
	case to.Kind == types.Decimal:
		return !lossless(from, to)
	}
	return from.Kind == types.String || isNumeric(from) && !isIntegral(from) && (isIntegral(to) || to.Kind == types.Timestamp)
}

// lossless reports whether a cast keeps every value, and so their order.
func lossless(from, to types.Type) bool {
	switch {
	case isIntegral(from) && isIntegral(to):
		return numericRank(from) <= numericRank(to)
	case to.Kind == types.Decimal && (isIntegral(from) || from.Kind == types.Decimal):
		from = asDecimal(from)
		return from.Scale <= to.Scale && from.Precision-from.Scale <= to.Precision-to.Scale
	}
	return isDatetime(from) && isDatetime(to) && to.Kind != types.Date
}

func castSQL(sql string, from, to types.Type, try bool) (string, bool) {
	switch {
	case sameType(from, to):
		return sql, true
	case from.Kind == types.Void:
		return as(sql, to), true
	case from.IsCollated():
		return castSQL(sql, stringType, to, try)
	case to.IsCollated():
		return castSQL(sql, from, stringType, try)
	case from.IsGeospatial(), to.IsGeospatial():
		return sql, to.Kind == types.Binary
	case from.Kind == types.Variant:
		return fromVariant(sql, to, try), true
	case to.Kind == types.Variant:
		return as(sql, to), !from.Contains(types.Struct) && !from.Contains(types.Map) && !from.Contains(types.Variant) && !from.IsInterval()
	case to.Kind == types.String:
		return toText(sql, from), true
	case isNested(from) || isNested(to):
		return castNested(sql, from, to, func(sql string, from, to types.Type) (string, bool) { return castSQL(sql, from, to, try) })
	}
	t, class, ok := primitiveCast(from, to)
	if ok && !try && class != (fault.Class{}) {
		t = orRaise(t, class, "cannot be cast to "+strings.ToUpper(to.String())+"; correct the value, or use try_cast to get NULL")
	}
	if isFloating(from) && to.Kind == types.Decimal {
		t = "CASE WHEN isfinite($1) THEN " + t + " END"
	}
	return t.fill(sql), ok
}

// orRaise makes it an error when a template gives NULL for a value $1.
func orRaise(t template, class fault.Class, complaint string) template {
	message := "'the value ''', left(CAST($1 AS VARCHAR), 100), ''' ', " + ducksql.String(complaint)
	return "coalesce(" + t + ", CASE WHEN $1 IS NOT NULL THEN " + template(ducksql.Raise(class, message)) + " END)"
}

// castNested rebuilds a value part by part, since DuckDB casts by other rules.
func castNested(sql string, from, to types.Type, castPart func(sql string, from, to types.Type) (string, bool)) (string, bool) {
	if from.Kind != to.Kind || len(from.Fields) != len(to.Fields) {
		return "", false
	}
	all := true
	part := func(sql string, from, to types.Type) string {
		sql, ok := castPart(sql, from, to)
		all = all && ok
		return sql
	}
	list := func(sql string, from, to *types.Type) string {
		return elementwise(sql, func(e string) string { return part(e, *from, *to) })
	}
	switch to.Kind {
	case types.Array:
		sql = list(sql, from.Element, to.Element)
	case types.Map:
		sql = once(sql, func(m string) string {
			return "map(" + list("map_keys("+m+")", from.Key, to.Key) + ", " + list("map_values("+m+")", from.Element, to.Element) + ")"
		})
	default:
		sql = once(sql, func(s string) string {
			return unlessNull(s, pack(to, func(i int) string { return part(fieldOf(s, from, i), from.Fields[i].Type, to.Fields[i].Type) }))
		})
	}
	return sql, all
}

// primitiveCast returns a template that gives NULL for a value that does not
// convert, and the class of that failure if there can be one.
func primitiveCast(from, to types.Type) (t template, class fault.Class, ok bool) {
	plain := "CAST($1 AS " + typeName(to) + ")"
	switch {
	case from.Kind == types.String:
		t, ok = fromText(to)
		if to.Kind == types.Binary {
			return t, class, ok
		}
		return t, errCastInput, ok
	case isNumeric(from) && isNumeric(to):
		return numericCast(from, to)
	case from.Kind == types.Boolean && isNumeric(to):
		return plain, class, true
	case isNumeric(from) && to.Kind == types.Boolean:
		return "($1 <> 0)", class, true
	case isDatetime(from) && isDatetime(to):
		switch {
		case to.Kind == types.Timestamp:
			return toInstant, class, true
		case from.Kind == types.Timestamp:
			return plain.of(toLocal), class, true
		}
		return plain, class, true
	case isNumeric(from) && to.Kind == types.Timestamp:
		return "make_timestamptz(TRY_CAST(trunc(" + widened(from) + " * 1000000) AS BIGINT))", errCastInput, true
	case from.Kind == types.Timestamp && isIntegral(to):
		return "TRY_CAST(" + floorDivide.of("epoch_us($1)", "1000000") + " AS " + typeName(to) + ")", errCastOverflow, true
	case from.Kind == types.Timestamp && isNumeric(to):
		return "TRY_CAST(CAST(epoch_us($1) AS DECIMAL(19,0)) * 0.000001 AS " + typeName(to) + ")", errOutOfRange, true
	}
	return intervalCast(from, to)
}

const floorDivide template = "(($1 - (($1 % $2) + $2) % $2) // $2)"

// widened gives $1 room to be multiplied.
func widened(t types.Type) template {
	switch {
	case isIntegral(t):
		return "CAST($1 AS HUGEINT)"
	case isFloating(t):
		return "CAST($1 AS DOUBLE)"
	}
	return "CAST($1 AS DECIMAL(38," + number(t.Scale) + "))"
}

func numericCast(from, to types.Type) (template, fault.Class, bool) {
	try := "TRY_CAST($1 AS " + typeName(to) + ")"
	switch {
	case from.Kind == types.Double && to.Kind == types.Float:
		return "coalesce(" + try + ", CAST($1 * CAST('inf' AS DOUBLE) AS FLOAT))", fault.Class{}, true
	case isFloating(to) && from.Kind == types.Decimal && from.Precision > 15:
		return "CAST(CAST($1 AS VARCHAR) AS " + typeName(to) + ")", fault.Class{}, true // DuckDB's own cast rounds twice
	case lossless(from, to) || isFloating(to):
		return "CAST($1 AS " + typeName(to) + ")", fault.Class{}, true
	case isIntegral(to) && isIntegral(from):
		return try, errCastOverflow, true
	case isIntegral(to):
		return try.of("trunc($1)"), errCastOverflow, true
	case isFloating(from): // Spark rounds the shortest text of the double
		return try.of("CAST(CAST($1 AS DOUBLE) AS VARCHAR)"), errOutOfRange, true
	}
	return try, errOutOfRange, true
}

func intervalCast(from, to types.Type) (template, fault.Class, bool) {
	_, fromUnit, _ := syntax.IntervalUnits(from)
	_, toUnit, _ := syntax.IntervalUnits(to)
	switch size := number(int(toUnit.Size())); {
	case from.IsInterval() && to.IsInterval():
		return "($1 // " + size + " * " + size + ")", fault.Class{}, isYearMonth(from) == isYearMonth(to)
	case isIntegral(from) && to.IsInterval():
		return "TRY_CAST(CAST($1 AS HUGEINT) * " + size + " AS " + typeName(to) + ")", errCastOverflow, true
	case from.IsInterval() && isIntegral(to):
		return "TRY_CAST($1 // " + number(int(fromUnit.Size())) + " AS " + typeName(to) + ")", errCastOverflow, true
	}
	return "", fault.Class{}, false
}
