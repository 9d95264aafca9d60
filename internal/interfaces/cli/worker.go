package cli

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/spf13/cobra"

	"tarn/internal/engine/query"
	"tarn/internal/ground/wait"
	"tarn/internal/lake"
)

func (a *app) workerCommand() *cobra.Command {
	var logLevel slog.Level
	var memory *byteSize
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Work on the conversions and maintenance of other processes",
		Long: `Work on the conversions and maintenance of other processes, until stopped.

With TARN_DATABASE_URL, workers can be on any machine. docs/cluster.md has the rest.`,
		Example: "  tarn worker --database-url postgres://tarn@db.example.com/tarn",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := readEnvironment(cmd.LocalFlags()); err != nil {
				return usageError{err}
			}
			if *memory < minStatementMemory {
				return usageError{errStatementMemory}
			}
			a.statementMemory = *memory
			logAsService(logLevel)
			return a.withLake(cmd.Context(), func(l *lake.Lake, _ *query.Engine) error {
				slog.Info("working")
				var recovering sync.WaitGroup
				recovering.Go(func() { keepRecovering(cmd.Context(), l) })
				l.Jobs.Serve(cmd.Context())
				recovering.Wait()
				return nil
			})
		},
	}
	memory = declareStatementMemory(cmd.Flags())
	declareLogLevel(cmd.Flags(), &logLevel)
	nameVariables(cmd.Flags())
	return cmd
}

func keepRecovering(ctx context.Context, l *lake.Lake) {
	for ctx.Err() == nil {
		if err := errors.Join(l.KeepRecords(ctx), l.Recover(ctx)); err != nil && ctx.Err() == nil {
			slog.Error("a background job failed, and will run again", "job", "recover", "error", err)
		}
		_ = wait.For(ctx, l.RecoveryInterval())
	}
}
