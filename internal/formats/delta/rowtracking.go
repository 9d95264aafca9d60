package delta

import (
	"context"
	"slices"

	"github.com/goccy/go-json"
)

const (
	// RowTrackingDomain holds the highest row id in use.
	RowTrackingDomain = "delta.rowTracking"
	// preservedTag tells readers that the rows which a commit has moved keep their ids.
	preservedTag = "delta.rowTracking.preserved"
)

// IsRowTracking reports whether d holds the highest row id in use.
func IsRowTracking(d DomainMetadata) bool { return d.Domain == RowTrackingDomain }

// rowIDs hands out fresh row ids. It is nil for a commit that needs none.
type rowIDs struct {
	HighWaterMark int64 `json:"rowIdHighWaterMark"`
}

func (s *Snapshot) loadRowIDs(ctx context.Context, tx Transaction) (*rowIDs, error) {
	// Spark suspends the feature while it drops it.
	if next := tx.applyTo(s.State); len(tx.Adds) == 0 || !next.Protocol.Has(RowTracking) || next.Metadata.Enabled(RowsSuspendedProperty) {
		return nil, nil
	}
	ids := &rowIDs{HighWaterMark: -1}
	return ids, s.Replay(ctx, TableState, func(action Action) error { return ids.observe([]Action{action}) })
}

// observe notes the ids that committed actions have used.
func (r *rowIDs) observe(actions []Action) error {
	for _, action := range actions {
		if r != nil && action.Domain != nil && IsRowTracking(*action.Domain) {
			if err := json.Unmarshal([]byte(action.Domain.Configuration), r); err != nil {
				return ErrDamagedLog.New("the domain %s is not valid (%v); restore the log from a backup", RowTrackingDomain, err)
			}
		}
	}
	return nil
}

// assign gives ids to the files of tx that have none.
func (r *rowIDs) assign(tx Transaction, version int64) (Transaction, error) {
	if r == nil {
		return tx, nil
	}
	used := *r
	if i := slices.IndexFunc(tx.Domains, IsRowTracking); i >= 0 {
		if err := used.observe([]Action{{Domain: &tx.Domains[i]}}); err != nil {
			return tx, err
		}
		tx.Domains = slices.DeleteFunc(slices.Clone(tx.Domains), IsRowTracking)
	}
	tx.Adds = slices.Clone(tx.Adds)
	for i := range tx.Adds {
		add := &tx.Adds[i]
		if add.DefaultRowCommitVersion == nil {
			add.DefaultRowCommitVersion = &version
		}
		rows, counted := add.NumRecords()
		if add.BaseRowID == nil {
			if !counted {
				return tx, ErrUnsupportedWrite.New("the table tracks rows, and %s has no row count; rewrite it with statistics", add.Path)
			}
			add.BaseRowID = new(used.HighWaterMark + 1)
		}
		used.HighWaterMark = max(used.HighWaterMark, *add.BaseRowID+rows-1)
	}
	if used == *r {
		return tx, nil
	}
	configuration, err := json.Marshal(used)
	tx.Domains = append(slices.Clone(tx.Domains), DomainMetadata{Domain: RowTrackingDomain, Configuration: string(configuration)})
	return tx, err
}
