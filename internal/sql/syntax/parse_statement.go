package syntax

import (
	"math"
	"slices"
	"strconv"
	"time"
)

func (p *parser) statement() Statement {
	pos := p.pos()
	if p.at("WITH") {
		return p.statementWith(pos, p.with())
	}
	if p.at("(") || p.at("SELECT") || p.atQuery(0) {
		return p.query()
	}
	p.refuseStatement()
	for _, family := range []func(Pos) Statement{p.scriptStatement, p.sharingStatement, p.accessStatement, p.transactionStatement, p.volumeStatement} {
		if s := family(pos); s != nil {
			return s
		}
	}
	for _, rule := range []struct {
		start string
		parse func(Pos) Statement
	}{
		{"CREATE CONNECTION", p.createConnection},
		{"CREATE FOREIGN CATALOG", p.createForeignCatalog},
		{"CREATE", p.create},
		{"REPLACE TABLE", p.replaceTable},
		{"DROP", p.drop},
		{"UNDROP TABLE", p.undrop},
		{"ALTER", p.alter},
		{"COMMENT ON", p.commentOn},
		{"INSERT", p.insert},
		{"COPY INTO", p.copyInto},
		{"UPDATE", p.update},
		{"DELETE", p.deleteFrom},
		{"MERGE", p.merge},
		{"TRUNCATE", p.truncate},
		{"RESTORE", p.restoreTable},
		{"VACUUM", p.vacuum},
		{"FSCK REPAIR TABLE", p.fsck},
		{"OPTIMIZE", p.optimize},
		{"REORG", p.reorg},
		{"ANALYZE", p.analyze},
		{"MSCK REPAIR", p.repair},
		{"REPAIR", p.repair},
		{"CONVERT", p.convertToDelta},
		{"USE", p.use},
		{"SET CATALOG", p.useCatalog},
		{"SET", p.set},
		{"REFRESH FOREIGN", p.refreshForeign},
		{"REFRESH", p.refresh},
		{"SHOW", p.show},
		{"DESCRIBE", p.describe},
		{"DESC", p.describe},
		{"EXPLAIN", p.explain},
	} {
		if p.accept(rule.start) {
			return rule.parse(pos)
		}
	}
	p.expected("a statement, such as SELECT, CREATE, ALTER or SHOW")
	return nil
}

// explain has one form, whichever of Spark's modes is asked for.
func (p *parser) explain(pos Pos) Statement {
	p.acceptAny("EXTENDED", "FORMATTED", "COST", "CODEGEN")
	if p.at("EXPLAIN") || p.at("BEGIN") {
		p.expected("a query, INSERT, UPDATE, DELETE or CREATE TABLE")
	}
	return &Explain{Pos: pos, Statement: p.statement()}
}

// statementWith reads the statement after a WITH clause.
func (p *parser) statementWith(pos Pos, with []CTE) Statement {
	scoped := func(q *Query) *Query { return &Query{Pos: pos, With: with, Body: q} }
	switch {
	case p.accept("INSERT"):
		insert := p.insert(pos).(*Insert)
		insert.Query = scoped(insert.Query)
		return insert
	case p.accept("MERGE"):
		merge := p.merge(pos).(*Merge)
		source := &Derived{Pos: pos, Query: scoped(&Query{Pos: pos, Body: selectAll(merge.Source)})}
		switch from := merge.Source.(type) {
		case *Table:
			source.Alias.Name = from.Alias.Name
			if from.Alias.Name == "" {
				source.Alias.Name = from.Name.Last()
			}
		case *Derived:
			source.Alias.Name = from.Alias.Name
		}
		merge.Source = source
		return merge
	}
	return p.finishQuery(&Query{Pos: pos, With: with}, p.queryTerm())
}

func (p *parser) acceptObject() Object {
	switch word := p.acceptAny("CATALOG", "SCHEMA", "DATABASE", "NAMESPACE", "TABLE", "VIEW", "FUNCTION", "VOLUME", "EXTERNAL LOCATION", "STORAGE CREDENTIAL",
		"CONNECTION", "SHARE", "RECIPIENT"); word {
	case "DATABASE", "NAMESPACE":
		return SchemaObject
	default:
		return Object(word)
	}
}

func (p *parser) object() Object {
	object := p.acceptObject()
	if object == "" {
		p.expected("CATALOG, SCHEMA, TABLE, VIEW, FUNCTION, VOLUME, EXTERNAL LOCATION, STORAGE CREDENTIAL, CONNECTION, SHARE or RECIPIENT")
	}
	return object
}

// beforeName reports whether the word that comes next is a keyword before a name,
// and not the name itself.
func (p *parser) beforeName() bool {
	return p.isIdentifier(1) || p.peek(1).kind == stringToken || p.keyword(1) == ":"
}

// tableOrPath reads a name, or a quoted path as delta.`path`.
func (p *parser) tableOrPath() Name {
	if p.atString() {
		return Name{Pos: p.pos(), Parts: []string{"delta", p.text()}}
	}
	return p.name()
}

func (p *parser) period() time.Duration {
	pos := p.pos()
	amount, err := strconv.ParseFloat(p.peek(0).text, 64)
	if err != nil || p.peek(0).kind != numberToken {
		p.expected("a number")
	}
	p.take()
	switch p.expect("HOURS", "HOUR", "DAYS", "DAY", "WEEKS", "WEEK")[0] {
	case 'D':
		amount *= 24
	case 'W':
		amount *= 7 * 24
	}
	if amount *= float64(time.Hour); amount >= math.MaxInt64 {
		p.fail(ErrNumberRange, pos, "the period is too long; give one under 290 years")
	}
	return time.Duration(amount)
}

func (p *parser) use(pos Pos) Statement {
	object := SchemaObject
	if p.beforeName() && p.acceptAny("CATALOG", "SCHEMA", "DATABASE", "NAMESPACE") == "CATALOG" {
		object = CatalogObject
	}
	return &Use{Pos: pos, Object: object, Name: p.nameOrString()}
}

func (p *parser) useCatalog(pos Pos) Statement {
	return &Use{Pos: pos, Object: CatalogObject, Name: p.nameOrString()}
}

func (p *parser) nameOrString() Name {
	if p.atString() {
		return Name{Pos: p.pos(), Parts: []string{p.text()}}
	}
	return p.name()
}

func (p *parser) show(pos Pos) Statement {
	s := &Show{Pos: pos}
	s.What = Listing(p.expect("CATALOGS", "SCHEMAS", "DATABASES", "NAMESPACES", "TABLES DROPPED", "TABLES", "VIEWS",
		"EXTERNAL LOCATIONS", "STORAGE CREDENTIALS", "FUNCTIONS", "USER FUNCTIONS", "SYSTEM FUNCTIONS",
		"COLUMNS", "TBLPROPERTIES", "PARTITIONS", "CREATE TABLE", "TABLE EXTENDED", "CURRENT",
		"CONNECTIONS", "SHARES", "RECIPIENTS", "ALL IN SHARE", "KEYS", "FOREIGN KEYS", "TYPES", "VOLUMES"))
	searchable := []Listing{ShowSchemas, ShowTables, ShowColumns, ShowFunctions}
	if s.What == ShowKeys || s.What == ShowForeignKeys || slices.Contains(searchable, s.What) && p.atSearch() {
		return p.search(pos, s.What)
	}
	switch s.What {
	case ShowTypes:
		return s
	case ShowCurrentSchema:
		p.expect("SCHEMA", "DATABASE", "NAMESPACE")
		return s
	case "DATABASES", "NAMESPACES":
		s.What = ShowSchemas
	case ShowColumns:
		p.expect("IN", "FROM")
		s.In = p.name()
		if p.acceptAny("IN", "FROM") != "" {
			s.In.Parts = append(p.name().Parts, s.In.Last())
		}
		return s
	case ShowProperties:
		s.In = p.name()
		if p.at("(") {
			s.Key = new(parenthesized(p, p.propertyKey))
		}
		return s
	case ShowPartitions:
		s.In, s.Partition = p.name(), p.partition()
		return s
	case ShowCreateTable, ShowShared:
		s.In = p.name()
		return s
	}
	parentless := []Listing{ShowCatalogs, ShowLocations, ShowCredentials, ShowConnections, ShowShares, ShowRecipients}
	if !slices.Contains(parentless, s.What) && p.acceptAny("IN", "FROM") != "" {
		s.In = p.name()
	}
	if s.What == ShowDroppedTables {
		s.Limit = p.limit()
	} else if p.accept("LIKE") || p.atString() {
		s.Like = new(p.text())
	}
	return s
}

func (p *parser) limit() *int64 {
	if !p.accept("LIMIT") {
		return nil
	}
	return new(p.integer())
}

func (p *parser) describe(pos Pos) Statement {
	keyword := func(words ...string) bool { return p.beforeName() && p.acceptAny(words...) != "" }
	switch {
	case keyword("DETAIL"):
		return &DescribeDetail{Pos: pos, Table: p.tableOrPath()}
	case keyword("HISTORY"):
		return &DescribeHistory{Pos: pos, Table: p.tableOrPath(), Limit: p.limit()}
	case keyword("QUERY") || p.atQuery(0) && !p.at("TABLE"):
		return &DescribeQuery{Pos: pos, Query: p.query()}
	}
	d := &Describe{Pos: pos, Object: TableObject}
	if p.beforeName() {
		if object := p.acceptObject(); object != "" && object != ViewObject {
			d.Object = object
		}
	}
	d.Extended = keyword("EXTENDED", "FORMATTED")
	d.Name = p.name()
	if d.Object == TableObject {
		if p.isIdentifier(0) && !p.at("AS JSON") {
			d.Column = new(p.name())
		}
		d.AsJSON = p.accept("AS JSON")
	}
	return d
}
