package lake_test

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/features/vending"
	"tarn/internal/features/volumes"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/lake"
)

func init() {
	type (
		C = *lake.Caller
		G = *governed
		X = context.Context
	)
	v := named("v").Name
	file, dir := volumes.Path{Volume: v, Key: "a"}, volumes.Path{Volume: v, Key: "d"}
	onV := func(privileges ...string) []string {
		return inSchema(slice.Map(privileges, func(p string) string { return p + " on VOLUME main.default.v" })...)
	}
	reads, writes, create := onV("READ VOLUME"), onV("READ VOLUME", "WRITE VOLUME"), "CREATE VOLUME on SCHEMA main.default"
	for name, o := range map[string]operation{
		"Catalog.CreateVolume": {inSchema(create), func(ctx X, _ G, c C) error { return c.Catalog.CreateVolume(ctx, named("w").Name, catalog.Change{}) }},
		"Catalog.CreateVolume/external": {inSchema(create, onFiles("CREATE EXTERNAL VOLUME")), func(ctx X, g G, c C) error {
			return c.Catalog.CreateVolume(ctx, named("w").Name, catalog.Change{Location: g.files.Join("w")})
		}},
		"Catalog.Volume":      {reads, func(ctx X, _ G, c C) error { return only(c.Catalog.Volume(ctx, v)) }},
		"Catalog.Volumes":     {reads, func(ctx X, _ G, c C) error { return listed(c.Catalog.Volumes(ctx, access.NamespaceName{})) }},
		"Catalog.AlterVolume": {onV("MANAGE"), func(ctx X, _ G, c C) error { return c.Catalog.AlterVolume(ctx, v, catalog.Change{Owner: new("ana")}) }},
		"Catalog.DropVolume":  {onV("MANAGE"), func(ctx X, _ G, c C) error { return c.Catalog.DropVolume(ctx, v) }},
		"Catalog.UndropVolume": {append(onV("MANAGE"), create), func(ctx X, g G, c C) error {
			require.NoError(g, g.admin.Catalog.DropVolume(ctx, v))
			err := c.Catalog.UndropVolume(ctx, v)
			if err != nil {
				require.NoError(g, g.admin.Catalog.UndropVolume(ctx, v))
			}
			if errors.Is(err, metastore.ErrVolumeNotFound) {
				return errHidden
			}
			return err
		}},
		"Volumes.Locate":          {reads, func(ctx X, _ G, c C) error { return only(c.Volumes.Locate(ctx, file)) }},
		"Volumes.Open":            {reads, func(ctx X, _ G, c C) error { return only(c.Volumes.Open(ctx, file)) }},
		"Volumes.List":            {reads, func(ctx X, _ G, c C) error { return only(c.Volumes.List(ctx, volumes.Path{Volume: v})) }},
		"Volumes.Authorize":       {writes, func(ctx X, _ G, c C) error { return c.Volumes.Authorize(ctx, file, true) }},
		"Volumes.Put":             {writes, func(ctx X, _ G, c C) error { return c.Volumes.Put(ctx, file, strings.NewReader(""), 0, true) }},
		"Volumes.Delete":          {writes, func(ctx X, _ G, c C) error { return c.Volumes.Delete(ctx, file) }},
		"Volumes.MakeDirectory":   {writes, func(ctx X, _ G, c C) error { return c.Volumes.MakeDirectory(ctx, dir) }},
		"Volumes.DeleteDirectory": {writes, func(ctx X, _ G, c C) error { return c.Volumes.DeleteDirectory(ctx, dir) }},
		"Volumes.ListLocation": {[]string{onFiles("READ FILES")}, func(ctx X, g G, c C) error {
			return fault.Ignore(only(c.Volumes.ListLocation(ctx, g.files)), storage.ErrNotFound)
		}},
		"Volumes.Purge": {[]string{adminship}, func(ctx X, _ G, c C) error { return only(c.Volumes.Purge(ctx, nil, true)) }},
		"Vending.VendVolume": {append(slices.Clone(writes), "EXTERNAL USE SCHEMA on SCHEMA main.default"), func(ctx X, g G, c C) error {
			volume, err := g.admin.Catalog.Volume(ctx, v)
			require.NoError(g, err)
			return only(c.Vending.VendVolume(ctx, volume.ID, vending.WriteVolume))
		}},
	} {
		featureOperations[name] = o
		preparations[name] = func(g G) {
			require.NoError(g, g.admin.Catalog.CreateVolume(g.Context(), v, catalog.Change{}))
			require.NoError(g, g.admin.Volumes.Put(g.Context(), file, strings.NewReader("a"), 1, false))
		}
	}
}
