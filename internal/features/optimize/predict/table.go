// Package predict decides what maintenance a table is worth. It reads and changes
// nothing: it is given what is known of a table, and the time.
package predict

import (
	"fmt"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
)

const day = 24 * time.Hour

// Kind is a kind of operation, as the history spells it.
type Kind string

// The kinds, in the order in which they run.
const (
	Delete     Kind = "DELETE"
	ChooseKeys Kind = "AUTO_CLUSTERING_COLUMN_SELECTION"
	Clustering Kind = "CLUSTERING"
	Compaction Kind = "COMPACTION"
	Purge      Kind = "PURGE"
	Analyze    Kind = "ANALYZE"
	Upgrade    Kind = "AUTO_UPGRADE"
	Vacuum     Kind = "VACUUM"
	Checkpoint Kind = "CHECKPOINT"
)

// Tally counts files.
type Tally struct{ Files, Bytes int64 }

// Survey is what the log says of one version of a table. It holds whatever the time.
type Survey struct {
	Version int64
	Rows    int64 `json:",omitzero"`
	Live    Tally `json:",omitzero"`
	// Small files have others to merge with, and Purgeable ones have lost many rows.
	Small, Unclustered, Purgeable, WithVectors, WithoutStatistics Tally `json:",omitzero"`
	// Rewrite is what an OPTIMIZE would read.
	Rewrite         Tally `json:",omitzero"`
	SinceCheckpoint int64 `json:",omitzero"`
	Retention       time.Duration
	Keys            []evolve.Path `json:",omitzero"`
	// AutoKeys is true if the keys are the planner's to choose, and then Eligible are the possible keys.
	AutoKeys bool          `json:",omitzero"`
	Eligible []evolve.Path `json:",omitzero"`
	// Refusal is why Tarn cannot rewrite the table's rows.
	Refusal string `json:",omitzero"`
	// KeyRefusal is why it cannot order them by the table's keys, which Keys then leaves out.
	KeyRefusal string `json:",omitzero"`
	// Upgrades are the features that the table lacks, and has not ruled out.
	Upgrades []delta.Feature `json:",omitzero"`
	// HasUniForm is true under UniForm or Compatibility Mode.
	HasUniForm bool   `json:"Mirrored,omitzero"`
	Expiry     Expiry `json:",omitzero"`
}

// Expiry is a rule for deleting rows, as it applies to one version.
type Expiry struct {
	RuleID string
	Days   int64
	Column evolve.Path
	// Obstacle is why the rule does not apply.
	Obstacle string `json:",omitzero"`
	// First is when the first row expires, at the earliest. It is nil if none ever does.
	First *metastore.Millis `json:",omitzero"`
}

// Memory is what the planner keeps of a table from one look to the next. It is stored as
// JSON, so its names and those of its parts never change there.
type Memory struct {
	// Location is where the table was. Nothing else holds if it has moved.
	Location   string
	Survey     Survey
	SurveyedAt metastore.Millis
	// WatchedSince is the time since which every commit has been seen.
	WatchedSince metastore.Millis
	Writers      metastore.Clients `json:",omitzero"`
	// Declined features have been turned off by a user, or turned on once before.
	Declined []delta.Feature `json:",omitzero"`
	// DeadAt is when the first file that the last vacuum spared can go, and DeadBytes
	// how much there is to go by and by.
	DeadAt    metastore.Millis `json:",omitzero"`
	DeadBytes int64            `json:",omitzero"`
	Attempts  map[Kind]Attempt `json:",omitzero"`
	Ordering
}

// Ordering is who orders the rows of a table that has no keys of its own.
type Ordering struct {
	// Chosen are the planner's keys, by their physical names.
	Chosen []evolve.Path `json:",omitzero"`
	// ZOrdered is true once a user has run ZORDER BY.
	ZOrdered bool `json:",omitzero"`
	// OptimizedAt is the time of another engine's last OPTIMIZE.
	OptimizedAt metastore.Millis `json:",omitzero"`
}

// Attempt is the last run of a kind of operation.
type Attempt struct {
	At metastore.Millis
	// Version is the one that it began on.
	Version     int64
	Failure     string           `json:",omitzero"`
	SucceededAt metastore.Millis `json:",omitzero"`
}

// NoteAttempt records an operation that began on the surveyed version.
func (m *Memory) NoteAttempt(kind Kind, at metastore.Millis, failure string) {
	if m.Attempts == nil {
		m.Attempts = map[Kind]Attempt{}
	}
	attempt := Attempt{At: at, Version: m.Survey.Version, Failure: failure, SucceededAt: m.doneAt(kind)}
	if failure == "" {
		attempt.SucceededAt = at
		if kind == Vacuum {
			m.DeadAt, m.DeadBytes = 0, 0
		}
	}
	m.Attempts[kind] = attempt
}

func (m *Memory) doneAt(kind Kind) metastore.Millis { return m.Attempts[kind].SucceededAt }

// NoteDead records removed files, of which some can be deleted from a time on. It is
// kept apart from the survey, as checkpoints forget such files.
func (m *Memory) NoteDead(at time.Time, bytes int64) {
	expiry := metastore.MillisOf(at)
	if at.IsZero() || expiry < m.doneAt(Vacuum) {
		return
	}
	m.DeadBytes = max(m.DeadBytes, bytes)
	if m.DeadAt == 0 || expiry < m.DeadAt {
		m.DeadAt = expiry
	}
}

// Table is all that a plan is made from.
type Table struct {
	Memory
	Workload metastore.Workload
	Now      metastore.Millis
	// SharedOrCopied is true of a table that is in a share or has a copy in Compatibility Mode.
	// Their readers are not seen.
	SharedOrCopied bool
	Policy         metastore.Policy
	// RollbackUntil is set while a conversion can be undone.
	RollbackUntil metastore.Millis
}

func (t Table) since(then metastore.Millis) time.Duration {
	return t.Now.Time().Sub(then.Time())
}

// expire waits up to a day for more rows, as each deletion rewrites files.
func (t Table) expire() Verdict {
	e := t.Survey.Expiry
	switch obstacle := t.deleteObstacle(); {
	case obstacle != "":
		return skip(Delete, "%s", obstacle)
	case e.First == nil || *e.First >= t.Now:
		return skip(Delete, "no row has expired")
	case t.since(*e.First) < day && t.since(t.doneAt(Delete)) < day:
		return skip(Delete, "rows were deleted less than a day ago")
	}
	return plan(Delete, "rows expire %d days after %s", e.Days, e.Column)
}

func (t Table) deleteObstacle() string {
	switch e := t.Survey.Expiry; {
	case e.Obstacle != "":
		return e.Obstacle
	case len(e.Column) > 0 && t.Policy.Hides(e.Column[0]):
		return fmt.Sprintf("%s has a mask, whose values the deletions would give away; set the rule on another column", e.Column)
	}
	return t.Survey.Refusal
}

// RuleObstacle says why the table's DELETE ROWS cannot be carried out, if it has such a
// rule and it cannot.
func (t Table) RuleObstacle() string {
	if t.Survey.Expiry.RuleID == "" {
		return ""
	}
	if obstacle := t.deleteObstacle(); obstacle != "" || !t.OwesPurge() {
		return obstacle
	}
	return t.Survey.KeyRefusal
}

// OwesPurge reports whether rows that have expired may still be in files, behind
// deletion vectors.
func (t Table) OwesPurge() bool {
	last := t.Attempts[Purge]
	purged := last.Failure == "" && last.Version > t.Attempts[Delete].Version
	return t.doneAt(Delete) != 0 && !purged && t.Survey.WithVectors.Files > 0
}
