package server

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"tarn/internal/core/tables"
	"tarn/internal/features/compat"
	"tarn/internal/features/migration"
	"tarn/internal/features/optimize"
	"tarn/internal/ground/wait"
	"tarn/internal/interfaces/server/work"
)

// startJobs runs each background job now, and then on its timer until stop is called.
func (s *Server) startJobs() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var jobs sync.WaitGroup
	start := func(name string, interval time.Duration, job func(context.Context) error) {
		jobs.Go(func() {
			s.runJob(ctx, name, job)
			repeat(ctx, interval, func() { s.runJob(ctx, name, job) })
		})
	}
	jobs.Go(func() { s.Lake.Jobs.Serve(ctx) })
	start("recover", s.Lake.RecoveryInterval(), s.Lake.Recover)
	start("keep records", s.Lake.RecoveryInterval(), s.Lake.KeepRecords)
	start("refresh copies", s.Lake.RecoveryInterval(), s.Lake.Copies.RefreshAll)
	start("watch copies", compat.WatchInterval, s.Lake.Copies.Watch())
	start("carry late commits", migration.LateWatchInterval, s.Lake.LateWatch.Periodic())
	start("maintain", s.MaintainEvery, func(ctx context.Context) error { return logChores(s.Lake.Admin().Cleaner.Maintain(ctx, false)) })
	start("optimize", s.MaintainEvery, func(ctx context.Context) error {
		return logChores(s.Lake.Admin().Optimize.Run(ctx, optimize.RunOptions{Budget: s.MaintainBudget}))
	})
	jobs.Go(func() { repeat(ctx, time.Minute, s.warehouse.Expire) })
	return func() {
		cancel()
		jobs.Wait()
	}
}

// compareWithStorage comes before the first request, which a restored metastore must
// refuse. A store that does not answer is asked again by the job.
func (s *Server) compareWithStorage(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	s.runJob(ctx, "keep records", s.Lake.KeepRecords)
}

func (s *Server) runJob(ctx context.Context, name string, job func(context.Context) error) {
	if err := work.Guard(func() error { return job(ctx) }); err != nil && ctx.Err() == nil {
		s.metrics.jobFailures.WithLabelValues(name).Inc()
		slog.Error("a background job failed, and will run again", "job", name, "error", err)
	}
}

func logChores(chores []tables.Chore, err error) error {
	for _, chore := range chores {
		slog.Info("maintained", "table", chore.Table.String(), "action", chore.What, "location", chore.Location.String(), "files", chore.Files, "bytes", chore.Bytes)
	}
	return err
}

func repeat(ctx context.Context, interval time.Duration, do func()) {
	for wait.For(ctx, interval) == nil {
		do()
	}
}

// every repeats do in the background. After stop, it is not running.
func every(interval time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { repeat(ctx, interval, do) })
	return func() {
		cancel()
		running.Wait()
	}
}
