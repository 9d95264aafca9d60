package syntax

import (
	"regexp"
	"slices"
	"strings"
)

// The listings that only drivers ask for.
const (
	ShowKeys        Listing = "KEYS"
	ShowForeignKeys Listing = "FOREIGN KEYS"
	ShowTypes       Listing = "TYPES"
)

// Search is a SHOW over a whole catalog or over all, by which drivers get their metadata.
type Search struct {
	Pos
	What Listing
	// Catalog is empty for IN ALL CATALOGS.
	Catalog string
	// These are patterns as in Show, and nil if any name will do.
	Schema, Table, Like *string
}

// ExactPattern returns the pattern of SHOW that matches only a name.
func ExactPattern(name string) string {
	// Even after a backslash, a * stands for any text.
	return strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, `\x2a`)
}

// atSearch tells IN CATALOG c from a listing of a schema or table that is called catalog.
func (p *parser) atSearch() bool {
	namesCatalog := p.at("IN CATALOG") && p.isIdentifier(2) && !slices.Contains([]string{"LIKE", "IN", "FROM"}, p.keyword(2))
	return namesCatalog || p.at("IN ALL CATALOGS")
}

func (p *parser) search(pos Pos, what Listing) Statement {
	s := &Search{Pos: pos, What: what}
	if p.expect("IN CATALOG", "IN ALL CATALOGS") == "IN CATALOG" {
		s.Catalog = p.identifier()
	}
	p.clauses(
		clause{"SCHEMA LIKE", func() { s.Schema = new(p.text()) }},
		clause{"IN SCHEMA", func() { s.Schema = new(ExactPattern(p.identifier())) }},
		clause{"TABLE LIKE", func() { s.Table = new(p.text()) }},
		clause{"IN TABLE", func() { s.Table = new(ExactPattern(p.identifier())) }},
		clause{"LIKE", func() { s.Like = new(p.text()) }},
	)
	return s
}
