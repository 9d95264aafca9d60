package sql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/features/vending"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/stores"
	"tarn/internal/lake"
	"tarn/internal/sql"
	"tarn/internal/sql/bind"
)

// office is a lake with an admin, and the users ann (in the group hr) and bob.
type office struct {
	admin, ann, bob dmlLake
	callers         map[string]*lake.Caller
	dir             storage.Location
}

func newOffice(t *testing.T, script ...string) office {
	dir, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	opened, err := lake.Open(t.Context(), lake.Config{Home: dir.Join("home"), Store: stores.New(stores.Options{}), Now: time.Now, RollbackWindow: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, opened.Close()) })
	o, engine := office{dir: dir, callers: map[string]*lake.Caller{}}, query.NewEngine(query.Options{Dir: t.TempDir()})
	o.admin = dmlLake{T: t, session: sql.NewSession(opened.Admin(), engine)}
	o.admin.runAll("CREATE GROUP hr", "CREATE EXTERNAL LOCATION files URL '"+dir.Join("files").Path()+"'")
	for name, user := range map[string]*dmlLake{"ann": &o.ann, "bob": &o.bob} {
		o.admin.runAll("CREATE USER "+name, "GRANT USE CATALOG, USE SCHEMA, CREATE TABLE, CREATE FUNCTION, EXTERNAL USE SCHEMA ON CATALOG main TO "+name,
			"GRANT READ FILES, WRITE FILES, CREATE EXTERNAL TABLE, EXTERNAL USE LOCATION ON EXTERNAL LOCATION files TO "+name)
		o.callers[name], err = opened.Identify(t.Context(), name, access.Client{})
		require.NoError(t, err)
		*user = dmlLake{T: t, session: sql.NewSession(o.callers[name], engine)}
	}
	o.admin.runAll(append(script, "ALTER GROUP hr ADD USER ann")...)
	return o
}

func (l dmlLake) runAll(script ...string) {
	l.Helper()
	for _, statement := range script {
		l.run(statement)
	}
}

func (l dmlLake) gives(statement, rows string) {
	l.Helper()
	require.Equal(l, rows, l.run(statement), statement)
}

// fails checks an error's class, and that it quotes nothing that is marked as secret.
func (l dmlLake) fails(statement, class string) {
	l.Helper()
	rows, err := l.try(statement)
	require.Error(l, err, "%s gave %s", statement, rows)
	require.Equal(l, class, fault.ClassOf(err).Name, "%s: %v", statement, err)
	require.NotContains(l, err.Error(), "SECRET", statement)
}

const (
	protected = "PERMISSION_DENIED.ROW_COLUMN_ACCESS_POLICY"
	misfit    = "ROW_COLUMN_ACCESS_POLICY_INVALID"
	// bobSees is what bob sees of the table staff.
	bobSees = "1,***,10,eu 2,***,20,eu"
)

// newStaff has a table of which bob sees no ssn and only the region eu, and ann all.
func newStaff(t *testing.T) office {
	o := newOffice(t,
		"CREATE TABLE regions AS SELECT 'bob' AS who, 'eu' AS region",
		"CREATE FUNCTION hide(v STRING) RETURNS STRING RETURN if(is_account_group_member('hr'), v, '***')",
		"CREATE FUNCTION mine(r STRING) RETURN is_member('HR') OR EXISTS (SELECT 1 FROM regions WHERE who = current_user() AND region = r)")
	o.admin.runAll(
		"CREATE TABLE staff (id INT, ssn STRING MASK hide, code STRING, region STRING) PARTITIONED BY (region) WITH ROW FILTER mine ON (region) "+
			"TBLPROPERTIES (delta.enableChangeDataFeed = true, delta.columnMapping.mode = 'name') LOCATION '"+o.staffPath()+"'",
		"INSERT INTO staff VALUES (1, 'SECRET1', '10', 'eu'), (2, 'SECRET2', '20', 'eu'), (3, 'SECRET3', 'SECRET', 'us')",
		"GRANT SELECT, MODIFY ON TABLE staff TO bob", "GRANT SELECT ON TABLE staff TO ann")
	return o
}

func (o office) staffPath() string { return o.dir.Join("files/staff").Path() }

func TestQueriesSeeOnlyWhatThePolicyShows(t *testing.T) {
	o := newStaff(t)
	o.ann.gives("SELECT * FROM staff", "1,SECRET1,10,eu 2,SECRET2,20,eu 3,SECRET3,SECRET,us")
	o.admin.runAll("CREATE VIEW everyone AS SELECT * FROM staff", "GRANT SELECT ON everyone TO bob", "ALTER GROUP hr ADD USER admin",
		"CREATE FUNCTION peek() RETURN SELECT max(ssn) FROM staff", "GRANT EXECUTE ON FUNCTION peek TO bob")
	o.bob.runAll("CREATE TABLE copy AS SELECT * FROM staff", "CREATE TEMPORARY VIEW regions AS SELECT 'bob' AS who, 'us' AS region")
	for statement, rows := range map[string]string{
		"SELECT * FROM staff":    bobSees,
		"SELECT * FROM everyone": bobSees,
		"SELECT * FROM copy":     bobSees,
		"SELECT peek()":          "***",
		"WITH regions AS (SELECT 'bob' AS who, 'us' AS region) SELECT * FROM staff": bobSees,
		"SELECT count(*), max(id), max(ssn), max(region) FROM staff":                "2,2,***,eu",
		"SELECT id FROM staff WHERE ssn = 'SECRET1' OR region = 'us'":               "",
		"SELECT id FROM staff WHERE ssn = '***'":                                    "1 2",
		"SELECT a.id FROM staff a JOIN staff b ON a.ssn = b.ssn WHERE b.id = 1":     "1 2",
	} {
		o.bob.gives(statement, rows)
	}
	o.bob.fails("SELECT * FROM main.default.regions", "PERMISSION_DENIED")
	o.bob.fails("SELECT hide('x')", "PERMISSION_DENIED")
}

func TestConditionsNeverMeetHiddenRows(t *testing.T) {
	o := newStaff(t)
	o.admin.runAll("CREATE FUNCTION low(n INT) RETURN md5(md5(string(n))) <> md5(md5('3'))")
	for _, filter := range []string{"mine ON (region)", "low ON (id)"} {
		o.admin.run("ALTER TABLE staff SET ROW FILTER " + filter)
		for _, statement := range []string{
			"SELECT id FROM staff WHERE CAST(code AS INT) > 0",
			"SELECT id FROM staff WHERE 1 / (id - 3) < 0",
			"SELECT id FROM staff WHERE id * id * 300000000 > 0",
			"SELECT s.id FROM staff s JOIN range(100) r ON CAST(s.code AS INT) = r.id",
			"SELECT id FROM (SELECT * FROM staff ORDER BY CAST(code AS INT) LIMIT 2)",
			"SELECT id FROM range(5) r WHERE EXISTS (SELECT 1 FROM staff s WHERE CAST(s.code AS INT) = r.id * 10)",
		} {
			o.bob.gives(statement, "1 2")
		}
	}
	o.admin.runAll("CREATE FUNCTION broken(v STRING) RETURN CAST(v AS INT) + 1", "ALTER TABLE staff ALTER COLUMN ssn SET MASK broken")
	o.bob.fails("SELECT ssn FROM staff", "CAST_INVALID_INPUT")
	o.bob.fails("CREATE TABLE copy AS SELECT ssn FROM staff", "CAST_INVALID_INPUT")
}

func TestNoRouteAvoidsThePolicy(t *testing.T) {
	o := newStaff(t)
	path := "delta.`" + o.staffPath() + "`"
	o.bob.run("CREATE TABLE own (id INT)")
	for _, statement := range []string{
		"SELECT * FROM " + path,
		"SELECT * FROM staff VERSION AS OF 1",
		"SELECT * FROM staff TIMESTAMP AS OF current_timestamp()",
		"SELECT * FROM table_changes('staff', 0)",
		"SELECT 1 FROM staff, table_changes('staff', 0)",
		"INSERT INTO staff SELECT id, 'x', ssn, 'eu' FROM table_changes('staff', 0)",
		"INSERT INTO staff SELECT id, 'x', ssn, 'eu' FROM " + path,
		"CREATE TABLE copy DEEP CLONE staff",
		"DELETE FROM " + path,
		"TRUNCATE TABLE staff",
		"INSERT OVERWRITE staff VALUES (4, 'x', 'x', 'us')",
		"INSERT INTO staff REPLACE WHERE ssn = 'x' VALUES (4, 'x', 'x', 'us')",
		"ALTER TABLE staff ADD CONSTRAINT c CHECK (ssn < 'T')",
		"ALTER TABLE staff ALTER COLUMN code SET NOT NULL",
		"ALTER TABLE staff RENAME COLUMN SSN TO open",
		"ALTER TABLE " + path + " RENAME COLUMN ssn TO open",
		"ALTER TABLE staff DROP COLUMN ssn",
	} {
		o.bob.fails(statement, protected)
		o.admin.fails(statement, protected)
	}
	for _, statement := range []string{
		"ALTER TABLE staff ALTER COLUMN ssn DROP MASK",
		"ALTER TABLE staff DROP ROW FILTER",
		"CREATE OR REPLACE TABLE staff (id INT, region STRING)",
		"CREATE OR REPLACE FUNCTION hide(v STRING) RETURN v",
		"DROP FUNCTION hide",
		"VACUUM staff DRY RUN",
	} {
		o.bob.fails(statement, "PERMISSION_DENIED")
	}
	o.admin.fails("CREATE OR REPLACE TABLE staff DEEP CLONE own", protected)
	o.bob.fails("SELECT * FROM parquet.`"+o.staffPath()+"`", "INVALID_PARAMETER_VALUE.LOCATION_OVERLAP")

	bob := o.callers["bob"]
	ref := access.Ref{Name: metastore.TableName{Catalog: "main", Schema: "default", Table: "staff"}}
	_, err := bob.Tables.Read(t.Context(), ref, tables.AsOf{}) // as tarn tail does
	require.ErrorIs(t, err, access.ErrProtected)
	entry, err := bob.Catalog.Entry(t.Context(), ref)
	require.NoError(t, err)
	for _, operation := range []vending.Operation{vending.ReadTable, vending.ReadWriteTable} {
		_, err = bob.Vending.VendTable(t.Context(), entry.ID, operation)
		require.ErrorIs(t, err, access.ErrProtected)
	}

	o.bob.runAll("INSERT INTO staff SELECT id + 10, code, code, region FROM staff", "ALTER TABLE staff RENAME COLUMN code TO note")
	o.bob.gives("SELECT note FROM staff", "10 10 20 20")
}

func TestUpdateAndDeleteMeetOnlyShownRows(t *testing.T) {
	for _, vectors := range []string{"false", "true"} {
		o := newStaff(t)
		o.admin.run("ALTER TABLE staff SET TBLPROPERTIES (delta.enableChangeDataFeed = false, delta.enableDeletionVectors = " + vectors + ")")
		o.bob.fails("DELETE FROM staff WHERE ssn = 'SECRET1'", bind.ErrMaskedValue.Name)
		o.bob.gives("DELETE FROM staff WHERE region = 'us'", "0")
		o.bob.gives("UPDATE staff SET code = id * id * 300000000 WHERE id * id * 300000000 > 0 AND CAST(code AS INT) > 0", "2")
		o.bob.gives("UPDATE staff SET code = 'x'", "2")
		o.ann.gives("SELECT * FROM staff", "1,SECRET1,x,eu 2,SECRET2,x,eu 3,SECRET3,SECRET,us")
		o.bob.fails("DELETE FROM staff WHERE id IN (SELECT 1)", "UNSUPPORTED_FEATURE")
		o.bob.fails("UPDATE staff SET id = (SELECT CAST(code AS INT))", "UNSUPPORTED_FEATURE")

		o.admin.runAll("CREATE FUNCTION odd(n INT) RETURN n % 2 = 1", "ALTER TABLE staff SET ROW FILTER odd ON (id)")
		o.bob.gives("DELETE FROM staff WHERE region = 'eu'", "1")
		o.bob.gives("DELETE FROM staff", "1")
		o.admin.run("ALTER TABLE staff DROP ROW FILTER")
		o.ann.gives("SELECT * FROM staff", "2,SECRET2,x,eu")
		o.admin.run("GRANT MODIFY ON staff TO ann")
		o.ann.gives("DELETE FROM staff WHERE ssn IN (SELECT 'SECRET2')", "1")
	}
}

func TestUpdateCannotProbeOrLiftAMask(t *testing.T) {
	o := newOffice(t, "CREATE FUNCTION unless_own(v STRING, who STRING) RETURN if(who = current_user(), v, '***')",
		"CREATE TABLE t (v STRING MASK unless_own USING COLUMNS (who), who STRING, note STRING)",
		"CREATE TABLE checked (v STRING MASK unless_own USING COLUMNS (who), who STRING, note STRING, CHECK (note < v))",
		"INSERT INTO t VALUES ('SECRET', 'ann', 'A')", "INSERT INTO checked VALUES ('SECRET', 'ann', 'A')", "GRANT SELECT, MODIFY ON SCHEMA default TO bob")
	o.bob.fails("UPDATE t SET who = 'bob'", protected)
	o.bob.fails("UPDATE t SET who = DEFAULT", protected)
	o.bob.fails("UPDATE checked SET note = 'Z'", protected)
	o.bob.gives("UPDATE t SET note = who", "1")
	o.bob.gives("SELECT * FROM t", "***,ann,ann")
}

func TestAnotherLogCannotBorrowTheFiles(t *testing.T) {
	o := newOffice(t, "CREATE FUNCTION hide(v STRING) RETURN '***'")
	o.admin.runAll("CREATE TABLE t (v STRING MASK hide) LOCATION '"+o.staffPath()+"'", "INSERT INTO t VALUES ('SECRET')", "GRANT SELECT ON t TO bob")
	files, err := filepath.Glob(o.staffPath() + "/*.parquet")
	require.NoError(t, err)
	info, err := os.Stat(files[0])
	require.NoError(t, err)
	clone := o.dir.Join("files/clone").Path()
	o.bob.run("CREATE TABLE clone (v STRING) LOCATION '" + clone + "'")
	add := fmt.Appendf(nil, `{"add": {"path": %q, "size": %d, "partitionValues": {}, "modificationTime": 1, "dataChange": true}}`, "file://"+files[0], info.Size())
	require.NoError(t, os.WriteFile(clone+"/_delta_log/00000000000000000001.json", add, 0o600))
	o.bob.fails("SELECT * FROM clone", "PERMISSION_DENIED")
}

func TestPolicyFollowsTheTable(t *testing.T) {
	o := newStaff(t)
	for _, script := range [][]string{
		{"ALTER TABLE staff SET MANAGED", "VACUUM staff"},
		{"ALTER TABLE staff UNSET MANAGED"},
		{"ALTER TABLE staff RENAME TO old", "DROP TABLE old", "UNDROP TABLE old", "ALTER TABLE old RENAME TO staff"},
		{"CREATE OR REPLACE TABLE staff AS VALUES (1, 'SECRET', '10', 'eu'), (2, 'SECRET', '20', 'eu'), (3, 'SECRET', '', 'us') t(id, SSN, code, region)"},
	} {
		o.admin.runAll(script...)
		o.bob.gives("SELECT * FROM staff", bobSees)
		o.bob.fails("SELECT * FROM delta.`"+o.staffPath()+"`", protected)
	}
	o.admin.fails("CREATE OR REPLACE TABLE staff (id INT, ssn STRING)", misfit)
	o.admin.run("CREATE FUNCTION everything(r STRING) RETURN true")
	o.admin.fails("CREATE OR REPLACE TABLE staff (region STRING, other STRING MASK hide) WITH ROW FILTER everything ON (region) AS SELECT 'eu', CAST(CAST(uuid() AS INT) AS STRING)", "CAST_INVALID_INPUT")
	o.bob.gives("SELECT * FROM staff", bobSees)

	// The older versions still hold what the mask hid.
	o.admin.runAll("ALTER TABLE staff DROP ROW FILTER", "CREATE OR REPLACE TABLE staff AS SELECT 7 AS id")
	o.bob.gives("SELECT * FROM staff", "7")
	o.bob.fails("SELECT * FROM staff VERSION AS OF 1", protected)
	o.admin.run("ALTER TABLE staff ALTER COLUMN ssn DROP MASK")
	o.bob.gives("SELECT count(*) FROM staff VERSION AS OF 1", "3")
}

func TestPolicyKeepsItsFunctions(t *testing.T) {
	o := newStaff(t)
	o.admin.runAll("CREATE SCHEMA lib", "GRANT CREATE FUNCTION ON SCHEMA lib TO bob")
	o.bob.run("CREATE FUNCTION lib.part(v STRING, n INT) RETURN concat(n, '*')")
	o.admin.run("ALTER TABLE staff ALTER COLUMN ssn SET MASK lib.part USING COLUMNS (id)")
	o.bob.gives("SELECT ssn FROM staff", "1* 2*")
	require.Contains(t, o.bob.run("SHOW CREATE TABLE staff"), "ssn STRING MASK main.lib.part USING COLUMNS (id)")
	require.Contains(t, o.bob.run("DESCRIBE EXTENDED staff"), "Row Filter,main.default.mine ON (region)")

	o.bob.fails("CREATE OR REPLACE FUNCTION lib.part(v STRING, n INT) RETURN v", "PERMISSION_DENIED")
	o.bob.fails("DROP FUNCTION lib.part", "FUNCTION_IN_USE")
	o.admin.fails("DROP SCHEMA lib", "SCHEMA_NOT_EMPTY")
	o.admin.fails("DROP SCHEMA lib CASCADE", "FUNCTION_IN_USE")
	o.admin.fails("CREATE OR REPLACE FUNCTION lib.part(v STRING) RETURN v", "FUNCTION_IN_USE")

	o.admin.runAll("DROP TABLE staff", "DROP FUNCTION lib.part", "UNDROP TABLE staff")
	o.bob.run("CREATE FUNCTION lib.part(v STRING, n INT) RETURN v")
	o.bob.fails("SELECT * FROM staff", protected)
	o.admin.run("ALTER TABLE staff ALTER COLUMN ssn SET MASK hide")
	o.bob.gives("SELECT * FROM staff", bobSees)
}

func TestPolicyMustFit(t *testing.T) {
	o := newStaff(t)
	o.admin.runAll("CREATE FUNCTION number(n INT) RETURN n", "CREATE VIEW v AS SELECT 'a' AS a", "CREATE FUNCTION again(n INT) RETURN n IN (SELECT id FROM staff)")
	for statement, class := range map[string]string{
		"ALTER TABLE staff ALTER COLUMN nothing SET MASK hide":                              misfit,
		"ALTER TABLE staff ALTER COLUMN code SET MASK number":                               misfit,
		"ALTER TABLE staff ALTER COLUMN code SET MASK hide USING COLUMNS (id)":              misfit,
		"ALTER TABLE staff SET ROW FILTER number ON (id)":                                   misfit,
		"ALTER TABLE staff ALTER COLUMN code DROP MASK":                                     misfit,
		"CREATE TABLE t (a STRING MASK hide, b STRING GENERATED ALWAYS AS (a))":             misfit,
		"ALTER TABLE staff ALTER COLUMN code SET MASK nothing":                              "ROUTINE_NOT_FOUND",
		"ALTER TABLE v ALTER COLUMN a SET MASK hide":                                        "UNSUPPORTED_FEATURE",
		"ALTER TABLE staff ADD COLUMN more STRING MASK hide":                                "UNSUPPORTED_FEATURE",
		"CREATE VIEW w (a STRING MASK hide) AS SELECT 'a'":                                  "UNSUPPORTED_FEATURE",
		"CREATE TABLE t (a STRING MASK hide) USING csv LOCATION '" + o.dir.Path() + "/csv'": "UNSUPPORTED_FEATURE",
	} {
		o.admin.fails(statement, class)
	}
	o.bob.gives("SELECT * FROM staff", bobSees)
	o.admin.run("ALTER TABLE staff SET ROW FILTER again ON (id)")
	o.bob.fails("SELECT * FROM staff", "CYCLIC_FUNCTION_REFERENCE")
}
