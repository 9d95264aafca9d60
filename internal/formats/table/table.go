// Package table is the seam between the engine and the table formats. It describes one version
// of a table in terms that every format has. Delta and plain files implement it.
package table

import (
	"context"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/types"
)

// Snapshot is one version of a table.
type Snapshot interface {
	Describe() Definition
	// DataFiles returns the files that may hold rows which a selection wants, in the order in
	// which they were written, and the total of the others.
	DataFiles(context.Context, Selection) (files []File, skipped Total, err error)
}

// Total counts some data files.
type Total struct {
	Files int
	Bytes int64
}

// Add counts a file of some size.
func (t *Total) Add(size int64) {
	t.Files++
	t.Bytes += size
}

// TotalOf counts files.
func TotalOf(files []File) (total Total) {
	for _, file := range files {
		total.Add(file.Size)
	}
	return total
}

// Selection says which files a scan needs, and what it must know of them.
type Selection struct {
	Predicate Predicate
	// CountRows asks for File.LiveRows, which a format may otherwise leave out to save time.
	CountRows bool
}

// Definition is what it takes to turn a table's files into rows.
type Definition struct {
	// ID tells the table from an earlier one at the same location, if its format can.
	ID string
	// Root is the table's directory. Its files are read through Store, wherever they are.
	Root  storage.Location
	Store storage.Store

	Schema           types.Type
	PartitionColumns []string
	Mapping          MappingMode
	// RowIDColumn and RowVersionColumn are the hidden columns in which rewritten rows keep
	// their ids and commit versions. They are empty unless the table tracks rows.
	RowIDColumn, RowVersionColumn string
}

// IsPartition reports whether a column of the table is a partition column.
func (d Definition) IsPartition(column types.Field) bool {
	return slices.ContainsFunc(d.PartitionColumns, func(name string) bool { return strings.EqualFold(name, column.Name) })
}

// File is a data file of a snapshot.
type File struct {
	Location storage.Location
	Size     int64
	// ModificationTime is in milliseconds since 1970.
	ModificationTime int64
	// PartitionValues are by physical column name. PartitionValue reads them.
	PartitionValues map[string]*string
	// Tags are what the file's writer has noted of it.
	Tags map[string]string
	// Number is for the caller of a scan, which can give it with each of the file's rows.
	Number int

	// LiveRows counts the rows that are not deleted. It is nil if that takes reading the file.
	LiveRows *int64
	// Deleted returns the positions of the deleted rows. It is nil if there are none.
	Deleted func(context.Context) (*roaring64.Bitmap, error)

	// BaseRowID is the id of the first row, and RowVersion the version that committed them all.
	// They hold for the rows that have no value in the hidden columns.
	BaseRowID, RowVersion *int64
}

// MappingMode says how a table's columns are found in its data files.
type MappingMode string

// The column mapping modes.
const (
	NoMapping MappingMode = "none"
	MapByName MappingMode = "name"
	MapByID   MappingMode = "id"
)

// PhysicalName returns what data files, statistics and partition values call f.
func (m MappingMode) PhysicalName(f types.Field) string {
	if m == NoMapping {
		return f.Name
	}
	if name := f.Metadata.Text(types.PhysicalNameKey); name != "" {
		return name
	}
	return f.Name
}

// Predicate is the part of a filter that can rule out whole files. Every row
// that passes the filter satisfies it. The zero value rules out nothing.
type Predicate struct {
	Op Operator
	// Operands are those of And and Or.
	Operands []Predicate
	// Column is the path of logical names to a primitive field, spelled as in the
	// schema.
	Column []string
	// Values holds one value for a comparison and any number for In. None is null.
	// By the column's type they are bool, int64 (all integers), float64, *big.Rat
	// (decimals), string, or time.Time in UTC (dates and both timestamps).
	Values []any
}

// Operator is the test that a Predicate makes.
type Operator int

// The operators.
const (
	Always Operator = iota
	And
	Or
	Equal
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	In
	IsNull
	IsNotNull
)
