package write

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/duck"
)

const (
	// Row groups have DuckDB's usual size at most, and whole vectors.
	maxGroupRows, vectorRows = 122_880, duck.PartRows
	maxGroupBytes            = 32 << 20
	frugalGroupRows          = 4 * vectorRows
	// frugalGroupBytes is of rows as they are in memory.
	frugalGroupBytes = 64 << 20
)

// lastingCodec is for files that are written once and kept, so it favours their size.
func (l layout) lastingCodec() string { return cmp.Or(l.codec, "zstd") }

// encode decodes the rows of a merge and writes them again.
func (w *Writer) encode(ctx context.Context, m Merge, staging string) ([]newFile, error) {
	rows, err := w.readEncoded(ctx, m.Files, query.Read{Columns: w.allColumns(), RowIDs: w.table.TracksRows()})
	if err != nil {
		return nil, err
	}
	count, err := w.liveRows(ctx, m.Files, rows)
	if err != nil {
		return nil, err
	}
	var bytes int64
	for _, file := range m.Files {
		bytes += file.Size
	}
	groupRows := min(m.FileBytes, maxGroupBytes) * count / max(bytes, 1)
	groupRows = min(max(groupRows/vectorRows, 1)*vectorRows, maxGroupRows)
	if w.statement.IsFrugal() {
		groupRows = min(groupRows, frugalGroupRows)
		if len(m.Keys) > 0 {
			// A sort takes nearly all the memory, and leaves no room to read large pages.
			if err := w.statement.CreateTable(ctx, "unsorted", rows); err != nil {
				return nil, err
			}
			rows = "FROM unsorted"
		}
	}
	sql := "SELECT " + strings.Join(slices.Concat(w.layout.columns, w.idColumns(w.table.TracksRows())), ", ")
	options := fmt.Sprintf("COMPRESSION %s, %s, ROW_GROUP_SIZE %d", w.layout.lastingCodec(), w.layout.options(w.table.TracksRows()), groupRows)
	if w.layout.lastingCodec() == "zstd" {
		options += ", COMPRESSION_LEVEL 1"
	}

	var written []query.Written
	if len(m.Keys) == 0 {
		written, err = w.copy(ctx, sql+" FROM ("+rows+") "+RowAlias, staging, fmt.Sprintf("%s, FILE_SIZE_BYTES %d", options, m.FileBytes))
	} else {
		var order string
		if order, err = w.ordered(ctx, m.Keys, rows, count, count/groupRows+1); err == nil {
			written, err = w.copyInOrder(ctx, sql+order, options, m.FileBytes, staging)
		}
	}
	if err != nil {
		return nil, err
	}
	var files []newFile
	var total int64
	for _, file := range written {
		total += file.Rows
		if file.Rows == 0 {
			continue
		}
		stats, err := w.statistics(ctx, file)
		if err != nil {
			return nil, err
		}
		files = append(files, w.named(file, m.Files[0], len(files), stats))
	}
	if err := w.checkCount(total, count); err != nil {
		return nil, err
	}
	if err := w.checkRewritten(ctx, rows, files, w.table.TracksRows()); err != nil {
		return nil, err
	}
	return files, w.layout.markGeospatial(files)
}

// copyInOrder writes files that follow each other in the order of a query. DuckDB
// keeps an order only within one file, so that is then cut between row groups.
func (w *Writer) copyInOrder(ctx context.Context, sql, options string, fileBytes int64, staging string) ([]query.Written, error) {
	temp, err := w.statement.TempDir()
	if err != nil {
		return nil, err
	}
	if temp, err = os.MkdirTemp(temp, ""); err != nil {
		return nil, diskFailure(err)
	}
	defer os.RemoveAll(temp)
	written, err := w.copy(ctx, sql, temp, options)
	if err != nil || len(written) == 0 || written[0].Rows == 0 {
		return nil, err
	}
	whole, err := readRowGroups(written[0].Path)
	if err != nil {
		return nil, diskFailure(err)
	}
	groups := len(whole.footer.RowGroups)
	pieces := make([]query.Written, min(max(int((written[0].Size+fileBytes/2)/fileBytes), 1), groups))
	for i := range pieces {
		var own []int
		for group := i * groups / len(pieces); group < (i+1)*groups/len(pieces); group++ {
			own = append(own, group)
		}
		part, err := whole.only(own)
		if err == nil {
			pieces[i], err = splice(filepath.Join(staging, uuid.NewString()), part)
		}
		if err != nil {
			return nil, diskFailure(err)
		}
		if len(pieces) == 1 {
			pieces[i].Columns = written[0].Columns
		} else if pieces[i].Columns, err = w.footerStatistics(ctx, pieces[i].Path, whole.leaves()); err != nil {
			return nil, err
		}
	}
	return pieces, nil
}
