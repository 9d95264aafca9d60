package metastore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/wait"
)

// ErrUnavailable reports a database that is out of reach. A write may have been applied.
var ErrUnavailable = fault.Class{Name: "METASTORE_UNAVAILABLE", State: "08006"}

const (
	// minPoolSize lets five busy processes share a server that has its default limit.
	minPoolSize    = 16
	connectTimeout = 10 * time.Second
	// outagePatience is how long work waits for a database that is restarting.
	outagePatience = 30 * time.Second
)

// connectPostgres keeps the URL out of every message, as it may hold a password.
func (s *Store) connectPostgres(address string) error {
	address = strings.TrimSpace(address)
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "postgres" && parsed.Scheme != "postgresql" || cutsPassword(parsed) {
		return fault.ErrInvalid.New("the database URL is not valid; give one such as postgres://tarn:PASSWORD@db.example.com:5432/tarn, with any special characters of the password percent-encoded")
	}
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return fault.ErrInvalid.New("the database URL has a parameter that is not valid, or names a file that cannot be read; check its port, sslmode and certificates")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	// A process that stops inside a transaction must not keep its locks.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = strconv.FormatInt(s.leaseTime.Milliseconds(), 10)
	// Writers queue for a lock, and must then see what those before them wrote.
	config.RuntimeParams["default_transaction_isolation"] = "read committed"
	s.db = sqlx.NewDb(stdlib.OpenDB(*config), "pgx")
	// The statements that run at once, which may each hold one, grow with the cores.
	s.db.SetMaxOpenConns(max(minPoolSize, runtime.GOMAXPROCS(0)))
	s.db.SetConnMaxIdleTime(time.Minute)
	s.postgres, s.where = config, fmt.Sprintf("PostgreSQL at %s", net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))))
	return nil
}

// cutsPassword reports whether a bare /, ? or # has made part of a password something else.
func cutsPassword(address *url.URL) bool {
	firstParameter, _, _ := strings.Cut(address.RawQuery, "=")
	return strings.Contains(address.Path+address.Fragment+firstParameter, "@")
}

// Shared reports whether the metastore is in PostgreSQL, where other machines can use it.
func (s *Store) Shared() bool { return s.postgres != nil }

// Connect returns connections of their own for the job queue, whose tables are in the
// same database. The caller closes them.
func (s *Store) Connect() (*sql.DB, error) {
	if s.Shared() {
		db := stdlib.OpenDB(*s.postgres)
		db.SetMaxOpenConns(3)
		db.SetMaxIdleConns(3)
		return db, nil
	}
	// A job whose end is forgotten in a power cut only runs again.
	db, err := sql.Open("sqlite3", s.sqliteSource("_synchronous=NORMAL&_txlock=immediate"))
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

// clock is an expression for the time that leases go by, which all machines must agree on.
func (s *Store) clock() string {
	if s.Shared() {
		return `CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)`
	}
	return fmt.Sprint(MillisOf(s.now()))
}

func (s *Store) migratePostgres(ctx context.Context) error {
	var bytewise bool
	err := s.db.GetContext(ctx, &bytewise, `SELECT 'B' < 'a' AND 'a_' < 'aa' AND current_setting('server_encoding') = 'UTF8'`)
	if err != nil {
		return err
	}
	if !bytewise {
		return fault.ErrInvalid.New("the database in %s does not sort UTF-8 text by its bytes, as Tarn needs; make one with CREATE DATABASE tarn TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'", s.where)
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return err
	}
	// goose would create its own table before it takes the lock.
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := locker.SessionLock(ctx, conn); err != nil {
		return err
	}
	return errors.Join(s.applyMigrations(ctx, goose.DialectPostgres), locker.SessionUnlock(context.WithoutCancel(ctx), conn))
}

// makeHome creates the home. The umask decides who may reach the managed tables in it.
func (s *Store) makeHome() error { return os.MkdirAll(s.home.Path(), 0o777) }

// isOutage reports whether an error is the connection's, and not the statement's.
func isOutage(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const connection, shutdown, tooManyConnections, idleTooLong = "08", "57P", "53300", "25P03"
		code := refusal.Code
		return strings.HasPrefix(code, connection) || strings.HasPrefix(code, shutdown) || code == tooManyConnections || code == idleTooLong
	}
	_, failedToConnect := errors.AsType[*pgconn.ConnectError](err)
	_, broke := errors.AsType[*net.OpError](err)
	return failedToConnect || broke || pgconn.SafeToRetry(err) ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (s *Store) postgresFailure(err error) error {
	const badCharacter = "22021"
	if isOutage(err) {
		return ErrUnavailable.New("the metastore in %s is out of reach: %w; check that it is running and that TARN_DATABASE_URL is right, and try again", s.where, err)
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == badCharacter {
		return fault.ErrInvalid.New("PostgreSQL cannot hold text with a NUL character or invalid UTF-8; leave that out")
	}
	return ErrFailed.New("the metastore in %s failed: %w; check TARN_DATABASE_URL, and that its user may create tables in the database", s.where, err)
}

// RetryOutages repeats a call that is safe to repeat, while the database restarts.
func (s *Store) RetryOutages(ctx context.Context, call func() error) error {
	err := s.Failure(ctx, call())
	if err == nil {
		return nil
	}
	for deadline := time.Now().Add(outagePatience); errors.Is(err, ErrUnavailable) && time.Now().Before(deadline); {
		if err = wait.For(ctx, 100*time.Millisecond); err == nil {
			err = s.Failure(ctx, call())
		}
	}
	return err
}

// changesRow runs a statement that is safe to repeat, outside the queue of writers.
func (s *Store) changesRow(ctx context.Context, query string, args ...any) (changed bool, err error) {
	err = s.RetryOutages(ctx, func() error {
		changed, err = anyChanged(s.db.ExecContext(ctx, s.db.Rebind(query), args...))
		return err
	})
	return changed, err
}

func anyChanged(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// objectIDs returns the ids of the database, and of one of its tables.
func (tx *Tx) objectIDs() (string, error) {
	ids, _, err := first[string](tx, `SELECT oid || ' ' || CAST(CAST('identity' AS regclass) AS oid) FROM pg_database WHERE datname = current_database()`)
	return ids, err
}

// inDoubtPatience is how long a writer waits for the end of a commit that it lost sight of.
const inDoubtPatience = 5 * time.Minute

// writeShared is write on PostgreSQL.
//
// A commit whose connection breaks, or whose context ends, may still be on its way.
// Reads do not wait for it, so the caller could find nothing applied, and undo the
// work of a transaction that then lands. So that failure is returned only once the
// transaction has ended, one way or the other.
func (s *Store) writeShared(ctx context.Context, count int, write func(*Tx) error) error {
	committing := false
	lock := func(tx *sqlx.Tx) error { return s.lockWrites(ctx, tx, count) }
	err := s.transact(ctx, nil, lock, func(tx *Tx) error {
		err := cmp.Or(write(tx), ctx.Err())
		committing = err == nil
		return err
	})
	if err == nil || !committing {
		return err
	}
	s.awaitWriters(context.WithoutCancel(ctx))
	return ErrUnavailable.New("the change may or may not have been applied, so check before making it again: %w", err)
}

// awaitWriters returns when the transaction that holds the write lock has ended, or
// when the database stays out of reach, in which case it ends that transaction itself.
func (s *Store) awaitWriters(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, inDoubtPatience)
	defer cancel()
	_, _ = s.changesRow(ctx, `UPDATE write_lock SET writes = writes`)
}
