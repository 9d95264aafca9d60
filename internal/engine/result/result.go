// Package result holds the values of which rows are made, and spells them as text, JSON and CSV.
package result

import "strings"

// A value is nil, or by its type:
//
//	boolean              bool
//	all integers         int64
//	float, double        float32, float64
//	decimal              Decimal
//	string, interval     string
//	binary               []byte
//	date, timestamps     time.Time in UTC
//	variant              Variant
//	array                []any
//	struct               []any, by position
//	map                  []Entry
type (
	// Decimal is the exact text of a decimal, with all the digits of its scale.
	Decimal string
	// Variant is the JSON of a variant.
	Variant string
	// Entry is one pair of a map.
	Entry struct{ Key, Value any }
)

// NewDecimal returns a whole number of units of a scale, such as -5 hundredths, as a Decimal.
func NewDecimal(unscaled string, scale int) Decimal {
	digits := strings.TrimPrefix(unscaled, "-")
	sign := unscaled[:len(unscaled)-len(digits)]
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	if scale == 0 {
		return Decimal(sign + digits)
	}
	point := len(digits) - scale
	return Decimal(sign + digits[:point] + "." + digits[point:])
}
