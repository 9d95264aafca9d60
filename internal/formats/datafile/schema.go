package datafile

import (
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/ground/types"
)

// maxDepth is beyond what DuckDB reads.
const maxDepth = 2000

// The values of enumerations whose types arrow-go keeps to itself.
const (
	required, optional, repeated                     = 0, 1, 2
	mapAnnotation, entriesAnnotation, listAnnotation = 1, 2, 3
)

// Node is a column of a file, or something inside one.
type Node struct {
	Name string
	// ID is nil if the writer gave it none.
	ID *int32
	// Kind is Struct, Array or Map, and empty for a leaf. A variant is the struct of its parts.
	Kind     types.Kind
	Optional bool
	// Children are a struct's fields, an array's element, or a map's key and value.
	Children []Node
	// Elements are its own and those under it in the footer's schema, which is listed depth first.
	Elements Range
	Leaves   Range

	markedVariant bool
}

// Range is the positions from Start up to End.
type Range struct{ Start, End int }

// Len counts the positions.
func (r Range) Len() int { return r.End - r.Start }

// All yields them.
func (r Range) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := r.Start; i < r.End; i++ {
			if !yield(i) {
				return
			}
		}
	}
}

// Leaf is a column that has chunks.
type Leaf struct {
	// ID is nil if the writer gave it none.
	ID      *int32
	element int
	flaw    flaw
}

// Describe returns how a leaf's values are stored, or nil if arrow-go does not know their type.
func (f *Footer) Describe(leaf int) (described *schema.Column) {
	defer func() { _ = recover() }()
	node, err := schema.PrimitiveNodeFromThrift(f.FileMetaData.FileMetaData.Schema[f.Leaves[leaf].element])
	if err != nil {
		return nil
	}
	return schema.NewColumn(node, 0, 0)
}

// Lists have had several forms, which readers tell apart by the rules under "Backward-compatibility"
// in Parquet's LogicalTypes.md. DuckDB does not follow them all. Any form becomes the standard one
// by adding required groups, and as those have no level of their own, the pages stay as they are.

// standardizer copies the elements of a stored schema into a footer.
type standardizer struct {
	*Footer
	stored metadata.FileMetaData
	// next is the position of the first element that is not copied yet.
	next int
	// changed is true if the copy differs in a way that is yet to be noted on a leaf.
	changed bool
}

func (f *Footer) standardizeSchema() (err error) {
	stored := *f.FileMetaData.FileMetaData
	s := standardizer{Footer: f, stored: metadata.FileMetaData{FileMetaData: &stored}}
	if len(stored.Schema) == 0 {
		return damaged("it has no schema")
	}
	f.FileMetaData.FileMetaData.Schema = stored.Schema[:0:0]
	if f.Columns, err = s.nodes(s.keep(), 0); err == nil && s.next < len(stored.Schema) {
		return damaged("its schema is not a tree")
	}
	return err
}

// keep copies the next element, and returns how many children it has.
func (s *standardizer) keep() int {
	element := s.stored.FileMetaData.Schema[s.next]
	s.next++
	s.FileMetaData.FileMetaData.Schema = append(s.FileMetaData.FileMetaData.Schema, element)
	return int(element.GetNumChildren())
}

// addGroup adds one that has a single child, and the name of the next element.
func (s *standardizer) addGroup() (position int) {
	elements := append(s.FileMetaData.FileMetaData.Schema, nil)
	position = len(elements) - 1
	group := fresh(&elements[position])
	group.Name, group.NumChildren = s.stored.FileMetaData.Schema[s.next].Name, new(int32(1))
	*fresh(&group.RepetitionType) = required
	s.FileMetaData.FileMetaData.Schema, s.changed = elements, true
	return position
}

func (s *standardizer) nodes(count, depth int) (nodes []Node, err error) {
	for range count {
		node, err := s.node(depth + 1)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (s *standardizer) node(depth int) (n Node, err error) {
	if depth > maxDepth {
		return n, unsupported("its schema is nested over 2,000 deep")
	}
	if s.next == len(s.stored.FileMetaData.Schema) {
		return n, damaged("its schema is not a tree")
	}
	element := s.stored.FileMetaData.Schema[s.next]
	n = Node{Name: element.Name, ID: element.FieldID, Optional: element.GetRepetitionType() == optional}
	n.Elements.Start, n.Leaves.Start = len(s.FileMetaData.FileMetaData.Schema), len(s.Leaves)
	// A reader is to go by the physical type where it does not know the logical one.
	if element.LogicalType != nil && element.LogicalType.CountSetFieldsLogicalType() != 1 {
		element.LogicalType = nil
	}
	switch kind := s.collectionKind(); {
	case element.GetRepetitionType() == repeated:
		err = s.bareList(&n, depth)
	case element.GetNumChildren() <= 0:
		s.leaf()
	case kind == types.Array:
		err = s.list(&n, depth)
	case kind == types.Map:
		err = s.entries(&n, depth)
	default:
		err = s.group(&n, depth)
	}
	n.Elements.End, n.Leaves.End = len(s.FileMetaData.FileMetaData.Schema), len(s.Leaves)
	return n, err
}

// collectionKind returns Array or Map if the next element is marked as one, and holds one that repeats.
func (s *standardizer) collectionKind() types.Kind {
	rest := s.stored.FileMetaData.Schema[s.next:]
	if len(rest) < 2 || rest[0].GetNumChildren() != 1 || rest[1].GetRepetitionType() != repeated {
		return ""
	}
	annotation, logical, members := rest[0].GetConvertedType(), rest[0].LogicalType, rest[1].GetNumChildren()
	isMap := annotation == mapAnnotation || annotation == entriesAnnotation || logical != nil && logical.IsSetMAP()
	switch {
	case isMap && members == 2:
		return types.Map
	case isMap && members == 1, annotation == listAnnotation, logical != nil && logical.IsSetLIST():
		return types.Array // A map without values is the list of its keys.
	}
	return ""
}

func (s *standardizer) leaf() {
	element := s.stored.FileMetaData.Schema[s.next]
	// DuckDB would parse a shape, and spell it anew.
	if logical := element.LogicalType; logical != nil && (logical.IsSetGEOMETRY() || logical.IsSetGEOGRAPHY()) {
		element.LogicalType, s.changed = nil, true
	}
	leaf := Leaf{ID: element.FieldID, element: len(s.FileMetaData.FileMetaData.Schema)}
	if s.changed {
		leaf.flaw = inFooter
	}
	s.Leaves, s.changed = append(s.Leaves, leaf), false
	s.keep()
}

// group reads a struct. DuckDB would decode one that is marked as a variant, and lose its nulls.
func (s *standardizer) group(n *Node, depth int) (err error) {
	element := s.stored.FileMetaData.Schema[s.next]
	if element.LogicalType != nil && element.LogicalType.IsSetVARIANT() {
		element.LogicalType, n.markedVariant, s.changed = nil, true, true
	}
	n.Kind = types.Struct
	n.Children, err = s.nodes(s.keep(), depth)
	return err
}

// bareList reads a field that repeats outside of any list.
func (s *standardizer) bareList(n *Node, depth int) error {
	position := s.addGroup()
	list, element := s.FileMetaData.FileMetaData.Schema[position], s.stored.FileMetaData.Schema[s.next]
	*fresh(&list.ConvertedType) = listAnnotation
	list.FieldID, element.FieldID = element.FieldID, nil
	return s.repeatedElement(n, depth)
}

// repeatedElement reads a list's element that itself repeats, and gives it the usual group that does.
func (s *standardizer) repeatedElement(n *Node, depth int) (err error) {
	position := s.addGroup()
	group, element := s.FileMetaData.FileMetaData.Schema[position], s.stored.FileMetaData.Schema[s.next]
	group.Name, *group.RepetitionType = "list", repeated
	element.Name, *element.RepetitionType = "element", required
	n.Kind = types.Array
	n.Children, err = s.nodes(1, depth)
	return err
}

func (s *standardizer) list(n *Node, depth int) (err error) {
	rest := s.stored.FileMetaData.Schema[s.next:]
	list, inner := rest[0], rest[1]
	if list.GetConvertedType() != listAnnotation {
		*fresh(&list.ConvertedType) = listAnnotation
		list.LogicalType, s.changed = nil, true
	}
	s.keep()
	holdsRepeated := len(rest) > 2 && rest[2].GetRepetitionType() == repeated
	if inner.GetNumChildren() != 1 || holdsRepeated || slices.Contains([]string{"array", list.Name + "_tuple"}, inner.Name) {
		return s.repeatedElement(n, depth)
	}
	if inner.ConvertedType != nil {
		inner.ConvertedType, inner.LogicalType, s.changed = nil, nil, true
	}
	n.Kind = types.Array
	n.Children, err = s.nodes(s.keep(), depth)
	return err
}

// entries reads a map. Some writers gave it the annotation that is meant for its entries.
func (s *standardizer) entries(n *Node, depth int) (err error) {
	if element := s.stored.FileMetaData.Schema[s.next]; element.GetConvertedType() != mapAnnotation {
		*fresh(&element.ConvertedType) = mapAnnotation
		s.changed = true
	}
	s.keep()
	n.Kind = types.Map
	n.Children, err = s.nodes(s.keep(), depth)
	return err
}
