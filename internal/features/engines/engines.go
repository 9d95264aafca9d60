// Package engines lets other engines load, create and commit to tables by name, whichever
// protocol they speak.
package engines

import (
	"context"
	"errors"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/features/compat"
	"tarn/internal/features/vending"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Service answers one caller's engine.
type Service struct {
	Caller  *access.Caller
	Home    *access.Home
	Catalog *catalog.Service
	Tables  *tables.Service
	Compat  *compat.Service
	Vending *vending.Service
}

// Register registers a table that an engine has written, and goes on to load. So it also takes EXTERNAL USE SCHEMA.
func (s *Service) Register(ctx context.Context, name metastore.TableName, at storage.Location, comment string) error {
	table := tables.NewTable{Ref: access.Ref{Name: name}, Location: at, Existing: true, Comment: comment}
	if err := s.Caller.Authorize(ctx, catalog.CreateAction(table.Ref, at), func(tx *access.Tx) error {
		_, err := tables.SchemaForEngine(tx, name)
		return err
	}); err != nil {
		return err
	}
	return s.Tables.CreateTable(ctx, table, func(found tables.Table) (delta.Metadata, error) { return found.Snapshot.Metadata, nil })
}

// LoadTable opens a Delta table for an engine that is to read its files.
func (s *Service) LoadTable(ctx context.Context, name metastore.TableName) (tables.Table, error) {
	table, err := s.open(ctx, name, metastore.Select)
	s.Caller.Audit(access.Ref{Name: name}.Action("loadTable"), err)
	return table, err
}

func (s *Service) open(ctx context.Context, name metastore.TableName, privileges ...metastore.Privilege) (tables.Table, error) {
	table, err := s.Tables.OpenLatest(ctx, access.Ref{Name: name}, append(privileges, metastore.ExternalUseSchema)...)
	if err == nil {
		err = errors.Join(access.RefuseProtected(table.Entry, "access from another engine"), s.Tables.ConfirmPolicy(ctx, table.Entry))
	}
	if err != nil {
		return tables.Table{}, err
	}
	s.Vending.HandOut(table.Entry)
	return table, nil
}
