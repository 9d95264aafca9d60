// Package skipping tells from a file's partition values and statistics which of
// its rows can satisfy a predicate. In doubt, it concludes nothing.
package skipping

import (
	"cmp"
	"context"
	"slices"

	"tarn/internal/formats/delta"
	"tarn/internal/formats/table"
)

// Filter tests the files of one table against one predicate. It is safe for
// concurrent use.
type Filter struct{ rows table.Filter }

// New returns the filter for a predicate on a table's columns.
func New(definition table.Definition, p table.Predicate) Filter {
	return Filter{table.NewFilter(definition, p)}
}

// NeedsStatistics reports whether the filter looks at more than partition values.
func (f Filter) NeedsStatistics() bool { return len(f.rows.DataColumns()) > 0 }

// MayMatch reports whether the predicate can be true for any row of the file.
func (f Filter) MayMatch(add delta.Add) bool { return f.rows.MayMatch((&file{Add: add}).bounds) }

// AlwaysFalse reports whether the predicate is false, and not just null, for every row of the file.
func (f Filter) AlwaysFalse(add delta.Add) bool { return f.rows.AlwaysFalse((&file{Add: add}).bounds) }

type skipper struct{ *delta.Snapshot }

// Over returns a version of a Delta table for the engine to scan.
func Over(snapshot *delta.Snapshot) table.Snapshot { return skipper{snapshot} }

// DataFiles implements table.Snapshot.
func (s skipper) DataFiles(ctx context.Context, selection table.Selection) (files []table.File, skipped table.Total, err error) {
	filter := New(s.Describe(), selection.Predicate)
	want := delta.WholeFiles
	if !selection.CountRows && !filter.NeedsStatistics() {
		want &^= delta.Statistics
	}
	var size delta.ListSize
	for add, err := range s.Files(ctx, want) {
		if err != nil {
			return nil, skipped, err
		}
		if !filter.MayMatch(add) {
			skipped.Add(add.Size)
			continue
		}
		file, err := s.Log.DataFile(delta.ScanFile{Add: add})
		if err != nil {
			return nil, skipped, err
		}
		add.Stats = "" // The file does not keep them.
		if err := size.Grow(add); err != nil {
			return nil, skipped, err
		}
		files = append(files, file)
	}
	// The log gives the newest first.
	slices.SortStableFunc(files, func(a, b table.File) int { return cmp.Compare(a.ModificationTime, b.ModificationTime) })
	return files, skipped, nil
}
