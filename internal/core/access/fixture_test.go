package access_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
)

// fixture is a home with the external location `files`, and the external table
// main.default.orders in it. The admin owns all. The users ana and bob have no grants.
type fixture struct {
	*testing.T
	home            *access.Home
	clock           *deltatest.Clock
	admin, ana, bob *access.Caller
	// dir holds the home, and the directory of the external location.
	dir, filesDir                  storage.Location
	catalog, schema, orders, files metastore.Object
}

func newFixture(t *testing.T) *fixture {
	dir, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	f := &fixture{T: t, clock: &deltatest.Clock{}, dir: dir, filesDir: dir.Join("files")}
	meta, err := metastore.Open(t.Context(), dir.Join("home"), f.clock.Now)
	require.NoError(t, err)
	f.home = &access.Home{Dir: dir.Join("home"), Meta: meta, Store: local.Store{}, Journal: audit.NewJournal(meta), Now: f.clock.Now}
	t.Cleanup(func() {
		f.home.Journal.Close()
		require.NoError(t, meta.Close())
	})

	f.admin, f.ana, f.bob = f.home.Admin(), f.addUser("ana"), f.addUser("bob")
	f.update(func(tx *metastore.Tx) error {
		catalog, err := tx.Catalog("main")
		require.NoError(t, err)
		schema, err := tx.Schema("main", "default")
		require.NoError(t, err)
		files := metastore.ExternalLocation{Securable: tx.NewSecurable("files", metastore.Admin), Location: metastore.Place{Location: f.filesDir}}
		f.catalog, f.schema, f.files = catalog.Object(), schema.Object(), files.Object()
		return tx.SaveExternalLocation(files)
	})
	f.orders = f.addTable("orders", metastore.Admin)
	return f
}

func (f *fixture) update(write func(*metastore.Tx) error) {
	f.Helper()
	require.NoError(f, f.home.Meta.Update(f.Context(), write))
}

func (f *fixture) addUser(name string) *access.Caller {
	require.NoError(f, f.home.Admin().CreatePrincipal(f.Context(), metastore.User, name))
	return f.home.Remote(name, access.Client{})
}

func (f *fixture) addGroup(name string, members ...string) {
	require.NoError(f, f.admin.CreatePrincipal(f.Context(), metastore.Group, name))
	require.NoError(f, f.admin.AlterGroup(f.Context(), name, members, nil))
}

// addTable adds an external table to main.default, in the directory of its name under filesDir.
func (f *fixture) addTable(name, owner string) metastore.Object {
	table := metastore.Table{
		SchemaID: f.schema.ID, Catalog: "main", Schema: "default", State: metastore.Active,
		Type: metastore.External, Format: metastore.Delta, Location: metastore.Place{Location: f.filesDir.Join(name)},
	}
	f.update(func(tx *metastore.Tx) error {
		table.Securable = tx.NewSecurable(name, owner)
		require.NoError(f, tx.SaveTable(table))
		return tx.Claim(table.ID, metastore.ExternalTableClaim, table.Location.Location)
	})
	return table.Object()
}

// transfer gives a catalog or schema to another owner, and returns it as it then is.
func (f *fixture) transfer(o metastore.Object, owner string) metastore.Object {
	f.update(func(tx *metastore.Tx) error {
		namespace, err := tx.NamespaceByID(o.ID)
		require.NoError(f, err)
		namespace.Owner = owner
		return tx.SaveNamespace(namespace)
	})
	o.Owner = owner
	return o
}

func (f *fixture) changeGrants(by *access.Caller, on metastore.Object, change access.GrantChange) error {
	return by.Change(f.Context(), audit.On("updatePermissions"), func(tx *access.Tx) error { return tx.ChangeGrants(on, change) })
}

func (f *fixture) grant(to string, on metastore.Object, privileges ...metastore.Privilege) {
	f.Helper()
	require.NoError(f, f.changeGrants(f.admin, on, access.GrantChange{Principal: to, Add: privileges}))
}

func (f *fixture) revoke(from string, on metastore.Object, privileges ...metastore.Privilege) {
	f.Helper()
	require.NoError(f, f.changeGrants(f.admin, on, access.GrantChange{Principal: from, Remove: privileges}))
}

// grantUse lets a principal use main and its schemas.
func (f *fixture) grantUse(to string) {
	f.grant(to, f.catalog, metastore.UseCatalog, metastore.UseSchema)
}

func (f *fixture) check(c *access.Caller, o metastore.Object, p metastore.Privilege) error {
	return c.Check(f.Context(), func(tx *access.Tx) error { return tx.Require(o, p) })
}

// read returns the answer to a question that is asked with a caller's rights.
func read[T any](f *fixture, c *access.Caller, ask func(*access.Tx) T) T {
	f.Helper()
	answer, err := access.Read(f.Context(), c, func(tx *access.Tx) (T, error) { return ask(tx), nil })
	require.NoError(f, err)
	return answer
}

// lastEvent returns the newest event of an action in the audit log.
func (f *fixture) lastEvent(action string) (last metastore.AuditEvent) {
	f.Helper()
	require.NoError(f, f.home.Journal.Flush(f.Context()))
	events, err := f.admin.AuditEvents(f.Context(), access.Period{To: 1 << 62})
	require.NoError(f, err)
	for numbered, err := range events {
		require.NoError(f, err)
		if numbered.Event.Action == action {
			last = numbered.Event
		}
	}
	require.Equal(f, action, last.Action)
	return last
}
