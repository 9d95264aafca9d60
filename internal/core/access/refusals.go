package access

import (
	"errors"
	"slices"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// Failures to use a foreign catalog as an ordinary one, or the reverse.
var (
	ErrForeignReadOnly = fault.Class{Name: "FOREIGN_OBJECT_READ_ONLY", State: "42809"}
	ErrForeignTables   = fault.Class{Name: "CATALOG_HAS_FOREIGN_TABLES", State: "2BP01"}
)

// RefuseForeignNamespace keeps anything but a sync from naming objects in a foreign catalog.
func RefuseForeignNamespace(n metastore.Namespace) error {
	if !n.IsForeign() {
		return nil
	}
	return ErrForeignReadOnly.New("the %s %s follows another metastore; create or rename things there, or first run ALTER CATALOG ... DROP CONNECTION", n.Kind(), n.FullName())
}

// RefuseForeign returns ErrForeignReadOnly for a foreign table.
func RefuseForeign(entry metastore.Table) error {
	if entry.Type != metastore.Foreign {
		return nil
	}
	return ErrForeignReadOnly.New("%s is a foreign table, and read-only; change it through its own metastore, or convert it with SET EXTERNAL, or SET MANAGED and MOVE or COPY", entry.FullName())
}

// RefuseUnreadable refuses a foreign table that Tarn lists but cannot read, and says why.
func RefuseUnreadable(entry metastore.Table) error {
	if why := entry.Definition.Origin.Refusal; why != "" {
		return metastore.ErrForeignUnreadable.New("Tarn cannot read %s: %s", entry.FullName(), why)
	}
	return nil
}

// ConcealRecovery hides from a confined caller why the metastore needs recovery.
func (c *Caller) ConcealRecovery(err error) error {
	if c.confined {
		return ConcealRecovery(err)
	}
	return err
}

// ConcealRecovery tells a user that the metastore needs recovery, and leaves the reason to admins.
func ConcealRecovery(err error) error {
	if errors.Is(err, metastore.ErrNeedsRecovery) {
		return metastore.ErrNeedsRecovery.New("the server's metastore is out of date, or a copy; ask an admin to run `tarn recover` on the server's machine")
	}
	return err
}

// Failures to use an object as something that it is not.
var (
	ErrNotDelta    = fault.Class{Name: "DELTA_MISSING_DELTA_TABLE", State: "42P01"}
	ErrWrongObject = fault.Class{Name: "WRONG_COMMAND_FOR_OBJECT_TYPE", State: "42809"}
)

// RequireDelta refuses a view, or a table of any other format.
func RequireDelta(entry metastore.Table) error {
	switch {
	case entry.Type == metastore.View:
		return ErrWrongObject.New("%s is a view, and this needs a table; use the table that the view reads", entry.FullName())
	case entry.Type == metastore.Foreign && entry.Format == "":
		return RefuseUnreadable(entry)
	case entry.Format != metastore.Delta:
		return ErrNotDelta.New("%s is a %s table, and this needs a Delta table; copy it into one with CREATE TABLE ... AS SELECT", entry.FullName(), entry.Format)
	}
	return nil
}

// RequireOwnDelta refuses all but a Delta table of this catalog.
func RequireOwnDelta(table metastore.Table) error {
	if err := RequireDelta(table); err != nil || table.Type == metastore.Managed || table.Type == metastore.External {
		return err
	}
	return ErrWrongObject.New("%s belongs to another catalog, and this needs a managed or external table; convert it with SET MANAGED, or copy it", table.FullName())
}

// ErrProtected reports a use of a table that its masks and row filter cannot be applied to.
var ErrProtected = ErrDenied.Sub("ROW_COLUMN_ACCESS_POLICY")

// Exemption is why a caller may open a table that has masks or a row filter. An operation
// sets one for its own call, and no interface may.
type Exemption int

const (
	// AppliesPolicy is for an operation that applies the policy, or looks at no row.
	AppliesPolicy Exemption = iota + 1
	// ManagesPolicy is for a caller that could drop the policy anyway.
	ManagesPolicy
	// InspectsLog is for an operation that shows files or history. It takes MANAGE, and refuses others with ErrProtected.
	InspectsLog
)

// RequireExempt decides on opening a table with privileges that show its rows.
func (tx *Tx) RequireExempt(entry metastore.Table, privileges []metastore.Privilege, why Exemption) error {
	switch {
	case !entry.Policy.Protects() || !slices.Contains(privileges, metastore.Select) || why == AppliesPolicy:
		return nil
	case why == ManagesPolicy:
		return tx.Require(entry.Object(), metastore.Manage)
	case why == InspectsLog && tx.Allows(entry.Object(), metastore.Manage):
		return nil
	case why == InspectsLog:
		return ErrProtected.New("%s has a column mask or row filter, so its files and history are only for those with MANAGE on it; ask its owner", entry.FullName())
	}
	return RefuseProtected(entry, "this operation")
}

// RefuseProtected returns ErrProtected for a table with a mask or a row filter.
func RefuseProtected(entry metastore.Table, what string) error {
	if !entry.Policy.Protects() {
		return nil
	}
	return ErrProtected.New("%s has a column mask or row filter, which %s cannot apply; use SELECT, INSERT INTO, UPDATE or DELETE on its current version, by name", entry.FullName(), what)
}
