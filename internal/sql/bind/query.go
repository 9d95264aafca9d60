package bind

import (
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/syntax"
)

// result is a bound query. The SQL of its columns means nothing outside it.
type result struct {
	sql     string
	columns []column
}

// source is a bound item of FROM.
type source struct {
	sql     string
	columns []column
}

func inputColumn(alias string, i int, c column) column {
	sql := alias + "." + ducksql.Column(i)
	return column{name: c.name, qualifier: c.qualifier, Expr: Expr{
		SQL: sql, Type: c.Type, Nullable: c.Nullable, chars: c.chars, origin: c.origin, demand: c.demand, pos: c.pos, traits: traits{id: mix(0, sql), uses: usesColumn},
	}}
}

// derive makes a query an item of FROM.
func (b *Binder) derive(r result, qualifier []string) source {
	alias := b.newName("t")
	from := source{sql: "(" + r.sql + ") AS " + alias}
	for i, c := range r.columns {
		c.qualifier = qualifier
		from.columns = append(from.columns, inputColumn(alias, i, c))
	}
	b.spend(syntax.Pos{}, len(r.columns)+len(r.sql)>>8)
	return from
}

func selectList(columns []column) string { return "SELECT " + outputList(columns) }

func outputList(columns []column) string {
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = c.SQL + " AS " + ducksql.Column(i)
	}
	return commas(items)
}

// project converts the columns of a query. It adds nothing if none changes.
func (b *Binder) project(r result, f func(i int, x Expr) Expr) result {
	from, changed := b.derive(r, nil), false
	for i, c := range from.columns {
		from.columns[i].Expr = f(i, c.Expr)
		from.columns[i].demand = c.demand
		changed = changed || from.columns[i].SQL != c.SQL
	}
	if changed {
		r.sql = selectList(from.columns) + " FROM " + from.sql
	}
	return result{sql: r.sql, columns: from.columns}
}

// sealed keeps outer filters from reaching the scans of a query.
func (r result) sealed() result {
	r.columns = slice.Map(r.columns, func(c column) column {
		c.origin = nil
		return c
	})
	return r
}

func (r result) renamed(names []string, pos syntax.Pos) result {
	if names == nil {
		return r
	}
	if len(names) != len(r.columns) {
		fail(errAliasCount, pos, "%d names are given for %d columns; give one for each", len(names), len(r.columns))
	}
	r.columns = slices.Clone(r.columns)
	for i, name := range names {
		r.columns[i].name = name
	}
	return r
}

// cte is a link in the list of visible CTEs, from the innermost.
type cte struct {
	name, alias string
	result
	used  bool
	outer *cte
}

func (e environment) query(q *syntax.Query) result {
	e.enter(q.Pos)
	defer e.leave()
	ctes, names := make([]*cte, len(q.With)), map[string]bool{}
	for i, with := range q.With {
		key := strings.ToLower(with.Name)
		if names[key] {
			fail(errDuplicateCTE, with.Query.Pos, "WITH defines %s twice; rename one", syntax.QuoteName(with.Name))
		}
		inner := e
		inner.targets, names[key] = nil, true
		ctes[i] = &cte{name: with.Name, alias: e.newName("q"), outer: e.ctes}
		if union, ok := recursiveUnion(with); ok {
			ctes[i].result = inner.recursive(with, union, ctes[i].alias).sealed()
		} else {
			ctes[i].result = inner.query(with.Query).renamed(with.Columns, with.Query.Pos).sealed().released()
		}
		e.ctes = ctes[i]
	}
	r := e.ordered(q)
	if q.Limit != nil || q.Offset != nil {
		r = r.sealed()
		limit, rows := e.rowCount(" LIMIT ", q.Limit)
		offset, skipped := e.rowCount(" OFFSET ", q.Offset)
		r.sql += limit + offset
		e.limitScan(q, rows+skipped)
	}
	var definitions []string
	for _, c := range ctes {
		if c.used {
			definitions = append(definitions, c.alias+" AS ("+c.sql+")")
		}
	}
	if definitions != nil {
		keyword := "WITH "
		if q.With[0].IsRecursive {
			keyword = "WITH RECURSIVE "
		}
		r.sql = keyword + commas(definitions) + " " + r.sql
	}
	return r
}

// ordered returns a SELECT to which LIMIT and WITH can be added.
func (e environment) ordered(q *syntax.Query) result {
	if block, ok := q.Body.(*syntax.Select); ok {
		return e.selectBlock(block, q.OrderBy)
	}
	if q.OrderBy != nil {
		e.targets = nil // rows are sorted before they take their columns' types
	}
	from := e.derive(e.body(q.Body), nil)
	s := e.over(from.columns)
	s.aliases = from.columns
	order := orderClause(s.orderBy(q.OrderBy, false))
	return result{sql: selectList(from.columns) + " FROM " + from.sql + order, columns: from.columns}
}

func (e environment) body(body syntax.Body) result {
	switch n := body.(type) {
	case *syntax.Select:
		return e.selectBlock(n, nil)
	case *syntax.Values:
		return e.values(n)
	case *syntax.SetOperation:
		return e.setOperation(n)
	}
	return e.query(body.(*syntax.Query))
}

func (e environment) rowCount(keyword string, node syntax.Expr) (clause string, rows int64) {
	if node == nil {
		return "", 0
	}
	x := e.root().over(nil).bind(node)
	if isIntegral(x.Type) && x.uses&^usesSession == 0 {
		if n, ok := e.value(x).(int64); ok && n >= 0 {
			return keyword + strconv.FormatInt(n, 10), n
		}
	}
	fail(errLimit, x.pos, "%s needs a constant whole number that is not negative", strings.TrimSpace(keyword))
	return "", 0
}

func (e environment) setOperation(n *syntax.SetOperation) result {
	e.enter(n.Pos)
	defer e.leave()
	e.targets = nil
	inputs := slice.Map(n.Inputs, e.body)
	columns := inputs[0].sealed().columns
	for _, input := range inputs[1:] {
		if len(input.columns) != len(columns) {
			fail(errColumnCount, n.Pos, "the sides of %s have %d and %d columns; give them the same number", n.Op, len(columns), len(input.columns))
		}
		for i, other := range input.columns {
			c := &columns[i]
			t, ok := wider(c.Type, other.Type)
			if !ok {
				fail(errColumnType, n.Pos, "column %d of %s is both %s and %s; cast one side", i+1, n.Op, c.Type, other.Type)
			}
			left, right := cast(c.Expr, t).Nullable, cast(other.Expr, t).Nullable
			c.Expr = Expr{Type: t, chars: c.chars, pos: c.pos, Nullable: left && (right || n.Op != "INTERSECT") || right && n.Op == "UNION"}
		}
	}
	op := " " + n.Op + " ALL "
	if !n.All {
		op = " " + n.Op + " "
	}
	if op != " UNION ALL " {
		checkDistinct(columns, n.Op)
	}
	sides := slice.Map(inputs, func(input result) string {
		return "(" + e.project(input, func(i int, x Expr) Expr { return cast(x, columns[i].Type) }).sql + ")"
	})
	if n.Op == "EXCEPT" {
		return result{sql: strings.Join(sides, op), columns: columns}
	}
	return result{sql: balanced(sides, op), columns: columns}
}

// balanced keeps a long run of an associative operator shallow.
func balanced(operands []string, op string) string {
	if len(operands) == 1 {
		return operands[0]
	}
	half := len(operands) / 2
	return "(" + balanced(operands[:half], op) + op + balanced(operands[half:], op) + ")"
}

func checkDistinct(columns []column, operation string) {
	for _, c := range columns {
		refuseCollated(c.Expr)
		if !isOrderable(c.Type) {
			unsupported(c.pos, "%s on the type %s", operation, c.Type)
		}
	}
}
