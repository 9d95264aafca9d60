package convert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/google/uuid"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Reopening is the lifting of a fence that points to a copy which is gone.
type Reopening struct {
	// Location is the path, and Vanished where its fence pointed.
	Location, Vanished storage.Location
	// Version is the one that lifts the fence. Rows written only at Vanished are not in it.
	Version int64
	// Table is the one that is registered at the path from now on, if any is.
	Table metastore.TableName
}

// Reopen lifts Tarn's fence at a path, if the table is provably gone from where that points,
// and the path has all its live files. A table that is still registered at the vanished copy
// becomes an external table at the path. With dryRun it only checks that it could.
//
// The fence is lifted last, so a run that is cut short can be repeated.
func (c *Converter) Reopen(ctx context.Context, at storage.Location, principal string, dryRun bool) (Reopening, error) {
	ctx, path, release, err := c.holdPath(ctx, at)
	if err != nil {
		return Reopening{}, err
	}
	defer release()
	if path, err = c.openFenced(ctx, at, path); err != nil {
		return Reopening{}, err
	}
	vanished, err := c.proveVanished(ctx, path)
	if err != nil {
		return Reopening{}, err
	}
	problems, err := verify.Files(ctx, path.Snapshot)
	if err != nil {
		return Reopening{}, err
	}
	if len(problems) > 0 {
		return Reopening{}, ErrReopenRefused.New("%s was not reopened, as files are missing or damaged, such as %s; restore them from a backup, or delete what is left with `tarn leftovers delete %[1]s`", at, problems[0].At)
	}
	reopening := Reopening{Location: at, Vanished: vanished, Version: path.Version + 1, Table: path.holder.FullName()}
	if err := c.claimSuccession(ctx, reopening, dryRun); err != nil || dryRun {
		return reopening, err
	}
	if path.holder.ID != "" {
		err = c.Meta.Update(ctx, func(tx *metastore.Tx) error { return moveBack(tx, path, principal) })
	}
	if err == nil {
		err = c.liftForGood(ctx, path, principal)
	}
	if err != nil {
		return reopening, err
	}
	if err := replicate.RetireFences(ctx, path.Log, 0, reopening.Version); err != nil {
		slog.WarnContext(ctx, "the path is open again, but Spark's streams cannot pass its old fences", "error", err)
	}
	return reopening, c.Meta.Update(ctx, func(tx *metastore.Tx) error { return tx.DeleteLeftover(at) })
}

// holdPath keeps conversions, cleanups and other repairs away from a path.
func (c *Converter) holdPath(ctx context.Context, at storage.Location) (context.Context, fencedPath, func(), error) {
	path, err := c.recordsOf(ctx, at)
	if err != nil {
		return ctx, path, nil, err
	}
	lease := path.holder.ID
	if lease == "" {
		lease = "leftover " + uuid.NewSHA1(uuid.NameSpaceURL, []byte(at.String())).String()
	}
	held, release, err := c.Meta.TryLease(ctx, lease)
	if err != nil {
		return ctx, path, nil, err
	}
	if release == nil {
		return ctx, path, nil, metastore.ErrConversionInProgress.New("another process is at work on %s; run this again once it is done", at)
	}
	if err := c.checkAtRest(held, path.holder); err != nil {
		release()
		return ctx, path, nil, err
	}
	return held, path, release, nil
}

// checkAtRest refuses a table that is dropped or half converted, or has moved since it was looked up.
func (c *Converter) checkAtRest(ctx context.Context, holder metastore.Table) error {
	if holder.ID == "" {
		return nil
	}
	now, err := c.history(ctx, holder.ID)
	switch {
	case err != nil:
		return err
	case now.table.State != metastore.Active:
		return ErrReopenRefused.New("the path belongs to %s, which is dropped; bring that back with UNDROP TABLE, or wait for its purge", holder.FullName())
	case now.table.Location != holder.Location, len(now.handovers) > 0 && now.handovers[0].State.Underway():
		return metastore.ErrConversionInProgress.New("%s is being converted; run `tarn conversions`, which finishes or undoes that, and then this again", holder.FullName())
	}
	return nil
}

// claimSuccession makes a path the only one that takes the place of a vanished copy. A table's
// old path and its copies in Compatibility Mode all point there, and with the metastore lost
// nothing else connects them. So the first to be reopened leaves its name beside that location.
func (c *Converter) claimSuccession(ctx context.Context, r Reopening, dryRun bool) error {
	marker := r.Vanished.Dir().Join(r.Vanished.Name() + ".reopened")
	if !dryRun {
		if err := c.Store.Create(ctx, marker, []byte(r.Location.String())); !errors.Is(err, storage.ErrExists) {
			return err
		}
	}
	successor, err := storage.Read(ctx, c.Store, marker)
	switch {
	case dryRun && errors.Is(err, storage.ErrNotFound):
		return nil
	case err == nil && string(successor) != r.Location.String():
		return ErrReopenRefused.New("the same table has been reopened at %s, as %s records, and it can have one writable location; use it there", successor, marker)
	}
	return err
}

// moveBack records what amounts to a rollback, without the commits that are lost.
func moveBack(tx *metastore.Tx, path fencedPath, principal string) error {
	table, at := path.holder, metastore.Place{Location: path.Log.Root()}
	if table.Location == at {
		return nil
	}
	handovers, err := tx.Handovers(table.ID)
	if err != nil {
		return err
	}
	rollback := metastore.Handover{
		ID: uuid.NewString(), TableID: table.ID, Sequence: int64(len(handovers)) + 1, Principal: principal,
		Direction: metastore.UnsetManaged, State: metastore.Succeeded, Source: table.Location, Target: at,
		LogID: path.Metadata.ID, BaseVersion: path.Version, Version: path.Version + 1, StartedAt: tx.Now(), FencedAt: tx.Now(),
		Note: fmt.Sprintf("reopened, as the table was gone from %s; any versions after %d went with it", table.Location, path.Version),
	}
	if err := keepLeftoversAt(tx, handovers, at); err != nil {
		return err
	}
	if err := endCopies(tx, table.ID, at); err != nil {
		return err
	}
	if err := tx.MoveTable(table.ID, metastore.External, at.Location); err != nil {
		return err
	}
	return errors.Join(tx.Release(table.Location.Location), tx.SaveHandover(rollback))
}

// endCopies switches off Compatibility Mode, whose copies may hold versions that the reopened table will number anew.
func endCopies(tx *metastore.Tx, tableID string, reopened metastore.Place) error {
	copies, err := tx.CompatCopies(tableID)
	for _, m := range copies {
		if m.Location == reopened {
			err = errors.Join(err, tx.DeleteCompatCopy(m))
		} else if m.EndedAt == 0 {
			m.EndedAt = tx.Now()
			err = errors.Join(err, tx.SaveCompatCopy(m))
		}
	}
	return err
}

func (c *Converter) liftForGood(ctx context.Context, path fencedPath, principal string) error {
	own := path.Unfenced()
	info := path.NextCommitInfo(c.Now(), principal, "REOPEN", map[string]delta.Text{"vanishedLocation": delta.Text(path.fence.Destination)})
	commit, err := delta.EncodeCommit(
		delta.Action{CommitInfo: info},
		delta.Action{Metadata: new(evolve.WithoutCopy(own.Metadata))},
		delta.Action{Protocol: &own.Protocol},
	)
	if err != nil {
		return err
	}
	won, _, err := path.Log.CreateCommit(ctx, path.Version+1, commit)
	if err == nil && !won {
		err = fault.ErrConflict.New("another writer has just committed version %d at %s; run this again", path.Version+1, path.Log.Root())
	}
	return err
}
