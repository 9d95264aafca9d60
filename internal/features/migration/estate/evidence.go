package estate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/loads"
	"tarn/internal/ground/metastore"
)

// These bound how much of a table's history is read.
const minCommits, maxCommits = 100, 10_000

// Evidence gathers what the sources say of one table.
type Evidence struct {
	seen      lastSeen
	consulted []Source
	// leases are the times for which the catalog let some client write to the files.
	leases []lease
}

type lease struct{ from, to metastore.Millis }

// NewEvidence returns evidence for which some sources have been or will be searched.
func NewEvidence(consulted ...Source) *Evidence {
	return &Evidence{seen: lastSeen{}, consulted: slices.Clone(consulted)}
}

// Usage returns what has been gathered.
func (e *Evidence) Usage() Usage { return Usage{Uses: e.seen.uses(), Consulted: e.consulted} }

// AddLineage notes a read or a write that went through Tarn.
func (e *Evidence) AddLineage(when metastore.Occasion, table metastore.Endpoint, role Role) {
	client := Client{Name: nameOf(when), Role: role, Route: ByName, Source: Lineage}
	if table.Type == "PATH" {
		client.Route = Redirected
	}
	e.seen.see(client, when.At)
}

// AddLookUp notes that another engine asked the catalog where the table is.
func (e *Evidence) AddLookUp(when metastore.Occasion) {
	e.seen.see(Client{Name: nameOf(when), Role: Reader, Route: ByName, Source: Audit}, when.At)
}

// AddLease notes that the catalog gave out a credential for writing. Leases come before AddHistory.
func (e *Evidence) AddLease(at metastore.Millis, lifetime time.Duration) {
	// The store's clock dates a commit, to the second, and the catalog's a lease.
	const skew = 2 * time.Second
	e.leases = append(e.leases, lease{at.Add(-skew), at.Add(lifetime)})
}

func nameOf(when metastore.Occasion) string {
	if agent := product(when.UserAgent); agent != "" && agent != "tarn" {
		return when.Principal + " with " + agent
	}
	return when.Principal
}

// product returns the first word of a user agent.
func product(agent string) string {
	name, _, _ := strings.Cut(strings.TrimLeft(agent, `"[ `), " ")
	return strings.TrimRight(name, `"],`)
}

// AddAccess notes what a bucket's access logs show. Their silence counts only if they
// cover the period.
func (e *Evidence) AddAccess(logged Logged, from, to metastore.Millis) {
	if logged.covers(from, to) {
		e.consulted = append(e.consulted, AccessLogs)
	} else if len(logged.Days) > 0 {
		e.consulted = append(e.consulted, PartialLogs)
	}
	for _, use := range logged.Uses {
		e.seen.see(use.Client, use.Last)
	}
}

// AddHistory notes the engines and streams that have committed since a time. If none
// has, it notes the last that did, which may be back.
func (e *Evidence) AddHistory(ctx context.Context, snapshot *delta.Snapshot, since metastore.Millis) error {
	listing, err := snapshot.Log.List(ctx, 0)
	if err != nil {
		return err
	}
	times, err := snapshot.Log.OriginalTimes(ctx, listing)
	if err != nil {
		return err
	}
	commits := slices.DeleteFunc(listing.Commits, func(c delta.LogFile) bool {
		return times[c.Version] < int64(since) && c.Version <= snapshot.Version-minCommits
	})
	if unread := len(commits) - maxCommits; unread > 0 {
		e.seen.see(Client{Name: "the writers of older commits", Role: Writer, Route: UnknownRoute, Source: History}, metastore.Millis(times[commits[unread-1].Version]))
		commits = commits[unread:]
	}
	infos, streams := map[int64]delta.CommitInfo{}, map[int64][]string{}
	err = snapshot.Reader().Read(ctx, commits, delta.TableState, func(file *delta.LogFile, action delta.Action) error {
		if action.CommitInfo != nil {
			infos[file.Version] = *action.CommitInfo
		} else if action.Txn != nil && !loads.IsRecord(action.Txn.AppID) {
			streams[file.Version] = append(streams[file.Version], strings.Clone(action.Txn.AppID))
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(e.leases, func(a, b lease) int { return cmp.Compare(a.to, b.to) })
	timeOf := func(c delta.LogFile) metastore.Millis {
		// A file that was copied here has the time of the copy.
		return metastore.Millis(cmp.Or(infos[c.Version].InCommitTimestamp, infos[c.Version].Timestamp, times[c.Version]))
	}
	commits = slices.DeleteFunc(commits, func(c delta.LogFile) bool { return strings.Contains(infos[c.Version].Operation, "SET MANAGED") })
	dormant := !slices.ContainsFunc(commits, func(c delta.LogFile) bool { return timeOf(c) >= since })
	for _, c := range commits {
		if at := timeOf(c); at >= since {
			e.addCommit(infos[c.Version], streams[c.Version], at, e.routeAt(at))
		} else if dormant {
			e.addCommit(infos[c.Version], streams[c.Version], at, UnknownRoute)
		}
	}
	e.consulted = append(e.consulted, History)
	return nil
}

func (e *Evidence) addCommit(info delta.CommitInfo, streams []string, at metastore.Millis, route Route) {
	client := Client{Name: cmp.Or(info.EngineInfo, info.ClientVersion, "an unnamed engine"), Role: Writer, Route: route, Source: History}
	if info.EngineInfo == delta.EngineInfo {
		client.Route = ByName
	}
	if info.UserName != "" {
		client.Name = info.UserName + " with " + client.Name
	}
	if job := cmp.Or(info.Job["jobName"], info.Job["jobId"]); job != "" {
		client.Name += ", job " + string(job)
	}
	for _, stream := range streams {
		e.seen.see(Client{Name: stream + " of " + client.Name, Role: Stream, Route: client.Route, Source: History}, at)
	}
	if verb, _, _ := strings.Cut(info.Operation, " "); slices.Contains([]string{"OPTIMIZE", "VACUUM", "REORG", "FSCK", "COMPUTE"}, verb) {
		client.Name, client.Role = verb+" of "+client.Name, Maintainer
	}
	e.seen.see(client, at)
}

// routeAt judges another engine's commit. One made while no credential of the
// catalog's was good came by path.
func (e *Evidence) routeAt(at metastore.Millis) Route {
	next, _ := slices.BinarySearchFunc(e.leases, at, func(l lease, at metastore.Millis) int { return cmp.Compare(l.to, at) })
	switch {
	case !slices.Contains(e.consulted, Audit):
		return UnknownRoute
	case next < len(e.leases) && e.leases[next].from <= at:
		return ByName
	}
	return ByPath
}
