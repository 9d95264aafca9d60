package bind

import (
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// Variable is the value of one of a session's variables.
type Variable struct {
	// Type is SQL, and Text is the value as a cast to STRING gives it, or nil for NULL.
	Type string
	Text *string
}

// VariableName returns the key of a variable, which may be written session.name or system.session.name.
func VariableName(name syntax.Name) (key string, ok bool) {
	return strings.ToLower(name.Last()), qualifies([]string{"system", "session"}, name.Parts[:len(name.Parts)-1])
}

func (s *scope) variable(name syntax.Name) (Expr, bool) {
	key, ok := VariableName(name)
	routines, hasVariables := s.session.Resolver.(Routines)
	if !ok || !hasVariables {
		return Expr{}, false
	}
	v, isDeclared := routines.Variable(key, s.namespace)
	if !isDeclared {
		return Expr{}, false
	}
	t := must(syntax.ParseType(v.Type))
	x := null(t)
	if v.Text != nil {
		x = literal(*v.Text, t)
	}
	x.traits = traits{id: mix(0, "session "+key), uses: usesSession}
	return x, true
}

// Texts binds a query whose columns go into variables. Its SQL gives their texts, and its fields
// have their types. A wanted type that has no kind is left to the column.
func (b *Binder) Texts(q *syntax.Query, wanted []types.Type) (Query, error) {
	return catch(func() Query {
		bound := b.root().query(q)
		if len(bound.columns) != len(wanted) {
			fail(errAliasCount, q.Pos, "the query has %d columns for %d variables; give it one for each", len(bound.columns), len(wanted))
		}
		var fields []types.Field
		texts := b.project(bound, func(i int, x Expr) Expr {
			if wanted[i].Kind != "" {
				x = cast(x, wanted[i])
			}
			if t := x.Type; !isNumeric(t) && !isDatetime(t) && !slices.Contains([]types.Kind{types.String, types.Boolean, types.Void}, t.Kind) {
				fail(fault.ErrUnsupported, q.Pos, "a variable or argument of the type %s is not supported; keep it as a STRING, or in a temporary view", t)
			}
			fields = append(fields, types.Field{Type: x.Type})
			return cast(x, stringType)
		})
		return Query{SQL: texts.sql, Fields: fields}
	})
}
