package write

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/datafile"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// A rewrite replaces the only copy of some rows. So before its files leave their staging
// directory, it reads them back, and holds them against what it was given.

// ErrRewriteMismatch reports new files that do not hold what they were to.
var ErrRewriteMismatch = fault.Class{Name: "REWRITE_CHECK_FAILED", State: "XX000"}

func (w *Writer) mismatch() error {
	return ErrRewriteMismatch.New("the new files of %s do not hold the values that were read, so the table was left as it is; check the machine's disk and memory, and report this", w.table.Log.Root())
}

// checkRewritten compares the rows of a SELECT with those of the files that were made of it.
func (w *Writer) checkRewritten(ctx context.Context, rows string, files []newFile, keepIDs bool) error {
	read := query.Read{Table: w.table.Describe(), Columns: w.allColumns(), RowIDs: keepIDs, Encoded: true}
	var staged []query.Written
	for _, file := range files {
		read.Files = append(read.Files, table.File{Location: read.Table.Root.Join(file.key), Size: file.Size, PartitionValues: file.values})
		staged = append(staged, file.Written)
	}
	written, err := w.statement.ReadStaged(ctx, read, staged)
	if err != nil {
		return err
	}
	sql := fmt.Sprintf("SELECT (SELECT %s FROM (%s)) = (SELECT %[1]s FROM (%[3]s))", w.digest(keepIDs), rows, written)
	for row, err := range w.statement.Query(ctx, sql, types.StructOf(types.Field{Type: types.Of(types.Boolean)})) {
		if err != nil {
			return err
		}
		if row[0] != true {
			return w.mismatch()
		}
	}
	return nil
}

// digest returns an aggregate that is the same for the same rows, in any order.
func (w *Writer) digest(keepIDs bool) string {
	var values []string
	for i, f := range w.table.Schema.Fields {
		value := ducksql.Cast(ducksql.Column(i), query.Encoded(f.Type))
		values = append(values, value)
		// A hash takes -0.0 for 0.0.
		if holdsFloats(f.Type) && !f.Type.Contains(types.Void) && !w.table.Metadata.IsPartition(f) {
			values = append(values, hasNegativeZero(value, f.Type))
		}
	}
	if keepIDs {
		values = append(values, query.RowIDColumn, query.RowVersionColumn)
	}
	// The outer hash keeps the columns' own from cancelling out in the sum.
	return "[count(*), coalesce(sum(hash(hash(" + strings.Join(values, ", ") + "))), 0)]"
}

// spliceChecked is splice for row groups that are the table's already.
func (w *Writer) spliceChecked(path string, parts ...rowGroups) (written query.Written, err error) {
	before, err := checksum(parts...)
	if err == nil {
		written, err = splice(path, parts...)
	}
	if err != nil {
		return written, diskFailure(err)
	}
	spliced, err := readRowGroups(path)
	if err != nil {
		return written, diskFailure(err)
	}
	after, err := checksum(spliced)
	if err == nil && after != before {
		return written, w.mismatch()
	}
	return written, diskFailure(err)
}

// checksum covers what a reader finds by the footers: each chunk's pages, and where its data starts.
func checksum(parts ...rowGroups) (uint32, error) {
	sum, buffer := crc32.New(crc32.MakeTable(crc32.Castagnoli)), make([]byte, 256<<10)
	include := func(part rowGroups) error {
		file, err := os.Open(part.path)
		if err != nil {
			return err
		}
		defer file.Close()
		for _, group := range part.footer.RowGroups {
			for _, chunk := range group.Columns {
				span := datafile.ChunkSpan(chunk.MetaData)
				// A hash takes all that it is given.
				_ = binary.Write(sum, binary.LittleEndian, []int64{group.NumRows, chunk.MetaData.NumValues, chunk.MetaData.DataPageOffset - span.Start})
				if _, err := io.CopyBuffer(sum, io.NewSectionReader(file, span.Start, span.Len()), buffer); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for _, part := range parts {
		if err := include(part); err != nil {
			return 0, err
		}
	}
	return sum.Sum32(), nil
}
