package changes

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"tarn/internal/engine/query"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
)

// Failures to read a range of changes.
var (
	ErrNoFeed       = fault.Class{Name: "DELTA_MISSING_CHANGE_DATA", State: "KD002"}
	ErrRange        = fault.Class{Name: "DELTA_INVALID_CDC_RANGE", State: "22003"}
	ErrIncompatible = fault.Class{Name: "DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_DATA_SCHEMA", State: "0AKDC"}
)

// Bound is one end of a range: a time if it has one, and otherwise a version.
type Bound struct {
	Version int64
	Time    *time.Time
}

// Feed is the changes that a range of versions made.
type Feed struct {
	// Schema has the columns of the last version, and then _change_type,
	// _commit_version and _commit_timestamp.
	Schema  types.Type
	table   *delta.Snapshot
	commits []commit
	times   *delta.Timeline
}

// Open finds the changes from start to end, both included.
func Open(ctx context.Context, latest *delta.Snapshot, start, end Bound) (*Feed, error) {
	f, err := open(ctx, latest, start, end)
	if err != nil {
		return nil, err
	}
	return f, f.check()
}

func open(ctx context.Context, latest *delta.Snapshot, start, end Bound) (*Feed, error) {
	times, err := latest.Timeline(ctx)
	if err != nil {
		return nil, err
	}
	first, last := start.Version, end.Version
	if start.Time != nil {
		first, err = FirstFrom(ctx, times, *start.Time)
	}
	if end.Time != nil && err == nil {
		last, err = times.VersionAt(ctx, *end.Time)
	}
	switch {
	case err != nil:
		return nil, err
	case min(first, last) < 0 || max(first, last) > latest.Version:
		return nil, delta.ErrVersionNotFound.New("the changes from version %d to %d are not all there; choose versions from 0 to %d", first, last, latest.Version)
	case first > last:
		return nil, ErrRange.New("the range starts at version %d, after its end at version %d; give a range that holds a commit", first, last)
	}
	w, err := walkFrom(ctx, latest.Log, first)
	if err != nil {
		return nil, err
	}
	commits, err := w.through(ctx, times.Listing(), last)
	if err != nil {
		return nil, err
	}
	return &Feed{Schema: withFeedColumns(w.table.Schema), table: w.table, commits: commits, times: times}, nil
}

// FirstFrom returns the first version that was committed at a time or after it.
func FirstFrom(ctx context.Context, times *delta.Timeline, at time.Time) (int64, error) {
	version, err := times.VersionAt(ctx, at)
	if errors.Is(err, delta.ErrTimestampTooEarly) {
		// Only a log that still has its start can tell that nothing came before.
		if _, lost := times.Time(ctx, 0); lost == nil {
			return 0, nil
		}
	}
	if err != nil {
		return 0, err
	}
	committed, err := times.Time(ctx, version)
	if committed.Before(at) {
		version++
	}
	return version, err
}

func noFeed(version int64) error {
	return ErrNoFeed.New("change data was not recorded for version %d; set the table property %s to true, and start from a version that has it", version, delta.ChangeDataFeedProperty)
}

func (f *Feed) check() error {
	for _, c := range slices.Backward(f.commits) {
		if !c.hasFeed {
			return noFeed(c.version)
		}
		fromLog := len(c.recorded) == 0
		if fromLog && len(c.removes) > 0 && !f.canRead(c.before) || (!fromLog || len(c.adds) > 0) && !f.canRead(c.after) {
			return ErrIncompatible.New("the rows changed by version %d have other columns than the end of the range, which has renamed, dropped or replaced some; read the versions before and after that change separately", c.version)
		}
	}
	return nil
}

// canRead reports whether files of an earlier definition mean the same under the feed's.
func (f *Feed) canRead(earlier *delta.Snapshot) bool {
	var extends func(was, now types.Type) bool
	extends = func(was, now types.Type) bool {
		switch {
		case was.Kind != now.Kind || was.Kind == types.Decimal:
			return was.String() == now.String() || evolve.Widens(was, now)
		case was.Element != nil:
			return extends(*was.Element, *now.Element) && (was.Key == nil || extends(*was.Key, *now.Key))
		}
		return !slices.ContainsFunc(was.Fields, func(field types.Field) bool {
			i := now.Index(field.Name)
			return i < 0 || earlier.Mapping().PhysicalName(field) != f.table.Mapping().PhysicalName(now.Fields[i]) || !extends(field.Type, now.Fields[i].Type)
		})
	}
	return earlier == f.table || slices.EqualFunc(earlier.Metadata.PartitionColumns, f.table.Metadata.PartitionColumns, strings.EqualFold) && extends(earlier.Schema, f.table.Schema)
}

// Scan returns a SELECT of some columns of Schema, from the files that may hold
// rows which satisfy the predicate. The caller still has to filter the rows.
func (f *Feed) Scan(ctx context.Context, statement *query.Statement, columns []int, predicate table.Predicate) (string, error) {
	all, _, err := piecesOf(ctx, f.commits)
	if err != nil {
		return "", err
	}
	// Statistics need not cover deleted rows, so only partitions rule out a file.
	filter := skipping.New(f.table.Describe(), predicate)
	all = slices.DeleteFunc(all, func(p piece) bool { return !filter.MayMatch(delta.Add{PartitionValues: p.PartitionValues}) })
	if err := stamp(f.times, all); err != nil {
		return "", err
	}
	return selectPieces(ctx, statement, f.table, all, columns)
}

// OfSteps returns a SELECT of the changes that some uncommitted statements made, given the
// actions of each and the table that they left. It has the table's columns, and then the
// type of change.
func OfSteps(ctx context.Context, statement *query.Statement, table *delta.Snapshot, steps [][]delta.Action) (string, error) {
	var commits []commit
	for _, actions := range steps {
		c, err := (&walk{state: table.State, table: table}).step(actions)
		if err != nil {
			return "", err
		}
		commits = append(commits, c)
	}
	all, _, err := piecesOf(ctx, commits)
	if err != nil {
		return "", err
	}
	columns := make([]int, len(table.Schema.Fields)+1)
	for i := range columns {
		columns[i] = i
	}
	return selectPieces(ctx, statement, table, all, columns)
}
