// Package logstore lets Tarn commit beside Spark's S3DynamoDBLogStore.
//
// To that log store, version N is committed once DynamoDB has an entry for it. Its writer
// puts the commit in a temporary file, claims N with an entry that names the file, copies
// the file to N.json, and marks the entry complete. Whoever finds an incomplete entry takes
// the last two steps. If N.json is there already, the writer is told that it succeeded all
// the same. So creating N.json without the claim can silently undo another's commit.
package logstore

import (
	"context"
	"slices"

	"tarn/internal/ground/storage"
)

// Store is an S3 store in which each Create of a commit claims its version first.
// Commits that are put or copied claim nothing: no writer can reach such a log yet.
type Store struct {
	storage.Store
	// entries is nil if no DynamoDB table is configured.
	entries Entries
	// setting tells a user how to configure one.
	setting string
}

// New returns objects with a log store. Without entries, it can only tell which tables need one.
func New(objects storage.Store, entries Entries, setting string) *Store {
	return &Store{Store: objects, entries: entries, setting: setting}
}

// Find returns the Store that holds a table, or nil for a table that is not in S3.
func Find(ctx context.Context, store storage.Store, root storage.Location) (*Store, error) {
	if root.Scheme != storage.S3 {
		return nil, nil
	}
	return storage.Find[*Store](ctx, store, root)
}

// Unwrap implements storage.Wrapper.
func (s *Store) Unwrap(context.Context, storage.Location) (storage.Store, error) { return s.Store, nil }

// Delete removes the entries of commits before their files. An entry that outlived its
// commit would keep Spark from that version or, if incomplete, bring the commit back.
func (s *Store) Delete(ctx context.Context, objects ...storage.Location) error {
	versions := map[storage.Location][]int64{}
	for _, at := range objects {
		if c, isCommit := commitAt(at); isCommit && s.entries != nil {
			versions[c.root] = append(versions[c.root], c.version)
		}
	}
	for root, deleted := range versions {
		if err := s.forget(ctx, root, deleted); err != nil {
			return err
		}
	}
	return s.Store.Delete(ctx, objects...)
}

// forget removes the entries of some versions of a table.
func (s *Store) forget(ctx context.Context, root storage.Location, versions []int64) error {
	slices.Sort(versions)
	entries, err := s.between(ctx, root, versions[0], versions[len(versions)-1])
	if err != nil {
		return err
	}
	return s.remove(ctx, slices.DeleteFunc(entries, func(entry Entry) bool {
		c, isCommit := commitNamed(root, entry.FileName)
		_, deleted := slices.BinarySearch(versions, c.version)
		return !isCommit || !deleted
	}))
}
