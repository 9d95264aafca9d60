// Package verify finds damage in a Delta table: in its log, in its live files, and
// between two copies of it. It only reads.
//
// Each check returns what it found as Problems. An error means that the check could
// not be made, and says nothing about the table.
package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/ground/parallel"
	"tarn/internal/ground/storage"
)

// Kind is a kind of damage.
type Kind string

// The kinds of damage.
const (
	// UnreadableLog is a commit or checkpoint that cannot be decoded.
	UnreadableLog Kind = "UNREADABLE_LOG_FILE"
	// WrongCheckpoint is a checkpoint or log compaction that contradicts the commits before it.
	WrongCheckpoint Kind = "WRONG_CHECKPOINT"
	// ShortLog is a log that holds less than its checkpoint hint or a checksum file counts.
	ShortLog Kind = "SHORT_LOG"
	// MissingFile and WrongSize are about a file that the table needs.
	MissingFile Kind = "MISSING_FILE"
	WrongSize   Kind = "WRONG_FILE_SIZE"
	// WrongRowCount is a data file with more or fewer rows than the log's statistics say.
	WrongRowCount Kind = "WRONG_ROW_COUNT"
	// DamagedFile is a file that cannot be decoded. If it has a twin in another copy, that one can.
	DamagedFile Kind = "DAMAGED_FILE"
	// DifferentCopies is a file that differs from its twin, with no proof of which is sound.
	DifferentCopies Kind = "DIFFERENT_COPIES"
)

// Problem is one piece of damage.
type Problem struct {
	Kind Kind
	At   storage.Location
	// Twin is the same file in another copy of the table, if the problem was found by comparing them.
	Twin storage.Location
	// Detail says what is wrong, in words that follow the file's name.
	Detail string
}

func (p Problem) String() string { return p.At.String() + " " + p.Detail }

// Repair says what a user can do about the problem.
func (p Problem) Repair() string {
	switch {
	case p.Kind == DifferentCopies:
		return "find out which of the two is sound, and copy it over the other"
	case !p.Twin.IsZero():
		return fmt.Sprintf("copy %s to %s", p.Twin, p.At)
	case p.Kind == WrongRowCount:
		return "restore the file from a backup or, if it is the right one, rewrite the table with INSERT OVERWRITE from itself"
	case p.Kind == WrongSize:
		return "restore the file from a backup or, if it is sound, correct the log with FSCK REPAIR TABLE"
	case p.Kind == MissingFile, p.Kind == DamagedFile:
		return "restore the file from a backup, RESTORE a version without it, or see that it is gone and run FSCK REPAIR TABLE to give its rows up"
	case p.Kind == ShortLog:
		return "restore the log from a backup, or delete the file with the count if the table has all its rows"
	}
	return "restore the damaged file from a backup; a checkpoint can be deleted instead, if the commits before it remain"
}

// Problems is what a check found.
type Problems []Problem

const maxNamed = 3

// Error names the first few problems, and the repair for the first.
func (ps Problems) Error() string {
	var named []string
	for _, p := range ps[:min(len(ps), maxNamed)] {
		named = append(named, p.String())
	}
	if more := len(ps) - maxNamed; more > 0 {
		named = append(named, fmt.Sprintf("and %d more, which `tarn check` lists", more))
	}
	return strings.Join(named, ", ") + "; " + ps[0].Repair()
}

// Err returns the problems as an error, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

// Sorted sorts the problems by their files, in place.
func (ps Problems) Sorted() Problems {
	slices.SortFunc(ps, func(a, b Problem) int { return strings.Compare(a.At.Key, b.At.Key) })
	return ps
}

const parallelChecks = 32

// checkEach runs a check on several items at once, and collects what it finds.
func checkEach[T any](ctx context.Context, items []T, check func(context.Context, T) (Problems, error)) (Problems, error) {
	found, err := parallel.Map(ctx, parallelChecks, items, check)
	if err != nil {
		return nil, err
	}
	return slices.Concat(found...).Sorted(), nil
}
