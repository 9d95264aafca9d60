package evolve

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// ErrIcebergCompat reports a definition that breaks a rule by which a table stays one that Iceberg
// can describe. Spark would refuse to write to it.
var ErrIcebergCompat = fault.Class{Name: "DELTA_ICEBERG_COMPAT_VIOLATION", State: "KD00E"}

// icebergFeatures each have rules that a property puts in force.
var icebergFeatures = []delta.Feature{delta.IcebergCompatV1, delta.IcebergCompatV2, delta.IcebergCompatV3, delta.IcebergWriterCompat}

func (d *Draft) state() delta.State {
	return delta.State{Protocol: d.protocol, Metadata: delta.Metadata{Configuration: d.properties}}
}

// checkIcebergRules needs the draft's protocol and column ids to be complete.
func (d *Draft) checkIcebergRules() error {
	for _, feature := range icebergFeatures {
		if !d.state().Enforces(feature) {
			continue
		}
		breach := d.compatBreach
		if feature == delta.IcebergWriterCompat {
			breach = d.writerCompatBreach
		}
		if what := breach(feature); what != "" {
			return ErrIcebergCompat.New("a table with %s cannot have %s; do without that or, if no Iceberg client needs the table's own metadata, set %s to false", feature, what, feature.EnablingProperty())
		}
	}
	return nil
}

// compatBreach names what breaks the rules of icebergCompatV1, V2 or V3, if anything does.
func (d *Draft) compatBreach(feature delta.Feature) string {
	hasVectors := d.enabled(delta.DeletionVectorsProperty) || d.protocol.Has(delta.DeletionVectors) && !d.base.Protocol.Has(delta.DeletionVectors)
	wasPartitioned := d.base.Version >= 0 && len(d.base.Metadata.PartitionColumns) > 0
	switch {
	case d.mapping() == table.NoMapping:
		return "unmapped columns (see " + delta.ColumnMappingProperty + ")"
	case feature != delta.IcebergCompatV3 && hasVectors:
		return "deletion vectors"
	case feature == delta.IcebergCompatV3 && !d.tracksRows():
		return "untracked rows (see " + delta.RowTrackingProperty + ")"
	case !d.keepsFiles && wasPartitioned && !slices.EqualFunc(d.partitions, d.base.Metadata.PartitionColumns, strings.EqualFold):
		return "other partition columns than before"
	}
	for _, f := range allFields(d.Schema) {
		if f.Type.Holds(func(t types.Type) bool { return !icebergHolds(t, feature) }) {
			return fmt.Sprintf("%s, of the type %s", f.Name, f.Type)
		}
		if change, found := beyondIceberg(f); found {
			return fmt.Sprintf("%s widened from %s to %s", f.Name, change.From, change.To)
		}
		if text := f.Metadata.Text(DefaultKey); feature == delta.IcebergCompatV3 && text != "" && !literalText().MatchString(text) {
			return fmt.Sprintf("a DEFAULT for %s that is not a literal", f.Name)
		}
	}
	return ""
}

var literalText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?is)\s*(null|true|false|[-+]?[\d.]+(e[-+]?\d+)?[a-z]{0,2}|([a-z_]+\s*)?('([^'\\]|\\.|'')*'|"([^"\\]|\\.)*"))\s*$`)
})

func icebergHolds(t types.Type, feature delta.Feature) bool {
	switch {
	case t.Kind == types.Array, t.Kind == types.Map:
		return feature != delta.IcebergCompatV1
	case t.Kind == types.Variant, t.IsGeospatial():
		return feature == delta.IcebergCompatV3
	}
	return slices.Contains(storableKinds, t.Kind)
}

// beyondIceberg finds a change of a field's type that is not among Iceberg's promotions.
func beyondIceberg(f types.Field) (typeChange, bool) {
	var changes []typeChange
	// Most fields have none.
	_ = json.Unmarshal(f.Metadata[typeChangesKey], &changes)
	for _, change := range changes {
		switch from, to := change.From, change.To; to.Kind {
		case types.Short, types.Integer, types.Long:
		case types.Double:
			if from.Kind != types.Float {
				return change, true
			}
		default:
			if from.Kind != types.Decimal || from.Scale != to.Scale {
				return change, true
			}
		}
	}
	return typeChange{}, false
}

// besideIcebergWriters are the features that such a table may use.
var besideIcebergWriters = []delta.Feature{
	delta.AppendOnly, delta.ColumnMapping, delta.IcebergWriterCompat, delta.IcebergCompatV2, delta.Domains, delta.VacuumProtocolCheck,
	delta.V2Checkpoint, delta.InCommitTimestamps, delta.Clustering, delta.TimestampNTZ, delta.TypeWidening,
}

// writerCompatBreach names what breaks the further rules for a table that Iceberg clients write too.
func (d *Draft) writerCompatBreach(delta.Feature) string {
	inUse := map[delta.Feature]bool{
		delta.Invariants:       slices.ContainsFunc(allFields(d.Schema), func(f types.Field) bool { return f.Metadata[invariantsKey] != nil }),
		delta.RowTracking:      d.enabled(delta.RowTrackingProperty),
		delta.ChangeDataFeed:   d.enabled(delta.ChangeDataFeedProperty),
		delta.CheckConstraints: len(Checks(d.properties)) > 0,
		delta.IdentityColumns:  slices.Contains(d.neededFeatures(), delta.IdentityColumns),
		delta.GeneratedColumns: slices.Contains(d.neededFeatures(), delta.GeneratedColumns),
	}
	for _, feature := range d.protocol.Features() {
		used, mayLieIdle := inUse[feature]
		if used || !mayLieIdle && !slices.Contains(besideIcebergWriters, feature) && !d.base.Protocol.Has(feature) {
			return "the feature " + string(feature)
		}
	}
	switch {
	case !d.state().Enforces(delta.IcebergCompatV2):
		return delta.IcebergCompatV2.EnablingProperty() + " off"
	case d.mapping() != table.MapByID:
		return "columns that are not mapped by id"
	case d.Schema.Contains(types.Byte), d.Schema.Contains(types.Short):
		return "a TINYINT or a SMALLINT"
	case d.changesMapKey():
		return "a change to a struct that is a map's key"
	}
	return ""
}

func (d *Draft) changesMapKey() bool {
	keysOf := func(schema types.Type) map[string]string {
		keys := map[string]string{}
		for _, f := range allFields(schema) {
			for t := &f.Type; t != nil; t = t.Element {
				if t.Key != nil && t.Key.Contains(types.Struct) {
					keys[d.mapping().PhysicalName(f)] += t.Key.String()
				}
			}
		}
		return keys
	}
	was := keysOf(d.base.Schema)
	for field, key := range keysOf(d.Schema) {
		if old, existed := was[field]; existed && old != key {
			return true
		}
	}
	return false
}

// setIcebergProperty lets a table's rules for Iceberg be turned off, or be named again. Tarn's
// own Iceberg reads need none, and their features lock some engines out.
func (d *Draft) setIcebergProperty(feature delta.Feature, value string) error {
	if value == "true" && !d.base.Enforces(feature) {
		return ErrUnknownProperty.New("Tarn's Iceberg reads do without %s, whose table feature locks some engines out; leave it out, and set '%s' to '%s'", feature.EnablingProperty(), delta.FormatsProperty, delta.IcebergFormat)
	}
	d.properties[feature.EnablingProperty()] = value
	return nil
}
