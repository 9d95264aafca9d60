package external

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/table"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// Metadata is the hidden column that says which file a row is from. Scan has it after the table's own.
var Metadata = column("_metadata", types.StructOf(
	column("file_path", types.Of(types.String)),
	column("file_name", types.Of(types.String)),
	column("file_size", types.Of(types.Long)),
	column("file_modification_time", types.Of(types.Timestamp)),
))

// scanWithMetadata reads the fields of Metadata as further partition columns, which is what they are like.
func (t *Table) scanWithMetadata(ctx context.Context, statement *query.Statement, columns []int, predicate table.Predicate) (string, error) {
	position := len(t.Columns)
	columns = slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return i == position })
	widened := *t
	widened.Columns, widened.PartitionColumns = slices.Clone(t.Columns), slices.Clone(t.PartitionColumns)
	var names, fields []string
	for i, f := range Metadata.Type.Fields {
		f.Name = Metadata.Name + " " + f.Name
		names, fields, columns = append(names, f.Name), append(fields, ducksql.Column(position+i)), append(columns, position+i)
		widened.Columns, widened.PartitionColumns = append(widened.Columns, f), append(widened.PartitionColumns, f.Name)
	}
	widened.files = slice.Map(t.files, func(f file) file {
		texts := []string{t.shownPath(f), f.Location.Name(), strconv.FormatInt(f.Size, 10), f.Modified.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano)}
		f.names, f.texts = slices.Concat(f.names, names), slices.Concat(f.texts, texts)
		return f
	})
	scan, err := widened.Scan(ctx, statement, columns, withoutMetadata(predicate))
	packed := fmt.Sprintf("CAST(row(%s) AS %s) AS %s", strings.Join(fields, ", "), ducksql.Type(Metadata.Type), fields[0])
	return "SELECT * REPLACE (" + packed + ") FROM (" + scan + ")", err
}

// withoutMetadata makes a predicate say nothing of that column, which no file stores.
func withoutMetadata(p table.Predicate) table.Predicate {
	if len(p.Column) > 0 && p.Column[0] == Metadata.Name {
		return table.Predicate{Op: table.And}
	}
	p.Operands = slice.Map(p.Operands, withoutMetadata)
	return p
}

func (t *Table) shownPath(f file) string {
	key, _ := t.log.Root().Rel(f.Location)
	if t.Shown == "" {
		return f.Location.String()
	}
	return strings.TrimSuffix(t.Shown+"/"+key, "/")
}
