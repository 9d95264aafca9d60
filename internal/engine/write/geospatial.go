package write

import (
	"tarn/internal/formats/datafile"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// markGeospatial has the footers of new files name their geospatial types. It comes last, as
// DuckDB would then parse the values, where it has to take them as bytes.
func (l layout) markGeospatial(files []newFile) error {
	stored := types.StructOf(l.stored...)
	if !stored.Holds(types.Type.IsGeospatial) {
		return nil
	}
	for i := range files {
		groups, err := readRowGroups(files[i].Path)
		if err != nil {
			return diskFailure(err)
		}
		for leaf, t := range storedLeaves(stored) {
			if t.IsGeospatial() && datafile.MarkGeospatial(groups.footer, leaf, t) != nil {
				return fault.ErrUnsupported.New("Tarn cannot store the type %s; use the engine that added it", t)
			}
		}
		if err := spliceOver(&files[i].Written, groups); err != nil {
			return diskFailure(err)
		}
	}
	return nil
}
