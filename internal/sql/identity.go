package sql

import (
	"fmt"
	"slices"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/engine/write"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/types"
	"tarn/internal/sql/syntax"
)

var (
	errIdentityGiven   = fault.Class{Name: "DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED", State: "42808"}
	errIdentityUpdated = fault.Class{Name: "DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED", State: "42808"}
	errIdentityColumn  = fault.Class{Name: "DELTA_IDENTITY_COLUMNS_UNSUPPORTED_DATA_TYPE", State: "428H2"}
	errIdentityStep    = fault.Class{Name: "DELTA_IDENTITY_COLUMNS_ILLEGAL_STEP", State: "42611"}
)

// declareIdentity makes a column of a new table an identity column.
func declareIdentity(field *types.Field, identity syntax.Identity) error {
	switch {
	case field.Type.Kind != types.Long:
		return errIdentityColumn.New("the identity column %s is of the type %s; make it a BIGINT", field.Name, field.Type)
	case identity.Step == 0:
		return errIdentityStep.New("the identity column %s would never advance; give INCREMENT BY another number than 0", field.Name)
	}
	evolve.Annotate(field, delta.IdentityStartKey, identity.Start)
	evolve.Annotate(field, delta.IdentityStepKey, identity.Step)
	evolve.Annotate(field, delta.IdentityExplicitKey, !identity.Always)
	return nil
}

func (e *rowEdit) isIdentity(column int) bool {
	_, found := e.table.IdentityOf(e.fields()[column])
	return found
}

func identityGivenText(f types.Field) string {
	return fmt.Sprintf("%s is GENERATED ALWAYS AS IDENTITY, and takes no value; leave it out of the list of columns, or give DEFAULT", f.Name)
}

// checkIdentities refuses a row that sets an identity column where it may not.
func (e *rowEdit) checkIdentities(row newRow, action write.Action) error {
	for i, f := range e.fields() {
		switch identity, found := e.table.IdentityOf(f); {
		case !found:
		case action == write.Update && row.assigned[i]:
			return errIdentityUpdated.New("the identity column %s cannot be updated; leave it out of SET, listing the other columns in place of a *", f.Name)
		case action == write.Insert && row.given[i] && !identity.TakesValues:
			return errIdentityGiven.New("%s", identityGivenText(f))
		}
	}
	return nil
}

// identities returns how to fill the identity columns that any of some rows to insert lacks.
// Rows are numbered apart for each value of the window's partition, which may be empty.
func (e *rowEdit) identities(window string, rows ...newRow) generators {
	filling := generators{}
	for i, f := range e.fields() {
		identity, found := e.table.IdentityOf(f)
		if !found || !slices.ContainsFunc(rows, func(row newRow) bool { return !row.given[i] }) {
			continue
		}
		// VALUES and ingested rows may give the column in some rows only.
		given := rowColumn(i)
		if !identity.TakesValues {
			given = ducksql.Raise(errIdentityGiven, ducksql.String(identityGivenText(f)))
		}
		filling[i] = fmt.Sprintf("CASE WHEN %s IS NULL THEN %s ELSE %s END", rowColumn(i), e.NextIdentity(i, "row_number() OVER ("+window+")"), given)
	}
	return filling
}
