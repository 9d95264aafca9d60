// Package late gives a table the commits that were acknowledged and yet are not in its log.
//
// Spark's default log store on S3 checks that a version is free, and then writes it with no
// condition. So its commit can land on one that Tarn made in between. If that was a fence,
// Spark's commit is at a location that the table has left. If it was a write, Tarn's is gone.
//
// Such a commit is first saved in the log's directory of the table, where every listing shows
// it. It is then carried: committed again, as the table's next version. One that conflicts
// with what the table has done since stays there, and holds all cleanup, until a user decides.
package late

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// ErrNotCarried reports a late commit that the table has not taken in.
var ErrNotCarried = fault.Class{Name: "LATE_COMMIT_NOT_CARRIED", State: "40001"}

// RecentFence is how long after a switch a commit is likely enough to land on its fence that
// every statement looks for one.
const RecentFence = 15 * time.Minute

const (
	// clockSkew is how far another engine's clock may be ahead of Tarn's.
	clockSkew        = 10 * time.Minute
	parallelRequests = 32
	// These suffixes mark the name of a saved commit: one that makes way, and one that conflicts.
	makesWaySuffix = ".displaced"
	conflictSuffix = ".conflict"
)

// Commit is a commit as it was found in a log.
type Commit struct {
	Version int64
	// Fork is the first version at which its writer's log is not the table's. It is before
	// Version if that writer overwrote a fence, and went on.
	Fork int64
	// MakesWay is true of one in the table's own log whose version goes back to Tarn's commit.
	MakesWay bool
	Content  []byte
	Actions  []delta.Action
}

// Read returns a version's commit. One that is absent or cannot be decoded gives the zero Commit,
// and no error: damage is for others to report.
func Read(ctx context.Context, log *delta.Log, version int64) (Commit, error) {
	return ReadAt(ctx, log.Store(), log.CommitLocation(version), version)
}

// ReadAt is Read for a commit in a file of any name.
func ReadAt(ctx context.Context, store storage.Store, at storage.Location, version int64) (Commit, error) {
	content, err := storage.Read(ctx, store, at)
	if err != nil {
		return Commit{}, fault.Ignore(err, storage.ErrNotFound)
	}
	if commit, damage := decode(at, version, content); damage == nil {
		return commit, nil
	}
	return Commit{}, nil
}

func decode(at storage.Location, version int64, content []byte) (Commit, error) {
	actions, err := delta.DecodeCommit(at, content)
	return Commit{Version: version, Fork: version, Content: content, Actions: actions}, err
}

// Exists reports whether Read found the commit.
func (c Commit) Exists() bool { return len(c.Actions) > 0 }

// Info returns who made the commit, and how.
func (c Commit) Info() delta.CommitInfo { return delta.InfoOf(c.Actions) }

// IsTarns reports whether Tarn wrote the commit, which then overwrote nothing.
func (c Commit) IsTarns() bool { return c.Info().EngineInfo == delta.EngineInfo }

// isPartOfHandover reports whether the commit sets or lifts a fence, and so changes nothing of the table.
func (c Commit) isPartOfHandover() bool { return c.Info().SetsFence() || c.Info().LiftsFence() }

// BeganAfter reports whether the commit began well after a time. It then lost no race with
// one made at that time: someone removed that one by hand, and went on with the log.
func (c Commit) BeganAfter(then time.Time) bool {
	return time.UnixMilli(c.Info().Timestamp).After(then.Add(clockSkew))
}

// id starts with the fork and the version, so that ids sort in the order of their commits.
func (c Commit) id() string {
	digest := sha256.Sum256(c.Content)
	return fmt.Sprintf("%020d.%020d.%x", c.Fork, c.Version, digest[:8])
}

// idOf returns the id of a saved commit, and any suffixes.
func idOf(saved storage.Location) string { return strings.TrimPrefix(saved.Name(), delta.LatePrefix) }

func parseID(id string) (fork, version int64, ok bool) {
	_, err := fmt.Sscanf(id, "%d.%d.", &fork, &version)
	return fork, version, err == nil
}

// Save puts a commit that was made in a log, and its files, in the table. It can be repeated.
func Save(ctx context.Context, commit Commit, from, table *delta.Log) error {
	if from.Root() != table.Root() {
		if err := copyFiles(ctx, commit, from, table); err != nil {
			return err
		}
	}
	name := delta.LatePrefix + commit.id()
	if commit.MakesWay {
		name += makesWaySuffix
	}
	at := table.Root().Join(delta.LogDir).Join(name)
	return fault.Ignore(table.Store().Create(ctx, at, commit.Content), storage.ErrExists)
}

// HasUntriedCommit reports whether a table has a late commit that is not known to conflict.
func HasUntriedCommit(table *delta.Snapshot) bool {
	saved := table.LateCommits()
	return len(saved) > 0 && !strings.HasSuffix(saved[0].Location.Key, conflictSuffix)
}

// Awaited fails if a table has a late commit that it has not taken in.
func Awaited(table *delta.Snapshot) error {
	if saved := table.LateCommits(); len(saved) > 0 {
		return ErrNotCarried.New("the table lacks a write that was acknowledged, and is kept in %s; `tarn check` says why, and what to do", saved[0].Location)
	}
	return nil
}
