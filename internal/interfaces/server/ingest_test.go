package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/features/ingest"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/interfaces/server/rest"
)

func init() {
	featureTrials = append(featureTrials, trial{denied, "POST /zerobus/v1/tables/vault.default.t/insert", `[{"id":1}]`})
}

// startUntended starts a server that makes no commits of its own.
func startUntended(t *testing.T) *fixture {
	f := start(t)
	f.local("ALTER CATALOG main DISABLE PREDICTIVE OPTIMIZATION")
	return f
}

// ingest posts rows to a table in main.default, with an idempotency key unless that is empty.
func (f *fixture) ingest(table, key, rows string) reply {
	headers := []string{"Authorization", "Bearer " + f.admin}
	if key != "" {
		headers = append(headers, "Idempotency-Key", key)
	}
	answer, _ := f.send("POST", f.url+"/zerobus/v1/tables/main.default."+table+"/insert", rows, headers...)
	return answer
}

func ingested(rows, version int, duplicate bool) reply {
	return reply{http.StatusOK, fmt.Sprintf(`{"rows":%d,"version":%d,"duplicate":%t}`, rows, version, duplicate)}
}

func TestIngestKeepsEveryValueAsInsertWould(t *testing.T) {
	f := startUntended(t)
	const columns = `(id BIGINT NOT NULL, d DECIMAL(38, 18), x DOUBLE, ok BOOLEAN, s VARCHAR(5), b BINARY, at TIMESTAMP, local TIMESTAMP_NTZ,
		n STRUCT<a: ARRAY<TINYINT>, m: MAP<INT, STRING>>, v VARIANT, note STRING DEFAULT 'none', day DATE GENERATED ALWAYS AS (CAST(at AS DATE)))
		PARTITIONED BY (day) TBLPROPERTIES (delta.feature.allowColumnDefaults = 'supported', delta.columnMapping.mode = 'name');`
	f.local("CREATE TABLE t " + columns + "CREATE TABLE want " + columns + `
		INSERT INTO want (id, d, x, ok, s, b, at, local, n, v, note) VALUES (9223372036854775807, 12345678901234567890.123456789012345678, 0.1, true, 'é"\n',
			X'00FF', '2027-01-31 22:30:00.123456', '2027-01-31 09:30:00', named_struct('a', array(1, null), 'm', map(7, 'x')), parse_json('{"k":[1,"a"]}'), null);
		INSERT INTO want (id, d, x) VALUES (-9007199254740993, -0.0015, 'NaN')`)
	require.Equal(t, ingested(2, 1, false), f.ingest("t", "", "\uFEFF"+`[
		{"id": 9223372036854775807, "d": 12345678901234567890.123456789012345678, "x": 0.1, "ok": true, "s": "\u00e9\"\n", "b": "AP8=",
		 "at": "2027-02-01T00:30:00.123456+02:00", "local": "2027-01-31 09:30:00", "n": {"a": [1, null], "m": {"7": "x"}}, "v": {"k": [1, "a"]}, "note": null},
		{"X": "NaN", "D": -1.5e-3, "ID": "-9007199254740993"}]`))
	require.Equal(t, fmt.Sprint(f.local("SELECT * FROM want ORDER BY id")), fmt.Sprint(f.local("SELECT * FROM t ORDER BY id")))
	require.Equal(t, ingested(0, 1, false), f.ingest("t", "empty", "[]"))
}

func TestIngestKeysOfADroppedUserAreNotANamesakes(t *testing.T) {
	f := startUntended(t)
	f.local("CREATE TABLE t (id INT)")
	for version := 1; version <= 2; version++ {
		secret := f.token("gateway")
		f.local("GRANT USE CATALOG, USE SCHEMA, MODIFY ON CATALOG main TO gateway")
		answer, _ := f.send("POST", f.url+"/zerobus/v1/tables/main.default.t/insert", `[{"id":1}]`, "Authorization", "Bearer "+secret, "Idempotency-Key", "1")
		require.Equal(t, ingested(1, version, false), answer)
		f.local("DROP USER gateway")
	}
}

// holdCommits makes the next commit wait, once it is in the log, until release.
func (f *fixture) holdCommits() (held <-chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	f.store.afterCreate.Store(new(func(context.Context, storage.Location) {
		f.store.afterCreate.Store(nil)
		close(reached)
		<-released
	}))
	release = sync.OnceFunc(func() { close(released) })
	f.Cleanup(release)
	return reached, release
}

func TestIngestFailsOnlyTheBadRequestsOfAGroup(t *testing.T) {
	f := startUntended(t)
	f.local(`CREATE TABLE t (id INT NOT NULL, s VARCHAR(2), n STRUCT<a: ARRAY<INT>>); ALTER TABLE t ADD CONSTRAINT small CHECK (id < 100)`)
	cases := [][2]string{
		{`[{"id":1},{"id":2},{"id":100},{"id":101}]`, "row 3: a row breaks the CHECK constraint small (id < 100) with id = 100"},
		{`[{"id":1},{"s":"a"}]`, "row 2: a row has null in id"},
		{`[{"id":1},{"id":1,"s":"long"}]`, "row 2: "},
		{`[{"id":1},{"id":1.5}]`, "row 2, column id: 1.5 is not a value of the type int"},
		{`[{"id":1,"n":{"a":[1,"x"]}}]`, "row 1, column n.a[1]"},
		{`[{"id":1,"other":1}]`, "row 1, column other: the table has no such column"},
		{`[{"id":1},{"id":`, "row 2: the JSON breaks off"},
		{`{"id":1}`, "not a JSON array"},
	}
	for range 20 {
		cases = append(cases, [2]string{`[{"id":1},{"id":2}]`, `{"rows":2,`})
	}
	held, release := f.holdCommits()
	var requests sync.WaitGroup
	requests.Go(func() { f.ingest("t", "", `[{"id":0}]`) })
	<-held
	replies := make([]reply, len(cases))
	for i, c := range cases {
		requests.Go(func() { replies[i] = f.ingest("t", "", c[0]) })
	}
	f.eventually(func() bool { return len(f.server.requests) == len(cases)+1 })
	release()
	requests.Wait()
	for i, c := range cases {
		require.Contains(t, replies[i].body, c[1])
		require.Equal(t, map[bool]int{true: http.StatusOK, false: http.StatusBadRequest}[i >= 8], replies[i].status, c[0])
	}
	require.Equal(t, [][]any{{int64(41), int64(60)}}, f.local("SELECT count(*), sum(id) FROM t"))
	require.Less(t, len(f.local("DESCRIBE HISTORY t")), 2+20, "requests were not grouped")
}

func TestIngestTakesAKeyOnce(t *testing.T) {
	f := startUntended(t)
	f.local("CREATE TABLE t (id INT) LOCATION '$DIR/t'; CREATE TABLE u (id INT)")
	const rows = `[{"id":1}]`
	replies := make([]reply, 5)
	var requests sync.WaitGroup
	for i := range replies {
		requests.Go(func() { replies[i] = f.ingest("t", "a", rows) })
	}
	requests.Wait()
	again := ingested(0, 1, true)
	require.ElementsMatch(t, []reply{ingested(1, 1, false), again, again, again, again}, replies)
	require.Equal(t, "IDEMPOTENCY_KEY_REUSED", classOf(f.ingest("t", "a", `[{"id":2}]`)))
	require.Equal(t, ingested(1, 1, false), f.ingest("u", "a", rows))
	require.Equal(t, http.StatusBadRequest, f.ingest("t", "b", `[{"id":"x"}]`).status)
	require.Equal(t, ingested(1, 2, false), f.ingest("t", "b", rows))
	for _, change := range []string{"ALTER TABLE t SET MANAGED", "ALTER TABLE t UNSET MANAGED", "INSERT INTO t VALUES (5)"} {
		f.local(change)
		require.Equal(t, again, f.ingest("t", "a", rows))
		require.Equal(t, ingested(0, 2, true), f.ingest("t", "b", rows))
	}
	f.skipped.Add(int64(25 * time.Hour))
	require.Contains(t, f.ingest("t", "a", rows).body, `"rows":1`)
	require.Contains(t, f.ingest("t", "a", rows).body, `"duplicate":true`)
	require.Equal(t, [][]any{{int64(4)}}, f.local("SELECT count(*) FROM t"))
}

func TestIngestRefusesWhatItCannotTake(t *testing.T) {
	f := startUntended(t)
	f.local(`CREATE TABLE t (id INT); CREATE VIEW v AS SELECT 1 AS id; CREATE FUNCTION hide(id INT) RETURNS INT RETURN 0;
		CREATE TABLE masked (id INT MASK hide)`)
	for table, class := range map[string]string{
		"v": "WRONG_COMMAND_FOR_OBJECT_TYPE", "masked": "PERMISSION_DENIED.ROW_COLUMN_ACCESS_POLICY", "none": "TABLE_OR_VIEW_NOT_FOUND", "t.more": "INVALID_PARAMETER_VALUE",
	} {
		require.Equal(t, class, classOf(f.ingest(table, "", `[{"id":1}]`)))
	}
	f.local("CREATE CONNECTION hive " + f.startHive().Connection() + "; CREATE FOREIGN CATALOG old USING CONNECTION hive OPTIONS (authorized_paths '$DIR/hive')")
	foreign := f.call(f.admin, "POST /zerobus/v1/tables/old.sales.f/insert", "[{}]")
	require.GreaterOrEqual(t, foreign.status, http.StatusBadRequest)
	require.Contains(t, foreign.body, "foreign")
	answer, _ := f.send("POST", f.url+"/zerobus/v1/tables/main.default.t/insert", strings.Repeat(" ", 17<<20), "Authorization", "Bearer "+f.admin, "Expect", "100-continue")
	require.Equal(t, http.StatusRequestEntityTooLarge, answer.status)

	const limit, sent = 512, 520
	held, release := f.holdCommits()
	statuses := make(chan int, sent)
	for i := range sent {
		go func() { statuses <- f.ingest("t", "", `[{"id":1}]`).status }()
		if i == 0 {
			<-held
		}
	}
	for i := range sent {
		want := http.StatusTooManyRequests
		if i >= sent-limit {
			want = http.StatusOK
			release()
		}
		require.Equal(t, want, <-statuses)
	}
	require.Equal(t, [][]any{{int64(limit)}}, f.local("SELECT count(*) FROM t"))
}

func TestIngestGoesOnWhileItsTableIsAlteredAndTidied(t *testing.T) {
	for _, feature := range []string{"delta.enableDeletionVectors = true", "delta.feature.catalogManaged = 'supported'"} {
		f := startUntended(t)
		f.local("CREATE TABLE t (id BIGINT) TBLPROPERTIES (delta.checkpointInterval = 3, delta.logRetentionDuration = 'interval 1 hour', " + feature + ")")
		var sent atomic.Int64
		send := func(id int64) string { return f.ingest("t", fmt.Sprint(id), fmt.Sprintf(`[{"id":%d}]`, id)).body }
		for i, statement := range []string{"ALTER TABLE t ADD COLUMN s STRING", "OPTIMIZE t", "ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)", "OPTIMIZE t"} {
			var requests sync.WaitGroup
			for range 3 {
				requests.Go(func() {
					for range 4 {
						// As the clock jumps, cleanup may take a file that a request is reading.
						if id := sent.Add(1); !strings.Contains(send(id), `"rows":1`) {
							assert.Equal(t, 3, i)
							assert.Contains(t, send(id), `"rows":1`)
						}
					}
				})
			}
			f.local(statement)
			if i == 3 {
				f.skipped.Add(int64(2 * time.Hour))
				_, err := f.server.Lake.Admin().Optimize.TidyLog(t.Context(), access.Ref{Name: metastore.TableName{Catalog: "main", Schema: "default", Table: "t"}})
				assert.NoError(t, err)
			}
			requests.Wait()
		}
		require.Contains(t, send(1), `"duplicate":true`)
		require.Equal(t, [][]any{{int64(48), int64(48 * 49 / 2)}}, f.local("SELECT count(*), sum(id) FROM t"))
	}
}

func TestIngestThatIsCancelledAsksForARetry(t *testing.T) {
	ingester, opened := ingest.New(query.NewEngine(query.Options{Dir: t.TempDir()})), make(chan struct{})
	go func() {
		<-opened
		ingester.Close()
	}()
	_, err := ingester.Insert(ingest.Target{Open: func(ctx context.Context, _ *delta.Trail, _ func(tables.Table) error) error {
		close(opened)
		<-ctx.Done()
		return ctx.Err()
	}}, "", strings.NewReader("[]"))
	status, _ := rest.Status(err)
	require.Equal(t, http.StatusTooManyRequests, status)
}

func TestIngestAndSharingFollowACatalogManagedTable(t *testing.T) {
	r := startSharing(t, "CREATE TABLE t (id INT) TBLPROPERTIES (delta.feature.catalogManaged = 'supported'); ALTER SHARE s ADD TABLE t")
	for _, duplicate := range []bool{false, true} {
		for _, key := range []string{"a", "b"} {
			require.Contains(t, r.ingest("t", key, `[{"id":1}]`).body, fmt.Sprintf(`"duplicate":%t`, duplicate))
		}
	}
	r.capabilities = deltaClient
	lines := r.lines("POST /query", "")
	require.Len(t, lines, 4)
	require.Empty(t, lines[0].Protocol.Action.ReaderFeatures)
}
