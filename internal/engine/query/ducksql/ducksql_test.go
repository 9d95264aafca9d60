package ducksql_test

import (
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/types"
)

func TestANameStaysInsideItsQuotes(t *testing.T) {
	for name, want := range map[string]string{
		"order id": `"order id"`,
		`say "hi"`: `"say ""hi"""`,
		`it's a \`: `"it's a \"`,
		"":         `"␀␀"`,
		"nul\x00":  `"nul␀"`,
		"bad\xffé": "\"bad\uFFFDé\"",
	} {
		require.Equal(t, want, ducksql.Ident(name))
	}
}

func TestATextStaysInsideItsQuotes(t *testing.T) {
	for text, want := range map[string]string{
		"":         `''`,
		"it's":     `'it''s'`,
		`\' -- "`:  `'\'' -- "'`,
		"bad\xff'": "'bad\uFFFD'''",
		"a\x00'":   `decode(unhex('610027'))`,
		"\x00\xff": `decode(unhex('00efbfbd'))`,
	} {
		require.Equal(t, want, ducksql.String(text))
	}
}

func TestTypesHaveDuckDBsNames(t *testing.T) {
	long, text := types.Of(types.Long), types.Of(types.String)
	for want, of := range map[string]types.Type{
		"TINYINT":                           types.Of(types.Byte),
		"SMALLINT":                          types.Of(types.Short),
		"INTEGER":                           types.Of(types.Void),
		"BLOB":                              types.Of("a kind of the future"),
		"BIGINT[][]":                        types.ArrayOf(types.ArrayOf(long)),
		"MAP(VARCHAR, BIGINT)":              types.MapOf(text, long),
		`STRUCT("a" BIGINT, "b""" VARCHAR)`: types.StructOf(types.Field{Name: "a", Type: long}, types.Field{Name: `b"`, Type: text}),
	} {
		require.Equal(t, want, ducksql.Type(of))
	}
}

func TestALiteralIsAQuotedValueCastToItsType(t *testing.T) {
	eastOfUTC := time.Date(2024, 3, 1, 1, 2, 3, 450_000_000, time.FixedZone("", 2*60*60))
	for _, c := range []struct {
		value any
		of    types.Type
		want  string
	}{
		{nil, types.Of(types.String), `CAST(NULL AS VARCHAR)`},
		{"it's", types.Of(types.String), `CAST('it''s' AS VARCHAR)`},
		{true, types.Of(types.Boolean), `CAST('true' AS BOOLEAN)`},
		{7, types.Of(types.Integer), `CAST('7' AS INTEGER)`},
		{int64(math.MinInt64), types.Of(types.Long), `CAST('-9223372036854775808' AS BIGINT)`},
		{math.Nextafter(1, 2), types.Of(types.Double), `CAST('1.0000000000000002' AS DOUBLE)`},
		{math.Inf(1), types.Of(types.Double), `CAST('Inf' AS DOUBLE)`},
		{math.Inf(-1), types.Of(types.Float), `CAST('-Inf' AS FLOAT)`},
		{math.NaN(), types.Of(types.Double), `CAST('NaN' AS DOUBLE)`},
		{big.NewRat(-1, 2), types.DecimalOf(5, 2), `CAST('-0.50' AS DECIMAL(5,2))`},
		{[]byte{0, '\'', 0xff}, types.Of(types.Binary), `CAST(unhex('0027ff') AS BLOB)`},
		{eastOfUTC, types.Of(types.Date), `CAST('2024-02-29' AS DATE)`},
		{eastOfUTC, types.Of(types.Timestamp), `CAST('2024-02-29 23:02:03.45+00' AS TIMESTAMPTZ)`},
		{eastOfUTC, types.Of(types.TimestampNTZ), `CAST('2024-02-29 23:02:03.45' AS TIMESTAMP)`},
		{time.Date(0, 12, 31, 0, 0, 0, 0, time.UTC), types.Of(types.Date), `CAST('0001-12-31 (BC)' AS DATE)`},
	} {
		require.Equal(t, c.want, ducksql.Literal(c.value, c.of))
	}
}
