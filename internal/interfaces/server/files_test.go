package server

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/tables"
	"tarn/internal/ground/metastore"
)

const (
	filesPath       = "/api/2.0/fs/files/Volumes/"
	directoriesPath = "/api/2.0/fs/directories/Volumes/"
)

func init() {
	const inVault = "vault/default/papers"
	featureTrials = append(featureTrials,
		trial{denied, "", "CREATE VOLUME vault.default.papers"},
		trial{denied, "", "DROP VOLUME vault.default.papers"},
		trial{denied, "", "UNDROP VOLUME vault.default.papers"},
		trial{denied, "", "LIST '/Volumes/" + inVault + "'"},
		trial{denied, "", "GET '/Volumes/" + inVault + "/a' TO 'a'"},
		trial{denied, "PUT " + filesPath + inVault + "/a", "{}"},
		trial{denied, "", "COPY INTO vault.default.t FROM '/Volumes/" + inVault + "/none' FILEFORMAT = JSON"},
		trial{denied, "GET " + filesPath + inVault + "/a", ""},
		trial{denied, "DELETE " + filesPath + inVault + "/a", ""},
		trial{denied, "PUT " + directoriesPath + inVault + "/d", ""},
		trial{denied, "GET " + directoriesPath + inVault + "/d", ""},
		trial{denied, "DELETE " + directoriesPath + inVault + "/d", ""},
	)
	for _, prefix := range []string{uc, "/api/2.0/unity-catalog"} {
		featureTrials = append(featureTrials,
			trial{denied, "POST " + prefix + "/volumes", `{"catalog_name":"vault","schema_name":"default","name":"v","volume_type":"MANAGED"}`},
			trial{denied, "GET " + prefix + "/volumes?catalog_name=vault&schema_name=default", ""},
			trial{denied, "GET " + prefix + "/volumes/vault.default.v", ""},
			trial{denied, "PATCH " + prefix + "/volumes/vault.default.v", `{"comment":"x"}`},
			trial{denied, "DELETE " + prefix + "/volumes/vault.default.v", ""},
			trial{denied, "POST " + prefix + "/temporary-volume-credentials", `{"volume_id":"$VOLUME","operation":"READ_VOLUME"}`},
		)
	}
	featureIDs = append(featureIDs, func(f *fixture) []string {
		f.local("CREATE VOLUME vault.default.kept")
		volume, err := f.server.Lake.Admin().Catalog.Volume(f.Context(), metastore.TableName{Catalog: "vault", Schema: "default", Table: "kept"})
		require.NoError(f, err)
		return []string{"$VOLUME", volume.ID}
	})
}

func TestAFileIsKeptUntilItsDroppedVolumeIsPurged(t *testing.T) {
	f := start(t)
	f.local("CREATE VOLUME v")
	const file, directory = filesPath + "main/default/v/d/a%20b.html", directoriesPath + "main/default/v/d"
	status := func(request, body string) int { return f.call(f.admin, request, body).status }
	require.Equal(t, http.StatusNotFound, status("GET "+file, ""))
	require.Equal(t, http.StatusOK, status("PUT "+file, "<p>"))
	require.Equal(t, http.StatusConflict, status("PUT "+file+"?overwrite=false", "other"))
	require.Equal(t, http.StatusBadRequest, status("DELETE "+directory, ""))
	require.Equal(t, http.StatusBadRequest, status("PUT "+filesPath+"main/default/v/%2E%2E%2Fout", ""))
	require.Equal(t, http.StatusNotFound, status("GET "+filesPath+"main/default/v/d", ""))
	require.Contains(t, f.call(f.admin, "GET "+directory, "").body, `"path":"/Volumes/main/default/v/d/a b.html","name":"a b.html","is_directory":false,"file_size":3`)

	maintain := func() []tables.Chore {
		chores, err := f.server.Lake.Admin().Cleaner.Maintain(t.Context(), false)
		require.NoError(t, err)
		return chores
	}
	f.local("DROP VOLUME v")
	require.Empty(t, maintain())
	f.local("UNDROP VOLUME v")
	require.Equal(t, reply{http.StatusOK, "<p>"}, f.call(f.admin, "GET "+file, ""))

	f.local("DROP VOLUME v")
	f.skipped.Add(int64(8 * 24 * time.Hour))
	purged := maintain()
	require.Len(t, purged, 1)
	require.EqualValues(t, 3, purged[0].Bytes)
	require.NoDirExists(t, purged[0].Location.Path())
	require.Empty(t, maintain())
}
