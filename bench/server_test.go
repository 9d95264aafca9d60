//go:build bench

package bench

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
	"tarn/interop/peers"
)

var loadTime = flag.Duration("load", 10*time.Minute, "how long TestMixedLoad runs")

const catalogAPI = "/api/2.1/unity-catalog"

// catalogServer serves the tables main.default.t0, t1, ... to a user who is no admin.
type catalogServer struct {
	peers.Server
	token string
}

func serveTables(t *testing.T, count int) catalogServer {
	dir, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	home, files := dir.Join("home"), dir.Join("files")
	var columns []types.Field
	for i := range 10 {
		columns = append(columns, types.Field{Name: fmt.Sprint("column_", i), Type: types.Of(types.Long), Nullable: true})
	}
	text, err := types.StructOf(columns...).JSON()
	require.NoError(t, err)
	commit := fmt.Appendf(nil, `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"t","format":{"provider":"parquet"},"schemaString":%q,"partitionColumns":[],"configuration":{}}}
`, text)

	// One transaction, and no syncs: CREATE TABLE would take minutes.
	meta, err := metastore.Open(t.Context(), home, time.Now)
	require.NoError(t, err)
	require.NoError(t, meta.Update(t.Context(), func(tx *metastore.Tx) error {
		in, err := tx.Schema(metastore.DefaultCatalog, metastore.DefaultSchema)
		require.NoError(t, err)
		for i := range count {
			name := fmt.Sprint("t", i)
			at := files.Join(name)
			require.NoError(t, os.MkdirAll(at.Join(delta.LogDir).Path(), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(at.Path(), delta.LogDir, "00000000000000000000.json"), commit, 0o600))
			table := metastore.Table{
				Securable: tx.NewSecurable(name, metastore.Admin), SchemaID: in.ID, State: metastore.Active,
				Type: metastore.External, Format: metastore.Delta, Location: metastore.Place{Location: at},
			}
			require.NoError(t, tx.SaveTable(table))
			require.NoError(t, tx.Claim(table.ID, metastore.ExternalTableClaim, at))
		}
		return nil
	}))
	require.NoError(t, meta.Close())

	s := catalogServer{Server: peers.Serve(t, home.Path(), nil, "--max-result-size", "16MiB")}
	s.token = s.Token(t, "user")
	peers.Output(t, peers.Command(t, nil, peers.Tarn(t), "--home", s.Home, "sql", fmt.Sprintf(`CREATE EXTERNAL LOCATION files URL '%s';
		GRANT CREATE EXTERNAL TABLE ON EXTERNAL LOCATION files TO user;
		GRANT USE CATALOG, USE SCHEMA, CREATE TABLE, SELECT, MODIFY, EXTERNAL USE SCHEMA ON CATALOG main TO user`, files)))
	return s
}

// connection is a client that takes little of the CPU that it shares with the server.
type connection struct {
	net.Conn
	replies *bufio.Reader
	token   string
}

func (s catalogServer) connect(t *testing.T) connection {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return connection{conn, bufio.NewReaderSize(conn, 16<<10), s.token}
}

// call sends a request such as "GET /healthz", and copies the reply's body.
func (c connection) call(request, body string, reply io.Writer) (status int, err error) {
	if _, err := fmt.Fprintf(c, "%s HTTP/1.1\r\nHost: tarn\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", request, c.token, len(body), body); err != nil {
		return 0, err
	}
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(reply, response.Body)
	return response.StatusCode, err
}

func (s catalogServer) metric(t *testing.T, name string) float64 {
	return s.Metric(t, s.token, name)
}

// rate sends count requests over 16 connections. It returns how many a second were
// answered, and the server's CPU time for each.
func (s catalogServer) rate(t *testing.T, count int, request func(i int) string) (float64, time.Duration) {
	var sent atomic.Int64
	var clients errgroup.Group
	cpu, started := s.metric(t, "process_cpu_seconds_total"), time.Now()
	for range 16 {
		c := s.connect(t)
		clients.Go(func() error {
			for i := int(sent.Add(1)); i <= count; i = int(sent.Add(1)) {
				if status, err := c.call(request(i), "", io.Discard); err != nil || status != http.StatusOK {
					return fmt.Errorf("%s: status %d: %w", request(i), status, err)
				}
			}
			return nil
		})
	}
	require.NoError(t, clients.Wait())
	perSecond := float64(count) / time.Since(started).Seconds()
	return perSecond, time.Duration((s.metric(t, "process_cpu_seconds_total") - cpu) / float64(count) * float64(time.Second))
}

func getTable(i int) string { return "GET " + catalogAPI + "/tables/main.default.t" + strconv.Itoa(i) }

// TestGetTable compares look-ups of tables, chosen at random from all, with /healthz.
func TestGetTable(t *testing.T) {
	for _, tables := range []int{1000, 100_000} {
		t.Run(strconv.Itoa(tables), func(t *testing.T) {
			s := serveTables(t, tables)
			first, firstCPU := s.rate(t, tables, func(i int) string { return getTable(i - 1) })
			t.Logf("first look-up: %.0f/s, %s of CPU each", first, firstCPU)
			for range 3 {
				health, healthCPU := s.rate(t, 50_000, func(int) string { return "GET /healthz" })
				get, getCPU := s.rate(t, 50_000, func(int) string { return getTable(rand.N(tables)) })
				t.Logf("/healthz: %.0f/s, %s of CPU each; get-table: %.0f/s, %s; ratio %.2f", health, healthCPU, get, getCPU, get/health)
			}
			t.Logf("resident: %.0f MB", s.metric(t, "process_resident_memory_bytes")/1e6)
		})
	}
}

// mixedRequests returns the next requests of a client, each followed by its body.
func mixedRequests(random *rand.Rand, client, tables int, files string) []string {
	statement := func(format string, args ...any) []string {
		return []string{"POST /api/2.0/sql/statements", fmt.Sprintf(`{"wait_timeout":"50s","statement":%q}`, fmt.Sprintf(format, args...))}
	}
	table, own := random.IntN(tables), fmt.Sprint("own_", client)
	drop := []string{"DELETE " + catalogAPI + "/tables/main.default." + own, ""}
	switch n := random.IntN(1000); {
	case n < 800:
		return []string{getTable(table), ""}
	case n < 850:
		return []string{"GET " + catalogAPI + "/tables?catalog_name=main&schema_name=default&max_results=50", ""}
	case n < 900:
		return []string{"GET " + catalogAPI + "/effective-permissions/catalog/main?principal=user", "", "GET " + catalogAPI + "/catalogs", ""}
	case n < 940:
		return statement("SELECT count(*), sum(column_0) FROM t%d", table)
	case n < 950:
		return statement("SELECT id, repeat('x', 100) FROM range(10000)")
	case n < 980:
		return statement("INSERT INTO t%d (column_0) VALUES (%d)", table, n)
	case n < 998:
		create := fmt.Sprintf(`{"catalog_name":"main","schema_name":"default","name":%q,"table_type":"MANAGED","columns":[{"name":"id","type_text":"int"}]}`, own)
		return append([]string{"POST " + catalogAPI + "/tables", create}, drop...)
	}
	return slices.Concat(statement("CREATE TABLE %s LOCATION '%s/%[1]s-%[3]d' AS SELECT 1 AS id", own, files, random.Int()),
		statement("ALTER TABLE %s SET MANAGED", own), statement("ALTER TABLE %s UNSET MANAGED", own), drop)
}

// TestMixedLoad has 64 clients look up, list, query, insert, create, drop and convert.
func TestMixedLoad(t *testing.T) {
	const tables = 1000
	s := serveTables(t, tables)
	var lock sync.Mutex
	outcomes := map[string]int{}
	state := regexp.MustCompile(`^\{"statement_id":"[^"]*","status":\{"state":"(\w+)"(?:,"error":\{"error_code":"\w+","message":"(\[[\w.]+\]))?`)
	var clients errgroup.Group
	end := time.Now().Add(*loadTime)
	for client := range 64 {
		c, random := s.connect(t), rand.New(rand.NewPCG(1, uint64(client)))
		clients.Go(func() error {
			for time.Now().Before(end) {
				for request := range slices.Chunk(mixedRequests(random, client, tables, filepath.Join(s.Home, "../files")), 2) {
					var reply strings.Builder
					status, err := c.call(request[0], request[1], &reply)
					if err != nil {
						return err
					}
					outcome := strconv.Itoa(status)
					if match := state.FindStringSubmatch(reply.String()); match != nil {
						outcome += " " + match[1] + match[2]
					}
					lock.Lock()
					outcomes[outcome]++
					lock.Unlock()
				}
			}
			return nil
		})
	}
	for range 10 {
		time.Sleep(*loadTime / 10)
		t.Logf("resident: %.0f MB, Go's heap goal: %.0f MB, goroutines: %.0f, open files: %.0f", s.metric(t, "process_resident_memory_bytes")/1e6,
			s.metric(t, "go_memstats_next_gc_bytes")/1e6, s.metric(t, "go_goroutines"), s.metric(t, "process_open_fds"))
	}
	require.NoError(t, clients.Wait())
	t.Log("replies:", outcomes)
	for outcome := range outcomes {
		require.NotRegexp(t, "^5|FAILED", outcome)
	}
}
