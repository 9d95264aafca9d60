// Package catalog holds the operations on what the metastore names: catalogs, schemas, entries of
// tables, functions, locations, credentials and grants. It opens no table.
package catalog

import (
	"context"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/keyring"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Service is the catalog as one caller has it.
type Service struct {
	Caller  *access.Caller
	Home    *access.Home
	Keyring *keyring.Keyring
	// OwnStore uses the server's own credentials everywhere.
	OwnStore storage.Store

	// These features have a part in some operations.
	Federation Federation
	Migration  Migration
	Copies     Copies
}

// Federation brings foreign catalogs up to date with their own metastores.
type Federation interface {
	// SyncListing comes before a listing, which goes ahead whatever becomes of it.
	SyncListing(context.Context, SyncScope)
	// SyncIfForeign reports whether the scope's catalog is foreign, and was synced.
	SyncIfForeign(context.Context, SyncScope) (bool, error)
}

// Migration sees conversions through.
type Migration interface {
	// FinishSwitches closes the old locations of tables before a listing gives out their new ones.
	FinishSwitches(context.Context)
}

// Copies keeps the copies of tables that are in Compatibility Mode.
type Copies interface {
	// Exposure says of each table with a copy, by its id, whether that copy may show its rows.
	Exposure(*metastore.Tx) (map[string]bool, error)
	// AfterExposureChange closes or opens a table's copy.
	AfterExposureChange(ctx context.Context, tableID string) error
}

// SyncScope says what to sync: a catalog's list of schemas and, with Tables, the tables of one
// schema or of all. An empty Catalog means every foreign catalog.
type SyncScope struct {
	access.NamespaceName
	Tables bool
	// Table narrows it to one table, which is always asked for.
	Table string
	// Force asks even for what is recent.
	Force bool
}

// readSynced is access.ReadAudited for one thing that may be foreign. If it is, or is not found,
// its catalog is brought up to date first. ScopeOf says how much of the catalog that takes.
func readSynced[T any](ctx context.Context, s *Service, a audit.Action, find func(*access.Tx) (T, error), scopeOf func(found T, err error) SyncScope) (found T, err error) {
	defer func() { s.Caller.Audit(a, err) }()
	found, err = access.Read(ctx, s.Caller, find)
	scope := scopeOf(found, err)
	if scope.Catalog == "" {
		return found, err
	}
	synced, syncErr := s.Federation.SyncIfForeign(ctx, scope)
	if syncErr != nil {
		var none T
		return none, syncErr
	}
	if synced {
		return access.Read(ctx, s.Caller, find)
	}
	return found, err
}

// SyncName lets an operation find what has just appeared, by the parts of its name.
func (s *Service) SyncName(ctx context.Context, parts ...string) {
	if len(parts) > 1 && parts[0] != "" {
		s.Federation.SyncListing(ctx, SyncScope{NamespaceName: access.NamespaceName{Catalog: parts[0], Schema: parts[1]}, Tables: true})
	}
}

// listInSchemas joins what the caller sees of each schema's objects of one kind.
func listInSchemas[T interface{ Object() metastore.Object }](
	ctx context.Context, s *Service, operation string, in access.NamespaceName, list func(tx *metastore.Tx, schemaID string) ([]T, error),
) ([]T, error) {
	return access.ReadAudited(ctx, s.Caller, audit.On(operation, "catalog_name", in.Catalog, "schema_name", in.Schema), func(tx *access.Tx) (all []T, _ error) {
		schemas, err := tx.SchemasIn(in)
		for i := 0; i < len(schemas) && err == nil; i++ {
			var found []T
			found, err = list(tx.Unchecked, schemas[i].ID)
			all = append(all, access.Visible(tx, found)...)
		}
		return all, err
	})
}
