package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/core/tables"
	"tarn/internal/engine/external"
	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/table"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

// filesEntry describes a table of plain files.
func filesEntry(format string, at storage.Location) metastore.Table {
	return metastore.Table{Type: metastore.External, Format: metastore.Format(strings.ToUpper(format)), Location: metastore.Place{Location: at}}
}

func isFilesPath(name syntax.Name) bool {
	format, _, isPath := pathOf(name)
	return isPath && format != "delta"
}

// filesAt opens the files that a name such as csv.`/dir` stands for.
func filesAt(ctx context.Context, reader *lake.Caller, name syntax.Name) (metastore.Table, *external.Table, error) {
	format, path, _ := pathOf(name)
	entry := filesEntry(format, storage.Location{})
	files, err := openPath(ctx, reader, path, &entry, external.Selection{})
	if err != nil {
		return entry, nil, err
	}
	err = files.Define(ctx)
	entry.Definition = files.Definition
	return entry, files, err
}

func (r *resolver) pathRelation(ctx context.Context, reader *lake.Caller, name syntax.Name, asOf *bind.AsOf) (*bind.Relation, error) {
	if err := refuseTimeTravel(name, asOf); err != nil {
		return nil, err
	}
	_, files, err := filesAt(ctx, reader, name)
	if err != nil {
		return nil, err
	}
	return r.relationOf(files, name.Parts), nil
}

func (r *resolver) filesRelation(ctx context.Context, reader *lake.Caller, name syntax.Name, entry metastore.Table, asOf *bind.AsOf) (*bind.Relation, error) {
	files, err := reader.Tables.Files(ctx, entry)
	if err != nil {
		return nil, err
	}
	return r.relationOf(files, nameParts(entry)), refuseTimeTravel(name, asOf)
}

func (r *resolver) relationOf(files *external.Table, name []string) *bind.Relation {
	scan := func(ctx context.Context, columns []int, filter table.Predicate) (string, error) {
		return files.Scan(ctx, r.x.work, columns, filter)
	}
	head := func(ctx context.Context, columns []int, rows int64) (string, error) {
		return files.Head(ctx, r.x.work, columns, rows)
	}
	relation := &bind.Relation{Name: name, Schema: types.StructOf(files.Columns...), Scan: scan, Head: head}
	if relation.Schema.Index(external.Metadata.Name) < 0 {
		relation.Schema, relation.Hidden = types.StructOf(append(slices.Clone(files.Columns), external.Metadata)...), 1
	}
	return relation
}

func (x *execution) inspectPath(ctx context.Context, name syntax.Name) (inspection, error) {
	entry, _, err := filesAt(ctx, x.caller, name)
	if err != nil {
		return inspection{}, err
	}
	return x.inspectEntry(ctx, entry)
}

// createFiles registers files that are there, or that other engines will write.
func (x *execution) createFiles(ctx context.Context, s *syntax.CreateTable) error {
	hasRule := func(c syntax.ColumnDef) bool { return c.Default != nil || c.Generated != nil || c.Identity != nil }
	switch _, _, isPath := pathOf(s.Name); {
	case s.Query != nil || s.Clone != nil || s.Like != nil:
		return unsupportedBut(s, "filling a table USING "+s.Format, "Tarn writes only Delta, so leave out USING")
	case s.Replace:
		return unsupportedBut(s, "replacing a table USING "+s.Format, "rename the old table, or give the new one another name")
	case isPath:
		return unsupportedBut(s, "a path as the name of a table USING "+s.Format, "give it a name and a LOCATION")
	case s.ClusterBy != nil || len(s.Constraints) > 0 || slices.ContainsFunc(s.Columns, hasRule):
		return unsupportedBut(s, "clustering, a constraint, a default or a generated column in a table USING "+s.Format, "Tarn does not write such files and could not enforce it, so load them into a Delta table that has it")
	}
	location, options := s.Location, map[string]string{}
	for _, option := range s.Options {
		if strings.EqualFold(option.Key, "path") && location == "" {
			location = option.Value
		} else {
			options[option.Key] = option.Value
		}
	}
	name, err := tableName(s.Name, x.namespace)
	if err != nil {
		return err
	}
	at, err := parseStorage(location)
	if err != nil {
		return err
	}
	entry := filesEntry(s.Format, at)
	columns := slice.Map(s.Columns, func(c syntax.ColumnDef) types.Field { return c.Field })
	entry.Comment = s.Comment
	entry.Definition = metastore.Definition{Columns: columns, PartitionColumns: s.PartitionedBy, Options: options, Properties: propertyMap(s.Properties)}
	return ignoring(s.IfNotExists, x.caller.Tables.DefineFiles(ctx, name, entry), metastore.ErrTableExists)
}

func (x *execution) convertToDelta(ctx context.Context, s *syntax.ConvertToDelta) (err error) {
	var ref access.Ref
	switch format, path, isPath := pathOf(s.Table); {
	case !isPath:
		ref, err = x.ref(s.Table)
	case format == "parquet" || format == "delta":
		ref.Path, err = parseStorage(path)
	default:
		err = external.ErrNotParquet.New("only Parquet can be converted in place; copy %s into a Delta table with CREATE TABLE ... AS SELECT", s.Table)
	}
	if err != nil {
		return err
	}
	return x.caller.Tables.ConvertToDelta(ctx, ref, external.Conversion{PartitionedBy: s.PartitionedBy, NoStatistics: s.NoStatistics})
}

// repair has no partitions to record, as every query lists them. It checks that
// they can be read.
func (x *execution) repair(ctx context.Context, s *syntax.Repair) error {
	ref, err := x.ref(s.Table)
	if err != nil {
		return err
	}
	if s.SyncMetadata {
		if err := x.caller.Tables.AcceptLog(ctx, ref); err != nil {
			return err
		}
		table, err := x.caller.Tables.ReadLog(ctx, ref, tables.AsOf{})
		if err != nil {
			return err
		}
		return x.caller.Catalog.AlterEntry(ctx, ref, catalog.Change{Comment: OrNull(table.Snapshot.Metadata.Description)})
	}
	entry, err := x.caller.Catalog.Entry(ctx, ref)
	if err != nil {
		return err
	}
	if entry.Format == metastore.Delta {
		return access.ErrWrongObject.New("%s is a Delta table, whose log holds its partitions; leave the statement out, or use SYNC METADATA", s.Table)
	}
	_, err = x.listPartitions(ctx, entry, s.Table, nil)
	return err
}

// listPartitions lists the directories of a table that is not Delta.
func (x *execution) listPartitions(ctx context.Context, entry metastore.Table, name syntax.Name, given []syntax.Assignment) (Result, error) {
	d := entry.Definition
	if len(d.PartitionColumns) == 0 {
		return Result{}, errNotPartitioned.New("%s is not a partitioned table; DESCRIBE TABLE shows its layout", name)
	}
	b, columns := x.binder(ctx), d.Columns[len(d.Columns)-len(d.PartitionColumns):]
	where, err := overRows(b, columns).Condition(partitionCondition(given))
	if err != nil {
		return Result{}, err
	}
	files, err := x.caller.Tables.Files(ctx, entry)
	if err != nil {
		return Result{}, err
	}
	rows, err := files.Partitions(ctx)
	if err != nil {
		return Result{}, err
	}
	directory := types.Field{Name: "partition", Type: types.Of(types.String)}
	filter, err := b.Finish(where.SQL)
	from := query.Values(types.StructOf(append(slices.Clone(columns), directory)...), rows)
	return x.stream(ctx, fmt.Sprintf("SELECT %s FROM (%s) %s WHERE %s ORDER BY 1", ducksql.Column(len(columns)), from, rowAlias, filter), []types.Field{directory}), err
}
