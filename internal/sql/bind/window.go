package bind

import (
	"cmp"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// overRows binds a call of an aggregate or window function.
func (c *call) overRows(f function) Expr {
	grouping, wasInAggregate := c.node.Over == nil, c.inAggregate
	c.inAggregate = wasInAggregate || grouping
	c.bindArguments(false)
	if c.node.Filter != nil {
		c.filter = c.condition(c.node.Filter, "FILTER", manyRows).SQL
	}
	if c.pivoted != nil {
		c.filter = "(" + c.bind(c.pivoted).SQL + " AND " + cmp.Or(c.filter, "true") + ")"
	}
	if !grouping {
		c.window = c.overClause()
	}
	x := f(c)
	c.inAggregate = wasInAggregate
	c.seen.add(traits{id: mix(0, x.SQL)})

	parts := Expr{traits: c.seen, pos: c.node.Pos}
	if parts.uses&usesVariable != 0 || parts.uses&(usesOuterColumn|usesColumn) == usesOuterColumn {
		unsupported(c.node.Pos, "%s over only outer columns or over a lambda's variable", c.node.Name)
	}
	if !grouping {
		forbid(parts, usesWindow|usesGenerator, errWindow, "a window function")
		c.seen.uses |= usesWindow
		return x
	}
	forbid(parts, manyRows, errNestedAggregate, "an aggregate")
	c.seen.uses, c.seen.loose = usesAggregate, nil
	if c.group != nil {
		x.SQL = c.group.add(x)
	}
	return x
}

// aggregate completes one DuckDB call, written name(arguments), with the modifiers
// of the user's call and any further conditions on rows.
func (c *call) aggregate(sql string, conditions ...string) string {
	if c.node.Distinct {
		sql = strings.Replace(sql, "(", "(DISTINCT ", 1)
	}
	if c.filter != "" {
		conditions = append(conditions, c.filter)
	}
	if conditions != nil {
		sql += " FILTER (WHERE " + strings.Join(conditions, " AND ") + ")"
	}
	return "(" + sql + c.window + ")"
}

func (c *call) definition() *syntax.Window {
	w := c.node.Over
	for hops := 0; w.Name != ""; hops++ {
		name := w.Name
		if w = c.windows[strings.ToLower(name)]; w == nil || hops > len(c.windows) {
			fail(errMissingWindow, c.node.Pos, "there is no window %s; define it in a WINDOW clause", syntax.QuoteName(name))
		}
	}
	return w
}

func (c *call) overClause() string {
	w := c.definition()
	var sql string
	if w.PartitionBy != nil {
		sql = "PARTITION BY " + commas(slice.Map(c.bindAll(w.PartitionBy), keepingSign))
	}
	order, keys := c.sortKeys(w.OrderBy)
	sql += order
	if w.Frame != nil {
		sql += " " + w.Frame.Unit + " BETWEEN " + c.frameBound(w.Frame.Unit, w.Frame.Start, keys) + " AND " + c.frameBound(w.Frame.Unit, w.Frame.End, keys)
	}
	return " OVER (" + sql + ")"
}

// sortKeys returns an ORDER BY clause within a call, and its keys.
func (c *call) sortKeys(order []syntax.SortKey) (string, []Expr) {
	if order == nil {
		return "", nil
	}
	keys := make([]Expr, len(order))
	items := make([]string, len(order))
	for i, key := range order {
		if keys[i] = c.bind(key.X); keys[i].Type.Kind == types.Timestamp {
			keys[i] = cast(keys[i], localType)
		}
		items[i] = keepingSign(keys[i]) + direction(key)
	}
	return " ORDER BY " + commas(items), keys
}

func (c *call) frameBound(unit string, bound syntax.Bound, keys []Expr) string {
	switch {
	case bound.Side == "CURRENT ROW":
		return bound.Side
	case bound.Offset == nil:
		return "UNBOUNDED " + bound.Side
	}
	offset := c.fold(c.bind(bound.Offset))
	var key types.Type
	if len(keys) == 1 {
		key = keys[0].Type
	}
	switch t := offset.Type; {
	case offset.isNull() || strings.HasPrefix(offset.text, "-"):
	case unit == "ROWS" && isIntegral(t), unit == "RANGE" && key.Kind == types.Date && t.Kind == types.Integer:
		return offset.SQL + " " + bound.Side
	case unit == "RANGE" && isNumeric(key) && isNumeric(t):
		return cast(offset, key).SQL + " " + bound.Side
	case unit == "RANGE" && isDatetime(key) && isYearMonth(t):
		return "to_months(" + offset.SQL + ") " + bound.Side
	case unit == "RANGE" && isDatetime(key) && isDayTime(t):
		return "to_microseconds(" + offset.SQL + ") " + bound.Side
	}
	fail(ErrTypeMismatch.Sub("RANGE_FRAME_INVALID_TYPE"), offset.pos, "a frame's offset must not be negative, and for RANGE must suit the one ORDER BY key")
	return ""
}

func windowFunctions() family {
	ranking := func(name string, t types.Type) function {
		return func(c *call) Expr {
			c.arity(0, 0)
			return Expr{SQL: as(c.ordered(name+"()"), t), Type: t}
		}
	}
	return family{
		"row_number":   ranking("row_number", intType),
		"rank":         ranking("rank", intType),
		"dense_rank":   ranking("dense_rank", intType),
		"percent_rank": ranking("percent_rank", doubleType),
		"cume_dist":    ranking("cume_dist", doubleType),
		"ntile": func(c *call) Expr {
			c.arity(1, 1)
			return Expr{SQL: as(c.ordered("ntile("+c.positive(0)+")"), intType), Type: intType}
		},
		"lag":  offsetRow("lag"),
		"lead": offsetRow("lead"),
		"nth_value": func(c *call) Expr {
			c.arity(2, 2)
			return Expr{SQL: c.ordered("nth_value(" + c.args[0].SQL + ", " + c.positive(1) + c.nullTreatment() + ")"), Type: c.args[0].Type, Nullable: true}
		},
	}
}

func (c *call) ordered(sql string) string {
	if c.definition().OrderBy == nil {
		fail(errWindow, c.node.Pos, "%s needs an ordered window; add ORDER BY within OVER", c.node.Name)
	}
	return c.aggregate(sql)
}

func (c *call) positive(i int) string {
	text := c.constant(i, intType)
	if text == "0" || text[0] == '-' {
		fail(fault.ErrInvalid, c.args[i].pos, "argument %d of %s must be positive", i+1, c.node.Name)
	}
	return text
}

func (c *call) nullTreatment() string {
	if c.node.IgnoreNulls {
		return " IGNORE NULLS"
	}
	return ""
}

func offsetRow(name string) function {
	return func(c *call) Expr {
		c.arity(1, 3)
		x, offset, otherwise := c.args[0], "1", null(c.args[0].Type)
		if len(c.args) > 1 {
			offset = c.constant(1, intType)
		}
		if len(c.args) > 2 {
			otherwise = c.arg(2, x.Type)
		}
		sql := c.ordered(name + "(" + x.SQL + ", " + offset + ", " + otherwise.SQL + c.nullTreatment() + ")")
		return Expr{SQL: sql, Type: x.Type, Nullable: x.Nullable || otherwise.Nullable}
	}
}
