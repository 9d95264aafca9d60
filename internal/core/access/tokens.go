package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"tarn/internal/core/audit"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// Failures to prove who one is, or to find a token.
var (
	ErrUnauthenticated = fault.Class{Name: "UNAUTHENTICATED", State: "28000"}
	ErrTokenNotFound   = fault.Class{Name: "TOKEN_DOES_NOT_EXIST", State: "42704"}
)

// DefaultTokenLifetime is how long a token lasts unless its creator says.
const DefaultTokenLifetime = 90 * 24 * time.Hour

func errBadToken() error {
	return ErrUnauthenticated.New("the token is unknown, expired or revoked; ask a metastore admin to run `tarn token create` for you")
}

// HashToken needs no salt or stretching, as a token is 130 random bits.
func HashToken(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Authenticate returns the confined caller that a token stands for.
func (h *Home) Authenticate(ctx context.Context, secret string, client Client) (*Caller, error) {
	hash := HashToken(secret)
	var token metastore.Token
	err := h.Meta.ViewCached(ctx, func(tx *metastore.Tx) (err error) {
		if err := tx.CheckRecovered(); err != nil {
			return ConcealRecovery(err)
		}
		if token, err = tx.TokenByHash(hash); err == nil && token.ExpiresAt <= tx.Now() {
			return errBadToken()
		}
		return err
	})
	c := h.Remote(token.Principal, client)
	c.tokenHash = hash
	if err != nil {
		c.Audit(audit.On("tokenLogin"), err)
		return nil, err
	}
	return c, nil
}

// Identify returns the confined caller for a name that an identity provider has
// vouched for, and adds the user if it is new.
func (h *Home) Identify(ctx context.Context, name string, client Client) (*Caller, error) {
	principal, err := Read(ctx, h.Admin(), func(tx *Tx) (metastore.Principal, error) { return tx.Unchecked.Principal(name) })
	if errors.Is(err, metastore.ErrPrincipalNotFound) {
		err = h.Meta.Update(ctx, func(tx *metastore.Tx) (err error) {
			principal, err = h.Remote(name, client).enroll(tx, name)
			return err
		})
	}
	if errors.Is(err, fault.ErrInvalid) || err == nil && (principal.Kind == metastore.Group || principal.Name == metastore.Admin) {
		err = ErrUnauthenticated.New("the identity provider calls you %.300q, which is reserved or not a valid name; ask a metastore admin for a token", name)
	}
	if err != nil {
		h.Remote(audit.Clip(name), client).Audit(audit.On("oidcLogin"), err)
		return nil, err
	}
	return h.Remote(principal.Name, client), nil
}

// enroll finds a principal, or adds it as a user.
func (c *Caller) enroll(tx *metastore.Tx, name string) (metastore.Principal, error) {
	principal, err := tx.Principal(name)
	if !errors.Is(err, metastore.ErrPrincipalNotFound) {
		return principal, err
	}
	if principal, err = tx.AddPrincipal(metastore.User, name, c.user); err != nil {
		return principal, err
	}
	return principal, c.AuditIn(tx, audit.On("createPrincipal", "kind", string(metastore.User), "name", principal.Name))
}

// NewToken asks for a token. No Lifetime means the default.
type NewToken struct {
	Principal, Comment string
	Lifetime           time.Duration
}

// CreateToken returns a new secret, which is not kept, and adds the principal as a
// user if it is new. Only admins may, so that no token can prolong itself.
func (c *Caller) CreateToken(ctx context.Context, request NewToken) (secret string, token metastore.Token, err error) {
	secret, token = "tarn_"+rand.Text(), metastore.Token{ID: uuid.NewString(), Comment: request.Comment, CreatedBy: c.user}
	err = c.Change(ctx, audit.On("createToken", "principal", request.Principal, "token_id", token.ID), func(tx *Tx) error {
		if err := tx.RequireAdmin(); err != nil {
			return err
		}
		if request.Lifetime < 0 {
			return fault.ErrInvalid.New("a token's lifetime cannot be negative; give a duration such as 720h")
		}
		principal, err := c.enroll(tx.Unchecked, request.Principal)
		if err != nil {
			return err
		}
		if principal.Kind == metastore.Group {
			return fault.ErrInvalid.New("%s is a group, which cannot have a token; name a user or service principal", principal.Name)
		}
		token.Principal, token.CreatedAt = principal.Name, tx.Now()
		token.ExpiresAt = token.CreatedAt.Add(cmp.Or(request.Lifetime, DefaultTokenLifetime))
		return tx.Unchecked.AddToken(token, HashToken(secret))
	})
	if err != nil {
		return "", metastore.Token{}, err
	}
	return secret, token, nil
}

// Tokens lists the caller's tokens, or to an admin all, oldest first.
func (c *Caller) Tokens(ctx context.Context) ([]metastore.Token, error) {
	return ReadAudited(ctx, c, audit.On("listTokens"), (*Tx).tokens)
}

func (tx *Tx) tokens() ([]metastore.Token, error) {
	tokens, err := tx.Unchecked.Tokens()
	return slices.DeleteFunc(tokens, func(t metastore.Token) bool { return !tx.admin && t.Principal != tx.user }), err
}

// RevokeToken ends one of the tokens that Tokens lists.
func (c *Caller) RevokeToken(ctx context.Context, id string) error {
	// Someone may give the secret by mistake, and it must reach no log.
	parsed, err := uuid.Parse(strings.TrimSpace(id))
	if err != nil {
		return ErrTokenNotFound.New("that is not a token's id; `tarn token list` shows the ids")
	}
	id = parsed.String()
	return c.Change(ctx, audit.On("revokeToken", "token_id", id), func(tx *Tx) error {
		tokens, err := tx.tokens()
		if !slices.ContainsFunc(tokens, func(t metastore.Token) bool { return t.ID == id }) {
			return cmp.Or(err, ErrTokenNotFound.New("there is no token %s that %s can revoke; `tarn token list` shows the ids", id, tx.user))
		}
		return tx.Unchecked.DeleteToken(id)
	})
}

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

// AccessTokenPrefix starts the secret of a session that a client gives in place of a token.
const AccessTokenPrefix = "tarnat_"

const accessTokenLifetime = time.Hour

// GrantAccessToken opens a short session for a service principal that came with a token, and
// calls itself by its name or id. Revoking that token ends the session.
func (c *Caller) GrantAccessToken(ctx context.Context, clientID string) (secret string, lifetime time.Duration, err error) {
	secret = AccessTokenPrefix + rand.Text()
	err = c.Change(ctx, audit.On("mintOAuthToken"), func(tx *Tx) error {
		principal, err := tx.Unchecked.Principal(c.runsAs)
		if err != nil {
			return err
		}
		// Clients differ in whether they escape it.
		unescaped, _ := url.QueryUnescape(clientID)
		isOwn := strings.EqualFold(clientID, principal.Name) || strings.EqualFold(unescaped, principal.Name) || clientID == principal.ID
		if principal.Kind != metastore.ServicePrincipal || !isOwn {
			return ErrUnauthenticated.New("the secret is not that of a service principal with this id; run CREATE SERVICE PRINCIPAL, and then `tarn token create` for it")
		}
		token, err := tx.Unchecked.TokenByHash(c.tokenHash)
		if err != nil {
			return err
		}
		expiry := min(token.ExpiresAt, tx.Now().Add(accessTokenLifetime))
		lifetime = expiry.Time().Sub(tx.Now().Time())
		return tx.Unchecked.AddSession(metastore.Session{Hash: HashToken(secret), Principal: c.runsAs, TokenHash: c.tokenHash, ExpiresAt: expiry})
	})
	return secret, lifetime, err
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
