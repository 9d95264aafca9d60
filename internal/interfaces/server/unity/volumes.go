package unity

import (
	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/interfaces/server/rest"
)

type volumeInfo struct {
	securable
	ID       string              `json:"volume_id"`
	FullName string              `json:"full_name"`
	Catalog  string              `json:"catalog_name"`
	Schema   string              `json:"schema_name"`
	Type     metastore.TableType `json:"volume_type"`
	Location string              `json:"storage_location"`
}

func describeVolume(v metastore.Volume) volumeInfo {
	return volumeInfo{securableOf(v.Securable), v.ID, v.FullName().String(), v.Catalog, v.Schema, v.Type, rest.URLOf(v.Location.Location)}
}

type volumeRequest struct {
	edit
	Catalog  string              `json:"catalog_name"`
	Schema   string              `json:"schema_name"`
	Type     metastore.TableType `json:"volume_type"`
	Location string              `json:"storage_location"`
}

func onVolume(handle func(rest.Call, metastore.TableName) (any, error)) rest.Handler {
	return func(c rest.Call) (any, error) {
		parts, err := split(c.PathValue("name"), "catalog.schema.volume")
		if err != nil {
			return nil, err
		}
		return handle(c, metastore.TableName{Catalog: parts[0], Schema: parts[1], Table: parts[2]})
	}
}

func listVolumes(c rest.Call) (any, error) {
	in := access.NamespaceName{Catalog: c.URL.Query().Get("catalog_name"), Schema: c.URL.Query().Get("schema_name")}
	if in.Catalog == "" || in.Schema == "" {
		return nil, fault.ErrInvalid.New("the request names no schema; give catalog_name and schema_name")
	}
	found, err := c.Caller.Catalog.Volumes(c.Context(), in)
	if err != nil {
		return nil, err
	}
	return list(c, "volumes", found, func(v metastore.Volume) string { return v.Name }, describeVolume)
}

func getVolume(c rest.Call, name metastore.TableName) (any, error) {
	v, err := c.Caller.Catalog.Volume(c.Context(), name)
	return describeVolume(v), err
}

func createVolume(c rest.Call, r volumeRequest) (any, error) {
	isManaged, isExternal := r.Type == metastore.Managed && r.Location == "", r.Type == metastore.External && r.Location != ""
	if !isManaged && !isExternal {
		return nil, fault.ErrInvalid.New("give the volume_type MANAGED with no storage_location, or EXTERNAL with one")
	}
	name := metastore.TableName{Catalog: r.Catalog, Schema: r.Schema, Table: r.Name}
	settings, err := r.creation(r.Location)
	if err == nil {
		err = c.Caller.Catalog.CreateVolume(c.Context(), name, settings)
	}
	if err != nil {
		return nil, err
	}
	return getVolume(c, name)
}

func updateVolume(c rest.Call, name metastore.TableName) (any, error) {
	var r edit
	if err := c.Decode(&r, rest.MaxBody); err != nil {
		return nil, err
	}
	change, err := r.update("")
	if err == nil {
		err = c.Caller.Catalog.AlterVolume(c.Context(), name, change)
	}
	if err != nil {
		return nil, err
	}
	name.Table = r.nameAfter(name.Table)
	return getVolume(c, name)
}

func dropVolume(c rest.Call, name metastore.TableName) (any, error) {
	return nil, c.Caller.Catalog.DropVolume(c.Context(), name)
}

func vendForVolume(c rest.Call, r vendRequest) (any, error) {
	vended, err := c.Caller.Vending.VendVolume(c.Context(), r.VolumeID, r.Operation)
	return describeVended(vended), err
}
