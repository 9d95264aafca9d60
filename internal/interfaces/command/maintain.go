package command

import (
	"context"
	"errors"
	"io"

	"tarn/internal/core/access"
	"tarn/internal/core/record"
	"tarn/internal/core/tables"
	"tarn/internal/features/optimize"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
	"tarn/internal/sql"
)

// Maintain does the cleanup that is due, and runs predictive optimization.
type Maintain struct {
	lasting
	optimize.RunOptions
}

// Run implements Command.
func (c *Maintain) Run(ctx context.Context, env Env) error {
	type row struct {
		Table    string `column:"table"`
		What     string `column:"action"`
		Location string `column:"location"`
		Files    int64  `column:"files"`
		Bytes    int64  `column:"bytes"`
	}
	chores, err := env.Caller.Cleaner.Maintain(ctx, c.DryRun)
	if !errors.Is(err, access.ErrDenied) && !errors.Is(err, metastore.ErrNeedsRecovery) {
		state, optimizationErr := env.Caller.Optimize.Run(ctx, c.RunOptions)
		chores, err = append(chores, state...), errors.Join(err, optimizationErr)
	}
	if err != nil && len(chores) == 0 {
		return err
	}
	rows := slice.Map(chores, func(chore tables.Chore) row {
		return row{chore.Table.String(), chore.What, chore.Location.String(), chore.Files, chore.Bytes}
	})
	return errors.Join(env.Emit(sql.Tabulate(rows)), err)
}

// Backup copies the metastore. Each row holds the next bytes of the copy.
type Backup struct{ lasting }

// Run implements Command.
func (*Backup) Run(ctx context.Context, env Env) error {
	return env.Caller.Recovery.Backup(ctx, func(content io.Reader) error {
		return env.Emit(sql.Stream([]types.Field{{Name: "content", Type: types.Of(types.Binary)}}, func(yield func([]any, error) bool) {
			for {
				block, err := io.ReadAll(io.LimitReader(content, 1<<20))
				if err == nil && len(block) == 0 || !yield([]any{block}, err) || err != nil {
					return
				}
			}
		}))
	})
}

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
