package bind

import (
	"encoding/json"
	"slices"
	"strconv"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// packedRows is the size from which VALUES passes its literals as JSON. DuckDB
// plans each cell of a VALUES list on its own, which is slow.
const packedRows = 32

func (e environment) values(n *syntax.Values) result {
	width := len(n.Rows[0])
	for _, row := range n.Rows {
		if len(row) != width {
			fail(errInlineTable.Sub("NUM_COLUMNS_MISMATCH"), row[0].Position(), "this row has %d values, and the first has %d", len(row), width)
		}
	}
	if e.targets != nil {
		checkArity(n.Pos, width, e.targets)
	}
	s := e.over(nil)
	columns, cells := make([]column, width), make([][]Expr, width)
	for i := range columns {
		columns[i].name = "col" + strconv.Itoa(i+1)
		if named, ok := n.Rows[0][i].(*syntax.Aliased); ok {
			columns[i].name = named.Names[0]
		}
		cells[i] = slice.Map(n.Rows, func(row []syntax.Expr) Expr { return s.cell(row[i], e.targets, i) })
		t, ok := commonType(cells[i])
		if !ok || e.targets == nil && mixesText(cells[i], t) {
			fail(errInlineTable.Sub("INCOMPATIBLE_TYPES_IN_INLINE_TABLE"), n.Pos, "column %d of VALUES mixes %s; cast them to one type", i+1, typesOf(cells[i]))
		}
		for j, x := range cells[i] {
			cells[i][j] = cast(x, t)
		}
		columns[i].Expr = Expr{Type: t, Nullable: anyNullable(cells[i]), pos: n.Pos}
	}
	if len(n.Rows) >= packedRows {
		for i := range columns {
			columns[i].SQL = "unnest(" + packed(cells[i], columns[i].Type) + ")"
		}
		return result{sql: selectList(columns), columns: columns}
	}
	rows, names := make([]string, len(n.Rows)), make([]string, width)
	for j := range rows {
		rows[j] = "(" + commas(slice.Map(cells, func(column []Expr) string { return column[j].SQL })) + ")"
	}
	for i := range names {
		names[i] = ducksql.Column(i)
	}
	return result{sql: "SELECT * FROM (VALUES " + commas(rows) + ") AS v(" + commas(names) + ")", columns: columns}
}

// mixesText reports whether strings would be read as another type, which VALUES does not do.
func mixesText(cells []Expr, common types.Type) bool {
	return common.Kind != types.String && slices.ContainsFunc(cells, func(x Expr) bool { return x.Type.Kind == types.String })
}

// cell binds one value. Within INSERT it takes the type of its column at once, so
// that the rows need have no common type.
func (s *scope) cell(node syntax.Expr, targets []types.Field, i int) Expr {
	if named, ok := node.(*syntax.Aliased); ok {
		node = named.X
	}
	if _, ok := node.(*syntax.Default); ok && targets != nil {
		return s.defaultOf(targets[i])
	}
	x := s.bind(node)
	forbid(x, manyRows, errInlineTable.Sub("CANNOT_EVALUATE_EXPRESSION_IN_INLINE_TABLE"), "VALUES")
	if targets != nil {
		return store(x, targets[i].Name, targets[i].Type, false)
	}
	return x
}

// packed returns a list of the cells.
func packed(cells []Expr, t types.Type) string {
	if t.Kind == types.Binary || slices.ContainsFunc(cells, func(x Expr) bool { return !x.literal }) {
		return "[" + commas(sqlOf(cells)) + "]"
	}
	texts := slice.Map(cells, func(x Expr) *string {
		if x.isNull() {
			return nil
		}
		return new(x.duckText())
	})
	list := "from_json(" + ducksql.String(string(must(json.Marshal(texts)))) + `, '["VARCHAR"]')`
	if isNested(t) {
		return elementwise(list, func(string) string { return null(t).SQL })
	}
	return as(list, types.ArrayOf(t))
}
