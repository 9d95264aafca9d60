package tables

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/engine/changes"
	"tarn/internal/engine/query"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// CommitTransaction applies all that a transaction has drafted, or nothing. It fails with
// fault.ErrConflict if a table that the transaction read has changed since.
func (s *Service) CommitTransaction(ctx context.Context, engine *query.Engine, t *Transaction) (err error) {
	if !slices.ContainsFunc(t.Tables, (*TransactionTable).isChanged) {
		return nil
	}
	defer func() { s.Caller.Audit(audit.On("commitTransaction", "transaction_id", t.ID), err) }()
	defer s.Writes.Add(1)
	used := slices.DeleteFunc(slices.Clone(t.Tables), func(table *TransactionTable) bool { return !table.isChanged() && !table.Draft.Read })
	drafts, failures := parallel.Try(len(used), used, func(table *TransactionTable) (delta.Drafted, error) {
		log, err := s.reopen(ctx, t, table)
		return delta.Drafted{Log: log, Draft: table.Draft}, err
	})
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	for i := range drafts {
		if err := recordFeed(ctx, engine, &drafts[i]); err != nil {
			return err
		}
	}
	if err = delta.CommitDrafts(ctx, t.ID, drafts); errors.Is(err, delta.ErrRedirected) {
		err = errMoved.New("a table that this transaction read is being converted, so nothing was committed; run it again")
	}
	return err
}

// Atomically commits what run drafts in a transaction of its own, and starts afresh after
// a conflict. So run must be repeatable.
func (s *Service) Atomically(ctx context.Context, engine *query.Engine, run func(*Transaction) error) error {
	held := turns{}
	defer held.release()
	for attempt := 1; ; attempt++ {
		t := NewTransaction(s.Caller.Now())
		err := run(t)
		if err == nil {
			held.take(ctx, s.Home.Meta, t)
			err = s.CommitTransaction(ctx, engine, t)
		}
		if err != nil && !errors.Is(err, delta.ErrCommitStateUnknown) {
			s.discard(context.WithoutCancel(ctx), t)
		}
		if attempt == maxAtomicAttempts || !errors.Is(err, fault.ErrConflict) {
			return err
		}
	}
}

// discard deletes the files of a transaction that never left this process, and so can
// never commit. What it cannot, a vacuum will.
func (s *Service) discard(ctx context.Context, t *Transaction) {
	for _, table := range t.Tables {
		if !table.isChanged() {
			continue
		}
		if entry, err := access.ReadUnchecked(ctx, s.Caller, func(tx *metastore.Tx) (metastore.Table, error) {
			return tx.TableByID(table.ID)
		}); err == nil {
			_ = delta.Drafted{Log: s.Log(entry), Draft: table.Draft}.Discard(ctx)
		}
	}
}

// reopen returns a table's own log, if the caller may still commit what it has drafted.
func (s *Service) reopen(ctx context.Context, t *Transaction, table *TransactionTable) (*delta.Log, error) {
	if table.ID == "" {
		at, err := storage.ParseExact(table.Location)
		return s.Caller.LogAt(at), err
	}
	entry, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (metastore.Table, error) {
		if !table.isChanged() {
			return tx.Unchecked.TableByID(table.ID) // It may have been read through a view.
		}
		entry, err := tx.TableByID(table.ID, metastore.Modify)
		if err != nil {
			return entry, err
		}
		return entry, access.RefuseProtected(entry, "a transaction")
	})
	log := s.Log(entry)
	if err != nil || !table.isChanged() {
		return log, cmp.Or(err, table.checkUnmoved(entry))
	}
	latest, err := log.Latest(ctx)
	if err != nil {
		return nil, err
	}
	// After the retention, a vacuum may have taken the transaction's files for strays.
	retention, err := latest.Metadata.FileRetention()
	if limit := min(max(retention*9/10, leastTransactionTime), metastore.InstantRetention); err == nil && s.Caller.Now().Sub(t.Began) > limit {
		err = ErrTransactionExpired.New("a transaction that writes %s may last %s, and this one has lasted longer, so nothing was committed; run it again", entry.FullName(), limit)
	}
	return log, err
}

// turnPatience ends a wait for a BEGIN ATOMIC block that is stuck, or that waits for this one.
const turnPatience = 30 * time.Second

// turns holds the releases of a BEGIN ATOMIC block's leases, by their tables' ids. A block takes them
// to commit, and keeps them while it runs again. Otherwise a rival that commits block
// after block would always be first. Nothing but fairness rests on them.
type turns map[string]func()

func (held turns) take(ctx context.Context, meta *metastore.Store, t *Transaction) {
	if !slices.ContainsFunc(t.Tables, (*TransactionTable).isChanged) {
		return
	}
	var ids []string
	for _, table := range t.Tables {
		if table.ID != "" && held[table.ID] == nil {
			ids = append(ids, table.ID)
		}
	}
	slices.Sort(ids)
	deadline := time.Now().Add(turnPatience)
	for _, id := range ids {
		_, release, _ := metastore.AwaitLease(ctx, meta, "turn "+id, time.Until(deadline))
		if release == nil {
			return
		}
		held[id] = release
	}
}

func (held turns) release() {
	for _, release := range held {
		release()
	}
}

// recordFeed gives change files to a draft of several statements. Without them, readers of
// the feed would take each row that was only copied for one deleted and inserted.
func recordFeed(ctx context.Context, engine *query.Engine, d *delta.Drafted) error {
	if len(d.Steps) < 2 {
		return nil
	}
	steps, err := d.ReadSteps(ctx)
	if err != nil || !slices.ContainsFunc(slices.Concat(steps...), func(a delta.Action) bool { return a.Remove != nil }) {
		return err
	}
	table, err := d.Log.Drafting(&d.Draft).Latest(ctx)
	if err != nil {
		return err
	}
	statement := engine.Statement()
	defer statement.Close()
	w, err := write.New(statement, table)
	if err != nil {
		return err
	}
	feed, err := changes.OfSteps(ctx, statement, table, steps)
	if err == nil {
		err = w.RecordNet(ctx, feed)
	}
	d.Feed = &w.Tx.Changes
	return err
}
