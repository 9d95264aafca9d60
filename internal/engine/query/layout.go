package query

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/datafile"
	"tarn/internal/formats/table"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/types"
)

// layout is a Parquet schema and a calendar that some files share.
type layout struct {
	files    []part
	mapping  table.MappingMode
	columns  []datafile.Node
	calendar datafile.Calendar
	// legacy has the type of each leaf that is in the legacy calendar.
	legacy map[int]types.Type
	// int96 has the leaves that are of that type.
	int96 map[int]bool
}

// sourcesByLayout reads the files' footers, and reshapes each layout on its own.
func (sc *scan) sourcesByLayout(ctx context.Context, files []part, outputs []output) ([]source, error) {
	layouts, err := sc.readLayouts(ctx, files)
	if err != nil {
		return nil, err
	}
	sources := make([]source, len(layouts))
	for i, l := range layouts {
		if l.mapping == table.MapByID && !slices.ContainsFunc(l.columns, func(c datafile.Node) bool { return c.ID != nil }) {
			return nil, ErrReadFile.Sub("NO_HINT").New("the table maps columns by id, and %s has no field ids; rewrite the file with the engine that added it", l.files[0].Location)
		}
		// The aliases also uncover file_index, should a column have that name.
		alias := func(i int, _ datafile.Node) string { return "stored" + strconv.Itoa(i) }
		sources[i] = source{files: l.files, alias: " file(" + ducksql.List(l.columns, alias) + ")", stored: map[string]string{}}
		for _, o := range outputs {
			if j := l.find(l.columns, o.field); j >= 0 {
				sources[i].stored[o.name] = l.reshape(alias(j, l.columns[j]), l.columns[j], o.field.Type)
			}
		}
	}
	return sources, nil
}

// readLayouts returns them in the order of their first files.
func (sc *scan) readLayouts(ctx context.Context, files []part) (layouts []*layout, err error) {
	type signature struct {
		schema   [sha256.Size]byte
		calendar datafile.Calendar
	}
	var mu sync.Mutex
	known, ofFile := map[signature]*layout{}, make([]*layout, len(files))
	err = parallel.For(ctx, runtime.GOMAXPROCS(0), len(files), func(ctx context.Context, i int) error {
		err := datafile.WithFooterAt(ctx, files[i].path, func(footer *datafile.Footer) error {
			schema, err := footer.EncodeSchema(ctx)
			key := signature{sha256.Sum256(schema), footer.Calendar()}
			mu.Lock()
			defer mu.Unlock()
			if known[key] == nil {
				known[key] = newLayout(footer, sc.Table.Mapping)
			}
			ofFile[i] = known[key]
			return err
		})
		return readFailure(sc.statement.Open(sc.Table, *files[i].File), err)
	})
	if err != nil {
		return nil, err
	}
	for i, l := range ofFile {
		if l.files = append(l.files, files[i]); len(l.files) == 1 {
			layouts = append(layouts, l)
		}
	}
	return layouts, nil
}

func newLayout(footer *datafile.Footer, mapping table.MappingMode) *layout {
	l := &layout{mapping: mapping, columns: footer.Columns, calendar: footer.Calendar(), legacy: map[int]types.Type{}, int96: map[int]bool{}}
	for leaf := range footer.Leaves {
		l.int96[leaf] = footer.IsINT96(leaf)
		if l.calendar != (datafile.Calendar{}) && footer.IsLegacy(leaf) {
			l.legacy[leaf] = footer.LeafType(leaf)
		}
	}
	return l
}

func (l *layout) find(among []datafile.Node, f types.Field) int {
	return findField(among, f, l.mapping)
}

// findField returns the position of a field among those of a file or of one of its structs, or -1.
func findField(among []datafile.Node, f types.Field, mapping table.MappingMode) int {
	if id, ok := f.Metadata.Int(types.ColumnIDKey); ok && mapping == table.MapByID {
		return slices.IndexFunc(among, func(stored datafile.Node) bool { return stored.ID != nil && int64(*stored.ID) == id })
	}
	name := mapping.PhysicalName(f)
	if i := slices.IndexFunc(among, func(stored datafile.Node) bool { return stored.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(among, func(stored datafile.Node) bool { return strings.EqualFold(stored.Name, name) })
}

// variantsIn returns the routes from a node to where its type in the table has variants.
func variantsIn(stored datafile.Node, declared types.Type, mapping table.MappingMode) (routes []datafile.Route) {
	enter := func(child int, declared types.Type) {
		for _, route := range variantsIn(stored.Children[child], declared, mapping) {
			routes = append(routes, append(datafile.Route{child}, route...))
		}
	}
	switch {
	case declared.Kind == types.Variant:
		return []datafile.Route{{}}
	case declared.Kind != stored.Kind:
		return nil
	case declared.Kind == types.Array:
		enter(0, *declared.Element)
	case declared.Kind == types.Map:
		enter(0, *declared.Key)
		enter(1, *declared.Element)
	}
	for _, f := range declared.Fields {
		if child := findField(stored.Children, f, mapping); child >= 0 {
			enter(child, f.Type)
		}
	}
	return routes
}

// fits reports whether a cast is all that it takes to get from one type to the other.
func (l *layout) fits(from datafile.Node, to types.Type) bool {
	switch to.Kind {
	case types.Struct:
		for i, f := range to.Fields {
			if l.find(from.Children, f) != i || from.Children[i].Name != f.Name || !l.fits(from.Children[i], f.Type) {
				return false
			}
		}
		return from.Kind == to.Kind && len(from.Children) == len(to.Fields)
	case types.Array:
		return from.Kind == to.Kind && l.fits(from.Children[0], *to.Element)
	case types.Map:
		return from.Kind == to.Kind && l.fits(from.Children[0], *to.Key) && l.fits(from.Children[1], *to.Element)
	case types.Variant:
		return false
	}
	return from.Kind == "" && !l.isOdd(from)
}

// reshape converts a stored value to a type of the table.
func (l *layout) reshape(value string, from datafile.Node, to types.Type) string {
	variantValue, variantMetadata := l.find(from.Children, types.Field{Name: "value"}), l.find(from.Children, types.Field{Name: "metadata"})
	switch {
	case l.fits(from, to):
		return ducksql.Cast(value, to)
	case to.Kind == types.Variant && len(from.Children) == 2 && variantValue >= 0 && variantMetadata >= 0:
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN coalesce(variant_bytes_to_variant(%s || %[1]s), %[3]s) END",
			ducksql.Member(value, variantValue), ducksql.Member(value, variantMetadata), ducksql.VariantNullValue)
	case from.Kind == "" && l.isOdd(from):
		return l.correctTime(value, from, to)
	case from.Kind != to.Kind:
		return ducksql.Cast(ducksql.Raise(ErrReadFile.Sub("PARQUET_COLUMN_DATA_TYPE_MISMATCH"),
			ducksql.String(fmt.Sprintf("%s does not hold the type %s that the table gives a column; rewrite the file with the engine that added it", l.files[0].Location, to))), to)
	case to.Kind == types.Array:
		return ducksql.EachElement(value, func(element string) string { return l.reshape(element, from.Children[0], *to.Element) })
	case to.Kind == types.Map:
		return ducksql.EachEntry(value, func(key, value string) (string, string) {
			return l.reshape(key, from.Children[0], *to.Key), l.reshape(value, from.Children[1], *to.Element)
		})
	}
	return ducksql.StructFrom(value, to.Fields, func(_ int, f types.Field) string {
		if i := l.find(from.Children, f); i >= 0 {
			return l.reshape(ducksql.Member(value, i), from.Children[i], f.Type)
		}
		return ducksql.Literal(nil, f.Type)
	})
}
