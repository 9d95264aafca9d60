package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/google/uuid"

	"tarn/internal/core/access"
	"tarn/internal/core/tables"
	"tarn/internal/features/optimize/maintain"
	"tarn/internal/features/optimize/predict"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/metastore"
)

// SetRowDeletion has a table's rows deleted some days after the time in a column, for
// as long as the caller could delete them. With no column it ends that.
func (s *Service) SetRowDeletion(ctx context.Context, ref access.Ref, days int64, column evolve.Path) error {
	var rule metastore.RowDeletion
	var table metastore.Table
	var err error
	if column == nil {
		table, err = s.unnameRule(ctx, ref)
	} else {
		rule = metastore.RowDeletion{ID: uuid.NewString(), Days: days, SetBy: s.Caller.RunsAs()}
		table, err = s.nameRule(ctx, ref, &rule, column)
	}
	if err != nil {
		return err
	}
	a := ref.Action("updateRowDeletion").With("days", strconv.FormatInt(days, 10), "column", column.String())
	return s.Caller.Change(context.WithoutCancel(ctx), a, func(tx *access.Tx) error { return tx.Unchecked.SaveRowDeletion(table.ID, rule) })
}

// nameRule commits a rule's id to the table's log, and gives the rule its column.
func (s *Service) nameRule(ctx context.Context, ref access.Ref, rule *metastore.RowDeletion, column evolve.Path) (entry metastore.Table, err error) {
	err = s.Tables.Exempt(access.ManagesPolicy).Evolve(ctx, ref, func(table tables.Table) (delta.Metadata, error) {
		entry = table.Entry
		expiry, err := maintain.NewExpiry(table.Snapshot, rule.Days, column)
		if err := cmp.Or(RequireManaged(entry, "DELETE ROWS"), err, RefuseMaskedExpiry(entry.Policy, column)); err != nil {
			return delta.Metadata{}, err
		}
		rule.Column = evolve.PhysicalPath(table.Snapshot, column)
		parameters := map[string]delta.Text{"days": delta.Number(rule.Days), "column": delta.Text(expiry.Column.String())}
		return table.EditDefinition(ctx, "SET ROW DELETION", parameters, func(d *evolve.Draft) error {
			d.NameRowDeletion(rule.ID)
			return nil
		})
	})
	return entry, err
}

// unnameRule takes a rule's id out of the table's log. The id does nothing by itself, so
// it may stay in a table that Tarn can no longer write, whose rule must still be ended.
func (s *Service) unnameRule(ctx context.Context, ref access.Ref) (metastore.Table, error) {
	err := s.Tables.Exempt(access.ManagesPolicy).Evolve(ctx, ref, func(table tables.Table) (delta.Metadata, error) {
		if _, named := table.Snapshot.Metadata.Configuration[evolve.RowDeletionProperty]; !named {
			return table.Snapshot.Metadata, nil
		}
		return table.EditDefinition(ctx, "DROP ROW DELETION", map[string]delta.Text{}, func(d *evolve.Draft) error {
			d.NameRowDeletion("")
			return nil
		})
	})
	if err != nil && !errors.Is(err, delta.ErrUnsupportedWrite) {
		return metastore.Table{}, err
	}
	seen, err := s.Tables.Exempt(access.ManagesPolicy).Locate(ctx, ref, []metastore.Privilege{metastore.Modify, metastore.Select})
	return seen.Entry, err
}

// RefuseMaskedExpiry refuses a DELETE ROWS that goes by a masked column.
func RefuseMaskedExpiry(policy metastore.Policy, column evolve.Path) error {
	if !policy.Hides(column[0]) {
		return nil
	}
	return maintain.ErrRowDeletion.New("%s has a mask, and the day on which a row goes would give away what it hides; use DELETE ROWS on another column", column[0])
}

// expiryOf applies a rule to one version of its table.
func expiryOf(table *delta.Snapshot, rule metastore.RowDeletion) (maintain.Expiry, error) {
	column := evolve.LogicalPath(table, rule.Column)
	switch {
	case table.Metadata.Configuration[evolve.RowDeletionProperty] != rule.ID:
		return maintain.Expiry{}, maintain.ErrRowDeletion.New("the table's definition has been replaced since DELETE ROWS was set; set it again")
	case column == nil:
		return maintain.Expiry{}, maintain.ErrRowDeletion.New("the column of DELETE ROWS has been dropped; set it again, on another")
	}
	return maintain.NewExpiry(table, rule.Days, column)
}

// expire deletes rows with the rights that the rule's setter has now.
func (run *optimization) expire(ctx context.Context) (effect, error) {
	var expired maintain.Expired
	rule := run.state.RowDeletion
	setter := run.service.asMaintainer(rule.SetBy).Tables.Exempt(access.ManagesPolicy)
	err := setter.WriteAs(ctx, "expireRows", run.ref(), func(table tables.Table) error {
		expiry, err := expiryOf(table.Snapshot, rule)
		if err != nil {
			return access.ErrOvertaken
		}
		expired, err = maintain.Job{Table: table.Snapshot, Engine: run.service.Engine, Commit: table.CommitRows}.Expire(ctx, expiry)
		return err
	}, metastore.Modify, metastore.Select)
	if errors.Is(err, access.ErrUnauthenticated) {
		err = access.ErrDenied.New("the principal that set DELETE ROWS has been dropped; set the rule again")
	} else if errors.Is(err, access.ErrDenied) && !access.LeadsOutside(err) {
		err = access.ErrDenied.New("%s set DELETE ROWS, and may no longer delete the table's rows; grant that again, or set the rule as another principal", rule.SetBy)
	}
	if expired.Rows == 0 {
		return effect{}, err
	}
	return effect{
		words: fmt.Sprintf("deleted %d rows", expired.Rows), metrics: expired.Metrics(),
		input:  predict.Tally{Files: expired.Removed + expired.Vectors, Bytes: expired.RemovedBytes},
		output: predict.Tally{Files: expired.Added, Bytes: expired.AddedBytes},
	}, err
}
