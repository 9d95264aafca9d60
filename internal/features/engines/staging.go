package engines

import (
	"cmp"
	"context"
	"errors"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// StageTable gives another engine an id and a location at which to write a new managed
// table. The name is not reserved. Unless the table is finished in time, it is purged.
func (s *Service) StageTable(ctx context.Context, name metastore.TableName) (entry metastore.Table, err error) {
	err = s.Caller.Change(ctx, access.Ref{Name: name}.Action("createStagingTable"), func(tx *access.Tx) error {
		if _, err := tables.SchemaForEngine(tx, name); err != nil {
			return err
		}
		entry, err = tables.Stage(tx, name)
		return err
	})
	return entry, err
}

// FinishStagedTable makes a managed table of what an engine has written at a staged
// location. It is catalog-managed if its log says so. Accept may refuse that log.
func (s *Service) FinishStagedTable(ctx context.Context, name metastore.TableName, at storage.Location, comment string, accept func(id string, first delta.State) error) error {
	a := catalog.CreateAction(access.Ref{Name: name}, at)
	var entry metastore.Table
	find := func(tx *access.Tx) error {
		schema, err := tables.SchemaForEngine(tx, name)
		if err != nil {
			return err
		}
		claim, _, err := tx.Unchecked.TableClaimOver(at)
		if err != nil {
			return err
		}
		if claim.Location.Location != at {
			claim.OwnerID = ""
		}
		if entry, err = tables.StagedTable(tx, claim.OwnerID); entry.State == metastore.Active && tx.Sees(entry.Object()) {
			return fault.ErrInvalid.New("the staging table at %s has been made a table already; load %s to see whether it is yours", at, entry.FullName())
		}
		if err == nil && entry.SchemaID != schema.ID {
			return fault.ErrInvalid.New("the staging table at %s belongs to another schema; create the table there, or stage a new one", at)
		}
		return err
	}
	if err := s.Caller.Authorize(ctx, a, find); err != nil {
		return err
	}
	first, err := s.firstVersion(ctx, entry)
	if err == nil {
		err = accept(entry.ID, first.State)
	}
	if err != nil {
		return s.Caller.AuditFailure(a, err)
	}
	return s.Caller.Change(ctx, a, func(tx *access.Tx) error {
		if err := find(tx); err != nil {
			return err
		}
		entry.Name, entry.Comment = name.Table, cmp.Or(comment, first.Metadata.Description)
		if err := catalog.Activate(tx.Unchecked, entry); err != nil || !first.Protocol.Has(delta.CatalogManaged) {
			return err
		}
		return tx.Unchecked.Enroll(entry.ID, 0, first.InCommitTimestamp)
	})
}

// firstVersion opens what an engine has written at a staged location.
func (s *Service) firstVersion(ctx context.Context, staged metastore.Table) (*delta.Snapshot, error) {
	first, err := s.Caller.LogAt(staged.Location.Location).AsPublished().Latest(ctx)
	if errors.Is(err, storage.ErrNotFound) || errors.Is(err, delta.ErrNotATable) || err == nil && first.Version != 0 {
		return nil, fault.ErrInvalid.New("the log at %s must hold version 0 and no other; write that before you create the table", staged.Location)
	}
	if err != nil {
		return nil, err
	}
	// Opening a log decodes only the table's definition.
	if _, err := first.Log.ReadCommit(ctx, 0); err != nil {
		return nil, err
	}
	if first.Protocol.Has(delta.CatalogManaged) || first.Protocol.IsFence() {
		return first, first.CheckCatalogRules(staged.ID)
	}
	return first, nil
}

// CreateTable creates a Delta table as a client defines it, or registers the one at its location
// if that fits. If the client defines nothing, that table's log or its own first write does.
func (s *Service) CreateTable(ctx context.Context, target tables.NewTable, d metastore.Definition) error {
	if len(d.Columns)+len(d.Properties) == 0 {
		return s.Tables.CreateTable(ctx, target, func(found tables.Table) (delta.Metadata, error) {
			return delta.Metadata{Description: cmp.Or(target.Comment, found.Snapshot.Metadata.Description)}, nil
		})
	}
	target.Existing = len(d.Columns) == 0
	if target.Existing && target.Location.IsZero() {
		return tables.ErrNoSchema.New("the table has no columns; list them, or give the location of a Delta table")
	}
	return s.Compat.WithCopy(ctx, target.Ref, d.Properties, true, func() error {
		return s.Tables.CreateTable(ctx, target, func(table tables.Table) (delta.Metadata, error) {
			return s.define(ctx, table, d, target.Comment)
		})
	})
}

// define commits the first version of a table, unless it has one.
func (s *Service) define(ctx context.Context, table tables.Table, d metastore.Definition, comment string) (delta.Metadata, error) {
	columns := d.Columns
	if len(columns) == 0 {
		columns = table.Snapshot.Schema.Fields
	}
	draft := evolve.New(table.Snapshot.Log.Empty(), columns)
	draft.Comment = comment
	if len(d.PartitionColumns) > 0 {
		if err := draft.PartitionBy(d.PartitionColumns); err != nil {
			return delta.Metadata{}, err
		}
	}
	if err := draft.SetProperties(d.Properties); err != nil {
		return delta.Metadata{}, err
	}
	if table.Snapshot.Version >= 0 {
		stated := tables.Stated{Draft: draft, Columns: len(d.Columns) > 0, PartitionColumns: d.PartitionColumns}
		return table.Snapshot.Metadata, table.CheckMatches(ctx, stated)
	}
	tx, err := table.Creation(ctx, draft, "CREATE TABLE")
	if err != nil {
		return delta.Metadata{}, err
	}
	return table.CommitDefinition(ctx, *tx)
}
