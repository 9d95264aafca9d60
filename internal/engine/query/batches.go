package query

import (
	"context"
	"os"

	"tarn/internal/engine/query/duck"
	"tarn/internal/ground/parallel"
)

const typicalRowBytes = 32

// inBatches reads files whose excerpts do not fit on disk together, a few at a time.
func (sc *scan) inBatches(ctx context.Context) string {
	source := duck.Source{Model: sc.empty(), Produce: sc.readBatches}
	for _, file := range sc.Files {
		source.Rows += file.Size / typicalRowBytes
	}
	return sc.statement.addSource(ctx, source)
}

// batch is some parts that are on disk, in a directory of their own.
type batch struct {
	parts []part
	dir   string
}

// readBatches fetches each batch while the one before is being read.
func (sc *scan) readBatches(ctx context.Context, emit func(duck.Part) error) error {
	fetched := make(chan batch)
	fetchAll := func(ctx context.Context) error {
		defer close(fetched)
		return sc.eachBatch(ctx, func(parts []part) error { return sc.fetchBatch(ctx, parts, fetched) })
	}
	readAll := func(ctx context.Context) error {
		for next := range fetched {
			if err := sc.readBatch(ctx, next, emit); err != nil {
				return err
			}
		}
		return nil
	}
	return parallel.Do(ctx, fetchAll, readAll)
}

// eachBatch plans the files, and groups their parts.
func (sc *scan) eachBatch(ctx context.Context, use func([]part) error) error {
	var parts []part
	var bytes int64
	for plan, err := range sc.plans(ctx) {
		if err != nil {
			return err
		}
		sc.statement.count(plan.tally)
		for _, next := range plan.parts {
			if len(parts) > 0 && bytes+next.excerpt.Size > sc.statement.engine.disk.batch {
				if err := use(parts); err != nil {
					return err
				}
				parts, bytes = nil, 0
			}
			parts = append(parts, next)
			bytes += next.excerpt.Size
		}
	}
	return use(parts)
}

func (sc *scan) fetchBatch(ctx context.Context, parts []part, to chan<- batch) error {
	dir, err := sc.statement.fetch(ctx, parts, sc.mend)
	if err == nil {
		select {
		case to <- batch{parts, dir}:
			return nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	_ = os.RemoveAll(dir) // If it stays, it goes with the statement.
	return err
}

func (sc *scan) readBatch(ctx context.Context, b batch, emit func(duck.Part) error) error {
	defer os.RemoveAll(b.dir)
	sql, err := sc.selectFrom(ctx, b.parts)
	if err != nil {
		return err
	}
	// The instance needs these files' deletion vectors.
	if _, err := sc.statement.instance(ctx); err != nil {
		return err
	}
	return emit(duck.Part{SQL: sql})
}
