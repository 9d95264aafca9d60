package sql_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/core/tables"
	"tarn/internal/engine/external"
	"tarn/internal/ground/storage"
	"tarn/internal/sql/bind"
)

const loadJSON = "COPY INTO t FROM '$dir/open/in' FILEFORMAT = JSON"

func TestEachFileIsLoadedOnceWhereverItsTableGoes(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE TABLE t (i INT) LOCATION '$dir/open/t' TBLPROPERTIES ('delta.checkpointInterval' = '1', 'delta.setTransactionRetentionDuration' = 'interval 0 seconds')")
	l.admin.gets(loadJSON, "0,0,0")
	l.write("open/in/a.json", `{"i": 1}`)
	l.admin.gets(loadJSON, "1,1,0")
	l.write("open/in/a.json", `{"i": 100}`)
	l.write("open/in/2025/b.json", `{"I": 2}`)
	l.admin.do("ALTER TABLE t SET MANAGED", "OPTIMIZE t", "ALTER TABLE t RENAME TO u", "ALTER TABLE u RENAME TO t")
	l.admin.gets(loadJSON, "1,1,0")
	l.admin.gets(loadJSON, "0,0,0")
	l.admin.gets("SELECT * FROM t", "1 2")

	l.admin.do("CREATE TABLE c DEEP CLONE t", "RESTORE TABLE t TO VERSION AS OF 1")
	l.admin.gets(strings.Replace(loadJSON, " t ", " c ", 1), "0,0,0")
	l.admin.gets(loadJSON, "1,1,0")
	l.admin.do("TRUNCATE TABLE t")
	l.admin.gets(loadJSON, "0,0,0")
	l.admin.gets(loadJSON+" FILES = ('a.json') COPY_OPTIONS ('force' = 'true')", "1,1,0")
	l.admin.do("CREATE OR REPLACE TABLE t AS SELECT 0 AS i")
	l.admin.gets(loadJSON+" PATTERN = '20*'", "1,1,0")
	l.admin.gets("SELECT * FROM t", "0 2")
	l.admin.fails(storage.ErrNotFound.Name, loadJSON+" FILES = ('a.json', 'none.json')")
}

func TestRivalLoadsShareOutTheFiles(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE TABLE t (i INT)", "GRANT MODIFY ON t TO ana, bo")
	l.ana.fails(denied, loadJSON)
	l.admin.do("GRANT READ FILES ON EXTERNAL LOCATION open TO ana, bo")
	const rounds = 5
	for round := range rounds {
		l.write(fmt.Sprintf("open/in/%d.json", round), fmt.Sprintf(`{"i": %d}`, round))
		var rivals errgroup.Group
		for _, rival := range []actor{l.ana, l.bo, l.remote} {
			rivals.Go(func() error {
				_, err := rival.attempt(loadJSON)
				return err
			})
		}
		require.NoError(t, rivals.Wait())
	}
	l.admin.gets("SELECT * FROM t", "0 1 2 3 4")
}

func TestAFailedLoadLoadsNothing(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE TABLE t (i INT)")
	l.write("open/in/a.json", `{"i": 1}`)
	l.write("open/in/b.json", `{"i": "x"}`)
	require.Contains(t, l.admin.fails(external.ErrMalformed.Name, loadJSON), "b.json, line 1")
	l.write("open/in/b.json", `{"i": 2, "more": 3}`)
	require.Contains(t, l.admin.fails(bind.ErrUnresolvedColumn.Name, loadJSON), "mergeSchema")
	l.admin.gets(loadJSON+" COPY_OPTIONS ('mergeSchema' = 'true')", "2,2,0")
	l.admin.gets("SELECT * FROM t", "1,NULL 2,3")
}

func TestCSVIsLoadedByHeaderByPositionOrThroughAQuery(t *testing.T) {
	l := newSharedLake(t)
	l.write("open/named/a.csv", "code,n\n007,1\n")
	l.write("open/named/b.csv", "\ufeffN;Code;note\r\n2;008;x,y\r\n")
	l.write("open/bare/a.csv", "009\t3\n")
	l.admin.do("CREATE EXTERNAL VOLUME v LOCATION '$dir/open/bare'", "CREATE TABLE t (code STRING, n INT, note STRING)", "CREATE TABLE later")
	const named = " FROM '$dir/open/named' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true', 'inferSchema' = 'true')"
	l.admin.do("COPY INTO t" + named)
	require.Contains(t, l.admin.fails(bind.ErrUnresolvedColumn.Name, "COPY INTO t FROM '$dir/open/bare' FILEFORMAT = CSV"), "BY POSITION")
	l.admin.do("COPY INTO t (code, n) FROM '/Volumes/main/default/v' FILEFORMAT = CSV", "COPY INTO t (code, n) FROM '$dir/open/bare' FILEFORMAT = CSV",
		"COPY INTO t FROM (SELECT _c1::INT + 1 AS n, _metadata.file_path AS note FROM '/Volumes/main/default/v/*.csv') FILEFORMAT = CSV COPY_OPTIONS (force = true)")
	l.admin.gets("SELECT * FROM t", "007,1,NULL 008,2,x,y 009,3,NULL NULL,4,dbfs:/Volumes/main/default/v/a.csv")

	l.admin.fails(tables.ErrNoSchema.Name, "SELECT * FROM later")
	l.admin.do("COPY INTO later" + named + " COPY_OPTIONS ('mergeSchema' = 'true')")
	l.admin.gets("DESCRIBE later", "code,int,NULL n,int,NULL note,string,NULL")
}

func TestFilesAreReadByWildcardsWithTheirMetadata(t *testing.T) {
	l := newSharedLake(t)
	l.write("open/in/x/a.json", `{"i": 1}`)
	l.write("open/in/y/b.json", `{"i": 2}`)
	l.write("open/in/y/c.txt", "one\r\n\ntwo")
	l.write("open/odd[1]/a.csv", "n\n7\n")
	l.admin.gets("SELECT *, _metadata.file_name, _metadata.file_size FROM json.`$dir/open/in/*/*.json`", "1,a.json,8 2,b.json,8")
	l.admin.gets("SELECT f.*, input_file_name() FROM read_files('$dir/open/in/{x,z}') f WHERE _metadata.file_modification_time <= now() + INTERVAL 1 HOUR", "1,$dir/open/in/x/a.json")
	l.admin.gets("SELECT length(value) FROM text.`$dir/open/in/y/c.txt`", "0 3 3")
	l.admin.gets("SELECT length(value) FROM read_files('$dir/open/in/y/*.txt', wholeText => true)", "9")
	l.admin.fails("INVALID_PARAMETER_VALUE", "SELECT * FROM json.`$dir/open/in/"+strings.Repeat("{,}", 40)+"z`")
	l.admin.gets("SELECT n + 1 FROM read_files('$dir/open/odd[1]')", "8")
	l.admin.do("CREATE TEMPORARY VIEW v (n STRING) USING CSV OPTIONS (path '$dir/open/odd[1]')")
	l.admin.gets("SELECT * FROM v", "7 n")
	l.admin.fails(external.ErrFormat.Name, "SELECT * FROM read_files('$dir/open/in')")
	l.admin.fails(storage.ErrNotFound.Name, "SELECT * FROM json.`$dir/open/in/*.none`")
	l.ana.fails(denied, "SELECT * FROM read_files('$dir/open/in/x')", "SELECT * FROM json.`$dir/open/in/*/*.json`")

	l.admin.do("CREATE TABLE delta.`$dir/p` PARTITIONED BY (k) AS SELECT 1 AS i, 'a' AS k")
	require.NoError(t, os.RemoveAll(l.dir+"/p/_delta_log"))
	l.admin.gets("SELECT *, _metadata.file_name LIKE 'part-%' FROM parquet.`$dir/p` WHERE _metadata.file_size > 8 AND k = 'a' LIMIT 1", "1,a,true")
}

func TestBadRowsAreRescuedNulledOrDroppedOnlyOnRequest(t *testing.T) {
	l := newSharedLake(t)
	l.write("open/a.csv", "i,s\n1,a\nx,b\n3\n4,d,e\n5,\"f\"g\n")
	l.write("open/a.json", `{"i":1,"s":"a"}`+"\n"+`{"i":[2],"s":"b"}`+"\n{broken\n\n"+`{"i":4,"more":{"k":1}}`)
	for file, want := range map[string]struct{ permissive, dropped, rescued string }{
		"a.csv":  {"1,a 3,NULL 4,d NULL,NULL NULL,b", "a", `{"_c2":"e"} {"_corrupt_record":"5,\"f\"g"} {"i":"x"}`},
		"a.json": {"1,a 4,NULL NULL,NULL NULL,b", "NULL a", `{"_corrupt_record":"{broken"} {"i":[2]} {"more":{"k":1}}`},
	} {
		from := " FROM read_files('$dir/open/" + file + "', schema => 'i INT, s STRING'"
		l.admin.fails(external.ErrMalformed.Name, "SELECT *"+from+")")
		l.admin.gets("SELECT *"+from+", mode => 'permissive')", want.permissive)
		l.admin.gets("SELECT s"+from+", mode => 'DROPMALFORMED')", want.dropped)
		l.admin.gets(`SELECT replace(r, ',"_file_path":"$dir/open/`+file+`"', '')`+from+", rescuedDataColumn => 'r') WHERE r IS NOT NULL", want.rescued)
	}
}
