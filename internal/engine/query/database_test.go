package query

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/ground/types"
)

func TestADatabaseStartedEarlyIsNewAndConfined(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside")
	require.NoError(t, os.WriteFile(outside, []byte("x"), 0o600))
	engine := NewEngine(Options{Dir: t.TempDir()})
	ctx := t.Context()

	for _, start := range []func(*Statement){
		func(*Statement) {},
		(*Statement).Warm,
	} {
		s := engine.Statement()
		start(s)
		require.NoError(t, s.Exec(ctx, "CREATE TABLE own (n INTEGER)"))
		require.Error(t, s.Exec(ctx, "FROM read_text("+ducksql.String(outside)+")"))
		require.Error(t, s.Exec(ctx, "SET enable_external_access = true"))
		require.Equal(t, s.dir+"/spill-1", setting(t, s, "temp_directory"))
		s.Close()
	}

	frugal := engine.FrugalStatement()
	defer frugal.Close()
	require.Equal(t, "1", setting(t, frugal, "threads"))

	unused := engine.Statement()
	unused.Warm()
	unused.Close()
	require.Nil(t, unused.warmed)
}

func setting(t *testing.T, s *Statement, name string) (value any) {
	for row, err := range s.Query(t.Context(), "SELECT current_setting('"+name+"')", types.StructOf(types.Field{Type: types.Of(types.String)})) {
		require.NoError(t, err)
		value = row[0]
	}
	return value
}
