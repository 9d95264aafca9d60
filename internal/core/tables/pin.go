package tables

import (
	"context"
	"sync"

	"tarn/internal/core/access"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
)

// pin is the instant at which a statement sees all catalog-managed tables. It is set
// when the first of them is opened.
type pin struct {
	lock    sync.Mutex
	instant *metastore.Instant
}

// Pinned returns a service whose reads never see part of a transaction.
func (s *Service) Pinned() *Service {
	pinned := *s
	pinned.pin = &pin{}
	return &pinned
}

// release lets a statement see the present again. A nil pin always does.
func (p *pin) release() {
	if p == nil {
		return
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	p.instant = nil
}

// openPinned returns the version of a table that a statement or its transaction is to see.
func (s *Service) openPinned(ctx context.Context, entry metastore.Table, privileges []metastore.Privilege) (*delta.Snapshot, error) {
	use := useOf(privileges)
	if s.InTransaction() {
		return s.transaction.open(ctx, s, entry, use)
	}
	log := s.Log(entry)
	if use.writes {
		// Each attempt at a write starts from the present.
		s.pin.release()
		log = log.ForWriting().Along(s.trail)
	}
	latest, err := log.Latest(ctx)
	if err != nil || s.pin == nil {
		return latest, err
	}
	s.pin.lock.Lock()
	defer s.pin.lock.Unlock()
	return s.atInstant(ctx, entry, latest, &s.pin.instant)
}

// atInstant returns a table as it was at an instant, which it sets if it is nil. A table
// that is not catalog-managed knows no instants, and is returned as it is.
func (s *Service) atInstant(ctx context.Context, entry metastore.Table, latest *delta.Snapshot, instant **metastore.Instant) (*delta.Snapshot, error) {
	if latest.Ratified() == nil {
		return latest, nil
	}
	version, err := access.ReadUnchecked(ctx, s.Caller, func(tx *metastore.Tx) (int64, error) {
		if *instant == nil {
			now, err := tx.Instant()
			if err != nil {
				return 0, err
			}
			*instant = &now
		}
		return tx.VersionAt(entry.ID, **instant)
	})
	if err != nil || version == latest.Version {
		return latest, err
	}
	return latest.Log.Recent(ctx, version)
}
