package peers

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Proxy is a store seen from afar. Its Endpoint and Env lead through the proxy.
type Proxy struct {
	Store
	mu       sync.Mutex
	requests []Request
}

// Request is one request that went through a Proxy.
type Request struct {
	Method string
	// Path starts with the bucket, as in /lake/key.
	Path       string
	Start, End time.Time
	// Sent and Received count the bytes of the bodies, from the client's side.
	Sent, Received int64
}

// Delayed puts a proxy before the store that holds each request for latency.
func (s Store) Delayed(t testing.TB, latency time.Duration) *Proxy {
	t.Helper()
	return s.Holding(t, func(*http.Request) time.Duration { return latency })
}

// Holding is Delayed with a time for each request.
func (s Store) Holding(t testing.TB, latency func(*http.Request) time.Duration) *Proxy {
	t.Helper()
	return s.proxy(t, latency, &link{})
}

// Capped puts a proxy before the store through which so many bytes a second pass, both ways together.
func (s Store) Capped(t testing.TB, bytesPerSecond int) *Proxy {
	t.Helper()
	return s.proxy(t, func(*http.Request) time.Duration { return 0 }, &link{bytesPerSecond: bytesPerSecond})
}

// link holds bytes to a rate, unless that is 0.
type link struct {
	bytesPerSecond int
	mu             sync.Mutex
	busyUntil      time.Time
}

func (l *link) carry(bytes int) {
	if l.bytesPerSecond == 0 {
		return
	}
	l.mu.Lock()
	// A sleep that has overrun is made up for.
	if idle := time.Now().Add(-20 * time.Millisecond); l.busyUntil.Before(idle) {
		l.busyUntil = idle
	}
	l.busyUntil = l.busyUntil.Add(time.Duration(bytes) * time.Second / time.Duration(l.bytesPerSecond))
	arrival := l.busyUntil
	l.mu.Unlock()
	time.Sleep(time.Until(arrival))
}

func (s Store) proxy(t testing.TB, latency func(*http.Request) time.Duration, way *link) *Proxy {
	t.Helper()
	target, err := url.Parse(s.Endpoint)
	require.NoError(t, err)
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	// The Host header, which is signed, passes unchanged.
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, forward.BufferPool, forward.ErrorLog = transport, new(buffers), log.New(io.Discard, "", 0)

	p := &Proxy{Store: s}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, body, reply := time.Now(), &countingBody{ReadCloser: r.Body, way: way}, &countingWriter{ResponseWriter: w, way: way}
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.requests = append(p.requests, Request{r.Method, r.URL.Path, start, time.Now(), body.bytes.Load(), reply.bytes})
		}()
		time.Sleep(latency(r))
		r.Body = body
		forward.ServeHTTP(reply, r)
	}))
	t.Cleanup(server.Close)
	p.Endpoint, p.Env = server.URL, nil
	for _, setting := range s.Env {
		p.Env = append(p.Env, strings.ReplaceAll(setting, s.Endpoint, server.URL))
	}
	return p
}

// Take returns the requests that have ended since it was last called.
func (p *Proxy) Take() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.requests
	p.requests = nil
	return taken
}

type countingBody struct {
	io.ReadCloser
	way   *link
	bytes atomic.Int64
}

func (b *countingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.way.carry(n)
	b.bytes.Add(int64(n))
	return n, err
}

type countingWriter struct {
	http.ResponseWriter
	way   *link
	bytes int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.way.carry(len(p))
	n, err := w.ResponseWriter.Write(p)
	w.bytes += int64(n)
	return n, err
}

// buffers keep the proxy's own garbage out of a measurement.
type buffers struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (b *buffers) Get() []byte {
	if spare, ok := b.pool.Get().(*buffer); ok {
		return spare[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(spare []byte) { b.pool.Put((*buffer)(spare)) }
