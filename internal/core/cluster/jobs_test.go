package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/cluster"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/jobs"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// openMetastore opens one in a new home.
func openMetastore(t *testing.T, settings metastore.Cluster, now func() time.Time) *metastore.Store {
	meta, err := settings.Open(t.Context(), tempDir(t), now)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, meta.Close()) })
	return meta
}

func tempDir(t *testing.T) storage.Location {
	dir, err := storage.Parse(t.TempDir())
	require.NoError(t, err)
	return dir
}

func newJobs(t *testing.T) (*access.Home, *cluster.Jobs) {
	home := &access.Home{Meta: openMetastore(t, metastore.Cluster{}, time.Now), Now: time.Now}
	queue := cluster.NewJobs(home)
	t.Cleanup(func() { require.NoError(t, queue.Close()) })
	return home, queue
}

// probe is a job that reports how it was run.
type probe struct{ Name string }

func (probe) Kind() string  { return "probe" }
func (p probe) Key() string { return p.Name }

type report struct {
	Job          probe
	User, RunsAs string
	Confined     bool
	Client       access.Client
}

func reportOf(caller *access.Caller, job probe) report {
	return report{Job: job, User: caller.User(), RunsAs: caller.RunsAs(), Confined: caller.Confined(), Client: caller.Client()}
}

func run(t *testing.T, queue *cluster.Jobs, caller *access.Caller, job probe) (result report, failure error) {
	ended := func(_ probe, r report, err error) { result, failure = r, err }
	require.NoError(t, cluster.Run(t.Context(), queue, caller, jobs.Group{Name: "probes"}, []probe{job}, ended))
	return result, failure
}

func TestAJobRunsAsTheCallerThatEnqueuedIt(t *testing.T) {
	home, queue := newJobs(t)
	cluster.Handle(queue, func(_ context.Context, caller *access.Caller, job probe) (report, error) {
		return reportOf(caller, job), nil
	})
	client := access.Client{Address: "127.0.0.1", UserAgent: "polars/1"}

	for _, caller := range []*access.Caller{home.Admin(), home.Remote("ana", client), home.Remote(metastore.Admin, client)} {
		job := probe{Name: caller.User()}
		result, err := run(t, queue, caller, job)
		require.NoError(t, err)
		require.Equal(t, reportOf(caller, job), result)
	}
}

func TestAFailedJobKeepsItsResultAndTheClassOfItsFailure(t *testing.T) {
	home, queue := newJobs(t)
	cluster.Handle(queue, func(_ context.Context, _ *access.Caller, job probe) (report, error) {
		return report{Job: job}, access.ErrDenied.New("not this table")
	})

	result, err := run(t, queue, home.Admin(), probe{Name: "refused"})
	require.ErrorIs(t, err, access.ErrDenied)
	require.ErrorContains(t, err, "not this table")
	require.Equal(t, "refused", result.Job.Name)
}

func TestAJobOfAnUnknownKindIsRefused(t *testing.T) {
	home, queue := newJobs(t)
	_, err := run(t, queue, home.Admin(), probe{Name: "unknown"})
	require.ErrorIs(t, err, fault.ErrUnsupported)
	require.ErrorContains(t, err, "no job of the kind probe")
}
