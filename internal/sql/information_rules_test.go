package sql_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta/evolve"
)

func TestKeysAndChecksAreListedAsDeclared(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE TABLE p (a INT, b INT, CONSTRAINT p_pk PRIMARY KEY (a, b))", "CREATE TABLE c (x INT, y INT)",
		"ALTER TABLE c ADD CONSTRAINT bare FOREIGN KEY (x, y) REFERENCES p", "ALTER TABLE c ADD CONSTRAINT turned FOREIGN KEY (x, y) REFERENCES p (b, a)",
		"ALTER TABLE c ADD CONSTRAINT small CHECK (x<9)", "GRANT SELECT ON c TO ana")
	l.admin.gets("SELECT table_name, constraint_name, left(constraint_type, 5), enforced FROM information_schema.table_constraints",
		"c,bare,FOREI,NO c,small,CHECK,YES c,turned,FOREI,NO p,p_pk,PRIMA,NO")
	l.admin.gets("SELECT constraint_name, check_clause FROM system.information_schema.check_constraints", "small,x<9")
	l.admin.gets("SELECT constraint_name, column_name, ordinal_position, position_in_unique_constraint FROM information_schema.key_column_usage",
		"bare,x,1,1 bare,y,2,2 p_pk,a,1,NULL p_pk,b,2,NULL turned,x,1,2 turned,y,2,1")
	const references = "SELECT constraint_name, unique_constraint_name FROM information_schema.referential_constraints"
	l.admin.gets(references, "bare,p_pk turned,p_pk")
	l.ana.gets(references, "bare,NULL turned,NULL")
	l.admin.gets("SELECT parentColName, col_name FROM (SHOW FOREIGN KEYS IN CATALOG main IN SCHEMA default IN TABLE c) WHERE constraintName = 'bare'", "a,x b,y")
	l.admin.gets("SELECT data_type FROM (DESCRIBE EXTENDED c) WHERE col_name = 'bare'", "FOREIGN KEY (`x`, `y`) REFERENCES `main`.`default`.`p` (`a`, `b`)")

	// A table that has never had a key is not read, and so cannot fail the search.
	require.NoError(t, os.WriteFile(l.dir+"/secret/_delta_log/00000000000000000001.json", []byte("damaged"), 0o600))
	l.admin.do("DROP TABLE p")
	l.admin.gets(references, "bare,NULL turned,NULL")
}

func TestMasksAndFiltersAreListedToThoseWhoSeeTheirTable(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE FUNCTION hide(s STRING, a INT, b INT) RETURN '*'", "CREATE FUNCTION own(a INT, b INT) RETURN a = b",
		"CREATE TABLE t (s STRING MASK hide USING COLUMNS (a, b), a INT, b INT) WITH ROW FILTER own ON (b, a)", "GRANT SELECT ON t TO ana")
	l.ana.gets("SELECT * FROM information_schema.column_masks", "main,default,t,s,main.default.hide,a,b")
	l.ana.gets("SELECT * FROM information_schema.row_filters", "main,default,t,main.default.own,b,a")
	l.bo.gets("SELECT count(*) FROM information_schema.column_masks", "0")
}

func TestColumnTagsFollowTheirColumn(t *testing.T) {
	l := newSharedLake(t)
	const tags = "SELECT table_name, column_name, tag_name, tag_value FROM system.information_schema.column_tags"
	l.admin.do("CREATE TABLE t (Email STRING, n INT, m INT) TBLPROPERTIES ('delta.columnMapping.mode' = 'name')", "CREATE VIEW v AS SELECT m FROM t",
		"ALTER TABLE t ALTER COLUMN email SET TAGS ('pii' = 'yes', 'old')", "ALTER TABLE t ALTER COLUMN EMAIL UNSET TAGS ('old')",
		"ALTER TABLE t ALTER COLUMN n SET TAGS ('a' = 'b')", "ALTER TABLE v ALTER COLUMN m SET TAGS ('c' = 'd')", "GRANT SELECT, MODIFY ON t TO ana")
	l.ana.gets(tags, "t,Email,pii,yes t,n,a,b")
	l.ana.fails(denied, "ALTER TABLE t ALTER COLUMN n SET TAGS ('a' = 'c')", "ALTER TABLE t ALTER COLUMN n UNSET TAGS ('a')")
	l.admin.fails(evolve.ErrColumnNotFound.Name, "ALTER TABLE t ALTER COLUMN nope SET TAGS ('a')")
	l.ana.do("ALTER TABLE t RENAME COLUMN email TO mail", "ALTER TABLE t DROP COLUMN n", "ALTER TABLE t ADD COLUMNS (n INT, email STRING)")
	l.admin.do("DROP TABLE t", "UNDROP TABLE t", "COMMENT ON COLUMN v.m IS 'many'")
	l.admin.gets(tags, "t,mail,pii,yes v,m,c,d")
	l.admin.gets("DESCRIBE v", "m,int,many")
}

func TestASearchFindsOnlyWhatItsCallerSees(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE CATALOG other", "CREATE TABLE other.default.`a*b` (i INT)", "CREATE TABLE other.default.axb (j INT)", "CREATE SCHEMA catalog")
	l.admin.gets("SELECT catalogName, tableName FROM (SHOW TABLES IN ALL CATALOGS SCHEMA LIKE 'def*' LIKE 'a*|s*')", "main,secret other,a*b other,axb")
	l.admin.gets("SELECT col_name FROM (SHOW COLUMNS IN CATALOG other IN TABLE `a*b`)", "i")
	l.admin.gets("SELECT count(*) FROM (SHOW TABLES IN catalog LIKE '*')", "0")
	l.admin.gets("SELECT count(*) FROM (SHOW TABLES IN CATALOG nowhere)", "0")
	l.ana.gets("SELECT count(*) FROM (SHOW COLUMNS IN ALL CATALOGS)", "0")
	l.ana.fails(denied, "SHOW TABLES IN CATALOG other")
}
