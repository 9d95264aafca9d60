package bind

import (
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

func conditionalFunctions() family {
	fixed := func(n int, f func(pos syntax.Pos, args []Expr) Expr) function {
		return func(c *call) Expr {
			c.arity(n, n)
			return f(c.node.Pos, c.args)
		}
	}
	nullIf := func(pos syntax.Pos, x, other Expr) Expr {
		return choose(pos, []Expr{compare(pos, "=", stable(x), other)}, []Expr{null(x.Type), x})
	}
	return family{
		"coalesce": func(c *call) Expr {
			c.arity(1, many)
			return coalesce(c.node.Pos, c.args...)
		},
		"nvl ifnull": fixed(2, func(pos syntax.Pos, a []Expr) Expr { return coalesce(pos, a...) }),
		"nvl2":       fixed(3, func(pos syntax.Pos, a []Expr) Expr { return choose(pos, []Expr{isNull(a[0], true)}, a[1:]) }),
		"if iff":     fixed(3, func(pos syntax.Pos, a []Expr) Expr { return choose(pos, a[:1], a[1:]) }),
		"nullif": fixed(2, func(pos syntax.Pos, a []Expr) Expr {
			if sameType(a[0].Type, a[1].Type) && !isNested(a[0].Type) {
				return computed(a[0].Type, "CASE WHEN $1 = $2 THEN NULL ELSE $1 END", a...).orNull()
			}
			return nullIf(pos, a[0], a[1])
		}),
		"nullifzero": fixed(1, func(pos syntax.Pos, a []Expr) Expr { return nullIf(pos, a[0], intLiteral(0)) }),
		"zeroifnull": fixed(1, func(pos syntax.Pos, a []Expr) Expr { return coalesce(pos, a[0], intLiteral(0)) }),
		"isnull":     fixed(1, func(_ syntax.Pos, a []Expr) Expr { return isNull(a[0], false) }),
		"isnotnull":  fixed(1, func(_ syntax.Pos, a []Expr) Expr { return isNull(a[0], true) }),
		"equal_null": operator("<=>"),
		"between":    fixed(3, between),
		"greatest":   extremeOf("greatest"),
		"least":      extremeOf("least"),
		"raise_error": func(c *call) Expr {
			c.arity(1, 1)
			return Expr{SQL: as(ducksql.Raise(errUserRaised, c.arg(0, stringType).SQL), voidType), Type: voidType, Nullable: true}
		},
		"assert_true": func(c *call) Expr {
			c.arity(1, 2)
			c.args = append(c.args, literal("the assertion is not true", stringType))
			sql := "CASE WHEN " + boolean(c.args[0]).SQL + " THEN NULL ELSE " + ducksql.Raise(errUserRaised, c.arg(1, stringType).SQL) + " END"
			return Expr{SQL: as(sql, voidType), Type: voidType, Nullable: true}
		},
		"typeof":    fixed(1, func(_ syntax.Pos, a []Expr) Expr { return literal(a[0].Type.String(), stringType) }),
		"boolean":   castFunction(types.Boolean),
		"tinyint":   castFunction(types.Byte),
		"smallint":  castFunction(types.Short),
		"int":       castFunction(types.Integer),
		"bigint":    castFunction(types.Long),
		"float":     castFunction(types.Float),
		"decimal":   fixed(1, func(_ syntax.Pos, a []Expr) Expr { return cast(a[0], types.DecimalOf(10, 0)) }),
		"double":    castFunction(types.Double),
		"string":    castFunction(types.String),
		"binary":    castFunction(types.Binary),
		"date":      castFunction(types.Date),
		"timestamp": castFunction(types.Timestamp),
	}
}

// stable checks a value whose SQL is about to be repeated.
func stable(x Expr) Expr {
	if !x.Deterministic() {
		unsupported(x.pos, "a random value here, outside a subquery that makes it,")
	}
	return x
}

func between(pos syntax.Pos, a []Expr) Expr {
	if !a[0].Deterministic() {
		a, _ = unify(pos, "BETWEEN", a...)
		return computed(booleanType, "($1 >= $2 AND $1 <= $3)", a...)
	}
	return logical("AND", compare(pos, ">=", a[0], a[1]), compare(pos, "<=", a[0], a[2]))
}

func castFunction(kind types.Kind) function {
	return func(c *call) Expr {
		c.arity(1, 1)
		return cast(c.args[0], types.Of(kind))
	}
}

func coalesce(pos syntax.Pos, xs ...Expr) Expr {
	xs, t := unify(pos, "coalesce", xs...)
	return Expr{SQL: "coalesce(" + commas(sqlOf(xs)) + ")", Type: t, Nullable: allNullable(xs)}
}

func extremeOf(name string) function {
	return func(c *call) Expr {
		c.arity(2, many)
		xs, t := unify(c.node.Pos, name, c.args...)
		if mixesText(c.args, t) {
			fail(ErrTypeMismatch.Sub("DATA_DIFF_TYPES"), c.node.Pos, "%s needs values of one type, but got %s; cast them", name, typesOf(c.args))
		}
		if isNested(t) || !isOrderable(t) {
			unsupported(c.node.Pos, "%s of the type %s", name, t)
		}
		return Expr{SQL: name + "(" + commas(sqlOf(xs)) + ")", Type: t, Nullable: allNullable(xs)}
	}
}
