package access_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
)

// allowed lists the privileges that a caller can exercise on an object.
func (f *fixture) allowed(c *access.Caller, o metastore.Object) []metastore.Privilege {
	return read(f, c, func(tx *access.Tx) []metastore.Privilege {
		return slices.DeleteFunc(o.Kind.Privileges(), func(p metastore.Privilege) bool { return !tx.Allows(o, p) })
	})
}

// refused lists the others that the object takes.
func (f *fixture) refused(c *access.Caller, o metastore.Object) []metastore.Privilege {
	allowed := f.allowed(c, o)
	return slices.DeleteFunc(o.Kind.Privileges(), func(p metastore.Privilege) bool { return slices.Contains(allowed, p) })
}

func TestAGrantOnACatalogOrSchemaReachesItsTablesNowAndLater(t *testing.T) {
	f := newFixture(t)
	f.grantUse(metastore.Everyone)
	f.grant("ana", f.catalog, metastore.Select)
	f.grant("bob", f.schema, metastore.Modify)

	for _, table := range []metastore.Object{f.orders, f.addTable("later", metastore.Admin)} {
		require.Equal(t, []metastore.Privilege{metastore.Select}, f.allowed(f.ana, table))
		require.Equal(t, []metastore.Privilege{metastore.Modify}, f.allowed(f.bob, table))
	}
}

func TestUsingATableTakesUseOfItsCatalogAndSchema(t *testing.T) {
	f := newFixture(t)
	f.grant("ana", f.orders, metastore.Select)
	require.ErrorContains(t, f.check(f.ana, f.orders, metastore.Select), "ana does not have USE CATALOG")

	f.grant("ana", f.catalog, metastore.UseCatalog)
	require.ErrorContains(t, f.check(f.ana, f.orders, metastore.Select), "ana does not have USE SCHEMA")

	f.grant("ana", f.schema, metastore.UseSchema)
	require.NoError(t, f.check(f.ana, f.orders, metastore.Select))

	f.revoke("ana", f.catalog, metastore.UseCatalog)
	require.ErrorIs(t, f.check(f.ana, f.orders, metastore.Select), access.ErrDenied)
}

func TestAGrantToAGroupReachesItsMembersUntilTheyLeave(t *testing.T) {
	f := newFixture(t)
	f.addGroup("analysts", "ana")
	f.addGroup("staff", "analysts")
	f.grantUse(metastore.Everyone)
	f.grant("staff", f.orders, metastore.Select)
	require.NoError(t, f.check(f.ana, f.orders, metastore.Select))
	require.ErrorIs(t, f.check(f.bob, f.orders, metastore.Select), access.ErrDenied)

	require.NoError(t, f.admin.AlterGroup(t.Context(), "analysts", nil, []string{"ana"}))
	require.ErrorIs(t, f.check(f.ana, f.orders, metastore.Select), access.ErrDenied)
}

func TestAnOwnerHasEveryPrivilegeButExternalUse(t *testing.T) {
	f := newFixture(t)
	owned := f.addTable("owned", "ana")
	require.Empty(t, f.allowed(f.ana, owned), "an owner needs USE too")

	f.grantUse("ana")
	require.Empty(t, f.refused(f.ana, owned))
	require.Equal(t, []metastore.Privilege{metastore.ExternalUseSchema}, f.refused(f.ana, f.transfer(f.schema, "ana")))
}

func TestTheOwnerOfACatalogOrSchemaManagesItsTablesAndCannotReadThem(t *testing.T) {
	f := newFixture(t)
	f.grantUse(metastore.Everyone)
	f.transfer(f.catalog, "ana")
	f.transfer(f.schema, "bob")

	require.Equal(t, []metastore.Privilege{metastore.Manage}, f.allowed(f.ana, f.orders))
	require.Equal(t, []metastore.Privilege{metastore.Manage}, f.allowed(f.bob, f.orders))
}

func TestManageTakesUseOnlyOfTheLevelsAbove(t *testing.T) {
	f := newFixture(t)
	f.grant("ana", f.schema, metastore.Manage)
	require.ErrorContains(t, f.check(f.ana, f.schema, metastore.Manage), "ana does not have USE CATALOG")

	f.grant("ana", f.catalog, metastore.UseCatalog)
	require.Equal(t, []metastore.Privilege{metastore.Manage}, f.allowed(f.ana, f.schema))
	require.Equal(t, []metastore.Privilege{metastore.Manage}, f.allowed(f.ana, f.orders))
}

func TestAllPrivilegesLeavesOutManageAndExternalUse(t *testing.T) {
	f := newFixture(t)
	f.grant("ana", f.catalog, metastore.AllPrivileges)
	f.grant("ana", f.files, metastore.AllPrivileges)

	require.ElementsMatch(t, []metastore.Privilege{metastore.Manage}, f.refused(f.ana, f.orders))
	require.ElementsMatch(t, []metastore.Privilege{metastore.Manage, metastore.ExternalUseSchema}, f.refused(f.ana, f.schema))
	require.ElementsMatch(t, []metastore.Privilege{metastore.Manage, metastore.ExternalUseLocation}, f.refused(f.ana, f.files))
}

func TestRevokingAllPrivilegesRevokesEveryGrantOnThatObject(t *testing.T) {
	f := newFixture(t)
	f.grantUse("ana")
	f.grant("ana", f.schema, metastore.Select)
	f.grant("ana", f.orders, metastore.Manage, metastore.Modify)

	f.revoke("ana", f.orders, metastore.AllPrivileges)
	require.Equal(t, []metastore.Privilege{metastore.Select}, f.allowed(f.ana, f.orders))
}

func TestGrantingExternalUseOfASchemaTakesManageOnItsCatalog(t *testing.T) {
	f := newFixture(t)
	f.grantUse("ana")
	schema := f.transfer(f.schema, "ana")
	change := access.GrantChange{Principal: "ana", Add: []metastore.Privilege{metastore.ExternalUseSchema}}
	require.ErrorIs(t, f.changeGrants(f.ana, schema, change), access.ErrDenied)

	f.grant("ana", f.catalog, metastore.Manage)
	require.NoError(t, f.changeGrants(f.ana, schema, change))
	require.NoError(t, f.check(f.ana, schema, metastore.ExternalUseSchema))
}

func TestAPrivilegeThatAnObjectDoesNotTakeCannotBeGranted(t *testing.T) {
	f := newFixture(t)
	change := access.GrantChange{Principal: "ana", Add: []metastore.Privilege{metastore.UseSchema}}
	require.ErrorIs(t, f.changeGrants(f.admin, f.orders, change), access.ErrNotApplicable)
}

func TestAMetastoreAdminHasEveryPrivilegeButNotEveryPath(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.admin.AlterGroup(t.Context(), metastore.Admins, []string{"ana"}, nil))
	require.Empty(t, f.refused(f.ana, f.schema))

	readElsewhere := func(tx *access.Tx) error { return tx.RequireLocation(f.dir.Join("elsewhere"), metastore.ReadFiles) }
	require.ErrorIs(t, f.ana.Check(t.Context(), readElsewhere), access.ErrDenied)
	require.NoError(t, f.admin.Check(t.Context(), readElsewhere))
}
