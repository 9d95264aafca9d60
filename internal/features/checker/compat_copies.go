package checker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/features/compat"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

const refreshRepair = "run `tarn maintain`"

// checkCompatCopies looks at the table's copies in Compatibility Mode.
func (e *examination) checkCompatCopies(ctx context.Context, table *delta.Snapshot) (failure error) {
	for _, m := range e.copies {
		if m.Location != e.table.Location {
			failure = errors.Join(failure, e.checkCompatCopy(ctx, table, m))
		}
	}
	return failure
}

func (e *examination) checkCompatCopy(ctx context.Context, table *delta.Snapshot, m metastore.CompatCopy) error {
	asked := compat.IsAskedFor(m, table.Metadata)
	if m.EndedAt != 0 && asked && m.Setting != "" {
		e.report(AbandonedCopy, m.Location.Location, "is no longer kept, although the table's properties ask for it",
			fmt.Sprintf("name a new location in '%s', or run ALTER TABLE %s UNSET TBLPROPERTIES ('%s')", delta.CopyLocationProperty, e.quotedName(), delta.FormatsProperty))
	}
	if m.EndedAt != 0 && !m.Readable {
		return nil
	}
	copied, err := e.load(ctx, e.logAt(m.Location))
	if copied == nil && !errors.Is(err, errNoLog) {
		return err
	}
	wanted := asked && m.EndedAt == 0 && !e.table.Policy.Protects()
	readable := copied != nil && !copied.Protocol.Has(delta.RedirectAll)
	switch {
	case readable && !wanted:
		return e.reportUnlessRefreshing(ctx, ExposedCopy, m, "can be read, although it is switched off or the table has a mask or a row filter", refreshRepair)
	case wanted && !readable:
		return e.reportUnlessRefreshing(ctx, ClosedCopy, m, "refuses readers, or is gone", refreshRepair)
	case !readable:
		return nil
	}
	if intact, err := e.checkCompatCopyFence(ctx, copied, m); !intact {
		return err
	}
	if copied.Version < m.Version || copied.Version < table.Version && e.Copies.IsDue(m, table.State) {
		detail := fmt.Sprintf("gives its readers version %d, and the table has later commits", copied.Version)
		if err := e.reportUnlessRefreshing(ctx, StaleCopy, m, detail, refreshRepair+", and keep `tarn serve` running if other engines write to the table"); err != nil {
			return err
		}
	}
	return e.checkCopy(ctx, copied)
}

// checkCompatCopyFence reports whether each commit of a copy is Tarn's.
func (e *examination) checkCompatCopyFence(ctx context.Context, copied *delta.Snapshot, m metastore.CompatCopy) (intact bool, _ error) {
	if arrival, _ := e.arrival(); arrival.Source == m.Location {
		// The old path has been looked at for its conversion.
		return !e.hasReported(BrokenFence, m.Location), nil
	}
	listing, _ := copied.WholeListing()
	if len(listing.Commits) == 0 {
		return false, nil // Its first refresh is under way.
	}
	end, err := replicate.FollowedTo(ctx, copied.Log, listing, listing.Commits[0].Version-1)
	if err != nil || end == copied.Version {
		return err == nil, err
	}
	e.report(BrokenFence, m.Location.Location, fmt.Sprintf("version %d there is not Tarn's, so its readers get rows that the table does not have", end+1),
		fmt.Sprintf("stop that writer, and add its rows to the table; then delete the whole directory, and %s", refreshRepair))
	return false, nil
}

func (e *examination) hasReported(kind Kind, at metastore.Place) bool {
	return slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Kind == kind && f.Location == at.Location })
}

// reportUnlessRefreshing spares a copy that some process is bringing up to date right now.
func (e *examination) reportUnlessRefreshing(ctx context.Context, kind Kind, m metastore.CompatCopy, detail, repair string) error {
	_, release, err := e.Copies.Hold(ctx, e.table, 0)
	if err != nil {
		return fault.Ignore(err, compat.ErrBusy)
	}
	release()
	e.report(kind, m.Location.Location, detail, repair)
	return nil
}
