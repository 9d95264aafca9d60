package query_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// readForeign reads the column v from a file that DuckDB wrote in its own way.
func readForeign(t *testing.T, typ types.Type, values, options string) (rows []string, err error) {
	t.Helper()
	columns := types.StructOf(field("v", typ))
	table, statement := onDisk(t, "t", columns, delta.Metadata{}), newStatement(t)
	path := table.Root().Join("foreign.parquet").Path()
	statement.Allow(table.Root())
	require.NoError(t, statement.Exec(t.Context(), fmt.Sprintf("COPY (SELECT unnest([%s]) AS v) TO %s (FORMAT parquet%s)", values, ducksql.String(path), options)))
	info, err := os.Stat(path)
	require.NoError(t, err)
	sql, err := statement.Read(t.Context(), readOne(t, table.Current(t), delta.Add{Path: info.Name(), Size: info.Size()}))
	if err != nil {
		return nil, err
	}
	for row, err := range statement.Query(t.Context(), sql, columns) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, string(result.AppendText(nil, row[0], typ)))
	}
	return rows, nil
}

func TestLegacyCalendarIsReadOnlyWhereItAgrees(t *testing.T) {
	date, timestamp := types.Of(types.Date), types.Of(types.Timestamp)
	for _, c := range []struct {
		typ              types.Type
		value, key, want string
	}{
		{date, "DATE '1582-10-15'", "legacyDateTime", "1582-10-15"},
		{date, "DATE '1582-10-14'", "legacyDateTime", ""},
		{date, "DATE '1000-01-01'", "legacyINT96", "1000-01-01"},
		{date, "DATE '1000-01-01'", "version", "1000-01-01"},
		{types.ArrayOf(types.StructOf(field("d", date))), "[{d: DATE '0001-01-01'}]", "legacyDateTime", ""},
		{timestamp, "TIMESTAMPTZ '1900-01-01'", "legacyINT96", "1900-01-01T00:00:00Z"},
		{timestamp, "TIMESTAMP '1899-12-31'", "legacyINT96", ""},
	} {
		rows, err := readForeign(t, c.typ, c.value+", NULL", ", KV_METADATA {'org.apache.spark."+c.key+"': ''}")
		if c.want == "" {
			require.Equal(t, query.ErrAncientDatetime, fault.ClassOf(err), c.value)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, []string{c.want, "NULL"}, rows)
	}
}

func TestParquetsOwnVariantsAreRead(t *testing.T) {
	rows, err := readForeign(t, types.Of(types.Variant), `'{"metadata":null}'::JSON::VARIANT, '{"metadata":1}'::JSON::VARIANT`, "")
	require.NoError(t, err)
	require.Equal(t, []string{`{"metadata":null}`, `{"metadata":1}`}, rows)

	// DuckDB writes its one null as a variant's.
	_, err = readForeign(t, types.Of(types.Variant), `1::VARIANT, NULL`, "")
	require.ErrorIs(t, err, fault.ErrUnsupported)
}

// readOne returns a read of the first column of one file.
func readOne(t *testing.T, snapshot *delta.Snapshot, add delta.Add) query.Read {
	files, err := snapshot.Log.DataFiles([]delta.ScanFile{{Add: add}})
	require.NoError(t, err)
	return query.Read{Table: snapshot.Describe(), Files: files, Columns: []int{0}}
}
