package isolate

import (
	"cmp"
	"context"
	"iter"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/yamux"

	"tarn/internal/engine/query/duck"
	"tarn/internal/ground/fault"
)

// childArgument makes this program a query engine.
const childArgument = "--be-query-engine"

const (
	// replyBytes is how many bytes of rows gather before they are sent.
	replyBytes = 64 << 10
	// maxRowBytes bounds what one row of a result costs the server.
	maxRowBytes = 64 << 20
)

// ErrRowTooLarge reports a row of a result that is over maxRowBytes.
var ErrRowTooLarge = fault.Class{Name: "RESULT_ROW_TOO_LARGE", State: "54000"}

// RunIfChild never returns in a process that a Pool has started. A program that has a pool
// calls it first of all.
func RunIfChild() {
	if len(os.Args) != 2 || os.Args[1] != childArgument {
		return
	}
	// A terminal and systemd signal the children too, but their statements have a grace period.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A core would hold users' rows, and take long to write.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	// A machine that runs out of memory is to lose a statement, and not the server.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)

	session, err := yamux.Server(duplex{os.Stdin, os.Stdout}, multiplexing())
	if err != nil {
		panic(err)
	}
	answerAll(session, (&child{session: session}).handle)
	// The server has gone. Native code may still be running, so nothing is tidied.
	syscall.Exit(0)
}

// child runs the instances of one statement after another.
type child struct {
	session *yamux.Session
	// db is nil during a reset.
	db atomic.Pointer[duck.Instance]
	// sources is how many db has. The server adds them one call at a time.
	sources atomic.Int64
}

func (c *child) handle(ctx context.Context, r request, send func(reply) error) error {
	if r.Operation == reset {
		return c.reset()
	}
	current := c.db.Load()
	if current == nil {
		return errUnwanted // A source of the closing instance has not stopped yet.
	}
	db := *current
	switch r.Operation {
	case confine:
		return db.Confine(ctx, r.Limits)
	case add:
		for i, source := range r.Inputs.Sources {
			number := int(c.sources.Add(1) - 1)
			r.Inputs.Sources[i].Produce = c.producer(number, len(source.Columns))
		}
		return db.Add(ctx, r.Inputs)
	case positions:
		found, err := db.Positions(ctx, r.Query.SQL)
		if err != nil {
			return err
		}
		return send(reply{Positions: found})
	default:
		return sendRows(db.Rows(ctx, r.Query), send)
	}
}

func (c *child) reset() error {
	if used := c.db.Swap(nil); used != nil {
		(*used).Close()
	}
	c.sources.Store(0)
	db, err := duck.Open()
	c.db.Store(&db)
	return err
}

func sendRows(rows iter.Seq2[[]any, error], send func(reply) error) error {
	var next reply
	for row, err := range rows {
		if err != nil {
			return cmp.Or(send(next), err)
		}
		next.Rows++
		before := len(next.Values)
		next.Values = appendValues(next.Values, row)
		if len(next.Values)-before > maxRowBytes {
			return ErrRowTooLarge.New("a row of the result is over the server's limit of %d MiB; select less of it, or write it to a table", maxRowBytes>>20)
		}
		// A row without columns counts as a byte.
		if len(next.Values)+next.Rows >= replyBytes {
			if err := send(next); err != nil {
				return err
			}
			next = reply{Values: next.Values[:0]}
		}
	}
	return send(next)
}

// producer returns the Produce of a source whose rows the server has.
func (c *child) producer(source, columns int) func(context.Context, func(duck.Part) error) error {
	return func(ctx context.Context, emit func(duck.Part) error) error {
		return call(ctx, c.session, request{Operation: pass, Source: source}, func(r reply) error {
			part, values := duck.Part{SQL: r.SQL, Rows: r.Rows}, decoder{rest: r.Values}
			for range columns {
				part.Values = append(part.Values, values.fill(make([]any, r.Rows)))
			}
			if values.err != nil {
				return values.err
			}
			return emit(part)
		})
	}
}
