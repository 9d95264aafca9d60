package evolve

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

func (d *Draft) mapping() table.MappingMode {
	if d.isDormant(delta.ColumnMapping) && !d.protocol.Has(delta.ColumnMapping) {
		return d.filesMapping
	}
	return d.askedMapping()
}

func (d *Draft) askedMapping() table.MappingMode {
	mode := table.MappingMode(strings.ToLower(d.properties[delta.ColumnMappingProperty]))
	if mode == table.MapByName || mode == table.MapByID {
		return mode
	}
	return table.NoMapping
}

// assignColumnIDs maps each field that is not yet mapped. When mapping is turned
// on, physical names are those that the existing files use.
func (d *Draft) assignColumnIDs() {
	if d.mapping() == table.NoMapping {
		return
	}
	last, _ := strconv.ParseInt(d.properties[maxColumnIDProperty], 10, 64)
	for _, f := range allFields(d.Schema) {
		id, _ := f.Metadata.Int(types.ColumnIDKey)
		last = max(last, id)
	}
	upgrading := d.filesMapping == table.NoMapping
	d.Schema = rebuild(d.Schema, func(f *types.Field) {
		if _, mapped := f.Metadata.Int(types.ColumnIDKey); !mapped {
			last++
			Annotate(f, types.ColumnIDKey, last)
			Annotate(f, types.PhysicalNameKey, d.physicalName(last))
		}
		if upgrading {
			Annotate(f, types.PhysicalNameKey, f.Name)
		}
		if d.state().IcebergCompat() >= 2 {
			last = assignNestedIDs(f, last)
		}
	})
	d.properties[maxColumnIDProperty] = strconv.FormatInt(last, 10)
}

func (d *Draft) physicalName(id int64) string {
	if d.state().Enforces(delta.IcebergWriterCompat) {
		return "col-" + strconv.FormatInt(id, 10)
	}
	return "col-" + uuid.NewString()
}

// assignNestedIDs numbers the elements, keys and values of a field that have no id, and
// returns the last id that is then in use.
func assignNestedIDs(f *types.Field, last int64) int64 {
	ids := map[string]int64{}
	// A new field has none.
	_ = json.Unmarshal(f.Metadata[types.NestedIDsKey], &ids)
	known := len(ids)
	for _, path := range types.NestedPaths(f.Metadata.Text(types.PhysicalNameKey), f.Type) {
		if ids[path] == 0 {
			last++
			ids[path] = last
		}
	}
	if len(ids) > known {
		Annotate(f, types.NestedIDsKey, ids)
	}
	return last
}
