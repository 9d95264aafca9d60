package access_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// content is what each file holds at first.
const content = "rows"

// call uses one method of a store on a file, or on the directory that holds it.
type call func(ctx context.Context, store storage.Store, file storage.Location) error

// reads has each method that reads. Copy writes to spare.
func reads(spare storage.Location) map[string]call {
	return map[string]call{
		"Stat": func(ctx context.Context, store storage.Store, file storage.Location) error {
			_, err := store.Stat(ctx, file)
			return err
		},
		"Open": func(ctx context.Context, store storage.Store, file storage.Location) error {
			_, err := storage.Read(ctx, store, file)
			return err
		},
		"List": func(ctx context.Context, store storage.Store, file storage.Location) error {
			_, err := storage.IsEmpty(ctx, store, file.Dir())
			return err
		},
		"Copy": func(ctx context.Context, store storage.Store, file storage.Location) error {
			return store.Copy(ctx, storage.Object{Location: file, Size: storage.UnknownSize}, spare)
		},
	}
}

// writes has each method that writes. Copy reads from source.
func writes(source storage.Location) map[string]call {
	return map[string]call{
		"Create": func(ctx context.Context, store storage.Store, file storage.Location) error {
			return store.Create(ctx, file.Dir().Join("created"), []byte("new"))
		},
		"Put": func(ctx context.Context, store storage.Store, file storage.Location) error {
			return store.Put(ctx, file, strings.NewReader("new"), storage.UnknownSize)
		},
		"Replace": func(ctx context.Context, store storage.Store, file storage.Location) error {
			return store.Replace(ctx, file, []byte(content), []byte("new"))
		},
		"Copy": func(ctx context.Context, store storage.Store, file storage.Location) error {
			return store.Copy(ctx, storage.Object{Location: source, Size: storage.UnknownSize}, file)
		},
		"SetTime": func(ctx context.Context, store storage.Store, file storage.Location) error {
			return store.SetTime(ctx, file, time.Unix(1, 0))
		},
		"Delete": func(ctx context.Context, store storage.Store, file storage.Location) error {
			return store.Delete(ctx, file)
		},
		"Prune": func(ctx context.Context, store storage.Store, file storage.Location) error {
			return store.Prune(ctx, file.Dir())
		},
	}
}

// root is the directory of the table that the guards are for.
func (f *fixture) root() storage.Location { return f.filesDir.Join("orders") }

func (f *fixture) put(at storage.Location) storage.Location {
	require.NoError(f, storage.Write(f.Context(), f.home.Store, at, []byte(content)))
	return at
}

// link makes a symbolic link in the table's directory.
func (f *fixture) link(name string, target storage.Location) storage.Location {
	at := f.root().Join(name)
	require.NoError(f, os.MkdirAll(at.Dir().Path(), 0o777))
	require.NoError(f, os.Symlink(target.Path(), at.Path()))
	return at
}

func (f *fixture) mayRead(c *access.Caller, at storage.Location) error {
	return c.Guard(f.root()).MayRead(f.Context(), at)
}

func TestAGuardAllowsEveryMethodInsideItsTable(t *testing.T) {
	f := newFixture(t)
	file, other := f.root().Join("part/file"), f.put(f.root().Join("other"))
	throughLink := f.link("alias", f.put(file).Dir()).Join("file")

	for _, at := range []storage.Location{file, throughLink} {
		for _, calls := range []map[string]call{reads(other), writes(other)} {
			for method, call := range calls {
				require.NoError(t, storage.DeleteAll(t.Context(), f.home.Store, file.Dir()))
				f.put(file)
				require.NoError(t, call(t.Context(), f.ana.Guard(f.root()), at), "%s of %s", method, at)
			}
		}
	}
}

func TestAGuardRefusesEveryReadOutsideItsTable(t *testing.T) {
	f := newFixture(t)
	outside, spare := f.put(f.filesDir.Join("private/file")), f.root().Join("spare")
	ways := []storage.Location{outside, f.link("dir", outside.Dir()).Join("file"), f.root().Join("../private/file")}

	for method, call := range reads(spare) {
		for _, at := range ways {
			require.ErrorIs(t, call(t.Context(), f.ana.Guard(f.root()), at), access.ErrDenied, "%s of %s", method, at)
		}
	}
	require.NoFileExists(t, spare.Path())
}

func TestAGuardWritesNothingThroughALinkThatLeavesItsTable(t *testing.T) {
	f := newFixture(t)
	f.grant("ana", f.files, metastore.ReadFiles, metastore.WriteFiles)
	outside, source := f.put(f.filesDir.Join("private/file")), f.put(f.root().Join("source"))
	throughLink := f.link("dir", outside.Dir()).Join("file")
	list := func() (objects []storage.Object) {
		for object, err := range f.home.Store.List(t.Context(), outside.Dir(), storage.ListOptions{}) {
			require.NoError(t, err)
			objects = append(objects, object)
		}
		return objects
	}
	before := list()

	for method, call := range writes(source) {
		require.ErrorIs(t, call(t.Context(), f.ana.Guard(f.root()), throughLink), access.ErrDenied, method)
	}
	require.Equal(t, before, list())
}

func TestALinkToAFileOutsideCanOnlyBeDeleted(t *testing.T) {
	f := newFixture(t)
	outside := f.put(f.filesDir.Join("private/file"))
	link, guard := f.link("link", outside), f.ana.Guard(f.root())
	require.ErrorIs(t, guard.MayRead(t.Context(), link), access.ErrDenied)
	require.ErrorIs(t, guard.MayWrite(link), access.ErrDenied)

	require.NoError(t, guard.Delete(t.Context(), link))
	require.NoFileExists(t, link.Path())
	require.FileExists(t, outside.Path())
}

func TestABrokenLinkIsRefused(t *testing.T) {
	f := newFixture(t)
	broken := f.link("broken", f.filesDir.Join("private/absent"))
	require.ErrorIs(t, f.mayRead(f.ana, broken), access.ErrDenied)
	require.ErrorIs(t, f.ana.Guard(f.root()).MayWrite(broken), access.ErrDenied)
}

func TestARefusalIsAuditedAndDoesNotSayWhereALinkLeads(t *testing.T) {
	f := newFixture(t)
	link := f.link("link", f.put(f.filesDir.Join("payroll/file")))

	err := f.mayRead(f.ana, link)
	require.ErrorIs(t, err, storage.ErrDenied)
	require.NotContains(t, err.Error(), "payroll")
	event := f.lastEvent("accessFile")
	require.EqualValues(t, 403, event.Status)
	require.Equal(t, []string{"path", link.String()}, event.Params)
}

func TestReadFilesReachesOnlyFilesOfTheLocationThatAreInNoTable(t *testing.T) {
	f := newFixture(t)
	f.addTable("other", metastore.Admin)
	f.grant("ana", f.files, metastore.ReadFiles)
	loose := f.put(f.filesDir.Join("loose/file"))

	require.NoError(t, f.mayRead(f.ana, loose))
	require.NoError(t, f.mayRead(f.ana, f.link("link", loose)))
	require.ErrorIs(t, f.mayRead(f.ana, f.filesDir.Join("other/file")), access.ErrDenied)
	require.ErrorIs(t, f.mayRead(f.ana, f.dir.Join("elsewhere/file")), access.ErrDenied)
}

func TestSelectReachesAnotherTablesFilesUnlessItHasAPolicy(t *testing.T) {
	f := newFixture(t)
	other, file := f.addTable("other", metastore.Admin), f.filesDir.Join("other/file")
	f.grantUse("ana")
	f.grant("ana", other, metastore.Modify)
	require.ErrorIs(t, f.mayRead(f.ana, file), access.ErrDenied)

	f.grant("ana", other, metastore.Select)
	require.NoError(t, f.mayRead(f.ana, file))

	f.update(func(tx *metastore.Tx) error {
		return tx.SavePolicy(other.ID, metastore.Policy{RowFilter: &metastore.Guard{FunctionID: "filter"}})
	})
	require.ErrorIs(t, f.mayRead(f.ana, file), access.ErrDenied)
}

func TestInAViewAnOutsideFileTakesTheRightsOfBothOwnerAndReader(t *testing.T) {
	f := newFixture(t)
	loose := f.filesDir.Join("loose/file")
	f.grant("bob", f.files, metastore.ReadFiles)
	require.ErrorIs(t, f.mayRead(f.ana.RunAs("bob"), loose), access.ErrDenied)
	require.ErrorIs(t, f.mayRead(f.bob.RunAs("ana"), loose), access.ErrDenied)

	f.grant("ana", f.files, metastore.ReadFiles)
	require.NoError(t, f.mayRead(f.ana.RunAs("bob"), loose))
}

func TestTheMaintainerReachesNoFileOutsideItsTable(t *testing.T) {
	f := newFixture(t)
	maintainer := f.home.Maintainer(metastore.Admin)
	require.NoError(t, f.mayRead(maintainer, f.root().Join("file")))
	require.True(t, access.LeadsOutside(f.mayRead(maintainer, f.filesDir.Join("loose/file"))))
	require.EqualValues(t, 403, f.lastEvent("accessFile").Status)
}

func TestALinkGuardRefusesOnlyLinks(t *testing.T) {
	f := newFixture(t)
	outside, guard := f.put(f.filesDir.Join("private/file")), f.ana.LinkGuard(f.root())
	require.NoError(t, guard.MayRead(t.Context(), outside))
	require.ErrorIs(t, guard.MayRead(t.Context(), f.link("link", outside)), access.ErrDenied)
}

func TestAGuardReachesTheRootsThatAreAdmitted(t *testing.T) {
	f := newFixture(t)
	guard := f.ana.Guard(f.root())
	access.Admit(guard, f.filesDir.Join("admitted"))
	require.NoError(t, guard.MayRead(t.Context(), f.filesDir.Join("admitted/file")))
	require.ErrorIs(t, guard.MayRead(t.Context(), f.filesDir.Join("admitted-not/file")), access.ErrDenied)
}

func TestAStoreIsReusedOnlyWithTheRightsThatGuardIt(t *testing.T) {
	f := newFixture(t)
	anas, admins := f.ana.LogAt(f.root()).Store(), f.admin.LogAt(f.root()).Store()
	require.True(t, f.ana.MayReuse(anas))
	require.True(t, f.admin.MayReuse(admins))
	require.False(t, f.ana.MayReuse(admins))
	require.False(t, f.ana.RunAs("bob").MayReuse(anas))
}
