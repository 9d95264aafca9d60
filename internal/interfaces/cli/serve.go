package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tarn/internal/engine/query"
	"tarn/internal/features/optimize"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/interfaces/server"
	"tarn/internal/lake"
)

const defaultStatementMemory, minStatementMemory = 2 << 30, 64 << 20

var errStatementMemory = errors.New("--statement-memory must be 64MiB or more")

func declareStatementMemory(flags *pflag.FlagSet) *byteSize {
	memory := byteSize(defaultStatementMemory)
	flags.Var(&memory, "statement-memory", "what the query engine may hold for one statement before it spills to disk")
	return &memory
}

// serving is the flags of tarn serve.
type serving struct {
	server.Config
	*settings
	listen, certificate, key string
	maxResultSize            byteSize
	logLevel                 slog.Level
}

func (a *app) serveCommand() *cobra.Command {
	s := &serving{settings: &a.settings, maxResultSize: 1 << 30}
	var memory *byteSize
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the catalog to engines, browsers and other tarn commands",
		Long: `Serve the catalog to Unity Catalog's and Iceberg's clients, to the recipients of shares,
to browsers, and to tarn itself with TARN_URL. A server also runs maintenance.

Every client needs a token: see tarn token create. docs/server.md has the rest.`,
		Example: `  tarn serve
  tarn serve --listen :8443 --tls-cert chain.pem --tls-key key.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := readEnvironment(cmd.LocalFlags())
			s.statementMemory, s.MaxResultSize = *memory, int64(s.maxResultSize)
			if err == nil {
				err = s.check()
			}
			if err != nil {
				return usageError{err}
			}
			return s.serve(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "the `address` to listen on")
	flags.StringVar(&s.certificate, "tls-cert", "", "PEM `file` of the certificate and its chain")
	flags.StringVar(&s.key, "tls-key", "", "PEM `file` of the certificate's key")
	flags.StringVar(&s.OIDC.Issuer, "oidc-issuer", "", "also accept the tokens of the OpenID Connect provider at this `URL`")
	flags.StringVar(&s.OIDC.Audience, "oidc-audience", "", "the `aud` that those tokens must have")
	flags.StringVar(&s.OIDC.Claim, "oidc-claim", "email", "the `claim` that names the principal")
	flags.StringVar(&s.OIDC.ClientID, "oidc-client-id", "", "the `id` with which Catalog Explorer signs users in there, if it is not the audience")
	flags.IntVar(&s.MaxStatements, "max-statements", max(4, runtime.GOMAXPROCS(0)/2), "how many statements run at once")
	flags.DurationVar(&s.StatementTimeout, "statement-timeout", time.Hour, "longest time for a statement that is not a conversion")
	memory = declareStatementMemory(flags)
	flags.Var(&s.maxResultSize, "max-result-size", "largest result of the Statement Execution API")
	flags.DurationVar(&s.MaintainEvery, "maintain-every", time.Hour, "time between runs of maintenance")
	s.MaintainBudget = optimize.DefaultBudget
	flags.Var((*byteSize)(&s.MaintainBudget), "maintain-budget", "most bytes of data to rewrite in one run of maintenance")
	flags.DurationVar(&s.ShutdownGrace, "shutdown-grace", 5*time.Second, "how long work may go on after SIGTERM or Ctrl-C")
	declareLogLevel(flags, &s.logLevel)
	nameVariables(flags)
	return cmd
}

func (s *serving) check() error {
	host, _, addressErr := net.SplitHostPort(s.listen)
	issuer, issuerErr := url.Parse(s.OIDC.Issuer)
	switch {
	case addressErr != nil:
		return errors.New("--listen takes a host and a port, such as 127.0.0.1:8080")
	case (s.certificate == "") != (s.key == ""):
		return errors.New("give --tls-cert and --tls-key together")
	case s.certificate == "" && !isLoopback(host) && !s.allowHTTP:
		return errors.New("tokens would cross the network in the clear; add --tls-cert and --tls-key or, behind a proxy that does TLS, --allow-http")
	case (s.OIDC.Issuer == "") != (s.OIDC.Audience == ""):
		return errors.New("give --oidc-issuer and --oidc-audience together")
	case s.OIDC.Issuer != "" && (issuerErr != nil || issuer.Scheme != "https" && !isLoopback(issuer.Hostname())):
		return errors.New("--oidc-issuer must be an https:// URL")
	case s.MaxStatements < 1 || s.MaxResultSize < 1 || s.StatementTimeout <= 0 || s.MaintainEvery <= 0 || s.MaintainBudget < 1 || s.ShutdownGrace < 0:
		return errors.New("limits and intervals must be above zero")
	case s.statementMemory < minStatementMemory:
		return errStatementMemory
	}
	return nil
}

func (s *serving) serve(ctx context.Context) error {
	scheme := "http"
	if s.certificate != "" {
		pair, err := tls.LoadX509KeyPair(s.certificate, s.key)
		if err != nil {
			return fault.ErrInvalid.New("cannot use the TLS certificate: %w; give --tls-cert and --tls-key a matching pair of PEM files", err)
		}
		scheme, s.TLS = "https", &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return server.ErrListen.New("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	logAsService(s.logLevel)
	return s.withLake(ctx, func(l *lake.Lake, engine *query.Engine) error {
		s.Lake, s.Engine, s.OIDC.ClientSecret = l, engine, os.Getenv("TARN_OIDC_CLIENT_SECRET")
		if err := s.welcome(ctx); err != nil {
			return err
		}
		web, err := server.New(ctx, s.Config)
		if err != nil {
			return err
		}
		slog.Info("listening", "url", scheme+"://"+listener.Addr().String())
		return web.Serve(ctx, listener)
	})
}

// welcome says how to get in, if no token would do.
func (s *serving) welcome(ctx context.Context) error {
	admin := s.Lake.Admin()
	tokens, err := admin.Tokens(ctx)
	if err != nil || slices.ContainsFunc(tokens, func(t metastore.Token) bool { return t.ExpiresAt.Time().After(admin.Now()) }) {
		return err
	}
	if s.cluster.DatabaseURL != "" {
		slog.Warn("no one has a token yet; with the same TARN_DATABASE_URL, run: tarn token create admin")
		return nil
	}
	home, err := s.homeLocation()
	slog.Warn(fmt.Sprintf("no one has a token yet; on this machine, run: tarn --home '%s' token create admin", home.Path()))
	return err
}
