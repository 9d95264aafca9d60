// Package ingest appends rows that arrive as JSON to Delta tables. It groups concurrent
// requests into commits, and answers each once its rows are durable.
package ingest

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/core/tables"
	"tarn/internal/engine/query"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
)

// Failures of a request as a whole.
var (
	ErrOverloaded = fault.Class{Name: "INGEST_OVERLOADED", State: "53400"}
	ErrKeyReused  = fault.Class{Name: "IDEMPOTENCY_KEY_REUSED", State: "22000"}
)

const (
	// maxRequests leaves half of a server's requests to its other work.
	maxRequests = 512
	maxBytes    = 256 << 20
	// maxLanes bounds the query engines, of which each lane has one.
	maxLanes      = 128
	maxGroupBytes = 64 << 20
	usualBytes    = 16 << 10
	// gatherTime is how long a commit waits for the clients that the last one answered.
	gatherTime = 10 * time.Millisecond
	// idleTime is how long a lane keeps its engine for more requests.
	idleTime = time.Second
)

// Target is a table, as a user that may ingest into it has it.
type Target struct {
	TableID string
	// UserID tells the user from a dropped one of the same name.
	UserID string
	Ledger Ledger
	// Open calls commit with the latest version, and again after a conflict or a fence.
	Open func(ctx context.Context, trail *delta.Trail, commit func(tables.Table) error) error
	// Prepare returns a writer that keeps the table's rules, and the rows to append for
	// those of a SELECT of some shape.
	Prepare func(ctx context.Context, work *query.Statement, table *delta.Snapshot, shape Shape, given string) (*write.Writer, string, error)
}

// Result says where the rows of a request are.
type Result struct {
	// Rows is how many were appended, and so 0 for a duplicate.
	Rows int64 `json:"rows"`
	// Version holds them.
	Version   int64 `json:"version"`
	Duplicate bool  `json:"duplicate"`
}

type request struct {
	Target
	body []byte
	// keyHash is empty without an idempotency key.
	keyHash, bodyHash string
	rows              int64

	answered chan struct{}
	result   Result
	err      error
}

func (r *request) answer(result Result, err error) {
	r.result, r.err = result, err
	close(r.answered)
}

func (r *request) isAnswered() bool {
	select {
	case <-r.answered:
		return true
	default:
		return false
	}
}

// Ingester takes the requests of one server. It must be closed.
type Ingester struct {
	engine   *query.Engine
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	requests chan struct{}
	bytes    atomic.Int64

	// lock also guards the lanes' waiting requests.
	lock  sync.Mutex
	lanes map[laneKey]*lane
}

// laneKey keeps users apart, as a commit has one.
type laneKey struct{ tableID, user string }

// lane makes the commits of one user to one table, one at a time.
type lane struct {
	waiting []*request
	arrived chan struct{}
}

// New returns an ingester.
func New(engine *query.Engine) *Ingester {
	ctx, cancel := context.WithCancel(context.Background())
	return &Ingester{engine: engine, ctx: ctx, cancel: cancel, requests: make(chan struct{}, maxRequests), lanes: map[laneKey]*lane{}}
}

// Close cancels the requests that are not committed yet, and waits for their answers.
func (in *Ingester) Close() {
	in.lock.Lock()
	in.cancel()
	in.lock.Unlock()
	in.running.Wait()
}

func errOverloaded() error {
	return ErrOverloaded.New("the server has all the rows waiting that it can hold, and has taken none of these; send them again in a second")
}

// errStopping has a class that tells a client to retry, which a cancellation's does not.
func errStopping() error {
	return ErrOverloaded.New("the server is stopping, and has taken none of these rows; send them again")
}

// charged counts what it reads against an ingester's memory.
type charged struct {
	io.Reader
	total *atomic.Int64
	own   int64
}

func (c *charged) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.own += int64(n)
	if c.total.Add(int64(n)) > maxBytes {
		return n, errOverloaded()
	}
	return n, err
}

// Insert appends the rows of a JSON array, all or none. With a key, it does so at most
// once. A request that has been read runs to its end, whether or not its client waits.
func (in *Ingester) Insert(target Target, key string, body io.Reader) (Result, error) {
	select {
	case in.requests <- struct{}{}:
		defer func() { <-in.requests }()
	default:
		return Result{}, errOverloaded()
	}
	counted := &charged{Reader: body, total: &in.bytes}
	read := bytes.NewBuffer(make([]byte, 0, usualBytes))
	_, err := read.ReadFrom(counted)
	defer in.bytes.Add(-counted.own)
	if err != nil {
		return Result{}, err
	}
	r := &request{Target: target, body: read.Bytes(), answered: make(chan struct{})}
	if key != "" {
		r.keyHash, r.bodyHash = digest([]byte(target.TableID+"\x00"+target.UserID+"\x00"+key), 15), digest(r.body, 6)
	}
	if err := in.enqueue(r); err != nil {
		return Result{}, err
	}
	<-r.answered
	if r.err != nil && fault.ClassOf(r.err) == fault.ErrCancelled {
		return Result{}, errStopping()
	}
	return r.result, r.err
}

func (in *Ingester) enqueue(r *request) error {
	in.lock.Lock()
	defer in.lock.Unlock()
	key := laneKey{r.TableID, r.UserID}
	l := in.lanes[key]
	switch {
	case in.ctx.Err() != nil:
		return errStopping()
	case l == nil && len(in.lanes) >= maxLanes:
		return errOverloaded()
	case l == nil:
		l = &lane{arrived: make(chan struct{}, 1)}
		in.lanes[key] = l
		in.running.Go(func() { in.run(key, l) })
	}
	l.waiting = append(l.waiting, r)
	select {
	case l.arrived <- struct{}{}:
	default:
	}
	return nil
}

func (in *Ingester) run(key laneKey, l *lane) {
	c := &committer{work: in.engine.Statement()}
	defer c.work.Close()
	for expected := 1; ; {
		in.await(l, 1, idleTime)
		// A commit costs much the same whatever it holds.
		in.await(l, expected, gatherTime)
		group := in.take(key, l)
		if group == nil {
			return
		}
		c.settleSafely(in.ctx, group, func() { expected = len(group) + in.waiting(l) })
	}
}

func (in *Ingester) waiting(l *lane) int {
	in.lock.Lock()
	defer in.lock.Unlock()
	return len(l.waiting)
}

// await returns when so many requests wait in a lane, or after some time.
func (in *Ingester) await(l *lane, requests int, patience time.Duration) {
	for timeout := time.After(patience); in.waiting(l) < requests; {
		select {
		case <-l.arrived:
		case <-timeout:
			return
		case <-in.ctx.Done():
			return
		}
	}
}

// take returns the next group, or ends a lane that has none. A key's second request waits
// for the outcome of its first.
func (in *Ingester) take(key laneKey, l *lane) (group []*request) {
	in.lock.Lock()
	defer in.lock.Unlock()
	keys, size := map[string]bool{}, 0
	l.waiting = slices.DeleteFunc(l.waiting, func(r *request) bool {
		if size >= maxGroupBytes || keys[r.keyHash] {
			return false
		}
		group, size, keys[r.keyHash] = append(group, r), size+len(r.body), r.keyHash != ""
		return true
	})
	if group == nil {
		delete(in.lanes, key)
	}
	return group
}
