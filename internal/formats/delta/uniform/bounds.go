package uniform

import (
	"encoding/binary"
	"math/big"
	"strings"
	"time"
	"unicode/utf8"

	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

// boundLength is the most characters that a string's bound has.
const boundLength = 32

// measure records what is certain of a column's values in the file.
func (f *dataFile) measure(c column, r table.Bounds) {
	if r.NoNulls || r.OnlyNulls {
		nulls := f.Rows
		if r.NoNulls {
			nulls = 0
		}
		f.ValueCounts, f.NullCounts = append(f.ValueCounts, pair[int64]{c.id, f.Rows}), append(f.NullCounts, pair[int64]{c.id, nulls})
	}
	if lower, upper := bound(c.Type, r.Low, false), bound(c.Type, r.High, true); lower != nil && upper != nil {
		f.Lower, f.Upper = append(f.Lower, pair[[]byte]{c.id, lower}), append(f.Upper, pair[[]byte]{c.id, upper})
	}
}

// bound returns a value in Iceberg's binary form, rounded outward, or nil. Floats get
// none: Delta's writers do not agree on where NaN and -0 sort.
func bound(t types.Type, value any, upper bool) []byte {
	switch v := value.(type) {
	case int64:
		if t.Kind == types.Long {
			return binary.LittleEndian.AppendUint64(nil, uint64(v))
		}
		if v == int64(int32(v)) {
			return binary.LittleEndian.AppendUint32(nil, uint32(v))
		}
	case time.Time:
		if t.Kind == types.Date {
			const day = 24 * time.Hour
			return binary.LittleEndian.AppendUint32(nil, uint32(v.Truncate(day).Unix()/int64(day.Seconds())))
		}
		return binary.LittleEndian.AppendUint64(nil, uint64(v.UnixMicro()))
	case string:
		return textBound(v, upper)
	case *big.Rat:
		scaled := new(big.Rat).Mul(v, new(big.Rat).SetInt(powerOfTen(t.Scale)))
		unscaled := new(big.Int).Div(scaled.Num(), scaled.Denom())
		if upper && !scaled.IsInt() {
			unscaled.Add(unscaled, big.NewInt(1))
		}
		if unscaled.CmpAbs(powerOfTen(t.Precision)) < 0 {
			return twosComplement(unscaled)
		}
	}
	return nil
}

// textBound cuts text to a sound prefix. The upper bound is the least string above all
// that start with it.
func textBound(text string, upper bool) []byte {
	if broken := strings.IndexRune(text, utf8.RuneError); broken >= 0 {
		text = text[:broken]
	}
	prefix := []rune(text)
	prefix = prefix[:min(len(prefix), boundLength)]
	if !upper {
		return append([]byte{}, string(prefix)...)
	}
	for i := len(prefix) - 1; i >= 0; i-- {
		prefix[i]++
		if utf8.ValidRune(prefix[i]) {
			return []byte(string(prefix[:i+1]))
		}
	}
	return nil
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// twosComplement returns n in the fewest big-endian bytes.
func twosComplement(n *big.Int) []byte {
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, n.BitLen()/8+1))
	}
	inverse := twosComplement(new(big.Int).Not(n))
	for i := range inverse {
		inverse[i] ^= 0xff
	}
	return inverse
}
