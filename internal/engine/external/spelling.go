package external

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

const maxPrecision = 38

// spelling says how values are written as text. Its fields are Go's layouts, and
// are empty for ISO 8601.
type spelling struct{ date, timestamp, localTimestamp string }

// ParseValue reads a value of a primitive type from text, with times in ISO 8601.
func ParseValue(text string, t types.Type) (any, bool) { return spelling{}.parse(text, t) }

// parse reads a value of package query.
func (s spelling) parse(text string, t types.Type) (any, bool) {
	switch t.Kind {
	case types.String:
		return text, true
	case types.Binary:
		return []byte(text), true
	}
	text = strings.TrimSpace(text)
	switch t.Kind {
	case types.Boolean:
		yes := strings.EqualFold(text, "true")
		return yes, yes || strings.EqualFold(text, "false")
	case types.Byte, types.Short, types.Integer, types.Long:
		n, err := strconv.ParseInt(text, 10, integerBits(t.Kind))
		return n, err == nil
	case types.Float:
		n, ok := parseFloat(text, 32)
		return float32(n), ok
	case types.Double:
		return parseFloat(text, 64)
	case types.Decimal:
		return parseDecimal(text, t)
	case types.Date:
		at, ok := parseTime(text, s.date)
		return wallClock(at).Truncate(24 * time.Hour), ok
	case types.Timestamp:
		at, ok := parseTime(text, s.timestamp)
		return at.UTC(), ok
	case types.TimestampNTZ:
		at, ok := parseTime(text, s.localTimestamp)
		return wallClock(at), ok
	}
	return nil, false
}

// integerBits returns 0 for a kind that is not an integer.
func integerBits(kind types.Kind) int {
	switch kind {
	case types.Byte:
		return 8
	case types.Short:
		return 16
	case types.Integer:
		return 32
	case types.Long:
		return 64
	}
	return 0
}

// parseFloat turns away the forms that only Go reads, such as 1_000.
func parseFloat(text string, bits int) (float64, bool) {
	n, err := strconv.ParseFloat(text, bits)
	return n, err == nil && !strings.ContainsAny(text, "_xX")
}

func parseDecimal(text string, t types.Type) (any, bool) {
	// Parsing it as a double first turns away exponents that would fill the memory.
	if _, ok := parseFloat(text, 64); !ok || len(text) > 100*maxPrecision {
		return nil, false
	}
	number, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, false
	}
	return toDecimal(number, t)
}

// toDecimal rounds half up, as Spark does.
func toDecimal(number *big.Rat, t types.Type) (result.Decimal, bool) {
	text := number.FloatString(t.Scale)
	whole, _, _ := strings.Cut(strings.TrimLeft(text, "-0"), ".")
	return result.Decimal(text), len(whole) <= t.Precision-t.Scale
}

func parseTime(text, layout string) (time.Time, bool) {
	if layout != "" {
		at, err := time.Parse(layout, text)
		return at, err == nil
	}
	if len(text) <= len(time.DateOnly) {
		return parseTime(text, "2006-1-2")
	}
	text = strings.Replace(text, "T", " ", 1)
	for _, clock := range []string{"15:4:5", "15:4:5Z07:00", "15:4:5Z07", "15:4:5Z0700", "15:4", "15:4Z07:00", "15:4:5 Z07:00", "15:4:5 Z0700", "15:4:5 UTC"} {
		if at, ok := parseTime(text, "2006-1-2 "+clock); ok {
			return at, true
		}
	}
	return time.Time{}, false
}

// wallClock drops a time's zone.
func wallClock(at time.Time) time.Time {
	_, offset := at.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// timeLayout translates one of Spark's datetime patterns. Go's layouts cannot
// quote, so only text that they would not take for a field is allowed.
func timeLayout(pattern string) (string, error) {
	fields := map[string]string{
		"yyyy": "2006", "y": "2006", "M": "1", "MM": "01", "MMM": "Jan", "MMMM": "January", "d": "2", "dd": "02",
		"H": "15", "HH": "15", "h": "3", "hh": "03", "m": "4", "mm": "04", "s": "5", "ss": "05", "a": "PM",
		"X": "Z07", "XX": "Z0700", "XXX": "Z07:00", "Z": "-0700", "'T'": "T", "'Z'": "Z",
	}
	var layout strings.Builder
	for _, part := range regexp.MustCompile(`(?s)[.,]S+|'.*?'|y+|M+|d+|H+|h+|m+|s+|X+|Z+|.`).FindAllString(pattern, -1) {
		switch field, known := fields[part]; {
		case known:
			layout.WriteString(field)
		case len(part) > 1 && strings.ContainsAny(part[:1], ".,"):
			layout.WriteString(part[:1] + "999999999")
		case len(part) == 1 && strings.Contains(" -/:.,", part):
			layout.WriteString(part)
		default:
			return "", fmt.Errorf("%q is not supported, so use a pattern such as dd/MM/yyyy HH:mm:ss.SSS, or read the column as STRING", part)
		}
	}
	return layout.String(), nil
}

// widen returns the narrowest type that holds both a type and the value of a text.
func (s spelling) widen(t types.Type, text string) types.Type {
	if t.Kind == types.String {
		return t
	}
	t, _ = merge(t, s.guess(strings.TrimSpace(text)), orString)
	return t
}

func (s spelling) guess(text string) types.Type {
	if t, ok := guessNumber(text); ok {
		return t
	}
	if _, ok := parseTime(text, s.date); ok && (s.date != "" || len(text) <= len(time.DateOnly)) {
		return types.Of(types.Date)
	}
	for _, kind := range []types.Kind{types.Timestamp, types.Boolean} {
		if _, ok := s.parse(text, types.Of(kind)); ok {
			return types.Of(kind)
		}
	}
	return types.Of(types.String)
}

func guessNumber(text string) (types.Type, bool) {
	if _, ok := parseFloat(text, 64); !ok {
		return types.Type{}, false
	}
	if strings.TrimLeft(text, "+-0123456789") != "" {
		return types.Of(types.Double), true
	}
	switch n, err := strconv.ParseInt(text, 10, 64); {
	case err == nil && n == int64(int32(n)):
		return types.Of(types.Integer), true
	case err == nil:
		return types.Of(types.Long), true
	}
	if digits := len(strings.TrimLeft(text, "+-0")); digits <= maxPrecision {
		return types.DecimalOf(digits, 0), true
	}
	return types.Of(types.Double), true
}
