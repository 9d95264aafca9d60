package sql

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/features/optimize"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/features/optimize/predict"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/table"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

func (x *execution) setPredictiveOptimization(ctx context.Context, s *syntax.Alter, action *syntax.SetPredictiveOptimization) error {
	setting := metastore.Setting(action.Setting)
	if action.Setting == "INHERIT" {
		setting = metastore.Inherit
	}
	if s.Object != syntax.TableObject {
		name, err := x.namespaceName(s.Object, s.Name)
		if err != nil {
			return err
		}
		return x.caller.Optimize.SetNamespaceSetting(ctx, name, setting)
	}
	ref, err := x.ref(s.Name)
	if err != nil {
		return err
	}
	return x.caller.Optimize.SetTableSetting(ctx, ref, setting)
}

func (x *execution) setRowDeletion(ctx context.Context, name syntax.Name, s *syntax.SetRowDeletion) error {
	ref, err := x.ref(name)
	if err != nil {
		return err
	}
	var rule syntax.RowDeletion
	if s.Rule != nil {
		rule = *s.Rule
	}
	return x.caller.Optimize.SetRowDeletion(ctx, ref, rule.Days, rule.Column.Parts)
}

// setClustering keeps the table's keys under AUTO, until queries call for others.
func setClustering(d *evolve.Draft, clustering syntax.Clustering) error {
	if err := d.ClusterAutomatically(clustering.Auto); err != nil || clustering.Auto {
		return err
	}
	keys := clusteringPaths(clustering)
	if len(keys) == 0 {
		// Unlike a table that says nothing, this one is given no keys unasked.
		if err := d.SetProperties(map[string]string{evolve.AutoClusteringProperty: "false"}); err != nil {
			return err
		}
	}
	return d.ClusterBy(keys)
}

// checkKeys refuses keys by which no OPTIMIZE could order a finished definition's rows.
func checkKeys(d *evolve.Draft, clustering *syntax.Clustering) error {
	if clustering == nil {
		return nil
	}
	defined, err := d.Snapshot()
	if err != nil {
		return err
	}
	return maintain.CheckKeys(defined, clusteringPaths(*clustering))
}

// optimizationClause names a clause of the statement that only a managed table can have.
func optimizationClause(s *syntax.CreateTable) string {
	switch {
	case s.RowDeletion != nil:
		return "DELETE ROWS"
	case s.ClusterBy != nil && s.ClusterBy.Auto:
		return "CLUSTER BY AUTO"
	}
	return ""
}

// checkOptimizationTarget refuses such a clause on a table that will not be managed.
func checkOptimizationTarget(s *syntax.CreateTable) error {
	switch clause := optimizationClause(s); {
	case clause == "":
		return nil
	case s.Clone != nil:
		return unsupportedBut(s, clause+" on a clone", "add it with ALTER TABLE")
	case s.Location != "" || len(s.Options) > 0 || s.Format != "" && s.Format != "delta":
		return optimize.RequireManaged(metastore.Table{}, clause)
	}
	return nil
}

// checkOptimization holds such a clause to a definition that is about to be committed.
func (c *creation) checkOptimization(table tables.Table, d *evolve.Draft) error {
	clause := optimizationClause(c.CreateTable)
	if err := checkKeys(d, c.ClusterBy); err != nil || clause == "" {
		return err
	}
	if err := optimize.RequireManaged(table.Entry, clause); err != nil || c.RowDeletion == nil {
		return err
	}
	policy := table.Entry.Policy
	for _, mask := range policyChangeOf(c.CreateTable).masks {
		policy = policy.WithMask(metastore.Guard{Columns: mask.Columns})
	}
	if err := optimize.RefuseMaskedExpiry(policy, c.RowDeletion.Column.Parts); err != nil {
		return err
	}
	defined, err := d.Snapshot()
	if err == nil {
		_, err = maintain.NewExpiry(defined, c.RowDeletion.Days, c.RowDeletion.Column.Parts)
	}
	return err
}

// startOptimization sets the rule of a table that the statement has just defined.
func (c *creation) startOptimization(ctx context.Context, ref access.Ref) error {
	if c.RowDeletion == nil {
		return nil
	}
	return c.caller.Optimize.SetRowDeletion(ctx, ref, c.RowDeletion.Days, c.RowDeletion.Column.Parts)
}

// optimizationOf returns nil for a table that is not managed.
func (x *execution) optimizationOf(ctx context.Context, table inspection) (*optimize.Status, error) {
	if table.Type != metastore.Managed {
		return nil, nil
	}
	state, err := x.caller.Optimize.TableStatus(ctx, access.Ref{Name: table.FullName()})
	return &state, err
}

func rowDeletionSQL(u *optimize.Status) string {
	if u == nil || u.RowDeletion == nil {
		return ""
	}
	return fmt.Sprintf("DELETE ROWS %d DAYS AFTER %s", u.RowDeletion.Days, syntax.Name{Parts: u.RowDeletion.Column})
}

func optimizationRows(u *optimize.Status) []infoRow {
	if u == nil {
		return nil
	}
	return []infoRow{{"Predictive Optimization", u.Setting.String()}, {"Row Deletion", rowDeletionSQL(u)}}
}

func planRows(u *optimize.Status) []infoRow {
	if u == nil {
		return nil
	}
	if u.Obstacle != "" {
		return []infoRow{{"Nothing Planned", u.Obstacle}}
	}
	if u.Withheld {
		return []infoRow{{"Not Shown", "the table has a column mask or row filter, so seeing its plan takes MANAGE"}}
	}
	return slice.Map(u.Plan, func(v predict.Verdict) infoRow {
		if v.Planned {
			return infoRow{string(v.Kind), "planned: " + v.Reason}
		}
		return infoRow{string(v.Kind), "not planned: " + v.Reason}
	})
}

type (
	operationHead struct {
		Start     time.Time `column:"start_time"`
		End       time.Time `column:"end_time"`
		Catalog   string    `column:"catalog_name"`
		Schema    string    `column:"schema_name"`
		TableID   string    `column:"table_id"`
		TableName string    `column:"table_name"`
	}
	operationTail struct {
		ID      string            `column:"operation_id"`
		Status  string            `column:"operation_status"`
		Metrics map[string]string `column:"operation_metrics"`
		Unit    string            `column:"usage_unit"`
		Usage   int64             `column:"usage_quantity"`
		Reason  string            `column:"reason"`
		Effect  *string           `column:"effect"`
	}
	operationRow struct {
		operationHead
		Type string `column:"operation_type"`
		operationTail
	}
	upgradeRow struct {
		operationHead
		Feature string `column:"feature_name"`
		operationTail
	}
)

func operationRowOf(o optimize.TableOperation) operationRow {
	status := "SUCCESSFUL"
	if o.Failure != "" {
		status = "FAILED: " + o.Failure
	}
	return operationRow{
		operationHead{o.StartedAt.Time(), o.EndedAt.Time(), o.Table.Catalog, o.Table.Schema, o.TableID, o.Table.Table}, o.Kind,
		operationTail{o.ID, status, o.Metrics, "BYTES", o.Cost, o.Reason, OrNull(o.Effect)},
	}
}

func upgradeRowOf(o optimize.TableOperation) upgradeRow {
	row := operationRowOf(o)
	return upgradeRow{row.operationHead, o.Metrics[predict.FeatureMetric], row.operationTail}
}

// operationHistory is the system table of upgrades, or that of all other operations.
func operationHistory[Row any](x *execution, reader *lake.Caller, name string, row func(optimize.TableOperation) Row) *bind.Relation {
	scan := func(ctx context.Context, used []int, _ table.Predicate) (string, error) {
		return x.selectFrom(tabulateAll(func(yield func(Row, error) bool) {
			for o, err := range reader.Optimize.Operations(ctx) {
				if wanted := (o.Kind == string(predict.Upgrade)) == (name == access.UpgradesTable); (wanted || err != nil) && !yield(row(o), err) {
					return
				}
			}
		}), used)
	}
	return &bind.Relation{Name: strings.Split(name, "."), Schema: types.StructOf(Tabulate[Row](nil).Columns...), Scan: scan}
}
