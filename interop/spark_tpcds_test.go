//go:build interop && tpcds

package interop

import (
	"archive/zip"
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/sql/bind/cases"
	"tarn/internal/sql/syntax"
	"tarn/interop/peers"
)

var tpcdsScale = flag.String("scale", "0.1", "the scale factor of TPC-DS")

// Tarn loads the generated files, and both engines query the Parquet that it wrote.
func TestTPCDSGivesSparksAnswers(t *testing.T) {
	b, text, data := tpch{home: t.TempDir(), tables: map[string]string{}}, t.TempDir(), t.TempDir()
	generate := peers.Command(t, nil, "java", "-cp", peers.TPCDS.Jars(t), "testdata/spark/TpcdsData.java", text, *tpcdsScale)
	for line := range strings.Lines(string(peers.Output(t, generate))) {
		name, columns, _ := strings.Cut(line, " ")
		dir := filepath.Join(data, name)
		b.run(t, fmt.Sprintf("CREATE TABLE %s (%s) LOCATION '%s'; COPY INTO %[1]s BY POSITION FROM '%[4]s/%[1]s.csv' FILEFORMAT = CSV FORMAT_OPTIONS ('sep' = '|')", name, columns, dir, text))
		b.tables[name] = "SELECT * FROM parquet." + syntax.QuoteName(dir)
	}
	names, queries := tpcdsQueries(t)
	empty := 0
	for i, spark := range askSpark(t, b.tables, queries) {
		if len(spark.Rows) == 0 && spark.Error == "" {
			empty++
		}
		t.Run(names[i], func(t *testing.T) {
			if spark.Error == "DIVIDE_BY_ZERO" { // At a small scale, a count that divides may be 0.
				output, err := peers.Command(t, []string{"TARN_HOME=" + b.home}, peers.Tarn(t), "sql", queries[i].SQL).CombinedOutput()
				require.Error(t, err)
				require.Contains(t, string(output), spark.Error)
				return
			}
			require.Empty(t, spark.Error)
			var want, got []string
			for j, column := range b.run(t, "DESCRIBE QUERY "+queries[i].SQL)[1:] {
				require.Equal(t, spark.Columns[j].Type, column[1], column[0])
			}
			for _, row := range spark.Rows {
				want = append(want, spelledRow(spark.Columns, func(j int) string { return *cmp.Or(row[j], new("")) }))
			}
			for _, row := range b.run(t, queries[i].SQL)[1:] {
				got = append(got, spelledRow(spark.Columns, func(j int) string { return row[j] }))
			}
			// A reader of CSV passes over the line of a lone NULL.
			require.ElementsMatch(t, slices.DeleteFunc(want, func(row string) bool { return row == "" }), got)
		})
	}
	t.Logf("%d of %d answers have no rows", empty, len(queries))
}

// spelledRow has each double cut to the digits on which engines agree.
func spelledRow(columns []cases.Column, value func(column int) string) string {
	cells := make([]string, len(columns))
	for j, column := range columns {
		cells[j] = value(j)
		if f, err := strconv.ParseFloat(cells[j], 64); err == nil && column.Type == "double" {
			cells[j] = strconv.FormatFloat(f, 'g', 10, 64)
		}
	}
	return strings.Join(cells, "|")
}

// tpcdsQueries returns those of Spark's own tests. Four of the 99 have two forms.
func tpcdsQueries(t *testing.T) (names []string, queries []cases.Case) {
	jars, err := filepath.Glob(filepath.Join(peers.TPCDS.Dir(t), "spark-sql*-tests.jar"))
	require.NoError(t, err)
	require.Len(t, jars, 1)
	jar, err := zip.OpenReader(jars[0])
	require.NoError(t, err)
	defer jar.Close()
	files, err := fs.Glob(jar, "tpcds/q*.sql")
	require.NoError(t, err)
	require.Len(t, files, 103)
	for _, file := range files {
		text, err := fs.ReadFile(jar, file)
		require.NoError(t, err)
		names = append(names, strings.TrimSuffix(path.Base(file), ".sql"))
		queries = append(queries, cases.Case{SQL: syntax.Split(string(text))[0].Text})
	}
	return names, queries
}
