package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"tarn/internal/features/optimize"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/interfaces/command"
)

func (a *app) maintainCommand() *cobra.Command {
	var maintain command.Maintain
	budget := byteSize(optimize.DefaultBudget)
	cmd := &cobra.Command{
		Use:     "maintain",
		Short:   "Run all the maintenance and cleanup that is due, then exit",
		Example: "  tarn maintain --dry-run\n  tarn maintain --budget 50GB",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			maintain.Budget = int64(budget)
			if budget == 0 {
				return usageError{errors.New("--budget must be more than 0; give a size such as 10GB")}
			}
			return a.run(cmd.Context(), &maintain)
		},
	}
	cmd.Flags().BoolVar(&maintain.DryRun, "dry-run", false, "print the plan, and change nothing")
	cmd.Flags().Var(&budget, "budget", "most bytes of data to rewrite, over all tables")
	return cmd
}

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the metastore to a new file, while it is in use",
		Long: `Copy the metastore to a new file, while it is in use.

The copy holds no table's files, nor the key of the storage credentials: keep those
too. docs/recovery.md says how to restore it.`,
		Example: "  tarn backup /backups/metastore-$(date +%F).db",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := a.backup(cmd.Context(), args[0])
			if _, isFileError := errors.AsType[*fs.PathError](err); isFileError && fault.ClassOf(err) == fault.ErrInternal {
				return errOutput.New("cannot write the backup: %w; give a new file in a directory that exists and has space", err)
			}
			return err
		},
	}
}

// backup gives the file its name only once it is whole.
func (a *app) backup(ctx context.Context, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return storage.ErrExists.New("%s already exists; give the backup a new name", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), fmt.Sprintf(".%s.*", filepath.Base(path)))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	err = a.with(ctx, func(runner command.Runner) error {
		return runner.Run(ctx, &command.Backup{}, command.EachRow(func(values []any) error {
			_, err := file.Write(values[0].([]byte))
			return err
		}))
	})
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (a *app) recoverCommand() *cobra.Command {
	var recovery command.Recover
	cmd := &cobra.Command{
		Use:   "recover [LOCATION...]",
		Short: "Bring an empty or older metastore up to date from its managed locations",
		Long: `Bring an empty or older metastore up to date from the record of the catalog that each
managed location holds. No data is copied. A restored backup knows its own locations.

This metastore then looks after those locations, and any other copy of it stops.

If a LOCATION is the old path of a table whose managed copy is gone, its fence is lifted.`,
		Example: "  tarn recover s3://lake/managed --dry-run\n  tarn recover",
		RunE: func(cmd *cobra.Command, args []string) error {
			recovery.Locations = args
			a.cluster.Recovering = true
			return a.run(cmd.Context(), &recovery)
		},
	}
	cmd.Flags().BoolVar(&recovery.DryRun, "dry-run", false, "list what would change, and change nothing")
	cmd.Flags().StringArrayVar(&recovery.Without, "without", nil, "go on without a managed `location` that is lost for good")
	return cmd
}
