package migration

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/core/catalog"
	"tarn/internal/ground/metastore"
)

// ConversionRecord is a handover and its table.
type ConversionRecord struct {
	Table metastore.Table
	metastore.Handover
	// Withheld is true if its progress and note are kept from the caller.
	Withheld bool
}

// Conversions lists all conversions and rollbacks, oldest first. It first recovers
// those whose process has died, where it can reach their stores.
func (s *Service) Conversions(ctx context.Context) ([]ConversionRecord, error) {
	// If this fails, the listing shows how far the handover got.
	_ = s.SettleAbandoned(ctx)
	records, err := s.ListHandovers(ctx, (*metastore.Tx).AllHandovers)
	s.Caller.Audit(audit.On("listConversions"), err)
	return records, err
}

// ListHandovers returns those of a listing whose tables the caller sees.
func (s *Service) ListHandovers(ctx context.Context, list func(*metastore.Tx) ([]metastore.Handover, error)) ([]ConversionRecord, error) {
	return access.Read(ctx, s.Caller, func(tx *access.Tx) ([]ConversionRecord, error) {
		handovers, err := list(tx.Unchecked)
		records := make([]ConversionRecord, len(handovers))
		for i := 0; i < len(handovers) && err == nil; i++ {
			records[i].Handover = handovers[i]
			records[i].Table, err = tx.Unchecked.TableByID(handovers[i].TableID)
			records[i].Withheld = withhold(tx, &records[i].Handover, records[i].Table)
		}
		return slices.DeleteFunc(records, func(record ConversionRecord) bool { return !tx.Sees(record.Table.Object()) }), err
	})
}

// SettleAbandoned sees through, or undoes, the conversions whose process has died.
func (s *Service) SettleAbandoned(ctx context.Context) error {
	return s.settle(ctx, (*metastore.Tx).UnderwayHandovers, false)
}

// FinishSwitches closes the old locations of tables before a listing gives out their new
// ones. If a store cannot be reached, the listing goes ahead.
func (s *Service) FinishSwitches(ctx context.Context) {
	_ = s.settle(ctx, (*metastore.Tx).SwitchedHandovers, true)
}

// settle leaves a table on a disk that this machine lacks to the machine that has it.
func (s *Service) settle(ctx context.Context, list func(*metastore.Tx) ([]metastore.Handover, error), wait bool) error {
	records, err := s.ListHandovers(ctx, list)
	failures := []error{err}
	for _, record := range records {
		if s.Home.Meta.CheckDisk() == nil || !record.Source.IsLocal() && !record.Target.IsLocal() {
			failures = append(failures, s.Converter.SettleFor(ctx, s.Caller, record.Table, wait))
		}
	}
	return errors.Join(failures...)
}

// RecentConversion is a conversion or rollback, and what can still be done about it.
type RecentConversion struct {
	metastore.HandoverHeld
	Table metastore.Table
	// Manages is true if the caller may cancel it, or roll it back.
	Manages bool
	// Withheld is as in ConversionRecord, and goes for what it holds too.
	Withheld bool
}

// withhold blanks a handover's progress and note, which tell of its table's contents,
// unless the caller manages the table or may read all of it.
func withhold(tx *access.Tx, h *metastore.Handover, table metastore.Table) (withheld bool) {
	if tx.Allows(table.Object(), metastore.Manage) || !table.Policy.Protects() && tx.Allows(table.Object(), metastore.Select) {
		return false
	}
	h.Progress, h.Note = metastore.Progress{}, ""
	return true
}

func recentConversion(tx *access.Tx, h metastore.HandoverHeld) RecentConversion {
	table, err := tx.Unchecked.TableByID(h.TableID)
	tx.FailIf(err)
	recent := RecentConversion{HandoverHeld: h, Table: table, Manages: table.State == metastore.Active && tx.Allows(table.Object(), metastore.Manage)}
	if recent.Withheld = withhold(tx, &recent.Handover, table); recent.Withheld {
		recent.Held = 0
	}
	return recent
}

// SearchConversions finds up to limit conversions and rollbacks, by a text as in
// catalog.Service.Search: those under way, and then the newest.
func (s *Service) SearchConversions(ctx context.Context, text string, limit int) ([]RecentConversion, error) {
	return access.Read(ctx, s.Caller, func(tx *access.Tx) ([]RecentConversion, error) {
		schemas, name := catalog.NarrowSearch(tx, text)
		handovers := access.Gather(tx, schemas, func(scope metastore.Scope) ([]metastore.HandoverHeld, error) {
			return tx.Unchecked.RecentHandovers(scope, name, limit)
		})
		ended := map[bool]int{false: 1}
		slices.SortFunc(handovers, func(a, b metastore.HandoverHeld) int {
			return cmp.Or(ended[a.State.Underway()]-ended[b.State.Underway()], cmp.Compare(b.StartedAt, a.StartedAt), cmp.Compare(a.ID, b.ID))
		})
		found := make([]RecentConversion, min(limit, len(handovers)))
		for i := range found {
			found[i] = recentConversion(tx, handovers[i])
		}
		return found, nil
	})
}

// Releases says what conversions of the tables that the caller may read still hold
// twice, by the day from which cleanup may delete it.
func (s *Service) Releases(ctx context.Context) ([]metastore.Release, error) {
	return access.Read(ctx, s.Caller, func(tx *access.Tx) (days []metastore.Release, _ error) {
		schemas, err := tx.Unchecked.AllSchemas()
		parts := access.Gather(tx, schemas, tx.Unchecked.Releases)
		slices.SortFunc(parts, func(a, b metastore.Release) int { return cmp.Compare(a.Day, b.Day) })
		for _, part := range parts {
			if len(days) == 0 || days[len(days)-1].Day != part.Day {
				days = append(days, metastore.Release{Day: part.Day})
			}
			days[len(days)-1].Tables += part.Tables
			days[len(days)-1].Bytes += part.Bytes
		}
		return days, err
	})
}
