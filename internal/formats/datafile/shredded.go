package datafile

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"tarn/internal/ground/types"
)

// The parts of a variant. A shredded one has some of its value in typed columns.
const metadataPart, valuePart, typedPart = "metadata", "value", "typed_value"

// Route leads to a node, by its position in each of those above it.
type Route []int

// reached is a node, and the way to it.
type reached struct {
	route Route
	node  Node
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

func shreddedIn(n Node) (found []reached) {
	if n.isShredded() {
		return []reached{{node: n}}
	}
	for i, child := range n.Children {
		for _, inner := range shreddedIn(child) {
			found = append(found, reached{append(Route{i}, inner.route...), inner.node})
		}
	}
	return found
}

// unshred replaces the leaves of a variant by two: its metadata, and all of its value.
func (m *mender) unshred(ctx context.Context, shredded reached) error {
	node := shredded.node
	metadata, _ := node.child(metadataPart)
	for g, group := range m.RowGroups {
		values, err := m.readValues(ctx, g, shredded.route)
		if err != nil {
			return err
		}
		like, err := m.original.RowGroup(g).Column(metadata.Leaves.Start)
		if err != nil {
			return err
		}
		chunk, err := m.end.AppendBinaries(like, like.Descriptor(), compress.Codecs.Uncompressed, func(batch *Binaries) error {
			return cmp.Or(ctx.Err(), values.fill(batch.Values))
		})
		if err != nil {
			return err
		}
		group.Columns = slices.Replace(group.Columns, node.Leaves.Start, node.Leaves.End, group.Columns[metadata.Leaves.Start], chunk.Contents())
	}
	elements := m.FileMetaData.FileMetaData.Schema
	value := *elements[metadata.Elements.Start]
	value.Name, elements[node.Elements.Start].NumChildren = valuePart, new(int32(2))
	m.FileMetaData.FileMetaData.Schema = slices.Replace(elements, node.Elements.Start+1, node.Elements.End, elements[metadata.Elements.Start], &value)
	m.ColumnOrders = nil
	return nil
}

// valueReader gives the whole values of the variants in one place of a row group's rows, less the nulls.
type valueReader struct {
	batches pqarrow.RecordReader
	steps   []int
	memory  *Ration
	unread  [][]byte
}

func (m *mender) readValues(ctx context.Context, group int, route Route) (*valueReader, error) {
	const batchRows = 1024
	reader, err := pqarrow.NewFileReader(m.original, pqarrow.ArrowReadProperties{BatchSize: batchRows}, &m.memory)
	if err != nil {
		return nil, err
	}
	batches, err := reader.GetRecordReader(ctx, slices.Collect(m.Columns[route[0]].Leaves.All()), []int{group})
	return &valueReader{batches: batches, steps: route[1:], memory: &m.memory}, err
}

// fill sets each binary to the next value.
func (r *valueReader) fill(binaries []parquet.ByteArray) error {
	for i := range binaries {
		for len(r.unread) == 0 {
			if err := r.readBatch(); err != nil {
				return err
			}
		}
		binaries[i], r.unread = r.unread[0], r.unread[1:]
	}
	return nil
}

func (r *valueReader) readBatch() (err error) {
	var batch arrow.RecordBatch
	r.memory.Within(func() { batch, err = r.batches.Read() })
	if err != nil {
		return err
	}
	parts := descend(batch.Column(0), r.steps).(*array.Struct)
	dictionaries, pieces := partOf(parts, metadataPart).(*array.Binary), piecesOf(parts)
	for row := range parts.Len() {
		// Where there is no variant, its metadata is empty.
		if dictionaries.ValueLen(row) == 0 {
			continue
		}
		value, err := pieces.join(dictionaries.Value(row), row)
		if err != nil {
			return err
		}
		r.unread = append(r.unread, value)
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
