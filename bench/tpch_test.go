//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/sql/syntax"
	"tarn/interop/peers"
)

var tpchScales = flag.String("tpch-scales", "1 10", "the scale factors of TestTPCH")

var tpchTables = []string{"customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"}

// tpchMemory is what each engine may use, in GiB.
const tpchMemory = 8

// tpchQueries returns those of the interop tests, in SQL that every engine takes.
func tpchQueries(t *testing.T) []string {
	script, err := os.ReadFile("../interop/testdata/spark/tpch.sql")
	require.NoError(t, err)
	portable := strings.NewReplacer(
		"< '1995-03-15'", "< DATE '1995-03-15'", "> '1995-03-15'", "> DATE '1995-03-15'",
		"add_months(DATE '1993-10-01', 3)", "DATE '1994-01-01'",
		"GROUP BY ALL", "GROUP BY c_custkey, c_name, c_acctbal, n_name, c_address, c_phone, c_comment",
	)
	return slice.Map(syntax.Split(portable.Replace(string(script))), func(s syntax.Source) string { return s.Text })
}

// tpchData makes Delta tables in a directory, of the generator's own Parquet files.
func tpchData(t *testing.T, scale string) string {
	dir := t.TempDir()
	factor, err := strconv.Atoi(scale)
	require.NoError(t, err)
	peers.Output(t, peers.Command(t, nil, peers.TPCH.Bin(t, "tpchgen-cli"), "parquet", "-s", scale, "--parts", strconv.Itoa(2*factor), "--output-dir", dir))
	for _, name := range tpchTables {
		home{t, []string{"TARN_HOME=" + t.TempDir()}}.run("sql", "CONVERT TO DELTA parquet."+syntax.QuoteName(filepath.Join(dir, name)))
	}
	return dir
}

// answer is how an engine did on one query.
type answer struct {
	Seconds float64
	Rows    int
}

// tpchEngine runs queries, each once, on the tables under a root.
type tpchEngine struct {
	name string
	run  func(t *testing.T, root string, queries []string) []answer
}

func timeEach(queries []string, countRows func(sql string) int) []answer {
	return slice.Map(queries, func(sql string) (a answer) {
		a.Seconds = timed(func() { a.Rows = countRows(sql) }).Seconds()
		return a
	})
}

// tarnEngine starts with an empty cache. If cold, each query does.
func tarnEngine(name string, env []string, cold bool) tpchEngine {
	return tpchEngine{name, func(t *testing.T, root string, queries []string) []answer {
		dir := t.TempDir()
		for _, table := range tpchTables {
			home{t, append(slices.Clone(env), "TARN_HOME="+dir)}.run("sql", "CREATE TABLE "+table+" LOCATION '"+root+"/"+table+"'")
		}
		s := catalogServer{Server: peers.Serve(t, dir, env, "--statement-memory", fmt.Sprint(tpchMemory, "GiB"))}
		s.token = s.Token(t, metastore.Admin)
		return slice.Map(queries, func(sql string) answer {
			if cold {
				emptyCache(t, s.Server)()
			}
			got := s.statementReader(sql).read(t)
			return answer{got.Wall, len(got.rows)}
		})
	}}
}

func duckEngine() tpchEngine {
	return tpchEngine{"DuckDB", func(t *testing.T, root string, queries []string) []answer {
		d := openDuck(t)
		defer d.close()
		for _, table := range tpchTables {
			d.run(t, fmt.Sprintf("CREATE VIEW %s AS FROM read_parquet('%s/%[1]s/*.parquet')", table, root))
		}
		return timeEach(queries, func(sql string) int { return len(d.query(t, sql)) })
	}}
}

func polarsEngine(env []string) tpchEngine {
	return tpchEngine{"Polars", func(t *testing.T, root string, queries []string) (answers []answer) {
		peers.Clients.Python(t, env, &answers, append([]string{"tpch_peer.py", root, strings.Join(tpchTables, " ")}, queries...)...)
		return answers
	}}
}

// warmedUp has an engine on the JVM run the queries once more, off the clock, the first time.
func (e tpchEngine) warmedUp() tpchEngine {
	var once sync.Once
	return tpchEngine{e.name, func(t *testing.T, root string, queries []string) []answer {
		once.Do(func() { e.run(t, root, queries) })
		return e.run(t, root, queries)
	}}
}

func sparkEngine(start func() peers.Spark) tpchEngine {
	return tpchEngine{"Spark", func(t *testing.T, root string, queries []string) []answer {
		spark := start()
		for _, table := range tpchTables {
			spark.SQL(t, fmt.Sprintf("CREATE OR REPLACE TEMP VIEW %s AS SELECT * FROM delta.`%s/%[1]s`", table, root))
		}
		return timeEach(queries, func(sql string) int { return len(spark.SQL(t, sql)) })
	}}.warmedUp()
}

// fullSpeed undoes the tuning for tiny tables, and suits the shuffle to two cores.
var fullSpeed = peers.Settings{
	"spark.driver.extraJavaOptions": "-XX:+UseParallelGC -Duser.timezone=UTC", "spark.driver.memory": fmt.Sprint(tpchMemory, "g"),
	"spark.sql.shuffle.partitions": "8", "spark.default.parallelism": "2", "spark.sql.adaptive.enabled": "true",
	"spark.sql.codegen.wholeStage": "true", "spark.sql.codegen.factoryMode": "FALLBACK",
}

func trinoEngine(start func() peers.Trino) tpchEngine {
	return tpchEngine{"Trino", func(t *testing.T, root string, queries []string) []answer {
		if filepath.IsAbs(root) {
			root = "file://" + root
		}
		trino := start()
		views := slice.Map(tpchTables, func(table string) string {
			name := trino.Register(t, root+"/"+table)
			trino.Query(t, "ANALYZE "+name) // It orders joins by these statistics.
			return table + " AS (TABLE " + name + ")"
		})
		return timeEach(queries, func(sql string) int {
			return len(trino.Query(t, "WITH "+strings.Join(views, ", ")+" SELECT * FROM ("+sql+")"))
		})
	}}.warmedUp()
}

// TestTPCH runs the 22 queries on Delta tables, in engines that are already up. DuckDB reads
// the same files without their log, and only on disk.
func TestTPCH(t *testing.T) {
	queries, minio := tpchQueries(t), peers.MinIO(t)
	spark := sparkEngine(sync.OnceValue(func() peers.Spark { return peers.Spark4.Start(t, minio.S3AWithKeys().With(fullSpeed)) }))
	trino := trinoEngine(sync.OnceValue(func() peers.Trino { return peers.StartTrinoAtFullSpeed(t, minio, tpchMemory) }))
	tarn, others := tarnEngine("Tarn", minio.Env, false), []tpchEngine{polarsEngine(minio.Env), trino, spark}
	for scale := range strings.FieldsSeq(*tpchScales) {
		t.Run(scale, func(t *testing.T) {
			dir := tpchData(t, scale)
			t.Run("disk", func(t *testing.T) {
				compareEngines(t, dir, queries, append([]tpchEngine{tarn, duckEngine()}, others...))
			})
			t.Run("MinIO", func(t *testing.T) {
				root := upload(t, minio, dir, "tpch-"+scale)
				compareEngines(t, root, queries, append([]tpchEngine{tarn, tarnEngine("Tarn, always cold", minio.Env, true)}, others...))
			})
		})
	}
}

// compareEngines logs their totals against the first's. The interop tests check the values.
func compareEngines(t *testing.T, root string, queries []string, engines []tpchEngine) {
	var first []answer
	total := func(answers []answer) (seconds float64) {
		for _, a := range answers {
			seconds += a.Seconds
		}
		return seconds
	}
	for _, engine := range engines {
		t.Run(engine.name, func(t *testing.T) {
			answers := engine.run(t, root, queries)
			if first == nil {
				first = answers
			}
			rows := func(a answer) int { return a.Rows }
			t.Logf("%6.1f s (%5.2fx): %.2f", total(answers), total(answers)/total(first), slice.Map(answers, func(a answer) float64 { return a.Seconds }))
			require.Equal(t, slice.Map(first, rows), slice.Map(answers, rows))
		})
	}
}
