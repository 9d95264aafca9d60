package command

import (
	"context"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/sql"
)

// CreateToken makes a token. Its one value is the secret.
type CreateToken struct {
	Principal, Comment  string
	LifetimeNanoseconds int64
}

// Run implements Command.
func (c *CreateToken) Run(ctx context.Context, env Env) error {
	type row struct {
		Secret string `column:"token"`
	}
	secret, _, err := env.Caller.CreateToken(ctx, access.NewToken{Principal: c.Principal, Comment: c.Comment, Lifetime: time.Duration(c.LifetimeNanoseconds)})
	return env.emitUnless(err, sql.Tabulate([]row{{secret}}))
}

// Tokens lists tokens, without their secrets.
type Tokens struct{}

// Run implements Command.
func (*Tokens) Run(ctx context.Context, env Env) error {
	tokens, err := env.Caller.Tokens(ctx)
	if err != nil {
		return err
	}
	type row struct {
		ID        string    `column:"id"`
		Principal string    `column:"principal"`
		Comment   string    `column:"comment"`
		CreatedAt time.Time `column:"created_at"`
		CreatedBy string    `column:"created_by"`
		ExpiresAt time.Time `column:"expires_at"`
	}
	rows := slice.Map(tokens, func(t metastore.Token) row {
		return row{t.ID, t.Principal, t.Comment, t.CreatedAt.Time(), t.CreatedBy, t.ExpiresAt.Time()}
	})
	return env.Emit(sql.Tabulate(rows))
}

// RevokeToken ends a token.
type RevokeToken struct{ ID string }

// Run implements Command.
func (c *RevokeToken) Run(ctx context.Context, env Env) error {
	return env.Caller.RevokeToken(ctx, c.ID)
}
