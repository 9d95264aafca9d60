package access

import (
	"context"
	"crypto/rand"
	"time"

	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
)

// SessionLifetime is the longest that a browser stays signed in.
const SessionLifetime = 12 * time.Hour

// OpenSession returns a secret that stands for the caller, but is no token. If the
// caller came with a token, the session ends no later than that does.
func (c *Caller) OpenSession(ctx context.Context) (secret string, err error) {
	secret = rand.Text()
	return secret, c.Change(ctx, audit.On("login"), func(tx *Tx) error {
		return tx.Unchecked.AddSession(metastore.Session{Hash: HashToken(secret), Principal: c.runsAs, TokenHash: c.tokenHash, ExpiresAt: tx.Now().Add(SessionLifetime)})
	})
}

// ResumeSession returns the confined caller that a session stands for.
func (h *Home) ResumeSession(ctx context.Context, secret string, client Client) (*Caller, error) {
	session, err := Read(ctx, h.Admin(), func(tx *Tx) (metastore.Session, error) {
		session, err := tx.Unchecked.Session(HashToken(secret))
		if session.TokenHash != "" {
			token, err := tx.Unchecked.TokenByHash(session.TokenHash)
			tx.FailIf(err)
			session.ExpiresAt = min(session.ExpiresAt, token.ExpiresAt)
		}
		if err == nil && session.ExpiresAt <= tx.Now() {
			err = ErrUnauthenticated.New("your session has ended; sign in again")
		}
		return session, err
	})
	if err != nil {
		return nil, err
	}
	c := h.Remote(session.Principal, client)
	c.tokenHash = session.TokenHash
	return c, nil
}

// CloseSession ends the session that has a secret.
func (c *Caller) CloseSession(ctx context.Context, secret string) error {
	return c.Change(ctx, audit.On("logout"), func(tx *Tx) error { return tx.Unchecked.DeleteSession(HashToken(secret)) })
}
