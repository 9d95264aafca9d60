package write

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/types"
)

const (
	// A smaller file is rewritten whole, rather than split in two.
	smallestCarried = 4 << 20
	// Each carried file adds a SELECT to one query.
	maxCarried = 200
)

// carry copies, byte for byte, the row groups of large files that lose no row. It
// returns the new files in staging, SELECTs of the live rows that are not in them,
// and the files that have to be rewritten whole.
func (w *Writer) carry(ctx context.Context, files []delta.ScanFile, staging string) (carried []newFile, rest []string, whole []delta.ScanFile, err error) {
	for _, file := range files {
		split, ok := w.split(file)
		if !ok || len(carried) == maxCarried {
			whole = append(whole, file)
			continue
		}
		written, err := w.spliceChecked(filepath.Join(staging, strconv.Itoa(len(carried))+".parquet"), split.intact)
		if err != nil {
			return nil, nil, nil, err
		}
		if written.Columns, err = w.footerStatistics(ctx, written.Path, split.intact.leaves()); err != nil {
			return nil, nil, nil, err
		}
		stats, err := w.statistics(ctx, written)
		if err != nil {
			return nil, nil, nil, err
		}
		carried = append(carried, w.named(written, file, len(carried), stats))

		rows, err := w.readEncoded(ctx, []delta.ScanFile{file}, query.Read{Columns: w.allColumns(), Positions: true})
		if err != nil {
			return nil, nil, nil, err
		}
		rest = append(rest, fmt.Sprintf("SELECT %s FROM (%s) WHERE %s", w.columnList(), rows, strings.Join(split.broken, " OR ")))
	}
	return carried, rest, whole, nil
}

// split reports whether most of a file can be carried. From an object store, the time goes
// to the network either way.
func (w *Writer) split(file delta.ScanFile) (s splitFile, ok bool) {
	root := w.table.Log.Root()
	at, err := delta.Resolve(root, file.Path)
	if err != nil || !root.IsLocal() || !root.Contains(at) || file.Size < smallestCarried || !w.mayCopyChunks() {
		return s, false
	}
	s, ok = splitOwnFile(at.Path(), file.Deleted)
	return s, ok && w.layout.isCoveredBy(s.intact)
}

// isCoveredBy reports whether a file stores every column that needs statistics.
func (l layout) isCoveredBy(file rowGroups) bool {
	stored := file.leaves()
	return !slices.ContainsFunc(l.leaves(), func(c indexedColumn) bool {
		_, ok := stored[c.key()]
		return !ok
	})
}

// leaves returns the indexed columns that are each one column of a Parquet file.
func (r statisticsRules) leaves() []indexedColumn {
	return slices.DeleteFunc(slices.Clone(r.indexed), func(c indexedColumn) bool {
		return c.typ.Element != nil || c.typ.Kind == types.Variant || c.typ.Kind == types.Void
	})
}

// footerStatistics adds up those of a file's row groups. It leaves bounds out if a
// group with values has none, as where there is a NaN.
func (w *Writer) footerStatistics(ctx context.Context, path string, positions map[string]int) (map[string]query.ColumnStatistics, error) {
	found, leaves := map[string]query.ColumnStatistics{}, w.layout.leaves()
	if len(leaves) == 0 {
		return found, nil
	}
	columns := ducksql.List(leaves, func(_ int, c indexedColumn) string {
		own := fmt.Sprintf("FILTER (column_id = %d)", positions[c.key()])
		return fmt.Sprintf(`[sum(stats_null_count) %s::VARCHAR] || if(bool_and(bounded) %[1]s,
			[min(TRY_CAST(stats_min_value AS %[2]s)) %[1]s::VARCHAR, max(TRY_CAST(stats_max_value AS %[2]s)) %[1]s::VARCHAR], [NULL, NULL])`, own, ducksql.Type(c.typ))
	})
	sql := "SELECT " + columns + " FROM (SELECT *, stats_null_count = num_values OR stats_min_value IS NOT NULL AND stats_max_value IS NOT NULL AS bounded FROM " + query.ParquetMetadata(path) + ")"
	texts := types.StructOf(slices.Repeat([]types.Field{{Type: types.ArrayOf(types.Of(types.String))}}, len(leaves))...)
	for row, err := range w.statement.Query(ctx, sql, texts) {
		if err != nil {
			return nil, err
		}
		for i, c := range leaves {
			text := func(n int) *string {
				if value, ok := row[i].([]any)[n].(string); ok {
					return &value
				}
				return nil
			}
			found[c.key()] = query.ColumnStatistics{Nulls: text(0), Min: text(1), Max: text(2)}
		}
	}
	return found, nil
}
