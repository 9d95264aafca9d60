package uniform

import (
	"context"
	"errors"
	"slices"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// Grace is how long a reader may go on with metadata that has been replaced, and a
// writer take to publish the files that it has written.
const Grace = 6 * time.Hour

// Expired returns a table's Iceberg files that no reader needs any more.
func Expired(ctx context.Context, table *delta.Snapshot) ([]storage.Object, error) {
	cutoff := table.Log.Now().Add(-Grace)
	listing := table.Log.Store().List(ctx, table.Log.Root().Join(Dir), storage.ListOptions{})
	old, err := slice.CollectIf(listing, func(o storage.Object) bool { return o.Modified.Before(cutoff) })
	if len(old) == 0 {
		return nil, err
	}
	files, err := metadataFiles(ctx, table)
	if err != nil {
		return nil, err
	}
	needed := reachable{table: table, uris: map[string]bool{}}
	for i, file := range files {
		replaced := table.Modified
		if i+1 < len(files) {
			replaced = files[i+1].Modified
		}
		// The next load builds on the newest, and the table may have moved on since it was read.
		newest := Enabled(table.Metadata) && (i+1 == len(files) || file.version >= table.Version)
		if !newest && replaced.Before(cutoff) {
			continue
		}
		if err := needed.addMetadata(ctx, file.Location); err != nil && !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
	}
	return slices.DeleteFunc(old, func(object storage.Object) bool { return needed.uris[URI(object.Location)] }), nil
}

// reachable collects the Iceberg files that some metadata leads to.
type reachable struct {
	table *delta.Snapshot
	uris  map[string]bool
}

func (r reachable) isNew(uri string) bool {
	known := r.uris[uri]
	r.uris[uri] = true
	return !known
}

func (r reachable) addMetadata(ctx context.Context, at storage.Location) error {
	m, err := readMetadata(ctx, r.table.Log.Store(), at)
	if err != nil {
		return err
	}
	r.uris[URI(at)] = true
	for _, snapshot := range m.Snapshots {
		if err := r.addSnapshot(ctx, snapshot); err != nil && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (r reachable) addSnapshot(ctx context.Context, snapshot snapshotRecord) error {
	if !r.isNew(snapshot.ManifestList) {
		return nil
	}
	manifests, err := readListed[manifest](ctx, r.table, snapshot.ManifestList)
	for _, m := range manifests {
		if !r.isNew(m.Path) || m.Content != deletes {
			continue
		}
		entries, err := readListed[entry](ctx, r.table, m.Path)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
		for _, e := range entries {
			r.uris[e.File.Path] = true
		}
	}
	return err
}
