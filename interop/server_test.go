//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/interop/peers"
)

// served is a server with one external location, at root.
type served struct {
	peers.Server
	root string
	// env is an admin's.
	env []string
}

func startServed(t *testing.T, minio peers.Store, root, setUp string) served {
	// Keys that open nothing keep the server and its clients from looking for others.
	useless := []string{"AWS_ACCESS_KEY_ID=useless", "AWS_SECRET_ACCESS_KEY=useless", "AWS_ALLOW_HTTP=true", "AWS_REGION=us-east-1", "AWS_ENDPOINT_URL=" + minio.Endpoint}
	s := served{Server: peers.Serve(t, filepath.Join(t.TempDir(), "home"), useless), root: root}
	s.env = append(s.Env(s.Token(t, "admin")), useless...)
	peers.Output(t, peers.Command(t, s.env, peers.Tarn(t), "sql", setUp))
	return s
}

func serveMinIO(t *testing.T, minio peers.Store) served {
	return startServed(t, minio, minio.Root, fmt.Sprintf(`
		CREATE STORAGE CREDENTIAL keys OPTIONS (access_key_id = '%s', secret_access_key = '%s', endpoint = '%s', region = 'us-east-1');
		CREATE EXTERNAL LOCATION root URL '%s' WITH (STORAGE CREDENTIAL keys)`, peers.Account, peers.Secret, minio.Endpoint, minio.Root))
}

func onEachServedStore(t *testing.T, test func(*testing.T, served)) {
	minio := peers.MinIO(t)
	t.Run("disk", func(t *testing.T) {
		root := "file://" + t.TempDir()
		test(t, startServed(t, minio, root, fmt.Sprintf("CREATE EXTERNAL LOCATION root URL '%s'", root)))
	})
	t.Run("minio", func(t *testing.T) { test(t, serveMinIO(t, minio)) })
}

func TestDatabricksSDKUsesTheServer(t *testing.T) {
	onEachServedStore(t, func(t *testing.T, s served) {
		var sum int
		peers.Clients.Python(t, append(s.env, "DATABRICKS_CONFIG_FILE="+os.DevNull), &sum, "server_sdk.py", s.root, s.Token(t, "analyst"))
		require.Equal(t, 9000*8999/2, sum)
	})
}

func TestDatabricksSDKUsesVolumes(t *testing.T) {
	onEachServedStore(t, func(t *testing.T, s served) {
		left := -1
		peers.Clients.Python(t, append(s.env, "DATABRICKS_CONFIG_FILE="+os.DevNull), &left, "server_volumes.py", s.root)
		require.Zero(t, left)
	})
}

func TestPolarsUsesTheServer(t *testing.T) {
	onEachServedStore(t, func(t *testing.T, s served) {
		var ids map[string][]int
		peers.Clients.Python(t, s.env, &ids, "server_polars.py", "tour", s.root)
		require.Equal(t, map[string][]int{"t": {1, 2, 3}, "bare": {1, 2, 4}}, ids)
	})
}

func TestPolarsWritesAndReadsByNameThroughConversions(t *testing.T) {
	onEachServedStore(t, func(t *testing.T, s served) {
		var got struct {
			Written, Found []int
			Reads          int
			Failures       []string
		}
		peers.Clients.Python(t, s.env, &got, "server_polars.py", "through_conversions", s.root)
		require.Equal(t, got.Written, got.Found)
		require.Empty(t, got.Failures)
		require.Positive(t, got.Reads)
		t.Logf("%d commits, %d reads", len(got.Written), got.Reads)
	})
}
