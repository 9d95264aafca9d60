package catalog

import (
	"cmp"
	"context"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
)

func onVolume(operation string, name metastore.TableName) audit.Action {
	return audit.On(operation, "full_name_arg", name.String())
}

// Volume finds a volume.
func (s *Service) Volume(ctx context.Context, name metastore.TableName) (metastore.Volume, error) {
	return access.ReadAudited(ctx, s.Caller, onVolume("getVolume", name), func(tx *access.Tx) (metastore.Volume, error) { return tx.Volume(name) })
}

// Volumes lists the volumes of a schema, of a catalog, or with no name of all.
func (s *Service) Volumes(ctx context.Context, in access.NamespaceName) ([]metastore.Volume, error) {
	return listInSchemas(ctx, s, "listVolumes", in, (*metastore.Tx).Volumes)
}

// CreateVolume creates an external volume at settings.Location or, with none, a managed one.
func (s *Service) CreateVolume(ctx context.Context, name metastore.TableName, settings Change) error {
	var schema metastore.Namespace
	allow := func(tx *access.Tx) (err error) {
		if schema, err = schemaForVolume(tx, name); err != nil || settings.Location.IsZero() {
			return err
		}
		return tx.RequireLocation(settings.Location, metastore.CreateExternalVolume)
	}
	return s.ChangeAt(ctx, settings.AddTo(onVolume("createVolume", name)), settings.Location, allow, func(tx *access.Tx) (err error) {
		v := metastore.Volume{Securable: tx.NewSecurable(name.Table), SchemaID: schema.ID, Catalog: schema.Parent, Schema: schema.Name}
		v.Type, v.Location.Location = metastore.External, settings.Location
		if settings.Location.IsZero() {
			v.Type = metastore.Managed
			if v.Location.Location, err = tx.Unchecked.NewVolumeLocation(schema.ID, v.ID); err != nil {
				return err
			}
		}
		return saveVolume(tx, v, settings)
	})
}

func schemaForVolume(tx *access.Tx, name metastore.TableName) (metastore.Namespace, error) {
	if name.Schema == "" {
		return metastore.Namespace{}, metastore.ErrInvalidName.New("the name %s has no schema; give catalog.schema.volume", name)
	}
	schema, err := tx.Namespace(access.NamespaceName{Catalog: name.Catalog, Schema: name.Schema}, metastore.CreateVolume)
	return schema, cmp.Or(err, access.RefuseForeignNamespace(schema))
}

// AlterVolume changes a volume's name within its schema, its owner, comment or tags.
func (s *Service) AlterVolume(ctx context.Context, name metastore.TableName, change Change) error {
	return s.Caller.Change(ctx, change.AddTo(onVolume("updateVolume", name)), func(tx *access.Tx) error {
		v, err := tx.Volume(name)
		if err != nil {
			return err
		}
		return saveVolume(tx, v, change)
	})
}

func saveVolume(tx *access.Tx, v metastore.Volume, change Change) error {
	if err := ApplyChange(tx, v.Object(), &v.Securable, change); err != nil {
		return err
	}
	return tx.Unchecked.SaveVolume(v)
}

// DropVolume deletes no file. A managed volume can be undropped until its schema's retention ends.
func (s *Service) DropVolume(ctx context.Context, name metastore.TableName) error {
	return s.Caller.Change(ctx, onVolume("deleteVolume", name), func(tx *access.Tx) error {
		v, err := tx.Volume(name, metastore.Manage)
		if err != nil {
			return err
		}
		return dropVolume(tx.Unchecked, v)
	})
}

func dropVolume(tx *metastore.Tx, v metastore.Volume) error {
	if v.Type == metastore.External {
		return tx.DeleteVolume(v)
	}
	retention, err := tx.Retention(v.SchemaID)
	if err != nil {
		return err
	}
	v.DroppedAt = tx.Now()
	v.PurgeAt = v.DroppedAt.Add(retention)
	return tx.SaveVolume(v)
}

func dropVolumesIn(tx *metastore.Tx, n metastore.Namespace, cascade bool) error {
	volumes, err := tx.Volumes(n.ID)
	for _, v := range volumes {
		if !cascade {
			return errNotEmpty(n, v.Object())
		}
		if err := dropVolume(tx, v); err != nil {
			return err
		}
	}
	return err
}

// UndropVolume brings back the managed volume that was last dropped under a name.
func (s *Service) UndropVolume(ctx context.Context, name metastore.TableName) error {
	return s.Caller.Change(ctx, onVolume("undropVolume", name), func(tx *access.Tx) error {
		schema, err := schemaForVolume(tx, name)
		if err != nil {
			return err
		}
		dropped, err := tx.Unchecked.DroppedVolumes(name)
		i := slices.IndexFunc(dropped, func(v metastore.Volume) bool { return tx.HoldsManage(v.Object()) })
		if i < 0 {
			return cmp.Or(err, metastore.ErrVolumeNotFound.New("you can bring back no volume %s, as none was dropped or its retention has ended; an external one can be created again", name))
		}
		v := dropped[i]
		v.SchemaID, v.DroppedAt, v.PurgeAt = schema.ID, 0, 0
		return tx.Unchecked.SaveVolume(v)
	})
}
