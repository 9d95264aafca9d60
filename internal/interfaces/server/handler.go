package server

import (
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/work"
)

// replyTime is how long a client has to take up a reply that is not a stream.
const replyTime = 2 * time.Minute

// handler puts around a route what every request goes through.
func (s *Server) handler(route rest.Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		started, call, status := time.Now(), rest.Call{Request: r, Connection: http.NewResponseController(w)}, http.StatusOK
		err := work.Guard(func() error { return s.answer(w, &call, route) })
		if err != nil && route.WriteError != nil {
			status = route.WriteError(w, err)
		} else if err != nil {
			status = rest.WriteError(w, err)
		}
		took := time.Since(started)
		s.metrics.observe(route.Pattern, status, took)
		logRequest(call, status, took, err)
	}
}

func (s *Server) answer(w http.ResponseWriter, call *rest.Call, route rest.Route) (err error) {
	if !route.Public {
		slots := s.requests
		if route.ForOutsiders {
			slots = s.outsiders
		}
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		default:
			return rest.ErrOverloaded.New("the server is answering %d requests, which is its limit; try again later", maxRequests)
		}
	}
	if !route.Public && !route.ForOutsiders {
		if call.Caller, err = s.authenticate(call.Request); err != nil {
			return err
		}
	}
	reply, err := route.Handle(*call)
	if err != nil {
		return err
	}
	if stream, ok := reply.(http.Handler); ok {
		stream.ServeHTTP(w, call.Request)
		return nil
	}
	// Only a connection that has already failed takes no deadline.
	_ = call.Connection.SetWriteDeadline(time.Now().Add(replyTime))
	return rest.Write(w, http.StatusOK, reply)
}

// logRequest leaves out bodies, queries and the text of a client's errors, which
// may quote its data or secrets.
func logRequest(call rest.Call, status int, took time.Duration, err error) {
	level := slog.LevelInfo
	if status >= http.StatusInternalServerError {
		level = slog.LevelError
	} else if err == nil && call.Method == http.MethodGet {
		level = slog.LevelDebug
	}
	if !slog.Default().Enabled(call.Context(), level) {
		return
	}
	attrs := []any{"route", call.Pattern, "status", status, "duration_ms", took.Milliseconds(), "client", call.RemoteAddr}
	if call.Caller != nil {
		attrs = append(attrs, "principal", call.Caller.User())
	}
	if err != nil {
		attrs = append(attrs, "class", fault.ClassOf(err).Name)
	}
	if level == slog.LevelError {
		attrs = append(attrs, "error", err)
	}
	slog.Log(call.Context(), level, "request", attrs...)
}

// metrics take no label from a request: a route is its pattern.
type metrics struct {
	page                  http.Handler
	requests, jobFailures *prometheus.CounterVec
	durations             *prometheus.HistogramVec
}

func newMetrics(requests, statements func() int) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "tarn_requests_in_flight", Help: "Requests being answered."}, func() float64 {
		return float64(requests())
	})
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "tarn_statements_in_flight", Help: "Statements running or waiting."}, func() float64 {
		return float64(statements())
	})
	return &metrics{
		page:        promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:    with.NewCounterVec(prometheus.CounterOpts{Name: "tarn_requests_total", Help: "Requests answered."}, []string{"route", "status"}),
		jobFailures: with.NewCounterVec(prometheus.CounterOpts{Name: "tarn_job_failures_total", Help: "Failed runs of background jobs."}, []string{"job"}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tarn_request_duration_seconds", Help: "Time to answer a request.", Buckets: prometheus.ExponentialBuckets(0.0005, 4, 10),
		}, []string{"route"}),
	}
}

func (m *metrics) observe(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(route).Observe(took.Seconds())
}
