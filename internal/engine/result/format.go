package result

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"tarn/internal/ground/types"
)

// AppendText appends a value as people read it. Binary is in base64, and nested
// values are JSON.
func AppendText(to []byte, value any, t types.Type) []byte {
	switch v := value.(type) {
	case nil:
		return append(to, "NULL"...)
	case string:
		return append(to, v...)
	case Decimal:
		return append(to, v...)
	case Variant:
		return append(to, v...)
	case bool:
		return strconv.AppendBool(to, v)
	case int64:
		return strconv.AppendInt(to, v, 10)
	case float32:
		return appendFloat(to, float64(v), 32)
	case float64:
		return appendFloat(to, v, 64)
	case []byte:
		return base64.StdEncoding.AppendEncode(to, v)
	case time.Time:
		return appendTime(to, v.UTC(), t.Kind)
	case []any, []Entry:
		return AppendJSON(to, v, t)
	}
	return fmt.Append(to, value)
}

func appendTime(to []byte, at time.Time, kind types.Kind) []byte {
	if at.Year() > 9999 {
		to = append(to, '+')
	}
	switch kind {
	case types.Date:
		return at.AppendFormat(to, time.DateOnly)
	case types.TimestampNTZ:
		return bytes.TrimSuffix(at.AppendFormat(to, time.RFC3339Nano), []byte("Z"))
	}
	return at.AppendFormat(to, time.RFC3339Nano)
}

// appendFloat spells a number as Spark does: 1.0, 1.5E10, NaN, Infinity.
func appendFloat(to []byte, v float64, bits int) []byte {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return append(to, "NaN"...)
	case math.IsInf(v, 1):
		return append(to, "Infinity"...)
	case math.IsInf(v, -1):
		return append(to, "-Infinity"...)
	case size >= 1e7 || size < 1e-3 && size != 0:
		text := strconv.FormatFloat(v, 'e', -1, bits)
		if !strings.Contains(text, ".") {
			text = strconv.FormatFloat(v, 'e', 1, bits)
		}
		digits, exponent, _ := strings.Cut(text, "e")
		to = append(to, digits...)
		power, _ := strconv.ParseInt(exponent, 10, 64)
		return strconv.AppendInt(append(to, 'E'), power, 10)
	case v == math.Trunc(v):
		return strconv.AppendFloat(to, v, 'f', 1, bits)
	}
	return strconv.AppendFloat(to, v, 'f', -1, bits)
}

// AppendJSON appends a value as JSON. Decimals, times, binary and numbers that
// are not finite are strings; structs and maps are objects.
func AppendJSON(to []byte, value any, t types.Type) []byte {
	switch v := value.(type) {
	case nil:
		return append(to, "null"...)
	case string:
		return appendQuoted(to, v)
	case bool, int, int64, Variant:
		return AppendText(to, v, t)
	case float32:
		if isFinite(float64(v)) {
			return AppendText(to, value, t)
		}
	case float64:
		if isFinite(v) {
			return AppendText(to, value, t)
		}
	case []Entry:
		return appendList(to, "{}", len(v), func(to []byte, i int) []byte {
			to = appendQuoted(to, string(AppendText(nil, v[i].Key, *t.Key)))
			return AppendJSON(append(to, ':'), v[i].Value, *t.Element)
		})
	case []any:
		if t.Kind == types.Array {
			return appendList(to, "[]", len(v), func(to []byte, i int) []byte { return AppendJSON(to, v[i], *t.Element) })
		}
		return appendList(to, "{}", len(v), func(to []byte, i int) []byte {
			return AppendJSON(append(appendQuoted(to, t.Fields[i].Name), ':'), v[i], t.Fields[i].Type)
		})
	}
	return append(AppendText(append(to, '"'), value, t), '"')
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func appendList(to []byte, brackets string, length int, item func([]byte, int) []byte) []byte {
	to = append(to, brackets[0])
	for i := range length {
		if i > 0 {
			to = append(to, ',')
		}
		to = item(to, i)
	}
	return append(to, brackets[1])
}

func appendQuoted(to []byte, text string) []byte {
	to, _ = jsontext.AppendQuote(to, text) // It reports what is not UTF-8, and replaces it.
	return to
}
