package bind

import (
	"strconv"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

const notANumber template = "CAST('nan' AS DOUBLE)"

// hypotenuse takes the longer side first, and scales sides whose squares would overflow or vanish.
const hypotenuse template = "CASE WHEN $1 BETWEEN 1e-150 AND 1e150 THEN sqrt($1 * $1 + $2 * $2) " +
	"WHEN $1 = 0 OR NOT isfinite($1) THEN $1 ELSE $1 * sqrt(1 + pow($2 / $1, 2)) END"

// widthBucket takes a value, where the first bucket starts and the last ends, and their number.
const widthBucket template = "CASE WHEN $4 > 0 AND $2 <> $3 AND isfinite($2) AND isfinite($3) AND NOT isnan($1) THEN " +
	"CASE WHEN if($2 < $3, $1 < $2, $1 > $2) THEN 0 WHEN if($2 < $3, $1 >= $3, $1 <= $3) THEN $4 + 1 " +
	"ELSE CAST(floor($4 * ($1 - $2) / ($3 - $2)) AS BIGINT) + 1 END END"

func mathFunctions() family {
	plain := func(sql template) function { return forms("double -> double?", sql) }
	// DuckDB raises an error outside a function's domain, where Spark has NaN.
	within := func(domain, sql template) function {
		return plain("CASE WHEN " + domain + " THEN " + sql + " WHEN $1 IS NOT NULL THEN " + notANumber + " END")
	}
	const ln, finite = "CASE WHEN $1 > 0 THEN ln($1) END", "isfinite($1)"
	return family{
		"abs": func(c *call) Expr {
			c.arity(1, 1)
			x := unary("+", c.args[0])
			return computed(x.Type, "abs($1)", x)
		},
		"negative": func(c *call) Expr {
			c.arity(1, 1)
			return unary("-", c.args[0])
		},
		"positive": func(c *call) Expr {
			c.arity(1, 1)
			return unary("+", c.args[0])
		},
		"sign signum":  plain("CASE WHEN $1 = 0 OR isnan($1) THEN $1 ELSE sign($1) END"),
		"ceil ceiling": toWhole("ceil"),
		"floor":        toWhole("floor"),
		"round":        round(false),
		"bround":       round(true),
		"rint":         plain("CASE WHEN abs($1 - trunc($1)) = 0.5 THEN 2 * round($1 / 2) ELSE round($1) END"),
		"sqrt":         within("$1 >= 0", "sqrt($1)"),
		"cbrt":         plain("CASE WHEN pow(round(cbrt($1)), 3) = $1 THEN round(cbrt($1)) ELSE cbrt($1) END"),
		"exp":          plain("exp($1)"),
		"ln":           plain(ln),
		"log":          forms("double -> double?", ln, "double, double -> double?", "CASE WHEN $1 > 0 AND $2 > 0 THEN ln($2) / ln($1) END"),
		"log10":        plain("CASE WHEN $1 > 0 THEN log10($1) END"),
		"log2":         plain("CASE WHEN $1 > 0 THEN ln($1) / ln(2) END"),
		"pow power":    forms("double, double -> double", "CASE WHEN abs($1) = 1 AND NOT isfinite($2) THEN "+notANumber+" ELSE pow($1, $2) END"),
		"sin":          within(finite, "sin($1)"),
		"cos":          within(finite, "cos($1)"),
		"tan":          within(finite, "tan($1)"),
		"asin":         within("abs($1) <= 1", "asin($1)"),
		"acos":         within("abs($1) <= 1", "acos($1)"),
		"atan":         plain("atan($1)"),
		"atan2":        forms("double, double -> double", "atan2($1 + 0, $2 + 0)"),
		"sinh":         plain("sinh($1)"),
		"cosh":         plain("cosh($1)"),
		"tanh":         plain("tanh($1)"),
		"acosh":        within("$1 >= 1", "ln($1 + sqrt($1 * $1 - 1))"),
		"asinh":        plain("asinh($1)"),
		"atanh":        within("abs($1) <= 1", "CASE WHEN abs($1) = 1 THEN $1 * CAST('inf' AS DOUBLE) ELSE atanh($1) END"),
		"cot":          within(finite, "1 / tan($1)"),
		"csc":          within(finite, "1 / sin($1)"),
		"sec":          within(finite, "1 / cos($1)"),
		// These two make up for the digits that 1 + $1 and exp($1) lose near 0.
		"log1p":              plain("CASE WHEN 1 + $1 = 1 OR $1 = CAST('inf' AS DOUBLE) THEN $1 WHEN $1 > -1 THEN ln(1 + $1) * ($1 / ((1 + $1) - 1)) END"),
		"expm1":              plain("CASE WHEN exp($1) = 1 THEN $1 WHEN abs($1) < 0.5 THEN (exp($1) - 1) * $1 / ln(exp($1)) ELSE exp($1) - 1 END"),
		"hypot":              forms("double, double => double", hypotenuse.of("greatest(abs($1), abs($2))", "least(abs($1), abs($2))")),
		"randn":              volatile(forms("-> double", "(sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random()))")),
		"uniform":            volatile(uniform),
		"width_bucket":       forms("double, double, double, bigint -> bigint?", widthBucket),
		"degrees":            plain("degrees($1)"),
		"radians":            plain("radians($1)"),
		"pi":                 forms("-> double", "pi()"),
		"e":                  forms("-> double", "exp(1)"),
		"factorial":          forms("int -> bigint?", "CASE WHEN $1 BETWEEN 0 AND 20 THEN factorial($1) END"),
		"rand random":        volatile(forms("-> double", "random()")),
		"isnan":              forms("double -> boolean!", "coalesce(isnan($1), false)"),
		"nanvl":              forms("double, double -> double", "CASE WHEN isnan($1) THEN $2 ELSE $1 END", "float, float -> float", "CASE WHEN isnan($1) THEN $2 ELSE $1 END"),
		"bit_count":          forms("integral -> int", "bit_count(CAST($1 AS BIGINT))"),
		"mod":                operator("%"),
		"pmod":               operator("pmod"),
		"shiftleft":          operator("<<"),
		"shiftright":         operator(">>"),
		"shiftrightunsigned": operator(">>>"),
		"try_add":            tryOperator("+"),
		"try_subtract":       tryOperator("-"),
		"try_multiply":       tryOperator("*"),
		"try_divide":         tryDivision("/"),
		"try_mod":            tryDivision("%"),
	}
}

func uniform(c *call) Expr {
	c.arity(2, 2)
	bounds, t := unify(c.node.Pos, "uniform", c.of(0, "numeric"), c.of(1, "numeric"))
	return cast(computed(doubleType, "($1 + random() * ($2 - $1))", cast(bounds[0], doubleType), cast(bounds[1], doubleType)), t)
}

func operator(op string) function {
	return func(c *call) Expr {
		c.arity(2, 2)
		return operate(c.node.Pos, op, c.args[0], c.args[1])
	}
}

// tryOperator evaluates the operands outside TRY, which must not hide their errors.
func tryOperator(op string) function {
	return func(c *call) Expr {
		c.arity(2, 2)
		operands := slice.Map([]int{0, 1}, func(i int) Expr {
			x := c.args[i]
			if x.Type.Kind == types.String {
				t, ok := wider(x.Type, c.args[1-i].Type)
				if !ok {
					t = doubleType
				}
				x = convert(x, t, true)
			}
			c.args[i].SQL, x.SQL = x.SQL, "$"+strconv.Itoa(i+1)
			return x
		})
		x := operate(c.node.Pos, op, operands[0], operands[1])
		return Expr{SQL: template("TRY(" + x.SQL + ")").fillOnce(sqlOf(c.args)...), Type: x.Type, Nullable: true}
	}
}

func tryDivision(op string) function {
	return func(c *call) Expr {
		c.arity(2, 2)
		divisor := c.of(1, "numeric")
		if isNumeric(c.args[0].Type) {
			divisor = narrowed(divisor, c.args[0])
		}
		return operate(c.node.Pos, op, c.args[0], computed(divisor.Type, "CASE WHEN $1 <> 0 THEN $1 END", divisor).orNull())
	}
}

func toWhole(name template) function {
	return func(c *call) Expr {
		c.arity(1, 1)
		x := c.of(0, "numeric")
		switch t := x.Type; {
		case isIntegral(t):
			return cast(x, longType).orNull()
		case isFloating(t): // Java's conversion saturates
			return computed(longType, "CASE WHEN isnan($1) THEN 0 ELSE coalesce(TRY_CAST("+name+"($1) AS BIGINT), "+
				"CASE WHEN $1 > 0 THEN 9223372036854775807 WHEN $1 < 0 THEN -9223372036854775808 END) END", x).orNull()
		case t.Scale > 0:
			t = bounded(t.Precision-t.Scale+1, 0)
			return computed(t, castTo(name+"($1)", t), x).orNull()
		}
		return x.orNull()
	}
}

// round rounds a half away from zero, or to the even neighbour.
func round(halfEven bool) function {
	return func(c *call) Expr {
		c.arity(1, 2)
		x, digits := c.of(0, "numeric"), 0
		if len(c.args) == 2 && c.args[1].isNull() {
			x = null(x.Type)
		} else if len(c.args) == 2 {
			digits = must(strconv.Atoi(c.constant(1, intType)))
		}
		if digits < -18 || isFloating(x.Type) && digits > 18 {
			unsupported(c.node.Pos, "rounding to %d digits", digits)
		}
		t := x.Type
		switch {
		case isFloating(t):
			return computed(t, castTo(roundDouble(digits, halfEven), t), cast(x, doubleType)).orNull()
		case isIntegral(t):
			whole := types.DecimalOf(maxPrecision, 0)
			return cast(computed(whole, castTo(roundDecimal(asDecimal(t), digits, halfEven), whole), x), t).orNull()
		case digits < 0:
			t = bounded(max(t.Precision-t.Scale+1, 1-digits), 0)
		default:
			t = bounded(t.Precision-t.Scale+1+min(t.Scale, digits), min(t.Scale, digits))
		}
		return computed(t, castTo(roundDecimal(x.Type, digits, halfEven), t), x).orNull()
	}
}

// roundDouble rounds a double's shortest text, as Spark does. That is slow, and
// differs from rounding the binary value only near a half.
func roundDouble(digits int, halfEven bool) template {
	text := types.DecimalOf(maxPrecision, 20)
	scaled, unscale := "($1 * 1e"+number(digits)+")", " / 1e"+number(digits)
	if digits < 0 {
		text.Scale, unscale = 1, " * 1e"+number(-digits)
	}
	byText := roundDecimal(text, digits, halfEven).of(castTo("CAST($1 AS VARCHAR)", text))
	return "CASE WHEN abs(" + scaled + ") < 1e13 AND abs(" + scaled + " - round(" + scaled + ")) < 0.495 THEN round(" + scaled + ")" + unscale + " + 0 " +
		"WHEN abs($1) < 1e" + number(maxPrecision-text.Scale-2) + " THEN CAST(CAST(" + byText + " AS VARCHAR) AS DOUBLE) ELSE $1 END"
}

func roundDecimal(from types.Type, digits int, halfEven bool) template {
	switch {
	case digits >= from.Scale:
		return "$1"
	case digits >= 0 && !halfEven:
		return castTo("$1", bounded(from.Precision+1, digits))
	}
	divisor := powerOfTen(from.Scale - digits)
	units := roundedQuotient
	if halfEven {
		units = "CASE WHEN abs($1 % ($2 * 2)) * 2 = $2 THEN $1 // $2 ELSE " + units + " END"
	}
	units = units.of(unscaled("$1", from), divisor)
	return rescaled("("+units+" * "+powerOfTen(max(0, -digits))+")", max(0, digits))
}
