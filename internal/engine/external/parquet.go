package external

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/engine/query"
	"tarn/internal/formats/datafile"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// parquetFile is a file whose footer has been read.
type parquetFile struct {
	*datafile.Footer
	columns types.Type
}

func (t *Table) contentOf(ctx context.Context, f file) *io.SectionReader {
	return storage.TailReaderAt(ctx, t.log.Store(), f.Object)
}

func (t *Table) withParquet(ctx context.Context, f file, use func(parquetFile) error) error {
	return withParquetIn(ctx, datafile.TailOf(t.contentOf(ctx, f)), f, use)
}

func withParquetIn(ctx context.Context, tail datafile.Tail, f file, use func(parquetFile) error) error {
	err := datafile.WithFooter(ctx, tail, func(footer *datafile.Footer) error {
		p := parquetFile{footer, footer.Type()}
		if err := checkFieldsDistinct(p.columns); err != nil {
			return query.ErrReadFile.Sub("NO_HINT").New("cannot read %s: %w", f.Location, err)
		}
		return use(p)
	})
	if errors.Is(err, datafile.ErrDamaged) {
		return query.ErrReadFile.Sub("NO_HINT").New("cannot read %s: %w; replace or move it, or leave it out with the option pathGlobFilter", f.Location, err)
	}
	return query.Unreadable(f.Location, err)
}

func checkFieldsDistinct(t types.Type) error {
	for _, inner := range []*types.Type{t.Key, t.Element} {
		if inner != nil {
			if err := checkFieldsDistinct(*inner); err != nil {
				return err
			}
		}
	}
	for _, f := range t.Fields {
		if err := checkFieldsDistinct(f.Type); err != nil {
			return err
		}
	}
	return checkDistinct(types.Names(t.Fields))
}

// leafAt follows a path through structs.
func (p parquetFile) leafAt(path []string) (leaf int, found bool) {
	node := datafile.Node{Children: p.Columns}
	for _, name := range path {
		i := slices.IndexFunc(node.Children, func(child datafile.Node) bool { return child.Name == name })
		if i < 0 {
			return 0, false
		}
		node = node.Children[i]
	}
	return node.Leaves.Start, node.Kind == ""
}

// inNanoseconds names a column with a timestamp that is finer than Delta's, if there is one.
func (p parquetFile) inNanoseconds() (name string, found bool) {
	for _, column := range p.Columns {
		for leaf := range column.Leaves.All() {
			if stored := p.Describe(leaf); stored != nil {
				if at, ok := stored.LogicalType().(schema.TimestampLogicalType); ok && at.TimeUnit() == schema.TimeUnitNanos {
					return column.Name, true
				}
			}
		}
	}
	return "", false
}

// rowCount returns statistics that hold nothing else.
func rowCount(rows int64) string { return fmt.Sprintf(`{"numRecords":%d}`, rows) }
