// Package jobs spreads durable work over the processes that share a metastore, with
// River. A job runs at least once, so it must be safe to repeat, even beside itself.
package jobs

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
)

const (
	// insertBatch bounds the size of one transaction.
	insertBatch = 500
	// keepEnded is how long the outcome of a job can be read.
	keepEnded = 24 * time.Hour
	// unfinished selects the jobs that wait or run.
	unfinished = `state IN ('available', 'running')`
)

// Job is a piece of work. Of those with one type and key, one at a time waits or runs.
type Job struct {
	Type string          `json:"type" river:"unique"`
	Key  string          `json:"key"  river:"unique"`
	Args json.RawMessage `json:"args"`
}

// Kind implements river.JobArgs.
func (Job) Kind() string { return "tarn" }

// Outcome is how a job ended.
type Outcome struct {
	Output json.RawMessage `json:"output,omitempty"`
	// Class and Message are those of its error.
	Class   fault.Class `json:"class,omitzero"`
	Message string      `json:"message,omitempty"`
}

func failed(err error) Outcome { return Outcome{Class: fault.ClassOf(err), Message: err.Error()} }

// Err returns the job's error, if it had one.
func (o Outcome) Err() error {
	if o.Message == "" {
		return nil
	}
	return o.Class.New("%s", o.Message)
}

// ErrLater in a job's error has the job run again shortly, in any process.
var ErrLater = errors.New("the job must wait")

// Repeats reports whether a job that fails with err is run again, and so has not ended. One
// that needs a disk which no process has ends all the same, after a while.
func Repeats(ctx context.Context, err error) bool {
	passing := []error{ErrLater, metastore.ErrUnavailable, metastore.ErrLeaseLost, metastore.ErrDiskNotShared}
	return err != nil && (ctx.Err() != nil || slices.ContainsFunc(passing, func(target error) bool { return errors.Is(err, target) }))
}

// Worker does a job. What it returns goes to whoever waits for it.
type Worker func(context.Context, Job) (json.RawMessage, error)

// Queue is one process's access to the jobs. It costs nothing until it is used.
type Queue struct {
	meta *metastore.Store
	work Worker

	lock      sync.Mutex
	db        *sql.DB
	driver    riverdriver.Driver[*sql.Tx]
	client    *river.Client[*sql.Tx]
	consumers map[queueName]*consumer
	// waiters get the outcomes of this process's jobs sooner than the database has them.
	waiters sync.Map
}

// New returns the queue in a metastore.
func New(meta *metastore.Store, work Worker) *Queue {
	return &Queue{meta: meta, work: work, consumers: map[queueName]*consumer{}}
}

// Close releases the database, once Run and Serve have returned.
func (q *Queue) Close() error {
	q.lock.Lock()
	defer q.lock.Unlock()
	if q.client == nil {
		return nil
	}
	return q.db.Close()
}

// open connects, and creates River's tables on first use.
func (q *Queue) open(ctx context.Context) (err error) {
	q.lock.Lock()
	defer q.lock.Unlock()
	if q.client != nil {
		return nil
	}
	if q.db, err = q.meta.Connect(); err != nil {
		return err
	}
	q.driver = riversqlite.New(q.db)
	if q.meta.Shared() {
		q.driver = riverdatabasesql.New(q.db)
	}
	if err = q.migrate(ctx); err == nil {
		q.client, err = river.NewClient(q.driver, &river.Config{Logger: quiet()})
	}
	if err != nil {
		return errors.Join(err, q.db.Close())
	}
	return nil
}

// quiet drops River's log. Its failures are the database's, which a consumer meets too.
func quiet() *slog.Logger { return slog.New(slog.DiscardHandler) }

func (q *Queue) migrate(ctx context.Context) error {
	migrator, err := rivermigrate.New(q.driver, &rivermigrate.Config{Logger: quiet()})
	if err != nil {
		return err
	}
	// If this fails for good, so will migrating.
	if found, err := migrator.Validate(ctx, nil); err == nil && found.OK {
		return nil
	}
	held, release, err := metastore.AwaitLease(ctx, q.meta, "job tables", math.MaxInt64)
	if err != nil {
		return err
	}
	defer release()
	_, err = migrator.Migrate(held, rivermigrate.DirectionUp, nil)
	return q.meta.Failure(ctx, err)
}

// Enqueue adds jobs for whichever process works them. It returns their ids, which for a
// job that already waits or runs is that one's. Those of the group take on its limit.
func (q *Queue) Enqueue(ctx context.Context, group Group, jobs []Job) ([]int64, error) {
	if err := q.open(ctx); err != nil {
		return nil, err
	}
	if err := q.forget(ctx); err != nil {
		return nil, err
	}
	queue := string(group.queue())
	// One that runs in the old queue is stopped there, and so starts again.
	if err := q.exec(ctx, `UPDATE river_job SET queue = $1 WHERE `+unfinished+` AND queue <> $1 AND queue LIKE $2`, queue, group.key()+"-%"); err != nil {
		return nil, err
	}
	options := &river.InsertOpts{Queue: queue, UniqueOpts: river.UniqueOpts{ByArgs: true, ByState: []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled,
	}}}
	type identity struct{ kind, key string }
	ids := map[identity]int64{}
	var distinct []river.InsertManyParams
	for _, job := range jobs {
		if _, repeated := ids[identity{job.Type, job.Key}]; !repeated {
			ids[identity{job.Type, job.Key}] = 0
			distinct = append(distinct, river.InsertManyParams{Args: job, InsertOpts: options})
		}
	}
	for batch := range slices.Chunk(distinct, insertBatch) {
		err := q.meta.RetryOutages(ctx, func() error {
			inserted, err := q.client.InsertMany(ctx, batch)
			for _, row := range inserted {
				var job Job
				err = errors.Join(err, json.Unmarshal(row.Job.EncodedArgs, &job))
				ids[identity{job.Type, job.Key}] = row.Job.ID
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	ordered := slice.Map(jobs, func(job Job) int64 { return ids[identity{job.Type, job.Key}] })
	return ordered, nil
}

// forget deletes what is of no more use. River leaves that to a leader, and has none here.
func (q *Queue) forget(ctx context.Context) error {
	before := time.Now().UTC().Add(-keepEnded).Format(time.DateTime)
	for _, rows := range []string{
		`river_job WHERE state IN ('completed', 'cancelled', 'discarded') AND finalized_at`,
		`river_queue WHERE updated_at`,
		`river_notification WHERE created_at`,
	} {
		if err := q.exec(ctx, `DELETE FROM `+rows+` < $1`, before); err != nil {
			return err
		}
	}
	return nil
}

// Cancel drops a group's jobs that wait, and stops within a second those that run.
func (q *Queue) Cancel(ctx context.Context, group Group) error {
	if err := q.open(ctx); err != nil {
		return err
	}
	return q.exec(ctx, `DELETE FROM river_job WHERE `+unfinished+` AND queue LIKE $1`, group.key()+"-%")
}

func (q *Queue) exec(ctx context.Context, query string, args ...any) error {
	return q.meta.RetryOutages(ctx, func() error {
		_, err := q.db.ExecContext(ctx, query, args...)
		return err
	})
}

// rows calls scan for each row of a query, and from the start again after an outage.
func (q *Queue) rows(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	return q.meta.RetryOutages(ctx, func() error {
		rows, err := q.db.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}
