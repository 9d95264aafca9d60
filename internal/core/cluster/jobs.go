// Package cluster lets the processes that share a metastore share their work.
package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/jobs"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/wait"
)

// Job is work that any process may do, as the caller that enqueued it. It travels as JSON,
// and so does its result. A queued job outlasts an upgrade, so its kind and fields never change.
type Job interface {
	// Kind is the same for all jobs of the type.
	Kind() string
	// Key tells jobs of a kind apart: of those with one key, one at a time waits or runs.
	Key() string
}

// Jobs is the queue of a home, and the way to work each kind of job in it.
type Jobs struct {
	home     *access.Home
	queue    *jobs.Queue
	handlers map[string]handler
	// isMember is true while this process works the jobs of a cluster.
	isMember atomic.Bool
}

type handler func(context.Context, *access.Caller, json.RawMessage) (json.RawMessage, error)

// envelope is a job with its caller.
type envelope[J any] struct {
	access.Delegation
	Job J `json:"Job"`
}

// NewJobs returns a queue that knows no kind of job yet.
func NewJobs(home *access.Home) *Jobs {
	j := &Jobs{home: home, handlers: map[string]handler{}}
	j.queue = jobs.New(home.Meta, j.work)
	return j
}

// Handle says how to work a kind of job. It must come before any job runs.
func Handle[J Job, Result any](j *Jobs, work func(context.Context, *access.Caller, J) (Result, error)) {
	var kind J
	j.handlers[kind.Kind()] = func(ctx context.Context, caller *access.Caller, args json.RawMessage) (json.RawMessage, error) {
		var job J
		if err := json.Unmarshal(args, &job); err != nil {
			return nil, err
		}
		result, err := work(ctx, caller, job)
		output, encodeErr := json.Marshal(result)
		return output, errors.Join(err, encodeErr)
	}
}

func (j *Jobs) work(ctx context.Context, job jobs.Job) (json.RawMessage, error) {
	handle, known := j.handlers[job.Type]
	if !known {
		return nil, fault.ErrUnsupported.New("a process of the cluster knows no job of the kind %s; run one version of Tarn on all machines", job.Type)
	}
	var opened envelope[json.RawMessage]
	if err := json.Unmarshal(job.Args, &opened); err != nil {
		return nil, err
	}
	return handle(ctx, j.home.Delegated(opened.Delegation), opened.Job)
}

func encode[J Job](caller *access.Caller, list []J) ([]jobs.Job, error) {
	return slice.TryMap(list, func(job J) (jobs.Job, error) {
		args, err := json.Marshal(envelope[J]{Delegation: caller.Delegate(), Job: job})
		return jobs.Job{Type: job.Kind(), Key: job.Key(), Args: args}, err
	})
}

// Enqueue leaves jobs to the servers and workers.
func Enqueue[J Job](ctx context.Context, j *Jobs, caller *access.Caller, group jobs.Group, list []J) error {
	encoded, err := encode(caller, list)
	if err != nil {
		return err
	}
	_, err = j.queue.Enqueue(ctx, group, encoded)
	return err
}

// Run enqueues jobs and works them, with a cluster's servers and workers, until all have
// ended. It calls ended for each, one at a time. If ctx ends, the jobs stay.
func Run[J Job, Result any](ctx context.Context, j *Jobs, caller *access.Caller, group jobs.Group, list []J, ended func(J, Result, error)) error {
	encoded, err := encode(caller, list)
	if err != nil {
		return err
	}
	return j.queue.Run(ctx, group, encoded, func(i int, outcome jobs.Outcome) {
		var result Result
		err := outcome.Err()
		if len(outcome.Output) > 0 {
			err = errors.Join(err, json.Unmarshal(outcome.Output, &result))
		}
		ended(list[i], result, err)
	})
}

// RunOrCancel is Run for jobs that nobody but the caller wants: if it fails, they are cancelled.
func RunOrCancel[J Job, Result any](ctx context.Context, j *Jobs, caller *access.Caller, group jobs.Group, list []J, ended func(J, Result, error)) error {
	err := Run(ctx, j, caller, group, list, ended)
	if err != nil {
		err = errors.Join(err, j.Cancel(context.WithoutCancel(ctx), group))
	}
	return err
}

// Cancel ends the jobs of a group, in every process.
func (j *Jobs) Cancel(ctx context.Context, group jobs.Group) error { return j.queue.Cancel(ctx, group) }

// Close releases the queue.
func (j *Jobs) Close() error { return j.queue.Close() }

// memberLease starts the name of the lease that each server and worker of a cluster holds.
const memberLease = "member-"

// Serve works the jobs of every process that shares the metastore, until ctx ends.
func (j *Jobs) Serve(ctx context.Context) {
	var member sync.WaitGroup
	if j.home.Meta.Shared() {
		member.Go(func() { j.beMember(ctx) })
	}
	j.queue.Serve(ctx)
	member.Wait()
}

// beMember lets conversions know that there is a process to share their copies with.
func (j *Jobs) beMember(ctx context.Context) {
	for pause := time.Duration(0); wait.For(ctx, pause) == nil; pause = time.Second {
		if held, release, _ := j.home.Meta.TryLease(ctx, memberLease+rand.Text()); release != nil {
			slog.Info("joined the cluster")
			j.isMember.Store(true)
			<-held.Done()
			j.isMember.Store(false)
			release()
		}
	}
}

// CountWorkers returns how many processes would work on jobs that this one runs, itself included.
func (j *Jobs) CountWorkers(ctx context.Context) int {
	members, _ := j.home.Meta.CountLeases(ctx, memberLease) // If it cannot be told, this process works alone.
	if j.isMember.Load() {
		return members
	}
	return members + 1
}
