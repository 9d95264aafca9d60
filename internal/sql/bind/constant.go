package bind

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

const timestampLayout = "2006-01-02 15:04:05.999999"

// literal returns a constant whose text is in the form that a cast to STRING gives.
func literal(text string, t types.Type) Expr {
	x := Expr{Type: t, literal: true, text: text}
	if t.Kind == types.Binary {
		x.SQL = ducksql.Blob([]byte(text))
	} else {
		x.SQL = ducksql.Literal(x.duckText(), t)
	}
	return x
}

func (x Expr) duckText() string {
	if x.Type.Kind == types.Timestamp {
		return x.text + "+00"
	}
	return x.text
}

func null(t types.Type) Expr {
	return Expr{SQL: as("NULL", t), Type: t, Nullable: true, literal: true, null: true}
}

func (x Expr) isNull() bool { return x.null }

func intLiteral(n int) Expr { return literal(strconv.Itoa(n), intType) }

func timeLiteral(at time.Time, t types.Type) Expr {
	if t.Kind == types.Date {
		return literal(at.UTC().Format(time.DateOnly), t)
	}
	return literal(at.UTC().Format(timestampLayout), t)
}

func bindLiteral(n *syntax.Literal) Expr {
	if n.Type.Kind == types.Void {
		return null(voidType)
	}
	if !isDatetime(n.Type) {
		return literal(n.Text, n.Type)
	}
	text := literal(n.Text, stringType)
	if x, ok := foldCast(text, n.Type); ok {
		return x
	}
	parsed, _, _ := primitiveCast(stringType, n.Type)
	return Expr{SQL: orRaise(parsed, syntax.ErrLiteral, "is not a valid "+n.Type.String()).fill(text.SQL), Type: n.Type}
}

// parseTime reads the usual forms of a date or time. The rest are left to DuckDB.
func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339, "2006-01-02T15:04:05"} {
		if at, err := time.Parse(layout, text); err == nil && at.Year() > 1 && at.Year() < 9999 && !strings.Contains(text, ",") {
			return at.UTC(), true
		}
	}
	return time.Time{}, false
}

// foldCast casts a literal where that is simple and certain to succeed.
func foldCast(x Expr, to types.Type) (Expr, bool) {
	exact := isIntegral(x.Type) || x.Type.Kind == types.Decimal
	fromText := x.Type.Kind == types.String
	switch {
	case !x.literal:
	case x.isNull():
		return null(to), true
	case isIntegral(to) && (exact || fromText):
		if n, err := strconv.ParseInt(x.text, 10, bitWidth(to)); err == nil {
			return literal(strconv.FormatInt(n, 10), to), true
		}
	case to.Kind == types.Decimal && exact:
		whole, fraction, _ := strings.Cut(x.text, ".")
		if len(fraction) <= to.Scale && len(strings.TrimLeft(whole, "-0")) <= to.Precision-to.Scale {
			return literal(strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", to.Scale-len(fraction)), "."), to), true
		}
	case isFloating(to) && exact, to.Kind == types.String && exact:
		return literal(x.text, to), true
	case isDatetime(to) && (fromText || isDatetime(x.Type)):
		zoned := len(x.text) > len(time.DateTime) && strings.ContainsAny(x.text[len(time.DateTime):], "+-")
		if at, ok := parseTime(x.text); ok && (!zoned || to.Kind == types.Timestamp) {
			return timeLiteral(at, to), true
		}
	}
	return x, false
}

// fold evaluates a constant of a primitive type to a literal.
func (b *Binder) fold(x Expr) Expr {
	if x.literal {
		return x
	}
	if x.uses&^usesSession != 0 || isNested(x.Type) {
		fail(ErrTypeMismatch.Sub("NON_FOLDABLE_INPUT"), x.pos, "a constant is needed here; write a literal or pass a parameter")
	}
	plain := x
	plain.Type = x.Type.Physical()
	text := must(b.session.Evaluate(b.ctx, "SELECT "+cast(plain, stringType).SQL))
	if text == nil {
		return x.becomes(null(x.Type))
	}
	return x.becomes(literal(*text, x.Type))
}

// value evaluates a constant to the Go type that a table.Predicate holds.
func (b *Binder) value(x Expr) any {
	switch x = b.fold(x); {
	case x.isNull():
		return nil
	case x.Type.Kind == types.Boolean:
		return x.text == "true"
	case isIntegral(x.Type) || x.Type.IsInterval():
		return must(strconv.ParseInt(x.text, 10, 64))
	case x.Type.Kind == types.Float:
		return must(strconv.ParseFloat(x.text, 32))
	case x.Type.Kind == types.Double:
		return must(strconv.ParseFloat(x.text, 64))
	case x.Type.Kind == types.Decimal:
		exact, _ := new(big.Rat).SetString(x.text)
		return exact
	case isDatetime(x.Type):
		at, ok := parseTime(x.text)
		if !ok {
			unsupported(x.pos, "the time %s as a constant", x.text)
		}
		return at
	}
	return x.text
}
