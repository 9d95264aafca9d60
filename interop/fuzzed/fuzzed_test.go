//go:build interop

// Package fuzzed sends a server mutated SQL, as a user who has no grants.
package fuzzed

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/ground/metastore"
	"tarn/interop/peers"
)

var (
	length = flag.Duration("for", 15*time.Second, "how long statements are sent")
	seed   = flag.Uint64("seed", 1, "where the mutations start")
)

const (
	clients = 2
	timeout = 2 * time.Second
	// mostMemory is for the server itself. Its query engines have limits of their own.
	mostMemory = 1 << 30
)

// tally is what became of the statements.
type tally struct {
	sync.Mutex
	outcomes map[string]int
	slowest  time.Duration
}

var classPattern = regexp.MustCompile(`^\[([A-Z_]+)`)

// send returns the class of a statement's error, or else its state.
func send(server peers.Server, token, statement string) (outcome string, err error) {
	body, err := json.Marshal(struct {
		Statement string `json:"statement"`
		Wait      string `json:"wait_timeout"`
		Rows      int    `json:"row_limit"`
	}{statement, "50s", 10_000})
	if err != nil {
		return "", err
	}
	request, err := http.NewRequest(http.MethodPost, server.URL+"/api/2.0/sql/statements", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		_, err := io.Copy(io.Discard, response.Body)
		return response.Status, err
	}
	var reply struct {
		Status struct {
			State string
			Error struct{ Message string }
		}
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	if class := classPattern.FindStringSubmatch(reply.Status.Error.Message); class != nil {
		return class[1], err
	}
	return reply.Status.State, err
}

func TestFuzzedStatementsLeaveTheServerUpAndWithinItsLimits(t *testing.T) {
	t.Log("seed", *seed)
	home := t.TempDir()
	peers.Output(t, peers.Command(t, nil, peers.Tarn(t), "--home", home, "sql", "CREATE USER stranger"))
	server := peers.Serve(t, home, nil, "--statement-memory", "256MiB", "--statement-timeout", timeout.String())
	stranger, admin, texts := server.Token(t, "stranger"), server.Token(t, metastore.Admin), loadCorpus(t)
	end, all := time.Now().Add(*length), tally{outcomes: map[string]int{}}

	var sending sync.WaitGroup
	for client := range uint64(clients) {
		sending.Go(func() {
			for m := (mutator{texts, rand.New(rand.NewPCG(*seed, client))}); time.Now().Before(end); {
				statement, started := m.statement(), time.Now()
				outcome, err := send(server, stranger, statement)
				took := time.Since(started)
				if !assert.NoError(t, err, "%.3000s", statement) {
					return
				}
				// An unfinished statement has outlived its timeout by most of a minute.
				assert.NotContains(t, []string{"PENDING", "RUNNING", "500 Internal Server Error"}, outcome, "%.3000s", statement)
				if outcome == "INTERNAL_ERROR" || took > 2*timeout {
					t.Logf("%s after %.1f s: %.1500s", outcome, took.Seconds(), statement)
				}
				all.Lock()
				all.outcomes[outcome]++
				all.slowest = max(all.slowest, took)
				all.Unlock()
			}
		})
	}
	var memory, files float64
	for time.Now().Before(end) {
		memory = max(memory, server.Metric(t, admin, "process_resident_memory_bytes"))
		files = max(files, server.Metric(t, admin, "process_open_fds"))
		time.Sleep(200 * time.Millisecond)
	}
	sending.Wait()

	t.Logf("at most %.0f MB and %.0f open files; the slowest took %.1f s; outcomes: %v", memory/1e6, files, all.slowest.Seconds(), all.outcomes)
	require.Less(t, memory, float64(mostMemory))
	require.Less(t, files, 200.0)
	require.Positive(t, all.outcomes["SUCCEEDED"])
	outcome, err := send(server, stranger, "SELECT 1")
	require.NoError(t, err)
	require.Equal(t, "SUCCEEDED", outcome)
}
