package delta

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"tarn/internal/ground/ratify"
	"tarn/internal/ground/storage"
)

// proposal is a transaction on its way to becoming the version after base.
type proposal struct {
	snapshot  *Snapshot
	tx        Transaction
	base      State
	rowIDs    *rowIDs
	conflicts *conflictCheck
	// onlyReads is true of one that commits nothing, but must meet no conflict.
	onlyReads bool
	// next is the state after the commit that was last staged.
	next State
}

func (s *Snapshot) propose(ctx context.Context, tx Transaction) (*proposal, error) {
	if err := s.checkCommit(tx); err != nil {
		return nil, err
	}
	if err := s.CheckLogStore(ctx); err != nil {
		return nil, err
	}
	tx, err := s.withCatalogRules(ctx, tx)
	if err != nil {
		return nil, err
	}
	rowIDs, err := s.loadRowIDs(ctx, tx)
	return &proposal{snapshot: s, tx: tx, base: s.State, rowIDs: rowIDs, conflicts: newConflictCheck(s, tx)}, err
}

// follow moves p past a rival's commit, unless they conflict.
func (p *proposal) follow(ctx context.Context, winner []Action) error {
	p.base = p.base.After(winner)
	if err := p.conflicts.against(ctx, p.base, winner); err != nil {
		return err
	}
	return p.rowIDs.observe(winner)
}

// catchUp reads on to the tip, which is cheaper than losing each version in turn.
func (p *proposal) catchUp(ctx context.Context) error {
	for {
		winner, err := p.snapshot.Log.ReadCommit(ctx, p.base.Version+1)
		if errors.Is(err, storage.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = p.follow(ctx, winner)
		}
		if err != nil {
			return err
		}
	}
}

// create commits by creating the next file of the log.
func (p *proposal) create(ctx context.Context) (int64, error) {
	log := p.snapshot.Log
	for {
		actions, err := p.snapshot.actions(p.base, p.tx, p.rowIDs)
		if err != nil {
			return 0, err
		}
		content, err := EncodeCommit(actions...)
		if err != nil {
			return 0, err
		}
		won, rival, err := log.CreateCommit(ctx, p.base.Version+1, content)
		if err != nil {
			return 0, err
		}
		if won {
			log.Witness(ctx, p.base, content)
			next := p.base.After(actions)
			if next.Protocol.Has(CatalogManaged) {
				// If this fails, whoever next opens the table does it.
				_ = log.catalog.Enroll(ctx, next.Version, next.InCommitTimestamp)
			}
			p.checksumIfCheap(ctx, next)
			log.checkpointIfDue(ctx, next)
			return next.Version, nil
		}
		winner, err := DecodeCommit(log.CommitLocation(p.base.Version+1), rival)
		if err == nil {
			err = p.follow(ctx, winner)
		}
		if err == nil {
			err = p.catchUp(ctx)
		}
		if err != nil {
			return 0, err
		}
	}
}

// ratifyBids commits proposals together, through their catalog. One must be a change.
func ratifyBids(ctx context.Context, proposals ...*proposal) error {
	changes := slices.DeleteFunc(slices.Clone(proposals), func(p *proposal) bool { return p.onlyReads })
	for won := false; !won; {
		for _, p := range proposals {
			if err := p.catchUp(ctx); err != nil {
				return err
			}
		}
		var err error
		if won, err = bidOnce(ctx, changes[0].snapshot.Log.catalog, proposals); err != nil {
			return err
		}
	}
	for _, p := range changes {
		log := p.snapshot.Log
		publish := log.Publish
		if !p.next.Protocol.Has(CatalogManaged) {
			publish = log.release
		}
		if err := publish(ctx, p.next.Version); err != nil {
			slog.WarnContext(ctx, "committed, but could not publish; the next commit or tarn maintain will", "table", log.root.String(), "version", p.next.Version, "error", err)
			continue
		}
		p.checksumIfCheap(ctx, p.next)
		log.checkpointIfDue(ctx, p.next)
	}
	return nil
}

func bidOnce(ctx context.Context, catalog Catalog, proposals []*proposal) (bool, error) {
	var bids []ratify.Bid
	mayBeRatified := false
	for _, p := range proposals {
		if !p.base.Protocol.Has(CatalogManaged) {
			continue
		}
		log := p.snapshot.Log
		bid := ratify.Bid{TableID: log.catalog.TableID(), After: p.base.Version}
		if !p.onlyReads {
			if err := p.stage(ctx, &bid); err != nil {
				return false, err
			}
			defer func() {
				if !mayBeRatified {
					log.unstage(ctx, *bid.Commit)
				}
			}()
		}
		bids = append(bids, bid)
	}
	mayBeRatified = true // It stays so after a panic.
	won, err := catalog.Ratify(ctx, bids)
	mayBeRatified = won || errors.Is(err, ErrCommitStateUnknown)
	return won, err
}

func (p *proposal) stage(ctx context.Context, bid *ratify.Bid) error {
	actions, err := p.snapshot.actions(p.base, p.tx, p.rowIDs)
	if err != nil {
		return err
	}
	p.next = p.base.After(actions)
	staged, err := p.snapshot.Log.stage(ctx, p.next.Version, actions)
	bid.Commit, bid.Redefines = &staged, slices.ContainsFunc(actions, Action.Redefines)
	return err
}
