package command

import (
	"cmp"
	"context"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/features/migration"
	"tarn/internal/features/migration/estate"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/sql"
	"tarn/internal/sql/syntax"
)

// Selection names tables, or a schema, or a catalog. As a command, it lists their locations.
type Selection struct {
	Tables          []string
	Schema, Catalog string
	// Rollback is true for UNSET MANAGED.
	Rollback bool
}

func (s *Selection) migration() (m migration.Request, err error) {
	m.Direction = metastore.SetManaged
	if s.Rollback {
		m.Direction = metastore.UnsetManaged
	}
	if s.Schema != "" {
		m.In, err = sql.ParseNamespace(syntax.SchemaObject, s.Schema)
	} else if s.Catalog != "" {
		m.In, err = sql.ParseNamespace(syntax.CatalogObject, s.Catalog)
	}
	m.Tables = make([]access.Ref, len(s.Tables))
	for i := 0; i < len(s.Tables) && err == nil; i++ {
		m.Tables[i], err = sql.ParseRef(s.Tables[i])
	}
	return m, err
}

// Run implements Command.
func (s *Selection) Run(ctx context.Context, env Env) error {
	type row struct {
		Location string `column:"location"`
	}
	m, err := s.migration()
	if err != nil {
		return err
	}
	selected, err := env.Caller.Migration.Select(ctx, m)
	if err != nil {
		return err
	}
	var rows []row
	for _, s := range selected {
		if at := s.Table.Location; !at.IsZero() {
			rows = append(rows, row{at.String()})
		}
	}
	return env.Emit(sql.Tabulate(rows))
}

// Migrate converts or rolls back many tables as one batch, or plans that.
type Migrate struct {
	lasting
	Of                                                       Selection
	Mode, ManagedLocation                                    string
	DryRun, Detach, TruncateUniformHistory, KeepPathReadable bool
	Parallel, Wave                                           int
	LookbackSeconds, CopyRate                                int64
	// Access is read by the client, as the logs are where it is.
	Access estate.Access
}

// Run implements Command.
func (c *Migrate) Run(ctx context.Context, env Env) error {
	m, err := c.Of.migration()
	if err != nil {
		return err
	}
	managed, err := storage.ParseOptional(c.ManagedLocation)
	if err != nil {
		return err
	}
	m.ManagedLocation = migration.ManagedLocation{At: managed, ForCatalog: c.Of.Catalog != ""}
	m.Mode, m.TruncateUniformHistory, m.KeepPathReadable = c.Mode, c.TruncateUniformHistory, c.KeepPathReadable
	options := migration.BatchOptions{
		Parallel: c.Parallel, CopyRate: c.CopyRate, ThroughWave: estate.Wave(c.Wave),
		PlanOptions: migration.PlanOptions{Lookback: time.Duration(c.LookbackSeconds) * time.Second, Access: c.Access},
	}
	switch {
	case c.DryRun:
		plan, err := sql.Plan(ctx, env.Caller, m, options)
		return env.emitUnless(err, plan)
	case c.Detach:
		batch, err := env.Caller.Migration.StartBatch(ctx, m, options)
		return env.emitUnless(err, sql.ListBatches(batch))
	}
	report, err := env.Caller.Migration.RunBatch(ctx, m, options)
	return cmp.Or(env.emitUnless(err, sql.ReportBatch(report, env.Caller.Now())), report.Err())
}

// Batches lists batches, or with an ID reports on one.
type Batches struct{ ID string }

// Run implements Command.
func (c *Batches) Run(ctx context.Context, env Env) error {
	if c.ID != "" {
		report, err := env.Caller.Migration.BatchReport(ctx, c.ID)
		return env.emitUnless(err, sql.ReportBatch(report, env.Caller.Now()))
	}
	batches, err := env.Caller.Migration.Batches(ctx)
	return env.emitUnless(err, sql.ListBatches(batches...))
}

// CancelBatch stops a batch.
type CancelBatch struct{ ID string }

// Run implements Command.
func (c *CancelBatch) Run(ctx context.Context, env Env) error {
	batch, err := env.Caller.Migration.CancelBatch(ctx, c.ID)
	return env.emitUnless(err, sql.ListBatches(batch))
}
