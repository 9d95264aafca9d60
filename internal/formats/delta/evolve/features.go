package evolve

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

// The protocol versions from which features are listed by name.
const (
	namedReaderVersion = 3
	namedWriterVersion = 7
)

// newProtocol is what a new table starts from. Every engine reads and writes it.
var newProtocol = delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}

// addableFeatures are those that Tarn can write a table with.
var addableFeatures = []delta.Feature{
	delta.AppendOnly, delta.Invariants, delta.CheckConstraints, delta.ChangeDataFeed, delta.GeneratedColumns,
	delta.ColumnMapping, delta.IdentityColumns, delta.ColumnDefaults, delta.DeletionVectors, delta.RowTracking,
	delta.TimestampNTZ, delta.Domains, delta.V2Checkpoint, delta.VacuumProtocolCheck, delta.InCommitTimestamps,
	delta.TypeWidening, delta.VariantType, delta.VariantShredding, delta.CatalogManaged, delta.Clustering,
	delta.CheckpointProtection, delta.MaterializePartition,
}

// neededFeatures returns the features that the draft's schema and properties use.
func (d *Draft) neededFeatures() []delta.Feature {
	fields := allFields(d.Schema)
	annotated := func(key string) bool {
		return slices.ContainsFunc(fields, func(f types.Field) bool { return f.Metadata[key] != nil })
	}
	tracksRows := d.enabled(delta.RowTrackingProperty) || d.protocol.Has(delta.RowTracking)
	shreds := d.enabled(shreddingProperty) || d.protocol.Has(delta.VariantShredding)
	var needed []delta.Feature
	for feature, used := range map[delta.Feature]bool{
		delta.AppendOnly:           d.enabled(delta.AppendOnlyProperty),
		delta.Invariants:           annotated(invariantsKey) || slices.ContainsFunc(fields, func(f types.Field) bool { return !f.Nullable }),
		delta.CheckConstraints:     len(Checks(d.properties)) > 0,
		delta.ChangeDataFeed:       d.enabled(delta.ChangeDataFeedProperty),
		delta.GeneratedColumns:     annotated(GeneratedKey),
		delta.ColumnMapping:        d.askedMapping() != table.NoMapping,
		delta.IdentityColumns:      annotated(delta.IdentityStartKey),
		delta.DeletionVectors:      d.enabled(delta.DeletionVectorsProperty),
		delta.RowTracking:          tracksRows,
		delta.Domains:              tracksRows || d.protocol.Has(delta.Clustering),
		delta.InCommitTimestamps:   d.enabled(delta.CommitTimesProperty),
		delta.V2Checkpoint:         d.properties[checkpointPolicyProperty] == "v2",
		delta.TimestampNTZ:         d.Schema.Contains(types.TimestampNTZ),
		delta.TypeWidening:         d.enabled(typeWideningProperty) && !d.protocol.Has(delta.TypeWidening+"-preview"),
		delta.VariantType:          (d.Schema.Contains(types.Variant) || shreds) && !d.protocol.Has(delta.VariantType+"-preview"),
		delta.VariantShredding:     shreds && !d.protocol.Has(delta.VariantShredding+"-preview"),
		delta.MaterializePartition: d.enabled(materializeProperty),
	} {
		if used {
			needed = append(needed, feature)
		}
	}
	return needed
}

func (d *Draft) isDormant(feature delta.Feature) bool { return slices.Contains(d.dormant, feature) }

// set sets a property, and wakes any feature that was dormant on its account alone.
func (d *Draft) set(key, value string) {
	delete(d.properties, key)
	others := d.neededFeatures()
	d.dormant = slices.DeleteFunc(d.dormant, func(f delta.Feature) bool { return !slices.Contains(others, f) })
	d.properties[key] = value
}

func (d *Draft) addFeature(name string) error {
	feature, _ := delta.LookupFeature(name)
	if !slices.Contains(addableFeatures, feature) && !d.protocol.Has(feature) {
		return ErrUnknownFeature.New("Tarn cannot add the table feature %s; choose from %v", name, addableFeatures)
	}
	d.protocol = d.protocol.With(feature)
	return nil
}

// raiseVersion adds the features that a reader or writer version implies. The
// versions that name their features imply none, and are reached by adding one.
func (d *Draft) raiseVersion(reader bool, version int) {
	switch {
	case reader && version == namedReaderVersion-1:
		d.protocol = d.protocol.With(delta.ColumnMapping)
	case !reader && version < namedWriterVersion:
		d.protocol = d.protocol.With(delta.Protocol{MinReaderVersion: 1, MinWriterVersion: version}.Features()...)
	}
}

// DropFeature removes a feature that leaves nothing in the table's files which its
// readers must understand. Engines that lack the feature can then write again.
func (d *Draft) DropFeature(name string) error {
	feature, _ := delta.LookupFeature(name)
	if !d.protocol.Has(feature) {
		return ErrFeatureNotPresent.New("the table does not have the feature %s; DESCRIBE DETAIL lists its features", name)
	}
	switch feature {
	case delta.InCommitTimestamps:
		delete(d.properties, delta.CommitTimesProperty)
	case delta.CheckConstraints:
		if slices.Contains(d.neededFeatures(), feature) {
			return ErrFeatureInUse.New("the table has CHECK constraints; drop them first with ALTER TABLE ... DROP CONSTRAINT")
		}
	case delta.RowTracking:
		d.unsetRowTracking()
	case delta.Domains:
		if slices.Contains(d.neededFeatures(), feature) {
			return ErrDependentFeature.New("row tracking and clustering keep their state in %s; drop rowTracking first, or keep it", feature)
		}
	case delta.VacuumProtocolCheck, delta.CatalogManaged:
	default:
		return ErrFeatureNotRemovable.New("Tarn cannot drop %s, only catalogManaged, inCommitTimestamp, rowTracking, domainMetadata, checkConstraints and vacuumProtocolCheck; copy the rows to a new table with CREATE TABLE ... AS SELECT", feature)
	}
	d.protocol = d.protocol.Without(feature)
	// Plain version numbers suit more engines, if they mean the same features.
	if plain := (delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 1}).With(d.protocol.Features()...); slices.Equal(plain.Features(), d.protocol.Features()) {
		d.protocol = plain
	}
	return nil
}

func (d *Draft) checkNoDomains(ctx context.Context) error {
	domains, err := d.base.Domains(ctx)
	if len(domains) > 0 {
		return ErrDependentFeature.New("the table has the domains %s; have the engine that added them remove them first", strings.Join(slices.Sorted(maps.Keys(domains)), ", "))
	}
	return err
}
