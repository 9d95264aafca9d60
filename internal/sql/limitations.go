package sql

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
)

// limitations says what Tarn could not do to a table that it had converted. The table may be nil.
func limitations(ctx context.Context, caller *lake.Caller, table *delta.Snapshot) (found []string) {
	if table == nil {
		return nil
	}
	if err := table.Protocol.CheckAlterable(); err != nil {
		found = append(found, "no ALTER TABLE: "+err.Error())
	}
	if err := write.CheckRearrangeable(table); err != nil {
		return append(found, "no writes, compaction or expiry: "+err.Error())
	}
	if err := checkRulesBind(ctx, caller, table); err != nil {
		found = append(found, "no INSERT, UPDATE or MERGE: "+err.Error())
	}
	for _, f := range table.Schema.Fields {
		if t := f.Collated(); t.Holds(types.Type.IsCollated) || t.Holds(types.Type.IsGeospatial) {
			found = append(found, fmt.Sprintf("no comparisons or functions on %s: its type %s is only carried over", f.Name, t))
		}
	}
	if table.IcebergCompat() > 0 && slices.Contains(table.Metadata.Formats(), delta.IcebergFormat) {
		found = append(found, "no update of the Iceberg metadata that Spark writes: read the table through Tarn's Iceberg catalog")
	}
	return found
}

// checkRulesBind refuses constraints, generated columns and defaults that Tarn cannot evaluate.
func checkRulesBind(ctx context.Context, caller *lake.Caller, table *delta.Snapshot) error {
	work := caller.Optimize.Engine.Statement()
	defer work.Close()
	e := bareEdit(ctx, caller, caller.Optimize.Engine, work, table)
	e.Writer = new(write.Writer) // It only gathers the checks.
	if _, err := e.enforceRules(); err != nil {
		return err
	}
	return e.fillDefaults(e.emptyRow())
}
