package sql

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"

	"tarn/internal/core/catalog"
	"tarn/internal/features/volumes"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

func (x *execution) createVolume(ctx context.Context, s *syntax.CreateVolume) error {
	name, err := tableName(s.Name, x.namespace)
	if err != nil {
		return err
	}
	at, err := parseStorage(s.Location)
	if err != nil {
		return err
	}
	return ignoring(s.IfNotExists, x.caller.Catalog.CreateVolume(ctx, name, catalog.Change{Location: at, Comment: &s.Comment}), metastore.ErrVolumeExists)
}

// parseStorage reads the place of a table or volume, which may be empty. It refuses a path in
// a volume, which would otherwise pass for one on the server's disk.
func parseStorage(text string) (storage.Location, error) {
	if volumes.IsPath(text) {
		return storage.Location{}, metastore.ErrOverlap.New("%.300s is in a volume, which holds only plain files; choose another location or, for the directory /Volumes on disk, write file:///Volumes/...", text)
	}
	return storage.ParseOptional(text)
}

// locate reads the path of some files to read, which may be in a volume.
func locate(ctx context.Context, reader *lake.Caller, text string) (storage.Location, error) {
	if !volumes.IsPath(text) {
		return storage.Parse(text)
	}
	p, err := volumes.ParsePath(text)
	if err != nil {
		return storage.Location{}, err
	}
	return reader.Volumes.Locate(ctx, p)
}

func (x *execution) alterVolume(ctx context.Context, s *syntax.Alter) error {
	name, err := tableName(s.Name, x.namespace)
	if err != nil {
		return err
	}
	action := s.Action
	if rename, ok := action.(*syntax.Rename); ok {
		to, err := tableName(rename.To, bind.Namespace{Catalog: name.Catalog, Schema: name.Schema})
		if err != nil || !strings.EqualFold(to.Catalog, name.Catalog) || !strings.EqualFold(to.Schema, name.Schema) {
			return cmp.Or(err, unsupportedBut(rename, "moving a volume to another schema", "create one there, and copy the files"))
		}
		action = &syntax.Rename{To: syntax.Name{Parts: []string{to.Table}}}
	}
	change, err := changeOf(action)
	if err != nil {
		return err
	}
	return x.caller.Catalog.AlterVolume(ctx, name, change)
}

// onVolume runs an operation that takes only a volume's name.
func (x *execution) onVolume(ctx context.Context, volume syntax.Name, do func(context.Context, metastore.TableName) error) error {
	name, err := tableName(volume, x.namespace)
	if err != nil {
		return err
	}
	return do(ctx, name)
}

func (x *execution) showVolumes(ctx context.Context, s *syntax.Show, like *regexp.Regexp) (Result, error) {
	type row struct {
		Schema string `column:"database"`
		Name   string `column:"volume_name"`
	}
	in, err := x.namespaceName(syntax.SchemaObject, s.In)
	if err != nil {
		return Result{}, err
	}
	found, err := x.caller.Catalog.Volumes(ctx, in)
	return listing(found, like, func(v metastore.Volume) (string, row) { return v.Name, row{v.Schema, v.Name} }), err
}

func (x *execution) describeVolume(ctx context.Context, s *syntax.Describe) (Result, error) {
	type row struct {
		Name     string              `column:"name"`
		Catalog  string              `column:"catalog"`
		Schema   string              `column:"database"`
		Owner    string              `column:"owner"`
		Location string              `column:"storage_location"`
		Type     metastore.TableType `column:"volume_type"`
		Comment  *string             `column:"comment"`
	}
	name, err := tableName(s.Name, x.namespace)
	if err != nil {
		return Result{}, err
	}
	v, err := x.caller.Catalog.Volume(ctx, name)
	return Tabulate([]row{{v.Name, v.Catalog, v.Schema, v.Owner, v.Location.String(), v.Type, OrNull(v.Comment)}}), err
}

func (x *execution) listFiles(ctx context.Context, s *syntax.List) (Result, error) {
	type row struct {
		Path     string `column:"path"`
		Name     string `column:"name"`
		Size     int64  `column:"size"`
		Modified *int64 `column:"modification_time"`
	}
	entries, err := x.entriesAt(ctx, s.Path)
	if s.Limit != nil {
		entries = entries[:min(*s.Limit, int64(len(entries)))]
	}
	dir := strings.TrimSuffix(s.Path, "/") + "/"
	return Tabulate(slice.Map(entries, func(e volumes.Entry) row {
		if e.IsDirectory {
			return row{Path: dir + e.Name + "/", Name: e.Name + "/"}
		}
		return row{dir + e.Name, e.Name, e.Size, new(e.Modified.UnixMilli())}
	})), err
}

func (x *execution) entriesAt(ctx context.Context, text string) ([]volumes.Entry, error) {
	if volumes.IsPath(text) {
		p, err := volumes.ParsePath(text)
		if err != nil {
			return nil, err
		}
		return x.caller.Volumes.List(ctx, p)
	}
	dir, err := storage.Parse(text)
	if err != nil {
		return nil, err
	}
	return x.caller.Volumes.ListLocation(ctx, dir)
}

// Transfer is the move of one file between a driver and a volume.
type Transfer struct {
	// Method is that of the driver's HTTP request.
	Method    string
	Path      volumes.Path
	Overwrite bool
}

// transfer tells a driver which request to make. The server never touches the local file.
func (x *execution) transfer(ctx context.Context, s *syntax.Transfer) (Result, error) {
	type row struct {
		Operation string `column:"operation"`
		URL       string `column:"presignedUrl"`
		Headers   string `column:"headers"`
		LocalFile string `column:"localFile"`
	}
	if x.Link == nil {
		return Result{}, unsupportedBut(s, s.Operation+" without a driver", "run it through one of Databricks' SQL drivers, or use the Files API")
	}
	p, err := volumes.ParsePath(s.Path)
	if err == nil {
		err = x.caller.Volumes.Authorize(ctx, p, s.Operation != "GET")
	}
	if err != nil {
		return Result{}, err
	}
	method := map[string]string{"PUT": http.MethodPut, "GET": http.MethodGet, "REMOVE": http.MethodDelete}[s.Operation]
	told := Tabulate([]row{{s.Operation, x.Link(Transfer{method, p, s.Overwrite}), "{}", s.LocalFile}})
	told.Transfers = true
	return told, nil
}
