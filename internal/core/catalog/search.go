package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
)

// searchTerms splits a search such as ord or sales.ord at its last period.
func searchTerms(text string) (place, name string) {
	text = strings.ToLower(strings.TrimSpace(text))
	period := strings.LastIndex(text, ".")
	return text[:max(period, 0)], text[period+1:]
}

// NarrowSearch returns the schemas whose full names contain a search's place, and its name.
func NarrowSearch(tx *access.Tx, text string) (schemas []metastore.Namespace, name string) {
	schemas, err := tx.Unchecked.AllSchemas()
	tx.FailIf(err)
	place, name := searchTerms(text)
	return slices.DeleteFunc(schemas, func(s metastore.Namespace) bool { return !strings.Contains(s.FullName(), place) }), name
}

// Found is the objects that match a search.
type Found struct {
	Namespaces []metastore.Namespace
	Tables     []metastore.Table
}

// Search finds up to limit catalogs and schemas, and as many tables, that the caller
// sees and whose names contain a text. Tables with the shortest names come first.
func (s *Service) Search(ctx context.Context, text string, limit int) (Found, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On("search"), func(tx *access.Tx) (Found, error) {
		schemas, name := NarrowSearch(tx, text)
		tables := access.Gather(tx, schemas, func(scope metastore.Scope) ([]metastore.Table, error) {
			return tx.Unchecked.SearchTables(scope, name, limit)
		})
		slices.SortFunc(tables, func(a, b metastore.Table) int {
			return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.FullName().String(), b.FullName().String()))
		})
		catalogs, err := tx.Unchecked.Catalogs()
		whole := strings.ToLower(strings.TrimSpace(text))
		namespaces := access.Visible(tx, slices.DeleteFunc(slices.Concat(catalogs, schemas), func(n metastore.Namespace) bool {
			return !strings.Contains(n.Name, name) || !strings.Contains(n.FullName(), whole)
		}))
		return Found{namespaces[:min(limit, len(namespaces))], tables[:min(limit, len(tables))]}, err
	})
}

// SearchDropped finds up to limit tables that the caller could undrop, by a text as
// in Search, newest drop first.
func (s *Service) SearchDropped(ctx context.Context, text string, limit int) ([]metastore.Table, error) {
	place, name := searchTerms(text)
	return access.ReadAudited(ctx, s.Caller, audit.On("listDroppedTables"), func(tx *access.Tx) (found []metastore.Table, _ error) {
		tables, err := tx.Unchecked.AllDroppedTables(name)
		for _, t := range tables {
			if len(found) < limit && strings.Contains(t.Catalog+"."+t.Schema, place) && tx.HoldsManage(t.Object()) {
				found = append(found, t)
			}
		}
		return found, err
	})
}

// Manages reports whether the caller may grant on an object, convert it and drop it.
func (s *Service) Manages(ctx context.Context, name access.ObjectName) (bool, error) {
	return access.ReadAudited(ctx, s.Caller, name.Action("getEffectivePermissions"), func(tx *access.Tx) (bool, error) {
		o, err := tx.Object(name)
		return err == nil && tx.Allows(o, metastore.Manage), err
	})
}

// UndropWindow returns for how long a table could be undropped, if it were dropped now.
func (s *Service) UndropWindow(ctx context.Context, ref access.Ref) (time.Duration, error) {
	return access.ReadAudited(ctx, s.Caller, ref.Action("getUndropWindow"), func(tx *access.Tx) (time.Duration, error) {
		entry, err := tx.RegisteredTable(ref, metastore.Manage)
		if err != nil {
			return 0, err
		}
		return tx.Unchecked.Retention(entry.SchemaID)
	})
}
