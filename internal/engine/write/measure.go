package write

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"encoding/json"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/engine/query"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/types"
)

// Restate adds files again with statistics taken from their rows, where those differ
// from the log's. The files must have distinct numbers.
func (w *Writer) Restate(ctx context.Context, files []delta.ScanFile) error {
	measured, err := w.measure(ctx, files)
	if err != nil {
		return err
	}
	restated := map[string]bool{}
	for _, file := range files {
		stats, err := w.layout.statistics(measured[file.Number])
		if err == nil && file.DeletionVector != nil {
			stats, err = loosened(stats)
		}
		if err != nil {
			return err
		}
		if stats != file.Stats {
			file.Stats, file.DataChange = stats, false
			w.Tx.Adds, restated[file.Path] = append(w.Tx.Adds, file.Add), true
		}
	}
	// Adding a file that a rival has removed would bring its rows back.
	w.Tx.Reads = func(add delta.Add) bool { return restated[add.Path] }
	return nil
}

// measure reads files, deleted rows included, and describes each by its number.
func (w *Writer) measure(ctx context.Context, files []delta.ScanFile) (map[int]query.Written, error) {
	if len(files) == 0 {
		return nil, nil
	}
	leaves := w.layout.leaves()
	read, whole := query.Read{Positions: true}, slices.Clone(files)
	measured := map[int]query.Written{}
	for i, file := range files {
		if file.DeletionVector != nil {
			whole[i].Deleted = roaring64.New()
		}
		// A file without rows is in no group.
		empty := query.Written{Columns: map[string]query.ColumnStatistics{}}
		for _, c := range leaves {
			empty.Columns[c.key()] = query.ColumnStatistics{Nulls: new("0")}
		}
		measured[file.Number] = empty
	}
	number, text := types.Field{Type: types.Of(types.Long)}, types.Field{Type: types.Of(types.String)}
	columns, fields := []string{query.FileColumn, "count(*)"}, []types.Field{number, number}
	for _, c := range leaves {
		extremes := "min(%[1]s), max(%[1]s)"
		if !c.isOrdered() {
			extremes = "NULL, NULL"
		}
		read.Columns = append(read.Columns, c.column)
		columns, fields = append(columns, fmt.Sprintf("count(%[1]s), "+extremes, c.value)), append(fields, number, text, text)
	}
	rows, err := w.readEncoded(ctx, whole, read)
	if err != nil {
		return nil, err
	}
	for row, err := range w.statement.Query(ctx, "SELECT "+strings.Join(columns, ", ")+" FROM ("+rows+") "+RowAlias+" GROUP BY 1", types.StructOf(fields...)) {
		if err != nil {
			return nil, err
		}
		file := measured[int(row[0].(int64))]
		file.Rows = row[1].(int64)
		for i, c := range leaves {
			own := row[2+3*i:]
			low, _ := own[1].(string)
			high, _ := own[2].(string)
			file.Columns[c.key()] = query.ColumnStatistics{Nulls: new(strconv.FormatInt(file.Rows-own[0].(int64), 10)), Min: &low, Max: &high}
		}
		measured[int(row[0].(int64))] = file
	}
	return measured, nil
}

// StatisticsCheck returns a test of whether a file lacks statistics that Restate
// would give it. Bounds may be absent for good reason, so it goes by the null counts.
func StatisticsCheck(table *delta.Snapshot) (lacks func(delta.Add) bool) {
	// Not every writer counts the nulls of a binary column.
	leaves := slices.DeleteFunc(newStatisticsRules(table).leaves(), func(c indexedColumn) bool { return !c.isOrdered() })
	return func(add delta.Add) bool {
		var stats struct {
			NumRecords *int64                     `json:"numRecords"`
			NullCount  map[string]json.RawMessage `json:"nullCount"`
		}
		if json.Unmarshal([]byte(add.Stats), &stats) != nil || stats.NumRecords == nil {
			return true
		}
		return slices.ContainsFunc(leaves, func(c indexedColumn) bool { return !hasPath(stats.NullCount, c.physical) })
	}
}

func hasPath(object map[string]json.RawMessage, path []string) bool {
	raw := object[path[0]]
	if len(path) == 1 {
		return len(raw) > 0 && string(raw) != "null"
	}
	var inner map[string]json.RawMessage
	return json.Unmarshal(raw, &inner) == nil && hasPath(inner, path[1:])
}
