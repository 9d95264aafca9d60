//go:build interop

package interop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/interop/peers"
)

// workbench is a Tarn home, and a place for external tables.
type workbench struct {
	root string
	env  []string
}

func onWorkbenches(t *testing.T, test func(*testing.T, workbench)) {
	t.Run("disk", func(t *testing.T) { test(t, diskWorkbench(t)) })
	t.Run("MinIO", func(t *testing.T) { test(t, minioWorkbench(t, peers.MinIO(t))) })
}

func diskWorkbench(t *testing.T) workbench {
	return workbench{root: t.TempDir(), env: []string{"TARN_HOME=" + t.TempDir()}}
}

func minioWorkbench(t *testing.T, minio peers.Store) workbench {
	return workbench{root: minio.Root, env: append(slices.Clone(minio.Env), "TARN_HOME="+t.TempDir())}
}

// sql returns the result of the last statement.
func (w workbench) sql(t *testing.T, statements ...string) []byte {
	t.Helper()
	output := bytes.TrimSpace(peers.Output(t, peers.Command(t, w.env, peers.Tarn(t), "sql", "--format", "json", strings.Join(statements, ";\n"))))
	return output[bytes.LastIndexByte(output, '\n')+1:]
}

// peerRead is a request to read_tables.py, and the rows that it must give.
type peerRead struct {
	Reader   string `json:"reader"`
	Location string `json:"location"`
	Version  int64  `json:"version"`
	want     []string
}

func (w workbench) requireReads(t *testing.T, reads []peerRead) {
	t.Helper()
	requests, err := json.Marshal(reads)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "requests.json")
	require.NoError(t, os.WriteFile(file, requests, 0o600))
	var replies []json.RawMessage
	peers.Clients.Python(t, w.env, &replies, "read_tables.py", file)
	for i, read := range reads {
		t.Run(fmt.Sprintf("%s/%d/%s", strings.TrimPrefix(read.Location, w.root+"/"), read.Version, read.Reader), func(t *testing.T) {
			require.Equal(t, read.want, canonicalRows(t, replies[i]))
		})
	}
}

// canonicalRows spells the rows of a JSON array so that equal ones are equal.
func canonicalRows(t *testing.T, array []byte) []string {
	t.Helper()
	var rows []any
	decoder := json.NewDecoder(bytes.NewReader(array))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&rows))
	texts := make([]string, len(rows))
	for i, row := range rows {
		text, err := json.Marshal(withPlainFloats(row))
		require.NoError(t, err)
		texts[i] = string(text)
	}
	slices.Sort(texts)
	return texts
}

func withPlainFloats(value any) any {
	switch v := value.(type) {
	case json.Number:
		if float, err := v.Float64(); err == nil && strings.ContainsAny(string(v), ".eE") {
			return float
		}
	case []any:
		for i := range v {
			v[i] = withPlainFloats(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withPlainFloats(v[key])
		}
	}
	return value
}

// dmlSteps has a statement for each version of a table. A row is id:name:part,
// and a change has its type in front.
var dmlSteps = []struct{ sql, rows, changes string }{
	{
		"INSERT INTO t SELECT id, name, named_struct('twice', id * 2, 'tags', array(name)), part FROM VALUES (1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'x'), (4, 'd', 'y/%'), (5, 'e', 'y/%'), (6, 'f', 'z') AS v(id, name, part)",
		"1:a:x 2:b:x 3:c:x 4:d:y/% 5:e:y/% 6:f:z",
		"insert:1:a:x insert:2:b:x insert:3:c:x insert:4:d:y/% insert:5:e:y/% insert:6:f:z",
	},
	{"DELETE FROM t WHERE id = 2", "1:a:x 3:c:x 4:d:y/% 5:e:y/% 6:f:z", "delete:2:b:x"},
	{
		"UPDATE t SET name = 'u', s.tags = array('u'), part = 'z' WHERE name = 'a'",
		"1:u:z 3:c:x 4:d:y/% 5:e:y/% 6:f:z",
		"update_preimage:1:a:x update_postimage:1:u:z",
	},
	{
		`MERGE INTO t USING (SELECT id, 'm' AS name, named_struct('twice', id * 2, 'tags', array('m')) AS s, 'x' AS part FROM VALUES (4), (6), (7) AS v(id)) n ON t.id = n.id
		WHEN MATCHED AND t.id = 6 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`,
		"1:u:z 3:c:x 4:m:x 5:e:y/% 7:m:x",
		"delete:6:f:z update_preimage:4:d:y/% update_postimage:4:m:x insert:7:m:x",
	},
	{
		"INSERT INTO t REPLACE WHERE id >= 7 VALUES (8, 'r', named_struct('twice', 16, 'tags', array('r')), 'z')",
		"1:u:z 3:c:x 4:m:x 5:e:y/% 8:r:z",
		"delete:7:m:x insert:8:r:z",
	},
	{"DELETE FROM t WHERE part = 'x'", "1:u:z 5:e:y/% 8:r:z", "delete:3:c:x delete:4:m:x"},
	{"INSERT OVERWRITE t SELECT * FROM t WHERE id = 5", "5:e:y/%", "delete:1:u:z delete:5:e:y/% delete:8:r:z insert:5:e:y/%"},
	{"TRUNCATE TABLE t", "", "delete:5:e:y/%"},
}

func dmlRows(t *testing.T, list string) []string {
	var rows []string
	for row := range strings.FieldsSeq(list) {
		parts, change := strings.Split(row, ":"), ""
		if len(parts) == 4 {
			parts, change = parts[1:], fmt.Sprintf(`,"_change_type":%q`, parts[0])
		}
		rows = append(rows, fmt.Sprintf(`{"id":%s,"name":%q,"s":{"twice":%d,"tags":[%[2]q]},"part":%[4]q%s}`, parts[0], parts[1], 2*int(parts[0][0]-'0'), parts[2], change))
	}
	return canonicalRows(t, []byte("["+strings.Join(rows, ",")+"]"))
}

// playDML runs the first steps on a new table, and returns its location.
func (w workbench) playDML(t *testing.T, name, clauses string, steps int) string {
	location := w.root + "/" + name
	script := []string{fmt.Sprintf("CREATE TABLE t (id BIGINT NOT NULL, name STRING, s STRUCT<twice: INT, tags: ARRAY<STRING>>, part STRING) LOCATION '%s' %s", location, clauses)}
	for _, step := range dmlSteps[:steps] {
		script = append(script, step.sql)
	}
	w.sql(t, append(script, "DROP TABLE t")...)
	return location
}

func TestPeersReadEachKindOfWrite(t *testing.T) {
	const (
		partitioned = "PARTITIONED BY (part) "
		vectors     = "'delta.enableDeletionVectors' = 'true'"
		feed        = "'delta.enableChangeDataFeed' = 'true'"
		tracking    = "'delta.enableRowTracking' = 'true'"
	)
	with := func(properties ...string) string { return "TBLPROPERTIES (" + strings.Join(properties, ", ") + ")" }
	onWorkbenches(t, func(t *testing.T, w workbench) {
		var reads []peerRead
		for _, table := range []struct{ name, clauses, readers string }{
			{"plain", "", "deltalake polars"},
			{"partitioned", partitioned, "deltalake polars"},
			{"vectors", with(vectors), "deltalake polars"},
			{"feed", with(feed), "changes"},
			{"partitioned-feed-vectors", partitioned + with(feed, vectors), "deltalake polars changes"},
			{"mapped-by-name", partitioned + with("'delta.columnMapping.mode' = 'name'"), "deltalake"},
			{"mapped-by-id", partitioned + with("'delta.columnMapping.mode' = 'id'"), "deltalake"},
			{"tracked", with(tracking, "'delta.enableInCommitTimestamps' = 'true'"), "deltalake polars"},
		} {
			location := w.playDML(t, table.name, table.clauses, len(dmlSteps))
			for i, step := range dmlSteps {
				for reader := range strings.FieldsSeq(table.readers) {
					want := step.rows
					if reader == "changes" {
						want = step.changes
					}
					reads = append(reads, peerRead{reader, location, int64(i + 1), dmlRows(t, want)})
				}
			}
		}
		w.requireReads(t, reads)
	})
}

func trinoReadsWritesMappedByID(t *testing.T, minio peers.Store, trino peers.Trino) {
	location := minioWorkbench(t, minio).playDML(t, "ids", "PARTITIONED BY (part) TBLPROPERTIES ('delta.columnMapping.mode' = 'id')", 5)

	rows := trino.Query(t, "SELECT array_join(array_agg(format('%s:%s:%s', s.twice / 2, s.tags[1], part) ORDER BY id), ' ') FROM "+trino.Register(t, location))
	require.Equal(t, [][]any{{dmlSteps[4].rows}}, rows)
}

// extremeValues has two values of each type, in SQL and in JSON.
var extremeValues = []struct {
	typ       string
	sql, json [2]string
}{
	{"BOOLEAN", [2]string{"true", "false"}, [2]string{"true", "false"}},
	{"TINYINT", [2]string{"-128", "127"}, [2]string{"-128", "127"}},
	{"SMALLINT", [2]string{"-32768", "32767"}, [2]string{"-32768", "32767"}},
	{"INT", [2]string{"-2147483648", "2147483647"}, [2]string{"-2147483648", "2147483647"}},
	{"BIGINT", [2]string{"-9223372036854775808", "9007199254740993"}, [2]string{"-9223372036854775808", "9007199254740993"}},
	{"FLOAT", [2]string{"1.1", "'-Infinity'"}, [2]string{"1.1", `"-Infinity"`}},
	{"DOUBLE", [2]string{"'NaN'", "1.5E300"}, [2]string{`"NaN"`, "1.5e300"}},
	{"DECIMAL(4,4)", [2]string{"0.0001", "0.9999"}, [2]string{`"0.0001"`, `"0.9999"`}},
	{"DECIMAL(38,2)", [2]string{"123456789012345678901234567890123456.78", "-1"}, [2]string{`"123456789012345678901234567890123456.78"`, `"-1.00"`}},
	{"STRING", [2]string{"'a=b/c %2F+é\"'", "repeat('z', 32) || '😀'"}, [2]string{`"a=b/c %2F+é\""`, `"zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz😀"`}},
	{"DATE", [2]string{"'0001-01-01'", "'9999-12-31'"}, [2]string{`"0001-01-01"`, `"9999-12-31"`}},
	{"TIMESTAMP", [2]string{"'1969-12-31 23:59:59.999999'", "'2024-02-29 12:00:00.000001+02:00'"}, [2]string{`"1969-12-31T23:59:59.999999Z"`, `"2024-02-29T10:00:00.000001Z"`}},
	{"TIMESTAMP_NTZ", [2]string{"'1900-01-01 00:00:00'", "'2024-02-29 12:00:00.123456'"}, [2]string{`"1900-01-01T00:00:00"`, `"2024-02-29T12:00:00.123456"`}},
	{"STRING", [2]string{"repeat('é', 300)", "''"}, [2]string{`"` + strings.Repeat("é", 300) + `"`, `""`}},
	{"TIMESTAMP", [2]string{"'0001-01-01'", "'9999-12-31 23:59:59.999999'"}, [2]string{`"0001-01-01T00:00:00Z"`, `"9999-12-31T23:59:59.999999Z"`}},
	{"DOUBLE", [2]string{"'Infinity'", "4.9E-324"}, [2]string{`"Infinity"`, "4.9e-324"}},
	{"BINARY", [2]string{"X'00FF'", "X'61'"}, [2]string{`"AP8="`, `"YQ=="`}},
	{"ARRAY<STRUCT<a: INT>>", [2]string{"array(named_struct('a', 1), NULL)", "array()"}, [2]string{`[{"a":1},null]`, "[]"}},
	{"MAP<STRING, ARRAY<INT>>", [2]string{"map('k', array(1, NULL))", "map('k', NULL)"}, [2]string{`{"k":[1,null]}`, `{"k":null}`}},
}

func TestPeersReadEveryTypeAndTheirFiltersMissNothing(t *testing.T) {
	// Each row gets a file of its own, so that its values are the file's bounds. Then
	// all go into one file.
	const rows, partitionable = 3, 13
	columns, inserts, objects := []string{"id INT"}, make([]string, rows), make([]string, rows)
	var partitions []string
	for i, v := range extremeValues {
		name := fmt.Sprint("c", i)
		if columns = append(columns, name+" "+v.typ); i < partitionable {
			partitions = append(partitions, name)
		}
		for row := range rows {
			inserts[row] += ", " + append(v.sql[:], "NULL")[row]
			objects[row] += fmt.Sprintf(",%q:%s", name, append(v.json[:], "null")[row])
		}
	}
	for row := range rows {
		inserts[row] = fmt.Sprintf("INSERT INTO t VALUES (%d%s)", row, inserts[row])
		objects[row] = fmt.Sprintf(`{"id":%d%s}`, row, objects[row])
	}
	want := canonicalRows(t, []byte("["+strings.Join(objects, ",")+"]"))

	onWorkbenches(t, func(t *testing.T, w workbench) {
		var reads []peerRead
		for name, clause := range map[string]string{"flat": "", "partitioned": "PARTITIONED BY (" + strings.Join(partitions, ", ") + ")"} {
			location := w.root + "/" + name
			create := fmt.Sprintf("CREATE TABLE t (%s) %s LOCATION '%s'", strings.Join(columns, ", "), clause, location)
			require.Equal(t, want, canonicalRows(t, w.sql(t, slices.Concat([]string{create}, inserts, []string{"SELECT * FROM t"})...)))
			w.sql(t, "INSERT OVERWRITE t SELECT * FROM t", "DROP TABLE t")
			for _, version := range []int64{rows, rows + 1} {
				reads = append(reads, peerRead{"deltalake", location, version, want}, peerRead{"polars", location, version, want}, peerRead{"filters", location, version, []string{}})
			}
		}
		w.requireReads(t, reads)
	})
}

func TestPeersReadGeneratedColumnsAndDefaults(t *testing.T) {
	onWorkbenches(t, func(t *testing.T, w workbench) {
		location := w.root + "/t"
		w.sql(t,
			`CREATE TABLE t (id INT, code CHAR(3) DEFAULT 'x', next INT GENERATED ALWAYS AS (id + 1)) LOCATION '`+location+`'
			TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')`,
			"ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)",
			"INSERT INTO t (id) VALUES (1), (2)",
			"UPDATE t SET id = 5, code = 'ab' WHERE id = 2")
		w.requireReads(t, []peerRead{{"deltalake", location, 3, canonicalRows(t, []byte(`[{"id":1,"code":"x  ","next":2},{"id":5,"code":"ab ","next":6}]`))}})
	})
}

func TestWritingBesideDeltalakeLosesNothing(t *testing.T) {
	onWorkbenches(t, func(t *testing.T, w workbench) {
		location := w.root + "/t"
		w.sql(t, "CREATE TABLE t (id BIGINT, n BIGINT) LOCATION '"+location+"'", "INSERT INTO t VALUES (0, 0)")
		var stdout, stderr bytes.Buffer
		rival := peers.Clients.PythonCommand(t, w.env, "rival_writer.py", location, "12")
		rival.Stdout, rival.Stderr = &stdout, &stderr
		require.NoError(t, rival.Start())
		done := make(chan error, 1)
		go func() { done <- rival.Wait() }()

		var ids []int
		for len(done) == 0 {
			ids = append(ids, len(ids)+1)
			w.sql(t, fmt.Sprintf(`MERGE INTO t USING (VALUES (0), (%d)) AS s(id) ON t.id = s.id
				WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT (id, n) VALUES (id, 0)`, len(ids)))
			// Without pauses, the slower engine would lose every race.
			time.Sleep(time.Duration(len(ids)%8) * 50 * time.Millisecond)
		}
		require.NoError(t, <-done, "%s", &stderr)
		var acknowledged struct {
			IDs        []int
			Increments int
		}
		require.NoError(t, json.Unmarshal(stdout.Bytes(), &acknowledged))
		require.NotEmpty(t, acknowledged.IDs)
		t.Logf("Tarn merged %d times; deltalake appended %d and updated %d times", len(ids), len(acknowledged.IDs), acknowledged.Increments)

		want := fmt.Sprintf(`[{"id":0,"n":%d}`, len(ids)+acknowledged.Increments)
		for _, id := range slices.Concat(ids, acknowledged.IDs) {
			want += fmt.Sprintf(`,{"id":%d,"n":0}`, id)
		}
		latest := int64(1 + len(ids) + len(acknowledged.IDs) + acknowledged.Increments)
		w.requireReads(t, []peerRead{{"deltalake", location, latest, canonicalRows(t, []byte(want+"]"))}})
	})
}
