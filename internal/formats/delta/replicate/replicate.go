// Package replicate copies a Delta table, with its history, while others write to it.
//
// No engine can read the copy until its owner says so. A new location is known to
// nobody. An old one, which the table is going back to, keeps a gap in its log
// right after the fence until Publish fills it, or gets each commit after its files.
// So files may be copied in any order. Whatever is there already is compared by
// content, and kept or replaced.
package replicate

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// ErrSourceChanged reports a log that was cleaned up or replaced during the copy.
// A new Replicator will carry on from what is already copied.
var ErrSourceChanged = fault.Class{Name: "DELTA_SOURCE_LOG_CHANGED", State: "55000"}

// Options shape a copy.
type Options struct {
	// Rejoin is set when the target is the table's old location.
	Rejoin *Rejoin
	// MayRead vets each file that the log names outside its own root.
	MayRead func(storage.Location) error
	// Progress is kept up to date.
	Progress *Progress
	// Copiers may be nil.
	Copiers Copiers
}

// Progress counts data files. It may be read at any time.
type Progress struct {
	// Files and Bytes are what the copy needs, and Done what it has of that.
	Files, Bytes, FilesDone, BytesDone atomic.Int64
	// FilesCopied and BytesCopied leave out what was there already.
	FilesCopied, BytesCopied atomic.Int64
}

func (p *Progress) done(size int64, copiedNow bool) {
	p.FilesDone.Add(1)
	p.BytesDone.Add(max(size, 0))
	if copiedNow {
		p.FilesCopied.Add(1)
		p.BytesCopied.Add(max(size, 0))
	}
}

// Replicator makes one copy. Call Plan, then Copy, then CatchUp as often as needed.
type Replicator struct {
	Options
	source, target *delta.Log
	store          storage.Store
	*Inventory

	listing delta.Listing
	planned *delta.Snapshot
	state   delta.State
	// tip is the source's commit of state's version, unless it is gone.
	tip   delta.LogFile
	times delta.CommitTimes

	targetIsEmpty, targetIsLive bool
	flusher                     *flusher
}

// New returns a replicator from one log to another in the same store.
func New(source, target *delta.Log, options Options) *Replicator {
	if options.Progress == nil {
		options.Progress = &Progress{}
	}
	store := source.Store()
	return &Replicator{Options: options, source: source, target: target, store: store, Inventory: newInventory(source.Root()), flusher: newFlusher(store)}
}

// State returns the source's state at the newest version that is planned or copied.
func (r *Replicator) State() delta.State { return r.state }

// LastSparkCommit returns when Spark last committed, up to State. It is long ago if Spark never did.
func (r *Replicator) LastSparkCommit() time.Time { return time.UnixMilli(r.times[r.lastBySpark]) }

// base returns the last version that the target holds already.
func (r *Replicator) base() int64 {
	if r.Rejoin == nil {
		return -1
	}
	return r.Rejoin.Version()
}

// Plan finds what has to be copied for a listed log, whose newest version is the
// snapshot. It changes nothing. If a file of that version can be had nowhere, it
// fails with a *FilesError.
func (r *Replicator) Plan(ctx context.Context, listing delta.Listing, snapshot *delta.Snapshot) error {
	r.listing, r.planned, r.state = listing, snapshot, snapshot.State
	r.tip, _ = listing.Commit(snapshot.Version)
	var err error
	if r.times, err = r.source.OriginalTimes(ctx, listing); err == nil {
		r.listing, err = r.scan(ctx, snapshot.Reader(), listing)
	}
	if err != nil {
		return sourceChangedIf(err)
	}
	if err := r.checkOldLog(ctx); err != nil {
		return sourceChangedIf(err)
	}
	r.readded = nil
	r.planLog(r.listing)
	if err := r.survey(ctx); err != nil {
		return err
	}
	if _, err := r.wantSound(ctx, r.all(), r.listing.Commits); err != nil {
		return err
	}
	r.Progress.Files.Store(0)
	r.Progress.Bytes.Store(0)
	r.Progress.FilesDone.Store(0)
	r.Progress.BytesDone.Store(0)
	r.count(r.all())
	return r.checkLive(ctx, r.all())
}

// Copy carries out the plan, and validates the result.
func (r *Replicator) Copy(ctx context.Context) error {
	if err := r.dropStaleLog(ctx); err != nil {
		return err
	}
	if err := r.spread(ctx); err != nil {
		return err
	}
	if err := r.transfer(ctx, r.all(), r.listing.Commits, r.lookByListing); err != nil {
		return err
	}
	if err := r.finishCheckpoints(ctx); err != nil {
		return sourceChangedIf(err)
	}
	if err := r.checkRewrite(ctx); err != nil {
		return sourceChangedIf(err)
	}
	if err := r.checkLive(ctx, r.all()); err != nil {
		return err
	}
	return r.follow(ctx)
}

// CatchUp copies the commits since State, up to a version, and says how many.
func (r *Replicator) CatchUp(ctx context.Context, through int64) (int, error) {
	listing, err := r.source.List(ctx, r.state.Version)
	if err != nil {
		return 0, err
	}
	commits, err := r.newCommits(listing.Through(through))
	if err != nil || len(commits) == 0 {
		return 0, err
	}

	known := len(r.files)
	if err := r.scanCommits(ctx, r.source.NewReader(), commits, r.state.Apply); err != nil {
		return 0, sourceChangedIf(err)
	}
	r.tip = commits[len(commits)-1]
	r.state.Version = r.tip.Version
	if err := errors.Join(r.state.Protocol.CheckReadable(), r.state.CheckWritable()); err != nil {
		return 0, err
	}
	times, err := r.source.OriginalTimes(ctx, delta.Listing{Commits: commits})
	if err != nil {
		return 0, err
	}
	maps.Copy(r.times, times)
	r.planLog(delta.Listing{Commits: commits})

	added := r.takeAdded(known)
	if err := r.want(added); err != nil {
		return 0, err
	}
	r.count(added)
	if err := r.transfer(ctx, added, commits, r.lookAtEach); err != nil {
		return 0, err
	}
	if err := r.transferSound(ctx, added, commits); err != nil {
		return 0, err
	}
	if err := r.checkLive(ctx, added); err != nil {
		return 0, err
	}
	return len(commits), r.follow(ctx)
}

// newCommits returns the commits after State, once it is sure that they follow
// from the one that was copied.
func (r *Replicator) newCommits(listing delta.Listing) ([]delta.LogFile, error) {
	changed := ErrSourceChanged.New("the log of %s was cleaned up or replaced during the copy; run the statement again", r.source.Root())
	commits := listing.Commits
	if tip, ok := listing.Commit(r.state.Version); ok {
		if tip.Size != r.tip.Size || !tip.Modified.Equal(r.tip.Modified) {
			return nil, changed
		}
		commits = commits[1:]
	}
	if listing.Latest() != r.state.Version+int64(len(commits)) {
		return nil, changed
	}
	return commits, nil
}

// Stage writes commits that the source will not have, as the versions after State.
func (r *Replicator) Stage(ctx context.Context, commits ...[]byte) error {
	if r.Rejoin.isFollowing() {
		r.Rejoin.EndWith(commits...)
		return nil
	}
	return parallel.For(ctx, len(commits), len(commits), func(ctx context.Context, i int) error {
		version := r.state.Version + 1 + int64(i)
		if r.Rejoin.holdsBack(version) {
			return r.Rejoin.prepare(commits[i], r.source.Now().UnixMilli())
		}
		return storage.Write(ctx, r.store, r.target.CommitLocation(version), commits[i])
	})
}

// TargetWasEmpty reports whether Plan found nothing that Copy could replace or delete.
func (r *Replicator) TargetWasEmpty() bool { return r.targetIsEmpty }

// LeftToCopy counts the planned data files that the target does not have. Those that it has
// are compared with the source's, and copied only if they are damaged.
func (r *Replicator) LeftToCopy() (files, bytes int64) {
	for _, f := range r.files {
		if !f.inLog() && f.status == wanted {
			files++
			bytes += max(f.size, 0)
		}
	}
	return files, bytes
}

// Missing returns the number of files of older versions that could not be copied.
func (r *Replicator) Missing() int { return r.unusable().Count }

func sourceChangedIf(err error) error {
	if errors.Is(err, storage.ErrNotFound) {
		return ErrSourceChanged.New("a file of the log is gone: %w", err)
	}
	return err
}
