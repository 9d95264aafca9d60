package bind

import (
	"slices"
	"strconv"
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

func generatorNames() []string {
	return []string{"explode", "explode_outer", "inline", "inline_outer", "json_tuple", "posexplode", "posexplode_outer", "stack", "variant_explode", "variant_explode_outer"}
}

func isGenerator(name string) bool { return slices.Contains(generatorNames(), name) }

// stack returns the rows of stack(n, values...) as an array of structs.
func stack(c *call) Expr {
	c.arity(2, many)
	count, values := c.fold(c.args[0]), c.args[1:]
	rows, _ := strconv.Atoi(count.text)
	if count.Type.Kind != types.Integer || rows < 1 {
		c.mismatch(0, "an INT above 0")
	}
	width := (len(values) + rows - 1) / rows
	c.spend(c.node.Pos, 16*rows*width)
	row, all := types.StructOf(), traits{}
	for i, x := range values {
		all.add(x.traits)
		if i < width {
			row.Fields = append(row.Fields, types.Field{Name: "col" + strconv.Itoa(i), Type: voidType, Nullable: true})
		}
		if t := &row.Fields[i%width].Type; t.Kind == types.Void {
			*t = x.Type
		} else if x.Type.Kind != types.Void && !sameType(*t, x.Type) {
			c.mismatch(i+1, t.String())
		}
	}
	items := make([]string, rows)
	for r := range items {
		items[r] = pack(row, func(i int) string {
			if at := r*width + i; at < len(values) {
				return cast(values[at], row.Fields[i].Type).SQL
			}
			return null(row.Fields[i].Type).SQL
		})
	}
	return Expr{SQL: "[" + commas(items) + "]", Type: arrayOf(row, false), traits: all, pos: c.node.Pos}
}

// generate returns a generator's columns. DuckDB unnests the lists of one SELECT
// side by side.
func (s *scope) generate(n *syntax.Call, outer bool) []column {
	c := &call{scope: s, node: n, args: s.bindAll(n.Args)}
	c.checkModifiers(n.Name, scalarRole)
	name, outerName := strings.CutSuffix(n.Name, "_outer")
	if rows, ok := map[string]function{"stack": stack, "json_tuple": jsonTuple, "variant_explode": variantParts}[name]; ok {
		name, c.args = "inline", []Expr{rows(c)}
	}
	c.arity(1, 1)
	if n.Over != nil {
		fail(errWindow, n.Pos, "%s is not a window function; remove OVER", n.Name)
	}
	x := c.args[0]
	outer = outer || outerName
	var columns []column
	add := func(name string, list Expr) {
		if outer {
			list.SQL = template("CASE WHEN len($1) > 0 THEN $1 ELSE [NULL] END").fill(list.SQL)
		}
		item := Expr{SQL: "unnest(" + list.SQL + ")", Type: *list.Type.Element, Nullable: outer || list.Type.ContainsNull, pos: n.Pos}
		item.traits = traits{id: mix(x.id, s.newName("")), uses: x.uses | usesGenerator, loose: x.loose}
		columns = append(columns, column{name: name, Expr: item})
	}
	lists := map[string]Expr{"col": x}
	names := []string{"col"}
	switch {
	case name == "inline":
		if x.Type.Kind != types.Array || x.Type.Element.Kind != types.Struct {
			c.mismatch(0, "an array of structs")
		}
		names = slice.Map(x.Type.Element.Fields, func(f types.Field) string {
			lists[f.Name] = member(x, f.Name, n.Pos)
			return f.Name
		})
	case x.Type.Kind == types.Map:
		names, lists["key"], lists["value"] = []string{"key", "value"}, mapKeys(x), mapValues(x)
	case x.Type.Kind != types.Array:
		c.mismatch(0, "an array or a map")
	}
	if name == "posexplode" {
		add("pos", computed(arrayOf(intType, false), "CAST(range(len($1)) AS INTEGER[])", lists[names[0]]))
	}
	for _, name := range names {
		add(name, lists[name])
	}
	if len(columns) > 1 && !x.Deterministic() {
		unsupported(n.Pos, "%s of a random value, outside a subquery that makes it,", n.Name)
	}
	return columns
}
