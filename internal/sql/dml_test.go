package sql_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/result"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/lake"
	"tarn/internal/sql"
	"tarn/internal/sql/syntax"
)

// dmlLake runs statements on an external table t.
type dmlLake struct {
	*testing.T
	session *sql.Session
	engine  *query.Engine
	store   *interruptingStore
	root    storage.Location
}

// interruptingStore runs a function once, just before a commit.
type interruptingStore struct {
	local.Store
	beforeCommit func()
}

func (s *interruptingStore) Create(ctx context.Context, at storage.Location, content []byte) error {
	if interrupt := s.beforeCommit; interrupt != nil {
		s.beforeCommit = nil
		interrupt()
	}
	return s.Store.Create(ctx, at, content)
}

func newDMLLake(t *testing.T, definition string, script ...string) dmlLake {
	t.Helper()
	dir, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	l := dmlLake{T: t, engine: query.NewEngine(query.Options{Dir: t.TempDir()}), store: &interruptingStore{}, root: dir.Join("t")}
	opened, err := lake.Open(t.Context(), lake.Config{Home: dir.Join("home"), Store: l.store, Now: time.Now, RollbackWindow: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, opened.Close()) })
	l.session = sql.NewSession(opened.Admin(), l.engine)
	l.run("CREATE TABLE t " + definition + " LOCATION '" + l.root.Path() + "'")
	for _, statement := range script {
		l.run(statement)
	}
	return l
}

// try returns the sorted rows of a statement, as a,b c,d.
func (l dmlLake) try(statement string) (string, error) {
	var rows []string
	err := l.session.Run(l.Context(), syntax.Source{Text: statement}, func(answer sql.Result) error {
		for row, err := range answer.All() {
			if err != nil {
				return err
			}
			values := make([]string, len(row))
			for i, value := range row {
				values[i] = string(result.AppendText(nil, value, answer.Columns[i].Type))
			}
			rows = append(rows, strings.Join(values, ","))
		}
		return nil
	})
	slices.Sort(rows)
	return strings.Join(rows, " "), err
}

func (l dmlLake) run(statement string) string {
	l.Helper()
	rows, err := l.try(statement)
	require.NoError(l, err, statement)
	return rows
}

// expect runs a statement, and checks its result and the table's rows afterwards.
func (l dmlLake) expect(statement, result, rows string) {
	l.Helper()
	require.Equal(l, result, l.run(statement), statement)
	require.Equal(l, rows, l.run("SELECT * FROM t"), statement)
}

// refuse checks that a statement fails, and leaves no trace.
func (l dmlLake) refuse(statement, class, message string) {
	l.Helper()
	before := l.files()
	_, err := l.try(statement)
	require.ErrorContains(l, err, message, statement)
	require.Equal(l, class, fault.ClassOf(err).Name, "%s: %v", statement, err)
	require.Equal(l, before, l.files(), statement)
}

func (l dmlLake) files() (keys []string) {
	for object, err := range l.store.List(l.Context(), l.root, storage.ListOptions{}) {
		require.NoError(l, err)
		keys = append(keys, object.Location.Path())
	}
	slices.Sort(keys)
	return keys
}

func (l dmlLake) snapshot() *delta.Snapshot {
	snapshot, err := delta.NewLog(l.store, l.root, time.Now).Latest(l.Context())
	require.NoError(l, err)
	return snapshot
}

func (l dmlLake) lastCommit() []delta.Action {
	snapshot := l.snapshot()
	actions, err := snapshot.Log.ReadCommit(l.Context(), snapshot.Version)
	require.NoError(l, err)
	return actions
}

func (l dmlLake) requireHistory(operation string, entries map[string]delta.Text) {
	l.Helper()
	info := l.lastCommit()[0].CommitInfo
	require.Equal(l, operation, info.Operation)
	for name, want := range entries {
		require.Equal(l, want, info.OperationParameters[name]+info.OperationMetrics[name], name)
	}
}

func TestInsertMatchesColumns(t *testing.T) {
	l := newDMLLake(t, "(id INT NOT NULL, name VARCHAR(3) DEFAULT 'n/a', p STRING) PARTITIONED BY (p) TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')")
	l.expect("INSERT INTO t VALUES (1, 'a', 'x'), ('2', DEFAULT, '')", "2,2", "1,a,x 2,n/a,NULL")
	l.requireHistory("WRITE", map[string]delta.Text{"mode": "Append", "partitionBy": `["p"]`, "numFiles": "2", "numOutputRows": "2"})
	require.True(t, *l.lastCommit()[0].CommitInfo.IsBlindAppend)
	l.expect("INSERT OVERWRITE t (P, id) VALUES ('y', 3)", "1,1", "3,n/a,y")
	l.expect("INSERT INTO t BY NAME SELECT 'b' AS name, 4 AS ID", "1,1", "3,n/a,y 4,b,NULL")
	l.expect("INSERT INTO t PARTITION (p = 'z') SELECT id + 2, name FROM t", "2,2", "3,n/a,y 4,b,NULL 5,n/a,z 6,b,z")
	require.False(t, *l.lastCommit()[0].CommitInfo.IsBlindAppend)
	l.expect("INSERT OVERWRITE t PARTITION (p = 'z') VALUES (7, 'c')", "1,1", "3,n/a,y 4,b,NULL 7,c,z")
	l.requireHistory("WRITE", map[string]delta.Text{"mode": "Overwrite", "predicate": `["p = 'z'"]`})
	l.expect("INSERT INTO t REPLACE WHERE id < 5 VALUES (0, 'd', 'z')", "1,1", "0,d,z 7,c,z")
	l.expect("INSERT INTO t SELECT * FROM t WHERE false", "0,0", "0,d,z 7,c,z")

	l.refuse("INSERT INTO t VALUES (1, 'a')", "INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS", "3 are needed")
	l.refuse("INSERT INTO t (id, ID) VALUES (1, 2)", "COLUMN_ALREADY_EXISTS", "id")
	l.refuse("INSERT INTO t BY NAME SELECT 1 AS id, 2 AS other", "UNRESOLVED_COLUMN.WITH_SUGGESTION", "other")
	l.refuse("INSERT INTO t PARTITION (id = 1) VALUES ('a', 'x')", "NON_PARTITION_COLUMN", "id")
	l.refuse("INSERT INTO t (name) VALUES ('a')", "DELTA_NOT_NULL_CONSTRAINT_VIOLATED", "id")
	l.refuse("INSERT INTO t VALUES (1, 'long', 'x')", "DELTA_EXCEED_CHAR_VARCHAR_LIMIT", "VARCHAR(3)")
	l.refuse("INSERT INTO t REPLACE WHERE id = 0 VALUES (1, 'a', 'x')", "DELTA_REPLACE_WHERE_MISMATCH", "id = 0")

	l.expect("TRUNCATE TABLE t PARTITION (p = 'y')", "", "0,d,z 7,c,z")
	l.expect("TRUNCATE TABLE t", "", "")
	l.requireHistory("TRUNCATE", map[string]delta.Text{"numRemovedFiles": "2"})
}

func TestNewRowsKeepTheTablesRules(t *testing.T) {
	l := newDMLLake(t, "(n INT, twice INT GENERATED ALWAYS AS (n * 2))", "ALTER TABLE t ADD CONSTRAINT small CHECK (n < 10)")
	const broken = "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES"
	l.expect("INSERT INTO t (n) VALUES (1)", "1,1", "1,2")
	l.expect("INSERT INTO t VALUES (2, DEFAULT), (3, 6)", "2,2", "1,2 2,4 3,6")
	l.expect("UPDATE t SET n = 4 WHERE n = 1", "1", "2,4 3,6 4,8")
	l.expect("MERGE INTO t USING VALUES (2), (7) AS s(n) ON t.n = s.n WHEN MATCHED THEN UPDATE SET n = 5 WHEN NOT MATCHED THEN INSERT *", "2,1,0,1", "3,6 4,8 5,10 7,14")
	l.refuse("INSERT INTO t VALUES (1, 3)", broken, "generated column twice")
	l.refuse("INSERT INTO t (n) VALUES (10)", broken, "small (n < 10) with n = 10")
	l.refuse("INSERT INTO t (n) VALUES (NULL)", broken, "n = NULL")
	l.refuse("UPDATE t SET n = n + 3", broken, "n = 10")
	l.refuse("UPDATE t SET twice = 0", broken, "twice")
	l.refuse("MERGE INTO t USING VALUES (11) AS s(n) ON t.n = s.n WHEN NOT MATCHED THEN INSERT *", broken, "n = 11")

	snapshot := l.snapshot()
	snapshot.Schema.Fields[0].Metadata["delta.invariants"] = []byte(`"{\"expression\":{\"expression\":\"n <> 9\"}}"`)
	var err error
	snapshot.Metadata.SchemaString, err = snapshot.Schema.JSON()
	require.NoError(t, err)
	_, err = snapshot.Commit(t.Context(), delta.Transaction{Metadata: &snapshot.Metadata})
	require.NoError(t, err)
	l.refuse("INSERT INTO t (n) VALUES (9)", broken, "invariant on n")

	l.run("ALTER TABLE t SET TBLPROPERTIES ('delta.appendOnly' = 'true')")
	for _, statement := range []string{"DELETE FROM t WHERE n = 3", "UPDATE t SET n = 1", "TRUNCATE TABLE t", "INSERT OVERWRITE t VALUES (1, 2)"} {
		l.refuse(statement, "DELTA_CANNOT_MODIFY_APPEND_ONLY", "appendOnly")
	}
	l.expect("MERGE INTO t USING VALUES (3), (1) AS s(n) ON t.n = s.n WHEN NOT MATCHED THEN INSERT *", "1,0,0,1", "1,2 3,6 4,8 5,10 7,14")
}

func TestDeleteReadsOnlyWhatTheLogCannotDecide(t *testing.T) {
	l := newDMLLake(t, "(n INT, day DATE) PARTITIONED BY (day)",
		"INSERT INTO t VALUES (1, '2020-01-01'), (2, '2020-01-01'), (3, '2021-01-01'), (4, '2022-01-01'), (NULL, '2022-01-01'), (9, NULL)")
	for _, file := range l.files() {
		if filepath.Ext(file) == ".parquet" && !strings.Contains(file, "day=2022") {
			require.NoError(t, os.Remove(file))
		}
	}
	require.Equal(t, "1", l.run("DELETE FROM t WHERE year(day) = 2021"))
	require.Equal(t, "3", l.run("DELETE FROM t WHERE n <= 4"))
	l.requireHistory("DELETE", map[string]delta.Text{"predicate": `["n <= 4"]`, "numRemovedFiles": "2", "numAddedFiles": "1", "numDeletedRows": "3", "numCopiedRows": "1"})
	l.expect("DELETE FROM t WHERE day IS NULL", "1", "NULL,2022-01-01")
	l.expect("DELETE FROM t", "1", "")
}

func TestConditionsMayBeRandomOrReadTables(t *testing.T) {
	l := newDMLLake(t, "(n BIGINT, s STRUCT<a: INT, b: STRING>)", "INSERT INTO t SELECT id, NULL FROM range(5000)", "CREATE TABLE keep (n INT)", "INSERT INTO keep VALUES (-1), (-2)")
	deleted := l.run("DELETE FROM t WHERE rand() < 0.5")
	require.Equal(t, deleted, l.run("SELECT 5000 - count(*) FROM t"))
	l.run("INSERT INTO t VALUES (-1, named_struct('a', 1, 'b', 'x')), (-2, NULL)")
	l.run("DELETE FROM t AS gone WHERE NOT EXISTS (SELECT 1 FROM keep WHERE keep.n = gone.n)")
	l.expect("UPDATE main.default.t SET s.a = (SELECT count(*) FROM t) WHERE t.n IN (SELECT n FROM keep)", "2", `-1,{"a":2,"b":"x"} -2,{"a":2,"b":null}`)
	l.requireHistory("UPDATE", map[string]delta.Text{"numUpdatedRows": "2", "numCopiedRows": "0"})
}

func TestMergeClauses(t *testing.T) {
	l := newDMLLake(t, "(id INT, v INT)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (NULL, 6)")
	l.expect(`MERGE INTO t USING VALUES (1, 0), (2, 5), (7, 10), (8, 0), (NULL, 2) AS s(id, v) ON t.id = s.id
		WHEN MATCHED AND s.v = 0 THEN DELETE
		WHEN MATCHED THEN UPDATE SET v = t.v + 10 div s.v
		WHEN NOT MATCHED AND v > 0 THEN INSERT (v, id) VALUES (10 div v, id)
		WHEN NOT MATCHED BY SOURCE AND id = 3 THEN UPDATE SET v = -v
		WHEN NOT MATCHED BY SOURCE AND v >= 5 THEN DELETE`, "7,2,3,2", "2,4 3,-3 4,4 7,1 NULL,5")
	l.requireHistory("MERGE", map[string]delta.Text{
		"matchedPredicates": `[{"predicate":"s.v = 0","actionType":"delete"},{"actionType":"update"}]`,
		"numSourceRows":     "5", "numTargetRowsCopied": "1", "numOutputRows": "5",
	})

	const twice = "MERGE INTO t USING VALUES (2, 1), (2, 2) AS s(id, v) ON t.id = s.id WHEN MATCHED "
	l.refuse(twice+"THEN UPDATE SET *", "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE", "duplicates")
	l.expect(twice+"AND s.v = 2 THEN UPDATE SET *", "1,1,0,0", "2,2 3,-3 4,4 7,1 NULL,5")
	l.expect(twice+"THEN DELETE", "1,0,1,0", "3,-3 4,4 7,1 NULL,5")
	l.expect("MERGE INTO t USING (SELECT * FROM t WHERE false) s ON t.id = s.id WHEN MATCHED THEN DELETE", "0,0,0,0", "3,-3 4,4 7,1 NULL,5")

	const wider = " INTO t USING VALUES (3, 'a'), (9, 'b') AS s(id, note) ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
	l.refuse("MERGE"+wider, "DELTA_MERGE_UNRESOLVED_EXPRESSION", "column v")
	l.expect("MERGE WITH SCHEMA EVOLUTION"+wider, "2,1,0,1", "3,-3,a 4,4,NULL 7,1,NULL 9,NULL,b NULL,5,NULL")
}

func TestMergeSkipsFilesOutsideTheSourcesKeys(t *testing.T) {
	l := newDMLLake(t, "(id BIGINT, v INT)", "INSERT INTO t VALUES (1, 0), (2, 0)")
	require.NoError(t, os.Remove(l.root.Join(l.lastCommit()[1].Add.Path).Path()))
	l.run("INSERT INTO t VALUES (3, 0)")
	require.Equal(t, "2,1,0,1", l.run("MERGE INTO t USING VALUES (3, 1), (4, 1) AS s(id, v) ON s.id = t.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"))
}

func TestStatementRunsAgainAfterAConflict(t *testing.T) {
	l := newDMLLake(t, "(id INT, n INT)", "INSERT INTO t VALUES (1, 1)")
	const upsert = "MERGE INTO t USING (SELECT 2 AS id, 1 AS n) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = t.n + 1 WHEN NOT MATCHED THEN INSERT *"
	l.store.beforeCommit = func() { l.run(upsert) }
	l.expect(upsert, "1,1,0,0", "1,1 2,2")
	l.store.beforeCommit = func() { l.run("UPDATE t SET n = n * 10") }
	l.expect("UPDATE t SET n = n + 1", "2", "1,11 2,21")
	l.store.beforeCommit = func() { l.run("DELETE FROM t WHERE id = 1") }
	l.expect("INSERT INTO t SELECT id + 2, n FROM t", "1,1", "2,21 4,21")
	// A commit, a checksum and a data file for each version, but that the first has no data.
	require.Len(t, l.files(), 3*int(l.snapshot().Version)+2)
}

func TestVariantsAreWrittenAndRewritten(t *testing.T) {
	l := newDMLLake(t, "(id INT, v VARIANT, a ARRAY<VARIANT>)")
	l.expect(`INSERT INTO t VALUES (1, parse_json('{"a":[1,"x"]}'), array(parse_json('2'))), (2, NULL, NULL)`, "2,2", `1,{"a":[1,"x"]},[2] 2,NULL,NULL`)
	l.expect("MERGE INTO t USING (SELECT * FROM t) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *", "0,0,0,0", `1,{"a":[1,"x"]},[2] 2,NULL,NULL`)
	l.expect("UPDATE t SET v = parse_json('null') WHERE id = 2", "1", `1,{"a":[1,"x"]},[2] 2,null,NULL`)
	l.run("OPTIMIZE t FULL")
	l.expect("UPDATE t SET id = id + 2", "2", `3,{"a":[1,"x"]},[2] 4,null,NULL`)
	l.expect("DELETE FROM t WHERE id = 4", "1", `3,{"a":[1,"x"]},[2]`)
}

func TestRewriteWidensOldFiles(t *testing.T) {
	l := newDMLLake(t, "(n INT, s STRUCT<f: FLOAT>) TBLPROPERTIES ('delta.enableTypeWidening' = 'true')",
		"INSERT INTO t VALUES (1, named_struct('f', 1.1)), (2, NULL)",
		"ALTER TABLE t ALTER COLUMN n TYPE BIGINT", "ALTER TABLE t ALTER COLUMN s.f TYPE DOUBLE")
	require.Equal(t, "1", l.run("SELECT n FROM t WHERE s.f = CAST(1.1F AS DOUBLE)"))
	l.expect("UPDATE t SET n = n * 3000000000 WHERE n = 2", "1", `1,{"f":1.100000023841858} 6000000000,NULL`)
}

func TestSkippingNeverHidesARow(t *testing.T) {
	for typ, values := range map[string][]string{
		"FLOAT":         {"1.1F", "-0.0F", "float('NaN')", "float('-Infinity')"},
		"DOUBLE":        {"1.1D", "1E300", "double('NaN')"},
		"DECIMAL(38,2)": {"123456789012345678901234567890123456.78", "-0.01"},
		"STRING":        {"'a'", "repeat('é', 40)", "repeat('é', 40) || 'x'"},
		"TIMESTAMP":     {"TIMESTAMP '2024-01-01 00:00:00.000001'", "TIMESTAMP '1969-12-31 23:59:59.9995'", "DATE '2024-01-01'"},
	} {
		l := newDMLLake(t, "(stored "+typ+", logged "+typ+") PARTITIONED BY (logged)")
		for _, value := range values {
			l.run("INSERT INTO t VALUES (" + value + ", " + value + ")")
		}
		// A statement for each value, as one evaluates only a few constants for skipping.
		for _, value := range values {
			var unskipped, skipped []string
			for _, op := range []string{" = ", " <> ", " > ", " <= "} {
				for _, test := range []string{"stored" + op + value, "logged" + op + value} {
					unskipped, skipped = append(unskipped, "count_if("+test+")"), append(skipped, "(SELECT count(*) FROM t WHERE "+test+")")
				}
			}
			require.Equal(t, l.run("SELECT "+strings.Join(unskipped, ", ")+" FROM t"), l.run("SELECT "+strings.Join(skipped, ", ")), unskipped)
		}
	}
}

func TestCorpusTablesKeepTheirValuesWhenRewritten(t *testing.T) {
	const tooManyRows = 10_000
	for _, table := range deltatest.Corpus(t) {
		if table.Kind != deltatest.Data || table.Rows > tooManyRows {
			continue
		}
		t.Run(table.Name, func(t *testing.T) {
			l, name := newDMLLake(t, "(unused INT)"), "delta.`"+table.Copy(t)+"`"
			before := l.run("SELECT * FROM " + name)
			if _, err := l.try("INSERT OVERWRITE " + name + " SELECT * FROM " + name); err != nil {
				require.ErrorIs(t, err, delta.ErrUnsupportedWrite)
				require.Regexp(t, "liquid|iceberg", table.Features)
			}
			require.Equal(t, before, l.run("SELECT * FROM "+name))
		})
	}
}
