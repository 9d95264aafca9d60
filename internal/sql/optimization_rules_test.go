package sql_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/features/optimize"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
)

// failsToKeepUp checks that a run gives a reason for failing, and that the next does too.
func (l keptLake) failsToKeepUp(reason string) {
	l.Helper()
	for range 2 {
		_, err := l.keepUp(optimize.RunOptions{})
		require.ErrorContains(l, err, reason)
	}
}

func TestARuleThatCannotBeCarriedOutIsRefused(t *testing.T) {
	const rule = " DELETE ROWS 30 DAYS AFTER d"
	l := newKeptLake(t, "CREATE TABLE t (d DATE)", "CREATE FUNCTION hide(d DATE) RETURN trunc(d, 'year')", "CREATE TABLE masked (d DATE MASK hide)",
		"CREATE TABLE tracked (d DATE) TBLPROPERTIES (delta.enableRowTracking = true)"+rule)
	l.commitOutside(delta.Action{Protocol: &delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: []delta.Feature{"liquid"}}})
	for _, statement := range []string{
		"ALTER TABLE t" + rule,
		"ALTER TABLE masked" + rule,
		"CREATE OR REPLACE TABLE masked (d DATE)" + rule,
		"CREATE TABLE u (d DATE MASK hide)" + rule,
	} {
		l.fails(maintain.ErrRowDeletion.Name, statement)
	}
	l.fails("TABLE_OR_VIEW_NOT_FOUND", "DESCRIBE u")
	l.fails(misfit, "ALTER TABLE tracked ALTER COLUMN D SET MASK hide")
	l.does("")
}

func TestMaintenanceFailsUntilABlockedRuleIsEnded(t *testing.T) {
	for reason, block := range map[string]func(keptLake){
		"allows appends":    func(l keptLake) { l.run("ALTER TABLE t SET TBLPROPERTIES (delta.appendOnly = true)") },
		"has been replaced": func(l keptLake) { l.run("RESTORE t TO VERSION AS OF 0") },
		"futureFeature": func(l keptLake) {
			l.commitOutside(delta.Action{Protocol: &delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: []delta.Feature{"futureFeature"}}})
		},
		// A home may hold such a mask from before it was refused.
		"has a mask": func(l keptLake) {
			admin, name := l.lake.Admin(), metastore.TableName{Catalog: "main", Schema: "default", Table: "t"}
			table, err := admin.Catalog.Entry(l.Context(), access.Ref{Name: name})
			require.NoError(l, err)
			l.run("CREATE FUNCTION t(d DATE) RETURN d")
			f, err := admin.Catalog.Function(l.Context(), name)
			require.NoError(l, err)
			require.NoError(l, admin.Catalog.Protect(l.Context(), table, "mask", func(p metastore.Policy) metastore.Policy {
				return p.WithMask(metastore.Guard{FunctionID: f.ID, Columns: []string{"d"}})
			}))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			l := newKeptLake(t, "CREATE TABLE t AS SELECT current_date() AS d", "ALTER TABLE t DELETE ROWS 1 DAYS AFTER d")
			l.does("")
			block(l)
			l.failsToKeepUp(reason)
			l.clock.Skip(5 * upkeepDay)
			l.failsToKeepUp(reason)
			l.run("ALTER TABLE t DROP ROW DELETION")
			l.does("")
			require.Equal(t, "1", l.run("SELECT count(*) FROM t"))
		})
	}
}
