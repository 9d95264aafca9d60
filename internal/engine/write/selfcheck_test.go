package write_test

import (
	"context"
	"iter"
	"strings"
	"testing"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/duck"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"

	"github.com/stretchr/testify/require"
)

func TestARewriteThatChangesAValueIsNotCommitted(t *testing.T) {
	created := create(t, delta.Metadata{}, field("n", long))
	created.Append(t, "SELECT range AS c0 FROM range(10)")
	created.Append(t, "SELECT 10 AS c0")
	before := dataFiles(t, created)
	engine := query.NewEngine(query.Options{Dir: t.TempDir(), Open: func() (duck.Instance, error) {
		db, err := duck.Open()
		return miswriting{db}, err
	}})
	for name, rewrite := range map[string]func(*write.Writer, []delta.ScanFile) error{
		"compaction": func(w *write.Writer, files []delta.ScanFile) error {
			return w.Rearrange(t.Context(), []write.Merge{{Files: files, FileBytes: 1 << 20}})
		},
		"deletion": func(w *write.Writer, _ []delta.ScanFile) error {
			return w.Delete(t.Context(), write.Condition{SQL: "t.c0 = 3", Columns: []int{0}, Negation: table.Predicate{Op: table.And}})
		},
	} {
		statement, snapshot := engine.Statement(), created.Current(t)
		var files []delta.ScanFile
		for add, err := range snapshot.Files(t.Context(), delta.WholeFiles) {
			require.NoError(t, err)
			files = append(files, delta.ScanFile{Add: add, Number: len(files)})
		}
		w, err := write.New(statement, snapshot)
		require.NoError(t, err)
		require.ErrorIs(t, rewrite(w, files), write.ErrRewriteMismatch, name)
		statement.Close()
		require.Equal(t, before, dataFiles(t, created), name)
	}
}

// miswriting is DuckDB, but for storing 5 as 6.
type miswriting struct{ duck.Instance }

func (m miswriting) Rows(ctx context.Context, q duck.Query) iter.Seq2[[]any, error] {
	if strings.HasPrefix(q.SQL, "COPY") {
		q.SQL = strings.Replace(q.SQL, "CAST(c0 AS BIGINT) AS", "if(c0 = 5, 6, c0) AS", 1)
	}
	return m.Instance.Rows(ctx, q)
}
