package syntax

import "tarn/internal/ground/types"

// FunctionObject is a function written in SQL.
const FunctionObject Object = "FUNCTION"

// The listings of functions.
const (
	ShowFunctions       Listing = "FUNCTIONS"
	ShowUserFunctions   Listing = "USER FUNCTIONS"
	ShowSystemFunctions Listing = "SYSTEM FUNCTIONS"
)

type (
	// CreateFunction is CREATE [OR REPLACE] FUNCTION. Returns is nil if it is left to
	// the body, and Body is an expression's source. A table function returns a struct of its columns.
	CreateFunction struct {
		Pos
		Name                 Name
		Replace, IfNotExists bool
		Temporary, IsTable   bool
		// Defaults has the source of each parameter's default, or "".
		Defaults      []string
		Parameters    []types.Field
		Returns       *types.Type
		Comment, Body string
	}
	// Guard is a function and the columns that it is called on.
	Guard struct {
		Function Name
		Columns  []string
	}
	// SetMask is SET MASK, or with no Mask, DROP MASK. The mask's columns start with Column.
	SetMask struct {
		Pos
		Column Name
		Mask   *Guard
	}
	// SetRowFilter is SET ROW FILTER, or with no Filter, DROP ROW FILTER.
	SetRowFilter struct {
		Pos
		Filter *Guard
	}
)

func (p *parser) createFunction(s *CreateFunction) Statement {
	s.IfNotExists, s.Name = p.ifNotExists(s.Replace), p.name()
	s.Parameters = possiblyEmptyList(p, func() types.Field {
		parameter := types.Field{Name: p.identifier(), Type: p.dataType(), Nullable: true}
		var value string
		if p.accept("DEFAULT") {
			value = p.storedExpr().Text
		}
		s.Defaults = append(s.Defaults, value)
		if p.accept("COMMENT") {
			p.text()
		}
		return parameter
	})
	if s.IsTable = p.accept("RETURNS TABLE"); s.IsTable && p.at("(") {
		s.Returns = new(Stored(types.StructOf(parenList(p, p.structField)...)))
	} else if p.accept("RETURNS") {
		s.Returns = new(p.dataType())
	}
	for {
		if p.accept("COMMENT") {
			s.Comment = p.text()
		} else if p.acceptAny("LANGUAGE SQL", "DETERMINISTIC", "NOT DETERMINISTIC", "CONTAINS SQL", "READS SQL DATA") == "" {
			break
		}
	}
	p.refuse("write the body in SQL, after RETURN", "LANGUAGE PYTHON")
	p.expect("RETURN")
	if s.IsTable || p.at("SELECT") || p.at("WITH") {
		_, query := storedText(p, p.query)
		s.Body = "(" + query + ")"
	} else {
		s.Body = p.storedExpr().Text
	}
	return s
}

func possiblyEmptyList[T any](p *parser, item func() T) []T {
	if p.accept("( )") {
		return nil
	}
	return parenList(p, item)
}

func (p *parser) mask(column string) *Guard {
	mask := &Guard{Function: p.name(), Columns: []string{column}}
	if p.accept("USING COLUMNS") {
		mask.Columns = append(mask.Columns, p.identifiers()...)
	}
	return mask
}

func (p *parser) rowFilter() *Guard {
	filter := &Guard{Function: p.name()}
	p.expect("ON")
	filter.Columns = possiblyEmptyList(p, p.identifier)
	return filter
}
