//go:build interop

package interop

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/interop/peers"
)

// By path, deltalake opens no catalog-managed table. So it gets a copy of the
// published log without the feature, and then the table itself once that is dropped.
func TestDeltalakeReadsWhatTransactionsPublished(t *testing.T) {
	w := workbench{root: t.TempDir(), env: []string{"TARN_HOME=" + t.TempDir()}}
	detail := w.sql(t, "CREATE TABLE t (i INT, p STRING) PARTITIONED BY (p) TBLPROPERTIES ('delta.feature.catalogManaged' = 'supported', delta.enableChangeDataFeed = true)",
		"INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'b')",
		"BEGIN ATOMIC INSERT INTO t VALUES (4, 'c'), (5, 'c'); UPDATE t SET i = i * 10 WHERE i IN (1, 4); DELETE FROM t WHERE i IN (3, 5); END",
		"BEGIN TRANSACTION", "DELETE FROM t", "ROLLBACK",
		"DESCRIBE DETAIL t")
	location := strings.TrimPrefix(decodeRows[struct{ Location string }](t, detail)[0].Location, "file://")

	stripped := filepath.Join(w.root, "stripped")
	require.NoError(t, os.CopyFS(stripped, os.DirFS(location)))
	first := filepath.Join(stripped, "_delta_log", "00000000000000000000.json")
	content, err := os.ReadFile(first)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(first, bytes.ReplaceAll(content, []byte(`"catalogManaged",`), nil), 0o600))
	// Each version's checksum file repeats the protocol.
	checksums, err := filepath.Glob(filepath.Join(stripped, "_delta_log", "*.crc"))
	require.NoError(t, err)
	for _, checksum := range checksums {
		require.NoError(t, os.Remove(checksum))
	}

	w.sql(t, "ALTER TABLE t DROP FEATURE catalogManaged", "ALTER TABLE t DROP FEATURE inCommitTimestamp", "ALTER TABLE t DROP FEATURE vacuumProtocolCheck")
	before := canonicalRows(t, []byte(`[{"i":1,"p":"a"},{"i":2,"p":"a"},{"i":3,"p":"b"}]`))
	after := canonicalRows(t, []byte(`[{"i":10,"p":"a"},{"i":2,"p":"a"},{"i":40,"p":"c"}]`))
	w.requireReads(t, []peerRead{{"deltalake", stripped, 1, before}, {"deltalake", stripped, 2, after}, {"deltalake", location, 5, after}})
	require.Equal(t, canonicalRows(t, []byte(`[{"i":1,"p":"a","_change_type":"delete","_commit_version":2},{"i":3,"p":"b","_change_type":"delete","_commit_version":2},
		{"i":10,"p":"a","_change_type":"insert","_commit_version":2},{"i":40,"p":"c","_change_type":"insert","_commit_version":2}]`)), w.peerChanges(t, stripped, 2))
}

func TestTransfersKeepTheirTotalThroughKills(t *testing.T) {
	const rounds, writers = 3, 2
	const transfer = "BEGIN ATOMIC UPDATE a SET i = i - 1; UPDATE b SET i = i + 1; SELECT 1 AS done; END;"
	onWorkbenches(t, func(t *testing.T, w workbench) {
		const properties = " TBLPROPERTIES ('delta.feature.catalogManaged' = 'supported', delta.checkpointInterval = 2) AS SELECT "
		w.sql(t, fmt.Sprintf("CREATE EXTERNAL LOCATION m URL '%s/managed'", w.root), fmt.Sprintf("ALTER SCHEMA default SET MANAGED LOCATION '%s/managed'", w.root),
			"CREATE TABLE a"+properties+"1000 AS i", "CREATE TABLE b"+properties+"0 AS i")
		moved := func() int {
			got := decodeRows[struct{ A, B int }](t, w.sql(t, "SELECT (SELECT sum(i) FROM a) AS a, (SELECT sum(i) FROM b) AS b"))[0]
			require.Equal(t, 1000, got.A+got.B)
			return got.B
		}
		before, random := 0, rand.New(rand.NewPCG(1, 2))
		for range rounds {
			cmds, outputs := make([]*exec.Cmd, writers), make([]*bufio.Scanner, writers)
			for i := range cmds {
				cmds[i] = peers.Command(t, w.env, peers.Tarn(t), "sql", "--format", "json", strings.Repeat(transfer, 100))
				out, err := cmds[i].StdoutPipe()
				require.NoError(t, err)
				require.NoError(t, cmds[i].Start())
				outputs[i] = bufio.NewScanner(out)
			}
			acknowledged := 0
			moved()
			for i, cmd := range cmds {
				require.True(t, outputs[i].Scan())
				time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond) // This only varies the step at which it dies.
				_ = cmd.Process.Kill()
				for acknowledged++; outputs[i].Scan(); {
					acknowledged++
				}
				_ = cmd.Wait()
			}
			after := moved()
			require.GreaterOrEqual(t, after-before, acknowledged)
			require.LessOrEqual(t, after-before, acknowledged+writers)
			before = after
		}
		w.sql(t, transfer+"ALTER TABLE b DROP FEATURE catalogManaged", "ALTER TABLE b DROP FEATURE inCommitTimestamp", "ALTER TABLE b DROP FEATURE vacuumProtocolCheck")
		location := decodeRows[struct{ Location string }](t, w.sql(t, "DESCRIBE DETAIL b"))[0].Location
		w.requireReads(t, []peerRead{{"deltalake", location, int64(before + 4), canonicalRows(t, fmt.Appendf(nil, `[{"i":%d}]`, before+1))}})
	})
}
