package write_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"encoding/json"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/write"
	"tarn/internal/engine/write/writetest"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/ground/storage/storagetest"
	"tarn/internal/ground/storage/stores"
	"tarn/internal/ground/types"
)

var (
	long = types.Of(types.Long)
	text = types.Of(types.String)
)

func field(name string, t types.Type) types.Field {
	return types.Field{Name: name, Type: t, Nullable: true}
}

func create(t *testing.T, metadata delta.Metadata, fields ...types.Field) writetest.Table {
	t.Helper()
	root, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	return writetest.Create(t, local.Store{}, root, types.StructOf(fields...), metadata)
}

func dataFiles(t *testing.T, table writetest.Table) (files []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(table.Root().Path(), func(path string, entry fs.DirEntry, err error) error {
		if entry.Name() == delta.LogDir {
			return fs.SkipDir
		}
		if !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func TestBoundsEncloseEveryValue(t *testing.T) {
	// Each value fills a row group, as the bounds of those have to be combined.
	const rowGroup = 122_880
	for _, c := range []struct {
		typ               types.Type
		values, low, high string
	}{
		{long, "9223372036854775807, NULL, -9223372036854775807", "-9223372036854775807", "9223372036854775807"},
		{long, "10, 9, -9223372036854775807", "-9223372036854775807", "10"},
		{types.DecimalOf(38, 2), "'-1.5', '999999999999999999999999999999999999.01', '-2.25'", "-2.25", "999999999999999999999999999999999999.01"},
		{types.DecimalOf(4, 4), "'0.5', '-0.0001', '0.25'", "-0.0001", "0.5000"},
		{types.DecimalOf(18, 1), "'10', '9', '-100'", "-100.0", "10.0"},
		{types.Of(types.Float), "1.1, -2", "-2.0", "1.100000023841858"},
		{types.Of(types.Double), "'1', 'NaN', '2'", "", ""},
		{types.Of(types.Double), "'1', 'inf', '2'", "1.0", `"Infinity"`},
		{types.Of(types.Boolean), "true, false", "false", "true"},
		{types.Of(types.Date), "'1969-12-31', '2024-02-29'", `"1969-12-31"`, `"2024-02-29"`},
		{types.Of(types.Timestamp), "'1969-12-31 23:59:59.999999', '2024-01-01 00:00:00.000001'", `"1969-12-31T23:59:59.999Z"`, `"2024-01-01T00:00:00.001Z"`},
		{types.Of(types.TimestampNTZ), "'2024-01-01', '9999-12-31 23:59:59.999999'", `"2024-01-01T00:00:00.000"`, `"9999-12-31T23:59:59.999999"`},
		{text, "'b', 'é\"', ''", `""`, `"é\""`},
		{text, "repeat('a', 40), repeat('b', 300)", `"` + strings.Repeat("a", 32) + `"`, `"` + strings.Repeat("b", 31) + `c"`},
		{text, "'a', 'b' || repeat(chr(1114111), 40)", `"a"`, `"c"`},
		{text, "'a', repeat('é', 400), 'b'", `"a"`, `"` + strings.Repeat("é", 31) + `ê"`},
		{types.Of(types.Double), "NULL, '1', 'NaN'", "", ""},
	} {
		t.Run(c.values, func(t *testing.T) {
			table := create(t, delta.Metadata{}, field("s", types.StructOf(field("a.b", c.typ))))
			adds := table.Append(t, fmt.Sprintf(`SELECT {"a.b": [%s][range // %d + 1]} AS c0 FROM range(len([%[1]s]) * %[2]d)`, c.values, rowGroup))
			require.Len(t, adds, 1)
			var stats struct {
				MinValues, MaxValues map[string]map[string]json.RawMessage
			}
			require.NoError(t, json.Unmarshal([]byte(adds[0].Stats), &stats))
			require.Equal(t, []string{c.low, c.high}, []string{string(stats.MinValues["s"]["a.b"]), string(stats.MaxValues["s"]["a.b"])})
		})
	}
}

func TestPropertiesChooseTheIndexedColumns(t *testing.T) {
	for nulls, properties := range map[string]map[string]string{
		`{"a":0,"s":{"x, y":1,"z":1},"b":0}`: nil,
		`{"a":0,"s":{"x, y":1}}`:             {"delta.dataSkippingNumIndexedCols": "2"},
		`{}`:                                 {"delta.dataSkippingNumIndexedCols": "0"},
		`{"s":{"x, y":1},"b":0}`:             {"delta.dataSkippingStatsColumns": "B, s.`x, y`"},
	} {
		table := create(t, delta.Metadata{Configuration: properties, PartitionColumns: []string{"p"}},
			field("p", long), field("a", long), field("s", types.StructOf(field("x, y", long), field("z", long))), field("b", long))
		var stats struct{ NullCount json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(table.Append(t, "SELECT 1 AS c0, 1 AS c1, NULL AS c2, 1 AS c3")[0].Stats), &stats))
		require.JSONEq(t, nulls, string(stats.NullCount))
	}
}

func TestPartitionValuesAreSpelledAsTheProtocolSays(t *testing.T) {
	for _, c := range []struct {
		typ   types.Type
		value string
		want  *string
	}{
		{text, "'a/b=c d+%20'", new("a/b=c d+%20")},
		{text, "'__HIVE_DEFAULT_PARTITION__'", new("__HIVE_DEFAULT_PARTITION__")},
		{text, "repeat('日本', 100)", new(strings.Repeat("日本", 100))},
		{text, "''", nil},
		{long, "NULL", nil},
		{types.Of(types.Binary), "'ab'::BLOB", new("ab")},
		{types.Of(types.Boolean), "true", new("true")},
		{types.Of(types.Float), "1.1", new("1.1")},
		{types.Of(types.Double), "'-inf'", new("-Infinity")},
		{types.DecimalOf(2, 2), "-0.5", new("-0.50")},
		{types.Of(types.Date), "'0001-01-01'", new("0001-01-01")},
		{types.Of(types.Timestamp), "'2024-01-01 12:00:00.5+02'", new("2024-01-01T10:00:00.500000Z")},
		{types.Of(types.TimestampNTZ), "'2024-01-01'", new("2024-01-01 00:00:00.000000")},
	} {
		table := create(t, delta.Metadata{PartitionColumns: []string{"p"}}, field("n", long), field("p", c.typ))
		add := table.Append(t, "SELECT 1 AS c0, "+c.value+" AS c1")[0]
		require.Equal(t, delta.PartitionValues{"p": c.want}, add.PartitionValues)
		at, err := delta.Resolve(table.Root(), add.Path)
		require.NoError(t, err)
		require.Equal(t, []string{at.Path()}, dataFiles(t, table))
	}
}

func TestFilesAreSized(t *testing.T) {
	for _, partitions := range [][]string{nil, {"p"}} {
		table := create(t, delta.Metadata{PartitionColumns: partitions, Configuration: map[string]string{"delta.targetFileSize": "1mb"}}, field("n", long), field("p", long))
		w, err := table.Write(t, func(w *write.Writer) error {
			return w.Append(t.Context(), "SELECT hash(range) >> 1 AS c0, 1 AS c1 FROM range(1000000)")
		})
		require.NoError(t, err)
		require.EqualValues(t, 1_000_000, w.Rows.Inserted)
		require.Greater(t, len(w.Tx.Adds), 2)
		require.Len(t, dataFiles(t, table), len(w.Tx.Adds))
	}
}

func TestNotNullHoldsAtEveryDepth(t *testing.T) {
	required := types.StructOf(types.Field{Name: "x", Type: long})
	table := create(t, delta.Metadata{PartitionColumns: []string{"p"}}, types.Field{Name: "p", Type: text}, field("s", required),
		field("a", types.Type{Kind: types.Array, Element: &long}), field("m", types.MapOf(text, required)))
	rows := func(values string) string {
		return "SELECT c0::TEXT AS c0, c1::STRUCT(x INT) AS c1, c2::INT[] AS c2, c3::MAP(TEXT, STRUCT(x INT)) AS c3 FROM (VALUES (" + values + ")) v(c0, c1, c2, c3)"
	}
	for values, name := range map[string]string{
		"NULL, NULL, NULL, NULL":                "p",
		"'', NULL, NULL, NULL":                  "p",
		"'p', {x: NULL}, NULL, NULL":            "s.x",
		"'p', NULL, [1, NULL], NULL":            "a.element",
		"'p', NULL, NULL, MAP {'k': {x: NULL}}": "m.value.x",
	} {
		_, err := table.Write(t, func(w *write.Writer) error { return w.Append(t.Context(), rows(values)) })
		require.ErrorIs(t, err, write.ErrNotNull)
		require.ErrorContains(t, err, " "+name+",")
	}
	require.Empty(t, dataFiles(t, table))
	table.Append(t, rows("'p', NULL, [], MAP {'k': NULL}"))
}

func TestOnlyRowsThatAreWrittenAreChecked(t *testing.T) {
	table := create(t, delta.Metadata{}, types.Field{Name: "n", Type: long})
	table.Append(t, "SELECT a.n AS c0 FROM (SELECT range AS k, nullif(range, 3) AS n FROM range(10)) a JOIN (VALUES (1), (5)) b(k) USING (k)")
}

// unsureStore applies commits, and reports that they failed.
type unsureStore struct{ storage.Store }

func (s unsureStore) Create(ctx context.Context, at storage.Location, content []byte) error {
	_ = s.Store.Create(ctx, at, content)
	return errors.New("timed out")
}

func TestFilesAreRemovedOnlyIfTheCommitSurelyFailed(t *testing.T) {
	table := create(t, delta.Metadata{}, field("n", long))
	_, err := table.Write(t, func(w *write.Writer) error {
		rival := table.Current(t)
		_, err := rival.Commit(t.Context(), delta.Transaction{Metadata: &rival.Metadata})
		return errors.Join(err, w.Append(t.Context(), "SELECT 1 AS c0"))
	})
	require.ErrorIs(t, err, fault.ErrConflict)
	require.Empty(t, dataFiles(t, table))

	unsure := writetest.Table{Log: delta.NewLog(unsureStore{local.Store{}}, table.Root(), table.Now)}
	_, err = unsure.Write(t, func(w *write.Writer) error { return w.Append(t.Context(), "SELECT 1 AS c0") })
	require.ErrorIs(t, err, delta.ErrCommitStateUnknown)
	require.Len(t, dataFiles(t, table), 1)
}

func TestOtherFeaturesAreRefusedByName(t *testing.T) {
	statement := query.NewEngine(query.Options{Dir: t.TempDir()}).Statement()
	defer statement.Close()
	for _, feature := range []delta.Feature{"columnMappingUsageTracking", "liquid", "somethingNew"} {
		snapshot := create(t, delta.Metadata{}, field("n", long)).Current(t)
		snapshot.Protocol = snapshot.Protocol.With(feature)
		_, err := write.New(statement, snapshot)
		require.ErrorIs(t, err, delta.ErrUnsupportedWrite)
		require.ErrorContains(t, err, string(feature))
	}
}

func TestPartitionColumnsAreStoredOnlyWhereTheTableAsks(t *testing.T) {
	for _, features := range [][]delta.Feature{nil, {delta.MaterializePartition}} {
		root, err := storage.Parse(t.TempDir())
		require.NoError(t, err)
		table := writetest.Create(t, local.Store{}, root, types.StructOf(field("n", long), field("p", long)), delta.Metadata{PartitionColumns: []string{"p"}}, features...)
		table.Append(t, "SELECT 1 AS c0, 2 AS c1")
		reader, err := file.OpenParquetFile(dataFiles(t, table)[0], false)
		require.NoError(t, err)
		require.Equal(t, 1+len(features), reader.MetaData().Schema.NumColumns())
		require.NoError(t, reader.Close())
	}
}

// A role's session can end between a commit's attempts, and the next may be refused.
func TestFilesOutlastADenialThatFollowsAnAppliedCommit(t *testing.T) {
	for denials, want := range map[int32]error{1: nil, 100: delta.ErrCommitStateUnknown} {
		var denied atomic.Int32
		var applied atomic.Bool
		root := storagetest.FakeS3(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch isCommit := r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "01.json"); {
			case isCommit && !applied.Swap(true):
				next.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusInternalServerError)
			case isCommit && denied.Add(1) <= denials:
				w.WriteHeader(http.StatusForbidden)
			default:
				next.ServeHTTP(w, r)
			}
		})
		table := writetest.Create(t, stores.New(stores.Options{}), root.Join("t"), types.StructOf(field("n", long)), delta.Metadata{})
		w, err := table.Write(t, func(w *write.Writer) error { return w.Append(t.Context(), "SELECT 1 AS c0") })
		require.ErrorIs(t, err, want)
		require.EqualValues(t, 1, table.Current(t).Version)
		_, err = table.Store().Stat(t.Context(), table.Root().Join(w.Tx.Adds[0].Path))
		require.NoError(t, err)
	}
}

type panickingStore struct{ storage.Store }

func (s panickingStore) Create(ctx context.Context, at storage.Location, content []byte) error {
	_ = s.Store.Create(ctx, at, content)
	panic("after the commit")
}

func TestFilesOutlastAPanicAfterTheCommit(t *testing.T) {
	table := create(t, delta.Metadata{}, field("n", long))
	panicking := writetest.Table{Log: delta.NewLog(panickingStore{local.Store{}}, table.Root(), table.Now)}
	require.Panics(t, func() { panicking.Append(t, "SELECT 1 AS c0") })
	require.EqualValues(t, 1, table.Current(t).Version)
	require.Len(t, dataFiles(t, table), 1)
}
