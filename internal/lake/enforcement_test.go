package lake_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/engine/external"
	"tarn/internal/engine/write"
	"tarn/internal/features/migration"
	"tarn/internal/features/vending"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/lake"
)

// operation is a call that needs all of some grants, and no other.
type operation struct {
	needs []string
	call  func(ctx context.Context, g *governed, c *lake.Caller) error
}

// adminship stands among the grants for being a metastore admin.
const adminship = "adminship"

// errHidden is the refusal of a listing: it leaves the object out.
var errHidden = errors.New("not listed")

func listed[T any](items []T, err error) error {
	if len(items) == 0 {
		return cmp.Or(err, errHidden)
	}
	return err
}

func only[T any](_ T, err error) error { return err }

func last[A, B any](_ A, _ B, err error) error { return err }

func inSchema(grants ...string) []string {
	return append(grants, "USE CATALOG on CATALOG main", "USE SCHEMA on SCHEMA main.default")
}

func onT(privileges ...string) []string {
	for i := range privileges {
		privileges[i] += " on TABLE main.default.t"
	}
	return inSchema(privileges...)
}

func onF(privilege string) []string { return inSchema(privilege + " on FUNCTION main.default.f") }

func onKeys(privilege string) []string { return []string{privilege + " on STORAGE CREDENTIAL keys"} }

func onFiles(privilege string) string { return privilege + " on EXTERNAL LOCATION files" }

// unprivileged are the methods that every caller may use, or that touch no securable.
var unprivileged = strings.Fields(`
	Client Confined GrantAccessToken Groups Me MetastoreID Now Principals RunsAs User
	Tables.InTransaction Tables.Mark Vending.HandOut`)

// steps are what one service offers to the others. They leave some checks or the audit to those.
var steps = strings.Fields(`
	Audit AuditFailure AuditIn Authorize Change Check ConcealRecovery DeferringRecord Delegate Guard InStatement
	LinkGuard LogAt MayReuse NoteQuery NoteUse RunAs StoreAt TraceRead TraceWrite UpdateUnchecked Within
	Catalog.ChangeAt Catalog.SyncName Compat.StartCopy
	Federation.SyncIfForeign Federation.SyncListing Federation.TakeOver
	Migration.FinishSwitches Migration.ListHandovers Migration.SettleAbandoned
	Tables.Along Tables.ApprovePurge Tables.As Tables.AuditLateCommit Tables.ConfirmPolicy Tables.DescribePurge Tables.Exempt
	Tables.Handovers Tables.ImportCheck Tables.In Tables.IsRatified Tables.Locate Tables.Log Tables.OpenExternal
	Tables.OpenLatest Tables.OpenPartitions Tables.Pinned Tables.PublishBacklogs Tables.PurgeInPass Tables.Ratify
	Tables.RegisterAndOpen Tables.ReleaseVacated Tables.WithSpentCommits Tables.WriteAs`)

// featureOperations are added by the test file of each feature.
var featureOperations = map[string]operation{}

// preparations make the objects that an operation's grants are on.
var preparations = map[string]func(*governed){}

func allOperations() map[string]operation {
	all := operations()
	maps.Copy(all, featureOperations)
	return all
}

// operations are keyed by the names of the service and the method, and after a slash its variant.
func operations() map[string]operation {
	type (
		C = *lake.Caller
		G = *governed
		X = context.Context
	)
	t, fresh := named("t"), named("fresh")
	tName := access.ObjectName{Kind: metastore.TableKind, Parts: []string{"main", "default", "t"}}
	admin, create := []string{adminship}, "CREATE TABLE on SCHEMA main.default"
	convert := migration.Conversion{Ref: t, Direction: metastore.SetManaged}
	f := named("f").Name
	nothing := func(tables.Table) error { return nil }
	// loose makes a Delta table that is not registered.
	loose := func(ctx X, g G) access.Ref {
		ref := access.Ref{Path: g.files.Join("loose")}
		require.NoError(g, g.admin.Tables.CreateTable(ctx, tables.NewTable{Ref: ref}, g.build))
		return ref
	}
	csv := func(ctx X, g G) metastore.Table {
		at := g.files.Join("csv")
		require.NoError(g, storage.Write(ctx, new(deleteHook), at.Join("a.csv"), []byte("1\n")))
		return metastore.Table{Type: metastore.External, Format: external.CSV, Location: metastore.Place{Location: at}}
	}
	// dropped runs a call while t is dropped.
	dropped := func(call func(X, C, string) error) func(X, G, C) error {
		return func(ctx X, g G, c C) error {
			id := g.entry("t").ID
			require.NoError(g, g.admin.Catalog.DropTable(ctx, t, catalog.DropOptions{}))
			defer g.admin.Catalog.UndropByID(ctx, id) //nolint:errcheck // The call may have done it.
			err := call(ctx, c, id)
			if errors.Is(err, metastore.ErrTableNotFound) {
				return errHidden
			}
			return err
		}
	}
	return map[string]operation{
		"Catalog.Entry":     {onT("SELECT"), func(ctx X, _ G, c C) error { return only(c.Catalog.Entry(ctx, t)) }},
		"Catalog.EntryByID": {onT("MODIFY"), func(ctx X, g G, c C) error { return only(c.Catalog.EntryByID(ctx, g.entry("t").ID)) }},
		"Tables.Inspect":    {[]string{"BROWSE on CATALOG main"}, func(ctx X, _ G, c C) error { return only(c.Tables.Inspect(ctx, t)) }},
		"Tables.Read":       {onT("SELECT"), func(ctx X, _ G, c C) error { return only(c.Tables.Read(ctx, t, tables.AsOf{})) }},
		"Tables.Read/inherited": {inSchema("SELECT on CATALOG main"), func(ctx X, g G, c C) error {
			g.grant("BROWSE on CATALOG main", "MANAGE on CATALOG main", onFiles("ALL PRIVILEGES"))
			return only(c.Tables.Read(ctx, access.Ref{Path: g.files.Join("t")}, tables.AsOf{}))
		}},
		"Tables.Read/path": {[]string{onFiles("READ FILES")}, func(ctx X, g G, c C) error { return only(c.Tables.Read(ctx, loose(ctx, g), tables.AsOf{})) }},
		"Tables.Reread": {onT("SELECT", "MODIFY"), func(ctx X, _ G, c C) error {
			return c.Tables.Insert(ctx, t, func(open tables.Table) error { return only(c.Tables.Reread(ctx, t, open)) })
		}},
		"Tables.ThroughView": {inSchema("SELECT on TABLE main.default.v"), func(ctx X, g G, c C) error {
			return only(c.Tables.ThroughView(ctx, g.entry("v")))
		}},
		"Tables.Insert":    {onT("MODIFY"), func(ctx X, _ G, c C) error { return c.Tables.Insert(ctx, t, nothing) }},
		"Tables.Write":     {onT("MODIFY", "SELECT"), func(ctx X, _ G, c C) error { return c.Tables.Write(ctx, t, nothing) }},
		"Tables.Write/all": {[]string{"ALL PRIVILEGES on CATALOG main"}, func(ctx X, _ G, c C) error { return c.Tables.Write(ctx, t, nothing) }},
		"Tables.Write/path": {[]string{onFiles("READ FILES"), onFiles("WRITE FILES")}, func(ctx X, g G, c C) error {
			return c.Tables.Write(ctx, loose(ctx, g), nothing)
		}},
		"Tables.Evolve":       {onT("MODIFY", "SELECT"), func(ctx X, g G, c C) error { return c.Tables.Evolve(ctx, t, g.build) }},
		"Tables.ReplaceTable": {onT("MODIFY", "SELECT"), func(ctx X, g G, c C) error { return c.Tables.ReplaceTable(ctx, tables.NewTable{Ref: t}, g.build) }},

		"Tables.CreateTable": {inSchema(create), func(ctx X, g G, c C) error { return c.Tables.CreateTable(ctx, tables.NewTable{Ref: fresh}, g.build) }},
		"Tables.CreateTable/path": {[]string{onFiles("READ FILES"), onFiles("WRITE FILES")}, func(ctx X, g G, c C) error {
			return c.Tables.CreateTable(ctx, tables.NewTable{Ref: access.Ref{Path: g.files.Join("new")}}, g.build)
		}},
		"Tables.Register": {inSchema(create, onFiles("CREATE EXTERNAL TABLE")), func(ctx X, g G, c C) error {
			return c.Tables.Register(ctx, fresh.Name, loose(ctx, g).Path)
		}},
		"Tables.Define": {inSchema(create), func(ctx X, _ G, c C) error {
			return c.Tables.Define(ctx, fresh.Name, metastore.Table{Type: metastore.View}, true)
		}},
		"Tables.Define/replace": {admin, func(ctx X, g G, c C) error {
			g.grant("MANAGE on CATALOG main")
			return c.Tables.Define(ctx, named("v").Name, metastore.Table{Type: metastore.View}, true)
		}},
		"Tables.DefineFiles": {inSchema(create, onFiles("CREATE EXTERNAL TABLE")), func(ctx X, g G, c C) error {
			return c.Tables.DefineFiles(ctx, fresh.Name, csv(ctx, g))
		}},
		"Tables.Files": {[]string{onFiles("READ FILES")}, func(ctx X, g G, c C) error { return only(c.Tables.Files(ctx, csv(ctx, g))) }},
		"Tables.Files/table": {inSchema("SELECT on SCHEMA main.default"), func(ctx X, g G, c C) error {
			g.grant(onFiles("READ FILES"))
			_ = g.admin.Tables.DefineFiles(ctx, fresh.Name, csv(ctx, g)) // It exists from the second call on.
			return only(c.Tables.Files(ctx, csv(ctx, g)))
		}},
		"Tables.ConvertToDelta": {onT("MANAGE"), func(ctx X, _ G, c C) error { return c.Tables.ConvertToDelta(ctx, t, external.Conversion{}) }},

		"Catalog.AlterEntry/tags": {onT("APPLY TAG"), func(ctx X, _ G, c C) error {
			return c.Catalog.AlterEntry(ctx, t, catalog.Change{Tags: catalog.Edits{Unset: []string{"k"}}})
		}},
		"Catalog.AlterEntry/comment": {onT("MODIFY"), func(ctx X, _ G, c C) error { return c.Catalog.AlterEntry(ctx, t, catalog.Change{Comment: new("c")}) }},
		"Catalog.AlterEntry/owner": {[]string{"MANAGE on TABLE main.default.t"}, func(ctx X, g G, c C) error {
			g.grant("ALL PRIVILEGES on CATALOG main")
			return c.Catalog.AlterEntry(ctx, t, catalog.Change{Owner: new("ana")})
		}},
		"Catalog.RenameTable": {append(onT("MANAGE"), create), func(ctx X, _ G, c C) error { return c.Catalog.RenameTable(ctx, t, fresh.Name) }},
		"Catalog.DropTable":   {onT("MANAGE"), func(ctx X, _ G, c C) error { return c.Catalog.DropTable(ctx, t, catalog.DropOptions{}) }},
		"Catalog.DropView": {[]string{"USE CATALOG on CATALOG main", "MANAGE on SCHEMA main.default"}, func(ctx X, _ G, c C) error {
			return c.Catalog.DropView(ctx, named("v"))
		}},
		"Catalog.DroppedTables": {onT("MANAGE"), dropped(func(ctx X, c C, _ string) error { return listed(c.Catalog.DroppedTables(ctx, inDefault)) })},
		"Catalog.Undrop": {append(onT("MANAGE"), create, onFiles("CREATE EXTERNAL TABLE")), dropped(func(ctx X, c C, _ string) error {
			return c.Catalog.Undrop(ctx, t.Name)
		})},
		"Catalog.UndropByID": {append(onT("MANAGE"), create, onFiles("CREATE EXTERNAL TABLE")), dropped(func(ctx X, c C, id string) error {
			return c.Catalog.UndropByID(ctx, id)
		})},

		"Migration.Convert": {onT("MANAGE"), func(ctx X, _ G, c C) error { return last(c.Migration.Convert(ctx, convert)) }},
		"Migration.Convert/adopt": {inSchema(create, onFiles("CREATE EXTERNAL TABLE")), func(ctx X, g G, c C) error {
			return last(c.Migration.Convert(ctx, migration.Conversion{Ref: fresh, Direction: metastore.SetManaged, RegisterFrom: loose(ctx, g).Path}))
		}},
		"Migration.Convert/managed location": {[]string{"USE CATALOG on CATALOG main", "MANAGE on SCHEMA main.default", onFiles("CREATE MANAGED STORAGE")}, func(ctx X, g G, c C) error {
			return last(c.Migration.Convert(ctx, migration.Conversion{Ref: t, Direction: metastore.SetManaged, ManagedLocation: migration.ManagedLocation{At: g.files.Join("managed")}}))
		}},
		"Migration.Convert/back": {onT("MANAGE"), func(ctx X, g G, c C) error {
			if g.entry("t").Type == metastore.External {
				require.NoError(g, last(g.admin.Migration.Convert(ctx, convert)))
			}
			return last(c.Migration.Convert(ctx, migration.Conversion{Ref: t, Direction: metastore.UnsetManaged}))
		}},
		"Migration.ForecastConversion": {onT("MANAGE"), func(ctx X, _ G, c C) error { return last(c.Migration.ForecastConversion(ctx, convert)) }},
		"Migration.CancelConversion": {onT("MANAGE"), func(ctx X, _ G, c C) error {
			if err := only(c.Migration.CancelConversion(ctx, t)); errors.Is(err, access.ErrDenied) {
				return err
			}
			return nil // There is nothing to cancel.
		}},
		"Migration.Conversions": {onT("SELECT"), func(ctx X, g G, c C) error {
			if g.entry("t").Type == metastore.External {
				require.NoError(g, last(g.admin.Migration.Convert(ctx, convert)))
			}
			return listed(c.Migration.Conversions(ctx))
		}},

		"Catalog.Catalogs":  {[]string{"USE CATALOG on CATALOG main"}, func(ctx X, _ G, c C) error { return listed(c.Catalog.Catalogs(ctx)) }},
		"Catalog.Schemas":   {inSchema(), func(ctx X, _ G, c C) error { return listed(c.Catalog.Schemas(ctx, "")) }},
		"Catalog.Namespace": {inSchema(), func(ctx X, _ G, c C) error { return only(c.Catalog.Namespace(ctx, inDefault)) }},
		"Catalog.Tables":    {onT("SELECT"), func(ctx X, _ G, c C) error { return listed(c.Catalog.Tables(ctx, access.NamespaceName{})) }},
		"Catalog.TablePage": {inSchema("SELECT on CATALOG main"), func(ctx X, _ G, c C) error {
			return listed(c.Catalog.TablePage(ctx, inDefault, "t", 1))
		}},
		"Catalog.TablesCalled": {onT("SELECT"), func(ctx X, _ G, c C) error { return listed(c.Catalog.TablesCalled(ctx, access.NamespaceName{}, "t")) }},
		"Catalog.Retention": {inSchema(), func(ctx X, g G, c C) error {
			n, _ := g.admin.Catalog.Namespace(ctx, inDefault)
			if err := only(c.Catalog.Retention(ctx, n)); !errors.Is(err, access.ErrDenied) {
				return err
			}
			return errHidden
		}},
		"Catalog.EditColumnTags": {onT("APPLY TAG"), func(ctx X, _ G, c C) error {
			return c.Catalog.EditColumnTags(ctx, t, "i", catalog.Edits{Set: map[string]string{"k": "v"}})
		}},
		"Catalog.FollowColumn": {onT("MODIFY"), func(ctx X, _ G, c C) error { return c.Catalog.FollowColumn(ctx, t, "i", "j") }},
		"Catalog.ColumnTags": {onT("SELECT"), func(ctx X, g G, c C) error {
			require.NoError(g, g.admin.Catalog.EditColumnTags(ctx, t, "i", catalog.Edits{Set: map[string]string{"k": "v"}}))
			tags, err := c.Catalog.ColumnTags(ctx, []metastore.Table{g.entry("t")})
			return listed(tags[g.entry("t").ID], err)
		}},
		"Catalog.Tags": {onT("SELECT"), func(ctx X, g G, c C) error {
			require.NoError(g, g.admin.Catalog.AlterEntry(ctx, t, catalog.Change{Tags: catalog.Edits{Set: map[string]string{"k": "v"}}}))
			tags, err := c.Catalog.Tags(ctx, []string{g.entry("t").ID})
			return listed(tags[g.entry("t").ID], err)
		}},
		"Catalog.CreateNamespace/catalog": {[]string{"CREATE CATALOG on METASTORE "}, func(ctx X, _ G, c C) error {
			return c.Catalog.CreateNamespace(ctx, access.NamespaceName{Catalog: "c"}, catalog.Change{})
		}},
		"Catalog.CreateNamespace/schema": {[]string{"USE CATALOG on CATALOG main", "CREATE SCHEMA on CATALOG main", onFiles("CREATE MANAGED STORAGE")}, func(ctx X, g G, c C) error {
			return c.Catalog.CreateNamespace(ctx, access.NamespaceName{Catalog: "main", Schema: "s"}, catalog.Change{Location: g.files.Join("root")})
		}},
		"Catalog.AlterNamespace": {[]string{"MANAGE on CATALOG main", onFiles("CREATE MANAGED STORAGE")}, func(ctx X, g G, c C) error {
			return c.Catalog.AlterNamespace(ctx, inDefault, catalog.Change{Location: g.files.Join("root")})
		}},
		"Catalog.DropNamespace": {[]string{"MANAGE on CATALOG main"}, func(ctx X, _ G, c C) error {
			return c.Catalog.DropNamespace(ctx, inDefault, catalog.DropOptions{Cascade: true})
		}},

		"Catalog.ExternalLocations": {[]string{onFiles("BROWSE")}, func(ctx X, _ G, c C) error { return listed(c.Catalog.ExternalLocations(ctx)) }},
		"Catalog.ExternalLocation":  {[]string{onFiles("READ FILES")}, func(ctx X, _ G, c C) error { return only(c.Catalog.ExternalLocation(ctx, "files")) }},
		"Catalog.CreateExternalLocation": {admin, func(ctx X, g G, c C) error {
			g.grant("CREATE EXTERNAL LOCATION on METASTORE ")
			return c.Catalog.CreateExternalLocation(ctx, "more", catalog.Change{Location: g.files.Dir().Join("more")})
		}},
		"Catalog.AlterExternalLocation": {[]string{onFiles("MANAGE")}, func(ctx X, _ G, c C) error {
			return c.Catalog.AlterExternalLocation(ctx, "files", catalog.Change{Comment: new("c")})
		}},
		"Catalog.AlterExternalLocation/url": {admin, func(ctx X, g G, c C) error {
			g.grant(onFiles("MANAGE"))
			return c.Catalog.AlterExternalLocation(ctx, "files", catalog.Change{Location: g.files})
		}},
		"Catalog.DropExternalLocation": {[]string{onFiles("MANAGE")}, func(ctx X, _ G, c C) error {
			return c.Catalog.DropExternalLocation(ctx, "files", true)
		}},

		"Catalog.Grants": {onT("MANAGE"), func(ctx X, _ G, c C) error { return only(c.Catalog.Grants(ctx, tName, "admin")) }},
		"Catalog.GrantsOn": {onT("SELECT"), func(ctx X, g G, c C) error {
			grants, err := c.Catalog.GrantsOn(ctx, []metastore.Object{g.entry("t").Object()})
			return listed(slices.Concat(grants...), err)
		}},
		"Catalog.ChangeGrants": {onT("MANAGE"), func(ctx X, _ G, c C) error {
			return c.Catalog.ChangeGrants(ctx, tName, access.GrantChange{Principal: "ana", Add: []metastore.Privilege{metastore.Select}})
		}},
		"Catalog.ChangeGrants/external": {[]string{"MANAGE on CATALOG main"}, func(ctx X, g G, c C) error {
			g.grant(inSchema("MANAGE on SCHEMA main.default")...)
			name, privileges := parseGrant("EXTERNAL USE SCHEMA on SCHEMA main.default")
			return c.Catalog.ChangeGrants(ctx, name, access.GrantChange{Principal: "ana", Add: privileges})
		}},
		"AuditEvents": {[]string{"USE SCHEMA on SCHEMA system.access", "SELECT on TABLE system.access.audit"}, func(ctx X, _ G, c C) error {
			return only(c.AuditEvents(ctx, access.Period{}))
		}},
		"QueryEvents": {[]string{"USE SCHEMA on SCHEMA system.query", "SELECT on TABLE system.query.history"}, func(ctx X, _ G, c C) error {
			return only(c.QueryEvents(ctx, access.Period{}))
		}},
		"LineageEvents": {[]string{"USE SCHEMA on CATALOG system", "SELECT on CATALOG system"}, func(ctx X, _ G, c C) error {
			return only(c.LineageEvents(ctx, access.Period{}))
		}},

		"Catalog.DefineFunction": {inSchema("CREATE FUNCTION on SCHEMA main.default"), func(ctx X, _ G, c C) error {
			return c.Catalog.DefineFunction(ctx, fresh.Name, routine, "", false)
		}},
		"Catalog.Function":      {onF("EXECUTE"), func(ctx X, _ G, c C) error { return only(c.Catalog.Function(ctx, f)) }},
		"Catalog.Functions":     {onF("EXECUTE"), func(ctx X, _ G, c C) error { return listed(c.Catalog.Functions(ctx, access.NamespaceName{})) }},
		"Catalog.Callable":      {onF("EXECUTE"), func(ctx X, _ G, c C) error { return only(c.Catalog.Callable(ctx, f)) }},
		"Catalog.AlterFunction": {onF("MANAGE"), func(ctx X, _ G, c C) error { return c.Catalog.AlterFunction(ctx, f, catalog.Change{Owner: new("ana")}) }},
		"Catalog.DropFunction":  {onF("MANAGE"), func(ctx X, _ G, c C) error { return c.Catalog.DropFunction(ctx, f) }},
		"Tables.Policy":         {onT("SELECT"), func(ctx X, g G, c C) error { return last(c.Tables.Policy(ctx, g.entry("t").ID)) }},
		"Catalog.Protect": {onT("MANAGE"), func(ctx X, g G, c C) error {
			return c.Catalog.Protect(ctx, g.entry("t"), "nothing", func(p metastore.Policy) metastore.Policy { return p })
		}},
		"Tables.ReadProtected": {onT("SELECT"), func(ctx X, _ G, c C) error { return only(c.Tables.ReadProtected(ctx, t.Name)) }},
		"Tables.WriteProtected": {onT("MODIFY", "SELECT"), func(ctx X, _ G, c C) error {
			return c.Tables.WriteProtected(ctx, t, func(tables.Protected) error { return nil })
		}},
		"Tables.ReadLog":  {onT("SELECT"), func(ctx X, _ G, c C) error { return only(c.Tables.ReadLog(ctx, t, tables.AsOf{})) }},
		"Tables.Restore":  {onT("MODIFY", "SELECT"), func(ctx X, g G, c C) error { return c.Tables.Restore(ctx, t, g.build) }},
		"Tables.Redefine": {onT("MODIFY", "SELECT"), func(ctx X, g G, c C) error { return c.Tables.Redefine(ctx, t, g.build) }},

		"Catalog.CreateStorageCredential": {[]string{"CREATE STORAGE CREDENTIAL on METASTORE "}, func(ctx X, _ G, c C) error {
			return c.Catalog.CreateStorageCredential(ctx, "more", dummyKeys, catalog.Change{})
		}},
		"Catalog.StorageCredential":  {onKeys("READ FILES"), func(ctx X, _ G, c C) error { return only(c.Catalog.StorageCredential(ctx, "keys")) }},
		"Catalog.StorageCredentials": {onKeys("READ FILES"), func(ctx X, _ G, c C) error { return listed(c.Catalog.StorageCredentials(ctx)) }},
		"Catalog.AlterStorageCredential": {onKeys("MANAGE"), func(ctx X, _ G, c C) error {
			return c.Catalog.AlterStorageCredential(ctx, "keys", &dummyKeys, catalog.Change{})
		}},
		"Catalog.DropStorageCredential": {onKeys("MANAGE"), func(ctx X, _ G, c C) error { return c.Catalog.DropStorageCredential(ctx, "keys", false) }},
		"Vending.VendTable": {append(onT("SELECT", "MODIFY"), "EXTERNAL USE SCHEMA on SCHEMA main.default"), func(ctx X, g G, c C) error {
			return only(c.Vending.VendTable(ctx, g.entry("t").ID, vending.ReadWriteTable))
		}},
		"Vending.VendPath": {[]string{onFiles("READ FILES"), onFiles("WRITE FILES"), onFiles("EXTERNAL USE LOCATION")}, func(ctx X, g G, c C) error {
			return only(c.Vending.VendPath(ctx, g.files.Join("new"), vending.ReadWritePath))
		}},

		"RequireAdmin":     {admin, func(ctx X, _ G, c C) error { return c.RequireAdmin(ctx, "anything") }},
		"Recovery.Backup":  {admin, func(ctx X, _ G, c C) error { return c.Recovery.Backup(ctx, func(io.Reader) error { return nil }) }},
		"Cleaner.Maintain": {admin, func(ctx X, _ G, c C) error { return only(c.Cleaner.Maintain(ctx, false)) }},
		"Recovery.Recover": {admin, func(ctx X, _ G, c C) error { return only(c.Recovery.Recover(ctx, nil, true)) }},
		"Tables.PlanPurge": {admin, func(ctx X, _ G, c C) error { return only(c.Tables.PlanPurge(ctx)) }},
		"Tables.Purge":     {admin, func(ctx X, g G, c C) error { return c.Tables.Purge(ctx, tables.Purge{Table: g.entry("t")}) }},
		"CreatePrincipal":  {admin, func(ctx X, _ G, c C) error { return c.CreatePrincipal(ctx, metastore.Group, "g") }},
		"DropPrincipal":    {admin, func(ctx X, _ G, c C) error { return c.DropPrincipal(ctx, metastore.User, "ana") }},
		"AlterGroup":       {admin, func(ctx X, _ G, c C) error { return c.AlterGroup(ctx, metastore.Admins, []string{"ana"}, nil) }},
		"CreateToken":      {admin, func(ctx X, _ G, c C) error { return last(c.CreateToken(ctx, access.NewToken{Principal: "ana"})) }},
		"Tokens": {admin, func(ctx X, g G, c C) error {
			require.NoError(g, last(g.admin.CreateToken(ctx, access.NewToken{Principal: "bo"})))
			tokens, err := c.Tokens(ctx)
			return listed(tokens[1:], err)
		}},
		"RevokeToken": {admin, func(ctx X, g G, c C) error {
			_, token, _ := g.admin.CreateToken(ctx, access.NewToken{Principal: "bo"})
			if err := c.RevokeToken(ctx, token.ID); !errors.Is(err, access.ErrTokenNotFound) {
				return err
			}
			return errHidden
		}},
	}
}

// methods lists those of a caller, and with the name of its field those of each service.
func methods() (names []string) {
	for field := range reflect.TypeFor[lake.Caller]().Fields() {
		if !field.IsExported() {
			continue
		}
		for method := range field.Type.Methods() {
			names = append(names, strings.TrimPrefix(field.Name+"."+method.Name, "Caller."))
		}
	}
	return names
}

func TestEveryMethodOfEveryServiceIsCovered(t *testing.T) {
	covered := slices.Concat(unprivileged, steps)
	for name := range allOperations() {
		method, _, _ := strings.Cut(name, "/")
		covered = append(covered, method)
	}
	for _, method := range methods() {
		if !slices.Contains(covered, method) {
			t.Errorf("add %s to operations, with the privileges that it needs", method)
		}
	}
	require.Subset(t, methods(), covered)
}

func TestNoInterfaceCallsAStep(t *testing.T) {
	// Services also show each other their parts, which check nothing.
	forbidden := []string{`Unchecked`, `\.Home\.(Admin|Remote|Maintainer|Meta|Store)`, `\.(Converter|Recorder)`}
	for _, step := range steps {
		if !strings.Contains(step, ".") {
			step = "aller." + step
		}
		forbidden = append(forbidden, regexp.QuoteMeta(step))
	}
	use := regexp.MustCompile(`(` + strings.Join(forbidden, "|") + `)\b`)
	for _, dir := range []string{"../interfaces", "../sql"} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, step := range use.FindAll(source, -1) {
				t.Errorf("%s uses %s, which may not check privileges", path, step)
			}
			return err
		}))
	}
}

func TestATableThatWasOpenedForReadingTakesNoCommit(t *testing.T) {
	g := newGoverned(t)
	table, err := g.admin.Tables.Inspect(t.Context(), named("t"))
	require.NoError(t, err)
	_, err = table.CommitDefinition(t.Context(), delta.Transaction{Metadata: &table.Snapshot.Metadata})
	require.ErrorContains(t, err, "opened for reading")
	_, err = table.CommitRows(t.Context(), table.Snapshot, &write.Writer{})
	require.ErrorContains(t, err, "opened for reading")
}

func TestOperationsNeedEachOfTheirPrivileges(t *testing.T) {
	for name, op := range allOperations() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGoverned(t)
			if prepare := preparations[name]; prepare != nil {
				prepare(g)
			}
			set := func(grant string, held bool) {
				switch {
				case grant == adminship && held:
					require.NoError(t, g.admin.AlterGroup(t.Context(), metastore.Admins, []string{"ana"}, nil))
				case grant == adminship:
					require.NoError(t, g.admin.AlterGroup(t.Context(), metastore.Admins, nil, []string{"ana"}))
				case held:
					g.grant(grant)
				default:
					g.revoke(grant)
				}
			}
			for _, grant := range op.needs {
				set(grant, true)
			}
			denials := 0
			for _, grant := range op.needs {
				set(grant, false)
				if err := op.call(t.Context(), g, g.ana); !errors.Is(err, errHidden) {
					require.ErrorIs(t, err, access.ErrDenied, "without %s", grant)
					denials++
				}
				set(grant, true)
			}
			require.NoError(t, op.call(t.Context(), g, g.ana))
			audited := slices.DeleteFunc(g.audit(), func(e metastore.AuditEvent) bool { return e.Status != 403 || e.Principal != "ana" })
			require.GreaterOrEqual(t, len(audited), denials)
		})
	}
}
