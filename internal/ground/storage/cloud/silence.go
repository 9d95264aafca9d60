package cloud

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"tarn/internal/ground/storage"
)

// silenceTimeout is how long a read waits on a store that answers nothing at all, and for the
// next byte of an answer.
const silenceTimeout = 15 * time.Second

// Watchdog gives up early on a store that takes connections and does not answer. A write
// is left to stallTimeout, as a store may be silent while it copies or assembles an object.
// So is a read while other requests get answers: that store is only busy.
type Watchdog struct {
	send    func(*http.Request) (*http.Response, error)
	limit   time.Duration
	answers atomic.Int64
}

// Watch puts a Watchdog before a transport's RoundTrip or a client's Do.
func (s Sizes) Watch(send func(*http.Request) (*http.Response, error)) *Watchdog {
	return &Watchdog{send: send, limit: cmp.Or(s.Silence, silenceTimeout)}
}

// Do is the SDKs' name for RoundTrip.
func (w *Watchdog) Do(r *http.Request) (*http.Response, error) { return w.RoundTrip(r) }

// RoundTrip implements http.RoundTripper.
func (w *Watchdog) RoundTrip(r *http.Request) (*http.Response, error) {
	// The request is signed by now, and a store refuses an old signature. So however long
	// the process stops for after this check, the request cannot be much later.
	if err := storage.CheckDeadline(r.Context()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(r.Context())
	before, read := w.answers.Load(), isRead(r)
	timer := time.AfterFunc(w.limit, func() {
		if read && w.answers.Load() == before {
			cancel()
		}
	})
	reply, err := w.send(r.WithContext(ctx))
	timer.Stop()
	if err == nil {
		w.answers.Add(1)
		body := watchedBody{ReadCloser: reply.Body, cancel: cancel, limit: stallTimeout}
		if read {
			body.limit = w.limit
		}
		reply.Body = body
		return reply, nil
	}
	defer cancel()
	if ctx.Err() != nil && r.Context().Err() == nil {
		err = &Failure{Kind: Unreachable, Detail: "no answer within " + w.limit.String(), attempts: 2}
	}
	return nil, err
}

// isRead counts the form that asks for a token.
func isRead(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead || strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
}

// watchedBody breaks off if no byte comes within its limit.
type watchedBody struct {
	io.ReadCloser
	cancel context.CancelFunc
	limit  time.Duration
}

func (b watchedBody) Read(p []byte) (int, error) {
	timer := time.AfterFunc(b.limit, b.cancel)
	n, err := b.ReadCloser.Read(p)
	if stalled := !timer.Stop(); stalled && err != nil && !errors.Is(err, io.EOF) {
		err = &Failure{Kind: Unreachable, Detail: "no byte within " + b.limit.String(), attempts: 2}
	}
	return n, err
}

func (b watchedBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
