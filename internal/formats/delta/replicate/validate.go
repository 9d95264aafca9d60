package replicate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// FilesError reports files that the table's newest version needs and its copy
// would lack.
type FilesError struct {
	Count int
	// examples names the first few, each with what is wrong with it.
	examples []string
}

const maxExamples = 10

func (e *FilesError) Error() string {
	text := fmt.Sprintf("%d of the table's files are missing or damaged: %s", e.Count, strings.Join(e.examples, ", "))
	if e.Count > len(e.examples) {
		text += fmt.Sprintf(" and %d more", e.Count-len(e.examples))
	}
	return text
}

func (e *FilesError) add(at storage.Location, status status) {
	e.Count++
	if e.Count > maxExamples {
		return
	}
	problem := "missing"
	if status == damaged {
		problem = "not the size that the log says, and not readable"
	} else if at.Resolved() != at {
		problem = "behind a symbolic link, which is not followed"
	}
	e.examples = append(e.examples, fmt.Sprintf("%s (%s)", at, problem))
}

func (e *FilesError) orNil() error {
	if e.Count == 0 {
		return nil
	}
	return e
}

func (f *file) foundAtTarget(size int64) {
	if f.status == copied && (f.size == size || f.size == storage.UnknownSize) {
		f.size, f.status = size, valid
	}
}

func (r *Replicator) lookByListing(ctx context.Context, _ selection) error {
	return r.listCopies(ctx, func(f *file, object storage.Object) { f.foundAtTarget(object.Size) })
}

func (r *Replicator) lookAtEach(ctx context.Context, files selection) error {
	return r.each(ctx, files, func(f file) bool { return f.status == copied }, func(ctx context.Context, f *file) error {
		object, err := r.store.Stat(ctx, r.target.Root().Join(f.key))
		if err == nil {
			f.foundAtTarget(object.Size)
		}
		return fault.Ignore(err, storage.ErrNotFound)
	})
}

// copyFinder finds the copies of files at the target.
type copyFinder func(context.Context, selection) error

// confirm checks that the target has each file at the size that the log says.
func (r *Replicator) confirm(ctx context.Context, files selection, look copyFinder) error {
	for _, i := range files {
		if f := &r.files[i]; f.status == valid {
			f.status = copied
		}
	}
	if err := look(ctx, files); err != nil {
		return err
	}
	for _, i := range files {
		if f := &r.files[i]; f.status == copied {
			f.status = damaged
		}
	}
	return nil
}

// checkLive fails if an unusable file is part of the table now. It asks the source
// afresh, since OPTIMIZE and VACUUM may have retired the file during the copy.
func (r *Replicator) checkLive(ctx context.Context, files selection) error {
	unusable := slices.DeleteFunc(slices.Clone(files), func(i int) bool { return r.files[i].status >= wanted })
	if len(unusable) == 0 {
		return nil
	}
	if i := slices.IndexFunc(unusable, func(i int) bool { return r.files[i].inLog() }); i >= 0 {
		return ErrSourceChanged.New("%s changed or went away during the copy; run the statement again", r.origin(r.files[unusable[i]].key))
	}
	snapshot, err := r.source.Latest(ctx)
	if err != nil {
		return err
	}
	failure := &FilesError{}
	for add, err := range snapshot.Files(ctx, delta.Paths) {
		if err != nil {
			return sourceChangedIf(err)
		}
		fields, _ := asFileAction(delta.Action{Add: &add})
		moved, err := fields.relocate(r.root)
		if err != nil {
			return err
		}
		for _, ref := range []reference{moved.data, moved.vector} {
			if i, ok := r.index[ref.key]; ok && r.files[i].status < wanted {
				if err := r.vet(ref.origin); err != nil {
					return err
				}
				failure.add(ref.origin, r.files[i].status)
			}
		}
	}
	return failure.orNil()
}

// unusable reports the files of the inventory that cannot be had.
func (r *Replicator) unusable() *FilesError {
	failure := &FilesError{}
	for _, f := range r.files {
		if f.status < wanted && !f.inLog() {
			failure.add(r.origin(f.key), f.status)
		}
	}
	return failure
}

// checkRewrite makes sure that a log which was not copied byte for byte still
// describes the same table.
func (r *Replicator) checkRewrite(ctx context.Context) error {
	if r.Rejoin != nil || !r.relocated && len(r.fences) == 0 {
		return nil
	}
	copied, err := r.target.At(ctx, r.planned.Version)
	if err != nil {
		return err
	}
	var summaries [2]string
	for i, snapshot := range []*delta.Snapshot{r.planned, copied} {
		var files, size, deleted int64
		for add, err := range snapshot.Files(ctx, delta.Paths) {
			if err != nil {
				return err
			}
			files, size = files+1, size+add.Size
			if add.DeletionVector != nil {
				deleted += add.DeletionVector.Cardinality
			}
		}
		summaries[i] = fmt.Sprint(files, size, deleted, snapshot.Protocol.Features(), snapshot.Schema, snapshot.Metadata.Configuration)
	}
	if summaries[0] != summaries[1] {
		return delta.ErrDamagedLog.New("the log of %s names one file in ways that engines read differently, so its copy would be another table; rewrite the table with OPTIMIZE, and run the statement again", r.root)
	}
	return nil
}
