package query

import (
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/types"
)

func TestEachFileGetsItsOwnValue(t *testing.T) {
	statement := NewEngine(Options{Dir: t.TempDir()}).Statement()
	defer statement.Close()
	moment := time.Date(1969, 12, 31, 23, 59, 59, 123456000, time.UTC)
	for _, c := range []struct {
		typ    types.Type
		values []any
	}{
		{types.Of(types.String), []any{"a", " ", "\u00a0", "ends in a space ", "it's", "\x00", "é😀", "\xff", "NULL", `\x41`, "a"}},
		{types.Of(types.String), []any{"it's", "NULL", `\x41`, "%s~!"}},
		{types.Of(types.String), []any{"a", "longer"}},
		{types.Of(types.Binary), []any{[]byte{0}, []byte{255, ' '}, []byte(`\x41`)}},
		{types.Of(types.Boolean), []any{true, false}},
		{types.Of(types.Byte), []any{int64(-128), int64(0)}},
		{types.Of(types.Long), []any{int64(math.MinInt64), 7, int64(math.MaxInt64)}},
		{types.Of(types.Float), []any{float64(float32(1.1)), math.Inf(-1)}},
		{types.Of(types.Double), []any{math.NaN(), math.Inf(1), math.Copysign(0, -1), 1e-300}},
		{types.DecimalOf(38, 2), []any{big.NewRat(-1, 4), big.NewRat(math.MaxInt64, 1)}},
		{types.Of(types.Date), []any{moment, time.Date(-5, 1, 1, 0, 0, 0, 0, time.UTC)}},
		{types.Of(types.Timestamp), []any{moment, time.Unix(0, 0)}},
		{types.Of(types.TimestampNTZ), []any{moment, time.Unix(0, 0)}},
	} {
		for _, values := range [][]any{c.values, append([]any{nil}, c.values...), {nil, nil}, c.values[:1]} {
			texts := func(sql string) (all []any) {
				for row, err := range statement.Query(t.Context(), sql, types.StructOf(types.Field{Type: types.Of(types.String)})) {
					require.NoError(t, err, sql)
					all = append(all, row[0])
				}
				return all
			}
			want := texts("VALUES " + ducksql.List(values, func(_ int, value any) string { return "(" + ducksql.Literal(value, c.typ) + ")" }))
			require.Equal(t, want, texts(fmt.Sprintf("SELECT %s FROM range(%d) files(file_index)", perFile(values, c.typ), len(values))))
		}
	}
}
