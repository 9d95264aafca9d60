package external

import (
	"context"
	"path"
	"slices"
	"strings"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
)

// KeepEmptyOption makes an empty CSV field of a STRING column the empty string, as in
// Hive, and not null.
const KeepEmptyOption = "keepEmptyStrings"

// KeepBlankOption makes a CSV row of empty fields a row, as in Hive. An empty line is
// one only in a table of one column.
const KeepBlankOption = "keepBlankRows"

// CheckColumns refuses a definition whose columns a format cannot have.
func CheckColumns(format metastore.Format, d metastore.Definition) error {
	if len(d.Columns) <= len(d.PartitionColumns) || !slices.Equal(types.Names(d.Columns[len(d.Columns)-len(d.PartitionColumns):]), d.PartitionColumns) {
		return ErrNoSchema.New("the table's definition lacks columns; list them all there")
	}
	for _, f := range d.Columns {
		nested := f.Type.Kind == types.Struct || f.Type.Element != nil
		isPartition := isAmong(d.PartitionColumns, f.Name)
		if !isReadable(f.Type, format == Parquet && !isPartition) || nested && (format == CSV || isPartition) {
			return ErrColumnType.New("a %s table cannot have the column %s of the type %s; list the table's columns, and leave it out or give it another type", format, f.Name, f.Type)
		}
	}
	return nil
}

// NamesPartition reports whether a directory's key spells these values of the partition columns.
func NamesPartition(key string, columns, values []string) bool {
	var f file
	return f.readPartition(strings.Split(key, "/")) == nil && f.checkPartition(columns) == nil &&
		slices.EqualFunc(f.texts, values, func(text, value string) bool { return text == value || text == "" && value == nullPartition })
}

// KeepPartitions leaves out the files that are in none of the directories, and returns
// the key of one such file, if there is any.
func (t *Table) KeepPartitions(ctx context.Context, directories map[string]bool) (leftOut string, err error) {
	if err := t.list(ctx); err != nil {
		return "", err
	}
	t.files = slices.DeleteFunc(t.files, func(f file) bool {
		if !directories[path.Dir(f.key)] {
			leftOut = f.key
		}
		return !directories[path.Dir(f.key)]
	})
	return leftOut, nil
}
