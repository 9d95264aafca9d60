package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tarn/internal/features/migration"
	"tarn/internal/features/migration/estate"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/stores"
	"tarn/internal/interfaces/command"
	"tarn/internal/interfaces/remote"
)

// migrationFlags is the flags that tarn convert and tarn rollback share.
type migrationFlags struct {
	command.Migrate
	accessLogs []string
	lookback   time.Duration
}

func (m *migrationFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&m.Of.Schema, "schema", "", "take every table of this `catalog.schema`")
	flags.StringVar(&m.Of.Catalog, "catalog", "", "take every table of this `catalog`")
	flags.BoolVar(&m.DryRun, "dry-run", false, "print the plan: blockers, size, time and who uses each table, and change nothing")
	flags.IntVar(&m.Parallel, "parallel", 0, fmt.Sprintf("most `tables` to move at once, in all processes together (default: %d in each)", migration.DefaultParallel))
	flags.IntVar(&m.Wave, "wave", 0, "take only the tables that --dry-run puts in the wave of this `number` or an earlier one")
	flags.StringArrayVar(&m.accessLogs, "access-logs", nil, "`path` or URL of S3 server access logs, which show who reads by path; may be repeated")
	flags.DurationVar(&m.lookback, "lookback", migration.DefaultLookback, "how far back the plan reads history, lineage and audit")
	flags.BoolVar(&m.Detach, "detach", false, "leave the batch to tarn serve and tarn worker, and return at once")
	flags.BoolVar(&m.TruncateUniformHistory, "truncate-uniform-history", false, "go ahead although Iceberg metadata does not move")
	cmd.MarkFlagsMutuallyExclusive("schema", "catalog")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "detach")
}

func (m *migrationFlags) check(cmd *cobra.Command) error {
	switch given := cmd.Flags().Changed; {
	case (len(m.Of.Tables) > 0) == (m.Of.Schema+m.Of.Catalog != ""):
		return errors.New("give either the names of tables, or --schema, or --catalog")
	case given("parallel") && (m.Parallel < 1 || m.Parallel > migration.MaxParallel):
		return fmt.Errorf("--parallel takes a number from 1 to %d", migration.MaxParallel)
	case given("wave") && (m.Wave < 1 || m.Wave > int(estate.PathWriters)):
		return fmt.Errorf("--wave takes a number from 1 to %d", estate.PathWriters)
	case m.lookback < time.Second:
		return errors.New("--lookback takes a duration such as 2160h")
	case (given("access-logs") || given("lookback")) && !m.DryRun && m.Wave == 0:
		return errors.New("--access-logs and --lookback inform the plan; add --dry-run, or --wave")
	}
	return refusePaths(m.Of.Tables, "give the name, or register and convert it with `tarn convert PATH --as NAME`")
}

func refusePaths(tables []string, advice string) error {
	for _, table := range tables {
		if strings.Contains(table, "/") && !strings.Contains(table, "`") {
			return fmt.Errorf("%s is a path, and not a table's name; %s", table, advice)
		}
	}
	return nil
}

func (a *app) migrate(cmd *cobra.Command, m *migrationFlags, tables []string) error {
	m.Of.Tables, m.LookbackSeconds, m.CopyRate = tables, int64(m.lookback.Seconds()), int64(a.copyRate)
	if err := m.check(cmd); err != nil {
		return usageError{err}
	}
	return a.with(cmd.Context(), func(runner command.Runner) (err error) {
		if len(m.accessLogs) > 0 {
			if m.Access, err = m.readAccessLogs(cmd.Context(), runner); err != nil {
				return err
			}
		}
		return runner.Run(cmd.Context(), &m.Migrate, a.print)
	})
}

// readAccessLogs reads them here, with this machine's credentials, so a server gets
// only what they say of the selected tables.
func (m *migrationFlags) readAccessLogs(ctx context.Context, runner command.Runner) (estate.Access, error) {
	logs, err := slice.TryMap(m.accessLogs, storage.Parse)
	if err != nil {
		return nil, err
	}
	var tables []storage.Location
	err = runner.Run(ctx, &m.Of, command.EachRow(func(values []any) error {
		at, err := storage.ParseExact(values[0].(string))
		tables = append(tables, at)
		return err
	}))
	if err != nil {
		return nil, err
	}
	return estate.ReadAccessLogs(ctx, stores.New(stores.Options{}), logs, tables)
}

func (a *app) rollbackCommand() *cobra.Command {
	m := migrationFlags{Migrate: command.Migrate{Of: command.Selection{Rollback: true}}}
	cmd := &cobra.Command{
		Use:   "rollback {TABLE... | --schema CATALOG.SCHEMA | --catalog CATALOG}",
		Short: "Move converted tables back to where they were, with every write made since",
		Long: `Run UNSET MANAGED on many tables, as one batch. One table's failure does not stop the
others. If the command is interrupted, running it again resumes it.`,
		Example: "  tarn rollback main.default.events\n  tarn rollback --schema main.sales --dry-run",
		RunE:    func(cmd *cobra.Command, args []string) error { return a.migrate(cmd, &m, args) },
	}
	m.declare(cmd)
	return cmd
}

func (a *app) batchesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "batches [BATCH]",
		Short: "List the runs of convert and rollback over many tables, or report on one",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.run(cmd.Context(), &command.Batches{ID: strings.Join(args, "")})
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "cancel BATCH",
		Short: "Stop a batch in every process, and keep what it has copied to resume from",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.run(cmd.Context(), &command.CancelBatch{ID: args[0]})
		},
	})
	return cmd
}

func (a *app) discoverCommand() *cobra.Command {
	var discover command.Discover
	cmd := &cobra.Command{
		Use:   "discover LOCATION",
		Short: "Find the Delta tables under a location, and register them as external tables",
		Long: `Find the Delta tables under LOCATION, and register them in a schema. Nothing is
written to the tables, and running it again registers only those that are new.

A table is named after its directory, or where that name is not free, after its path.`,
		Example: "  tarn discover s3://lake/sales --schema main.sales --dry-run",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			discover.Location = args[0]
			return a.run(cmd.Context(), &discover)
		},
	}
	cmd.Flags().StringVar(&discover.Schema, "schema", remote.NewNamespace, "the `catalog.schema` to register the tables in")
	cmd.Flags().BoolVar(&discover.DryRun, "dry-run", false, "list the tables and the names that they would get, and change nothing")
	return cmd
}
