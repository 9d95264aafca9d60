package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/ground/metastore"
)

func TestALocationThatHoldsATableIsDroppedOnlyByForce(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "orders")
	err := f.admin.DropExternalLocation(t.Context(), "files", false)
	require.ErrorIs(t, err, catalog.ErrLocationInUse)
	require.ErrorContains(t, err, "main.default.orders")

	require.NoError(t, f.admin.DropExternalLocation(t.Context(), "files", true))
	require.Equal(t, []string{"orders"}, f.tableNames(inDefault))
}

func TestALocationThatHoldsAManagedRootIsInUse(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.admin.CreateNamespace(t.Context(), inSales, catalog.Change{Location: f.files.Join("managed")}))
	require.ErrorIs(t, f.admin.DropExternalLocation(t.Context(), "files", false), catalog.ErrLocationInUse)
}

func TestALocationIsFreeOnceItsExternalTableIsDropped(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "orders")
	f.drop(orders)
	require.NoError(t, f.admin.DropExternalLocation(t.Context(), "files", false))
}

func TestALocationInUseDoesNotNameAHiddenTable(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "data")
	f.grant(filesLocation, metastore.Manage)
	err := f.ana.DropExternalLocation(t.Context(), "files", false)
	require.ErrorIs(t, err, catalog.ErrLocationInUse)
	require.NotContains(t, err.Error(), "orders")
}

func TestALocationInUseCanWidenButNotMove(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.admin.AlterExternalLocation(t.Context(), "files", catalog.Change{Location: f.files.Join("inner")}))
	f.addTable(orders, "inner/orders")

	err := f.admin.AlterExternalLocation(t.Context(), "files", catalog.Change{Location: f.files.Join("beside")})
	require.ErrorIs(t, err, catalog.ErrLocationInUse)
	require.NoError(t, f.admin.AlterExternalLocation(t.Context(), "files", catalog.Change{Location: f.files}))
}

func TestExternalLocationsNeverOverlap(t *testing.T) {
	f := newFixture(t)
	err := f.admin.CreateExternalLocation(t.Context(), "inner", catalog.Change{Location: f.files.Join("inner")})
	require.ErrorIs(t, err, metastore.ErrOverlap)
}

func TestOnlyAnAdminCreatesALocationWithoutAStorageCredential(t *testing.T) {
	f := newFixture(t)
	f.grant(access.ObjectName{Kind: metastore.MetastoreKind}, metastore.CreateExternalLocation)
	err := f.ana.CreateExternalLocation(t.Context(), "own", catalog.Change{Location: f.files.Dir().Join("own")})
	require.ErrorIs(t, err, access.ErrDenied)
	require.ErrorContains(t, err, "only a metastore admin")
}
