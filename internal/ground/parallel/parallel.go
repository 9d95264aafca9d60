// Package parallel works on several items at once.
package parallel

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Default is how many tables or directories are worked on at once.
const Default = 16

// For calls do for each index below count, up to limit at a time. The first failure ends the
// context of the calls under way, and no more are started.
func For(ctx context.Context, limit, count int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(limit, count) {
		group.Go(func() (err error) {
			for i := int(next.Add(1)) - 1; i < count && err == nil; i = int(next.Add(1)) - 1 {
				if err = running.Err(); err == nil {
					err = do(running, i)
				}
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// Each is For over some items.
func Each[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	return For(ctx, limit, len(items), func(ctx context.Context, i int) error { return do(ctx, items[i]) })
}

// Update is Each, at the default limit, for calls that change their items.
func Update[T any](ctx context.Context, items []T, update func(*T) error) error {
	return For(ctx, Default, len(items), func(_ context.Context, i int) error { return update(&items[i]) })
}

// Map is Each for calls that have results. After a failure, some of those are missing.
func Map[T, Result any](ctx context.Context, limit int, items []T, do func(context.Context, T) (Result, error)) ([]Result, error) {
	results := make([]Result, len(items))
	return results, For(ctx, limit, len(items), func(ctx context.Context, i int) (err error) {
		results[i], err = do(ctx, items[i])
		return err
	})
}

// Do is Each for different tasks, all at once.
func Do(ctx context.Context, tasks ...func(context.Context) error) error {
	return For(ctx, len(tasks), len(tasks), func(ctx context.Context, i int) error { return tasks[i](ctx) })
}

// Try calls do for every item, whatever becomes of the others, and returns how each call ended.
func Try[T, Result any](limit int, items []T, do func(T) (Result, error)) ([]Result, []error) {
	results, failures := make([]Result, len(items)), make([]error, len(items))
	_ = For(context.Background(), limit, len(items), func(_ context.Context, i int) error {
		results[i], failures[i] = do(items[i])
		return nil
	})
	return results, failures
}

// All is Try, at the default limit, for calls without results. It joins their failures.
func All[T any](items []T, do func(T) error) error {
	_, failures := Try(Default, items, func(item T) (struct{}, error) { return struct{}{}, do(item) })
	return errors.Join(failures...)
}
