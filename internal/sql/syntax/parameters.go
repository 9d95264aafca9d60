package syntax

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// Parameter is the value of a :name marker or, if it has no name, of a ?.
type Parameter struct {
	Name string
	// Ordinal puts the values for ? in order. Those with the same one stay as they were given.
	Ordinal int
	Value   *string // nil is NULL
	Type    string  // as SQL; STRING if empty
	// Elements are those of the type ARRAY, or the keys and values in turn of the type MAP.
	Elements []Parameter
}

// Parameters returns values by their markers, as Source.Parse takes them.
func Parameters(given []Parameter) (map[string]Parameter, error) {
	given = slices.SortedStableFunc(slices.Values(given), func(a, b Parameter) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
	byMarker := map[string]Parameter{}
	for i, p := range given {
		if (p.Name == "") != (given[0].Name == "") {
			return nil, fault.ErrInvalid.New("some parameters have a name and some have none; use either :name or ? throughout")
		}
		marker := cmp.Or(p.Name, unnamedMarker(i+1))
		if _, repeated := byMarker[marker]; repeated {
			return nil, fault.ErrInvalid.New("the parameter name %.100q is repeated; name each parameter once", p.Name)
		}
		byMarker[marker] = p
	}
	return byMarker, nil
}

// unnamedMarker stands for the nth ? of a statement.
func unnamedMarker(n int) string { return "?" + strconv.Itoa(n) }

func (p *parser) atParameter() bool { return p.at(":") || p.at("?") }

func (p *parser) parameter() Expr {
	start := p.take()
	var marker, spelled string
	if start.text == "?" {
		p.unnamed++
		marker, spelled = unnamedMarker(p.unnamed), fmt.Sprintf("? (number %d)", p.unnamed)
	} else {
		marker = p.identifier()
		spelled = ":" + marker
	}
	given, ok := p.parameters[marker]
	if !ok {
		p.fail(ErrUnboundParameter, start.Pos, "the parameter %s has no value; pass one, or write a literal", spelled)
	}
	p.markers++
	return p.parameterValue(start.Pos, spelled, given)
}

func (p *parser) parameterValue(pos Pos, spelled string, given Parameter) Expr {
	if name := strings.ToLower(given.Type); name == "array" || name == "map" {
		return call(pos, name, slice.Map(given.Elements, func(e Parameter) Expr { return p.parameterValue(pos, spelled, e) })...)
	}
	declared, err := given.dataType()
	if err != nil {
		p.fail(ErrDataType, pos, "the parameter %s has the unknown type %.100q; use a type such as INT or DATE", spelled, given.Type)
	}
	value := &Literal{Pos: pos, Type: types.Of(types.Void)}
	if given.Value != nil {
		value = stringLiteral(pos, *given.Value)
	}
	if declared.Kind == value.Type.Kind {
		return value
	}
	return &Cast{Pos: pos, X: value, Type: declared}
}

// dataType also takes the bare names that drivers send for types which have a size.
func (p Parameter) dataType() (types.Type, error) {
	switch strings.ToUpper(p.Type) {
	case "", "CHAR", "VARCHAR":
		return types.Of(types.String), nil
	case "NULL":
		return types.Of(types.Void), nil
	case "DECIMAL":
		// In SQL this has no fraction, so the value would be rounded.
		number, _ := ParseExpr(*cmp.Or(p.Value, new("")) + "BD")
		if literal, ok := number.(*Literal); ok && literal.Type.Kind == types.Decimal {
			return literal.Type, nil
		}
	}
	declared, err := ParseType(p.Type)
	return Stored(declared), err
}
