package query

import (
	"context"
	"os"

	"tarn/internal/engine/query/duck"
)

const typicalRowBytes = 32

// inBatches reads files that do not fit in the cache together, a few at a time.
func (sc *scan) inBatches(ctx context.Context) string {
	source := duck.Source{Model: sc.empty(), Produce: sc.readBatches}
	for _, file := range sc.files {
		source.Rows += file.Size / typicalRowBytes
	}
	return sc.statement.addSource(ctx, source)
}

func (sc *scan) readBatches(ctx context.Context, emit func(duck.Part) error) (err error) {
	for rest := sc.files; len(rest) > 0 && err == nil; {
		n := 1
		for size := rest[0].Size; n < len(rest) && size+rest[n].Size <= sc.statement.engine.cache.limit/4; n++ {
			size += rest[n].Size
		}
		err = sc.readBatch(ctx, rest[:n], emit)
		rest = rest[n:]
	}
	return err
}

func (sc *scan) readBatch(ctx context.Context, files []scanFile, emit func(duck.Part) error) error {
	files, pins, err := sc.localise(ctx, files)
	defer os.RemoveAll(pins)
	if err != nil {
		return err
	}
	sql, err := sc.selectFrom(ctx, files)
	if err != nil {
		return err
	}
	// The instance needs these files' deletion vectors.
	if _, err := sc.statement.instance(ctx); err != nil {
		return err
	}
	return emit(duck.Part{SQL: sql})
}
