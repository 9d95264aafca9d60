package sql

import (
	"context"

	"tarn/internal/formats/delta/vacuum"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/storage"
	"tarn/internal/sql/syntax"
)

// vacuum returns the table's location or, in a dry run, the files that would go.
func (x *execution) vacuum(ctx context.Context, s *syntax.Vacuum) (Result, error) {
	type row struct {
		Path string `column:"path"`
	}
	ref, err := x.ref(s.Table)
	if err != nil {
		return Result{}, err
	}
	table, files, err := x.caller.Optimize.Vacuum(ctx, ref, vacuum.Options{Retention: s.Retain, Lite: s.Lite}, s.DryRun)
	if !s.DryRun {
		return Tabulate([]row{{table.Location.String()}}), err
	}
	return Tabulate(slice.Map(files, func(file storage.Object) row { return row{file.Location.String()} })), err
}
