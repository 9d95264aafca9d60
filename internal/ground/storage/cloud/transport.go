// Package cloud holds what the cloud backends share: connections, retries, error
// messages, checksums and uploads in parts.
package cloud

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"tarn/internal/ground/fault"
)

const (
	connections = 256
	// dialTimeout outlasts one lost SYN and its retransmission.
	dialTimeout = 2500 * time.Millisecond
	// stallTimeout ends a request on which no byte has moved.
	stallTimeout = 2 * time.Minute
)

// Tune sets a transport up for many small concurrent requests.
func Tune(t *http.Transport) {
	dialer := net.Dialer{Timeout: dialTimeout}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn}, nil
	}
	t.Proxy = http.ProxyFromEnvironment
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 4*connections, connections
	t.IdleConnTimeout, t.TLSHandshakeTimeout = time.Minute, 10*time.Second
	// Objects are read as they are stored, whatever their Content-Encoding.
	t.DisableCompression = true
	// HTTP/2 would squeeze all transfers through one connection.
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
}

// NewTransport returns a tuned transport.
func NewTransport() *http.Transport {
	t := new(http.Transport)
	Tune(t)
	return t
}

type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(p)
}

// ForCleanup returns a short-lived context for undoing a write that failed, perhaps
// because ctx ended.
func ForCleanup(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

// CheckEndpoint refuses a malformed endpoint, and plain http unless the variable
// allowHTTP is true.
func CheckEndpoint(endpoint, setting, allowHTTP string) error {
	// The value is not repeated, as it may hold a password.
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return fault.ErrInvalid.New("%s is not a valid endpoint; write it as https://host:port", setting)
	}
	if parsed.Scheme == "http" && !IsOn(allowHTTP) {
		return fault.ErrInvalid.New("%s uses plain http, which is not encrypted; use https, or set %s=true", setting, allowHTTP)
	}
	return nil
}

// IsOn reports whether an environment variable is true, in any spelling that
// deltalake accepts.
func IsOn(variable string) bool {
	return slices.Contains([]string{"1", "true", "on", "yes", "y"}, strings.ToLower(os.Getenv(variable)))
}
