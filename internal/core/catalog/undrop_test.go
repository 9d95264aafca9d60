package catalog_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

const day = 24 * time.Hour

func TestGrantsComeBackWithATableAndNeverPassToANamesake(t *testing.T) {
	f := newFixture(t)
	first := f.addTable(orders, "first")
	f.grant(objectName(orders), metastore.Select)
	f.drop(orders)

	f.addTable(orders, "second")
	_, err := f.ana.Entry(t.Context(), orders)
	require.ErrorIs(t, err, access.ErrDenied)
	require.ErrorIs(t, f.admin.UndropByID(t.Context(), first.ID), metastore.ErrTableExists)

	f.drop(orders)
	require.NoError(t, f.admin.UndropByID(t.Context(), first.ID))
	found, err := f.ana.Entry(t.Context(), orders)
	require.NoError(t, err)
	require.Equal(t, first.ID, found.ID)
}

func TestUndropByNameBringsBackTheTableThatWasDroppedLast(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "first")
	f.drop(orders)
	f.clock.Skip(time.Minute)
	last := f.addTable(orders, "second")
	f.drop(orders)

	require.NoError(t, f.admin.Undrop(t.Context(), orders.Name))
	require.Equal(t, last.ID, f.entry(orders).ID)
}

func TestATableCanBeUndroppedForTheRetentionThatItWasDroppedUnder(t *testing.T) {
	f := newFixture(t)
	returns := named(inDefault, "returns")
	f.addTable(orders, "orders")
	f.addTable(returns, "returns")
	f.drop(orders)
	require.NoError(t, f.admin.AlterNamespace(t.Context(), inMain, catalog.Change{Retention: new(30 * day)}))
	f.drop(returns)

	f.clock.Skip(7 * day)
	require.ErrorIs(t, f.admin.Undrop(t.Context(), orders.Name), metastore.ErrTableNotFound)
	require.NoError(t, f.admin.Undrop(t.Context(), returns.Name))
}

func TestARetentionIsNothingOrWholeHoursFromSevenToThirtyDays(t *testing.T) {
	f := newFixture(t)
	for _, period := range []time.Duration{0, 7 * day, 7*day + time.Hour, 30 * day} {
		require.NoError(t, f.admin.AlterNamespace(t.Context(), inDefault, catalog.Change{Retention: &period}), period)
	}
	for _, period := range []time.Duration{-7 * day, 7*day - time.Hour, 7*day + time.Minute, 30*day + time.Hour} {
		require.ErrorIs(t, f.admin.AlterNamespace(t.Context(), inDefault, catalog.Change{Retention: &period}), fault.ErrInvalid, period)
	}
}

func TestAnExternalTableCannotComeBackToALocationThatAnotherHasTaken(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "shared")
	f.drop(orders)
	f.addTable(named(inDefault, "successor"), "shared")

	require.ErrorIs(t, f.admin.Undrop(t.Context(), orders.Name), metastore.ErrOverlap)
	require.Equal(t, []string{"successor"}, f.tableNames(inDefault))
}

func TestATableOfADroppedSchemaComesBackIntoANewOneOfThatName(t *testing.T) {
	f := newFixture(t)
	dropped := f.addTable(orders, "orders")
	require.NoError(t, f.admin.DropNamespace(t.Context(), inDefault, catalog.DropOptions{Cascade: true}))
	require.ErrorIs(t, f.admin.Undrop(t.Context(), orders.Name), metastore.ErrSchemaNotFound)

	f.addNamespace(inDefault)
	f.grant(inDefault.Object(), metastore.Manage)
	listed, err := f.ana.DroppedTables(t.Context(), inDefault)
	require.NoError(t, err)
	require.Empty(t, listed, "MANAGE on the new schema does not reach the old one's tables")

	require.NoError(t, f.admin.Undrop(t.Context(), orders.Name))
	require.Equal(t, dropped.ID, f.entry(orders).ID)
}

func TestUndroppingAnExternalTableTakesManageAndTheRightToCreateIt(t *testing.T) {
	f := newFixture(t)
	dropped := f.addTable(orders, "orders")
	f.drop(orders)
	require.ErrorContains(t, f.ana.UndropByID(t.Context(), dropped.ID), "does not have MANAGE")

	f.grant(inDefault.Object(), metastore.Manage)
	require.ErrorContains(t, f.ana.UndropByID(t.Context(), dropped.ID), "does not have CREATE TABLE")

	f.grant(inDefault.Object(), metastore.CreateTable)
	f.grant(filesLocation, metastore.ReadFiles)
	require.ErrorContains(t, f.ana.UndropByID(t.Context(), dropped.ID), "does not have CREATE EXTERNAL TABLE")

	f.grant(filesLocation, metastore.CreateExternalTable)
	require.NoError(t, f.ana.UndropByID(t.Context(), dropped.ID))
}
