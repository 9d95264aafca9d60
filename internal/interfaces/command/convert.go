package command

import (
	"context"

	"tarn/internal/core/access"
	"tarn/internal/features/migration"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/sql"
)

// Convert registers the Delta table at Path under a name, and makes it managed.
type Convert struct {
	lasting
	Path, ManagedLocation                            string
	As                                               metastore.TableName
	DryRun, TruncateUniformHistory, KeepPathReadable bool
}

// Run implements Command.
func (c *Convert) Run(ctx context.Context, env Env) error {
	at, err := storage.Parse(c.Path)
	if err != nil {
		return err
	}
	managed, err := storage.ParseOptional(c.ManagedLocation)
	if err != nil {
		return err
	}
	run := sql.Convert
	if c.DryRun {
		run = sql.Forecast
	}
	result, err := run(ctx, env.Caller, migration.Conversion{
		Ref: access.Ref{Name: c.As}, Direction: metastore.SetManaged, RegisterFrom: at, ManagedLocation: migration.ManagedLocation{At: managed},
		TruncateUniformHistory: c.TruncateUniformHistory, KeepPathReadable: c.KeepPathReadable,
	})
	return env.emitUnless(err, result)
}

// Conversions lists conversions and rollbacks.
type Conversions struct{}

// Run implements Command.
func (*Conversions) Run(ctx context.Context, env Env) error {
	records, err := env.Caller.Migration.Conversions(ctx)
	return env.emitUnless(err, sql.ListConversions(records...))
}

// CancelConversion stops the conversion of a table.
type CancelConversion struct {
	lasting
	Table string
}

// Run implements Command.
func (c *CancelConversion) Run(ctx context.Context, env Env) error {
	ref, err := sql.ParseRef(c.Table)
	if err != nil {
		return err
	}
	record, err := env.Caller.Migration.CancelConversion(ctx, ref)
	if err != nil {
		return err
	}
	return env.Emit(sql.ListConversions(record))
}
