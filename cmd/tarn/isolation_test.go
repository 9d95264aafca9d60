package main

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/ground/types"
)

// serveStranger runs a server, and returns the environment of a user who has no grants.
func serveStranger(t *testing.T, flags ...string) (env []string, stop func()) {
	home := t.TempDir()
	run(t, nil, "--home", home, "sql", "CREATE USER stranger")
	url, _, stop := serve(t, home, flags...)
	return []string{"TARN_URL=" + url, "TARN_TOKEN=" + run(t, nil, "--home", home, "token", "create", "stranger")}, stop
}

func statement(env []string, sql string) *exec.Cmd {
	cmd := exec.Command("tarn", "sql")
	cmd.Env, cmd.Stdin = env, strings.NewReader(sql)
	return cmd
}

// neverEnds is in native code that does not look whether it has been interrupted.
const neverEnds = "SELECT levenshtein(repeat('a', 900000), repeat('b', 900000))"

func TestNoStatementHurtsTheServer(t *testing.T) {
	env, stop := serveStranger(t, "--statement-memory", "128MiB")
	defer stop()
	ctes, cube := "WITH c0 AS (SELECT 1 AS a)", "id"
	for i := range 5000 {
		ctes += fmt.Sprintf(", c%d AS (SELECT a FROM c%d)", i+1, i)
	}
	for i := range 24 {
		cube += fmt.Sprint(", id + ", i)
	}
	for _, c := range []struct{ sql, class string }{
		{"SELECT try_parse_json(repeat('[', 500000) || repeat(']', 500000)) IS NULL", "QUERY_ENGINE_CRASHED"},
		{"SELECT size(sequence(1, 1000000000))", "UNABLE_TO_ACQUIRE_MEMORY"},
		{"SELECT max(length(repeat(id, 2000000))) FROM range(10000)", "UNABLE_TO_ACQUIRE_MEMORY"},
		{"SELECT " + strings.Repeat("nullif(", 30) + "id" + strings.Repeat(", 1)", 30) + " FROM range(1)", "FAILED_TO_PARSE_TOO_COMPLEX"},
		{ctes + " SELECT * FROM c5000", "QUERY_TOO_COMPLEX"},
		{"SELECT count(*) FROM range(1) GROUP BY CUBE (" + cube + ")", "QUERY_TOO_COMPLEX"},
	} {
		output, err := statement(env, c.sql).CombinedOutput()
		require.Error(t, err, c.class)
		require.Contains(t, string(output), "["+c.class+"]")
		require.Equal(t, "n\n1\n", run(t, env, "sql", "--format", "csv", "SELECT 1 AS n"))
	}
}

func TestTheHistoryHasAStatementsPeakMemory(t *testing.T) {
	_, env := serveAdmin(t)
	run(t, env, "sql", "SELECT count(DISTINCT id) FROM range(10000000); SELECT 1")
	require.Equal(t, "statement_text,large\nSELECT count(DISTINCT id) FROM range(?),true\nSELECT ?,false\n",
		run(t, env, "sql", "--format", "csv", "SELECT statement_text, peak_memory_bytes > 80e6 AS large FROM system.query.history ORDER BY start_time"))
}

func TestTheTimeoutFreesTheOnlyPlaceForAStatement(t *testing.T) {
	env, stop := serveStranger(t, "--statement-timeout", "1s", "--max-statements", "1")
	defer stop()
	deepOrder := "SELECT id FROM range(2) ORDER BY " + strings.Repeat("array(", 80) + "id" + strings.Repeat(")", 80)
	for _, sql := range []string{neverEnds, deepOrder} {
		output, err := statement(env, sql).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), "[STATEMENT_TIMED_OUT]")
		require.Equal(t, "n\n1\n", run(t, env, "sql", "--format", "csv", "SELECT 1 AS n"))
	}
}

// serveAdmin runs a server, and returns its home and the environment of an admin.
func serveAdmin(t *testing.T, flags ...string) (home string, env []string) {
	home = t.TempDir()
	url, _, stop := serve(t, home, flags...)
	t.Cleanup(stop)
	return home, []string{"TARN_URL=" + url, "TARN_TOKEN=" + run(t, nil, "--home", home, "token", "create", "admin")}
}

func TestASchemaThatIsTooDeepIsRefusedByName(t *testing.T) {
	home, env := serveAdmin(t)
	dir := t.TempDir()
	run(t, nil, "--home", home, "sql", "CREATE EXTERNAL LOCATION l URL '"+dir+"'; CREATE TABLE t LOCATION '"+dir+"/t' AS SELECT 1 AS id")
	deep := types.Of(types.Long)
	for range 900 {
		deep = types.StructOf(types.Field{Name: "f", Type: deep, Nullable: true})
	}
	root, err := storage.Parse(dir + "/t")
	require.NoError(t, err)
	table := deltatest.Open(t, local.Store{}, root, time.Now)
	metadata := table.Head().Metadata
	metadata.SchemaString, err = deep.JSON()
	require.NoError(t, err)
	commit, err := delta.EncodeCommit(delta.Action{Metadata: &metadata})
	require.NoError(t, err)
	table.Append(string(commit))

	output, err := statement(env, "SELECT * FROM t").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "[QUERY_TOO_COMPLEX]")
}

func TestAServerStopsWhateverItsStatementsDo(t *testing.T) {
	env, stop := serveStranger(t, "--shutdown-grace", "500ms")
	client := statement(env, "SELECT 1;"+neverEnds)
	output, err := client.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, client.Start())
	_, err = output.Read(make([]byte, 1))
	require.NoError(t, err)
	run(t, env, "sql", "SELECT 2") // The client's second statement is under way by now.
	stop()
	require.Error(t, client.Wait())
}
