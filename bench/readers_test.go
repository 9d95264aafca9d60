//go:build bench

package bench

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/stretchr/testify/require"

	"tarn/internal/ground/slice"
	"tarn/interop/peers"
)

// reading is one run of a read. Peak is in bytes, or 0 if it is unknown.
type reading struct {
	Wall, CPU, Peak float64
	rows            [][]string
	// requests went to an object store, which sent so many bytes.
	requests int
	bytes    int64
}

// reader is one way to do a read.
type reader struct {
	name string
	read func(t *testing.T) reading
}

// spelled writes values alike for all engines.
func spelled(rows [][]any) [][]string {
	texts := make([][]string, len(rows))
	for i, row := range rows {
		for _, value := range row {
			texts[i] = append(texts[i], fmt.Sprint(value))
		}
	}
	return texts
}

// then changes what a reader gives.
func (r reader) then(change func(*reading)) reader {
	return reader{r.name, func(t *testing.T) reading {
		got := r.read(t)
		change(&got)
		return got
	}}
}

// after does something before each read, off the clock.
func (r reader) after(prepare func()) reader {
	return reader{r.name, func(t *testing.T) reading {
		prepare()
		return r.read(t)
	}}
}

// through counts what a read asks of a store.
func (r reader) through(store *peers.Proxy) reader {
	return r.after(func() { store.Take() }).then(func(got *reading) {
		time.Sleep(50 * time.Millisecond) // The proxy notes a request just after it has answered.
		for _, request := range store.Take() {
			got.requests++
			got.bytes += request.Received
		}
	})
}

func decodeExactly(t *testing.T, content []byte, into any) {
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(into), "%s", content)
}

// wholeProcess runs a command, and returns its cost and its output.
func wholeProcess(t *testing.T, cmd *exec.Cmd) (r reading, output []byte) {
	measured := peers.Clients.PythonCommand(t, nil, append([]string{"measure.py"}, cmd.Args...)...)
	measured.Env = cmd.Env
	output = bytes.TrimSpace(peers.Output(t, measured))
	last := bytes.LastIndexByte(output, '\n') + 1
	decodeExactly(t, output[last:], &r)
	return r, output[:last]
}

func cliReader(env []string, sql string) reader {
	return reader{"tarn sql", func(t *testing.T) reading {
		r, output := wholeProcess(t, peers.Command(t, env, peers.Tarn(t), "sql", "--format", "csv", sql))
		rows, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
		require.NoError(t, err)
		r.rows = rows[1:]
		return r
	}}
}

// pythonReader is timed inside its process.
func pythonReader(name string, peer peers.Peer, env []string, args ...string) reader {
	return reader{name, func(t *testing.T) reading {
		r, output := wholeProcess(t, peer.PythonCommand(t, env, args...))
		var inside struct {
			Rows      [][]any
			Wall, CPU float64
		}
		decodeExactly(t, output, &inside)
		r.Wall, r.CPU, r.rows = inside.Wall, inside.CPU, spelled(inside.Rows)
		return r
	}}
}

// request gives the server's CPU time, which comes in hundredths of a second, and its
// resident size afterwards.
func (s catalogServer) request(t *testing.T, request, body string) (r reading, reply []byte) {
	var content bytes.Buffer
	c, before := s.connect(t), s.metric(t, "process_cpu_seconds_total")
	r.Wall = timed(func() {
		status, err := c.call(request, body, &content)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status, content.String())
	}).Seconds()
	r.CPU, r.Peak = s.metric(t, "process_cpu_seconds_total")-before, s.metric(t, "process_resident_memory_bytes")
	return r, content.Bytes()
}

func (s catalogServer) statementReader(sql string) reader {
	return reader{"statements API", func(t *testing.T) reading {
		r, content := s.request(t, "POST /api/2.0/sql/statements", fmt.Sprintf(`{"wait_timeout":"50s","statement":%q}`, sql))
		var reply struct {
			Status struct{ State string }
			Result struct {
				Rows [][]any `json:"data_array"`
			}
		}
		decodeExactly(t, content, &reply)
		require.Equal(t, "SUCCEEDED", reply.Status.State, "%s", content)
		r.rows = spelled(reply.Result.Rows)
		return r
	}}
}

func ownCPU() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// duck is the DuckDB that Tarn is built with, in this process and with its default settings.
type duck struct {
	db   duckdb.Database
	conn duckdb.Connection
}

func openDuck(t *testing.T) (d duck) {
	require.Equal(t, duckdb.StateSuccess, duckdb.Open("", &d.db))
	require.Equal(t, duckdb.StateSuccess, duckdb.Connect(d.db, &d.conn))
	return d
}

func (d duck) close() {
	duckdb.Disconnect(&d.conn)
	duckdb.Close(&d.db)
}

// run returns the rows of a statement that has a text in its first column, or no rows.
func (d duck) run(t *testing.T, sql string) (rows []string) {
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	state := duckdb.Query(d.conn, sql, &result)
	require.Equal(t, duckdb.StateSuccess, state, duckdb.ResultError(&result))
	for chunk := duckdb.FetchChunk(result); chunk.Ptr != nil; chunk = duckdb.FetchChunk(result) {
		texts := unsafe.Slice((*duckdb.StringT)(duckdb.VectorGetData(duckdb.DataChunkGetVector(chunk, 0))), duckdb.DataChunkGetSize(chunk))
		for i := range texts {
			rows = append(rows, duckdb.StringTData(&texts[i]))
		}
		duckdb.DestroyDataChunk(&chunk)
	}
	return rows
}

func (d duck) query(t *testing.T, sql string) [][]string {
	return slice.Map(d.run(t, "SELECT concat_ws(' ', *COLUMNS(*)) FROM ("+sql+")"), strings.Fields)
}

// duckReader's time includes opening the database.
func duckReader(sql string) reader {
	return reader{"DuckDB", func(t *testing.T) (r reading) {
		var d duck
		before := ownCPU()
		r.Wall = timed(func() {
			d = openDuck(t)
			r.rows = d.query(t, sql)
		}).Seconds()
		r.CPU = ownCPU() - before
		d.close()
		return r
	}}
}

// compareReaders runs the readers in turn, and logs their medians against the first's.
// Those that give rows must give the same.
func compareReaders(t *testing.T, runs int, readers ...reader) {
	t.Helper()
	readings := make([][]reading, len(readers))
	for range runs {
		for i, r := range readers {
			got := r.read(t)
			slices.SortFunc(got.rows, slices.Compare)
			if readings[i] = append(readings[i], got); got.rows != nil {
				require.Equal(t, readings[0][0].rows, got.rows, r.name)
			}
		}
	}
	median := func(i int, of func(reading) float64) float64 {
		var values []float64
		for _, r := range readings[i] {
			values = append(values, of(r))
		}
		return slices.Sorted(slices.Values(values))[runs/2]
	}
	wall, cpu := func(r reading) float64 { return r.Wall }, func(r reading) float64 { return r.CPU }
	for i, r := range readers {
		t.Logf("%-21s %6.3f s (%6.2fx), CPU %6.3f s (%6.2fx), %4.0f MB, %5.0f requests for %6.1f MB", r.name,
			median(i, wall), median(i, wall)/median(0, wall), median(i, cpu), median(i, cpu)/median(0, cpu),
			median(i, func(r reading) float64 { return r.Peak / 1e6 }), median(i, func(r reading) float64 { return float64(r.requests) }),
			median(i, func(r reading) float64 { return float64(r.bytes) / 1e6 }))
	}
}
