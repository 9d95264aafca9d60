package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"tarn/internal/core/access"
	"tarn/internal/engine/query"
	"tarn/internal/features/migration/convert"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/interfaces/demo"
	"tarn/internal/interfaces/server"
	"tarn/internal/lake"
)

func (*app) demoCommand() *cobra.Command {
	var keep, serve bool
	var port uint16
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Convert a generated table under live writers, and roll it back",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := os.MkdirTemp("", "tarn-demo-")
			if err != nil {
				return storage.ErrFailed.New("the demo needs a temporary directory: %w; set TMPDIR to one", err)
			}
			dir, err := storage.Parse(path)
			if err != nil {
				return err
			}
			own := settings{home: dir.Join("home").Path(), rollbackWindow: convert.DefaultRollbackWindow, rolledBackRetention: convert.DefaultRolledBackRetention}
			if serve {
				own.statementMemory = defaultStatementMemory
			}
			if keep {
				look := map[bool]string{false: "DESCRIBE HISTORY orders", true: "SHOW TABLES IN shop.sales"}[serve]
				defer fmt.Printf("\nKept in %s. Look around with:\n  tarn --home %s sql %q\n", dir, own.home, look)
			} else {
				defer os.RemoveAll(path)
			}
			return own.withLake(cmd.Context(), func(l *lake.Lake, engine *query.Engine) error {
				if serve {
					return serveEstate(cmd.Context(), l, engine, dir.Join("bucket"), port)
				}
				return demo.Run(cmd.Context(), l.Admin(), engine, dir.Join("orders"), os.Stdout)
			})
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the demo's home and table, and say where")
	cmd.Flags().BoolVar(&serve, "serve", false, "open Catalog Explorer on a sample estate instead, until Ctrl-C")
	cmd.Flags().Uint16Var(&port, "port", 0, "the `port` for --serve, by default a free one")
	return cmd
}

const estateWelcome = `
Open http://%s and sign in with one of these tokens:

  admin     %s   sees and may do everything
  analyst   %s   sees a view and two tables, one of them masked

Start at shop.sales, with Explore optimizations. Two tables get a new row each second.
Ctrl-C ends the demo.
`

func serveEstate(ctx context.Context, l *lake.Lake, engine *query.Engine, root storage.Location, port uint16) error {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return server.ErrListen.New("%w; choose another with --port", err)
	}
	defer listener.Close()
	logAsService(slog.LevelWarn)
	fmt.Println("Creating a sample estate")
	estate := demo.Estate{Caller: l.Admin(), Engine: engine}
	if err := estate.Create(ctx, root); err != nil {
		return err
	}
	admin, _, adminErr := estate.Caller.CreateToken(ctx, access.NewToken{Principal: metastore.Admin})
	analyst, _, err := estate.Caller.CreateToken(ctx, access.NewToken{Principal: demo.Analyst})
	if err := cmp.Or(adminErr, err); err != nil {
		return err
	}
	web, err := server.New(ctx, server.Config{
		Lake: l, Engine: engine, MaxStatements: 4, MaxResultSize: 1 << 30, StatementTimeout: time.Hour, MaintainEvery: time.Minute, ShutdownGrace: time.Second,
	})
	if err != nil {
		return err
	}
	fmt.Printf(estateWelcome, listener.Addr(), admin, analyst)
	var writing sync.WaitGroup
	defer writing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	writing.Go(func() {
		estate.KeepWriting(ctx, func(err error) { slog.Warn("a sample writer failed, and will try again", "error", err) })
	})
	return web.Serve(ctx, listener)
}
