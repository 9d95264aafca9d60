package isolate

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/result"
)

var everyKind = []any{
	nil, true, false, int64(math.MinInt64), float32(-1.5), math.Inf(-1), "", "é\x00", []byte{}, []byte{0, 255},
	time.Date(-4000, 1, 1, 0, 0, 0, 999_999_000, time.UTC), result.Decimal("-0.10"), result.Variant(`{"a":1}`),
	[]any{}, []any{nil, []any{int64(1)}}, []result.Entry{}, []result.Entry{{Key: "k", Value: []any{nil}}},
}

func TestValuesCrossUnchanged(t *testing.T) {
	d := decoder{rest: appendValues(nil, everyKind)}
	require.Equal(t, everyKind, d.fill(make([]any, len(everyKind))))
	require.NoError(t, d.err)
	require.Empty(t, d.rest)

	d = decoder{rest: appendValue(nil, math.Copysign(0, -1))}
	require.True(t, math.Signbit(d.value().(float64)))
}

func TestValuesThatAreCutShortAreAnError(t *testing.T) {
	whole := appendValue(nil, everyKind)
	for length := range whole {
		d := decoder{rest: whole[:length]}
		d.value()
		require.Error(t, d.err, length)
	}
}

func FuzzValues(f *testing.F) {
	f.Add(appendValue(nil, everyKind))
	f.Fuzz(func(t *testing.T, content []byte) {
		d := decoder{rest: content}
		if encoded := appendValue(nil, d.value()); d.err == nil {
			again := decoder{rest: encoded}
			require.Equal(t, encoded, appendValue(nil, again.value()))
		}
	})
}
