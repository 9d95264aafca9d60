package record

import (
	"context"
	"errors"
	"slices"

	"tarn/internal/ground/metastore"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// parallelRequests bounds the entries that are read, and the records that are written, at once.
const parallelRequests = 32

// contents is what a record says now.
type contents struct {
	// header is that of the newest entry that can be read, and sequence numbers the newest of all.
	header
	sequence int64
	// incomplete is true if an entry has been given up, so that an object's absence proves nothing.
	incomplete bool
	objects    map[metastore.ObjectKey]metastore.RecordedObject
}

// read replays a record from its last snapshot. One that has no entry has the sequence 0.
func read(ctx context.Context, store storage.Store, dir storage.Location) (contents, error) {
	for {
		before, err := listEntries(ctx, store, dir, 0)
		if err != nil {
			return contents{}, err
		}
		c, err := replay(ctx, store, dir, before)
		if err == nil {
			return c, nil
		}
		// A snapshot may have replaced the entries meanwhile.
		if now, listErr := listEntries(ctx, store, dir, 0); listErr != nil || slices.Equal(now.entries, before.entries) {
			return c, err
		}
	}
}

func replay(ctx context.Context, store storage.Store, dir storage.Location, l listing) (contents, error) {
	// A failure counts only if the entry is needed.
	entries, failures := parallel.Try(parallelRequests, l.entries, func(sequence int64) (entry, error) { return readEntry(ctx, store, dir, sequence) })

	c := contents{sequence: l.newest(), objects: map[metastore.ObjectKey]metastore.RecordedObject{}}
	for sequence := c.sequence; sequence > 0; sequence-- {
		i, listed := slices.BinarySearch(l.entries, sequence)
		lost := slices.Contains(l.lost, sequence)
		c.incomplete = c.incomplete || lost
		switch {
		case lost && i == 0:
			return c, nil // Nothing is left before it.
		case lost:
			continue
		case !listed || errors.Is(failures[i], storage.ErrNotFound):
			return c, damaged(entryAt(dir, sequence), "is missing")
		case failures[i] != nil:
			return c, failures[i]
		}
		c.addOlder(entries[i])
		if entries[i].Snapshot {
			break
		}
	}
	return c, nil
}

// addOlder adds the objects of an entry that no newer one has changed. A deleted object
// stays, without rows.
func (c *contents) addOlder(e entry) {
	if c.Format == 0 {
		c.header = e.header
	}
	for _, object := range e.objects {
		if _, superseded := c.objects[object.ObjectKey]; !superseded {
			c.objects[object.ObjectKey] = object
		}
	}
}

// has reports whether an object is in the record, and has not been deleted.
func (c contents) has(key metastore.ObjectKey) bool { return len(c.objects[key].Rows) > 0 }
