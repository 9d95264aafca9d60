package delta

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json"

	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// Metadata describes the table. Its schema is in SchemaString.
type Metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitempty"`
	Description      string            `json:"description,omitempty"`
	Format           Format            `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      *int64            `json:"createdTime,omitempty"`
}

// Format is the encoding of data files.
type Format struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

// Table properties.
const (
	AppendOnlyProperty         = "delta.appendOnly"
	ChangeDataFeedProperty     = "delta.enableChangeDataFeed"
	OlderChangeFeedProperty    = "delta.enableChangeDataCapture"
	RowsSuspendedProperty      = "delta.rowTrackingSuspended"
	ProtectedBeforeProperty    = "delta.requireCheckpointProtectionBeforeVersion"
	TxnRetentionProperty       = "delta.setTransactionRetentionDuration"
	CodecProperty              = "delta.parquet.compression.codec"
	PartitionsInFilesProperty  = "delta.writePartitionColumnsToParquet"
	StringBoundLengthProperty  = "delta.dataSkippingStringPrefixLength"
	DeletionVectorsProperty    = "delta.enableDeletionVectors"
	RowTrackingProperty        = "delta.enableRowTracking"
	ColumnMappingProperty      = "delta.columnMapping.mode"
	CheckpointIntervalProperty = "delta.checkpointInterval"
	FileRetentionProperty      = "delta.deletedFileRetentionDuration"
	StructStatsProperty        = "delta.checkpoint.writeStatsAsStruct"
	JSONStatsProperty          = "delta.checkpoint.writeStatsAsJson"
	CommitTimesProperty        = "delta.enableInCommitTimestamps"
	CommitTimesSinceVersion    = "delta.inCommitTimestampEnablementVersion"
	CommitTimesSinceTimestamp  = "delta.inCommitTimestampEnablementTimestamp"
)

// MarshalJSON fills in the fields that readers require.
func (m Metadata) MarshalJSON() ([]byte, error) {
	type plain Metadata
	m = m.WithProperties(nil)
	m.PartitionColumns = append([]string{}, m.PartitionColumns...)
	if m.Format.Options == nil {
		m.Format = Format{Provider: "parquet", Options: map[string]string{}}
	}
	return json.Marshal(plain(m))
}

// WithProperties returns a copy of m with some properties set and others removed.
func (m Metadata) WithProperties(set map[string]string, unset ...string) Metadata {
	properties := map[string]string{}
	maps.Copy(properties, m.Configuration)
	maps.Copy(properties, set)
	for _, key := range unset {
		delete(properties, key)
	}
	m.Configuration = properties
	return m
}

// Enabled reports whether a property is true.
func (m Metadata) Enabled(property string) bool {
	if _, set := m.Configuration[property]; !set && property == ChangeDataFeedProperty {
		property = OlderChangeFeedProperty
	}
	return strings.EqualFold(m.Configuration[property], "true")
}

// FileRetention returns how long a removed file is kept for older versions.
func (m Metadata) FileRetention() (time.Duration, error) {
	if text, ok := m.Configuration[FileRetentionProperty]; ok {
		return ParseInterval(text)
	}
	return 7 * 24 * time.Hour, nil
}

var intervalUnits = map[string]time.Duration{
	"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// ParseInterval reads a duration in a table property, such as "interval 1 week 2
// days". One of over a century counts as a century.
func ParseInterval(text string) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	var total time.Duration
	for ; len(words) >= 2; words = words[2:] {
		count, err := strconv.ParseUint(words[0], 10, 63)
		unit, known := intervalUnits[strings.TrimSuffix(words[1], "s")]
		if err != nil || !known {
			break
		}
		total = min(century, total+min(time.Duration(count), century/unit+1)*unit)
		if len(words) == 2 {
			return total, nil
		}
	}
	return 0, fault.ErrInvalid.New("%q is not an interval; write one such as 'interval 7 days'", text)
}

// The properties that name the hidden columns in which rewritten rows keep their ids and commit versions.
const (
	RowIDColumnProperty      = "delta.rowTracking.materializedRowIdColumnName"
	RowVersionColumnProperty = "delta.rowTracking.materializedRowCommitVersionColumnName"
)

// IsPartition reports whether a column of the table is a partition column.
func (m Metadata) IsPartition(column types.Field) bool {
	return table.Definition{PartitionColumns: m.PartitionColumns}.IsPartition(column)
}

// The properties that offer a table to other kinds of reader.
const (
	FormatsProperty      = "delta.universalFormat.enabledFormats"
	CopyLocationProperty = "delta.universalFormat.compatibility.location"
	CopyIntervalProperty = "delta.universalFormat.compatibility.targetRefreshInterval"
)

// The items of FormatsProperty.
const (
	IcebergFormat       = "iceberg"
	CompatibilityFormat = "compatibility"
)

// Formats returns the items of FormatsProperty, in lower case.
func (m Metadata) Formats() []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(m.Configuration[FormatsProperty]), ",", " "))
}

// OpenToSpark returns m, which replaces before, with IcebergFormat in upper case.
//
// Spark takes the item in lower case as an order to write Iceberg metadata itself, and then
// refuses every commit to a table without IcebergCompat. It passes over any other spelling.
// A table for which Spark does write such metadata is left to it.
func (m Metadata) OpenToSpark(before Metadata) Metadata {
	formats := m.Formats()
	i := slices.Index(formats, IcebergFormat)
	if i < 0 {
		return m
	}
	wasSparks := slices.Contains(strings.Split(before.Configuration[FormatsProperty], ","), IcebergFormat)
	if !wasSparks || !m.hasIcebergCompat() {
		formats[i] = strings.ToUpper(IcebergFormat)
	}
	return m.WithProperties(map[string]string{FormatsProperty: strings.Join(formats, ",")})
}

func (m Metadata) hasIcebergCompat() bool {
	for key := range m.Configuration {
		if strings.HasPrefix(key, "delta.enableIcebergCompatV") && m.Enabled(key) {
			return true
		}
	}
	return false
}
