package late

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/formats/delta"
)

// rebased is what gives a table the effect of a late commit, as its next version.
type rebased struct {
	// actions is empty if the table has that effect already.
	actions  []delta.Action
	builders []int64
	inUse    bool
}

// rebase fits a late commit to the table as it is now. The error may be a conflict.
func rebase(ctx context.Context, commit Commit, table *delta.Snapshot) (rebased, error) {
	s, err := readSince(ctx, commit, table)
	switch {
	case err != nil:
		return rebased{}, err
	case s.carried || slices.ContainsFunc(commit.Actions, s.repeated):
		return rebased{}, nil
	case s.hasIt && s.removedAgain(commit, table.Log):
		return rebased{}, replacedTwice
	case s.hasIt && s.undid(commit):
		return redefine(commit, s, table)
	case s.hasIt:
		return rebased{actions: restate(commit, s, table.Log)}, nil
	}
	live, err := liveAmong(ctx, commit, table)
	if err != nil {
		return rebased{}, err
	}
	r := rebasing{Commit: commit, since: s, table: table, live: live}
	actions := r.actions()
	switch err := r.check(); {
	case err == nil || len(actions) == 0:
		return rebased{actions: actions, builders: r.builders(), inUse: r.isInUse()}, nil
	case r.isInUse():
		return rebased{}, doublesRows
	case r.onlyCompacts():
		return rebased{}, nil // No rows are lost or doubled with it.
	default:
		return rebased{}, err
	}
}

// restate repeats the file actions of a commit that is in the log, as changing no rows. A
// checkpoint or a copy of the table may have been made from the commit that it overwrote.
func restate(commit Commit, s *since, log *delta.Log) []delta.Action {
	var actions []delta.Action
	for _, action := range commit.Actions {
		if add := action.Add; add != nil && !s.names(log.FileID(add.Path, add.DeletionVector)) {
			add.DataChange = false
			if s.reusedRowIDs(*add, commit.Version) {
				add.BaseRowID, add.DefaultRowCommitVersion = nil, nil
			}
			actions = append(actions, action)
		}
		if remove := action.Remove; remove != nil && !s.names(log.FileID(remove.Path, remove.DeletionVector)) {
			remove.DataChange = false
			actions = append(actions, action)
		}
	}
	return actions
}

// redefine is restate for a commit whose definition the table has lost, as when it overwrote
// a fence and the next commit lifts that fence.
func redefine(commit Commit, s *since, table *delta.Snapshot) (rebased, error) {
	if !sameDefinition(s.base, table.State) || s.brokeRulesOf(commit) {
		return rebased{}, lacksDefinition
	}
	actions := restate(commit, s, table.Log)
	for _, action := range commit.Actions {
		if statesDefinition(action) {
			actions = append(actions, action)
		}
	}
	return rebased{actions: actions}, nil
}

// liveAmong says of each file that a commit adds or removes whether the table has it.
func liveAmong(ctx context.Context, commit Commit, table *delta.Snapshot) (map[delta.FileID]bool, error) {
	live := map[delta.FileID]bool{}
	for _, action := range commit.Actions {
		if file, ok := fileOf(table.Log, action); ok {
			live[file] = false
		}
	}
	for add, err := range table.Files(ctx, delta.Paths) {
		if err != nil {
			return nil, err
		}
		file := table.Log.FileID(add.Path, add.DeletionVector)
		if _, named := live[file]; named {
			live[file.Clone()] = true
		}
	}
	return live, nil
}

func fileOf(log *delta.Log, action delta.Action) (delta.FileID, bool) {
	switch {
	case action.Add != nil:
		return log.FileID(action.Add.Path, action.Add.DeletionVector), true
	case action.Remove != nil:
		return log.FileID(action.Remove.Path, action.Remove.DeletionVector), true
	}
	return delta.FileID{}, false
}

// rebasing is a late commit that is not in the table's log.
type rebasing struct {
	Commit
	since *since
	table *delta.Snapshot
	live  map[delta.FileID]bool
}

// isInUse reports whether the table went on from the commit before that was overwritten. It
// then has some of the commit's effect, and would have rows twice or not at all without the rest.
func (r rebasing) isInUse() bool {
	// An earlier commit has been carried without the files that this one replaces.
	isBuilder := slices.ContainsFunc(r.ids(), func(id string) bool {
		_, version, _ := parseID(id)
		return slices.Contains(r.since.builders, version)
	})
	wasInUse := r.Info().OperationParameters[inUseParameter] != ""
	return wasInUse || isBuilder || len(r.builders()) > 0 || slices.ContainsFunc(r.Actions, func(action delta.Action) bool {
		file, _ := fileOf(r.table.Log, action)
		return action.Add != nil && (r.live[file] || r.since.names(file))
	})
}

// builders returns the versions that have replaced files which the commit adds.
func (r rebasing) builders() []int64 {
	versions := buildersOf(r.Actions)
	for _, action := range r.Actions {
		if file, _ := fileOf(r.table.Log, action); action.Add != nil && r.since.hasRemoved(file) {
			versions = append(versions, r.since.removed[file])
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

func (r rebasing) onlyCompacts() bool {
	return !slices.ContainsFunc(r.Actions, delta.Action.ChangesRows) && !slices.ContainsFunc(r.Actions, delta.Action.Redefines)
}

// check allows what could have come first with the same result, and what Delta lets come
// last: a blind append after any change to rows.
func (r rebasing) check() error {
	before, now, inUse := r.since.base, r.table.State, r.isInUse()
	if !sameRules(before, now) {
		return conflict("the table's schema, protocol or properties have changed since")
	}
	if slices.ContainsFunc(r.Actions, delta.Action.Redefines) {
		if !sameDefinition(before, now) {
			return conflict("it changes the table's definition, and so has a later commit")
		}
		if r.since.brokeRulesOf(r.Commit) {
			return conflict("it changes the table's definition, and rows have been written since")
		}
	}
	// It cannot be dropped either, as it may hold the rows of other requests too.
	if slices.ContainsFunc(r.Info().IdempotencyKeys(), r.since.hasKey) {
		return conflict("one of the requests whose rows it holds has been ingested again since")
	}
	readsRows := slices.ContainsFunc(r.Actions, delta.Action.ChangesRows) && !delta.IsBlindAppend(r.Actions)
	if readsRows && r.since.rewroteRows && !inUse {
		return conflict("it read rows that may have been changed since")
	}
	for _, action := range r.Actions {
		file, _ := fileOf(r.table.Log, action)
		if action.Remove != nil && (r.since.hasRemoved(file) || !r.live[file] && !inUse) {
			return conflict(fmt.Sprintf("it replaces %s, which has been replaced since", file.Path()))
		}
		if domain := action.Domain; domain != nil && !delta.IsRowTracking(*domain) && slices.Contains(r.since.domains, domain.Domain) {
			return conflict(fmt.Sprintf("it changes %s, and so has a later commit", domain.Domain))
		}
	}
	return nil
}

// actions leaves out what the table has overtaken.
func (r rebasing) actions() []delta.Action {
	var actions []delta.Action
	for _, action := range r.Actions {
		file, _ := fileOf(r.table.Log, action)
		switch {
		case action.CommitInfo != nil, action == delta.Action{}:
			continue
		case action.Add != nil && r.since.names(file):
			continue
		case action.Txn != nil && r.since.overtook(*action.Txn):
			continue
		case action.Domain != nil && delta.IsRowTracking(*action.Domain):
			continue
		case action.Add != nil && hasRowIDsSince(*action.Add, r.Fork):
			// The table may have given these row ids to other rows. It assigns new ones.
			action.Add.BaseRowID, action.Add.DefaultRowCommitVersion = nil, nil
		}
		actions = append(actions, action)
	}
	return actions
}
