package delta

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/logstore"
)

// Log is the transaction log of the table at one location.
type Log struct {
	store storage.Store
	root  storage.Location
	now   func() time.Time

	catalog     Catalog
	asPublished bool
	forWriting  bool
	draft       *Draft
	trail       *Trail
	witness     Witness
}

// NewLog returns the log under root. It reads nothing yet.
func NewLog(store storage.Store, root storage.Location, now func() time.Time) *Log {
	return &Log{store: store, root: root, now: now}
}

// Root returns the table's location.
func (l *Log) Root() storage.Location { return l.root }

// Store returns the store that holds the table.
func (l *Log) Store() storage.Store { return l.store }

// Now returns the time by the log's clock.
func (l *Log) Now() time.Time { return l.now() }

func (l *Log) dir() storage.Location { return l.root.Join(LogDir) }

// CommitLocation returns where the commit of a version is, or will be.
func (l *Log) CommitLocation(version int64) storage.Location {
	return l.dir().Join(versionPrefix(version) + ".json")
}

// ReadCommit returns the actions of a version, or storage.ErrNotFound.
func (l *Log) ReadCommit(ctx context.Context, version int64) ([]Action, error) {
	at, err := l.commitSource(ctx, version)
	if err != nil {
		return nil, err
	}
	return l.readCommitAt(ctx, at)
}

func (l *Log) readCommitAt(ctx context.Context, at storage.Location) ([]Action, error) {
	content, err := storage.Read(ctx, l.store, at)
	if err != nil {
		return nil, err
	}
	return DecodeCommit(at, content)
}

// CreateCommit makes content the commit of a version, unless another writer was
// first: then it returns that writer's commit. Content must be unique.
//
// A failed request may have been applied, so it is repeated, even after
// cancellation, until the log tells. If it never does, the error is
// ErrCommitStateUnknown.
func (l *Log) CreateCommit(ctx context.Context, version int64, content []byte) (won bool, rival []byte, err error) {
	if err := ctx.Err(); err != nil {
		return false, nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
	defer cancel()
	at := l.CommitLocation(version)
	for attempt := range 3 {
		err = l.store.Create(ctx, at, content)
		if err == nil {
			return true, nil, nil
		}
		// A later denial says nothing of the attempts before it.
		if attempt == 0 && errors.Is(err, storage.ErrDenied) {
			return false, nil, err
		}
		if errors.Is(err, storage.ErrExists) {
			if rival, err = storage.Read(ctx, l.store, at); err == nil {
				return bytes.Equal(rival, content), rival, nil
			}
		}
	}
	return false, nil, ErrCommitStateUnknown.New("version %d of %s may or may not be committed: %w; look at the table's history before trying again", version, l.root, err)
}

// logStoreCheck is the outcome of logstore.Check.
type logStoreCheck struct{ refusal error }

// ForWriting returns l for a caller that is about to commit. It checks the table's log
// store while it lists the newest commits, so that CheckLogStore takes no request.
func (l *Log) ForWriting() *Log {
	writing := *l
	writing.forWriting = true
	return &writing
}

// listAndCheck is List, with the check that ForWriting asks for.
func (l *Log) listAndCheck(ctx context.Context, from int64) (Listing, error) {
	if !l.forWriting {
		return l.List(ctx, from)
	}
	var check logStoreCheck
	var checking sync.WaitGroup
	checking.Go(func() { check.refusal = logstore.Check(ctx, l.store, l.root, from) })
	listing, err := l.List(ctx, from)
	checking.Wait()
	listing.logStore = &check
	return listing, err
}

// CheckLogStore refuses a table whose other writers claim their commits where Tarn would not.
func (s *Snapshot) CheckLogStore(ctx context.Context) error {
	switch {
	case s.Version < 0 || s.Protocol.Has(CatalogManaged):
		return nil // It has no other writers yet, or its catalog decides between them.
	case s.listing.logStore != nil:
		return s.listing.logStore.refusal
	}
	return logstore.Check(ctx, s.Log.store, s.Log.root, s.Version)
}

// CompletePending puts in the log any commit that its writer's log store has accepted, and
// that has not arrived. A commit needs no such call, as it meets that one as a rival.
func (l *Log) CompletePending(ctx context.Context) error {
	return logstore.Recover(ctx, l.store, l.root)
}
