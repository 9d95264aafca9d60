package catalog_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/ground/metastore"
)

// saveConversion records a SET MANAGED of a table, whose rollback window ends in an hour.
func (f *fixture) saveConversion(table metastore.Table, state metastore.HandoverState) {
	require.NoError(f, f.admin.Home.Meta.Update(f.Context(), func(tx *metastore.Tx) error {
		return tx.SaveHandover(metastore.Handover{
			ID: "conversion of " + table.Name, TableID: table.ID, Sequence: 1, Direction: metastore.SetManaged, State: state,
			Source: table.Location, Target: table.Location, HasLeftovers: true, KeepUntil: tx.Now().Add(time.Hour),
		})
	}))
}

func TestDroppingATableTakesManage(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "orders")
	f.grant(objectName(orders), metastore.AllPrivileges)
	require.ErrorIs(t, f.ana.DropTable(t.Context(), orders, catalog.DropOptions{}), access.ErrDenied)

	f.grant(objectName(orders), metastore.Manage)
	require.NoError(t, f.ana.DropTable(t.Context(), orders, catalog.DropOptions{}))
	require.Empty(t, f.tableNames(inDefault))
}

func TestAViewIsDroppedOnlyAsAViewAndForGood(t *testing.T) {
	f := newFixture(t)
	view := named(inDefault, "recent")
	f.addTable(orders, "orders")
	f.addEntry(view, metastore.Table{Type: metastore.View})
	require.ErrorIs(t, f.admin.DropView(t.Context(), orders), access.ErrWrongObject)
	require.ErrorIs(t, f.admin.DropTable(t.Context(), view, catalog.DropOptions{}), access.ErrWrongObject)

	require.NoError(t, f.admin.DropView(t.Context(), view))
	require.ErrorIs(t, f.admin.Undrop(t.Context(), view.Name), metastore.ErrTableNotFound)
}

func TestADropInTheRollbackWindowTakesForce(t *testing.T) {
	f := newFixture(t)
	returns := named(inDefault, "returns")
	f.saveConversion(f.addTable(orders, "orders"), metastore.Succeeded)
	f.saveConversion(f.addTable(returns, "returns"), metastore.Succeeded)
	require.ErrorIs(t, f.admin.DropTable(t.Context(), orders, catalog.DropOptions{}), catalog.ErrDropInRollbackWindow)
	require.NoError(t, f.admin.DropTable(t.Context(), orders, catalog.DropOptions{Force: true}))

	f.clock.Skip(time.Hour)
	require.NoError(t, f.admin.DropTable(t.Context(), returns, catalog.DropOptions{}))
}

func TestATableThatIsBeingConvertedKeepsItsWholeSchemaFromBeingDropped(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "orders")
	f.saveConversion(f.addTable(named(inDefault, "returns"), "returns"), metastore.Copying)

	err := f.admin.DropNamespace(t.Context(), inDefault, catalog.DropOptions{Cascade: true, Force: true})
	require.ErrorIs(t, err, metastore.ErrConversionInProgress)
	require.Equal(t, []string{"orders", "returns"}, f.tableNames(inDefault))
}

func TestDroppingANamespaceThatHoldsAnythingTakesCascade(t *testing.T) {
	f := newFixture(t)
	f.addNamespace(inSales)
	require.ErrorIs(t, f.admin.DropNamespace(t.Context(), inMain, catalog.DropOptions{}), catalog.ErrCatalogNotEmpty)
	f.addTable(named(inSales, "orders"), "orders")
	require.ErrorIs(t, f.admin.DropNamespace(t.Context(), inSales, catalog.DropOptions{}), catalog.ErrSchemaNotEmpty)

	require.NoError(t, f.admin.DropNamespace(t.Context(), inSales, catalog.DropOptions{Cascade: true}))
	require.Empty(t, f.tableNames(inMain))
	require.NoError(t, f.admin.DropNamespace(t.Context(), inMain, catalog.DropOptions{}), "an empty default schema does not count")
}

func TestADropAndAnUndropReachOnlyThatTablesCopy(t *testing.T) {
	f := newFixture(t)
	dropped, kept := f.addTable(orders, "orders"), f.addTable(named(inDefault, "returns"), "returns")
	f.copies.tableIDs = []string{dropped.ID, kept.ID}

	f.drop(orders)
	require.Equal(t, []string{dropped.ID}, f.copies.changed)
	require.NoError(t, f.admin.Undrop(t.Context(), orders.Name))
	require.Equal(t, []string{dropped.ID, dropped.ID}, f.copies.changed)
}
