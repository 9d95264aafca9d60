package datafile

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/ground/types"
)

const maxPrecision = 38

// Type returns the struct of the columns, as Spark reads them. Where Spark has no type, the kind
// is "unsupported", followed by Parquet's name for it.
func (f *Footer) Type() types.Type {
	// Spark notes its own schema, which alone shows the types that Parquet has no mark for.
	noted, _ := f.Note("org.apache.spark.sql.parquet.row.metadata")
	sparks, _ := types.Parse(noted)
	return f.typeOf(Node{Kind: types.Struct, Children: f.Columns}, sparks)
}

func (f *Footer) typeOf(n Node, sparks types.Type) types.Type {
	t := f.storedType(n, sparks)
	if sparks.UserDefined != "" && sparks.String() == t.String() {
		return sparks
	}
	return t
}

func (f *Footer) storedType(n Node, sparks types.Type) types.Type {
	member := func(child int, sparks *types.Type) types.Type {
		if sparks == nil {
			sparks = new(types.Type)
		}
		return f.typeOf(n.Children[child], *sparks)
	}
	switch {
	case n.Kind == "":
		stored := f.LeafType(n.Leaves.Start)
		if sparks.IsInterval() && sparks.Physical().Kind == stored.Kind {
			return sparks
		}
		return stored
	case n.Kind == types.Array:
		return types.ArrayOf(member(0, sparks.Element))
	case n.Kind == types.Map:
		return types.MapOf(member(0, sparks.Key), member(1, sparks.Element))
	case n.markedVariant, sparks.Kind == types.Variant:
		return types.Of(types.Variant)
	}
	t := types.StructOf()
	for i, child := range n.Children {
		var own *types.Type
		if i < len(sparks.Fields) && sparks.Fields[i].Name == child.Name {
			own = &sparks.Fields[i].Type
		}
		t.Fields = append(t.Fields, types.Field{Name: child.Name, Type: member(i, own), Nullable: true})
	}
	return t
}

// LeafType returns the type that Spark gives a leaf, going by Parquet's own schema.
func (f *Footer) LeafType(leaf int) types.Type {
	column := f.Describe(leaf)
	if column == nil {
		return types.Of("unsupported type")
	}
	switch logical := column.LogicalType().(type) {
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType:
		return types.Of(types.String)
	case schema.NullLogicalType:
		return types.Of(types.Void)
	case schema.DateLogicalType:
		return types.Of(types.Date)
	case schema.DecimalLogicalType:
		if logical.Precision() <= maxPrecision {
			return types.DecimalOf(int(logical.Precision()), int(logical.Scale()))
		}
	case schema.TimestampLogicalType:
		if logical.IsAdjustedToUTC() {
			return types.Of(types.Timestamp)
		}
		return types.Of(types.TimestampNTZ)
	case schema.IntLogicalType:
		if slices.Contains([]int8{8, 16, 32, 64}, logical.BitWidth()) {
			return integerType(logical)
		}
	case schema.NoLogicalType, schema.BSONLogicalType, schema.UUIDLogicalType:
		return types.Of(map[parquet.Type]types.Kind{
			parquet.Types.Boolean: types.Boolean, parquet.Types.Int32: types.Integer, parquet.Types.Int64: types.Long, parquet.Types.Int96: types.Timestamp,
			parquet.Types.Float: types.Float, parquet.Types.Double: types.Double, parquet.Types.ByteArray: types.Binary, parquet.Types.FixedLenByteArray: types.Binary,
		}[column.PhysicalType()])
	}
	return types.Of(types.Kind("unsupported " + column.LogicalType().String()))
}

// integerType gives an unsigned integer the next wider type.
func integerType(stored schema.IntLogicalType) types.Type {
	widths := []types.Type{types.Of(types.Byte), types.Of(types.Short), types.Of(types.Integer), types.Of(types.Long), types.DecimalOf(20, 0)}
	width := bits.TrailingZeros8(uint8(stored.BitWidth()) / 8)
	if !stored.IsSigned() {
		width++
	}
	return widths[width]
}
