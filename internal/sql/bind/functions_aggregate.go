package bind

import (
	"strconv"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

func aggregateFunctions() family {
	return family{
		"count":    count,
		"count_if": countIf,
		"sum":      sum,
		"try_sum":  trySum,
		"mode": func(c *call) Expr {
			c.arity(1, 1)
			sortKey(c.args[0])
			return plainAggregate("mode", "any")(c)
		},
		"avg mean": average,
		"try_avg": func(c *call) Expr {
			// Only these can overflow.
			if t := c.summand().Type; t.IsInterval() || t.Precision > maxPrecision-10 {
				fail(fault.ErrUnsupported, c.node.Pos, "try_avg of %s is not supported; use avg, which fails where that gives NULL", t)
			}
			return average(c)
		},
		"min":                    extreme("min"),
		"max":                    extreme("max"),
		"min_by":                 extremeBy("arg_min_null"),
		"max_by":                 extremeBy("arg_max_null"),
		"first first_value":      pick("first"),
		"any_value":              pick("first"),
		"last last_value":        pick("last"),
		"bool_and every":         plainAggregate("bool_and", "boolean"),
		"bool_or any some":       plainAggregate("bool_or", "boolean"),
		"bit_and":                plainAggregate("bit_and", "integral"),
		"bit_or":                 plainAggregate("bit_or", "integral"),
		"bit_xor":                plainAggregate("bit_xor", "integral"),
		"stddev stddev_samp std": plainAggregate("stddev_samp", "double"),
		"stddev_pop":             plainAggregate("stddev_pop", "double"),
		"variance var_samp":      plainAggregate("var_samp", "double"),
		"var_pop":                plainAggregate("var_pop", "double"),
		"covar_samp":             plainAggregate("covar_samp", "double", "double"),
		"covar_pop":              plainAggregate("covar_pop", "double", "double"),
		"corr":                   correlation,
		"collect_list array_agg": collect(false),
		"collect_set":            collect(true),
		"listagg string_agg":     listAggregate,
		"median": func(c *call) Expr {
			c.arity(1, 1)
			return c.quantile("quantile_cont", c.arg(0, doubleType), "0.5")
		},
		"percentile": func(c *call) Expr {
			c.arity(2, 2)
			return c.quantile("quantile_cont", c.arg(0, doubleType), c.fraction(1))
		},
		"percentile_cont": orderedQuantile("quantile_cont"),
		"percentile_disc": orderedQuantile("quantile_disc"),
		"percentile_approx approx_percentile": func(c *call) Expr { // exact, and so within any accuracy
			c.arity(2, 3)
			return c.quantile("quantile_disc", c.of(0, "numeric"), c.fraction(1))
		},
		"approx_count_distinct": func(c *call) Expr { // exact too
			c.arity(1, 2)
			return Expr{SQL: c.aggregate("count(DISTINCT " + c.args[0].SQL + ")"), Type: longType}
		},
		"grouping": func(c *call) Expr {
			c.arity(1, 1)
			return Expr{SQL: as(groupingBits(c), byteType), Type: byteType}
		},
		"grouping_id": func(c *call) Expr { return Expr{SQL: as(groupingBits(c), longType), Type: longType} },
	}
}

// plainAggregate is one that DuckDB has. Its type is that of its first argument.
func plainAggregate(name string, classes ...string) function {
	return func(c *call) Expr {
		c.arity(len(classes), len(classes))
		for i, class := range classes {
			c.args[i] = c.of(i, class)
		}
		return Expr{SQL: c.aggregate(name + "(" + commas(sqlOf(c.args)) + ")"), Type: c.args[0].Type, Nullable: true}
	}
}

func present(x Expr) string { return isNull(x, true).SQL }

func count(c *call) Expr {
	c.arity(1, many)
	sql := c.aggregate("count(" + c.args[0].SQL + ")")
	if len(c.args) > 1 {
		sql = c.aggregate("count(row("+commas(sqlOf(c.args))+"))", slice.Map(c.args, present)...)
	} else if c.args[0].literal && !c.args[0].Nullable && !c.node.Distinct {
		sql = c.aggregate("count(*)")
	}
	return Expr{SQL: sql, Type: longType}
}

func countIf(c *call) Expr {
	c.arity(1, 1)
	return Expr{SQL: c.aggregate("count(1)", c.arg(0, booleanType).SQL), Type: longType}
}

// summand returns the argument of sum or avg.
func (c *call) summand() Expr {
	c.arity(1, 1)
	if c.args[0].Type.IsInterval() {
		return c.args[0]
	}
	x := c.of(0, "numeric")
	if isFloating(x.Type) {
		return cast(x, doubleType)
	}
	return x
}

func sumType(t types.Type) types.Type {
	if isIntegral(t) {
		return longType
	} else if t.Kind == types.Decimal {
		return bounded(t.Precision+10, t.Scale)
	}
	return t
}

func sum(c *call) Expr {
	x := c.summand()
	t := sumType(x.Type)
	return Expr{SQL: as(c.aggregate("sum("+x.SQL+")"), t), Type: t, Nullable: true}
}

// trySum goes through text, as DuckDB's sum of decimals may have more digits than its type.
func trySum(c *call) Expr {
	x := c.summand()
	t, total := sumType(x.Type), c.aggregate("sum("+x.SQL+")")
	if t.Kind == types.Decimal {
		total = "CAST(" + total + " AS VARCHAR)"
	}
	return Expr{SQL: ("TRY_CAST($1 AS " + typeName(t) + ")").fill(total), Type: t, Nullable: true}
}

func average(c *call) Expr {
	x := c.summand()
	total, rows := c.aggregate("sum("+x.SQL+")"), c.aggregate("count("+x.SQL+")")
	t, sql := doubleType, template("CAST($1 AS DOUBLE) / $2")
	if x.Type.IsInterval() {
		t, sql = fullInterval(x.Type), roundedQuotient
	} else if x.Type.Kind == types.Decimal {
		t = bounded(x.Type.Precision+4, x.Type.Scale+4)
		sql = quotient(bounded(x.Type.Precision+10, x.Type.Scale), types.DecimalOf(19, 0), t)
	}
	return Expr{SQL: as(sql.fill(total, rows), t), Type: t, Nullable: true}
}

func extreme(name string) function {
	return func(c *call) Expr {
		c.arity(1, 1)
		x := c.args[0]
		if isNested(x.Type) {
			return c.pickBy("arg_"+name, x, x)
		}
		return Expr{SQL: c.aggregate(name + "(" + sortKey(x) + ")"), Type: x.Type, Nullable: true}
	}
}

func extremeBy(name string) function {
	return func(c *call) Expr {
		c.arity(2, 2)
		return c.pickBy(name, c.args[0], c.args[1], present(c.args[1]))
	}
}

// pickBy aggregates to the x of the row that has the least or the greatest key.
func (c *call) pickBy(name string, x, key Expr, conditions ...string) Expr {
	sql := pickKeepingSigns(x, func(value string) string { return c.aggregate(name+"("+value+", "+sortKey(key)+")", conditions...) })
	return Expr{SQL: sql, Type: x.Type, Nullable: true}
}

func pick(name string) function {
	return func(c *call) Expr {
		c.arity(1, 2)
		x := c.args[0]
		var conditions []string
		opening, closing := name+"(", ")"
		switch skipNulls := c.flag(1, c.node.IgnoreNulls); {
		case c.window != "" && c.filter != "":
			unsupported(c.node.Pos, "%s with both FILTER and OVER", c.node.Name)
		case skipNulls && c.window != "":
			opening, closing = name+"_value(", " IGNORE NULLS)"
		case skipNulls:
			conditions = append(conditions, present(x))
		}
		sql := pickKeepingSigns(x, func(value string) string { return c.aggregate(opening+value+closing, conditions...) })
		return Expr{SQL: sql, Type: x.Type, Nullable: true}
	}
}

func correlation(c *call) Expr {
	r := plainAggregate("corr", "double", "double")(c)
	rows := c.aggregate("regr_count(" + commas(sqlOf(c.args)) + ")")
	constant := raise(errDivideByZero, "corr is undefined for a column whose values are all equal")
	r.SQL = ("CASE WHEN $2 < 2 THEN NULL WHEN isnan($1) THEN " + constant + " ELSE $1 END").fill(r.SQL, rows)
	return r
}

func collect(distinct bool) function {
	return func(c *call) Expr {
		c.arity(1, 1)
		x := c.args[0]
		t := arrayOf(x.Type, false)
		sql := "coalesce(" + c.aggregate("list("+x.SQL+")", present(x)) + ", " + as("[]", t) + ")"
		if distinct {
			sortKey(x)
			sql = "list_distinct(" + sql + ")"
		}
		return Expr{SQL: sql, Type: t}
	}
}

func listAggregate(c *call) Expr {
	c.arity(1, 2)
	separator := literal("", stringType)
	if len(c.args) == 2 {
		if given := c.fold(c.arg(1, stringType)); !given.isNull() {
			separator = given
		}
	}
	order, _ := c.sortKeys(c.node.WithinGroup)
	return Expr{SQL: c.aggregate("string_agg(" + c.arg(0, stringType).SQL + ", " + separator.SQL + order + ")"), Type: stringType, Nullable: true}
}

// fraction returns a constant from 0 to 1, or an array of them.
func (c *call) fraction(i int) string {
	if c.args[i].Type.Kind == types.Array && isNumeric(*c.args[i].Type.Element) && c.args[i].uses == 0 {
		return c.arg(i, types.ArrayOf(doubleType)).SQL
	}
	f, _ := c.value(c.arg(i, doubleType)).(float64)
	if f < 0 || f > 1 || c.args[i].isNull() {
		fail(ErrTypeMismatch.Sub("VALUE_OUT_OF_RANGE"), c.args[i].pos, "a percentile must be from 0 to 1")
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func (c *call) quantile(name string, x Expr, fraction string) Expr {
	t := x.Type
	if len(c.args) > 1 && c.args[1].Type.Kind == types.Array {
		t = arrayOf(t, false)
	}
	return Expr{SQL: c.aggregate(name + "(" + x.SQL + ", " + fraction + ")"), Type: t, Nullable: true}
}

func orderedQuantile(name string) function {
	return func(c *call) Expr {
		c.arity(1, 1)
		if len(c.node.WithinGroup) != 1 || isNested(c.args[0].Type) {
			fail(fault.ErrInvalid, c.node.Pos, "write %s(fraction) WITHIN GROUP (ORDER BY value)", c.node.Name)
		}
		key := c.node.WithinGroup[0]
		c.args = append(c.args, c.bind(key.X))
		x := c.arg(1, doubleType)
		if !key.Descending {
			return c.quantile(name, x, c.fraction(0))
		}
		return computed(doubleType, "(0 - $1)", c.quantile(name, unary("-", x), c.fraction(0)))
	}
}
