package sql_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/sql/bind"
)

func TestReplaceOnAndUsingRemoveTheRowsThatNewOnesMatch(t *testing.T) {
	for name, layout := range map[string]string{
		"plain": "", "partitioned": "PARTITIONED BY (k)", "with vectors": "TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
		"with a feed": "TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newDMLLake(t, "(k INT, v STRING) "+layout, "INSERT INTO t VALUES (1, 'a'), (1, 'b'), (2, 'c'), (NULL, 'd')")
			l.expect("INSERT INTO t REPLACE USING (K) VALUES (1, 'e'), (1, 'f'), (NULL, 'g')", "3,3", "1,e 1,f 2,c NULL,d NULL,g")
			l.expect("INSERT INTO TABLE t AS old REPLACE ON (old.k <=> new.n) (VALUES (NULL, 'h'), (3, 'i') AS x(n, w)) AS new", "2,2", "1,e 1,f 2,c 3,i NULL,h")
			l.expect("INSERT INTO t o BY NAME REPLACE ON o.k = n.k AND o.v < n.v (SELECT 'f' v, 1 k) n", "1,1", "1,f 1,f 2,c 3,i NULL,h")
			l.expect("INSERT INTO t REPLACE USING (k, v) SELECT * FROM t WHERE false", "0,0", "1,f 1,f 2,c 3,i NULL,h")
			l.expect("INSERT INTO t REPLACE USING (k) SELECT k + 1, v FROM t WHERE k > 1", "2,2", "1,f 1,f 2,c 3,c 4,i NULL,h")
			l.refuse("INSERT INTO t REPLACE USING (nope) VALUES (1, 'a')", "UNRESOLVED_COLUMN.WITH_SUGGESTION", "nope")
		})
	}
}

func TestARandomSourceReplacesExactlyTheKeysThatItInserts(t *testing.T) {
	l := newDMLLake(t, "(k INT)", "INSERT INTO t SELECT id FROM range(1000)")
	l.run("INSERT INTO t REPLACE USING (k) SELECT id FROM range(1000) WHERE rand() < 0.5")
	require.Equal(t, "1000,1000", l.run("SELECT count(*), count(DISTINCT k) FROM t"))
}

func TestADynamicOverwriteKeepsTheOtherPartitions(t *testing.T) {
	l := newDMLLake(t, "(v INT, a STRING, b INT) PARTITIONED BY (a, b)", "INSERT INTO t VALUES (1, 'x', 1), (2, 'x', 2), (3, 'y', 1), (4, NULL, 1)")
	l.run("SET spark.sql.sources.partitionOverwriteMode = DYNAMIC")
	l.expect("INSERT OVERWRITE t VALUES (5, 'x', 2), (6, '', 1)", "2,2", "1,x,1 3,y,1 5,x,2 6,NULL,1")
	l.expect("INSERT OVERWRITE t PARTITION (a = 'x', b) VALUES (7, 1)", "1,1", "3,y,1 5,x,2 6,NULL,1 7,x,1")
	l.run("SET spark.sql.sources.partitionOverwriteMode = static")
	l.expect("INSERT OVERWRITE t VALUES (8, 'z', 1)", "1,1", "8,z,1")
}

func TestANullSafeMergeSkipsFilesAndStillMatchesNulls(t *testing.T) {
	l := newDMLLake(t, "(k INT, v STRING, note STRING)", "INSERT INTO t VALUES (1, 'a', 'kept')", "INSERT INTO t VALUES (NULL, 'b', 'kept')")
	const merge = "MERGE INTO t USING (VALUES %s) s(k, v, note) ON s.k <=> t.k WHEN MATCHED THEN UPDATE SET * EXCEPT (note) WHEN NOT MATCHED THEN INSERT * EXCEPT (v)"
	l.expect(fmt.Sprintf(merge, "(NULL, 'c', 'new'), (5, 'd', 'new')"), "2,1,0,1", "1,a,kept 5,NULL,new NULL,c,kept")
	l.expect(fmt.Sprintf(merge, "(CAST(NULL AS INT), 'e', 'new')"), "1,1,0,0", "1,a,kept 5,NULL,new NULL,e,kept")
	l.refuse("MERGE INTO t USING t s ON false WHEN MATCHED THEN UPDATE SET * EXCEPT (nope)", "DELTA_MERGE_UNRESOLVED_EXPRESSION", "nope")
}

func TestAnInsertAddsColumnsOnlyWhenAskedTo(t *testing.T) {
	l := newDMLLake(t, "(k INT)", "INSERT INTO t VALUES (1)")
	l.refuse("INSERT INTO t BY NAME SELECT 'x' a, 2 k", "UNRESOLVED_COLUMN.WITH_SUGGESTION", "a")
	l.expect("INSERT WITH SCHEMA EVOLUTION INTO t BY NAME SELECT 'x' a, 2 k", "1,1", "1,NULL 2,x")
	l.run("SET spark.databricks.delta.schema.autoMerge.enabled = true")
	l.expect("INSERT INTO t SELECT 3 other, 'y' name, true b", "1,1", "1,NULL,NULL 2,x,NULL 3,y,true")
	l.expect("MERGE INTO t USING (SELECT 1 k, 7 c) s ON s.k = t.k WHEN MATCHED THEN UPDATE SET *", "1,1,0,0", "1,NULL,NULL,7 2,x,NULL,NULL 3,y,true,NULL")
	l.expect("INSERT OVERWRITE t (d, k) VALUES ('z', 4)", "1,1", "4,NULL,NULL,NULL,z")
	require.Equal(t, "a b c d k", l.run("SHOW COLUMNS IN t"))
}

func TestReplacingRowsTakesTheRightToReadThemAndRealValues(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE TABLE t AS SELECT 0 AS i", "GRANT MODIFY ON t TO ana", "CREATE FUNCTION hide(i INT) RETURN 0",
		"ALTER TABLE secret ALTER COLUMN i SET MASK hide", "GRANT SELECT ON secret TO ana")
	l.ana.fails(denied, "INSERT INTO t REPLACE USING (i) VALUES (0)", "INSERT INTO t REPLACE ON true (VALUES (0))")
	l.admin.do("GRANT SELECT ON t TO ana")
	l.ana.fails(bind.ErrMaskedValue.Name, "INSERT INTO t REPLACE USING (i) SELECT * FROM secret", "INSERT INTO t REPLACE ON t.i = s.i (SELECT * FROM secret) s")
}
