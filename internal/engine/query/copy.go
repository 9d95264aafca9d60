package query

import (
	"context"

	"tarn/internal/engine/query/duck"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/result"
	"tarn/internal/ground/types"
)

// Written is a Parquet file that Copy made.
type Written struct {
	Path       string
	Rows, Size int64
	// Columns is keyed by the quoted names that lead to a leaf: "a"."b".
	Columns map[string]ColumnStatistics
	// Partition holds the text of each partition key that is not null.
	Partition map[string]string
}

// ColumnStatistics describes a leaf column. What is unknown is nil.
type ColumnStatistics struct {
	Min, Max, Nulls *string
	HasNaN          bool
}

// Copy writes a query to Parquet files in a new directory. The options are those
// of DuckDB's COPY.
func (s *Statement) Copy(ctx context.Context, sql, dir, options string) ([]Written, error) {
	text, number := types.Of(types.String), types.Of(types.Long)
	texts := types.MapOf(text, text)
	var returned types.Type
	for _, t := range []types.Type{text, number, number, number, types.MapOf(text, texts), texts} {
		returned.Fields = append(returned.Fields, types.Field{Type: t})
	}
	var files []Written
	sql = "COPY (" + sql + ") TO " + ducksql.String(dir) + " (FORMAT parquet, RETURN_STATS, " + options + ")"
	for row, err := range s.rows(ctx, duck.Query{SQL: sql, Columns: returned}) {
		if err != nil {
			return nil, err
		}
		file := Written{Path: row[0].(string), Rows: row[1].(int64), Size: row[2].(int64), Columns: map[string]ColumnStatistics{}, Partition: textMap(row[5])}
		columns, _ := row[4].([]result.Entry)
		for _, column := range columns {
			stats := textMap(column.Value)
			optional := func(key string) *string {
				if value, ok := stats[key]; ok {
					return &value
				}
				return nil
			}
			file.Columns[column.Key.(string)] = ColumnStatistics{Min: optional("min"), Max: optional("max"), Nulls: optional("null_count"), HasNaN: stats["has_nan"] == "true"}
		}
		files = append(files, file)
	}
	return files, nil
}

func textMap(value any) map[string]string {
	entries, _ := value.([]result.Entry)
	texts := make(map[string]string, len(entries))
	for _, entry := range entries {
		if text, ok := entry.Value.(string); ok {
			texts[entry.Key.(string)] = text
		}
	}
	return texts
}
