package sql

import (
	"context"
	"time"

	"tarn/internal/core/tables"
	"tarn/internal/engine/changes"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/bind"
	"tarn/internal/sql/syntax"
)

var errChangesArguments = fault.Class{Name: "DELTA_CDC_INVALID_ARGUMENTS", State: "42605"}

// TableFunction implements bind.Resolver.
func (r *resolver) TableFunction(ctx context.Context, function string, args []any, in bind.Namespace) (*bind.Relation, error) {
	if in.Definer != "" {
		r.x.work.HideTally()
	}
	if function == "read_files" {
		return r.readFiles(ctx, args, in)
	}
	usage := errChangesArguments.New("%s takes a table's name as a string, the first version or timestamp, and the last if you like; write %[1]s('t', 2, 5)", function)
	if len(args) < 2 || len(args) > 3 {
		return nil, usage
	}
	if err := refuseInTransaction(r.x.caller, "CDF_READ", function); err != nil {
		return nil, err
	}
	text, ok := args[0].(string)
	if !ok {
		return nil, usage
	}
	name, err := syntax.ParseName(text)
	if err != nil {
		return nil, err
	}
	opened, err := r.latest(ctx, name, in)
	if err != nil {
		return nil, err
	}
	bounds := []changes.Bound{{}, {Version: opened.Snapshot.Version}}
	for i, arg := range args[1:] {
		if text, ok := arg.(string); ok {
			if arg, err = r.binder(ctx).Constant(&syntax.Literal{Type: types.Of(types.String), Text: text}, types.Of(types.Timestamp)); err != nil {
				return nil, err
			}
		}
		switch bound := arg.(type) {
		case int64:
			bounds[i].Version = bound
		case time.Time:
			bounds[i].Time = &bound
		default:
			return nil, usage
		}
	}
	feed, err := changes.Open(ctx, opened.Snapshot, bounds[0], bounds[1])
	if err != nil {
		return nil, err
	}
	scan := func(ctx context.Context, columns []int, filter table.Predicate) (string, error) {
		return feed.Scan(ctx, r.x.work, columns, filter)
	}
	return &bind.Relation{Name: []string{function}, Schema: feed.Schema, Scan: scan}, nil
}

// latest opens a Delta table at the version that the statement sees.
func (r *resolver) latest(ctx context.Context, name syntax.Name, in bind.Namespace) (tables.Table, error) {
	ref, err := refIn(name, in)
	if err != nil {
		return tables.Table{}, err
	}
	entry, err := r.reader(in).Catalog.Entry(ctx, ref)
	if err != nil {
		return tables.Table{}, err
	}
	return r.open(ctx, r.reader(in), ref, entry, nil)
}
