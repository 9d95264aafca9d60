// Package export writes a query's result as Parquet or Arrow, which keep every value as it is.
package export

import (
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"tarn/internal/ground/types"
)

// rowGroupBytes is about how much is held in memory before it is written.
const rowGroupBytes = 64 << 20

// Parquet writes rows, whose values are those of package result. If they fail, it leaves
// out the footer, so that no reader takes a part of them for the whole.
func Parquet(to io.Writer, columns []types.Field, rows iter.Seq2[[]any, error]) error {
	arrowSchema := arrow.NewSchema(arrowFields(columns), nil)
	// A dictionary would hold one entry for 0.0 and -0.0.
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Zstd), parquet.WithDictionaryDefault(false))
	// The library would close a writer that can be closed.
	file, err := pqarrow.NewFileWriter(arrowSchema, struct{ io.Writer }{to}, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	group := newBatch(arrowSchema)
	defer group.Release()
	for values, err := range rows {
		if err != nil {
			return err
		}
		group.addRow(values)
		if group.bytes >= rowGroupBytes {
			if err := group.flush(file.Write); err != nil {
				return err
			}
		}
	}
	if group.bytes > 0 {
		if err := group.flush(file.Write); err != nil {
			return err
		}
	}
	return file.Close()
}
