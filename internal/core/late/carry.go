package late

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

const (
	// carriedParameter, among the parameters of a commit's operation, has the id of the late
	// commit that it carries. That makes carrying happen once. A commit that carries one can be
	// overwritten in its turn, and the next then has both ids.
	carriedParameter = "tarnLateCommit"
	// buildersParameter has the versions that had replaced files of the late commit by then.
	// The commit that carries it lacks those files, so nothing else shows that they belong together.
	buildersParameter = "tarnBuiltOnBy"
	// inUseParameter says that the table had part of the late commit's effect by then. What showed
	// that is in earlier versions, which are not read if the commit that carries it is overwritten too.
	inUseParameter = "tarnInUse"
	maxAttempts    = 20
)

// conflict says why a late commit cannot be carried.
type conflict string

func (c conflict) Error() string { return string(c) }

// doublesRows is the conflict of a commit that the table went on from, and so has in part.
// Doing it again would not mend that.
const doublesRows = conflict("a commit was overwritten after the files that it added had been used, and what came since conflicts with the rest of it")

// replacedTwice is the conflict of a commit that is in the log, and that a later one did not see.
const replacedTwice = conflict("a commit landed late, and a later one has replaced some of the same files")

// lacksDefinition is the conflict of a commit that is in the log, and whose definition a later one has replaced.
const lacksDefinition = conflict("a later commit was made without seeing it")

// Carry commits the late commits that are saved in a table, in their order, and returns the
// versions that they became. It stops at one that conflicts, as the next may build on it.
// One process at a time may call it for a table.
func Carry(ctx context.Context, log *delta.Log) (versions []int64, err error) {
	saved, err := log.ListLateCommits(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range saved {
		version, err := carry(ctx, log, file.Location)
		if why, conflicts := errors.AsType[conflict](err); conflicts {
			return versions, hold(ctx, log, file.Location, why)
		}
		if err != nil {
			return versions, err
		}
		if version >= 0 {
			slog.WarnContext(ctx, "two writers took one version, as one has no conditional writes; the table now has both commits", "table", log.Root().String(), "version", version)
			versions = append(versions, version)
		}
		if err := log.Store().Delete(ctx, file.Location); err != nil {
			return versions, err
		}
	}
	if len(saved) == 0 {
		return nil, nil
	}
	fork, _, _ := parseID(idOf(saved[0].Location))
	return versions, DeleteWrongCheckpoints(ctx, log, fork)
}

// carry returns the version that a saved commit became, or -1 if the table needed none.
func carry(ctx context.Context, log *delta.Log, saved storage.Location) (int64, error) {
	for attempt := 1; ; attempt++ {
		table, err := log.Latest(ctx)
		if err != nil {
			return -1, err
		}
		tx, err := plan(ctx, table, saved)
		if tx == nil {
			return -1, err
		}
		version, err := table.Commit(ctx, *tx)
		if !errors.Is(err, fault.ErrConflict) || attempt == maxAttempts {
			return version, err
		}
	}
}

// hold renames a saved commit that conflicts, so that not every statement tries it again.
func hold(ctx context.Context, log *delta.Log, saved storage.Location, why conflict) error {
	if strings.HasSuffix(saved.Key, conflictSuffix) {
		return why.about(log, saved)
	}
	held := saved.Dir().Join(saved.Name() + conflictSuffix)
	err := copyWhole(ctx, log.Store(), saved, held)
	if err == nil {
		err = log.Store().Delete(ctx, saved)
	}
	return errors.Join(why.about(log, held), err)
}

func (c conflict) about(log *delta.Log, saved storage.Location) error {
	if c == lacksDefinition {
		return ErrNotCarried.New("the table at %s has the rows of a write, but not its change to the schema, protocol or properties, as %s. "+
			"Tarn deletes nothing of the table. Change the definition again; then delete its commit, %s", log.Root(), c, saved)
	}
	if c == doublesRows || c == replacedTwice {
		return ErrNotCarried.New("the table at %s may have rows twice, as %s. Tarn deletes nothing of the table. "+
			"Look for the rows of the files that it adds and removes, and keep one of each that should be there; then delete its commit, %s", log.Root(), c, saved)
	}
	return ErrNotCarried.New("the table at %s lacks a write that was acknowledged, as %s. Tarn keeps its files, and deletes nothing of the table. "+
		"Do that write again, or insert the rows of the files that it adds; then delete its commit, %s", log.Root(), c, saved)
}

// Check says why a table has not taken in its first late commit, if it has one.
func Check(ctx context.Context, table *delta.Snapshot) error {
	if len(table.LateCommits()) == 0 {
		return nil
	}
	saved := table.LateCommits()[0].Location
	_, err := plan(ctx, table, saved)
	if why, conflicts := errors.AsType[conflict](err); conflicts {
		return why.about(table.Log, saved)
	}
	if err != nil {
		return err
	}
	return ErrNotCarried.New("the table has yet to take in a write that was acknowledged, and is kept in %s; take any %s off that name, and run a statement on the table", saved, conflictSuffix)
}

// plan returns the transaction that carries a saved commit, or nil if the table needs none.
func plan(ctx context.Context, table *delta.Snapshot, saved storage.Location) (*delta.Transaction, error) {
	content, err := storage.Read(ctx, table.Log.Store(), saved)
	if err != nil {
		return nil, err
	}
	fork, version, named := parseID(idOf(saved))
	commit, damage := decode(saved, version, content)
	if !named || damage != nil {
		return nil, conflict("its commit is damaged")
	}
	commit.Fork, commit.MakesWay = fork, strings.Contains(saved.Name(), makesWaySuffix)
	effect, err := rebase(ctx, commit, table)
	if err != nil || len(effect.actions) == 0 {
		return nil, err
	}
	if err := checkFiles(ctx, table.Log, effect.actions); err != nil {
		return nil, err
	}
	return new(transactionOf(commit, effect)), nil
}

func transactionOf(commit Commit, effect rebased) delta.Transaction {
	info := commit.Info()
	tx := delta.Transaction{
		User: info.UserName, Operation: cmp.Or(info.Operation, "WRITE"), Metrics: info.OperationMetrics,
		Parameters: map[string]delta.Text{},
		// What rebase has not seen may conflict, or be this very commit from a request that timed out.
		Yields: func(rival []delta.Action) bool { return !delta.IsBlindAppend(rival) || len(carriedBy(rival)) > 0 },
	}
	maps.Copy(tx.Parameters, info.OperationParameters)
	tx.Parameters[carriedParameter] = delta.Text(strings.Join(commit.ids(), " "))
	if len(effect.builders) > 0 {
		tx.Parameters[buildersParameter] = delta.Text(strings.Trim(fmt.Sprint(effect.builders), "[]"))
	}
	if effect.inUse {
		tx.Parameters[inUseParameter] = "true"
	}
	if !delta.IsBlindAppend(commit.Actions) {
		tx.Reads = func(delta.Add) bool { return false }
	}
	for _, action := range effect.actions {
		switch {
		case action.Add != nil:
			tx.Adds = append(tx.Adds, *action.Add)
		case action.Remove != nil:
			tx.Removes = append(tx.Removes, *action.Remove)
		case action.Change != nil:
			tx.Changes = append(tx.Changes, *action.Change)
		case action.Txn != nil:
			tx.Txns = append(tx.Txns, *action.Txn)
		case action.Domain != nil:
			tx.Domains = append(tx.Domains, *action.Domain)
		case action.Metadata != nil:
			tx.Metadata = action.Metadata
		case action.Protocol != nil:
			tx.Protocol = action.Protocol
		}
	}
	return tx
}

// carriedBy returns the ids of the late commits that a commit carries.
func carriedBy(commit []delta.Action) []string {
	return strings.Fields(string(delta.InfoOf(commit).OperationParameters[carriedParameter]))
}

// buildersOf returns the versions in a commit's buildersParameter.
func buildersOf(commit []delta.Action) (versions []int64) {
	for field := range strings.FieldsSeq(string(delta.InfoOf(commit).OperationParameters[buildersParameter])) {
		if version, err := strconv.ParseInt(field, 10, 64); err == nil {
			versions = append(versions, version)
		}
	}
	return versions
}

// ids returns those of the commits that c carries, and then its own.
func (c Commit) ids() []string { return append(carriedBy(c.Actions), c.id()) }

// DeleteWrongCheckpoints deletes those that were made while a version of a log held another
// commit than it does now. The commits since must give the table all that it had from that one.
func DeleteWrongCheckpoints(ctx context.Context, log *delta.Log, version int64) error {
	listing, err := log.List(ctx, version)
	if err != nil || len(listing.Checkpoints) == 0 {
		return err
	}
	// A log that the table has left may have a gap, and a rollback's commits behind that.
	table, err := log.At(ctx, listing.Checkpoints[len(listing.Checkpoints)-1].Version())
	if err != nil {
		return err
	}
	checkpoints := slices.Concat(listing.Checkpoints, listing.Alternatives)
	problems, err := verify.Log(ctx, table, checkpoints...)
	if err != nil {
		return err
	}
	for _, checkpoint := range checkpoints {
		isWrong := func(p verify.Problem) bool { return p.Kind == verify.WrongCheckpoint && p.At == checkpoint[0].Location }
		if !slices.ContainsFunc(problems, isWrong) {
			continue
		}
		if err := log.DeleteSummaries(ctx, checkpoint.Version(), checkpoint.Version()); err != nil {
			return err
		}
	}
	return nil
}
