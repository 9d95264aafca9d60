package lake_test

import (
	"context"
	"maps"

	"tarn/internal/core/access"
	"tarn/internal/engine/query"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta/vacuum"
	"tarn/internal/ground/metastore"
	"tarn/internal/lake"
)

func init() {
	t := access.Ref{Name: metastore.TableName{Catalog: "main", Schema: "default", Table: "t"}}
	// The table has no files, so the engine never starts.
	engine := query.NewEngine(query.Options{})
	modifying := func(call func(context.Context, *lake.Caller) error) operation {
		return operation{onT("MODIFY", "SELECT"), func(ctx context.Context, _ *governed, c *lake.Caller) error { return call(ctx, c) }}
	}
	maps.Copy(featureOperations, map[string]operation{
		"Optimize.Optimize": modifying(func(ctx context.Context, c *lake.Caller) error {
			return last(c.Optimize.Optimize(ctx, t, engine, maintain.OptimizeOptions{}))
		}),
		"Optimize.Analyze": modifying(func(ctx context.Context, c *lake.Caller) error {
			return only(c.Optimize.Analyze(ctx, t, engine, maintain.AnalyzeOptions{}))
		}),
		"Optimize.Repair":  modifying(func(ctx context.Context, c *lake.Caller) error { return only(c.Optimize.Repair(ctx, t, engine, false)) }),
		"Optimize.TidyLog": modifying(func(ctx context.Context, c *lake.Caller) error { return only(c.Optimize.TidyLog(ctx, t)) }),
		"Optimize.Vacuum": modifying(func(ctx context.Context, c *lake.Caller) error {
			return last(c.Optimize.Vacuum(ctx, t, vacuum.Options{}, false))
		}),
	})
}
