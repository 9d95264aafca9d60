package datafile

import (
	"strings"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"tarn/internal/ground/types"
)

// MarkGeospatial has a footer say that a binary leaf is of a type such as
// geography(OGC:CRS84, SPHERICAL). Such a leaf has no minimum and no maximum.
func MarkGeospatial(footer *metadata.FileMetaData, leaf int, t types.Type) error {
	for _, group := range footer.RowGroups {
		if stats := group.Columns[leaf].MetaData.Statistics; stats != nil {
			stats.Min, stats.Max, stats.MinValue, stats.MaxValue, stats.IsMinValueExact, stats.IsMaxValueExact = nil, nil, nil, nil, nil, nil
		}
	}
	name, parameters, _ := strings.Cut(strings.TrimSuffix(string(t.Kind), ")"), "(")
	logical := fresh(&footer.FileMetaData.Schema[ElementOf(footer, leaf)].LogicalType)
	if name == "geometry" {
		fresh(&logical.GEOMETRY).Crs = &parameters
		return nil
	}
	system, edges, given := strings.Cut(parameters, ",")
	fresh(&logical.GEOGRAPHY).Crs = &system
	if !given {
		return nil
	}
	return fresh(&logical.GEOGRAPHY.Algorithm).UnmarshalText([]byte(strings.ToUpper(strings.TrimSpace(edges))))
}

// ElementOf returns the position of a leaf in a footer's schema.
func ElementOf(footer *metadata.FileMetaData, leaf int) int {
	for position, element := range footer.FileMetaData.Schema {
		if element.GetNumChildren() > 0 {
			continue
		}
		if leaf == 0 {
			return position
		}
		leaf--
	}
	return -1
}
