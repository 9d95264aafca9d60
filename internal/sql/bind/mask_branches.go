package bind

import (
	"slices"
	"strconv"
	"strings"

	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// A write fails where a mask hides a value, so whether it does must not depend on any masked
// value. It is not enough that what is shown equals what is stored: under a mask that shows
// everyone 0, success would tell whose value is 0. The function must take a branch that
// returns the value, and must do so however the tests that it makes of masked values come out.

// showsValue returns the SQL of that condition.
func (b *Binder) showsValue(mask Guard, columns []column, pos syntax.Pos) string {
	stored := columns[columnNamed(columns, mask.Columns[0])]
	analysed := analyse(*mask.Function, func(body *scope) maskBody {
		return maskBody{scope: body, value: body.columns[0].SQL, stored: stored.Type}
	})
	return b.guard(Guard{Function: analysed, Columns: mask.Columns}, columns, pos).SQL
}

// analyse returns a function that tells whether f returns the masked value.
func analyse(f Function, within func(*scope) maskBody) *Function {
	f.Returns = booleanType
	f.bindBody = func(s *scope, body syntax.Expr) Expr {
		return Expr{SQL: within(s).returnsValue(body), Type: booleanType}
	}
	return &f
}

// maskBody is the body of a mask's function, or of one that it calls.
type maskBody struct {
	*scope
	// value is the SQL of the masked value, and stored its column's type.
	value  string
	stored types.Type
}

func (m maskBody) returnsValue(result syntax.Expr) string {
	switch n := result.(type) {
	case nil:
		return "false"
	case *syntax.Cast:
		if keepsValues(m.stored, n.Type) {
			return m.returnsValue(n.X)
		}
	case *syntax.Case:
		return m.caseReturnsValue(n)
	case *syntax.Aliased:
		return m.returnsValue(n.X)
	case *syntax.Subquery:
		return m.returnsValue(onlyItem(n.Query))
	case *syntax.Call:
		if (n.Name == "if" || n.Name == "iff") && len(n.Args) == 3 {
			return m.caseReturnsValue(&syntax.Case{Whens: []syntax.When{{If: n.Args[0], Then: n.Args[1]}}, Else: n.Args[2]})
		}
		if !IsBuiltin(n.Name) {
			return m.callReturnsValue(n)
		}
	}
	return strconv.FormatBool(m.isValue(result))
}

// onlyItem returns the x of a query that is just SELECT x, and nil of any other.
func onlyItem(q *syntax.Query) syntax.Expr {
	s, ok := q.Body.(*syntax.Select)
	if !ok || q.With != nil || q.Limit != nil || q.Offset != nil {
		return nil
	}
	if s.From != nil || s.Where != nil || s.Having != nil || s.Qualify != nil {
		return nil
	}
	return s.Items[0]
}

func (m maskBody) isValue(node syntax.Expr) bool { return m.bind(node).SQL == m.value }

// caseReturnsValue holds if every branch that may be taken returns the value.
func (m maskBody) caseReturnsValue(n *syntax.Case) string {
	rest := m.returnsValue(n.Else)
	for _, when := range slices.Backward(n.Whens) {
		test := when.If
		if n.Operand != nil {
			test = &syntax.Binary{Pos: n.Pos, Op: "=", Left: n.Operand, Right: when.If}
		}
		then := m.returnsValue(when.Then)
		if isNull, ok := test.(*syntax.IsNull); ok && !isNull.Not && m.isValue(isNull.X) && m.bind(when.Then).isNull() {
			then = "true" // WHEN v IS NULL THEN NULL
		}
		mayBeTaken, mustBeTaken := m.assuming(test, true), m.assuming(test, false)
		rest = "(CASE WHEN " + mayBeTaken + " THEN " + then + " ELSE true END AND CASE WHEN " + mustBeTaken + " THEN true ELSE " + rest + " END)"
	}
	return rest
}

// callReturnsValue follows the value into another function written in SQL.
func (m maskBody) callReturnsValue(n *syntax.Call) string {
	f := m.sqlFunction(n)
	if f == nil || !keepsValues(m.stored, f.Returns) {
		return "false"
	}
	args := make([]Expr, len(f.Parameters))
	for i, arg := range f.arguments(n) {
		args[i] = cast(m.bind(arg), f.Parameters[i].Type)
	}
	analysed := analyse(*f, func(body *scope) maskBody { return maskBody{scope: body, value: m.value, stored: m.stored} })
	return m.inline(analysed, args, n.Pos).SQL
}

// assuming returns the SQL of a condition whose tests of masked values all go for it, or all against it.
func (m maskBody) assuming(condition syntax.Expr, outcome bool) string {
	if n, ok := condition.(*syntax.Logical); ok {
		terms := slice.Map(n.Terms, func(term syntax.Expr) string { return m.assuming(term, outcome) })
		return "(" + strings.Join(terms, " "+n.Op+" ") + ")"
	}
	if n, ok := condition.(*syntax.Unary); ok && n.Op == "NOT" {
		return "(NOT " + m.assuming(n.X, !outcome) + ")"
	}
	x := m.bind(condition)
	if x.readsMasked() {
		return strconv.FormatBool(outcome)
	}
	return boolean(x).SQL
}

// keepsValues reports whether a cast is no way to hide a value, as one that drops a fraction is.
func keepsValues(from, to types.Type) bool {
	return sameType(from, to) || lossless(from, to) || to.Kind == types.String || to.Kind == types.Double && isNumeric(from)
}
