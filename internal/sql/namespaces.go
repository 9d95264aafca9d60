package sql

import (
	"context"
	"errors"

	"tarn/internal/core/catalog"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// ignoring returns no error in place of one of the classes, as IF EXISTS and IF NOT
// EXISTS ask.
func ignoring(asked bool, err error, classes ...error) error {
	for _, class := range classes {
		if asked && errors.Is(err, class) {
			return nil
		}
	}
	return err
}

func (x *execution) findNamespace(ctx context.Context, object syntax.Object, name syntax.Name) (metastore.Namespace, error) {
	full, err := x.namespaceName(object, name)
	if err != nil {
		return metastore.Namespace{}, err
	}
	return x.caller.Catalog.Namespace(ctx, full)
}

func (x *execution) use(ctx context.Context, s *syntax.Use) error {
	n, err := x.findNamespace(ctx, s.Object, s.Name)
	switch {
	case err != nil:
	case n.IsCatalog():
		x.namespace = bind.Namespace{Catalog: n.Name, Schema: metastore.DefaultSchema}
	default:
		x.namespace = bind.Namespace{Catalog: n.Parent, Schema: n.Name}
	}
	return err
}

func (x *execution) createNamespace(ctx context.Context, s *syntax.CreateNamespace) error {
	name, err := x.namespaceName(s.Object, s.Name)
	if err != nil {
		return err
	}
	root, err := storage.ParseOptional(s.ManagedLocation)
	if err != nil {
		return err
	}
	settings := catalog.Change{Comment: &s.Comment, Location: root, Retention: s.RetainDropped, Properties: catalog.Edits{Set: propertyMap(s.Properties)}}
	return ignoring(s.IfNotExists, x.caller.Catalog.CreateNamespace(ctx, name, settings), metastore.ErrCatalogExists, metastore.ErrSchemaExists)
}

func (x *execution) createLocation(ctx context.Context, s *syntax.CreateLocation) error {
	name, err := simpleName(s.Name)
	if err != nil {
		return err
	}
	at, err := storage.Parse(s.URL)
	if err != nil {
		return err
	}
	err = x.caller.Catalog.CreateExternalLocation(ctx, name, catalog.Change{Comment: &s.Comment, Location: at, Credential: &s.Credential})
	return ignoring(s.IfNotExists, err, metastore.ErrLocationExists)
}
