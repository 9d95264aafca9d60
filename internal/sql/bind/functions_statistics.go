package bind

import (
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// statisticFunctions are the aggregates that describe a distribution, or fit a line.
func statisticFunctions() family {
	return family{
		"skewness": func(c *call) Expr {
			// DuckDB's is that of a sample, and Spark's that of a population.
			return c.moment("CASE WHEN $2 = 2 THEN 0 ELSE $1 * ($2 - 2) / sqrt($2 * ($2 - 1)) END", "skewness")
		},
		"kurtosis":   func(c *call) Expr { return c.moment("$1", "kurtosis_pop") },
		"regr_count": regression(longType, "$1", "regr_count"),
		"regr_avgx":  regressionMean(1),
		"regr_avgy":  regressionMean(0),
		"regr_sxx":   regression(doubleType, "$1", "regr_sxx"),
		"regr_sxy":   regression(doubleType, "$1", "regr_sxy"),
		"regr_syy":   regression(doubleType, "$1", "regr_syy"),
		"regr_r2":    regression(doubleType, "$1", "regr_r2"),

		"regr_slope":     regression(doubleType, "CASE WHEN $2 <> 0 THEN $1 END", "regr_slope", "regr_sxx"),
		"regr_intercept": regression(doubleType, "CASE WHEN $2 <> 0 THEN $1 END", "regr_intercept", "regr_sxx"),
	}
}

// moment gives a template DuckDB's statistic and the number of values. Equal values have no shape.
func (c *call) moment(sql template, name string) Expr {
	c.arity(1, 1)
	x := c.arg(0, doubleType).SQL
	of := func(function string) string { return c.aggregate(function + "(" + x + ")") }
	value := ("CASE WHEN $3 > 0 THEN " + sql + " END").fill(of(name), as(of("count"), doubleType), of("var_pop"))
	return Expr{SQL: as(value, doubleType), Type: doubleType, Nullable: true}
}

// regression gives a template the values of DuckDB's aggregates of (y, x).
func regression(t types.Type, sql template, names ...string) function {
	return func(c *call) Expr {
		c.arity(2, 2)
		pair := c.arg(0, doubleType).SQL + ", " + c.arg(1, doubleType).SQL
		values := slice.Map(names, func(name string) string { return c.aggregate(name + "(" + pair + ")") })
		return Expr{SQL: as(sql.fill(values...), t), Type: t, Nullable: t.Kind != types.Long}
	}
}

// regressionMean is the average of one argument, over the rows that have both.
func regressionMean(i int) function {
	return func(c *call) Expr {
		c.arity(2, 2)
		x, other := c.of(i, "numeric"), c.of(1-i, "numeric")
		c.args = []Expr{{SQL: unlessNull(other.SQL, x.SQL), Type: x.Type, Nullable: true}}
		return average(c)
	}
}
