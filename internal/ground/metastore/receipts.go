package metastore

import (
	"context"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
)

// Receipt says that the rows of a request with an idempotency key are in a version.
type Receipt struct {
	KeyHash     string `db:"key_hash"`
	BodyHash    string `db:"body_hash"`
	Version     int64  `db:"version"`
	CommittedAt Millis `db:"committed_at"`
}

// Receipts returns those of some keys that have one.
func (s *Store) Receipts(ctx context.Context, keyHashes []string) ([]Receipt, error) {
	query, args, err := sqlx.In(`SELECT * FROM ingest_receipts WHERE key_hash IN (?)`, keyHashes)
	if err != nil {
		return nil, err
	}
	return Find(ctx, s.View, func(tx *Tx) ([]Receipt, error) { return all[Receipt](tx, query, args...) })
}

// KeepReceipts stores receipts durably, all or none, and forgets those from before a time.
// Nothing that ViewCached keeps depends on them.
func (s *Store) KeepReceipts(ctx context.Context, receipts []Receipt, since Millis) error {
	var args []any
	for _, r := range receipts {
		args = append(args, r.KeyHash, r.BodyHash, r.Version, r.CommittedAt)
	}
	rows := strings.Join(slices.Repeat([]string{"(?, ?, ?, ?)"}, len(receipts)), ", ")
	return s.write(ctx, 0, func(tx *Tx) error {
		// A limit keeps the first request after a busy day from waiting for all of that day's.
		if err := tx.exec(`DELETE FROM ingest_receipts WHERE key_hash IN (SELECT key_hash FROM ingest_receipts WHERE committed_at < ? LIMIT 1024)`, since); err != nil {
			return err
		}
		return tx.exec(`INSERT INTO ingest_receipts VALUES `+rows+` ON CONFLICT (key_hash) DO UPDATE
			SET body_hash = excluded.body_hash, version = excluded.version, committed_at = excluded.committed_at
			WHERE ingest_receipts.committed_at < excluded.committed_at`, args...)
	})
}
