package bind

import (
	"slices"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// invokeTable binds a call in FROM of a table function written in SQL.
func (s *scope) invokeTable(f *Function, n *syntax.Call) source {
	c := &call{scope: s, node: n, args: s.bindAll(f.arguments(n))}
	args := c.argumentsOf(f)
	if slices.ContainsFunc(args, func(x Expr) bool { return x.uses&(usesVolatile|manyRows) != 0 }) {
		unsupported(n.Pos, "a random value or an aggregate as an argument of %s", f)
	}
	return s.derive(s.inlineTable(f, args, n.Pos), f.Name)
}

// inlineTable binds the body of a table function, whose parameters it sees as outer columns.
func (b *Binder) inlineTable(f *Function, args []Expr, pos syntax.Pos) result {
	return inBodyOf(b, f, args, pos, func(parameters *scope) result {
		rows := parameters.nested().query(must(syntax.ParseQuery(f.Body)))
		if f.Returns.Kind == "" {
			return rows
		}
		rows = rows.renamed(types.Names(f.Returns.Fields), pos)
		return b.project(rows, func(i int, x Expr) Expr { return cast(x, f.Returns.Fields[i].Type) })
	})
}

func (r result) rowType() types.Type {
	return types.StructOf(slice.Map(r.columns, func(c column) types.Field { return types.Field{Name: c.name, Type: c.Type, Nullable: true} })...)
}
