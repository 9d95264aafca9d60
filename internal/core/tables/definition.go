package tables

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/delta/evolve"
	"tarn/internal/formats/delta/loads"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/types"
)

var (
	errSchemaMismatch    = fault.Class{Name: "DELTA_CREATE_TABLE_SCHEME_MISMATCH", State: "42KD7"}
	errPartitionMismatch = fault.Class{Name: "DELTA_CREATE_TABLE_WITH_DIFFERENT_PARTITIONING", State: "42KD7"}
	errPropertyMismatch  = fault.Class{Name: "DELTA_CREATE_TABLE_WITH_DIFFERENT_PROPERTY", State: "42KD7"}
)

// Creation returns the commit that gives a table a new definition and no rows, as an operation of its history.
func (t Table) Creation(ctx context.Context, d *evolve.Draft, operation string) (*delta.Transaction, error) {
	tx, err := d.Transaction(ctx, operation, nil)
	if err != nil {
		return nil, err
	}
	tx.Parameters = map[string]delta.Text{
		"isManaged":   delta.Text(strconv.FormatBool(t.Entry.Type == metastore.Managed)),
		"description": delta.Text(d.Comment),
		"partitionBy": delta.JSONText(append([]string{}, tx.Metadata.PartitionColumns...)),
		"properties":  delta.JSONText(tx.Metadata.Configuration),
	}
	if _, err := evolve.ReplaceFiles(ctx, t.Snapshot, tx, nil); err != nil {
		return nil, err
	}
	return tx, loads.Adopt(ctx, tx, t.Snapshot, nil)
}

// Stated is what a request to create a table says of one that turns out to exist at its location.
type Stated struct {
	// Draft is the table that the request would have created.
	Draft *evolve.Draft
	// Columns is true if the request lists them. The others are empty where it says nothing.
	Columns          bool
	PartitionColumns []string
	Clustering       *[]evolve.Path
}

// CheckMatches refuses to register a table that is not as stated.
func (t Table) CheckMatches(ctx context.Context, stated Stated) error {
	existing := t.Snapshot
	mismatch := func(class fault.Class, how string) error {
		return class.New("the Delta table at %s %s; leave that out to register the table as it is, and change it with ALTER TABLE", existing.Log.Root(), how)
	}
	if stated.Columns && !sameColumns(stated.Draft.Schema.Fields, existing.Schema.Fields) {
		return mismatch(errSchemaMismatch, fmt.Sprintf("has the columns (%s), which differ from those given", spellColumns(existing.Schema.Fields)))
	}
	partitions := existing.Metadata.PartitionColumns
	if len(stated.PartitionColumns) > 0 && !sameNames(stated.PartitionColumns, partitions) {
		return mismatch(errPartitionMismatch, fmt.Sprintf("is partitioned by (%s), and not as given", strings.Join(partitions, ", ")))
	}
	if stated.Clustering != nil {
		keys, err := evolve.Clustering(ctx, existing)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(keys, *stated.Clustering, sameNames) {
			return mismatch(errPartitionMismatch, fmt.Sprintf("is clustered by (%s), and not as given", evolve.JoinPaths(keys)))
		}
	}
	if key, differs := stated.Draft.DiffersFrom(existing); differs {
		return mismatch(errPropertyMismatch, "does not have the given "+key)
	}
	return nil
}

func sameNames[Names ~[]string](a, b Names) bool { return slices.EqualFunc(a, b, strings.EqualFold) }

// sameColumns compares in any order, as writers move partition columns to the end.
// A column may be given more loosely than the table has it, but not more strictly.
func sameColumns(given, existing []types.Field) bool {
	return len(given) == len(existing) && !slices.ContainsFunc(existing, func(has types.Field) bool {
		i := types.StructOf(given...).Index(has.Name)
		return i < 0 || !describes(given[i], has)
	})
}

func describes(given, has types.Field) bool {
	if !strings.EqualFold(given.Type.String(), has.Type.String()) || !given.Nullable && has.Nullable {
		return false
	}
	return !slices.ContainsFunc([]string{evolve.GeneratedKey, evolve.DefaultKey, delta.IdentityStartKey}, func(rule string) bool {
		return given.Metadata[rule] != nil && has.Metadata[rule] == nil
	})
}

func spellColumns(columns []types.Field) string {
	spelled := make([]string, len(columns))
	for i, column := range columns {
		spelled[i] = column.Name + " " + column.Type.String()
		if !column.Nullable {
			spelled[i] += " NOT NULL"
		}
	}
	return strings.Join(spelled, ", ")
}

func lacksKeys(metadata delta.Metadata) bool { return len(evolve.Keys(metadata.Configuration)) == 0 }
