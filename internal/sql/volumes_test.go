package sql_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/catalog"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

func (l sharedLake) write(key, content string) {
	path := filepath.Join(l.dir, key)
	require.NoError(l, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(l, os.WriteFile(path, []byte(content), 0o600))
}

func TestOnlyGrantsOnAVolumeReachItsFiles(t *testing.T) {
	l := newSharedLake(t)
	l.write("open/raw/day/a.json", `{"i": 1}`)
	require.NoError(t, os.Symlink(l.dir+"/secret", l.dir+"/open/raw/out"))
	l.admin.do("CREATE EXTERNAL VOLUME raw LOCATION '$dir/open/raw' COMMENT 'as it came'", "GRANT ALL PRIVILEGES ON EXTERNAL LOCATION open TO bo", "GRANT READ VOLUME ON VOLUME raw TO ana")
	reads := []string{"SELECT * FROM json.`/Volumes/main/default/raw/day`", "SELECT * FROM json.`dbfs:/Volumes/MAIN/default/raw/day/a.json`", "SELECT * FROM json.`$dir/open/raw/day`"}
	for _, read := range reads {
		l.ana.gets(read, "1")
	}
	l.ana.gets("LIST '/Volumes/main/default/raw/'", "/Volumes/main/default/raw/day/,day/,0,NULL")
	l.bo.fails(denied, append(reads, "LIST '$dir/open/raw/day'", "LIST '/Volumes/main/default/raw'", "DESCRIBE VOLUME raw")...)
	l.bo.fails(metastore.ErrOverlap.Name, "SELECT * FROM json.`$dir/open`", "CREATE TABLE t (i INT) LOCATION '$dir/open/raw/t'", "CREATE TABLE t (i INT) LOCATION '/Volumes/main/default/raw/t'")
	l.bo.gets("LIST '$dir/open'", "$dir/open/raw/,raw/,0,NULL")
	l.ana.fails(denied, "SELECT * FROM parquet.`/Volumes/main/default/raw/out`", "LIST '/Volumes/main/default/raw/out'", "LIST '$dir/open'")
	l.ana.fails(fault.ErrInvalid.Name, "LIST '/Volumes/main/default/raw/../x'", "LIST '/Volumes/main/default'")

	l.admin.do("CREATE TABLE t LOCATION '$dir/open/t' AS SELECT 1 AS i")
	l.bo.fails(denied, "LIST '$dir/open/t'", "LIST '$dir/open/t/_delta_log'")
	l.admin.fails(metastore.ErrOverlap.Name, "CREATE EXTERNAL VOLUME v LOCATION '$dir/open/t/x'", "CREATE EXTERNAL VOLUME v LOCATION '$dir/open/raw/day'")
	l.admin.do("DROP VOLUME raw")
	l.bo.gets(reads[2], "1")
}

func TestAVolumeIsAnObjectOfItsSchema(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE SCHEMA s", "CREATE VOLUME s.v", "CREATE VOLUME IF NOT EXISTS s.V", "ALTER VOLUME s.v RENAME TO s.w", "COMMENT ON VOLUME s.w IS 'c'",
		"ALTER VOLUME s.w SET TAGS ('a' = 'b')", "GRANT WRITE VOLUME ON VOLUME s.w TO ana", "DROP VOLUME IF EXISTS s.v")
	l.admin.gets("SHOW VOLUMES IN s", "s,w")
	l.admin.gets("SELECT volume_name, volume_type, comment FROM information_schema.volumes", "w,MANAGED,c")
	l.admin.fails(catalog.ErrSchemaNotEmpty.Name, "DROP SCHEMA s")
	l.admin.do("DROP SCHEMA s CASCADE", "CREATE SCHEMA s")
	l.admin.gets("SHOW VOLUMES IN s", "")
	l.admin.do("UNDROP VOLUME s.w")
	l.admin.gets("SELECT volume_name, grantee FROM information_schema.volume_privileges", "w,ana")
	l.admin.gets("SELECT volume_name, tag_name FROM information_schema.volume_tags", "w,a")
	l.admin.fails(fault.ErrUnsupported.Name, "PUT 'a' INTO '/Volumes/main/s/w/a'")
}
