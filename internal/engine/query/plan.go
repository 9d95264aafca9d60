package query

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/engine/query/cache"
	"tarn/internal/engine/query/duck"
	"tarn/internal/engine/query/excerpt"
	"tarn/internal/formats/table"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

const (
	// A smaller file in an object store is fetched whole, in one request instead of two or more.
	smallestExcerpted = 128 << 10
	// So is one up to this size, if nothing of it is likely to be spare.
	largestUnplanned = 8 << 20
	// plannedAtOnce bounds the footers in memory.
	plannedAtOnce = 4 * cache.ParallelRequests
)

// part is what DuckDB is given of a data file: the file itself, or an excerpt.
type part struct {
	*table.File
	// path is where DuckDB finds it. It is empty until an excerpt has been written.
	path    string
	excerpt excerpt.Excerpt
	// rows is a guess at how many it has.
	rows int64
	// dead, unless it is nil, has the positions in the data file of rows that must not be read.
	dead *roaring64.Bitmap
	// oddTimes is true if some of its values have to be corrected. It is known once path is.
	oddTimes bool
}

// size is that of the file at the part's path.
func (p part) size() int64 { return cmp.Or(p.excerpt.Size, p.Size) }

// planned is how one data file is to be read.
type planned struct {
	parts []part
	tally Tally
}

// bytesToFetch returns the disk space that the file's excerpts will take.
func (p planned) bytesToFetch() (bytes int64) {
	for _, part := range p.parts {
		bytes += part.excerpt.Size
	}
	return bytes
}

// isInPlace reports whether DuckDB may open a file where it is. One elsewhere on disk goes
// through the store.
func (sc *scan) isInPlace(file *table.File) bool {
	return sc.Table.Root.IsLocal() && sc.Table.Root.Contains(file.Location)
}

// plans yields one for each file, in order.
func (sc *scan) plans(ctx context.Context) iter.Seq2[planned, error] {
	return func(yield func(planned, error) bool) {
		want := sc.want()
		for files := range slices.Chunk(sc.Files, plannedAtOnce) {
			plans := make([]planned, len(files))
			err := parallel.For(ctx, cache.ParallelRequests, len(files), func(ctx context.Context, i int) (err error) {
				plans[i], err = sc.plan(ctx, &files[i], want)
				return err
			})
			if err != nil {
				yield(planned{}, err)
				return
			}
			for _, plan := range plans {
				if !yield(plan, nil) {
					return
				}
			}
		}
	}
}

func (sc *scan) want() excerpt.Want {
	return excerpt.Want{
		Columns:  slice.Map(sc.storedOutputs(), func(o output) types.Field { return o.field }),
		Mapping:  sc.Table.Mapping,
		Filter:   table.NewFilter(sc.Table, sc.Predicate),
		MaxBytes: sc.statement.engine.disk.batch,
	}
}

func (sc *scan) plan(ctx context.Context, file *table.File, want excerpt.Want) (p planned, err error) {
	source := sc.statement.Open(sc.Table, *file)
	deleted, err := deletedRows(ctx, file)
	if err != nil {
		return p, readFailure(source, err)
	}
	want.FirstRows = sc.firstRows(deleted)
	want.OnDisk = sc.isInPlace(file)
	plan := excerpt.WholePlan(source)
	if sc.isWorthPlanning(file, want) {
		if plan, err = excerpt.NewPlan(ctx, source, want); err != nil {
			return p, readFailure(source, err)
		}
	}
	p.tally = tallyOf(file, plan)
	if plan.InPlace {
		p.parts = []part{{File: file, path: file.Location.Path(), rows: guessRows(plan.Excerpts...), dead: deleted, oddTimes: plan.OddTimes}}
		return p, nil
	}
	for _, e := range plan.Excerpts {
		p.parts = append(p.parts, part{File: file, excerpt: e, rows: guessRows(e), dead: union(deleted, e.Blank)})
	}
	return p, nil
}

func guessRows(excerpts ...excerpt.Excerpt) (rows int64) {
	for _, e := range excerpts {
		rows += cmp.Or(e.Rows, e.Size/typicalRowBytes)
	}
	return rows
}

// firstRows returns how many rows at the start of a file satisfy the scan's limit, or 0 for all.
func (sc *scan) firstRows(deleted *roaring64.Bitmap) int64 {
	if sc.Limit == 0 || sc.Limit > math.MaxInt32 {
		return 0
	}
	// DuckDB stops at the first vector past a limit. If none came, it would go through all the blank rows.
	rows := sc.Limit + duck.PartRows
	if deleted != nil {
		rows += int64(deleted.GetCardinality())
	}
	return rows
}

// isWorthPlanning reports whether a look at a file's footer is likely to pay.
func (sc *scan) isWorthPlanning(file *table.File, want excerpt.Want) bool {
	wantsAll := len(sc.Columns) == len(sc.Table.Schema.Fields) && sc.Limit == 0 && len(want.Filter.DataColumns()) == 0
	switch {
	case want.OnDisk:
		return true // Only the footer shows that it needs no mending.
	case wantsAll:
		return file.Size > min(largestUnplanned, want.MaxBytes)
	}
	return file.Size >= smallestExcerpted
}

func deletedRows(ctx context.Context, file *table.File) (*roaring64.Bitmap, error) {
	if file.Deleted == nil {
		return nil, nil
	}
	return file.Deleted(ctx)
}

// union takes nil for no rows.
func union(a, b *roaring64.Bitmap) *roaring64.Bitmap {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return roaring64.Or(a, b)
}
