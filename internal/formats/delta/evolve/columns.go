package evolve

import (
	"regexp"
	"slices"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

const enableMapping = "first run ALTER TABLE ... SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name'), after checking that the table's other engines support column mapping"

// Placement is where a field goes among its siblings. The zero value is last.
type Placement struct {
	First bool
	After string
}

// AddColumn adds a field to the struct at parent, or with no parent a column.
func (d *Draft) AddColumn(parent Path, field types.Field, at Placement) error {
	t, err := d.structAt(parent)
	if err != nil {
		return err
	}
	index := len(t.Fields)
	if at.First {
		index = 0
	} else if at.After != "" {
		if index = t.Index(at.After) + 1; index == 0 {
			return notFound(append(slices.Clone(parent), at.After))
		}
	}
	t.Fields = slices.Insert(t.Fields, index, field)
	return nil
}

// MoveColumn changes the position of a field.
func (d *Draft) MoveColumn(path Path, to Placement) error {
	parent, index, err := d.locate(path)
	if err != nil || strings.EqualFold(to.After, path[len(path)-1]) {
		return err
	}
	field := parent.Fields[index]
	parent.Fields = slices.Delete(parent.Fields, index, index+1)
	return d.AddColumn(path[:len(path)-1], field, to)
}

// RenameColumn changes a field's name. Its files keep their physical name for it.
func (d *Draft) RenameColumn(path Path, to string) error {
	field, err := d.Field(path)
	if err != nil {
		return err
	}
	if d.base.Mapping() == table.NoMapping {
		return ErrRenameNeedsMapping.New("renaming a column needs column mapping; %s", enableMapping)
	}
	*field = field.Renamed(to)
	rename := func(p Path) Path {
		if p.startsWith(path) {
			p[len(path)-1] = to
		}
		return p
	}
	for i, name := range d.partitions {
		d.partitions[i] = rename(Path{name})[0]
	}
	for _, column := range d.clustering {
		rename(column)
	}
	d.editStatsColumns(rename)
	return nil
}

// DropColumn removes a field from the schema. Its values stay in the files.
func (d *Draft) DropColumn(path Path) error {
	parent, index, err := d.locate(path)
	switch {
	case err != nil:
		return err
	case d.base.Mapping() == table.NoMapping:
		return ErrDropNeedsMapping.New("dropping a column needs column mapping; %s", enableMapping)
	case d.isPartition(path):
		return ErrDropPartition.New("the table is partitioned by %s; rewrite it without that column with CREATE OR REPLACE TABLE", path)
	case slices.ContainsFunc(d.clustering, func(p Path) bool { return p.startsWith(path) }):
		return ErrDropClustering.New("the table is clustered by %s; change that first with ALTER TABLE ... CLUSTER BY", path)
	}
	parent.Fields = slices.Delete(parent.Fields, index, index+1)
	d.editStatsColumns(func(p Path) Path {
		if p.startsWith(path) {
			return nil
		}
		return p
	})
	return nil
}

// PartitionBy sets the partition columns of a new definition.
func (d *Draft) PartitionBy(names []string) error {
	d.partitions = nil
	for _, name := range names {
		field, err := d.Field(Path{name})
		switch {
		case err != nil:
			return err
		case d.isPartition(Path{name}):
			return ErrColumnExists.New("%s is given twice in PARTITIONED BY; remove one", name)
		case field.Metadata[delta.IdentityStartKey] != nil:
			return ErrIdentityPartition.New("the identity column %s would give each row a partition of its own; choose another column", name)
		case !isScalar(field.Type):
			return ErrPartitionType.New("a table cannot be partitioned by %s, of the type %s; choose a column of a simple type", name, field.Type)
		}
		d.partitions = append(d.partitions, field.Name)
	}
	return nil
}

func (d *Draft) isPartition(path Path) bool {
	return slices.ContainsFunc(d.partitions, func(name string) bool { return Path{name}.startsWith(path) })
}

func isScalar(t types.Type) bool {
	return !slices.Contains([]types.Kind{types.Struct, types.Array, types.Map, types.Variant}, t.Kind)
}

// statsColumns reads a list such as a, `b.c`.d.
func (d *Draft) statsColumns() []Path {
	var columns []Path
	var path Path
	for _, token := range regexp.MustCompile("(?:`[^`]*`)+|[^`.,\\s]+|,").FindAllString(d.properties[statsColumnsProperty]+",", -1) {
		switch {
		case token[0] == '`':
			path = append(path, strings.ReplaceAll(token[1:len(token)-1], "``", "`"))
		case token != ",":
			path = append(path, token)
		case path != nil:
			columns, path = append(columns, path), nil
		}
	}
	return columns
}

// editStatsColumns replaces each column that has statistics. Nil removes it.
func (d *Draft) editStatsColumns(edit func(Path) Path) {
	if _, set := d.properties[statsColumnsProperty]; !set {
		return
	}
	var names []string
	for _, column := range d.statsColumns() {
		var parts []string
		for _, part := range edit(column) {
			parts = append(parts, "`"+strings.ReplaceAll(part, "`", "``")+"`")
		}
		if parts != nil {
			names = append(names, strings.Join(parts, "."))
		}
	}
	d.properties[statsColumnsProperty] = strings.Join(names, ",")
}
