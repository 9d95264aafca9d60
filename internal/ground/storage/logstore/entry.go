package logstore

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

const (
	logDir  = "_delta_log"
	tempDir = ".tmp"
	// entryLifetime is how long Spark keeps a complete entry, by default.
	entryLifetime = 24 * time.Hour
)

// Entry is the claim on one version of a table.
type Entry struct {
	// TablePath is the table's URL, as the writer spelled it.
	TablePath string
	// FileName is the commit's, such as 00000000000000000007.json.
	FileName string
	// TempPath is the temporary commit, relative to the log's directory.
	TempPath string
	// Complete is true once the commit is known to be in the log.
	Complete bool
	// Expires is when DynamoDB may delete a complete entry.
	Expires time.Time
}

func (e Entry) completed() Entry {
	e.Complete = true
	e.Expires = time.Now().Add(entryLifetime)
	return e
}

// Entries is the DynamoDB table. Its reads are consistent.
type Entries interface {
	// Name is what a user calls it.
	Name() string
	// Claim adds all the entries, or none if the version of any is taken. A failure other
	// than storage.ErrDenied may have added them, and so may a claim that seems to have lost.
	Claim(ctx context.Context, entries []Entry) (won bool, err error)
	// Update replaces the entry for the same temporary commit, if it is still there.
	Update(ctx context.Context, entry Entry) error
	// Remove deletes the entry for the same temporary commit, if it is still there.
	Remove(ctx context.Context, entry Entry) error
	// Latest returns the entry of a table's highest version, or none.
	Latest(ctx context.Context, tablePath string) ([]Entry, error)
	// Between returns a table's entries from one file name to another, inclusive.
	Between(ctx context.Context, tablePath, first, last string) ([]Entry, error)
}

// tablePaths returns each way in which a writer may spell a table's root.
func tablePaths(root storage.Location) []string {
	path := "://" + root.Bucket + "/" + root.Key
	return []string{"s3" + path, "s3a" + path, "s3n" + path}
}

// inAllSpellings joins what a query finds under each of a table's paths.
func inAllSpellings(root storage.Location, query func(tablePath string) ([]Entry, error)) ([]Entry, error) {
	paths := tablePaths(root)
	found, failures := parallel.Try(len(paths), paths, query)
	return slices.Concat(found...), cmp.Or(failures...)
}

func (s *Store) latest(ctx context.Context, root storage.Location) ([]Entry, error) {
	return inAllSpellings(root, func(path string) ([]Entry, error) { return s.entries.Latest(ctx, path) })
}

func (s *Store) between(ctx context.Context, root storage.Location, first, last int64) ([]Entry, error) {
	return inAllSpellings(root, func(path string) ([]Entry, error) {
		return s.entries.Between(ctx, path, fileName(first), fileName(last))
	})
}

// forEach works on entries in parallel.
func forEach(entries []Entry, do func(Entry) error) error {
	_, failures := parallel.Try(parallel.Default, entries, func(entry Entry) (Entry, error) { return entry, do(entry) })
	return cmp.Or(failures...)
}

// commit is one version of a table.
type commit struct {
	root    storage.Location
	version int64
}

var commitName = regexp.MustCompile(`^\d{20}\.json$`)

func fileName(version int64) string { return fmt.Sprintf("%020d.json", version) }

// commitAt returns the commit that a location is for, if any.
func commitAt(at storage.Location) (commit, bool) {
	if at.Dir().Name() != logDir {
		return commit{}, false
	}
	return commitNamed(at.Dir().Dir(), at.Name())
}

func commitNamed(root storage.Location, name string) (commit, bool) {
	if !commitName.MatchString(name) {
		return commit{}, false
	}
	version, err := strconv.ParseInt(name[:20], 10, 64)
	return commit{root, version}, err == nil
}

func (c commit) location() storage.Location { return c.root.Join(logDir).Join(fileName(c.version)) }

// newEntries returns a claim on c in all spellings, for one temporary commit. That is not
// named as Spark's are, which show that Spark writes the table.
func (c commit) newEntries() []Entry {
	name := fileName(c.version)
	tempPath := tempDir + "/tarn-" + name + "." + uuid.NewString()
	var entries []Entry
	for _, path := range tablePaths(c.root) {
		entries = append(entries, Entry{TablePath: path, FileName: name, TempPath: tempPath})
	}
	return entries
}
