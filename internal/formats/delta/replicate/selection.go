package replicate

import (
	"context"
	"slices"

	"tarn/internal/ground/parallel"
)

// selection is some files of the inventory, by position.
type selection []int

func (r *Replicator) all() selection { return r.since(0) }

func (r *Replicator) since(first int) selection {
	positions := make(selection, len(r.files)-first)
	for i := range positions {
		positions[i] = first + i
	}
	return positions
}

// takeAdded returns the files that need attention since there were so many.
func (r *Replicator) takeAdded(known int) selection {
	added := append(r.readded, r.since(known)...)
	r.readded = nil
	slices.Sort(added)
	return slices.Compact(added)
}

// each calls f on the files that keep accepts, in parallel.
func (r *Replicator) each(ctx context.Context, files selection, keep func(file) bool, f func(context.Context, *file) error) error {
	return parallel.For(ctx, r.workers(), len(files), func(ctx context.Context, i int) error {
		if file := &r.files[files[i]]; keep(*file) {
			return f(ctx, file)
		}
		return nil
	})
}
