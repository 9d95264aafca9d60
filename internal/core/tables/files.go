package tables

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/engine/external"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Files opens a table that is not Delta. An entry without an id stands for a path.
func (s *Service) Files(ctx context.Context, entry metastore.Table) (*external.Table, error) {
	if entry.Type == metastore.Foreign {
		return s.foreignFiles(ctx, entry)
	}
	ref := access.Ref{Name: entry.FullName()}
	if entry.ID == "" {
		ref = access.Ref{Path: entry.Location.Location}
	}
	holder, err := access.ReadAudited(ctx, s.Caller, ref.Action("readTable"), func(tx *access.Tx) (metastore.Table, error) {
		return plainFiles(tx, entry)
	})
	if err != nil {
		return nil, err
	}
	s.Caller.TraceRead(ref, holder)
	return s.openFiles(entry)
}

func (s *Service) openFiles(entry metastore.Table) (*external.Table, error) {
	return external.Open(s.Caller.LogAt(entry.Location.Location), entry.Format, entry.Definition)
}

// plainFiles checks that the caller may read some files, and returns the table that holds them, if one does.
func plainFiles(tx *access.Tx, entry metastore.Table) (metastore.Table, error) {
	at := entry.Location.Resolved()
	holder, _, err := tx.TableOver(at)
	switch {
	case err != nil:
		return holder, err
	case holder.ID != "":
		return holder, cmp.Or(tx.Require(holder.Object(), metastore.Select), checkPlainFiles(tx, at))
	}
	if inVolume, err := tx.RequireReadable(at); inVolume || err != nil {
		return holder, err
	}
	return holder, checkPlainFiles(tx, at)
}

// checkPlainFiles allows a path in a table that is plain files, or one where such a
// table could be. That rules out the home, managed storage and tables of any other format.
func checkPlainFiles(tx *access.Tx, at storage.Location) error {
	claim, found, err := tx.Unchecked.ClaimOver(metastore.ExternalTableClaim, at)
	if err != nil {
		return err
	}
	if found {
		owner, err := tx.Unchecked.TableByID(claim.OwnerID)
		if err != nil || external.IsPlain(owner.Format) {
			return err
		}
	}
	return tx.CheckFree(at, "")
}

// DefineFiles creates a table that is not Delta. What its definition leaves out is
// taken from its files.
func (s *Service) DefineFiles(ctx context.Context, name metastore.TableName, entry metastore.Table) error {
	if entry.Location.IsZero() {
		return ErrNoLocation.New("only a Delta table can be managed; add the LOCATION of the %s files, or leave out USING", strings.ToLower(string(entry.Format)))
	}
	// As in Spark, NOT NULL is not kept: nothing holds the files' writers to it.
	for i := range entry.Definition.Columns {
		entry.Definition.Columns[i].Nullable = true
	}
	a := catalog.CreateAction(access.Ref{Name: name}, entry.Location.Location)
	// A name that is taken should not cost a reading of the files.
	err := s.Caller.Authorize(ctx, a, func(tx *access.Tx) error {
		if _, err := catalog.NewEntry(tx, name, entry); err != nil {
			return err
		}
		return tx.CheckFree(entry.Location.Location, "")
	})
	if err != nil {
		return err
	}
	files, err := s.openFiles(entry)
	if err == nil {
		err = files.Define(ctx)
	}
	if err != nil {
		return s.Caller.AuditFailure(a, err)
	}
	entry.Definition = files.Definition
	return s.Define(ctx, name, entry, false)
}

// ConvertToDelta makes a Delta table of a Parquet table, or of the Parquet files at
// a path. The log comes first, so after a crash it can be run again.
func (s *Service) ConvertToDelta(ctx context.Context, ref access.Ref, conversion external.Conversion) (err error) {
	defer func() { s.Caller.Audit(ref.Action("convertToDelta"), err) }()
	entry, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (metastore.Table, error) {
		entry, err := tx.Table(ref, metastore.Manage)
		if err != nil || entry.ID != "" {
			return entry, cmp.Or(err, access.RefuseForeign(entry))
		}
		return entry, checkPlainFiles(tx, ref.Path)
	})
	switch {
	case err != nil:
		return err
	case entry.Type == metastore.View:
		return access.RequireDelta(entry)
	case entry.ID == "":
		entry.Format = external.Parquet
	case entry.Format == metastore.Delta:
		return nil
	}
	files, err := s.openFiles(entry)
	if err != nil {
		return err
	}
	conversion.User, conversion.Comment = s.Caller.RunsAs(), entry.Comment
	if err := files.Convert(ctx, conversion); err != nil || entry.ID == "" {
		return err
	}
	return s.Caller.UpdateUnchecked(context.WithoutCancel(ctx), func(tx *metastore.Tx) error {
		entry, err := tx.TableByID(entry.ID)
		if err != nil {
			return err
		}
		entry.Format, entry.Definition = metastore.Delta, metastore.Definition{}
		tx.Touch(&entry.Securable, s.Caller.RunsAs())
		return errors.Join(tx.SaveTable(entry), s.Caller.AuditIn(tx, ref.Action("updateTables").With("data_source_format", string(entry.Format))))
	})
}

// foreignFiles is Files for a foreign table.
func (s *Service) foreignFiles(ctx context.Context, entry metastore.Table) (*external.Table, error) {
	ref := access.Ref{Name: entry.FullName()}
	_, err := access.ReadAudited(ctx, s.Caller, ref.Action("readTable"), func(tx *access.Tx) (metastore.Table, error) {
		now, err := tx.TableByID(entry.ID, metastore.Select)
		if err == nil && now.Location != entry.Location {
			err = access.ErrWrongObject.New("%s has changed while the statement was starting; run it again", ref)
		}
		return now, err
	})
	if err != nil {
		return nil, err
	}
	s.Caller.TraceRead(ref, entry)
	files, _, err := s.OpenPartitions(ctx, entry)
	return files, err
}

// OpenPartitions opens a foreign table's files as Hive would: in the partitions that its
// metastore records. It also returns the key of a file that is in none, if any is.
func (s *Service) OpenPartitions(ctx context.Context, entry metastore.Table) (files *external.Table, stray string, err error) {
	if files, err = s.openFiles(entry); err != nil || !entry.Definition.Origin.ListsPartitions {
		return files, "", err
	}
	directories, err := s.Partitions.Directories(ctx, entry)
	if err == nil {
		stray, err = files.KeepPartitions(ctx, directories)
	}
	return files, stray, err
}
