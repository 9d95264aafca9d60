package delta

import (
	"maps"
	"math/big"
	"slices"
	"strings"

	"tarn/internal/ground/types"
)

// Keys of the metadata of an identity column.
const (
	IdentityStartKey    = "delta.identity.start"
	IdentityStepKey     = "delta.identity.step"
	IdentityExplicitKey = "delta.identity.allowExplicitInsert"
	// IdentityMarkKey holds the last value that was generated.
	IdentityMarkKey = "delta.identity.highWaterMark"
)

// Identity is the sequence from which a column takes its values.
type Identity struct {
	// Next may lie beyond BIGINT.
	Next *big.Int
	Step int64
	// TakesValues is true if a statement may give values of its own.
	TakesValues bool
}

// IdentityOf returns that of a column of the table, if it has one.
func (s State) IdentityOf(column types.Field) (_ Identity, found bool) {
	start, hasStart := column.Metadata.Int(IdentityStartKey)
	step, _ := column.Metadata.Int(IdentityStepKey)
	if !hasStart || step == 0 || !s.Protocol.Has(IdentityColumns) {
		return Identity{}, false
	}
	identity := Identity{Next: big.NewInt(start), Step: step, TakesValues: string(column.Metadata[IdentityExplicitKey]) == "true"}
	// A mark need not be a value of the sequence, nor have reached its start.
	mark, marked := column.Metadata.Int(IdentityMarkKey)
	started := step > 0 && mark >= start || step < 0 && mark <= start
	if marked && started {
		steps := new(big.Int).Sub(big.NewInt(mark), identity.Next)
		identity.Next = identity.After(steps.Quo(steps, big.NewInt(step)).Add(steps, big.NewInt(1)))
	}
	return identity, true
}

// After returns the value so many steps after the next.
func (i Identity) After(steps *big.Int) *big.Int {
	distance := new(big.Int).Mul(steps, big.NewInt(i.Step))
	return distance.Add(distance, i.Next)
}

// differsOnlyInMarks reports whether the table has only generated identity values between two definitions.
func (m Metadata) differsOnlyInMarks(other Metadata) bool {
	unmarked := func(m Metadata) (Metadata, error) {
		schema, err := types.Parse(m.SchemaString)
		if err != nil {
			return m, err
		}
		for _, column := range schema.Fields {
			delete(column.Metadata, IdentityMarkKey)
		}
		m.SchemaString, err = schema.JSON()
		return m.WithProperties(nil), err
	}
	a, errA := unmarked(m)
	b, errB := unmarked(other)
	if errA != nil || errB != nil || !strings.Contains(other.SchemaString, IdentityMarkKey) {
		return false
	}
	sameColumns := a.SchemaString == b.SchemaString && slices.Equal(a.PartitionColumns, b.PartitionColumns)
	return a.ID == b.ID && sameColumns && maps.Equal(a.Configuration, b.Configuration)
}
