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

func TestLegacyCalendarIsRebasedByEachMark(t *testing.T) {
	date, timestamp, local := types.Of(types.Date), types.Of(types.Timestamp), types.Of(types.TimestampNTZ)
	const sentinel, pacific = "DATE '0001-12-30 (BC)'", "legacyDateTime': '', 'org.apache.spark.timeZone': 'America/Los_Angeles"
	for _, c := range []struct {
		typ               types.Type
		value, mark, want string
	}{
		{date, "DATE '1582-10-15'", "legacyDateTime': '", "1582-10-15"},
		{date, "DATE '1582-10-14'", "legacyDateTime': '", "1582-10-04"},
		{date, sentinel, "version': '2.4.7", "0001-01-01"},
		{date, "DATE '1000-01-01'", "version': '3.0.0", "1000-01-01"},
		{date, "DATE '1000-01-01'", "legacyINT96': '", "1000-01-01"},
		{local, sentinel, "version': '2.4.7", "0001-01-01T00:00:00"},
		{types.ArrayOf(types.StructOf(field("d", date))), "[{d: " + sentinel + "}]", "legacyDateTime': '", `[{"d":"0001-01-01"}]`},
		{timestamp, "TIMESTAMPTZ '1900-01-01'", pacific, "1900-01-01T00:00:00Z"},
		{timestamp, "TIMESTAMPTZ '1800-01-01 08:00:00'", pacific, "1800-01-01T07:52:58Z"},
		{local, "TIMESTAMP '1000-01-01'", "legacyDateTime': '", "1000-01-01T00:00:00"},
	} {
		rows, err := readForeign(t, c.typ, c.value+", NULL", ", KV_METADATA {'org.apache.spark."+c.mark+"'}")
		require.NoError(t, err, c.value)
		require.Equal(t, []string{c.want, "NULL"}, rows, c.value)
	}
}

func TestUnknownZoneFailsOnlyAncientTimes(t *testing.T) {
	const marks = ", KV_METADATA {'org.apache.spark.legacyDateTime': '', 'org.apache.spark.timeZone': 'Mars/''Olympus'}"
	_, err := readForeign(t, types.Of(types.Timestamp), "TIMESTAMPTZ '2000-01-01'", marks)
	require.NoError(t, err)
	_, err = readForeign(t, types.Of(types.Timestamp), "TIMESTAMPTZ '1800-01-01'", marks)
	require.ErrorIs(t, err, query.ErrReadFile)
	require.ErrorContains(t, err, "Mars/'Olympus")
}

// DuckDB shreds these, and writes its one null as a variant's.
func TestParquetsOwnVariantsAreRead(t *testing.T) {
	rows, err := readForeign(t, types.Of(types.Variant), `'{"metadata":null}'::JSON::VARIANT, '{"metadata":1}'::JSON::VARIANT`, "")
	require.NoError(t, err)
	require.Equal(t, []string{`{"metadata":null}`, `{"metadata":1}`}, rows)

	rows, err = readForeign(t, types.Of(types.Variant), `1::VARIANT, NULL`, "")
	require.NoError(t, err)
	require.Equal(t, []string{"1", "null"}, rows)
}

// readOne returns a read of the first column of one file.
func readOne(t *testing.T, snapshot *delta.Snapshot, add delta.Add) query.Read {
	files, err := snapshot.Log.DataFiles([]delta.ScanFile{{Add: add}})
	require.NoError(t, err)
	return query.Read{Table: snapshot.Describe(), Files: files, Columns: []int{0}}
}
