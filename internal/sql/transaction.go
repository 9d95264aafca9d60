package sql

import (
	"context"
	"slices"

	"tarn/internal/core/tables"
	"tarn/internal/engine/result"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/lake"
	"tarn/internal/sql/syntax"
)

// Failures to start, go on with or end a transaction.
var (
	ErrTransactionOpen    = fault.Class{Name: "TRANSACTION_NOT_ENDED", State: "25001"}
	errNoTransaction      = fault.Class{Name: "NO_ACTIVE_TRANSACTION", State: "25000"}
	errTransactionAborted = fault.Class{Name: "TRANSACTION_ABORTED", State: "25P02"}
	errBlockResult        = fault.Class{Name: "ATOMIC_BLOCK_RESULT_TOO_LARGE", State: "54000"}
)

// These bound a block's result, which is held until the block has ended. Its bytes are those of its text.
const maxBlockRows, maxBlockBytes = 100_000, 128 << 20

// Transaction is that of a session, from BEGIN TRANSACTION to COMMIT or ROLLBACK.
type Transaction struct {
	// Work is nil once a statement has failed.
	Work *tables.Transaction
}

// InTransaction reports whether the session awaits a COMMIT or ROLLBACK.
func (s *Session) InTransaction() bool { return s.transaction != nil }

// Abort leaves the session in a transaction that can only be rolled back.
func (s *Session) Abort() { s.transaction = &Transaction{} }

func (s *Session) abortIfOpen() {
	if s.InTransaction() {
		s.Abort()
	}
}

// enter returns the transaction that a statement is part of, if any, and if the session may run it now.
func (s *Session) enter(statement syntax.Statement) (*tables.Transaction, error) {
	switch statement.(type) {
	case *syntax.Commit, *syntax.Rollback:
		return nil, nil
	}
	if !s.InTransaction() {
		return nil, nil
	}
	if s.transaction.Work == nil {
		return nil, errTransactionAborted.New("an earlier statement of this transaction failed; end it with ROLLBACK")
	}
	return s.transaction.Work, checkTransactional(statement)
}

func checkTransactional(statement syntax.Statement) error {
	switch s := statement.(type) {
	case *syntax.Query, *syntax.Insert, *syntax.Update, *syntax.Delete, *syntax.Merge, *syntax.Use, *syntax.Describe, *syntax.Explain:
		return nil
	case *syntax.Atomic:
		for _, inner := range s.Statements {
			if err := checkTransactional(inner); err != nil {
				return err
			}
		}
		return nil
	case *syntax.Begin:
		return tables.ErrNotInTransaction.Sub("NESTED_TRANSACTION").New("a transaction cannot start within another; end that one first (%s)", s.Position().Where())
	}
	return tables.ErrNotInTransaction.Sub("COMMAND").New("a transaction can hold only SELECT, INSERT, UPDATE, DELETE, MERGE, DESCRIBE TABLE and USE; run this statement outside it (%s)", statement.Position().Where())
}

// refuseInTransaction refuses a way to read that has no meaning beside uncommitted rows.
func refuseInTransaction(caller *lake.Caller, class, what string) error {
	if !caller.Tables.InTransaction() {
		return nil
	}
	return tables.ErrNotInTransaction.Sub(class).New("a transaction cannot use %s; run the statement outside one", what)
}

func (x *execution) begin() { x.transaction = &Transaction{Work: tables.NewTransaction(x.now)} }

func (x *execution) commit(ctx context.Context) error {
	ended := x.transaction
	x.transaction = nil
	switch {
	case ended == nil:
		return errNoTransaction.New("there is no transaction to commit; start one with BEGIN TRANSACTION")
	case ended.Work == nil:
		return errTransactionAborted.New("a statement of this transaction failed, so it has been rolled back; run it again from BEGIN TRANSACTION")
	}
	return x.caller.Tables.CommitTransaction(ctx, x.within.metered, ended.Work)
}

// atomic returns the result of the block's last statement.
func (x *execution) atomic(ctx context.Context, block *syntax.Atomic) (last Result, err error) {
	if x.InTransaction() {
		return x.runBlock(ctx, x.within, block)
	}
	if err := checkTransactional(block); err != nil {
		return Result{}, err
	}
	err = x.caller.Tables.Atomically(ctx, x.within.metered, func(work *tables.Transaction) (err error) {
		// A USE in the block ends with it, so that each attempt names the same tables.
		session := *x.Session
		session.transaction = &Transaction{Work: work}
		last, err = session.runBlock(ctx, x.within, block)
		return err
	})
	return last, err
}

func (s *Session) runBlock(ctx context.Context, r run, block *syntax.Atomic) (last Result, err error) {
	for i, statement := range block.Statements {
		err := s.execute(ctx, r, statement, func(result Result) (err error) {
			last, err = drain(result, i == len(block.Statements)-1)
			return err
		})
		if err != nil {
			return Result{}, err
		}
	}
	return last, nil
}

// drain computes all the rows of a result, any of which may fail, and can keep them.
func drain(answer Result, keep bool) (Result, error) {
	var rows [][]any
	var size int
	for row, err := range answer.All() {
		if err != nil {
			return Result{}, err
		}
		if !keep {
			continue
		}
		rows = append(rows, slices.Clone(row))
		size += len(result.AppendText(nil, row, types.StructOf(answer.Columns...)))
		if len(rows) > maxBlockRows || size > maxBlockBytes {
			return Result{}, errBlockResult.New("the result of a block may have %d rows and %d MiB; add a LIMIT, or run the query after the block", maxBlockRows, maxBlockBytes>>20)
		}
	}
	return Stream(answer.Columns, func(yield func([]any, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}), nil
}
