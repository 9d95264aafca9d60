package write

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/engine/query"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/skipping"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
)

// ErrNotPartitionPredicate reports a condition on rows where one on files is needed.
var ErrNotPartitionPredicate = fault.Class{Name: "DELTA_NON_PARTITION_COLUMN_REFERENCE", State: "42P10"}

// Condition picks rows of the table.
type Condition struct {
	// SQL is a boolean expression on Columns, qualified by RowAlias.
	SQL     string
	Columns []int
	// Predicate holds where SQL is true, and Negation where it is false.
	Predicate, Negation table.Predicate
	Deterministic       bool
}

// Truncate removes every file.
func (w *Writer) Truncate(ctx context.Context) error {
	files, err := w.candidates(ctx, table.Predicate{})
	for _, file := range files {
		w.remove(file)
	}
	return err
}

func (w *Writer) remove(file delta.ScanFile) { w.removeAs(file, true) }

func (w *Writer) removeAs(file delta.ScanFile, dataChange bool) {
	w.Files.Removed++
	w.Files.RemovedBytes += file.Size
	w.Tx.Removes = append(w.Tx.Removes, file.Removal(w.table.Log.Now(), dataChange))
}

// Delete removes the rows that meet a condition. It does not read a file whose
// rows the log proves to match.
func (w *Writer) Delete(ctx context.Context, where Condition) error {
	files, err := w.candidates(ctx, where.Predicate)
	if err != nil || len(files) == 0 {
		return err
	}
	matchesWholly := skipping.New(w.table.Describe(), where.Negation).AlwaysFalse
	if w.picksPartitions(where) && slices.ContainsFunc(files, func(f delta.ScanFile) bool { return !matchesWholly(f.Add) }) {
		if files, err = w.InPartitions(ctx, files, where); err != nil {
			return err
		}
		matchesWholly = func(delta.Add) bool { return true }
	}

	var whole, mixed []delta.ScanFile
	for _, file := range files {
		if _, counted := file.LiveRows(); counted && matchesWholly(file.Add) {
			whole = append(whole, file)
		} else {
			mixed = append(mixed, file)
		}
	}
	// Change files, if there are any, have to hold every deleted row.
	if len(mixed) > 0 && w.hasFeed() {
		whole, mixed = nil, files
	}
	for _, file := range whole {
		rows, _ := file.LiveRows()
		w.Rows.Deleted += rows
		w.remove(file)
	}
	if len(mixed) == 0 {
		return nil
	}
	return w.apply(ctx, mixed, Change{
		Predicate: where.Predicate,
		Columns:   where.Columns,
		Query:     fmt.Sprintf("SELECT %s, %d AS %s FROM %s %s WHERE %s", RowKey, Delete, ActionColumn, Target, RowAlias, where.SQL),
	})
}

// picksPartitions reports whether a condition is the same for all the rows of a partition.
func (w *Writer) picksPartitions(where Condition) bool {
	return where.Deterministic && query.Read{Table: w.table.Describe(), Columns: where.Columns}.OnlyPartitions()
}

// InPartitions returns the files that meet a condition on partition columns, which it evaluates once for each.
func (w *Writer) InPartitions(ctx context.Context, files []delta.ScanFile, where Condition) ([]delta.ScanFile, error) {
	if !w.picksPartitions(where) {
		return nil, ErrNotPartitionPredicate.New("this WHERE must pick whole partitions; use only partition columns and deterministic functions, or leave it out")
	}
	read, err := w.readOf(files, query.Read{Columns: where.Columns, Positions: true})
	if err != nil {
		return nil, err
	}
	partitions, err := query.OneRowPerFile(read)
	if err != nil {
		return nil, err
	}
	matches, err := w.statement.Positions(ctx, fmt.Sprintf("FROM (%s) %s WHERE %s", partitions, RowAlias, where.SQL))
	return slices.DeleteFunc(files, func(f delta.ScanFile) bool { return matches[f.Number] == nil }), err
}
