// Package server serves a lake over HTTP. It translates wire protocols, and holds
// requests to its limits; what a caller may do is for package lake to say.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"tarn/internal/engine/query"
	"tarn/internal/features/ingest"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/interfaces/server/cliservice"
	"tarn/internal/interfaces/server/deltaapi"
	"tarn/internal/interfaces/server/deltasharing"
	"tarn/internal/interfaces/server/files"
	"tarn/internal/interfaces/server/iceberg"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/statements"
	"tarn/internal/interfaces/server/unity"
	"tarn/internal/interfaces/server/warehouse"
	"tarn/internal/interfaces/server/work"
	"tarn/internal/interfaces/server/zerobus"
	"tarn/internal/lake"
	"tarn/internal/sql"
)

// ErrListen reports that the server cannot take connections.
var ErrListen = fault.Class{Name: "CANNOT_LISTEN", State: "08004"}

// The limits that no flag changes.
const (
	maxRequests   = 1024
	maxWaiting    = 256
	maxLasting    = 64
	maxHeaderSize = 64 << 10
)

// Config is what a server is made with.
type Config struct {
	Lake   *lake.Lake
	Engine *query.Engine
	OIDC   OIDC
	// TLS is nil for plain HTTP.
	TLS *tls.Config

	MaxStatements    int
	MaxResultSize    int64
	StatementTimeout time.Duration
	MaintainEvery    time.Duration
	MaintainBudget   int64
	// ShutdownGrace is how long work may go on once the server is told to stop.
	ShutdownGrace time.Duration
}

// Server answers the requests for one lake.
type Server struct {
	Config
	pool       *work.Pool
	warehouse  *warehouse.Warehouse
	identities *identities
	metrics    *metrics
	ingester   *ingest.Ingester
	requests   chan struct{}
	outsiders  chan struct{}
	sessionKey string
	routes     []rest.Route
}

// New returns a server, on which Serve must be called.
func New(ctx context.Context, config Config) (s *Server, err error) {
	s = &Server{
		Config: config, requests: make(chan struct{}, maxRequests), sessionKey: rand.Text(),
		outsiders: make(chan struct{}, maxRequests), ingester: ingest.New(config.Engine),
		pool: work.NewPool(work.Limits{Running: config.MaxStatements, Waiting: maxWaiting, Lasting: maxLasting, Timeout: config.StatementTimeout}),
	}
	if s.identities, err = discover(ctx, config.OIDC); err != nil {
		return nil, err
	}
	if s.warehouse, err = warehouse.New(config.Engine, s.pool, config.MaxResultSize, config.Lake.Admin().Now); err != nil {
		return nil, err
	}
	s.metrics = newMetrics(func() int { return len(s.requests) }, s.pool.Admitted)
	s.routes = slices.Concat(s.ownRoutes(), unity.New(config.Lake).Routes(), s.warehouseRoutes(), s.oauthRoutes(), s.commandRoutes(), s.explorerRoutes(),
		deltaapi.Routes(), iceberg.Routes(config.Lake), deltasharing.Routes(config.Lake.Shares), zerobus.Routes(s.ingester, config.Engine),
	)
	return s, nil
}

// warehouseRoutes are those of SQL drivers, and of the files that they move.
func (s *Server) warehouseRoutes() []rest.Route {
	links := rest.NewLinks()
	link := func(c rest.Call, transfer sql.Transfer) string { return files.Link(c, links, transfer) }
	byREST := &statements.API{Warehouse: s.warehouse, Links: links, Link: link}
	byThrift := &cliservice.Service{Warehouse: s.warehouse, Link: link}
	return slices.Concat(byREST.Routes(), byThrift.Routes(), files.Routes(), []rest.Route{links.Route()})
}

func (s *Server) ownRoutes() []rest.Route {
	ok := map[string]string{"status": "ok"}
	return []rest.Route{
		{Pattern: "GET /healthz", Public: true, Handle: func(rest.Call) (any, error) { return ok, nil }},
		{Pattern: "GET /readyz", Public: true, Handle: func(c rest.Call) (any, error) {
			if err := s.Lake.Ping(c.Context()); errors.Is(err, metastore.ErrNeedsRecovery) {
				return nil, err
			} else if err != nil {
				slog.Error("the metastore does not answer", "error", err)
				return nil, rest.ErrUnavailable.New("the metastore does not answer; see the server's log")
			}
			return ok, nil
		}},
		{Pattern: "GET /metrics", Handle: func(rest.Call) (any, error) { return s.metrics.page, nil }},
		{Pattern: "/", Handle: func(c rest.Call) (any, error) {
			return nil, rest.ErrNoRoute.New("Tarn has no %.20s %.200q; docs/server.md lists what it serves", c.Method, c.URL.Path)
		}},
	}
}

// Serve answers requests and runs maintenance until ctx ends. It returns once all
// work has ended, or has been cancelled and wound up.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	defer s.warehouse.Close()
	defer s.ingester.Close()
	s.compareWithStorage(ctx)
	mux := http.NewServeMux()
	for _, route := range s.routes {
		mux.Handle(route.Pattern, s.handler(route))
	}
	web := &http.Server{
		Handler: mux, TLSConfig: s.TLS, MaxHeaderBytes: maxHeaderSize,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelInfo),
	}
	failed := make(chan error, 1)
	go func() {
		if s.TLS != nil {
			failed <- web.ServeTLS(listener, "", "")
		} else {
			failed <- web.Serve(listener)
		}
	}()
	stopJobs := s.startJobs()

	var failure error
	select {
	case err := <-failed:
		failure = ErrListen.New("the server can take no more connections: %w; start it again", err)
	case <-ctx.Done():
	}
	slog.Info("shutting down", "grace", s.ShutdownGrace.String())
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.ShutdownGrace)
	defer cancel()
	replies, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	var closing sync.WaitGroup
	closing.Go(stopJobs)
	closing.Go(func() {
		s.pool.Close(grace)
		context.AfterFunc(grace, func() { time.AfterFunc(lastWords, giveUp) })
	})
	// Past its time, Shutdown only says so. Close then ends what is left.
	_ = web.Shutdown(replies)
	closing.Wait()
	if err := web.Close(); !errors.Is(err, net.ErrClosed) {
		return cmp.Or(failure, err)
	}
	return failure
}
