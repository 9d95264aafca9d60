// Package excerpt finds the parts of a Parquet file that a scan needs, and lays them out as
// smaller Parquet files. DuckDB reads only files on disk, and of these it cannot read what was
// not fetched.
package excerpt

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/schema"

	"tarn/internal/engine/query/cache"
	"tarn/internal/formats/datafile"
	"tarn/internal/formats/table"
	"tarn/internal/ground/types"
)

// Want is what a scan needs of a file.
type Want struct {
	// Columns are top-level ones of the table.
	Columns []types.Field
	Mapping table.MappingMode
	// Filter rules out rows. Others may be there too.
	Filter table.Filter
	// FirstRows, if positive, is how many rows from the file's start are enough.
	FirstRows int64
	// OnDisk is true of a file that DuckDB may open where it is, and pick from by itself.
	OnDisk bool
	// MaxBytes ends an excerpt at the next row group.
	MaxBytes int64
}

// Plan is how to read a file.
type Plan struct {
	// Excerpts are in the order of their rows. There are none if no row is wanted.
	Excerpts []Excerpt
	// InPlace is true if the file is read where it is. Its one excerpt then only counts what is
	// wanted, and OddTimes says whether any of that has to be corrected.
	InPlace, OddTimes bool
	// RowGroups are read from, and SkippedRowGroups are not.
	RowGroups, SkippedRowGroups int
}

// WholePlan reads all of a file without a look at its footer, and so takes it for one row group.
func WholePlan(file *cache.File) Plan {
	return Plan{Excerpts: []Excerpt{Whole(file)}, RowGroups: 1}
}

// NewPlan reads a file's footer, and perhaps its page indexes.
func NewPlan(ctx context.Context, file *cache.File, want Want) (plan Plan, err error) {
	defer func() {
		// arrow-go panics on a damaged page index, which DuckDB has no use for.
		if recover() != nil {
			plan, err = WholePlan(file), nil
		}
	}()
	err = datafile.WithFooter(ctx, file.Tail, func(f *datafile.Footer) (err error) {
		plan, err = footer{f}.plan(ctx, file, want)
		return err
	})
	return plan, err
}

func (f footer) plan(ctx context.Context, file *cache.File, want Want) (Plan, error) {
	switch {
	case f.NumRows == 0:
		return Plan{}, nil
	case len(f.Columns) == 0 || !f.canBeExcerpted(file.Size):
		return WholePlan(file), nil
	}
	p := planner{footer: f, file: file, want: want, columns: f.pickColumns(want.Columns, want.Mapping), filtered: f.findFiltered(want)}
	groups, err := p.pickGroups(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{RowGroups: len(groups), SkippedRowGroups: len(f.RowGroups) - len(groups)}
	sliced := p.sliceWide(groups)
	if want.OnDisk && len(groups) > 0 && len(sliced) == len(groups) && !slices.ContainsFunc(p.columns, f.NeedsMending) {
		plan.Excerpts, plan.InPlace, plan.OddTimes = []Excerpt{p.count(groups)}, true, slices.ContainsFunc(p.columns, f.HoldsOddTimes)
		return plan, nil
	}
	plan.Excerpts, err = p.excerpts(ctx, sliced)
	return plan, err
}

// count returns an excerpt that is not laid out.
func (p *planner) count(groups []group) (e Excerpt) {
	for _, g := range groups {
		e.Rows += g.wanted.len()
		e.Size += p.bytesIn(g.number)
	}
	return e
}

// planner holds what is wanted of a file, in the file's own terms.
type planner struct {
	footer
	file     *cache.File
	want     Want
	columns  []datafile.Node
	filtered map[*table.Column]filtered
}

// rowRange is the rows from start up to end.
type rowRange struct{ start, end int64 }

func (r rowRange) len() int64 { return r.end - r.start }

// group is a row group of which some rows are wanted.
type group struct {
	number int
	// rows are its positions in the file, and wanted count from its own start.
	rows, wanted rowRange
	// indexes are by leaf.
	indexes map[int]*pageIndex
}

// index is empty for a leaf that is to be read whole.
func (g group) index(leaf int) pageIndex {
	if index := g.indexes[leaf]; index != nil {
		return *index
	}
	return pageIndex{}
}

// pickGroups returns the row groups that may hold wanted rows.
func (p *planner) pickGroups(ctx context.Context) ([]group, error) {
	var groups []group
	var position, bytes int64
	for number, stored := range p.RowGroups {
		g := group{number, rowRange{position, position + stored.NumRows}, rowRange{end: stored.NumRows}, map[int]*pageIndex{}}
		if p.want.FirstRows > 0 {
			g.wanted.end = min(g.wanted.end, p.want.FirstRows-position)
		}
		inGroup := p.statistics(func(c filtered) table.Bounds { return p.groupBounds(number, c) })
		if g.wanted.len() > 0 && p.want.Filter.MayMatch(inGroup) {
			groups = append(groups, g)
			bytes += p.bytesIn(number)
		}
		position = g.rows.end
	}
	maySpare := !p.want.OnDisk && bytes >= smallestTrimmed && (len(p.filtered) > 0 || p.want.FirstRows > 0)
	if !maySpare && !slices.ContainsFunc(groups, p.isWide) {
		return groups, nil
	}
	if err := p.loadPageIndexes(ctx, groups); err != nil {
		return nil, err
	}
	for i := range groups {
		groups[i].wanted = p.narrow(groups[i])
	}
	return slices.DeleteFunc(groups, func(g group) bool { return g.wanted.len() == 0 }), nil
}

// bytesIn returns the size of the wanted columns in a row group.
func (p *planner) bytesIn(group int) (bytes int64) {
	for _, c := range p.columns {
		bytes += p.columnBytes(group, c)
	}
	return bytes
}

// statistics knows nothing of a column that the file lacks.
func (p *planner) statistics(of func(filtered) table.Bounds) table.Statistics {
	return func(column *table.Column) table.Bounds {
		if c, ok := p.filtered[column]; ok {
			return of(c)
		}
		return table.Bounds{}
	}
}

// filteredAt returns how a leaf is stored, if the filter looks at it.
func (p *planner) filteredAt(leaf int) *schema.Column {
	for _, c := range p.filtered {
		if c.leaf == leaf {
			return c.stored
		}
	}
	return nil
}

// excerpts makes one of each run of neighbouring groups, so that a row's position in the
// file is that in its excerpt plus a constant.
func (p *planner) excerpts(ctx context.Context, groups []group) (excerpts []Excerpt, err error) {
	for len(groups) > 0 {
		n, bytes := 1, p.bytesIn(groups[0].number)
		for ; n < len(groups) && groups[n].rows.start == groups[n-1].rows.end; n++ {
			if bytes += p.bytesIn(groups[n].number); bytes > p.want.MaxBytes {
				break
			}
		}
		excerpt, err := p.layOut(ctx, groups[:n])
		if err != nil {
			return nil, err
		}
		excerpts, groups = append(excerpts, excerpt), groups[n:]
	}
	return excerpts, nil
}
