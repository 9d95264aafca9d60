package access_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
)

func TestAViewRunsWithItsOwnersRightsInPlaceOfItsReaders(t *testing.T) {
	f := newFixture(t)
	f.grantUse(metastore.Everyone)
	f.grant("ana", f.orders, metastore.Modify)
	f.grant("bob", f.orders, metastore.Select)

	inView := f.ana.RunAs("bob")
	require.Equal(t, []metastore.Privilege{metastore.Select}, f.allowed(inView, f.orders))
	require.Equal(t, []metastore.Privilege{metastore.Modify}, f.allowed(f.ana, f.orders), "the rest of the statement gains nothing")
}

func TestInsideAViewTheReaderKeepsItsNameAndGroups(t *testing.T) {
	f := newFixture(t)
	f.addGroup("analysts", "ana")
	f.addGroup("owners", "bob")
	inView := f.ana.RunAs("bob")

	groups, err := inView.Groups(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"analysts", metastore.Everyone}, groups)

	inView.Audit(audit.On("readView"), nil)
	event := f.lastEvent("readView")
	require.Equal(t, "ana", event.Principal)
	require.Equal(t, "bob", event.RunAs)
}

func TestOnlyTheLocalAdminInItsOwnViewStaysUnconfined(t *testing.T) {
	f := newFixture(t)
	require.False(t, f.admin.RunAs(metastore.Admin).Confined())
	require.True(t, f.ana.RunAs(metastore.Admin).Confined())
	require.ErrorIs(t, f.check(f.admin.RunAs("ana"), f.orders, metastore.Select), access.ErrDenied)
}

func TestOnlyAnAdminCanMakeAViewRunWithRightsThatAreNotItsOwn(t *testing.T) {
	f := newFixture(t)
	f.addGroup("analysts", "ana")
	giveTo := func(owner string) func(*access.Tx) error {
		return func(tx *access.Tx) error { return tx.RequireRightsOf(f.orders, owner) }
	}
	require.NoError(t, f.ana.Check(t.Context(), giveTo("analysts")))
	require.ErrorIs(t, f.ana.Check(t.Context(), giveTo("bob")), access.ErrDenied)
	require.NoError(t, f.admin.Check(t.Context(), giveTo("bob")))
}
