package delta

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tarn/internal/ground/parallel"
	"tarn/internal/ground/ratify"
	"tarn/internal/ground/storage"
)

// Draft is what a transaction of several statements has done to one table. It is plain
// data, so that the transaction can go on in another process.
type Draft struct {
	// Base is the version that the transaction sees.
	Base int64
	// Read is true if the transaction depends on the rows of Base.
	Read bool
	// Staged has one commit with all the changes so far, or none.
	Staged []ratify.StagedCommit
	// Steps has each statement's own commit, if the table has a change data feed.
	Steps []ratify.StagedCommit
}

// Drafting returns l as a transaction sees it: the draft's base, and then its changes.
// A commit on it only adds to the draft.
func (l *Log) Drafting(draft *Draft) *Log {
	drafting := *l
	drafting.draft = draft
	return &drafting
}

// addToDraft replaces the draft's commit with one that holds tx too.
func (p *proposal) addToDraft(ctx context.Context) (int64, error) {
	log, draft := p.snapshot.Log, p.snapshot.Log.draft
	tx, err := p.rowIDs.assign(p.tx, draft.Base+1)
	if err != nil {
		return 0, err
	}
	stage := func(tx Transaction) (ratify.StagedCommit, error) {
		actions, err := p.snapshot.actions(p.base, tx, nil)
		if err != nil {
			return ratify.StagedCommit{}, err
		}
		return log.stage(ctx, draft.Base+1, actions)
	}
	steps := draft.Steps
	if p.base.Metadata.Enabled(ChangeDataFeedProperty) {
		step, err := stage(tx)
		if err != nil {
			return 0, err
		}
		steps = append(steps, step)
	}
	if len(draft.Staged) > 0 {
		earlier, err := log.readDraft(ctx, draft.Staged[0])
		if err != nil {
			return 0, err
		}
		tx = log.merge(earlier, tx)
	}
	staged, err := stage(tx)
	if err != nil {
		return 0, err
	}
	log.unstage(ctx, draft.Staged...)
	draft.Staged, draft.Steps, draft.Read = []ratify.StagedCommit{staged}, steps, draft.Read || p.tx.Reads != nil || len(p.tx.Removes) > 0
	return staged.Version, nil
}

func (l *Log) readDrafted(ctx context.Context, staged ratify.StagedCommit) ([]Action, error) {
	actions, err := l.readCommitAt(ctx, l.stagedFile(staged).Location)
	if errors.Is(err, storage.ErrNotFound) {
		err = ErrCommitStateUnknown.New("this transaction's changes to %s are no longer pending, as when it has been committed already; look at the table's history before running it again", l.root)
	}
	return actions, err
}

func (l *Log) readDraft(ctx context.Context, staged ratify.StagedCommit) (Transaction, error) {
	var tx Transaction
	actions, err := l.readDrafted(ctx, staged)
	for _, action := range actions {
		tx.Protocol, tx.Metadata = cmp.Or(action.Protocol, tx.Protocol), cmp.Or(action.Metadata, tx.Metadata)
		tx.Adds, tx.Removes, tx.Changes = appendSet(tx.Adds, action.Add), appendSet(tx.Removes, action.Remove), appendSet(tx.Changes, action.Change)
		tx.Txns, tx.Domains = appendSet(tx.Txns, action.Txn), appendSet(tx.Domains, action.Domain)
		if info := action.CommitInfo; info != nil {
			tx.User, tx.Operation, tx.Parameters, tx.Metrics = info.UserName, info.Operation, info.OperationParameters, info.OperationMetrics
		}
	}
	return tx, err
}

func appendSet[T any](items []T, item *T) []T {
	if item == nil {
		return items
	}
	return append(items, *item)
}

// merge returns the net effect of two transactions. It has no change files: those of
// one would hide the other's rows, and two changes to a row would have no order. See
// Drafted.Feed.
func (l *Log) merge(first, second Transaction) Transaction {
	merged := Transaction{
		User: second.User, Operation: "TRANSACTION",
		Protocol: cmp.Or(second.Protocol, first.Protocol), Metadata: cmp.Or(second.Metadata, first.Metadata),
		Txns:    override(first.Txns, second.Txns, func(t Txn) string { return t.AppID }),
		Domains: override(first.Domains, second.Domains, func(d DomainMetadata) string { return d.Domain }),
		Removes: first.Removes,
	}
	live := map[FileID]bool{}
	for _, add := range first.Adds {
		live[l.FileID(add.Path, add.DeletionVector)] = true
	}
	for _, remove := range second.Removes {
		if id := l.FileID(remove.Path, remove.DeletionVector); live[id] {
			delete(live, id)
		} else {
			merged.Removes = append(merged.Removes, remove)
		}
	}
	merged.Adds = append(slices.DeleteFunc(first.Adds, func(a Add) bool { return !live[l.FileID(a.Path, a.DeletionVector)] }), second.Adds...)
	return merged
}

// override returns newer, after those of older whose key it lacks.
func override[T any](older, newer []T, key func(T) string) []T {
	replaced := func(old T) bool {
		return slices.ContainsFunc(newer, func(item T) bool { return key(item) == key(old) })
	}
	return append(slices.DeleteFunc(slices.Clone(older), replaced), newer...)
}

// Drafted is a draft, and its table's own log.
type Drafted struct {
	Log *Log
	Draft
	// Feed, if set, is the change files for the net effect of the draft's steps.
	Feed *[]ChangeFile
}

// ReadSteps returns the actions of each step.
func (d Drafted) ReadSteps(ctx context.Context) (steps [][]Action, err error) {
	steps = make([][]Action, len(d.Steps))
	for i := 0; i < len(steps) && err == nil; i++ {
		steps[i], err = d.Log.readDrafted(ctx, d.Steps[i])
	}
	return steps, err
}

// CommitDrafts makes each draft's changes one version of its table, all at once or not at
// all. The changed tables must have one catalog. It fails with fault.ErrConflict if the rows of
// a table that was read have changed. The id keeps it from committing twice.
func CommitDrafts(ctx context.Context, id string, drafts []Drafted) error {
	proposals, failures := parallel.Try(len(drafts), drafts, func(d Drafted) (*proposal, error) { return d.propose(ctx, id) })
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	if err := ratifyBids(ctx, proposals...); err != nil {
		return err
	}
	for _, drafted := range drafts {
		drafted.Log.unstage(ctx, slices.Concat(drafted.Staged, drafted.Steps)...)
	}
	return nil
}

// Discard deletes the new data files of a changed draft that will never be committed.
func (d Drafted) Discard(ctx context.Context) error {
	tx, err := d.Log.readDraft(ctx, d.Staged[0])
	if err != nil {
		return err
	}
	// A file that is added again with a deletion vector is the table's.
	kept := map[string]bool{}
	for _, remove := range tx.Removes {
		kept[remove.Path] = true
	}
	d.Log.unstage(ctx, slices.Concat(d.Staged, d.Steps)...)
	var files []storage.Location
	for _, add := range tx.Adds {
		if at, err := Resolve(d.Log.root, add.Path); err == nil && add.DataChange && !kept[add.Path] {
			files = append(files, at)
		}
	}
	return d.Log.store.Delete(ctx, files...)
}

func (d Drafted) propose(ctx context.Context, id string) (*proposal, error) {
	base, err := d.Log.Recent(ctx, d.Base)
	if err != nil {
		return nil, err
	}
	var tx Transaction
	if len(d.Staged) > 0 {
		if tx, err = d.Log.readDraft(ctx, d.Staged[0]); err != nil {
			return nil, err
		}
	}
	tx.id = id
	if d.Read {
		tx.Reads = func(Add) bool { return true }
	}
	tx = tx.withoutDraftedRowIDs(d.Draft)
	if d.Feed != nil {
		tx = tx.withFeed(*d.Feed)
	}
	if len(d.Staged) == 0 {
		return &proposal{snapshot: base, base: base.State, conflicts: newConflictCheck(base, tx), onlyReads: true}, nil
	}
	return base.propose(ctx, tx)
}

// withFeed sets the change files. With none, the rows have only been moved.
func (tx Transaction) withFeed(files []ChangeFile) Transaction {
	tx.Changes = files
	if len(files) == 0 {
		for i := range tx.Adds {
			tx.Adds[i].DataChange = false
		}
		for i := range tx.Removes {
			tx.Removes[i].DataChange = false
		}
	}
	return tx
}

// withoutDraftedRowIDs leaves to the commit what depends on the version that it gets. If
// rows were read, their ids may be written in files: they stay, and so does the domain
// that makes any rival's use of them a conflict.
func (tx Transaction) withoutDraftedRowIDs(draft Draft) Transaction {
	for i := range tx.Adds {
		if add := &tx.Adds[i]; add.DefaultRowCommitVersion != nil && *add.DefaultRowCommitVersion > draft.Base {
			add.DefaultRowCommitVersion = nil
			if !draft.Read {
				add.BaseRowID = nil
			}
		}
	}
	if !draft.Read {
		tx.Domains = slices.DeleteFunc(tx.Domains, IsRowTracking)
	}
	return tx
}
