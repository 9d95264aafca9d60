package server

import (
	"context"
	"encoding/gob"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"tarn/internal/engine/result"
	"tarn/internal/features/migration"
	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/remote"
	"tarn/internal/sql"
)

const (
	progressInterval = 100 * time.Millisecond
	// batchSize is about how many bytes of rows make an event.
	batchSize = 64 << 10
)

// events sends what a command does to its client.
type events struct {
	mu         sync.Mutex
	encoder    *gob.Encoder
	controller *http.ResponseController
}

// start begins the reply, and shows that it is alive until stop is called.
func (e *events) start(w http.ResponseWriter) (stop func()) {
	w.Header().Set("Content-Type", remote.ContentType)
	w.Header().Set("X-Accel-Buffering", "no")
	e.encoder, e.controller = remote.NewEncoder(w), http.NewResponseController(w)
	return every(remote.Heartbeat, func() { e.notify(remote.Event{Kind: remote.Alive}) })
}

func (e *events) send(event remote.Event) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.encoder.Encode(event)
	if err == nil && event.Kind != remote.Columns && event.Kind != remote.Rows && event.Kind != remote.End {
		err = e.controller.Flush()
	}
	if err != nil {
		return fault.ErrCancelled.New("the result could not be sent: %w", err)
	}
	return nil
}

// notify ignores a failure: a broken connection cancels the command anyway.
func (e *events) notify(event remote.Event) { _ = e.send(event) }

// limitWrites keeps a client that has stopped reading from holding on to a command
// that is cancelled, or for more than patience to one that has ended.
func (e *events) limitWrites(ctx context.Context, patience time.Duration) (ended func()) {
	// Only a connection that has already failed takes no deadline.
	limit := func(d time.Duration) { _ = e.controller.SetWriteDeadline(time.Now().Add(d)) }
	hurried := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(hurried)
		limit(lastWords)
	})
	return func() {
		if stop() {
			limit(max(patience, lastWords))
			return
		}
		// The writer must not be touched once the handler has returned.
		<-hurried
		limit(lastWords)
	}
}

func (e *events) result(result sql.Result) error {
	if err := e.send(remote.Event{Kind: remote.Columns, Columns: result.Columns}); err != nil {
		return err
	}
	batch, size := remote.Event{Kind: remote.Rows}, 0
	for values, err := range result.All() {
		if err != nil {
			// The rows before a failure count, as a stream goes on after them.
			e.notify(batch)
			e.notify(remote.Event{Kind: remote.RowsFailed})
			return err
		}
		if batch.Rows, size = append(batch.Rows, slices.Clone(values)), size+sizeOf(values); size >= batchSize {
			if err := e.send(batch); err != nil {
				return err
			}
			batch.Rows, size = batch.Rows[:0], 0
		}
	}
	if err := e.send(batch); err != nil {
		return err
	}
	return e.send(remote.Event{Kind: remote.RowsEnd})
}

func sizeOf(value any) (size int) {
	switch v := value.(type) {
	case string:
		size = len(v)
	case []byte:
		size = len(v)
	case result.Variant:
		size = len(v)
	case []any:
		for _, element := range v {
			size += sizeOf(element)
		}
	case []result.Entry:
		for _, entry := range v {
			size += sizeOf(entry.Key) + sizeOf(entry.Value)
		}
	}
	return size + 8
}

func (e *events) watch(poll func() migration.Progress) (done func()) {
	report := func() { e.notify(remote.Event{Kind: remote.Progress, Progress: poll()}) }
	report()
	stop := every(progressInterval, report)
	return func() {
		stop()
		e.notify(remote.Event{Kind: remote.ProgressEnd})
	}
}

type eventsKey struct{}

func forwardWarnings(ctx context.Context, to *events) context.Context {
	return context.WithValue(ctx, eventsKey{}, to)
}

// LogHandler returns a handler that also sends the warnings of a remote command to
// its client, as they would be printed there if the command ran locally.
func LogHandler(log slog.Handler) slog.Handler { return slog.NewMultiHandler(log, forwarder{}) }

type forwarder struct{}

func (f forwarder) WithAttrs([]slog.Attr) slog.Handler { return f }
func (f forwarder) WithGroup(string) slog.Handler      { return f }

func (forwarder) Enabled(ctx context.Context, level slog.Level) bool {
	return level == slog.LevelWarn && ctx.Value(eventsKey{}) != nil
}

func (forwarder) Handle(ctx context.Context, record slog.Record) error {
	warning := []any{record.Message}
	record.Attrs(func(attr slog.Attr) bool {
		warning = append(warning, attr.Key, attr.Value.String())
		return true
	})
	return ctx.Value(eventsKey{}).(*events).send(remote.Event{Kind: remote.Warning, Warning: warning})
}
