package delta_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/deltatest"
)

// countAdds reads a small checkpoint whose 4,096 files all have the same 150 KB of statistics.
func countAdds(t *testing.T, dictionary bool) (adds int, err error) {
	const files = 4096
	text := func(name string) schema.Node {
		return schema.MustPrimitive(schema.NewPrimitiveNodeLogical(name, parquet.Repetitions.Required, schema.StringLogicalType{}, parquet.Types.ByteArray, -1, -1))
	}
	add := schema.MustGroup(schema.NewGroupNode("add", parquet.Repetitions.Required, schema.FieldList{text("path"), text("stats")}, -1))
	var content bytes.Buffer
	w := file.NewParquetWriter(&content, schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{add}, -1)), file.WithWriterProps(
		parquet.NewWriterProperties(parquet.WithDictionaryDefault(dictionary), parquet.WithCompression(compress.Codecs.Zstd), parquet.WithStats(false), parquet.WithBatchSize(16))))
	stats := []byte(`{"numRecords":1}` + strings.Repeat(" ", 150_000))
	group, err := w.AppendRowGroupChecked()
	require.NoError(t, err)
	for _, value := range []func(int) []byte{func(i int) []byte { return fmt.Append(nil, i) }, func(int) []byte { return stats }} {
		column, err := group.NextColumn()
		require.NoError(t, err)
		values := make([]parquet.ByteArray, files)
		for i := range values {
			values[i] = value(i)
		}
		_, err = column.(*file.ByteArrayColumnChunkWriter).WriteBatch(values, nil, nil)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	require.Less(t, content.Len(), 500_000)

	table, key := newTable(t, time.Now), deltatest.LogKey(0, "checkpoint.parquet")
	table.Put(key, content.String())
	listing, err := table.List(t.Context(), 0)
	require.NoError(t, err)
	// Of several files, small ones are read ahead.
	twice := []delta.LogFile{listing.Checkpoints[0][0], listing.Checkpoints[0][0]}
	err = table.NewReader().Read(t.Context(), twice, delta.WholeFiles, func(_ *delta.LogFile, action delta.Action) error {
		require.Len(t, action.Add.Stats, len(stats))
		adds++
		return nil
	})
	return adds, err
}

func TestACheckpointOfWideStatisticsIsReadInSmallBatches(t *testing.T) {
	adds, err := countAdds(t, false)
	require.NoError(t, err)
	require.Equal(t, 2*4096, adds)
}

func TestACheckpointThatExpandsPastWhatItsFooterSaysIsRefused(t *testing.T) {
	_, err := countAdds(t, true)
	require.ErrorIs(t, err, delta.ErrLogTooLarge)
}

func TestAListOfFilesHasALimit(t *testing.T) {
	var size delta.ListSize
	usual := delta.Add{Path: strings.Repeat("p", 80), Stats: strings.Repeat("s", 3000)}
	for range 1_000_000 {
		require.NoError(t, size.Grow(usual))
	}
	var err error
	for i := 0; i < 1_000_000 && err == nil; i++ {
		err = size.Grow(usual)
	}
	require.ErrorIs(t, err, delta.ErrLogTooLarge)
}
