// Package metastore keeps catalogs, schemas, tables and the locations that they
// hold, in a SQL database. It checks no privileges and touches no table's files.
package metastore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jmoiron/sqlx"
	_ "github.com/mattn/go-sqlite3" // registers the driver

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// ErrFailed reports that the database could not be read or written.
var ErrFailed = fault.Class{Name: "METASTORE_ERROR", State: "58030"}

const (
	databaseName = "metastore.db"
	// maxIdleConnections spares a busy server from opening one for each request.
	maxIdleConnections = 32
)

// Store is a metastore. Many goroutines and processes may use it at once.
type Store struct {
	queryCache atomic.Pointer[queryCache]
	db         *sqlx.DB
	home       storage.Location
	now        func() time.Time
	// writing queues this process's writers, which SQLite would have poll.
	writing  chan struct{}
	handouts handouts
	// allowances has one for each batch that this process has copied for at a limited rate.
	allowances sync.Map

	// AfterChange, if set, is given the records that an Update has just made out of date,
	// before that returns.
	AfterChange func(ctx context.Context, recordIDs []int64)
	// unverified is true if this process found the database upgraded, restored or moved.
	unverified bool

	// postgres is nil for SQLite.
	postgres *pgx.ConnConfig
	// where names the database in messages.
	where     string
	leaseTime time.Duration
	// noDisk is why this process may not use tables on disk, if it may not.
	noDisk error
}

// Cluster says how machines share a metastore. The zero value is one machine.
type Cluster struct {
	// DatabaseURL is that of PostgreSQL. Without it, the metastore is in the home.
	DatabaseURL string
	// LeaseTime is by default DefaultLeaseTime on PostgreSQL, and for ever on SQLite.
	LeaseTime time.Duration
	// Recovering lets a home that has lost its metastore start a new one.
	Recovering bool
}

// Open opens the metastore in a directory on disk, and creates it on first use.
func Open(ctx context.Context, home storage.Location, now func() time.Time) (*Store, error) {
	return Cluster{}.Open(ctx, home, now)
}

// Open opens the cluster's metastore, and creates it on first use.
func (c Cluster) Open(ctx context.Context, home storage.Location, now func() time.Time) (*Store, error) {
	s, err := c.connect(home, now)
	if err != nil {
		return nil, err
	}
	if err = s.prepare(ctx, c.Recovering); err == nil {
		err = s.noticeMove(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

func (c Cluster) connect(home storage.Location, now func() time.Time) (s *Store, err error) {
	s = &Store{home: home, now: now, writing: make(chan struct{}, 1), where: home.String(), leaseTime: c.LeaseTime}
	if c.DatabaseURL == "" {
		s.db, err = sqlx.Open("sqlite3", s.sqliteSource("_synchronous=FULL&_foreign_keys=1"))
	} else {
		s.leaseTime = cmp.Or(c.LeaseTime, DefaultLeaseTime)
		err = s.connectPostgres(c.DatabaseURL)
	}
	if err != nil {
		return nil, err
	}
	s.db.SetMaxIdleConns(maxIdleConnections)
	return s, nil
}

func (s *Store) sqliteSource(options string) string {
	return (&url.URL{Scheme: "file", Path: s.home.Join(databaseName).Path(), RawQuery: "mode=rw&_busy_timeout=60000&_stmt_cache_size=256&" + options}).String()
}

// Ping reports whether the database answers now.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.stamp(ctx)
	return s.Failure(ctx, err)
}

// Close releases the database.
func (s *Store) Close() error { return errors.Join(s.handouts.close(), s.db.Close()) }

// View runs read on one consistent state of the metastore. It never waits for
// writers.
func (s *Store) View(ctx context.Context, read func(*Tx) error) error {
	return s.transact(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}, func(*sqlx.Tx) error { return nil }, read)
}

// Find returns what find makes of a transaction of view, which is a store's View or its like.
func Find[T any](ctx context.Context, view func(context.Context, func(*Tx) error) error, find func(*Tx) (T, error)) (found T, err error) {
	err = view(ctx, func(tx *Tx) error {
		found, err = find(tx)
		return err
	})
	return found, err
}

// Update runs write while no other Update runs, in any process. Its changes are
// durable if it returns nil, and undone otherwise, unless the connection broke at the
// commit. Keep storage calls out of it.
func (s *Store) Update(ctx context.Context, write func(*Tx) error) error {
	outdated, err := s.update(ctx, write)
	if err == nil && len(outdated) > 0 && s.AfterChange != nil {
		s.AfterChange(ctx, outdated)
	}
	return err
}

// UpdateDeferred is Update without AfterChange, for a caller who sees to the records later.
func (s *Store) UpdateDeferred(ctx context.Context, write func(*Tx) error) error {
	_, err := s.update(ctx, write)
	return err
}

func (s *Store) update(ctx context.Context, write func(*Tx) error) (outdated []int64, err error) {
	err = s.write(ctx, 1, func(tx *Tx) (err error) {
		if err = write(tx); err == nil {
			outdated, err = tx.saveChanges()
		}
		return err
	})
	return outdated, err
}

// write adds to the count of writes, and so ends what every process remembers,
// unless count is 0.
func (s *Store) write(ctx context.Context, count int, write func(*Tx) error) error {
	select {
	case s.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-s.writing }()
	if count > 0 {
		defer s.queryCache.Store(nil)
	}
	if s.Shared() {
		return s.writeShared(ctx, count, write)
	}
	// A transaction that its context ends is undone in the background, and would hold up the next.
	steady := context.WithoutCancel(ctx)
	lock := func(tx *sqlx.Tx) error { return s.lockWrites(steady, tx, count) }
	return s.transact(steady, nil, lock, func(tx *Tx) error { return cmp.Or(write(tx), ctx.Err()) })
}

// lockWrites waits for other writers. The same statement checks the token of the
// context's lease, and keeps it from being taken over until the transaction ends.
func (s *Store) lockWrites(ctx context.Context, tx *sqlx.Tx, count int) error {
	query, args := `UPDATE write_lock SET writes = writes`, []any{}
	if count > 0 {
		query, args = query+` + 1, stamp = ?`, append(args, rand.Int64())
	}
	held := leaseOf(ctx)
	if held != nil {
		hold := ``
		if s.Shared() {
			hold = ` FOR KEY SHARE`
		}
		query, args = query+` WHERE EXISTS (SELECT 1 FROM leases WHERE token = ?`+hold+`)`, append(args, held.token)
	}
	locked, err := anyChanged(tx.ExecContext(ctx, tx.Rebind(query), args...))
	switch {
	case err != nil || locked:
		return err
	case held != nil:
		return held.lost()
	}
	return s.errMoved()
}

// transact waits out a restart of the database only until do has begun.
func (s *Store) transact(ctx context.Context, options *sql.TxOptions, prepare func(*sqlx.Tx) error, do func(*Tx) error) error {
	var begun *sqlx.Tx
	err := s.RetryOutages(ctx, func() (err error) {
		if begun, err = s.db.BeginTxx(ctx, options); err != nil {
			return err
		}
		if err = prepare(begun); err != nil {
			_ = begun.Rollback() // The first error is the one to report.
		}
		return err
	})
	if err != nil {
		return err
	}
	defer begun.Rollback() //nolint:errcheck // It fails after a commit, and otherwise do's error is the one to report.
	if err := do(&Tx{ctx: ctx, tx: begun, store: s}); err != nil {
		return err
	}
	return s.Failure(ctx, begun.Commit())
}

// Failure gives an error of the database its class.
func (s *Store) Failure(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrLeaseLost), errors.Is(err, ErrMoved), errors.Is(err, fault.ErrInvalid):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case s.Shared() && !errors.As(err, new(*os.PathError)):
		return s.postgresFailure(err)
	case s.Shared(), errors.Is(err, os.ErrPermission):
		return ErrFailed.New("cannot use %s as Tarn's home: %w; get access to it, or choose another with --home", s.home, err)
	}
	return ErrFailed.New("the metastore in %s failed: %w; check that the home is a directory with free space, and that %s is Tarn's and undamaged", s.home, err, databaseName)
}

// Tx is a transaction. It is valid only inside View or Update.
type Tx struct {
	ctx   context.Context
	tx    *sqlx.Tx
	store *Store
	// Discloses, if set, says which objects a message may name.
	Discloses func(Object) bool
	// ViewCached gives it a cache, and at first no tx: then a query sets missed.
	queryCache *queryCache
	missed     bool

	changes changes
}

// Now returns the time by the metastore's clock.
func (tx *Tx) Now() Millis { return MillisOf(tx.store.now()) }

// exec runs a statement with ? for its arguments.
func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.tx.ExecContext(tx.ctx, tx.tx.Rebind(query), args...)
	return tx.store.Failure(tx.ctx, err)
}

// execNamed runs a statement with :column for the fields of row.
func (tx *Tx) execNamed(query string, row any) error {
	_, err := tx.tx.NamedExecContext(tx.ctx, query, row)
	return tx.store.Failure(tx.ctx, err)
}

// all returns the rows of a query.
func all[Row any](tx *Tx, query string, args ...any) ([]Row, error) {
	if tx.tx == nil {
		tx.missed = true
		return nil, errNotCached
	}
	var rows []Row
	err := tx.tx.SelectContext(tx.ctx, &rows, tx.tx.Rebind(query), args...)
	return rows, tx.store.Failure(tx.ctx, err)
}

// first returns the first row of a query, if it has any.
func first[Row any](tx *Tx, query string, args ...any) (row Row, found bool, err error) {
	rows, err := all[Row](tx, query+` LIMIT 1`, args...)
	if len(rows) == 0 {
		return row, false, err
	}
	return rows[0], true, err
}
