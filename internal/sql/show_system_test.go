package sql_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatIsBuiltInIsListed(t *testing.T) {
	l := newSharedLake(t)
	names := func(column, listing string) string {
		return "SELECT array_join(array_sort(collect_list(" + column + ")), ' ') FROM (SHOW " + listing + ")"
	}
	l.ana.gets(names("databaseName", "SCHEMAS IN System"), "access information_schema query storage")
	l.ana.gets(names("tableName", "TABLES IN system.ACCESS"), "audit table_lineage")
	l.ana.gets(names("tableName", "TABLE EXTENDED IN system.storage LIKE 'auto*'"), "auto_upgrade_operations_history")
	l.ana.gets(names("viewName", "VIEWS IN system.information_schema LIKE 'schema*'"), "schema_privileges schema_tags schemata")
	l.ana.gets("SHOW TABLES IN main.information_schema LIKE 'tables'", "information_schema,tables,false")
	l.admin.fails("NO_SUCH_CATALOG_EXCEPTION", "SHOW TABLES IN nowhere.information_schema")
	require.Contains(t, l.admin.fails("SCHEMA_NOT_FOUND", "SHOW TABLES IN system.billing"), "SHOW SCHEMAS IN system")
}

func TestRefusalsNameWhatWorks(t *testing.T) {
	l := newSharedLake(t)
	l.admin.do("CREATE SHARE s", "CREATE RECIPIENT r", "COMMENT ON SHARE s IS 'c'", "COMMENT ON RECIPIENT r IS 'c'")
	for statement, advice := range map[string]string{
		"ALTER SHARE s SET TAGS ('a' = 'b')": "a tag on a share is not supported; describe it with COMMENT ON SHARE",
		"ALTER RECIPIENT r UNSET TAGS ('a')": "a tag on a recipient is not supported; describe it with COMMENT ON RECIPIENT",
	} {
		_, err := l.admin.attempt(statement)
		require.ErrorContains(t, err, advice)
	}
}
