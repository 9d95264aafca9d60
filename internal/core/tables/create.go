package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Failures to create or replace a table.
var (
	ErrLocationMismatch = fault.Class{Name: "DELTA_TABLE_LOCATION_MISMATCH", State: "42613"}
	ErrLocationNotEmpty = fault.Class{Name: "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION", State: "42601"}
	ErrNoSchema         = fault.Class{Name: "DELTA_CREATE_TABLE_WITHOUT_SCHEMA", State: "42601"}
	ErrNoLocation       = fault.Class{Name: "CREATE_EXTERNAL_TABLE_WITHOUT_LOCATION", State: "42601"}
	ErrCreationExpired  = fault.Class{Name: "TABLE_CREATION_EXPIRED", State: "57014"}
)

// NewTable says where a Delta table is to be.
type NewTable struct {
	// Ref may be a path, for a table that is not to be registered.
	Ref access.Ref
	// Location makes the table external. With Existing, it must hold a Delta table.
	Location storage.Location
	Existing bool
	// Comment is the catalog's, where the log has another or none.
	Comment string
	// Lender is the table that this one is to be a shallow clone of, if any.
	Lender *Table
}

// Register makes the Delta table at a location an external table, and writes nothing there.
func (s *Service) Register(ctx context.Context, name metastore.TableName, at storage.Location) error {
	_, err := s.RegisterAndOpen(ctx, name, at)
	return err
}

// RegisterAndOpen is Register that also returns the latest version of the table.
func (s *Service) RegisterAndOpen(ctx context.Context, name metastore.TableName, at storage.Location) (found *delta.Snapshot, err error) {
	err = s.CreateTable(ctx, NewTable{Ref: access.Ref{Name: name}, Location: at, Existing: true}, func(table Table) (delta.Metadata, error) {
		found = table.Snapshot
		return found.Metadata, nil
	})
	return found, err
}

// CreateTable creates a Delta table. Build is given the snapshot before version 0
// or, if an external table's location holds a Delta table, its latest.
func (s *Service) CreateTable(ctx context.Context, table NewTable, build Builder) error {
	if path := table.Ref.Path; !path.IsZero() {
		if !table.Location.IsZero() && table.Location != path {
			return ErrLocationMismatch.New("the table is named by the path %s, and its LOCATION is %s; give one of them", path, table.Location)
		}
		table.Location = path
	}
	if table.Location.IsZero() {
		return s.createManaged(ctx, table, build)
	}
	return s.createExternal(ctx, table, build)
}

// ReplaceTable commits a new definition of a Delta table, which stays where it is.
func (s *Service) ReplaceTable(ctx context.Context, table NewTable, build Builder) error {
	return s.Exempt(access.ManagesPolicy).Evolve(ctx, table.Ref, func(old Table) (delta.Metadata, error) {
		if at := table.Location; !at.IsZero() && at != old.Entry.Location.Location {
			// The path that a table had before its conversion still names it.
			if holder, err := s.entryAt(ctx, at); err != nil || holder.ID != old.Entry.ID {
				return delta.Metadata{}, ErrLocationMismatch.New("%s is at %s, and not at %s; to replace it where it is leave out LOCATION, and otherwise choose another name", table.Ref, old.Entry.Location, at)
			}
		}
		if err := s.borrow(ctx, table.Lender, old); err != nil {
			return delta.Metadata{}, err
		}
		return build(old)
	})
}

func (s *Service) entryAt(ctx context.Context, at storage.Location) (metastore.Table, error) {
	ref := access.Ref{Path: at}
	return access.ReadAudited(ctx, s.Caller, ref.Action("getTable"), func(tx *access.Tx) (metastore.Table, error) { return tx.Table(ref) })
}

// createExternal records nothing until the log is written, so a crash leaves the
// location free to be registered.
func (s *Service) createExternal(ctx context.Context, table NewTable, build Builder) error {
	entry := metastore.Table{Type: metastore.External, Format: metastore.Delta, Location: metastore.Place{Location: table.Location}}
	a := catalog.CreateAction(table.Ref, table.Location)
	if err := s.ReleaseVacated(ctx, table.Location); err != nil {
		return err
	}
	err := s.Caller.Authorize(ctx, a, func(tx *access.Tx) (err error) {
		if table.Ref.Path.IsZero() {
			entry, err = catalog.NewEntry(tx, table.Ref.Name, entry)
		} else {
			err = tx.RequireLocation(table.Location, metastore.ReadFiles, metastore.WriteFiles)
		}
		if err != nil {
			return err
		}
		return tx.CheckFree(entry.Location.Location, entry.ID)
	})
	if err != nil {
		return err
	}
	snapshot, err := s.OpenExternal(ctx, &entry, table.Existing)
	if err != nil {
		return s.Caller.AuditFailure(a, err)
	}
	table.Lender.lendTo(&entry, snapshot.Log)
	metadata, err := build(s.forWriting(Table{Entry: entry, Snapshot: snapshot}))
	if snapshot.Version < 0 && errors.Is(err, fault.ErrConflict) {
		return s.createExternal(ctx, table, build) // A rival has started a table there.
	}
	if err == nil && snapshot.Version < 0 {
		s.Caller.TraceWrite(table.Ref, entry)
	}
	if err != nil || entry.ID == "" {
		s.Caller.Audit(a, err)
		return err
	}
	entry.Comment = cmp.Or(table.Comment, metadata.Description)
	entry.Definition.LacksKeys = lacksKeys(metadata)
	return s.Caller.Change(context.WithoutCancel(ctx), a, func(tx *access.Tx) error { return catalog.Activate(tx.Unchecked, entry) })
}

// createManaged records the location before it writes there, so a crash leaves no
// file that a purge will not find.
func (s *Service) createManaged(ctx context.Context, table NewTable, build Builder) error {
	var entry metastore.Table
	ref, name := table.Ref, table.Ref.Name
	err := s.Caller.Change(ctx, ref.Action("createStagingTable"), func(tx *access.Tx) (err error) {
		entry, err = Stage(tx, name)
		return err
	})
	if err != nil {
		return err
	}
	log := s.Log(entry)
	table.Lender.lendTo(&entry, log)
	metadata, err := build(s.forWriting(Table{Entry: entry, Snapshot: log.Empty()}))
	a := catalog.CreateAction(ref, entry.Location.Location)
	if err != nil {
		s.Caller.Audit(a, err)
	} else {
		entry.Comment = metadata.Description
		entry.Definition.LacksKeys = lacksKeys(metadata)
		err = s.Caller.Change(ctx, a, func(tx *access.Tx) error {
			switch current, err := tx.Unchecked.TableByID(entry.ID); {
			case err != nil && !errors.Is(err, metastore.ErrTableNotFound):
				return err
			case current.State != metastore.Staged:
				return ErrCreationExpired.New("creating %s took over %s, and its files were purged; load it in several statements", name, stagingTime)
			}
			return catalog.Activate(tx.Unchecked, entry)
		})
	}
	if errors.Is(err, delta.ErrCommitStateUnknown) {
		// The commit may yet land, so the files are left to the purge of the staged table.
		return fmt.Errorf("%s was not created, so the statement can be run again: %w", name, err)
	}
	if err != nil {
		s.abandon(context.WithoutCancel(ctx), entry)
		return err
	}
	s.Caller.TraceWrite(ref, entry)
	return nil
}

// OpenExternal opens the Delta table at an external location, if its log is sound and it
// has not moved, and notes its clone sources in the entry. A new table may start only in an
// empty location, as a vacuum would delete any other files there.
func (s *Service) OpenExternal(ctx context.Context, entry *metastore.Table, existing bool) (*delta.Snapshot, error) {
	log := s.Caller.LogAt(entry.Location.Location)
	snapshot, err := log.Latest(ctx)
	switch {
	case errors.Is(err, storage.ErrNotFound) && !existing:
		return log.Empty(), nil
	case errors.Is(err, delta.ErrNotATable) && !existing:
		return nil, ErrLocationNotEmpty.New("%s holds files but no Delta table; choose an empty location, or run CONVERT TO DELTA on plain Parquet", entry.Location)
	case err != nil:
		return nil, err
	}
	if redirect, fenced := snapshot.Redirect(); fenced {
		return nil, redirect.Err()
	}
	entry.Definition.CloneSources, err = borrowedDirs(ctx, snapshot)
	return snapshot, err
}

// Define creates a view, or a table that is not Delta, from the type, format,
// location, comment and definition of defined. With replace, an existing view
// takes the new comment and definition, and keeps its id.
func (s *Service) Define(ctx context.Context, name metastore.TableName, defined metastore.Table, replace bool) error {
	return s.Caller.Change(ctx, catalog.CreateAction(access.Ref{Name: name}, defined.Location.Location), func(tx *access.Tx) error {
		entry, err := tx.Table(access.Ref{Name: name}, metastore.Manage)
		switch {
		case !replace || errors.Is(err, metastore.ErrTableNotFound):
			entry, err = catalog.NewEntry(tx, name, defined)
		case err != nil:
		case entry.Type != metastore.View || defined.Type != metastore.View:
			err = access.ErrWrongObject.New("%s cannot be replaced by this statement; choose another name, or rename that one first", entry.FullName())
		default:
			err = tx.RequireRightsOf(entry.Object(), entry.Owner)
		}
		if err != nil {
			return err
		}
		entry.Comment, entry.Definition = defined.Comment, defined.Definition
		tx.Touch(&entry.Securable)
		return catalog.Activate(tx.Unchecked, entry)
	})
}
