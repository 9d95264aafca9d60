//go:build interop

package interop

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/storagetest"
	"tarn/internal/ground/storage/stores"
	"tarn/interop/peers"
)

const rewriteWithDeltalake = `
import sys, deltalake, pyarrow.parquet, glob
rows = pyarrow.parquet.read_table(glob.glob(sys.argv[1] + "/*.parquet"), coerce_int96_timestamp_unit="us")
deltalake.write_deltalake(sys.argv[2], rows, writer_properties=deltalake.WriterProperties(max_row_group_size=150_000))
`

// TestPartsOfFiles holds Tarn, on each cloud, to what Spark makes of the same statements on
// files that have several row groups and many pages.
func TestPartsOfFiles(t *testing.T) {
	written := t.TempDir()
	spark := peers.Spark4.Start(t, peers.Settings{"spark.hadoop.parquet.block.size": "6000000"})
	spark.SQL(t, "CREATE TABLE delta.`"+written+"/spark` USING delta TBLPROPERTIES (delta.enableDeletionVectors = true) AS "+`
		SELECT id, md5(string(id)) AS noise, if(id % 1000 < 100, NULL, int(id div 50000)) AS band, format_string('n%07d', id) AS name,
			date_add(DATE '2020-01-01', int(id div 1000)) AS day, CAST((id - 200000) / 100 AS DECIMAL(24, 2)) AS price,
			named_struct('n', -id) AS s, array(id, NULL) AS list
		FROM range(0, 400000, 1, 1)`)
	peers.Clients.Python(t, nil, nil, "-c", rewriteWithDeltalake, written+"/spark", written+"/deltalake")
	judged := t.TempDir()
	require.NoError(t, os.CopyFS(judged, os.DirFS(written)))

	const lookUp = "SELECT id, noise, name FROM %s WHERE id = 345678"
	const digest = "SELECT count(*), sum(id), count(band), min(noise), max(name), max(day), sum(price), sum(s.n), sum(list[0]) FROM %s"
	script := []string{
		lookUp, digest + " WHERE name BETWEEN 'n0190000' AND 'n0230000'", digest + " WHERE price < -1990 OR day = '2021-02-01'",
		digest + " WHERE s.n = -160000 OR band IS NULL AND id < 30000", "SELECT count(*), count(noise) FROM (SELECT * FROM %s LIMIT 30000)",
		"DELETE FROM %s WHERE id IN (345678, 345680)", "UPDATE %s SET name = 'changed' WHERE day = '2020-07-01'",
		digest + " WHERE id BETWEEN 345000 AND 346000", digest + " WHERE name < 'n'", digest,
	}
	answers := map[string][][]string{}
	for _, writer := range []string{"spark", "deltalake"} {
		for _, statement := range script {
			answers[writer+statement] = spark.SQL(t, fmt.Sprintf(statement, "delta.`"+judged+"/"+writer+"`"))
		}
	}

	for _, c := range storageClouds {
		t.Run(c.name, func(t *testing.T) {
			server := c.start(t)
			uploadDir(t, server, written)
			env := append(slices.Clone(server.Env), "TARN_HOME="+t.TempDir())
			ask := func(statement string) [][]string {
				output := peers.Output(t, peers.Command(t, env, peers.Tarn(t), "sql", "--format", "csv", statement))
				rows, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
				require.NoError(t, err)
				return rows[1:]
			}
			for _, writer := range []string{"spark", "deltalake"} {
				for _, statement := range script {
					require.Equal(t, answers[writer+statement], ask(fmt.Sprintf(statement, "delta.`"+server.Root+"/"+writer+"`")), "%s: %s", writer, statement)
				}
			}
			lookUps := ask(`SELECT fetched_bytes BETWEEN 1 AND pruned_bytes / 5 AND read_row_groups = 1 AND pruned_row_groups > 0,
				fetched_bytes, pruned_bytes, pruned_row_groups FROM system.query.history WHERE statement_text LIKE 'SELECT id, noise, name %'`)
			t.Log(lookUps)
			require.Len(t, lookUps, 2)
			for _, figures := range lookUps {
				require.Equal(t, "true", figures[0], figures)
			}
		})
	}
}

// uploadDir copies the files under a directory to the root of a store.
func uploadDir(t *testing.T, server peers.Store, dir string) {
	storagetest.Isolate(t)
	server.Setenv(t)
	store, root := stores.New(stores.Options{}), storageAt(t, server.Root)
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, key))
		if err != nil {
			return err
		}
		return storage.Write(t.Context(), store, root.Join(key), content)
	}))
}
