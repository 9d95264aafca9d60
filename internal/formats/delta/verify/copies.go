package verify

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// Pair is one file in two copies of a table.
type Pair struct {
	// Table is the file that the table uses, and Twin the one in the other copy.
	Table, Twin storage.Location
}

// Copies compares each pair by content. A twin that is gone is no problem.
func Copies(ctx context.Context, store storage.Store, pairs []Pair) (Problems, error) {
	return checkEach(ctx, pairs, func(ctx context.Context, pair Pair) (Problems, error) {
		problem, differ, err := Compare(ctx, store, pair)
		if !differ {
			return nil, err
		}
		return Problems{problem}, err
	})
}

// Compare reads both files of a pair. If they differ, the problem is a MissingFile at the
// table's, a DamagedFile at whichever contradicts its own format, or else DifferentCopies.
func Compare(ctx context.Context, store storage.Store, pair Pair) (problem Problem, differ bool, err error) {
	own, err := digest(ctx, store, pair.Table)
	if errors.Is(err, storage.ErrNotFound) {
		_, err := store.Stat(ctx, pair.Twin)
		return Problem{Kind: MissingFile, At: pair.Table, Twin: pair.Twin, Detail: "is missing"}, err == nil, fault.Ignore(err, storage.ErrNotFound)
	}
	if err != nil {
		return Problem{}, false, err
	}
	twin, err := digest(ctx, store, pair.Twin)
	if err != nil || bytes.Equal(own, twin) {
		return Problem{}, false, fault.Ignore(err, storage.ErrNotFound)
	}
	problem, err = blame(ctx, store, pair)
	return problem, err == nil, err
}

// blame tells which of two files that differ is damaged, where that can be proved.
func blame(ctx context.Context, store storage.Store, pair Pair) (Problem, error) {
	tableSound, tableErr := seemsSound(ctx, store, pair.Table)
	twinSound, twinErr := seemsSound(ctx, store, pair.Twin)
	problem := Problem{Kind: DamagedFile, At: pair.Table, Twin: pair.Twin}
	switch {
	case tableSound == twinSound:
		problem.Kind = DifferentCopies
	case tableSound:
		problem.At, problem.Twin = pair.Twin, pair.Table
	}
	problem.Detail = "differs from its copy, " + problem.Twin.String()
	if problem.Kind == DamagedFile {
		problem.Detail = "is damaged, and " + problem.Detail
	}
	return problem, errors.Join(tableErr, twinErr)
}

// seemsSound asks more than Decodes does. A writer may get a file's bounds wrong, but then
// they are wrong in its twin too.
func seemsSound(ctx context.Context, store storage.Store, at storage.Location) (bool, error) {
	decodes, err := Decodes(ctx, store, at)
	if err != nil || !decodes || delta.IsVectorFile(at) {
		return decodes, err
	}
	return inspectParquet(ctx, store, at, keepsItsBounds)
}

func digest(ctx context.Context, store storage.Store, at storage.Location) ([]byte, error) {
	content, err := store.Open(ctx, at, 0, storage.ToEnd)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, content)
	return hash.Sum(nil), errors.Join(err, content.Close())
}
