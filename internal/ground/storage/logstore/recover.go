package logstore

import (
	"context"
	"errors"
	"math"
	"slices"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// Recover puts in a table's log the commit that DynamoDB has and S3 does not yet, if there
// is one. There cannot be more, as a writer completes a version before it claims the next.
func Recover(ctx context.Context, store storage.Store, root storage.Location) error {
	s, err := Find(ctx, store, root)
	if s == nil || s.entries == nil {
		return err
	}
	latest, err := s.latest(ctx, root)
	if err != nil {
		return err
	}
	return s.settleEach(ctx, root, slices.DeleteFunc(latest, func(entry Entry) bool { return entry.Complete }))
}

// forgetEarlierTable removes the entries of a table that was deleted from where a new
// one begins. Spark would take each for a rival's commit, and never get past it.
func (s *Store) forgetEarlierTable(ctx context.Context, root storage.Location) error {
	entries, err := s.between(ctx, root, 1, math.MaxInt64)
	if err != nil {
		return err
	}
	return s.settleEach(ctx, root, entries)
}

func (s *Store) settleEach(ctx context.Context, root storage.Location, entries []Entry) error {
	return forEach(entries, func(entry Entry) error {
		c, isCommit := commitNamed(root, entry.FileName)
		if !isCommit {
			return nil
		}
		_, err := s.settle(ctx, c, []Entry{entry})
		return err
	})
}

// settle completes the entries of one version, and reports whether it is committed.
// If it is not, they are stale: their commit has been deleted, and they are removed.
func (s *Store) settle(ctx context.Context, c commit, entries []Entry) (committed bool, err error) {
	for _, entry := range entries {
		if err := s.copyToLog(ctx, c, entry); err != nil {
			return false, err
		}
	}
	// This look comes last: a writer may delete its temporary commit once the log has it.
	if committed, err = s.exists(ctx, c); err != nil {
		return false, err
	}
	if committed {
		s.acknowledge(ctx, entries)
		return true, nil
	}
	return false, s.remove(ctx, entries)
}

// copyToLog creates the commit of an incomplete entry, unless the entry is stale.
func (s *Store) copyToLog(ctx context.Context, c commit, entry Entry) error {
	if entry.Complete {
		return nil
	}
	if !storage.IsPlainKey(entry.TempPath) {
		return storage.ErrFailed.New("the entry for %s in the DynamoDB table %s names no file in the log as its tempPath; correct or delete that entry", c.location(), s.entries.Name())
	}
	if c.version > 0 {
		// An entry that nobody marked can outlast its commit, which log cleanup deletes.
		if follows, err := s.exists(ctx, commit{c.root, c.version - 1}); !follows {
			return err
		}
	}
	content, err := storage.Read(ctx, s.Store, c.root.Join(logDir).Join(entry.TempPath))
	if err == nil {
		err = s.Store.Create(ctx, c.location(), content)
	}
	if errors.Is(err, storage.ErrNotFound) || errors.Is(err, storage.ErrExists) {
		return nil
	}
	return err
}

func (s *Store) exists(ctx context.Context, c commit) (bool, error) {
	_, err := s.Stat(ctx, c.location())
	return err == nil, fault.Ignore(err, storage.ErrNotFound)
}

func (s *Store) remove(ctx context.Context, entries []Entry) error {
	return forEach(entries, func(entry Entry) error { return s.entries.Remove(ctx, entry) })
}
