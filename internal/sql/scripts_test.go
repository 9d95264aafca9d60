package sql_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/sql/syntax"
)

func TestVariablesKeepTheirValuesAndStayOutOfDefinitions(t *testing.T) {
	a := newSharedLake(t).admin
	a.do("CREATE TABLE t AS SELECT id FROM range(5)", "DECLARE n = 2", "DECLARE OR REPLACE VARIABLE day DATE DEFAULT '2025-01-31'", "DECLARE s STRING")
	a.gets("SELECT n, session.day, s, typeof(N)", "2,2025-01-31,NULL,int")
	a.do("SET VAR (n, s) = (SELECT max(id) - 1, 'it\\'s' FROM t)", "SET VARIABLE day = day + n")
	a.gets("SELECT id, s, day FROM t WHERE id >= n ORDER BY id LIMIT n - 2", "3,it's,2025-02-03")
	a.gets("SELECT n, session.n FROM VALUES (7) v(n)", "7,3")
	a.do("DECLARE `current_user` = 'boss'")
	a.gets("SELECT current_user = current_user()", "true")
	a.fails("VARIABLE_ALREADY_EXISTS", "DECLARE n INT")
	a.fails("CAST_INVALID_INPUT", "SET VAR s = 'kept?', n = 'x'")
	a.fails("SCALAR_SUBQUERY_TOO_MANY_ROWS", "SET VAR (n) = (SELECT id FROM t)")
	a.fails("UNSUPPORTED_FEATURE", "DECLARE list = array(1)")
	a.gets("SELECT n, s", "3,it's")

	for _, definition := range []string{
		"CREATE VIEW v AS SELECT n", "CREATE FUNCTION f() RETURN n", "CREATE FUNCTION f(i INT DEFAULT n) RETURN i",
		"ALTER TABLE t ADD CONSTRAINT c CHECK (id < n + 9)", "CREATE TABLE u (i INT DEFAULT n)", "CREATE TABLE u (i INT, j INT GENERATED ALWAYS AS (i + n))",
	} {
		_, err := a.attempt(definition)
		require.Error(t, err, definition)
	}
	a.do("DROP TEMPORARY VARIABLE n", "DROP TEMPORARY VARIABLE IF EXISTS n")
	a.fails("UNRESOLVED_VARIABLE", "SET VAR n = 1", "DROP TEMPORARY VARIABLE n")
}

func TestExecuteImmediatePassesValuesAsValues(t *testing.T) {
	a := newSharedLake(t).admin
	a.do("DECLARE name = 't'", "DECLARE n BIGINT", "EXECUTE IMMEDIATE 'CREATE TABLE ' || name || ' (s STRING)'")
	a.do("EXECUTE IMMEDIATE 'INSERT INTO t VALUES (?), (?)' USING '\\'); DROP TABLE t; --', NULL")
	a.do("EXECUTE IMMEDIATE 'SELECT count(s) + :more FROM IDENTIFIER(:t)' INTO n USING (name AS t, 10 AS more)")
	a.gets("EXECUTE IMMEDIATE 'SELECT n, ?' USING 1.50", "11,1.50")
	a.fails("UNSUPPORTED_FEATURE", `EXECUTE IMMEDIATE 'EXECUTE IMMEDIATE "SELECT 1"'`)
	a.do("BEGIN TRANSACTION")
	_, err := a.attempt("EXECUTE IMMEDIATE 'DROP TABLE t'")
	require.ErrorContains(t, err, "a transaction can hold only")
}

func TestScriptsBranchLoopAndScopeTheirVariables(t *testing.T) {
	const script = `BEGIN
		DECLARE n INT DEFAULT 0;
		WHILE n < 4 DO
			SET n = n + 1;
			IF n = 1 THEN INSERT INTO t VALUES ('one');
			ELSEIF n = 2 THEN BEGIN DECLARE n = 'inner'; INSERT INTO t VALUES (n); END;
			ELSE INSERT INTO t SELECT CASE WHEN n = 3 THEN 'three' ELSE 'more' END;
			END IF;
		END WHILE;
		SELECT s, n FROM t;
		IF NULL THEN SELECT 'never'; END IF;
	END`
	sources := syntax.Split("BEGIN; COMMIT; " + script + "; SELECT 1")
	require.Len(t, sources, 4)
	require.Equal(t, script, sources[2].Text)

	a := newSharedLake(t).admin
	a.do("CREATE TABLE t (s STRING)", "DECLARE n = 'outer'")
	a.gets(script, "inner,4 more,4 one,4 three,4")
	a.fails("USER_RAISED_EXCEPTION", "BEGIN DECLARE n = 1; DELETE FROM t; SELECT raise_error('stop'); DROP TABLE t; END")
	a.gets("SELECT n, count(*) FROM t", "outer,0")
	a.fails("UNSUPPORTED_FEATURE", "BEGIN EXECUTE IMMEDIATE 'ALTER TABLE t UNSET MANAGED'; END")
	a.fails("ATOMIC_BLOCK_RESULT_TOO_LARGE", "BEGIN SELECT space(1000000) FROM range(200); END")
	a.fails("INVALID_PARAMETER_VALUE", "BEGIN "+strings.Repeat("DECLARE x = space(9000000); ", 5)+"END", "BEGIN DECLARE i = 0; WHILE true DO SET i = i + 1; EXECUTE IMMEDIATE 'DECLARE v' || i || ' = space(9000000)'; END WHILE; END")
	a.do("DROP TEMPORARY VARIABLE v1", "SET STATEMENT_TIMEOUT = 1")
	a.fails("QUERY_EXECUTION_TIMEOUT_EXCEEDED", "BEGIN WHILE true DO END WHILE; END")
}

func TestSecretsInScriptsAreNotKept(t *testing.T) {
	const define = "CREATE STORAGE CREDENTIAL c OPTIONS (x 'hunter2')"
	for _, script := range []string{
		"BEGIN " + define + "; END", "BEGIN IF true THEN " + define + "; END IF; END",
		`EXECUTE IMMEDIATE "` + define + `"`, `DECLARE s = "` + define + `"`,
	} {
		require.NotContains(t, syntax.Redact(script), "hunter2")
	}
}

func TestFunctionsTakeDefaultsAndNamesAndGiveTables(t *testing.T) {
	a := newSharedLake(t).admin
	a.do("CREATE TABLE t AS SELECT id, id % 2 AS kind FROM range(5)",
		"CREATE FUNCTION net(a INT, rate INT DEFAULT 10, less INT DEFAULT 1 - 1) RETURN a * rate - less",
		"CREATE FUNCTION of_kind(k INT DEFAULT 1) RETURNS TABLE (n STRING) RETURN SELECT id FROM t WHERE kind = k",
		"CREATE TEMPORARY FUNCTION twice(a INT) RETURNS INT RETURN a * 2",
		"CREATE TEMPORARY FUNCTION up_to(n INT) RETURNS TABLE RETURN SELECT twice(int(id)) AS d FROM t WHERE id < n")
	a.gets("SELECT net(2), net(2, 3), net(2, LESS => 5), net(rate => 4, a => 2)", "20,6,15,8")
	a.fails("INVALID_ROUTINE_ARGUMENTS", "SELECT net(1, a => 2)", "SELECT net(rate => 1)", "SELECT net(a => 1, 2)", "SELECT net(1, other => 2)")
	a.gets("SELECT n || '!' FROM of_kind()", "1! 3!")
	a.gets("SELECT t.id, f.n FROM t, LATERAL of_kind(k => int(t.id)) f", "0,0 0,2 0,4 1,1 1,3")
	a.gets("SELECT * FROM up_to(2)", "0 2")
	a.fails("NOT_A_SCALAR_FUNCTION", "SELECT of_kind(1)")
	a.fails("UNRESOLVED_ROUTINE", "CREATE VIEW v AS SELECT twice(1)")
	a.do("DROP TEMPORARY FUNCTION twice")
	a.fails("UNRESOLVED_ROUTINE", "SELECT twice(1)")
}

func TestABuiltinNeverStandsInForAUsersFunction(t *testing.T) {
	a := newSharedLake(t).admin
	a.do("CREATE FUNCTION default.mask(s STRING) RETURN '***'")
	a.fails("AMBIGUOUS_ROUTINE", "SELECT mask('Ab')")
	a.gets("SELECT default.mask('Ab'), system.builtin.mask('Ab')", "***,Xx")
}
