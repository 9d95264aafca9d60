package excerpt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
	"golang.org/x/sync/semaphore"

	"tarn/internal/engine/query/cache"
	"tarn/internal/formats/table"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

const (
	magic = "PAR1"
	// trailerBytes follow a footer: its length, and the magic.
	trailerBytes = 8
	// maxMetadataBytes bounds a footer, or page indexes, as they are decoded outside of any
	// statement's memory limit.
	maxMetadataBytes = 16 << 20
	// maxRows is the most that a page's header can count.
	maxRows = math.MaxInt32
)

// errUnusual is about a file that is damaged, or has a layout that an excerpt might not keep.
var errUnusual = errors.New("the file has to be read whole")

// footer is a Parquet file's metadata. arrow-go does not export the types within it, so row
// groups and leaves go by their positions.
type footer struct {
	metadata.FileMetaData
	writer *metadata.AppVersion
	// columns are the top-level ones.
	columns []column
	// leaves are the columns that have chunks.
	leaves []element
}

// element is a node of the schema, which a footer lists depth first.
type element struct {
	position int
	name     string
	id       *int32
	optional bool
}

// hasIDOf reports whether a table that maps its columns by id finds a field here.
func (e element) hasIDOf(field types.Field, mapping table.MappingMode) bool {
	id, ok := field.Metadata.Int(types.ColumnIDKey)
	return mapping == table.MapByID && ok && e.id != nil && int64(*e.id) == id
}

// column is a top-level column: an element, and so many under it.
type column struct {
	element
	descendants int
	leaves      []int
}

// isFlat reports whether the column has one value, or a null, in each row.
func (c column) isFlat() bool { return c.descendants == 0 && c.optional }

// decoded bounds the footers in this process's memory, by their lengths. They grow tenfold there.
var decoded = semaphore.NewWeighted(2 * maxMetadataBytes)

// withFooter calls use with a file's footer, which it must not keep.
func withFooter(ctx context.Context, file *cache.File, use func(*footer) error) error {
	tail, err := file.Tail(ctx, cache.TailBytes)
	if err != nil {
		return err
	}
	if len(tail) < trailerBytes || !bytes.HasSuffix(tail, []byte(magic)) {
		return errUnusual
	}
	length := int64(binary.LittleEndian.Uint32(tail[len(tail)-trailerBytes:])) + trailerBytes
	if length > min(file.Size, maxMetadataBytes) {
		return errUnusual
	}
	if err := decoded.Acquire(ctx, length); err != nil {
		return err
	}
	defer decoded.Release(length)
	if length > int64(len(tail)) {
		if tail, err = file.Tail(ctx, length); err != nil {
			return err
		}
	}
	f, err := decodeFooter(tail[int64(len(tail))-length:len(tail)-trailerBytes], file.Size)
	if err != nil {
		return err
	}
	return use(f)
}

// decodeFooter passes over arrow-go's own schema, which refuses some sound files, and whose
// recursion a crafted one could make overflow the stack.
func decodeFooter(encoded []byte, fileSize int64) (*footer, error) {
	f := new(footer)
	if err := decode(&f.FileMetaData.FileMetaData, encoded); err != nil {
		return nil, errUnusual
	}
	f.writer = metadata.NewAppVersion(f.GetCreatedBy())
	// Until this version, a chunk's length left out the header of its dictionary.
	if f.writer.LessThan(metadata.Parquet816FixedVersion) || f.IsSetEncryptionAlgorithm() || !f.findColumns() || !f.chunksFit(fileSize) {
		return nil, errUnusual
	}
	return f, nil
}

// decode reads a Thrift struct of a type that cannot be named.
func decode[T any, Pointer interface {
	*T
	thrift.TStruct
}](into *Pointer, encoded []byte) error {
	*into = new(T)
	// No list can have more elements than its message has bytes.
	limits := &thrift.TConfiguration{MaxMessageSize: int32(len(encoded)) + 1}
	return (*into).Read(context.Background(), thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(encoded)}, limits))
}

// findColumns reports whether the schema is a tree with some columns.
func (f *footer) findColumns() bool {
	elements := f.FileMetaData.FileMetaData.Schema
	// pending counts the elements that the last column still lacks.
	pending := 0
	for position := 1; position < len(elements); position++ {
		stored := elements[position]
		e := element{position, stored.Name, stored.FieldID, parquet.Repetition(stored.GetRepetitionType()) == parquet.Repetitions.Optional}
		if pending == 0 {
			f.columns = append(f.columns, column{element: e})
			pending = 1
		}
		c, children := &f.columns[len(f.columns)-1], max(int(stored.GetNumChildren()), 0)
		c.descendants += children
		pending += children - 1
		if children == 0 {
			c.leaves = append(c.leaves, len(f.leaves))
			f.leaves = append(f.leaves, e)
		}
	}
	return pending == 0 && len(f.columns) > 0 && len(f.columns) == int(elements[0].GetNumChildren())
}

// chunksFit reports whether each row group has a chunk for each leaf, and all lie one after
// the other in the file.
func (f *footer) chunksFit(fileSize int64) bool {
	rest := storage.Span{Start: int64(len(magic)), End: fileSize}
	var rows int64
	for g, group := range f.RowGroups {
		if len(group.Columns) != len(f.leaves) || group.NumRows < 0 || group.NumRows > maxRows-rows {
			return false
		}
		rows += group.NumRows
		for leaf, chunk := range group.Columns {
			if chunk.MetaData == nil || chunk.GetFilePath() != "" {
				return false
			}
			if group.NumRows == 0 {
				continue
			}
			if !rest.Covers(f.chunk(g, leaf)) {
				return false
			}
			rest.Start = f.chunk(g, leaf).End
		}
	}
	return true
}

// chunk returns where the pages of a leaf are in a row group.
func (f *footer) chunk(group, leaf int) storage.Span {
	return table.ChunkSpan(f.RowGroups[group].Columns[leaf].MetaData)
}

// pickColumns returns the columns that may hold some fields. If none does, that is the
// smallest, as a file must have one for its rows to be counted.
func (f *footer) pickColumns(fields []types.Field, mapping table.MappingMode) (picked []column) {
	for _, c := range f.columns {
		mayHold := func(field types.Field) bool {
			return strings.EqualFold(c.name, mapping.PhysicalName(field)) || c.hasIDOf(field, mapping)
		}
		if slices.ContainsFunc(fields, mayHold) {
			picked = append(picked, c)
		}
	}
	if len(picked) > 0 {
		return picked
	}
	return []column{slices.MinFunc(f.columns, func(a, b column) int { return cmp.Compare(f.columnBytes(0, a), f.columnBytes(0, b)) })}
}

// columnBytes returns the size of a column in a row group.
func (f *footer) columnBytes(group int, c column) (bytes int64) {
	for _, leaf := range c.leaves {
		bytes += f.chunk(group, leaf).Len()
	}
	return bytes
}

// findLeaf returns the one leaf that holds a column of the table, if there is no doubt of it.
// The file must have a row group.
func (f *footer) findLeaf(c *table.Column, mapping table.MappingMode) (found int, ok bool) {
	matches := 0
	for leaf, e := range f.leaves {
		path := f.RowGroups[0].Columns[leaf].MetaData.PathInSchema
		if e.hasIDOf(c.Field, mapping) || mapping != table.MapByID && slices.EqualFunc(path, c.Path, strings.EqualFold) {
			found = leaf
			matches++
		}
	}
	return found, matches == 1
}
