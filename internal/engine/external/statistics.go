package external

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/engine/query"
	"tarn/internal/engine/result"
	"tarn/internal/engine/write"
	"tarn/internal/formats/datafile"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/types"
)

// errNoBounds says that a footer's statistics are missing, or in doubt.
var errNoBounds = errors.New("no bounds")

// statistics returns a file's statistics for the log of a table with its types.
func (p parquetFile) statistics(ctx context.Context, content *io.SectionReader, table *delta.Snapshot) (text string, err error) {
	err = datafile.CatchPanic(func() error {
		reader, err := p.Reader(ctx, content, memory.DefaultAllocator)
		if err != nil {
			return err
		}
		text, err = write.Statistics(table, p.NumRows, func(path []string, t types.Type) (query.ColumnStatistics, error) {
			return p.describe(reader, path, t)
		})
		return err
	})
	if errors.Is(err, errNoBounds) {
		return rowCount(p.NumRows), nil
	}
	return text, err
}

// extent gathers what is known of a column's values.
type extent struct {
	low, high any // *big.Int, float64, string or time.Time
	nulls     int64
	hasNaN    bool
}

func (e *extent) include(values ...any) {
	for _, value := range values {
		if e.low == nil || compare(value, e.low) < 0 {
			e.low = value
		}
		if e.high == nil || compare(value, e.high) > 0 {
			e.high = value
		}
	}
}

func compare(a, b any) int {
	switch a := a.(type) {
	case *big.Int:
		return a.Cmp(b.(*big.Int))
	case float64:
		return cmp.Compare(a, b.(float64))
	case time.Time:
		return a.Compare(b.(time.Time))
	}
	return cmp.Compare(a.(string), b.(string))
}

func (p parquetFile) describe(reader *pqfile.Reader, path []string, t types.Type) (query.ColumnStatistics, error) {
	if t.Element != nil || t.Kind == types.Binary || t.Kind == types.Variant {
		return query.ColumnStatistics{}, nil
	}
	index, stored := p.leafAt(path)
	if !stored || p.LeafType(index).Kind == types.Void {
		return query.ColumnStatistics{Nulls: new(strconv.FormatInt(p.NumRows, 10))}, nil
	}
	var e extent
	for i := range reader.NumRowGroups() {
		if err := e.includeChunk(reader.RowGroup(i), index); err != nil {
			return query.ColumnStatistics{}, err
		}
	}
	low, high := logicalValue(e.low, p.Describe(index), t), logicalValue(e.high, p.Describe(index), t)
	if at, isTime := low.(time.Time); isTime && at.Before(datafile.ZonesSince) && p.IsLegacy(index) {
		return query.ColumnStatistics{}, errNoBounds
	}
	return query.ColumnStatistics{
		Min: new(boundText(low, t)), Max: new(boundText(high, t)), Nulls: new(strconv.FormatInt(e.nulls, 10)), HasNaN: e.hasNaN,
	}, nil
}

// includeChunk reads the values where a footer cannot be trusted: it leaves NaN
// out of its bounds, and has no order for INT96.
func (e *extent) includeChunk(group *pqfile.RowGroupReader, index int) error {
	if group.NumRows() == 0 {
		return nil
	}
	chunk, err := group.MetaData().ColumnChunk(index)
	if err != nil {
		return err
	}
	if !slices.Contains([]parquet.Type{parquet.Types.Float, parquet.Types.Double, parquet.Types.Int96}, chunk.Type()) {
		return e.includeFooter(chunk)
	}
	values, err := group.Column(index)
	if err != nil {
		return err
	}
	defer values.Close()
	switch values := values.(type) {
	case *pqfile.Float32ColumnChunkReader:
		return eachBatch(e, group.NumRows(), values.ReadBatch, includeFloats)
	case *pqfile.Float64ColumnChunkReader:
		return eachBatch(e, group.NumRows(), values.ReadBatch, includeFloats)
	}
	return eachBatch(e, group.NumRows(), values.(*pqfile.Int96ColumnChunkReader).ReadBatch, func(e *extent, times []parquet.Int96) {
		byTime := func(a, b parquet.Int96) int { return datafile.TimeOf(a).Compare(datafile.TimeOf(b)) }
		e.include(datafile.TimeOf(slices.MinFunc(times, byTime)), datafile.TimeOf(slices.MaxFunc(times, byTime)))
	})
}

func includeFloats[T float32 | float64](e *extent, values []T) {
	low, high := float64(slices.Min(values)), float64(slices.Max(values))
	e.hasNaN = e.hasNaN || math.IsNaN(low)
	e.include(low, high)
}

func eachBatch[T any](e *extent, rows int64, read func(size int64, values []T, definitions, repetitions []int16) (int64, int, error), include func(*extent, []T)) error {
	size := min(rows, 1<<14)
	values, levels := make([]T, size), make([]int16, size)
	for rows > 0 {
		total, present, err := read(min(size, rows), values, levels, nil)
		if err != nil || total == 0 {
			return cmp.Or(err, errNoBounds)
		}
		rows, e.nulls = rows-total, e.nulls+total-int64(present)
		if present > 0 {
			include(e, values[:present])
		}
	}
	return nil
}

func (e *extent) includeFooter(chunk *metadata.ColumnChunkMetaData) error {
	stats, err := chunk.Statistics()
	if err != nil || stats == nil || !stats.HasNullCount() {
		return errNoBounds
	}
	e.nulls += stats.NullCount()
	if stats.NullCount() == chunk.NumValues() {
		return nil
	}
	leaf := stats.Descr()
	signed := leaf.SortOrder() == schema.SortSIGNED
	if !stats.HasMinMax() {
		return errNoBounds
	}
	switch stats := stats.(type) {
	case *metadata.BooleanStatistics:
		e.include(strconv.FormatBool(stats.Min()), strconv.FormatBool(stats.Max()))
	case *metadata.Int32Statistics:
		e.include(wrapped(big.NewInt(int64(stats.Min())), signed, 32), wrapped(big.NewInt(int64(stats.Max())), signed, 32))
	case *metadata.Int64Statistics:
		e.include(wrapped(big.NewInt(stats.Min()), signed, 64), wrapped(big.NewInt(stats.Max()), signed, 64))
	default:
		for _, bound := range [][]byte{stats.EncodeMin(), stats.EncodeMax()} {
			switch {
			case signed:
				e.include(twosComplement(bound))
			case utf8.Valid(bound):
				e.include(string(bound))
			default:
				return errNoBounds
			}
		}
	}
	return nil
}

// wrapped reads a number as unsigned, unless it is signed.
func wrapped(n *big.Int, signed bool, bits uint) *big.Int {
	if signed {
		return n
	}
	return n.Mod(n, new(big.Int).Lsh(big.NewInt(1), bits))
}

func twosComplement(bytes []byte) *big.Int {
	n := new(big.Int).SetBytes(bytes)
	if len(bytes) > 0 && bytes[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	return n
}

// logicalValue gives a stored number its meaning: a time, or a *big.Rat.
func logicalValue(bound any, leaf *schema.Column, t types.Type) any {
	n, isNumber := bound.(*big.Int)
	if !isNumber {
		return bound
	}
	switch logical := leaf.LogicalType().(type) {
	case schema.DateLogicalType:
		return time.Unix(n.Int64()*24*60*60, 0)
	case schema.TimestampLogicalType:
		if logical.TimeUnit() == schema.TimeUnitMillis {
			return time.UnixMilli(n.Int64())
		}
		return time.UnixMicro(n.Int64())
	}
	return new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil))
}

func boundText(bound any, t types.Type) string {
	if number, ok := bound.(*big.Rat); ok {
		return number.FloatString(t.Scale)
	}
	return string(result.AppendText(nil, bound, t))
}
