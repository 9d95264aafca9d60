package datafile

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/variant"

	"tarn/internal/ground/types"
)

// The parts of a variant. A shredded one has some of its value in typed columns.
const metadataPart, valuePart, typedPart = "metadata", "value", "typed_value"

// route leads to a node, by its position in each of those above it.
type route struct {
	steps []int
	to    Node
}

func (n Node) child(name string) (Node, bool) {
	i := slices.IndexFunc(n.Children, func(child Node) bool { return child.Name == name })
	if i < 0 {
		return Node{}, false
	}
	return n.Children[i], true
}

// isShredded goes by the names of the parts, as not every writer marks a variant.
func (n Node) isShredded() bool {
	metadata, hasMetadata := n.child(metadataPart)
	_, hasTyped := n.child(typedPart)
	return n.Kind == types.Struct && hasTyped && hasMetadata && metadata.Kind == ""
}

func (f *Footer) shreddedIn(n Node) (found []route) {
	if n.isShredded() {
		return []route{{to: n}}
	}
	for i, child := range n.Children {
		for _, inner := range f.shreddedIn(child) {
			found = append(found, route{append([]int{i}, inner.steps...), inner.to})
		}
	}
	return found
}

// unshred replaces the leaves of a variant by two, which hold all of its metadata and value.
func (m *mender) unshred(ctx context.Context, shredded route) error {
	node := shredded.to
	metadata, _ := node.child(metadataPart)
	parts := []func(variant.Value) []byte{func(v variant.Value) []byte { return v.Metadata().Bytes() }, variant.Value.Bytes}
	for g, group := range m.RowGroups {
		joined := group.Columns[:0:0]
		// A chunk is written in one piece, so each part takes a pass of its own.
		for _, part := range parts {
			variants, err := m.readVariants(ctx, g, shredded)
			if err != nil {
				return err
			}
			like, err := m.original.RowGroup(g).Column(metadata.Leaves.Start)
			if err != nil {
				return err
			}
			chunk, err := m.end.AppendBinaries(like, like.Descriptor(), compress.Codecs.Uncompressed, func(batch *Binaries) error {
				return variants.fill(ctx, batch.Values, part)
			})
			if err != nil {
				return err
			}
			joined = append(joined, chunk.Contents())
		}
		group.Columns = slices.Replace(group.Columns, node.Leaves.Start, node.Leaves.End, joined...)
	}
	elements := m.FileMetaData.FileMetaData.Schema
	value := *elements[metadata.Elements.Start]
	value.Name, elements[node.Elements.Start].NumChildren = valuePart, new(int32(len(parts)))
	m.FileMetaData.FileMetaData.Schema = slices.Replace(elements, node.Elements.Start+1, node.Elements.End, elements[metadata.Elements.Start], &value)
	m.ColumnOrders = nil
	return nil
}

// variantReader gives the variants in one place of a row group's rows, less the nulls.
type variantReader struct {
	batches pqarrow.RecordReader
	steps   []int
	memory  *Ration
	unread  []variant.Value
}

func (m *mender) readVariants(ctx context.Context, group int, shredded route) (*variantReader, error) {
	const batchRows = 1024
	reader, err := pqarrow.NewFileReader(m.original, pqarrow.ArrowReadProperties{BatchSize: batchRows}, &m.memory)
	if err != nil {
		return nil, err
	}
	batches, err := reader.GetRecordReader(ctx, slices.Collect(m.Columns[shredded.steps[0]].Leaves.All()), []int{group})
	return &variantReader{batches: batches, steps: shredded.steps[1:], memory: &m.memory}, err
}

// fill sets each binary to a part of the next variant.
func (r *variantReader) fill(ctx context.Context, binaries []parquet.ByteArray, part func(variant.Value) []byte) error {
	for i := range binaries {
		for len(r.unread) == 0 {
			if err := r.readBatch(); err != nil {
				return err
			}
		}
		binaries[i], r.unread = part(r.unread[0]), r.unread[1:]
	}
	return ctx.Err()
}

func (r *variantReader) readBatch() (err error) {
	var batch arrow.RecordBatch
	if r.memory.Within(func() { batch, err = r.batches.Read() }); err == io.EOF { //nolint:errorlint // The library returns it bare.
		return damaged("a variant lacks its value")
	} else if err != nil {
		return err
	}
	parts := descend(batch.Column(0), r.steps)
	kind, err := extensions.NewVariantType(parts.DataType())
	if err != nil {
		return err
	}
	variants := array.NewExtensionArrayWithStorage(kind, parts).(*extensions.VariantArray)
	for row := range variants.Len() {
		// Where there is no variant, its metadata is empty.
		if len(variants.Metadata().Value(row)) == 0 {
			continue
		}
		value, err := variants.Value(row)
		if err != nil {
			return err
		}
		r.unread = append(r.unread, value.Clone())
	}
	return nil
}

func descend(values arrow.Array, steps []int) arrow.Array {
	for _, step := range steps {
		switch nested := values.(type) {
		case *array.Map:
			values = nested.ListValues().(*array.Struct).Field(step)
		case array.ListLike:
			values = nested.ListValues()
		case *array.Struct:
			values = nested.Field(step)
		}
	}
	return values
}
