package command

import (
	"context"
	"errors"

	"tarn/internal/core/record"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/sql"
)

// Recover brings an empty or older metastore up to what its managed locations hold.
type Recover struct {
	lasting
	Locations []string
	Without   []string
	DryRun    bool
}

// Run implements Command.
func (c *Recover) Run(ctx context.Context, env Env) error {
	type row struct {
		Kind   string `column:"kind"`
		Name   string `column:"name"`
		Action string `column:"action"`
	}
	locations, err := slice.TryMap(c.Locations, storage.Parse)
	if err != nil {
		return err
	}
	without, err := slice.TryMap(c.Without, storage.Parse)
	if err != nil {
		return err
	}
	steps, err := env.Caller.Recovery.Recover(ctx, locations, c.DryRun, without...)
	if err != nil && len(steps) == 0 {
		return err
	}
	rows := slice.Map(steps, func(step record.Step) row { return row(step) })
	return errors.Join(env.Emit(sql.Tabulate(rows)), err)
}
