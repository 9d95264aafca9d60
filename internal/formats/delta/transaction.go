package delta

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
)

// Transaction is a change to a table. Its data files are already written.
type Transaction struct {
	User       string
	Operation  string
	Parameters map[string]Text
	Metrics    map[string]Text

	Protocol *Protocol
	Metadata *Metadata
	Adds     []Add
	Removes  []Remove
	Changes  []ChangeFile
	Txns     []Txn
	Domains  []DomainMetadata

	// Reads reports whether a file could hold rows that the transaction depends
	// on. It is nil for one that read nothing.
	Reads func(Add) bool

	// Yields, if set, reports whether a rival's commit is a conflict even where the
	// isolation level allows it.
	Yields func(rival []Action) bool

	// Readds is true if some of Adds may be files that the table had before, and that a
	// VACUUM could take for garbage. Commit then makes sure that they are there, and stay.
	Readds bool

	// id is set for a transaction of several statements, which is serializable.
	id string
}

const defaultCheckpointInterval = 100

// Commit applies tx, which was prepared on s, after any commits that have come
// since and do not conflict with it. It returns the new version.
//
// After ErrCommitStateUnknown, tx may be committed. After any other error it is
// not.
//
// Commit keeps the rules that concern the log: fences, append-only tables,
// in-commit timestamps and row ids. Rules about rows are the caller's.
func (s *Snapshot) Commit(ctx context.Context, tx Transaction) (int64, error) {
	p, err := s.propose(ctx, tx)
	switch {
	case err != nil:
		return 0, err
	case tx.Readds && s.Version >= 0:
		return p.commitReadding(ctx)
	}
	return p.commit(ctx)
}

func (p *proposal) commit(ctx context.Context) (int64, error) {
	switch {
	case p.snapshot.Log.draft != nil:
		return p.addToDraft(ctx)
	case p.snapshot.Protocol.Has(CatalogManaged):
		if err := ratifyBids(ctx, p); err != nil {
			return 0, err
		}
		return p.next.Version, nil
	}
	return p.create(ctx)
}

// CheckWritable refuses a snapshot that is fenced, or that Tarn cannot commit on.
func (s State) CheckWritable() error {
	if redirect, fenced := s.Redirect(); fenced {
		return redirect.Err()
	}
	return s.Protocol.CheckWritable()
}

func (s *Snapshot) checkCommit(tx Transaction) error {
	if s.Metadata.Enabled(AppendOnlyProperty) && slices.ContainsFunc(tx.Removes, func(r Remove) bool { return r.DataChange }) {
		return ErrAppendOnly.New("the table only allows appends; to change its rows, set %s to false", AppendOnlyProperty)
	}
	if next := tx.applyTo(s.State); next.Protocol.IsFence() && !s.Protocol.IsFence() {
		return ErrUnsupportedWrite.New("a redirect cannot be set by hand; use ALTER TABLE ... SET MANAGED")
	}
	return s.CheckWritable()
}

// applyTo returns base with the protocol and metadata that tx leaves.
func (tx Transaction) applyTo(base State) State {
	base.Apply(Action{Protocol: tx.Protocol})
	base.Apply(Action{Metadata: tx.Metadata})
	return base
}

// actions returns the commit for tx as the version after base.
func (s *Snapshot) actions(base State, tx Transaction, rowIDs *rowIDs) ([]Action, error) {
	next := tx.applyTo(base)
	next.Version = s.Version
	info := next.NextCommitInfo(s.Log.now(), tx.User, tx.Operation, tx.Parameters)
	info.OperationMetrics, info.IsolationLevel = tx.Metrics, base.Metadata.isolationLevel()
	info.TxnID = cmp.Or(tx.id, info.TxnID)
	info.IsBlindAppend = new(tx.Reads == nil && len(tx.Removes) == 0)
	if next.TracksRows() {
		info.Tags = map[string]Text{preservedTag: "true"}
	}
	if base.Version >= 0 && next.hasInCommitTimestamps() && !base.hasInCommitTimestamps() {
		info.InCommitTimestamp = max(info.InCommitTimestamp, s.Modified.UnixMilli()+1)
		tx.Metadata = new(next.Metadata.WithProperties(map[string]string{
			CommitTimesSinceVersion:   strconv.FormatInt(base.Version+1, 10),
			CommitTimesSinceTimestamp: strconv.FormatInt(info.InCommitTimestamp, 10),
		}))
	}
	tx, err := rowIDs.assign(tx, base.Version+1)
	if err != nil {
		return nil, err
	}

	actions := []Action{{CommitInfo: info}}
	if tx.Protocol != nil {
		actions = append(actions, Action{Protocol: tx.Protocol})
	}
	if tx.Metadata != nil {
		actions = append(actions, Action{Metadata: tx.Metadata})
	}
	actions = appendEach(actions, tx.Txns, func(t *Txn) Action { return Action{Txn: t} })
	actions = appendEach(actions, tx.Domains, func(d *DomainMetadata) Action { return Action{Domain: d} })
	actions = appendEach(actions, tx.Removes, func(r *Remove) Action { return Action{Remove: r} })
	actions = appendEach(actions, tx.Adds, func(a *Add) Action { return Action{Add: a} })
	return appendEach(actions, tx.Changes, func(c *ChangeFile) Action { return Action{Change: c} }), nil
}

func appendEach[T any](actions []Action, items []T, wrap func(*T) Action) []Action {
	for i := range items {
		actions = append(actions, wrap(&items[i]))
	}
	return actions
}

// checkpointIfDue only logs a failure: the commit stands, and a checkpoint is an
// aid to readers.
func (l *Log) checkpointIfDue(ctx context.Context, committed State) {
	interval, err := strconv.ParseInt(strings.TrimSpace(committed.Metadata.Configuration[CheckpointIntervalProperty]), 10, 64)
	if err != nil || interval <= 0 {
		interval = defaultCheckpointInterval
	}
	if committed.Version == 0 || committed.Version%interval != 0 {
		return
	}
	snapshot, err := l.At(ctx, committed.Version)
	if err == nil {
		err = snapshot.WriteCheckpoint(ctx)
	}
	if err != nil {
		slog.WarnContext(ctx, "committed, but could not write a checkpoint", "table", l.root.String(), "version", committed.Version, "error", err)
	}
}
