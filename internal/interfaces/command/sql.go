package command

import (
	"context"

	"tarn/internal/ground/slice"
	"tarn/internal/sql"
	"tarn/internal/sql/syntax"
)

// Statement runs one statement of a script.
type Statement struct {
	// Text is in bytes, so that it is the parser that refuses what is not UTF-8.
	Text       []byte
	Start      syntax.Pos
	Parameters map[string]syntax.Parameter
}

// Run implements Command.
func (c *Statement) Run(ctx context.Context, env Env) error {
	env.Session.Parameters = c.Parameters
	return env.Session.Run(ctx, syntax.Source{Text: string(c.Text), Start: c.Start}, env.Emit)
}

// Complete lists what the word at the cursor could become. Each row holds the word
// and one completion.
type Complete struct{ Before, After string }

// Run implements Command.
func (c *Complete) Run(ctx context.Context, env Env) error {
	type row struct {
		Word       string `column:"word"`
		Completion string `column:"completion"`
	}
	word, completions := env.Session.Complete(ctx, c.Before, c.After)
	rows := slice.Map(completions, func(completion string) row { return row{word, completion} })
	return env.Emit(sql.Tabulate(rows))
}
