package bind

import (
	"strconv"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

func lambdaFunctions() family {
	// any and all follow SQL's logic of three values.
	quantifier := func(decisive template) function {
		return func(c *call) Expr {
			tests := c.overElements("list_transform", boolean, false)
			return computed(booleanType, "CASE WHEN list_contains($1, "+decisive+") THEN "+decisive+" WHEN NOT "+holdsNull+" THEN NOT "+decisive+" END", tests).orNull()
		}
	}
	return family{
		"transform": func(c *call) Expr { return c.overElements("list_transform", func(x Expr) Expr { return x }, true) },
		"filter": func(c *call) Expr {
			x := c.overElements("list_filter", boolean, true)
			x.Type = c.of(0, "array").Type
			return x
		},
		"exists":           quantifier("true"),
		"forall":           quantifier("false"),
		"aggregate reduce": reduce,
		"zip_with": func(c *call) Expr {
			c.arity(3, 3)
			a, b, pair := c.of(0, "array"), c.of(1, "array"), c.newName("v")
			body := c.lambda(2, 2, Expr{SQL: pair + "[1]", Type: *a.Type.Element, Nullable: true}, Expr{SQL: pair + "[2]", Type: *b.Type.Element, Nullable: true})
			if a.isNull() || b.isNull() {
				return null(arrayOf(body.Type, body.Nullable))
			}
			return mapped("list_transform", computed(a.Type, strict("list_zip($1, $2)", a, b), a, b), pair, body)
		},
		"array_sort": sortArray,
		"map_zip_with": func(c *call) Expr {
			c.arity(3, 3)
			a, b, key := stable(c.of(0, "map")), stable(c.of(1, "map")), c.newName("v")
			both, t := unify(c.node.Pos, c.node.Name, mapKeys(a), mapKeys(b))
			k := Expr{SQL: key, Type: *t.Element}
			keys := computed(t, strict(firstOfEach.of("list_concat($1, $2)"), both...), both...)
			return buildMap(keys, mapped("list_transform", keys, key, c.lambda(2, 3, k, lookUp(a, k), lookUp(b, k))))
		},
		"map_filter": func(c *call) Expr {
			m, entry, body := c.overEntries()
			return computed(m.Type, "map_from_entries($1)", mapped("list_filter", mapEntries(m), entry, boolean(body)))
		},
		"transform_keys": func(c *call) Expr {
			m, entry, body := c.overEntries()
			return buildMap(mapped("list_transform", mapEntries(stable(m)), entry, body), mapValues(m))
		},
		"transform_values": func(c *call) Expr {
			m, entry, body := c.overEntries()
			return buildMap(mapKeys(stable(m)), mapped("list_transform", mapEntries(m), entry, body))
		},
	}
}

// sortArray puts each element after those that the comparator ranks below it, and after its earlier equals.
func sortArray(c *call) Expr {
	c.arity(1, 2)
	a := c.of(0, "array")
	if len(c.args) == 1 {
		return sorted(a, syntax.SortKey{})
	}
	list, x, y := c.newName("v"), c.newName("v"), c.newName("v")
	element := func(name string) Expr { return Expr{SQL: name, Type: *a.Type.Element, Nullable: a.Type.ContainsNull} }
	order := c.lambda(1, 2, element(y), element(x))
	if order.Type.Kind != types.Integer {
		c.mismatch(1, "a lambda that gives an INT")
	}
	undecided := raise(fault.Class{Name: "COMPARATOR_RETURNS_NULL", State: "22004"}, "the comparator gave NULL; have it give -1, 0 or 1")
	below := "len(list_filter(" + list + ", lambda " + y + ": coalesce(" + order.SQL + ", " + string(undecided) + ") < 0))"
	ranks := "list_transform(" + list + ", lambda " + x + ": " + below + ")"
	return Expr{SQL: "list_transform([" + a.SQL + "], lambda " + list + ": list_select(" + list + ", list_grade_up(" + ranks + ")))[1]", Type: a.Type, Nullable: a.Nullable}
}

// lambda binds the body of an argument, whose parameters take the first of the values.
func (c *call) lambda(i, least int, values ...Expr) Expr {
	n, ok := c.node.Args[min(i, len(c.node.Args)-1)].(*syntax.Lambda)
	if !ok || len(n.Params) < least || len(n.Params) > len(values) {
		fail(errLambda.Sub("NUM_ARGS_MISMATCH"), c.args[i].pos, "argument %d of %s must be a lambda of %d parameters, such as x -> x + 1", i+1, c.node.Name, least)
	}
	outer := len(c.variables)
	for j, name := range n.Params {
		values[j].traits = traits{id: mix(0, "variable "+strconv.Itoa(outer+j)), uses: usesVariable}
		c.variables = append(c.variables, column{name: name, Expr: values[j]})
	}
	body := c.bind(n.Body)
	c.variables = c.variables[:outer]
	if outer == 0 {
		c.seen.uses &^= usesVariable
	}
	if body.uses&usesWindow != 0 {
		unsupported(n.Pos, "a window function in a lambda")
	}
	return body
}

func mapped(function string, list Expr, variables string, body Expr) Expr {
	return Expr{SQL: function + "(" + list.SQL + ", lambda " + variables + ": " + body.SQL + ")", Type: arrayOf(body.Type, body.Nullable), Nullable: list.Nullable}
}

func (c *call) overElements(function string, check func(Expr) Expr, indexed bool) Expr {
	c.arity(2, 2)
	a, element, index := c.of(0, "array"), c.newName("v"), c.newName("v")
	values := []Expr{{SQL: element, Type: *a.Type.Element, Nullable: a.Type.ContainsNull}}
	if indexed {
		values = append(values, Expr{SQL: as(index+" - 1", intType), Type: intType})
	}
	return mapped(function, a, element+", "+index, check(c.lambda(1, 1, values...)))
}

func (c *call) overEntries() (m Expr, entry string, body Expr) {
	c.arity(2, 2)
	m, entry = c.of(0, "map"), c.newName("v")
	return m, entry, c.lambda(1, 2, Expr{SQL: entry + ".key", Type: *m.Type.Key}, Expr{SQL: entry + ".value", Type: *m.Type.Element, Nullable: m.Type.ContainsNull})
}

// reduce pairs each element with a slot for the total, as DuckDB's total must have
// the type of the elements.
func reduce(c *call) Expr {
	c.arity(3, 4)
	a, start, left, right := c.of(0, "array"), c.args[1], c.newName("v"), c.newName("v")
	t, element := withNulls(start.Type), *a.Type.Element
	merged := c.lambda(2, 2, Expr{SQL: left + ".total", Type: t, Nullable: true}, Expr{SQL: right + ".item", Type: element, Nullable: a.Type.ContainsNull})
	if !sameType(merged.Type, t) {
		fail(ErrTypeMismatch.Sub("UNEXPECTED_INPUT_TYPE"), merged.pos, "the lambda gives %s, but the start value is %s; cast the start value", merged.Type, t)
	}
	pair := func(total, item string) string { return "struct_pack(total := " + total + ", item := " + item + ")" }
	pairs := template("CASE WHEN $1 IS NOT NULL THEN list_prepend($2, $1) END").fill(
		elementwise(a.SQL, func(e string) string { return pair(null(t).SQL, e) }), pair(start.SQL, null(element).SQL))
	last := "list_reduce(" + pairs + ", lambda " + left + ", " + right + ": " + pair(merged.SQL, right+".item") + ")"
	total := Expr{SQL: left + ".total", Type: t, Nullable: true}
	if len(c.args) == 4 {
		total = c.lambda(3, 1, total)
	}
	return Expr{SQL: "list_transform([" + last + "], lambda " + left + ": " + unlessNull(left, total.SQL) + ")[1]", Type: total.Type, Nullable: true}
}

// withNulls returns the type with every part nullable.
func withNulls(t types.Type) types.Type {
	if t.Element != nil {
		t.Element, t.ContainsNull = new(withNulls(*t.Element)), true
	}
	t.Fields = slice.Map(t.Fields, func(f types.Field) types.Field {
		f.Type, f.Nullable = withNulls(f.Type), true
		return f
	})
	return t
}
