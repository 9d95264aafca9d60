package bind

import (
	"strconv"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

func mapFunctions() family {
	ofMap := func(f func(Expr) Expr) function {
		return func(c *call) Expr {
			c.arity(1, 1)
			return f(c.of(0, "map"))
		}
	}
	return family{
		"map": func(c *call) Expr {
			keys, values := c.pairs()
			return buildMap(arrayLiteral(unify(c.node.Pos, "a map's keys", keys...)), arrayLiteral(unify(c.node.Pos, "a map's values", values...)))
		},
		"map_from_arrays": func(c *call) Expr {
			c.arity(2, 2)
			return buildMap(c.of(0, "array"), c.of(1, "array"))
		},
		"map_from_entries": func(c *call) Expr {
			c.arity(1, 1)
			entries := stable(c.of(0, "array"))
			fields := entries.Type.Element.Fields
			if len(fields) != 2 {
				c.mismatch(0, "an array of pairs")
			}
			entries = computed(entries.Type, "CASE WHEN NOT "+holdsNull+" THEN $1 END", entries).orNull()
			return buildMap(member(entries, fields[0].Name, entries.pos), member(entries, fields[1].Name, entries.pos))
		},
		"map_concat": func(c *call) Expr {
			c.arity(1, many)
			for i := range c.args {
				c.args[i] = stable(c.of(i, "map"))
			}
			return buildMap(concat(c.node.Pos, slice.Map(c.args, mapKeys)...), concat(c.node.Pos, slice.Map(c.args, mapValues)...))
		},
		"str_to_map":  textToMap,
		"map_keys":    ofMap(mapKeys),
		"map_values":  ofMap(mapValues),
		"map_entries": ofMap(mapEntries),
		"map_contains_key": func(c *call) Expr {
			c.arity(2, 2)
			c.args[0] = mapKeys(c.of(0, "map"))
			return builtins()["array_contains"].bind(c)
		},
		"struct": func(c *call) Expr { return buildStruct(c, c.fieldNames(), c.args) },
		"named_struct": func(c *call) Expr {
			keys, values := c.pairs()
			names := make([]string, len(keys))
			for i := range keys {
				names[i] = c.constant(2*i, stringType)
			}
			return buildStruct(c, names, values)
		},
	}
}

func textToMap(c *call) Expr {
	c.arity(1, 3)
	separators := append(c.args[1:len(c.args):len(c.args)], []Expr{literal(",", stringType), literal(":", stringType)}[len(c.args)-1:]...)
	splitting := func(args ...Expr) Expr {
		return withRegexp(2, 3, split)(&call{scope: c.scope, node: c.node, args: args})
	}
	entries := stable(splitting(c.args[0], separators[0]))
	pair := splitting(Expr{SQL: "entry", Type: stringType}, separators[1], intLiteral(2))
	if pair.isNull() {
		entries = null(entries.Type)
	}
	part := func(index string) Expr {
		list := entries
		list.SQL, list.Type = "list_transform("+entries.SQL+", lambda entry: ("+pair.SQL+")["+index+"])", arrayOf(stringType, true)
		return list
	}
	return buildMap(part("1"), part("2"))
}

func (c *call) pairs() (keys, values []Expr) {
	c.arity(len(c.args)+len(c.args)%2, many)
	for i := 0; i < len(c.args); i += 2 {
		keys, values = append(keys, c.args[i]), append(values, c.args[i+1])
	}
	return keys, values
}

// buildMap leaves it to DuckDB to refuse null and repeated keys.
func buildMap(keys, values Expr) Expr {
	if !isOrderable(*keys.Type.Element) {
		fail(ErrTypeMismatch.Sub("INVALID_MAP_KEY_TYPE"), keys.pos, "a map's key cannot be or hold a MAP or VARIANT")
	}
	t := types.Type{Kind: types.Map, Key: keys.Type.Element, Element: values.Type.Element, ContainsNull: values.Type.ContainsNull}
	return computed(t, "map($1, $2)", keys, values)
}

func mapKeys(m Expr) Expr { return computed(arrayOf(*m.Type.Key, false), "map_keys($1)", m) }

func mapValues(m Expr) Expr {
	return computed(arrayOf(*m.Type.Element, m.Type.ContainsNull), "map_values($1)", m)
}

func mapEntries(m Expr) Expr {
	entry := types.StructOf(types.Field{Name: "key", Type: *m.Type.Key}, types.Field{Name: "value", Type: *m.Type.Element, Nullable: m.Type.ContainsNull})
	return computed(arrayOf(entry, false), "map_entries($1)", m)
}

// fieldNames names the fields of struct(...).
func (c *call) fieldNames() []string {
	var names []string
	for _, node := range c.node.Args {
		switch n := node.(type) {
		case *syntax.Aliased:
			names = append(names, n.Names[0])
		case *syntax.Column:
			names = append(names, n.Last())
		case *syntax.Member:
			names = append(names, n.Name)
		case *syntax.Star:
			names = append(names, slice.Map(c.star(n), func(c column) string { return c.name })...)
		default:
			names = append(names, "col"+strconv.Itoa(len(names)+1))
		}
	}
	return names
}

func buildStruct(c *call, names []string, values []Expr) Expr {
	if len(values) == 0 {
		unsupported(c.node.Pos, "a struct with no fields")
	}
	t := types.StructOf()
	for i, x := range values {
		t.Fields = append(t.Fields, types.Field{Name: names[i], Type: x.Type, Nullable: x.Nullable})
	}
	return Expr{SQL: pack(t, func(i int) string { return values[i].SQL }), Type: t}
}
