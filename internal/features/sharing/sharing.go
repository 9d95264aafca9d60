// Package sharing shares tables with recipients who are no principals of the catalog. Package
// share turns a table into the answers of the Delta Sharing protocol.
package sharing

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/google/uuid"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/tables"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// Service manages shares and recipients for one caller.
type Service struct {
	Caller *access.Caller
	Tables *tables.Service
}

// NewProfile asks for the token of a recipient's profile file.
type NewProfile struct {
	Recipient string
	// Endpoint is the URL at which the recipient reaches the sharing protocol.
	Endpoint string
	// Lifetime is the default if zero. Grace is how long earlier tokens go on.
	Lifetime, Grace time.Duration
}

// CreateProfile returns a recipient's new secret, which is not kept, and when it ends.
func (s *Service) CreateProfile(ctx context.Context, p NewProfile) (secret string, expires time.Time, err error) {
	secret = "tarn_share_" + rand.Text()
	token := metastore.RecipientToken{ID: uuid.NewString(), Hash: access.HashToken(secret), Endpoint: p.Endpoint, URLKey: rand.Text()}
	err = s.Caller.Change(ctx, audit.On("rotateRecipientToken", "name", p.Recipient, "token_id", token.ID, "endpoint", p.Endpoint), func(tx *access.Tx) error {
		recipient, err := tx.ShareOrRecipient(metastore.RecipientKind, p.Recipient, metastore.Manage)
		if err != nil {
			return err
		}
		if p.Lifetime < 0 || p.Grace < 0 {
			return fault.ErrInvalid.New("a token's lifetime and grace cannot be negative; give durations such as 720h")
		}
		token.RecipientID, token.CreatedAt = recipient.ID, tx.Now()
		token.ExpiresAt = token.CreatedAt.Add(cmp.Or(p.Lifetime, access.DefaultTokenLifetime))
		return tx.Unchecked.RotateRecipientToken(token, token.CreatedAt.Add(p.Grace))
	})
	if err != nil {
		return "", time.Time{}, err
	}
	return secret, token.ExpiresAt.Time(), nil
}
