package evolve

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"tarn/internal/formats/delta"
)

var rowTrackingProperties = []string{delta.RowTrackingProperty, delta.RowsSuspendedProperty, delta.RowIDColumnProperty, delta.RowVersionColumnProperty}

func (d *Draft) tracksRows() bool { return d.state().TracksRows() }

// backfillRowIDs adds again the files that have no row ids, for the commit to assign.
func (d *Draft) backfillRowIDs(ctx context.Context, tx *delta.Transaction) error {
	if d.enabled(delta.RowsSuspendedProperty) {
		return ErrReservedProperty.New("row tracking is suspended, as when it is being dropped; finish that with ALTER TABLE ... DROP FEATURE rowTracking, and then turn it on")
	}
	return d.addAgain(ctx, tx, func(add delta.Add) bool { return add.BaseRowID == nil })
}

// forgetRowIDs takes the ids out of the log. Those in data files are in columns that no one will read.
func (d *Draft) forgetRowIDs(ctx context.Context, tx *delta.Transaction) error {
	domains, err := d.base.Domains(ctx)
	if err != nil {
		return err
	}
	if configuration, exists := domains[delta.RowTrackingDomain]; exists {
		tx.Domains = append(tx.Domains, delta.DomainMetadata{Domain: delta.RowTrackingDomain, Configuration: configuration, Removed: true})
	}
	return d.addAgain(ctx, tx, func(add delta.Add) bool { return add.BaseRowID != nil || add.DefaultRowCommitVersion != nil })
}

// addAgain adds some of the table's files without row ids.
func (d *Draft) addAgain(ctx context.Context, tx *delta.Transaction, picks func(delta.Add) bool) error {
	tx.Reads = EveryFile
	for add, err := range d.base.Files(ctx, delta.WholeFiles) {
		if err != nil {
			return err
		}
		if picks(add) {
			add.DataChange, add.BaseRowID, add.DefaultRowCommitVersion = false, nil, nil
			tx.Adds = append(tx.Adds, add)
		}
	}
	return nil
}

// droppedRowTracking reports whether the feature has been dropped since an earlier version. Even if
// it is back, the ids of that version are then void, as they have been given out again from 0.
func droppedRowTracking(ctx context.Context, current, earlier *delta.Snapshot) (dropped bool, err error) {
	if !earlier.Protocol.Has(delta.RowTracking) {
		return false, nil
	}
	history, err := current.History(ctx)
	if err != nil {
		return false, err
	}
	since := slices.DeleteFunc(slices.Clone(history.Commits), func(commit delta.LogFile) bool { return commit.Version <= earlier.Version })
	err = current.Reader().Read(ctx, since, delta.TableState, func(_ *delta.LogFile, action delta.Action) error {
		dropped = dropped || action.Protocol != nil && !action.Protocol.Has(delta.RowTracking)
		return nil
	})
	return dropped || !current.Protocol.Has(delta.RowTracking), err
}

func (d *Draft) unsetRowTracking() {
	for _, key := range rowTrackingProperties {
		delete(d.properties, key)
	}
}

func (d *Draft) nameRowTrackingColumns() {
	for key, prefix := range map[string]string{delta.RowIDColumnProperty: "_row-id-col-", delta.RowVersionColumnProperty: "_row-commit-version-col-"} {
		if d.properties[key] == "" {
			d.properties[key] = prefix + uuid.NewString()
		}
	}
}
