package syntax

import "tarn/internal/ground/types"

func (p *parser) insert(pos Pos) Statement {
	s := &Insert{Pos: pos, SchemaEvolution: p.accept("WITH SCHEMA EVOLUTION")}
	s.Overwrite = p.expect("INTO", "OVERWRITE") == "OVERWRITE"
	p.accept("TABLE")
	s.Table = p.name()
	if p.accept("AS") || p.isIdentifier(0) && (p.keyword(1) == "REPLACE" || p.keyword(1) == "BY" && p.keyword(2) == "NAME") {
		s.Alias = p.identifier()
	}
	s.Partition = p.partition()
	if p.at("(") && !p.atQuery(1) && p.keyword(1) != "(" {
		s.Columns = p.identifiers()
	} else {
		s.ByName = p.accept("BY NAME")
	}
	if !s.Overwrite {
		p.replacement(s)
	}
	if s.ReplaceOn == nil || !p.at("(") {
		s.Query = p.query()
		return s
	}
	s.Query = parenthesized(p, p.query)
	s.QueryAlias = p.alias().Name
	return s
}

func (p *parser) replacement(s *Insert) {
	switch p.acceptAny("REPLACE WHERE", "REPLACE ON", "REPLACE USING") {
	case "REPLACE WHERE":
		s.ReplaceWhere = p.sourceExpr()
	case "REPLACE ON":
		s.ReplaceOn = p.sourceExpr()
	case "REPLACE USING":
		s.ReplaceUsing = p.identifiers()
	}
}

func (p *parser) partition() []Assignment {
	if !p.accept("PARTITION") {
		return nil
	}
	return parenList(p, func() Assignment {
		a := Assignment{Column: p.name()}
		if p.accept("=") {
			a.Value = p.expr()
		}
		return a
	})
}

func (p *parser) target() *Table {
	table := &Table{Pos: p.pos(), Name: p.name(), Alias: p.alias()}
	if table.Alias.Columns != nil {
		p.fail(ErrSyntax, table.Pos, "the table that a statement changes cannot have aliases for its columns; use their own names throughout")
	}
	return table
}

func (p *parser) condition(keyword string) *SourceExpr {
	if !p.accept(keyword) {
		return nil
	}
	return p.sourceExpr()
}

func (p *parser) assignments() []Assignment {
	return commaList(p, func() Assignment {
		column := p.name()
		p.expect("=")
		return Assignment{Column: column, Value: orDefault(p.expr())}
	})
}

func (p *parser) update(pos Pos) Statement {
	table := p.target()
	p.expect("SET")
	return &Update{Pos: pos, Table: table, Set: p.assignments(), Where: p.condition("WHERE")}
}

func (p *parser) deleteFrom(pos Pos) Statement {
	p.expect("FROM")
	return &Delete{Pos: pos, Table: p.target(), Where: p.condition("WHERE")}
}

func (p *parser) merge(pos Pos) Statement {
	s := &Merge{Pos: pos, SchemaEvolution: p.accept("WITH SCHEMA EVOLUTION")}
	p.expect("INTO")
	s.Target = p.target()
	p.expect("USING")
	s.Source = p.relation()
	p.expect("ON")
	s.On = p.sourceExpr()
	for first := true; first || p.at("WHEN"); first = false {
		pos := p.pos()
		p.expect("WHEN")
		clauses, actions := &s.NotMatched, []string{"INSERT"}
		switch p.expect("MATCHED", "NOT MATCHED BY SOURCE", "NOT MATCHED BY TARGET", "NOT MATCHED") {
		case "MATCHED":
			clauses, actions = &s.Matched, []string{"UPDATE", "DELETE"}
		case "NOT MATCHED BY SOURCE":
			clauses, actions = &s.NotMatchedBySource, []string{"UPDATE", "DELETE"}
		}
		if n := len(*clauses); n > 0 && (*clauses)[n-1].Condition == nil {
			p.fail(ErrSyntax, (*clauses)[n-1].Pos, "only the last WHEN clause of its kind may have no condition; add AND and a condition")
		}
		*clauses = append(*clauses, p.mergeClause(pos, actions, clauses != &s.NotMatchedBySource))
	}
	return s
}

func (p *parser) mergeClause(pos Pos, actions []string, hasSource bool) MergeClause {
	c := MergeClause{Pos: pos, Condition: p.condition("AND")}
	p.expect("THEN")
	switch c.Action = p.expect(actions...); c.Action {
	case "UPDATE":
		p.expect("SET")
		if c.Star = hasSource && p.accept("*"); !c.Star {
			c.Set = p.assignments()
		}
	case "INSERT":
		if c.Star = p.accept("*"); c.Star {
			break
		}
		columns := parenList(p, p.name)
		p.expect("VALUES")
		values := parenList(p, p.expr)
		if len(values) != len(columns) {
			p.fail(ErrSyntax, pos, "INSERT names %d columns and gives %d values; give one for each", len(columns), len(values))
		}
		for i, column := range columns {
			c.Set = append(c.Set, Assignment{Column: column, Value: orDefault(values[i])})
		}
	}
	if c.Star && p.accept("EXCEPT") {
		c.Except = p.identifiers()
	}
	return c
}

func (p *parser) truncate(pos Pos) Statement {
	p.expect("TABLE")
	s := &Truncate{Pos: pos, Table: p.name(), Partition: p.partition()}
	for _, a := range s.Partition {
		if a.Value == nil {
			p.fail(ErrSyntax, a.Column.Pos, "PARTITION gives %s no value, so it would not limit what is removed; give it one, after =", a.Column)
		}
	}
	return s
}

func (p *parser) restoreTable(pos Pos) Statement {
	p.accept("TABLE")
	s := &Restore{Pos: pos, Table: p.name()}
	p.accept("TO")
	if s.AsOf = p.asOf(); s.AsOf == nil {
		p.expected("VERSION AS OF or TIMESTAMP AS OF")
	}
	return s
}

func (p *parser) vacuum(pos Pos) Statement {
	s := &Vacuum{Pos: pos, Table: p.tableOrPath()}
	given := p.clauses(
		clause{"RETAIN", func() { s.Retain = new(p.period()) }},
		clause{"DRY RUN", func() { s.DryRun = true }},
		clause{"LITE", func() { s.Lite = true }},
		clause{"FULL", func() {}},
	)
	p.notBoth(given, "LITE", "FULL")
	return s
}

func (p *parser) fsck(pos Pos) Statement {
	return &Fsck{Pos: pos, Table: p.tableOrPath(), DryRun: p.accept("DRY RUN")}
}

func (p *parser) repair(pos Pos) Statement {
	p.expect("TABLE")
	s := &Repair{Pos: pos, Table: p.name(), SyncMetadata: p.accept("SYNC METADATA")}
	if !s.SyncMetadata && p.acceptAny("ADD", "DROP", "SYNC") != "" {
		p.expect("PARTITIONS")
	}
	return s
}

func (p *parser) convertToDelta(pos Pos) Statement {
	p.expect("TO DELTA")
	s := &ConvertToDelta{Pos: pos, Table: p.name(), NoStatistics: p.accept("NO STATISTICS")}
	if p.accept("PARTITIONED BY") {
		s.PartitionedBy = parenList(p, p.convertedPartition)
	}
	return s
}

func (p *parser) convertedPartition() types.Field {
	c := p.column(p.pos(), p.identifier())
	if c.Mask != nil || c.Default != nil || c.Generated != nil || c.Identity != nil {
		p.lacks(c.Pos, "a mask, default or generated column in CONVERT TO DELTA", "convert the table, and use ALTER COLUMN before you grant access to it")
	}
	return c.Field
}
