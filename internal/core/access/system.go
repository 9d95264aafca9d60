package access

import (
	"context"
	"iter"

	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
)

// The names of the catalog and schema that describe the others.
const (
	SystemCatalog     = "system"
	InformationSchema = "information_schema"
)

// The system tables. Their names are also their ids.
const (
	AccessSchema = SystemCatalog + ".access"
	AuditTable   = AccessSchema + ".audit"
	LineageTable = AccessSchema + ".table_lineage"
	QuerySchema  = SystemCatalog + ".query"
	QueryTable   = QuerySchema + ".history"
	// These two need no grant, as each caller is shown the rows of the tables that it sees.
	OperationsTable = SystemCatalog + ".storage.predictive_optimization_operations_history"
	UpgradesTable   = SystemCatalog + ".storage.auto_upgrade_operations_history"
)

// SystemObject returns the securable with an id, if it is in the system catalog.
func SystemObject(id string) (metastore.Object, bool) {
	o := metastore.Object{ID: id, Name: id, Owner: metastore.Admins}
	switch id {
	case SystemCatalog:
		o.Kind = metastore.CatalogKind
	case AccessSchema, QuerySchema:
		o.Kind, o.ParentID = metastore.SchemaKind, SystemCatalog
	case AuditTable, LineageTable:
		o.Kind, o.ParentID = metastore.TableKind, AccessSchema
	case QueryTable:
		o.Kind, o.ParentID = metastore.TableKind, QuerySchema
	}
	return o, o.Kind != ""
}

// Period is the time from one millisecond to another, both included.
type Period struct{ From, To metastore.Millis }

// AuditEvents reads the audit log.
func (c *Caller) AuditEvents(ctx context.Context, period Period) (iter.Seq2[metastore.Numbered[metastore.AuditEvent], error], error) {
	return Events[metastore.AuditEvent](ctx, c, AuditTable, period)
}

// LineageEvents reads the record of which tables were read and written.
func (c *Caller) LineageEvents(ctx context.Context, period Period) (iter.Seq2[metastore.Numbered[metastore.LineageEvent], error], error) {
	return Events[metastore.LineageEvent](ctx, c, LineageTable, period)
}

// QueryEvents reads the history of statements.
func (c *Caller) QueryEvents(ctx context.Context, period Period) (iter.Seq2[metastore.Numbered[metastore.QueryEvent], error], error) {
	return Events[metastore.QueryEvent](ctx, c, QueryTable, period)
}

// Events returns the rows of a system table over a period, to a caller with SELECT on it.
func Events[E metastore.Event](ctx context.Context, c *Caller, name string, period Period) (iter.Seq2[metastore.Numbered[E], error], error) {
	table, _ := SystemObject(name)
	err := c.Check(ctx, func(tx *Tx) error { return tx.Require(table, metastore.Select) })
	c.Audit(audit.On("readTable", "full_name_arg", name), err)
	if err != nil {
		return nil, err
	}
	return metastore.Events[E](ctx, c.home.Meta, period.From, period.To), c.home.Journal.Flush(ctx)
}
