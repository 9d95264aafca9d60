//go:build interop

package interop

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/metastore/metastoretest"
	"tarn/interop/peers"
)

func TestPostgreSQL(t *testing.T) {
	db := peers.Postgres(t)
	t.Run("the metastore's suite", func(t *testing.T) {
		env := []string{metastoretest.Variable + "=" + db.URL}
		output := peers.Output(t, peers.Command(t, env, "go", "test", "-vet=off", "-count=1", "-v", "tarn/internal/ground/metastore", "tarn/internal/ground/jobs", "tarn/internal/core/record"))
		require.Contains(t, string(output), "--- PASS: TestMoveToPostgres")
	})
	t.Run("a move from SQLite", func(t *testing.T) { testMove(t, metastoretest.NewSchema(t, db.URL)) })
	t.Run("a shared rewrite", func(t *testing.T) { testSharedRewrite(t, metastoretest.NewSchema(t, db.URL)) })
	// This comes last, as the database that it restarts ends with it.
	t.Run("two servers and three workers", func(t *testing.T) { testCluster(t, db) })
}

// refused returns what a command that must fail prints.
func (w workbench) refused(t *testing.T, args ...string) string {
	output, err := peers.Command(t, w.env, peers.Tarn(t), args...).CombinedOutput()
	require.Error(t, err, "%s", output)
	require.NotContains(t, string(output), peers.Secret)
	return string(output)
}

func (w workbench) with(env ...string) workbench {
	return workbench{root: w.root, env: slices.Concat(w.env, env)}
}

func testMove(t *testing.T, database string) {
	unused := httptest.NewServer(http.NotFoundHandler())
	defer unused.Close()
	credential := " OPTIONS (access_key_id = 'a', secret_access_key = 'b', endpoint = '" + unused.URL + "', region = 'us-east-1')"
	before := workbench{root: t.TempDir(), env: []string{"TARN_HOME=" + t.TempDir(), "AWS_ALLOW_HTTP=true"}}
	before.sql(t, "CREATE TABLE t LOCATION '"+before.root+"/t' AS SELECT 1 AS id", "ALTER TABLE t SET MANAGED", "INSERT INTO t VALUES (2)",
		"CREATE STORAGE CREDENTIAL one"+credential)
	after := before.with("TARN_DATABASE_URL=" + database)
	wrong := before.with("TARN_DATABASE_URL=" + strings.Replace(database, peers.Secret, peers.Secret+"x", 1))
	require.Contains(t, wrong.refused(t, "move-metastore"), "password authentication failed")
	require.Contains(t, string(peers.Output(t, peers.Command(t, after.env, peers.Tarn(t), "move-metastore", "--format", "csv"))), "handovers,1")

	require.Contains(t, before.refused(t, "sql", "SELECT * FROM t"), "[METASTORE_MOVED]")
	after.sql(t, "INSERT INTO t VALUES (3)", "ALTER TABLE t UNSET MANAGED", "ALTER TABLE t SET MANAGED", "CREATE STORAGE CREDENTIAL two"+credential)
	require.Equal(t, []int64{1, 2, 3}, after.ids(t))

	home := t.TempDir()
	elsewhere := after.with("TARN_HOME=" + home)
	require.JSONEq(t, `[{"n":3}]`, string(elsewhere.sql(t, "SELECT count(*) AS n FROM system.access.audit WHERE action_name = 'convertTable'")))
	require.Contains(t, elsewhere.refused(t, "sql", "SELECT * FROM t"), "[DISK_NOT_SHARED]")
	require.Contains(t, elsewhere.refused(t, "sql", "CREATE TABLE u (id INT)"), "[DISK_NOT_SHARED]")
	require.Contains(t, elsewhere.refused(t, "sql", "CREATE STORAGE CREDENTIAL three"+credential), "every machine")
	require.NoError(t, os.WriteFile(filepath.Join(home, "credentials.key"), []byte(strings.Repeat("A", 43)+"="), 0o600))
	require.Contains(t, elsewhere.refused(t, "sql", "CREATE STORAGE CREDENTIAL three"+credential), "key")
}

// gate is a way to the store on which chosen requests wait until it is opened. They then
// arrive, whatever has become of their sender.
type gate struct {
	env     []string
	holds   atomic.Pointer[trap]
	passing sync.RWMutex
}

type trap struct {
	catches func(*http.Request) bool
	caught  chan struct{}
	open    chan struct{}
}

func newGate(t *testing.T, store peers.Store) *gate {
	target, err := url.Parse(store.Endpoint)
	require.NoError(t, err)
	forward, g := httputil.NewSingleHostReverseProxy(target), &gate{}
	forward.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if trap := g.holds.Load(); trap != nil && trap.catches(r) {
			g.passing.RLock()
			defer g.passing.RUnlock()
			body, _ := io.ReadAll(r.Body) // The store refuses one that is cut short.
			r.Body = io.NopCloser(bytes.NewReader(body))
			trap.caught <- struct{}{}
			select {
			case <-trap.open:
			case <-t.Context().Done():
			}
			sent, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
			defer cancel()
			r = r.WithContext(sent)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	g.env = []string{"AWS_ENDPOINT_URL=" + server.URL}
	return g
}

func (g *gate) hold(catches func(*http.Request) bool) {
	g.holds.Store(&trap{catches, make(chan struct{}, 1000), make(chan struct{})})
}

func (g *gate) awaitCatch(t *testing.T) {
	select {
	case <-g.holds.Load().caught:
	case <-time.After(2 * time.Minute):
		t.Fatal("the request to hold never came")
	}
}

// release returns once the store has answered the requests that were held.
func (g *gate) release() {
	close(g.holds.Swap(nil).open)
	g.passing.Lock()
	defer g.passing.Unlock()
}

// writeLargeTable writes over 32 MiB, below which a copy is not shared.
const writeLargeTable = `
import os, sys, deltalake, pyarrow
ids = list(range(48))
rows = pyarrow.table({"id": ids, "part": [str(i) for i in ids], "noise": [os.urandom(800_000) for _ in ids]})
deltalake.write_deltalake(sys.argv[1], rows, partition_by=["part"], writer_properties=deltalake.WriterProperties(compression="UNCOMPRESSED"))
`

// testCluster gives every process a home of its own, as if each had a machine. Only the
// workers that it harms have short leases, so that a slow machine changes nothing.
func testCluster(t *testing.T, db *peers.Database) {
	minio := peers.MinIO(t)
	w := minioWorkbench(t, minio).with("TARN_DATABASE_URL=" + db.URL)
	judge := w.startAgent(t)
	w.sql(t, "CREATE EXTERNAL LOCATION m URL '"+w.root+"'", "ALTER CATALOG main SET MANAGED LOCATION '"+w.root+"/managed'")
	create := func(name string) reply {
		created := judge.do(t, "create", w.root+"/"+name)
		w.sql(t, "CREATE TABLE "+name+" LOCATION '"+w.root+"/"+name+"'")
		return created
	}
	locate := func(name string) string {
		return decodeRows[handover](t, w.sql(t, "DESCRIBE DETAIL "+name))[0].Location
	}
	first := create("fencing")
	create("switching")

	// A worker stops as it sends one table's fence, and just before it switches another.
	stoppedGate, killedGate, othersGate := newGate(t, minio), newGate(t, minio), newGate(t, minio)
	fence := deltatest.LogKey(first.Version+1, "json")
	stoppedGate.hold(func(r *http.Request) bool {
		return r.Method == http.MethodPut && r.URL.Path == "/lake/fencing/"+fence || r.Method == http.MethodGet && r.URL.Path == "/lake/switching/"+fence
	})
	stopped := peers.Worker(t, w.with(stoppedGate.env...).env, "--lease-time", "3s")
	peers.Output(t, peers.Command(t, w.env, peers.Tarn(t), "convert", "fencing", "switching", "--detach"))
	stoppedGate.awaitCatch(t)
	stoppedGate.awaitCatch(t)
	require.NoError(t, stopped.Signal(syscall.SIGSTOP))

	others := w.with(othersGate.env...).env
	token := strings.TrimSpace(string(peers.Output(t, peers.Command(t, w.env, peers.Tarn(t), "token", "create", "admin"))))
	var servers [2]workbench
	for i := range servers {
		servers[i] = workbench{env: peers.Serve(t, t.TempDir(), others).Env(token)}
	}
	peers.Worker(t, others)
	require.Eventually(t, func() bool {
		done, _ := db.Count(t.Context(), "SELECT COUNT(*) FROM handovers WHERE state = 'SUCCEEDED'")
		return done == 2
	}, 2*time.Minute, 50*time.Millisecond)
	servers[0].sql(t, "INSERT INTO fencing VALUES (100, 'x')", "INSERT INTO switching VALUES (100, 'x')")
	// One goes back, so that a stale switch would show.
	servers[1].sql(t, "ALTER TABLE switching UNSET MANAGED", "INSERT INTO switching VALUES (101, 'x')")
	require.NoError(t, stopped.Signal(syscall.SIGCONT))
	stoppedGate.release()
	const givenUp = `SELECT count(*) AS n FROM system.access.audit
		WHERE action_name = 'convertTable' AND response.error_message <> 'CONVERSION_IN_PROGRESS'`
	for deadline := time.Now().Add(time.Minute); decodeRows[struct{ N int }](t, servers[0].sql(t, givenUp))[0].N < 2; {
		require.True(t, time.Now().Before(deadline), "the worker that woke has not given up")
	}
	require.Equal(t, slices.Concat(first.IDs, []int64{100}), judge.do(t, "read", locate("fencing")).IDs)
	require.Equal(t, w.root+"/switching", locate("switching"))
	require.Equal(t, slices.Concat(first.IDs, []int64{100, 101}), judge.do(t, "read", w.root+"/switching").IDs)
	require.NotEmpty(t, judge.try("read", w.root+"/fencing").Refused)

	testSharedLimits(t, w, servers[0])

	// All five share one copy. One is killed, one stopped, and the database restarts.
	killed := peers.Worker(t, w.with(killedGate.env...).env, "--lease-time", "3s")
	large := w.root + "/large"
	peers.Clients.Python(t, w.env, nil, "-c", writeLargeTable, large)
	servers[0].sql(t, "CREATE TABLE t LOCATION '"+large+"'")
	for _, g := range []*gate{stoppedGate, killedGate, othersGate} {
		g.hold(func(r *http.Request) bool { return r.Header.Get("X-Amz-Copy-Source") != "" })
	}
	db.AwaitMembers(t, 5)
	// A process takes at most its share of the files, by the count of members. These stand in
	// for the two whose short leases may lapse, so that the others always leave files for both.
	db.AddIdleMember(t)
	db.AddIdleMember(t)
	var output bytes.Buffer
	conversion := peers.Command(t, servers[1].env, peers.Tarn(t), "sql", "--format", "json", "ALTER TABLE t SET MANAGED")
	conversion.Stdout, conversion.Stderr = &output, t.Output()
	require.NoError(t, conversion.Start())
	killedGate.awaitCatch(t)
	require.NoError(t, killed.Kill())
	stoppedGate.awaitCatch(t)
	require.NoError(t, stopped.Signal(syscall.SIGSTOP))
	db.Restart(t)
	servers[0].sql(t, "INSERT INTO t (id, part) VALUES (48, '0')")
	othersGate.release()
	require.NoError(t, conversion.Wait())

	managed := decodeRows[handover](t, output.Bytes())[0]
	require.EqualValues(t, 49, managed.FilesCopied)
	servers[0].sql(t, "INSERT INTO t (id, part) VALUES (49, '0')")
	require.NoError(t, stopped.Signal(syscall.SIGCONT))
	stoppedGate.release()
	killedGate.release()
	ids := judge.do(t, "read", managed.Location).IDs
	require.Len(t, slices.Compact(slices.Clone(ids)), 50)
	require.Equal(t, ids, servers[1].ids(t))
	require.NotEmpty(t, judge.try("read", large).Refused)
}

// testSharedRewrite kills one of two workers as it uploads its share, which another must take on.
func testSharedRewrite(t *testing.T, database string) {
	minio := peers.MinIO(t)
	w := minioWorkbench(t, minio).with("TARN_DATABASE_URL=" + database)
	judge, large := w.startAgent(t), w.root+"/large"
	peers.Clients.Python(t, w.env, nil, "-c", writeLargeTable, large)
	w.sql(t, "CREATE TABLE t LOCATION '"+large+"'")
	before := judge.do(t, "read", large)

	isUpload := func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".parquet")
	}
	gates := []*gate{newGate(t, minio), newGate(t, minio), newGate(t, minio)}
	for _, g := range gates {
		g.hold(isUpload)
	}
	killed := peers.Worker(t, w.with(gates[0].env...).env, "--lease-time", "3s")
	peers.Worker(t, w.with(gates[1].env...).env)
	(&peers.Database{URL: database}).AwaitMembers(t, 2)
	rewrite := peers.Command(t, w.with(gates[2].env...).env, peers.Tarn(t), "sql", "OPTIMIZE t FULL")
	rewrite.Stderr = t.Output()
	require.NoError(t, rewrite.Start())
	for _, g := range gates {
		g.awaitCatch(t)
	}
	require.NoError(t, killed.Kill())
	for _, g := range gates {
		g.release()
	}
	require.NoError(t, rewrite.Wait())

	after := judge.do(t, "read", large)
	require.Equal(t, before.IDs, after.IDs)
	require.Equal(t, before.Version+1, after.Version)
	require.JSONEq(t, `[{"n":"48"}]`, string(w.sql(t, "SELECT operationMetrics['numRemovedFiles'] AS n FROM (DESCRIBE HISTORY t LIMIT 1)")))
}

// testSharedLimits has servers and workers with no limits of their own do a batch that has both.
func testSharedLimits(t *testing.T, w, server workbench) {
	const tables, bytesPerSecond = 4, 2000
	statements := []string{"CREATE SCHEMA main.many"}
	for i := range tables {
		statements = append(statements, fmt.Sprintf("CREATE TABLE main.many.t%d LOCATION '%s/many/t%[1]d' AS SELECT %[1]d AS id", i, w.root))
	}
	server.sql(t, statements...)
	started := time.Now()
	report := peers.Output(t, peers.Command(t, server.env, peers.Tarn(t),
		"convert", "--schema", "main.many", "--parallel", "2", "--copy-rate", strconv.Itoa(bytesPerSecond), "--format", "json"))
	elapsed, copied := time.Since(started).Seconds(), 0.0
	rows := decodeRows[struct {
		Status string
		Bytes  float64
	}](t, report)
	require.Len(t, rows, tables)
	for _, row := range rows {
		require.Equal(t, "SUCCESS", row.Status)
		copied += row.Bytes
	}
	require.Greater(t, elapsed+0.1, copied/bytesPerSecond)
}
