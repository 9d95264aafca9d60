package datafile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"tarn/internal/formats/datafile"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
)

var required, optional, repeated = parquet.Repetitions.Required, parquet.Repetitions.Optional, parquet.Repetitions.Repeated

func number(name string, repetition parquet.Repetition) schema.Node {
	return schema.NewInt32Node(name, repetition, -1)
}

func group(name string, repetition parquet.Repetition, annotation schema.ConvertedType, fields ...schema.Node) *schema.GroupNode {
	return schema.MustGroup(schema.NewGroupNodeConverted(name, repetition, fields, annotation, -1))
}

// encodedFooter returns that of a file without rows.
func encodedFooter(t testing.TB, columns ...schema.Node) []byte {
	var content bytes.Buffer
	require.NoError(t, file.NewParquetWriter(&content, group("schema", required, schema.ConvertedTypes.None, columns...)).Close())
	return content.Bytes()[len(datafile.Magic) : content.Len()-8]
}

// The forms are those under "Backward-compatibility rules" in Parquet's LogicalTypes.md.
func TestOlderFormsOfListsAndMapsBecomeStandard(t *testing.T) {
	plain, list, pairs, entries := schema.ConvertedTypes.None, schema.ConvertedTypes.List, schema.ConvertedTypes.Map, schema.ConvertedTypes.MapKeyValue
	x := number("x", optional)
	for _, c := range []struct {
		column  schema.Node
		want    string
		isOlder bool
	}{
		{group("c", optional, list, group("list", repeated, plain, x)), "array<int>", false},
		{group("c", optional, list, group("bag", repeated, plain, x)), "array<int>", false},
		{group("c", optional, list, number("array", repeated)), "array<int>", true},
		{group("c", optional, list, group("array", repeated, plain, x)), "array<struct<x:int>>", true},
		{group("c", optional, list, group("c_tuple", repeated, plain, x)), "array<struct<x:int>>", true},
		{group("c", optional, list, group("pair", repeated, plain, x, number("y", required))), "array<struct<x:int,y:int>>", true},
		{group("c", optional, list, group("inner", repeated, list, number("array", repeated))), "array<array<int>>", true},
		{number("c", repeated), "array<int>", true},
		{group("c", optional, plain, group("g", repeated, plain, number("x", repeated))), "struct<g:array<struct<x:array<int>>>>", true},
		{group("c", optional, pairs, group("map", repeated, entries, number("key", optional), x)), "map<int,int>", false},
		{group("c", optional, entries, group("map", repeated, plain, number("key", required), x)), "map<int,int>", true},
		{group("c", optional, pairs, group("key_value", repeated, plain, number("key", required))), "array<int>", true},
	} {
		footer, err := datafile.Decode(encodedFooter(t, c.column, x))
		require.NoError(t, err)
		require.Equal(t, "struct<c:"+c.want+",x:int>", footer.Type().String())
		require.Equal(t, c.isOlder, footer.NeedsMending(footer.Columns[0]), c.want)
		require.False(t, footer.NeedsMending(footer.Columns[1]))

		encoded, err := footer.Serialize(t.Context())
		require.NoError(t, err)
		again, err := datafile.Decode(encoded)
		require.NoError(t, err)
		require.Equal(t, footer.Type(), again.Type())
		require.False(t, again.NeedsMending(again.Columns[0]), c.want)
	}
}

// textFile has the bounds of one string column in today's fields, and no others.
func textFile(t testing.TB) *datafile.Footer {
	var content bytes.Buffer
	text := schema.MustPrimitive(schema.NewPrimitiveNodeLogical("s", required, schema.StringLogicalType{}, parquet.Types.ByteArray, -1, -1))
	writer := file.NewParquetWriter(&content, group("schema", required, schema.ConvertedTypes.None, text))
	rows, err := writer.AppendRowGroupChecked()
	require.NoError(t, err)
	column, err := rows.NextColumn()
	require.NoError(t, err)
	_, err = column.(*file.ByteArrayColumnChunkWriter).WriteBatch([]parquet.ByteArray{[]byte("mx"), []byte("mö")}, nil, nil)
	require.NoError(t, errors.Join(err, writer.Close()))
	end := content.Len() - 8
	footer, err := datafile.Decode(content.Bytes()[end-int(binary.LittleEndian.Uint32(content.Bytes()[end:])) : end])
	require.NoError(t, err)
	return footer
}

func TestOnlySoundBoundsAndCountsAreKept(t *testing.T) {
	for name, c := range map[string]struct {
		edit                    func(*datafile.Footer)
		hasBounds, needsMending bool
	}{
		"as written": {func(*datafile.Footer) {}, true, false},
		"only the older fields": {func(f *datafile.Footer) {
			stats := f.RowGroups[0].Columns[0].MetaData.Statistics
			stats.Min, stats.Max, stats.MinValue, stats.MaxValue = stats.MaxValue, stats.MinValue, nil, nil
		}, false, true},
		"an old writer":        {func(f *datafile.Footer) { f.CreatedBy = new("parquet-mr version 1.7.0 (build x)") }, false, true},
		"no total of rows":     {func(f *datafile.Footer) { f.NumRows = 0 }, true, true},
		"more nulls than rows": {func(f *datafile.Footer) { f.RowGroups[0].Columns[0].MetaData.Statistics.NullCount = new(int64(3)) }, true, true},
	} {
		footer := textFile(t)
		c.edit(footer)
		encoded, err := footer.Serialize(t.Context())
		require.NoError(t, err)
		footer, err = datafile.Decode(encoded)
		require.NoError(t, err)
		stats := footer.RowGroups[0].Columns[0].MetaData.Statistics
		require.Equal(t, c.hasBounds, stats.MinValue != nil || stats.Min != nil, name)
		require.Equal(t, c.needsMending, footer.NeedsMending(footer.Columns[0]), name)
		require.EqualValues(t, 2, footer.NumRows)
		require.Zero(t, stats.GetNullCount())
	}
}

func FuzzDecode(f *testing.F) {
	seed, err := textFile(f).Serialize(f.Context())
	require.NoError(f, err)
	f.Add(seed)
	f.Add(encodedFooter(f, group("c", optional, schema.ConvertedTypes.List, group("array", repeated, schema.ConvertedTypes.None, number("x", repeated)))))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		footer, err := datafile.Decode(encoded)
		if err != nil {
			require.True(t, errors.Is(err, datafile.ErrDamaged) || errors.Is(err, datafile.ErrUnsupported), err)
			return
		}
		require.Len(t, footer.Type().Fields, len(footer.Columns))
		for _, column := range footer.Columns {
			require.NotPanics(t, func() { _ = footer.NeedsMending(column) || footer.HoldsOddTimes(column) })
		}
	})
}

func TestAnIntegerOfAnImpossibleWidthHasNoType(t *testing.T) {
	narrow := schema.MustPrimitive(schema.NewPrimitiveNodeLogical("n", optional, schema.NewIntLogicalType(8, true), parquet.Types.Int32, -1, -1))
	const annotation = "\xac\x13"
	for _, width := range []string{"\x00", "\x18", "\x80"} {
		footer, err := datafile.Decode(bytes.Replace(encodedFooter(t, narrow), []byte(annotation+"\x08"), []byte(annotation+width), 1))
		require.NoError(t, err)
		require.Contains(t, footer.Type().Fields[0].Type.Kind, "unsupported")
	}
}

func compressedBlock(t testing.TB, content []byte) []byte {
	block := make([]byte, lz4.CompressBlockBound(len(content)))
	size, err := lz4.CompressBlock(content, block, nil)
	require.NoError(t, err)
	return block[:size]
}

func FuzzOlderLZ4(f *testing.F) {
	page := bytes.Repeat([]byte("abcd"), 100)
	sized := func(size int, rest ...byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(size)), rest...)
	}
	half := compressedBlock(f, page[:200])
	half = sized(len(half), half...)
	sound := [][]byte{compressedBlock(f, page), slices.Concat(sized(200, half...), sized(200, half...)), slices.Concat(sized(400), half, half)}
	for _, compressed := range sound {
		f.Add(compressed)
	}
	codec, err := compress.GetCodec(compress.Codecs.Lz4)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, compressed []byte) {
		decoded, err := codec.(compress.ErrorCodec).DecodeWithError(make([]byte, len(page)), compressed)
		if slices.ContainsFunc(sound, func(seed []byte) bool { return bytes.Equal(seed, compressed) }) {
			require.NoError(t, err)
			require.Equal(t, page, decoded)
		}
	})
}

// The Julian calendar is counted out a day at a time, back from its last.
func TestEveryJulianDateKeepsItsSpelling(t *testing.T) {
	year, month, day := 1582, 10, 4
	for stored := datafile.GregorianSince.AddDate(0, 0, -1); year > -450; stored = stored.AddDate(0, 0, -1) {
		// Where the Gregorian calendar has no leap day, this is the first of March, as in Spark.
		if want := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC); !want.Equal(datafile.RebaseDate(stored)) {
			require.Equal(t, want, datafile.RebaseDate(stored))
		}
		if day--; day > 0 {
			continue
		}
		if month--; month == 0 {
			year, month = year-1, 12
		}
		day = []int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
		if month == 2 && year%4 == 0 {
			day++
		}
	}
}
