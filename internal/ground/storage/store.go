// Package storage defines the object store that tables live in. Backends are in
// its subpackages, and storagetest holds them to this contract.
package storage

import (
	"context"
	"io"
	"iter"
	"time"

	"tarn/internal/ground/fault"
)

// Failures that every backend reports alike.
var (
	ErrNotFound    = fault.Class{Name: "PATH_NOT_FOUND", State: "42K03"}
	ErrExists      = fault.Class{Name: "PATH_ALREADY_EXISTS", State: "42K04"}
	ErrChanged     = fault.Class{Name: "PATH_CHANGED", State: "40001"}
	ErrDenied      = fault.Class{Name: "STORAGE_ACCESS_DENIED", State: "42501"}
	ErrUnreachable = fault.Class{Name: "STORAGE_UNREACHABLE", State: "08001"}
	ErrFailed      = fault.Class{Name: "STORAGE_ERROR", State: "58030"}
	// ErrOutcomeUnknown stands in for ErrDenied from a Create that may have been applied.
	ErrOutcomeUnknown = ErrFailed.Sub("OUTCOME_UNKNOWN")
)

// UnknownSize stands for an object's size where the caller does not know it.
const UnknownSize = -1

// ToEnd as a length reads the rest of an object.
const ToEnd = -1

// Object is a stored file.
type Object struct {
	Location Location
	Size     int64
	Modified time.Time
}

// ListOptions narrow a listing.
type ListOptions struct {
	// Shallow leaves out the objects in subdirectories.
	Shallow bool
	// Directories, with Shallow, yields the subdirectories in place of the objects. Only
	// their locations count, and only on disk can one be empty.
	Directories bool
	// After leaves out the objects whose key, relative to the directory, does not
	// sort after it.
	After string
}

// Store reads and writes objects. It is safe for concurrent use.
//
// A write that fails may still have been applied, or be applied later. The one
// exception is a Create that fails with ErrDenied.
// ErrNotFound always means that the object is absent: a missing bucket is
// ErrFailed.
type Store interface {
	Stat(ctx context.Context, at Location) (Object, error)

	// Open reads length bytes from offset, or fewer if the object ends first.
	Open(ctx context.Context, at Location, offset, length int64) (io.ReadCloser, error)

	// List yields the objects under dir in no particular order. A directory that
	// does not exist is empty. Symbolic links are not followed.
	List(ctx context.Context, dir Location, opts ListOptions) iter.Seq2[Object, error]

	// Create writes an object if it is absent, atomically and durably. Of rival
	// calls, one wins and the rest get ErrExists. So may a call that won and was
	// retried: read the object to tell.
	Create(ctx context.Context, at Location, content []byte) error

	// Put writes or replaces an object, atomically and durably, in bounded memory.
	// If content fails, nothing is written. The size may be UnknownSize.
	Put(ctx context.Context, at Location, content io.Reader, size int64) error

	// Replace overwrites an object that holds old, and otherwise fails with ErrChanged. So
	// may a call that succeeded and was retried. It is one step only on S3, which is the
	// store where engines overwrite each other's commits.
	Replace(ctx context.Context, at Location, old, content []byte) error

	// Copy writes or replaces an independent copy of from, whose size is a hint
	// and may be UnknownSize. Within a store, no bytes pass through this process.
	// In a cloud it is atomic, so one that is late or fails never harms what is there.
	// On disk the copy gets from.Modified or, if that is zero, the source's own time,
	// and is neither atomic nor durable until Sync.
	Copy(ctx context.Context, from Object, to Location) error

	// SetTime sets an object's modification time. Only a disk can: elsewhere it does
	// nothing.
	SetTime(ctx context.Context, at Location, modified time.Time) error

	// Sync makes copies durable.
	Sync(ctx context.Context, copies []Location) error

	// Delete removes objects. Absent ones are no error.
	Delete(ctx context.Context, objects ...Location) error

	// Prune removes dir and the directories under it where they hold no object.
	Prune(ctx context.Context, dir Location) error
}

// NotFound is a backend's ErrNotFound.
func NotFound(at Location) error { return ErrNotFound.New("%s does not exist; check the path", at) }

// Exists is a backend's ErrExists.
func Exists(at Location) error { return ErrExists.New("%s already exists", at) }

// Changed is a backend's ErrChanged.
func Changed(at Location) error {
	return ErrChanged.New("%s was overwritten while Tarn was about to replace it; try again", at)
}

// CheckDeadline is ctx.Err for a process that may just have woken up. Its timers have not
// fired yet, and after a suspended machine they are late by the length of the sleep, so
// this asks both clocks. It is the last step before a request that must not arrive late.
func CheckDeadline(ctx context.Context) error {
	deadline, limited := ctx.Deadline()
	now := time.Now()
	if limited && (now.After(deadline) || now.Round(0).After(deadline)) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}
