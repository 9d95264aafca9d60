package server

import (
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"
)

const sessionsPath = "/api/2.0/sql/sessions"

func (f *fixture) openSession(body string) (id, field string) {
	id = fetch[struct {
		ID string `json:"session_id"`
	}](f, "POST "+sessionsPath, body).ID
	return id, `"session_id":` + quote(id)
}

func TestASessionKeepsItsStateForItsOwnPrincipal(t *testing.T) {
	f := start(t)
	id, session := f.openSession(`{"schema":"later","session_confs":{"query_tags":"a:b"}}`)
	for _, statement := range []string{"CREATE SCHEMA later", "CREATE TABLE t AS SELECT 1 AS i", "CREATE TEMPORARY VIEW v AS SELECT i + 1 AS j FROM t"} {
		require.Equal(t, "SUCCEEDED", f.execute(statement, session).Status.State, statement)
	}
	found := f.execute("SELECT j + ?, ? FROM v", session, `"parameters":[{"ordinal":1,"value":"0.125","type":"DECIMAL"},{"ordinal":0,"value":"5","type":"INT"}]`)
	require.Equal(t, [][]*string{{new("7"), new("0.125")}}, found.Result.Rows, found.Status.Error.Message)
	require.Equal(t, "FAILED", f.execute("SELECT * FROM v").Status.State)

	inSession := `{"statement":"SELECT 1",` + session + `}`
	require.Contains(t, f.call(f.guest, "POST "+statementsPath, inSession).body, "SESSION_NOT_FOUND")
	require.Contains(t, f.call(f.guest, "DELETE "+sessionsPath+"/"+id, "").body, "SESSION_NOT_FOUND")
	running := f.await(f.execute(endless, session, async).ID, "RUNNING")
	require.Equal(t, http.StatusOK, f.call(f.admin, "DELETE "+sessionsPath+"/"+id, "").status)
	require.Equal(t, http.StatusNotFound, f.call(f.admin, "GET "+statementsPath+"/"+running.ID, "").status)
	require.Contains(t, f.call(f.admin, "POST "+statementsPath, inSession).body, "SESSION_NOT_FOUND")
	require.Contains(t, f.call(f.admin, "POST "+sessionsPath, `{"session_confs":{"ansi_mode":"false"}}`).body, "ansi_mode")
}

func TestATransactionSpansTheStatementsOfASession(t *testing.T) {
	f := start(t)
	f.local("CREATE TABLE t (i INT) TBLPROPERTIES ('delta.feature.catalogManaged' = 'supported')")
	_, session := f.openSession("{}")
	f.execute("BEGIN TRANSACTION", session)
	f.execute("INSERT INTO t VALUES (1)", session)
	require.Empty(t, f.local("SELECT * FROM t"))
	require.Equal(t, "SUCCEEDED", f.execute("COMMIT", session).Status.State)
	require.Len(t, f.local("SELECT * FROM t"), 1)
}

func TestALinkGivesAnArrowStreamWhileItsTokenHolds(t *testing.T) {
	f := start(t)
	var linked struct {
		Result struct {
			Links []struct {
				URL string `json:"external_link"`
			} `json:"external_links"`
		}
	}
	const request = `{"statement":"SELECT 1.50 AS d","format":"ARROW_STREAM","disposition":"EXTERNAL_LINKS"}`
	require.NoError(t, json.Unmarshal([]byte(f.call(f.guest, "POST "+statementsPath, request).body), &linked))
	download := "GET " + strings.TrimPrefix(linked.Result.Links[0].URL, f.url)
	batches, err := ipc.NewReader(strings.NewReader(f.call("", download, "").body))
	require.NoError(t, err)
	require.True(t, batches.Next())
	require.Equal(t, "1.5", batches.RecordBatch().Column(0).ValueStr(0))
	require.NotContains(t, f.log.String(), path.Base(download))

	require.Equal(t, http.StatusForbidden, f.call("", download+"x", "").status)
	f.local("DROP USER guest")
	require.Equal(t, http.StatusUnauthorized, f.call("", download, "").status)
}

func TestAServicePrincipalTradesItsTokenForAShortOne(t *testing.T) {
	f := start(t)
	f.local("CREATE SERVICE PRINCIPAL robot")
	secret := f.token("robot")
	trade := func(id, secret string) reply {
		return f.call("", "POST "+tokenPath, url.Values{"grant_type": {"client_credentials"}, "client_id": {id}, "client_secret": {secret}}.Encode())
	}
	var granted struct {
		Token   string `json:"access_token"`
		Seconds int    `json:"expires_in"`
	}
	require.NoError(t, json.Unmarshal([]byte(trade("robot", secret).body), &granted))
	require.Equal(t, 3600, granted.Seconds)
	whoAmI := func() reply {
		return f.call(granted.Token, "POST "+statementsPath, `{"statement":"SELECT current_user()"}`)
	}
	require.Contains(t, whoAmI().body, `[["robot"]]`)

	for _, wrong := range [][2]string{{"admin", secret}, {"admin", f.admin}, {"robot", "x"}, {"robot", granted.Token}} {
		refused := trade(wrong[0], wrong[1])
		require.Equal(t, http.StatusUnauthorized, refused.status)
		require.Contains(t, refused.body, "invalid_client")
	}
	f.skipped.Add(int64(time.Hour + time.Second))
	require.Equal(t, http.StatusUnauthorized, whoAmI().status)
}

func init() {
	featureTrials = append(featureTrials,
		trial{public, "GET /oidc/.well-known/oauth-authorization-server", ""},
		trial{public, "GET /oidc/.well-known/openid-configuration", ""},
		trial{allowed, "POST " + sessionsPath, "{}"},
		trial{allowed, "POST " + sessionsPath + "/", "{}"},
		trial{unknown, "DELETE " + sessionsPath + "/$SESSION", ""},
		trial{unknown, "DELETE " + statementsPath + "/$STATEMENT", ""},
		trial{allowed, "", "SHOW COLUMNS IN ALL CATALOGS"},
		trial{denied, "", "ALTER TABLE vault.default.t ALTER COLUMN id SET TAGS ('a')"},
	)
	featureIDs = append(featureIDs, func(f *fixture) []string {
		id, _ := f.openSession("{}")
		return []string{"$SESSION", id}
	})
}
