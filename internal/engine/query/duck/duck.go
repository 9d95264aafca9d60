// Package duck is Tarn's only user of DuckDB. It calls the C interface, as the driver for
// database/sql holds a whole result in memory.
package duck

import (
	"context"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/ground/types"
)

// The functions that Tarn adds to DuckDB, beside those that change a text's case.
const (
	// IsLive(vector, position) is false for the rows in one of the instance's deletion vectors.
	IsLive = "tarn_is_live"
	// Rebase(microseconds, zone) converts an instant from Spark's legacy calendar. It takes no null.
	Rebase = "tarn_rebase"
	// SourceRows(source) returns the rows of one of its sources.
	SourceRows = "tarn_source"
)

// Error is a failure in DuckDB's own words, which are not for users.
type Error string

func (e Error) Error() string { return string(e) }

// Instance is an in-memory DuckDB for one statement, in this process or in another.
type Instance interface {
	// Confine comes first, and only once.
	Confine(context.Context, Limits) error
	// Add gives the instance more inputs. Those of each kind are numbered from 0, in order.
	Add(context.Context, Inputs) error
	// Rows streams the result of a statement. The slice that holds a row may be reused.
	Rows(context.Context, Query) iter.Seq2[[]any, error]
	// Positions runs a SELECT of two BIGINT columns, and returns the second by the first.
	Positions(ctx context.Context, sql string) (map[int]*roaring64.Bitmap, error)
	// IsLost reports whether its process has died. All its calls then fail.
	IsLost() bool
	// PeakMemory returns the most bytes that its process has held for it, or 0 if it shares this one.
	PeakMemory() int64
	// Close returns once no source is at work for the instance.
	Close()
}

// Limits is what an instance may use.
type Limits struct {
	// Dirs hold the only files that it can open. It spills to SpillDir.
	Dirs     []string
	SpillDir string
	// Memory, in bytes, is DuckDB's own choice if zero.
	Memory int64
}

// Frugal has the settings with which an instance needs the least memory. They are the only
// ones that can be changed once it is confined.
// One thread keeps the order of rows anyway, and saying so lets a COPY limit a row group's bytes.
var Frugal = map[string]int{"threads": 1, "preserve_insertion_order": 0, "partitioned_write_flush_threshold": 8 * PartRows}

// Query is a statement whose result has exactly the types of Columns, as Select sees to.
type Query struct {
	SQL     string
	Columns types.Type
}

// Inputs are what queries read beside files.
type Inputs struct {
	Vectors []*roaring64.Bitmap
	Sources []Source
}

// Source is a relation whose rows are produced as a query asks for them.
type Source struct {
	// Model is a SELECT with its columns, and Rows a guess at its size.
	Model string
	Rows  int64
	// Columns are the types of the values in its parts, if those have any.
	Columns []types.Type
	// Produce makes one pass over the relation. Emit is safe for concurrent use, and returns
	// once its part has been read.
	Produce func(ctx context.Context, emit func(Part) error) error
}

// PartRows is the most rows that a part's values may make: one of DuckDB's vectors.
const PartRows = 2048

// Part is some rows of a source: those of a SELECT, or else so many rows of values.
type Part struct {
	SQL  string
	Rows int
	// Values has a slice for each column.
	Values [][]any
}
