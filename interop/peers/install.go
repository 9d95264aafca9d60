// Package peers installs and starts the real engines and stores that the interop
// tests and benchmarks hold Tarn against. Every server listens on loopback only.
package peers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Peer is a set of programs, installed on first use under the user's cache directory.
type Peer struct {
	Name     string
	packages string
	install  func(dir string, packages []string) error
}

// The peers. Changing a list of packages installs that peer afresh.
var (
	// Clients are the Python engines and API clients, which both judge Tarn and are timed
	// beside it. This pyarrow is the newest that delta-sharing accepts.
	Clients = Peer{"pypi-clients", `
		databricks-sdk==0.180.0
		delta-sharing==1.4.2
		deltalake==1.8.0
		polars==2.2.0
		pyarrow==23.0.1
		pyiceberg==0.12.0`, pypi}
	// Daft is apart, as it asks for an older deltalake. Its Delta writer imports pyiceberg.
	Daft = Peer{"daft", "daft[unity]==0.7.26 deltalake==1.6.6 pyarrow==25.0.1 pyiceberg==0.12.0 unitycatalog==0.1.1", pypi}
	// PythonDrivers are Databricks' SQL connector, and SQLAlchemy on it.
	PythonDrivers = Peer{"python-drivers", "databricks-sql-connector[pyarrow]==4.11.0 databricks-sqlalchemy==2.0.10", pypi}
	// Dbt is apart, as it asks for an older connector. A later dbt-core cannot be installed from
	// a package index alone, as it fetches a parser from GitHub.
	Dbt        = Peer{"dbt", "dbt-core==1.11.17 dbt-databricks==1.12.7", pypi}
	NodeDriver = Peer{"node-driver", "@databricks/sql@2.1.0", npm}
	JDBCDriver = Peer{"jdbc-driver", "com.databricks:databricks-jdbc:3.4.5", maven}
	// Copiers are timed beside a conversion.
	Copiers = Peer{"copiers", "rclone=1.73.3 s5cmd=2.3.0", conda}
	// TPCH makes the tables of that benchmark.
	TPCH = Peer{"tpch", "tpchgen-cli==4.0.0", pypi}
	// TPCDS has that benchmark's generator, and Spark's spelling of its queries.
	TPCDS = Peer{"tpcds", "io.trino.tpcds:tpcds:1.4 com.google.guava:guava:26.0-jre org.apache.spark:spark-sql_2.13:4.1.2:jar:tests", maven}
	Lint  = Peer{"lint", "golangci-lint=2.12.2 ruff=0.16.9", conda}

	minioServer = Peer{"minio", "minio-server=2025.01.20.14.49.07", conda}
	trino       = Peer{"trino", "trino-server=434 openjdk=17", conda}
	postgres    = Peer{"postgres", "postgresql=17.10", conda}
	azurite     = Peer{"azurite", "azurite@3.37.0", npm}
	fakeGCS     = Peer{"fake-gcs-server", "github.com/fsouza/fake-gcs-server@v1.56.1", goInstall}

	// All lists the peers.
	All = []Peer{Clients, Daft, PythonDrivers, Dbt, NodeDriver, JDBCDriver, DeltalakeWithDynamoDB, Copiers, Lint, minioServer, trino, azurite, moto, fakeGCS, postgres, Spark4.Peer, Spark4.jars, Spark3.Peer, Spark3.jars, IcebergConnector}
)

// Install returns the peer's directory, installing it first if need be.
func (p Peer) Install() (string, error) {
	cache, err := p.cacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "tarn", "peers", p.Name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	stamp := filepath.Join(dir, ".tarn-packages")
	if installed, _ := os.ReadFile(stamp); string(installed) == p.packages {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := p.install(dir, strings.Fields(p.packages)); err != nil {
		return "", fmt.Errorf("cannot install %s: %w", p.Name, err)
	}
	return dir, os.WriteFile(stamp, []byte(p.packages), 0o644)
}

// Dir is Install for a test.
func (p Peer) Dir(t testing.TB) string {
	t.Helper()
	dir, err := p.Install()
	require.NoError(t, err)
	return dir
}

// Bin returns the path of one of the peer's programs.
func (p Peer) Bin(t testing.TB, program string) string {
	t.Helper()
	return filepath.Join(p.Dir(t), "bin", program)
}
