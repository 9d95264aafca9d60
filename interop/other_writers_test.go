//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tarn/internal/formats/delta"
	"tarn/interop/peers"

	"github.com/stretchr/testify/require"
)

const otherWriters = "other_writers.py"

func TestOtherWriters(t *testing.T) {
	spark := peers.Spark4.Start(t, nil)
	for name, test := range map[string]func(*testing.T, peers.Spark){
		"features": featureMatrix, "reported inputs": reportedInputs, "public files": publicParquetFiles,
		"calendars": legacyCalendars, "variants": everyVariant, "vectors": userDefinedTypes,
	} {
		t.Run(name, func(t *testing.T) { test(t, spark) })
	}
}

// folderOf returns the folder of public samples that a variable names.
func folderOf(t *testing.T, variable string) string {
	if os.Getenv(variable) == "" {
		t.Skipf("%s names no folder", variable)
	}
	return os.Getenv(variable)
}

// csv returns the rows of a query, with spaces between them.
func (w workbench) csv(t *testing.T, query string) string {
	return strings.Join(strings.Split(strings.TrimSpace(w.tarn(t, "sql", "--format", "csv", query)), "\n")[1:], " ")
}

// reported has, for each input that rebuilds a public bug report, a condition and the ids that meet it.
var reported = map[string]struct{ condition, ids string }{
	"collations-feature-only":          {"s = 'a'", "1"},
	"damaged-checkpoint":               {"true", "1 2 3"},
	"databricks-uncommitted-files":     {"true", "1"},
	"iceberg-compat-v2":                {"true", "1"},
	"interval-column":                  {"u = INTERVAL 1 SECOND", "1"},
	"legacy-list-of-one-field-structs": {"l[0].x = 1 AND l[1].x = 2 AND n[0] = 4", "1"},
	"legacy-sentinel-date":             {"day = if(id = 1, DATE '0001-01-01', DATE '2022-01-08') AND day >= DATE '0001-01-01'", "1 2"},
	"lz4-codec":                        {"true", "1"},
	"non-ascii-column-case":            {"`ÉTÉ` = 4", "1"},
	"old-string-footer-bounds":         {"s = 'mx'", "2"},
	"optional-map-key-plain":           {"m['a'] = 5", "1"},
	"short-checkpoint":                 {"true", "1 2"},
	"spark-interval-in-parquet":        {"u = INTERVAL 1 DAY", "1"},
	"spark2-julian-date":               {"day = DATE '0001-01-01'", "0 1"},
	"truncated-zone-offset":            {"ts = TIMESTAMP '1870-06-01 11:06:32'", "1"},
	"wrong-add-size":                   {"true", "1 2"},
}

func reportedInputs(t *testing.T, spark peers.Spark) {
	folder := folderOf(t, "TARN_TEST_INPUTS")
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	for _, entry := range slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() }) {
		t.Run(entry.Name(), func(t *testing.T) {
			t.Parallel()
			input, known := reported[entry.Name()]
			require.True(t, known, "its right value is not in the test")
			w := diskWorkbench(t)
			require.NoError(t, os.CopyFS(w.root, os.DirFS(filepath.Join(folder, entry.Name()))))
			query := func(table string) string {
				return "SELECT id FROM " + table + " WHERE " + input.condition + " ORDER BY id"
			}
			if _, err := os.Stat(filepath.Join(w.root, delta.LogDir)); err != nil {
				require.Equal(t, input.ids, w.csv(t, query("parquet.`"+w.root+"`")))
				w.sql(t, "CONVERT TO DELTA parquet.`"+w.root+"`")
			}
			w.sql(t, "CREATE TABLE t LOCATION '"+w.root+"'")
			require.Equal(t, input.ids, w.csv(t, query("t")))
			converted := w.alter(t, "SET MANAGED")
			managed := converted.Location
			require.Equal(t, input.ids, w.csv(t, query("t")))
			if strings.HasSuffix(entry.Name(), "-checkpoint") {
				w.requireReads(t, []peerRead{{"deltalake", managed, converted.Version, canonicalRows(t, w.sql(t, "SELECT * FROM t"))}})
			}

			w.sql(t, "INSERT INTO t SELECT * FROM t", "OPTIMIZE t FULL")
			twice := regexp.MustCompile(`\d`).ReplaceAllString(input.ids, "$0 $0")
			require.Equal(t, twice, w.csv(t, query("t")))
			require.Equal(t, twice, strings.Join(slices.Concat(spark.SQL(t, query(byPath(managed)))...), " "))
		})
	}
}

// sparkRows is nil if Spark refuses the files.
func sparkRows(t *testing.T, spark peers.Spark, path string) (rows []string) {
	spark.Call(t, &rows, otherWriters, "rows", path)
	return rows
}

// requireSameInSpark has Tarn read plain files, convert them and rewrite them. Spark judges what it wrote each time.
func (w workbench) requireSameInSpark(t *testing.T, spark peers.Spark, want []string) {
	byPath, copied := "parquet.`"+w.root+"`", t.TempDir()
	w.sql(t, "CREATE TABLE copied LOCATION '"+copied+"' AS SELECT * FROM "+byPath)
	require.Equal(t, strconv.Itoa(len(want)), w.csv(t, "SELECT count(*) FROM "+byPath))
	if len(want) == 0 {
		return
	}
	require.Equal(t, want, sparkRows(t, spark, copied+"/*.parquet"))
	w.requireExtremesFound(t, byPath)
	w.sql(t, "CONVERT TO DELTA "+byPath, "CREATE TABLE t LOCATION '"+w.root+"'")
	require.Equal(t, strconv.Itoa(len(want)), w.csv(t, "SELECT count(*) FROM t"))
	w.requireExtremesFound(t, "t")
	w.tarn(t, "check", "t", "--deep")
	before, err := filepath.Glob(w.root + "/*.parquet")
	require.NoError(t, err)
	w.sql(t, "OPTIMIZE t FULL")
	for _, file := range before {
		require.NoError(t, os.Remove(file))
	}
	require.Equal(t, want, sparkRows(t, spark, w.root+"/*.parquet"))
}

// requireExtremesFound filters by each column's least and greatest value, as the table copied has them.
func (w workbench) requireExtremesFound(t *testing.T, table string) {
	var columns []struct {
		Name string `json:"col_name"`
		Type string `json:"data_type"`
	}
	require.NoError(t, json.Unmarshal(w.sql(t, "DESCRIBE copied"), &columns))
	var extremes, filters []string
	for _, c := range columns[:min(len(columns), 20)] {
		if strings.Contains(c.Type, "<") {
			continue
		}
		spell, parse := "hex(string(%s))", "CAST(string(unhex('%s')) AS "+c.Type+")"
		if c.Type == "binary" {
			spell, parse = "hex(%s)", "unhex('%s')"
		}
		for _, extreme := range []string{"min", "max"} {
			extremes = append(extremes, fmt.Sprintf(spell, extreme+"(`"+c.Name+"`)"))
			filters = append(filters, "`"+c.Name+"` = "+parse)
		}
	}
	if len(filters) == 0 {
		return
	}
	var values []struct{ Each []*string }
	require.NoError(t, json.Unmarshal(w.sql(t, "SELECT array("+strings.Join(extremes, ", ")+") AS each FROM copied"), &values))
	counts := []string{"true"}
	for i, value := range values[0].Each {
		if value != nil {
			filter := fmt.Sprintf(filters[i], *value)
			counts = append(counts, fmt.Sprintf("(SELECT count(*) FROM %s WHERE %s) = (SELECT greatest(count_if(%[2]s), 1) FROM copied)", table, filter))
		}
	}
	require.NotContains(t, w.csv(t, "SELECT "+strings.Join(counts, ", ")), "false", counts)
}

// refusedFiles are those that Spark refuses too, with what Tarn must name.
var refusedFiles = map[string]string{
	"byte_stream_split_extended.gzip": "Float16", "float16_nonzeros_and_nans": "Float16", "float16_zeros_and_nans": "Float16", "floating_orders_nan_count": "Float16",
}

func publicParquetFiles(t *testing.T, spark peers.Spark) {
	folder := folderOf(t, "TARN_TEST_PARQUET")
	files, err := filepath.Glob(filepath.Join(folder, "*.parquet"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".parquet")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := diskWorkbench(t)
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(w.root, "a.parquet"), content, 0o600))
			want := sparkRows(t, spark, w.root)
			if cause, refused := refusedFiles[name]; refused {
				require.Nil(t, want)
				require.Contains(t, w.refused(t, "sql", "SELECT * FROM parquet.`"+w.root+"`"), cause)
				return
			}
			if want == nil {
				// pyarrow's rows are the right ones, and Spark can spell those once pyarrow has written them plainly.
				plain := filepath.Join(t.TempDir(), "plain.parquet")
				peers.Clients.Python(t, nil, new(any), "rewrite_plainly.py", file, plain)
				want = sparkRows(t, spark, plain)
				require.NotNil(t, want)
			}
			if name == "unknown-logical-type" {
				// Its names have spaces, so no Delta table without column mapping can hold its rows.
				require.JSONEq(t, "["+strings.Join(want, ",")+"]", string(w.sql(t, "SELECT * FROM parquet.`"+w.root+"` ORDER BY 1")))
				return
			}
			w.requireSameInSpark(t, spark, want)
		})
	}
}

func legacyCalendars(t *testing.T, spark peers.Spark) {
	for _, zone := range []string{"UTC", "America/Los_Angeles", "Europe/Paris", "Australia/Sydney", "Asia/Kolkata", "+05:30"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			w := diskWorkbench(t)
			for _, timestamps := range []string{"INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"} {
				spark.Call(t, nil, otherWriters, "write_legacy", w.root, zone, timestamps)
			}
			w.requireSameInSpark(t, spark, sparkRows(t, spark, w.root))
		})
	}
}

func everyVariant(t *testing.T, spark peers.Spark) {
	for _, shredding := range []string{"false", "true"} {
		t.Run("shredding "+shredding, func(t *testing.T) {
			w := diskWorkbench(t)
			spark.Call(t, nil, otherWriters, "write_variants", w.root, shredding)
			table := byPath(w.root)
			query := "SELECT DISTINCT abs(id), to_json(v), schema_of_variant(v), to_json(a), schema_of_variant(a[0]) FROM " + table + " ORDER BY 1"
			want := spark.SQL(t, query)
			for _, statement := range []string{"OPTIMIZE %s FULL", "UPDATE %s SET id = -id", "INSERT INTO %s SELECT * FROM %[1]s"} {
				w.sql(t, fmt.Sprintf(statement, table))
				require.Equal(t, want, spark.SQL(t, query), statement)
			}
		})
	}
}

func userDefinedTypes(t *testing.T, spark peers.Spark) {
	w := diskWorkbench(t)
	spark.Call(t, nil, otherWriters, "write_vectors", w.root)
	w.sql(t, "CREATE TABLE t LOCATION '"+w.root+"'", "ALTER TABLE t ALTER COLUMN id COMMENT 'x'", "ALTER TABLE t ADD COLUMN s STRING",
		"INSERT INTO t SELECT * FROM t", "OPTIMIZE t FULL")
	require.Equal(t, [][]string{{"[1.0,2.0]"}, {"[1.0,2.0]"}}, spark.SQL(t, "SELECT CAST(v AS STRING) FROM "+byPath(w.root)))
}
