package query_test

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

func field(name string, t types.Type) types.Field {
	return types.Field{Name: name, Type: t, Nullable: true}
}

var (
	long    = types.Of(types.Long)
	text    = types.Of(types.String)
	oneLong = types.StructOf(field("n", long))
)

func TestValuesComeBackAsTheyWentIn(t *testing.T) {
	moment := time.Date(1969, 12, 31, 23, 59, 59, 123456000, time.UTC)
	for _, c := range []struct {
		typ   types.Type
		value any
		json  string
	}{
		{types.Of(types.Boolean), true, `true`},
		{types.Of(types.Byte), int64(-128), `-128`},
		{types.Of(types.Short), int64(32767), `32767`},
		{types.Of(types.Integer), int64(math.MinInt32), `-2147483648`},
		{long, int64(math.MaxInt64), `9223372036854775807`},
		{types.Of(types.Float), float32(1.1), `1.1`},
		{types.Of(types.Double), 2.0, `2.0`},
		{types.Of(types.Double), -1.5e-10, `-1.5E-10`},
		{types.Of(types.Double), 1e7, `1.0E7`},
		{types.Of(types.Double), math.Inf(1), `"Infinity"`},
		{types.DecimalOf(4, 4), result.Decimal("-0.0012"), `"-0.0012"`},
		{types.DecimalOf(9, 0), result.Decimal("999999999"), `"999999999"`},
		{types.DecimalOf(18, 2), result.Decimal("1.50"), `"1.50"`},
		{types.DecimalOf(38, 1), result.Decimal("-9999999999999999999999999999999999999.9"), `"-9999999999999999999999999999999999999.9"`},
		{text, "it's \x00 \"é\" <b>, and longer than twelve bytes", `"it's \u0000 \"é\" <b>, and longer than twelve bytes"`},
		{types.Of(types.Binary), []byte{0, 255}, `"AP8="`},
		{types.Of(types.Binary), []byte{}, `""`},
		{types.Of(types.Date), time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC), `"0001-01-01"`},
		{types.Of(types.Timestamp), moment, `"1969-12-31T23:59:59.123456Z"`},
		{types.Of(types.TimestampNTZ), moment, `"1969-12-31T23:59:59.123456"`},
		{types.Of(types.Void), nil, `null`},
		{types.ArrayOf(types.Of(types.Variant)), []any{result.Variant(`{"a":[1,"x"]}`), nil}, `[{"a":[1,"x"]},null]`},
		{types.MapOf(long, types.ArrayOf(text)), []result.Entry{{Key: int64(2), Value: []any{}}, {Key: int64(1)}}, `{"2":[],"1":null}`},
		{types.StructOf(field(`a"b`, long), field("s", oneLong)), []any{int64(1), nil}, `{"a\"b":1,"s":null}`},
	} {
		t.Run(c.typ.String(), func(t *testing.T) {
			columns, want := types.StructOf(field("v", c.typ)), [][]any{{c.value}, {nil}}
			var got [][]any
			for row, err := range newStatement(t).Query(t.Context(), query.Values(columns, want), columns) {
				require.NoError(t, err)
				got = append(got, slices.Clone(row))
			}
			require.Equal(t, want, got)
			require.Equal(t, c.json, string(result.AppendJSON(nil, c.value, c.typ)))
		})
	}
	require.Zero(t, count(t, newStatement(t), query.Values(oneLong, nil)))
}

func TestResultsStreamAndCanBeCancelled(t *testing.T) {
	const endless = "SELECT range FROM range(9000000000000000000)"
	statement := newStatement(t)
	for row, err := range statement.Query(t.Context(), endless, oneLong) {
		require.NoError(t, err)
		if row[0] == int64(10_000) {
			break
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(20*time.Millisecond, cancel)
	require.ErrorIs(t, statement.Exec(ctx, "SELECT max(range) FROM ("+endless+")"), context.Canceled)
	require.EqualValues(t, 1, count(t, statement, "SELECT 1"))
}

func TestErrorsHaveSparksClassesAndNoSQL(t *testing.T) {
	own := fault.Class{Name: "SOME.CLASS", State: "2200X"}
	statement := newStatement(t)
	for sql, class := range map[string]fault.Class{
		"SELECT (range + 2147483647)::INTEGER AS hidden FROM range(2)":              query.ErrCastOverflow,
		"SELECT range + 9223372036854775807 AS hidden FROM range(2)":                query.ErrOverflow,
		"SELECT hidden::INTEGER FROM (SELECT 'x' || range AS hidden FROM range(1))": query.ErrCastInput,
		"SELECT (SELECT range FROM range(2)) AS hidden":                             query.ErrSubqueryRows,
		"SELECT map([1, 1], [2, 2]) AS hidden":                                      query.ErrDuplicateKey,
		"SELECT 1" + strings.Repeat(" + 1", 1001) + " AS hidden":                    query.ErrTooComplex,
		"SELECT hidden": fault.ErrInternal,
		"SELECT " + ducksql.Raise(own, "'two' || chr(10) || 'lines'"):                         own,
		"SELECT if(range = 900000, " + ducksql.Raise(own, "''") + ", 1) FROM range(1e6::INT)": own,
	} {
		err := statement.Exec(t.Context(), sql)
		require.Equal(t, class, fault.ClassOf(err), "%s: %v", sql, err)
		require.NotContains(t, err.Error(), "hidden")
	}
}

func TestInstanceIsLockedDown(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "file.csv")
	require.NoError(t, os.WriteFile(outside, []byte("a\n1\n"), 0o600))
	statement := newStatement(t)
	require.ErrorIs(t, statement.Exec(t.Context(), "FROM read_csv("+ducksql.String(outside)+")"), storage.ErrDenied)
	require.ErrorContains(t, statement.Exec(t.Context(), "SET enable_external_access = true"), "locked")
}

func TestTemporaryFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	running := query.NewEngine(query.Options{Dir: dir}).Statement()
	require.NoDirExists(t, filepath.Join(dir, "tmp"))
	inUse, err := running.TempDir()
	require.NoError(t, err)
	abandoned := filepath.Join(dir, "tmp", "killed")
	require.NoError(t, os.Mkdir(abandoned, 0o700))
	for _, path := range []string{inUse, abandoned} {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	}

	later := query.NewEngine(query.Options{Dir: dir}).Statement()
	defer later.Close()
	require.NoError(t, later.Exec(t.Context(), "SELECT 1"))
	require.NoDirExists(t, abandoned)
	require.DirExists(t, inUse)
	running.Close()
	require.NoDirExists(t, inUse)
}
