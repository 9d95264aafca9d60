package lake_test

import (
	"context"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/features/sharing"
	"tarn/internal/ground/metastore"
	"tarn/internal/lake"
)

func init() {
	type (
		C = *lake.Caller
		G = *governed
		X = context.Context
	)
	const share, recipient = metastore.ShareKind, metastore.RecipientKind
	t, admin := named("t").Name, []string{adminship}
	// shared runs a call while the admin's share s holds t, and is granted to r.
	shared := func(call func(X, C) error) func(X, G, C) error {
		return func(ctx X, g G, c C) error {
			if g.admin.Sharing.Create(ctx, share, "s", "") == nil {
				require.NoError(g, g.admin.Sharing.Create(ctx, recipient, "r", ""))
				require.NoError(g, g.admin.Sharing.ShareTable(ctx, "s", sharing.TableOptions{Table: t}))
				require.NoError(g, g.admin.Sharing.GrantShare(ctx, "s", "r"))
			}
			return call(ctx, c)
		}
	}
	maps.Copy(featureOperations, map[string]operation{
		"Sharing.Create/share": {[]string{"CREATE SHARE on METASTORE "}, func(ctx X, _ G, c C) error {
			return c.Sharing.Create(ctx, share, "s", "")
		}},
		"Sharing.Create/recipient": {[]string{"CREATE RECIPIENT on METASTORE "}, func(ctx X, _ G, c C) error {
			return c.Sharing.Create(ctx, recipient, "r", "")
		}},
		"Sharing.Alter": {admin, shared(func(ctx X, c C) error {
			return c.Sharing.Alter(ctx, share, "s", catalog.Change{Comment: new("x")})
		})},
		"Sharing.Drop":         {admin, shared(func(ctx X, c C) error { return c.Sharing.Drop(ctx, recipient, "r") })},
		"Sharing.List":         {admin, shared(func(ctx X, c C) error { return listed(c.Sharing.List(ctx, share)) })},
		"Sharing.Describe":     {admin, shared(func(ctx X, c C) error { return only(c.Sharing.Describe(ctx, share, "s")) })},
		"Sharing.UnshareTable": {admin, shared(func(ctx X, c C) error { return c.Sharing.UnshareTable(ctx, "s", "default.t", t) })},
		"Sharing.GrantShare":   {admin, shared(func(ctx X, c C) error { return c.Sharing.GrantShare(ctx, "s", "r") })},
		"Sharing.RevokeShare":  {admin, shared(func(ctx X, c C) error { return c.Sharing.RevokeShare(ctx, "s", "r") })},
		"Sharing.CreateProfile": {admin, shared(func(ctx X, c C) error {
			return last(c.Sharing.CreateProfile(ctx, sharing.NewProfile{Recipient: "r"}))
		})},
		"Sharing.ShareTable": {admin, shared(func(ctx X, c C) error {
			return c.Sharing.ShareTable(ctx, "s", sharing.TableOptions{Table: t, Exists: true})
		})},
		"Sharing.ShareTable/owner": {onT("SELECT"), func(ctx X, g G, c C) error {
			if g.admin.Sharing.Create(ctx, share, "s", "") == nil {
				require.NoError(g, g.admin.Sharing.Alter(ctx, share, "s", catalog.Change{Owner: new("ana")}))
			}
			return c.Sharing.ShareTable(ctx, "s", sharing.TableOptions{Table: t})
		}},
		"Sharing.SharesOf": {onT("MANAGE"), func(ctx X, g G, c C) error {
			return shared(func(ctx X, c C) error { return listed(c.Sharing.SharesOf(ctx, g.entry("t").ID)) })(ctx, g, c)
		}},
		"Ingest.Target": {onT("MODIFY"), func(ctx X, _ G, c C) error { return only(c.Ingest.Target(ctx, t)) }},
	})
}

func TestIngestChecksItsCallerAtEachCommit(t *testing.T) {
	g := newGoverned(t)
	g.grant(onT("MODIFY", "SELECT")...)
	target, err := g.ana.Ingest.Target(t.Context(), named("t").Name)
	require.NoError(t, err)
	open := func() error { return target.Open(t.Context(), nil, func(tables.Table) error { return nil }) }
	require.NoError(t, g.admin.Catalog.RenameTable(t.Context(), named("t"), named("u").Name))
	require.NoError(t, open())
	g.revoke("MODIFY on TABLE main.default.u")
	require.ErrorIs(t, open(), access.ErrDenied)
}
