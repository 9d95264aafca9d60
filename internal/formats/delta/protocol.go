package delta

import (
	"slices"
	"strings"
)

// Protocol says what a client must understand to use the table.
type Protocol struct {
	MinReaderVersion int       `json:"minReaderVersion"`
	MinWriterVersion int       `json:"minWriterVersion"`
	ReaderFeatures   []Feature `json:"readerFeatures,omitzero"`
	WriterFeatures   []Feature `json:"writerFeatures,omitzero"`
}

// The protocol versions from which features are listed by name.
const (
	namedReaderVersion = 3
	namedWriterVersion = 7
)

// Feature is a table feature.
type Feature string

// The features that Tarn acts on.
const (
	AppendOnly           Feature = "appendOnly"
	Invariants           Feature = "invariants"
	CheckConstraints     Feature = "checkConstraints"
	ChangeDataFeed       Feature = "changeDataFeed"
	GeneratedColumns     Feature = "generatedColumns"
	ColumnMapping        Feature = "columnMapping"
	IdentityColumns      Feature = "identityColumns"
	ColumnDefaults       Feature = "allowColumnDefaults"
	DeletionVectors      Feature = "deletionVectors"
	RowTracking          Feature = "rowTracking"
	TimestampNTZ         Feature = "timestampNtz"
	Domains              Feature = "domainMetadata"
	V2Checkpoint         Feature = "v2Checkpoint"
	Clustering           Feature = "clustering"
	VacuumProtocolCheck  Feature = "vacuumProtocolCheck"
	InCommitTimestamps   Feature = "inCommitTimestamp"
	CheckpointProtection Feature = "checkpointProtection"
	TypeWidening         Feature = "typeWidening"
	VariantType          Feature = "variantType"
	VariantShredding     Feature = "variantShredding"
	MaterializePartition Feature = "materializePartitionColumns"
	CatalogManaged       Feature = "catalogManaged"
	Collations           Feature = "collations"
	Geospatial           Feature = "geospatial"
	IcebergCompatV1      Feature = "icebergCompatV1"
	IcebergCompatV2      Feature = "icebergCompatV2"
	IcebergCompatV3      Feature = "icebergCompatV3"
	IcebergWriterCompat  Feature = "icebergWriterCompatV1"
	RedirectWriters      Feature = "redirectWriterOnly-preview"
	RedirectAll          Feature = "redirectReaderWriter-preview"
)

type featureInfo struct {
	name Feature
	// readers must understand it too.
	readers bool
	// legacyWriter is the writer version that implies it, or 0.
	legacyWriter int
	limit        limit
}

// limit is what Tarn cannot do to a table, as it does not keep a feature's rules.
type limit int

const (
	keepsRows limit = iota + 1
	keepsRowsAndDefinition
)

// knownFeatures are those whose tables Tarn can read and copy.
var knownFeatures = []featureInfo{
	{name: AppendOnly, legacyWriter: 2},
	{name: Invariants, legacyWriter: 2},
	{name: CheckConstraints, legacyWriter: 3},
	{name: ChangeDataFeed, legacyWriter: 4},
	{name: GeneratedColumns, legacyWriter: 4},
	{name: ColumnMapping, legacyWriter: 5, readers: true},
	{name: IdentityColumns, legacyWriter: 6},
	{name: DeletionVectors, readers: true},
	{name: TimestampNTZ, readers: true},
	{name: V2Checkpoint, readers: true},
	{name: VacuumProtocolCheck, readers: true},
	{name: TypeWidening, readers: true},
	{name: "typeWidening-preview", readers: true},
	{name: VariantType, readers: true},
	{name: "variantType-preview", readers: true},
	{name: VariantShredding, readers: true},
	{name: "variantShredding-preview", readers: true},
	{name: CatalogManaged, readers: true},
	{name: RedirectAll, readers: true},
	{name: RedirectWriters},
	{name: ColumnDefaults},
	{name: RowTracking},
	{name: Domains},
	{name: Clustering},
	{name: "liquid", limit: keepsRows},
	{name: InCommitTimestamps},
	{name: CheckpointProtection},
	{name: MaterializePartition},
	{name: IcebergCompatV1},
	{name: IcebergCompatV2},
	{name: IcebergCompatV3},
	{name: IcebergWriterCompat},
	{name: Collations},
	{name: "collations-preview"},
	{name: Geospatial, readers: true},
	{name: "timestampNanos", readers: true, limit: keepsRowsAndDefinition},
	{name: "columnMappingUsageTracking", limit: keepsRowsAndDefinition},
}

func (f Feature) info() (featureInfo, bool) {
	i := slices.IndexFunc(knownFeatures, func(known featureInfo) bool { return known.name == f })
	if i < 0 {
		return featureInfo{}, false
	}
	return knownFeatures[i], true
}

// LookupFeature finds a known feature by its name in any letter case.
func LookupFeature(name string) (Feature, bool) {
	for _, known := range knownFeatures {
		if strings.EqualFold(string(known.name), name) {
			return known.name, true
		}
	}
	return "", false
}

// Features returns the sorted features that p names or that its versions imply.
func (p Protocol) Features() []Feature {
	features := slices.Concat(p.ReaderFeatures, p.WriterFeatures)
	for _, known := range knownFeatures {
		implied := known.legacyWriter != 0 && known.legacyWriter <= p.MinWriterVersion && p.MinWriterVersion < namedWriterVersion
		if implied && (!known.readers || p.MinReaderVersion >= 2) {
			features = append(features, known.name)
		}
	}
	slices.Sort(features)
	return slices.Compact(features)
}

// Has reports whether p supports the feature.
func (p Protocol) Has(feature Feature) bool { return slices.Contains(p.Features(), feature) }

// With returns the lowest protocol that has p's features and the given ones.
func (p Protocol) With(added ...Feature) Protocol {
	if !slices.ContainsFunc(added, func(f Feature) bool { return !p.Has(f) }) {
		return p
	}
	legacy := p
	for _, feature := range added {
		info, _ := feature.info()
		if info.legacyWriter == 0 || p.MinWriterVersion == namedWriterVersion {
			return p.named(append(p.Features(), added...))
		}
		legacy.MinWriterVersion = max(legacy.MinWriterVersion, info.legacyWriter)
		if info.readers {
			legacy.MinReaderVersion = 2
		}
	}
	return legacy
}

// Without returns p less a feature.
func (p Protocol) Without(dropped Feature) Protocol {
	return p.named(slices.DeleteFunc(p.Features(), func(f Feature) bool { return f == dropped }))
}

// named returns the protocol that lists features by name. Column mapping gets
// reader version 3, as several engines refuse reader 2 with writer 7.
func (p Protocol) named(features []Feature) Protocol {
	slices.Sort(features)
	named := Protocol{MinReaderVersion: 1, MinWriterVersion: namedWriterVersion, WriterFeatures: []Feature{}}
	for _, feature := range slices.Compact(features) {
		named.WriterFeatures = append(named.WriterFeatures, feature)
		if info, _ := feature.info(); info.readers || slices.Contains(p.ReaderFeatures, feature) {
			named.MinReaderVersion = namedReaderVersion
			named.ReaderFeatures = append(named.ReaderFeatures, feature)
		}
	}
	return named
}

// CheckReadable refuses a protocol that asks more of readers than Tarn knows.
func (p Protocol) CheckReadable() error {
	if unknown := unknownFeatures(p.ReaderFeatures); unknown != "" {
		return ErrUnsupportedRead.New("the table needs reader features that Tarn does not support: %s; drop them with the engine that added them", unknown)
	}
	if p.MinReaderVersion > namedReaderVersion {
		return ErrProtocolVersion.New("the table needs reader version %d, and Tarn supports up to %d; use an engine that supports it", p.MinReaderVersion, namedReaderVersion)
	}
	return nil
}

// CheckWritable refuses a protocol that asks more of writers than Tarn knows.
func (p Protocol) CheckWritable() error {
	if unknown := unknownFeatures(p.WriterFeatures); unknown != "" {
		return ErrUnsupportedWrite.New("the table needs writer features that Tarn does not support: %s; drop them with the engine that added them", unknown)
	}
	if p.MinWriterVersion == namedWriterVersion && p.WriterFeatures == nil {
		return ErrProtocolVersion.New("the table's protocol has writer version %d but no list of writer features, so it is not valid; restore the log from before that protocol", namedWriterVersion)
	}
	if p.MinWriterVersion > namedWriterVersion {
		return ErrProtocolVersion.New("the table needs writer version %d, and Tarn supports up to %d; use an engine that supports it", p.MinWriterVersion, namedWriterVersion)
	}
	return nil
}

// CheckRowsWritable refuses a protocol whose rules for data files Tarn does not keep.
func (p Protocol) CheckRowsWritable() error { return p.checkLimit(keepsRows, "write rows to") }

// CheckAlterable refuses one whose rules for the schema and the properties Tarn does not keep.
func (p Protocol) CheckAlterable() error { return p.checkLimit(keepsRowsAndDefinition, "alter") }

func (p Protocol) checkLimit(from limit, action string) error {
	for _, feature := range p.Features() {
		if info, _ := feature.info(); info.limit >= from {
			return ErrUnsupportedWrite.New("Tarn cannot %s a table with the feature %s; use the engine that added it", action, feature)
		}
	}
	return nil
}

func unknownFeatures(features []Feature) string {
	var unknown []string
	for _, feature := range features {
		if _, known := feature.info(); !known {
			unknown = append(unknown, string(feature))
		}
	}
	return strings.Join(unknown, ", ")
}
