package external

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// noColumns says why the files gave no columns.
func (t *Table) noColumns() error {
	switch root := t.log.Root(); {
	case len(t.files) > 0:
		return ErrNoSchema.New("the files in %s hold no columns; list the columns in CREATE TABLE", root)
	case t.Pattern != "":
		return storage.ErrNotFound.New("no file in %s matches %s; check the path", root, t.Pattern)
	case strings.ContainsAny(root.Key, "*?[{"):
		return fault.ErrUnsupported.New("a wildcard in the LOCATION %s is not supported; name the directory, and pick files with the option pathGlobFilter", root)
	case t.passedOver:
		return ErrNoSchema.New("every file in %s is empty, hidden or left out by pathGlobFilter; check the path, or list the columns in CREATE TABLE", root)
	default:
		return storage.ErrNotFound.New("%s does not exist, or is empty; check the path, or list the columns in CREATE TABLE", root)
	}
}

// Define completes the table's definition from its files: its partition columns if
// it names none, and its other columns if it has none.
func (t *Table) Define(ctx context.Context) error {
	if err := t.list(ctx); err != nil {
		return err
	}
	if len(t.PartitionColumns) == 0 && len(t.files) > 0 {
		t.PartitionColumns = slices.Clone(t.files[0].names)
	}
	partitions, err := t.definePartitions()
	if err != nil {
		return err
	}
	isPartition := func(f types.Field) bool { return isAmong(t.PartitionColumns, f.Name) }
	columns := slices.DeleteFunc(slices.Clone(t.Columns), isPartition)
	if len(columns) == 0 {
		t.inferred = true
		if columns, err = t.inferColumns(ctx); err != nil {
			return err
		}
	}
	if columns = slices.DeleteFunc(columns, isPartition); len(columns) == 0 {
		return t.noColumns()
	}
	if rescue := t.options.rescue; rescue != "" {
		// It is the last of the columns that come from the files.
		columns = slices.DeleteFunc(columns, func(f types.Field) bool { return !t.inferred && strings.EqualFold(f.Name, rescue) })
		columns = append(columns, column(rescue, types.Of(types.String)))
	}
	t.Columns, t.PartitionColumns = append(columns, partitions...), types.Names(partitions)
	if err := checkDistinct(types.Names(t.Columns)); err != nil {
		return evolve.ErrColumnExists.New("among the table's columns, %w", err)
	}
	if err := CheckColumns(t.format, t.Definition); err != nil {
		return err
	}
	for _, f := range t.files {
		if err := f.place(partitions); err != nil {
			return err
		}
	}
	return nil
}

// isReadable reports whether Tarn reads a type from files, which may be in Parquet or not.
func isReadable(t types.Type, inParquet bool) bool {
	switch t.Kind {
	case types.Struct:
		return len(t.Fields) > 0 && !slices.ContainsFunc(t.Fields, func(f types.Field) bool { return !isReadable(f.Type, inParquet) })
	case types.Array, types.Map:
		return isReadable(*t.Element, inParquet) && (t.Key == nil || isReadable(*t.Key, inParquet))
	case types.Boolean, types.Float, types.Double, types.Decimal, types.String, types.Binary, types.Date, types.Timestamp, types.TimestampNTZ:
		return true
	}
	return integerBits(t.Kind) > 0 || inParquet && (t.IsInterval() || t.Kind == types.Variant)
}

// definePartitions returns the partition columns, with types from the names of
// directories where none is declared.
func (t *Table) definePartitions() (partitions []types.Field, err error) {
	for _, f := range t.files {
		if err := f.checkPartition(t.PartitionColumns); err != nil {
			return nil, err
		}
	}
	for i, name := range t.PartitionColumns {
		if j := types.StructOf(t.Columns...).Index(name); j >= 0 {
			partitions = append(partitions, t.Columns[j])
			continue
		}
		found := types.Of(types.Void)
		for _, f := range t.files {
			if f.texts[i] != "" {
				found = spelling{}.widen(found, f.texts[i])
			}
		}
		if found.Kind == types.Boolean || found.Kind == types.Void {
			found = types.Of(types.String)
		}
		partitions = append(partitions, column(name, found))
	}
	return partitions, nil
}

// inferColumns merges the columns of all files.
func (t *Table) inferColumns(ctx context.Context) ([]types.Field, error) {
	primitive, files := orWider, t.files
	if t.format == CSV || t.format == JSON {
		primitive = orString
	}
	if t.format == CSV && t.options.header && !isAmong(slices.Collect(maps.Keys(t.Options)), enforceSchemaOption) {
		// Columns that were named by one header are held to all.
		t.Options = maps.Collect(maps.All(t.Options))
		t.Options[enforceSchemaOption], t.options.ignoreHeader = "false", false
	}
	found := make([]types.Type, len(files))
	err := eachFile(ctx, files, func(ctx context.Context, i int, f file) error {
		if t.format == Parquet {
			return t.withParquet(ctx, f, func(p parquetFile) error {
				found[i] = p.columns
				return nil
			})
		}
		return t.withInput(ctx, f, func(in *input) (err error) {
			found[i], err = t.rowFormat().infer(in)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	merged, err := mergeFiles(files, found, primitive)
	return settle(merged, t.format == JSON).Fields, err
}

func mergeFiles(files []file, columns []types.Type, primitive merger) (merged types.Type, err error) {
	merged = types.StructOf()
	for i, f := range files {
		if merged, err = merge(merged, columns[i], primitive); err != nil {
			return merged, ErrMerge.New("%s and the files before it have different types for the column %w; rewrite them with one type", f.Location, err)
		}
	}
	return merged, nil
}
