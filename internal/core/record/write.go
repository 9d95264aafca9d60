package record

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
)

// goal is how much a sync does. Each includes those before it.
type goal int

const (
	// writeChanges leaves storage alone if the record lacks nothing.
	writeChanges goal = iota
	// compare makes sure that storage is not ahead, even then.
	compare
	// shorten also replaces a long record by a snapshot.
	shorten
)

// draft is the next step for a record.
type draft struct {
	// record is how far it had been written.
	record metastore.CatalogRecord
	// next is nil if it lacks nothing.
	next *entry
	// deleted has the ids of its members that no longer exist.
	deleted []string
}

// sync brings one record up to date, or finds that it is ahead of the metastore. Other
// processes may be at the same record, and any may die between its write and its note of
// that, so each round starts from what storage holds.
func (r *Recorder) sync(ctx context.Context, id int64, goal goal) error {
	for {
		d, err := metastore.Find(ctx, r.meta.View, func(tx *metastore.Tx) (draft, error) { return r.prepare(tx, id, goal) })
		if err != nil || d.record.ID == 0 || d.next == nil && goal == writeChanges {
			return err
		}
		done, err := r.attempt(ctx, d, goal)
		if err != nil && ctx.Err() == nil && d.next != nil && d.next.Retired && !errors.Is(err, metastore.ErrNeedsRecovery) {
			// Its bucket may be gone already, and nothing of the catalog's is there.
			return r.accept(ctx, d, *d.next)
		}
		if done || err != nil {
			return err
		}
	}
}

// prepare returns the zero value for a record that is not this process's to write.
func (r *Recorder) prepare(tx *metastore.Tx, id int64, goal goal) (draft, error) {
	record, err := tx.CatalogRecord(id)
	switch {
	case err != nil || record.ID == 0 || record.State == metastore.RecordRetired || !r.reaches(record):
		return draft{}, err
	case record.State != metastore.RecordActive && record.State != metastore.RecordRecovering:
		return draft{}, record.Refusal()
	}
	inUse, err := tx.IsInUse(record)
	if err != nil {
		return draft{}, err
	}
	next := entry{sequence: record.Sequence + 1}
	next.Retired = !inUse
	next.Snapshot = next.Retired || record.LastSnapshot == 0 || goal == shorten && record.Sequence-record.LastSnapshot >= snapshotAfter
	d := draft{record: record}
	if next.objects, d.deleted, err = changedObjects(tx, record, next.Snapshot); err != nil {
		return d, err
	}
	if next.Retired {
		next.objects, next.MovedIDs = nil, movedIDs(next.objects)
	}
	if len(next.objects) == 0 && !next.Snapshot {
		return d, nil
	}
	d.next = &next
	return d, sign(tx, record, &next.header)
}

// changedObjects returns the objects that a record lacks, or for a snapshot all of them.
func changedObjects(tx *metastore.Tx, record metastore.CatalogRecord, snapshot bool) (objects []metastore.RecordedObject, deleted []string, err error) {
	after := record.Revision
	if snapshot {
		after = -1
	}
	members, err := tx.Members(record.ID, after)
	if err != nil {
		return nil, nil, err
	}
	rows, err := tx.Export(keysOf(members))
	for _, member := range members {
		object := metastore.RecordedObject{ObjectKey: member.ObjectKey, Revision: member.Revision, Rows: rows[member.ObjectKey]}
		if object.Rows == nil {
			deleted = append(deleted, member.ID)
		}
		if object.Rows != nil || !snapshot {
			objects = append(objects, object)
		}
	}
	return objects, deleted, err
}

// movedIDs leaves out the kinds that every record has, as a principal's id is its name.
func movedIDs(objects []metastore.RecordedObject) []string {
	var ids []string
	for _, object := range objects {
		if !object.Kind.IsEverywhere() {
			ids = append(ids, object.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func keysOf(members []metastore.Member) []metastore.ObjectKey {
	return slice.Map(members, func(member metastore.Member) metastore.ObjectKey { return member.ObjectKey })
}

// sign says in a header which metastore writes it, and in what state.
func sign(tx *metastore.Tx, record metastore.CatalogRecord, h *header) error {
	name, nameErr := tx.Name()
	revision, revisionErr := tx.Revision()
	home, homeErr := tx.Home()
	records, err := tx.CatalogRecords()
	h.Format, h.Metastore, h.Revision, h.WrittenAt = format, name, revision, tx.Now()
	h.Root, h.Home = record.Root.String(), home.String()
	for _, other := range records {
		if !other.Root.IsZero() && other.Root != record.Root {
			h.Others = append(h.Others, other.Root.String())
		}
	}
	return errors.Join(nameErr, revisionErr, homeErr, err)
}

// attempt writes a draft's entry, if it has one. It reports false if there is more to do.
//
// Creating an entry does not prove that it is the next, as a snapshot may have replaced
// one of that number. So the record is surveyed too, in the same round trip.
func (r *Recorder) attempt(ctx context.Context, d draft, goal goal) (done bool, err error) {
	dir, known := d.record.Dir(r.home), d.record.Sequence
	var listed listing
	var created bool
	var requests errgroup.Group
	requests.Go(func() (err error) {
		listed, err = r.survey(ctx, dir, known, goal)
		return err
	})
	if d.next != nil {
		requests.Go(func() (err error) {
			created, err = r.create(ctx, d.record, *d.next)
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return false, fmt.Errorf("keeping the catalog's record at %s: %w", dir, err)
	}

	newest := listed.newest()
	if d.next != nil {
		newest = max(newest, d.next.sequence)
	}
	intact := known == 0 || slices.Contains(listed.entries, known)
	wroteNewest := created && newest == d.next.sequence
	switch {
	case newest > known && !wroteNewest:
		return false, r.followOrYield(ctx, d.record, newest)
	case !created && intact:
		return true, nil
	case created && (intact || d.next.Snapshot):
		return true, r.accept(ctx, d, *d.next)
	}
	// Storage has lost entries, which a snapshot makes good.
	return false, r.change(ctx, d.record, func(tx *metastore.Tx, record metastore.CatalogRecord) error {
		record.Sequence, record.LastSnapshot = max(known, newest), 0
		return tx.SaveCatalogRecord(record)
	})
}

// survey lists a record from its last known entry on. A listing on disk takes longer as the
// record grows, so a plain write is content to find that entry, which a snapshot would have deleted.
func (r *Recorder) survey(ctx context.Context, dir storage.Location, known int64, goal goal) (listing, error) {
	if goal == writeChanges && known > 0 {
		if _, err := r.store.Stat(ctx, entryAt(dir, known)); !errors.Is(err, storage.ErrNotFound) {
			return listing{entries: []int64{known}}, err
		}
	}
	return listEntries(ctx, r.store, dir, known)
}

func (r *Recorder) create(ctx context.Context, record metastore.CatalogRecord, e entry) (created bool, err error) {
	dir := record.Dir(r.home)
	content, err := e.encode()
	if err == nil && dir.IsLocal() {
		err = prepareDisk(dir.Dir(), record.Sequence == 0 || record.Root.IsZero())
	}
	if err == nil {
		err = r.store.Create(ctx, entryAt(dir, e.sequence), content)
	}
	return err == nil, fault.Ignore(err, storage.ErrExists)
}

// followOrYield deals with an entry that the metastore has no note of. If it describes a
// state that this metastore has been through, another of its processes wrote it.
func (r *Recorder) followOrYield(ctx context.Context, record metastore.CatalogRecord, sequence int64) error {
	found, err := readEntry(ctx, r.store, record.Dir(r.home), sequence)
	if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, storage.ErrNotFound) {
		return err
	}
	return r.change(ctx, record, func(tx *metastore.Tx, record metastore.CatalogRecord) error {
		ours, historyErr := tx.HasBeenAt(found.Revision)
		now, err := tx.Revision()
		switch {
		case historyErr != nil || err != nil:
			return errors.Join(historyErr, err)
		case ours:
			return advance(tx, record, found, nil)
		case found.Retired && record.LastSnapshot == 0 && found.Revision.Number < now.Number:
			// The location is in use again. Its old record ended before a recovery, which had no need of it.
			record.Sequence = sequence
		default:
			record.State = metastore.RecordAhead
		}
		return tx.SaveCatalogRecord(record)
	})
}

// accept notes that an entry has been written, and deletes those that it replaces.
func (r *Recorder) accept(ctx context.Context, d draft, written entry) error {
	err := r.change(ctx, d.record, func(tx *metastore.Tx, record metastore.CatalogRecord) error {
		return advance(tx, record, written, d.deleted)
	})
	if err != nil || !written.Snapshot || written.sequence == 1 {
		return err
	}
	dir := d.record.Dir(r.home)
	listed, err := listEntries(ctx, r.store, dir, 0)
	var replaced []storage.Location
	for _, sequence := range listed.entries {
		if sequence < written.sequence && listed.newest() >= written.sequence {
			replaced = append(replaced, entryAt(dir, sequence))
		}
	}
	if err == nil {
		_ = r.store.Delete(ctx, replaced...) // What stays is ignored, and goes with the next snapshot.
	}
	return nil
}

func advance(tx *metastore.Tx, record metastore.CatalogRecord, e entry, deleted []string) error {
	record.Sequence, record.Revision = e.sequence, e.Revision.Number
	if e.Snapshot {
		record.LastSnapshot = e.sequence
	}
	if !e.Retired {
		return errors.Join(tx.SaveCatalogRecord(record), tx.ForgetMembers(record, deleted))
	}
	inUse, err := tx.IsInUse(record)
	if err != nil || !inUse {
		return errors.Join(err, tx.RetireRecord(record))
	}
	// The location has been put to use again since the entry was drafted.
	record.LastSnapshot = 0
	return tx.SaveCatalogRecord(record)
}

// change updates a record's row, unless another process has changed it since it was read.
func (r *Recorder) change(ctx context.Context, read metastore.CatalogRecord, update func(*metastore.Tx, metastore.CatalogRecord) error) error {
	return r.meta.Update(ctx, func(tx *metastore.Tx) error {
		current, err := tx.CatalogRecord(read.ID)
		if err != nil || current != read {
			return err
		}
		return update(tx, current)
	})
}
