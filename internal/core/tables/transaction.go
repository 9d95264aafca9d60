package tables

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"tarn/internal/formats/delta"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// Failures of transactions.
var (
	ErrNotInTransaction   = fault.Class{Name: "TRANSACTION_NOT_SUPPORTED", State: "0A000"}
	ErrTransactionExpired = fault.Class{Name: "TRANSACTION_EXPIRED", State: "25000"}
	errMoved              = fault.ErrConflict.Sub("TABLE_MOVED")
)

const (
	maxTransactionTables = 100
	maxAtomicAttempts    = 50
	// leastTransactionTime is under the hour for which a vacuum spares any new file.
	leastTransactionTime = 50 * time.Minute
)

// Transaction is what several statements have read and drafted. It holds no lock and
// nothing on a server: one that is dropped is rolled back, and VACUUM removes its files.
// JSON can carry it, but it is believed, so a client must get it only sealed.
type Transaction struct {
	ID      string
	Began   time.Time
	Instant *metastore.Instant
	Tables  []*TransactionTable

	lock sync.Mutex
}

// TransactionTable is a table that a transaction has opened.
type TransactionTable struct {
	// ID is empty for a path that is not registered.
	ID, Location string
	Draft        delta.Draft
}

// checkUnmoved refuses a table that has been converted, as its versions are then another log's.
func (t *TransactionTable) checkUnmoved(entry metastore.Table) error {
	if entry.Location.String() == t.Location {
		return nil
	}
	return errMoved.New("%s has been converted or rolled back since this transaction opened it; run the transaction again", entry.FullName())
}

// NewTransaction starts a transaction. It sees tables as they are when it first opens one.
func NewTransaction(now time.Time) *Transaction {
	return &Transaction{ID: uuid.NewString(), Began: now}
}

// In returns a service that reads and writes tables as part of a transaction.
func (s *Service) In(transaction *Transaction) *Service {
	within := *s
	within.transaction = transaction
	return &within
}

// InTransaction reports whether a write is only a draft, which nobody else may see yet.
func (s *Service) InTransaction() bool { return s.transaction != nil }

// use is what a table is opened for.
type use struct{ reads, writes bool }

func useOf(privileges []metastore.Privilege) use {
	return use{reads: slices.Contains(privileges, metastore.Select), writes: slices.Contains(privileges, metastore.Modify)}
}

func (t *Transaction) find(entry metastore.Table) *TransactionTable {
	for _, table := range t.Tables {
		if table.ID == entry.ID && (entry.ID != "" || table.Location == entry.Location.String()) {
			return table
		}
	}
	return nil
}

func (t *Transaction) open(ctx context.Context, s *Service, entry metastore.Table, use use) (*delta.Snapshot, error) {
	t.lock.Lock()
	defer t.lock.Unlock()
	if entry.Policy.Protects() && (use.reads || use.writes) {
		return nil, ErrNotInTransaction.Sub("ACCESS_DELTA_TABLE_WITH_RLS_CM").New("%s has a row filter or masks, so a transaction cannot use it; run the statement outside one", entry.FullName())
	}
	table, err := t.join(ctx, s, entry)
	if err != nil {
		return nil, err
	}
	table.Draft.Read = table.Draft.Read || use.reads
	snapshot, err := s.Log(entry).Drafting(&table.Draft).Latest(ctx)
	switch {
	case err != nil:
		return nil, err
	case !use.writes || snapshot.Protocol.Has(delta.CatalogManaged):
		return snapshot, nil
	case entry.ID == "":
		return nil, ErrNotInTransaction.Sub("PATH_BASED_ACCESS").New("a transaction can write only catalog-managed tables, and %s is a path; write it outside one", entry.Location)
	}
	return nil, ErrNotInTransaction.Sub("WRITE_NON_CATALOG_MANAGED_TABLE").New("a transaction can write only catalog-managed tables; make %s a managed table if it is not, and run ALTER TABLE %[1]s SET TBLPROPERTIES ('delta.feature.catalogManaged' = 'supported')", entry.FullName())
}

// join fixes the version of a table that t sees, when t first opens it.
func (t *Transaction) join(ctx context.Context, s *Service, entry metastore.Table) (*TransactionTable, error) {
	if table := t.find(entry); table != nil {
		return table, table.checkUnmoved(entry)
	}
	if len(t.Tables) == maxTransactionTables {
		return nil, ErrNotInTransaction.Sub("TOO_MANY_TABLES").New("a transaction can use %d tables; split it", maxTransactionTables)
	}
	base, err := s.Log(entry).Latest(ctx)
	if err == nil {
		base, err = s.atInstant(ctx, entry, base, &t.Instant)
	}
	if err != nil {
		return nil, err
	}
	table := &TransactionTable{ID: entry.ID, Location: entry.Location.String(), Draft: delta.Draft{Base: base.Version}}
	t.Tables = append(t.Tables, table)
	return table, nil
}

// noteRead records that a transaction, if t is one, reads a table which it has open for a write.
func (t *Transaction) noteRead(entry metastore.Table) {
	if t == nil {
		return
	}
	t.lock.Lock()
	defer t.lock.Unlock()
	if table := t.find(entry); table != nil {
		table.Draft.Read = true
	}
}

func (t *TransactionTable) isChanged() bool { return len(t.Draft.Staged) > 0 }
