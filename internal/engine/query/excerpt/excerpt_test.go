package excerpt_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/cache"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/query/excerpt"
	"tarn/internal/formats/datafile"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/formats/table"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/memory"
	"tarn/internal/ground/types"
)

// open returns a file that is in an object store, behind a cache that keeps nothing.
func open(t *testing.T, content []byte) *cache.File {
	t.Helper()
	store := memory.New(time.Now)
	at, err := storage.Parse("s3://bucket/file.parquet")
	require.NoError(t, err)
	require.NoError(t, storage.Write(t.Context(), store, at, content))
	return cache.New(t.TempDir(), 0).NewReader().Open(store, at, int64(len(content)), "")
}

// TestOtherWritersFilesKeepTheirValues has DuckDB compare each with an excerpt of its last column.
func TestOtherWritersFilesKeepTheirValues(t *testing.T) {
	statement := query.NewEngine(query.Options{Dir: t.TempDir()}).Statement()
	defer statement.Close()
	dir, err := statement.TempDir()
	require.NoError(t, err)
	answer := func(sql string) (string, error) {
		for row, err := range statement.Query(t.Context(), sql, types.StructOf(types.Field{Type: types.Of(types.String)})) {
			if err != nil {
				return "", err
			}
			return row[0].(string), nil
		}
		return "", nil
	}
	compare := func(content []byte) (compared bool) {
		original, excerpted := filepath.Join(dir, "original"), filepath.Join(dir, "excerpt")
		require.NoError(t, os.WriteFile(original, content, 0o600))
		// DuckDB decodes a variant, of which an excerpt gives it the parts.
		name, err := answer("SELECT coalesce(last(column_name), '') FROM (DESCRIBE FROM " + query.ParquetFile(original) + ") WHERE column_type NOT LIKE '%VARIANT%'")
		values := "SELECT concat(count(*), ' ', sum(hash(" + ducksql.Ident(name) + "::VARCHAR, file_row_number))) FROM "
		var want string
		if err == nil {
			want, err = answer(values + query.ParquetFile(original))
		}
		if err != nil || strings.HasPrefix(want, "0 ") {
			return false // It is damaged on purpose, or empty.
		}
		plan, err := excerpt.NewPlan(t.Context(), open(t, content), excerpt.Want{Columns: []types.Field{{Name: name}}, MaxBytes: 1 << 30})
		require.NoError(t, err)
		require.Len(t, plan.Excerpts, 1)
		require.NoError(t, plan.Excerpts[0].Write(t.Context(), excerpted))
		defer os.Remove(excerpted)
		got, err := answer(values + query.ParquetFile(excerpted))
		require.NoError(t, err)
		require.Equal(t, want, got)
		return plan.Excerpts[0].Size != int64(len(content))
	}
	compared := 0
	for _, sample := range deltatest.Corpus(t) {
		left := 3
		require.NoError(t, filepath.WalkDir(sample.Path, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || left == 0 || filepath.Ext(path) != ".parquet" {
				return err
			}
			left--
			content, err := os.ReadFile(path)
			if err == nil && compare(content) {
				compared++
			}
			return err
		}))
	}
	require.GreaterOrEqual(t, compared, 20) // as many as the stored corpus has
}

// pagedFile has an optional column n with the numbers from 0, in over a MiB of pages.
func pagedFile(f testing.TB) []byte {
	const rows = 150_000
	var content bytes.Buffer
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{schema.NewInt64Node("n", parquet.Repetitions.Optional, -1)}, -1))
	properties := parquet.NewWriterProperties(parquet.WithPageIndexEnabled(true), parquet.WithDataPageSize(200<<10), parquet.WithDictionaryDefault(false))
	w := pqfile.NewParquetWriter(&content, root, pqfile.WithWriterProps(properties))
	group, err := w.AppendRowGroupChecked()
	require.NoError(f, err)
	column, err := group.NextColumn()
	require.NoError(f, err)
	values, levels := make([]int64, rows), make([]int16, rows)
	for i := range values {
		values[i], levels[i] = int64(i), 1
	}
	_, err = column.(*pqfile.Int64ColumnChunkWriter).WriteBatch(values, levels, nil)
	require.NoError(f, err)
	require.NoError(f, w.Close())
	return content.Bytes()
}

func TestAFooterThatClaimsEndlessRowsIsNotBelieved(t *testing.T) {
	content := pagedFile(t)
	reader, err := pqfile.NewParquetReader(bytes.NewReader(content))
	require.NoError(t, err)
	footer := reader.MetaData()
	pages := content[:len(content)-8-footer.Size()]
	for _, rows := range []int64{150_000, 1<<31 - 1, 1 << 40} {
		footer.RowGroups[0].NumRows, footer.RowGroups[0].Columns[0].MetaData.TotalUncompressedSize = rows, 1<<60
		encoded, err := footer.Serialize(t.Context())
		require.NoError(t, err)
		file := open(t, slices.Concat(pages, encoded, binary.LittleEndian.AppendUint32(nil, uint32(len(encoded))), []byte("PAR1")))
		plan, err := excerpt.NewPlan(t.Context(), file, excerpt.Want{Columns: []types.Field{{Name: "n"}}, MaxBytes: 1 << 30})
		require.NoError(t, err)
		var size int64
		for _, e := range plan.Excerpts {
			size += e.Size
		}
		require.Less(t, size, 2*file.Size)
		require.Less(t, len(plan.Excerpts), 10)
	}
}

// FuzzPlan changes the end of a file, which has its footer and its page indexes.
func FuzzPlan(f *testing.F) {
	content := pagedFile(f)
	pages, end := content[:len(content)-600], content[len(content)-600:]
	f.Add(end)
	f.Add([]byte("PAR1"))
	definition := table.Definition{Schema: types.StructOf(types.Field{Name: "n", Type: types.Of(types.Long)})}
	want := excerpt.Want{
		Columns: definition.Schema.Fields, MaxBytes: 1 << 30,
		Filter: table.NewFilter(definition, table.Predicate{Op: table.Equal, Column: []string{"n"}, Values: []any{int64(70_000)}}),
	}
	f.Fuzz(func(t *testing.T, changed []byte) {
		file := open(t, append(bytes.Clone(pages), changed...))
		plan, err := excerpt.NewPlan(t.Context(), file, want)
		if errors.Is(err, datafile.ErrDamaged) || errors.Is(err, datafile.ErrUnsupported) {
			require.NotEqual(t, end, changed)
			return
		}
		require.NoError(t, err)
		if bytes.Equal(changed, end) {
			require.Less(t, plan.Excerpts[0].Size, file.Size/4)
		}
		for _, e := range plan.Excerpts {
			path := filepath.Join(t.TempDir(), "excerpt")
			require.NoError(t, e.Write(t.Context(), path))
			info, err := os.Stat(path)
			require.NoError(t, err)
			require.Equal(t, e.Size, info.Size())
			require.Less(t, e.Size, 2*file.Size)
		}
	})
}
