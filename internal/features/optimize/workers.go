package optimize

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"tarn/internal/core/access"
	"tarn/internal/core/cluster"
	"tarn/internal/core/tables"
	"tarn/internal/engine/write"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/jobs"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// rewriteJob is one share of a rewrite. Its result is the new files, which whoever asked commits.
type rewriteJob struct {
	Rewrite string `json:"Rewrite"`
	Index   int    `json:"Index"`
	// Lease is the token of the rewrite, without which nobody wants the share.
	Lease string `json:"Lease"`
	// Name is empty for a table that is not registered.
	Name     metastore.TableName `json:"Name"`
	Location storage.Location    `json:"Location"`
	DeltaID  string              `json:"DeltaID"`
	Version  int64               `json:"Version"`
	Merges   []queuedMerge       `json:"Merges"`
}

func (rewriteJob) Kind() string { return "rewrite files" }

func (j rewriteJob) Key() string { return j.Rewrite + strconv.Itoa(j.Index) }

// queuedMerge is a write.Merge as a job stores it.
type queuedMerge struct {
	Files     []delta.Add       `json:"Files"`
	Keys      [][]string        `json:"Keys"`
	FileBytes int64             `json:"FileBytes"`
	Decode    bool              `json:"Decode"`
	Tags      map[string]string `json:"Tags"`
	Provider  string            `json:"Provider"`
}

func queued(m write.Merge) queuedMerge {
	files := slice.Map(m.Files, func(file delta.ScanFile) delta.Add { return file.Add })
	return queuedMerge{Files: files, Keys: m.Keys, FileBytes: m.FileBytes, Decode: m.Decode, Tags: m.Tags, Provider: m.Provider}
}

func (q queuedMerge) merge() write.Merge {
	m := write.Merge{Keys: q.Keys, FileBytes: q.FileBytes, Decode: q.Decode, Tags: q.Tags, Provider: q.Provider}
	for i, add := range q.Files {
		m.Files = append(m.Files, delta.ScanFile{Add: add, Number: i})
	}
	return m
}

var errRewriteAbandoned = errors.New("the rewrite has stopped")

// rewriteShare works a job with the privileges of whoever asked for the rewrite.
func (s *Service) rewriteShare(ctx context.Context, job rewriteJob) ([]delta.Add, error) {
	wanted, err := s.Home.Meta.IsHeld(ctx, job.Lease)
	if err != nil {
		return nil, err
	}
	if !wanted {
		return nil, errRewriteAbandoned
	}
	ref := access.Ref{Name: job.Name}
	if job.Name.Table == "" {
		ref.Path = job.Location
	}
	table, err := s.Tables.Exempt(access.ManagesPolicy).OpenLatest(ctx, ref, metastore.Modify, metastore.Select)
	if err != nil {
		return nil, err
	}
	snapshot := table.Snapshot
	if snapshot.Log.Root() != job.Location || snapshot.Metadata.ID != job.DeltaID {
		return nil, fault.ErrConflict.New("%s has been moved or replaced since its rewrite began; run that again", ref)
	}
	if snapshot.Version != job.Version {
		if snapshot, err = snapshot.Log.At(ctx, job.Version); err != nil {
			return nil, err
		}
	}
	return maintain.Job{Table: snapshot, Engine: s.Engine}.RewriteShare(ctx, slice.Map(job.Merges, queuedMerge.merge))
}

// rewriters implements maintain.Workers, for one version of a table, with the servers and
// workers of a cluster.
type rewriters struct {
	service *Service
	table   tables.Table
}

func (r rewriters) Count(ctx context.Context) int { return r.service.Jobs.CountWorkers(ctx) }

func (r rewriters) Rewrite(ctx context.Context, shares []maintain.Share, ended func(int, []delta.Add, error)) error {
	// A rewrite uses every core, so each process takes one share at a time.
	s, group := r.service, jobs.Group{Name: "rewrite " + rand.Text(), Parallel: 1}
	held, release, err := s.Home.Meta.TryLease(ctx, group.Name)
	if release == nil {
		return cmp.Or(err, errRewriteAbandoned)
	}
	defer release()
	snapshot, list := r.table.Snapshot, make([]rewriteJob, len(shares))
	for i, share := range shares {
		list[i] = rewriteJob{
			Rewrite: group.Name, Index: i, Lease: metastore.LeaseToken(held), Name: r.table.Entry.FullName(),
			Location: snapshot.Log.Root(), DeltaID: snapshot.Metadata.ID, Version: snapshot.Version, Merges: slice.Map(share, queued),
		}
	}
	return cluster.RunOrCancel(ctx, s.Jobs, s.Caller, group, list, func(job rewriteJob, adds []delta.Add, err error) { ended(job.Index, adds, err) })
}
