package peers

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Server is tarn serve, running until the test ends.
type Server struct {
	URL, Home string
}

// Serve starts a server on a home, which may be new.
func Serve(t testing.TB, home string, env []string, flags ...string) Server {
	t.Helper()
	address := loopback + ":" + freePort(t)
	s := Server{URL: "http://" + address, Home: home}
	serve(t, answers(s.URL+"/healthz", http.StatusOK), env, Tarn(t), slices.Concat([]string{"serve", "--home", home, "--listen", address}, flags)...)
	return s
}

// Token returns a new token for a principal.
func (s Server) Token(t testing.TB, principal string) string {
	t.Helper()
	return strings.TrimSpace(string(Output(t, Command(t, nil, Tarn(t), "--home", s.Home, "token", "create", principal))))
}

// Metric returns the value of one of the server's metrics that has no labels.
func (s Server) Metric(t testing.TB, token, name string) float64 {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/metrics", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	line := regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindSubmatch(page)
	require.NotNil(t, line, "%s", page)
	value, err := strconv.ParseFloat(string(line[1]), 64)
	require.NoError(t, err)
	return value
}

// Env leads a client to the server.
func (s Server) Env(token string) []string {
	return []string{"TARN_URL=" + s.URL, "TARN_TOKEN=" + token}
}

// DSN leads Databricks' driver for Go to the server.
func (s Server) DSN(token string) string {
	return "http://token:" + token + "@" + strings.TrimPrefix(s.URL, "http://") + "/sql/1.0/warehouses/tarn?enableTelemetry=false"
}

// Tarn returns the path of the tarn binary, built from this checkout.
func Tarn(t testing.TB) string {
	t.Helper()
	path, err := buildTarn()
	require.NoError(t, err)
	return path
}

var buildTarn = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	// A lasting path spares the linker when nothing has changed.
	path := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "bin", "tarn")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if output, err := exec.Command("go", "build", "-o", path, "tarn/cmd/tarn").CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build tarn: %w\n%s", err, output)
	}
	return path, nil
})

// Worker starts tarn worker in a home of its own, as on another machine, until the test ends.
func Worker(t testing.TB, env []string, flags ...string) *os.Process {
	t.Helper()
	cmd := Command(t, env, Tarn(t), append([]string{"worker", "--home", t.TempDir(), "--log-level", "warn"}, flags...)...)
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // It is killed.
	return cmd.Process
}
