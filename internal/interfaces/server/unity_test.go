package server

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/storagetest"
	"tarn/internal/ground/types"
	"tarn/internal/interfaces/server/rest"
)

type table struct {
	ID         string `json:"table_id"`
	FullName   string `json:"full_name"`
	Type       string `json:"table_type"`
	Location   string `json:"storage_location"`
	Comment    string
	Properties map[string]string
	Columns    []struct {
		Name      string
		TypeName  string `json:"type_name"`
		TypeJSON  string `json:"type_json"`
		Nullable  bool
		Partition *int `json:"partition_index"`
	}
}

func (f *fixture) table(name string) table {
	f.Helper()
	return fetch[table](f, "GET "+uc+"/tables/main.default."+name, "")
}

func (f *fixture) columns(name string) (names []string) {
	f.Helper()
	for _, column := range f.table(name).Columns {
		names = append(names, column.Name)
	}
	return names
}

const newTable = `{"catalog_name":"main","schema_name":"default","name":"t",`

func TestCreatedTablesKeepTheirDefinition(t *testing.T) {
	f := start(t)
	created := fetch[table](f, "POST "+uc+"/tables", newTable+`"table_type":"EXTERNAL","data_source_format":"DELTA","storage_location":"file://$DIR/a%20b",
		"comment":"it's","properties":{"team":"x"},"columns":[
		{"name":"day","position":1,"type_text":"date","partition_index":0},
		{"name":"id","position":0,"nullable":false,"type_json":"{\"name\":\"id\",\"type\":\"long\",\"nullable\":true,\"metadata\":{\"delta.generationExpression\":\"1\"}}"}]}`)
	require.Equal(t, "file://"+f.dir+"/a%20b", created.Location)
	require.Equal(t, "it's", created.Comment)
	require.Equal(t, "x", created.Properties["team"])
	require.JSONEq(t, `{"name":"id","type":"long","nullable":false,"metadata":{}}`, created.Columns[0].TypeJSON)
	require.Equal(t, "DATE", created.Columns[1].TypeName)
	require.Equal(t, new(0), created.Columns[1].Partition)
	require.DirExists(t, f.dir+"/a b/_delta_log")

	empty := f.call(f.admin, "POST "+uc+"/tables", strings.Replace(newTable, `"t"`, `"u"`, 1)+`"table_type":"MANAGED","storage_location":null,"columns":null,"properties":null}`)
	require.Contains(t, empty.body, `"columns":[],"properties":{}`)
}

// addColumn commits as an outside engine would.
func (f *fixture) addColumn(at storage.Location, name string) {
	snapshot, err := delta.NewLog(f.store, at, time.Now).Latest(f.Context())
	require.NoError(f, err)
	draft, err := evolve.From(f.Context(), snapshot)
	require.NoError(f, err)
	require.NoError(f, draft.AddColumn(nil, types.Field{Name: name, Type: types.Of(types.Long), Nullable: true}, evolve.Placement{}))
	tx, err := draft.Transaction(f.Context(), "ADD COLUMNS", nil)
	require.NoError(f, err)
	_, err = snapshot.Commit(f.Context(), *tx)
	require.NoError(f, err)
}

func TestATableIsShownWithItsCurrentColumns(t *testing.T) {
	bucket := storagetest.FakeS3(t)
	f := start(t)
	f.local("CREATE EXTERNAL LOCATION bucket URL '" + bucket.String() + "'")
	disk, err := storage.Parse(f.dir)
	require.NoError(t, err)
	for name, at := range map[string]storage.Location{"disk": disk.Join("t"), "bucket": bucket.Join("t")} {
		expect := func(columns ...string) {
			t.Helper()
			for range 3 {
				require.Equal(t, columns, f.columns(name))
			}
		}
		f.local(fmt.Sprintf("CREATE TABLE %s (a INT) LOCATION '%s'", name, at))
		expect("a")
		f.local("ALTER TABLE " + name + " ADD COLUMN b INT")
		expect("a", "b")
		f.local("MERGE WITH SCHEMA EVOLUTION INTO " + name + " USING (SELECT 1 a, 2 b, 3 c) ON false WHEN NOT MATCHED THEN INSERT *")
		if at.IsLocal() {
			require.NoError(t, os.Chtimes(at.Join(delta.LogDir).Path(), time.Time{}, time.Now().Add(-time.Hour)))
		}
		expect("a", "b", "c")
		if f.addColumn(at, "d"); !at.IsLocal() {
			f.skipped.Add(int64(time.Second))
		}
		expect("a", "b", "c", "d")
	}

	require.NoError(t, os.RemoveAll(f.dir+"/t"))
	f.local("CREATE TABLE delta.`$DIR/u` (z INT)")
	require.NoError(t, os.Rename(f.dir+"/u", f.dir+"/t"))
	require.Equal(t, []string{"z"}, f.columns("disk"))
}

func TestPagesHoldEachObjectOnce(t *testing.T) {
	f := start(t)
	f.local(`CREATE SCHEMA s_1; CREATE SCHEMA sx1; CREATE VIEW a AS SELECT 1 x; CREATE TABLE b (x INT); CREATE TABLE c (x INT);
		CREATE TABLE s_1.a (x INT); CREATE TABLE sx1.a (x INT); CREATE TABLE sx1.b (x INT)`)
	for path, want := range map[string]string{
		"/schemas?catalog_name=main":                                    "main.default main.s_1 main.sx1",
		"/tables?catalog_name=main&schema_name=default":                 "main.default.a main.default.b main.default.c",
		"/table-summaries?catalog_name=main":                            "main.default.a main.default.b main.default.c main.s_1.a main.sx1.a main.sx1.b",
		"/table-summaries?catalog_name=main&table_name_pattern=B%25":    "main.default.b main.sx1.b",
		"/table-summaries?catalog_name=main&schema_name_pattern=s%5C__": "main.s_1.a",
	} {
		for size := range 4 {
			var names []string
			for token := new(""); token != nil; {
				page := fetch[struct {
					Schemas, Tables []table
					Next            *string `json:"next_page_token"`
				}](f, fmt.Sprintf("GET %s%s&max_results=%d&page_token=%s", uc, path, size, *token), "")
				for _, object := range append(page.Schemas, page.Tables...) {
					names = append(names, object.FullName)
				}
				token = page.Next
			}
			require.Equal(t, want, strings.Join(names, " "), "%s in pages of %d", path, size)
		}
	}
}

func TestAClientsMistakeIsNamedAndIsNoServerError(t *testing.T) {
	f := start(t)
	f.local("CREATE TABLE kept (id INT); CREATE TABLE broken (id INT) LOCATION '$DIR/broken'")
	require.NoError(t, os.WriteFile(f.dir+"/broken/_delta_log/00000000000000000001.json", []byte("{"), 0o600))
	const invalid = "400 INVALID_PARAMETER_VALUE"
	managed := func(columns string) string { return newTable + `"table_type":"MANAGED","columns":[` + columns + `]}` }
	for _, c := range [][3]string{
		{"GET /tables/main.default.none", "", "404 TABLE_DOES_NOT_EXIST"},
		{"GET /schemas/main.none", "", "404 SCHEMA_DOES_NOT_EXIST"},
		{"GET /catalogs/%ff%00", "", "404 CATALOG_DOES_NOT_EXIST"},
		{"GET /external-locations/none", "", "404 RESOURCE_DOES_NOT_EXIST"},
		{"PUT /catalogs", "", "404 ENDPOINT_NOT_FOUND"},
		{"GET /tables/main.default.broken", "", "400 INVALID_STATE"},
		{"GET /tables/kept", "", invalid},
		{"GET /schemas/main.", "", invalid},
		{"GET /schemas", "", invalid},
		{"GET /catalogs?max_results=-1", "", invalid},
		{"GET /catalogs?page_token=!", "", invalid},
		{"GET /permissions/model/a.b.c", "", invalid},
		{"PATCH /permissions/catalog/main", `{"changes":[{"principal":"guest","add":["FLY"]}]}`, invalid},
		{"DELETE /catalogs/main", "", "400 INVALID_STATE"},
		{"POST /catalogs", `{"name":"MAIN"}`, "409 ALREADY_EXISTS"},
		{"POST /catalogs", ``, invalid},
		{"POST /catalogs", `null`, invalid},
		{"POST /catalogs", `{"name":1}`, invalid},
		{"POST /catalogs", "{\"name\":\"\xff\"}", invalid},
		{"POST /catalogs", `{"x":` + strings.Repeat("[", 100_000), invalid},
		{"POST /catalogs", `{"name":"c","storage_root":"relative"}`, invalid},
		{"POST /catalogs", strings.Repeat(" ", rest.MaxBody+1), "413 BAD_REQUEST"},
		{"POST /external-locations", `{"name":"l","url":"$DIR-2","read_only":true}`, invalid},
		{"POST /storage-credentials", `{"name":"c"}`, invalid},
		{"POST /temporary-table-credentials", `{"operation":"FLY"}`, invalid},
		{"POST /tables", newTable + `"table_type":"VIEW"}`, invalid},
		{"POST /tables", newTable + `"table_type":"EXTERNAL"}`, invalid},
		{"POST /tables", newTable + `"table_type":"EXTERNAL","storage_location":"$DIR-2/t"}`, "403 PERMISSION_DENIED"},
		{"POST /tables", newTable + `"table_type":"MANAGED","storage_location":"$DIR/t"}`, invalid},
		{"POST /tables", newTable + `"table_type":"EXTERNAL","data_source_format":"ORC","storage_location":"$DIR/t"}`, invalid},
		{"POST /tables", newTable + `"table_type":"MANAGED","data_source_format":"ICEBERG"}`, invalid},
		{"POST /tables", managed(`{"name":"a"}`), invalid},
		{"POST /tables", managed(`{"name":"a","type_json":"{\"type\":\"int) x\"}"}`), invalid},
		{"POST /tables", managed(`{"name":"a","type_json":"{\"type\":\"decimal(99,1)\"}"}`), invalid},
		{"POST /tables", managed(`{"name":"a","type_text":"int"},{"name":"A","type_text":"int"}`), invalid},
	} {
		r := f.call(f.admin, strings.Replace(c[0], " ", " "+uc, 1), c[1])
		status, code, _ := strings.Cut(c[2], " ")
		require.Equal(t, status, fmt.Sprint(r.status), "%s %.200s\n%s", c[0], c[1], r.body)
		require.Contains(t, r.body, `"error_code":"`+code+`"`)
	}
	listed := fetch[struct{ Tables []table }](f, "GET "+uc+"/tables?catalog_name=main&schema_name=default", "")
	require.Len(t, listed.Tables, 2, "a broken log hides no table, and no refusal made one")
}

func TestUpdatesAndGrants(t *testing.T) {
	f := start(t)
	f.local("CREATE SCHEMA s WITH DBPROPERTIES (old = 'x'); CREATE TABLE s.t (id INT); GRANT USE CATALOG, SELECT ON CATALOG main TO guest")
	renamed := fetch[table](f, "PATCH "+uc+"/schemas/main.s", `{"new_name":"r","properties":{"new":"y"}}`)
	require.Equal(t, "main.r", renamed.FullName)
	require.Equal(t, map[string]string{"new": "y"}, renamed.Properties)

	granted := f.call(f.admin, "PATCH "+uc+"/permissions/SecurableType.SCHEMA/main.r", `{"changes":[{"principal":"guest","add":["USE_SCHEMA"],"remove":null}]}`)
	require.JSONEq(t, `{"privilege_assignments":[{"principal":"guest","privileges":["USE_SCHEMA"]}]}`, granted.body)
	require.Contains(t, f.call(f.admin, "GET "+uc+"/effective-permissions/TABLE/main.r.t?principal=guest", "").body,
		`{"privilege":"SELECT","inherited_from_type":"CATALOG","inherited_from_name":"main"}`)
	require.Equal(t, http.StatusOK, f.call(f.guest, "GET "+uc+"/tables/main.r.t", "").status)
	f.local("REVOKE SELECT ON CATALOG main FROM guest")
	require.NotEqual(t, http.StatusOK, f.call(f.guest, "GET "+uc+"/tables/main.r.t", "").status, "a cached reply is for no one who has lost the right to it")
}

func TestSecretsReachNoReplyOrLog(t *testing.T) {
	f := start(t)
	const secret = "dummy-secret-value"
	var replies string
	for _, c := range [][2]string{
		{"POST " + uc + "/storage-credentials", `{"name":"a","aws":{"access_key_id":"dummy","secret_access_key":"` + secret + `"}}`},
		{"POST " + uc + "/credentials", `{"name":"b","azure_service_principal":{"directory_id":"d","application_id":"a","client_secret":"` + secret + `"}}`},
		{"POST " + uc + "/credentials", `{"name":"c","aws":"` + secret + `"}`},
		{"GET " + uc + "/credentials?token=" + secret, ""},
	} {
		replies += f.call(f.admin, c[0], c[1]).body
	}
	replies += f.call(secret, "GET "+uc+"/catalogs", "").body + f.call(f.admin, "GET /metrics", "").body
	require.Contains(t, replies, `"application_id":"a"`)
	require.Contains(t, replies, `tarn_requests_total{route="GET `+uc+`/catalogs",status="401"} 1`)
	require.Contains(t, f.log.String(), "principal=admin")
	for _, hidden := range []string{secret, f.admin} {
		require.NotContains(t, replies+f.log.String(), hidden)
	}
}
