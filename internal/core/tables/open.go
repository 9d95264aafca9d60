package tables

import (
	"context"
	"strconv"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/redact"
)

// Table is a Delta table at one version.
type Table struct {
	// Entry has no id for a path that is not registered.
	Entry    metastore.Table
	Snapshot *delta.Snapshot
	// writer is nil unless the table was opened for writing.
	writer *access.Caller
}

// AsOf picks a version. The zero value is the latest.
type AsOf struct {
	Version   *int64
	Timestamp *time.Time
}

// Read opens a Delta table for reading.
func (s *Service) Read(ctx context.Context, ref access.Ref, asOf AsOf) (Table, error) {
	table, err := s.OpenLatest(ctx, ref, metastore.Select)
	if err == nil {
		err = s.ConfirmPolicy(ctx, table.Entry)
	}
	s.Caller.Audit(ref.Action("readTable"), err)
	if err != nil {
		return Table{}, err
	}
	s.Caller.TraceRead(ref, table.Entry)
	if asOf.Timestamp != nil {
		timeline, err := table.Snapshot.Timeline(ctx)
		if err != nil {
			return Table{}, err
		}
		version, err := timeline.VersionAt(ctx, *asOf.Timestamp)
		if err != nil {
			return Table{}, err
		}
		asOf.Version = &version
	}
	if asOf.Version != nil && *asOf.Version != table.Snapshot.Version {
		if table.Snapshot, err = table.Snapshot.Log.At(ctx, *asOf.Version); err == nil {
			err = s.refuseProtectedLenders(ctx, table)
		}
	}
	return table, err
}

// Reread is Read for a table that the statement has open already, perhaps for
// another purpose or with other rights. It keeps the version.
func (s *Service) Reread(ctx context.Context, ref access.Ref, open Table) (Table, error) {
	if !s.Caller.MayReuse(open.Snapshot.Log.Store()) || open.Entry.Policy.Protects() {
		return s.Read(ctx, ref, AsOf{Version: &open.Snapshot.Version})
	}
	_, err := access.ReadAudited(ctx, s.Caller, ref.Action("readTable"), func(tx *access.Tx) (metastore.Table, error) {
		if open.Entry.ID == "" {
			return tx.Table(ref, metastore.Select)
		}
		return tx.TableByID(open.Entry.ID, metastore.Select)
	})
	if err != nil {
		return Table{}, err
	}
	s.transaction.noteRead(open.Entry)
	s.Caller.TraceRead(ref, open.Entry)
	return open, nil
}

// Inspect opens a Delta table for its definition, which takes only seeing it. Its
// files and their statistics are not for the caller.
func (s *Service) Inspect(ctx context.Context, ref access.Ref) (Table, error) {
	table, err := s.OpenLatest(ctx, ref)
	s.Caller.Audit(ref.Action("describeTable"), err)
	return table, err
}

// ThroughView checks that the caller may read a view, and returns the caller that reads
// for that view's text: one with the rights of its owner.
func (s *Service) ThroughView(ctx context.Context, view metastore.Table) (*access.Caller, error) {
	ref := access.Ref{Name: view.FullName()}
	current, err := access.ReadAudited(ctx, s.Caller, ref.Action("readView"), func(tx *access.Tx) (metastore.Table, error) {
		return tx.TableByID(view.ID, metastore.Select)
	})
	if err != nil {
		return nil, err
	}
	if current.Type != metastore.View || current.Owner != view.Owner {
		return nil, access.ErrWrongObject.New("%s has changed while the statement was starting; run it again", ref)
	}
	s.Caller.TraceRead(ref, current)
	return s.Caller.RunAs(current.Owner), nil
}

// Admit lets the store of t reach the files of another open table, to copy into it.
func (t Table) Admit(target Table) { access.Admit(t.Snapshot.Log.Store(), target.Snapshot.Log.Root()) }

// ShownProperties returns what SHOW TBLPROPERTIES lists for a Delta table.
func ShownProperties(table *delta.Snapshot) map[string]string {
	state := table.Unfenced()
	return redact.Map(state.Metadata.WithProperties(ProtocolProperties(state.Protocol)).Configuration)
}

// ProtocolProperties spells a protocol as the properties that would ask for it.
func ProtocolProperties(p delta.Protocol) map[string]string {
	properties := map[string]string{
		"delta.minReaderVersion": strconv.Itoa(p.MinReaderVersion),
		"delta.minWriterVersion": strconv.Itoa(p.MinWriterVersion),
	}
	for _, feature := range p.WriterFeatures {
		properties["delta.feature."+string(feature)] = "supported"
	}
	return properties
}
