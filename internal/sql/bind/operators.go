package bind

import (
	"cmp"
	"slices"
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

func unary(op string, x Expr) Expr {
	if op == "NOT" {
		x = boolean(x)
		not := computed(booleanType, "(NOT $1)", x)
		not.test = x.asTest().negated()
		return not
	}
	if op != "~" && (x.Type.Kind == types.String || x.Type.Kind == types.Void) {
		x = cast(x, doubleType)
	}
	switch signed := isNumeric(x.Type) || x.Type.IsInterval(); {
	case op == "+" && signed:
		return x
	case op == "-" && signed:
		return computed(x.Type, "(-$1)", x)
	case op == "~" && isIntegral(x.Type):
		return computed(x.Type, "(~$1)", x)
	}
	fail(ErrTypeMismatch.Sub("UNEXPECTED_INPUT_TYPE"), x.pos, "%s does not apply to %s; cast the value", op, typesOf([]Expr{x}))
	return Expr{}
}

func operate(pos syntax.Pos, op string, left, right Expr) Expr {
	switch op {
	case "=", "<=>", "<", "<=", ">", ">=":
		return compare(pos, op, left, right)
	case "||":
		refuseCollated(left, right)
		return concat(pos, left, right)
	case "<<", ">>", ">>>":
		return shift(pos, op, left, right)
	case "&", "|", "^":
		left, right, t := operands(pos, op, left, right)
		if !isIntegral(t) {
			mismatch(pos, op, left, right)
		}
		return computed(t, map[string]template{"&": "($1 & $2)", "|": "($1 | $2)", "^": "xor($1, $2)"}[op], left, right)
	}
	return arithmetic(pos, op, left, right)
}

func mismatch(pos syntax.Pos, op string, left, right Expr) {
	sub := "BINARY_OP_DIFF_TYPES"
	if sameType(left.Type, right.Type) {
		sub = "BINARY_OP_WRONG_TYPE"
	}
	fail(ErrTypeMismatch.Sub(sub), pos, "%s does not apply to %s and %s; cast one side", op, strings.ToUpper(left.Type.String()), strings.ToUpper(right.Type.String()))
}

// operands casts the sides of an operator to their common type.
func operands(pos syntax.Pos, op string, left, right Expr) (Expr, Expr, types.Type) {
	left, right = narrowed(left, right), narrowed(right, left)
	t, ok := wider(left.Type, right.Type)
	if !ok {
		mismatch(pos, op, left, right)
	}
	return cast(left, t), cast(right, t), t
}

// narrowed gives a whole number that meets a decimal only the digits that it needs.
func narrowed(x, other Expr) Expr {
	if x.bare && isIntegral(x.Type) && x.Type.Kind != types.Byte && other.Type.Kind == types.Decimal {
		return cast(x, types.DecimalOf(len(strings.TrimPrefix(x.text, "-")), 0))
	}
	return x
}

func compare(pos syntax.Pos, op string, left, right Expr) Expr {
	if left.Type.Kind == types.Struct && right.Type.Kind == types.Struct && len(left.Type.Fields) == len(right.Type.Fields) {
		renamed := types.StructOf(slices.Clone(right.Type.Fields)...) // structs compare by position
		for i, f := range left.Type.Fields {
			renamed.Fields[i].Name = f.Name
		}
		right = cast(right, renamed)
	}
	left, right, _ = operands(pos, op, left, right)
	x := Expr{Type: booleanType, Nullable: left.Nullable || right.Nullable}
	matchesNull := op == "<=>" && (left.isNull() || right.isNull())
	left, right, padded := alignChars(op, left, right)
	if !matchesNull {
		x.test = cmp.Or(padded, comparisonTest(op, left, right))
	}
	if op == "<=>" {
		op, x.Nullable = "IS NOT DISTINCT FROM", false
	}
	x.SQL = "(" + sortKey(left) + " " + op + " " + sortKey(right) + ")"
	return x
}

func concat(pos syntax.Pos, xs ...Expr) Expr {
	if slices.ContainsFunc(xs, func(x Expr) bool { return isNested(x.Type) }) {
		xs, t := unify(pos, "concat", xs...)
		if t.Kind != types.Array {
			fail(ErrTypeMismatch.Sub("UNEXPECTED_INPUT_TYPE"), pos, "concat joins strings, binaries or arrays, not %s", t)
		}
		all := xs[0]
		for _, x := range xs[1:] {
			all = computed(t, "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN list_concat($1, $2) END", all, x)
		}
		return all
	}
	t := binaryType
	if slices.ContainsFunc(xs, func(x Expr) bool { return x.Type.Kind != types.Binary }) {
		t = stringType
	}
	xs = slice.Map(xs, func(x Expr) Expr { return cast(x, t) })
	return Expr{SQL: as("("+strings.Join(sqlOf(xs), " || ")+")", t), Type: t, Nullable: anyNullable(xs)}
}

// shift works on the unsigned value, since DuckDB's shifts refuse to overflow.
func shift(pos syntax.Pos, op string, x, count Expr) Expr {
	if !implicit(x.Type, intType) || !implicit(count.Type, intType) {
		mismatch(pos, op, x, count)
	}
	t, modulus, half := intType, template("4294967296"), template("2147483648")
	if x.Type.Kind == types.Long {
		t, modulus, half = longType, "18446744073709551616", "9223372036854775808"
	}
	by, unsigned := "($2 & "+number(bitWidth(t)-1)+")", "((CAST($1 AS HUGEINT) + "+modulus+") % "+modulus+")"
	sql := "($1 >> " + by + ")"
	if op != ">>" {
		sql = "((" + unsigned + " " + template(op[:2]) + " " + by + ") % " + modulus + " + " + half + ") % " + modulus + " - " + half
	}
	return computed(t, "CAST("+sql+" AS "+typeName(t)+")", cast(x, t), cast(count, intType))
}

func arithmetic(pos syntax.Pos, op string, left, right Expr) Expr {
	if isDatetime(left.Type) || isDatetime(right.Type) || left.Type.IsInterval() || right.Type.IsInterval() {
		return timeArithmetic(pos, op, left, right)
	}
	t, ok := wider(left.Type, right.Type)
	if t.Kind == types.Void {
		t = doubleType
	}
	switch {
	case !ok || !isNumeric(t) || op == "div" && isFloating(t):
		mismatch(pos, op, left, right)
	case t.Kind == types.Decimal:
		return decimalArithmetic(op, asDecimalOperand(left, right), asDecimalOperand(right, left))
	case op == "/":
		t = doubleType
	case op == "div":
		t = longType
	}
	left, right = cast(left, t), cast(right, t)
	if (op == "%" || op == "pmod") && isIntegral(t) && (!right.literal || right.text == "-1") {
		right = computed(t, castTo("CASE WHEN $1 = -1 THEN 1 ELSE $1 END", t), right) // the least integer would overflow
	}
	return divisorChecked(op, t, operatorSQL(op), left, right)
}

func operatorSQL(op string) template {
	switch op {
	case "div":
		return "($1 // $2)"
	case "pmod":
		return "CASE WHEN $1 % $2 < 0 THEN ($1 % $2 + $2) % $2 ELSE $1 % $2 END"
	}
	return "($1 " + template(op) + " $2)"
}

// divisorChecked applies an operator, with the error for a zero on its right if it divides.
func divisorChecked(op string, t types.Type, sql template, left, right Expr) Expr {
	var byZero template
	switch op {
	case "/", "div":
		byZero = raise(errDivideByZero, "division by zero; use try_divide to get NULL instead")
	case "%", "pmod":
		byZero = raise(errRemainderByZero, "remainder by zero; use try_mod to get NULL instead")
	default:
		return computed(t, sql, left, right)
	}
	if mantissa, _, _ := strings.Cut(right.text, "E"); !right.literal || !strings.ContainsAny(mantissa, "123456789") {
		sql = "CASE WHEN $2 = 0 AND $1 IS NOT NULL THEN " + byZero + " ELSE " + sql + " END"
	}
	return computed(t, sql, left, right).orNull()
}

// timeArithmetic applies an operator to dates, times and intervals.
func timeArithmetic(pos syntax.Pos, op string, left, right Expr) Expr {
	if op == "+" && !isDatetime(left.Type) && (isDatetime(right.Type) || right.Type.Kind == types.String) || op == "*" && !left.Type.IsInterval() {
		left, right = right, left
	}
	if op == "+" && right.Type.Kind == types.Void && isDatetime(left.Type) {
		right = cast(right, syntax.IntervalOf(syntax.Day, syntax.Second))
	}
	additive := op == "+" || op == "-"
	common, compatible := wider(left.Type, right.Type)
	switch {
	case additive && isDatetime(left.Type) && right.Type.IsInterval():
		return addInterval(op, left, right)
	case additive && left.Type.Kind == types.String && isDayTime(right.Type):
		return cast(addInterval(op, cast(left, timestampType), right), stringType)
	case additive && left.Type.Kind == types.Date && isIntegral(right.Type) && right.Type.Kind != types.Long:
		return computed(dateType, operatorSQL(op), left, cast(right, intType))
	case op == "-" && compatible && common.Kind == types.Date:
		return computed(syntax.IntervalOf(syntax.Day, syntax.Day), "(($1 - $2) * 86400000000)", cast(left, common), cast(right, common))
	case op == "-" && compatible && isDatetime(common):
		return computed(syntax.IntervalOf(syntax.Day, syntax.Second), "(epoch_us($1) - epoch_us($2))", cast(left, common), cast(right, common))
	case additive && compatible && common.IsInterval():
		return computed(common, operatorSQL(op), cast(left, common), cast(right, common))
	case (op == "*" || op == "/") && left.Type.IsInterval() && implicit(right.Type, doubleType):
		t, sql := fullInterval(left.Type), "round("+operatorSQL(op)+")"
		if isIntegral(right.Type) {
			sql = map[string]template{"*": "CAST($1 AS HUGEINT) * $2", "/": roundedQuotient.of("CAST($1 AS HUGEINT)", "$2")}[op]
		} else {
			right = cast(right, doubleType)
		}
		return divisorChecked(op, t, "CAST("+sql+" AS "+typeName(t)+")", left, right)
	}
	mismatch(pos, op, left, right)
	return Expr{}
}

func fullInterval(t types.Type) types.Type {
	if isYearMonth(t) {
		return syntax.IntervalOf(syntax.Year, syntax.Month)
	}
	return syntax.IntervalOf(syntax.Day, syntax.Second)
}

func addInterval(op string, at, interval Expr) Expr {
	_, smallest, _ := syntax.IntervalUnits(interval.Type)
	t, sign := at.Type, template(op)
	if t.Kind == types.Date && smallest > syntax.Day {
		t = timestampType
	}
	step := template("to_microseconds($2)")
	if smallest <= syntax.Month {
		step = "to_months($2)"
	}
	return cast(computed(localType, "($1 "+sign+" "+step+")", cast(at, localType), interval), t)
}
