package sql

import (
	"context"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
)

type (
	volumeColumns struct {
		Catalog string `column:"volume_catalog"`
		Schema  string `column:"volume_schema"`
		Name    string `column:"volume_name"`
	}
	volumesRow struct {
		volumeColumns
		Type     metastore.TableType `column:"volume_type"`
		Owner    string              `column:"volume_owner"`
		Location string              `column:"storage_location"`
		historyColumns
	}
	volumePrivilegesRow struct {
		volumeColumns
		privilegeColumns
	}
	volumeTagsRow struct {
		Catalog string `column:"catalog_name"`
		Schema  string `column:"schema_name"`
		Volume  string `column:"volume_name"`
		tagColumns
	}
)

func (s survey) volumeEntries(ctx context.Context) ([]metastore.Volume, error) {
	return s.caller.Catalog.Volumes(ctx, access.NamespaceName{Catalog: s.catalog})
}

func (s survey) volumes(ctx context.Context) ([]volumesRow, error) {
	found, err := s.volumeEntries(ctx)
	return slice.Map(found, func(v metastore.Volume) volumesRow {
		return volumesRow{volumeColumns{v.Catalog, v.Schema, v.Name}, v.Type, v.Owner, v.Location.String(), historyOf(v.Securable)}
	}), err
}

func (s survey) volumePrivileges(ctx context.Context) ([]volumePrivilegesRow, error) {
	return privilegeRows(ctx, s, s.volumeEntries, func(v metastore.Volume, p privilegeColumns) volumePrivilegesRow {
		return volumePrivilegesRow{volumeColumns{v.Catalog, v.Schema, v.Name}, p}
	})
}

func (s survey) volumeTags(ctx context.Context) ([]volumeTagsRow, error) {
	return tagRows(ctx, s, s.volumeEntries, func(v metastore.Volume, tag tagColumns) volumeTagsRow {
		return volumeTagsRow{v.Catalog, v.Schema, v.Name, tag}
	})
}
