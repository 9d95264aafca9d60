package duck

import (
	"cmp"
	"context"
	"iter"
	"strings"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// connection runs one query at a time.
type connection struct {
	duckdb.Connection
	instance *instance
}

func (i *instance) connect() connection {
	c := connection{instance: i}
	duckdb.Connect(i.db, &c.Connection)
	return c
}

func (c connection) close() { duckdb.Disconnect(&c.Connection) }

// interruptOnCancel stops the running query when ctx ends, until release is called.
func (c connection) interruptOnCancel(ctx context.Context) (release func()) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		duckdb.Interrupt(c.Connection)
	})
	return func() {
		if !stop() {
			<-interrupted
		}
	}
}

func (c connection) failure(ctx context.Context, message string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c.instance.mu.RLock()
	defer c.instance.mu.RUnlock()
	if c.instance.failure != nil && strings.Contains(message, sourceFailed) {
		return c.instance.failure
	}
	return Error(message)
}

// exec runs quick statements that return nothing.
func (c connection) exec(ctx context.Context, sql string) error {
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.Query(c.Connection, sql, &result) == duckdb.StateError {
		return c.failure(ctx, duckdb.ResultError(&result))
	}
	return nil
}

func (c connection) prepare(ctx context.Context, sql string, use func(duckdb.PreparedStatement) error) error {
	var prepared duckdb.PreparedStatement
	defer duckdb.DestroyPrepare(&prepared)
	if duckdb.Prepare(c.Connection, sql, &prepared) == duckdb.StateError {
		return c.failure(ctx, duckdb.PrepareError(prepared))
	}
	return use(prepared)
}

// work runs a query's tasks until it has a result or fails. Left to itself, DuckDB
// would spin while its other threads finish theirs.
func work(pending duckdb.PendingResult) (ok bool) {
	const patience = time.Millisecond
	for busy := time.Now(); ; {
		switch duckdb.PendingExecuteTask(pending) {
		case duckdb.PendingStateResultReady:
			return true
		case duckdb.PendingStateError:
			return false
		case duckdb.PendingStateResultNotReady:
			busy = time.Now()
		default:
			if time.Since(busy) > patience {
				time.Sleep(patience)
			}
		}
	}
}

// chunks streams a result. The caller destroys each chunk.
func (c connection) chunks(ctx context.Context, sql string) iter.Seq2[duckdb.DataChunk, error] {
	return func(yield func(duckdb.DataChunk, error) bool) {
		lostCause := false
		err := c.prepare(ctx, sql, func(prepared duckdb.PreparedStatement) error {
			var pending duckdb.PendingResult
			defer duckdb.DestroyPending(&pending)
			if duckdb.PendingPreparedStreaming(prepared, &pending) == duckdb.StateError {
				return c.failure(ctx, duckdb.PendingError(pending))
			}
			// Starting a query forgets earlier interrupts.
			defer c.interruptOnCancel(ctx)()
			if !work(pending) {
				return c.failure(ctx, duckdb.PendingError(pending))
			}
			var result duckdb.Result
			defer duckdb.DestroyResult(&result)
			if duckdb.ExecutePending(pending, &result) == duckdb.StateError {
				return c.failure(ctx, duckdb.ResultError(&result))
			}
			for chunk := duckdb.FetchChunk(result); chunk.Ptr != nil; chunk = duckdb.FetchChunk(result) {
				if !yield(chunk, nil) {
					return nil
				}
			}
			lostCause = duckdb.ResultErrorType(&result) == duckdb.ErrorTypeInterrupt && ctx.Err() == nil
			if message := duckdb.ResultError(&result); message != "" || ctx.Err() != nil {
				return c.failure(ctx, message)
			}
			return nil
		})
		if lostCause {
			err = cmp.Or(c.findCause(ctx, sql), err)
		}
		if err != nil {
			yield(duckdb.DataChunk{}, err)
		}
	}
}

// findCause runs a SELECT again, keeping no rows. A thread that fails interrupts the
// others, and the one that streams rows may report only that.
func (c connection) findCause(ctx context.Context, sql string) error {
	for chunk, err := range c.chunks(ctx, "EXPLAIN ANALYZE "+sql) {
		if err != nil {
			return err
		}
		duckdb.DestroyDataChunk(&chunk)
	}
	return nil
}
