package evolve

import (
	"context"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/redact"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// Copy starts a definition that is the same as source's, physical names included,
// so that source's files can be read under it. The caller must remove the files
// of base that are not among them.
func Copy(ctx context.Context, base, source *delta.Snapshot) (*Draft, error) {
	unfenced := *source
	unfenced.State = source.Unfenced()
	d, err := From(ctx, &unfenced)
	if err != nil {
		return nil, err
	}
	d.base, d.keepsFiles, d.properties = base, false, withCopyOf(redact.Map(d.properties), base.Metadata.Configuration)
	if d.protocol.Has(delta.CatalogManaged) {
		// Who ratifies a table's commits is no part of what is copied.
		d.protocol = d.protocol.Without(delta.CatalogManaged)
		delete(d.properties, delta.TableIDProperty)
	}
	if base.Version >= 0 {
		d.protocol = base.Protocol.With(d.protocol.Features()...)
	}
	d.keepHistoryProperties()
	return d, nil
}

// Restore returns the commit that gives a table the rows and definition of an
// earlier version. The protocol is never lowered.
func Restore(ctx context.Context, current, earlier *delta.Snapshot, parameters map[string]delta.Text) (*delta.Transaction, FileChanges, error) {
	d, err := Copy(ctx, current, earlier)
	if err != nil {
		return nil, FileChanges{}, err
	}
	d.protocol = current.Protocol // A feature that was dropped stays dropped.
	idsAreVoid, err := droppedRowTracking(ctx, current, earlier)
	if err != nil {
		return nil, FileChanges{}, err
	}
	if idsAreVoid {
		d.keepProperties(rowTrackingProperties...)
	}
	d.keepIdentityMarks()
	tx, err := d.Transaction(ctx, "RESTORE", parameters)
	if err != nil {
		return nil, FileChanges{}, err
	}
	files, err := slice.Collect(earlier.Files(ctx, delta.WholeFiles))
	if err != nil {
		return nil, FileChanges{}, err
	}
	for i := range files {
		if idsAreVoid {
			files[i].BaseRowID, files[i].DefaultRowCommitVersion = nil, nil
		}
	}
	m, err := ReplaceFiles(ctx, current, tx, files)
	if err != nil {
		return nil, m, err
	}
	tx.Metrics = map[string]delta.Text{
		"tableSizeAfterRestore": delta.Number(m.After.Bytes), "numOfFilesAfterRestore": delta.Number(m.After.Files),
		"removedFilesSize": delta.Number(m.Removed.Bytes), "numRemovedFiles": delta.Number(m.Removed.Files),
		"restoredFilesSize": delta.Number(m.Added.Bytes), "numRestoredFiles": delta.Number(m.Added.Files),
	}
	return tx, m, nil
}

// keepIdentityMarks stops an identity value from being handed out a second time.
func (d *Draft) keepIdentityMarks() {
	for _, now := range d.base.Schema.Fields {
		mark, marked := now.Metadata.Int(delta.IdentityMarkKey)
		for i, then := range d.Schema.Fields {
			same := d.base.Mapping().PhysicalName(now) == d.mapping().PhysicalName(then)
			if marked && same && continuesIdentity(then, now, mark) {
				Annotate(&d.Schema.Fields[i], delta.IdentityMarkKey, mark)
			}
		}
	}
}

// continuesIdentity reports whether now is the sequence of then, and its mark is
// further on. It is not if the table was replaced in between.
func continuesIdentity(then, now types.Field, mark int64) bool {
	step, _ := then.Metadata.Int(delta.IdentityStepKey)
	old, marked := then.Metadata.Int(delta.IdentityMarkKey)
	same := func(key string) bool { return string(then.Metadata[key]) == string(now.Metadata[key]) }
	return same(delta.IdentityStartKey) && same(delta.IdentityStepKey) && (!marked || (mark > old) == (step > 0))
}
