package access

import (
	"cmp"
	"context"
	"slices"

	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
)

// Tx is a transaction of the metastore, and what a caller may do in the state that it sees.
// Its look-ups find only what the caller may know of.
type Tx struct {
	// Unchecked is the transaction itself, for use once the caller's privileges have been checked.
	Unchecked *metastore.Tx

	user string
	// roles are the caller's name and those of its groups.
	roles           []string
	admin, confined bool
	// failure is the first failed look-up of a check. It fails the transaction.
	failure error
}

// User returns the principal whose rights count.
func (tx *Tx) User() string { return tx.user }

// IsAdmin reports whether that is a metastore admin.
func (tx *Tx) IsAdmin() bool { return tx.admin }

// Confined is as for the Caller.
func (tx *Tx) Confined() bool { return tx.confined }

// Now returns the time of the transaction.
func (tx *Tx) Now() metastore.Millis { return tx.Unchecked.Now() }

// NewSecurable returns a new id and a name, for an object that the caller is to own.
func (tx *Tx) NewSecurable(name string) metastore.Securable {
	return tx.Unchecked.NewSecurable(name, tx.user)
}

// Touch notes in an object that the caller has changed it.
func (tx *Tx) Touch(s *metastore.Securable) { tx.Unchecked.Touch(s, tx.user) }

// FailIf makes the transaction fail with err at its end, unless that is nil. So a check
// that could not look something up never passes for an answer.
func (tx *Tx) FailIf(err error) {
	if tx.failure == nil {
		tx.failure = err
	}
}

// Within runs do with the rights that the caller has in an open transaction.
func (c *Caller) Within(unchecked *metastore.Tx, do func(*Tx) error) (err error) {
	tx := &Tx{Unchecked: unchecked, user: c.runsAs, admin: true, confined: c.confined}
	if c.confined {
		if tx.roles, err = c.roles(unchecked); err != nil {
			return err
		}
		tx.admin = tx.Is(metastore.Admins)
		unchecked.Discloses = tx.Sees
	}
	err = do(tx)
	return cmp.Or(tx.failure, err)
}

func (c *Caller) roles(tx *metastore.Tx) ([]string, error) {
	// An older metastore would honour tokens and grants that have been revoked since.
	if err := tx.CheckRecovered(); err != nil {
		return nil, ConcealRecovery(err)
	}
	if c.tokenHash != "" {
		if token, err := tx.TokenByHash(c.tokenHash); err != nil || token.ID == "" {
			return nil, cmp.Or(err, errBadToken())
		}
	}
	roles, err := tx.Roles(c.runsAs)
	if err == nil && !slices.Contains(roles, c.runsAs) {
		err = ErrUnauthenticated.New("the principal %s has been dropped; ask a metastore admin for access", c.runsAs)
	}
	return roles, err
}

// Read returns what find makes of one state of the metastore. Find may run twice.
func Read[T any](ctx context.Context, c *Caller, find func(*Tx) (T, error)) (T, error) {
	var found, none T
	err := c.Check(ctx, func(tx *Tx) (err error) {
		found, err = find(tx)
		return err
	})
	if err != nil {
		return none, err
	}
	return found, nil
}

// ReadAudited is Read for an operation of its own, which is audited.
func ReadAudited[T any](ctx context.Context, c *Caller, a audit.Action, find func(*Tx) (T, error)) (T, error) {
	found, err := Read(ctx, c, find)
	c.Audit(a, err)
	return found, err
}

// Check runs some checks in a read-only transaction, and audits nothing.
func (c *Caller) Check(ctx context.Context, allow func(*Tx) error) error {
	return c.home.Meta.ViewCached(ctx, func(tx *metastore.Tx) error { return c.Within(tx, allow) })
}

// Authorize runs the checks of an operation before it touches storage. Only a
// refusal is audited here.
func (c *Caller) Authorize(ctx context.Context, a audit.Action, allow func(*Tx) error) error {
	return c.AuditFailure(a, c.Check(ctx, allow))
}

// Change runs an operation in a write transaction, which also holds its audit event.
func (c *Caller) Change(ctx context.Context, a audit.Action, write func(*Tx) error) error {
	err := c.UpdateUnchecked(ctx, func(tx *metastore.Tx) error {
		if err := c.Within(tx, write); err != nil {
			return err
		}
		return c.AuditIn(tx, a)
	})
	return c.AuditFailure(a, err)
}

// ReadUnchecked returns what a read-only transaction finds, for an operation that has been authorized.
func ReadUnchecked[T any](ctx context.Context, c *Caller, find func(*metastore.Tx) (T, error)) (T, error) {
	return metastore.Find(ctx, c.home.Meta.View, find)
}

// UpdateUnchecked runs a write transaction, for an operation that has been authorized.
func (c *Caller) UpdateUnchecked(ctx context.Context, write func(*metastore.Tx) error) error {
	if c.defersRecord {
		return c.home.Meta.UpdateDeferred(ctx, write)
	}
	return c.home.Meta.Update(ctx, write)
}
