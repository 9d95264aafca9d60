package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"
)

// writeMegabyteRows makes a file of one row group with page indexes, as Spark and deltalake do.
func writeMegabyteRows(t *testing.T, path string, first, rows int) {
	text := schema.MustPrimitive(schema.NewPrimitiveNodeLogical("s", parquet.Repetitions.Optional, schema.StringLogicalType{}, parquet.Types.ByteArray, -1, -1))
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{text}, -1))
	var content bytes.Buffer
	w := file.NewParquetWriter(&content, root, file.WithWriterProps(parquet.NewWriterProperties(
		parquet.WithPageIndexEnabled(true), parquet.WithDictionaryDefault(false), parquet.WithCompression(compress.Codecs.Snappy))))
	group, err := w.AppendRowGroupChecked()
	require.NoError(t, err)
	column, err := group.NextColumn()
	require.NoError(t, err)
	for row := first; row < first+rows; row++ {
		value := parquet.ByteArray(strings.Repeat(fmt.Sprintf("%010d", row), 100_000))
		_, err := column.(*file.ByteArrayColumnChunkWriter).WriteBatch([]parquet.ByteArray{value}, []int16{1}, nil)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	require.NoError(t, os.WriteFile(path, content.Bytes(), 0o600))
}

func TestRowsOfAMegabyteAreReadAndCompacted(t *testing.T) {
	home, env := serveAdmin(t, "--statement-memory", "1GiB")
	dir := t.TempDir()
	writeMegabyteRows(t, filepath.Join(dir, "a.parquet"), 0, 1200)
	writeMegabyteRows(t, filepath.Join(dir, "b.parquet"), 1200, 100)
	run(t, nil, "--home", home, "sql", "CONVERT TO DELTA parquet.`"+dir+"` NO STATISTICS; CREATE TABLE t LOCATION '"+dir+"'")
	const check = "SELECT sum(length(s)) AS bytes, count(DISTINCT right(s, 10)) AS n FROM t"
	require.Equal(t, "bytes,n\n1300000000,1300\n", run(t, env, "sql", "--format", "csv", check))
	run(t, env, "sql", "OPTIMIZE t FULL")
	require.Equal(t, "bytes,n\n1300000000,1300\n", run(t, env, "sql", "--format", "csv", check))
}

func TestRowsOf100KBAreWrittenWithinAStatementsMemory(t *testing.T) {
	_, env := serveAdmin(t)
	run(t, env, "sql", "CREATE TABLE t AS SELECT id, repeat(md5(string(id)), 3200) AS s FROM range(20000)")
	require.Equal(t, "n\n20000\n", run(t, env, "sql", "--format", "csv", "SELECT count(*) AS n FROM t WHERE length(s) = 102400 AND startswith(s, md5(string(id)))"))
}

func TestWideRowsAreWrittenWithinAStatementsMemory(t *testing.T) {
	home, env := serveAdmin(t, "--statement-memory", "1GiB")
	const rows = "SELECT id, id % 20 AS p, repeat(md5(string(id)), 160) AS s FROM range(300000)"
	for _, definition := range []string{"AS " + rows, "AS " + rows + " ORDER BY s", "PARTITIONED BY (p) AS " + rows} {
		run(t, env, "sql", "CREATE OR REPLACE TABLE t "+definition)
		require.Equal(t, "n,ids\n300000,300000\n", run(t, nil, "--home", home, "sql", "--format", "csv",
			"SELECT count(*) AS n, count(DISTINCT id) AS ids FROM t WHERE p = id % 20 AND s = repeat(md5(string(id)), 160)"), definition)
	}
}
