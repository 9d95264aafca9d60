package peers

import (
	"encoding/pem"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Secured is a server as its clients have it behind a proxy that does TLS.
type Secured struct {
	Host, Port string
	// Authority is the path of the PEM file that clients must trust.
	Authority string
}

// Secure puts such a proxy before a server, until the test ends.
func (s Server) Secure(t testing.TB) Secured {
	t.Helper()
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	t.Cleanup(proxy.Close)
	secured := Secured{Authority: filepath.Join(t.TempDir(), "authority.pem")}
	secured.Host, secured.Port, err = net.SplitHostPort(proxy.Listener.Addr().String())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(secured.Authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600))
	return secured
}

// Env leads a client to the proxy.
func (s Secured) Env(token string) []string {
	return []string{
		"TARN_HOST=" + s.Host, "TARN_PORT=" + s.Port, "TARN_TOKEN=" + token, "DATABRICKS_CONFIG_FILE=" + os.DevNull,
		"REQUESTS_CA_BUNDLE=" + s.Authority, "SSL_CERT_FILE=" + s.Authority, "NODE_EXTRA_CA_CERTS=" + s.Authority,
	}
}
