package ingest

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"tarn/internal/engine/external"
	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

// scalar reads the text of a JSON value of some kind as a primitive type. It loses
// nothing but a float's last digits, and those of a time after its microseconds.
func scalar(kind jsontext.Kind, text string, t types.Type) (any, bool) {
	switch t.Kind {
	case types.Boolean:
		return text == "true", text == "true" || text == "false"
	case types.Byte:
		return integer(text, 8)
	case types.Short:
		return integer(text, 16)
	case types.Integer:
		return integer(text, 32)
	case types.Long:
		return integer(text, 64)
	case types.Decimal:
		return decimal(text, t.Precision, t.Scale)
	case types.Float, types.Double:
		return external.ParseValue(text, t)
	}
	if kind != '"' {
		return nil, false
	}
	switch t.Kind {
	case types.String:
		return text, true
	case types.Binary:
		value, err := base64.StdEncoding.DecodeString(text)
		return value, err == nil
	case types.Date, types.Timestamp, types.TimestampNTZ:
		return moment(text, t)
	}
	return nil, false
}

// advice says how to write a value of a type.
func advice(t types.Type) string {
	switch t.Kind {
	case types.Boolean:
		return "true or false"
	case types.Byte, types.Short, types.Integer, types.Long:
		return "a whole number within its range"
	case types.Decimal:
		return "a number with no more digits than it holds"
	case types.Float, types.Double:
		return "a number within its range"
	case types.String:
		return "a string"
	case types.Binary:
		return "a string in base64"
	case types.Date:
		return `a string such as "2027-01-31"`
	case types.Timestamp, types.TimestampNTZ:
		return `a string such as "2027-01-31T09:30:00"`
	case types.Array:
		return "an array"
	case types.Struct, types.Map:
		return "an object"
	}
	return "null"
}

func integer(text string, bits int) (any, bool) {
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil { // 1.0 and 1e3 are whole too.
		whole, _ := decimal(text, 19, 0)
		n, err = strconv.ParseInt(string(whole), 10, bits)
	}
	return n, err == nil
}

// decimal refuses a number that it would have to round.
func decimal(text string, precision, scale int) (result.Decimal, bool) {
	var exponent int64
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(text[i+1:], 10, 16); err != nil {
			return "", false
		}
		text = text[:i]
	}
	unsigned := strings.TrimPrefix(text, "-")
	sign := text[:len(text)-len(unsigned)]
	whole, fraction, _ := strings.Cut(unsigned, ".")
	written := whole + fraction
	if written == "" || strings.ContainsFunc(written, func(r rune) bool { return r < '0' || r > '9' }) {
		return "", false
	}
	// The number is digits, followed by so many zeros, in units of the scale.
	digits := strings.TrimRight(written, "0")
	zeros := len(written) - len(digits) - len(fraction) + int(exponent) + scale
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		sign, zeros = "", 0
	}
	if zeros < 0 || len(digits)+zeros > precision {
		return "", false
	}
	return result.NewDecimal(sign+digits+strings.Repeat("0", zeros), scale), true
}

func moment(text string, t types.Type) (any, bool) {
	var at time.Time
	var ok bool
	if t.Kind == types.Timestamp { // The usual spelling has a quick parser.
		parsed, err := time.Parse(time.RFC3339, text)
		at, ok = parsed.UTC(), err == nil
	}
	if !ok && (t.Kind != types.Date || len(text) <= len(time.DateOnly)) {
		var value any
		value, ok = external.ParseValue(text, t)
		at, _ = value.(time.Time)
	}
	return at, ok && at.Year() >= 1 && at.Year() <= 9999
}
