package access_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
)

func (f *fixture) sees(c *access.Caller, o metastore.Object) bool {
	return read(f, c, func(tx *access.Tx) bool { return tx.Sees(o) })
}

func (f *fixture) lookUp(c *access.Caller, kind metastore.Kind, name string) error {
	return c.Check(f.Context(), func(tx *access.Tx) error {
		_, err := tx.Object(access.ObjectName{Kind: kind, Parts: strings.Split(name, ".")})
		return err
	})
}

func (f *fixture) listTables(c *access.Caller) []string {
	tables, err := access.Read(f.Context(), c, func(tx *access.Tx) ([]metastore.Table, error) {
		return tx.TablesIn(access.NamespaceName{}, metastore.TablePage{})
	})
	require.NoError(f, err)
	return slice.Map(tables, func(table metastore.Table) string { return table.Name })
}

func TestATableIsSeenWithAnyPrivilegeOnItAndUseOfItsParents(t *testing.T) {
	f := newFixture(t)
	hidden := f.addTable("hidden", metastore.Admin)
	f.addTable("owned", "ana")
	f.grant("ana", f.orders, metastore.ApplyTag)
	require.False(t, f.sees(f.ana, f.orders))
	require.Empty(t, f.listTables(f.ana))

	f.grantUse("ana")
	require.True(t, f.sees(f.ana, f.orders))
	require.False(t, f.sees(f.ana, hidden))
	require.Equal(t, []string{"orders", "owned"}, f.listTables(f.ana))
}

func TestBrowseShowsAllOfACatalogAndAllowsNothingInIt(t *testing.T) {
	f := newFixture(t)
	f.grant("ana", f.catalog, metastore.Browse)

	require.NoError(t, f.lookUp(f.ana, metastore.TableKind, "main.default.orders"))
	require.Equal(t, []string{"orders"}, f.listTables(f.ana))
	require.Empty(t, f.allowed(f.ana, f.orders))
}

func TestAHiddenObjectIsRefusedInTheWordsOfAMissingOne(t *testing.T) {
	f := newFixture(t)
	// The hidden name is the missing one, with another word for "missing".
	requireAlike := func(kind metastore.Kind, missingName, word string) {
		t.Helper()
		missing := f.lookUp(f.ana, kind, missingName)
		hidden := f.lookUp(f.ana, kind, strings.Replace(missingName, "missing", word, 1))
		require.ErrorIs(t, missing, access.ErrDenied)
		require.ErrorIs(t, hidden, access.ErrDenied)
		require.EqualError(t, hidden, strings.ReplaceAll(missing.Error(), "missing", word))
	}

	requireAlike(metastore.LocationKind, "missing", "files")
	requireAlike(metastore.CatalogKind, "missing", "main")
	requireAlike(metastore.TableKind, "missing.default.orders", "main")
	requireAlike(metastore.TableKind, "main.default.missing", "orders")

	f.grant("ana", f.catalog, metastore.UseCatalog)
	requireAlike(metastore.SchemaKind, "main.missing", "default")
	requireAlike(metastore.TableKind, "main.missing.orders", "default")
	requireAlike(metastore.TableKind, "main.default.missing", "orders")

	f.grant("ana", f.schema, metastore.UseSchema)
	requireAlike(metastore.TableKind, "main.default.missing", "orders")
}

func TestWhoeverCouldListOrCreateATableLearnsThatItIsMissing(t *testing.T) {
	f := newFixture(t)
	f.grantUse(metastore.Everyone)
	f.grant("ana", f.schema, metastore.Select)
	f.grant("bob", f.schema, metastore.CreateTable)

	for _, c := range []*access.Caller{f.admin, f.ana, f.bob} {
		require.ErrorIs(t, f.lookUp(c, metastore.TableKind, "main.default.missing"), metastore.ErrTableNotFound, c.User())
	}
	require.ErrorIs(t, f.lookUp(f.bob, metastore.TableKind, "main.default.orders"), access.ErrDenied)
}

func TestAnOverlapNamesOnlyATableThatTheCallerSees(t *testing.T) {
	f := newFixture(t)
	f.grant("bob", f.catalog, metastore.Browse)
	claimInside := func(tx *access.Tx) error { return tx.CheckFree(f.filesDir.Join("orders/inner"), "") }

	concealed := f.ana.Check(t.Context(), claimInside)
	require.ErrorIs(t, concealed, metastore.ErrOverlap)
	require.NotContains(t, concealed.Error(), "main.default.orders")
	require.ErrorContains(t, f.bob.Check(t.Context(), claimInside), "main.default.orders")
}

func TestWithoutManageACallerSeesOnlyItsOwnGrants(t *testing.T) {
	f := newFixture(t)
	f.grantUse(metastore.Everyone)
	f.grant("ana", f.schema, metastore.Select)
	f.grant("bob", f.orders, metastore.Manage)
	anas := access.Grant{Principal: "ana", GrantedBy: metastore.Admin, Privilege: metastore.Select, On: f.schema, Inherited: true}
	bobs := access.Grant{Principal: "bob", GrantedBy: metastore.Admin, Privilege: metastore.Manage, On: f.orders}

	onOrders := func(tx *access.Tx) []access.Grant { return tx.GrantsOn(f.orders) }
	require.ElementsMatch(t, []access.Grant{anas}, read(f, f.ana, onOrders))
	require.ElementsMatch(t, []access.Grant{anas, bobs}, read(f, f.bob, onOrders))
}
