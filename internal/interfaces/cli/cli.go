// Package cli is the tarn command. It reads arguments and prints results; the
// rules live in the packages that it calls.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"tarn/internal/ground/fault"
)

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

// app is one run of the command.
type app struct {
	settings
	// terminated ends on SIGTERM. A command's own context ends on Ctrl-C too.
	terminated context.Context
}

// addCommands lists them in the help in the order in which a user needs them.
func (a *app) addCommands(root *cobra.Command) {
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Use tables", a.demoCommand(), a.sqlCommand(), a.tailCommand())
	group("Convert tables", a.discoverCommand(), a.lintCommand(), a.convertCommand(), a.conversionsCommand(), a.batchesCommand(), a.rollbackCommand())
	group("Give others access", a.serveCommand(), a.tokenCommand(), a.recipientCommand())
	group("Operate", a.maintainCommand(), a.checkCommand(), a.leftoversCommand(), a.backupCommand(), a.recoverCommand(), a.workerCommand(), a.moveMetastoreCommand())
	root.AddCommand(versionCommand())
}

// Run runs a command line, and returns its exit code.
func Run(args []string) int {
	terminated, stop := cancelOn(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx, stop := cancelOn(terminated, os.Interrupt)
	defer stop()

	slog.SetDefault(slog.New(warnings{}))
	a := &app{terminated: terminated}
	started := false
	root := &cobra.Command{
		Use:   "tarn",
		Short: "A self-hosted lakehouse catalog for Delta Lake tables",
		Long: `Tarn is a self-hosted lakehouse catalog for Delta Lake tables. It moves them into
managed storage while they are in use, and can move them back.

Commands run in this process, on the home, or with TARN_URL and TARN_TOKEN on a server.`,
		Example: `  tarn demo
  tarn convert /data/events --as main.default.events
  tarn sql "SELECT count(*) FROM events"`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(readEnvironment(cmd.Root().PersistentFlags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), a.checkRemoteFlags(cmd), a.checkParquet(cmd))
			started = err == nil
			return err
		},
	}
	a.declare(root.PersistentFlags())
	a.addCommands(root)
	root.SetArgs(shieldComments(args))

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if _, isUsage := errors.AsType[usageError](err); isUsage || !started {
		fmt.Fprintf(os.Stderr, "%s: %s\nRun '%[1]s --help' for usage.\n", cmd.CommandPath(), inertLines(strings.TrimSpace(err.Error())))
		return exitUsage
	}
	report(err)
	return exitFailure
}

// usageError is a wrong command line that only the command itself can tell.
type usageError struct{ error }

func report(err error) {
	if fault.ClassOf(err) == fault.ErrCancelled && !errors.Is(err, fault.ErrCancelled) {
		err = fault.ErrCancelled.New("interrupted; check what the statement did before running it again")
	}
	fmt.Fprintln(os.Stderr, inert(fault.Format(err)))
}

// shieldComments keeps SQL that starts with a comment from being taken for a flag.
func shieldComments(args []string) []string {
	shielded := make([]string, len(args))
	for i, arg := range args {
		shielded[i] = arg
		if strings.HasPrefix(arg, "-- ") {
			shielded[i] = " " + arg
		}
	}
	return shielded
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the commit that this binary was built from",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return writeOut([]byte("tarn version " + version() + "\n")) },
	}
}

func version() string {
	info, _ := debug.ReadBuildInfo()
	build := map[string]string{}
	for _, setting := range info.Settings {
		build[setting.Key] = setting.Value
	}
	if build["vcs.modified"] == "true" {
		build["vcs.revision"] += "+modified"
	}
	return fmt.Sprintf("%s (%s, %s/%s)", cmp.Or(build["vcs.revision"], "unknown, as it was built with -buildvcs=false or outside git"), info.GoVersion, build["GOOS"], build["GOARCH"])
}

// cancelOn ends a context on a signal. The next such signal ends the process.
func cancelOn(parent context.Context, sig os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, sig)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// await waits for a blocking read of the terminal or a pipe, or for ctx to end.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
