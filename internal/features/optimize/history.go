package optimize

import (
	"context"
	"iter"

	"tarn/internal/core/access"
	"tarn/internal/core/audit"
	"tarn/internal/ground/metastore"
)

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
