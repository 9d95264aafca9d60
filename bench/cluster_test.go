//go:build bench

package bench

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/metastore/metastoretest"
	"tarn/interop/peers"
)

// opaqueTable has files that no engine could read, which a conversion never notices.
func opaqueTable(t *testing.T, location string, commits, filesPerCommit, fileSize int) deltatest.Table {
	table, content := openTable(t, location), strings.Repeat("x", fileSize)
	table.Commit(0, deltatest.Protocol, deltatest.Metadata)
	for commit := range commits {
		adds := make([]string, filesPerCommit)
		for i := range adds {
			key := fmt.Sprintf("%d-%d.parquet", commit, i)
			table.Put(key, content)
			adds[i] = deltatest.Add(key, fileSize)
		}
		table.Commit(int64(commit+1), adds...)
	}
	return table
}

// TestWorkersShareOneCopy holds each process to one rate. The one that was asked to
// convert is one of the workers.
func TestWorkersShareOneCopy(t *testing.T) {
	minio, db := peers.MinIO(t), peers.Postgres(t)
	minio.Setenv(t)
	source := minio.Root + "/t"
	table := opaqueTable(t, source, 1, 240, 1<<20)
	seconds := map[int]float64{}
	for _, workers := range []int{1, 3} {
		env := append(slices.Clone(minio.Env), "TARN_DATABASE_URL="+db.URL, "TARN_COPY_RATE=10MiB")
		if workers == 1 {
			env = append(env, "TARN_DATABASE_URL="+metastoretest.NewSchema(t, db.URL))
		}
		h := newHome(t, env, fmt.Sprint(minio.Root, "/managed-", workers))
		for range workers - 1 {
			peers.Worker(t, env)
		}
		db.AwaitMembers(t, workers-1)
		var done conversion
		seconds[workers] = timed(func() { done = decodeConversion(t, h.run("convert", source, "--as", "t")) }).Seconds()
		t.Logf("%d workers: %d files, %s in %.1f s; write pause %d ms", workers, done.Files, humanize.IBytes(done.Bytes), seconds[workers], done.Pause)
		unfence(table, done)
	}
	t.Logf("three are %.2fx as fast as one", seconds[1]/seconds[3])
	require.GreaterOrEqual(t, seconds[1]/seconds[3], 2.5)
}

// TestWorkersShareOneCompaction gives each process a link of its own to the store. The one
// that was asked to compact is one of the workers.
func TestWorkersShareOneCompaction(t *testing.T) {
	const files, bytesPerSecond = 120, 10 << 20
	minio, db := peers.MinIO(t), peers.Postgres(t)
	seconds := map[int]float64{}
	for _, workers := range []int{1, 3} {
		database := "TARN_DATABASE_URL=" + db.URL
		if workers == 1 {
			database = "TARN_DATABASE_URL=" + metastoretest.NewSchema(t, db.URL)
		}
		capped := func() []string { return append(minio.Capped(t, bytesPerSecond).Env, database) }
		h := newHome(t, append(slices.Clone(minio.Env), database), fmt.Sprint(minio.Root, "/managed-", workers))
		h.run("sql", "CREATE TABLE t (id BIGINT, s STRING) TBLPROPERTIES (delta.targetFileSize = '32mb')")
		h.run("sql", strings.Repeat("INSERT INTO t SELECT id, sha2(string(rand()), 256) FROM range(30000);", files))
		const digest = "SELECT count(*), count(DISTINCT s), max(s) FROM t"
		before := h.run("sql", digest)
		for range workers - 1 {
			peers.Worker(t, capped())
		}
		db.AwaitMembers(t, workers-1)
		far := home{t, append(capped(), "TARN_HOME="+t.TempDir())}
		seconds[workers] = timed(func() { far.run("sql", "OPTIMIZE t") }).Seconds()
		require.Equal(t, before, h.run("sql", digest))
		t.Logf("%d workers: %.1f s for %s", workers, seconds[workers], h.run("sql", "SELECT operationMetrics FROM (DESCRIBE HISTORY t) WHERE operation = 'OPTIMIZE'"))
	}
	t.Logf("three are %.2fx as fast as one", seconds[1]/seconds[3])
}

// TestRequestCounts counts what a conversion asks of S3, within it and from it to another
// store, which is here the same server under another credential.
func TestRequestCounts(t *testing.T) {
	minio := peers.MinIO(t)
	minio.Setenv(t)
	counter, other := minio.Delayed(t, 0), minio.NewBucket(t, "other")
	for i, shape := range []struct{ commits, files, size int }{
		{1, 1, 1 << 10}, {1, 2001, 1 << 10}, {101, 1, 1 << 10}, {1, 1, 128 << 20}, {1, 1, 512 << 20},
	} {
		source := fmt.Sprint(minio.Root, "/t", i)
		table := opaqueTable(t, source, shape.commits, shape.files, shape.size)
		for _, route := range []string{"within", "across"} {
			managed := fmt.Sprint(other, "/", route, i)
			h := newHome(t, counter.Env, managed)
			if route == "across" {
				h.run("sql", fmt.Sprintf(`CREATE STORAGE CREDENTIAL keys OPTIONS (access_key_id = '%s', secret_access_key = '%s', endpoint = '%s', region = 'us-east-1');
					ALTER EXTERNAL LOCATION m SET STORAGE CREDENTIAL keys`, peers.Account, peers.Secret, counter.Endpoint))
			}
			counter.Take()
			done := decodeConversion(t, h.run("convert", source, "--as", "t"))
			time.Sleep(100 * time.Millisecond) // The proxy notes a request just after it has answered.
			requests := counter.Take()
			t.Logf("%3d commits, %4d files of %7s, %s: %4d requests, %.2f per file, %.1f per GiB, %s through Tarn: %s",
				shape.commits, done.Files, humanize.IBytes(uint64(shape.size)), route, len(requests), float64(len(requests))/float64(done.Files),
				float64(len(requests))/float64(done.Bytes)*(1<<30), humanize.IBytes(bytesSent(requests)), byKind(requests))
			unfence(table, done)
		}
	}
}

func bytesSent(requests []peers.Request) (sent uint64) {
	for _, request := range requests {
		sent += uint64(request.Sent)
	}
	return sent
}

func byKind(requests []peers.Request) string {
	counts := map[string]int{}
	for _, request := range requests {
		switch _, key, _ := strings.Cut(request.Path[1:], "/"); {
		case key == "" && request.Method == http.MethodGet:
			counts["LIST"]++
		case strings.HasSuffix(key, ".parquet"):
			counts["data "+request.Method]++
		default:
			counts["other "+request.Method]++
		}
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
	}
	return strings.Join(parts, ", ")
}
