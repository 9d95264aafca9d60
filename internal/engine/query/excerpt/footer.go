package excerpt

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"tarn/internal/formats/datafile"
	"tarn/internal/formats/table"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// maxRows is the most that a page's header can count.
const maxRows = math.MaxInt32

// footer is that of the original.
type footer struct{ *datafile.Footer }

// hasIDOf reports whether a table that maps its columns by id finds a field under an id, which may be nil.
func hasIDOf(id *int32, field types.Field, mapping table.MappingMode) bool {
	wanted, ok := field.Metadata.Int(types.ColumnIDKey)
	return mapping == table.MapByID && ok && id != nil && int64(*id) == wanted
}

// isFlat reports whether a column has one value, or a null, in each row.
func isFlat(c datafile.Node) bool { return c.Kind == "" && c.Optional }

// canBeExcerpted reports whether all chunks are what the footer says, and lie one after the other in the file.
func (f footer) canBeExcerpted(fileSize int64) bool {
	// Until this version, a chunk's length left out the header of its dictionary.
	if metadata.NewAppVersion(f.GetCreatedBy()).LessThan(metadata.Parquet816FixedVersion) || f.IsSetEncryptionAlgorithm() || f.NumRows > maxRows {
		return false
	}
	rest := storage.Span{Start: int64(len(datafile.Magic)), End: fileSize}
	for g, group := range f.RowGroups {
		for leaf, chunk := range group.Columns {
			if chunk.GetFilePath() != "" {
				return false
			}
			if group.NumRows == 0 {
				continue
			}
			if !rest.Covers(f.Chunk(g, leaf)) {
				return false
			}
			rest.Start = f.Chunk(g, leaf).End
		}
	}
	return true
}

// pickColumns returns the columns that may hold some fields. If none does, that is the
// smallest, as a file must have one for its rows to be counted.
func (f footer) pickColumns(fields []types.Field, mapping table.MappingMode) (picked []datafile.Node) {
	for _, c := range f.Columns {
		mayHold := func(field types.Field) bool {
			return strings.EqualFold(c.Name, mapping.PhysicalName(field)) || hasIDOf(c.ID, field, mapping)
		}
		if slices.ContainsFunc(fields, mayHold) {
			picked = append(picked, c)
		}
	}
	if len(picked) > 0 {
		return picked
	}
	return []datafile.Node{slices.MinFunc(f.Columns, func(a, b datafile.Node) int { return cmp.Compare(f.columnBytes(0, a), f.columnBytes(0, b)) })}
}

// columnBytes returns the size of a column in a row group.
func (f footer) columnBytes(group int, c datafile.Node) (bytes int64) {
	for leaf := range c.Leaves.All() {
		bytes += f.Chunk(group, leaf).Len()
	}
	return bytes
}

// findLeaf returns the one leaf that holds a column of the table, if there is no doubt of it.
// The file must have a row group.
func (f footer) findLeaf(c *table.Column, mapping table.MappingMode) (found int, ok bool) {
	matches := 0
	for leaf, stored := range f.Leaves {
		path := f.RowGroups[0].Columns[leaf].MetaData.PathInSchema
		if hasIDOf(stored.ID, c.Field, mapping) || mapping != table.MapByID && slices.EqualFunc(path, c.Path, strings.EqualFold) {
			found = leaf
			matches++
		}
	}
	return found, matches == 1
}
