package bind

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/syntax"
)

func (e environment) relation(node syntax.Relation) source {
	e.enter(node.Position())
	defer e.leave()
	switch n := node.(type) {
	case *syntax.Table:
		return e.table(n).named(n.Alias, n.Pos)
	case *syntax.Derived:
		return e.derive(e.query(n.Query).released(), nil).named(n.Alias, n.Pos)
	case *syntax.Listed:
		r, err := e.session.List(e.ctx, n.Statement)
		return e.read(r, err, n.Pos).named(n.Alias, n.Pos)
	case *syntax.TableFunction:
		return e.tableFunction(n.Call).named(n.Alias, n.Pos)
	case *syntax.LateralView:
		return e.lateralView(n)
	case *syntax.Pivot:
		return e.pivot(n).named(n.Alias, n.Pos)
	case *boundRelation:
		return n.source
	}
	return e.join(node.(*syntax.Join))
}

func (from source) named(alias syntax.Alias, pos syntax.Pos) source {
	if alias.Columns != nil {
		from.columns = slices.DeleteFunc(from.columns, func(c column) bool { return c.unstarred })
	}
	from.columns = result(from).renamed(alias.Columns, pos).columns
	if alias.Name != "" {
		for i := range from.columns {
			from.columns[i].qualifier = []string{alias.Name}
		}
	}
	return from
}

func (e environment) table(n *syntax.Table) source {
	for c := e.ctes; c != nil && len(n.Name.Parts) == 1; c = c.outer {
		if strings.EqualFold(c.name, n.Name.Parts[0]) {
			if n.AsOf != nil {
				unsupported(n.Pos, "time travel on a CTE")
			}
			c.used = true
			return e.derive(result{sql: "FROM " + c.alias, columns: c.columns}, n.Name.Parts)
		}
	}
	r, err := e.session.Resolver.Table(e.ctx, n.Name, e.namespace, e.asOf(n.AsOf))
	if err == nil && r.View != nil && n.AsOf != nil {
		unsupported(n.Pos, "time travel on a view")
	}
	from := e.read(r, err, n.Pos)
	if r.Head != nil && r.View == nil && r.Policy == nil {
		e.scans[len(e.scans)-1].table = n
	}
	return from
}

func (e environment) read(r *Relation, err error, pos syntax.Pos) source {
	if err != nil {
		panic(failure{fmt.Errorf("%w (%s)", err, pos.Where())})
	}
	if r.View != nil {
		return e.derive(e.view(r, pos), r.Name)
	}
	if r.Policy != nil {
		return e.derive(e.protected(r, pos), r.Name)
	}
	alias := e.newName("t")
	s, columns := e.newScan(r, alias)
	for i := len(columns) - r.Hidden; i < len(columns); i++ {
		columns[i].unstarred = true
	}
	return source{sql: "(" + s.placeholder() + ") AS " + alias, columns: columns}
}

func (b *Binder) view(r *Relation, pos syntax.Pos) result {
	name := syntax.Name{Parts: r.Name}.String()
	if slices.Contains(b.views, name) {
		fail(ErrRecursiveView, pos, "the view %s refers to itself (%s); redefine one of these", name, strings.Join(append(b.views, name), " -> "))
	}
	b.views = append(b.views, name)
	b.spend(pos, len(r.View.Text)+maxSteps/maxScans)
	bound, err := catch(func() result {
		return environment{Binder: b, namespace: r.View.Namespace}.query(must(syntax.ParseQuery(r.View.Text)))
	})
	b.views = b.views[:len(b.views)-1]
	if err != nil && !errors.Is(err, ErrRecursiveView) {
		err = fault.ClassOf(err).New("in the view %s: %w", name, err)
	}
	bound = must(bound, err).released()
	if len(r.Schema.Fields) == 0 {
		return bound
	}
	if len(bound.columns) != len(r.Schema.Fields) {
		bound = b.byStoredNames(bound, r, pos)
	}
	bound = b.project(bound, func(i int, x Expr) Expr { return cast(x, r.Schema.Fields[i].Type) })
	for i, f := range r.Schema.Fields {
		bound.columns[i].name = f.Name
	}
	return bound
}

// byStoredNames picks a view's columns after a table under its * has changed.
func (b *Binder) byStoredNames(bound result, r *Relation, pos syntax.Pos) result {
	from := b.derive(bound, nil)
	var columns []column
	for _, f := range r.Schema.Fields {
		c, n := find(syntax.Name{Pos: pos, Parts: []string{f.Name}}, among(from.columns))
		if n == 0 {
			fail(errViewChanged, pos, "the query of the view %s no longer has the column %s; recreate the view", syntax.Name{Parts: r.Name}, syntax.QuoteName(f.Name))
		}
		columns = append(columns, c)
	}
	return result{sql: selectList(columns) + " FROM " + from.sql, columns: columns}
}

func (e environment) tableFunction(n *syntax.Call) source {
	s := e.over(nil)
	switch {
	case isGenerator(n.Name):
		columns := s.generate(n, false)
		return e.derive(result{sql: selectList(columns), columns: columns}, nil)
	case n.Name == "range":
		c := &call{scope: s, node: n, args: s.bindAll(n.Args)}
		c.arity(1, 4)
		var bounds []string
		for i := range min(3, len(c.args)) { // a fourth is a number of partitions
			if c.args[i] = e.fold(c.arg(i, longType)); c.args[i].isNull() || i == 2 && c.args[i].text == "0" {
				fail(fault.ErrInvalid, n.Pos, "range needs bounds that are not NULL, and a step that is not 0")
			}
			bounds = append(bounds, c.args[i].SQL)
		}
		id := column{name: "id", Expr: Expr{Type: longType}}
		return e.derive(result{sql: "SELECT range AS c0 FROM range(" + commas(bounds) + ")", columns: []column{id}}, nil)
	case n.Name != "table_changes" && n.Name != "read_files":
		if f := s.sqlFunction(n); f != nil && f.IsTable {
			return s.invokeTable(f, n)
		}
		fail(errTableFunction, n.Pos, "there is no table function %s; there are range, read_files, table_changes, and generators such as explode", n.Name)
	}
	r, err := e.session.Resolver.TableFunction(e.ctx, n.Name, slice.Map(n.Args, s.tableArgument), e.namespace)
	return e.read(r, err, n.Pos)
}

func (s *scope) tableArgument(node syntax.Expr) any {
	if named, ok := node.(*syntax.NamedArg); ok {
		return Named{named.Name, s.fold(cast(s.bind(named.X), stringType)).text}
	}
	return s.value(s.bind(node))
}

func (e environment) lateralView(n *syntax.LateralView) source {
	var left source
	if n.Input != nil {
		left = e.relation(n.Input)
	}
	if !isGenerator(n.Call.Name) {
		fail(errGenerator.Sub("NOT_GENERATOR"), n.Call.Pos, "LATERAL VIEW needs a generator such as explode, not %s", n.Call.Name)
	}
	columns := e.over(left.columns).generate(n.Call, n.Outer)
	right := e.derive(result{sql: selectList(columns), columns: columns}, nil).named(n.Alias, n.Pos)
	if n.Input == nil {
		return right
	}
	return source{sql: left.sql + " CROSS JOIN LATERAL " + right.sql, columns: slices.Concat(left.columns, right.columns)}
}

func (e environment) join(n *syntax.Join) source {
	start := len(e.scans)
	left := e.relation(n.Left)
	middle := len(e.scans)
	var right source
	derived, _ := n.Right.(*syntax.Derived)
	if _, isFunction := n.Right.(*syntax.TableFunction); isFunction || derived != nil && derived.Lateral {
		right = e.over(left.columns).nested().relation(n.Right)
		right.sql = "LATERAL " + right.sql
	} else if right = e.relation(n.Right); isJoin(n.Right) {
		right.sql = "(" + right.sql + ")"
	}
	leftScans, rightScans := e.scans[start:middle], e.scans[middle:]

	on := literal("true", booleanType)
	pairs := sharedColumns(n, left.columns, right.columns)
	if n.On != nil {
		on = e.over(slices.Concat(left.columns, right.columns)).condition(n.On, "ON", manyRows)
	} else if pairs != nil {
		on = logical("AND", slice.Map(pairs, func(p [2]column) Expr { return compare(n.Pos, "=", p[0].Expr, p[1].Expr) })...)
	}
	// A side whose unmatched rows are kept must be read in full.
	keepsLeft, keepsRight := n.Kind == "LEFT" || n.Kind == "FULL" || n.Kind == "ANTI", n.Kind == "RIGHT" || n.Kind == "FULL"
	if !keepsLeft {
		restrict(leftScans, on)
	}
	if !keepsRight {
		restrict(rightScans, on)
	}

	joined := source{sql: left.sql + " " + strings.Replace(n.Kind, "CROSS", "INNER", 1) + " JOIN " + right.sql + " ON " + on.SQL}
	if n.On == nil && pairs == nil && (n.Kind == "CROSS" || n.Kind == "INNER") {
		joined.sql = left.sql + " CROSS JOIN " + right.sql
	}
	joined.columns = slice.Map(pairs, func(p [2]column) column { return mergedColumn(n, p) })
	joined.columns = append(joined.columns, joinSide(left.columns, pairs, keepsRight)...)
	if n.Kind != "SEMI" && n.Kind != "ANTI" {
		joined.columns = append(joined.columns, joinSide(right.columns, pairs, keepsLeft)...)
	}
	e.spend(n.Pos, len(joined.columns))
	return joined
}

func isJoin(r syntax.Relation) bool {
	_, ok := r.(*syntax.Join)
	return ok
}

// sharedColumns returns the left and right column for each name of USING or NATURAL.
func sharedColumns(n *syntax.Join, left, right []column) [][2]column {
	lookUp := func(name string, side []column) (column, bool) {
		c, parts := find(syntax.Name{Pos: n.Pos, Parts: []string{name}}, among(side))
		return c, parts > 0
	}
	names := n.Using
	if n.Natural {
		for _, c := range left {
			if _, ok := lookUp(c.name, right); ok && !c.hidden && !c.unstarred {
				names = append(names, c.name)
			}
		}
	}
	var pairs [][2]column
	for _, name := range names {
		l, inLeft := lookUp(name, left)
		r, inRight := lookUp(name, right)
		if !inLeft || !inRight {
			fail(errUsingColumn, n.Pos, "the USING column %s is not on both sides of the join; use ON instead", syntax.QuoteName(name))
		}
		l.markRead()
		r.markRead()
		pairs = append(pairs, [2]column{l, r})
	}
	return pairs
}

func mergedColumn(n *syntax.Join, pair [2]column) column {
	merged := column{name: pair[0].name, Expr: pair[0].Expr}
	switch n.Kind {
	case "RIGHT":
		merged.Expr = pair[1].Expr
	case "FULL":
		merged.Expr = coalesce(n.Pos, pair[0].Expr, pair[1].Expr).orNull()
		merged.id = mix(0, merged.SQL)
	}
	return merged
}

// joinSide returns the columns of one side as they are after the join.
func joinSide(columns []column, pairs [][2]column, padded bool) []column {
	return slice.Map(columns, func(c column) column {
		c.hidden = c.hidden || slices.ContainsFunc(pairs, func(p [2]column) bool { return p[0].id == c.id || p[1].id == c.id })
		c.Nullable = c.Nullable || padded
		if padded && c.origin != nil {
			c.origin = new(*c.origin)
			c.origin.padded = true
		}
		return c
	})
}
