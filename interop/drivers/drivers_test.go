//go:build interop

// Package drivers holds Tarn against Databricks' SQL drivers, and the tools that are built on them.
package drivers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/interop/peers"
)

// warehouse is a server with the tables of setup.sql.
type warehouse struct {
	peers.Server
	secured peers.Secured
	token   string
}

func start(t *testing.T) warehouse {
	t.Parallel()
	w := warehouse{Server: peers.Serve(t, filepath.Join(t.TempDir(), "home"), nil)}
	w.secured, w.token = w.Secure(t), w.Token(t, "admin")
	setup, err := os.ReadFile("setup.sql")
	require.NoError(t, err)
	w.sql(t, string(setup))
	return w
}

// sql returns the lines of CSV that a script gives an admin.
func (w warehouse) sql(t *testing.T, script string) []string {
	t.Helper()
	return strings.Fields(string(peers.Output(t, peers.Command(t, w.Env(w.token), peers.Tarn(t), "sql", "--format", "csv", script))))
}

// env has an admin's token, and that of the service principal robot, who may read only shop.customers.
func (w warehouse) env(t *testing.T) []string {
	return append(w.secured.Env(w.token), "TARN_URL="+w.URL, "ROBOT_TOKEN="+w.Token(t, "robot"))
}

func TestPythonConnector(t *testing.T) {
	env := start(t).env(t)
	for _, protocol := range []string{"thrift", "columns", "rest"} {
		t.Run(protocol, func(t *testing.T) { peers.PythonDrivers.Python(t, env, nil, "connector.py", protocol) })
	}
}

func TestSQLAlchemyReflectsAndWrites(t *testing.T) {
	peers.PythonDrivers.Python(t, start(t).env(t), nil, "reflection.py")
}

func TestNodeDriver(t *testing.T) {
	env := append(start(t).env(t), "NODE_PATH="+filepath.Join(peers.NodeDriver.Dir(t), "lib", "node_modules"))
	require.Contains(t, string(peers.Output(t, peers.Command(t, env, "node", "node_driver.js"))), "all passed")
}

func TestJDBCDriver(t *testing.T) {
	java := peers.Command(t, start(t).env(t), "java", "--add-opens=java.base/java.nio=ALL-UNNAMED", "-XX:TieredStopAtLevel=1", "-cp", peers.JDBCDriver.Jars(t), "Jdbc.java")
	require.Contains(t, string(peers.Output(t, java)), "all passed")
}

func TestTheSDKSignsInAsAServicePrincipal(t *testing.T) {
	const script = `import json, os
from databricks.sdk import WorkspaceClient
client = WorkspaceClient(host=os.environ["TARN_URL"], client_id="robot", client_secret=os.environ["ROBOT_TOKEN"])
print(json.dumps([client.config.auth_type, client.current_user.me().user_name]))`
	var signedIn []string
	peers.Clients.Python(t, start(t).env(t), &signedIn, "-c", script)
	require.Equal(t, []string{"oauth-m2m", "robot"}, signedIn)
}

func TestGoDriver(t *testing.T) {
	w := start(t)
	cmd := peers.Command(t, []string{"DSN=" + w.DSN(w.token) + "&catalog=main&schema=shop"}, "go", "test", "-count=1", "-v", ".")
	cmd.Dir = "godriver"
	require.Contains(t, string(peers.Output(t, cmd)), "--- PASS: TestDriver")
}
