package write

import (
	"fmt"
	"math/big"
	"slices"

	"tarn/internal/engine/query"
	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/types"
)

// NextIdentity returns an expression for a new value of an identity column. Place is one for
// the row's own among those that are inserted, from 1. The commit then records them all as used.
func (w *Writer) NextIdentity(column int, place string) string {
	identity, _ := w.table.IdentityOf(w.table.Schema.Fields[column])
	w.generated = append(w.generated, column)
	return fmt.Sprintf("CAST(CAST('%d' AS HUGEINT) + CAST('%d' AS HUGEINT) * (%s - 1) AS BIGINT)", identity.Next, identity.Step, place)
}

// markIdentities changes the table's metadata, so a rival that has generated the same values conflicts.
func (w *Writer) markIdentities() (err error) {
	if len(w.generated) == 0 || w.Rows.Inserted == 0 {
		return nil
	}
	columns := slices.Clone(w.table.Schema.Fields)
	for _, i := range w.generated {
		identity, _ := w.table.IdentityOf(w.table.Schema.Fields[i])
		last := identity.After(big.NewInt(w.Rows.Inserted - 1))
		if !last.IsInt64() {
			return query.ErrOverflow.New("the identity column %s has run out of values; copy the rows to a new table", columns[i].Name)
		}
		evolve.Annotate(&columns[i], delta.IdentityMarkKey, last.Int64())
	}
	metadata := w.table.Metadata
	metadata.SchemaString, err = types.StructOf(columns...).JSON()
	w.Tx.Metadata = &metadata
	return err
}
