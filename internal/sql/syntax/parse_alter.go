package syntax

import (
	"slices"
	"strings"
)

// change is a form of ALTER, and the objects that it applies to; nil is all.
type change struct {
	start   string
	objects []Object
	parse   func(Pos) Action
}

func (p *parser) alter(pos Pos) Statement {
	s := &Alter{Pos: pos, Object: p.object(), Name: p.name()}
	for _, c := range slices.Concat(p.optimizationChanges(), p.federationChanges(), p.sharingChanges(), p.changes()) {
		if pos := p.pos(); (c.objects == nil || slices.Contains(c.objects, s.Object)) && p.accept(c.start) {
			s.Action = c.parse(pos)
			return s
		}
	}
	p.acceptAny("SET", "UNSET")
	p.expected("a change that ALTER " + string(s.Object) + " can make, such as OWNER TO or RENAME TO")
	return nil
}

func tableOrNamespace() []Object { return []Object{TableObject, SchemaObject, CatalogObject} }

func (p *parser) changes() []change {
	table, namespace := []Object{TableObject}, []Object{CatalogObject, SchemaObject}
	relation := []Object{TableObject, ViewObject}
	owner := func(pos Pos) Action { return &SetOwner{Pos: pos, Owner: p.principal()} }
	retain := func(pos Pos) Action {
		p.expect("TO", "FOR")
		return &SetRetainDropped{Pos: pos, Period: p.period()}
	}
	setProperties := func(pos Pos) Action { return &SetProperties{Pos: pos, Properties: p.properties()} }
	unsetProperties := func(pos Pos) Action {
		return &UnsetProperties{Pos: pos, IfExists: p.accept("IF EXISTS"), Keys: parenList(p, p.propertyKey)}
	}
	setLocation := func(pos Pos) Action { return &SetLocation{Pos: pos, Location: p.location()} }
	return []change{
		{"RENAME TO", nil, func(pos Pos) Action { return &Rename{Pos: pos, To: p.name()} }},
		{"OWNER TO", nil, owner},
		{"SET OWNER TO", nil, owner},
		{"SET TAGS", nil, func(pos Pos) Action { return &SetTags{Pos: pos, Tags: p.tags()} }},
		{"UNSET TAGS", nil, func(pos Pos) Action { return &UnsetTags{Pos: pos, Keys: parenList(p, p.propertyKey)} }},
		{"SET MANAGED LOCATION", namespace, func(pos Pos) Action { return &SetManagedLocation{Pos: pos, Location: p.location()} }},
		{"RETAIN DROPPED", namespace, retain},
		{"SET RETAIN DROPPED", namespace, retain},
		{"SET DBPROPERTIES", namespace, setProperties},
		{"SET PROPERTIES", namespace, setProperties},
		{"UNSET DBPROPERTIES", namespace, unsetProperties},
		{"UNSET PROPERTIES", namespace, unsetProperties},
		{"SET URL", []Object{LocationObject}, setLocation},
		{"SET STORAGE CREDENTIAL", []Object{LocationObject}, func(pos Pos) Action { return &SetCredential{Pos: pos, Name: p.identifier()} }},
		{"SET OPTIONS", []Object{CredentialObject}, func(pos Pos) Action { return &SetOptions{Pos: pos, Options: p.properties()} }},
		{"SET ROW FILTER", table, func(pos Pos) Action { return &SetRowFilter{Pos: pos, Filter: p.rowFilter()} }},
		{"DROP ROW FILTER", table, func(pos Pos) Action { return &SetRowFilter{Pos: pos} }},
		{"AS", []Object{ViewObject}, func(pos Pos) Action {
			query, text := storedText(p, p.query)
			return &SetQuery{Pos: pos, Query: query, Text: text}
		}},
		{"SET TBLPROPERTIES", relation, setProperties},
		{"UNSET TBLPROPERTIES", relation, unsetProperties},
		{"SET LOCATION", table, setLocation},
		{"SET MANAGED", tableOrNamespace(), p.setManaged},
		{"UNSET MANAGED", tableOrNamespace(), func(pos Pos) Action {
			return &UnsetManaged{Pos: pos, TruncateUniformHistory: p.accept("TRUNCATE UNIFORM HISTORY"), DryRun: p.accept("DRY RUN")}
		}},
		{"CLUSTER BY", table, func(pos Pos) Action { return &SetClustering{Pos: pos, Clustering: p.clustering()} }},
		{"ADD", table, p.add},
		{"DROP", table, p.dropPart},
		{"RENAME COLUMN", table, func(pos Pos) Action {
			column := p.name()
			p.expect("TO")
			return &RenameColumn{Pos: pos, Column: column, To: p.identifier()}
		}},
		{"ALTER", table, p.alterColumn},
		{"CHANGE", table, p.alterColumn},
		{"REPLACE COLUMNS", table, func(pos Pos) Action {
			p.lacks(pos, "REPLACE COLUMNS", "use ADD, DROP, RENAME and ALTER COLUMN")
			return nil
		}},
	}
}

// tags are properties whose values may be left out.
func (p *parser) tags() []Property {
	return parenList(p, func() Property {
		tag := Property{Key: p.propertyKey()}
		if p.accept("=") {
			tag.Value = p.propertyValue()
		}
		return tag
	})
}

func (p *parser) setManaged(pos Pos) Action {
	s := &SetManaged{Pos: pos, Mode: p.acceptAny("MOVE", "COPY")}
	s.TruncateUniformHistory = s.Mode == "" && p.accept("TRUNCATE UNIFORM HISTORY")
	s.DryRun = p.accept("DRY RUN")
	return s
}

func (p *parser) add(pos Pos) Action {
	if p.at("CONSTRAINT") || p.at("PRIMARY KEY") || p.at("FOREIGN KEY") {
		return &AddConstraint{Constraint: p.constraint(nil)}
	}
	p.refuse("a partition exists as soon as it has rows or files", "PARTITION", "IF NOT EXISTS PARTITION")
	p.expect("COLUMNS", "COLUMN")
	return &AddColumns{Pos: pos, Columns: looseList(p, func() NewColumn {
		name := p.name()
		return NewColumn{Parent: name.Parts[:len(name.Parts)-1], ColumnDef: p.column(name.Pos, name.Last()), Placement: p.placement()}
	})}
}

func (p *parser) placement() Placement {
	if p.accept("AFTER") {
		return Placement{After: p.identifier()}
	}
	return Placement{First: p.accept("FIRST")}
}

func (p *parser) dropPart(pos Pos) Action {
	p.refuse("in a Delta table, use DELETE with a WHERE that names the partition", "PARTITION", "IF EXISTS PARTITION")
	switch word := p.expect("COLUMNS", "COLUMN", "CONSTRAINT", "PRIMARY KEY", "FEATURE"); word {
	case "FEATURE":
		return &DropFeature{Pos: pos, Feature: p.nameOrString().Last(), TruncateHistory: p.accept("TRUNCATE HISTORY")}
	case "CONSTRAINT", "PRIMARY KEY":
		s := &DropConstraint{Pos: pos, IfExists: p.accept("IF EXISTS")}
		if word == "CONSTRAINT" {
			s.Name = p.identifier()
		}
		p.acceptAny("RESTRICT", "CASCADE")
		return s
	}
	return &DropColumns{Pos: pos, IfExists: p.accept("IF EXISTS"), Columns: looseList(p, p.name)}
}

func (p *parser) alterColumn(pos Pos) Action {
	p.accept("COLUMN")
	s := &AlterColumn{Pos: pos, Column: p.name()}
	if p.redefinition(s) {
		return s
	}
	if p.at("FIRST") || p.at("AFTER") {
		s.Placement = p.placement()
		return s
	}
	switch word := p.expect("COMMENT", "SET NOT NULL", "DROP NOT NULL", "TYPE", "SET DEFAULT", "DROP DEFAULT", "SET TAGS", "UNSET TAGS", "SET MASK", "DROP MASK"); word {
	case "SET MASK":
		return &SetMask{Pos: pos, Column: s.Column, Mask: p.mask(s.Column.Last())}
	case "DROP MASK":
		return &SetMask{Pos: pos, Column: s.Column}
	case "COMMENT":
		s.Comment = new(p.text())
	case "SET NOT NULL", "DROP NOT NULL":
		s.Nullable = new(word == "DROP NOT NULL")
	case "TYPE":
		s.Type = new(p.declaredType())
	case "SET DEFAULT":
		s.Default = p.storedExpr()
	case "DROP DEFAULT":
		s.DropDefault = true
	case "SET TAGS":
		return &TagColumn{Pos: pos, Column: s.Column, Set: p.tags()}
	case "UNSET TAGS":
		return &TagColumn{Pos: pos, Column: s.Column, Unset: parenList(p, p.propertyKey)}
	}
	return s
}

// redefinition reads Hive's form, CHANGE COLUMN name name type, if that comes next.
func (p *parser) redefinition(s *AlterColumn) bool {
	if !p.isIdentifier(0) || !p.isIdentifier(1) || slices.Contains([]string{"SET", "UNSET", "DROP", "AFTER"}, p.keyword(0)) {
		return false
	}
	if !strings.EqualFold(p.peek(0).text, s.Column.Last()) {
		if !p.at("TYPE") {
			p.lacks(p.pos(), "a new name in CHANGE COLUMN", "use RENAME COLUMN")
		}
		return false
	}
	p.take()
	s.Type = new(p.declaredType())
	if p.accept("COMMENT") {
		s.Comment = new(p.text())
	}
	s.Placement = p.placement()
	return true
}

func (p *parser) commentOn(pos Pos) Statement {
	s := &Alter{Pos: pos, Object: TableObject}
	onColumn := p.accept("COLUMN")
	if !onColumn {
		s.Object = p.object()
	}
	s.Name = p.name()
	p.expect("IS")
	var comment string
	if !p.accept("NULL") {
		comment = p.text()
	}
	s.Action = (&SetComment{Pos: pos, Comment: comment})
	if !onColumn {
		return s
	}
	last := len(s.Name.Parts) - 1
	if last == 0 {
		p.fail(ErrSyntax, s.Name.Pos, "name the column with its table, as table.column")
	}
	s.Action = &AlterColumn{Pos: pos, Column: Name{Pos: s.Name.Pos, Parts: s.Name.Parts[last:]}, Comment: &comment}
	s.Name.Parts = s.Name.Parts[:last:last]
	return s
}
