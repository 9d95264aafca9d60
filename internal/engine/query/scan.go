package query

import (
	"context"
	"slices"

	"tarn/internal/engine/query/ducksql"
	"tarn/internal/formats/table"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// The columns that a Read can add to a table's own. All are BIGINT.
const (
	FileColumn       = "file_number" // table.File.Number
	PositionColumn   = "file_position"
	RowIDColumn      = "row_id"
	RowVersionColumn = "row_version"
)

// Read says what to take from a table.
type Read struct {
	Table table.Definition
	Files []table.File
	// Skipped are the table's other files, for the statement's tally.
	Skipped table.Total
	// Predicate holds for the rows that are wanted, and Limit, if positive, is how many of
	// them are enough. Other rows may be read too.
	Predicate table.Predicate
	Limit     int64
	// Columns are positions in the schema, and keep those as their names.
	Columns []int
	// Positions adds FileColumn and PositionColumn.
	Positions bool
	// RowIDs adds RowIDColumn and RowVersionColumn.
	RowIDs bool
	// Encoded leaves each variant as it is stored: see Encoded.
	Encoded bool
}

func (r Read) needsNoData() bool { return !r.Positions && !r.RowIDs && r.OnlyPartitions() }

// OnlyPartitions reports whether all Columns are partition columns, whose values are known without reading a file.
func (r Read) OnlyPartitions() bool {
	return !slices.ContainsFunc(r.Columns, func(i int) bool { return !r.Table.IsPartition(r.Table.Schema.Fields[i]) })
}

// scan is a Read under way.
type scan struct {
	Read
	statement *Statement
}

func (s *Statement) newScan(ctx context.Context, read Read) (*scan, error) {
	for _, file := range read.Files {
		if err := storage.MayRead(ctx, read.Table.Store, file.Location); err != nil {
			return nil, err
		}
	}
	return &scan{Read: read, statement: s}, nil
}

// Read returns a SELECT of the live rows of some files.
func (s *Statement) Read(ctx context.Context, read Read) (string, error) {
	read.Columns = slices.Compact(slices.Sorted(slices.Values(read.Columns)))
	for _, i := range read.Columns {
		if f := read.Table.Schema.Fields[i]; f.Type.Holds(ducksql.IsUnknown) {
			return "", fault.ErrUnsupported.New("column %s has the type %s, which Tarn cannot read; leave the column out, or use the engine that made it", f.Name, f.Type)
		}
	}
	sc, err := s.newScan(ctx, read)
	if err != nil {
		return "", err
	}
	s.Skip(read.Skipped)
	if len(sc.Files) == 0 {
		return sc.empty(), nil
	}
	// On disk, DuckDB gets partition values from footers faster than it makes up rows.
	if counts, ok := sc.liveCounts(); ok && (!sc.isInPlace(&sc.Files[0]) || len(read.Columns) == 0) {
		s.Skip(table.TotalOf(sc.Files))
		return sc.selectFromLog(counts)
	}
	if s.onlyPlans {
		return sc.empty(), sc.eachBatch(ctx, func([]part) error { return nil })
	}
	s.Allow(read.Table.Root)
	if _, err := s.TempDir(); err != nil {
		return "", err
	}
	return sc.selectFromFiles(ctx)
}

// selectFromFiles fetches all that the scan needs, if there is room for it. DuckDB then has
// the files to itself, and can use all its threads and filters on them.
func (sc *scan) selectFromFiles(ctx context.Context) (string, error) {
	s := sc.statement
	var all planned
	var bytes int64
	for plan, err := range sc.plans(ctx) {
		if err != nil {
			return "", err
		}
		if bytes += plan.bytesToFetch(); !s.hasRoomFor(bytes) {
			return sc.inBatches(ctx), nil
		}
		all.parts = append(all.parts, plan.parts...)
		all.tally.Add(plan.tally)
	}
	s.pinned += bytes
	s.count(all.tally)
	if _, err := s.fetch(ctx, all.parts, sc.mend); err != nil {
		return "", err
	}
	return sc.selectFrom(ctx, all.parts)
}

// ReadStaged is Read for files that Copy has made, and that are not yet at their locations.
func (s *Statement) ReadStaged(ctx context.Context, read Read, staged []Written) (string, error) {
	sc := &scan{Read: read, statement: s}
	parts := sc.unopened()
	for i, file := range staged {
		parts[i].path, parts[i].rows = file.Path, file.Rows
	}
	return sc.selectFrom(ctx, parts)
}

// liveCounts returns each file's rows, if the log says all that the scan needs.
func (sc *scan) liveCounts() (counts []int64, ok bool) {
	if !sc.needsNoData() {
		return nil, false
	}
	for _, file := range sc.Files {
		if file.LiveRows == nil {
			return nil, false
		}
		counts = append(counts, *file.LiveRows)
	}
	return counts, true
}

// Scan returns a SELECT of some columns of a table, from the files that may hold
// rows which satisfy the predicate. The caller still has to filter the rows.
func (s *Statement) Scan(ctx context.Context, snapshot table.Snapshot, columns []int, predicate table.Predicate) (string, error) {
	read, err := Prune(ctx, snapshot, columns, predicate)
	if err != nil {
		return "", err
	}
	return s.Read(ctx, read)
}

// Prune returns what Scan reads.
func Prune(ctx context.Context, snapshot table.Snapshot, columns []int, predicate table.Predicate) (read Read, err error) {
	read = Read{Table: snapshot.Describe(), Columns: columns, Predicate: predicate}
	read.Files, read.Skipped, err = snapshot.DataFiles(ctx, table.Selection{Predicate: predicate, CountRows: read.needsNoData()})
	return read, err
}

// Head is Prune for a query that wants any so many rows: it keeps the first files that hold them.
func Head(ctx context.Context, snapshot table.Snapshot, columns []int, rows int64) (Read, error) {
	files, _, err := snapshot.DataFiles(ctx, table.Selection{CountRows: true})
	needed := 0
	for lacking := rows; needed < len(files) && lacking > 0; needed++ {
		if live := files[needed].LiveRows; live != nil {
			lacking -= *live
		}
	}
	return Read{Table: snapshot.Describe(), Files: files[:needed], Skipped: table.TotalOf(files[needed:]), Limit: rows, Columns: columns}, err
}
