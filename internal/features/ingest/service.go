package ingest

import (
	"cmp"
	"context"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
)

// Service opens tables for one caller to ingest into.
type Service struct {
	Caller *access.Caller
	Home   *access.Home
	Tables *tables.Service
}

func requireIngestible(table metastore.Table) error {
	return cmp.Or(access.RequireOwnDelta(table), access.RefuseProtected(table, "ingest"))
}

// Target returns a table to append rows to, without its Prepare. Each commit checks the
// caller anew, and follows the table through a conversion or a renaming.
func (s *Service) Target(ctx context.Context, name metastore.TableName) (Target, error) {
	ref := access.Ref{Name: name}
	var user metastore.Principal
	entry, err := access.ReadAudited(ctx, s.Caller, ref.Action("ingestRows"), func(tx *access.Tx) (metastore.Table, error) {
		entry, err := tx.Table(ref, metastore.Modify)
		if err == nil {
			user, err = tx.Unchecked.Principal(s.Caller.RunsAs())
		}
		if err != nil {
			return entry, err
		}
		return entry, requireIngestible(entry)
	})
	if err != nil {
		return Target{}, err
	}
	open := func(ctx context.Context, trail *delta.Trail, commit func(tables.Table) error) error {
		now, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (metastore.Table, error) { return tx.TableByID(entry.ID) })
		if err != nil {
			return err
		}
		return s.Tables.Along(trail).Insert(ctx, access.Ref{Name: now.FullName()}, func(table tables.Table) error {
			if table.Entry.ID != entry.ID {
				return metastore.ErrTableNotFound.New("%s has just been dropped or renamed; send the rows again", ref)
			}
			if err := requireIngestible(table.Entry); err != nil {
				return err
			}
			return commit(table)
		})
	}
	return Target{TableID: entry.ID, UserID: user.ID, Ledger: s.Home.Meta, Open: open}, nil
}
