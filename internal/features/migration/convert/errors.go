package convert

import (
	"context"
	"errors"

	"tarn/internal/core/reclaim"
	"tarn/internal/formats/delta/replicate"
	"tarn/internal/formats/delta/verify"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// The classes of failure. Those that Databricks has keep its names.
var (
	ErrSetFailed         = fault.Class{Name: "DELTA_ALTER_TABLE_SET_MANAGED_FAILED", State: "42809"}
	ErrUnsetFailed       = fault.Class{Name: "DELTA_ALTER_TABLE_UNSET_MANAGED_FAILED", State: "42809"}
	ErrNotMigratable     = fault.Class{Name: "DELTA_ALTER_TABLE_SET_MANAGED_TABLE_NOT_MIGRATABLE", State: "55019"}
	ErrCopyMoveSyntax    = fault.Class{Name: "DELTA_ALTER_TABLE_SET_MANAGED_UNSUPPORTED_COPY_MOVE_SYNTAX", State: "42601"}
	ErrSetUniform        = fault.Class{Name: "DELTA_ALTER_TABLE_SET_MANAGED_DOES_NOT_SUPPORT_UNIFORM", State: "42809"}
	ErrUnsetUniform      = fault.Class{Name: "DELTA_ALTER_TABLE_UNSET_MANAGED_DOES_NOT_SUPPORT_UNIFORM", State: "42809"}
	ErrNoManagedLocation = fault.Class{Name: "MANAGED_LOCATION_REQUIRED", State: "55000"}
	ErrNothingToCancel   = fault.Class{Name: "CONVERSION_NOT_IN_PROGRESS", State: "55000"}
	ErrUnsafeStore       = fault.Class{Name: "STORAGE_LACKS_CONDITIONAL_WRITES", State: "0A000"}
	ErrNotFenced         = fault.Class{Name: "PATH_NOT_FENCED", State: "55000"}
	ErrCopyNotGone       = fault.Class{Name: "MANAGED_COPY_NOT_GONE", State: "55000"}
	ErrReopenRefused     = fault.Class{Name: "REOPEN_REFUSED", State: "55000"}
	ErrCleanupHeld       = reclaim.ErrHeld
)

var (
	errCancelRequested = fault.ErrCancelled.New("the conversion was cancelled; the table is where it was, and writable")
	// errFenceBroken means that a writer ignored the fence before the switch.
	errFenceBroken = errors.New("the fence did not hold")
)

func failed(direction metastore.Direction) fault.Class {
	if direction == metastore.SetManaged {
		return ErrSetFailed
	}
	return ErrUnsetFailed
}

// classify gives the failures of a copy the classes that users know.
func classify(direction metastore.Direction, err error) error {
	if files, ok := errors.AsType[*replicate.FilesError](err); ok {
		return failed(direction).Sub("FILE_VALIDATION_FAILED").New("%w; restore them, or give their rows up with FSCK REPAIR TABLE, and run the statement again", files)
	}
	if damage, ok := errors.AsType[verify.Problems](err); ok && !errors.Is(err, ErrCleanupHeld) {
		return failed(direction).Sub("FILE_VALIDATION_FAILED").New("%w, and run the statement again", damage)
	}
	if errors.Is(err, context.Canceled) && !errors.Is(err, fault.ErrCancelled) {
		return fault.ErrCancelled.New("%s was interrupted, and the table is where it was; run it again to resume, or delete its copy with `tarn conversions cancel`", direction)
	}
	if errors.Is(err, errFenceBroken) {
		return failed(direction).Sub("VERSION_MISMATCH").New("a writer keeps committing past the table's fence, or over it, so nothing was switched; stop that writer or turn on its conditional writes, and run the statement again")
	}
	return err
}
