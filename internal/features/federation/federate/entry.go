package federate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/engine/external"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/redact"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

const (
	sparkPrefix = "spark.sql.sources."
	// placeholder ends the location that Spark makes up for a table which Hive cannot read.
	placeholder = "-__PLACEHOLDER__"
	rewrite     = "rewrite it as Delta with an engine that reads it"
)

// Entry returns the foreign table that stands for t, without an id or a schema.
func (t Table) Entry() metastore.Table {
	entry := metastore.Table{Type: metastore.Foreign, State: metastore.Active}
	entry.Name, entry.Comment = strings.ToLower(t.Name), cmp.Or(t.Description, t.Parameters["comment"])
	entry.Definition.Origin.OwnsFiles = t.TableType == "MANAGED_TABLE" || t.isSet("external.table.purge")
	entry.Definition.Origin.CreatedAt = t.CreateTime.Millis()
	err := t.define(&entry)
	if err == nil {
		entry.Location.Location, err = t.location()
	}
	if err != nil {
		return Refuse(entry, err.Error())
	}
	return entry
}

// Refuse returns a foreign table that is listed, and leads to no files.
func Refuse(entry metastore.Table, why string) metastore.Table {
	entry.Format, entry.Location, entry.Definition.Options, entry.Definition.Origin.Refusal = "", metastore.Place{}, nil, why
	return entry
}

func (t Table) isSet(parameter string) bool {
	return strings.EqualFold(t.Parameters[parameter], "true")
}

// provider is the format that Spark, Trino, Athena or a Glue crawler has noted, if any.
func (t Table) provider() string {
	provider := cmp.Or(t.Parameters[sparkPrefix+"provider"], t.Parameters["table_type"])
	if provider == "" && t.Parameters["classification"] == "delta" {
		return "DELTA"
	}
	provider = strings.ToUpper(className(provider))
	if provider == "HIVE" {
		return ""
	}
	return provider
}

func (t Table) location() (storage.Location, error) {
	s := t.StorageDescriptor
	text := s.Location
	if t.provider() != "" {
		for key, value := range s.SerdeInfo.Parameters {
			if strings.EqualFold(key, "path") {
				text = value
			}
		}
	}
	if text == "" || strings.HasSuffix(text, placeholder) {
		return storage.Location{}, errors.New("its metastore records no location for it; create it there again with a LOCATION")
	}
	return parseLocation(text)
}

// parseLocation takes the text literally, as Hadoop's paths are not escaped.
func parseLocation(text string) (storage.Location, error) {
	at, err := storage.ParseExact(text)
	if err != nil {
		return at, fmt.Errorf("its location cannot be used: %w", err)
	}
	if at.Key != "" && !storage.IsPlainKey(at.Key) {
		return at, errors.New("its location has an empty, . or .. segment; write it out in full in its metastore")
	}
	return at.Resolved(), nil
}

func (t Table) define(entry *metastore.Table) (err error) {
	provider, d := t.provider(), &entry.Definition
	if provider == string(metastore.Delta) {
		// The log has the columns. The metastore has a copy that may be stale, or a dummy.
		entry.Format = metastore.Delta
		return nil
	}
	var columnsErr error
	d.Columns, d.PartitionColumns, columnsErr = t.columns()
	switch {
	case strings.HasSuffix(t.TableType, "_VIEW"):
		return errors.New("it is a view in another engine's SQL; create a view over its tables in a catalog of Tarn's")
	case t.isSet("transactional"):
		return errors.New("it is a Hive ACID table; " + rewrite)
	case provider != "":
		entry.Format, d.Options = metastore.Format(provider), t.sparkOptions()
		d.Origin.ListsPartitions = t.Parameters["spark.sql.partitionProvider"] == "catalog"
	case t.Parameters["storage.location.template"] != "":
		return errors.New("its partitions are projected from a template; " + rewrite)
	default:
		entry.Format, d.Options, err = t.serdeFormat()
		d.Origin.ListsPartitions = !t.isSet("projection.enabled")
	}
	d.Origin.ListsPartitions = d.Origin.ListsPartitions && len(d.PartitionColumns) > 0
	if err != nil {
		return err
	}
	if _, err = external.Open(nil, entry.Format, *d); errors.Is(err, external.ErrFormat) {
		return fmt.Errorf("its format is %.100s; %s", entry.Format, rewrite)
	}
	return cmp.Or(err, columnsErr, external.CheckColumns(entry.Format, *d))
}

func (t Table) sparkOptions() map[string]string {
	options := map[string]string{}
	for key, value := range redact.Map(t.StorageDescriptor.SerdeInfo.Parameters) {
		if !strings.EqualFold(key, "path") && key != "serialization.format" {
			options[key] = value
		}
	}
	return options
}

// sparkParts returns the values of the parameters that Spark numbers from 0.
func (t Table) sparkParts(name string) (parts []string) {
	for {
		part, found := t.Parameters[sparkPrefix+"schema."+name+"."+strconv.Itoa(len(parts))]
		if !found {
			return parts
		}
		parts = append(parts, part)
	}
}

// columns puts the partition columns last. For a format of its own, Spark gives Hive a
// dummy column and keeps the real ones in parameters.
func (t Table) columns() (fields []types.Field, partitions []string, err error) {
	text := cmp.Or(t.Parameters[sparkPrefix+"schema"], strings.Join(t.sparkParts("part"), ""))
	if text == "" || t.provider() == "" {
		for _, key := range t.PartitionKeys {
			partitions = append(partitions, key.Name)
		}
		if fields, err = fieldsOf(slices.Concat(t.StorageDescriptor.Columns, t.PartitionKeys)); err != nil {
			return nil, nil, err
		}
		return fields, partitions, nil
	}
	all, err := types.Parse(text)
	if err != nil {
		return nil, nil, errors.New("the schema that Spark recorded for it cannot be read; create it again in its metastore")
	}
	partitions = t.sparkParts("partCol")
	for _, f := range all.Fields {
		f.Nullable = true
		fields = append(fields, f)
	}
	slices.SortStableFunc(fields, func(a, b types.Field) int {
		return slices.Index(partitions, a.Name) - slices.Index(partitions, b.Name)
	})
	return fields, partitions, nil
}

// Timestamp is a time as Hive and Glue give it: Unix seconds, or 0 for none.
type Timestamp float64

// Millis converts t.
func (t Timestamp) Millis() metastore.Millis { return metastore.Millis(t * 1000) }

// IsSameTable reports whether what a metastore now lists under a name is the table that
// Tarn knows by it, and so may have that one's grants. Neither Hive nor Glue gives a
// table an id, so it goes by when the table was created and where it is.
func IsSameTable(known, listed metastore.Table) bool {
	recreated := differ(known.Definition.Origin.CreatedAt, listed.Definition.Origin.CreatedAt)
	moved := differ(known.Location, listed.Location)
	if known.Definition.Origin.Missing {
		return !recreated && !moved
	}
	// Engines overwrite a table by creating it again in its place.
	return !recreated || !moved
}

// MayBeSameDatabase reports whether the times at which two databases were created allow
// them to be one. Hive gives none.
func MayBeSameDatabase(a, b metastore.Millis) bool { return !differ(a, b) }

// differ is false if either value is not known.
func differ[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

// PartitionDirectories returns the keys, under a table's location, of the partitions that
// its metastore records. Each must be where Hive would put it, in the table's format.
func PartitionDirectories(ctx context.Context, source Source, entry metastore.Table) (map[string]bool, error) {
	partitions, err := source.Partitions(ctx, entry.Schema, entry.Name)
	if err != nil {
		return nil, err
	}
	directories, serdes := map[string]bool{}, map[string]bool{}
	for _, p := range partitions {
		at, err := parseLocation(p.StorageDescriptor.Location)
		key, inside := entry.Location.Rel(at)
		if err != nil || !inside || !external.NamesPartition(key, entry.Definition.PartitionColumns, p.Values) {
			return nil, metastore.ErrForeignUnreadable.New("the partition (%.200s) of %s is not in a column=value directory under the table's location; move it there, or %s", strings.Join(p.Values, ", "), entry.FullName(), rewrite)
		}
		directories[key] = true
		if serde := p.StorageDescriptor.SerdeInfo.SerializationLibrary; serde != "" {
			serdes[serde] = true
		}
	}
	if len(serdes) > 1 {
		return nil, metastore.ErrForeignUnreadable.New("the partitions of %s are in several formats; %s", entry.FullName(), rewrite)
	}
	return directories, nil
}
