package migration

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"tarn/internal/core/access"
	"tarn/internal/core/cluster"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/jobs"
	"tarn/internal/ground/metastore"
)

// copyJob is a batch of a conversion's files.
type copyJob struct {
	Copy  string `json:"Copy"`
	Index int    `json:"Index"`
	// Lease is the token of the conversion, without which nobody wants the batch.
	Lease string    `json:"Lease"`
	Rate  batchRate `json:"Rate,omitzero"`
	replicate.Batch
}

var errCopyAbandoned = errors.New("the conversion has stopped")

func (copyJob) Kind() string { return "copy files" }

func (j copyJob) Key() string { return j.Copy + strconv.Itoa(j.Index) }

func (s *Service) copyFiles(ctx context.Context, job copyJob) error {
	wanted, err := s.Home.Meta.IsHeld(ctx, job.Lease)
	if err != nil {
		return err
	}
	if !wanted {
		return errCopyAbandoned
	}
	return job.CopyWith(job.Rate.impose(ctx, s.Home.Meta), s.Home.Store)
}

// CopyWorkers implements replicate.Copiers with the servers and workers of a cluster.
type CopyWorkers struct {
	Home *access.Home
	Jobs *cluster.Jobs
	rate batchRate
}

// Size implements replicate.Copiers.
func (w CopyWorkers) Size(ctx context.Context) int { return w.Jobs.CountWorkers(ctx) }

// Copy implements replicate.Copiers.
func (w CopyWorkers) Copy(ctx context.Context, batches []replicate.Batch, parallel int, ended func(int, error)) error {
	group := jobs.Group{Name: rand.Text(), Parallel: parallel}
	list := make([]copyJob, len(batches))
	for i, batch := range batches {
		list[i] = copyJob{Copy: group.Name, Index: i, Lease: metastore.LeaseToken(ctx), Rate: w.rate, Batch: batch}
	}
	// The conversion has vetted the files, and a bucket has no links to guard against.
	return cluster.RunOrCancel(ctx, w.Jobs, w.Home.Admin(), group, list, func(j copyJob, _ struct{}, err error) { ended(j.Index, err) })
}
