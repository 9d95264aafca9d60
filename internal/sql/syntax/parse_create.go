package syntax

import (
	"slices"
	"strings"

	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/types"
)

func (p *parser) create(pos Pos) Statement {
	replace := p.accept("OR REPLACE")
	p.refuse(insteadOfPipeline, "MATERIALIZED VIEW", "STREAMING TABLE")
	p.refuse("use a TEMPORARY VIEW, which only this session sees", "TEMPORARY TABLE", "TEMP TABLE", "GLOBAL")
	if word := p.acceptAny("FUNCTION", "TEMPORARY FUNCTION"); word != "" {
		return p.createFunction(&CreateFunction{Pos: pos, Replace: replace, Temporary: word != "FUNCTION"})
	}
	switch word := p.acceptAny("TABLE", "EXTERNAL TABLE", "VIEW", "TEMPORARY VIEW", "TEMP VIEW"); word {
	case "TABLE", "EXTERNAL TABLE":
		return p.createTable(&CreateTable{Pos: pos, Replace: replace, External: word != "TABLE"})
	case "VIEW", "TEMPORARY VIEW", "TEMP VIEW":
		return p.createView(&CreateView{Pos: pos, Replace: replace, Temporary: word != "VIEW"})
	}
	if replace {
		p.expected("TABLE, VIEW or FUNCTION")
	}
	object := p.object()
	if object == LocationObject {
		return p.createLocation(pos)
	}
	if object == CredentialObject {
		return p.createCredential(pos)
	}
	s := &CreateNamespace{Pos: pos, Object: object, IfNotExists: p.accept("IF NOT EXISTS"), Name: p.name()}
	given := p.clauses(
		clause{"MANAGED LOCATION", func() { s.ManagedLocation = p.location() }},
		clause{"COMMENT", func() { s.Comment = p.text() }},
		clause{"WITH DBPROPERTIES", func() { s.Properties = p.properties() }},
		clause{"WITH PROPERTIES", func() { s.Properties = p.properties() }},
		clause{"RETAIN DROPPED", func() {
			p.expect("FOR", "TO")
			s.RetainDropped = new(p.period())
		}},
	)
	p.notBoth(given, "WITH DBPROPERTIES", "WITH PROPERTIES")
	if p.at("LOCATION") {
		p.expected("MANAGED LOCATION")
	}
	return s
}

func (p *parser) createLocation(pos Pos) Statement {
	s := &CreateLocation{Pos: pos, IfNotExists: p.accept("IF NOT EXISTS"), Name: p.name()}
	p.expect("URL")
	s.URL = p.text()
	if p.accept("WITH (") {
		p.expect("STORAGE CREDENTIAL", "CREDENTIAL")
		s.Credential = p.identifier()
		p.expect(")")
	}
	if p.accept("COMMENT") {
		s.Comment = p.text()
	}
	return s
}

func (p *parser) replaceTable(pos Pos) Statement {
	return p.createTable(&CreateTable{Pos: pos, Replace: true, MustExist: true})
}

func (p *parser) createTable(s *CreateTable) Statement {
	s.IfNotExists = p.ifNotExists(s.Replace)
	s.Name = p.name()
	switch word := p.acceptAny("LIKE", "DEEP CLONE", "SHALLOW CLONE", "CLONE"); {
	case word == "LIKE":
		s.Like = new(p.name())
	case word != "":
		s.Clone = &Table{Pos: p.pos(), Name: p.name(), AsOf: p.asOf()}
		s.Shallow = word == "SHALLOW CLONE"
	case p.at("(") && !p.atQuery(1):
		p.tableElements(s)
	}
	p.clauses(
		clause{"USING", func() { s.Format = strings.ToLower(p.name().String()) }},
		clause{"OPTIONS", func() { s.Options = p.properties() }},
		clause{"TBLPROPERTIES", func() { s.Properties = p.properties() }},
		clause{"LOCATION", func() { s.Location = p.location() }},
		clause{"COMMENT", func() { s.Comment = p.text() }},
		clause{"CLUSTER BY", func() { s.ClusterBy = new(p.clustering()) }},
		clause{"WITH ROW FILTER", func() { s.RowFilter = p.rowFilter() }},
		clause{"DELETE ROWS", func() { s.RowDeletion = p.rowDeletion() }},
		clause{"PARTITIONED BY", func() {
			for _, column := range parenList(p, p.untypedColumn) {
				s.PartitionedBy = append(s.PartitionedBy, column.Field.Name)
				if column.Field.Type.Kind != "" {
					s.Columns = append(s.Columns, column)
				}
			}
		}},
	)
	p.refuse("use CLUSTER BY on a Delta table", "CLUSTERED BY")
	p.refuse("name the format with USING, and describe its files with OPTIONS", "STORED AS", "ROW FORMAT")
	if s.Like == nil && s.Clone == nil && (p.accept("AS") || p.at("(") || p.atQuery(0)) {
		s.Query = p.query()
	}
	return s
}

// location refuses an empty string, which would read as no LOCATION at all.
func (p *parser) location() string {
	pos, location := p.pos(), p.text()
	if location == "" {
		p.fail(ErrSyntax, pos, "the location is empty; give a path or URL")
	}
	return location
}

func (p *parser) ifNotExists(replace bool) bool {
	if replace && p.at("IF NOT EXISTS") {
		p.fail(ErrSyntax, p.pos(), "REPLACE and IF NOT EXISTS cannot go together; remove one")
	}
	return p.accept("IF NOT EXISTS")
}

func (p *parser) tableElements(s *CreateTable) {
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		if p.at("CONSTRAINT") || p.at("PRIMARY KEY") || p.at("FOREIGN KEY") || p.at("CHECK (") || p.at("UNIQUE (") {
			s.Constraints = append(s.Constraints, p.constraint(nil))
			continue
		}
		column := p.column(p.pos(), p.identifier())
		for p.at("CONSTRAINT") || p.at("PRIMARY KEY") || p.at("FOREIGN KEY") || p.at("REFERENCES") || p.at("CHECK") || p.at("UNIQUE") {
			s.Constraints = append(s.Constraints, p.constraint([]string{column.Field.Name}))
			p.columnOptions(&column)
		}
		s.Columns = append(s.Columns, column)
	}
	p.expect(")")
}

// column reads what follows a column's name.
func (p *parser) column(pos Pos, name string) ColumnDef {
	declared := p.declaredType()
	c := ColumnDef{Pos: pos, Field: types.Field{Name: name, Type: Stored(declared), Nullable: true}}
	if declared.String() != c.Field.Type.String() {
		evolve.Annotate(&c.Field, DeclaredTypeKey, TypeSQL(declared))
	}
	p.columnOptions(&c)
	return c
}

// untypedColumn reads a column whose type may be left out.
func (p *parser) untypedColumn() ColumnDef {
	pos, name := p.pos(), p.identifier()
	if p.isIdentifier(0) && !p.at("COMMENT") {
		return p.column(pos, name)
	}
	c := ColumnDef{Pos: pos, Field: types.Field{Name: name, Nullable: true}}
	if p.accept("COMMENT") {
		evolve.Annotate(&c.Field, types.CommentKey, p.text())
	}
	return c
}

func (p *parser) columnOptions(c *ColumnDef) {
	p.clauses(
		clause{"NOT NULL", func() { c.Field.Nullable = false }},
		clause{"COMMENT", func() { evolve.Annotate(&c.Field, types.CommentKey, p.text()) }},
		clause{"DEFAULT", func() { c.Default = p.storedExpr() }},
		clause{"MASK", func() { c.Mask = p.mask(c.Field.Name) }},
		clause{"GENERATED", func() { p.generated(c) }},
	)
	p.refuse(insteadOfCollate, "COLLATE")
}

func (p *parser) generated(c *ColumnDef) {
	always := p.expect("ALWAYS AS", "BY DEFAULT AS") == "ALWAYS AS"
	if always && p.at("(") {
		c.Generated = parenthesized(p, p.storedExpr)
		return
	}
	p.expect("IDENTITY")
	c.Identity = &Identity{Always: always, Start: 1, Step: 1}
	if p.accept("(") {
		p.clauses(
			clause{"START WITH", func() { c.Identity.Start = p.signedInteger() }},
			clause{"INCREMENT BY", func() { c.Identity.Step = p.signedInteger() }},
		)
		p.expect(")")
	}
}

// constraint reads a table's constraint, or that of the column given.
func (p *parser) constraint(column []string) Constraint {
	c := Constraint{Pos: p.pos(), Columns: column}
	if p.accept("CONSTRAINT") {
		c.Name = p.identifier()
	}
	c.Kind = "FOREIGN KEY"
	if column == nil || !p.at("REFERENCES") {
		c.Kind = p.expect("CHECK", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE")
	}
	if c.Kind == "CHECK" {
		c.Check, c.Columns = parenthesized(p, p.storedExpr), nil
		p.accept("ENFORCED")
		return c
	}
	if column == nil {
		c.Columns = p.identifiers()
	}
	if c.Kind == "FOREIGN KEY" {
		p.expect("REFERENCES")
		c.Parent = p.name()
		if p.at("(") {
			c.ParentColumns = p.identifiers()
		}
	}
	for p.acceptAny("NOT ENFORCED", "DEFERRABLE", "INITIALLY DEFERRED", "NORELY", "RELY", "MATCH FULL", "ON UPDATE NO ACTION", "ON DELETE NO ACTION") != "" {
		continue
	}
	return c
}

func (p *parser) clustering() Clustering {
	if word := p.acceptAny("AUTO", "NONE"); word != "" {
		return Clustering{Auto: word == "AUTO"}
	}
	return Clustering{Columns: parenList(p, p.name)}
}

func (p *parser) properties() []Property {
	seen := map[string]bool{}
	return parenList(p, func() Property {
		pos, key := p.pos(), p.propertyKey()
		if seen[key] {
			p.fail(ErrSyntax, pos, "the key %q is given twice; remove one", key)
		}
		seen[key] = true
		p.accept("=")
		return Property{Key: key, Value: p.propertyValue()}
	})
}

func (p *parser) propertyKey() string {
	switch {
	case p.peek(0).kind == stringToken:
		return p.take().text // not joined to a value that follows without =
	case p.atString():
		return p.text()
	}
	return strings.Join(p.name().Parts, ".")
}

func (p *parser) propertyValue() string {
	if p.at("TRUE") || p.at("FALSE") || p.peek(0).kind == numberToken {
		return strings.ToLower(p.take().text)
	}
	if p.at("-") && p.peek(1).kind == numberToken {
		return p.take().text + p.take().text
	}
	return p.text()
}

func (p *parser) createView(s *CreateView) Statement {
	s.IfNotExists = p.ifNotExists(s.Replace)
	s.Name = p.name()
	if p.at("(") {
		s.Columns = parenList(p, p.untypedColumn)
	}
	if p.accept("USING") {
		return p.viewOfFiles(s)
	}
	p.clauses(
		clause{"COMMENT", func() { s.Comment = p.text() }},
		clause{"TBLPROPERTIES", func() { s.Properties = p.properties() }},
		clause{"WITH SCHEMA COMPENSATION", func() {}},
	)
	p.refuse("a view keeps its columns and casts to their types; replace it to take in new ones", "WITH SCHEMA")
	p.expect("AS")
	s.Query, s.Text = storedText(p, p.query)
	return s
}

func (p *parser) drop(pos Pos) Statement {
	s := &Drop{Pos: pos, Object: p.object(), IfExists: p.accept("IF EXISTS"), Name: p.name()}
	if s.Object == CatalogObject || s.Object == SchemaObject {
		s.Cascade = p.acceptAny("CASCADE", "RESTRICT") == "CASCADE"
	}
	forcible := []Object{CatalogObject, SchemaObject, TableObject, LocationObject, CredentialObject}
	s.Force = slices.Contains(forcible, s.Object) && p.accept("FORCE")
	return s
}

func (p *parser) undrop(pos Pos) Statement {
	if p.accept("WITH ID") {
		return &Undrop{Pos: pos, ID: p.text()}
	}
	return &Undrop{Pos: pos, Name: p.name()}
}
