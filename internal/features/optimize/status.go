package optimize

import (
	"context"
	"iter"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/features/optimize/predict"
	"tarn/internal/formats/delta"
	"tarn/internal/ground/metastore"
)

// Status is how predictive optimization stands for one table.
type Status struct {
	Setting Setting
	// RowDeletion is nil unless a rule is in force.
	RowDeletion *predict.Expiry
	// Obstacle is why nothing is planned, if the table was not even weighed.
	Obstacle string
	Plan     predict.Plan
	// History is the last operations, newest first.
	History []metastore.Operation
	// Withheld is true if a policy keeps Plan and History from the caller.
	Withheld bool
}

// TableStatus returns a table's setting, plan and history. It changes nothing in the table.
func (s *Service) TableStatus(ctx context.Context, ref access.Ref) (u Status, err error) {
	const shown = 100

	entry, err := access.ReadAudited(ctx, s.Caller, ref.Action("getTableUpkeep"), func(tx *access.Tx) (metastore.Table, error) {
		entry, err := tx.RegisteredTable(ref)
		if u.Withheld = err != nil || !seesOperations(tx, entry); !u.Withheld {
			u.History, err = tx.Unchecked.RecentOperations(entry.ID, shown)
		}
		return entry, err
	})
	if err != nil {
		return Status{}, err
	}
	if err := s.gatherUses(ctx); err != nil {
		return Status{}, err
	}
	c, err := s.candidate(ctx, entry.ID)
	if err != nil {
		return Status{}, err
	}
	u.Setting, u.Obstacle = settingOf(c.state, entry.FullName()), c.obstacle
	if c.obstacle != "" && (entry.Type != metastore.Managed || c.state.RowDeletion.ID == "") {
		return u, nil
	}
	if c.WatchedSince == 0 {
		// No upgrade is near, so the whole history can wait.
		var table *delta.Snapshot
		c.WatchedSince = c.Now
		if table, err = s.newest(ctx, c); err == nil {
			err = c.survey(ctx, table)
		}
	} else {
		_, err = s.catchUp(ctx, c)
	}
	if err != nil {
		u.Obstacle = "the table's log cannot be surveyed: " + classOf(err)
		return u, ctx.Err()
	}
	if expiry := c.Survey.Expiry; expiry.RuleID != "" && expiry.Obstacle == "" {
		// The first expiry would give away a value of the column.
		u.RowDeletion = &predict.Expiry{Days: expiry.Days, Column: expiry.Column}
	}
	if c.obstacle == "" && !u.Withheld {
		u.Plan = c.Plan()
	}
	return u, nil
}

// TableOperation is something that predictive optimization did, and its table.
type TableOperation struct {
	Table metastore.TableName
	metastore.Operation
}

// seesOperations keeps a protected table's history, which counts its rows, from those
// whom the policy binds.
func seesOperations(tx *access.Tx, table metastore.Table) bool {
	return tx.Sees(table.Object()) && (!table.Policy.Protects() || tx.HoldsManage(table.Object()))
}

// Operations reads the history of predictive optimization, for the tables that the caller sees.
func (s *Service) Operations(ctx context.Context) iter.Seq2[TableOperation, error] {
	s.Caller.Audit(audit.On("readTable", "full_name_arg", access.OperationsTable), nil)
	return func(yield func(TableOperation, error) bool) {
		var last metastore.Operation
		for more := true; more; {
			var page []metastore.Operation
			seen, err := access.Read(ctx, s.Caller, func(tx *access.Tx) (seen []TableOperation, err error) {
				page, err = tx.Unchecked.Operations(last, pageSize)
				for _, operation := range page {
					table, err := tx.Unchecked.TableByID(operation.TableID)
					tx.FailIf(err)
					if seesOperations(tx, table) && (table.State == metastore.Active || tx.HoldsManage(table.Object())) {
						seen = append(seen, TableOperation{table.FullName(), operation})
					}
				}
				return seen, err
			})
			if err != nil {
				yield(TableOperation{}, err)
				return
			}
			for _, operation := range seen {
				if !yield(operation, nil) {
					return
				}
			}
			if more = len(page) == pageSize; more {
				last = page[len(page)-1]
			}
		}
	}
}
