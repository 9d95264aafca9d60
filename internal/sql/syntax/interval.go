package syntax

import (
	"math/big"
	"slices"
	"strings"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// Unit is a field of an interval type.
type Unit int

// The units, from the largest.
const (
	Year Unit = iota
	Month
	Day
	Hour
	Minute
	Second
)

var unitNames = [...]string{"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}

func (u Unit) String() string { return unitNames[u] }

// Size is the unit in months, up to Month, and otherwise in microseconds.
func (u Unit) Size() int64 { return [...]int64{12, 1, 86400e6, 3600e6, 60e6, 1e6}[u] }

// IntervalOf returns an interval type. Its kind is Spark's name for it.
func IntervalOf(from, to Unit) types.Type {
	name := "interval " + from.String()
	if to != from {
		name += " to " + to.String()
	}
	return types.Of(types.Kind(strings.ToLower(name)))
}

// IntervalUnits is the inverse of IntervalOf.
func IntervalUnits(t types.Type) (from, to Unit, ok bool) {
	units, ok := strings.CutPrefix(string(t.Kind), "interval ")
	if !ok {
		return 0, 0, false
	}
	words := strings.Fields(strings.ToUpper(units))
	from, _, _ = lookUpUnit(words[0])
	to, _, ok = lookUpUnit(words[len(words)-1])
	return from, to, ok
}

func lookUpUnit(word string) (field Unit, size int64, ok bool) {
	switch word = strings.TrimSuffix(word, "S"); word {
	case "WEEK":
		return Day, 7 * Day.Size(), true
	case "MILLISECOND":
		return Second, 1000, true
	case "MICROSECOND":
		return Second, 1, true
	}
	if i := slices.Index(unitNames[:], word); i >= 0 {
		return Unit(i), Unit(i).Size(), true
	}
	return 0, 0, false
}

func (p *parser) unit() (field Unit, size int64) {
	field, size, ok := lookUpUnit(p.keyword(0))
	if !ok {
		p.expected("a unit of time, such as DAY")
	}
	p.take()
	return field, size
}

func (p *parser) unitRange() (from, to Unit) {
	pos := p.pos()
	from, _ = p.unit()
	if !p.accept("TO") {
		return from, from
	}
	if to, _ = p.unit(); to <= from || from <= Month != (to <= Month) {
		p.fail(ErrInterval, pos, "there is no interval from %s to %s; use YEAR TO MONTH, or units from DAY down to SECOND", from, to)
	}
	return from, to
}

// atAmount reports whether a signed number or string comes next, and where it ends.
func (p *parser) atAmount(n int) (next int, ok bool) {
	if sign := p.keyword(n); sign == "-" || sign == "+" {
		n++
	}
	kind := p.peek(n).kind
	return n + 1, kind == numberToken || kind == stringToken
}

func (p *parser) atAmountAndUnit(n int) bool {
	next, ok := p.atAmount(n)
	if !ok {
		return false
	}
	_, _, ok = lookUpUnit(p.keyword(next))
	return ok
}

// interval reads what follows INTERVAL.
func (p *parser) interval(pos Pos) *Literal {
	if !p.atAmountAndUnit(0) {
		text := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(p.text())), "INTERVAL ")
		literal, err := parse(Whole(text), nil, func(p *parser) *Literal { return p.amounts(pos) })
		if err != nil {
			p.fail(ErrLiteral, pos, "%.80q is not an interval; write one such as INTERVAL '1 day 2 hours', and keep months apart from days", text)
		}
		return literal
	}
	return p.amounts(pos)
}

func (p *parser) amounts(pos Pos) *Literal {
	total, from, to := new(big.Int), Second, Year
	for first := true; first || p.atAmountAndUnit(0); first = false {
		negative := p.acceptAny("-", "+") == "-"
		text := p.take().text
		var amount int64
		var ok bool
		if p.keyword(1) == "TO" && first {
			from, to = p.unitRange()
			amount, ok = IntervalValue(text, from, to)
		} else {
			field, size := p.unit()
			from, to = min(from, field), max(to, field)
			amount, ok = scaled(strings.TrimSpace(text), size)
		}
		if negative {
			amount = -amount
		}
		total.Add(total, big.NewInt(amount))
		if !ok || !total.IsInt64() || to <= Month && total.BitLen() > 31 {
			p.fail(ErrInterval, pos, "%.80q is malformed or out of range for this interval", text)
		}
	}
	if from <= Month && to > Month {
		p.fail(fault.ErrUnsupported, pos, "an interval cannot mix years or months with smaller units; add two intervals in turn")
	}
	return &Literal{Pos: pos, Type: IntervalOf(from, to), Text: total.String()}
}

// scaled multiplies a number by a unit's size. Only seconds have a fraction.
func scaled(number string, size int64) (int64, bool) {
	if len(number) > 40 || strings.Trim(number, "+-.0123456789") != "" || size != Second.Size() && strings.Contains(number, ".") {
		return 0, false
	}
	amount, ok := new(big.Rat).SetString(number)
	if !ok {
		return 0, false
	}
	amount.Mul(amount, big.NewRat(size, 1))
	product := new(big.Int).Quo(amount.Num(), amount.Denom())
	return product.Int64(), product.IsInt64()
}

// IntervalValue reads text such as -1 02:03:04.5 as months or microseconds.
func IntervalValue(text string, from, to Unit) (int64, bool) {
	text, negative := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(text), "+"), "-")
	var total int64
	for u := from; u <= to; u++ {
		part := text
		if u < to {
			part, text, _ = strings.Cut(text, [...]string{"-", "", " ", ":", ":"}[u])
		}
		amount, ok := scaled(part, u.Size())
		if total += amount; !ok || amount < 0 || total < 0 || u > from && amount >= (u-1).Size() {
			return 0, false
		}
	}
	if negative {
		total = -total
	}
	return total, true
}
