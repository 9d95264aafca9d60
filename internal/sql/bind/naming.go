package bind

import (
	"encoding/hex"
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// outputName is the name that Spark gives a select item without an alias.
func outputName(node syntax.Expr) string {
	switch n := node.(type) {
	case *syntax.Column:
		if word := strings.ToLower(n.String()); word == "current_date" || word == "current_timestamp" || word == "current_user" {
			return word + "()"
		}
		return n.Last()
	case *syntax.Cast:
		inner := n.X
		for cast, ok := inner.(*syntax.Cast); ok; cast, ok = inner.(*syntax.Cast) {
			inner = cast.X
		}
		if c, ok := inner.(*syntax.Column); ok {
			return c.Last()
		}
	case *syntax.Path:
		if i := strings.LastIndexAny(n.Path, ".]"); n.Path[i] == '.' {
			return n.Path[i+1:]
		}
	}
	return pretty(node)
}

func prettyList(nodes []syntax.Expr) string { return commas(slice.Map(nodes, pretty)) }

func pretty(node syntax.Expr) string {
	switch n := node.(type) {
	case *syntax.Literal:
		return prettyLiteral(n)
	case *syntax.Column:
		return n.Last()
	case *syntax.Star:
		return "1" // as in count(1)
	case *syntax.Aliased:
		return pretty(n.X) + " AS " + n.Names[0]
	case *syntax.Unary:
		if n.Op == "~" {
			return "~" + pretty(n.X)
		}
		return "(" + n.Op + " " + pretty(n.X) + ")"
	case *syntax.Binary:
		if n.Op == "||" {
			return "concat(" + pretty(n.Left) + ", " + pretty(n.Right) + ")"
		}
		return "(" + pretty(n.Left) + " " + n.Op + " " + pretty(n.Right) + ")"
	case *syntax.Logical:
		return strings.Repeat("(", len(n.Terms)-1) + pretty(n.Terms[0]) +
			strings.Join(slice.Map(n.Terms[1:], func(x syntax.Expr) string { return " " + n.Op + " " + pretty(x) + ")" }), "")
	case *syntax.IsNull:
		if n.Not {
			return "(" + pretty(n.X) + " IS NOT NULL)"
		}
		return "(" + pretty(n.X) + " IS NULL)"
	case *syntax.In:
		if n.Query != nil {
			return "(" + pretty(n.X) + " IN (listquery()))"
		}
		return "(" + pretty(n.X) + " IN (" + prettyList(n.List) + "))"
	case *syntax.Case:
		return prettyCase(n)
	case *syntax.Cast:
		text := "CAST(" + pretty(n.X) + " AS " + strings.ToUpper(n.Type.String()) + ")"
		if n.Try {
			return "TRY_" + text
		}
		return text
	case *syntax.Call:
		return prettyCall(n)
	case *syntax.Lambda:
		return "lambdafunction(" + pretty(n.Body) + ", " + commas(n.Params) + ")"
	case *syntax.Index:
		return pretty(n.X) + "[" + pretty(n.Key) + "]"
	case *syntax.Member:
		return pretty(n.X) + "." + n.Name
	case *syntax.Path:
		return pretty(n.X) + ":" + strings.TrimLeft(n.Path, "$.")
	case *syntax.Exists:
		return "exists()"
	}
	return "scalarsubquery()"
}

func prettyLiteral(n *syntax.Literal) string {
	switch {
	case n.Type.Kind == types.Void:
		return "NULL"
	case n.Type.Kind == types.Binary:
		return "X'" + strings.ToUpper(hex.EncodeToString([]byte(n.Text))) + "'"
	case isFloating(n.Type) && !strings.ContainsAny(n.Text, ".E"):
		return n.Text + ".0"
	case isDatetime(n.Type):
		return strings.ToUpper(n.Type.String()) + " '" + n.Text + "'"
	case n.Type.IsInterval():
		return strings.ToUpper(n.Type.String())
	}
	return n.Text
}

func prettyCase(n *syntax.Case) string {
	var text strings.Builder
	var operand string
	if n.Operand != nil {
		operand = pretty(n.Operand)
	}
	for _, when := range n.Whens {
		condition := pretty(when.If)
		if n.Operand != nil {
			condition = "(" + operand + " = " + condition + ")"
		}
		text.WriteString(" WHEN " + condition + " THEN " + pretty(when.Then))
		if text.Len() > 1<<16 {
			break // the operand repeats, so nested cases could grow without bound
		}
	}
	if n.Else != nil {
		text.WriteString(" ELSE " + pretty(n.Else))
	}
	return "CASE" + text.String() + " END"
}

func prettyCall(n *syntax.Call) string {
	// Each part is spelled once, or nested calls would take exponential time.
	parts := slice.Map(n.Args, pretty)
	name, args := n.Name, commas(parts)
	switch {
	case name == syntax.Tuple:
		name = "struct"
	case name == "like" && len(n.Args) == 2:
		return parts[0] + " LIKE " + parts[1]
	case name == "extract" && len(n.Args) == 2:
		args = parts[0] + " FROM " + parts[1]
	case name == "round" && len(n.Args) == 1:
		args += ", 0"
	case name == "current_schema" || name == "current_database":
		name = "current_schema"
	case n.Distinct:
		args = "DISTINCT " + args
	}
	text := name + "(" + args + ")"
	if n.Filter != nil {
		text += " FILTER (WHERE " + pretty(n.Filter) + ")"
	}
	if n.Over == nil {
		return text
	}
	var clauses []string
	if n.Over.PartitionBy != nil {
		clauses = append(clauses, "PARTITION BY "+prettyList(n.Over.PartitionBy))
	}
	if n.Over.OrderBy != nil {
		clauses = append(clauses, "ORDER BY "+commas(slice.Map(n.Over.OrderBy, func(k syntax.SortKey) string { return pretty(k.X) + direction(k) })))
	}
	return text + " OVER (" + strings.Join(clauses, " ") + ")"
}
