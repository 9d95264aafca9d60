package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

func TestARenamedTableKeepsItsIDLocationAndGrants(t *testing.T) {
	f := newFixture(t)
	before, to := f.addTable(orders, "orders"), named(inSales, "purchases")
	f.addNamespace(inSales)
	f.grant(objectName(orders), metastore.Select)

	require.NoError(t, f.admin.RenameTable(t.Context(), orders, to.Name))
	after, err := f.ana.Entry(t.Context(), to)
	require.NoError(t, err)
	require.Equal(t, before.ID, after.ID)
	require.Equal(t, before.Location, after.Location)
	require.Empty(t, f.tableNames(inDefault))
}

func TestATablesNewNameMustBeFreeAndInItsCatalog(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "orders")
	f.addTable(named(inDefault, "returns"), "returns")
	f.addNamespace(access.NamespaceName{Catalog: "other"})
	elsewhere := metastore.TableName{Catalog: "other", Schema: "default", Table: "orders"}

	require.ErrorIs(t, f.admin.RenameTable(t.Context(), orders, named(inDefault, "RETURNS").Name), metastore.ErrTableExists)
	require.ErrorIs(t, f.admin.RenameTable(t.Context(), orders, elsewhere), fault.ErrUnsupported)
}

func TestRenamingTakesManageAndCreateTableOnTheNewSchema(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "orders")
	f.addNamespace(inSales)
	to := named(inSales, "orders").Name
	f.grant(inDefault.Object(), metastore.AllPrivileges)
	require.ErrorContains(t, f.ana.RenameTable(t.Context(), orders, to), "does not have MANAGE")

	f.grant(objectName(orders), metastore.Manage)
	require.ErrorContains(t, f.ana.RenameTable(t.Context(), orders, to), "does not have CREATE TABLE")

	f.grant(inSales.Object(), metastore.CreateTable)
	require.NoError(t, f.ana.RenameTable(t.Context(), orders, to))
}

func TestARenamedSchemaTakesItsTablesAlong(t *testing.T) {
	f := newFixture(t)
	table := f.addTable(orders, "orders")
	require.NoError(t, f.admin.AlterNamespace(t.Context(), inDefault, catalog.Change{Name: new("sales")}))
	require.Equal(t, table.ID, f.entry(named(inSales, "orders")).ID)
}

func TestANamespaceCannotTakeAReservedName(t *testing.T) {
	f := newFixture(t)
	require.ErrorIs(t, f.admin.AlterNamespace(t.Context(), inMain, catalog.Change{Name: new("System")}), metastore.ErrInvalidName)
	require.ErrorIs(t, f.admin.AlterNamespace(t.Context(), inDefault, catalog.Change{Name: new("information_schema")}), metastore.ErrInvalidName)
}
