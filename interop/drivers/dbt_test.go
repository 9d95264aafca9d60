//go:build interop

package drivers

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/interop/peers"
)

func TestDbtBuildsAProjectTwiceThroughConversionsOfItsSource(t *testing.T) {
	for _, newer := range []string{"false", "true"} {
		t.Run("use_materialization_v2="+newer, func(t *testing.T) {
			w := start(t)
			project := copyProject(t, "use_materialization_v2: "+newer)
			dbt := func(args ...string) {
				cmd := peers.Command(t, w.secured.Env(w.token), peers.Dbt.Bin(t, "dbt"), append(args, "--no-use-colors")...)
				cmd.Dir = project
				peers.Output(t, cmd)
			}
			w.sql(t, fmt.Sprintf(`CREATE EXTERNAL LOCATION files URL '%s';
				CREATE TABLE shop.events (id INT, region STRING, amount INT, batch INT, happened TIMESTAMP) LOCATION '%[1]s/events';
				INSERT INTO shop.events VALUES (1, 'n', 10, 1, '2025-03-01'), (2, 's', 20, 1, '2025-03-01'), (3, 's', 30, 1, '2025-03-01')`, t.TempDir()))
			dbt("build")

			w.sql(t, "INSERT INTO shop.events VALUES (2, 's', 21, 2, '2026-03-01'), (4, 's', 40, 2, '2026-03-01'); GRANT SELECT ON marts.merged TO `account users`")
			stop := convertBackAndForth(t, w)
			dbt("build")
			require.Positive(t, stop())

			amounts := func(table string) string {
				return w.sql(t, "SELECT array_join(array_sort(collect_list(amount)), '+') a FROM "+table)[1]
			}
			for model, want := range map[string]string{
				"merged": "10+21+30+40", "replaced": "10+21+30+40", "appended": "10+20+21+30+40", "batched": "10+20+21+30+40",
				"overwritten": "10+21+40", "ranged": "10+21+40", "history": "10+20+21+30+40", "totals": "10+111", "latest": "21+40",
			} {
				require.Equal(t, want, amounts("marts."+model), model)
			}
			require.Equal(t, []string{"Principal", "robot"}, w.sql(t, "SELECT Principal FROM (SHOW GRANTS ON marts.merged)"))
			require.Equal(t, []string{"tag_name", "pii", "unit"}, w.sql(t, "SELECT tag_name FROM information_schema.column_tags ORDER BY 1"))
			// dbt found the keys as the model has them, and so left them alone.
			require.Equal(t, []string{"n", "0"}, w.sql(t, "SELECT count(*) n FROM (DESCRIBE HISTORY marts.merged) WHERE operation = 'DROP CONSTRAINT'"))

			dbt("docs", "generate")
			described, err := os.ReadFile(filepath.Join(project, "target", "catalog.json"))
			require.NoError(t, err)
			require.Contains(t, string(described), `"type": "bigint", "index": 1, "name": "amount"`)
			require.Contains(t, w.sql(t, "DESCRIBE marts.merged"), "region,string,Where")

			require.NoError(t, os.Rename(filepath.Join(project, "target"), filepath.Join(project, "state")))
			dbt("clone", "--state", "state", "--target", "dev")
			require.Equal(t, "10+21+30+40", amounts("dev.merged"))
		})
	}
}

// copyProject returns a directory with the project, which has one more flag.
func copyProject(t *testing.T, flag string) string {
	project := filepath.Join(t.TempDir(), "project")
	require.NoError(t, os.CopyFS(project, os.DirFS("project")))
	path := filepath.Join(project, "dbt_project.yml")
	settings, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.Replace(settings, []byte("flags:"), []byte("flags:\n  "+flag), 1), 0o600))
	return project
}

// convertBackAndForth goes on until it is stopped, and then says how many conversions it made.
func convertBackAndForth(t *testing.T, w warehouse) (stop func() int) {
	var stopped atomic.Bool
	var converting errgroup.Group
	conversions, tarn := 0, peers.Tarn(t)
	converting.Go(func() error {
		for ; !stopped.Load(); conversions++ {
			const script = "ALTER TABLE shop.events SET MANAGED; ALTER TABLE shop.events UNSET MANAGED"
			if output, err := peers.Command(t, w.Env(w.token), tarn, "sql", script).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, output)
			}
			time.Sleep(300 * time.Millisecond)
		}
		return nil
	})
	return func() int {
		stopped.Store(true)
		require.NoError(t, converting.Wait())
		return conversions
	}
}
