package metastore

import (
	"context"
	"errors"
	"iter"

	"encoding/json"

	"github.com/google/uuid"
	"github.com/klauspost/compress/s2"
)

// Occasion is who did something, when and from where.
type Occasion struct {
	At        Millis `json:"at"`
	Principal string `json:"by"`
	Address   string `json:"address,omitempty"`
	UserAgent string `json:"agent,omitempty"`
}

func (o Occasion) time() Millis { return o.At }

// AuditEvent is one operation, done or refused.
type AuditEvent struct {
	Occasion
	Action string `json:"action"`
	// Params are names and values in turn.
	Params []string `json:"params,omitempty"`
	// RunAs is the owner of the view or function whose rights were used.
	RunAs  string `json:"as,omitempty"`
	Status int32  `json:"status"`
	Error  string `json:"error,omitempty"`
}

// LineageEvent is a read, a write, or a flow from one table to another.
type LineageEvent struct {
	Occasion
	Source Endpoint `json:"source"`
	Target Endpoint `json:"target"`
	// Indirect is true if the source was read through a view.
	Indirect    bool   `json:"indirect,omitempty"`
	StatementID string `json:"statement,omitempty"`
}

// Endpoint is a table as an access named it. The zero value is none.
type Endpoint struct {
	// Type is TABLE, VIEW or PATH. A PATH has a Name and ID if a table is registered there.
	Type string    `json:"type,omitempty"`
	ID   string    `json:"id,omitempty"`
	Name TableName `json:"name"`
	Path string    `json:"path,omitempty"`
}

// QueryEvent is one SQL statement, whose Occasion is its start.
type QueryEvent struct {
	Occasion
	StatementID string `json:"statement"`
	Text        string `json:"text"`
	Status      string `json:"status"`
	Error       string `json:"error,omitempty"`
	Duration    int64  `json:"ms"`
	// Reads is nil where it is withheld.
	Reads        *Reads `json:"reads,omitempty"`
	FetchedBytes int64  `json:"fetched,omitempty"`
	PeakMemory   int64  `json:"memory,omitempty"`
}

// Reads is what a statement read of its tables, and what it skipped.
type Reads struct {
	Files            int64 `json:"files,omitempty"`
	SkippedFiles     int64 `json:"skipped_files,omitempty"`
	RowGroups        int64 `json:"groups,omitempty"`
	SkippedRowGroups int64 `json:"skipped_groups,omitempty"`
	Bytes            int64 `json:"bytes,omitempty"`
	SkippedBytes     int64 `json:"skipped_bytes,omitempty"`
}

// Event is any kind of event.
type Event interface {
	AuditEvent | LineageEvent | QueryEvent
	time() Millis
}

func kindOf[E Event]() string {
	switch any(*new(E)).(type) {
	case AuditEvent:
		return "audit"
	case LineageEvent:
		return "lineage"
	}
	return "query"
}

// Batch is events that are stored together.
type Batch struct {
	ID      string
	Audit   []AuditEvent
	Lineage []LineageEvent
	Queries []QueryEvent
	Uses    []Use
}

// Identified returns the batch with an id, by which it is stored only once.
func (b Batch) Identified() Batch {
	if b.ID == "" {
		b.ID = uuid.Must(uuid.NewV7()).String()
	}
	return b
}

// Record adds a batch to the journal, unless one with its id is there.
func (tx *Tx) Record(batch Batch) error {
	batch = batch.Identified()
	return errors.Join(record(tx, batch.ID, batch.Audit), record(tx, batch.ID, batch.Lineage), record(tx, batch.ID, batch.Queries),
		tx.recordFlows(batch.Lineage), tx.recordUses(batch.ID, batch.Uses))
}

func record[E Event](tx *Tx, id string, events []E) error {
	if len(events) == 0 {
		return nil
	}
	from, to := events[0].time(), events[0].time()
	for _, event := range events {
		from, to = min(from, event.time()), max(to, event.time())
	}
	text, err := json.Marshal(events)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO journal VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`, id, kindOf[E](), from, to, s2.Encode(nil, text))
}

// Record adds a batch to the journal durably, and leaves the memory valid.
func (s *Store) Record(ctx context.Context, batch Batch) error {
	return s.write(WithoutLease(ctx), 0, func(tx *Tx) error { return tx.Record(batch) })
}

// Events yields the events from one time to another, about in order, with their ids.
func Events[E Event](ctx context.Context, s *Store, from, to Millis) iter.Seq2[Numbered[E], error] {
	return func(yield func(Numbered[E], error) bool) {
		stopped := false
		err := s.View(ctx, func(tx *Tx) error {
			if err := tx.allowIdling(); err != nil {
				return err
			}
			rows, err := tx.tx.QueryContext(ctx, tx.tx.Rebind(`SELECT id, events FROM journal
				WHERE kind = ? AND last_at >= ? AND first_at <= ? ORDER BY last_at, id`), kindOf[E](), from, to)
			if err != nil {
				return s.Failure(ctx, err)
			}
			defer rows.Close()
			for !stopped && rows.Next() {
				var id string
				var packed []byte
				var events []E
				scanErr := rows.Scan(&id, &packed)
				text, err := s2.Decode(nil, packed)
				if err := errors.Join(scanErr, err, json.Unmarshal(text, &events)); err != nil {
					return s.Failure(ctx, err)
				}
				for i := 0; i < len(events) && !stopped; i++ {
					if at := events[i].time(); from <= at && at <= to {
						stopped = !yield(Numbered[E]{Batch: id, Index: i, Event: events[i]}, nil)
					}
				}
			}
			return s.Failure(ctx, rows.Err())
		})
		if err != nil && !stopped {
			yield(Numbered[E]{}, err)
		}
	}
}

// allowIdling lets a transaction wait for a slow consumer.
func (tx *Tx) allowIdling() error {
	if !tx.store.Shared() {
		return nil
	}
	return tx.exec(`SET LOCAL idle_in_transaction_session_timeout = 0`)
}

// Numbered is an event and its place in the journal.
type Numbered[E Event] struct {
	Batch string
	Index int
	Event E
}

// Expire forgets the batches that end before a time.
func (s *Store) Expire(ctx context.Context, before Millis) error {
	return s.write(ctx, 0, func(tx *Tx) error {
		return errors.Join(tx.exec(`DELETE FROM journal WHERE kind IN ('audit', 'lineage', 'query') AND last_at < ?`, before), tx.exec(`DELETE FROM flows WHERE last_at < ?`, before))
	})
}

// recordFlows notes which tables were written from which. A table read through a view
// is left out, as the view is a source too.
func (tx *Tx) recordFlows(events []LineageEvent) error {
	latest := map[[2]string]Millis{}
	for _, e := range events {
		if pair := [2]string{e.Source.ID, e.Target.ID}; pair[0] != "" && pair[1] != "" && pair[0] != pair[1] && !e.Indirect {
			latest[pair] = max(latest[pair], e.At)
		}
	}
	for pair, at := range latest {
		err := tx.exec(`INSERT INTO flows VALUES (?, ?, ?) ON CONFLICT (source_id, target_id)
			DO UPDATE SET last_at = excluded.last_at WHERE flows.last_at < excluded.last_at`, pair[0], pair[1], at)
		if err != nil {
			return err
		}
	}
	return nil
}

// Sources lists the active tables that a table was written from, the latest first.
func (tx *Tx) Sources(tableID string) ([]Table, error) {
	return all[Table](tx, selectTables+`JOIN flows f ON f.source_id = t.id WHERE f.target_id = ? AND t.state = 'active' ORDER BY f.last_at DESC, t.name`, tableID)
}

// Targets lists the active tables that were written from a table, the latest first.
func (tx *Tx) Targets(tableID string) ([]Table, error) {
	return all[Table](tx, selectTables+`JOIN flows f ON f.target_id = t.id WHERE f.source_id = ? AND t.state = 'active' ORDER BY f.last_at DESC, t.name`, tableID)
}

// Views lists all active views.
func (tx *Tx) Views() ([]Table, error) {
	return all[Table](tx, selectTables+`WHERE t.table_type = 'VIEW' AND t.state = 'active' ORDER BY c.name, s.name, t.name`)
}
