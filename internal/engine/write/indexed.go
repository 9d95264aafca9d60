package write

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

const (
	indexedCountProperty = "delta.dataSkippingNumIndexedCols"
	indexedNamesProperty = "delta.dataSkippingStatsColumns"
	defaultIndexedCount  = 32
)

// indexedColumn is a leaf that statistics are kept for.
type indexedColumn struct {
	logical, physical []string
	typ               types.Type
	// value is the leaf in a row of RowAlias, under the column at a position.
	value  string
	column int
}

func indexedColumns(table *delta.Snapshot) []indexedColumn {
	var leaves []indexedColumn
	var visit func(parent indexedColumn, f types.Field, value string)
	visit = func(parent indexedColumn, f types.Field, value string) {
		column := indexedColumn{
			logical:  append(slices.Clip(parent.logical), f.Name),
			physical: append(slices.Clip(parent.physical), table.Mapping().PhysicalName(f)),
			typ:      f.Type, value: value, column: parent.column,
		}
		if f.Type.Kind != types.Struct {
			leaves = append(leaves, column)
		}
		for i, inner := range f.Type.Fields {
			visit(column, inner, ducksql.Member(value, i))
		}
	}
	for i, f := range table.Schema.Fields {
		if !table.Metadata.IsPartition(f) {
			visit(indexedColumn{column: i}, f, RowAlias+"."+ducksql.Column(i))
		}
	}

	// Clustering columns must have statistics, whichever they are.
	if table.Protocol.Has(delta.Clustering) {
		return leaves
	}
	if names, ok := table.Metadata.Configuration[indexedNamesProperty]; ok {
		paths := parsePaths(names)
		return slices.DeleteFunc(leaves, func(leaf indexedColumn) bool {
			return !slices.ContainsFunc(paths, func(path []string) bool {
				return slices.EqualFunc(path, leaf.logical[:min(len(path), len(leaf.logical))], strings.EqualFold)
			})
		})
	}
	count, err := strconv.Atoi(strings.TrimSpace(table.Metadata.Configuration[indexedCountProperty]))
	if err != nil {
		count = defaultIndexedCount
	}
	if count < 0 {
		return leaves
	}
	return leaves[:min(count, len(leaves))]
}

// parsePaths reads a list of columns such as a, b.`c d`.
func parsePaths(list string) (paths [][]string) {
	var path []string
	for _, part := range regexp.MustCompile("(?:`((?:[^`]|``)*)`|([^`.,\\s]+))\\s*(\\.?)").FindAllStringSubmatch(list, -1) {
		path = append(path, strings.ReplaceAll(part[1], "``", "`")+part[2])
		if part[3] == "" {
			paths, path = append(paths, path), nil
		}
	}
	return paths
}

// key is the column's name in query.Written, and also an expression for it.
func (c indexedColumn) key() string {
	quoted := slice.Map(c.physical, ducksql.Ident)
	return strings.Join(quoted, ".")
}

// isOrdered reports whether Delta keeps a minimum and a maximum for the column's type.
func (c indexedColumn) isOrdered() bool {
	return c.typ.Physical().Kind != types.Binary && !c.typ.IsInterval()
}
