package query_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/ground/types"
)

func newStatement(t *testing.T) *query.Statement {
	t.Helper()
	statement := query.NewEngine(query.Options{Dir: t.TempDir()}).Statement()
	t.Cleanup(statement.Close)
	return statement
}

func allColumns(snapshot *delta.Snapshot) []int {
	columns := make([]int, len(snapshot.Schema.Fields))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// sortedRows returns each row as JSON.
func sortedRows(t *testing.T, statement *query.Statement, sql string, columns types.Type) []string {
	t.Helper()
	var rows []string
	for row, err := range statement.Query(t.Context(), sql, columns) {
		require.NoError(t, err)
		rows = append(rows, string(result.AppendJSON(nil, row, columns)))
	}
	slices.Sort(rows)
	return rows
}

func count(t *testing.T, statement *query.Statement, sql string) (rows int64) {
	t.Helper()
	for row, err := range statement.Query(t.Context(), "SELECT count(*) FROM ("+sql+")", types.StructOf(types.Field{Type: types.Of(types.Long)})) {
		require.NoError(t, err)
		rows = row[0].(int64)
	}
	return rows
}

func TestCorpusRows(t *testing.T) {
	for _, sample := range deltatest.Corpus(t) {
		if sample.Kind != deltatest.Data {
			continue
		}
		t.Run(sample.Name, func(t *testing.T) {
			root, err := storage.Parse(sample.Path)
			require.NoError(t, err)
			snapshot, err := delta.NewLog(local.Store{}, root, time.Now).Latest(t.Context())
			require.NoError(t, err)
			statement := newStatement(t)

			var partitions []int
			for _, name := range snapshot.Metadata.PartitionColumns {
				partitions = append(partitions, snapshot.Schema.Index(name))
			}
			var sql string
			for _, columns := range [][]int{nil, partitions, allColumns(snapshot)} {
				sql, err = statement.Scan(t.Context(), skipping.Over(snapshot), columns, table.Predicate{})
				require.NoError(t, err)
				require.Equal(t, sample.Rows, count(t, statement, sql))
			}
			const enough = 20_000
			if sample.Rows > enough {
				sql += fmt.Sprintf(" ORDER BY 1 LIMIT %d", enough)
			}
			rows := sortedRows(t, statement, sql, snapshot.Schema)
			require.Len(t, rows, int(min(sample.Rows, enough)))

			if _, err := os.Stat(sample.Path + ".expected"); err != nil || strings.Contains(sample.Note, "trust its row count only") {
				return
			}
			statement.Allow(root.Dir())
			var names []string
			for _, f := range snapshot.Schema.Fields {
				names = append(names, ducksql.Ident(f.Name))
			}
			expected := fmt.Sprintf("SELECT %s FROM read_parquet(%s) ORDER BY 1 LIMIT %d", strings.Join(names, ", "), ducksql.String(root.Path()+".expected/*.parquet"), enough)
			require.Equal(t, sortedRows(t, statement, expected, snapshot.Schema), rows)
		})
	}
}
