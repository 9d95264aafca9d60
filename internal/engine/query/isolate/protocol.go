package isolate

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/hashicorp/yamux"

	"tarn/internal/engine/query/duck"
	"tarn/internal/ground/fault"
)

// operation is a method of duck.Instance, which the server asks of a child, or a pass over
// a source, which the child asks of the server.
type operation int

const (
	// reset closes the child's instance, if it has one, and opens the next.
	reset operation = iota
	confine
	add
	rows
	positions
	pass
)

// request opens a call, each of which has a stream of its own. The caller cancels the call
// by closing its half of that stream.
type request struct {
	Operation operation
	Limits    duck.Limits
	Inputs    duck.Inputs
	Query     duck.Query
	Source    int
}

// reply is one of the answers to a call.
type reply struct {
	// Values holds so many Rows: of a query row by row, and of a source column by column.
	Rows   int
	Values []byte
	// SQL is a part of a source.
	SQL       string
	Positions map[int]*roaring64.Bitmap
	// End is set in the last reply, which has nothing else.
	End *ending
}

// needsReceipt reports whether the caller must say when it has read the reply's rows. Their
// files are removed after that.
func (r reply) needsReceipt() bool { return r.SQL != "" }

// ending is how a call ended. A message without a class is DuckDB's.
type ending struct {
	Failed  bool
	Class   fault.Class
	Message string
}

func endingOf(err error) *ending {
	if err == nil {
		return &ending{}
	}
	if raw, ok := errors.AsType[duck.Error](err); ok {
		return &ending{Failed: true, Message: string(raw)}
	}
	return &ending{Failed: true, Class: fault.ClassOf(err), Message: err.Error()}
}

func (e *ending) err() error {
	switch {
	case !e.Failed:
		return nil
	case e.Class == fault.Class{}:
		return duck.Error(e.Message)
	}
	return e.Class.New("%s", e.Message)
}

var (
	// errBroken ends a call whose other side has gone.
	errBroken = errors.New("the connection between the server and its query engine broke")
	// errUnwanted is why a call is cancelled on the side that answers it.
	errUnwanted = errors.New("the caller wants no more")
)

// duplex is a process's pair of pipes.
type duplex struct {
	io.Reader
	io.WriteCloser
}

// multiplexing has no timeouts, as a child may be starved or stopped for long, and its
// death closes the pipes.
func multiplexing() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive, config.LogOutput = false, io.Discard
	config.StreamOpenTimeout, config.StreamCloseTimeout, config.ConnectionWriteTimeout = 0, 0, math.MaxInt64
	return config
}

// stream carries the messages of one call.
type stream struct {
	*yamux.Stream
	*gob.Decoder
	out     *bufio.Writer
	encoder *gob.Encoder
}

func newStream(raw *yamux.Stream) stream {
	out := bufio.NewWriter(raw)
	return stream{Stream: raw, Decoder: gob.NewDecoder(raw), out: out, encoder: gob.NewEncoder(out)}
}

func (s stream) send(message any) error { return errors.Join(s.encoder.Encode(message), s.out.Flush()) }

// call gives each reply to a request to take, until that fails. Even then, and if ctx ends, it
// returns only once the other side has stopped work on the call.
func call(ctx context.Context, session *yamux.Session, r request, take func(reply) error) (failure error) {
	raw, err := session.OpenStream()
	if err != nil {
		return errBroken
	}
	s := newStream(raw)
	defer s.Close()
	if s.send(r) != nil {
		return errBroken
	}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	for {
		var answer reply
		switch {
		case s.Decode(&answer) != nil:
			return cmp.Or(failure, errBroken)
		case answer.End != nil:
			return cmp.Or(failure, answer.End.err())
		case failure != nil:
			continue
		}
		// If either of these fails, so does the next Decode.
		if failure = take(answer); failure != nil {
			_ = s.Close()
		} else if answer.needsReceipt() {
			_ = s.send(true)
		}
	}
}

// handler does what a request asks. Send is safe for concurrent use.
type handler func(ctx context.Context, r request, send func(reply) error) error

// answerAll answers the other side's calls until the session ends.
func answerAll(session *yamux.Session, handle handler) {
	for {
		raw, err := session.AcceptStream()
		if err != nil {
			return
		}
		go answer(newStream(raw), handle)
	}
}

func answer(s stream, handle handler) {
	defer s.Close()
	var r request
	if s.Decode(&r) != nil {
		return
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	partRead := make(chan struct{}, 1)
	go func() {
		for s.Decode(new(bool)) == nil {
			partRead <- struct{}{}
		}
		cancel(errUnwanted)
		close(partRead)
	}()
	var sending sync.Mutex
	err := handle(ctx, r, func(answer reply) error {
		sending.Lock()
		defer sending.Unlock()
		if s.send(answer) != nil {
			return errBroken
		}
		if answer.needsReceipt() {
			<-partRead
		}
		return context.Cause(ctx)
	})
	_ = s.send(reply{End: endingOf(err)}) // A caller that has gone cannot be told.
}
