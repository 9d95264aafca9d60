package command

import (
	"context"
	"time"

	"tarn/internal/features/checker"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/sql"
)

// Check verifies tables, their copies and the catalog, and fails if it finds anything.
type Check struct {
	lasting
	Of   Selection
	Deep bool
}

// Run implements Command.
func (c *Check) Run(ctx context.Context, env Env) error {
	type row struct {
		Table    *string `column:"table"`
		Finding  string  `column:"finding"`
		Location *string `column:"location"`
		Detail   string  `column:"detail"`
		Repair   string  `column:"repair"`
	}
	m, err := c.Of.migration()
	if err != nil {
		return err
	}
	findings, err := env.Caller.Checker.Check(ctx, checker.Request{Tables: m.Tables, In: m.In, Deep: c.Deep, Quote: sql.QuoteFullName})
	if err != nil {
		return err
	}
	rows := slice.Map(findings, func(f checker.Finding) row {
		return row{sql.OrNull(f.Table), string(f.Kind), sql.OrNull(f.Location.String()), f.Detail, f.Repair}
	})
	if err := env.Emit(sql.Tabulate(rows)); err != nil || len(rows) == 0 {
		return err
	}
	return checker.ErrFindings.New("findings: %d; make the repair that the report gives for each, and check again", len(rows))
}

// Leftovers lists the fenced locations that purged tables have left behind.
type Leftovers struct{ lasting }

// Run implements Command.
func (*Leftovers) Run(ctx context.Context, env Env) error {
	type row struct {
		Location string    `column:"location"`
		Table    *string   `column:"table"`
		LeftAt   time.Time `column:"left_at"`
		Readable bool      `column:"readable"`
		Error    *string   `column:"error"`
	}
	leftovers, err := env.Caller.Cleaner.Leftovers(ctx)
	rows := make([]row, len(leftovers))
	for i, left := range leftovers {
		rows[i] = row{Location: left.Location.String(), Table: sql.OrNull(left.TableName), LeftAt: left.LeftAt.Time(), Readable: left.Readable}
		if left.Err != nil {
			rows[i].Error = new(fault.Format(left.Err))
		}
	}
	return env.emitUnless(err, sql.Tabulate(rows))
}

// DeleteLeftover deletes the leftover at a path.
type DeleteLeftover struct {
	lasting
	Path   string
	DryRun bool
}

// Run implements Command.
func (c *DeleteLeftover) Run(ctx context.Context, env Env) error {
	type row struct {
		Location string `column:"location"`
		Status   string `column:"status"`
		Files    int64  `column:"files"`
		Bytes    int64  `column:"bytes"`
	}
	at, err := storage.Parse(c.Path)
	if err != nil {
		return err
	}
	chore, err := env.Caller.Cleaner.DeleteLeftover(ctx, at, c.DryRun)
	status := "DELETED"
	if c.DryRun {
		status = "WOULD_DELETE"
	}
	return env.emitUnless(err, sql.Tabulate([]row{{at.String(), status, chore.Files, chore.Bytes}}))
}
