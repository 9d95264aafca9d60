package query_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/cache"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/table"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/local"
	"tarn/internal/ground/storage/memory"
	"tarn/internal/ground/types"
)

const pagedRows = 60_000

// pagedColumn has values that mostly rise with a row's position, so that statistics rule out much.
type pagedColumn struct {
	field  types.Field
	stored arrow.DataType
	// value is as a predicate holds it, or nil for a column that none can name.
	value func(row int) any
	add   func(to array.Builder, row int)
}

func pagedColumns() []pagedColumn {
	at := func(row int) time.Time { return time.Unix(int64(row-pagedRows/2)*3600, 0).UTC() }
	day := func(row int) time.Time { return at(row).Truncate(24 * time.Hour) }
	name := func(row int) string { return fmt.Sprintf("%c%06d", []rune("aé😀")[row/20_000], row) }
	ratio := func(row int) float64 { return float64(row-pagedRows/2) / 7 }
	noise := func(row int) string {
		return fmt.Sprintf("%x%x", uint64(row)*0x9e3779b97f4a7c15, uint64(row)*0xc2b2ae3d27d4eb4f)
	}
	return []pagedColumn{
		{field("id", long), arrow.PrimitiveTypes.Int64, func(row int) any { return int64(row) }, func(to array.Builder, row int) { to.(*array.Int64Builder).Append(int64(row)) }},
		{field("noise", text), arrow.BinaryTypes.String, func(row int) any { return noise(row) }, func(to array.Builder, row int) { to.(*array.StringBuilder).Append(noise(row)) }},
		{field("widened", long), arrow.PrimitiveTypes.Int32, func(row int) any { return int64(row%25_000 - 99) }, func(to array.Builder, row int) { to.(*array.Int32Builder).Append(int32(row%25_000 - 99)) }},
		{field("name", text), arrow.BinaryTypes.String, func(row int) any { return name(row) }, func(to array.Builder, row int) { to.(*array.StringBuilder).Append(name(row)) }},
		{field("flag", types.Of(types.Boolean)), arrow.FixedWidthTypes.Boolean, func(row int) any { return row > 41_000 }, func(to array.Builder, row int) { to.(*array.BooleanBuilder).Append(row > 41_000) }},
		{field("day", types.Of(types.Date)), arrow.FixedWidthTypes.Date32, func(row int) any { return day(row) }, func(to array.Builder, row int) { to.(*array.Date32Builder).Append(arrow.Date32FromTime(day(row))) }},
		{field("at", types.Of(types.Timestamp)), arrow.FixedWidthTypes.Timestamp_ms, func(row int) any { return at(row) }, func(to array.Builder, row int) {
			to.(*array.TimestampBuilder).Append(arrow.Timestamp(at(row).UnixMilli()))
		}},
		{field("price", types.DecimalOf(22, 2)), &arrow.Decimal128Type{Precision: 22, Scale: 2}, func(row int) any { return big.NewRat(int64(row-pagedRows/2), 100) }, func(to array.Builder, row int) {
			to.(*array.Decimal128Builder).Append(decimal128.FromI64(int64(row - pagedRows/2)))
		}},
		{field("ratio", types.Of(types.Double)), arrow.PrimitiveTypes.Float64, func(row int) any { return ratio(row) }, func(to array.Builder, row int) {
			to.(*array.Float64Builder).Append([]float64{ratio(row), math.NaN()}[row%9999/9998])
		}},
		{field("s", oneLong), arrow.StructOf(arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true}), func(row int) any { return int64(-row) }, func(to array.Builder, row int) {
			to.(*array.StructBuilder).Append(true)
			to.(*array.StructBuilder).FieldBuilder(0).(*array.Int64Builder).Append(int64(-row))
		}},
		{field("list", types.ArrayOf(long)), arrow.ListOf(arrow.PrimitiveTypes.Int64), nil, func(to array.Builder, row int) {
			to.(*array.ListBuilder).Append(true)
			to.(*array.ListBuilder).ValueBuilder().(*array.Int64Builder).AppendValues(slices.Repeat([]int64{int64(row)}, row%3), nil)
		}},
	}
}

// pagedFile has page indexes, as Spark's and deltalake's files do. The first column is required,
// and each other has single nulls and a long run of them.
func pagedFile(t *testing.T, properties ...parquet.WriterProperty) []byte {
	t.Helper()
	columns := pagedColumns()
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.field.Name, Type: c.stored, Nullable: i > 0}
	}
	rows := array.NewRecordBuilder(arrowmemory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for i, c := range columns {
		for row := range pagedRows {
			if i > 0 && (row%(7000+i) == 0 || row/4000 == i) {
				rows.Field(i).AppendNull()
			} else {
				c.add(rows.Field(i), row)
			}
		}
	}
	var content bytes.Buffer
	properties = append([]parquet.WriterProperty{parquet.WithPageIndexEnabled(true), parquet.WithDataPageSize(8 << 10), parquet.WithBatchSize(300)}, properties...)
	w, err := pqarrow.NewFileWriter(rows.Schema(), &content, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps())
	require.NoError(t, err)
	require.NoError(t, w.Write(rows.NewRecordBatch()))
	require.NoError(t, w.Close())
	return content.Bytes()
}

// storeFiles returns a read of no columns of some copies of a file, under a root.
func storeFiles(t *testing.T, store storage.Store, root string, content []byte, copies int) query.Read {
	t.Helper()
	at, err := storage.Parse(root)
	require.NoError(t, err)
	read := query.Read{Positions: true, Table: table.Definition{
		Root: at, Store: store, Mapping: table.NoMapping,
		Schema: types.StructOf(slice.Map(pagedColumns(), func(c pagedColumn) types.Field { return c.field })...),
	}}
	for i := range copies {
		file := table.File{Location: at.Join(fmt.Sprint(i, ".parquet")), Size: int64(len(content)), Number: i}
		require.NoError(t, storage.Write(t.Context(), store, file.Location, content))
		read.Files = append(read.Files, file)
	}
	return read
}

// randomFilter returns a predicate, what it is in DuckDB's SQL, and the columns that it names.
func randomFilter(random *rand.Rand, depth int) (p table.Predicate, sql string, named []int) {
	if depth > 0 && random.IntN(2) == 0 {
		a, aSQL, aNamed := randomFilter(random, depth-1)
		b, bSQL, bNamed := randomFilter(random, depth-1)
		or := random.IntN(2)
		return table.Predicate{Op: []table.Operator{table.And, table.Or}[or], Operands: []table.Predicate{a, b}},
			"(" + aSQL + []string{" AND ", " OR "}[or] + bSQL + ")", append(aNamed, bNamed...)
	}
	columns := pagedColumns()
	i := random.IntN(len(columns) - 1)
	c := columns[i]
	p.Column, sql = []string{c.field.Name}, ducksql.Column(i)
	if c.field.Type.Kind == types.Struct {
		p.Column, sql, c.field = append(p.Column, "n"), sql+".n", c.field.Type.Fields[0]
	}
	operators := map[table.Operator]string{
		table.Equal: "=", table.NotEqual: "<>", table.Less: "<", table.LessOrEqual: "<=", table.Greater: ">", table.GreaterOrEqual: ">=",
		table.In: "=", table.IsNull: "IS NULL", table.IsNotNull: "IS NOT NULL",
	}
	p.Op = table.Equal + table.Operator(random.IntN(len(operators)))
	sql += " " + operators[p.Op]
	if !strings.HasPrefix(operators[p.Op], "IS") {
		// Pages start at multiples of 300.
		p.Values = []any{c.value(min(max(random.IntN(pagedRows/300+1)*300+random.IntN(3)-1, 0), pagedRows-1))}
		sql += " " + ducksql.Literal(p.Values[0], c.field.Type)
	}
	return p, sql, []int{i}
}

// TestExcerptsHaveTheRowsThatPassAFilter has DuckDB's reading of the whole file as its judge.
func TestExcerptsHaveTheRowsThatPassAFilter(t *testing.T) {
	for name, properties := range map[string][]parquet.WriterProperty{
		"one group":  {parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryPageSizeLimit(40 << 10)},
		"six groups": {parquet.WithMaxRowGroupLength(11_000), parquet.WithCompression(compress.Codecs.Zstd), parquet.WithDataPageVersion(parquet.DataPageV2)},
		"no indexes": {parquet.WithMaxRowGroupLength(2500), parquet.WithPageIndexEnabled(false), parquet.WithBloomFilterEnabled(true), parquet.WithMaxBloomFilterBytes(1024)},
	} {
		t.Run(name, func(t *testing.T) {
			content, random := pagedFile(t, properties...), rand.New(rand.NewPCG(1, uint64(len(name))))
			far, near := storeFiles(t, memory.New(time.Now), "s3://bucket/t", content, 1), storeFiles(t, local.Store{}, t.TempDir(), content, 1)
			deleted := roaring64.New()
			for range 3000 {
				deleted.Add(random.Uint64N(pagedRows))
			}
			far.Files[0].Deleted = func(context.Context) (*roaring64.Bitmap, error) { return deleted, nil }
			near.Files[0].Deleted = far.Files[0].Deleted
			statement := newStatement(t)
			near.Columns = random.Perm(len(pagedColumns()))
			all, err := statement.Read(t.Context(), near)
			require.NoError(t, err)
			require.NoError(t, statement.CreateTable(t.Context(), "whole", all))

			narrowed := 0
			for range 60 {
				var where string
				far.Predicate, where, far.Columns = randomFilter(random, 2)
				far.Columns = append(far.Columns, 1, random.IntN(len(pagedColumns())))
				sql, err := statement.Read(t.Context(), far)
				require.NoError(t, err)
				columns := ducksql.List(far.Columns, func(_, i int) string { return ducksql.Column(i) }) + ", " + query.PositionColumn
				require.NoError(t, statement.CreateTable(t.Context(), "excerpted", "SELECT "+query.PositionColumn+", hash("+columns+") FROM ("+sql+")"))
				whole := "SELECT " + query.PositionColumn + ", hash(" + columns + ") FROM whole"
				require.Zero(t, count(t, statement, "FROM excerpted EXCEPT ALL "+whole), "rows are made up for %s", where)
				require.Zero(t, count(t, statement, whole+" WHERE "+where+" EXCEPT ALL FROM excerpted"), "rows are lost for %s", where)
				if count(t, statement, "FROM excerpted") < pagedRows/2 {
					narrowed++
				}
			}
			require.Greater(t, narrowed, 15)
		})
	}
}

func TestOnlyWhatIsNeededIsFetched(t *testing.T) {
	content := pagedFile(t, parquet.WithMaxRowGroupLength(pagedRows/2), parquet.WithDictionaryDefault(false))
	all, flat := storeFiles(t, memory.New(time.Now), "s3://bucket/t", content, 1), []int{1, 2, 3, 4, 5, 6, 7, 8}
	price := table.Predicate{Op: table.Equal, Column: []string{"price"}, Values: []any{big.NewRat(100, 1)}}
	for name, c := range map[string]struct {
		change    func(*query.Read)
		rowGroups int64
	}{
		"one column":     {func(r *query.Read) { r.Columns = []int{2} }, 2},
		"no column":      {func(*query.Read) {}, 2},
		"a look-up":      {func(r *query.Read) { r.Columns, r.Predicate = flat, price }, 1},
		"the first rows": {func(r *query.Read) { r.Columns, r.Limit = flat, 10 }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			engine, read := query.NewEngine(query.Options{Dir: t.TempDir()}), all
			c.change(&read)
			for _, most := range []int{len(content) / 10, 0} {
				statement := engine.Statement()
				defer statement.Close()
				sql, err := statement.Read(t.Context(), read)
				require.NoError(t, err)
				require.Greater(t, count(t, statement, sql), int64(10))
				require.LessOrEqual(t, statement.Cost().FetchedBytes, int64(most))
				tally := statement.Cost().Tally
				require.Equal(t, query.Tally{Files: 1, RowGroups: c.rowGroups, SkippedRowGroups: 2 - c.rowGroups, Bytes: tally.Bytes, SkippedBytes: int64(len(content)) - tally.Bytes}, tally)
			}
		})
	}
}

// watchedDisk notes the most that a directory takes whenever a download ends.
type watchedDisk struct {
	storage.Store
	dir  string
	mu   sync.Mutex
	peak int64
}

type watchedBody struct {
	io.ReadCloser
	disk *watchedDisk
}

func (w *watchedDisk) Open(ctx context.Context, at storage.Location, offset, length int64) (io.ReadCloser, error) {
	body, err := w.Store.Open(ctx, at, offset, length)
	return watchedBody{body, w}, err
}

func (b watchedBody) Close() error {
	var used int64
	// Files come and go meanwhile.
	_ = fs.WalkDir(os.DirFS(b.disk.dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(filepath.Join(b.disk.dir, path)); err == nil {
			used += cache.DiskUsage(info)
		}
		return nil
	})
	b.disk.mu.Lock()
	defer b.disk.mu.Unlock()
	b.disk.peak = max(b.disk.peak, used)
	return b.ReadCloser.Close()
}

func TestAScanOfTenTimesTheCacheNeedsNoMoreDisk(t *testing.T) {
	const copies = 20
	content := pagedFile(t, parquet.WithMaxRowGroupLength(pagedRows/10))
	store := &watchedDisk{Store: memory.New(time.Now), dir: t.TempDir()}
	read := storeFiles(t, store, "s3://bucket/t", content, copies)
	for i := range pagedColumns() {
		read.Columns = append(read.Columns, i)
	}
	limit := int64(len(content)) * copies / 10
	statement := query.NewEngine(query.Options{Dir: store.dir, CacheBytes: limit}).Statement()
	defer statement.Close()
	sql, err := statement.Read(t.Context(), read)
	require.NoError(t, err)
	require.EqualValues(t, copies*pagedRows, count(t, statement, "SELECT DISTINCT "+query.FileColumn+", c0 FROM ("+sql+") WHERE c0 = "+query.PositionColumn))
	require.LessOrEqual(t, store.peak, limit)
	require.Greater(t, store.peak, limit/4)
}
