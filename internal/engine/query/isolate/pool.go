// Package isolate runs DuckDB in child processes of this program, so that no query can crash
// or jam a server, or take all its memory. A child has one statement at a time, and no secret.
package isolate

import (
	"context"
	"runtime"
	"sync"
	"time"

	"tarn/internal/engine/query/duck"
)

const (
	// resetPatience is how long a process may take to close an instance before another replaces it.
	resetPatience = time.Second
	// maxIdleMemory is what a process may still hold after that. Ending it frees the rest.
	maxIdleMemory = 128 << 20
	// baseMemory is about what a child takes beside its queries.
	baseMemory = 128 << 20
)

// Pool keeps child processes ready, each with an unused instance. It is safe for concurrent use.
type Pool struct {
	// memoryCap is the memory at which a child is killed.
	memoryCap int64

	mu     sync.Mutex
	spares []spare
	closed bool
}

// spare is a process that is ready, or soon will be.
type spare struct{ await func() (*process, error) }

func inBackground(prepare func() (*process, error)) spare {
	once := sync.OnceValues(prepare)
	go once() //nolint:errcheck // Whoever takes it gets the same results.
	return spare{await: once}
}

// NewPool starts a pool, which must be closed. The program must call RunIfChild.
func NewPool(statementMemory int64) *Pool {
	// The margin is for what DuckDB takes and does not count.
	memoryCap := statementMemory*3/2 + baseMemory
	return &Pool{memoryCap: memoryCap, spares: []spare{inBackground(startReady)}}
}

func startReady() (*process, error) {
	p, err := start()
	if err != nil {
		return nil, err
	}
	if err := p.call(context.Background(), request{Operation: reset}, nil); err != nil {
		return nil, p.stop(err)
	}
	return p, nil
}

// Open is duck.Open for an instance that has a process to itself.
func (pool *Pool) Open() (duck.Instance, error) {
	p, err := pool.take().await()
	if err != nil || p.alive.Err() != nil {
		p, err = startReady() // The spare failed or was killed, perhaps long ago.
	}
	if err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(p.alive)
	i := &instance{pool: pool, process: p, stopWatching: stop}
	p.user.Store(i)
	go i.watch(watching)
	return i, nil
}

// take returns the oldest spare, and sees that there is another.
func (pool *Pool) take() spare {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pool.closed {
		return spare{await: startReady}
	}
	oldest := pool.spares[0]
	pool.spares = pool.spares[1:]
	if len(pool.spares) == 0 {
		pool.spares = append(pool.spares, inBackground(startReady))
	}
	return oldest
}

// giveBack makes a spare of a process whose statement has ended, if there is room for one.
func (pool *Pool) giveBack(p *process) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pool.closed || len(pool.spares) > max(4, runtime.GOMAXPROCS(0)) {
		p.kill(errRetired)
		return
	}
	pool.spares = append(pool.spares, inBackground(func() (*process, error) {
		ctx, cancel := context.WithTimeout(context.Background(), resetPatience)
		defer cancel()
		if p.call(ctx, request{Operation: reset}, nil) == nil && p.memory() <= maxIdleMemory {
			return p, nil
		}
		p.kill(errRetired)
		return startReady()
	}))
}

// Close ends the spare processes. Each of the others ends with its statement.
func (pool *Pool) Close() {
	pool.mu.Lock()
	spares := pool.spares
	pool.spares, pool.closed = nil, true
	pool.mu.Unlock()
	for _, next := range spares {
		if p, err := next.await(); err == nil {
			_ = p.stop(errRetired)
		}
	}
}
