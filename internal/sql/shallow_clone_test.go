package sql_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
)

func TestAShallowCloneCopiesNoFileAndGoesItsOwnWay(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE TABLE t (i INT, p STRING) PARTITIONED BY (p) TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
		"INSERT INTO t VALUES (1, 'a%b+:'), (2, 'a%b+:'), (3, 'c')", "DELETE FROM t WHERE i = 2", "GRANT SELECT ON t TO ana")
	l.ana.do("CREATE TABLE c SHALLOW CLONE t", "CREATE TABLE old SHALLOW CLONE t VERSION AS OF 1", "CREATE TABLE again SHALLOW CLONE c")
	copies, err := filepath.Glob(l.dir + "/home/__unitystorage/tables/*/*/*.parquet")
	require.NoError(t, err)
	require.Len(t, copies, 2)
	l.ana.do("UPDATE c SET i = 4 WHERE i = 3", "DELETE FROM old WHERE i = 1", "OPTIMIZE old")
	for table, rows := range map[string]string{"t": "1 3", "c": "1 4", "old": "2 3", "again": "1 3"} {
		l.ana.gets("SELECT i FROM "+table, rows)
	}
	l.ana.do("CREATE TABLE plain AS SELECT 0 AS n", "CREATE OR REPLACE TABLE plain SHALLOW CLONE c")
	l.ana.gets("SELECT i FROM plain", "1 4")
}

func TestAShallowCloneLendsNoRightsToItsSource(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE TABLE t AS SELECT 1 AS i", "CREATE FUNCTION hide(i INT) RETURN 0")
	l.ana.fails(denied, "CREATE TABLE c SHALLOW CLONE t")
	l.admin.fails("UNSUPPORTED_FEATURE", "CREATE TABLE delta.`$dir/open/c` SHALLOW CLONE t")
	l.admin.do("GRANT SELECT ON t TO ana")
	l.ana.do("CREATE TABLE c SHALLOW CLONE t", "GRANT SELECT ON c TO bo")
	l.bo.fails(denied, "SELECT * FROM c")
	l.admin.do("ALTER TABLE t ALTER COLUMN i SET MASK hide")
	l.ana.fails(denied, "SELECT * FROM c", "SELECT count(*) FROM c WHERE i > 5")
	l.admin.fails(denied, "OPTIMIZE c", "CREATE TABLE copy DEEP CLONE c")
	l.ana.fails(access.ErrProtected.Name, "CREATE TABLE d SHALLOW CLONE t")
	l.admin.do("ALTER TABLE t ALTER COLUMN i DROP MASK", "DROP TABLE t")
	l.ana.gets("SELECT * FROM c", "1")
}

func TestASourceKeepsTheFilesOfItsShallowClones(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE TABLE t TBLPROPERTIES ('delta.deletedFileRetentionDuration' = 'interval 0 hours') AS SELECT 1 AS i",
		"CREATE TABLE c SHALLOW CLONE t", "INSERT OVERWRITE t VALUES (2)", "INSERT OVERWRITE t VALUES (3)")
	require.Eventually(t, func() bool { return l.admin.do("VACUUM t DRY RUN") != "" }, time.Second, time.Millisecond)
	l.admin.do("VACUUM t", "VACUUM c")
	l.admin.gets("SELECT * FROM c", "1")
	require.Contains(t, l.admin.fails("DELTA_CLONE_FILE_VALIDATION_FAILED", "CREATE TABLE gone SHALLOW CLONE t VERSION AS OF 1"), ".parquet")
}
