package isolate

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/dustin/go-humanize"

	"tarn/internal/engine/query/duck"
	"tarn/internal/ground/wait"
)

// instance is a duck.Instance in a child process.
type instance struct {
	pool         *Pool
	process      *process
	stopWatching context.CancelFunc
	// peak is the most memory that watch has seen.
	peak atomic.Int64

	mu      sync.Mutex
	sources []duck.Source
	passes  sync.WaitGroup
}

func (i *instance) Confine(ctx context.Context, limits duck.Limits) error {
	return i.process.call(ctx, request{Operation: confine, Limits: limits}, nil)
}

func (i *instance) Add(ctx context.Context, inputs duck.Inputs) error {
	i.mu.Lock()
	i.sources = append(i.sources, inputs.Sources...)
	i.mu.Unlock()
	return i.process.call(ctx, request{Operation: add, Inputs: inputs}, nil)
}

// errEnough ends a call whose reader has stopped.
var errEnough = errors.New("no more rows are wanted")

func (i *instance) Rows(ctx context.Context, query duck.Query) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		row := make([]any, len(query.Columns.Fields))
		err := i.process.call(ctx, request{Operation: rows, Query: query}, func(r reply) error {
			values := decoder{rest: r.Values}
			for range r.Rows {
				values.fill(row)
				if values.err != nil {
					return values.err
				}
				if !yield(row, nil) {
					return errEnough
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

func (i *instance) Positions(ctx context.Context, sql string) (found map[int]*roaring64.Bitmap, err error) {
	err = i.process.call(ctx, request{Operation: positions, Query: duck.Query{SQL: sql}}, func(r reply) error {
		found = r.Positions
		return nil
	})
	return found, err
}

// producePass sends the child the parts of a source.
func (i *instance) producePass(ctx context.Context, number int, send func(reply) error) error {
	i.mu.Lock()
	if number >= len(i.sources) {
		i.mu.Unlock()
		return errUnwanted // The instance has been closed.
	}
	source := i.sources[number]
	i.passes.Add(1)
	i.mu.Unlock()
	defer i.passes.Done()
	return source.Produce(ctx, func(part duck.Part) error {
		encoded := reply{SQL: part.SQL, Rows: part.Rows}
		for _, column := range part.Values {
			encoded.Values = appendValues(encoded.Values, column)
		}
		return send(encoded)
	})
}

func (i *instance) IsLost() bool { return i.process.alive.Err() != nil }

func (i *instance) PeakMemory() int64 { return max(i.peak.Load(), i.process.memory()) }

// watch kills the process if it takes more memory than the pool allows before ctx ends. DuckDB
// does not count all that it takes, and a limit on address space would count too much.
func (i *instance) watch(ctx context.Context) {
	for limit := i.pool.memoryCap; wait.For(ctx, memoryInterval) == nil; {
		if i.peak.Store(i.PeakMemory()); i.peak.Load() > limit {
			i.process.kill(duck.Error("Out of Memory Error: it was ended at " + humanize.IBytes(uint64(limit))))
		}
	}
}

func (i *instance) Close() {
	i.stopWatching()
	i.mu.Lock()
	i.sources = nil
	i.mu.Unlock()
	// The child then gives up its passes, or dies.
	i.pool.giveBack(i.process)
	i.passes.Wait()
}
