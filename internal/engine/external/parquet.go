package external

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// parquetFile is a file whose footer has been read.
type parquetFile struct {
	*pqfile.Reader
	// columns has the kind "unsupported ..." where Spark has no type.
	columns types.Type
	// leaves gives the column chunk of each primitive field, by pathKey.
	leaves map[string]int
	// nanoseconds names a timestamp that is finer than Delta's, if there is one.
	nanoseconds string
}

func pathKey(path []string) string { return strings.Join(path, "\x00") }

func (t *Table) withParquet(ctx context.Context, f file, use func(*parquetFile) error) error {
	return withParquetAt(storage.TailReaderAt(ctx, t.log.Store(), f.Object), f, use)
}

func withParquetAt(content *io.SectionReader, f file, use func(*parquetFile) error) (err error) {
	// arrow-go panics on some damaged files.
	defer func() {
		if cause := recover(); cause != nil {
			err = unreadable(f, Parquet, fmt.Errorf("%v", cause))
		}
	}()
	reader, err := pqfile.NewParquetReader(content)
	if err != nil {
		return unreadable(f, Parquet, err)
	}
	defer reader.Close()
	manifest, err := pqarrow.NewSchemaManifest(reader.MetaData().Schema, nil, &pqarrow.ArrowReadProperties{})
	p := &parquetFile{Reader: reader, leaves: map[string]int{}}
	if err == nil {
		p.columns, err = p.structOf(nil, manifest.Fields)
	}
	if err != nil {
		return unreadable(f, Parquet, err)
	}
	return use(p)
}

func (p *parquetFile) structOf(parent []string, fields []pqarrow.SchemaField) (types.Type, error) {
	t := types.StructOf()
	for _, f := range fields {
		inner, err := p.typeOf(append(slices.Clip(parent), f.Field.Name), f)
		if err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, column(f.Field.Name, inner))
	}
	return t, checkDistinct(types.Names(t.Fields))
}

func (p *parquetFile) typeOf(path []string, f pqarrow.SchemaField) (types.Type, error) {
	if len(f.Children) == 0 && f.IsLeaf() {
		p.leaves[pathKey(path)] = f.ColIndex
		leaf := p.MetaData().Schema.Column(f.ColIndex)
		if at, ok := leaf.LogicalType().(schema.TimestampLogicalType); ok && at.TimeUnit() == schema.TimeUnitNanos {
			p.nanoseconds = strings.Join(path, ".")
		}
		return leafType(leaf), nil
	}
	inner, err := p.structOf(path, f.Children)
	switch id := f.Field.Type.ID(); {
	case err != nil || id == arrow.STRUCT:
		return inner, err
	case id == arrow.LIST:
		return types.ArrayOf(inner.Fields[0].Type), nil
	case id == arrow.MAP:
		pair := inner.Fields[0].Type.Fields
		return types.MapOf(pair[0].Type, pair[1].Type), nil
	}
	return unsupportedType(f.Field.Type), nil
}

func unsupportedType(name fmt.Stringer) types.Type {
	return types.Of(types.Kind("unsupported " + name.String()))
}

// leafType returns the type that Spark gives a column.
func leafType(leaf *schema.Column) types.Type {
	switch logical := leaf.LogicalType().(type) {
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
		bits := int(logical.BitWidth())
		if !logical.IsSigned() {
			bits *= 2
		}
		for _, kind := range []types.Kind{types.Byte, types.Short, types.Integer, types.Long} {
			if integerBits(kind) == bits {
				return types.Of(kind)
			}
		}
		return types.DecimalOf(20, 0)
	case schema.NoLogicalType, schema.BSONLogicalType, schema.UUIDLogicalType:
		return types.Of(map[parquet.Type]types.Kind{
			parquet.Types.Boolean: types.Boolean, parquet.Types.Int32: types.Integer, parquet.Types.Int64: types.Long, parquet.Types.Int96: types.Timestamp,
			parquet.Types.Float: types.Float, parquet.Types.Double: types.Double, parquet.Types.ByteArray: types.Binary, parquet.Types.FixedLenByteArray: types.Binary,
		}[leaf.PhysicalType()])
	}
	return unsupportedType(leaf.LogicalType())
}

// rowCount returns statistics that hold nothing else.
func rowCount(rows int64) string { return fmt.Sprintf(`{"numRecords":%d}`, rows) }
