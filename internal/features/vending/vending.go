// Package vending gives other engines temporary credentials for the files of tables and paths.
package vending

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/keyring"
	"tarn/internal/core/tables"
	"tarn/internal/engine/external"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/credential"
	"tarn/internal/ground/storage/stores"
)

// Service vends credentials to one caller.
type Service struct {
	Caller  *access.Caller
	Home    *access.Home
	Tables  *tables.Service
	Keyring *keyring.Keyring
	Cache   *Cache
	// NoteClient tells predictive optimization that the caller's engine uses a table.
	NoteClient func(metastore.Table)
}

// VendStagedTable returns a temporary credential to write a table that the caller has staged.
func (s *Service) VendStagedTable(ctx context.Context, id string) (vended credential.Temporary, err error) {
	defer func() { s.Caller.Audit(vendAction(id, ReadWriteTable), err) }()
	entry, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (metastore.Table, error) { return tables.StagedTable(tx, id) })
	if err != nil {
		return vended, err
	}
	return s.vendStaged(ctx, entry, ReadWriteTable)
}

func (s *Service) vendStaged(ctx context.Context, entry metastore.Table, operation Operation) (credential.Temporary, error) {
	vended, err := s.vend(ctx, credential.Scope{Root: entry.Location.Location, Write: operation == ReadWriteTable})
	vended.Location = entry.Location.Location
	return vended, err
}

const (
	// Lifetime is short, as a credential outlives REVOKE and DROP.
	Lifetime = 30 * time.Minute
	// leastRemaining is the life that a credential must have left to be given again.
	leastRemaining = Lifetime * 2 / 3
	// switchGrace is how long after a conversion's switch a client may still hold the
	// previous location, having looked the table up just before.
	switchGrace = 10 * time.Second
)

// Operation is what a temporary credential is for, as the REST API spells it.
type Operation string

// The operations on a table, on a path and on a volume.
const (
	ReadTable       Operation = "READ"
	ReadWriteTable  Operation = "READ_WRITE"
	ReadPath        Operation = "PATH_READ"
	ReadWritePath   Operation = "PATH_READ_WRITE"
	CreateTablePath Operation = "PATH_CREATE_TABLE"
	ReadVolume      Operation = "READ_VOLUME"
	WriteVolume     Operation = "WRITE_VOLUME"
)

func vendAction(tableID string, operation Operation) audit.Action {
	return audit.On("generateTemporaryTableCredential", "table_id", tableID, "operation", string(operation))
}

// VendTable returns a temporary credential for the files of a table, where it is now.
// The table may be one that the caller has staged.
func (s *Service) VendTable(ctx context.Context, tableID string, operation Operation) (vended credential.Temporary, err error) {
	defer func() { s.Caller.Audit(vendAction(tableID, operation), err) }()
	privileges := []metastore.Privilege{metastore.ExternalUseSchema, metastore.Select}
	if operation == ReadWriteTable {
		privileges = append(privileges, metastore.Modify)
	} else if operation != ReadTable {
		return vended, fault.ErrInvalid.New("%.50q is not an operation on a table; use %s or %s", operation, ReadTable, ReadWriteTable)
	}
	seen, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (seen tables.Position, err error) {
		if seen.Entry, err = tables.StagedTable(tx, tableID); err == nil {
			return seen, nil
		}
		if seen.Entry, err = tx.TableByID(tableID, privileges...); err != nil {
			return seen, err
		}
		if seen.Entry.Type == metastore.View {
			return seen, access.ErrWrongObject.New("%s is a view, which has no files; query it with SQL", seen.Entry.FullName())
		}
		seen.Handover, err = tx.Unchecked.LastHandover(seen.Entry.ID)
		return seen, errors.Join(err, access.RefuseProtected(seen.Entry, "a credential for its files"))
	})
	if err != nil {
		return vended, err
	}
	if seen.Entry.State == metastore.Staged {
		return s.vendStaged(ctx, seen.Entry, operation)
	}
	entry, ref := seen.Entry, access.Ref{Name: seen.Entry.FullName()}
	if operation == ReadWriteTable {
		if entry, err = s.writableEntry(ctx, entry, privileges); err != nil {
			return vended, err
		}
	}
	s.HandOut(entry)
	scope := credential.Scope{Root: entry.Location.Location, Write: operation == ReadWriteTable}
	if previous := previousLocation(seen, s.Caller.Now()); !scope.Write && !previous.IsZero() {
		vended, err = s.vendAcross(ctx, scope, previous)
	} else {
		vended, err = s.vend(ctx, scope)
	}
	if err != nil {
		return vended, err
	}
	vended.Location = scope.Root
	if scope.Write {
		s.Caller.TraceWrite(ref, entry)
	} else {
		s.Caller.TraceRead(ref, entry)
	}
	return vended, nil
}

// writableEntry waits out a conversion's pause, and refuses a location that is fenced,
// or a format that Tarn does not know.
func (s *Service) writableEntry(ctx context.Context, entry metastore.Table, privileges []metastore.Privilege) (metastore.Table, error) {
	if external.IsPlain(entry.Format) {
		return entry, nil
	}
	table, err := s.Tables.OpenLatest(ctx, access.Ref{Name: entry.FullName()}, privileges...)
	switch {
	case errors.Is(err, storage.ErrNotFound) || errors.Is(err, delta.ErrNotATable):
		return entry, nil // The client is to write its first version.
	case err == nil && table.Entry.ID != entry.ID:
		err = metastore.ErrTableNotFound.New("%s has just been dropped or renamed; look it up again", entry.FullName())
	}
	return table.Entry, err
}

// previousLocation returns the location that a conversion has just moved the table from, if any.
func previousLocation(s tables.Position, now time.Time) storage.Location {
	h := s.Handover
	switched := h.FencedAt.Time().Add(time.Duration(h.PauseMillis) * time.Millisecond)
	if h.Target != s.Entry.Location || !h.State.Finishing() && now.Sub(switched) > switchGrace {
		return storage.Location{}
	}
	return h.Source.Location
}

// vendAcross covers a table's previous location too, where one credential can.
func (s *Service) vendAcross(ctx context.Context, scope credential.Scope, previous storage.Location) (credential.Temporary, error) {
	both := scope
	if scope.Root.IsLocal() {
		both.Root = previous
	} else if scope.Root.Scheme == previous.Scheme {
		both.Also = previous
	}
	if vended, err := s.vend(ctx, both); err == nil {
		return vended, nil
	}
	return s.vend(ctx, scope)
}

// VendPath returns a temporary credential for the files under a path, which may
// overlap no table and no managed storage.
func (s *Service) VendPath(ctx context.Context, at storage.Location, operation Operation) (vended credential.Temporary, err error) {
	defer func() {
		s.Caller.Audit(audit.On("generateTemporaryPathCredential", "url", at.String(), "operation", string(operation)), err)
	}()
	privileges, known := map[Operation][]metastore.Privilege{
		ReadPath:        {metastore.ReadFiles},
		ReadWritePath:   {metastore.ReadFiles, metastore.WriteFiles},
		CreateTablePath: {metastore.CreateExternalTable},
	}[operation]
	if !known {
		return vended, fault.ErrInvalid.New("%.50q is not an operation on a path; use %s, %s or %s", operation, ReadPath, ReadWritePath, CreateTablePath)
	}
	scope, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (credential.Scope, error) {
		err := tx.RequireLocation(at, append(privileges, metastore.ExternalUseLocation)...)
		if err == nil {
			err = tx.CheckFree(at, "")
		}
		return credential.Scope{Root: at, Write: operation != ReadPath}, err
	})
	if err != nil {
		return vended, err
	}
	vended, err = s.vend(ctx, scope)
	vended.Location = at
	return vended, err
}

// VendVolume returns a temporary credential for the files of a volume.
func (s *Service) VendVolume(ctx context.Context, id string, operation Operation) (vended credential.Temporary, err error) {
	defer func() {
		s.Caller.Audit(audit.On("generateTemporaryVolumeCredential", "volume_id", id, "operation", string(operation)), err)
	}()
	privileges, known := map[Operation][]metastore.Privilege{
		ReadVolume:  {metastore.ReadVolume},
		WriteVolume: {metastore.ReadVolume, metastore.WriteVolume},
	}[operation]
	if !known {
		return vended, fault.ErrInvalid.New("%.50q is not an operation on a volume; use %s or %s", operation, ReadVolume, WriteVolume)
	}
	at, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (storage.Location, error) {
		volume, found, err := tx.Unchecked.VolumeByID(id)
		if !found || volume.DroppedAt != 0 || !tx.Sees(volume.Object()) {
			return storage.Location{}, cmp.Or(err, access.ErrDenied.New("%s has no privilege on a volume with that id, or there is none; look the volume up by its name", tx.User()))
		}
		schema, err := tx.Unchecked.NamespaceByID(volume.SchemaID)
		return volume.Location.Location, cmp.Or(err, tx.Require(volume.Object(), privileges...), tx.Require(schema.Object(), metastore.ExternalUseSchema))
	})
	if err != nil {
		return vended, err
	}
	vended, err = s.vend(ctx, credential.Scope{Root: at, Write: operation == WriteVolume})
	vended.Location = at
	return vended, err
}

// vend makes a credential for a scope that the caller has been authorized for.
func (s *Service) vend(ctx context.Context, scope credential.Scope) (credential.Temporary, error) {
	scope.Principal, scope.Lifetime = s.Caller.User(), Lifetime
	sealed, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (metastore.SealedSecret, error) {
		own, err := tx.Unchecked.SealedSecretOver(scope.Root)
		if other, _ := tx.Unchecked.SealedSecretOver(scope.Also); other.CredentialID != own.CredentialID {
			scope.Also = storage.Location{}
		}
		return own, err
	})
	if err != nil {
		return credential.Temporary{}, err
	}
	key := cacheKey{scope, sealed.CredentialID, string(sealed.Sealed)}
	if known, _ := s.Cache.Get(key); time.Until(known.Expires) >= leastRemaining {
		return known, nil
	}
	secret, err := s.Keyring.Unseal(sealed)
	if err != nil {
		return credential.Temporary{}, err
	}
	fresh, err := stores.Vend(ctx, secret, scope)
	if err == nil {
		s.Cache.Add(key, fresh)
	}
	return fresh, err
}

// HandOut notes that an outside client is being given a table's location. For a few
// seconds, a conversion then leaves that location readable, so that the client can
// open it.
func (s *Service) HandOut(table metastore.Table) {
	s.NoteClient(table)
	if err := s.Home.Meta.NoteHandout(table.Location.Location); err != nil {
		slog.Warn("a conversion may close a location that a client is about to read", "error", err)
	}
}

// Cache saves a call to a token service for each time that a client opens a table.
type Cache = lru.Cache[cacheKey, credential.Temporary]

type cacheKey struct {
	scope                credential.Scope
	credentialID, sealed string
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	cache, _ := lru.New[cacheKey, credential.Temporary](10_000) // Only a size below 1 is refused.
	return cache
}
