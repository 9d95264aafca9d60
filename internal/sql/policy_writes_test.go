package sql_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/sql/bind"
)

// newPeople has a table of which ann sees the real values, and bob and the admin do not.
func newPeople(t *testing.T) office {
	return newOffice(t,
		"CREATE FUNCTION hide(v STRING) RETURN if(is_member('hr'), v, '***')",
		"CREATE FUNCTION hide_home(v STRUCT<zip: STRING, city: STRING>) RETURN CASE WHEN is_member('hr') THEN v END",
		"CREATE TABLE pii (id INT, ssn STRING MASK hide, home STRUCT<zip: STRING, city: STRING> MASK hide_home, note STRING)",
		"INSERT INTO pii VALUES (1, ' SECRET1', ('z1', 'c1'), 'a'), (2, ' SECRET2', ('z2', 'c2'), 'b')",
		"CREATE TABLE twin (ssn STRING MASK hide)", "INSERT INTO twin VALUES ('SECRET')",
		"CREATE VIEW seen AS SELECT * FROM pii", "CREATE FUNCTION top() RETURN SELECT max(ssn) FROM pii", "CREATE FUNCTION tidy(v STRING) RETURN trim(v)",
		"GRANT SELECT, MODIFY, EXECUTE, MANAGE ON SCHEMA default TO ann, bob")
}

func TestNoStatementStoresAMaskInAMaskedTable(t *testing.T) {
	o := newPeople(t)
	const contents = "SELECT id, ssn, home.zip, home.city, note FROM pii"
	stored := o.ann.run(contents)
	statements := []string{
		"UPDATE pii SET ssn = trim(ssn)",
		"UPDATE pii SET ssn = tidy(ssn) WHERE id = 2",
		"UPDATE pii SET note = ssn",
		"UPDATE pii SET note = if(ssn LIKE '*%', 'x', 'y')",
		"UPDATE pii SET home.zip = upper(home.zip)",
		"UPDATE pii SET ssn = (SELECT ssn)",
		"UPDATE pii p SET ssn = (SELECT max(ssn) FROM pii q WHERE q.id = p.id)",
		"UPDATE pii SET ssn = (WITH c AS (SELECT * FROM seen) SELECT min(ssn) FROM c)",
		"UPDATE pii SET ssn = top()",
		"UPDATE pii SET ssn = (SELECT ssn FROM twin)",
		"UPDATE pii SET note = transform(array(1), x -> ssn)[0]",
		"UPDATE pii SET id = coalesce(try_cast(ssn AS INT), id)",
		"MERGE INTO pii t USING (SELECT 1 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET note = t.ssn",
		"MERGE INTO pii t USING (SELECT 1 AS id) s ON t.id = s.id WHEN NOT MATCHED BY SOURCE THEN UPDATE SET ssn = trim(ssn)",
		"MERGE INTO pii t USING seen s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
		"MERGE INTO pii t USING twin s ON false WHEN NOT MATCHED THEN INSERT (id, ssn) VALUES (9, s.ssn)",
		"INSERT INTO pii SELECT * FROM pii",
		"INSERT INTO pii BY NAME SELECT ssn FROM seen",
		"INSERT INTO pii (ssn) VALUES (top())",
		"INSERT INTO twin SELECT ssn FROM pii",
		"CREATE OR REPLACE TABLE pii AS SELECT * FROM pii",
		"CREATE OR REPLACE TABLE pii AS SELECT * FROM seen WHERE id > 0",
	}
	for _, statement := range statements {
		o.bob.fails(statement, bind.ErrMaskedValue.Name)
		o.admin.fails(statement, bind.ErrMaskedValue.Name)
	}
	o.ann.gives(contents, stored)
	o.ann.runAll(statements...)
	o.ann.gives("SELECT count(*) FROM pii WHERE ssn NOT LIKE '%SECRET%' OR note = '***'", "0")
}

func TestNoStatementChoosesRowsByAMask(t *testing.T) {
	for _, statement := range []string{
		"DELETE FROM pii WHERE home IS NULL",
		"DELETE FROM pii WHERE id = 1 AND home.zip IS NULL",
		"DELETE FROM pii WHERE id = 9 OR ssn NOT LIKE '%SECRET%'",
		"DELETE FROM pii WHERE tidy(ssn) = '***'",
		"DELETE FROM pii WHERE id IN (SELECT id FROM seen WHERE home IS NULL)",
		"DELETE FROM pii p WHERE NOT EXISTS (SELECT 1 FROM plain WHERE plain.ssn = p.ssn)",
		"UPDATE pii SET note = NULL WHERE home IS NULL",
		"DELETE FROM plain WHERE ssn NOT IN (SELECT ssn FROM pii)",
		"DELETE FROM plain WHERE ssn > top()",
		"UPDATE plain SET ssn = NULL WHERE id IN (SELECT id FROM seen WHERE home IS NULL)",
		"MERGE INTO pii t USING (SELECT '***' AS ssn) s ON t.ssn = s.ssn WHEN MATCHED THEN DELETE",
		"MERGE INTO pii t USING plain s ON t.ssn = s.ssn WHEN NOT MATCHED THEN INSERT (id) VALUES (9)",
		"MERGE INTO pii t USING plain s ON t.id = s.id WHEN MATCHED AND t.home IS NULL THEN DELETE",
		"MERGE INTO pii t USING plain s ON false WHEN NOT MATCHED BY SOURCE AND t.home IS NULL THEN DELETE",
		"MERGE INTO plain t USING pii s ON t.ssn = s.ssn WHEN NOT MATCHED BY SOURCE THEN DELETE",
		"MERGE INTO plain t USING seen s ON t.id = s.id WHEN MATCHED AND s.home IS NULL THEN UPDATE SET ssn = NULL",
		"MERGE INTO plain t USING (SELECT id FROM pii WHERE home IS NULL) s ON t.id = s.id WHEN MATCHED THEN DELETE",
		"MERGE INTO plain t USING (SELECT 1 AS id) s ON t.id = s.id WHEN NOT MATCHED BY SOURCE AND t.ssn > top() THEN DELETE",
	} {
		t.Run(statement, func(t *testing.T) {
			o := newPeople(t)
			o.admin.run("CREATE TABLE plain AS SELECT id, ' SECRET' || id AS ssn FROM pii")
			o.bob.fails(statement, bind.ErrMaskedValue.Name)
			o.admin.fails(statement, bind.ErrMaskedValue.Name)
			require.Regexp(t, "^[0,]+$", o.ann.run(statement), "rows changed by one who sees the real values")
		})
	}
}

func TestRowsMayBeChosenByTheValuesThatAreShown(t *testing.T) {
	o := newOffice(t, "CREATE FUNCTION own(v INT, who STRING) RETURN CASE WHEN v IS NULL THEN NULL WHEN who = current_user() THEN v END",
		"CREATE TABLE t (id INT, v INT MASK own USING COLUMNS (who), who STRING)", "INSERT INTO t VALUES (1, 5, 'ann'), (2, NULL, 'ann'), (3, NULL, 'bob'), (4, 5, 'bob')",
		"CREATE TABLE copy AS SELECT id, 0 AS v FROM t", "GRANT SELECT, MODIFY ON SCHEMA default TO bob")
	// A query shows NULL for both, so they must fail alike.
	for _, id := range []string{"1", "2"} {
		o.bob.fails("DELETE FROM t WHERE v IS NULL AND id = "+id, bind.ErrMaskedValue.Name)
		o.bob.fails("UPDATE t SET v = v WHERE id = "+id, bind.ErrMaskedValue.Name)
	}
	o.bob.gives("DELETE FROM t WHERE v IS NULL AND (id > 0 AND upper(who) LIKE '%O%')", "1")
	o.bob.gives("UPDATE t SET v = v + 1 WHERE v = 5 AND who IN (SELECT current_user())", "1")
	// A table with no mask still takes what a query shows.
	o.bob.gives("UPDATE copy SET v = (SELECT max(v) FROM t) WHERE id = 1", "1")
	o.bob.gives("SELECT v FROM copy WHERE id = 1", "6")
	o.bob.run("MERGE INTO copy USING t ON copy.id = t.id WHEN MATCHED THEN UPDATE SET v = t.v WHEN NOT MATCHED BY SOURCE THEN DELETE")
	o.bob.gives("SELECT count(*), count(v), sum(v) FROM copy", "3,1,6")
}

func TestOrdinaryWritesWorkUnderAMask(t *testing.T) {
	o := newPeople(t)
	o.bob.runAll(
		"UPDATE pii SET note = upper(note), home.zip = 'z' WHERE id IN (SELECT id FROM seen)",
		"UPDATE pii SET ssn = 'new' WHERE id = 2",
		"INSERT INTO pii (id, note) SELECT id + 2, note FROM seen WHERE id = 1",
		"CREATE TABLE export AS SELECT id, ssn FROM pii", "CREATE OR REPLACE TABLE export AS SELECT id, ssn FROM pii")
	o.ann.run("UPDATE pii SET ssn = trim(ssn) WHERE id = 1")
	o.ann.gives("SELECT id, ssn, home.zip, home.city, note FROM pii WHERE id < 3", "1,SECRET1,z,c1,A 2,new,z,c2,B")
	o.bob.gives("SELECT * FROM export", "1,*** 2,*** 3,***")
}

func TestMergeKeepsMaskedValuesAndPassesOverHiddenRows(t *testing.T) {
	o := newOffice(t, "CREATE FUNCTION hide(v STRING, who STRING) RETURN if(is_member('hr') OR who = 'all', v, '***')", "CREATE FUNCTION shown(n INT) RETURN is_member('hr') OR n > 0",
		"CREATE TABLE t (id INT, ssn STRING MASK hide USING COLUMNS (who), who STRING, n INT) WITH ROW FILTER shown ON (n)",
		"INSERT INTO t VALUES (1, 'a', '', 1), (2, 'b', '', 1), (3, 'c', '', 0), (4, 'd', '', 0)", "GRANT SELECT, MODIFY ON SCHEMA default TO ann, bob")
	o.bob.gives(`MERGE INTO t USING (VALUES (1), (3)) s (id) ON t.id = s.id AND 1 / t.n > 0
		WHEN MATCHED THEN UPDATE SET n = 5 WHEN NOT MATCHED THEN INSERT (id, ssn, n) VALUES (id, 'new', 6) WHEN NOT MATCHED BY SOURCE THEN DELETE`, "3,1,1,1")
	o.bob.gives("MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT 1 AS id, 7 AS n) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *", "1,1,0,0")
	o.ann.gives("SELECT id, ssn, n FROM t", "1,a,7 3,c,0 3,new,6 4,d,0")
	for _, set := range []string{"who = 'all'", "*"} {
		o.bob.fails("MERGE INTO t USING (SELECT 1 AS id, 'x' AS ssn, 'all' AS who, 1 AS n) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET "+set, access.ErrProtected.Name)
	}
}

func TestMergeChoosesNoRowsByAMaskWhenItsTargetsOwnIsDormant(t *testing.T) {
	o := newOffice(t, "CREATE FUNCTION hide(v STRING) RETURN '***'", "CREATE TABLE s (ssn STRING MASK hide)", "INSERT INTO s VALUES ('a')",
		"CREATE TABLE t (k STRING, old STRING MASK hide)", "CREATE OR REPLACE TABLE t (k STRING)", "INSERT INTO t VALUES ('***'), ('a')",
		"GRANT SELECT, MODIFY ON SCHEMA default TO bob")
	o.bob.fails("MERGE INTO t USING s ON k = ssn WHEN MATCHED THEN DELETE", bind.ErrMaskedValue.Name)
}

func TestMergeUnderARuleOnAMaskedColumnOnlyInsertsAndDeletes(t *testing.T) {
	o := newOffice(t, "CREATE FUNCTION hide(v STRING) RETURN '***'", "CREATE TABLE t (id INT, s STRING MASK hide, CONSTRAINT filled CHECK (s <> ''))",
		"INSERT INTO t VALUES (1, 'a')", "GRANT SELECT, MODIFY ON SCHEMA default TO bob")
	const merge = "MERGE INTO t USING (VALUES (1, 'b'), (2, 'c')) u (id, s) ON t.id = u.id "
	o.bob.fails(merge+"WHEN MATCHED THEN UPDATE SET id = 3", access.ErrProtected.Name)
	o.bob.gives(merge+"WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *", "2,0,1,1")
}

func TestWhichMasksShowTheRealValue(t *testing.T) {
	for body, shows := range map[string]bool{
		"v":                                 true,
		"f.V":                               true,
		"iff(who <> current_user(), -1, v)": true,
		"CASE who WHEN 'bob' THEN CAST(v AS DOUBLE) END":                      true,
		"CASE WHEN v IS NULL THEN NULL WHEN is_member('x') THEN 0 ELSE v END": true,
		"if(EXISTS (SELECT 1 FROM lookup WHERE name = '***'), v, 0)":          true,
		"if(who = 'bob' OR v < 3, v, 0)":                                      true,
		"if(NOT (who = 'bob' OR v < 3), 0, v)":                                true,
		"pick(v, who = 'bob')":                                                true,
		"SELECT if(who = 'bob', v, 0) AS shown":                               true,
		// These equal the real value by chance, of which success would tell.
		"CAST(v AS INT)":  false,
		"if(v < 3, v, 0)": false,
		"pick(v, v < 3)":  false,
		"pick(0, true)":   false,
		"if(EXISTS (SELECT 1 FROM lookup WHERE length(name) > v), v, 0)": false,
		"if((SELECT (SELECT f.v) < 3), v, 0)":                            false,
		"if(exists(array(3), x -> x > v), v, 0)":                         false,
		"CASE v WHEN 0 THEN v ELSE 0 END":                                false,
		"SELECT v WHERE v < 3":                                           false,
		"0":                                                              false,
		"round(v, -3)":                                                   false,
		"if(who = 'ann', v, 0)":                                          false,
		"CAST(v AS INT) * v + 0d":                                        false,
	} {
		t.Run(body, func(t *testing.T) {
			o := newOffice(t, "CREATE FUNCTION stars(v STRING) RETURN '***'", "CREATE FUNCTION pick(x DOUBLE, mine BOOLEAN) RETURN if(mine, x, 0)",
				"CREATE TABLE lookup (name STRING MASK stars)", "INSERT INTO lookup VALUES ('a')",
				"CREATE FUNCTION f(v DOUBLE, who STRING) RETURN "+body,
				"CREATE TABLE t (v DOUBLE MASK f USING COLUMNS (who), who STRING)", "INSERT INTO t VALUES (0, 'bob'), (NULL, 'bob'), (5, 'ann')",
				"GRANT SELECT, MODIFY ON t TO bob")
			if !shows {
				o.bob.fails("UPDATE t SET v = v + 1 WHERE who = 'bob' AND v = 0", bind.ErrMaskedValue.Name)
				return
			}
			o.bob.gives("UPDATE t SET v = v + 1 WHERE who = 'bob'", "2")
			o.bob.gives("SELECT sum(v) FROM t WHERE who = 'bob'", "1.0")
		})
	}
}

func TestAMaskThatOnlyCastsHidesWhatTheCastDrops(t *testing.T) {
	o := newOffice(t, "CREATE FUNCTION whole(v DOUBLE) RETURN CAST(v AS INT)", "CREATE TABLE t (v DOUBLE MASK whole, open DOUBLE)", "INSERT INTO t VALUES (1.5, 0)")
	o.admin.fails("UPDATE t SET open = v", bind.ErrMaskedValue.Name)
}

func TestReplacingATableByItselfLosesNoHiddenRow(t *testing.T) {
	o := newOffice(t, "CREATE FUNCTION mine(r STRING) RETURN is_member('hr') OR r = 'eu'",
		"CREATE TABLE t (id INT, region STRING) PARTITIONED BY (region) WITH ROW FILTER mine ON (region)", "INSERT INTO t VALUES (1, 'eu'), (2, 'us')",
		"CREATE VIEW v AS SELECT * FROM t", "GRANT SELECT, MODIFY, MANAGE ON t TO ann")
	for _, query := range []string{"SELECT * FROM t", "SELECT * FROM v", "SELECT id + 1 AS id, region FROM t WHERE id > 0", "SELECT count(*) AS id, 'eu' AS region FROM t"} {
		o.admin.fails("CREATE OR REPLACE TABLE t AS "+query, bind.ErrHiddenRow.Name)
	}
	o.admin.run("INSERT INTO t SELECT id + 10, region FROM t")
	o.ann.run("CREATE OR REPLACE TABLE t AS SELECT * FROM t")
	o.ann.gives("SELECT * FROM t", "1,eu 11,eu 2,us")
	o.admin.gives("SELECT * FROM t", "1,eu 11,eu")
}
