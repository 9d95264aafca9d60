package evolve

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
)

const (
	typeWideningProperty     = "delta.enableTypeWidening"
	checkpointPolicyProperty = "delta.checkpointPolicy"
	statsColumnsProperty     = "delta.dataSkippingStatsColumns"
	maxColumnIDProperty      = "delta.columnMapping.maxColumnId"
	readerVersionProperty    = "delta.minReaderVersion"
	writerVersionProperty    = "delta.minWriterVersion"
	shreddingProperty        = "delta.enableVariantShredding"
	materializeProperty      = "delta.enableMaterializePartitionColumnsFeature"
	featurePrefix            = "delta.feature."
)

// valueRule returns a value in its usual spelling, or says what was expected.
type valueRule func(value string) (normal string, ok bool, expected string)

func oneOf(choices ...string) valueRule {
	return func(value string) (string, bool, string) {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
		return choices[max(i, 0)], i >= 0, strings.Join(choices, " or ")
	}
}

func integerFrom(least int64) valueRule {
	return func(value string) (string, bool, string) {
		n, err := strconv.ParseInt(value, 10, 32)
		return value, err == nil && n >= least, "a whole number from " + strconv.FormatInt(least, 10)
	}
}

// interval adds the word that some engines require.
func interval(value string) (string, bool, string) {
	_, err := delta.ParseInterval(value)
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(value), "interval"))
	return "interval " + strings.Join(words, " "), err == nil, "an interval such as 'interval 7 days'"
}

func fileSize(value string) (string, bool, string) {
	return value, regexp.MustCompile(`^(?i)[1-9][0-9]*([kmgt]?b?)$`).MatchString(value), "a size such as 134217728 or '128mb'"
}

func formatVersion(value string) (string, bool, string) {
	return value, regexp.MustCompile(`^(1\.0\.0|2\.\d+\.\d+)$`).MatchString(value), "1.0.0, or a version such as 2.12.0"
}

func anyText(value string) (string, bool, string) { return value, true, "" }

// settable returns the rule for each delta.* property that users may set.
func settable() map[string]valueRule {
	boolean := oneOf("true", "false")
	return map[string]valueRule{
		delta.AppendOnlyProperty:                             boolean,
		delta.ChangeDataFeedProperty:                         boolean,
		delta.DeletionVectorsProperty:                        boolean,
		delta.RowTrackingProperty:                            boolean,
		delta.CommitTimesProperty:                            boolean,
		delta.StructStatsProperty:                            boolean,
		delta.JSONStatsProperty:                              boolean,
		delta.OlderChangeFeedProperty:                        boolean,
		delta.PartitionsInFilesProperty:                      boolean,
		shreddingProperty:                                    boolean,
		materializeProperty:                                  boolean,
		"delta.autoOptimize":                                 boolean,
		"delta.enableFullRetentionRollback":                  boolean,
		delta.CodecProperty:                                  oneOf("uncompressed", "none", "snappy", "gzip", "lz4", "lz4_raw", "zstd"),
		"delta.parquet.format.version":                       formatVersion,
		delta.StringBoundLengthProperty:                      integerFrom(0),
		"delta.sampleRetentionDuration":                      interval,
		"delta.dropFeatureTruncateHistory.retentionDuration": interval,
		typeWideningProperty:                                 boolean,
		"delta.enableExpiredLogCleanup":                      boolean,
		"delta.randomizeFilePrefixes":                        boolean,
		"delta.tuneFileSizesForRewrites":                     boolean,
		"delta.autoOptimize.optimizeWrite":                   boolean,
		"delta.autoOptimize.autoCompact":                     oneOf("true", "false", "auto", "legacy"),
		delta.ColumnMappingProperty:                          oneOf("none", "name", "id"),
		checkpointPolicyProperty:                             oneOf("classic", "v2"),
		"delta.isolationLevel":                               oneOf("WriteSerializable", "Serializable"),
		delta.CheckpointIntervalProperty:                     integerFrom(1),
		"delta.randomPrefixLength":                           integerFrom(1),
		"delta.dataSkippingNumIndexedCols":                   integerFrom(-1),
		readerVersionProperty:                                oneOf("1", "2", "3"),
		writerVersionProperty:                                oneOf("1", "2", "3", "4", "5", "6", "7"),
		delta.FileRetentionProperty:                          interval,
		"delta.logRetentionDuration":                         interval,
		"delta.checkpointRetentionDuration":                  interval,
		delta.TxnRetentionProperty:                           interval,
		"delta.targetFileSize":                               fileSize,
		statsColumnsProperty:                                 anyText,
		delta.FormatsProperty:                                formatList,
		delta.CopyLocationProperty:                           absoluteLocation,
		delta.CopyIntervalProperty:                           interval,
	}
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// isInternal reports whether only Delta's and Tarn's own rules may change a property.
func isInternal(key string) bool {
	return slices.ContainsFunc([]string{
		maxColumnIDProperty, delta.RowIDColumnProperty, delta.RowVersionColumnProperty, delta.CommitTimesSinceVersion, delta.CommitTimesSinceTimestamp,
		checkPrefix, keyPrefix, clusteringProperty, RowDeletionProperty, "delta.redirect", delta.TableIDProperty,
		delta.ProtectedBeforeProperty, delta.RowsSuspendedProperty,
	}, func(prefix string) bool { return hasPrefixFold(key, prefix) })
}

// Settings returns the properties that another table can be given as they are.
func Settings(properties map[string]string) map[string]string {
	settings, rules := map[string]string{}, settable()
	for key, value := range properties {
		feature, isFeature := strings.CutPrefix(key, featurePrefix)
		_, known := rules[key]
		if known || isFeature && slices.Contains(addableFeatures, delta.Feature(feature)) || !isInternal(key) && !hasPrefixFold(key, "delta.") {
			settings[key] = value
		}
	}
	return withCopyOf(settings, nil)
}

// canonicalKey spells a delta.* key as engines look it up.
func canonicalKey(key string) (string, error) {
	if isInternal(key) {
		return "", ErrReservedProperty.New("the property %s cannot be changed by hand; use the ALTER TABLE statement that maintains it", key)
	}
	for known := range settable() {
		if strings.EqualFold(known, key) {
			return known, nil
		}
	}
	return key, nil
}

// SetProperties sets properties, and validates those that start with delta. The
// protocol is raised as far as they need.
func (d *Draft) SetProperties(properties map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if err := d.setProperty(key, properties[key]); err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) setProperty(key, value string) error {
	key, err := canonicalKey(key)
	if err != nil {
		return err
	}
	if !hasPrefixFold(key, "delta.") {
		d.properties[key] = value
		return nil
	}
	rule, known := settable()[key]
	iceberg := slices.IndexFunc(icebergFeatures, func(f delta.Feature) bool { return strings.EqualFold(f.EnablingProperty(), key) })
	switch {
	case hasPrefixFold(key, featurePrefix):
		rule = oneOf("supported", "enabled")
	case iceberg >= 0:
		rule = oneOf("true", "false")
	case !known:
		return ErrUnknownProperty.New("%s is not a Delta property that Tarn supports; check its spelling, or use a key that does not start with delta", key)
	}
	normal, ok, expected := rule(strings.TrimSpace(value))
	switch {
	case !ok:
		return fault.ErrInvalid.New("%q is not a value for %s; give %s", value, key, expected)
	case iceberg >= 0:
		return d.setIcebergProperty(icebergFeatures[iceberg], normal)
	case !known:
		return d.addFeature(key[len(featurePrefix):])
	case key == readerVersionProperty || key == writerVersionProperty:
		d.raiseVersion(key == readerVersionProperty, int(normal[0]-'0'))
		return nil
	}
	d.set(key, normal)
	d.namesCopy = d.namesCopy || key == delta.CopyLocationProperty
	if key == statsColumnsProperty {
		for _, column := range d.statsColumns() {
			if _, err := d.Field(column); err != nil {
				return err
			}
		}
	}
	return nil
}

// UnsetProperty removes a property, and reports whether it was set.
func (d *Draft) UnsetProperty(key string) (bool, error) {
	key, err := canonicalKey(key)
	_, set := d.properties[key]
	delete(d.properties, key)
	return set, err
}

// DiffersFrom names a property or feature that the draft was given and a table lacks.
func (d *Draft) DiffersFrom(table *delta.Snapshot) (what string, differs bool) {
	rules := settable()
	for _, key := range slices.Sorted(maps.Keys(d.properties)) {
		value, set := table.Metadata.Configuration[key]
		if rule, known := rules[key]; known {
			value, _, _ = rule(value)
		}
		if !set || value != d.properties[key] {
			return "property " + key, true
		}
	}
	for _, feature := range d.protocol.Features() {
		if !table.Protocol.Has(feature) && !newProtocol.Has(feature) {
			return "feature " + string(feature), true
		}
	}
	return "", false
}

const (
	// AutoClusteringProperty is true under CLUSTER BY AUTO.
	AutoClusteringProperty = "clusterByAuto"
	// RowDeletionProperty names the rule, kept in the catalog, that expires the table's
	// rows. By itself it does nothing. Without it the rule does nothing, so that a
	// rule does not outlive the definition that it was made for.
	RowDeletionProperty = "tarn.rowDeletion"
)

// NameRowDeletion sets RowDeletionProperty, or with no id removes it.
func (d *Draft) NameRowDeletion(id string) {
	d.properties[RowDeletionProperty] = id
	if id == "" {
		delete(d.properties, RowDeletionProperty)
	}
}
