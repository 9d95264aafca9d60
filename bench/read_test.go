//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/interop/peers"
)

var readRuns = flag.Int("read-runs", 5, "how often TestRead does each read on disk")

// readCase is a read of the table t, as each engine spells it.
type readCase struct {
	name, sql string
	// peer is the arguments of read_peer.py, less the table.
	peer []string
	// bare is DuckDB's query, in which %s stands for the files.
	bare string
	// answer, if set, reduces Tarn's rows to the one value that the peer gives.
	answer func(rows [][]string) string
}

func sumBy(key string) readCase {
	const sql = "SELECT %s, sum(amount) FROM %s GROUP BY %[1]s"
	return readCase{name: "sum by " + key, sql: fmt.Sprintf(sql, key, "t"), peer: []string{"sum", key}, bare: fmt.Sprintf(sql, key, "%s")}
}

func lookUp(id int) readCase {
	sql := "SELECT id, region, shop, amount FROM %s WHERE id = " + strconv.Itoa(id)
	return readCase{name: "lookup", sql: fmt.Sprintf(sql, "t"), peer: []string{"lookup", strconv.Itoa(id)}, bare: sql}
}

// TestRead times reads of tables that deltalake made, at two sizes. Ratios are to the
// time of the whole tarn process; the peers are timed inside theirs.
func TestRead(t *testing.T) {
	peers.Tarn(t) // A build that fails should not wait for the tables.
	const numFiles = 9
	detail := readCase{name: "detail", sql: "DESCRIBE DETAIL t", peer: []string{"detail"}, answer: func(rows [][]string) string { return rows[0][numFiles] }}
	history := readCase{name: "history", sql: "DESCRIBE HISTORY t", peer: []string{"history"}, answer: func(rows [][]string) string { return strconv.Itoa(len(rows)) }}
	count := readCase{name: "count", sql: "SELECT count(*) FROM t", peer: []string{"count"}}
	past := readCase{name: "count as of", sql: "SELECT count(*) FROM t VERSION AS OF 550", peer: []string{"count", "550"}}
	for _, scale := range []int{1, 10} {
		for _, table := range []struct {
			name string
			// recipe is the arguments of read_peer.py, less the table.
			recipe []any
			cases  []readCase
		}{
			{"log", []any{"log", 30_000 * scale, 599}, []readCase{detail, history, count}},
			{"partitioned log with a tail", []any{"log", 30_000 * scale, 499, "region"}, []readCase{detail, past}},
			{"rows", []any{"sales", 4_000_000 * scale}, []readCase{sumBy("region"), sumBy("shop"), lookUp(1_234_567)}},
			{"partitions", []any{"sales", 4_000_000 * scale, "region"}, []readCase{sumBy("region"), sumBy("shop")}},
			{"files", []any{"files", 1000 * scale}, []readCase{lookUp(54_321), sumBy("region")}},
		} {
			t.Run(fmt.Sprint(table.name, " ", table.recipe[1]), func(t *testing.T) {
				dir := t.TempDir()
				args := []string{"read_peer.py", fmt.Sprint(table.recipe[0]), dir}
				for _, arg := range table.recipe[1:] {
					args = append(args, fmt.Sprint(arg))
				}
				peers.Clients.Python(t, nil, nil, args...)
				t.Run("disk", func(t *testing.T) { readOnDisk(t, dir, table.cases) })
				t.Run("MinIO", func(t *testing.T) { readOnMinIO(t, dir, table.cases[0]) })
				if table.name == "rows" {
					t.Run("deletion vectors", func(t *testing.T) { readWithVectors(t, dir) })
				}
			})
		}
	}
}

// servedTable is a home, and a server on it, with the table t.
type servedTable struct {
	catalogServer
	env []string
}

func serveTable(t *testing.T, env []string, location string) servedTable {
	dir := t.TempDir()
	s := servedTable{env: append(slices.Clone(env), "TARN_HOME="+dir)}
	home{t, s.env}.run("sql", "CREATE TABLE t LOCATION '"+location+"'")
	s.Server = peers.Serve(t, dir, env)
	s.token = s.Token(t, metastore.Admin)
	return s
}

// readers returns the ways to have Tarn do a read.
func (s servedTable) readers(c readCase) (cli, api reader) {
	answer := func(r *reading) {
		if c.answer != nil {
			r.rows = [][]string{{c.answer(r.rows)}}
		}
	}
	return cliReader(s.env, c.sql).then(answer), s.statementReader(c.sql).then(answer)
}

// pythonReader has one of the engines of read_peer.py do the read.
func (c readCase) pythonReader(engine string, env []string, location string) reader {
	return pythonReader(engine, peers.Clients, env, slices.Concat([]string{"read_peer.py", engine, c.peer[0], location}, c.peer[1:])...)
}

// pythonReaders returns each engine that has a way to do the read.
func (c readCase) pythonReaders(env []string, location string) []reader {
	readers := []reader{c.pythonReader("deltalake", env, location)}
	// pyarrow goes on reading after its first rows, and then aborts the process.
	if c.peer[0] != "history" && c.peer[0] != "head" {
		readers = append(readers, c.pythonReader("deltalake+pyarrow", env, location))
	}
	if c.bare != "" || c.peer[0] == "head" {
		readers = append(readers, c.pythonReader("polars", env, location))
	}
	return readers
}

// bareFiles leaves out checkpoints.
func bareFiles(dir string) string { return "read_parquet('" + dir + "/**/*[!t].parquet')" }

func readOnDisk(t *testing.T, dir string, cases []readCase) {
	s := serveTable(t, nil, dir)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			cli, api := s.readers(c)
			readers := append([]reader{cli, api}, c.pythonReaders(nil, dir)...)
			if c.bare != "" {
				readers = append(readers, duckReader(fmt.Sprintf(c.bare, bareFiles(dir))))
			}
			compareReaders(t, *readRuns, readers...)
		})
	}
}

// upload copies a directory to a store, and returns its location there.
func upload(t *testing.T, store peers.Store, dir, name string) string {
	location := store.Root + "/" + name
	peers.Output(t, peers.Command(t, store.Env, peers.Copiers.Bin(t, "s5cmd"), "--log", "error", "--endpoint-url", store.Endpoint, "cp", dir+"/", location+"/"))
	return location
}

// emptyCache makes the next read a cold one.
func emptyCache(t *testing.T, server peers.Server) func() {
	return func() { require.NoError(t, os.RemoveAll(filepath.Join(server.Home, "cache", "files"))) }
}

// farReaders leaves out DuckDB, which has no S3 client here.
func (s servedTable) farReaders(t *testing.T, far *peers.Proxy, location string, c readCase, more ...reader) []reader {
	cli, api := s.readers(c)
	cold := emptyCache(t, s.Server)
	own := []reader{cli.after(cold), {"tarn sql, again", cli.read}, api.after(cold)}
	return slice.Map(slices.Concat(own, c.pythonReaders(far.Env, location), more), func(r reader) reader { return r.through(far) })
}

func readOnMinIO(t *testing.T, dir string, c readCase) {
	minio := peers.MinIO(t)
	far, location := minio.Delayed(t, latency), upload(t, minio, dir, "t")
	t.Log(c.name)
	compareReaders(t, min(3, *readRuns), serveTable(t, far.Env, location).farReaders(t, far, location, c)...)
}

// TestWideRead asks for little of a table with 42 columns, in an object store.
func TestWideRead(t *testing.T) {
	peers.Tarn(t)
	// Engines spell doubles differently, and any ten rows will do.
	firstColumns := func(r *reading) { r.rows = [][]string{r.rows[0][:4]} }
	count := func(r *reading) { r.rows = [][]string{{strconv.Itoa(len(r.rows))}} }
	wholeRow := lookUp(1_234_567)
	wholeRow.sql = "SELECT * FROM t WHERE id = 1234567"
	head := readCase{name: "LIMIT 10", sql: "SELECT * FROM t LIMIT 10", peer: []string{"head"}}
	for _, rows := range []string{"4000000", "40000000"} {
		t.Run(rows, func(t *testing.T) {
			dir, minio := t.TempDir(), peers.MinIO(t)
			peers.Clients.Python(t, nil, nil, "read_peer.py", "wide", dir, rows)
			far, location := minio.Delayed(t, latency), upload(t, minio, dir, "t")
			require.NoError(t, os.RemoveAll(dir))
			s := serveTable(t, far.Env, location)
			for _, c := range []struct {
				readCase
				reduce func(*reading)
			}{{sumBy("region"), func(*reading) {}}, {wholeRow, firstColumns}, {head, count}} {
				t.Run(c.name, func(t *testing.T) {
					daft := pythonReader("daft", peers.Daft, far.Env, slices.Concat([]string{"read_daft.py", c.peer[0], location}, c.peer[1:])...)
					readers := s.farReaders(t, far, location, c.readCase, daft)
					compareReaders(t, *readRuns, slice.Map(readers, func(r reader) reader { return r.then(c.reduce) })...)
				})
			}
		})
	}
}

// readWithVectors has Tarn delete 1% of the rows. DuckDB has to leave those out by a filter,
// and is also timed without it.
func readWithVectors(t *testing.T, dir string) {
	s, c := serveTable(t, nil, dir), sumBy("region")
	home{t, s.env}.run("sql", "ALTER TABLE t SET TBLPROPERTIES (delta.enableDeletionVectors = true); DELETE FROM t WHERE shop < 10")
	cli, api := s.readers(c)
	unfiltered := duckReader(fmt.Sprintf(c.bare, bareFiles(dir))).then(func(r *reading) { r.rows = nil })
	compareReaders(t, *readRuns, cli, api, c.pythonReader("deltalake", nil, dir), c.pythonReader("polars", nil, dir),
		duckReader(fmt.Sprintf(c.bare, bareFiles(dir)+" WHERE shop >= 10")), reader{"DuckDB, all rows", unfiltered.read})
}

// TestStart times commands that do next to nothing. Each row but the REST call's is a
// whole process.
func TestStart(t *testing.T) {
	dir := t.TempDir()
	peers.Clients.Python(t, nil, nil, "read_peer.py", "sales", dir, "1000")
	s := serveTable(t, nil, dir)
	readers := []reader{{"import deltalake", func(t *testing.T) reading {
		r, _ := wholeProcess(t, peers.Clients.PythonCommand(t, nil, "-c", "import deltalake"))
		return r
	}}, {"REST get-table", func(t *testing.T) reading {
		r, _ := s.request(t, "GET "+catalogAPI+"/tables/main.default.t", "")
		return r
	}}}
	for _, sql := range []string{"SHOW TABLES", "DESCRIBE t", "DESCRIBE DETAIL t", "DESCRIBE HISTORY t", "SELECT 1", "SELECT max(id) FROM t"} {
		readers = append(readers, reader{sql, func(t *testing.T) reading {
			r, _ := wholeProcess(t, peers.Command(t, s.env, peers.Tarn(t), "sql", sql))
			return r
		}})
	}
	compareReaders(t, 21, readers...)
}
