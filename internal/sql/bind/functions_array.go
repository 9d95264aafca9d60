package bind

import (
	"strconv"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

const (
	holdsNull template = "(len($1) > list_count($1))"
	// firstOfEach keeps the order of the list, and one null.
	firstOfEach template = "list_filter($1, lambda x, i: list_position($1, x) = i)"
)

func arrayFunctions() family {
	return family{
		"array":            func(c *call) Expr { return arrayLiteral(unify(c.node.Pos, "array", c.args...)) },
		"size cardinality": forms("array -> int", "len($1)", "map -> int", "cardinality($1)"),
		"array_size":       forms("array -> int", "len($1)"),
		"element_at":       elementAt(raise(errElementAt, "the index is outside the array; use try_element_at to get NULL instead")),
		"try_element_at":   elementAt("NULL"),
		"get": func(c *call) Expr {
			c.arity(2, 2)
			a := c.of(0, "array")
			return computed(*a.Type.Element, "CASE WHEN $2 >= 0 THEN list_extract($1, $2 + 1) END", a, c.arg(1, longType)).orNull()
		},
		"array_contains": withElement(func(a, x Expr) Expr {
			found := computed(booleanType, strict("CASE WHEN list_contains($1, $2) THEN true WHEN NOT "+holdsNull+" THEN false END", a, x), a, x)
			found.Nullable = found.Nullable || a.Type.ContainsNull
			return found
		}),
		"array_position": withElement(func(a, x Expr) Expr {
			return computed(longType, strict("CAST(coalesce(list_position($1, $2), 0) AS BIGINT)", a, x), a, x)
		}),
		"array_remove": withElement(func(a, x Expr) Expr {
			return computed(a.Type, strict("list_filter($1, lambda x: x IS DISTINCT FROM $2)", a, x), a, x)
		}),
		"array_append": withElement(func(a, x Expr) Expr {
			return computed(types.ArrayOf(x.Type), strict("list_append($1, $2)", a), a, x)
		}),
		"array_prepend": withElement(func(a, x Expr) Expr {
			return computed(types.ArrayOf(x.Type), strict("list_prepend($2, $1)", a), a, x)
		}),
		"array_distinct":  forms("array -> $1", firstOfEach),
		"array_compact":   forms("array -> $1", "list_filter($1, lambda x: x IS NOT NULL)"),
		"array_union":     ofTwoArrays(firstOfEach.of("list_concat($1, $2)")),
		"array_intersect": ofTwoArrays(firstOfEach.of("list_filter($1, lambda y: list_position($2, y) IS NOT NULL)")),
		"array_except":    ofTwoArrays(firstOfEach.of("list_filter($1, lambda y: list_position($2, y) IS NULL)")),
		"arrays_overlap": func(c *call) Expr {
			both, _ := c.twoArrays()
			sql := "CASE WHEN list_has_any($1, $2) THEN true WHEN len($1) = 0 OR len($2) = 0 OR NOT (" + holdsNull + " OR " + holdsNull.of("$2") + ") THEN false END"
			return computed(booleanType, strict(sql, both...), both...).orNull()
		},
		"array_min":  arrayExtreme(false),
		"array_max":  arrayExtreme(true),
		"array_join": forms("array<string>, string -> string", joinPresent, "array<string>, string, string => string", joinPresent.of("list_transform($1, lambda x: coalesce(x, $3))", "$2")),
		"sort_array": func(c *call) Expr {
			c.arity(1, 2)
			ascending := c.flag(1, true)
			return sorted(c.of(0, "array"), syntax.SortKey{Descending: !ascending, NullsFirst: ascending})
		},
		"array_insert": arrayInsert,
		"shuffle":      volatile(forms("array -> $1", "list_transform(list_sort(list_transform($1, lambda x, i: {'r': random(), 'i': i})), lambda p: $1[p.i])")),
		"array_repeat": func(c *call) Expr {
			c.arity(2, 2)
			n := c.arg(1, intType)
			x := computed(arrayOf(c.args[0].Type, c.args[0].Nullable), "CASE WHEN $2 IS NOT NULL THEN repeat([$1], greatest($2, 0)) END", c.args[0], n)
			x.Nullable = n.Nullable
			return x
		},
		"slice": forms("array, int, int => $1", "CASE WHEN $2 = 0 THEN "+raise(fault.ErrInvalid.Sub("START"), "a slice starts at 1, or back from -1")+
			" WHEN $3 < 0 THEN "+raise(fault.ErrInvalid.Sub("LENGTH"), "a slice's length must not be negative")+
			" WHEN $2 > 0 THEN list_slice($1, $2, CAST($2 AS BIGINT) + $3 - 1) WHEN -$2 > len($1) THEN [] ELSE list_slice($1, len($1) + $2 + 1, len($1) + $2 + $3) END"),
		"flatten": func(c *call) Expr {
			c.arity(1, 1)
			a := c.of(0, "array")
			if a.Type.Element.Kind != types.Array {
				c.mismatch(0, "an array of arrays")
			}
			return computed(*a.Type.Element, "CASE WHEN NOT "+holdsNull+" THEN flatten($1) END", a).orNull()
		},
		"sequence":   sequence,
		"arrays_zip": zipArrays,
	}
}

func arrayLiteral(elements []Expr, t types.Type) Expr {
	t = arrayOf(t, anyNullable(elements))
	return Expr{SQL: as("["+commas(sqlOf(elements))+"]", t), Type: t}
}

func elementAt(outside template) function {
	return func(c *call) Expr {
		c.arity(2, 2)
		if c.args[0].Type.Kind == types.Map {
			return lookUp(c.args[0], c.args[1])
		}
		a, i := c.of(0, "array"), c.arg(1, intType)
		sql := "CASE WHEN $2 = 0 THEN " + raise(errIndexZero, "elements count from 1, or back from -1") +
			" WHEN abs($2) > len($1) THEN " + outside + " ELSE list_extract($1, $2) END"
		return computed(*a.Type.Element, strict(sql, a, i), a, i).orNull()
	}
}

// withElement is a function of an array and a value, cast to one element type.
func withElement(f func(array, element Expr) Expr) function {
	return func(c *call) Expr {
		c.arity(2, 2)
		a, x := c.of(0, "array"), c.args[1]
		t, ok := wider(*a.Type.Element, x.Type)
		if !ok || mixesText([]Expr{x, {Type: *a.Type.Element}}, t) {
			fail(ErrTypeMismatch.Sub("ARRAY_FUNCTION_DIFF_TYPES"), x.pos, "%s got an %s and a value of type %s; cast one", c.node.Name, a.Type, x.Type)
		}
		return f(cast(a, arrayOf(t, a.Type.ContainsNull)), cast(x, t))
	}
}

// arrayInsert counts from 1, or back from -1, which appends. It fills any gap with NULL.
func arrayInsert(c *call) Expr {
	c.arity(3, 3)
	position := c.arg(1, intType)
	c.args = []Expr{c.args[0], c.args[2]}
	return withElement(func(a, x Expr) Expr {
		sql := "CASE WHEN $2 = 0 THEN " + raise(errIndexZero, "a position starts at 1, or back from -1") +
			" WHEN $2 > 0 THEN list_resize($1, $2 - 1) || [$3] || list_slice($1, $2, len($1))" +
			" WHEN -$2 > len($1) THEN list_resize([$3], -$2 - len($1)) || $1" +
			" ELSE list_slice($1, 1, len($1) + $2 + 1) || [$3] || list_slice($1, len($1) + $2 + 2, len($1)) END"
		return computed(types.ArrayOf(x.Type), strict(sql, a, position), a, position, x).orNull()
	})(c)
}

func (c *call) twoArrays() ([]Expr, types.Type) {
	c.arity(2, 2)
	return unify(c.node.Pos, c.node.Name, c.of(0, "array"), c.of(1, "array"))
}

func ofTwoArrays(sql template) function {
	return func(c *call) Expr {
		both, t := c.twoArrays()
		return computed(t, strict(sql, both...), both...)
	}
}

func sorted(a Expr, order syntax.SortKey) Expr {
	element := *a.Type.Element
	options := template("'ASC', ")
	if order.Descending {
		options = "'DESC', "
	}
	if order.NullsFirst {
		options += "'NULLS FIRST'"
	} else {
		options += "'NULLS LAST'"
	}
	key := sortKey(Expr{SQL: "e", Type: element, pos: a.pos})
	if !isNested(element) {
		return computed(a.Type, "list_sort($1, "+options+")", a)
	}
	keyed := elementwise(a.SQL, func(e string) string { return unlessNull(e, "struct_pack(k := "+key+", v := "+e+")") })
	sql := elementwise(("list_sort($1, " + options + ")").fill(keyed), func(e string) string { return e + ".v" })
	return Expr{SQL: sql, Type: a.Type, Nullable: a.Nullable}
}

func arrayExtreme(greatest bool) function {
	return func(c *call) Expr {
		c.arity(1, 1)
		a := sorted(c.of(0, "array"), syntax.SortKey{Descending: greatest})
		return computed(*a.Type.Element, "list_extract($1, 1)", a).orNull()
	}
}

func sequence(c *call) Expr {
	c.arity(2, 3)
	bounds, t := unify(c.node.Pos, "sequence", c.args[:2]...)
	if !isIntegral(t) && !isDatetime(t) || len(c.args) == 3 && isDatetime(t) != c.args[2].Type.IsInterval() {
		fail(ErrTypeMismatch.Sub("SEQUENCE_WRONG_INPUT_TYPES"), c.node.Pos, "sequence takes whole numbers, or two times and an interval")
	}
	unit := template("1")
	if isDatetime(t) {
		unit = "86400000000"
	} else {
		bounds, t = unify(c.node.Pos, "sequence", c.args...)
	}
	step := Expr{SQL: ("if($1 <= $2, 1, -1) * " + unit).fill(bounds[0].SQL, bounds[1].SQL), Type: longType}
	if len(c.args) == 3 {
		if step = c.args[2]; !step.Type.IsInterval() {
			step = c.of(2, "integral")
		}
	}
	series := template("generate_series(CAST($1 AS BIGINT), CAST($2 AS BIGINT), CAST($3 AS BIGINT))")
	element := longType
	if isDatetime(t) {
		element, bounds = localType, slice.Map(bounds, func(x Expr) Expr { return cast(x, localType) })
		series = "generate_series($1, $2, to_microseconds($3))"
		if isYearMonth(step.Type) {
			// Each element counts from the start, so that a 31st is not lost in February.
			series = "list_filter(list_transform(generate_series(0, date_diff('month', $1, $2), $3), lambda n: $1 + to_months(n)), " +
				"lambda d: d BETWEEN least($1, $2) AND greatest($1, $2))"
		}
	}
	sql := "CASE WHEN $1 = $2 THEN [$1] WHEN $3 = 0 OR ($1 < $2) <> ($3 > 0) THEN " +
		raise(fault.ErrInvalid, "the step of a sequence must lead from its start to its end") + " ELSE " + series + " END"
	args := []Expr{bounds[0], bounds[1], step}
	list := computed(arrayOf(element, false), strict(sql, args...), args...)
	return cast(list, arrayOf(t, false))
}

func zipArrays(c *call) Expr {
	c.arity(1, 9)
	var fields []types.Field
	var lists []string
	for i := range c.args {
		c.args[i] = c.of(i, "array")
		name := strconv.Itoa(i)
		if column, ok := c.node.Args[min(i, len(c.node.Args)-1)].(*syntax.Column); ok {
			name = column.Last()
		}
		fields = append(fields, types.Field{Name: name, Type: *c.args[i].Type.Element, Nullable: true})
		lists = append(lists, "$"+strconv.Itoa(i+1))
	}
	t := types.StructOf(fields...)
	zipped := strict("list_zip("+template(commas(lists))+")", c.args...).fill(sqlOf(c.args)...)
	sql := elementwise(zipped, func(e string) string {
		return pack(t, func(i int) string { return "struct_extract(" + e + ", " + strconv.Itoa(i+1) + ")" })
	})
	return Expr{SQL: sql, Type: arrayOf(t, false), Nullable: anyNullable(c.args)}
}
