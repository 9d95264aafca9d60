package write

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/datafile"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// encoded returns a SELECT with the table's columns, and perhaps more, with its variants as
// query.Encoded has them.
func (w *Writer) encoded(rows string) string {
	var replaced []string
	for i, f := range w.table.Schema.Fields {
		if column := ducksql.Column(i); f.Type.Contains(types.Variant) {
			replaced = append(replaced, encodeVariants(ducksql.Cast(column, f.Type), f.Type)+" AS "+column)
		}
	}
	if len(replaced) == 0 {
		return rows
	}
	return "SELECT * REPLACE (" + strings.Join(replaced, ", ") + ") FROM (" + rows + ")"
}

func encodeVariants(value string, t types.Type) string {
	switch {
	case !t.Contains(types.Variant):
		return value
	case t.Kind == types.Array:
		return ducksql.EachElement(value, func(element string) string { return encodeVariants(element, *t.Element) })
	case t.Kind == types.Map:
		return ducksql.EachEntry(value, func(key, value string) (string, string) {
			return encodeVariants(key, *t.Key), encodeVariants(value, *t.Element)
		})
	case t.Kind == types.Struct:
		return ducksql.StructFrom(value, t.Fields, func(i int, f types.Field) string { return encodeVariants(ducksql.Member(value, i), f.Type) })
	}
	// DuckDB would shred it, which not every table allows. It encodes NULL as a variant's null.
	ownNull := fmt.Sprintf("CASE WHEN variant_typeof(%s) <> 'VARCHAR' THEN %[1]s WHEN %[1]s <> %s THEN %[1]s END", value, ducksql.VariantNullValue)
	return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", value, ducksql.Cast("variant_to_parquet_variant("+ownNull+")", query.Encoded(t)))
}

// Parquet's variant encoding requires both binaries of a variant that is not shredded, and
// Spark 4.0 refuses a file that has them as optional. DuckDB makes every field of a struct
// optional, and its own writer of variants shreds them and cannot nest them. So those
// columns are encoded again once DuckDB has written a file.

// storedLeaves returns, for each Parquet column that stores a type, the type in it that it is of.
func storedLeaves(t types.Type) []types.Type {
	switch t.Kind {
	case types.Variant:
		return []types.Type{t, t}
	case types.Void:
		return nil
	case types.Array:
		return storedLeaves(*t.Element)
	case types.Map:
		return append(storedLeaves(*t.Key), storedLeaves(*t.Element)...)
	case types.Struct:
		var leaves []types.Type
		for _, f := range t.Fields {
			leaves = append(leaves, storedLeaves(f.Type)...)
		}
		return leaves
	}
	return []types.Type{t}
}

// requireVariantFields replaces each new file by one whose variants have required fields.
func (l layout) requireVariantFields(files []query.Written) error {
	var columns []int
	for i, t := range storedLeaves(types.StructOf(l.stored...)) {
		if t.Kind == types.Variant {
			columns = append(columns, i)
		}
	}
	if len(columns) == 0 {
		return nil
	}
	for i, original := range files {
		groups, err := appendAsRequired(original.Path, columns)
		if err != nil {
			return diskFailure(err)
		}
		// This leaves behind the chunks that were replaced.
		if err := spliceOver(&files[i], groups); err != nil {
			return diskFailure(err)
		}
	}
	return nil
}

// appendAsRequired encodes some binary columns again at the end of their file, and returns
// the row groups that have those chunks in place of the optional ones.
func appendAsRequired(path string, columns []int) (groups rowGroups, err error) {
	if groups, err = readRowGroups(path); err != nil {
		return groups, err
	}
	if err := groups.markRequired(columns); err != nil {
		return groups, err
	}
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		return groups, err
	}
	defer reader.Close()
	end, err := datafile.OpenEnd(path)
	if err != nil {
		return groups, err
	}
	defer func() { err = errors.Join(err, end.Close()) }()

	for i, group := range groups.footer.RowGroups {
		for _, column := range columns {
			optional, err := reader.RowGroup(i).Column(column)
			if err != nil {
				return groups, err
			}
			codec := compress.Compression(group.Columns[column].MetaData.Codec)
			chunk, err := encodeRequired(end, optional, groups.footer.Schema.Column(column), codec)
			if err != nil {
				return groups, err
			}
			group.Columns[column] = chunk.Contents()
		}
	}
	return groups, nil
}

// markRequired changes the repetition of some columns in the footer.
func (g rowGroups) markRequired(columns []int) error {
	const required = 0 // The library keeps this enumeration's type to itself.
	elements := g.footer.FileMetaData.Schema
	for _, column := range columns {
		*elements[datafile.ElementOf(g.footer, column)].RepetitionType = required
	}
	root, err := schema.FromParquet(elements)
	if err != nil {
		return err
	}
	g.footer.Schema = schema.NewSchema(root.(*schema.GroupNode))
	return nil
}

// encodeRequired writes the values of an optional column as a chunk of a required one.
func encodeRequired(to *datafile.End, optional file.ColumnChunkReader, required *schema.Column, codec compress.Compression) (*metadata.ColumnChunkMetaDataBuilder, error) {
	present := required.MaxDefinitionLevel()
	return to.AppendBinaries(optional, required, codec, func(batch *datafile.Binaries) error {
		// The optional column has one level more, and uses this one for a null.
		if slices.Contains(batch.Definitions, present) {
			return fault.ErrInternal.New("a variant lacks its %s; report this", required.Name())
		}
		for i, level := range batch.Definitions {
			batch.Definitions[i] = min(level, present)
		}
		return nil
	})
}
