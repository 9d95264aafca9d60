package cloud_test

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/cloud"
	"tarn/internal/ground/storage/storagetest"
)

var content = bytes.Repeat([]byte("0123456789abcdefg"), 1000)

// serveContent answers as all three clouds do, and lets the nth reply go wrong.
type serveContent struct {
	requests atomic.Int32
	// sent is how many bytes of a reply arrive, and then whether it stalls or is cut.
	sent    func(n int32) int
	stalls  bool
	version func(n int32) int
	damaged bool
}

func (s *serveContent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n, version := s.requests.Add(1), 0
	if s.version != nil {
		version = s.version(n)
	}
	if span := r.Header.Get("X-Ms-Range"); span != "" {
		r.Header.Set("Range", span)
	}
	md5Sum, crc := md5.Sum(content), crc32.New(crc32.MakeTable(crc32.Castagnoli))
	md5Sum[0] += byte(version)
	crc.Write(content)
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5Sum))
	w.Header().Set("Content-MD5", base64.StdEncoding.EncodeToString(md5Sum[:]))
	w.Header().Set("X-Goog-Generation", strconv.Itoa(version))
	w.Header().Set("X-Goog-Hash", "crc32c="+base64.StdEncoding.EncodeToString(crc.Sum(nil)))

	whole := httptest.NewRecorder()
	http.ServeContent(whole, r, "", time.Time{}, bytes.NewReader(content))
	body := whole.Body.Bytes()
	if s.damaged {
		body[0]++
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(whole.Code)
	sent := min(s.sent(n), len(body))
	_, _ = w.Write(body[:sent])
	w.(http.Flusher).Flush()
	if s.stalls && sent < len(body) {
		<-r.Context().Done()
	}
}

// readEverywhere reads a range through each cloud's SDK, each time from a new server.
func readEverywhere(t *testing.T, server func() *serveContent, offset, length int64, check func(t *testing.T, s *serveContent, read []byte, err error)) {
	for name := range clouds {
		t.Run(name[:2], func(t *testing.T) {
			s := server()
			store, at := openAt(t, storagetest.Serve(t, s.ServeHTTP), name, cloud.Sizes{Silence: 300 * time.Millisecond})
			body, err := store.Open(t.Context(), at, offset, length)
			require.NoError(t, err)
			defer body.Close()
			read, err := io.ReadAll(body)
			check(t, s, read, err)
		})
	}
}

func TestABodyThatIsCutIsResumedAsLongAsItAdvances(t *testing.T) {
	inPieces := func() *serveContent { return &serveContent{sent: func(int32) int { return 2000 }} }
	readEverywhere(t, inPieces, 0, storage.ToEnd, func(t *testing.T, s *serveContent, read []byte, err error) {
		require.NoError(t, err)
		require.Equal(t, content, read)
		require.EqualValues(t, 9, s.requests.Load())
	})
	readEverywhere(t, inPieces, 100, 4500, func(t *testing.T, _ *serveContent, read []byte, err error) {
		require.NoError(t, err)
		require.Equal(t, content[100:4600], read)
	})
}

func firstIsShort(n int32) int {
	if n == 1 {
		return 5000
	}
	return len(content)
}

func TestABodyThatStallsIsResumed(t *testing.T) {
	stalling := func() *serveContent { return &serveContent{sent: firstIsShort, stalls: true} }
	readEverywhere(t, stalling, 0, storage.ToEnd, func(t *testing.T, _ *serveContent, read []byte, err error) {
		require.NoError(t, err)
		require.Equal(t, content, read)
	})
}

func TestABodyThatNeverAdvancesFails(t *testing.T) {
	empty := func() *serveContent { return &serveContent{sent: func(int32) int { return 0 }} }
	readEverywhere(t, empty, 0, storage.ToEnd, func(t *testing.T, s *serveContent, _ []byte, err error) {
		require.ErrorIs(t, err, storage.ErrUnreachable)
		require.EqualValues(t, 6, s.requests.Load())
	})
}

func TestPartsOfTwoObjectsAreNotJoined(t *testing.T) {
	replaced := func() *serveContent {
		return &serveContent{sent: firstIsShort, version: func(n int32) int { return int(n) }}
	}
	readEverywhere(t, replaced, 1, storage.ToEnd, func(t *testing.T, _ *serveContent, read []byte, err error) {
		require.ErrorContains(t, err, "replaced meanwhile")
		require.Len(t, read, 5000)
	})
}

func TestAResumedBodyIsStillHeldToItsChecksum(t *testing.T) {
	damaged := func() *serveContent { return &serveContent{sent: firstIsShort, damaged: true} }
	readEverywhere(t, damaged, 0, storage.ToEnd, func(t *testing.T, _ *serveContent, _ []byte, err error) {
		require.ErrorContains(t, err, "does not match its checksum")
	})
}
