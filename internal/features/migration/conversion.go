package migration

import (
	"context"
	"errors"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/catalog"
	"tarn/internal/features/compat"
	"tarn/internal/features/federation"
	"tarn/internal/features/migration/convert"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// handOver runs a conversion, and refreshes the table's Compatibility Mode copy before and after.
func (s *Service) handOver(ctx context.Context, run func(context.Context, convert.Request) (convert.Result, error), request convert.Request, keepPathReadable bool) (result convert.Result, err error) {
	table, refresher := request.Table, s.Compat.Copies
	if keepPathReadable && request.Direction == metastore.SetManaged && table.Type != metastore.Managed {
		a := compat.StartAction(access.Ref{Name: table.FullName()}, table.Location.Location)
		if err := s.Compat.StartCopy(ctx, a, table, table.Location.Location, ""); err != nil {
			return result, err
		}
	}
	copies, err := access.Read(ctx, s.Caller, func(tx *access.Tx) ([]metastore.CompatCopy, error) { return tx.Unchecked.CompatCopies(table.ID) })
	if err != nil {
		return result, err
	}
	if len(copies) == 0 {
		return run(ctx, request)
	}
	defer func() {
		refresher.RefreshOrWarn(context.WithoutCancel(ctx), table, compat.Trigger{Wait: compat.CopyWait, Early: true})
	}()
	// A copy may be suspended at the location that a rollback writes to, or left over from the last one.
	refresher.RefreshOrWarn(ctx, table, compat.Trigger{Wait: compat.CopyWait, Early: true})
	if request.Direction == metastore.UnsetManaged {
		_, release, err := refresher.Hold(ctx, table, compat.CopyWait)
		if err != nil {
			return result, err
		}
		defer release()
	}
	request.KeepsReadable = func(tx *metastore.Tx) (bool, error) { return compat.KeepsPath(tx, table.ID, keepPathReadable) }
	return run(ctx, request)
}

// Conversion asks for SET MANAGED or UNSET MANAGED.
type Conversion struct {
	Ref       access.Ref
	Direction metastore.Direction
	// RegisterFrom is the location of a Delta table to register as Ref first, unless it is.
	RegisterFrom storage.Location
	// Mode is MOVE or COPY, which only foreign tables take, or empty.
	Mode                   string
	TruncateUniformHistory bool
	// KeepPathReadable keeps the old location as a read-only copy that follows the table.
	KeepPathReadable bool
	ManagedLocation  ManagedLocation
	// allowsHome is as in convert.Placement.
	allowsHome bool
	// keep, if set, stands for this process's rollback window or, going back, its retention.
	keep *time.Duration
	// rate limits its copies, together with the others of its batch.
	rate batchRate
	// wanted is as in convert.Request.
	wanted func(*metastore.Tx) error
}

// Convert moves a table into managed storage or back, while it is in use.
func (s *Service) Convert(ctx context.Context, conversion Conversion) (metastore.TableName, convert.Result, error) {
	ctx = conversion.rate.impose(ctx, s.Home.Meta)
	a := conversion.Ref.Action("convertTable").With("direction", string(conversion.Direction))
	request, registered, err := s.prepare(ctx, a, conversion)
	name := request.Table.FullName()
	if err == nil && !registered {
		err = s.register(ctx, conversion, &request)
	}
	if err == nil {
		// A conversion has many transactions, and may outlive this process.
		err = s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error { return s.Caller.AuditIn(tx, a.Renamed("startConversion")) })
	}
	if err != nil {
		return name, convert.Result{}, err
	}
	request.Progress, request.Wanted = &convert.Progress{}, conversion.wanted
	defer watchConversion(ctx, name, request.Progress)()
	converter := s.Converter.For(s.Caller, request.Table)
	if keep := conversion.keep; keep != nil {
		converter.RollbackWindow, converter.RolledBackRetention = *keep, *keep
	}
	if converter.Copiers != nil {
		converter.Copiers = CopyWorkers{Home: s.Home, Jobs: s.Jobs, rate: conversion.rate}
	}
	run := converter.Run
	if conversion.Mode == copyMode {
		run = converter.Copy
	}
	result, err := s.handOver(ctx, run, request, conversion.KeepPathReadable)
	s.Recorder.FlushTable(ctx, request.Table.ID)
	s.Caller.Audit(a, err)
	if err != nil && !registered {
		err = errors.Join(err, s.unregister(context.WithoutCancel(ctx), request.Table))
	}
	return name, result, err
}

// register enters a table in the catalog for the conversion that follows, and completes its request.
func (s *Service) register(ctx context.Context, conversion Conversion, request *convert.Request) error {
	deferring := s.Tables.As(s.Caller.DeferringRecord())
	opened, err := deferring.RegisterAndOpen(ctx, request.Table.FullName(), conversion.RegisterFrom)
	if err != nil {
		return err
	}
	// A confined caller's snapshot cannot reach the new location, so then the converter opens the table itself.
	if !s.Caller.Confined() {
		request.Opened = opened
	}
	request.Table, err = s.Catalog.Entry(ctx, conversion.Ref)
	return err
}

// ForecastConversion says what SET MANAGED or UNSET MANAGED would do, and changes nothing.
func (s *Service) ForecastConversion(ctx context.Context, conversion Conversion) (metastore.TableName, convert.Forecast, error) {
	a := conversion.Ref.Action("forecastConversion")
	request, registered, err := s.prepare(ctx, a, conversion)
	if err != nil {
		return metastore.TableName{}, convert.Forecast{}, err
	}
	forecast, err := s.Converter.For(s.Caller, request.Table).DryRun(ctx, request)
	if registered && conversion.KeepPathReadable && forecast.Blocker == nil {
		forecast.Blocker = s.Caller.Check(ctx, func(tx *access.Tx) error {
			_, refusal := compat.RequireCopy(tx, conversion.Ref, request.Table.Location.Location, false)
			return refusal
		})
	}
	s.Caller.Audit(a, err)
	return request.Table.FullName(), forecast, err
}

// prepare finds the table to convert or, for one that is to be registered, the entry it would get.
func (s *Service) prepare(ctx context.Context, a audit.Action, conversion Conversion) (request convert.Request, registered bool, err error) {
	request = convert.Request{
		Direction: conversion.Direction, Principal: s.Caller.RunsAs(), TruncateUniformHistory: conversion.TruncateUniformHistory,
	}
	if conversion.Mode != "" {
		s.Catalog.SyncName(ctx, conversion.Ref.Name.Catalog, conversion.Ref.Name.Schema)
	}
	if err := s.Tables.ReleaseVacated(ctx, conversion.RegisterFrom); err != nil {
		return request, false, err
	}
	request.Table, err = access.Read(ctx, s.Caller, func(tx *access.Tx) (metastore.Table, error) {
		if conversion.RegisterFrom.IsZero() {
			registered = true
			return tx.RegisteredTable(conversion.Ref, metastore.Manage)
		}
		// Running the same command again resumes it.
		holder, err := tx.Table(access.Ref{Path: conversion.RegisterFrom})
		if named, nameErr := tx.Unchecked.Table(conversion.Ref.Name); err == nil && nameErr == nil && named.ID == holder.ID {
			registered = true
			return named, tx.Require(named.Object(), metastore.Manage)
		}
		if err == nil && holder.Type == metastore.Managed && holder.Location.Location != conversion.RegisterFrom {
			return holder, metastore.ErrOverlap.New("%s has already been converted to a managed table; `tarn conversions` gives its name", conversion.RegisterFrom)
		}
		return catalog.EntryToRegister(tx, conversion.Ref.Name, conversion.RegisterFrom)
	})
	request.MayRead = s.Tables.ImportCheck(ctx, request.Table, !registered)
	if err == nil {
		err = s.vetMode(ctx, conversion, &request)
	}
	if err == nil {
		request.Placement, err = s.placement(ctx, conversion.ManagedLocation, request.Table)
		request.Placement.AllowsHome = conversion.allowsHome
	}
	return request, registered, s.Caller.AuditFailure(a, err)
}

// unregister takes back the registration of a table whose conversion was refused.
// One that has started stays, to be resumed.
func (s *Service) unregister(ctx context.Context, entry metastore.Table) error {
	return s.Caller.UpdateUnchecked(ctx, func(tx *metastore.Tx) error {
		if last, err := tx.LastHandover(entry.ID); err != nil || last.ID != "" {
			return err
		}
		return tx.DeleteTable(entry)
	})
}

// CancelConversion stops a running or interrupted conversion or rollback, and
// deletes what it had copied.
func (s *Service) CancelConversion(ctx context.Context, ref access.Ref) (ConversionRecord, error) {
	var entry metastore.Table
	a := ref.Action("cancelConversion")
	err := s.Caller.Change(ctx, a, func(tx *access.Tx) (err error) {
		entry, err = tx.RegisteredTable(ref, metastore.Manage)
		return err
	})
	if err != nil {
		return ConversionRecord{}, err
	}
	handover, err := s.Converter.For(s.Caller, entry).Cancel(ctx, entry)
	s.Recorder.FlushTable(ctx, entry.ID)
	return ConversionRecord{Table: entry, Handover: handover}, s.Caller.AuditFailure(a, err)
}

// ErrCopyOrMoveRequired reports a conversion of a foreign table that does not say what becomes of its source.
var ErrCopyOrMoveRequired = fault.Class{Name: "DELTA_ALTER_TABLE_SET_MANAGED_COPY_OR_MOVE_REQUIRED", State: "42601"}

const copyMode = "COPY"

// vetMode holds a conversion to MOVE or COPY for a foreign table, and to neither for any other.
func (s *Service) vetMode(ctx context.Context, conversion Conversion, request *convert.Request) error {
	name, foreign := request.Table.FullName(), request.Table.Type == metastore.Foreign && conversion.Direction == metastore.SetManaged
	switch {
	case !foreign && conversion.Mode != "":
		return convert.ErrCopyMoveSyntax.New("MOVE and COPY are for foreign tables, and %s is not one; run ALTER TABLE %[1]s SET MANAGED", name)
	case !foreign:
		return nil
	case conversion.KeepPathReadable:
		return fault.ErrInvalid.New("%s is a foreign table, whose path cannot follow the table; run SET EXTERNAL on it first, or do not ask to keep the path readable", name)
	case conversion.Mode == "":
		return ErrCopyOrMoveRequired.New("%s is a foreign table; run ALTER TABLE %[1]s SET MANAGED MOVE to close its source, or SET MANAGED COPY to leave that as it is", name)
	}
	entry, catalog, err := s.Federation.TakeOver(ctx, request.Table)
	mayImport := s.Tables.ImportCheck(ctx, entry, false)
	request.Table, request.MayRead = entry, func(file storage.Location) error {
		if err := federation.RequireAuthorized(catalog, entry, file); err != nil {
			return err
		}
		return mayImport(file)
	}
	return err
}
