package changes

import (
	"context"
	"iter"
	"slices"
	"time"

	"tarn/internal/ground/types"
)

const saveInterval = time.Second

// Output takes the rows of a stream.
type Output interface {
	// Columns comes before rows that may have other columns than the last. Those of
	// an earlier run count, so changed is false on resuming.
	Columns(columns []types.Field, changed bool) error
	Row(values []any) error
	// Flush makes all rows so far as safe as the output can.
	Flush() error
}

type recorder struct {
	*checkpoint
	output Output
	// saved is the position in the checkpoint's file, since savedAt.
	saved   position
	savedAt time.Time
	// broken is the output's failure, after which no one knows what it has taken.
	broken error
}

// Record has follow go on from a checkpoint, here or on a server, and sends the rows
// to output until ctx ends, which is no error. The checkpoint is then exactly after
// the last row.
func Record(ctx context.Context, path string, output Output, follow func(from Progress, emit Emit) error) error {
	c, err := openCheckpoint(ctx, path)
	if err != nil {
		return err
	}
	defer c.lock.Close()
	r := &recorder{checkpoint: c, output: output, saved: c.Next, savedAt: time.Now()}
	err = follow(c.Progress, func(columns []types.Field, rows iter.Seq2[[]any, error]) error { return r.take(ctx, columns, rows) })
	if ctx.Err() != nil {
		err = nil
	}
	if saveErr := r.flush(ctx); saveErr != nil {
		return saveErr
	}
	return err
}

func (r *recorder) take(ctx context.Context, columns []types.Field, rows iter.Seq2[[]any, error]) error {
	announced := false
	for row, err := range rows {
		if err != nil {
			return err
		}
		if row[0] != nil {
			return r.mark(ctx, row)
		}
		if !announced {
			if announced, err = true, r.announce(columns[leadingValues:]); err != nil {
				return err
			}
		}
		if r.broken = r.output.Row(row[leadingValues:]); r.broken != nil {
			return r.broken
		}
		r.Next = positionOf(row)
		if time.Since(r.savedAt) >= saveInterval {
			if err := r.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *recorder) mark(ctx context.Context, row []any) error {
	r.Next = positionOf(row)
	if r.TableID != "" {
		return r.flush(ctx)
	}
	r.TableID, r.Changes, r.saved = row[0].(string), row[leadingValues].(bool), r.Next
	return r.save(ctx)
}

// flush saves the position once the output holds all rows before it.
func (r *recorder) flush(ctx context.Context) error {
	if r.broken != nil || r.Next == r.saved {
		return r.broken
	}
	if r.broken = r.output.Flush(); r.broken != nil {
		return r.broken
	}
	if err := r.save(ctx); err != nil {
		return err
	}
	r.saved, r.savedAt = r.Next, time.Now()
	return nil
}

// announce tells the output the columns of the next rows.
func (r *recorder) announce(columns []types.Field) error {
	names := types.Names(columns)
	if err := r.output.Columns(columns, !slices.Equal(names, r.Columns)); err != nil {
		return err
	}
	r.Columns = names
	return nil
}
