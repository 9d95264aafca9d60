package cloud_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/azure"
	"tarn/internal/ground/storage/cloud"
	"tarn/internal/ground/storage/gcs"
	"tarn/internal/ground/storage/s3"
	"tarn/internal/ground/storage/storagetest"
	"tarn/internal/ground/wait"
)

// clouds are the three backends, by a location in each.
var clouds = map[string]func(cloud.Sizes) (storage.Store, error){
	"s3://lake/t": func(sizes cloud.Sizes) (storage.Store, error) { return s3.Open(sizes, nil) },
	"gs://lake/t": func(sizes cloud.Sizes) (storage.Store, error) { return gcs.Open(sizes, nil) },
	"abfss://lake@tarn.dfs.core.windows.net/t": func(sizes cloud.Sizes) (storage.Store, error) { return azure.Open(sizes, nil) },
}

// openAt opens one of clouds against a test's server.
func openAt(t *testing.T, endpoint, location string, sizes cloud.Sizes) (storage.Store, storage.Location) {
	storagetest.FakeS3(t)
	for _, setting := range []string{"AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT", "STORAGE_EMULATOR_HOST"} {
		t.Setenv(setting, endpoint)
	}
	t.Setenv("AZURE_ALLOW_HTTP", "true")
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", "sig=dummy")
	at, err := storage.Parse(location)
	require.NoError(t, err)
	store, err := clouds[location](sizes)
	require.NoError(t, err)
	return store, at
}

func TestEveryCloudGivesUpOnASilentStore(t *testing.T) {
	silent := storagetest.Serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for text := range clouds {
		store, at := openAt(t, silent, text, cloud.Sizes{Silence: 20 * time.Millisecond})
		_, statErr := store.Stat(t.Context(), at)
		_, readErr := storage.Read(t.Context(), store, at)
		_, listErr := storage.IsEmpty(t.Context(), store, at)
		for _, err := range []error{statErr, readErr, listErr} {
			require.ErrorIs(t, err, storage.ErrUnreachable, text)
			require.ErrorContains(t, err, "no answer within 20ms", text)
		}
	}
}

func TestOnlyReadsOfASilentStoreAreCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The path of a request is how long its answer takes.
		watchdog := cloud.Sizes{}.Watch(func(r *http.Request) (*http.Response, error) {
			delay, _ := time.ParseDuration(r.URL.Path[1:])
			return &http.Response{Body: http.NoBody}, wait.For(r.Context(), delay)
		})
		ask := func(method, delay string) error {
			_, err := cloud.Retry(t.Context(), func() (struct{}, error) {
				reply, err := watchdog.Do(httptest.NewRequestWithContext(t.Context(), method, "/"+delay, nil))
				if err == nil {
					err = reply.Body.Close()
				}
				return struct{}{}, err
			}, cloud.Unanswered)
			return err
		}
		started := time.Now()
		require.True(t, cloud.Is(ask(http.MethodGet, "1h"), cloud.Unreachable))
		require.Equal(t, 30*time.Second, time.Since(started).Truncate(time.Second))
		require.NoError(t, ask(http.MethodPut, "1m"))

		other := make(chan error)
		go func() { other <- ask(http.MethodGet, "1s") }()
		require.NoError(t, ask(http.MethodGet, "1m"))
		require.NoError(t, <-other)
	})
}
