package catalog_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/catalog"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
)

// noFederation has no foreign catalog.
type noFederation struct{}

func (noFederation) SyncListing(context.Context, catalog.SyncScope) {}

func (noFederation) SyncIfForeign(context.Context, catalog.SyncScope) (bool, error) {
	return false, nil
}

// noMigration has no conversion to finish.
type noMigration struct{}

func (noMigration) FinishSwitches(context.Context) {}

// fakeCopies exposes the copies of some tables while those are active, and notes the changes that it hears of.
type fakeCopies struct{ tableIDs, changed []string }

func (c *fakeCopies) Exposure(tx *metastore.Tx) (map[string]bool, error) {
	exposed := map[string]bool{}
	for _, id := range c.tableIDs {
		table, err := tx.TableByID(id)
		if err != nil {
			return nil, err
		}
		exposed[id] = table.State == metastore.Active
	}
	return exposed, nil
}

func (c *fakeCopies) AfterExposureChange(_ context.Context, tableID string) error {
	c.changed = append(c.changed, tableID)
	return nil
}

// fixture is a home with the external location `files`. Its user ana may use main and its schemas, and no more.
type fixture struct {
	*testing.T
	clock      *deltatest.Clock
	copies     *fakeCopies
	admin, ana *catalog.Service
	files      storage.Location
}

var (
	inMain        = access.NamespaceName{Catalog: "main"}
	inDefault     = access.NamespaceName{Catalog: "main", Schema: "default"}
	inSales       = access.NamespaceName{Catalog: "main", Schema: "sales"}
	filesLocation = access.ObjectName{Kind: metastore.LocationKind, Parts: []string{"files"}}
	orders        = named(inDefault, "orders")
)

func named(in access.NamespaceName, table string) access.Ref {
	return access.Ref{Name: metastore.TableName{Catalog: in.Catalog, Schema: in.Schema, Table: table}}
}

func objectName(table access.Ref) access.ObjectName {
	return access.ObjectName{Kind: metastore.TableKind, Parts: []string{table.Name.Catalog, table.Name.Schema, table.Name.Table}}
}

func newFixture(t *testing.T) *fixture {
	dir, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	f := &fixture{T: t, clock: &deltatest.Clock{}, copies: &fakeCopies{}, files: dir.Join("files")}
	meta, err := metastore.Open(t.Context(), dir.Join("home"), f.clock.Now)
	require.NoError(t, err)
	home := &access.Home{Dir: dir.Join("home"), Meta: meta, Store: local.Store{}, Journal: audit.NewJournal(meta), Now: f.clock.Now}
	t.Cleanup(func() {
		home.Journal.Close()
		require.NoError(t, meta.Close())
	})
	serviceFor := func(caller *access.Caller) *catalog.Service {
		return &catalog.Service{Caller: caller, Home: home, OwnStore: home.Store, Federation: noFederation{}, Migration: noMigration{}, Copies: f.copies}
	}
	f.admin, f.ana = serviceFor(home.Admin()), serviceFor(home.Remote("ana", access.Client{}))

	require.NoError(t, home.Admin().CreatePrincipal(t.Context(), metastore.User, "ana"))
	require.NoError(t, f.admin.CreateExternalLocation(t.Context(), "files", catalog.Change{Location: f.files}))
	f.grant(inMain.Object(), metastore.UseCatalog, metastore.UseSchema)
	return f
}

// grant gives ana privileges.
func (f *fixture) grant(on access.ObjectName, privileges ...metastore.Privilege) {
	f.Helper()
	require.NoError(f, f.admin.ChangeGrants(f.Context(), on, access.GrantChange{Principal: "ana", Add: privileges}))
}

func (f *fixture) addNamespace(name access.NamespaceName) {
	f.Helper()
	require.NoError(f, f.admin.CreateNamespace(f.Context(), name, catalog.Change{}))
}

// addEntry adds a table or view of the admin's. It writes no file.
func (f *fixture) addEntry(ref access.Ref, entry metastore.Table) metastore.Table {
	f.Helper()
	require.NoError(f, f.admin.Caller.Change(f.Context(), ref.Action("createTable"), func(tx *access.Tx) error {
		entry, err := catalog.NewEntry(tx, ref.Name, entry)
		require.NoError(f, err)
		return catalog.Activate(tx.Unchecked, entry)
	}))
	return f.entry(ref)
}

// addTable adds an external table in a directory of `files`.
func (f *fixture) addTable(ref access.Ref, dir string) metastore.Table {
	f.Helper()
	return f.addEntry(ref, metastore.Table{Type: metastore.External, Format: metastore.Delta, Location: metastore.Place{Location: f.files.Join(dir)}})
}

func (f *fixture) entry(ref access.Ref) metastore.Table {
	f.Helper()
	entry, err := f.admin.Entry(f.Context(), ref)
	require.NoError(f, err)
	return entry
}

func (f *fixture) drop(ref access.Ref) {
	f.Helper()
	require.NoError(f, f.admin.DropTable(f.Context(), ref, catalog.DropOptions{}))
}

func (f *fixture) tableNames(in access.NamespaceName) []string {
	f.Helper()
	tables, err := f.admin.Tables(f.Context(), in)
	require.NoError(f, err)
	return slice.Map(tables, func(table metastore.Table) string { return table.Name })
}
