package evolve

import (
	"slices"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

// unmappedCharacters cannot be in the name of a Parquet column that Spark reads.
const unmappedCharacters = " ,;{}()\n\t="

var storableKinds = []types.Kind{
	types.Boolean, types.Byte, types.Short, types.Integer, types.Long, types.Float, types.Double, types.Decimal,
	types.String, types.Binary, types.Date, types.Timestamp, types.TimestampNTZ, types.Variant,
	types.Struct, types.Array, types.Map,
}

func (d *Draft) validate() error {
	// A table may start with no columns, and take those of its first load.
	if len(d.Schema.Fields)+len(d.partitions)+len(d.base.Schema.Fields) == 0 {
		return nil
	}
	if len(d.Schema.Fields) <= len(d.partitions) {
		return ErrNoDataColumns.New("a table needs a column that it is not partitioned by; give it one")
	}
	if was, now := d.filesMapping, d.mapping(); was != "" && was != now && (was != table.NoMapping || now != table.MapByName) {
		return ErrMappingChange.New("column mapping cannot change from %s to %s in place; rewrite the table with CREATE OR REPLACE TABLE ... AS SELECT", was, now)
	}
	for _, reserved := range []string{"_change_type", "_commit_version", "_commit_timestamp"} {
		if d.enabled(delta.ChangeDataFeedProperty) && d.Schema.Index(reserved) >= 0 {
			return ErrChangeFeedColumns.New("the change data feed has a column %s of its own; give the table's column another name", reserved)
		}
	}
	inherited := map[string]string{}
	for _, f := range allFields(d.inherited) {
		inherited[f.Name] = f.Type.String()
	}
	for _, t := range nestedTypes(d.Schema) {
		if t.Kind == types.Struct && len(t.Fields) == 0 {
			return ErrNoDataColumns.New("a struct needs at least one field; drop the whole struct")
		}
		seen := map[string]bool{}
		for _, f := range t.Fields {
			if seen[strings.ToLower(f.Name)] {
				return ErrColumnExists.New("the column %s already exists; choose another name", f.Name)
			}
			seen[strings.ToLower(f.Name)] = true
			if err := d.validateField(f, inherited); err != nil {
				return err
			}
		}
	}
	return d.checkCopy()
}

func (d *Draft) validateField(f types.Field, inherited map[string]string) error {
	if _, ok := f.Metadata[DefaultKey]; ok && !d.protocol.Has(delta.ColumnDefaults) {
		return ErrDefaultsNotEnabled.New("a DEFAULT for %s needs a table feature that some engines cannot write; to allow it, set the property 'delta.feature.allowColumnDefaults' to 'supported'", f.Name)
	}
	oldType, old := inherited[f.Name]
	if !old && (f.Name == "" || d.mapping() == table.NoMapping && strings.ContainsAny(f.Name, unmappedCharacters)) {
		return ErrColumnName.New("the column name %q is empty or has one of %q; give it an alias or another name, or set the property '%s' to 'name'", f.Name, unmappedCharacters, delta.ColumnMappingProperty)
	}
	unstorable := func(t types.Type) bool {
		return !slices.Contains(storableKinds, t.Kind) && (!t.IsInterval() || !d.allowsIntervals) && (!t.IsGeospatial() || !d.protocol.Has(delta.Geospatial))
	}
	if slices.ContainsFunc(nestedTypes(f.Type), unstorable) && oldType != f.Type.String() {
		return ErrColumnType.New("a Delta table cannot hold %s, of the type %s; cast it to another type", f.Name, f.Type)
	}
	return nil
}
