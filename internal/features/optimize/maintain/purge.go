package maintain

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/engine/query"
	"tarn/internal/formats/datafile"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

const parallelFooters = 32

// holdsDeadData returns a test of whether one of the files still holds deleted rows
// or dropped columns. Only a table that maps its columns can drop any.
func holdsDeadData(ctx context.Context, snapshot *delta.Snapshot, files []delta.ScanFile) (func(delta.ScanFile) bool, error) {
	dead := make([]bool, len(files))
	err := parallel.For(ctx, parallelFooters, len(files), func(ctx context.Context, i int) (err error) {
		dead[i] = files[i].DeletionVector != nil
		if !dead[i] && snapshot.Mapping() != table.NoMapping {
			dead[i], err = hasDroppedColumn(ctx, snapshot, files[i])
		}
		return err
	})
	byNumber := map[int]bool{}
	for i, f := range files {
		byNumber[f.Number] = dead[i]
	}
	return func(f delta.ScanFile) bool { return byNumber[f.Number] }, err
}

func hasDroppedColumn(ctx context.Context, table *delta.Snapshot, f delta.ScanFile) (found bool, err error) {
	at, err := delta.Resolve(table.Log.Root(), f.Path)
	if err != nil {
		return false, err
	}
	object, err := table.Log.Store().Stat(ctx, at)
	if err != nil {
		return false, err
	}
	properties := table.Metadata.Configuration
	hidden := []string{properties[delta.RowIDColumnProperty], properties[delta.RowVersionColumnProperty]}
	err = datafile.WithFooter(ctx, datafile.TailOf(storage.ReaderAt(ctx, table.Log.Store(), object)), func(footer *datafile.Footer) error {
		columns := slices.DeleteFunc(footer.Columns, func(column datafile.Node) bool { return slices.Contains(hidden, column.Name) })
		found = holdsDropped(table.Mapping(), table.Schema, datafile.Node{Children: columns})
		return nil
	})
	return found, query.Unreadable(at, err)
}

// holdsDropped reports whether something in a file has a field that its type in the table lacks.
func holdsDropped(mapping table.MappingMode, t types.Type, stored datafile.Node) bool {
	if t.Kind == types.Struct {
		return slices.ContainsFunc(stored.Children, func(child datafile.Node) bool {
			i := slices.IndexFunc(t.Fields, func(f types.Field) bool { return strings.EqualFold(mapping.PhysicalName(f), child.Name) })
			return i < 0 || holdsDropped(mapping, t.Fields[i].Type, child)
		})
	}
	switch {
	case t.Kind != stored.Kind:
		return false
	case t.Kind == types.Map:
		return holdsDropped(mapping, *t.Key, stored.Children[0]) || holdsDropped(mapping, *t.Element, stored.Children[1])
	}
	return holdsDropped(mapping, *t.Element, stored.Children[0])
}
