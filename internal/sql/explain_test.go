package sql_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// withThreeFiles adds the table t, whose last file is large and has several row groups.
func withThreeFiles(l sharedLake) {
	l.admin.do("CREATE TABLE t AS SELECT -2L AS id, 'a' AS s", "INSERT INTO t VALUES (-1, 'b')", "INSERT INTO t SELECT id, md5(string(id)) FROM range(400000)")
}

func TestExplainShowsWhatIsReadAndSkipped(t *testing.T) {
	l := newSharedLake(t)
	withThreeFiles(l)
	l.admin.do("CREATE TABLE plain (i BIGINT) USING PARQUET LOCATION '$dir/open/plain'")
	for statement, want := range map[string]string{
		"SELECT s FROM t WHERE id = 7":                            `^main.default.t,1,2,1,3,\d{7},\d{8}$`,
		"FORMATTED SELECT sum(id) FROM t":                         `^main.default.t,3,0,6,0,\d{6,7},\d{7,8}$`,
		"SELECT count(*) FROM t":                                  `^main.default.t,0,3,0,0,0,\d{7,8}$`,
		"SELECT * FROM t LIMIT 1":                                 `^main.default.t,1,2,1,0,\d{2,3},\d{7,8}$`,
		"DELETE FROM t WHERE id < 0":                              `^main.default.t,2,1,2,0,`,
		"UPDATE t AS u SET s = 'x' WHERE u.id > 399999":           `^main.default.t,0,3,0,0,0,`,
		"CREATE TABLE c AS SELECT i FROM plain":                   `^main.default.plain,0,0,0,0,0,0$`,
		"INSERT INTO secret SELECT i FROM secret, t WHERE id = i": `^main.default.secret,1,0,1,0,\d+,\d+ main.default.t,3,0,`,
	} {
		require.Regexp(t, want, l.admin.do("EXPLAIN "+statement), statement)
	}
	l.admin.gets("SELECT count(*), count_if(s = 'x'), (SELECT count(*) FROM secret) FROM t", "400002,0,1")
	l.admin.fails("TABLE_OR_VIEW_NOT_FOUND", "DESCRIBE c")
	l.admin.fails("UNSUPPORTED_FEATURE", "EXPLAIN DROP TABLE t", "EXPLAIN MERGE INTO t USING secret ON id = i WHEN MATCHED THEN DELETE")
	l.admin.fails("PARSE_SYNTAX_ERROR", "EXPLAIN EXPLAIN SELECT 1")
}

func TestExplainTellsNothingOfHiddenRows(t *testing.T) {
	l := newSharedLake(t)
	const withheld = "NULL,NULL,NULL,NULL,NULL,NULL,NULL"
	l.admin.do("CREATE VIEW v AS SELECT * FROM secret WHERE i < 0", "GRANT SELECT ON v TO ana")
	l.ana.fails(denied, "EXPLAIN SELECT * FROM secret", "EXPLAIN DELETE FROM secret")
	l.ana.gets("EXPLAIN SELECT * FROM v", withheld)
	l.ana.do("SELECT i FROM v")
	l.admin.gets("SELECT pruned_files FROM system.query.history WHERE statement_text = 'SELECT i FROM v'", "NULL")
	l.admin.do("GRANT SELECT ON secret TO ana")
	require.Regexp(t, `^main.default.secret,0,1,`, l.ana.do("EXPLAIN SELECT * FROM v"))

	l.admin.do("CREATE FUNCTION nobody(i INT) RETURN false", "ALTER TABLE secret SET ROW FILTER nobody ON (i)")
	l.ana.gets("EXPLAIN SELECT * FROM secret WHERE i = 42", withheld)
	l.ana.gets("EXPLAIN SELECT * FROM v", withheld)
	l.ana.do("SELECT * FROM secret WHERE i = 42")
	l.admin.gets("SELECT read_files, pruned_bytes FROM system.query.history WHERE statement_text = 'SELECT * FROM secret WHERE i = ?'", "NULL,NULL")
}

func TestTheHistoryOfStatements(t *testing.T) {
	l := newSharedLake(t)
	withThreeFiles(l)
	l.admin.do("GRANT SELECT, MODIFY ON t TO ana", "GRANT USE SCHEMA, SELECT ON SCHEMA system.query TO bo")
	l.ana.do("SELECT s FROM t WHERE id = 7", "BEGIN ATOMIC SELECT s FROM t WHERE id = 500000; SELECT s FROM t WHERE id = -1; END")
	l.ana.fails("CAST_INVALID_INPUT", "SELECT int(s) FROM t WHERE id = -2")
	l.ana.fails(denied, "SELECT * FROM system.query.history")
	l.ana.fails("PARSE_SYNTAX_ERROR", "SELEC 'secret'")
	l.admin.do("OPTIMIZE t")

	history := func(columns, where string) string {
		return "SELECT " + columns + " FROM system.query.history WHERE " + where
	}
	l.bo.gets(history("left(statement_text, 5), execution_status, error_message, read_files, pruned_files, read_row_groups, pruned_row_groups", "executed_by = 'ana'"),
		"?,FAILED,PARSE_SYNTAX_ERROR,0,0,0,0 BEGIN,FINISHED,NULL,1,5,1,0 SELEC,FAILED,CAST_INVALID_INPUT,1,2,1,0 SELEC,FAILED,PERMISSION_DENIED,0,0,0,0 SELEC,FINISHED,NULL,1,2,1,3")
	l.bo.gets(history("read_files >= 2 AND total_duration_ms > 0 AND end_time > start_time", "statement_text = 'OPTIMIZE t' AND end_time > current_date() - 1"), "true")
	l.bo.gets(history("count(*)", "statement_text LIKE '%secret''%' OR start_time < '2000-01-01'"), "0")
	l.admin.gets(history("statement_text", "client_application = 'ana/1' AND statement_id IN (SELECT statement_id FROM system.access.table_lineage) AND read_row_groups + pruned_row_groups > 1"),
		"SELECT s FROM t WHERE id = ?")
}
