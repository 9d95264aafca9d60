package replicate

import (
	"context"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// survey finds which files the source has, and which of them the target has too.
func (r *Replicator) survey(ctx context.Context) error {
	// A large copy is listed only after the source, so as not to hold the listing.
	err := parallel.Do(ctx, r.surveySource, func(ctx context.Context) (err error) {
		r.targetIsEmpty, err = storage.IsEmpty(ctx, r.store, r.target.Root())
		return err
	})
	if err != nil || r.targetIsEmpty {
		return err
	}
	return r.surveyTarget(ctx)
}

func (f *file) foundAtSource(size int64) {
	f.status = damaged
	if f.size == size || f.size == storage.UnknownSize || f.inLog() {
		f.measured = f.measured || f.size == storage.UnknownSize
		f.size, f.status = size, wanted
	}
}

func (r *Replicator) surveySource(ctx context.Context) error {
	copiesCheckpoints := r.Rejoin == nil && !r.relocated
	for object, err := range r.store.List(ctx, r.root, storage.ListOptions{}) {
		if err != nil {
			return err
		}
		key, _ := r.root.Rel(object.Location)
		if copiesCheckpoints && strings.HasPrefix(key, delta.SidecarDir+"/") {
			r.addLogFile(object, 0)
		}
		if i, ok := r.index[key]; ok {
			r.files[i].foundAtSource(object.Size)
		}
	}
	if len(r.origins) == 0 {
		return nil
	}
	isElsewhere := func(f file) bool {
		_, ok := r.origins[f.key]
		return ok
	}
	return r.each(ctx, r.all(), isElsewhere, func(ctx context.Context, f *file) error {
		f.status = absent
		if allowed, err := r.allows(r.origin(f.key)); !allowed {
			return err
		}
		object, err := r.store.Stat(ctx, r.origin(f.key))
		if err == nil {
			f.foundAtSource(object.Size)
		}
		return fault.Ignore(err, storage.ErrNotFound)
	})
}

func (r *Replicator) surveyTarget(ctx context.Context) error {
	return r.listCopies(ctx, func(f *file, object storage.Object) {
		switch {
		case f.size != object.Size && f.size != storage.UnknownSize && !f.measured:
			// The log proves that this one is damaged.
		case f.status == wanted:
			f.status = doubtful
		case f.version <= r.base() && !f.inLog():
			// Only the old location still has it.
			f.size, f.status = object.Size, valid
		}
	})
}

// listCopies visits the files of the inventory that the target has.
func (r *Replicator) listCopies(ctx context.Context, visit func(*file, storage.Object)) error {
	for object, err := range r.store.List(ctx, r.target.Root(), storage.ListOptions{}) {
		if err != nil {
			return err
		}
		key, _ := r.target.Root().Rel(object.Location)
		if i, ok := r.index[key]; ok {
			visit(&r.files[i], object)
		}
	}
	return nil
}

// want marks the files of new commits for copying. They are not surveyed, as that
// would lengthen the write pause: validation finds what is wrong with them.
func (r *Replicator) want(files selection) error {
	for _, i := range files {
		f := &r.files[i]
		origin := r.origin(f.key)
		allowed, err := r.allows(origin)
		if err != nil {
			return err
		}
		if allowed && origin.Resolved() == origin {
			f.status = wanted
		}
	}
	return nil
}

// allows makes no error of a refusal, which matters only if the file is live.
func (r *Replicator) allows(origin storage.Location) (bool, error) {
	err := r.vet(origin)
	return err == nil, fault.Ignore(err, storage.ErrDenied)
}

func (r *Replicator) vet(origin storage.Location) error {
	if r.root.Contains(origin) || r.MayRead == nil {
		return nil
	}
	return r.MayRead(origin)
}

func (r *Replicator) count(files selection) {
	for _, i := range files {
		if f := r.files[i]; !f.inLog() && (f.status == wanted || f.status == doubtful) {
			r.Progress.Files.Add(1)
			r.Progress.Bytes.Add(max(f.size, 0))
		}
	}
}
