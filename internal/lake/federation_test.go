package lake_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/features/federation"
	"tarn/internal/features/federation/federate"
	"tarn/internal/features/federation/federate/federatetest"
	"tarn/internal/features/migration"
	"tarn/internal/features/migration/convert"
	"tarn/internal/features/vending"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage/local"
	"tarn/internal/lake"
)

var foreignRef = access.Ref{Name: metastore.TableName{Catalog: "old", Schema: federatetest.Database, Table: "f"}}

func (g *governed) paths() map[string]string {
	return map[string]string{federation.AuthorizedPaths: g.files.String()}
}

// federate makes the connection hive, and the catalog old with foreignRef. Ana may see both.
func (g *governed) federate() *federatetest.Metastore {
	ctx, at := g.Context(), g.files.Join("f")
	hive := federatetest.Start(g, federatetest.SparkDelta("f", at.String()))
	require.NoError(g, g.admin.Tables.CreateTable(ctx, tables.NewTable{Ref: access.Ref{Path: at}}, g.build))
	require.NoError(g, g.admin.Federation.CreateConnection(ctx, "hive", federate.Hive, hive.Options, catalog.Change{}))
	require.NoError(g, g.admin.Federation.CreateForeignCatalog(ctx, "old", "hive", g.paths(), catalog.Change{}))
	return hive
}

func init() {
	type (
		C = *lake.Caller
		G = *governed
		X = context.Context
	)
	onHive := func(privilege string) []string { return []string{privilege + " on CONNECTION hive"} }
	registering := []string{onFiles("CREATE EXTERNAL TABLE"), onFiles("READ FILES")}
	converting := []string{"MANAGE on CATALOG old", onFiles("CREATE EXTERNAL TABLE")}
	hive := map[string]string{"host": "127.0.0.1"}
	for name, op := range map[string]operation{
		"Federation.Connections": {onHive("USE CONNECTION"), func(ctx X, _ G, c C) error { return listed(c.Federation.Connections(ctx)) }},
		"Federation.Connection":  {onHive("USE CONNECTION"), func(ctx X, _ G, c C) error { return only(c.Federation.Connection(ctx, "hive")) }},
		"Federation.CreateConnection": {[]string{"CREATE CONNECTION on METASTORE metastore"}, func(ctx X, _ G, c C) error {
			return c.Federation.CreateConnection(ctx, "new", federate.Hive, hive, catalog.Change{})
		}},
		"Federation.AlterConnection": {onHive("MANAGE"), func(ctx X, _ G, c C) error {
			return c.Federation.AlterConnection(ctx, "hive", hive, catalog.Change{})
		}},
		"Federation.DropConnection": {onHive("MANAGE"), func(ctx X, g G, c C) error {
			_ = g.admin.Federation.DetachCatalog(ctx, "old", true) // It is detached from the second call on.
			return c.Federation.DropConnection(ctx, "hive")
		}},
		"Federation.CreateForeignCatalog": {append([]string{"CREATE CATALOG on METASTORE metastore", "CREATE FOREIGN CATALOG on CONNECTION hive"}, registering...), func(ctx X, g G, c C) error {
			return c.Federation.CreateForeignCatalog(ctx, "new", "hive", g.paths(), catalog.Change{})
		}},
		"Federation.SetCatalogOptions": {append([]string{"MANAGE on CATALOG old"}, registering...), func(ctx X, g G, c C) error {
			return c.Federation.SetCatalogOptions(ctx, "old", g.paths())
		}},
		"Federation.DetachCatalog": {[]string{"MANAGE on CATALOG old"}, func(ctx X, _ G, c C) error { return c.Federation.DetachCatalog(ctx, "old", true) }},
		"Federation.Refresh": {[]string{"USE CATALOG on CATALOG old"}, func(ctx X, _ G, c C) error {
			return c.Federation.Refresh(ctx, metastore.TableName{Catalog: "old"})
		}},
		"Federation.SetExternal": {converting, func(ctx X, _ G, c C) error { return only(c.Federation.SetExternal(ctx, foreignRef, false)) }},
		"Migration.Convert/foreign": {converting, func(ctx X, _ G, c C) error {
			return last(c.Migration.Convert(ctx, migration.Conversion{Ref: foreignRef, Direction: metastore.SetManaged, Mode: "COPY"}))
		}},
	} {
		featureOperations[name], preparations[name] = op, func(g G) { g.federate() }
	}
}

func TestForeignCatalogSyncsUnasked(t *testing.T) {
	g, ctx := newGoverned(t), t.Context()
	hive := g.federate()
	entry, err := g.admin.Catalog.Entry(ctx, foreignRef)
	require.NoError(t, err)
	_, err = g.admin.Vending.VendTable(ctx, entry.ID, vending.ReadWriteTable)
	require.ErrorIs(t, err, access.ErrForeignReadOnly)
	_, err = g.admin.Vending.VendPath(ctx, entry.Location.Location, vending.ReadWritePath)
	require.ErrorIs(t, err, metastore.ErrOverlap)

	hive.Drop("f")
	hive.Put(federatetest.SparkDelta("renamed", entry.Location.String()))
	require.NoError(t, only(g.admin.Catalog.Entry(ctx, foreignRef)))
	g.clock.Skip(time.Minute)
	require.ErrorIs(t, only(g.admin.Catalog.Entry(ctx, foreignRef)), metastore.ErrTableNotFound)

	hive.Put(federatetest.Text("later", g.files.Join("later").String()))
	g.clock.Skip(time.Minute)
	listed, err := g.admin.Catalog.Tables(ctx, access.NamespaceName{Catalog: "old"})
	require.NoError(t, err)
	require.Len(t, listed, 2)
	require.NoError(t, only(g.admin.Cleaner.Maintain(ctx, false)))
	require.NoError(t, only(g.admin.Tables.Read(ctx, access.Ref{Name: listed[1].FullName()}, tables.AsOf{})))
}

// dyingRecords fail each write after the first few, as if the process were gone.
type dyingRecords struct {
	convert.Metastore
	left *int
}

var errDied = errors.New("died")

func (d dyingRecords) Update(ctx context.Context, write func(*metastore.Tx) error) error {
	*d.left--
	if *d.left < 0 {
		return errDied
	}
	return d.Metastore.Update(ctx, write)
}

func TestForeignConversionSurvivesDeathAtEachWrite(t *testing.T) {
	for _, mode := range []string{"MOVE", "COPY"} {
		for writes, died := 0, true; died; writes++ {
			g, ctx, left := newGoverned(t), t.Context(), writes
			g.federate()
			dying, err := lake.Open(ctx, lake.Config{Home: g.home, Store: local.Store{}, Now: g.clock.Now, RollbackWindow: time.Hour,
				Intercept: func(r convert.Metastore) convert.Metastore { return dyingRecords{r, &left} }})
			require.NoError(t, err)
			conversion := migration.Conversion{Ref: foreignRef, Direction: metastore.SetManaged, Mode: mode}
			died = last(dying.Admin().Migration.Convert(ctx, conversion)) != nil
			require.Equal(t, left < 0, died)
			require.NoError(t, dying.Close())

			require.NoError(t, g.admin.Federation.Refresh(ctx, foreignRef.Name))
			table, err := g.admin.Tables.Read(ctx, foreignRef, tables.AsOf{})
			require.NoError(t, err)
			if table.Entry.Type == metastore.Foreign {
				require.NoError(t, last(g.admin.Migration.Convert(ctx, conversion)))
			}
			require.NoError(t, g.admin.Tables.Write(ctx, foreignRef, func(tables.Table) error { return nil }))
			copies, err := os.ReadDir(metastore.HomeStorage(g.home).Join("tables").Path())
			require.NoError(t, err)
			require.Len(t, copies, 1)
		}
	}
}
