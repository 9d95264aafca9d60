package cli

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"tarn/internal/engine/changes"
	"tarn/internal/engine/result"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/command"
	"tarn/internal/sql"
)

var errColumnsChanged = fault.Class{Name: "DELTA_SCHEMA_CHANGED", State: "KD007"}

func (a *app) tailCommand() *cobra.Command {
	var stream command.Tail
	var interval time.Duration
	var start int64
	cmd := &cobra.Command{
		Use:   "tail TABLE --checkpoint FILE",
		Short: "Print a Delta table's rows, and then new ones as they are committed",
		Long: `Print a Delta table's rows, and then new ones as they are committed, as JSON
lines or with --format csv.

It follows the table across SET MANAGED and UNSET MANAGED. After Ctrl-C or SIGTERM,
running it again with the same checkpoint goes on from the next row.`,
		Example: "  tarn tail main.default.events --checkpoint events.checkpoint >> events.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if interval <= 0 {
				return usageError{errors.New("--poll-interval must be above zero, such as 1s")}
			}
			if cmd.Flags().Changed("starting-version") {
				stream.Start = &start
			}
			ctx := cmd.Context()
			stream.Table, stream.PollNanoseconds = args[0], interval.Nanoseconds()
			return a.with(ctx, func(runner command.Runner) error {
				return changes.Record(ctx, stream.Checkpoint, &streamOutput{csv: a.format == csvFormat}, func(from changes.Progress, emit changes.Emit) error {
					stream.From = from
					return runner.Run(ctx, &stream, func(result sql.Result) error { return emit(result.Columns, result.All()) })
				})
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&stream.Checkpoint, "checkpoint", "", "the `file` that records how far the stream has come")
	flags.Int64Var(&start, "starting-version", 0, "start a new checkpoint at this `version`, and not with the current rows")
	flags.BoolVar(&stream.Changes, "changes", false, "print the change data feed: deletes and updates too")
	flags.BoolVar(&stream.SkipChangeCommits, "skip-change-commits", false, "pass over commits that delete or update rows")
	flags.BoolVar(&stream.ExitWhenCaughtUp, "available-now", false, "exit after the version that is the latest at the start")
	flags.DurationVar(&interval, "poll-interval", time.Second, "how often to look for a new commit")
	cobra.CheckErr(cmd.MarkFlagRequired("checkpoint"))
	cmd.MarkFlagsMutuallyExclusive("changes", "skip-change-commits")
	return cmd
}

// streamOutput prints a line for each row.
type streamOutput struct {
	csv     bool
	line    func(to []byte, values []any) []byte
	pending []byte
}

func (o *streamOutput) Columns(columns []types.Field, changed bool) error {
	if !o.csv {
		p := newJSONPrinter(columns)
		o.line = func(to []byte, values []any) []byte {
			p.started = false
			return append(p.row(to, values), '\n')
		}
		return nil
	}
	if changed && o.line != nil {
		return errColumnsChanged.New("the table's columns have changed, and CSV has one header; run the command again to go on under a new one")
	}
	// A stream feeds programs, to which an added apostrophe would be part of the value.
	csv := result.CSV{Columns: columns, Exact: true}
	o.line = csv.AppendRow
	if changed {
		o.pending = csv.AppendHeader(o.pending)
	}
	return nil
}

func (o *streamOutput) Row(values []any) error {
	if o.pending = o.line(o.pending, values); len(o.pending) < outputBuffer {
		return nil
	}
	return o.write()
}

func (o *streamOutput) write() error {
	_, err := os.Stdout.Write(o.pending)
	o.pending = o.pending[:0]
	return streamFailure(err)
}

// Flush syncs a file, so that after a power cut the checkpoint is not ahead of it.
func (o *streamOutput) Flush() error {
	if err := o.write(); err != nil {
		return err
	}
	info, err := os.Stdout.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = os.Stdout.Sync()
	}
	return streamFailure(err)
}

func streamFailure(err error) error {
	if err == nil {
		return nil
	}
	return errOutput.New("rows could not be printed: %w; send the output elsewhere, and the stream goes on from its checkpoint", err)
}
