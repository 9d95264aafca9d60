package bind

import (
	"slices"
	"strings"

	"tarn/internal/formats/table"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

// Spark pads the shorter side when it compares a CHAR column with a constant or with
// another CHAR column, and in no other comparison. Tarn gets the same answer without
// relying on the stored padding, which other writers leave out.

// declaredChars returns the declared type of a column that is or holds a CHAR.
func declaredChars(f types.Field) *types.Type {
	text := f.Metadata.Text(syntax.DeclaredTypeKey)
	if !strings.Contains(strings.ReplaceAll(text, "varchar(", ""), "char(") {
		return nil
	}
	return new(must(syntax.ParseType(text)))
}

func isChar(t types.Type) bool {
	_, padded, _ := syntax.TextLimit(t)
	return padded
}

func (x Expr) isChar() bool { return x.chars != nil && isChar(*x.chars) }

// padsTo reports whether x is a CHAR column and the values are constant strings.
func (x Expr) padsTo(values ...Expr) bool {
	return x.isChar() && !slices.ContainsFunc(values, func(v Expr) bool { return v.uses != 0 || v.Type.Kind != types.String })
}

func unpadded(x Expr) Expr {
	if x.literal && !x.isNull() {
		return x.becomes(literal(strings.TrimRight(x.text, " "), stringType))
	}
	return x.becomes(computed(stringType, "rtrim($1, ' ')", x))
}

// alignChars returns the operands of a comparison, and if they changed, what equality
// says of a scan.
func alignChars(op string, left, right Expr) (Expr, Expr, *test) {
	var equal *test
	switch {
	case left.padsTo(right):
		equal = paddedTest(left, right)
	case right.padsTo(left):
		equal = paddedTest(right, left)
	case left.chars == nil || right.chars == nil:
		return left, right, nil
	case !left.isChar() || !right.isChar():
		return trimSharedChars(left, right), trimSharedChars(right, left), nil
	}
	if op == "=" || op == "<=>" {
		return unpadded(left), unpadded(right), equal
	}
	const padded template = "rpad($1, CAST(greatest(length($1), length($2)) AS INTEGER), ' ')"
	return computed(stringType, padded, left, right), computed(stringType, padded, right, left), nil
}

// paddedTest holds for the stored values that are one of the given, with any padding.
func paddedTest(column Expr, values ...Expr) *test {
	return (&test{op: table.Or, operands: slice.Map(values, func(v Expr) *test {
		least := unpadded(v)
		beyond := computed(stringType, "($1 || '!')", least)
		if least.literal {
			beyond = literal(least.text+"!", stringType)
		}
		return &test{op: table.And, operands: []*test{columnTest(table.GreaterOrEqual, column, least), columnTest(table.Less, column, beyond)}}
	})}).inexact()
}

// trimSharedChars trims the parts of a nested value that are CHAR in the other too.
func trimSharedChars(x, other Expr) Expr {
	var trim func(sql string, t, own, others types.Type) string
	trim = func(sql string, t, own, others types.Type) string {
		switch {
		case isChar(own) && isChar(others):
			return "rtrim(" + sql + ", ' ')"
		case own.Kind != t.Kind || others.Kind != t.Kind:
		case t.Kind == types.Array:
			return elementwise(sql, func(e string) string { return trim(e, *t.Element, *own.Element, *others.Element) })
		case t.Kind == types.Struct && len(own.Fields) == len(t.Fields) && len(others.Fields) == len(t.Fields):
			return once(sql, func(s string) string {
				return unlessNull(s, pack(t, func(i int) string {
					return trim(fieldOf(s, t, i), t.Fields[i].Type, own.Fields[i].Type, others.Fields[i].Type)
				}))
			})
		}
		return sql
	}
	return x.becomes(Expr{SQL: trim(x.SQL, x.Type, *x.chars, *other.chars), Type: x.Type, Nullable: x.Nullable})
}
