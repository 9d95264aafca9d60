package write

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"tarn/internal/engine/query"
	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

const (
	targetSizeProperty = "delta.targetFileSize"
	defaultTargetSize  = 256 << 20
	maxTargetSize      = 1 << 40
)

// layout says how a table's rows are kept in Parquet files.
type layout struct {
	mapping    table.MappingMode
	columns    []string      // a select list that turns c0, c1, ... into the stored columns
	stored     []types.Field // those, with their physical names, and ids if they are mapped
	codec      string        // as the table asks, or empty
	ids        []string      // the entries of COPY's FIELD_IDS
	rowIDs     []string      // those of the hidden columns in which rows keep their ids
	targetSize int64
	partitions []partition
	statisticsRules
	// icebergCompat is the version of the rules for Iceberg that files must keep, or 0.
	icebergCompat int
}

// TargetSize returns the size that a table's files should have, and whether the table sets it.
func TargetSize(table delta.Metadata) (bytes int64, set bool) {
	if size, err := humanize.ParseBytes(table.Configuration[targetSizeProperty]); err == nil && size > 0 {
		return int64(min(size, maxTargetSize)), true
	}
	return defaultTargetSize, false
}

func newLayout(snapshot *delta.Snapshot) (layout, error) {
	l := layout{mapping: snapshot.Mapping(), statisticsRules: newStatisticsRules(snapshot), icebergCompat: snapshot.IcebergCompat()}
	l.targetSize, _ = TargetSize(snapshot.Metadata)
	properties := snapshot.Metadata.Configuration
	for _, name := range snapshot.Metadata.PartitionColumns {
		i := snapshot.Schema.Index(name)
		if i < 0 {
			return layout{}, delta.ErrIncompleteState.New("the table is partitioned by %s, which is not in its schema; restore the log from a backup", name)
		}
		l.partitions = append(l.partitions, partition{position: i, field: snapshot.Schema.Fields[i], name: l.mapping.PhysicalName(snapshot.Schema.Fields[i])})
	}

	var stored []types.Field
	for _, i := range storedColumns(snapshot) {
		f := snapshot.Schema.Fields[i]
		if !isStorable(f.Type) {
			return layout{}, fault.ErrUnsupported.New("column %s has the type %s, which Tarn cannot store; give it another type", f.Name, f.Type)
		}
		stored = append(stored, f)
		physical := types.Field{Name: l.mapping.PhysicalName(f), Type: f.Type}
		if l.mapping != table.NoMapping {
			physical.Metadata = f.Metadata
		}
		l.stored = append(l.stored, physical)
		encoded := query.Encoded(f.Type)
		l.columns = append(l.columns, l.physical(ducksql.Cast(ducksql.Column(i), encoded), encoded)+" AS "+ducksql.Ident(physical.Name))
	}
	// A table with no columns at all waits for a load to give it some.
	if len(stored) == 0 && len(snapshot.Schema.Fields) > 0 {
		return layout{}, fault.ErrUnsupported.New("the table has no column to store in data files; add one that is not a partition column")
	}

	l.codec = codecs[strings.ToLower(properties[delta.CodecProperty])]
	if l.mapping != table.NoMapping {
		l.ids = l.fieldIDs(stored)
	}
	if snapshot.Enforces(delta.IcebergCompatV3) {
		const icebergRowID, icebergRowVersion = 2147483540, 2147483539
		l.rowIDs = append(fieldIDEntry(properties[delta.RowIDColumnProperty], icebergRowID, nil), fieldIDEntry(properties[delta.RowVersionColumnProperty], icebergRowVersion, nil)...)
	}
	return l, nil
}

// options returns those for a COPY of the stored columns, and perhaps of the rows' ids, but for the codec.
func (l layout) options(keepIDs bool) string {
	options, ids := "WRITE_BLOOM_FILTER false, KV_METADATA {'"+ownFileKey+"': '1'}", l.ids
	if keepIDs {
		ids = slices.Concat(ids, l.rowIDs)
	}
	if len(ids) > 0 {
		options += ", FIELD_IDS {" + strings.Join(ids, ", ") + "}"
	}
	return options
}

// codecs has DuckDB's name for each that a table may ask for, and that Tarn writes.
var codecs = map[string]string{"none": "uncompressed", "uncompressed": "uncompressed", "snappy": "snappy", "gzip": "gzip", "zstd": "zstd", "lz4_raw": "lz4_raw"}

// storedColumns returns the positions of those that data files hold. Iceberg needs the
// partition columns there too, and last.
func storedColumns(table *delta.Snapshot) []int {
	var data, partitions []int
	for i, f := range table.Schema.Fields {
		switch {
		case isVoid(f):
		case table.Metadata.IsPartition(f):
			partitions = append(partitions, i)
		default:
			data = append(data, i)
		}
	}
	if table.IcebergCompat() > 0 || table.Protocol.Has(delta.MaterializePartition) || table.Metadata.Enabled(delta.PartitionsInFilesProperty) {
		return append(data, partitions...)
	}
	return data
}

// tags returns some for a new file, with the one by which Spark knows that it need not rewrite it for Iceberg.
func (l layout) tags(others map[string]string) map[string]string {
	if l.icebergCompat < 2 {
		return others
	}
	tags := map[string]string{"ICEBERG_COMPAT_VERSION": strconv.Itoa(l.icebergCompat)}
	maps.Copy(tags, others)
	return tags
}

// isVoid reports whether a field is left out of data files.
func isVoid(f types.Field) bool { return f.Type.Kind == types.Void }

func isStorable(t types.Type) bool {
	switch t.Kind {
	case types.Struct:
		fields := slices.DeleteFunc(slices.Clone(t.Fields), isVoid)
		return len(fields) > 0 && !slices.ContainsFunc(fields, func(f types.Field) bool { return !isStorable(f.Type) })
	case types.Array, types.Map:
		return isStorable(*t.Element) && (t.Key == nil || isStorable(*t.Key))
	case types.Void:
		return false
	}
	return !ducksql.IsUnknown(t)
}

// physical gives nested fields their physical names, and leaves out the void ones.
func (l layout) physical(value string, t types.Type) string {
	renamed := l.mapping != table.NoMapping && t.Contains(types.Struct)
	if !renamed && !t.Contains(types.Void) {
		return value
	}
	switch t.Kind {
	case types.Array:
		return ducksql.EachElement(value, func(element string) string { return l.physical(element, *t.Element) })
	case types.Map:
		return ducksql.EachEntry(value, func(key, value string) (string, string) {
			return l.physical(key, *t.Key), l.physical(value, *t.Element)
		})
	}
	var fields []types.Field
	var members []string
	for i, f := range t.Fields {
		if !isVoid(f) {
			fields = append(fields, types.Field{Name: l.mapping.PhysicalName(f)})
			members = append(members, l.physical(ducksql.Member(value, i), f.Type))
		}
	}
	return ducksql.StructFrom(value, fields, func(i int, _ types.Field) string { return members[i] })
}

// fieldIDs returns the entries of COPY's FIELD_IDS for the fields of a struct.
func (l layout) fieldIDs(fields []types.Field) []string {
	var entries []string
	for _, f := range fields {
		if id, ok := f.Metadata.Int(types.ColumnIDKey); ok && !isVoid(f) {
			name := l.mapping.PhysicalName(f)
			entries = append(entries, fieldIDEntry(name, int(id), l.innerIDs(f.Type, name, f.NestedIDs(name)))...)
		}
	}
	return entries
}

// innerIDs is fieldIDs for what any type holds. Elements, keys and values get ids too, as
// Iceberg's Java reader takes an array or a map without them for NULL.
func (l layout) innerIDs(t types.Type, path string, nested map[string]int) []string {
	member := func(name string, t types.Type) []string {
		inner := path + "." + name
		return fieldIDEntry(name, nested[inner], l.innerIDs(t, inner, nested))
	}
	switch t.Kind {
	case types.Array:
		return member("element", *t.Element)
	case types.Map:
		// deltalake cannot read a map whose key is an array or a map with such ids.
		key := fieldIDEntry("key", nested[path+".key"], l.innerIDs(*t.Key, path+".key", nil))
		if l.icebergCompat > 0 {
			key = member("key", *t.Key)
		}
		return append(key, member("value", *t.Element)...)
	}
	return l.fieldIDs(t.Fields)
}

// fieldIDEntry returns the entry of one field, or none if neither it nor what it holds has
// an id. An id of 0 is none.
func fieldIDEntry(name string, id int, inner []string) []string {
	if id != 0 {
		inner = append(inner, "__duckdb_field_id: "+strconv.Itoa(id))
	}
	if len(inner) == 0 {
		return nil
	}
	return []string{ducksql.Ident(name) + ": {" + strings.Join(inner, ", ") + "}"}
}
