package syntax

import "strings"

// Set is SET of one of Spark's settings, or SET TIME ZONE.
type Set struct {
	Pos
	Key, Value string
}

// Refresh is REFRESH TABLE.
type Refresh struct {
	Pos
	Table Name
}

// TimeZoneKey is the setting that SET TIME ZONE sets.
const TimeZoneKey = "spark.sql.session.timeZone"

func (p *parser) set(pos Pos) Statement {
	if p.accept("TIME ZONE") {
		return &Set{Pos: pos, Key: TimeZoneKey, Value: p.settingValue()}
	}
	if !p.isIdentifier(0) {
		p.lacks(pos, "listing settings with SET", "docs/sql.md lists those that Tarn takes")
	}
	s := &Set{Pos: pos, Key: strings.Join(p.name().Parts, ".")}
	if strings.EqualFold(s.Key, "spark.databricks.clusterUsageTags.sparkVersion") {
		p.lacks(pos, "asking for a cluster's runtime", "connect with the HTTP path of a warehouse, /sql/1.0/warehouses/tarn")
	}
	if !p.accept("=") {
		p.lacks(pos, "this form of SET", "write SET name = value")
	}
	s.Value = p.settingValue()
	return s
}

// settingValue reads the rest of the statement, which needs no quotes.
func (p *parser) settingValue() string {
	if p.atString() {
		return p.text()
	}
	var value strings.Builder
	for !p.at(";") && p.peek(0).kind != endToken && p.peek(0).kind != unclosedToken {
		value.WriteString(p.spelling(p.take()))
	}
	if value.Len() == 0 {
		p.expected("a value")
	}
	return value.String()
}

func (p *parser) refresh(pos Pos) Statement {
	p.refuse(insteadOfPipeline, "MATERIALIZED VIEW", "STREAMING TABLE")
	p.accept("TABLE")
	return &Refresh{Pos: pos, Table: p.name()}
}
