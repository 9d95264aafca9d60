// Package evolve holds Delta's rules for defining a table and for changing its
// schema, properties and protocol. It parses no SQL.
package evolve

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
	"tarn/internal/ground/redact"
	"tarn/internal/ground/types"
)

// Draft is the next definition of a table. Edit it, then commit its Transaction.
type Draft struct {
	Schema  types.Type
	Comment string

	base       *delta.Snapshot
	protocol   delta.Protocol
	properties map[string]string
	partitions []string
	clustering []Path
	// keepsFiles is true if the files of base stay in the table.
	keepsFiles bool
	// filesMapping is how the files to be read under this definition name their
	// columns. It is empty if none is written yet.
	filesMapping table.MappingMode
	// dormant features are asked for by base's definition, but its protocol lacks them.
	// An unrelated change must not turn them on, and so lock out its engines.
	dormant []delta.Feature
	// inherited is a schema that some engine has accepted. Its names and types may
	// stay, even where Tarn would refuse them.
	inherited types.Type
	// allowsIntervals is true if files that hold some are to be taken over.
	allowsIntervals bool
	// namesCopy is true if the change gives the location of Compatibility Mode.
	namesCopy bool
}

// From starts a change to a table.
func From(ctx context.Context, base *delta.Snapshot) (*Draft, error) {
	clustering, err := Clustering(ctx, base)
	d := &Draft{
		Schema: deepCopy(base.Schema), Comment: base.Metadata.Description,
		base: base, protocol: base.Protocol, properties: base.Metadata.WithProperties(nil).Configuration,
		partitions: slices.Clone(base.Metadata.PartitionColumns), clustering: clustering, inherited: base.Schema,
		filesMapping: base.Mapping(), keepsFiles: true,
	}
	d.dormant = slices.DeleteFunc(d.neededFeatures(), base.Protocol.Has)
	return d, err
}

// New starts the definition of a table with the given columns. If base is a table
// already, the definition replaces its own, and the caller must remove its files.
// The table then keeps its id and protocol.
func New(base *delta.Snapshot, columns []types.Field) *Draft {
	d := &Draft{base: base, protocol: base.Protocol, properties: map[string]string{}}
	if base.Version < 0 {
		d.protocol = newProtocol
	}
	d.Schema = rebuild(types.StructOf(columns...), func(f *types.Field) {
		for _, key := range []string{types.PhysicalNameKey, types.ColumnIDKey, types.NestedIDsKey, typeChangesKey, delta.IdentityMarkKey} {
			delete(f.Metadata, key)
		}
	})
	d.keepHistoryProperties()
	return d
}

// Like starts a new definition that is the same as that of another table.
func Like(ctx context.Context, base, model *delta.Snapshot) (*Draft, error) {
	d := New(base, model.Schema.Fields)
	d.Comment, d.inherited, d.partitions = model.Metadata.Description, model.Schema, slices.Clone(model.Metadata.PartitionColumns)
	maps.Copy(d.properties, Settings(redact.Map(model.Metadata.Configuration)))
	for name, condition := range Checks(model.Metadata.Configuration) {
		d.properties[checkPrefix+name] = condition
	}
	if model.Protocol.Has(delta.ColumnDefaults) {
		d.protocol = d.protocol.With(delta.ColumnDefaults)
	}
	var err error
	d.clustering, err = Clustering(ctx, model)
	return d, err
}

// AllowIntervals lets the table have such columns. Spark reads and writes them, but would not
// create the table, and other engines refuse it.
func (d *Draft) AllowIntervals() { d.allowsIntervals = true }

// keepHistoryProperties carries over from base what describes the table's whole
// history, and not one version.
func (d *Draft) keepHistoryProperties() {
	d.keepProperties(
		delta.CommitTimesProperty, delta.CommitTimesSinceVersion, delta.CommitTimesSinceTimestamp,
		maxColumnIDProperty, delta.ProtectedBeforeProperty, delta.RowsSuspendedProperty,
	)
}

// keepProperties sets or unsets some as base has them.
func (d *Draft) keepProperties(keys ...string) {
	for _, key := range keys {
		delete(d.properties, key)
		if value, ok := d.base.Metadata.Configuration[key]; ok {
			d.properties[key] = value
		}
	}
}

// Snapshot returns the base snapshot under the draft's definition, for writing or
// checking rows. It refuses a definition that breaks a rule.
func (d *Draft) Snapshot() (*delta.Snapshot, error) {
	if err := cmp.Or(d.protocol.CheckAlterable(), d.validate()); err != nil {
		return nil, err
	}
	d.assignColumnIDs()
	d.protocol = d.protocol.With(slices.DeleteFunc(d.neededFeatures(), d.isDormant)...)
	if err := d.checkIcebergRules(); err != nil {
		return nil, err
	}
	if !d.enabled(delta.CommitTimesProperty) {
		delete(d.properties, delta.CommitTimesSinceVersion)
		delete(d.properties, delta.CommitTimesSinceTimestamp)
	}
	if d.tracksRows() {
		d.nameRowTrackingColumns()
	}
	if err := d.recordClustering(); err != nil {
		return nil, err
	}

	next := *d.base
	metadata := &next.Metadata
	if d.base.Version < 0 {
		metadata.ID, metadata.CreatedTime = uuid.NewString(), new(d.base.Log.Now().UnixMilli())
	}
	metadata.Description, metadata.PartitionColumns, metadata.Configuration = d.Comment, d.partitions, maps.Clone(d.properties)
	*metadata = metadata.OpenToSpark(d.base.Metadata)
	next.Protocol, next.Schema = d.protocol, d.Schema
	if reflect.DeepEqual(d.Schema, deepCopy(d.base.Schema)) {
		return &next, nil // Its writer's spelling may hold more than Tarn reads.
	}
	var err error
	metadata.SchemaString, err = d.Schema.JSON()
	return &next, err
}

// Transaction returns the commit that gives the table this definition.
func (d *Draft) Transaction(ctx context.Context, operation string, parameters map[string]delta.Text) (*delta.Transaction, error) {
	next, err := d.Snapshot()
	if err != nil {
		return nil, err
	}
	tx := &delta.Transaction{Operation: operation, Parameters: parameters, Metadata: &next.Metadata}
	if !reflect.DeepEqual(next.Protocol, d.base.Protocol) {
		tx.Protocol = &next.Protocol
	}
	if tx.Domains, err = d.clusteringDomain(); err != nil {
		return nil, err
	}
	switch {
	case d.keepsFiles && d.tracksRows() && !d.base.TracksRows():
		err = d.backfillRowIDs(ctx, tx)
	case d.base.Protocol.Has(delta.RowTracking) && !d.protocol.Has(delta.RowTracking):
		err = d.forgetRowIDs(ctx, tx)
	case d.base.Protocol.Has(delta.Domains) && !d.protocol.Has(delta.Domains):
		err = d.checkNoDomains(ctx)
	}
	return tx, err
}

func (d *Draft) enabled(property string) bool {
	return delta.Metadata{Configuration: d.properties}.Enabled(property)
}

// EveryFile is the Reads of a transaction that depends on all of a table's rows.
func EveryFile(delta.Add) bool { return true }
