package server

import (
	"encoding/gob"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/interfaces/remote"
	"tarn/internal/sql/syntax"
)

// outcome is what a principal with no privilege gets. An admin always succeeds, and
// a caller with no token is refused unless the route is public.
type outcome int

const (
	public outcome = iota
	// allowed succeeds, and shows nothing of what is named vault.
	allowed
	denied
	// outside is for a route that takes no principal's token, not even an admin's.
	outside
	// unknown does not learn that the object exists.
	unknown
)

// trial is a request and its body, or else SQL. Trials run in order.
type trial struct {
	guest         outcome
	request, body string
}

// The test file of each feature adds its trials, and the ids that they hold, as pairs
// of a placeholder and its value.
var (
	featureTrials []trial
	featureIDs    []func(*fixture) []string
)

const vault = `
	CREATE CATALOG vault; CREATE TABLE vault.default.t (id INT); INSERT INTO vault.default.t VALUES (1);
	CREATE VIEW vault.default.v AS SELECT 1 AS one; CREATE TABLE vault.default.x LOCATION '$DIR/x' AS SELECT 1 AS id;
	CREATE TABLE vault.default.plain LOCATION '$DIR/plain' AS SELECT 1 AS id; DROP TABLE vault.default.plain;
	GRANT EXTERNAL USE SCHEMA ON CATALOG vault TO admin; GRANT EXTERNAL USE LOCATION ON EXTERNAL LOCATION files TO admin`

func catalogTrials(prefix string) []trial {
	trials := []trial{
		{allowed, "GET /catalogs", ""},
		{denied, "POST /catalogs", `{"name":"c"}`},
		{denied, "GET /catalogs/c", ""},
		{denied, "PATCH /catalogs/c", `{"comment":"x"}`},
		{denied, "GET /schemas?catalog_name=c", ""},
		{denied, "POST /schemas", `{"catalog_name":"c","name":"s"}`},
		{denied, "GET /schemas/c.s", ""},
		{denied, "PATCH /schemas/c.s", `{"comment":"x"}`},
		{denied, "POST /tables", `{"catalog_name":"c","schema_name":"s","name":"t","table_type":"MANAGED"}`},
		{denied, "GET /tables?catalog_name=c&schema_name=s", ""},
		{denied, "GET /table-summaries?catalog_name=c", ""},
		{denied, "GET /tables/c.s.t", ""},
		{denied, "GET /tables/c.s.t/exists", ""},
		{denied, "PATCH /tables/c.s.t", `{"owner":"admin"}`},
		{denied, "GET /permissions/table/c.s.t", ""},
		{denied, "GET /effective-permissions/table/c.s.t", ""},
		{denied, "PATCH /permissions/table/c.s.t", `{"changes":[{"principal":"guest","add":["SELECT"]}]}`},
		{denied, "DELETE /tables/c.s.t", ""},
		{denied, "DELETE /schemas/c.s", ""},
		{denied, "DELETE /catalogs/c", ""},
		{denied, "POST /external-locations", `{"name":"vault","url":"$DIR-2"}`},
		{allowed, "GET /external-locations", ""},
		{denied, "GET /external-locations/vault", ""},
		{denied, "PATCH /external-locations/vault", `{"comment":"x"}`},
		{denied, "DELETE /external-locations/vault", ""},
		{denied, "POST /temporary-table-credentials", `{"table_id":"$TABLE","operation":"READ"}`},
		{denied, "POST /temporary-path-credentials", `{"url":"$DIR/new","operation":"PATH_READ"}`},
		{allowed, "GET /metastore_summary", ""},
	}
	for _, path := range []string{"/storage-credentials", "/credentials"} {
		trials = append(trials,
			trial{denied, "POST " + path, `{"name":"vault","aws":{"access_key_id":"dummy","secret_access_key":"dummy"}}`},
			trial{allowed, "GET " + path, ""},
			trial{denied, "GET " + path + "/vault", ""},
			trial{denied, "PATCH " + path + "/vault", `{"comment":"x"}`},
			trial{denied, "DELETE " + path + "/vault", ""})
	}
	for i := range trials {
		trials[i].request = strings.Replace(trials[i].request, " ", " "+prefix, 1)
	}
	return trials
}

func routeTrials() []trial {
	const command = "POST " + remote.Path
	return slices.Concat(catalogTrials(uc), catalogTrials("/api/2.0/unity-catalog"), []trial{
		{public, "GET /healthz", ""},
		{public, "GET /readyz", ""},
		{public, "GET /.well-known/databricks-config", ""},
		{allowed, "GET /metrics", ""},
		{allowed, "GET /api/2.0/preview/scim/v2/Me", ""},
		{allowed, "GET /api/2.0/sql/warehouses", ""},
		{allowed, "GET /api/2.0/sql/warehouses/any", ""},
		{allowed, "POST " + statementsPath, `{"statement":"SHOW CATALOGS"}`},
		{allowed, "POST " + statementsPath + "/", `{"statement":"SHOW CATALOGS"}`},
		{unknown, "GET " + statementsPath + "/$STATEMENT", ""},
		{unknown, "GET " + statementsPath + "/$STATEMENT/result/chunks/0", ""},
		{unknown, "POST " + statementsPath + "/$STATEMENT/cancel", ""},
		{denied, command + "Statement", `{"Text":"VVNFIENBVEFMT0cgdmF1bHQ="}`}, // USE CATALOG vault
		{allowed, command + "Complete", `{"Before":"USE CATALOG va"}`},
		{denied, command + "Tail", `{"Table":"vault.default.t","ExitWhenCaughtUp":true,"PollNanoseconds":1}`},
		{denied, command + "Convert", `{"Path":"$DIR/plain","As":{"Catalog":"vault","Schema":"default","Table":"adopted"}}`},
		{allowed, command + "Conversions", `{}`},
		{denied, command + "CancelConversion", `{"Table":"vault.default.adopted"}`},
		{denied, command + "Maintain", `{}`},
		{denied, command + "Backup", `{}`},
		{denied, command + "Recover", `{}`},
		{denied, command + "Check", `{"Of":{"Tables":["vault.default.t"]}}`},
		{denied, command + "Leftovers", `{}`},
		{denied, command + "DeleteLeftover", `{"Path":"$DIR/plain"}`},
		{denied, command + "CreateToken", `{"Principal":"guest"}`},
		{allowed, command + "Tokens", `{}`},
		{allowed, command + "NamePaths", `{"Paths":["$DIR/x"]}`},
		{unknown, command + "RevokeToken", `{"ID":"$TOKEN"}`},
	})
}

func statementTrials() []trial {
	var trials []trial
	add := func(guest outcome, script string) {
		for _, source := range syntax.Split(script) {
			trials = append(trials, trial{guest: guest, body: source.Text})
		}
	}
	add(allowed, `SHOW CATALOGS; SELECT * FROM system.information_schema.tables; SHOW USERS; CREATE TEMPORARY VIEW mine AS SELECT 1; SET TIME ZONE 'UTC'`)
	add(denied, `DECLARE leaked = (SELECT count(*) FROM vault.default.t); BEGIN DECLARE n = 0; SET n = (SELECT count(*) FROM vault.default.t); END`)
	add(denied, `EXECUTE IMMEDIATE "SELECT * FROM vault.default.t"; BEGIN SELECT * FROM vault.default.t; END`)
	add(denied, `
		SELECT * FROM vault.default.t; INSERT INTO vault.default.t VALUES (2); UPDATE vault.default.t SET id = 3; DELETE FROM vault.default.t WHERE id = 0;
		MERGE INTO vault.default.t USING (SELECT 1 AS id) s ON false WHEN NOT MATCHED THEN INSERT *; TRUNCATE TABLE vault.default.t;
		REFRESH TABLE vault.default.t; SELECT * FROM (DESCRIBE HISTORY vault.default.t); SHOW TABLE EXTENDED IN vault.default LIKE '*';
		USE CATALOG vault; SHOW TABLES IN vault.default; DESCRIBE vault.default.t; DESCRIBE QUERY SELECT * FROM vault.default.t;
		EXPLAIN SELECT * FROM vault.default.t;
		DESCRIBE DETAIL vault.default.t; DESCRIBE HISTORY vault.default.t; RESTORE vault.default.t TO VERSION AS OF 1; VACUUM vault.default.t;
		CREATE SCHEMA vault.s; CREATE EXTERNAL LOCATION other URL '$DIR-3'; CREATE TABLE vault.s.t (id INT); CREATE VIEW vault.s.v AS SELECT 1 AS one;
		ALTER TABLE vault.s.t ADD COLUMN name STRING; ALTER VIEW vault.s.v AS SELECT 2 AS two; DROP TABLE vault.s.t; UNDROP TABLE vault.s.t;
		ALTER TABLE vault.default.x SET MANAGED; ALTER TABLE vault.default.x UNSET MANAGED;
		REPAIR TABLE vault.default.x SYNC METADATA; CONVERT TO DELTA vault.default.x;
		CREATE GROUP team; ALTER GROUP team ADD USER admin; GRANT SELECT ON TABLE vault.s.t TO team; SHOW GRANTS ON TABLE vault.s.t; DROP GROUP team;
		CREATE STORAGE CREDENTIAL keys OPTIONS (access_key_id = 'dummy', secret_access_key = 'dummy');
		CREATE FUNCTION vault.s.same(x INT) RETURNS INT RETURN x; ALTER TABLE vault.s.t ALTER COLUMN id SET MASK vault.s.same;
		CREATE FUNCTION vault.s.keep(x STRING) RETURNS BOOLEAN RETURN true; ALTER TABLE vault.s.t SET ROW FILTER vault.s.keep ON (name)`)
	return trials
}

func TestEveryRouteAndStatementChecksItsCaller(t *testing.T) {
	f := start(t)
	f.local(vault)
	_, spare, err := f.server.Lake.Admin().CreateToken(t.Context(), access.NewToken{Principal: "spare", Comment: "vault"})
	require.NoError(t, err)
	pairs := []string{"$TOKEN", spare.ID, "$STATEMENT", f.execute("SELECT 'vault'").ID, "$TABLE", fetch[table](f, "GET "+uc+"/tables/vault.default.t", "").ID}
	for _, more := range featureIDs {
		pairs = append(pairs, more(f)...)
	}
	ids := strings.NewReplacer(pairs...)

	untried, mux := map[string]bool{}, http.NewServeMux()
	for _, route := range f.server.routes {
		untried[route.Pattern] = true
		mux.Handle(route.Pattern, http.NotFoundHandler())
	}
	dispatch, err := os.ReadFile("../../sql/dispatch.go")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`\*syntax\.(\w+)`).FindAllStringSubmatch(string(dispatch), -1) {
		untried[match[1]] = true
	}

	for _, c := range slices.Concat(routeTrials(), statementTrials(), featureTrials) {
		c.request, c.body = ids.Replace(c.request), ids.Replace(c.body)
		if c.request == "" {
			for _, kind := range kindsOf(t, c.body) {
				delete(untried, kind)
			}
			c.request, c.body = "POST "+statementsPath, `{"statement":`+quote(c.body)+`}`
		}
		method, path, _ := strings.Cut(c.request, " ")
		request, err := http.NewRequest(method, path, nil)
		require.NoError(t, err)
		_, pattern := mux.Handler(request)
		delete(untried, pattern)
		f.try(c)
	}
	require.Equal(t, http.StatusUnauthorized, f.call("", "GET /other", "").status)
	require.Equal(t, http.StatusNotFound, f.call(f.admin, "GET /other", "").status)
	// Begin and Commit need a session, and touch nothing themselves.
	for _, exempt := range []string{"/", "/api/2.1/unity-catalog/iceberg/", "/api/2.1/unity-catalog/iceberg-rest/", "Begin", "Commit"} {
		delete(untried, exempt)
	}
	// These take no JSON or no token, and have tests of their own.
	maps.DeleteFunc(untried, func(pattern string, _ bool) bool {
		return strings.HasPrefix(pattern, "POST /sql/") || pattern == "POST "+tokenPath || strings.HasPrefix(pattern, "/api/2.0/links/")
	})
	require.Empty(t, untried, "these routes and statements need a trial")
}

// kindsOf names the type of a statement, and of its action or its steps if it has any.
func kindsOf(t *testing.T, text string) []string {
	statement, err := syntax.Parse(text)
	require.NoError(t, err)
	kinds := []string{reflect.TypeOf(statement).Elem().Name()}
	if alter, ok := statement.(*syntax.Alter); ok {
		kinds = append(kinds, reflect.TypeOf(alter.Action).Elem().Name())
	}
	if block, ok := statement.(*syntax.Compound); ok {
		for _, step := range block.Statements {
			kinds = append(kinds, reflect.TypeOf(step).Elem().Name())
		}
	}
	return kinds
}

func (f *fixture) try(c trial) {
	about := fmt.Sprint(c.request, " ", c.body)
	if strings.Contains(c.request, remote.Path) {
		c.body = `{"command":` + c.body + `}`
	}
	if c.guest == outside {
		for _, token := range []string{"", "tarn_wrong", f.guest, f.admin} {
			require.Contains(f, []int{http.StatusUnauthorized, http.StatusForbidden}, f.call(token, c.request, c.body).status, about)
		}
		return
	}
	anonymous := map[bool]string{true: "", false: "UNAUTHENTICATED"}[c.guest == public]
	for _, token := range []string{"", "tarn_wrong"} {
		require.Equal(f, anonymous, classOf(f.call(token, c.request, c.body)), about)
	}
	guest := f.call(f.guest, c.request, c.body)
	switch c.guest {
	case public, allowed:
		require.Empty(f, classOf(guest), "%s\n%s", about, guest.body)
		require.NotContains(f, guest.body, "vault", about)
	case denied:
		require.Equal(f, "PERMISSION_DENIED", classOf(guest), "%s\n%s", about, guest.body)
	case unknown:
		require.Regexp(f, "NOT_FOUND|DOES_NOT_EXIST", classOf(guest), about)
	}
	admin := f.call(f.admin, c.request, c.body)
	// Nothing is being converted, and only a caller who got past the checks is told so.
	require.Contains(f, []string{"", "CONVERSION_NOT_IN_PROGRESS", "PATH_NOT_FENCED"}, classOf(admin), "%s\n%s", about, admin.body)
}

// classOf returns the class of the failure in any kind of reply, or "".
func classOf(r reply) string {
	if match := regexp.MustCompile(`"message":"\[([A-Z_.]+)\]`).FindStringSubmatch(r.body); match != nil {
		return match[1]
	}
	bodiless := map[int]string{http.StatusNoContent: "", http.StatusUnauthorized: "UNAUTHENTICATED", http.StatusForbidden: "PERMISSION_DENIED"}
	if class, known := bodiless[r.status]; known && r.body == "" {
		return class
	}
	if r.status != http.StatusOK || strings.Contains(r.body, `"state":"PENDING"`) {
		return fmt.Sprint(r.status)
	}
	if !strings.HasPrefix(r.body, "{") && !strings.HasPrefix(r.body, "#") && !strings.HasPrefix(r.body, "/*") {
		for events := gob.NewDecoder(strings.NewReader(r.body)); ; {
			var event remote.Event
			switch err := events.Decode(&event); {
			case err != nil:
				return err.Error()
			case event.Failure != nil:
				return event.Failure.Class
			case event.Kind == remote.End:
				return ""
			}
		}
	}
	return ""
}
