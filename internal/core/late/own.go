package late

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/logstore"
)

// OwnLifetime is how long Tarn keeps a commit of its own before it last compares it with the
// log. No request is under way for that long.
const OwnLifetime = time.Hour

// Own keeps Tarn's recent commits on S3 in the metastore, and finds those that were overwritten.
// The log stores for other storage never overwrite.
type Own struct {
	Meta *metastore.Store
	Now  func() time.Time
}

// Watched returns a log of a table, such that the commits made to it are kept.
func (o Own) Watched(tableID string, log *delta.Log) *delta.Log {
	if log.Root().Scheme != storage.S3 {
		return log
	}
	return log.WithWitness(func(ctx context.Context, base delta.State, content []byte) {
		commit := metastore.OwnCommit{
			TableID: tableID, Location: metastore.Place{Location: log.Root()}, Version: base.Version + 1,
			LogID: base.Metadata.ID, WrittenAt: metastore.MillisOf(o.Now()), Size: int64(len(content)),
			Claimed: logstore.Claims(ctx, log.Store(), log.Root()),
		}
		if err := o.Meta.KeepOwnCommit(context.WithoutCancel(ctx), commit, content); err != nil {
			slog.WarnContext(ctx, "committed, but could not keep the commit against a writer that overwrites it", "table", log.Root().String(), "version", commit.Version, "error", err)
		}
	})
}

// resized returns those of some commits that have another size in a listing of their log.
func resized(commits []metastore.OwnCommit, listing delta.Listing) []metastore.OwnCommit {
	return slices.DeleteFunc(commits, func(own metastore.OwnCommit) bool {
		listed, found := listing.Commit(own.Version)
		return !found || listed.Size == own.Size
	})
}

// Overwritten returns the commits that Tarn made, and that the listing which loaded a table
// has at another size.
func Overwritten(tx *metastore.Tx, table *delta.Snapshot) ([]metastore.OwnCommit, error) {
	listing := table.Listing()
	kept, err := tx.OwnCommitsFrom(metastore.Place{Location: table.Log.Root()}, listing.From())
	return resized(kept, listing), err
}

// IsDue reports whether Save has work on a table: a commit is overwritten, or no server has
// seen to those whose lifetime is over. A failure leaves that to the next look.
func (o Own) IsDue(ctx context.Context, entry metastore.Table, table *delta.Snapshot) bool {
	if entry.Location.Scheme != storage.S3 {
		return false
	}
	var overwritten, overdue []metastore.OwnCommit
	_ = o.Meta.View(ctx, func(tx *metastore.Tx) (err error) {
		if overwritten, err = Overwritten(tx, table); err == nil {
			overdue, err = tx.OwnCommitsOf(entry, metastore.MillisOf(o.Now()).Add(-2*OwnLifetime))
		}
		return err
	})
	return len(overwritten)+len(overdue) > 0
}

// Suspects returns those of some commits, given in the order of their versions, whose
// versions another writer seems to have taken too.
func (o Own) Suspects(ctx context.Context, store storage.Store, commits []metastore.OwnCommit) ([]metastore.OwnCommit, error) {
	suspects, err := o.findResized(ctx, store, commits)
	hidden, hiddenErr := findHidden(ctx, store, commits)
	return slices.AppendSeq(suspects, maps.Keys(hidden)), errors.Join(err, hiddenErr)
}

func groupByLog(commits []metastore.OwnCommit) map[storage.Location][]metastore.OwnCommit {
	byLog := map[storage.Location][]metastore.OwnCommit{}
	for _, own := range commits {
		byLog[own.Location.Location] = append(byLog[own.Location.Location], own)
	}
	return byLog
}

// findResized returns those of some commits, given in the order of their versions, that their
// logs now have at another size. It lists each log once.
func (o Own) findResized(ctx context.Context, store storage.Store, commits []metastore.OwnCommit) (suspects []metastore.OwnCommit, err error) {
	byLog := groupByLog(commits)
	var lock sync.Mutex
	err = parallel.Each(ctx, parallelRequests, slices.Collect(maps.Keys(byLog)), func(ctx context.Context, root storage.Location) error {
		listing, err := delta.NewLog(store, root, o.Now).List(ctx, byLog[root][0].Version)
		lock.Lock()
		defer lock.Unlock()
		suspects = append(suspects, resized(byLog[root], listing)...)
		return err
	})
	return suspects, err
}

// Save compares a table's kept commits with its logs, and saves both sides of each that was
// overwritten. It returns those as settled, with the ones whose lifetime is over. They are to be
// forgotten after Carry: a statement that listed the log earlier has no other sign of them.
func (o Own) Save(ctx context.Context, entry metastore.Table, table *delta.Log) (settled []metastore.OwnCommit, saved bool, err error) {
	now := metastore.MillisOf(o.Now())
	kept, err := metastore.Find(ctx, o.Meta.View, func(tx *metastore.Tx) ([]metastore.OwnCommit, error) {
		return tx.OwnCommitsOf(entry, now.Add(clockSkew))
	})
	if err != nil {
		return nil, false, err
	}
	var due, young []metastore.OwnCommit
	for _, own := range kept {
		if own.WrittenAt.Add(OwnLifetime) <= now {
			due = append(due, own)
		} else {
			young = append(young, own)
		}
	}
	suspects, err := o.findResized(ctx, table.Store(), young)
	if err != nil {
		return nil, false, err
	}
	due = append(due, suspects...)
	var lock sync.Mutex
	var overwritten []metastore.OwnCommit
	err = parallel.Each(ctx, parallelRequests, due, func(ctx context.Context, own metastore.OwnCommit) error {
		found, err := o.compare(ctx, own, table)
		lock.Lock()
		defer lock.Unlock()
		if found {
			overwritten = append(overwritten, own)
		}
		return err
	})
	for i := 0; i < len(overwritten) && err == nil; i++ {
		// Those of the table's own log must wait until its commits have been carried.
		if own := overwritten[i]; own.Location.Location != table.Root() {
			err = DeleteWrongCheckpoints(ctx, o.logOf(own, table.Store()), own.Version)
		}
	}
	savedHidden, hiddenErr := o.saveHidden(ctx, kept, table)
	saved = len(overwritten) > 0 || savedHidden
	if err := errors.Join(err, hiddenErr); err != nil {
		return nil, saved, err
	}
	return due, saved, nil
}

func (o Own) logOf(own metastore.OwnCommit, store storage.Store) *delta.Log {
	return delta.NewLog(store, own.Location.Location, o.Now).AsPublished()
}

func (o Own) compare(ctx context.Context, own metastore.OwnCommit, table *delta.Log) (overwritten bool, err error) {
	log := o.logOf(own, table.Store())
	theirs, err := Read(ctx, log, own.Version)
	if err != nil {
		return false, err
	}
	if isRival, err := theirs.raced(ctx, own, log); !isRival {
		return false, err
	}
	content, err := metastore.Find(ctx, o.Meta.View, func(tx *metastore.Tx) ([]byte, error) { return tx.OwnCommitContent(own) })
	if err != nil {
		return false, err
	}
	ours, err := decode(log.CommitLocation(own.Version), own.Version, content)
	if err == nil && !ours.isPartOfHandover() {
		err = Save(ctx, ours, log, table)
	}
	if err == nil {
		err = Save(ctx, theirs, log, table)
	}
	if err == nil && log.Root() != table.Root() {
		err = matchTable(ctx, log, ours, theirs, table)
	}
	return true, err
}

// raced reports whether another engine made c, for the same table and version as a commit of Tarn's in a log.
func (c Commit) raced(ctx context.Context, own metastore.OwnCommit, log *delta.Log) (bool, error) {
	if !c.Exists() || c.IsTarns() || c.BeganAfter(own.WrittenAt.Time()) {
		return false, nil
	}
	return Follows(ctx, log, own.Version, own.LogID)
}

// matchTable gives a log that the table has left the same commit of a version as the table
// has, so that it can be rolled back to.
func matchTable(ctx context.Context, left *delta.Log, ours, theirs Commit, table *delta.Log) error {
	tables, err := Read(ctx, table, theirs.Version)
	// If Tarn's write was itself late, the version is a fence's, which the handover puts back.
	isFences := tables.isPartOfHandover() && !ours.isPartOfHandover()
	if !tables.Exists() || isFences || theirs.isCopiedAs(tables.Actions) {
		return err
	}
	// The table's copy of a write may have other paths than it had in this log.
	if !ours.isPartOfHandover() && ours.isCopiedAs(tables.Actions) {
		tables = ours
	}
	if err := left.DeleteSummaries(ctx, theirs.Version, theirs.Version); err != nil {
		return err
	}
	return left.Store().Replace(ctx, left.CommitLocation(theirs.Version), theirs.Content, tables.Content)
}

// Follows reports whether a version of a log comes after one with some id in its metadata. If
// not, the log is that of another table, which has been made at the same path.
func Follows(ctx context.Context, log *delta.Log, version int64, logID string) (bool, error) {
	before, err := log.At(ctx, version-1)
	return err == nil && before.Metadata.ID == logID, fault.Ignore(err, delta.ErrVersionNotFound)
}
