package metastore

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/wait"
)

// ErrLeaseLost reports work that another process has taken over.
var ErrLeaseLost = fault.Class{Name: "LEASE_LOST", State: "40001"}

const (
	// DefaultLeaseTime is how long a process may be silent before its work is taken over.
	DefaultLeaseTime = 30 * time.Second
	// pinnedLeaseTime is that time while it makes requests that must not arrive late.
	pinnedLeaseTime = time.Hour
	// renewalsPerLease lets two renewals in a row fail.
	renewalsPerLease = 3
)

// TryLease takes the right to a piece of work, unless another has it: then release is
// nil. The work must use the context that comes back. That ends if the lease is lost,
// and an Update under it commits only while the lease stands.
//
// On one machine a lease is a file lock, which ends with its process and no sooner.
func (s *Store) TryLease(ctx context.Context, name string) (held context.Context, release func(), err error) {
	if s.leaseTime == 0 {
		lock, err := s.tryFileLock(url.PathEscape(name))
		if lock == nil {
			return ctx, nil, s.Failure(ctx, err)
		}
		return ctx, func() { unlock(lock) }, nil
	}
	l := &lease{store: s, name: name, token: rand.Text()}
	if taken, err := l.take(ctx); !taken {
		return ctx, nil, err
	}
	held, l.end = context.WithCancelCause(context.WithValue(ctx, leaseKey{}, l))
	// The work may go on to undo itself after ctx has ended.
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	var refresher sync.WaitGroup
	refresher.Go(func() { l.keep(keeping) })
	return held, func() {
		stop()
		refresher.Wait()
		l.release(context.WithoutCancel(ctx))
	}, nil
}

// RenewalInterval is how often a lease is renewed, or zero if none expires.
func (s *Store) RenewalInterval() time.Duration { return s.leaseTime / renewalsPerLease }

// LeasesExpire reports whether a process that lives can lose a lease.
func (s *Store) LeasesExpire() bool { return s.leaseTime > 0 }

// CountLeases returns how many unexpired leases have a name that starts with prefix.
func (s *Store) CountLeases(ctx context.Context, prefix string) (count int, err error) {
	err = s.RetryOutages(ctx, func() error {
		return s.db.GetContext(ctx, &count, s.db.Rebind(`SELECT COUNT(*) FROM leases WHERE name LIKE ? AND expires_at > `+s.clock()), prefix+"%")
	})
	return count, err
}

// IsHeld reports whether the lease that LeaseToken gave a token for still stands.
func (s *Store) IsHeld(ctx context.Context, token string) (held bool, err error) {
	err = s.RetryOutages(ctx, func() error {
		return s.db.GetContext(ctx, &held, s.db.Rebind(`SELECT EXISTS (SELECT 1 FROM leases WHERE token = ? AND expires_at > `+s.clock()+`)`), token)
	})
	return held, err
}

// IsLocked reports whether a lease that is a file lock is held. Those who ask do not hold it.
func (s *Store) IsLocked(name string) bool {
	lock := flock.New(s.home.Join("locks").Join(url.PathEscape(name)).Path(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// ForgetLeases deletes those that ended over a day ago.
func (s *Store) ForgetLeases(ctx context.Context) error {
	_, err := s.changesRow(ctx, `DELETE FROM leases WHERE expires_at < `+s.clock()+` - ?`, (24 * time.Hour).Milliseconds())
	return err
}

// tryFileLock returns nil if another holds the lock.
func (s *Store) tryFileLock(name string) (*flock.Flock, error) {
	dir := s.home.Join("locks")
	if err := os.MkdirAll(dir.Path(), 0o777); err != nil {
		return nil, err
	}
	for {
		lock := flock.New(dir.Join(name).Path(), flock.SetPermissions(0o666))
		if locked, err := lock.TryLock(); !locked {
			return nil, err
		}
		// Its last holder may have removed the file after we opened it.
		opened, openedErr := lock.Stat()
		named, err := os.Stat(lock.Path())
		if openedErr == nil && err == nil && os.SameFile(opened, named) {
			return lock, nil
		}
		err = fault.Ignore(err, fs.ErrNotExist)
		if err := errors.Join(openedErr, err, lock.Unlock()); err != nil {
			return nil, err
		}
	}
}

func unlock(lock *flock.Flock) {
	_ = os.Remove(lock.Path()) // A file that stays is used again.
	_ = lock.Unlock()          // It fails only if the descriptor is closed, which frees the lock too.
}

// lease is a row that its holder keeps renewing. The token is new for each holder.
type lease struct {
	store       *Store
	name, token string
	// pulse is a lock on a file named after the token. A process with the same home
	// sees by it that the holder has died, and need not wait for the lease to end.
	pulse *flock.Flock
	end   context.CancelCauseFunc

	lock      sync.Mutex
	renewedAt time.Time
	pins      int
}

type leaseKey struct{}

func leaseOf(ctx context.Context) *lease {
	l, _ := ctx.Value(leaseKey{}).(*lease)
	return l
}

func (l *lease) take(ctx context.Context) (taken bool, err error) {
	s := l.store
	var holders []struct {
		Token   string `db:"token"`
		Expired bool   `db:"expired"`
	}
	err = s.RetryOutages(ctx, func() error {
		return s.db.SelectContext(ctx, &holders, s.db.Rebind(`SELECT token, expires_at <= `+s.clock()+` AS expired FROM leases WHERE name = ?`), l.name)
	})
	if err != nil {
		return false, err
	}
	dead := ""
	for _, holder := range holders {
		if pulse := s.stoppedPulse(holder.Token); pulse != nil {
			defer unlock(pulse)
			dead = holder.Token
		} else if !holder.Expired {
			return false, nil
		}
	}
	if l.pulse, err = s.tryFileLock(l.token); l.pulse == nil {
		return false, s.Failure(ctx, err)
	}
	l.renewedAt = s.now()
	taken, err = s.changesRow(ctx, `INSERT INTO leases VALUES (?, ?, `+s.clock()+` + ?) ON CONFLICT (name) DO UPDATE
		SET token = excluded.token, expires_at = excluded.expires_at WHERE leases.token IN (?, excluded.token) OR leases.expires_at <= `+s.clock(),
		l.name, l.token, s.leaseTime.Milliseconds(), dead)
	if err != nil {
		_ = l.pulse.Unlock() // The row may be there all the same. The file stays, to say that it is free.
	} else if !taken {
		unlock(l.pulse)
	}
	return taken, err
}

// stoppedPulse returns the pulse of a holder that had this home, if it has died.
func (s *Store) stoppedPulse(token string) *flock.Flock {
	pulse := flock.New(s.home.Join("locks").Join(token).Path(), flock.SetFlag(os.O_RDONLY))
	if locked, _ := pulse.TryLock(); !locked {
		return nil
	}
	return pulse
}

func (l *lease) keep(ctx context.Context) {
	for wait.For(ctx, l.store.RenewalInterval()) == nil {
		if errors.Is(l.renew(ctx, 0), ErrLeaseLost) {
			return
		}
	}
}

// renew also revives a lease that has ended, if nobody has taken it.
func (l *lease) renew(ctx context.Context, pins int) error {
	l.lock.Lock()
	defer l.lock.Unlock()
	s, term := l.store, l.store.leaseTime
	if l.pins += pins; l.pins > 0 {
		term = max(term, pinnedLeaseTime)
	}
	started := s.now()
	renewed, err := s.changesRow(ctx, `UPDATE leases SET expires_at = `+s.clock()+` + ? WHERE token = ?`, term.Milliseconds(), l.token)
	if renewed {
		l.renewedAt = started
	} else if err == nil {
		return l.lost()
	}
	return err
}

func (l *lease) lost() error {
	err := ErrLeaseLost.New("this process was out of touch with the metastore for over %s, and another has taken over its work; check what became of it, and run the statement again if need be", l.store.leaseTime)
	l.end(err)
	return err
}

// isFresh asks both clocks: one may be set back, and the other stops with a suspended machine.
func (l *lease) isFresh() bool {
	l.lock.Lock()
	defer l.lock.Unlock()
	now := l.store.now()
	return max(now.Sub(l.renewedAt), now.Round(0).Sub(l.renewedAt)) < l.store.leaseTime-l.store.RenewalInterval()
}

func (l *lease) release(ctx context.Context) {
	l.end(nil)
	if _, err := l.store.changesRow(ctx, `DELETE FROM leases WHERE token = ?`, l.token); err != nil {
		_ = l.pulse.Unlock() // The file stays, to say that the lease is free.
		return
	}
	unlock(l.pulse)
}

// LeaseToken returns the token of the context's lease, or "" if it has none that can expire.
func LeaseToken(ctx context.Context) string {
	if l := leaseOf(ctx); l != nil {
		return l.token
	}
	return ""
}

// WithoutLease returns a context for what is harmless however late it is done.
func WithoutLease(ctx context.Context) context.Context {
	return context.WithValue(ctx, leaseKey{}, (*lease)(nil))
}

// CheckLease fails if the context has a lease that is lost. It asks the database only
// if a renewal is overdue.
func CheckLease(ctx context.Context) error {
	if l := leaseOf(ctx); l != nil && !l.isFresh() {
		return l.renew(ctx, 0)
	}
	return nil
}

// PinLease runs requests that would do harm if they arrived after a takeover. No store
// checks a token, so the context's lease is confirmed first, and made to outlast them.
func PinLease(ctx context.Context, requests func(context.Context) error) error {
	l := leaseOf(ctx)
	if l == nil {
		return requests(ctx)
	}
	defer l.renew(context.WithoutCancel(ctx), -1) //nolint:errcheck // The next renewal does it, or finds the lease lost.
	ctx, cancel := context.WithTimeout(ctx, pinnedLeaseTime/2)
	defer cancel()
	if err := l.renew(ctx, 1); err != nil {
		return err
	}
	return requests(ctx)
}

// Leaser is what takes leases: a Store, or something that stands in front of one.
type Leaser interface {
	TryLease(ctx context.Context, name string) (held context.Context, release func(), err error)
}

// AwaitLease is TryLease that waits so long for whoever has the lease. Release is nil if that was in vain.
func AwaitLease(ctx context.Context, from Leaser, name string, patience time.Duration) (held context.Context, release func(), err error) {
	_, err = wait.Until(ctx, patience, func() (bool, error) {
		held, release, err = from.TryLease(ctx, name)
		return release != nil, err
	})
	return held, release, err
}
