package external

import (
	"context"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// Databricks writes plain files in place, with their transaction's id in their names. In each
// directory, one marker says that the transaction has started, and another that it has been
// committed, and which files it added and removed.
const startedPrefix, committedPrefix = "_started_", "_committed_"

// maxMarkerBytes lists some 500,000 files.
const maxMarkerBytes = 64 << 20

var transactionInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-tid-(\d+)-`) })

// isMarker takes a file's key.
func isMarker(key string) bool {
	directory, name := path.Split(key)
	return (strings.HasPrefix(name, startedPrefix) || strings.HasPrefix(name, committedPrefix)) &&
		!slices.ContainsFunc(strings.Split(directory, "/"), isHidden)
}

// committed is what such a marker holds.
type committed struct{ Added, Removed []string }

// keepCommitted leaves out the files of failed jobs and tasks, and those that were overwritten.
func (t *Table) keepCommitted(ctx context.Context, files, markers []file) ([]file, error) {
	commits, err := parallel.Map(ctx, parallelFiles, markers, t.readMarker)
	if err != nil {
		return nil, err
	}
	// marked has the transactions, and the others have files, each under its directory.
	marked, added, removed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, marker := range markers {
		directory, name := path.Split(marker.key)
		marked[directory+name[strings.LastIndex(name, "_")+1:]] = true
		for _, name := range commits[i].Added {
			added[directory+name] = true
		}
		for _, name := range commits[i].Removed {
			removed[directory+name] = true
		}
	}
	return slices.DeleteFunc(files, func(f file) bool {
		directory, name := path.Split(f.key)
		id := transactionInName().FindStringSubmatch(name)
		// The markers of old transactions get vacuumed, after the files that they rule out.
		return removed[f.key] || id != nil && marked[directory+id[1]] && !added[f.key]
	}), nil
}

// readMarker finds nothing in one that is still being written, and so is empty.
func (t *Table) readMarker(ctx context.Context, marker file) (c committed, err error) {
	if !strings.HasPrefix(path.Base(marker.key), committedPrefix) || marker.Size == 0 {
		return c, nil
	}
	if marker.Size > maxMarkerBytes {
		return c, ErrHasLog.New("the commit marker %s is over 64 MiB; copy the table with Databricks", marker.Location)
	}
	content, err := storage.Read(ctx, t.log.Store(), marker.Location)
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal(content, &c); err != nil {
		return c, ErrHasLog.New("%s says which of the files beside it count, and cannot be read (%v); restore it from a backup", marker.Location, err)
	}
	return c, nil
}
