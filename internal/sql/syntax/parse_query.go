package syntax

import (
	"cmp"
	"strings"
	"time"

	"tarn/internal/ground/types"
)

// atQuery reports whether the nth token ahead starts a query.
func (p *parser) atQuery(n int) bool {
	switch p.keyword(n) {
	case "SELECT", "WITH":
		return true
	case "VALUES", "TABLE":
		next := p.keyword(n + 1)
		return next != "," && next != ")" && next != "."
	}
	return false
}

func (p *parser) query() *Query {
	defer p.restore(p.depth)
	p.descend()
	return p.finishQuery(&Query{Pos: p.pos(), With: p.with()}, p.queryTerm())
}

func (p *parser) with() []CTE {
	if !p.accept("WITH") {
		return nil
	}
	isRecursive := p.keyword(1) != "AS" && p.keyword(1) != "(" && p.accept("RECURSIVE")
	return commaList(p, func() CTE {
		cte := CTE{Alias: Alias{Name: p.identifier()}, IsRecursive: isRecursive}
		if p.at("(") && !p.atQuery(1) {
			cte.Columns = p.identifiers()
		}
		if p.accept("MAX RECURSION LEVEL") {
			cte.MaxLevels = int(p.integer())
		}
		p.accept("AS")
		cte.Query = parenthesized(p, p.query)
		return cte
	})
}

// finishQuery reads the rest of a query whose first term has been read.
func (p *parser) finishQuery(q *Query, first Body) *Query {
	intersections := func(first Body) Body { return p.setOperations(first, p.queryTerm, "INTERSECT") }
	q.Body = p.setOperations(intersections(first), func() Body { return intersections(p.queryTerm()) }, "UNION", "EXCEPT", "MINUS")
	// These others work within Spark's partitions. Here all the rows are in one.
	if p.accept("DISTRIBUTE BY") {
		commaList(p, p.expr)
	}
	if p.acceptAny("ORDER BY", "SORT BY", "CLUSTER BY") != "" {
		q.OrderBy = commaList(p, p.sortKey)
	}
	if p.accept("LIMIT") && !p.accept("ALL") {
		q.Limit = p.expr()
	}
	if p.accept("OFFSET") {
		q.Offset = p.expr()
	}
	return q
}

func (p *parser) setOperations(left Body, operand func() Body, ops ...string) Body {
	defer p.restore(p.depth)
	var run *SetOperation
	for {
		pos, op := p.pos(), p.acceptAny(ops...)
		if op == "" {
			return left
		}
		if op == "MINUS" {
			op = "EXCEPT"
		}
		if all := p.acceptAny("ALL", "DISTINCT") == "ALL"; run == nil || run.Op != op || run.All != all {
			p.descend()
			run = &SetOperation{Pos: pos, Op: op, All: all, Inputs: []Body{left}}
			left = run
		}
		run.Inputs = append(run.Inputs, operand())
	}
}

func selectAll(from Relation) *Select {
	pos := from.Position()
	return &Select{Pos: pos, Items: []Expr{&Star{Pos: pos}}, From: from}
}

func (p *parser) queryTerm() Body {
	switch {
	case p.at("("):
		return parenthesized(p, p.query)
	case p.at("VALUES"):
		table := p.inlineTable()
		if table.Alias.Name == "" {
			return table.Query.Body
		}
		return selectAll(table)
	case p.accept("TABLE"):
		return selectAll(&Table{Pos: p.pos(), Name: p.name()})
	}
	return p.selectBlock()
}

func (p *parser) inlineTable() *Derived {
	pos := p.take().Pos
	values := &Values{Pos: pos, Rows: commaList(p, p.row)}
	return &Derived{Pos: pos, Query: &Query{Pos: pos, Body: values}, Alias: p.alias()}
}

func (p *parser) row() []Expr {
	first := p.peek(0).Pos
	x := p.expr()
	row := []Expr{x}
	if tuple, ok := x.(*Call); ok && tuple.Name == Tuple && tuple.Pos == first {
		row = tuple.Args
	}
	for i := range row {
		row[i] = orDefault(row[i])
	}
	return row
}

// orDefault reads a bare DEFAULT, in the places where it may stand, as the keyword.
func orDefault(x Expr) Expr {
	if c, ok := x.(*Column); ok && len(c.Parts) == 1 && strings.EqualFold(c.Parts[0], "DEFAULT") {
		return &Default{Pos: c.Pos}
	}
	return x
}

func (p *parser) selectBlock() *Select {
	s := &Select{Pos: p.pos()}
	p.expect("SELECT")
	s.Distinct = p.acceptAny("DISTINCT", "ALL") == "DISTINCT"
	s.Items = commaList(p, p.aliased)
	if p.accept("FROM") {
		s.From = p.from()
	}
	s.From = p.reshaped(p.lateralViews(s.From))
	if p.accept("WHERE") {
		s.Where = p.expr()
	}
	if p.accept("GROUP BY") {
		s.GroupBy = p.groupBy()
	}
	if p.accept("HAVING") {
		s.Having = p.expr()
	}
	p.namedWindows(s)
	if p.accept("QUALIFY") {
		s.Qualify = p.expr()
		p.namedWindows(s)
	}
	return s
}

func (p *parser) namedWindows(s *Select) {
	if s.Windows != nil || !p.accept("WINDOW") {
		return
	}
	s.Windows = map[string]*Window{}
	for more := true; more; more = p.accept(",") {
		pos, name := p.pos(), strings.ToLower(p.identifier())
		if s.Windows[name] != nil {
			p.fail(ErrSyntax, pos, "the window %s is defined twice", name)
		}
		p.expect("AS")
		s.Windows[name] = p.window()
	}
}

func (p *parser) groupBy() *GroupBy {
	if p.accept("ALL") {
		return &GroupBy{All: true}
	}
	items := commaList(p, p.grouping)
	if pos, suffix := p.pos(), p.acceptAny("WITH ROLLUP", "WITH CUBE"); suffix != "" {
		whole := Grouping{Kind: strings.TrimPrefix(suffix, "WITH ")}
		for _, item := range items {
			if item.Kind != "" {
				p.fail(ErrSyntax, pos, "%s cannot follow %s", suffix, item.Kind)
			}
			whole.Sets = append(whole.Sets, item.Sets...)
		}
		items = []Grouping{whole}
	} else if p.at("GROUPING SETS") {
		// The keys listed before it only declare what the sets use.
		items = []Grouping{p.grouping()}
	}
	return &GroupBy{Items: items}
}

func (p *parser) grouping() Grouping {
	kind := p.acceptAny("ROLLUP (", "CUBE (", "GROUPING SETS (")
	if kind == "" {
		return Grouping{Sets: [][]Expr{{p.expr()}}}
	}
	sets := commaList(p, func() []Expr {
		if p.accept("( )") {
			return nil
		}
		x := p.expr()
		if tuple, ok := x.(*Call); ok && tuple.Name == Tuple {
			return tuple.Args
		}
		return []Expr{x}
	})
	p.expect(")")
	return Grouping{Kind: strings.TrimSuffix(kind, " ("), Sets: sets}
}

func (p *parser) from() Relation {
	defer p.restore(p.depth)
	left := p.joins(p.relation())
	for p.at(",") {
		p.descend()
		// As in Spark, a join after a comma takes all that came before as its left side.
		left = p.joins(&Join{Pos: p.take().Pos, Kind: "CROSS", Left: left, Right: p.relation()})
	}
	return left
}

func (p *parser) joins(left Relation) Relation {
	defer p.restore(p.depth)
	for {
		left = p.reshaped(left)
		join := &Join{Pos: p.pos(), Left: left, Natural: p.accept("NATURAL")}
		kind := p.acceptAny("INNER", "CROSS", "LEFT SEMI", "LEFT ANTI", "SEMI", "ANTI", "LEFT", "RIGHT", "FULL")
		switch join.Kind = strings.TrimPrefix(kind, "LEFT "); kind {
		case "LEFT", "RIGHT", "FULL":
			p.accept("OUTER")
		case "":
			join.Kind = "INNER"
			if !join.Natural && !p.at("JOIN") {
				return left
			}
		}
		p.expect("JOIN")
		p.descend()
		join.Right = p.relation()
		switch {
		case join.Natural:
		case p.accept("ON"):
			join.On = p.expr()
		case p.accept("USING"):
			join.Using = p.identifiers()
		}
		left = join
	}
}

func (p *parser) lateralViews(input Relation) Relation {
	defer p.restore(p.depth)
	for pos := p.pos(); p.accept("LATERAL VIEW"); pos = p.pos() {
		p.descend()
		view := &LateralView{Pos: pos, Input: input, Outer: p.accept("OUTER"), Call: p.call(p.name())}
		if p.atBareAlias() {
			view.Alias.Name = p.identifier()
		}
		if p.accept("AS") || p.atBareAlias() {
			view.Alias.Columns = commaList(p, p.identifier)
		}
		input = view
	}
	return input
}

func (p *parser) relation() Relation {
	defer p.restore(p.depth)
	p.descend()
	pos, lateral := p.pos(), p.accept("LATERAL")
	switch {
	case p.at("VALUES") && p.atQuery(0):
		return p.inlineTable()
	case p.accept("("):
		return p.parenthesizedRelation(pos, lateral)
	}
	if p.peek(0).kind == wordToken && isClauseWord(p.keyword(0)) && p.keyword(1) != "." {
		p.expected("a table")
	}
	name := p.name()
	if p.at("(") {
		return &TableFunction{Pos: pos, Call: p.call(name), Alias: p.alias()}
	}
	table := &Table{Pos: pos, Name: name, AsOf: p.asOf()}
	if p.accept("TABLESAMPLE") {
		sampled := &Derived{Pos: pos, Query: p.sample(table), Alias: p.alias()}
		sampled.Alias.Name = cmp.Or(sampled.Alias.Name, name.Last())
		return sampled
	}
	table.Alias = p.alias()
	return table
}

func (p *parser) parenthesizedRelation(pos Pos, lateral bool) Relation {
	if (p.at("DESCRIBE") || p.at("DESC") || p.at("SHOW")) && p.isIdentifier(1) && p.keyword(1) != "AS" {
		p.listings++
		statement := p.statement()
		p.expect(")")
		return &Listed{Pos: pos, Statement: statement, Alias: p.alias()}
	}
	var q *Query
	if p.atQuery(0) {
		q = p.query()
	} else {
		inner := p.joins(p.relation())
		if first, ok := inner.(*Derived); ok && first.Alias.Name == "" {
			q = p.finishQuery(&Query{Pos: pos}, first.Query)
		} else if p.at(")") && p.keyword(1) != "AS" && !p.isBareAlias(1) {
			p.take()
			return inner
		} else {
			q = &Query{Pos: pos, Body: selectAll(inner)}
		}
	}
	p.expect(")")
	if p.accept("TABLESAMPLE") {
		q = p.sample(&Derived{Pos: pos, Query: q})
	}
	return &Derived{Pos: pos, Query: q, Lateral: lateral, Alias: p.alias()}
}

func (p *parser) asOf() *AsOf {
	if p.accept("@") {
		return p.shortAsOf()
	}
	switch p.acceptAny("VERSION AS OF", "FOR VERSION AS OF", "SYSTEM_VERSION AS OF", "FOR SYSTEM_VERSION AS OF",
		"TIMESTAMP AS OF", "FOR TIMESTAMP AS OF", "SYSTEM_TIME AS OF", "FOR SYSTEM_TIME AS OF") {
	case "":
		return nil
	case "VERSION AS OF", "FOR VERSION AS OF", "SYSTEM_VERSION AS OF", "FOR SYSTEM_VERSION AS OF":
		return &AsOf{Version: p.value()}
	}
	return &AsOf{Timestamp: p.value()}
}

// shortAsOf reads what follows the @ in t@v3 or t@yyyyMMddHHmmssSSS.
func (p *parser) shortAsOf() *AsOf {
	t := *p.peek(0)
	if digits, ok := strings.CutPrefix(t.text, "V"); ok && digits != "" && strings.Trim(digits, "0123456789") == "" {
		p.take()
		return &AsOf{Version: &Cast{Pos: t.Pos, X: stringLiteral(t.Pos, digits), Type: types.Of(types.Long)}}
	}
	if len(t.text) == len("yyyyMMddHHmmssSSS") {
		if at, err := time.Parse("20060102150405.000", t.text[:14]+"."+t.text[14:]); err == nil {
			p.take()
			return &AsOf{Timestamp: &Literal{Pos: t.Pos, Type: types.Of(types.Timestamp), Text: at.Format("2006-01-02 15:04:05.000")}}
		}
	}
	p.expected("v and a version, or a time as yyyyMMddHHmmssSSS")
	return nil
}

func (p *parser) alias() Alias {
	if !p.accept("AS") && !p.atBareAlias() {
		return Alias{}
	}
	alias := Alias{Name: p.identifier()}
	if p.at("(") {
		alias.Columns = p.identifiers()
	}
	return alias
}

func (p *parser) atBareAlias() bool { return p.isBareAlias(0) }

// isBareAlias reports whether the nth token ahead can be an alias without AS.
func (p *parser) isBareAlias(n int) bool {
	switch word := p.keyword(n); word {
	case "GROUP", "ORDER", "SORT", "CLUSTER", "DISTRIBUTE":
		return p.keyword(n+1) != "BY"
	case "LIMIT", "OFFSET", "WINDOW", "QUALIFY", "SET", "PIVOT", "UNPIVOT", "TABLESAMPLE", "LATERAL",
		"LEFT", "RIGHT", "FULL", "INNER", "CROSS", "SEMI", "ANTI", "NATURAL", "MINUS":
		next := p.keyword(n + 1)
		return next == "," || next == "FROM"
	default:
		return p.isIdentifier(n) && !isClauseWord(word)
	}
}

func isClauseWord(word string) bool {
	switch word {
	case "SELECT", "FROM", "WHERE", "HAVING", "UNION", "INTERSECT", "EXCEPT", "JOIN", "ON", "USING", "AS", "WHEN", "WITH":
		return true
	}
	return false
}
