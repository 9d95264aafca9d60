package peers

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Trino is a one-node cluster that reads a MinIO: by path in its catalog "delta", and
// through Tarn's Iceberg catalog in "iceberg".
type Trino struct{ endpoint string }

// StartTrino starts Trino, with the properties that lead its Iceberg connector to Tarn.
// That is slow, so let subtests share one.
func StartTrino(t testing.TB, minio Store, icebergCatalog string) Trino {
	t.Helper()
	return startTrino(t, minio, icebergCatalog, "0s", "-Xmx2G", "-XX:TieredStopAtLevel=1")
}

// StartTrinoAtFullSpeed is for benchmarks. It compiles fully, caches tables' logs as by default,
// and lets a query have so many GiB.
func StartTrinoAtFullSpeed(t testing.TB, minio Store, memory int) Trino {
	t.Helper()
	const unusedCatalog = "connector.name=iceberg\niceberg.catalog.type=testing_file_metastore\nhive.metastore.catalog.dir=file:///nowhere"
	return startTrino(t, minio, unusedCatalog, "5m", "-XX:ReservedCodeCacheSize=512M",
		fmt.Sprintf("-Xmx%dG", memory+2), fmt.Sprintf("-Dquery.max-memory-per-node=%dGB", memory), "-Dmemory.heap-headroom-per-node=1GB")
}

func startTrino(t testing.TB, minio Store, icebergCatalog, logCacheTime string, jvmOptions ...string) Trino {
	t.Helper()
	home, dir, port := filepath.Join(trino.Dir(t), "opt", "trino-server"), t.TempDir(), freePort(t)
	server := Trino{"http://" + loopback + ":" + port}
	s3 := []string{
		"hive.s3.endpoint=" + minio.Endpoint, "hive.s3.path-style-access=true", "hive.s3.ssl.enabled=false",
		"hive.s3.aws-access-key=" + Account, "hive.s3.aws-secret-key=" + Secret,
	}
	for name, lines := range map[string][]string{
		"config.properties": {
			"coordinator=true", "node-scheduler.include-coordinator=true", "web-ui.enabled=false",
			"node.environment=test", "node.bind-ip=" + loopback, "node.internal-address=" + loopback,
			"http-server.http.port=" + port, "http-server.log.enabled=false", "discovery.uri=" + server.endpoint,
			"plugin.dir=" + filepath.Join(dir, "plugin"), "catalog.config-dir=" + filepath.Join(dir, "catalog"),
		},
		"catalog/delta.properties": append([]string{
			"connector.name=delta_lake", "hive.metastore=file", "hive.metastore.catalog.dir=file://" + filepath.Join(dir, "metastore"),
			"delta.register-table-procedure.enabled=true", "delta.enable-non-concurrent-writes=true", "delta.metadata.cache-ttl=" + logCacheTime,
		}, s3...),
		"catalog/iceberg.properties": append([]string{icebergCatalog}, s3...),
	} {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644))
	}
	// Each plugin that is left out saves seconds.
	require.NoError(t, os.Mkdir(filepath.Join(dir, "plugin"), 0o755))
	for _, plugin := range []string{"delta-lake", "iceberg"} {
		require.NoError(t, os.Symlink(filepath.Join(home, "plugin", plugin), filepath.Join(dir, "plugin", plugin)))
	}

	ready := func() bool {
		_, err := server.Try("SELECT count(*) FROM delta.information_schema.schemata")
		return err == nil
	}
	serve(t, ready, []string{"AWS_REGION=us-east-1"}, trino.Bin(t, "java"), append(jvmOptions,
		"-Djdk.attach.allowAttachSelf=true", "-Dconfig="+filepath.Join(dir, "config.properties"),
		"-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer")...)
	server.Query(t, "CREATE SCHEMA delta.tables")
	return server
}

// Register makes the Delta table at an s3:// or file:// location known, and returns a name for it.
func (c Trino) Register(t testing.TB, location string) string {
	t.Helper()
	name := "t" + strings.ToLower(rand.Text())
	c.Query(t, fmt.Sprintf("CALL delta.system.register_table('tables', '%s', '%s')", name, strings.ReplaceAll(location, "'", "''")))
	return "delta.tables." + name
}

// Query is Try for a statement that must succeed.
func (c Trino) Query(t testing.TB, statement string) [][]any {
	t.Helper()
	rows, err := c.Try(statement)
	require.NoError(t, err, statement)
	return rows
}

// Try runs a statement and returns its rows, in which numbers are json.Number.
func (c Trino) Try(statement string) ([][]any, error) {
	// Trino answers for some seconds before its one node is announced for a catalog.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(500 * time.Millisecond) {
		rows, err := c.run(statement)
		if err == nil || !strings.Contains(err.Error(), "NO_NODES_AVAILABLE") || time.Now().After(deadline) {
			return rows, err
		}
	}
}

func (c Trino) run(statement string) ([][]any, error) {
	var rows [][]any
	page, err := fetchPage(http.MethodPost, c.endpoint+"/v1/statement", strings.NewReader(statement))
	for err == nil {
		if page.Error != nil {
			return nil, fmt.Errorf("%s: %s", page.Error.ErrorName, page.Error.Message)
		}
		if rows = append(rows, page.Data...); page.NextURI == "" {
			return rows, nil
		}
		page, err = fetchPage(http.MethodGet, page.NextURI, nil)
	}
	return nil, err
}

type trinoPage struct {
	NextURI string
	Data    [][]any
	Error   *struct{ ErrorName, Message string }
}

func fetchPage(method, url string, body io.Reader) (page trinoPage, err error) {
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return page, err
	}
	request.Header.Set("X-Trino-User", Account)
	request.Header.Set("X-Trino-Time-Zone", "UTC")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return page, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return page, fmt.Errorf("%s %s: %s", method, url, reply.Status)
	}
	decoder := json.NewDecoder(reply.Body)
	decoder.UseNumber()
	err = decoder.Decode(&page)
	return page, err
}
