package syntax

import (
	"maps"
	"slices"
	"strings"

	"tarn/internal/ground/slice"
)

// CopyInto is COPY INTO. Items is the select list over the files, or nil for all their columns.
type CopyInto struct {
	Pos
	Table                      Name
	Columns                    []string
	ByPosition                 bool
	Items                      []Expr
	Path, Format, Pattern      string
	Files                      []string
	FormatOptions, CopyOptions []Property
}

func (p *parser) copyInto(pos Pos) Statement {
	s := &CopyInto{Pos: pos, Table: p.name(), ByPosition: p.accept("BY POSITION")}
	if !s.ByPosition && p.at("(") {
		s.Columns = p.identifiers()
	}
	p.expect("FROM")
	selects := p.accept("( SELECT")
	if selects {
		s.Items = commaList(p, p.aliased)
		p.expect("FROM")
	}
	s.Path = p.location()
	p.refuse("give the path an external location with a storage credential", "WITH")
	if selects {
		p.expect(")")
	}
	p.expect("FILEFORMAT")
	p.expect("=")
	s.Format = strings.ToUpper(p.nameOrString().Last())
	p.refuse("to see the rows without loading them, query read_files", "VALIDATE")
	given := p.clauses(
		clause{"FILES =", func() { s.Files = parenList(p, p.text) }},
		clause{"PATTERN =", func() { s.Pattern = p.location() }},
		clause{"FORMAT_OPTIONS", func() { s.FormatOptions = p.properties() }},
		clause{"COPY_OPTIONS", func() { s.CopyOptions = p.properties() }},
	)
	p.notBoth(given, "FILES =", "PATTERN =")
	return s
}

// viewOfFiles reads USING format OPTIONS (...), as the query of read_files that it stands for.
func (p *parser) viewOfFiles(s *CreateView) Statement {
	format := strings.ToLower(p.identifier())
	p.expect("OPTIONS")
	// These defaults are Spark's, which read_files does not have.
	options := map[string]string{"format": format}
	if format == "csv" {
		options["header"], options["inferschema"] = "false", "false"
	}
	for _, option := range p.properties() {
		options[strings.ToLower(option.Key)] = option.Value
	}
	if len(s.Columns) > 0 {
		options["schema"] = strings.Join(slice.Map(s.Columns, func(c ColumnDef) string { return QuoteName(c.Field.Name) + " " + TypeSQL(c.Field.Type) }), ", ")
	}
	path := options["path"]
	if path == "" || !s.Temporary {
		p.fail(ErrSyntax, s.Pos, "only a TEMPORARY VIEW takes USING, and it needs the option path")
	}
	delete(options, "path")
	arguments := []string{QuoteString(path)}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		arguments = append(arguments, Backticked(name)+" => "+QuoteString(options[name]))
	}
	s.Columns, s.Text = nil, "SELECT * FROM read_files("+strings.Join(arguments, ", ")+")"
	if format == "delta" && len(options) == 1 {
		s.Text = "SELECT * FROM delta." + Backticked(path)
	}
	var err error
	if s.Query, err = ParseQuery(s.Text); err != nil {
		panic(parseFailure{err})
	}
	return s
}
