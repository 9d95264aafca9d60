package migration

import (
	"context"
	"errors"
	"maps"
	"math/bits"
	"slices"
	"time"

	"tarn/internal/core/late"
	"tarn/internal/features/migration/convert"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
)

const (
	// LateWatchInterval is how often a process that keeps running is to call what Periodic returns.
	LateWatchInterval = time.Second
	// ownWatchSpan is how long that goes on listing the log after a commit of Tarn's.
	ownWatchSpan = 2 * time.Minute
	// pathWatchSpan is how long Tarn tries a path that no table has. It may be out of reach for good.
	pathWatchSpan = 24 * time.Hour
)

// LateWatch looks for commits that have landed on fences or on Tarn's own, and has them carried.
type LateWatch struct {
	Meta      *metastore.Store
	Converter *convert.Converter
}

// lateSearch has the fences and own commits on which one pass looks for late commits.
type lateSearch struct {
	handovers []metastore.Handover
	own       []metastore.OwnCommit
}

// CarryAll looks at every fence and own commit that is still watched.
func (w *LateWatch) CarryAll(ctx context.Context) error {
	now := metastore.MillisOf(w.Converter.Now())
	var search lateSearch
	err := w.Meta.View(ctx, func(tx *metastore.Tx) (err error) {
		if search.handovers, err = tx.HandoversFencedSince(0); err != nil {
			return err
		}
		search.own, err = tx.OwnCommitsWritten(0, now.Add(late.OwnLifetime))
		return err
	})
	if err != nil {
		return err
	}
	search.handovers = slices.DeleteFunc(search.handovers, func(h metastore.Handover) bool { return !convert.IsWatched(h, now) })
	return w.carry(ctx, search, w.Converter.CarryLateAndMend)
}

// Periodic returns a cheap look for late commits. It looks at each fence and each own
// commit ever less often, as most that are late are so by a moment.
func (w *LateWatch) Periodic() func(context.Context) error {
	last := metastore.MillisOf(w.Converter.Now())
	return func(ctx context.Context) error {
		now := metastore.MillisOf(w.Converter.Now())
		search, err := w.due(ctx, last, now)
		last = now
		return errors.Join(err, w.carry(ctx, search, w.Converter.CarryLate))
	}
}

// due returns what has come due between two times, as far as it could find that out.
func (w *LateWatch) due(ctx context.Context, last, now metastore.Millis) (lateSearch, error) {
	var handovers []metastore.Handover
	var young, expired []metastore.OwnCommit
	err := w.Meta.View(ctx, func(tx *metastore.Tx) (err error) {
		if handovers, err = tx.HandoversFencedSince(now.Add(-late.OwnLifetime)); err != nil {
			return err
		}
		if young, err = tx.OwnCommitsWritten(now.Add(-ownWatchSpan), now); err != nil {
			return err
		}
		if isNewMinute := now.Time().Truncate(time.Minute).After(last.Time()); isNewMinute {
			expired, err = tx.OwnCommitsWritten(0, now.Add(-late.OwnLifetime))
		}
		return err
	})
	if err != nil {
		return lateSearch{}, err
	}
	isDue := func(at metastore.Millis) bool { return doublings(now-at) != doublings(last-at) }
	handovers = slices.DeleteFunc(handovers, func(h metastore.Handover) bool { return !isDue(h.FencedAt) })
	young = slices.DeleteFunc(young, func(own metastore.OwnCommit) bool { return !isDue(own.WrittenAt) })
	suspects, err := w.Converter.Own.Suspects(ctx, w.Converter.Store, young)
	return lateSearch{handovers: handovers, own: append(suspects, expired...)}, err
}

// doublings goes up by one at an age of 1, 2, 4 seconds and so on.
func doublings(age metastore.Millis) int { return bits.Len64(uint64(max(age, 0) / 1000)) }

// carry calls carry for each table of a search. It leaves what is on a disk that this
// machine lacks to the machine that has it.
func (w *LateWatch) carry(ctx context.Context, search lateSearch, carry func(context.Context, metastore.Table) error) error {
	lacksDisk := w.Meta.CheckDisk() != nil
	search.handovers = slices.DeleteFunc(search.handovers, func(h metastore.Handover) bool { return lacksDisk && h.Source.IsLocal() })
	entries, err := metastore.Find(ctx, w.Meta.View, func(tx *metastore.Tx) (map[string]metastore.Table, error) { return search.entries(tx) })
	if err != nil {
		return err
	}
	tables := slices.DeleteFunc(slices.Collect(maps.Values(entries)), func(table metastore.Table) bool { return table.State != metastore.Active })
	unregistered := search.unregistered(entries)
	tables = append(tables, tablesAtPathsOf(unregistered)...)
	tables = slices.DeleteFunc(tables, func(table metastore.Table) bool { return lacksDisk && table.Location.IsLocal() })
	carryErr := parallel.All(tables, func(table metastore.Table) error { return carry(ctx, table) })

	givenUp := metastore.MillisOf(w.Converter.Now()).Add(-pathWatchSpan)
	abandoned := slices.DeleteFunc(unregistered, func(own metastore.OwnCommit) bool { return own.WrittenAt > givenUp })
	return errors.Join(carryErr, w.Meta.ForgetOwnCommits(ctx, abandoned))
}

// entries returns the tables of a search that the catalog has, by id.
func (search lateSearch) entries(tx *metastore.Tx) (map[string]metastore.Table, error) {
	ids := map[string]bool{}
	for _, h := range search.handovers {
		ids[h.TableID] = true
	}
	for _, own := range search.own {
		ids[own.TableID] = true
	}
	tables := map[string]metastore.Table{}
	for id := range ids {
		table, err := tx.TableByID(id)
		if errors.Is(err, metastore.ErrTableNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		tables[id] = table
	}
	return tables, nil
}

// unregistered returns the own commits in logs that only a path leads to. A dropped external
// table's is one, as its users go on with it. A dropped managed table's wait for an UNDROP.
func (search lateSearch) unregistered(entries map[string]metastore.Table) []metastore.OwnCommit {
	return slices.DeleteFunc(slices.Clone(search.own), func(own metastore.OwnCommit) bool {
		table, isRegistered := entries[own.TableID]
		return isRegistered && (table.State == metastore.Active || table.Type == metastore.Managed)
	})
}

func tablesAtPathsOf(commits []metastore.OwnCommit) []metastore.Table {
	tables := map[metastore.Place]metastore.Table{}
	for _, own := range commits {
		tables[own.Location] = metastore.Table{Location: own.Location}
	}
	return slices.Collect(maps.Values(tables))
}
