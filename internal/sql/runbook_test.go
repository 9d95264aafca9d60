package sql_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/sql/syntax"
)

// The answers are those of pyspark 4.1.2.
func TestCharComparesAsInSpark(t *testing.T) {
	l := newDMLLake(t, "(c CHAR(5), d CHAR(3), s STRING, v VARCHAR(5), n STRUCT<x: CHAR(4)>, a ARRAY<CHAR(4)>, b ARRAY<CHAR(2)>)",
		"INSERT INTO t VALUES ('US', 'US', 'US', 'US', named_struct('x', 'US'), array('US'), array('US'))")
	for want, conditions := range map[string][]string{
		"1": {
			"c = 'US'", "'US       ' = c", "c IN ('US', 'abcdefgh')", "c = d", "c <=> 'US'", "c <= 'US'", "c = concat('U', 'S')", "a = b", "c IN (d)",
			"CASE c WHEN 'US' THEN true END", "decode(c, 'US', true, false)", "EXISTS (SELECT 1 FROM t u WHERE u.d = t.c)",
		},
		"0": {
			"c <> 'US'", "c NOT IN ('US')", "c > 'US'", "c IN ('US', s)", "c = s", "c = v", "c = upper(s)", "n.x = 'US'", "a[0] = 'US'", "c LIKE 'US'",
			"'US' IN (c)", "c IN (SELECT d FROM t)", "c = (SELECT 'US')", "CAST(c AS STRING) = 'US'",
		},
	} {
		for _, condition := range conditions {
			require.Equal(t, want, l.run("SELECT count(*) FROM t WHERE "+condition), condition)
		}
	}
	l.run("CREATE VIEW w AS SELECT c FROM t")
	for _, from := range []string{"w", "(SELECT c FROM t LIMIT 1)", "(SELECT c FROM t UNION SELECT c FROM t)", "t JOIN (SELECT d AS c FROM t) USING (c)"} {
		require.Equal(t, "true", l.run("SELECT c = 'US' FROM "+from+" GROUP BY c HAVING c = 'US'"), from)
	}
}

func TestCharKeysInChanges(t *testing.T) {
	for _, layout := range []string{"", " PARTITIONED BY (c)"} {
		l := newDMLLake(t, "(c CHAR(3), n INT)"+layout, "INSERT INTO t VALUES ('US', 1)", "INSERT INTO t VALUES ('DE', 2)",
			"CREATE TABLE s (c CHAR(2), n INT)", "INSERT INTO s VALUES ('US', 3)")
		l.expect("DELETE FROM t WHERE c <> 'US'", "1", "US ,1")
		l.expect("MERGE INTO t USING s ON t.c = s.c WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *", "1,1,0,0", "US ,3")
		l.expect("INSERT INTO t REPLACE WHERE c = 'US' SELECT 'US', 4", "1,1", "US ,4")
		if layout != "" {
			l.expect("INSERT OVERWRITE t PARTITION (c = 'US') SELECT 5", "1,1", "US ,5")
		}
	}
}

func TestCharSkipsFiles(t *testing.T) {
	l := newDMLLake(t, "(c CHAR(3))", "INSERT INTO t VALUES ('DE')")
	for _, file := range l.files() {
		if strings.HasSuffix(file, ".parquet") {
			require.NoError(t, os.Remove(file))
		}
	}
	l.run("INSERT INTO t VALUES ('US')")
	for _, condition := range []string{"c = 'US'", "c IN ('US    ', 'FR')", "c = upper('us')"} {
		require.Equal(t, "US ", l.run("SELECT c FROM t WHERE "+condition))
	}
}

func TestRulesSeeAnEmptyPartitionValueAsNull(t *testing.T) {
	l := newDMLLake(t, "(n INT, p STRING, g INT GENERATED ALWAYS AS (length(p))) PARTITIONED BY (p)")
	l.refuse("INSERT INTO t (n, p) REPLACE WHERE p = '' SELECT 1, ''", "DELTA_REPLACE_WHERE_MISMATCH", "REPLACE WHERE")
	for range 2 {
		l.run("INSERT INTO t (n, p) REPLACE WHERE p IS NULL SELECT 1, ''")
		require.Equal(t, "1", l.run("SELECT n FROM t WHERE p IS NULL AND g IS NULL"))
	}
	l.run("UPDATE t SET p = 'a'")
	l.run("ALTER TABLE t ADD CONSTRAINT given CHECK (p IS NOT NULL)")
	for _, statement := range []string{
		"INSERT INTO t (n, p) VALUES (2, '')", "UPDATE t SET p = ''",
		"MERGE INTO t USING (SELECT '' AS p) s ON true WHEN MATCHED THEN UPDATE SET p = s.p",
	} {
		l.refuse(statement, "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES", "p = NULL")
	}
}

func TestVariantsKeepTheirNumbers(t *testing.T) {
	l := newDMLLake(t, "(v VARIANT)")
	for _, number := range []string{"12345678901234567890123", "1234567890123456.78", "-9223372036854775809", "0.12345678901234567890"} {
		for _, call := range []string{"parse_json('[" + number + "]')", "from_json('[" + number + "]', 'ARRAY<VARIANT>')[0]"} {
			l.refuse("INSERT INTO t SELECT "+call, "UNSUPPORTED_FEATURE", "every digit")
		}
	}
	const kept = `[0.30000000000000004,-9223372036854775808,"12345678901234567890123"]`
	l.expect("INSERT INTO t SELECT parse_json('"+kept+"')", "1,1", kept)
}

func TestMergeEvolvesOnlyWhatItSets(t *testing.T) {
	l := newDMLLake(t, "(s STRUCT<a: INT>, l ARRAY<STRUCT<a: INT>>)", "INSERT INTO t SELECT named_struct('a', 1), NULL")
	const merge = "MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT 2 AS a, named_struct('a', 3, 'b', 4, 'c', 5) AS s, array(named_struct('b', 6)) AS l) z ON true WHEN MATCHED THEN UPDATE SET "
	for _, step := range [][2]string{
		{"t.s.a = z.a", "struct<s:struct<a:int>,l:array<struct<a:int>>>"},
		{"s.b = z.s.b", "struct<s:struct<a:int,b:int>,l:array<struct<a:int>>>"},
		{"t.a = z.a", "struct<s:struct<a:int,b:int>,l:array<struct<a:int>>,a:int>"},
		{"*", "struct<s:struct<a:int,b:int,c:int>,l:array<struct<a:int,b:int>>,a:int>"},
	} {
		l.run(merge + step[0])
		require.Equal(t, step[1], l.snapshot().Schema.String())
	}
	require.Equal(t, "3,4,5,6,2", l.run("SELECT s.*, l[0].b, a FROM t"))
}

func TestRunbookStatements(t *testing.T) {
	l := newDMLLake(t, "(n INT, id INT)", "INSERT INTO t VALUES (1, 2)", "ALTER TABLE t CHANGE COLUMN id id INT COMMENT 'key' FIRST")
	for statement, want := range map[string]string{
		"SELECT version, operationParameters.mode, year(timestamp) > 2000 FROM (DESCRIBE HISTORY t) h WHERE h.operation = 'WRITE'": "1,Append,true",
		"SELECT numFiles, size(partitionColumns) FROM (DESCRIBE DETAIL t)":                                                         "1,0",
		"SELECT * FROM (DESC t) LIMIT 1":    "id,int,key",
		"SELECT count(*) FROM (SHOW VIEWS)": "0",
		"SELECT tableName, information LIKE '%Type: EXTERNAL%-- id: int%' FROM (SHOW TABLE EXTENDED LIKE 't*')": "t,true",
		"SHOW CURRENT SCHEMA":                         "main,default",
		"REFRESH TABLE t":                             "",
		"SET TIME ZONE 'UTC'":                         "spark.sql.session.timeZone,UTC",
		"SET spark.sql.files.maxPartitionBytes=128m;": "spark.sql.files.maxPartitionBytes,128m",
	} {
		require.Equal(t, want, l.run(statement), statement)
	}
	l.expect("INSERT OVERWRITE t SELECT * FROM t", "1,1", "2,1")
	require.Equal(t, "SET fs.s3a.secret.key ...", syntax.Redact("SET fs.s3a.secret.key = dummy"))
	l.refuse("REFRESH TABLE absent", "TABLE_OR_VIEW_NOT_FOUND", "absent")
	for statement, named := range map[string]string{
		"SET TIME ZONE 'Europe/Paris'":                        "timeZone",
		"SET spark.sql.ansi.enabled = false":                  "spark.sql.ansi.enabled",
		"SET spark.sql.legacy.timeParserPolicy = LEGACY":      "timeParserPolicy",
		"CREATE VIEW v AS SELECT * FROM (DESCRIBE HISTORY t)": "stored definition",
		"ALTER TABLE t CHANGE COLUMN id key INT":              "RENAME COLUMN",
		"ALTER TABLE t REPLACE COLUMNS (id INT)":              "REPLACE COLUMNS",
		"EXPLAIN VACUUM t":                                    "EXPLAIN",
		"BEGIN LOOP SELECT 1; END LOOP; END":                  "LOOP",
		"SET TAG ON TABLE t a = b":                            "SET TAG ON",
	} {
		l.refuse(statement, "UNSUPPORTED_FEATURE", named)
	}
}
