package delta

import (
	"context"
	"errors"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/goccy/go-json"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/redact"
	"tarn/internal/ground/storage"
)

// recordedTimesName is a file of Tarn's in the log, which other engines ignore.
// Without in-commit timestamps, a commit's time is that of its file, and copying
// resets it on object stores. This file keeps the original times.
const recordedTimesName = "_tarn_commit_times.json"

// CommitTimes holds the time of each version, in Unix milliseconds.
type CommitTimes map[int64]int64

// OriginalTimes returns the original file time of each listed commit.
func (l *Log) OriginalTimes(ctx context.Context, listing Listing) (CommitTimes, error) {
	times := CommitTimes{}
	if listing.hasRecordedTimes {
		at := l.dir().Join(recordedTimesName)
		content, err := storage.Read(ctx, l.store, at)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(content, &times); err != nil || times == nil {
			return nil, ErrDamagedLog.New("%s is damaged; restore it from a backup, or delete it to go by the times of the log's files", at)
		}
	}
	for _, commit := range listing.Commits {
		if _, recorded := times[commit.Version]; !recorded {
			times[commit.Version] = commit.Modified.UnixMilli()
		}
	}
	return times, nil
}

// RecordTimes stores the original times of commits that were copied into l.
func (l *Log) RecordTimes(ctx context.Context, times CommitTimes) error {
	content, err := json.Marshal(times)
	if err != nil {
		return err
	}
	return storage.Write(ctx, l.store, l.dir().Join(recordedTimesName), content)
}

// Timeline gives the times of a table's retained commits. They rise strictly.
type Timeline struct {
	snapshot *Snapshot
	listing  Listing
	times    CommitTimes
	// inCommitSince is the first version whose time is in its commitInfo, or -1.
	inCommitSince int64
}

// Timeline returns the times of the commits up to s.
func (s *Snapshot) Timeline(ctx context.Context) (*Timeline, error) {
	listing, err := s.Log.List(ctx, 0)
	if err != nil {
		return nil, err
	}
	t := &Timeline{snapshot: s, listing: listing.Through(s.Version), inCommitSince: -1}
	if t.times, err = s.Log.OriginalTimes(ctx, t.listing); err != nil {
		return nil, err
	}
	var previous int64
	for _, commit := range t.listing.Commits {
		previous = max(t.times[commit.Version], previous+1)
		t.times[commit.Version] = previous
	}
	if s.hasInCommitTimestamps() {
		// Without the property, the table has had them from the start.
		t.inCommitSince, _ = strconv.ParseInt(s.Metadata.Configuration[CommitTimesSinceVersion], 10, 64)
	}
	return t, nil
}

// Listing returns the whole log, up to the timeline's last version.
func (t *Timeline) Listing() Listing { return t.listing }

// Time returns when a version was committed.
func (t *Timeline) Time(ctx context.Context, version int64) (time.Time, error) {
	var info CommitInfo
	if commit, ok := t.listing.Commit(version); ok && t.inCommitSince >= 0 {
		var err error
		if info, err = t.snapshot.reader.commitInfo(ctx, commit); err != nil {
			return time.Time{}, err
		}
	}
	return t.TimeOf(version, info.InCommitTimestamp)
}

// TimeOf is Time for one who has read the commit, and knows its in-commit timestamp or 0.
func (t *Timeline) TimeOf(version, inCommit int64) (time.Time, error) {
	if _, ok := t.listing.Commit(version); !ok {
		return time.Time{}, ErrVersionNotFound.New("the commit of version %d is not in the log of %s; choose one that DESCRIBE HISTORY shows", version, t.snapshot.Log.root)
	}
	return t.timeOf(version, CommitInfo{InCommitTimestamp: inCommit}), nil
}

func (t *Timeline) timeOf(version int64, info CommitInfo) time.Time {
	if t.inCommitSince >= 0 && version >= t.inCommitSince && info.InCommitTimestamp != 0 {
		return time.UnixMilli(info.InCommitTimestamp).UTC()
	}
	return time.UnixMilli(t.times[version]).UTC()
}

// VersionAt returns the version that was the newest at a time. A time after the
// last commit is refused, as the answer could still change.
func (t *Timeline) VersionAt(ctx context.Context, at time.Time) (int64, error) {
	const layout = "2006-01-02 15:04:05.000"
	commits := slices.DeleteFunc(slices.Clone(t.listing.Commits), func(f LogFile) bool { return f.Version < t.listing.earliest() })
	var failure error
	timeOf := func(i int) time.Time {
		committed, err := t.Time(ctx, commits[i].Version)
		failure = errors.Join(failure, err)
		return committed
	}
	if len(commits) == 0 {
		return 0, ErrTimestampTooEarly.New("the log of %s has no commit left to take a time from; use VERSION AS OF", t.snapshot.Log.root)
	}
	// File times of copied commits can be later than the in-commit times that follow.
	if i := slices.IndexFunc(commits, func(f LogFile) bool { return f.Version == t.inCommitSince }); i > 0 && !timeOf(i).After(at) {
		commits = commits[i:]
	}
	later := sort.Search(len(commits), func(i int) bool { return timeOf(i).After(at) })
	first, last := timeOf(0), timeOf(len(commits)-1)
	switch {
	case failure != nil:
		return 0, failure
	case later == 0:
		return 0, ErrTimestampTooEarly.New("%s is before the table's earliest version; use a time from %s UTC on", at.UTC().Format(layout), first.Format(layout))
	case at.Truncate(time.Millisecond).After(last):
		return 0, ErrTimestampTooLate.New("%s is after the table's latest version; use a time up to %s UTC, or leave out the time", at.UTC().Format(layout), last.Format(layout))
	}
	return commits[later-1].Version, nil
}

// HistoryEntry describes a commit.
type HistoryEntry struct {
	Version int64
	Time    time.Time
	CommitInfo
}

// History describes the newest commits, newest first. A negative limit means all.
func (t *Timeline) History(ctx context.Context, limit int) ([]HistoryEntry, error) {
	commits := slices.Clone(t.listing.Commits)
	slices.Reverse(commits)
	if limit >= 0 {
		commits = commits[:min(limit, len(commits))]
	}
	infos := map[int64]CommitInfo{}
	err := t.snapshot.reader.Read(ctx, commits, TableState, func(file *LogFile, action Action) error {
		if action.CommitInfo != nil {
			infos[file.Version] = *action.CommitInfo
		}
		return nil
	})
	entries := make([]HistoryEntry, len(commits))
	for i, commit := range commits {
		info := infos[commit.Version]
		info.OperationParameters = withoutSecrets(info.OperationParameters)
		entries[i] = HistoryEntry{Version: commit.Version, Time: t.timeOf(commit.Version, info), CommitInfo: info}
	}
	return entries, err
}

// withoutSecrets also looks into the parameters in which engines repeat, as JSON, the
// properties and options that they were given.
func withoutSecrets(parameters map[string]Text) map[string]Text {
	kept := redact.Map(parameters)
	for name, value := range kept {
		kept[name] = Text(redact.JSON(string(value)))
	}
	return kept
}

func (r *Reader) commitInfo(ctx context.Context, commit LogFile) (CommitInfo, error) {
	var info CommitInfo
	err := r.stream(ctx, commit, TableState, func(action Action) error {
		if action.CommitInfo == nil {
			return nil
		}
		info = *action.CommitInfo
		return errStop
	})
	err = fault.Ignore(err, errStop)
	return info, err
}

// JSONText spells a parameter of an operation that is a list or a map. It holds only text, so it cannot fail.
func JSONText(value any) Text {
	text, _ := json.MarshalWithOption(value, json.DisableHTMLEscape())
	return Text(text)
}

// HasHadID reports whether the table has an id, or had it at a version that its log still
// holds. Spark's CREATE OR REPLACE TABLE gives a table a new id and goes on in the same log,
// so another id alone does not make it another log.
func (s *Snapshot) HasHadID(ctx context.Context, id string) (bool, error) {
	if s.Metadata.ID == id {
		return true, nil
	}
	listing, err := s.History(ctx)
	if err != nil {
		return false, err
	}
	files := slices.Concat(slices.Concat(listing.Roots()...), listing.Commits)
	slices.Reverse(files)
	err = s.reader.Read(ctx, files, TableState, func(_ *LogFile, action Action) error {
		if action.Metadata != nil && action.Metadata.ID == id {
			return errStop
		}
		return nil
	})
	if errors.Is(err, errStop) {
		return true, nil
	}
	return false, err
}
