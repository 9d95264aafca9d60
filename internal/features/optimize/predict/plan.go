package predict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
)

// Costs and gains are in bytes read.
const (
	// fileCost is what a query pays to open one more file.
	fileCost = 1 << 20
	// rewriteCost is the price of rewriting a byte, which is read and written.
	rewriteCost = 2
	// unseenScans is how often a table is taken to be read by engines other than Tarn.
	unseenScans = 4
	// foresight turns the weight of past scans into the scans of the next two weeks.
	foresight = 3
)

const (
	// fewFiles are not worth a commit, however cheap.
	fewFiles = 8
	// manyCommits after the last checkpoint slow every reader down.
	manyCommits = 50
	// sweepInterval is how often a table is searched for files that no commit named.
	sweepInterval = 30 * day
	retryDelay    = time.Hour
)

// Verdict says whether an operation is planned, and why.
type Verdict struct {
	Kind    Kind
	Planned bool
	Reason  string
	// Input is the files that it would rewrite, analyze or delete, as far as is known.
	Input Tally
	// Keys are for ChooseKeys, and Feature for Upgrade.
	Keys    []evolve.Path
	Feature delta.Feature
	// gain is what queries are expected to save.
	gain float64
}

// Plan is the verdicts on a table, in the order in which the work is done.
type Plan []Verdict

// Steps returns the operations that are planned.
func (p Plan) Steps() Plan {
	return slices.DeleteFunc(slices.Clone(p), func(v Verdict) bool { return !v.Planned })
}

func plan(kind Kind, format string, args ...any) Verdict {
	return Verdict{Kind: kind, Planned: true, Reason: fmt.Sprintf(format, args...)}
}

func skip(kind Kind, format string, args ...any) Verdict {
	return Verdict{Kind: kind, Reason: fmt.Sprintf(format, args...)}
}

func (v Verdict) of(input Tally, gain float64) Verdict {
	v.Input, v.gain = input, gain
	return v
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func (t Tally) String() string {
	if t.Files == 1 {
		return "1 file (" + size(t.Bytes) + ")"
	}
	return fmt.Sprintf("%d files (%s)", t.Files, size(t.Bytes))
}

func when(at metastore.Millis) string { return at.Time().Format(time.RFC3339) }

// Plan weighs each kind of operation that concerns the table.
func (t Table) Plan() Plan {
	t.Workload = t.Workload.AsOf(t.Now)
	var p Plan
	if t.Survey.Expiry.RuleID != "" {
		p = append(p, t.expire())
	}
	if t.Survey.AutoKeys {
		choice := t.restrain(t.chooseKeys())
		p = append(p, choice)
		if choice.Planned {
			t.Survey.Keys, t.Survey.KeyRefusal = choice.Keys, ""
			t.Survey.Unclustered, t.Survey.Rewrite = t.Survey.Live, t.Survey.Live
		}
	}
	switch {
	case t.Survey.KeyRefusal != "":
		p = append(p, skip(Clustering, "%s", t.Survey.KeyRefusal))
	case len(t.Survey.Keys) > 0:
		p = append(p, t.cluster())
	default:
		p = append(p, t.compact())
	}
	p = slices.Concat(p, Plan{t.purge(), t.analyze()}, t.upgrades(), Plan{t.vacuum(), t.checkpoint()})
	for i, v := range p {
		p[i] = t.restrain(v)
	}
	return p
}

// restrain keeps an operation from being tried over and over to no end.
func (t Table) restrain(v Verdict) Verdict {
	last, tried := t.Attempts[v.Kind]
	switch {
	case !v.Planned:
	case t.Survey.Refusal != "" && v.Kind != Vacuum && v.Kind != Checkpoint:
		return skip(v.Kind, "%s", t.Survey.Refusal)
	case t.Survey.KeyRefusal != "" && v.Kind == Purge:
		return skip(v.Kind, "%s", t.Survey.KeyRefusal)
	case !tried || last.Version != t.Survey.Version:
	case last.Failure != "" && v.Kind == Delete: // Each run must delete the rows, or say why not.
	case last.Failure != "" && t.since(last.At) < retryDelay:
		return skip(v.Kind, "it failed with %s, and is tried again after %s", last.Failure, when(last.At.Add(retryDelay)))
	case last.Failure == "" && v.Kind != Vacuum && t.since(last.At) < day:
		return skip(v.Kind, "it found nothing to do at %s, and the table has not changed since", when(last.At))
	}
	return v
}

// scans returns how often the table is expected to be read before long.
func (t Table) scans() float64 {
	scans := float64(unseenScans)
	for _, shape := range t.Workload.Shapes {
		scans += foresight * shape.Scans
	}
	return scans
}

func (t Table) repays(gain float64) bool { return gain >= rewriteCost*float64(t.Survey.Rewrite.Bytes) }

func (t Table) compact() Verdict {
	s := t.Survey
	gain := t.scans() * fileCost * float64(s.Small.Files)
	switch {
	case s.Small.Files < fewFiles:
		return skip(Compaction, "too few small files to merge")
	case !t.repays(gain):
		return skip(Compaction, "the table is read too seldom to repay merging %s", s.Small)
	}
	return plan(Compaction, "%s of %d are small", s.Small, s.Live.Files).of(s.Rewrite, gain)
}

func (t Table) cluster() Verdict {
	s := t.Survey
	gain := t.scans() * float64(s.Unclustered.Bytes+fileCost*s.Unclustered.Files)
	switch {
	case s.Unclustered.Files == 0 || s.Rewrite.Files == 0:
		return skip(Clustering, "the files are clustered by %s", evolve.JoinPaths(s.Keys))
	case s.Unclustered.Files < fewFiles && s.Unclustered.Bytes < s.Live.Bytes/10 || !t.repays(gain):
		return skip(Clustering, "too little is unclustered to repay a rewrite: %s", s.Unclustered)
	}
	return plan(Clustering, "%s of %d are not clustered by %s", s.Unclustered, s.Live.Files, evolve.JoinPaths(s.Keys)).of(s.Rewrite, gain)
}

func (t Table) purge() Verdict {
	s := t.Survey
	switch {
	case t.OwesPurge():
		return plan(Purge, "%s may still hold expired rows", s.WithVectors).of(s.WithVectors, t.scans()*float64(s.WithVectors.Bytes))
	case s.Purgeable.Files == 0:
		return skip(Purge, "no file has lost many rows to deletion vectors")
	}
	return plan(Purge, "deletion vectors hide a tenth or more of the rows of %s", s.Purgeable).of(s.Rewrite, t.scans()*float64(s.Purgeable.Bytes)/10)
}

func (t Table) analyze() Verdict {
	lacking := t.Survey.WithoutStatistics
	if lacking.Files == 0 {
		return skip(Analyze, "every file has statistics")
	}
	return plan(Analyze, "no query can skip %s without statistics", lacking).of(lacking, t.scans()*float64(lacking.Bytes))
}

// vacuum lists the whole table, so it runs daily at most unless there is much to free.
func (t Table) vacuum() Verdict {
	last := t.doneAt(Vacuum)
	switch due := t.DeadAt != 0 && t.DeadAt <= t.Now; {
	case t.RollbackUntil > t.Now:
		return skip(Vacuum, "files are kept for a rollback until %s", when(t.RollbackUntil))
	case due && (t.since(last) >= day || t.DeadBytes >= t.Survey.Live.Bytes/10):
		return plan(Vacuum, "removed files have passed their retention").of(Tally{Bytes: t.DeadBytes}, 0)
	case due:
		return skip(Vacuum, "it ran less than a day ago, and there is little to free")
	case t.since(cmp.Or(last, t.WatchedSince)) >= sweepInterval:
		return plan(Vacuum, "30 days have passed since the last search for abandoned files")
	case t.DeadAt != 0:
		return skip(Vacuum, "removed files are retained until %s", when(t.DeadAt))
	}
	return skip(Vacuum, "no removed file is waiting")
}

func (t Table) checkpoint() Verdict {
	if n := t.Survey.SinceCheckpoint; n >= manyCommits {
		return plan(Checkpoint, "%d commits follow the last checkpoint", n)
	}
	return skip(Checkpoint, "the log is short")
}

// Budgeted reports whether the operation reads data, and can stop part of the way.
func (k Kind) Budgeted() bool {
	return k == Clustering || k == Compaction || k == Purge || k == Analyze
}

// Share divides a budget of input bytes among plans: first to those that gain most
// for each byte. A plan gets no more than half, so that one large table starves no other.
// It returns the plans' positions in that order, and what each may spend.
func Share(plans []Plan, budget int64) (order []int, shares []int64) {
	needs, yields := make([]int64, len(plans)), make([]float64, len(plans))
	for i, p := range plans {
		for _, step := range p.Steps() {
			if step.Kind.Budgeted() {
				needs[i] += max(step.Input.Bytes, 1)
				yields[i] += step.gain
			}
		}
		order, yields[i] = append(order, i), yields[i]/float64(max(needs[i], 1))
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(yields[b], yields[a]) })
	shares = make([]int64, len(plans))
	left := budget
	for _, limit := range []int64{budget / 2, budget} {
		for _, i := range order {
			more := min(min(needs[i], limit)-shares[i], left)
			shares[i], left = shares[i]+more, left-more
		}
	}
	// Needs are estimates, so what nobody asked for is spread over all.
	for i := range shares {
		shares[i] += left / int64(len(shares))
	}
	return order, shares
}
