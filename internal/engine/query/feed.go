package query

import (
	"cmp"
	"context"
	"iter"
	"runtime"

	"tarn/internal/engine/query/duck"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/formats/table"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// parallelParts are read at once at least, as most wait for an object store.
const parallelParts = 16

// Feed is a relation whose rows are decoded in Go.
type Feed struct {
	Schema types.Type
	// Columns are the positions in Schema that each row holds. None is a variant.
	Columns []int
	// Parts are read side by side, and again for each pass over the relation. A
	// part may reuse the slice that holds a row.
	Parts []func(context.Context) iter.Seq2[[]any, error]
	// Bytes is the size of the input, for planning joins.
	Bytes int64
}

// Stream returns a SELECT of a feed, whose columns keep their positions as names.
func (s *Statement) Stream(ctx context.Context, feed Feed) string {
	source := duck.Source{Rows: feed.Bytes / typicalRowBytes}
	source.Columns = slice.Map(feed.Columns, func(position int) types.Type { return feed.Schema.Fields[position].Type })
	columns := ducksql.List(feed.Columns, func(i, position int) string {
		return ducksql.Literal(nil, source.Columns[i]) + " AS " + ducksql.Column(position)
	})
	source.Model = "SELECT " + cmp.Or(columns, noColumns)
	s.CountWhole(table.Total{Files: len(feed.Parts), Bytes: feed.Bytes})
	source.Produce = func(ctx context.Context, emit func(duck.Part) error) error {
		workers := max(runtime.GOMAXPROCS(0), parallelParts)
		return parallel.For(ctx, workers, len(feed.Parts), func(ctx context.Context, i int) error {
			return pack(feed.Parts[i](ctx), len(feed.Columns), emit)
		})
	}
	return s.addSource(ctx, source)
}

// partBytes ends a part of wide rows early, as many parts wait in memory at once.
const partBytes = 4 << 20

// pack emits rows in parts.
func pack(rows iter.Seq2[[]any, error], columns int, emit func(duck.Part) error) error {
	part, bytes := duck.Part{Values: make([][]any, columns)}, 0
	for row, err := range rows {
		if err != nil {
			return err
		}
		for i, value := range row {
			part.Values[i] = append(part.Values[i][:part.Rows], value)
		}
		part.Rows++
		bytes += textBytes(row)
		if part.Rows == duck.PartRows || bytes >= partBytes {
			if err := emit(part); err != nil {
				return err
			}
			part.Rows, bytes = 0, 0
		}
	}
	if part.Rows == 0 {
		return nil
	}
	return emit(part)
}

// textBytes returns the length of all the strings and binaries in some values.
func textBytes(values []any) (total int) {
	for _, value := range values {
		switch v := value.(type) {
		case string:
			total += len(v)
		case []byte:
			total += len(v)
		case []any:
			total += textBytes(v)
		case []result.Entry:
			for _, entry := range v {
				total += textBytes([]any{entry.Key, entry.Value})
			}
		}
	}
	return total
}
